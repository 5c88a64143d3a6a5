//! Turns DuckDB's rows into Arrow batches.

use std::sync::Arc;

use arrow::array::{RecordBatch, StructArray};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use libduckdb_sys::v2::{
    self as sys, DUCKDB_V2_LOGICAL_TYPE_ID::*, duckdb_v2_context_handle as Context,
};
use paimon_core::{Error, ErrorKind, Literal, Result};

use super::connection::setting;
use super::value::Value;
use super::{LogicalType, Owned, call, get, to_string};
use crate::invalid;

/// Few enough that a batch's text stays within Arrow's 32-bit offsets.
const BATCH_ROWS: u64 = 8192;

/// The columns of a query.
#[derive(Default)]
pub(super) struct Columns {
    names: Vec<String>,
    types: Vec<LogicalType>,
}

impl Columns {
    /// Refuses a type that would reach Paimon as other values.
    pub(super) fn push(&mut self, name: String, data_type: LogicalType) -> Result<()> {
        if let Some(foreign) = foreign_part(&data_type)? {
            let message = format!("column `{name}`: Paimon has no type for {foreign}; cast it");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.names.push(name);
        self.types.push(data_type);
        Ok(())
    }

    /// # Safety
    /// The context is live.
    pub(super) unsafe fn schema(&self, context: Context) -> Result<SchemaRef> {
        // SAFETY: passed on to the caller.
        let (_, schema) = unsafe { self.exporter(context)? };
        Ok(Arc::new(Schema::try_from(&schema)?))
    }

    /// # Safety
    /// The handles are live.
    pub(super) unsafe fn export(
        &self,
        context: Context,
        rows: sys::duckdb_v2_column_data_collection_handle,
    ) -> Result<Vec<RecordBatch>> {
        // SAFETY: the exporter copies each chunk before the scan moves on, and each array that it
        // gives is ours and has the exporter's schema.
        unsafe {
            let (exporter, schema) = self.exporter(context)?;
            let shared = get!(duckdb_v2_column_data_collection_shared_scan_state_create(rows))?;
            let _owner =
                Owned(shared, sys::duckdb_v2_column_data_collection_shared_scan_state_destroy);
            let worker = get!(duckdb_v2_column_data_collection_worker_scan_state_create(rows))?;
            let _owner =
                Owned(worker, sys::duckdb_v2_column_data_collection_worker_scan_state_destroy);
            let (factory, types) = (get!(duckdb_v2_context_get_factory(context))?, self.handles());
            let mut chunk =
                get!(duckdb_v2_data_chunk_create(factory, types.as_ptr(), types.len() as u64))?;
            let _owner = Owned(chunk, sys::duckdb_v2_data_chunk_destroy);
            let (consume, flush) = (false, true);
            while get!(duckdb_v2_column_data_collection_scan(rows, shared, worker, chunk))? {
                call!(duckdb_v2_arrow_exporter_append(exporter.0, &mut chunk, consume, !flush))?;
            }
            call!(duckdb_v2_arrow_exporter_append(
                exporter.0,
                std::ptr::null_mut(),
                consume,
                flush
            ))?;

            let mut batches = Vec::new();
            loop {
                let mut array = FFI_ArrowArray::empty();
                call!(duckdb_v2_arrow_exporter_next_array(exporter.0, (&raw mut array).cast()))?;
                if array.is_released() {
                    return Ok(batches);
                }
                batches.push(StructArray::from(from_ffi(array, &schema)?).into());
            }
        }
    }

    /// # Safety
    /// The context is live.
    unsafe fn exporter(
        &self,
        context: Context,
    ) -> Result<(Owned<sys::_duckdb_v2_arrow_exporter>, FFI_ArrowSchema)> {
        let names: Vec<sys::duckdb_v2_str> = self.names.iter().map(Into::into).collect();
        let (types, count) = (self.handles(), names.len() as u64);
        let mut schema = FFI_ArrowSchema::empty();
        // SAFETY: DuckDB copies the names and types, and both libraries declare the C data
        // interface's schema.
        unsafe {
            // It would hand over Booleans as numbers, and wide integers as bytes.
            let lossless =
                setting(context, "arrow_lossless_conversion")?.cast(context, "BOOLEAN")?;
            if lossless.literal()? == Some(Literal::Boolean(true)) {
                return Err(invalid("FORMAT paimon needs `arrow_lossless_conversion` to be off"));
            }
            let (types, names) = (types.as_ptr(), names.as_ptr());
            let exporter =
                get!(duckdb_v2_arrow_exporter_create(context, types, names, count, BATCH_ROWS))?;
            let exporter = Owned(exporter, sys::duckdb_v2_arrow_exporter_destroy);
            call!(duckdb_v2_arrow_exporter_get_schema(exporter.0, (&raw mut schema).cast()))?;
            Ok((exporter, schema))
        }
    }

    fn handles(&self) -> Vec<sys::duckdb_v2_logical_type_handle> {
        self.types.iter().map(|data_type| data_type.0).collect()
    }
}

/// The name of a type within this one whose Arrow form loses something or has no Paimon type.
fn foreign_part(data_type: &LogicalType) -> Result<Option<String>> {
    // SAFETY: the type is owned, and its parameters are owned copies.
    unsafe {
        if matches!(
            get!(duckdb_v2_logical_type_get_id(data_type.0))?,
            DUCKDB_V2_LOGICAL_TYPE_ID_TIME_TZ
                | DUCKDB_V2_LOGICAL_TYPE_ID_INTERVAL
                | DUCKDB_V2_LOGICAL_TYPE_ID_UHUGEINT
                | DUCKDB_V2_LOGICAL_TYPE_ID_BIGNUM
                | DUCKDB_V2_LOGICAL_TYPE_ID_BIT
                | DUCKDB_V2_LOGICAL_TYPE_ID_UNION
                | DUCKDB_V2_LOGICAL_TYPE_ID_VARIANT
                | DUCKDB_V2_LOGICAL_TYPE_ID_GEOMETRY
        ) {
            return Ok(Some(to_string(get!(duckdb_v2_logical_type_get_name(data_type.0))?)));
        }
        for index in 0..get!(duckdb_v2_logical_type_get_param_count(data_type.0))? {
            let mut name = sys::duckdb_v2_str::default();
            let part =
                Value::new(get!(duckdb_v2_logical_type_get_param(data_type.0, index, &mut name))?);
            if let Some(found) = part.as_type()?.as_ref().map(foreign_part).transpose()?.flatten() {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}
