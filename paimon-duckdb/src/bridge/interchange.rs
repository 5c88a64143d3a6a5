//! Columns and rows through Arrow's C data interface, whose structs both sides declare alike.

use std::sync::Arc;

use arrow::array::{RecordBatch, StructArray};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};

use super::ffi::{ArrowArray, ArrowSchema};
use super::{Answer, guarded};
use crate::infinity::refuse_infinity;
use crate::source::Source;
use crate::vectors::Batch;

pub(crate) struct Columns(pub(crate) SchemaRef);

pub(crate) struct Rows(pub(crate) RecordBatch);

/// # Safety
/// The schema is valid.
pub(super) unsafe fn import_columns(schema: *const ArrowSchema) -> Answer<Box<Columns>> {
    // SAFETY: passed on to the caller.
    let schema = unsafe { &*schema.cast::<FFI_ArrowSchema>() };
    guarded(|| Ok(Box::new(Columns(Arc::new(Schema::try_from(schema)?)))))
}

/// # Safety
/// The array is a valid struct of the schema's type. This takes it over, and marks it released.
pub(super) unsafe fn import_rows(
    array: *mut ArrowArray,
    schema: *const ArrowSchema,
) -> Answer<Box<Rows>> {
    guarded(|| {
        // SAFETY: passed on to the caller.
        let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.cast()), &*schema.cast())? };
        let batch = StructArray::from(data).into();
        refuse_infinity(&batch, "an infinite date or timestamp, which Paimon cannot hold")?;
        Ok(Box::new(Rows(batch)))
    })
}

impl Source {
    /// # Safety
    /// `out` is writable, and holds nothing that must be released.
    pub(super) unsafe fn export_columns(&self, out: *mut ArrowSchema) -> Answer<()> {
        let schema = guarded(|| Ok(FFI_ArrowSchema::try_from(self.schema()?.as_ref())?))?;
        // SAFETY: passed on to the caller.
        unsafe { out.cast::<FFI_ArrowSchema>().write(schema) };
        Ok(())
    }
}

impl Batch {
    /// # Safety
    /// `out` is writable, and holds nothing that must be released.
    pub(super) unsafe fn export_column(&self, column: usize, out: *mut ArrowArray) -> Answer<()> {
        let array = guarded(|| Ok(FFI_ArrowArray::new(&self.array(column).to_data())))?;
        // SAFETY: passed on to the caller.
        unsafe { out.cast::<FFI_ArrowArray>().write(array) };
        Ok(())
    }
}
