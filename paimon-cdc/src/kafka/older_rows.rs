//! Gives a new column's default to the rows from before it, since the source sends no event for them.

use anyhow::Result;
use arrow::array::{ArrayRef, AsArray, RecordBatch, Scalar};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, is_null};
use arrow::datatypes::{DataType, Int64Type};
use futures::TryStreamExt;
use paimon_core::foreign::{Column, Value};
use paimon_core::{RowKind, ScanRequest};
use serde::{Deserialize, Serialize};

use super::decoder::Part;
use super::follower::Follower;
use super::metadata;
use crate::Format;
use crate::events::defaults;
use crate::events::target::Target;
use crate::sync::{Changes, Lake, TableId, ends_run, outage};

/// What is committed with each of the source's tables.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Note {
    /// The topic that is named after it.
    pub topic: Option<String>,
    /// A field with a higher id has been added, and the older rows have not got its default.
    pub last_field: Option<i32>,
    /// How many of the fields the source no longer had.
    pub absent: usize,
}

impl Note {
    pub(super) fn of(lake: &Lake, id: TableId) -> Self {
        lake.note(id).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub(super) fn store(&self, lake: &mut Lake, id: TableId) -> Result<()> {
        lake.set_note(id, serde_json::to_string(self)?);
        Ok(())
    }
}

impl Follower<'_> {
    /// `target` is the table once it has grown for `part`. Gives the defaults of its new columns.
    pub(super) async fn fill_older_rows(
        &mut self,
        part: &Part,
        target: &Target,
        format: Format,
    ) -> Result<Vec<(usize, Value<'static>)>> {
        let (id, fields, mut note) = (part.id, &target.schema.fields, Note::of(self.lake, part.id));
        let last = |target: &Target| target.schema.fields.iter().map(|field| field.id).max();
        let known = note.last_field.or(last(&part.view.target)).or(last(target));
        let is_new = |column: &usize| Some(fields[*column].id) > known;
        let columns = part.types.as_deref().map(|types| defaults::of(format, types, target));
        let Some(columns) = columns.transpose()? else { return Ok(Vec::new()) };
        let is_absent = |at: &&usize| !is_new(at) && columns.iter().all(|it| it.0 != **at);
        let absent =
            Vec::from_iter(target.filled.iter().filter(is_absent).map(|at| &*fields[*at].name));
        let new = Vec::from_iter(columns.iter().filter(|(column, _)| is_new(column)));
        let mut defaults =
            Vec::from_iter(new.iter().filter_map(|(at, value)| Some((*at, value.clone()?))));

        let doubt = match () {
            () if new.is_empty() => None,
            () if absent.len() > note.absent => {
                Some(format!("it may be `{}` renamed", absent.join("` or `")))
            }
            () if defaults.is_empty() => None,
            () if self.lake.shards(id).len() > 1 => Some("several tables are merged here".into()),
            () if self.is_inside && self.lake.has_rows(id) => {
                Some("it came in a large transaction".into())
            }
            () => None,
        };
        if let Some(doubt) = doubt {
            let names =
                Vec::from_iter(new.iter().map(|(at, _)| &*fields[*at].name)).join("` and `");
            tracing::warn!(
                "older rows of {} have null in `{names}`, since {doubt}",
                self.lake.name(id)
            );
            defaults.clear();
        }
        if !defaults.is_empty() {
            if self.lake.has_rows(id) {
                // Part of the round may be committed, so this is never the fault of one table alone.
                self.commit()
                    .await
                    .map_err(|error| if ends_run(&error) { error } else { outage(error) })?;
            }
            self.rewrite(id, target, &defaults).await?;
            let names = Vec::from_iter(defaults.iter().map(|(at, _)| &*fields[*at].name));
            tracing::warn!(
                "older rows of {} get the default of `{}`; if the source set that only after it \
                 added the column, it has null there",
                self.lake.name(id),
                names.join("` and `")
            );
        }
        (note.last_field, note.absent) =
            (if new.is_empty() { known } else { last(target) }, absent.len());
        note.store(self.lake, id).map(|()| defaults)
    }

    /// Replaces all rows in the next commit.
    async fn rewrite(
        &mut self,
        id: TableId,
        target: &Target,
        defaults: &[(usize, Value<'_>)],
    ) -> Result<()> {
        let Some(table) = self.lake.find(id).await? else { return Ok(()) };
        let scan = table.scan(ScanRequest::default()).await?;
        if scan.splits().is_empty() {
            return Ok(());
        }
        self.lake.truncate(id).await?;
        for split in scan.splits() {
            let mut batches = scan.read(split);
            while let Some(batch) = batches.try_next().await? {
                let rows = self.with_defaults(&batch, target, defaults)?;
                self.lake.offer(id, rows, 0).await??;
            }
        }
        Ok(())
    }

    fn with_defaults(
        &self,
        batch: &RecordBatch,
        target: &Target,
        defaults: &[(usize, Value<'_>)],
    ) -> Result<Changes> {
        let (fields, mut all) = (&target.schema.fields, batch.columns().to_vec());
        for (at, value) in defaults {
            let mut default = Column::new(&fields[*at].data_type);
            default.push(value);
            let default = Scalar::new(cast(&default.finish()?, all[*at].data_type())?);
            all[*at] = zip(&is_null(&all[*at])?, &default, &all[*at])?;
        }
        let mut columns: Vec<ArrayRef> = target.filled.iter().map(|at| all[*at].clone()).collect();
        let metadata = metadata::columns(&self.request);
        columns.extend(metadata.filter_map(|column| batch.column_by_name(&column.name).cloned()));
        let times = batch.column_by_name(&format!("{}op_ts", self.request.metadata_column_prefix));
        let times = times.and_then(|times| cast(times, &DataType::Int64).ok());
        Ok(Changes {
            columns,
            kinds: vec![RowKind::Insert as i8; batch.num_rows()],
            times: times
                .map(|it| it.as_primitive::<Int64Type>().values().to_vec())
                .unwrap_or_default(),
            unchanged: Vec::new(),
        })
    }
}
