//! A parsed pattern, and its spelling for the `regex` crate.

pub(super) enum Node {
    Character(char),
    /// One character of a class, which is spelled for the `regex` crate.
    Class(String),
    Anchor(Anchor),
    Sequence(Vec<Node>),
    Either(Vec<Node>),
    Group(usize, Box<Node>),
    Repeat {
        body: Box<Node>,
        least: usize,
        most: Option<usize>,
        is_greedy: bool,
    },
    /// Keeps the first way in which its body matches.
    Atomic(Box<Node>),
    Look {
        body: Box<Node>,
        is_behind: bool,
        is_wanted: bool,
    },
    Reference {
        group: usize,
        ignores_case: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    End,
    LineStart,
    LineEnd,
    LastLineEnd,
    /// `\b` if true, and `\B` if false.
    Boundary(bool),
}

pub(super) fn is_line_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// A character as the `regex` crate reads it both in and outside a class.
pub(super) fn escaped(c: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(c))
}

impl Anchor {
    pub(super) fn holds(self, text: &str, at: usize) -> bool {
        let (before, after) = text.split_at(at);
        let splits_break = before.ends_with('\r') && after.starts_with('\n');
        let is_word = |c: char| c == '_' || c.is_alphanumeric();
        match self {
            Self::Start => before.is_empty(),
            Self::End => after.is_empty(),
            Self::LineStart => {
                !after.is_empty() && (at == 0 || before.ends_with(is_line_break) && !splits_break)
            }
            Self::LineEnd => after.is_empty() || after.starts_with(is_line_break) && !splits_break,
            Self::LastLineEnd => {
                let is_last_break =
                    after == "\r\n" || after.strip_prefix(is_line_break) == Some("");
                after.is_empty() || is_last_break && !splits_break
            }
            Self::Boundary(is_wanted) => {
                (before.ends_with(is_word) != after.starts_with(is_word)) == is_wanted
            }
        }
    }
}

impl Node {
    pub(super) fn has(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Sequence(parts) | Self::Either(parts) => {
                    parts.iter().any(|part| part.has(test))
                }
                Self::Group(_, body)
                | Self::Atomic(body)
                | Self::Repeat { body, .. }
                | Self::Look { body, .. } => body.has(test),
                _ => false,
            }
    }

    /// The fewest and the most characters that it matches.
    pub(super) fn lengths(&self) -> (usize, usize) {
        match self {
            Self::Character(_) | Self::Class(_) => (1, 1),
            Self::Anchor(_) | Self::Look { .. } => (0, 0),
            Self::Reference { .. } => (0, usize::MAX),
            Self::Group(_, body) | Self::Atomic(body) => body.lengths(),
            Self::Sequence(parts) => parts.iter().map(Self::lengths).fold((0, 0), |sum, part| {
                (sum.0.saturating_add(part.0), sum.1.saturating_add(part.1))
            }),
            Self::Either(parts) => {
                let lengths = parts.iter().map(Self::lengths);
                lengths.fold((usize::MAX, 0), |all, part| (all.0.min(part.0), all.1.max(part.1)))
            }
            Self::Repeat { body, least, most, .. } => {
                let (shortest, longest) = body.lengths();
                (
                    shortest.saturating_mul(*least),
                    longest.saturating_mul(most.unwrap_or(usize::MAX)),
                )
            }
        }
    }

    /// The same pattern for the `regex` crate, if it has one.
    pub(super) fn linear(&self) -> Option<String> {
        let all = |parts: &[Self]| parts.iter().map(Self::linear).collect::<Option<Vec<_>>>();
        Some(match self {
            Self::Character(c) => escaped(*c),
            Self::Class(class) => class.clone(),
            Self::Anchor(Anchor::Start) => r"\A".into(),
            Self::Anchor(Anchor::End | Anchor::LastLineEnd) => r"\z".into(),
            Self::Anchor(Anchor::Boundary(true)) => r"(?-u:\b)".into(),
            Self::Anchor(Anchor::Boundary(false)) => r"(?-u:\B)".into(),
            Self::Sequence(parts) => all(parts)?.concat(),
            Self::Either(parts) => format!("(?:{})", all(parts)?.join("|")),
            Self::Group(_, body) => format!("({})", body.linear()?),
            // The two leave a loop at different points once its body has matched nothing.
            Self::Repeat { body, most, .. } if *most != Some(1) && body.lengths().0 == 0 => {
                return None;
            }
            Self::Repeat { body, least, most, is_greedy } => {
                let most = most.map(|most| most.to_string()).unwrap_or_default();
                let manner = if *is_greedy { "" } else { "?" };
                format!("(?:{}){{{least},{most}}}{manner}", body.linear()?)
            }
            Self::Anchor(_) | Self::Atomic(_) | Self::Look { .. } | Self::Reference { .. } => {
                return None;
            }
        })
    }
}
