//! Moves columns between arrow-rs and Polars through the Arrow C data interface, sharing their buffers.

use std::mem::transmute;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, NullArray, RecordBatch, make_array};
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, to_ffi};
use polars::prelude::{Column, CompatLevel, DataFrame, DataType, PolarsResult, Series, polars_err};
use polars_arrow::datatypes::Field;
use polars_arrow::ffi::{
    ArrowArray, ArrowSchema, export_array_to_c, export_field_to_c, import_array_from_c,
    import_field_from_c,
};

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

pub(crate) fn to_batch(frame: &DataFrame) -> PolarsResult<RecordBatch> {
    let column = |column: &Column| {
        let name = column.name().to_string();
        let array = to_array(column).map_err(|e| e.context(format!("column `{name}`").into()))?;
        Ok((name, array, true))
    };
    let columns = frame.columns().iter().map(column).collect::<PolarsResult<Vec<_>>>()?;
    RecordBatch::try_from_iter_with_nullable(columns)
        .map_err(|_| polars_err!(InvalidOperation: "the frame to write has no columns"))
}

fn to_array(column: &Column) -> PolarsResult<ArrayRef> {
    if *column.dtype() == DataType::Null {
        // The two libraries disagree on whether such an array has a buffer.
        return Ok(Arc::new(NullArray::new(column.len())));
    }
    let array = column.as_materialized_series().rechunk().to_arrow(0, CompatLevel::newest());
    let schema = export_field_to_c(&Field::new("".into(), array.dtype().clone(), true));
    // SAFETY: as in `to_column`.
    let data = unsafe {
        let schema = transmute::<ArrowSchema, FFI_ArrowSchema>(schema);
        from_ffi(transmute::<ArrowArray, FFI_ArrowArray>(export_array_to_c(array)), &schema)
    };
    data.map(make_array).map_err(
        |error| polars_err!(InvalidOperation: "Paimon has no type for {}: {error}", column.dtype()),
    )
}
