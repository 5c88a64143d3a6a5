//! Java's regular expressions. The `regex` crate runs those that it can give the same meaning, in
//! linear time. The others, such as look-around and back-references, need `fancy-regex`.

mod classes;
mod parse;
mod spelling;
mod tree;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use regex::{CaptureLocations, Regex};

use super::rows::{Row, failure};
use spelling::Engine;
use tree::{Anchor, Node, is_line_break};

/// How many compiled patterns a thread keeps from one batch to the next.
const KEPT: usize = 64;
/// How often one search may go back to try another choice.
const MOST_BACKTRACKS: usize = 10_000_000;

thread_local! {
    static COMPILED: RefCell<HashMap<String, Rc<Pattern>>> = RefCell::default();
}

/// Compiles the patterns of one argument.
#[derive(Default)]
pub(super) struct Patterns(Option<Rc<Pattern>>);

impl Patterns {
    pub(super) fn get(&mut self, source: &str) -> Row<&Pattern> {
        let pattern = match self.0.take().filter(|last| last.source == source) {
            Some(last) => last,
            None => COMPILED.with_borrow_mut(|known| -> Row<_> {
                if let Some(pattern) = known.get(source) {
                    return Ok(pattern.clone());
                }
                if known.len() >= KEPT {
                    known.clear();
                }
                let pattern = Rc::new(Pattern::new(source)?);
                known.insert(source.to_owned(), pattern.clone());
                Ok(pattern)
            })?,
        };
        Ok(self.0.insert(pattern))
    }
}

pub(super) struct Pattern {
    source: String,
    groups: usize,
    linear: Option<(Regex, RefCell<CaptureLocations>)>,
    tree: Node,
    /// Compiled when first used, since most patterns never come to it.
    backtracking: OnceCell<fancy_regex::Regex>,
    /// Java's `$` also matches before a last line break.
    has_dollar: bool,
    /// Java's `\b` counts all letters, though its `\w` is ASCII.
    has_boundary: bool,
}

pub(super) struct Match {
    pub whole: Range<usize>,
    /// The group that was asked for, if it took part.
    pub group: Option<Range<usize>>,
}

impl Pattern {
    fn new(source: &str) -> Row<Self> {
        let fault = |fault: String| failure(format!("the pattern '{source}' {fault}"));
        let (tree, groups) = parse::parse(source).map_err(fault)?;
        let linear = tree.is_linear().then(|| tree.spelled(Engine::Linear)).transpose();
        let linear =
            linear.map_err(fault)?.and_then(|linear| Regex::new(&linear).ok()).map(|regex| {
                let locations = RefCell::new(regex.capture_locations());
                (regex, locations)
            });
        if tree.has(&|node| matches!(node, Node::Reference { group, .. } if *group > groups)) {
            return Err(fault("refers to a group that it does not have".into()));
        }
        let pattern = Self {
            source: source.to_owned(),
            groups,
            linear,
            backtracking: OnceCell::new(),
            has_dollar: tree.has(&|node| matches!(node, Node::Anchor(Anchor::LastLineEnd))),
            has_boundary: tree.has(&|node| matches!(node, Node::Anchor(Anchor::Boundary(_)))),
            tree,
        };
        if pattern.linear.is_none() {
            pattern.backtracking()?;
        }
        Ok(pattern)
    }

    fn backtracking(&self) -> Row<&fancy_regex::Regex> {
        if let Some(compiled) = self.backtracking.get() {
            return Ok(compiled);
        }
        let fault = |fault: &str| failure(format!("the pattern '{}' {fault}", self.source));
        let spelled = self.tree.spelled(Engine::Backtracking).map_err(|why| fault(&why))?;
        let compiled = fancy_regex::RegexBuilder::new(&spelled)
            .backtrack_limit(MOST_BACKTRACKS)
            .backref_fold(Some(|c| c.to_ascii_lowercase()))
            .build();
        let compiled = compiled.map_err(|_| fault("is too large or too intricate"))?;
        Ok(self.backtracking.get_or_init(|| compiled))
    }

    /// The number of a group, if the pattern has it. 0 is the whole match.
    pub(super) fn group(&self, number: i64) -> Option<usize> {
        usize::try_from(number).ok().filter(|number| *number <= self.groups)
    }

    fn linear_for(&self, text: &str) -> Option<&(Regex, RefCell<CaptureLocations>)> {
        let differs = self.has_dollar && text.ends_with(is_line_break)
            || self.has_boundary && !text.is_ascii();
        self.linear.as_ref().filter(|_| !differs)
    }

    pub(super) fn is_match(&self, text: &str) -> Row<bool> {
        match self.linear_for(text) {
            Some((regex, _)) => Ok(regex.is_match(text)),
            None => Ok(self.backtrack(text, 0, 0)?.is_some()),
        }
    }

    fn backtrack(&self, text: &str, from: usize, group: usize) -> Row<Option<Match>> {
        let found = self.backtracking()?.captures_from_pos(text, from).map_err(|_| {
            let source = &self.source;
            failure(format!(
                "the pattern '{source}' has too many ways to match a text; simplify it"
            ))
        })?;
        Ok(found.and_then(|groups| {
            let range = |group| groups.get(group).map(|found| found.range());
            Some(Match { whole: range(0)?, group: range(group) })
        }))
    }

    /// As in Java, an empty match may directly follow another match.
    pub(super) fn matches<'a>(
        &'a self,
        text: &'a str,
        group: usize,
    ) -> impl Iterator<Item = Row<Match>> {
        let (linear, mut next) = (self.linear_for(text), Some(0));
        std::iter::from_fn(move || {
            let from = next.take()?;
            let found = match linear {
                Some((regex, _)) if group == 0 => {
                    let whole = regex.find_at(text, from)?.range();
                    Match { group: Some(whole.clone()), whole }
                }
                Some((regex, locations)) => {
                    let mut locations = locations.borrow_mut();
                    let whole = regex.captures_read_at(&mut locations, text, from)?.range();
                    Match { whole, group: locations.get(group).map(|(start, end)| start..end) }
                }
                None => match self.backtrack(text, from, group) {
                    Ok(found) => found?,
                    Err(stop) => return Some(Err(stop)),
                },
            };
            let end = found.whole.end;
            next = match found.whole.is_empty() {
                true => text[end..].chars().next().map(|c| end + c.len_utf8()),
                false => Some(end),
            };
            Some(Ok(found))
        })
    }
}
