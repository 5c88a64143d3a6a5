//! Writes a query's rows into its table, and of those only what differs.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::HashMap;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use paimon_core::{Edit, Fit, Predicate, RowKind, ScanRequest, Write};
use paimon_datafusion::internals::{nullable, translate};

use super::batches::{Encoder, batch_of, chosen, mask};
use super::keys::Keys;
use super::kinds::with_kinds;
use super::node::schema_of;
use super::{Changes, Query, Target};
use crate::error::{Failure, Result};

const BATCH_ROWS: usize = 8192;

impl Target {
    /// The rows, which have some of the table's columns, as it would store them.
    pub(crate) fn fitted(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let (schema, mut fields, mut columns) = (self.table.schema(), Vec::new(), Vec::new());
        for (given, values) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            let (name, table) = (given.name(), self.table.name());
            let field = crate::insert::column(&self.table, name)?;
            if values.logical_null_count() > 0 && schema.primary_keys.contains(name) {
                self.met_null_key.store(true, Ordering::Relaxed);
                return Err(Failure::invalid(format!("table {table}: its key `{name}` is NULL")));
            }
            let (own, stored) = (values.data_type(), field.data_type.to_arrow());
            let has_digits = own.is_decimal() && stored.is_decimal()
                || matches!((own, &stored), (DataType::Timestamp(..), DataType::Timestamp(..)));
            let fit = if self.keeps_digits && has_digits { Fit::Exact } else { Fit::Assignment };
            let values = nullable(field).convert_with(values, fit).map_err(|error| {
                let advice = "; ALTER MATERIALIZED TABLE ... AS gives it its query's types";
                let failure = Failure::from(error).within(format_args!("table {table}"));
                if self.keeps_digits { failure.followed_by(advice) } else { failure }
            })?;
            fields.push(given.as_ref().clone().with_data_type(values.data_type().clone()));
            columns.push(values);
        }
        batch_of(&Arc::new(Schema::new(fields)), columns, rows.num_rows())
    }

    pub(crate) fn fitted_changes(&self, changes: &Changes) -> Result<Changes> {
        Ok(Changes { removed: self.fitted(&changes.removed)?, added: self.fitted(&changes.added)? })
    }

    /// Makes the table equal to `rows`, by its `key`. Gives how many rows that took.
    pub(crate) async fn write_difference(
        &self,
        query: &Query,
        key: &[usize],
        mut rows: BoxStream<'_, Result<RecordBatch>>,
        write: &mut Write,
    ) -> Result<u64> {
        let schema = self.fitted(&RecordBatch::new_empty(query.schema.clone()))?.schema();
        let of_keys = Encoder::new(&Arc::new(schema.project(key)?))?;
        let (of_rows, hasher) = (Encoder::new(&schema)?, RandomState::new());
        let digests = |rows: &RecordBatch| -> Result<Vec<u64>> {
            Ok(of_rows.encode(rows)?.iter().map(|row| hasher.hash_one(row.data())).collect())
        };
        let scan = self.table.scan(request(&schema)).await?;
        let mut stored = Vec::new();
        for split in scan.splits() {
            let mut batches = scan.read(split);
            while let Some(batch) = batches.try_next().await? {
                stored.push((of_keys.encode(&batch)?, digests(&batch)?));
            }
        }
        let mut unmatched = HashMap::with_capacity(stored.iter().map(|it| it.1.len()).sum());
        for (keys, digests) in &stored {
            unmatched.extend(keys.iter().map(|key| key.data()).zip(digests.iter().copied()));
        }
        let mut written = 0;
        while let Some(batch) = rows.try_next().await? {
            let mut batch = self.fitted(&batch)?;
            if !unmatched.is_empty() {
                let keys = of_keys.encode(&batch)?;
                let pairs = keys.iter().zip(digests(&batch)?);
                let differs =
                    mask(pairs.map(|(key, new)| unmatched.remove(key.data()) != Some(new)));
                batch = chosen(&batch, &differs)?;
            }
            written += batch.num_rows() as u64;
            write.write(batch).await?;
        }
        let gone = Vec::from_iter(unmatched.into_keys());
        for keys in gone.chunks(BATCH_ROWS) {
            let kinds = vec![RowKind::Delete; keys.len()];
            write.write(with_kinds(&of_keys.decode(keys)?, kinds)?).await?;
        }
        Ok(written + gone.len() as u64)
    }

    /// Deletes one row of a table with no key for each of `rows`. False if it lacks any of them.
    pub(crate) async fn remove(&self, rows: &RecordBatch, edit: &mut Edit) -> Result<bool> {
        let fields = rows.schema_ref().fields();
        let schema = schema_of(fields.iter().map(|field| (field.name(), field.data_type())));
        let names = Vec::from_iter(fields.iter().map(|field| field.name().clone()));
        let (keys, mut lists) = (Keys::of(rows, &names)?, Vec::new());
        for name in &names {
            lists.extend(keys.list(name, name)?.and_then(|list| translate(&list, &schema)));
        }
        let encoder = Encoder::new(&schema)?;
        let (wanted, mut counts) = (encoder.encode(rows)?, HashMap::<_, usize>::new());
        wanted.iter().for_each(|row| *counts.entry(row.data()).or_default() += 1);
        let mut request = request(&edit.rows().schema());
        request.filter = Some(Predicate::And(lists));
        let (scan, mut missing) = (edit.rows().scan(request).await?, rows.num_rows());
        let splits = Vec::from_iter(scan.splits().iter().map(|split| scan.read(split)));
        let mut batches = futures::stream::iter(splits).flatten();
        while missing > 0
            && let Some(batch) = batches.try_next().await?
        {
            let is_wanted = mask(encoder.encode(&batch)?.iter().map(|row| {
                let left = counts.get_mut(row.data()).filter(|left| **left > 0);
                left.map(|left| *left -= 1).is_some()
            }));
            missing -= is_wanted.true_count();
            edit.delete(&chosen(&batch, &is_wanted)?).await?;
        }
        Ok(missing == 0)
    }
}

fn request(columns: &SchemaRef) -> ScanRequest {
    let mut request = ScanRequest::default();
    request.columns = Some(columns.fields().iter().map(|field| field.name().clone()).collect());
    request
}
