//! Checks a caller's batch against the table, and gives each row its kind.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int8Array, NullArray, RecordBatch, Scalar, make_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{filter, is_null};
use arrow::datatypes::{DataType as ArrowType, Int8Type};
use hashbrown::{HashMap, HashSet};

use super::key_deletes::KeyDeletes;
use super::missing_columns::refuse_erasure;
use crate::error::{Error, Result};
use crate::limits::VALUE_BYTES;
use crate::merge::{self, Column, Projection};
use crate::metadata::Context;
use crate::predicate::Filter;
use crate::types::columns::{Batch, as_binary};
use crate::types::{DataType, Field, Fit, Literal, RowKind, TypeKind};

/// What the rows of a write are for.
#[derive(Debug, Clone)]
pub(crate) enum Purpose {
    /// Every row must pass the filter, which a `PARTITION` clause gives.
    Insert(Filter),
    /// Whole new rows.
    Update,
    /// Whole old rows.
    Delete,
    /// Rows that are to be filled in, and are judged only when they are written.
    Draft,
}

pub(crate) struct Input {
    context: Arc<Context>,
    projection: Projection,
    purpose: Purpose,
    pub fit: Fit,
    /// Whether a key is refused that would be rounded, cut or given a default.
    pub keeps_keys: bool,
    pub negates_sums: bool,
    /// Whether rows are refused if a column that they lack would be erased.
    pub protects_columns: bool,
    /// Of each column, as an array of one value.
    defaults: Vec<Option<ArrayRef>>,
    pub(crate) key_deletes: KeyDeletes,
}

/// The columns of buffered rows.
pub(crate) fn write_projection(context: &Context) -> Projection {
    match context.layout.has_key() {
        true => {
            context.merger.projection(&context.layout.keys, &[Column::Kind], &context.all_columns())
        }
        false => Projection::new(&[], [], context.all_columns().into_iter().map(Column::Table)),
    }
}

impl Input {
    pub(crate) fn new(context: &Arc<Context>, purpose: Purpose) -> Result<Self> {
        let defaults = context.schema.fields.iter().map(default_value).collect::<Result<_>>()?;
        Ok(Self {
            context: context.clone(),
            projection: write_projection(context),
            fit: if matches!(purpose, Purpose::Insert(_)) { Fit::Exact } else { Fit::Assignment },
            purpose,
            keeps_keys: false,
            negates_sums: false,
            protects_columns: false,
            defaults,
            key_deletes: KeyDeletes::new(context)?,
        })
    }

    /// Those that every row must lie in.
    pub(crate) fn partitions(&self) -> Filter {
        match &self.purpose {
            Purpose::Insert(partitions) => partitions.clone(),
            _ => Filter::ALWAYS,
        }
    }

    /// The table's columns, in its types and with its defaults. Those that a delete can do without
    /// still have their nulls.
    pub(crate) fn columns(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let Context { schema, options, .. } = self.context.as_ref();
        let names = batch.schema_ref().fields().iter().map(|field| field.name());
        let known = HashSet::<_>::from_iter(schema.fields.iter().map(|field| &field.name));
        let mut arrays = HashMap::new();
        for (name, array) in names.zip(batch.columns()) {
            let is_new = !arrays.contains_key(name);
            arrays.entry(name).or_insert(array);
            if name != RowKind::COLUMN && !known.contains(name) {
                schema.index_of(name)?;
            }
            if name != RowKind::COLUMN && !is_new {
                return Err(Error::invalid(format!("column `{name}` is given twice")));
            }
        }
        let rows = batch.num_rows();
        let absent: ArrayRef = Arc::new(NullArray::new(rows));
        let given = |(position, field): (usize, &Field)| {
            let array = arrays.get(&field.name).copied().unwrap_or(&absent);
            if self.keeps_keys && schema.primary_keys.contains(&field.name) {
                return field.convert(array);
            }
            let mut lenient = field.clone();
            lenient.data_type.nullable |=
                field.default_value.is_some() || self.is_optional(position);
            lenient.convert_with(array, self.fit)
        };
        let mut columns =
            schema.fields.iter().enumerate().map(given).collect::<Result<Vec<_>>>()?;
        for (field, column) in schema.fields.iter().zip(&columns) {
            let longest = longest_value(column);
            if longest > VALUE_BYTES {
                return Err(Error::invalid(format!(
                    "column `{}`: a value of {longest} bytes exceeds the limit of {} MiB",
                    field.name,
                    VALUE_BYTES >> 20
                )));
            }
        }
        match &self.purpose {
            Purpose::Delete => columns = merge::rows_to_delete(schema, options, &columns)?,
            Purpose::Insert(_) | Purpose::Update | Purpose::Draft => {}
        }
        for (position, column) in columns.iter_mut().enumerate() {
            let is_missing = column.null_count() > 0 && matches!(self.purpose, Purpose::Insert(_));
            if let Some(default) = &self.defaults[position]
                && is_missing
                && !self.is_optional(position)
            {
                *column = zip(&is_null(column)?, &Scalar::new(default), column)?;
            }
        }
        Ok(columns)
    }

    /// Whether some rows may leave the column null, whatever its type and its default.
    fn is_optional(&self, column: usize) -> bool {
        match self.purpose {
            Purpose::Insert(_) => self.key_deletes.columns.contains(&column),
            Purpose::Update | Purpose::Delete => false,
            Purpose::Draft => true,
        }
    }

    /// Applies defaults and `NOT NULL` to the optional columns, in all rows but deletes.
    fn require_values(&self, columns: &mut [ArrayRef], kinds: &Int8Array) -> Result<()> {
        for (position, column) in columns.iter_mut().enumerate() {
            if column.null_count() == 0 || !self.is_optional(position) {
                continue;
            }
            let is_missing = BooleanBuffer::collect_bool(column.len(), |row| {
                kinds.value(row) != RowKind::Delete as i8 && column.is_null(row)
            });
            let (is_missing, field) =
                (BooleanArray::new(is_missing, None), &self.context.schema.fields[position]);
            match &self.defaults[position] {
                Some(default) => *column = zip(&is_missing, &Scalar::new(default), column)?,
                None if field.data_type.nullable => {}
                None => drop(field.convert(&filter(column, &is_missing)?)?),
            }
        }
        Ok(())
    }

    /// Every row of the batch, in the [`write_projection`].
    pub(crate) fn arrange(&self, batch: &RecordBatch) -> Result<Batch> {
        let columns = self.columns(batch)?;
        Ok(self.arranged(&columns, self.kinds(batch, &columns)?))
    }

    fn arranged(&self, columns: &[ArrayRef], kinds: Int8Array) -> Batch {
        let kinds: ArrayRef = Arc::new(kinds);
        let arrange = |column: &Column| match column {
            Column::Table(position) => columns[*position].clone(),
            _ => kinds.clone(),
        };
        Batch::new(self.projection.columns.iter().map(arrange).collect(), kinds.len())
    }

    /// The batch in the [`write_projection`], less the rows that the table ignores.
    pub(crate) fn accept(&self, batch: &RecordBatch) -> Result<Batch> {
        let Context { schema, merger, .. } = self.context.as_ref();
        let (mut columns, rows) = (self.columns(batch)?, batch.num_rows());
        let kinds = self.kinds(batch, &columns)?;
        self.require_values(&mut columns, &kinds)?;
        if let Purpose::Insert(partition) = &self.purpose
            && partition.evaluate(rows, &schema.fields, &|c| Ok(&columns[c]))?.count_set_bits()
                < rows
        {
            return Err(Error::invalid(
                "a row lies outside the partition that is being overwritten",
            ));
        }
        if let Some(folder) = merger.folder() {
            folder.check_values(&columns)?;
        }
        let keep = self.admit(kinds.values())?;
        let accepted = self.arranged(&columns, kinds).filter(keep)?;
        if self.protects_columns {
            refuse_erasure(&self.context, batch.schema_ref(), &accepted)?;
        }
        let Some(folder) = merger.folder().filter(|_| self.negates_sums) else {
            return Ok(accepted);
        };
        let mut placing = schema.indices_of(self.context.options.sequence_field())?;
        placing.extend(&self.context.layout.partition);
        folder.with_negated_sums(&self.projection, &placing, accepted)
    }

    fn kinds(&self, batch: &RecordBatch, columns: &[ArrayRef]) -> Result<Int8Array> {
        let all = |kind: RowKind| Ok(Int8Array::from_value(kind as i8, batch.num_rows()));
        let (name, given) = match (&self.purpose, self.context.options.rowkind_field()) {
            (Purpose::Update, _) => return all(RowKind::UpdateAfter),
            (Purpose::Delete, _) => return all(RowKind::Delete),
            (_, Some(name)) => (name, &columns[self.context.schema.index_of(name)?]),
            (_, None) => match batch.column_by_name(RowKind::COLUMN) {
                // A table may have a column of that name, as a copy of `$audit_log` does.
                Some(given) if self.context.schema.index_of(RowKind::COLUMN).is_err() => {
                    (RowKind::COLUMN, given)
                }
                _ => return all(RowKind::Insert),
            },
        };
        let kind =
            if given.data_type().is_integer() { TypeKind::TinyInt } else { TypeKind::STRING };
        let given = Field::new(name, DataType::new(kind).with_nullable(false)).convert(given)?;
        let kinds: Result<Vec<RowKind>> = match given.as_primitive_opt::<Int8Type>() {
            Some(bytes) => bytes.values().iter().map(|byte| RowKind::from_byte(*byte)).collect(),
            None => given.as_string_view().iter().flatten().map(RowKind::from_text).collect(),
        };
        let kinds = kinds.map_err(|error| error.within(format_args!("column `{name}`")))?;
        Ok(Int8Array::from_iter_values(kinds.into_iter().map(|kind| kind as i8)))
    }

    /// Which rows to keep. A retraction that no merge could apply is refused now.
    fn admit(&self, kinds: &[i8]) -> Result<BooleanBuffer> {
        let Context { options, merger, layout, .. } = self.context.as_ref();
        let mut keep = BooleanBuffer::new_set(kinds.len());
        if merge::is_addition(kinds.iter().fold(0, |all, kind| all | kind)) {
            return Ok(keep);
        }
        for kind in [RowKind::UpdateBefore, RowKind::Delete] {
            if !kinds.contains(&(kind as i8)) {
                continue;
            }
            let refusal = |table: &str| {
                Error::invalid(format!(
                    "{table} cannot take a {} row; 'ignore-delete' = 'true' drops such rows",
                    kind.as_str()
                ))
            };
            if options.ignore_delete()
                || kind == RowKind::UpdateBefore && options.ignore_update_before()
            {
                keep = &keep
                    & &BooleanBuffer::collect_bool(kinds.len(), |row| kinds[row] != kind as i8);
            } else if !layout.has_key() {
                return Err(refusal("a table without a primary key"));
            } else if options.merge_engine() == crate::options::MergeEngine::FirstRow {
                return Err(refusal("a first-row table"));
            } else if let Some(folder) = merger.folder() {
                folder.check_retraction(kind)?;
            }
        }
        Ok(keep)
    }
}

/// The bytes of the longest string or binary value at any depth, or 0 if none can be over the limit.
fn longest_value(array: &dyn Array) -> usize {
    if array.get_buffer_memory_size() <= VALUE_BYTES {
        return 0;
    }
    let longest = match array.data_type() {
        ArrowType::Utf8View | ArrowType::BinaryView => {
            as_binary(array).iter().flatten().map(<[u8]>::len).max()
        }
        _ => array
            .to_data()
            .child_data()
            .iter()
            .map(|part| longest_value(&make_array(part.clone())))
            .max(),
    };
    longest.unwrap_or(0)
}

impl Field {
    /// The value that takes the place of a null when a row is inserted.
    pub fn default_literal(&self) -> Result<Option<Literal>> {
        Ok(default_value(self)?.and_then(|value| Literal::from_arrow(&value, 0)))
    }
}

/// Java stores a default as text, with or without quotes, and casts it to the column's type.
pub(crate) fn default_value(field: &Field) -> Result<Option<ArrayRef>> {
    let Some(text) = &field.default_value else { return Ok(None) };
    let text = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(text);
    if field.kind().is_nested() {
        let value = super::nested_default::parse(text, field);
        return value.map(Some).map_err(|error| error.within("the default value"));
    }
    let value = Literal::String(text.to_owned()).converted(field, Fit::Assignment);
    value.map_err(|error| error.within("the default value"))?.to_array(field.kind(), 1).map(Some)
}
