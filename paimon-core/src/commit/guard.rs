//! Whether the rows that a commit was computed from are still the table's.

use std::sync::Arc;

use hashbrown::HashSet;

use super::rivals::{Rivals, unless_expired};
use crate::error::Result;
use crate::merge::Column;
use crate::metadata::{FileStats, Selection, Snapshot, snapshots};
use crate::predicate::Filter;
use crate::read::{Keys, Probe};
use crate::types::columns::Batch;

/// What a commit was computed from.
#[derive(Debug, Clone)]
pub(crate) struct Guard {
    /// The newest version that is known to have the same.
    pub read: Snapshot,
    pub partitions: Selection,
    /// If only some rows of the partitions were read: each passes one of these.
    pub rows: Option<Vec<Filter>>,
}

/// How much of what was read a rival has changed.
#[derive(Debug)]
pub(crate) enum Clash {
    /// The rows of these primary keys, and no others.
    Keys(Arc<Keys>),
    Unknown,
}

impl Guard {
    pub(crate) fn on_partitions(read: Snapshot, partitions: Selection) -> Self {
        Self { read, partitions, rows: None }
    }

    /// Compares with `base`, and goes by that from then on.
    pub(super) async fn check(&mut self, base: &Snapshot) -> Result<Option<Clash>> {
        let clash = unless_expired(self.clash(base).await)?.unwrap_or(Some(Clash::Unknown));
        self.read = base.clone();
        Ok(clash)
    }

    async fn clash(&self, base: &Snapshot) -> Result<Option<Clash>> {
        let (context, layout) = (base.context(), &base.context().layout);
        let Some(rivals) = Rivals::between(&self.read, base).await? else {
            return Ok(Some(Clash::Unknown));
        };
        let mut files = rivals.files(&self.partitions).await?;
        if let Some(filters) = &self.rows {
            // Their files cannot be judged by an older definition.
            if !files.is_empty() && base.file().is_some_and(|f| f.schema_id > context.stored.id) {
                return Ok(Some(Clash::Unknown));
            }
            // A record of a key tells nothing of the values that it replaces.
            let told =
                |f: &Filter| if layout.has_key() { f.split(&layout.keys).0 } else { f.clone() };
            let filter = Filter::Or(filters.iter().map(told).collect());
            let schema_ids = files.iter().map(|(_, entry)| entry.file.schema_id).collect();
            let stats = FileStats::load(context, schema_ids).await?;
            files.retain(|(_, entry)| stats.may_match(&entry.file, &filter));
        }
        let Some(filters) = self.rows.as_ref().filter(|_| layout.has_key() && !files.is_empty())
        else {
            let has_changed = !files.is_empty() || self.has_new_vectors(&rivals, base).await?;
            return Ok(has_changed.then_some(Clash::Unknown));
        };
        let Some(keys) = rivals.keys(&files).await? else { return Ok(Some(Clash::Unknown)) };
        let keys = self.read_among(keys, filters, base).await?;
        Ok((!keys.is_empty()).then_some(Clash::Keys(keys)))
    }

    /// Those of the keys whose row passes a filter, as it was or as it is.
    async fn read_among(
        &self,
        keys: Keys,
        filters: &[Filter],
        base: &Snapshot,
    ) -> Result<Arc<Keys>> {
        let (context, fields) = (base.context(), &base.context().schema.fields);
        let passing = |filter: &Filter, columns: &[usize], rows: &Batch| {
            let place = |column| columns.iter().position(|own| *own == column).unwrap_or(0);
            filter.evaluate(rows.rows, fields, &|column| Ok(&rows.columns[place(column)]))
        };
        let (on_keys, on_values): (Vec<_>, Vec<_>) =
            filters.iter().map(|f| f.split(&keys.columns)).unzip();
        let is_read = passing(&Filter::Or(on_keys), &keys.columns, &keys.batch)?;
        let keys = Arc::new(keys.only(is_read.set_indices().map(|row| keys.ranks[row]).collect())?);
        if keys.is_empty() || on_values.iter().all(Filter::is_always) {
            return Ok(keys);
        }
        let filter = Filter::Or(filters.to_vec());
        let values = Vec::from_iter(HashSet::<usize>::from_iter(filter.columns()));
        let probe = Probe::new(context, keys.clone(), values.iter().copied().map(Column::Table));
        let (columns, mut ranks) = ([&keys.columns[..], &values].concat(), Vec::new());
        for version in [self.read.under(context), base.clone()] {
            for found in probe.read(&version.buckets_for(&keys).await?).await? {
                let is_read = passing(&filter, &columns, &found.rows)?;
                ranks.extend(is_read.set_indices().map(|row| found.ranks[row]));
            }
        }
        keys.only(ranks).map(Arc::new)
    }

    /// A `DELETE` in an append table may change nothing but its index.
    async fn has_new_vectors(&self, rivals: &Rivals, base: &Snapshot) -> Result<bool> {
        let context = base.context();
        if context.layout.has_key() {
            return Ok(false);
        }
        for commit in rivals.commits.iter().filter(|commit| commit.index_manifest.is_some()) {
            let previous = snapshots::find(&context.storage, commit.id - 1).await?;
            let before = Snapshot::new(context, previous).index().await?;
            let before: HashSet<_> = before.iter().map(|entry| &entry.name).collect();
            for entry in Snapshot::of(context, commit).index().await?.iter() {
                if !before.contains(&entry.name)
                    && self.partitions.contains(context, &entry.bucket.partition)?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
