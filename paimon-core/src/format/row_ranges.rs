//! Sets of row numbers within a file.

use std::ops::Range;

/// Ascending ranges that neither touch nor are empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct RowRanges(Vec<Range<u64>>);

impl RowRanges {
    pub(crate) fn spans(&self) -> &[Range<u64>] {
        &self.0
    }

    pub(crate) fn rows(&self) -> u64 {
        self.0.iter().map(|span| span.end - span.start).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn touches(&self, span: &Range<u64>) -> bool {
        let next = self.0.get(self.0.partition_point(|own| own.end <= span.start));
        next.is_some_and(|own| own.start < span.end)
    }

    /// Where the last range ends.
    pub(crate) fn end(&self) -> u64 {
        self.0.last().map_or(0, |span| span.end)
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        let mut all = [self.spans(), other.spans()].concat();
        all.sort_by_key(|span| span.start);
        all.into_iter().collect()
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let within = |own: &Range<u64>| {
            let Range { start, end } = own.clone();
            let rest = &other.0[other.0.partition_point(|span| span.end <= start)..];
            let touching = rest.iter().take_while(move |span| span.start < end);
            touching.map(move |span| span.start.max(start)..span.end.min(end))
        };
        self.0.iter().flat_map(within).collect()
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        let starts = [0].into_iter().chain(other.0.iter().map(|span| span.end));
        let ends = other.0.iter().map(|span| span.start).chain([u64::MAX]);
        self.intersection(&starts.zip(ends).map(|(start, end)| start..end).collect())
    }
}

impl From<Range<u64>> for RowRanges {
    fn from(span: Range<u64>) -> Self {
        std::iter::once(span).collect()
    }
}

/// From ranges in the order of their starts.
impl FromIterator<Range<u64>> for RowRanges {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(spans: I) -> Self {
        let mut joined: Vec<Range<u64>> = Vec::new();
        for span in spans.into_iter().filter(|span| !span.is_empty()) {
            match joined.last_mut() {
                Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
                _ => joined.push(span),
            }
        }
        Self(joined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_bits(bits: u64) -> RowRanges {
        (0..6).filter(|row| bits >> row & 1 == 1).map(|row| row..row + 1).collect()
    }

    #[test]
    fn operations_agree_with_bit_sets() {
        for (a, b) in (0..64).flat_map(|a| (0..64).map(move |b| (a, b))) {
            assert_eq!(from_bits(a).union(&from_bits(b)), from_bits(a | b));
            assert_eq!(from_bits(a).intersection(&from_bits(b)), from_bits(a & b));
            assert_eq!(from_bits(a).without(&from_bits(b)), from_bits(a & !b));
            assert_eq!(from_bits(a).touches(&(2..4)), a & 0b1100 != 0);
        }
    }
}
