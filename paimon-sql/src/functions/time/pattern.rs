//! Java's date patterns, such as `yyyy-MM-dd HH:mm:ss`.

use datafusion::common::{exec_err, not_impl_err};
use datafusion::error::Result;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// Java has two sets of rules, and Flink's functions use both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rules {
    /// Those of `DateTimeFormatter`.
    Strict,
    /// Those of `SimpleDateFormat`.
    Lenient,
}

pub(super) enum Item {
    Text(String),
    /// A letter, and how often it is repeated.
    Field(u8, usize),
    Optional(Vec<Item>),
}

pub(super) struct Pattern {
    pub items: Vec<Item>,
    pub rules: Rules,
}

const DEEPEST: usize = 16;

impl Pattern {
    pub(super) fn to_write(pattern: &str, rules: Rules) -> Result<Self> {
        Self::new(
            pattern,
            rules,
            match rules {
                Rules::Strict => "GyuYQqMLwWDdEecaHkKhmsSAnNVXxZ",
                Rules::Lenient => "GyYMLwWDdFEuaHkKhmsSXZ",
            },
        )
    }

    pub(super) fn to_read(pattern: &str, rules: Rules) -> Result<Self> {
        Self::new(
            pattern,
            rules,
            match rules {
                Rules::Strict => "yuMLDdEaHkKhmsSnXxZ",
                Rules::Lenient => "yMLDdEaHkKhmsSXZ",
            },
        )
    }

    fn new(pattern: &str, rules: Rules, letters: &str) -> Result<Self> {
        let (mut items, mut outer) = (Vec::new(), Vec::new());
        let (mut rest, mut is_quoted) = (pattern.chars().peekable(), false);
        while let Some(next) = rest.next() {
            match next {
                '\'' if rest.next_if_eq(&'\'').is_some() => push_text(&mut items, next),
                '\'' => is_quoted = !is_quoted,
                _ if is_quoted => push_text(&mut items, next),
                '[' if rules == Rules::Strict && outer.len() < DEEPEST => {
                    outer.push(std::mem::take(&mut items));
                }
                '[' | ']' if rules == Rules::Strict => match outer.pop().filter(|_| next == ']') {
                    Some(around) => close(&mut items, around),
                    None => {
                        return exec_err!("the brackets of the pattern '{pattern}' do not match");
                    }
                },
                _ if !next.is_ascii_alphabetic() => push_text(&mut items, next),
                _ if letters.contains(next) => {
                    let count = 1 + std::iter::from_fn(|| rest.next_if_eq(&next)).count();
                    items.push(Item::Field(next as u8, count));
                }
                _ => {
                    return not_impl_err!(
                        "the letter {next} in the pattern '{pattern}' is not supported here; \
                         put plain text in single quotes"
                    );
                }
            }
        }
        if is_quoted {
            return exec_err!("the pattern '{pattern}' ends inside quotes");
        }
        outer.into_iter().rev().for_each(|around| close(&mut items, around));
        Ok(Self { items, rules })
    }
}

fn close(items: &mut Vec<Item>, around: Vec<Item>) {
    let optional = Item::Optional(std::mem::replace(items, around));
    items.push(optional);
}

fn push_text(items: &mut Vec<Item>, next: char) {
    match items.last_mut() {
        Some(Item::Text(text)) => text.push(next),
        _ => items.push(Item::Text(next.into())),
    }
}
