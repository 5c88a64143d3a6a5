//! Skips row groups and pages by their statistics.

use std::ops::Range;

use super::{ParquetFile, bounds};
use crate::format::RowRanges;
use crate::predicate::{ColumnStats, Filter};
use crate::types::TypeKind;

impl ParquetFile {
    /// The rows that may pass. `column` gives a table column's position in this file and its type,
    /// where the file's statistics speak for it.
    pub(crate) fn matching_rows<'a>(
        &self,
        filter: &Filter,
        column: &impl Fn(usize) -> Option<(usize, &'a TypeKind)>,
    ) -> RowRanges {
        let all = || RowRanges::from(0..self.rows());
        let rows = |part: &Filter| match part {
            Filter::Column(tested, test) => match column(*tested) {
                Some((position, kind)) if !kind.is_nested() => match self.leaves(&[position])[..] {
                    [leaf] => {
                        let is_nan_wanted = !test.is_float_bound() || filter.keeps_nan(*tested);
                        self.matching_pages(leaf, kind, &|stats| {
                            test.may_match(stats, is_nan_wanted)
                        })
                    }
                    _ => all(),
                },
                _ => all(),
            },
            _ => self.matching_rows(part, column),
        };
        match filter {
            Filter::And(parts) => {
                parts.iter().fold(all(), |all, part| all.intersection(&rows(part)))
            }
            Filter::Or(parts) => {
                parts.iter().fold(RowRanges::default(), |any, p| any.union(&rows(p)))
            }
            Filter::Column(..) => rows(filter),
        }
    }

    /// Those of each page of a column that is not nested, or else of each row group.
    pub(crate) fn stats_by_page(&self, position: usize, kind: &TypeKind) -> Vec<ColumnStats> {
        let Some(leaf) = self.leaves(&[position]).pop() else { return Vec::new() };
        let pages = (0..self.groups().len()).flat_map(|group| self.page_stats(group, leaf, kind));
        pages.map(|(_, stats)| stats).collect()
    }

    fn matching_pages(
        &self,
        leaf: usize,
        kind: &TypeKind,
        may_pass: &dyn Fn(ColumnStats) -> bool,
    ) -> RowRanges {
        let may_match = |group: &usize| {
            may_pass(bounds::of_chunk(self.metadata().row_group(*group).column(leaf), kind))
        };
        (0..self.groups().len())
            .filter(may_match)
            .flat_map(|group| self.page_stats(group, leaf, kind))
            .filter_map(|(rows, stats)| may_pass(stats).then_some(rows))
            .collect()
    }

    fn page_stats(
        &self,
        group: usize,
        leaf: usize,
        kind: &TypeKind,
    ) -> Vec<(Range<u64>, ColumnStats)> {
        let chunk = self.metadata().row_group(group).column(leaf);
        let index = self.metadata().column_index().and_then(|index| index.get(group)?.get(leaf));
        let (Some(index), Some(pages)) = (index, self.pages(group, leaf)) else {
            return vec![(self.groups()[group].clone(), bounds::of_chunk(chunk, kind))];
        };
        let stats = |(page, (rows, _)): (usize, (Range<u64>, _))| {
            let count = rows.end.saturating_sub(rows.start);
            (rows, bounds::of_page(index, page, count, chunk.column_descr(), kind))
        };
        pages.enumerate().map(stats).collect()
    }
}
