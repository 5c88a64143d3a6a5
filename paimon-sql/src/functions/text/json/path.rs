//! Paths into JSON, such as `lax $.orders[*].id`.

use super::document::Json;
use crate::functions::text::rows::{Row, failure};

enum Step<'a> {
    Key(&'a str),
    /// From the end if negative.
    Index(i64),
    Slice(Option<i64>, Option<i64>),
    All,
}

#[derive(Default)]
pub(super) struct Path<'a> {
    source: Option<&'a str>,
    /// Whether to take what is missing for empty, and not for an error.
    pub is_lax: bool,
    steps: Vec<Step<'a>>,
}

pub(super) enum Found<'a> {
    One(Json<'a>),
    /// What a path with a wildcard or a slice gives, however few.
    Many(Vec<Json<'a>>),
    Empty,
    Fault(&'static str),
}

impl<'a> Path<'a> {
    /// Becomes the path of this text, unless it is that already.
    pub(super) fn set(&mut self, source: &'a str) -> Row<&Self> {
        if self.source != Some(source) {
            *self = Self::parse(source).ok_or_else(|| {
                failure(format!(
                    "the JSON path '{source}' is not supported: after `$`, write only .key, \
                     ['key'], [index], [from:to] and [*]"
                ))
            })?;
        }
        Ok(self)
    }

    fn parse(source: &'a str) -> Option<Self> {
        let (is_lax, path) = match source.trim().split_once(char::is_whitespace) {
            Some((mode, path)) if mode.eq_ignore_ascii_case("lax") => (true, path.trim()),
            Some((mode, path)) if mode.eq_ignore_ascii_case("strict") => (false, path.trim()),
            _ => (false, source.trim()),
        };
        let mut steps = Vec::new();
        let mut rest = match path.strip_prefix('$') {
            Some(rest) => rest,
            None => after_dot(path, &mut steps)?,
        };
        while !rest.is_empty() {
            rest = match rest.strip_prefix('.') {
                Some(rest) => after_dot(rest, &mut steps)?,
                None => in_brackets(rest.strip_prefix('[')?.trim_start(), &mut steps)?,
            };
        }
        Some(Self { source: Some(source), is_lax, steps })
    }

    /// Whether Spark reads it in the same way.
    pub(super) fn suits_spark(&self) -> bool {
        let is_foreign = |step: &Step| matches!(step, Step::Slice(..) | Step::Index(..0));
        let wildcards = self.steps.iter().filter(|step| matches!(step, Step::All)).count();
        self.source.is_some_and(|source| source.starts_with('$') && !source.contains(".*"))
            && !self.steps.iter().any(is_foreign)
            && wildcards <= 1
    }

    pub(super) fn find<'j>(&self, text: &'j str) -> Found<'j> {
        let missing = |fault| if self.is_lax { Found::Empty } else { Found::Fault(fault) };
        let member = match self.steps.first() {
            Some(Step::Key(key)) => Json::member_of(text, key),
            _ => None,
        };
        let (mut value, steps) = match member {
            Some(member) => (member, &self.steps[1..]),
            None => match Json::parse(text) {
                Some(root) if root.is_null() => return Found::Fault("the document is null"),
                Some(root) => (root, &self.steps[..]),
                None => return missing("the text is not JSON"),
            },
        };
        let (single, spreading) =
            steps.split_at(steps.iter().take_while(|step| step.is_single()).count());
        for step in single {
            value = match step.one(value) {
                Some(child) => child,
                None if !spreading.is_empty()
                    && (self.is_lax || value.is_array() && matches!(step, Step::Index(_))) =>
                {
                    return Found::Many(Vec::new());
                }
                None => return missing("the path finds nothing"),
            };
        }
        match spreading.first() {
            None if value.is_null() => missing("the path finds null"),
            None => Found::One(value),
            Some(Step::Slice(..)) if !self.is_lax && !value.is_array() => {
                Found::Fault("the path slices what is no array")
            }
            Some(_) => Found::Many(spreading.iter().fold(vec![value], |values, step| {
                values.into_iter().flat_map(|value| step.all(value)).collect()
            })),
        }
    }
}

/// Reads one step, and gives what follows it.
fn after_dot<'a>(path: &'a str, steps: &mut Vec<Step<'a>>) -> Option<&'a str> {
    let (key, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
    match key {
        "" => return rest.starts_with('[').then_some(rest),
        "*" => steps.push(Step::All),
        _ if key.contains([' ', '(']) || key.starts_with(['*', '@']) => return None,
        _ => steps.push(Step::Key(key)),
    }
    Some(rest)
}

fn in_brackets<'a>(path: &'a str, steps: &mut Vec<Step<'a>>) -> Option<&'a str> {
    if let Some(quote) = path.chars().next().filter(|c| matches!(c, '\'' | '"')) {
        let (key, rest) = path[1..].split_once(quote).filter(|(key, _)| !key.contains('\\'))?;
        steps.push(Step::Key(key));
        return rest.trim_start().strip_prefix(']');
    }
    let (inner, rest) = path.split_once(']')?;
    let bound = |text: &str| match text.trim() {
        "" => Some(None),
        digits => digits.parse().ok().map(Some),
    };
    steps.push(match inner.split_once(':') {
        Some((from, to)) => match (bound(from)?, bound(to)?) {
            // Flink gives these no regular meaning.
            (None, None) | (Some(..0), Some(_)) | (Some(_), Some(..0)) => return None,
            (from, to) => Step::Slice(from, to),
        },
        None if inner.trim() == "*" => Step::All,
        None => Step::Index(bound(inner)??),
    });
    Some(rest)
}

impl Step<'_> {
    fn is_single(&self) -> bool {
        matches!(self, Self::Key(_) | Self::Index(_))
    }

    fn one<'j>(&self, value: Json<'j>) -> Option<Json<'j>> {
        match *self {
            Self::Key(wanted) if value.is_object() => {
                value.members().filter(|(key, _)| key == wanted).last().map(|(_, value)| value)
            }
            Self::Index(index) if value.is_array() => {
                value.children().nth(usize::try_from(from_start(index, value)).ok()?)
            }
            _ => None,
        }
    }

    fn all<'j>(&self, value: Json<'j>) -> Vec<Json<'j>> {
        match *self {
            Self::All if value.is_object() => {
                value.distinct_members().into_iter().map(|(_, value)| value).collect()
            }
            Self::All => value.children().collect(),
            Self::Slice(from, to) if value.is_array() => {
                let from = from_start(from.unwrap_or(0), value);
                let range = from..from_start(to.unwrap_or(i64::MAX), value);
                let elements = (0..).zip(value.children());
                elements.filter_map(|(index, one)| range.contains(&index).then_some(one)).collect()
            }
            _ => Vec::from_iter(self.one(value)),
        }
    }
}

fn from_start(index: i64, array: Json<'_>) -> i64 {
    if index < 0 { index + array.children().count() as i64 } else { index }
}
