//! Spells a parsed pattern for the `regex` crate, or for the backtracking of `fancy-regex`.

use super::classes::LINE_BREAKS;
use super::parse::{Parsed, unsupported};
use super::tree::{Anchor, Node, escaped};

/// What `\b` counts as part of a word.
const WORD: &str = r"[\p{Alphabetic}\p{N}_]";
/// Holds unless it stands between the two characters of one line break.
const WHOLE_BREAK: &str = r"(?!(?<=\r)\n)";
/// Always holds, and keeps `fancy-regex` from handing what is around it to the `regex` crate.
const BACKTRACKED: &str = "(?=)";
const MOST_LOOKS_BEHIND: usize = 1_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Engine {
    Linear,
    Backtracking,
}

impl Node {
    /// Whether the `regex` crate has a pattern of the same meaning.
    pub(super) fn is_linear(&self) -> bool {
        !self.has(&|node| match node {
            Self::Anchor(Anchor::LineStart | Anchor::LineEnd) => true,
            Self::Atomic(_) | Self::Look { .. } | Self::Reference { .. } => true,
            _ => node.repeats_nothing(),
        })
    }

    /// Java and the `regex` crate leave such a loop at different points.
    fn repeats_nothing(&self) -> bool {
        matches!(self, Self::Repeat { body, most, .. } if *most != Some(1) && body.lengths().0 == 0)
    }

    pub(super) fn spelled(&self, engine: Engine) -> Parsed<String> {
        let all =
            |parts: &[Self]| Parsed::<Vec<_>>::from_iter(parts.iter().map(|it| it.spelled(engine)));
        Ok(match self {
            Self::Character(c) => escaped(*c),
            Self::Class(class) => class.clone(),
            Self::Anchor(anchor) => anchor.spelled(engine),
            Self::Sequence(parts) => all(parts)?.concat(),
            Self::Either(parts) => format!("(?:{})", all(parts)?.join("|")),
            Self::Group(body) => format!("({})", body.spelled(engine)?),
            Self::Repeat { body, least, most, is_greedy } => {
                let most = most.map(|most| most.to_string()).unwrap_or_default();
                let manner = if *is_greedy { "" } else { "?" };
                let mark = if engine == Engine::Backtracking && body.lengths().0 == 0 {
                    BACKTRACKED
                } else {
                    ""
                };
                format!("(?:{mark}{mark}{}){{{least},{most}}}{manner}", body.spelled(engine)?)
            }
            Self::Atomic(body) => format!("(?>{})", body.spelled(engine)?),
            Self::Look { body, is_behind, is_wanted } => {
                let sign = if *is_wanted { '=' } else { '!' };
                if !is_behind {
                    return Ok(format!("(?{sign}{})", body.spelled(engine)?));
                }
                let looks =
                    body.of_fixed_lengths()?.into_iter().map(|one| format!("(?<{sign}{one})"));
                format!("(?:{})", Vec::from_iter(looks).join(if *is_wanted { "|" } else { "" }))
            }
            Self::Reference { group, ignores_case: true } => format!(r"(?i:\k<{group}>)"),
            Self::Reference { group, .. } => format!(r"\k<{group}>"),
        })
    }

    /// Choices that each match a fixed number of characters, as a look-behind needs them.
    fn of_fixed_lengths(&self) -> Parsed<Vec<String>> {
        let (shortest, longest) = self.lengths();
        let joined = |starts: Vec<String>, ends: &[String]| match starts.len() * ends.len() {
            ..=MOST_LOOKS_BEHIND => Ok(Vec::from_iter(
                starts.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{end}"))),
            )),
            _ => Err("has a look-behind of too many lengths".to_owned()),
        };
        match self {
            _ if shortest == longest => Ok(vec![self.spelled(Engine::Backtracking)?]),
            Self::Either(parts) => {
                Ok(Parsed::<Vec<_>>::from_iter(parts.iter().map(Self::of_fixed_lengths))?.concat())
            }
            _ if self.has(&|node| matches!(node, Self::Group(_))) => {
                Err("has a group in a look-behind of varying length; write `(?:` for `(`".into())
            }
            Self::Sequence(parts) => parts.iter().try_fold(vec![String::new()], |starts, part| {
                joined(starts, &part.of_fixed_lengths()?)
            }),
            Self::Repeat { body, least, most: Some(most @ ..=MOST_LOOKS_BEHIND), .. } => {
                let (once, mut repeated, mut all) =
                    (body.of_fixed_lengths()?, vec![String::new()], Vec::new());
                for count in 0..=*most {
                    all.extend(repeated.iter().filter(|_| count >= *least).cloned());
                    if count < *most {
                        repeated = joined(repeated, &once)?;
                    }
                }
                joined(all, &[String::new()])
            }
            _ => unsupported("(?<` with a part of no bounded length, such as `a+"),
        }
    }
}

impl Anchor {
    /// The linear ones hold only for ASCII text that does not end in a line break.
    fn spelled(self, engine: Engine) -> String {
        match (self, engine) {
            (Self::Start, _) => r"\A".into(),
            (Self::End, _) | (Self::LastLineEnd, Engine::Linear) => r"\z".into(),
            (Self::Boundary(true), Engine::Linear) => r"(?-u:\b)".into(),
            (Self::Boundary(false), Engine::Linear) => r"(?-u:\B)".into(),
            (Self::Boundary(true), _) => format!("(?:(?<={WORD})(?!{WORD})|(?<!{WORD})(?={WORD}))"),
            (Self::Boundary(false), _) => {
                format!("(?:(?<={WORD})(?={WORD})|(?<!{WORD})(?!{WORD}))")
            }
            (Self::LineStart, _) => format!(r"(?<![^{LINE_BREAKS}])(?!\z){WHOLE_BREAK}"),
            (Self::LineEnd, _) => format!(r"(?![^{LINE_BREAKS}]){WHOLE_BREAK}"),
            (Self::LastLineEnd, _) => format!(r"(?=(?:\r\n|[{LINE_BREAKS}])?\z){WHOLE_BREAK}"),
        }
    }
}
