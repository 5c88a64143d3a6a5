//! Finds out cheaply whether a column repeats enough for a dictionary, and builds it.

use std::ops::Range;

use hashbrown::HashMap;

use super::values::Values;

/// A point read decodes the whole dictionary, so a large one costs more than it saves.
const MOST_ENTRIES: usize = 1 << 14;
const MOST_BYTES: usize = 1 << 20;
const SAMPLE: usize = 2048;

pub(super) struct Dictionary {
    /// For each entry, the index of a value that equals it.
    entries: Vec<usize>,
    /// Each entry's place in sorted order.
    ranks: Vec<u16>,
    /// The entry at each place of that order.
    sorted: Vec<usize>,
    pub codes: Vec<u16>,
    pub page: Vec<u8>,
}

impl Dictionary {
    pub(super) fn build<V: Values>(values: &V) -> Option<Self> {
        let count = values.len();
        let most = MOST_ENTRIES.min(count / 2);
        let (mut entries, mut page) = (Vec::new(), Vec::new());
        let mut codes = Vec::with_capacity(count);
        if count > 1 && (1..count).all(|index| values.identity(index) == values.identity(0)) {
            entries.push(0);
            values.write_plain(0..1, &mut page);
            codes.resize(count, 0);
        }
        let mut known: HashMap<V::Identity<'_>, u16> = HashMap::new();
        for index in codes.len()..count {
            let identity = values.identity(index);
            if let Some(code) = known.get(&identity) {
                codes.push(*code);
                continue;
            }
            let is_mostly_new = index >= SAMPLE && entries.len() * 16 > index * 15;
            if entries.len() >= most || page.len() > MOST_BYTES || is_mostly_new {
                return None;
            }
            known.insert(identity, entries.len() as u16);
            codes.push(entries.len() as u16);
            entries.push(index);
            values.write_plain(index..index + 1, &mut page);
        }
        let mut sorted: Vec<usize> = (0..entries.len()).collect();
        if values.has_order() {
            let is_less =
                |left: &usize, right: &usize| values.is_less(entries[*left], entries[*right]);
            sorted.sort_by(|left, right| is_less(right, left).cmp(&is_less(left, right)));
        }
        let mut ranks = vec![0; entries.len()];
        sorted.iter().zip(0..).for_each(|(entry, rank)| ranks[*entry] = rank);
        (!entries.is_empty()).then_some(Self { entries, ranks, sorted, codes, page })
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// As [`Values::extremes`], from the codes alone.
    pub(super) fn extremes(&self, span: Range<usize>) -> (usize, usize) {
        let value = |rank: u16| self.entries[self.sorted[usize::from(rank)]];
        let last = self.len() as u16 - 1;
        let (mut low, mut high) = (last, 0);
        for codes in self.codes[span].chunks(64) {
            for rank in codes.iter().map(|code| self.ranks[usize::from(*code)]) {
                (low, high) = (low.min(rank), high.max(rank));
            }
            if (low, high) == (0, last) {
                break;
            }
        }
        (value(low), value(high))
    }
}
