//! The callbacks of `FORMAT paimon`. Each unpacks DuckDB's handles and calls into `copy`.
//!
//! The bind data is a `Bound` and the init data a `Load`; both are only ever shared. The batch data is
//! a `Vec<RecordBatch>`.

use arrow::array::RecordBatch;
use libduckdb_sys::v2::{
    self as sys, duckdb_v2_context_handle as Context, duckdb_v2_error_info_handle as ErrorInfo,
};

use super::connection::{expand_path, session};
use super::exporter::Columns;
use super::value::Value;
use super::{Owned, arguments, call, get, guard, to_opaque, to_string};
use crate::arguments::Arguments;
use crate::copy::{Load, Statement, parameter};

/// The rows that DuckDB gathers before it hands them over.
const GATHERED_ROWS: u64 = 32_768;

struct Bound {
    statement: Statement,
    columns: Columns,
}

pub(super) unsafe extern "C" fn bind(
    info: sys::duckdb_v2_copy_to_bind_info_handle,
    context: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, the user data is an `Attached`, and types and values are ours.
    unsafe {
        guard(error, || {
            let mut columns = Columns::default();
            for index in 0..get!(duckdb_v2_copy_to_bind_get_column_count(info))? {
                let name = to_string(get!(duckdb_v2_copy_to_bind_get_column_name(info, index))?);
                let data_type = get!(duckdb_v2_copy_to_bind_get_column_type(info, index))?;
                columns.push(name, Owned(data_type, sys::duckdb_v2_logical_type_destroy))?;
            }
            let mut options = Arguments::default();
            for index in 0..get!(duckdb_v2_copy_to_bind_get_option_count(info))? {
                let name = to_string(get!(duckdb_v2_copy_to_bind_get_option_name(info, index))?);
                let value = Value::new(get!(duckdb_v2_copy_to_bind_get_option_value(info, index))?);
                arguments::add(&mut options, context, parameter(&name)?, value)?;
            }
            let attached = &*get!(duckdb_v2_copy_to_bind_get_user_data(info))?.cast();
            let target = to_string(get!(duckdb_v2_copy_to_bind_get_file_path(info))?);
            let (session, target) = (session(context, attached)?, expand_path(context, &target)?);
            let statement = Statement::bind(&session, target, columns.schema(context)?, &options)?;
            let mut bound = to_opaque(Bound { statement, columns });
            call!(duckdb_v2_copy_to_bind_set_bind_data(info, &mut bound))
        });
    }
}

pub(super) unsafe extern "C" fn batch_size(
    info: sys::duckdb_v2_copy_to_batch_size_info_handle,
    _: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live.
    unsafe { guard(error, || call!(duckdb_v2_copy_to_batch_size_set_target(info, GATHERED_ROWS))) }
}

pub(super) unsafe extern "C" fn init(
    info: sys::duckdb_v2_copy_to_init_info_handle,
    _: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, and `bind` set the bind data.
    unsafe {
        guard(error, || {
            let bound: &Bound = &*get!(duckdb_v2_copy_to_init_get_bind_data(info))?.cast();
            let file = to_string(get!(duckdb_v2_copy_to_init_get_file_path(info))?);
            let mut load = to_opaque(bound.statement.start(&file)?);
            call!(duckdb_v2_copy_to_init_set_init_data(info, &mut load))
        });
    }
}

pub(super) unsafe extern "C" fn convert(
    info: sys::duckdb_v2_copy_to_batch_info_handle,
    context: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, `bind` set the bind data, and the taken rows are ours.
    unsafe {
        guard(error, || {
            let bound: &Bound = &*get!(duckdb_v2_copy_to_batch_get_bind_data(info))?.cast();
            let rows = get!(duckdb_v2_copy_to_batch_take_input(info))?;
            let _owner = Owned(rows, sys::duckdb_v2_column_data_collection_destroy);
            let mut batches = to_opaque(bound.columns.export(context, rows)?);
            call!(duckdb_v2_copy_to_batch_set_batch_data(info, &mut batches))
        });
    }
}

pub(super) unsafe extern "C" fn flush(
    info: sys::duckdb_v2_copy_to_flush_info_handle,
    _: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, `init` set the init data, and `convert` the batch data.
    unsafe {
        guard(error, || {
            let load: &Load = &*get!(duckdb_v2_copy_to_flush_get_init_data(info))?.cast();
            let batches: &Vec<RecordBatch> =
                &*get!(duckdb_v2_copy_to_flush_get_batch_data(info))?.cast();
            batches.iter().try_for_each(|batch| load.write(batch.clone()))
        });
    }
}

pub(super) unsafe extern "C" fn finalize(
    info: sys::duckdb_v2_copy_to_finalize_info_handle,
    _: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, and `init` set the init data.
    unsafe {
        guard(error, || {
            (*get!(duckdb_v2_copy_to_finalize_get_init_data(info))?.cast::<Load>()).commit()
        });
    }
}
