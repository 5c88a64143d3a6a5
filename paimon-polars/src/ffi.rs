//! Moves arrow-rs batches into Polars through the Arrow C data interface, sharing their buffers.

use std::mem::transmute;

use arrow::array::{Array, RecordBatch};
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, to_ffi};
use polars::prelude::{Column, DataFrame, PolarsResult, Series, polars_err};
use polars_arrow::ffi::{ArrowArray, ArrowSchema, import_array_from_c, import_field_from_c};

pub(crate) fn to_frame(batch: &RecordBatch) -> PolarsResult<DataFrame> {
    let columns = (batch.schema_ref().fields().iter().zip(batch.columns()))
        .map(|(field, array)| {
            to_column(field.name(), array)
                .map_err(|error| error.context(format!("column `{}`", field.name()).into()))
        })
        .collect::<PolarsResult<_>>()?;
    DataFrame::new(batch.num_rows(), columns)
}

fn to_column(name: &str, array: &dyn Array) -> PolarsResult<Column> {
    let (array, schema) =
        to_ffi(&array.to_data()).map_err(|error| polars_err!(ComputeError: "{error}"))?;
    // SAFETY: both libraries declare the C data interface's structs, so the layouts are equal and
    // the transmutes move the duty to release them. The array and schema come from one valid array.
    let array = unsafe {
        let schema = transmute::<FFI_ArrowSchema, ArrowSchema>(schema);
        let array = transmute::<FFI_ArrowArray, ArrowArray>(array);
        import_array_from_c(array, import_field_from_c(&schema)?.dtype)?
    };
    Series::from_arrow(name.into(), array).map(Column::from)
}
