//! Some of a table's partitions, or some of its buckets.

use bytes::Bytes;
use hashbrown::{HashMap, HashSet};

use super::Context;
use crate::error::Result;
use crate::predicate::{ColumnStats, Filter};
use crate::spec::{BucketId, ManifestMeta};
use crate::types::Datum;

/// The default is everything.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    /// Tests partition columns only.
    filter: Filter,
    /// The partitions, if they are listed, each with its buckets unless all are meant.
    pub(super) only: Option<HashMap<Bytes, Option<HashSet<i32>>>>,
}

impl Selection {
    pub(crate) fn matching(filter: Filter) -> Self {
        Self { filter, only: None }
    }

    /// The whole partitions of some buckets.
    pub(crate) fn of<'a>(
        context: &Context,
        buckets: impl IntoIterator<Item = &'a BucketId>,
    ) -> Result<Self> {
        Self::listed(context, buckets.into_iter().map(|id| (id.partition.clone(), None)).collect())
    }

    pub(crate) fn of_buckets<'a>(
        context: &Context,
        buckets: impl IntoIterator<Item = &'a BucketId>,
    ) -> Result<Self> {
        let mut only: HashMap<Bytes, Option<HashSet<i32>>> = HashMap::new();
        for id in buckets {
            only.entry(id.partition.clone()).or_default().get_or_insert_default().insert(id.bucket);
        }
        Self::listed(context, only)
    }

    /// At least the partitions of each.
    pub(crate) fn any<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        Self::matching(Filter::Or(parts.map(|part| part.filter.clone()).collect()))
    }

    fn listed(context: &Context, only: HashMap<Bytes, Option<HashSet<i32>>>) -> Result<Self> {
        let rows =
            only.keys().map(|row| context.partition_values(row)).collect::<Result<Vec<_>>>()?;
        // Wider than `only`, but enough to skip manifests by their statistics.
        let column = |(index, column): (usize, &usize)| {
            let (nulls, values): (Vec<_>, Vec<_>) =
                rows.iter().map(|row| row[index].clone()).partition(Datum::is_null);
            let null = nulls.into_iter().take(1).map(|null| Filter::equal_to(*column, null));
            Filter::Or(null.chain([Filter::one_of(*column, values)]).collect())
        };
        let filter = Filter::all(context.layout.partition.iter().enumerate().map(column));
        Ok(Self { filter, only: Some(only) })
    }

    /// Whether it has any bucket of a partition.
    pub(crate) fn contains(&self, context: &Context, partition: &Bytes) -> Result<bool> {
        if let Some(only) = &self.only {
            return Ok(only.contains_key(partition));
        }
        if self.filter.is_always() {
            return Ok(true);
        }
        let values = context.partition_values(partition)?;
        let value = |column| slot(context, column).map_or(&Datum::Null, |slot| &values[slot]);
        Ok(self.filter.matches(&value))
    }

    pub(super) fn is_everything(&self) -> bool {
        self.only.is_none() && self.filter.is_always()
    }

    pub(crate) fn may_be_in(&self, context: &Context, manifest: &ManifestMeta) -> bool {
        let entries = manifest.added.saturating_add(manifest.deleted);
        self.filter.may_match(&|column| match slot(context, column) {
            Some(slot) => manifest.partition_stats.column(
                slot,
                &context.layout.partition_kinds[slot],
                entries,
            ),
            None => ColumnStats::UNKNOWN,
        })
    }
}

fn slot(context: &Context, column: usize) -> Option<usize> {
    context.layout.partition.iter().position(|other| *other == column)
}
