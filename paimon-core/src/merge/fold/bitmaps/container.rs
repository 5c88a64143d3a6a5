//! The members of a bitmap that share all but their low 16 bits.

use super::Input;

/// The most members that are stored as an array.
const ARRAY_LIMIT: usize = 4096;
const BITSET_WORDS: usize = 1024;

/// How a container is stored. The discriminants are the 64-bit format's tags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Runs = 0,
    Bitset = 1,
    Array = 2,
}

impl Form {
    pub(super) fn without_runs(members: usize) -> Self {
        if members <= ARRAY_LIMIT { Self::Array } else { Self::Bitset }
    }
}

#[derive(Default)]
pub(super) struct Container {
    /// First and last members of ascending runs that do not touch.
    runs: Vec<(u16, u16)>,
    stored_as_runs: bool,
}

impl Container {
    pub(super) fn read(input: &mut Input<'_>, form: Form, members: usize) -> Option<Self> {
        let mut container = Self { runs: Vec::new(), stored_as_runs: form == Form::Runs };
        let mut push = |first: u16, last: u16| {
            let ascends = container.runs.last().is_none_or(|run| run.1 < first);
            ascends.then(|| container.push(first, last))
        };
        match form {
            Form::Runs => {
                for _ in 0..input.u16()? {
                    let first = input.u16()?;
                    push(first, first.checked_add(input.u16()?)?)?;
                }
            }
            Form::Array => {
                for _ in 0..members {
                    let member = input.u16()?;
                    push(member, member)?;
                }
            }
            Form::Bitset => {
                for base in (0..=u16::MAX).step_by(64) {
                    let mut word = input.u64()?;
                    while word != 0 {
                        let member = base + word.trailing_zeros() as u16;
                        push(member, member)?;
                        word &= word - 1;
                    }
                }
            }
        }
        Some(container)
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let members = self.runs.iter().flat_map(|&(first, last)| first..=last);
        match self.form() {
            Form::Runs => {
                out.extend((self.runs.len() as u16).to_le_bytes());
                let words = self.runs.iter().flat_map(|&(first, last)| [first, last - first]);
                out.extend(words.flat_map(u16::to_le_bytes));
            }
            Form::Array => out.extend(members.flat_map(u16::to_le_bytes)),
            Form::Bitset => {
                let mut bits = [0_u8; 8 * BITSET_WORDS];
                members.for_each(|member| bits[usize::from(member / 8)] |= 1 << (member % 8));
                out.extend(bits);
            }
        }
    }

    pub(super) fn members(&self) -> usize {
        self.runs.iter().map(|(first, last)| usize::from(last - first) + 1).sum()
    }

    pub(super) fn form(&self) -> Form {
        if self.stored_as_runs { Form::Runs } else { Form::without_runs(self.members()) }
    }

    pub(super) fn unite(&mut self, other: &Self) {
        let mut runs = std::mem::take(&mut self.runs);
        runs.extend(&other.runs);
        // A stable sort merges two sorted halves in one pass.
        runs.sort();
        runs.into_iter().for_each(|(first, last)| self.push(first, last));
        self.stored_as_runs |= other.stored_as_runs;
    }

    /// Takes the smaller form. Where the sizes are about equal, Java keeps the present one.
    pub(super) fn choose_form(&mut self) {
        let (as_runs, as_array) = (2 + 4 * self.runs.len(), 2 * self.members());
        let as_bitset = 8 * BITSET_WORDS;
        self.stored_as_runs = match self.stored_as_runs {
            true => as_runs <= as_bitset.min(as_array + 2),
            false => as_runs < as_bitset.min(as_array),
        };
    }

    /// Adds a run that starts no earlier than the last one.
    fn push(&mut self, first: u16, last: u16) {
        match self.runs.last_mut() {
            Some(run) if first <= run.1.saturating_add(1) => run.1 = run.1.max(last),
            _ => self.runs.push((first, last)),
        }
    }
}
