//! For `ORDER BY ... LIMIT`: finds a value that the first rows reach, so that a filter can skip the
//! pages of all other rows.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::{SortOptions, concat, sort_limit};
use futures::TryStreamExt;

use super::fallback::plan_with_fallback;
use super::{Query, Scan};
use crate::error::Result;
use crate::merge::{Column, Projection};
use crate::metadata::{Context, FileStats};
use crate::predicate::{ColumnStats, Comparison, Filter, Test, one_zero};
use crate::read::FileRead;
use crate::runtime::{cores, in_parallel, in_waves};
use crate::spec::SnapshotFile;
use crate::types::Datum;
use crate::types::columns::Batch;

/// More rows than this lie in most pages.
const MOST_ROWS: usize = 4096;
const SPARE_PAGES: usize = 3;
/// Fewer stored rows are read sooner than a bound is found.
const FEWEST_STORED: u64 = 1 << 15;
/// Finding a bound by reading falls to the process that plans, even where a cluster runs the query.
const MOST_READ: u64 = 1 << 28;

/// Says that the caller sorts the rows, by this column first, and keeps only some.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Top {
    /// The first column of the order.
    pub column: String,
    /// Whether greater values come first.
    pub descending: bool,
    /// Whether nulls come before all values.
    pub nulls_first: bool,
    /// How many rows are kept or skipped over.
    pub rows: usize,
}

struct Search<'a> {
    context: &'a Arc<Context>,
    snapshot: Option<&'a SnapshotFile>,
    filter: &'a Filter,
    top: &'a Top,
    column: usize,
}

/// The query's filter, made narrower by a bound that at least `top.rows` of its rows pass.
pub(super) async fn bounded(
    context: &Arc<Context>,
    snapshot: Option<&SnapshotFile>,
    query: &Query,
    top: &Top,
) -> Result<Filter> {
    let column = context.schema.index_of(&top.column)?;
    let (kind, filter) = (context.schema.fields[column].kind(), &query.filter);
    if !(1..=MOST_ROWS).contains(&top.rows) || kind.is_nested() || kind.is_read_only() {
        return Ok(filter.clone());
    }
    let search = Search { context, snapshot, filter, top, column };
    let all = search.scan(filter.clone(), vec![Column::Table(column)], None).await?;
    if all.statistics.rows < FEWEST_STORED {
        return Ok(filter.clone());
    }
    for bound in search.by_statistics(&all).await? {
        if let Some(found) = search.confirmed(Some(bound)).await? {
            return Ok(found);
        }
    }
    let tested = Vec::from_iter(filter.columns().into_iter().chain([column]).map(Column::Table));
    if all.statistics.rows > MOST_READ || query.output.iter().all(|column| tested.contains(column))
    {
        return Ok(filter.clone());
    }
    let found = search.confirmed(search.by_reading(&all).await?).await?;
    Ok(found.unwrap_or_else(|| filter.clone()))
}

impl Search<'_> {
    async fn scan(
        &self,
        filter: Filter,
        output: Vec<Column>,
        limit: Option<usize>,
    ) -> Result<Scan> {
        let query = Query { output, filter, limit, ..Query::default() };
        plan_with_fallback(self.context, self.snapshot, query).await
    }

    /// Statistics also cover deleted rows and those that fail the filter, so a bound is only a guess
    /// until enough rows are seen to pass it.
    async fn confirmed(&self, bound: Option<Datum>) -> Result<Option<Filter>> {
        let kind = self.context.schema.fields[self.column].kind();
        let Some(bound) = bound.filter(|b| !b.is_null() && b.to_array(kind, 1).is_ok()) else {
            return Ok(None);
        };
        let comparison = if self.top.descending { Comparison::GtEq } else { Comparison::LtEq };
        let nulls = self.top.nulls_first.then_some(Test::IsNull { negated: false });
        let tests = nulls.into_iter().chain([Test::Compare(comparison, one_zero(bound))]);
        let reaches = Filter::Or(tests.map(|test| Filter::Column(self.column, test)).collect());
        let filter = Filter::all([self.filter.clone(), reaches]);
        let passing = self.scan(filter.clone(), Vec::new(), Some(self.top.rows)).await?;
        let rows: usize = passing.collect().await?.iter().map(|batch| batch.num_rows()).sum();
        Ok((rows >= self.top.rows).then_some(filter))
    }

    /// Each page has a row with its extreme, so the n best pages have n rows that reach the last's.
    /// Those rows may have been replaced, so a looser bound follows.
    async fn by_statistics(&self, all: &Scan) -> Result<Vec<Datum>> {
        let planned = all.splits.iter().filter_map(|split| split.sections.as_ref());
        let own = planned.filter(|(reader, _)| Arc::ptr_eq(&reader.context, self.context));
        let sections = own.flat_map(|(_, sections)| sections.iter());
        let mut files = Vec::from_iter(
            sections.flat_map(|section| section.files.iter().map(|file| (&section.folder, file))),
        );
        files.sort_by_key(|(_, file)| &file.meta.name);
        files.dedup_by_key(|(_, file)| &file.meta.name);
        let ids = files.iter().map(|(_, file)| file.meta.schema_id).collect();
        let stats = FileStats::load(self.context, ids).await?;
        files.sort_by_cached_key(|(_, file)| self.extreme(stats.column(&file.meta, self.column)));
        if self.top.descending {
            files.reverse();
        }
        let projection = Arc::new(Projection::new(&[], [], [Column::Table(self.column)]));
        let mut reads = Vec::new();
        for (folder, file) in files.into_iter().take(self.top.rows + SPARE_PAGES) {
            let read = FileRead::new(self.context, folder, file.clone(), &projection);
            reads.push(async move { read.page_stats(self.column).await });
        }
        let pages = in_waves(reads).await?.into_iter().flatten();
        let mut extremes = Vec::from_iter(pages.map(|page| self.extreme(page)));
        extremes.retain(|value| !value.is_null());
        extremes.sort_unstable();
        if self.top.descending {
            extremes.reverse();
        }
        let mut bounds = extremes.into_iter().skip(self.top.rows - 1);
        let first = bounds.next();
        let looser = bounds.filter(|bound| Some(bound) != first.as_ref()).take(SPARE_PAGES).last();
        Ok(first.into_iter().chain(looser).collect())
    }

    fn extreme(&self, stats: ColumnStats) -> Datum {
        if self.top.descending { stats.max } else { stats.min }
    }

    async fn by_reading(&self, all: &Scan) -> Result<Option<Datum>> {
        let best = Best {
            context: self.context.clone(),
            column: self.column,
            top: self.top.clone(),
            values: None,
        };
        let mut reads = Vec::new();
        for split in all.splits() {
            let (mut batches, mut best) = (all.read(split), best.clone());
            reads.push(async move {
                while let Some(batch) = batches.try_next().await? {
                    best.take_in(batch.column(0))?;
                }
                Ok(best.values)
            });
        }
        let mut best = best;
        for values in in_parallel(reads, cores() * 2).await?.into_iter().flatten() {
            best.take_in(&values)?;
        }
        Ok(best.last())
    }
}

/// The first values so far, in order, with nulls last.
#[derive(Clone)]
struct Best {
    context: Arc<Context>,
    column: usize,
    top: Top,
    values: Option<ArrayRef>,
}

impl Best {
    fn last(&self) -> Option<Datum> {
        let full = self.values.as_ref().filter(|values| values.len() == self.top.rows)?;
        Some(Datum::at(full, full.len() - 1)).filter(|last| !last.is_null())
    }

    fn take_in(&mut self, values: &ArrayRef) -> Result<()> {
        let mut better = Batch::new(vec![values.clone()], values.len());
        if let Some(last) = self.last() {
            let comparison = if self.top.descending { Comparison::Gt } else { Comparison::Lt };
            let beats = Filter::Column(self.column, Test::Compare(comparison, one_zero(last)));
            let fields = &self.context.schema.fields;
            better = better.filter(beats.evaluate(values.len(), fields, &|_| Ok(values))?)?;
        }
        if better.rows > 0 {
            let parts =
                Vec::from_iter(self.values.iter().chain(&better.columns).map(AsRef::as_ref));
            let order = SortOptions { descending: self.top.descending, nulls_first: false };
            let first = sort_limit(&concat(&parts)?, Some(order), Some(self.top.rows))?;
            self.values = Batch::new(vec![first], 0).detached().columns.pop();
        }
        Ok(())
    }
}
