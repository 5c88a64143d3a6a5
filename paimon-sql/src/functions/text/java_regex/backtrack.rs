//! Matches a pattern by trying its choices in turn.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::Regex;

use super::Match;
use super::parse::Parsed;
use super::tree::{Anchor, Node};

const MOST_STEPS: usize = 200_000;
/// A search gives up after this many steps, and [`EFFORT_PER_BYTE`] more for each byte of text.
const EFFORT: usize = 10_000_000;
const EFFORT_PER_BYTE: usize = 100;

/// Compiled when first used, since most patterns never come to backtracking.
struct Class {
    spelling: String,
    /// A bit for each ASCII character, and a test for the others.
    compiled: OnceCell<Option<(u128, Regex)>>,
}

impl Class {
    fn holds(&self, c: char) -> Result<bool, GaveUp> {
        let test = |regex: &Regex, c: char| regex.is_match(c.encode_utf8(&mut [0; 4]));
        let compiled = self.compiled.get_or_init(|| {
            let regex = Regex::new(&self.spelling).ok()?;
            let members = (0..128_u8).filter(|byte| test(&regex, char::from(*byte)));
            Some((members.fold(0, |bits, byte| bits | 1_u128 << byte), regex))
        });
        let (ascii, regex) = compiled.as_ref().ok_or(GaveUp)?;
        Ok(if c.is_ascii() { ascii >> u32::from(c) & 1 == 1 } else { test(regex, c) })
    }
}

enum Step {
    Character(char),
    Class(Rc<Class>),
    Anchor(Anchor),
    /// Goes to the first step, and to the second if that fails.
    Fork(usize, usize),
    Jump(usize),
    /// Notes the position in a slot.
    Mark(usize),
    /// Sets a group to the text since a mark.
    Capture {
        group: usize,
        mark: usize,
    },
    /// Leaves a loop whose body has matched nothing since a mark.
    LeaveIfStill {
        mark: usize,
        exit: usize,
    },
    Reference {
        group: usize,
        ignores_case: bool,
    },
    /// These three have a body, which follows them up to a `Done`. Then comes the step `next`.
    Atomic {
        next: usize,
    },
    Ahead {
        is_wanted: bool,
        next: usize,
    },
    Behind {
        is_wanted: bool,
        lengths: (usize, usize),
        next: usize,
    },
    Done,
}

pub(super) struct Program {
    steps: Vec<Step>,
    groups: usize,
    /// The start and end of each group from 0, and then the marks.
    slots: usize,
    classes: HashMap<String, Rc<Class>>,
}

pub(super) struct GaveUp;

impl Program {
    pub(super) fn new(tree: &Node, groups: usize) -> Parsed<Self> {
        let mut program =
            Self { steps: Vec::new(), groups, slots: 2 * (groups + 1), classes: HashMap::new() };
        program.add(tree)?;
        program.push(Step::Done)?;
        Ok(program)
    }

    /// Gives the step's number. One that is not known yet is pushed as `Done` and set later.
    fn push(&mut self, step: Step) -> Parsed<usize> {
        self.steps.push(step);
        if self.steps.len() > MOST_STEPS {
            Err("is too large".into())
        } else {
            Ok(self.steps.len() - 1)
        }
    }

    fn mark(&mut self) -> Parsed<usize> {
        self.push(Step::Mark(self.slots))?;
        self.slots += 1;
        Ok(self.slots - 1)
    }

    fn add(&mut self, node: &Node) -> Parsed<()> {
        let step = match *node {
            Node::Character(c) => Step::Character(c),
            Node::Class(ref spelling) => {
                let new =
                    || Rc::new(Class { spelling: spelling.clone(), compiled: OnceCell::new() });
                Step::Class(self.classes.entry(spelling.clone()).or_insert_with(new).clone())
            }
            Node::Anchor(anchor) => Step::Anchor(anchor),
            Node::Reference { group, .. } if group > self.groups => {
                return Err(format!("has no group {group}"));
            }
            Node::Reference { group, ignores_case } => Step::Reference { group, ignores_case },
            Node::Group(group, ref body) => {
                let mark = self.mark()?;
                self.add(body)?;
                Step::Capture { group, mark }
            }
            Node::Sequence(ref parts) => return parts.iter().try_for_each(|part| self.add(part)),
            Node::Either(ref choices) => return self.add_choices(choices),
            Node::Repeat { ref body, least, most, is_greedy } => {
                return self.add_repeat(body, least, most, is_greedy);
            }
            Node::Atomic(ref body) => return self.add_body(body, |next| Step::Atomic { next }),
            Node::Look { ref body, is_behind, is_wanted } => {
                return self.add_body(body, |next| match is_behind {
                    true => Step::Behind { is_wanted, lengths: body.lengths(), next },
                    false => Step::Ahead { is_wanted, next },
                });
            }
        };
        self.push(step).map(drop)
    }

    fn add_body(&mut self, body: &Node, head: impl FnOnce(usize) -> Step) -> Parsed<()> {
        let start = self.push(Step::Done)?;
        self.add(body)?;
        let next = self.push(Step::Done)? + 1;
        self.steps[start] = head(next);
        Ok(())
    }

    fn add_choices(&mut self, choices: &[Node]) -> Parsed<()> {
        let Some((last, others)) = choices.split_last() else { return Ok(()) };
        let mut jumps = Vec::new();
        for choice in others {
            let fork = self.push(Step::Done)?;
            self.add(choice)?;
            jumps.push(self.push(Step::Done)?);
            self.steps[fork] = Step::Fork(fork + 1, self.steps.len());
        }
        self.add(last)?;
        jumps.into_iter().for_each(|jump| self.steps[jump] = Step::Jump(self.steps.len()));
        Ok(())
    }

    fn add_repeat(
        &mut self,
        body: &Node,
        least: usize,
        most: Option<usize>,
        is_greedy: bool,
    ) -> Parsed<()> {
        let mut rounds = Vec::new();
        for round in 0..most.unwrap_or(least.saturating_add(1)) {
            let fork = self.push(Step::Done)?;
            let mark = (body.lengths().0 == 0).then(|| self.mark()).transpose()?;
            self.add(body)?;
            let check = mark.map(|mark| self.push(Step::Done).map(|step| (step, mark)));
            rounds.push((fork, round < least, check.transpose()?));
        }
        if let (None, Some((fork, ..))) = (most, rounds.last()) {
            self.push(Step::Jump(*fork))?;
        }
        let exit = self.steps.len();
        for (fork, is_required, check) in rounds {
            self.steps[fork] = match (is_required, is_greedy) {
                (true, _) => Step::Jump(fork + 1),
                (_, true) => Step::Fork(fork + 1, exit),
                (_, false) => Step::Fork(exit, fork + 1),
            };
            if let Some((step, mark)) = check {
                self.steps[step] = Step::LeaveIfStill { mark, exit };
            }
        }
        Ok(())
    }

    pub(super) fn find(
        &self,
        text: &str,
        from: usize,
        group: usize,
    ) -> Result<Option<Match>, GaveUp> {
        let mut search = Search {
            steps: &self.steps,
            text,
            slots: vec![None; self.slots],
            changes: Vec::new(),
            choices: Vec::new(),
            effort: EFFORT.saturating_add(text.len().saturating_mul(EFFORT_PER_BYTE)),
        };
        for start in (from..=text.len()).filter(|start| text.is_char_boundary(*start)) {
            if let Some(end) = search.run(0, start, None)? {
                let group = if group == 0 { Some(start..end) } else { search.group(group) };
                return Ok(Some(Match { whole: start..end, group }));
            }
        }
        Ok(None)
    }
}

struct Search<'a> {
    steps: &'a [Step],
    text: &'a str,
    slots: Vec<Option<usize>>,
    /// Each slot that was set, with what it held.
    changes: Vec<(usize, Option<usize>)>,
    /// The step, position and number of changes of each choice that is still to be tried.
    choices: Vec<(usize, usize, usize)>,
    effort: usize,
}

impl Search<'_> {
    fn group(&self, group: usize) -> Option<std::ops::Range<usize>> {
        Some(self.slots[2 * group]?..self.slots[2 * group + 1]?)
    }

    fn set(&mut self, slot: usize, position: Option<usize>) {
        self.changes.push((slot, std::mem::replace(&mut self.slots[slot], position)));
    }

    fn undo(&mut self, kept: usize) {
        for (slot, earlier) in self.changes.drain(kept..).rev() {
            self.slots[slot] = earlier;
        }
    }

    /// Where the first match from this step and position ends, which must be at `end` if given.
    fn run(&mut self, step: usize, at: usize, end: Option<usize>) -> Result<Option<usize>, GaveUp> {
        let (outer, kept) = (self.choices.len(), self.changes.len());
        let mut state = (step, at);
        loop {
            self.effort = self.effort.checked_sub(1).ok_or(GaveUp)?;
            let (step, at) = state;
            if matches!(self.steps[step], Step::Done) && end.is_none_or(|end| end == at) {
                self.choices.truncate(outer);
                return Ok(Some(at));
            }
            if let Some(next) = self.take(step, at)? {
                state = next;
            } else if self.choices.len() > outer
                && let Some((step, at, kept)) = self.choices.pop()
            {
                self.undo(kept);
                state = (step, at);
            } else {
                self.undo(kept);
                return Ok(None);
            }
        }
    }

    /// The step and position that come next, unless this step fails.
    fn take(&mut self, step: usize, at: usize) -> Result<Option<(usize, usize)>, GaveUp> {
        let (text, steps) = (self.text, self.steps);
        let past = |length: usize| (step + 1, at + length);
        Ok(match steps[step] {
            Step::Character(c) => text[at..].starts_with(c).then(|| past(c.len_utf8())),
            Step::Class(ref class) => match text[at..].chars().next() {
                Some(c) if class.holds(c)? => Some(past(c.len_utf8())),
                _ => None,
            },
            Step::Anchor(anchor) => anchor.holds(text, at).then(|| past(0)),
            Step::Fork(first, second) => {
                self.choices.push((second, at, self.changes.len()));
                Some((first, at))
            }
            Step::Jump(next) => Some((next, at)),
            Step::Mark(slot) => {
                self.set(slot, Some(at));
                Some(past(0))
            }
            Step::Capture { group, mark } => {
                self.set(2 * group, self.slots[mark]);
                self.set(2 * group + 1, Some(at));
                Some(past(0))
            }
            Step::LeaveIfStill { mark, exit } => {
                Some(if self.slots[mark] == Some(at) { (exit, at) } else { past(0) })
            }
            Step::Reference { group, ignores_case } => self.group(group).and_then(|group| {
                let (earlier, here) = (&text[group.clone()], text.get(at..at + group.len())?);
                let is_same = earlier == here || ignores_case && earlier.eq_ignore_ascii_case(here);
                is_same.then(|| past(here.len()))
            }),
            Step::Atomic { next } => self.run(step + 1, at, None)?.map(|end| (next, end)),
            Step::Ahead { is_wanted, next } => {
                (self.run(step + 1, at, None)?.is_some() == is_wanted).then_some((next, at))
            }
            Step::Behind { is_wanted, lengths: (shortest, longest), next } => {
                let earlier = text[..at].char_indices().rev().map(|(start, _)| start);
                let starts = [at].into_iter().chain(earlier).take(longest.saturating_add(1));
                let mut ends =
                    starts.skip(shortest).map(|start| self.run(step + 1, start, Some(at)));
                let is_found = ends.find_map(Result::transpose).transpose()?.is_some();
                (is_found == is_wanted).then_some((next, at))
            }
            Step::Done => None,
        })
    }
}
