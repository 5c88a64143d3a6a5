//! Rows in memory: how they are compared, and a set of changes.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, new_null_array,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options, concat_batches, filter, not};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::HashMap;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};

use crate::error::{Failure, Result};

/// The column that tells, in a plan over changes, the rows that came from those that went.
pub(super) const ADDED: &str = "is added";

/// Turns rows into bytes that are equal if the rows are, nulls included.
pub(super) struct Encoder {
    converter: RowConverter,
    schema: SchemaRef,
}

impl Encoder {
    pub(super) fn new(schema: &SchemaRef) -> Result<Self> {
        let types = schema.fields().iter().map(|field| field.data_type().clone());
        // Rows with no columns must still be counted.
        let types = types.chain(schema.fields().is_empty().then_some(DataType::Boolean));
        let converter = RowConverter::new(types.map(SortField::new).collect())?;
        Ok(Self { converter, schema: schema.clone() })
    }

    /// Takes its own columns out of `rows`, by name.
    pub(super) fn encode(&self, rows: &RecordBatch) -> Result<Rows> {
        let mut columns = conform(rows, &self.schema)?.columns().to_vec();
        if columns.is_empty() {
            columns.push(new_null_array(&DataType::Boolean, rows.num_rows()));
        }
        Ok(self.converter.convert_columns(&columns)?)
    }

    pub(super) fn decode(&self, rows: &[&[u8]]) -> Result<RecordBatch> {
        let parser = self.converter.parser();
        let mut columns = self.converter.convert_rows(rows.iter().map(|row| parser.parse(row)))?;
        columns.truncate(self.schema.fields().len());
        batch_of(&self.schema, columns, rows.len())
    }
}

/// Casts the columns whose types are not the schema's.
pub(super) fn batch_of(
    schema: &SchemaRef,
    mut columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    for (column, field) in columns.iter_mut().zip(schema.fields()) {
        if column.data_type() != field.data_type() {
            *column = cast_with_options(column, field.data_type(), &strict)?;
        }
    }
    let length = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &length)?)
}

pub(super) fn column<'a>(rows: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    let lost = || Failure::new(paimon_core::ErrorKind::Internal, format!("`{name}` is missing"));
    rows.column_by_name(name).ok_or_else(lost)
}

/// The columns that `schema` names.
pub(super) fn conform(rows: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = schema.fields().iter().map(|field| column(rows, field.name()).cloned());
    batch_of(schema, columns.collect::<Result<_>>()?, rows.num_rows())
}

/// As [`conform`], into one batch.
pub(super) fn joined(parts: &[RecordBatch], schema: &SchemaRef) -> Result<RecordBatch> {
    let parts = parts.iter().map(|part| conform(part, schema)).collect::<Result<Vec<_>>>()?;
    Ok(concat_batches(schema, &parts)?)
}

pub(super) fn chosen(rows: &RecordBatch, keep: &BooleanArray) -> Result<RecordBatch> {
    let columns = rows.columns().iter().map(|column| filter(column, keep));
    batch_of(rows.schema_ref(), columns.collect::<Result<_, _>>()?, keep.true_count())
}

pub(super) fn mask(keep: impl IntoIterator<Item = bool>) -> BooleanArray {
    BooleanArray::new(keep.into_iter().collect(), None)
}

/// A plan that gives these rows. They share the schema of the first.
pub(super) fn in_memory(parts: Vec<RecordBatch>) -> Result<LogicalPlan> {
    let schema = parts.first().map_or_else(|| Arc::new(Schema::empty()), RecordBatch::schema);
    let table = provider_as_source(Arc::new(MemTable::try_new(schema, vec![parts])?));
    Ok(LogicalPlanBuilder::scan("rows", table, None)?.build()?)
}

/// The rows that went, and those that came.
#[derive(Clone)]
pub(crate) struct Changes {
    pub removed: RecordBatch,
    pub added: RecordBatch,
}

impl Changes {
    pub(super) fn none(schema: &SchemaRef) -> Self {
        let empty = RecordBatch::new_empty(schema.clone());
        Self { removed: empty.clone(), added: empty }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.removed.num_rows() + self.added.num_rows() == 0
    }

    /// From rows with the column [`ADDED`].
    pub(super) fn of_flagged(parts: &[RecordBatch], schema: &SchemaRef) -> Result<Self> {
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for part in parts {
            let (is_added, rows) = (column(part, ADDED)?.as_boolean(), conform(part, schema)?);
            removed.push(chosen(&rows, &not(is_added)?)?);
            added.push(chosen(&rows, is_added)?);
        }
        Ok(Self { removed: joined(&removed, schema)?, added: joined(&added, schema)? })
    }

    pub(super) fn flagged(&self) -> Result<Vec<RecordBatch>> {
        [(&self.removed, false), (&self.added, true)]
            .into_iter()
            .map(|(rows, is_added)| flagged(rows, mask(vec![is_added; rows.num_rows()])))
            .collect()
    }

    pub(super) fn both(&self) -> Result<RecordBatch> {
        joined(&[self.removed.clone(), self.added.clone()], self.added.schema_ref())
    }

    /// Without the rows that both went and came. What is left was truly there, or truly is.
    pub(super) fn net(self) -> Result<Self> {
        if self.removed.num_rows() == 0 || self.added.num_rows() == 0 {
            return Ok(self);
        }
        let encoder = Encoder::new(self.added.schema_ref())?;
        let (removed, added) = (encoder.encode(&self.removed)?, encoder.encode(&self.added)?);
        // For each row the last of its removals that is unmatched, and for each the one before it.
        let mut last = HashMap::with_capacity(removed.num_rows());
        let before = Vec::from_iter(
            removed.iter().enumerate().map(|(at, row)| last.insert(row, Some(at)).flatten()),
        );
        let mut is_gone = vec![true; removed.num_rows()];
        let is_new = mask(added.iter().map(|row| {
            let Some(unmatched) = last.get_mut(&row) else { return true };
            let Some(at) = *unmatched else { return true };
            (*unmatched, is_gone[at]) = (before[at], false);
            false
        }));
        let removed = chosen(&self.removed, &mask(is_gone))?;
        Ok(Self { removed, added: chosen(&self.added, &is_new)? })
    }
}

pub(super) fn flagged(rows: &RecordBatch, is_added: BooleanArray) -> Result<RecordBatch> {
    let flag = Arc::new(Field::new(ADDED, DataType::Boolean, false));
    let schema = Schema::new([&rows.schema_ref().fields()[..], &[flag]].concat());
    let columns = [rows.columns(), &[Arc::new(is_added) as ArrayRef]].concat();
    batch_of(&Arc::new(schema), columns, rows.num_rows())
}
