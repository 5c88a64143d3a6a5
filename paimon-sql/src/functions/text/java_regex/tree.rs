//! A parsed pattern.

pub(super) enum Node {
    Character(char),
    /// One character of a class, which is spelled for the `regex` crate.
    Class(String),
    Anchor(Anchor),
    Sequence(Vec<Node>),
    Either(Vec<Node>),
    Group(Box<Node>),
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

impl Node {
    pub(super) fn has(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Sequence(parts) | Self::Either(parts) => {
                    parts.iter().any(|part| part.has(test))
                }
                Self::Group(body)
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
            Self::Group(body) | Self::Atomic(body) => body.lengths(),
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
}
