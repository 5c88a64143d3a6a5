//! Merges files into a level, looking up in the older levels what lookup mode needs of them.
//!
//! The older files join the merge as further inputs, cut down to the pages that hold a level-0 key.
//! Their records decide outcomes, but are never written again on their own.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;

use super::changelog::{Producer, changes};
use crate::error::Result;
use crate::lsm::TreeFile;
use crate::merge::{Column, KeyGroups, Projection, RowRef};
use crate::metadata::Context;
use crate::options::MergeEngine;
use crate::predicate::Filter;
use crate::read::{FileRead, Windows, keep_nearest_level};
use crate::spec::DataFile;
use crate::spec::deletion_vector::DeletionVector;
use crate::types::Datum;
use crate::types::columns::Batch;
use crate::write::{Destination, Numbering, RollingWriter};

/// Once there is a new key for this many older rows, hardly a page is without one.
const DENSE_PROBE: u64 = 2048;

pub(super) struct Rewrite {
    pub destination: Destination,
    pub producer: Producer,
    /// The files beyond the output level, if level-0 keys must be looked up in them.
    pub older: Vec<TreeFile>,
    pub drops_retractions: bool,
    pub expired: Filter,
}

#[derive(Default)]
pub(super) struct Rewritten {
    pub removed: Vec<Arc<DataFile>>,
    pub added: Vec<Arc<DataFile>>,
    pub changelog: Vec<Arc<DataFile>>,
    /// By file name: the rows of older files that a newer record now stands for.
    pub superseded: BTreeMap<String, DeletionVector>,
}

impl Rewritten {
    pub(super) fn raise(&mut self, file: &TreeFile, level: i32) {
        self.removed.push(file.meta.clone());
        self.added.push(Arc::new(DataFile { level, ..(*file.meta).clone() }));
    }
}

/// One window's records, sorted out.
#[derive(Default)]
struct Plan {
    /// What is merged into each output record.
    groups: KeyGroups,
    /// For each group that can change what readers see: its number, and what they saw before.
    visible: Vec<(u32, Option<RowRef>)>,
    superseded: Vec<RowRef>,
}

impl Rewrite {
    pub(super) fn meets_older_records(&self, file: &TreeFile) -> bool {
        file.meta.level == 0 && self.older.iter().any(|older| older.overlaps(file))
    }

    /// Moves a file to the output level as it is. It is read only for what its keys change.
    pub(super) async fn upgrade(&self, file: &TreeFile, result: &mut Rewritten) -> Result<()> {
        if file.meta.level == self.destination.level {
            return Ok(());
        }
        if self.producer.reports(file.meta.level) || self.meets_older_records(file) {
            self.merge(std::slice::from_ref(file), false, result).await?;
        }
        result.raise(file, self.destination.level);
        Ok(())
    }

    pub(super) async fn rewrite(&self, files: &[TreeFile], result: &mut Rewritten) -> Result<()> {
        result.removed.extend(files.iter().map(|file| file.meta.clone()));
        self.merge(files, true, result).await
    }

    fn context(&self) -> &Arc<Context> {
        &self.destination.context
    }

    async fn merge(
        &self,
        inputs: &[TreeFile],
        writes_data: bool,
        result: &mut Rewritten,
    ) -> Result<()> {
        let context = self.context();
        let has_changelog = self.producer != Producer::None;
        let mut system = vec![Column::Sequence, Column::Kind];
        system.extend(context.options.deletion_vectors_enabled().then_some(Column::Position));
        let wanted = if writes_data || has_changelog { context.all_columns() } else { Vec::new() };
        let projection =
            Arc::new(context.merger.projection(&context.layout.keys, &system, &wanted));
        let reads = self.reads(inputs, &projection).await?;
        let sources: Vec<Arc<DataFile>> = reads.iter().map(|read| read.file.meta.clone()).collect();
        let applies_engine =
            context.options.needs_lookup() && inputs.iter().any(|f| f.meta.level == 0);

        let writer = |is_changelog| {
            let destination = Destination { is_changelog, ..self.destination.clone() };
            RollingWriter::new(destination, &projection, Numbering::Given)
        };
        let (mut data, mut changelog) = (writer(false)?, writer(true)?);
        let mut windows = Windows::new(reads);
        while let Some(window) = windows.next().await? {
            let files: Vec<&DataFile> =
                window.iter().map(|part| sources[part.source].as_ref()).collect();
            let parts = window.iter().zip(&files).map(|(part, file)| {
                self.without_expired(&projection, part.slice(usize::MAX), file)
            });
            let parts = parts.collect::<Result<Vec<_>>>()?;
            let plan = self.plan(&projection, &parts, &files)?;
            for row in &plan.superseded {
                let positions = projection.get(&parts[row.part as usize], Column::Position)?;
                let position = positions.as_primitive::<Int64Type>().value(row.row as usize) as u64;
                let name = &files[row.part as usize].name;
                match result.superseded.get_mut(name) {
                    Some(vector) => drop(vector.insert(position)),
                    None => drop(result.superseded.insert(name.clone(), [position].into())),
                }
            }
            if plan.groups.len() == 0 || !writes_data && !has_changelog {
                continue;
            }
            let merged =
                context.merger.reduce(&projection, &parts, &plan.groups, !applies_engine)?;
            if has_changelog {
                changelog
                    .write(changes(context, &projection, parts, &merged, &plan.visible)?)
                    .await?;
            }
            match self.drops_retractions {
                _ if !writes_data => {}
                true => data.write(projection.without_retractions(merged)?).await?,
                false => data.write(merged).await?,
            }
        }
        let (data, changelog) = futures::try_join!(data.finish(), changelog.finish())?;
        result.added.extend(data);
        result.changelog.extend(changelog);
        Ok(())
    }

    /// Oldest first.
    async fn reads(
        &self,
        inputs: &[TreeFile],
        projection: &Arc<Projection>,
    ) -> Result<Vec<FileRead>> {
        let context = self.context();
        let read = |file: &TreeFile| {
            FileRead::new(context, &self.destination.folder, file.clone(), projection)
        };
        let newest: Vec<&TreeFile> = inputs.iter().filter(|file| file.meta.level == 0).collect();
        let probed: Vec<&TreeFile> = self
            .older
            .iter()
            .filter(|older| newest.iter().any(|file| file.overlaps(older)))
            .collect();
        let rows = |files: &[&TreeFile]| files.iter().map(|file| file.meta.rows).sum::<u64>();
        let mut row_filter = Filter::ALWAYS;
        if rows(&newest) * DENSE_PROBE < rows(&probed) {
            row_filter = self.key_filter(&newest).await?;
        }
        let is_first_row = context.options.merge_engine() == MergeEngine::FirstRow;
        let needs_values =
            !is_first_row && (self.producer != Producer::None || !context.merger.newest_wins());
        let value_filter = Arc::new(if needs_values { Filter::ALWAYS } else { Filter::NEVER });
        let row_filter = Arc::new(row_filter);
        let probe = |file: &&TreeFile| FileRead {
            row_filter: row_filter.clone(),
            value_filter: value_filter.clone(),
            ..read(file)
        };
        let mut reads: Vec<_> = probed.iter().map(probe).chain(inputs.iter().map(read)).collect();
        reads.sort_by_key(|read| read.file.meta.max_sequence);
        Ok(reads)
    }

    /// Passes at least the keys of `files`.
    async fn key_filter(&self, files: &[&TreeFile]) -> Result<Filter> {
        let (context, keys) = (self.context(), &self.context().layout.keys);
        let projection = Arc::new(Projection::new(keys, [], []));
        let mut values = vec![Vec::new(); keys.len()];
        for file in files {
            let read =
                FileRead::new(context, &self.destination.folder, (*file).clone(), &projection);
            let mut reader = read.open().await?;
            while let Some(batch) = reader.next().await? {
                for (values, column) in values.iter_mut().zip(&batch.columns) {
                    values.extend((0..batch.rows).map(|row| Datum::at(column, row)));
                }
            }
        }
        Ok(Filter::all(keys.iter().zip(values).map(|(key, values)| Filter::one_of(*key, values))))
    }

    fn without_expired(
        &self,
        projection: &Projection,
        part: Batch,
        file: &DataFile,
    ) -> Result<Batch> {
        let is_read = |column: &usize| projection.find(Column::Table(*column)).is_some();
        if file.level > self.destination.level
            || !self.expired.columns().first().is_some_and(is_read)
        {
            return Ok(part);
        }
        let column = |column| projection.get(&part, Column::Table(column));
        let expired = self.expired.evaluate(part.rows, &self.context().schema.fields, &column)?;
        part.filter(!&expired)
    }

    fn plan(&self, projection: &Projection, parts: &[Batch], files: &[&DataFile]) -> Result<Plan> {
        let options = &self.context().options;
        let all = self.context().merger.group(projection, parts)?;
        if !options.needs_lookup() && self.producer == Producer::None {
            return Ok(Plan { groups: all, ..Plan::default() });
        }
        let levels: Vec<i32> = files.iter().map(|file| file.level).collect();
        let level = |row: &RowRef| levels[row.part as usize];
        let is_older = |row: &&RowRef| level(row) > self.destination.level;
        let has_values = |row: &RowRef| projection.has_values(&parts[row.part as usize]);
        let is_first_row = options.merge_engine() == MergeEngine::FirstRow;
        let (needs_lookup, has_vectors) =
            (options.needs_lookup(), options.deletion_vectors_enabled());
        let mut plan = Plan::default();
        for rows in all.iter().filter(|rows| !rows.iter().all(|row| is_older(&row))) {
            let nearest = rows.iter().filter(|row| level(row) > 0).min_by_key(|row| level(row));
            let number = plan.groups.len() as u32;
            match nearest {
                Some(first) if is_first_row && is_older(&first) => continue,
                Some(first) if is_first_row => {
                    plan.groups.push([*first]);
                    continue;
                }
                _ if needs_lookup => {
                    plan.groups.push(keep_nearest_level(rows, &level).filter(has_values))
                }
                _ => plan.groups.push(rows.iter().copied()),
            }
            if has_vectors {
                plan.superseded.extend(rows.iter().filter(is_older));
            }
            if rows.iter().any(|row| self.producer.reports(level(row))) {
                plan.visible.push((
                    number,
                    match self.producer {
                        Producer::FullCompaction { top_level } => {
                            rows.iter().find(|r| level(r) == top_level).copied()
                        }
                        _ => nearest.copied(),
                    },
                ));
            }
        }
        Ok(plan)
    }
}
