//! Sorts and merges keys. Values are not touched here.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use hashbrown::HashMap;

use super::keys::{Kernel, Key, with_keys};
use crate::error::Result;

/// A row of one of several parts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct RowRef {
    pub part: u32,
    pub row: u32,
}

/// Rows in key order, with those of one key oldest first.
#[derive(Debug, Default)]
pub(crate) struct KeyGroups {
    pub rows: Vec<RowRef>,
    /// Where each key's rows start, and then the number of rows.
    pub starts: Vec<u32>,
}

impl KeyGroups {
    pub(crate) fn len(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[RowRef]> {
        self.starts.windows(2).map(|span| &self.rows[span[0] as usize..span[1] as usize])
    }

    /// Adds a group, which must not be empty.
    pub(crate) fn push(&mut self, rows: impl IntoIterator<Item = RowRef>) {
        if self.starts.is_empty() {
            self.starts.push(0);
        }
        self.rows.extend(rows);
        self.starts.push(self.rows.len() as u32);
    }

    pub(crate) fn slice(&self, groups: Range<usize>) -> Self {
        let starts = &self.starts[groups.start..=groups.end];
        let rows = self.rows[starts[0] as usize..starts[groups.len()] as usize].to_vec();
        Self { rows, starts: starts.iter().map(|start| start - starts[0]).collect() }
    }
}

/// Sorts each span of `order`, which holds rows of `keys`, keeping equal keys in their order.
pub(crate) fn sort_spans(
    keys: &[ArrayRef],
    order: &mut [u32],
    spans: &[Range<usize>],
) -> Result<()> {
    with_keys(&[keys], SortSpans { order, spans })
}

/// Merges sorted parts, given oldest first. A part may repeat a key.
pub(crate) fn group_by_key(parts: &[&[ArrayRef]]) -> Result<KeyGroups> {
    with_keys(parts, GroupByKey)
}

/// For each row of one part, another part whose record of the key beats it.
#[derive(Debug)]
pub(crate) struct BeatenBy(
    /// One more than that part's number, or 0 for a row that wins.
    Vec<u16>,
);

impl BeatenBy {
    pub(super) fn nothing(rows: usize) -> Self {
        Self(vec![0; rows])
    }

    pub(super) fn set(&mut self, row: u32, part: u32) {
        self.0[row as usize] = part as u16 + 1;
    }

    pub(crate) fn losers(&self) -> BooleanBuffer {
        BooleanBuffer::collect_bool(self.0.len(), |row| self.0[row] != 0)
    }

    /// For one of the losers.
    pub(crate) fn part(&self, row: usize) -> usize {
        usize::from(self.0[row]) - 1
    }
}

/// For each row of sorted parts with no repeated keys, the next part that has its key.
pub(crate) fn successors(parts: &[&[ArrayRef]]) -> Result<Vec<BeatenBy>> {
    with_keys(parts, Successors)
}

/// Whether each key is greater than the one before.
pub(crate) fn ascend(keys: &[ArrayRef]) -> Result<bool> {
    with_keys(&[keys], Ascend)
}

struct Ascend;

impl Kernel for Ascend {
    type Output = bool;

    fn run<K: Key>(self, parts: Vec<Vec<K>>) -> bool {
        parts.iter().all(|keys| keys.is_sorted_by(|left, right| left < right))
    }
}

struct SortSpans<'a> {
    order: &'a mut [u32],
    spans: &'a [Range<usize>],
}

impl Kernel for SortSpans<'_> {
    type Output = ();

    fn run<K: Key>(self, parts: Vec<Vec<K>>) {
        let Some(keys) = parts.first() else { return };
        let (mut pairs, mut spare) = (Vec::new(), Vec::new());
        for span in self.spans {
            let rows = &mut self.order[span.clone()];
            pairs.clear();
            pairs.extend(rows.iter().map(|row| (keys[*row as usize], *row)));
            if !pairs.is_sorted_by_key(|(key, _)| *key) {
                radix_sort(&mut pairs, &mut spare);
                rows.iter_mut().zip(&pairs).for_each(|(row, (_, sorted))| *row = *sorted);
            }
        }
    }
}

/// A stable sort: two counting passes on the leading bits in which keys differ, and then a
/// comparison sort of the few rows that agree in all of those.
fn radix_sort<K: Key>(pairs: &mut [(K, u32)], spare: &mut Vec<(K, u32)>) {
    const DIGIT_BITS: u32 = 10;
    const DIGITS: usize = 1 << DIGIT_BITS;
    if pairs.len() < DIGITS / 2 {
        return pairs.sort_by_key(|(key, _)| *key);
    }
    let roughs = pairs.iter().map(|(key, _)| key.rough());
    let (least, greatest) = roughs.fold((u64::MAX, 0), |(min, max), r| (min.min(r), max.max(r)));
    let dropped = (64 - (greatest - least).leading_zeros()).saturating_sub(2 * DIGIT_BITS);
    let leading = |key: K| ((key.rough() - least) >> dropped) as usize;
    let pass = |from: &[(K, u32)], to: &mut [(K, u32)], shift: u32| {
        let digit = |key: K| (leading(key) >> shift) % DIGITS;
        let mut next = [0_u32; DIGITS];
        from.iter().for_each(|(key, _)| next[digit(*key)] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for pair in from {
            let place = &mut next[digit(pair.0)];
            to[*place as usize] = *pair;
            *place += 1;
        }
    };
    spare.resize(pairs.len(), Default::default());
    pass(pairs, spare, 0);
    pass(spare, pairs, DIGIT_BITS);
    for alike in pairs.chunk_by_mut(|left, right| leading(left.0) == leading(right.0)) {
        if alike.len() > 1 {
            alike.sort_by_key(|(key, _)| *key);
        }
    }
}

struct GroupByKey;

impl Kernel for GroupByKey {
    type Output = KeyGroups;

    fn run<K: Key>(self, parts: Vec<Vec<K>>) -> KeyGroups {
        let merged = merge_all(&parts, 0);
        let mut starts = vec![0; merged.len() + 1];
        let mut groups = usize::from(!merged.is_empty());
        for (index, pair) in merged.windows(2).enumerate() {
            starts[groups] = index as u32 + 1;
            groups += usize::from(pair[0].0 != pair[1].0);
        }
        starts[groups] = merged.len() as u32;
        starts.truncate(groups + 1);
        KeyGroups { rows: merged.iter().map(|(_, row)| *row).collect(), starts }
    }
}

/// A tree of two-way merges, balanced by rows so that a large part is copied once.
fn merge_all<K: Key>(parts: &[Vec<K>], first_part: usize) -> Vec<(K, RowRef)> {
    if parts.len() <= 1 {
        let keys = parts.first().map_or(&[][..], Vec::as_slice);
        let part = first_part as u32;
        return keys.iter().zip(0..).map(|(key, row)| (*key, RowRef { part, row })).collect();
    }
    let half = parts.iter().map(Vec::len).sum::<usize>() / 2;
    let mut before = 0;
    let is_early = |part: &&Vec<K>| {
        before += part.len();
        before - part.len() / 2 <= half
    };
    let middle = parts.iter().take_while(is_early).count().clamp(1, parts.len() - 1);
    let (older, newer) = parts.split_at(middle);
    merge_two(&merge_all(older, first_part), &merge_all(newer, first_part + middle))
}

/// Works from both ends at once, so that two chains of dependent loads overlap in the processor.
fn merge_two<K: Key>(older: &[(K, RowRef)], newer: &[(K, RowRef)]) -> Vec<(K, RowRef)> {
    let mut merged = vec![Default::default(); older.len() + newer.len()];
    let (mut old, mut new) = (0..older.len(), 0..newer.len());
    while old.start + 1 < old.end && new.start + 1 < new.end {
        let (front, back) = (old.start + new.start, old.end + new.end - 1);
        let takes_newer = newer[new.start].0 < older[old.start].0;
        merged[front] = *select_unpredictable(takes_newer, &newer[new.start], &older[old.start]);
        new.start += usize::from(takes_newer);
        old.start += usize::from(!takes_newer);
        let takes_older = newer[new.end - 1].0 < older[old.end - 1].0;
        merged[back] = *select_unpredictable(takes_older, &older[old.end - 1], &newer[new.end - 1]);
        old.end -= usize::from(takes_older);
        new.end -= usize::from(!takes_older);
    }
    for slot in &mut merged[old.start + new.start..old.end + new.end] {
        let takes_newer =
            old.is_empty() || !new.is_empty() && newer[new.start].0 < older[old.start].0;
        let (source, span) = if takes_newer { (newer, &mut new) } else { (older, &mut old) };
        *slot = source[span.start];
        span.start += 1;
    }
    merged
}

struct Successors;

impl Kernel for Successors {
    type Output = Vec<BeatenBy>;
    const ORDERS: bool = false;

    fn run<K: Key>(self, parts: Vec<Vec<K>>) -> Vec<BeatenBy> {
        /// A table with a slot for every possible key pays while it stays in the cache.
        const SLOTS_PER_ROW: u64 = 16;
        let Some((oldest, newer)) = parts.split_first() else { return Vec::new() };
        let roughs = |end: fn(&[K]) -> Option<&K>| {
            parts.iter().filter_map(move |part| Some(end(part)?.rough()))
        };
        let least = roughs(<[K]>::first).min().unwrap_or(0);
        let span = roughs(<[K]>::last).max().unwrap_or(0).saturating_sub(least);
        let newer_rows: usize = newer.iter().map(Vec::len).sum();
        let newest_first = newer.iter().enumerate().rev().map(|(at, keys)| (at as u16 + 2, keys));
        let mut found: Vec<Vec<u16>> = Vec::new();
        if K::IS_EXACT && span / SLOTS_PER_ROW <= (oldest.len() + newer_rows) as u64 {
            // Only a file that is not sorted has keys outside the table.
            let slot = |key: &K| key.rough().wrapping_sub(least) as usize;
            let mut seen = vec![0; span as usize + 1];
            for (part, keys) in newest_first {
                let swap =
                    |key| seen.get_mut(slot(key)).map_or(0, |by| std::mem::replace(by, part));
                found.push(keys.iter().map(swap).collect());
            }
            found
                .push(oldest.iter().map(|key| seen.get(slot(key)).copied().unwrap_or(0)).collect());
        } else {
            let mut seen = HashMap::with_capacity(newer_rows * 2);
            for (part, keys) in newest_first {
                found.push(keys.iter().map(|key| seen.insert(*key, part).unwrap_or(0)).collect());
            }
            found.push(oldest.iter().map(|key| seen.get(key).copied().unwrap_or(0)).collect());
        }
        found.into_iter().rev().map(BeatenBy).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use arrow::compute::concat;
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::types::{Datum, TypeKind};

    fn value(kind: &TypeKind, random: &mut StdRng) -> Datum {
        let floats = [-f64::NAN, f64::NAN, -0.0, 0.0, -1.5, 2.0, f64::NEG_INFINITY];
        let texts: &[&str] = match kind {
            TypeKind::VarChar(1) => &["", "\0", "a", "a\0", "ab", "b", "湖", "abcdefg"],
            TypeKind::VarChar(2) => {
                &["tenant-", "tenant-1", "tenant-10", "tenant-2", "tenant-9999\0"]
            }
            TypeKind::VarChar(3) => &["", "a", "abcdefgh", "abcdefgi", "abcdefghijkl"],
            _ => &["", "\0", "a", "ab", "common prefix 1", "common prefix 10", "湖"],
        };
        match kind {
            TypeKind::Boolean => Datum::Int(random.random_range(0..2)),
            _ if kind.is_float() => Datum::float(*floats.choose(random).unwrap()),
            _ if kind.is_text() => Datum::Bytes(texts.choose(random).unwrap().as_bytes().into()),
            TypeKind::Decimal(18, _) => Datum::Int(random.random_range(-20..20) << 54),
            _ => Datum::Int(random.random_range(-20..20)),
        }
    }

    #[test]
    fn sorting_is_stable_however_keys_are_spread() {
        let random = &mut StdRng::seed_from_u64(1);
        for bits in [1, 9, 21, 40, 64] {
            let keys: Vec<i64> =
                (0..3_000).map(|_| random.random::<i64>() >> (64 - bits)).collect();
            let column: ArrayRef =
                std::sync::Arc::new(arrow::array::Int64Array::from(keys.clone()));
            for columns in [vec![column.clone()], vec![column.clone(); 2], vec![column; 3]] {
                let (mut order, mut expected) =
                    (Vec::from_iter(0..3_000), Vec::from_iter(0..3_000));
                sort_spans(&columns, &mut order, &[0..2_000, 2_000..3_000]).unwrap();
                expected.sort_by_key(|row| (*row >= 2_000, keys[*row as usize]));
                assert!(order == expected, "{bits} bits in {} columns", columns.len());
            }
        }
    }

    #[test]
    fn kernels_agree_with_an_ordered_map_for_every_form_of_key() {
        use TypeKind::*;
        let shapes = [
            vec![BigInt],
            vec![Boolean, TinyInt, Int],
            vec![Float, Decimal(9, 2)],
            vec![TypeKind::STRING],
            vec![VarChar(1)],
            vec![VarChar(2), Int],
            vec![Boolean, VarChar(3)],
            vec![Decimal(18, 0)],
            vec![VarChar(1), Decimal(18, 0)],
            vec![Double, Decimal(18, 0), Decimal(18, 0)],
            vec![Double, TypeKind::STRING, Decimal(30, 0)],
        ];
        for (seed, kinds) in (0..165).zip(shapes.iter().cycle()) {
            let random = &mut StdRng::seed_from_u64(seed);
            let mut model: BTreeMap<Vec<Datum>, Vec<RowRef>> = BTreeMap::new();
            let mut parts = Vec::new();
            for part in 0..random.random_range(1..7) {
                let keys: BTreeSet<Vec<Datum>> = (0..random.random_range(1..40))
                    .map(|_| kinds.iter().map(|kind| value(kind, random)).collect())
                    .collect();
                let column = |(index, kind)| {
                    let cell = |key: &Vec<Datum>| Datum::to_array(&key[index], kind, 1).unwrap();
                    let cells: Vec<_> = keys.iter().map(cell).collect();
                    concat(&cells.iter().map(AsRef::as_ref).collect::<Vec<_>>()).unwrap()
                };
                parts.push(kinds.iter().enumerate().map(column).collect::<Vec<_>>());
                for (key, row) in keys.into_iter().zip(0..) {
                    model.entry(key).or_default().push(RowRef { part, row });
                }
            }
            let parts: Vec<_> = parts.iter().map(Vec::as_slice).collect();
            assert!(group_by_key(&parts).unwrap().iter().eq(model.values()), "seed {seed}");
            let beaten_by = successors(&parts).unwrap();
            for (rows, row) in model.values().flat_map(|rows| rows.iter().map(move |r| (rows, r))) {
                let (own, at) = (&beaten_by[row.part as usize], row.row as usize);
                let next =
                    rows.iter().map(|r| r.part as usize).find(|part| *part > row.part as usize);
                assert_eq!(own.losers().value(at).then(|| own.part(at)), next, "seed {seed}");
            }
        }
    }
}
