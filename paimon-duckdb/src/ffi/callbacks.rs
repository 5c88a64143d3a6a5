//! The callbacks of every table function. Each unpacks DuckDB's handles and calls into `scan`.
//!
//! The bind data is a `Call` and the global state an `Arc<Run>`; both are only ever shared. The local
//! state is a `Worker`, which DuckDB gives to one thread at a time.

use std::sync::Arc;

use libduckdb_sys::v2::{
    self as sys, duckdb_v2_context_handle as Context, duckdb_v2_error_info_handle as ErrorInfo,
};

use super::importer::Importer;
use super::{arguments, call, connection, expression, get, guard, to_opaque};
use crate::functions::Function;
use crate::scan::{Call, Reader, Run};
use crate::session::Attached;

/// The user data of a function.
pub(super) struct Registered {
    pub(super) function: &'static Function,
    pub(super) attached: Attached,
}

struct Worker {
    reader: Reader,
    importer: Importer,
}

pub(super) unsafe extern "C" fn bind(
    info: sys::duckdb_v2_function_bind_info_handle,
    result: sys::duckdb_v2_table_function_bind_info_handle,
    context: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, and `register` set the user data.
    unsafe {
        guard(error, || {
            let registered = get!(duckdb_v2_function_bind_get_user_data(info))?;
            let Registered { function, attached } = &*registered.cast();
            let arguments = arguments::of_call(info, context, function)?;
            let call = (function.bind)(connection::session(context, attached)?, arguments)?;
            Importer::new(context, &call.schema())?.declare_columns(result)?;
            // Never exact: the scan reads the snapshot that is the latest when it starts.
            let rows = call.estimated_rows()?;
            call!(duckdb_v2_table_function_bind_set_cardinality(result, rows, false))?;
            call!(duckdb_v2_function_bind_set_bind_data(info, &mut to_opaque(call)))
        });
    }
}

pub(super) unsafe extern "C" fn filter(
    info: sys::duckdb_v2_table_function_filter_pushdown_info_handle,
    _: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, and `bind` set the bind data.
    unsafe {
        guard(error, || {
            let call = get!(duckdb_v2_table_function_filter_pushdown_get_bind_data(info))?;
            let call = &*call.cast::<Call>();
            for index in 0..get!(duckdb_v2_table_function_filter_pushdown_get_filter_count(info))? {
                let filter =
                    get!(duckdb_v2_table_function_filter_pushdown_get_filter(info, index))?;
                call.prune_by(&expression::read(info, filter)?);
            }
            Ok(())
        });
    }
}

pub(super) unsafe extern "C" fn init_global(
    info: sys::duckdb_v2_table_function_init_global_info_handle,
    context: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, and `bind` set the bind data.
    unsafe {
        guard(error, || {
            let call = get!(duckdb_v2_table_function_init_global_get_bind_data(info))?;
            let mut columns = Vec::new();
            for index in 0..get!(duckdb_v2_table_function_init_global_get_column_count(info))? {
                let column =
                    get!(duckdb_v2_table_function_init_global_get_column_index(info, index))?;
                columns.push(column as usize);
            }
            let run = (*call.cast::<Call>()).start(&columns)?;
            if run.split_count() == 0 {
                log(context, &run);
            }
            let threads = run.split_count().max(1) as u64;
            call!(duckdb_v2_table_function_init_global_set_max_threads(info, threads))?;
            let mut state = to_opaque(Arc::new(run));
            call!(duckdb_v2_table_function_init_global_set_global_state(info, &mut state))
        });
    }
}

pub(super) unsafe extern "C" fn init_local(
    info: sys::duckdb_v2_table_function_init_local_info_handle,
    context: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, and `init_global` set the global state. A local state does not
    // outlive its connection.
    unsafe {
        guard(error, || {
            let run = get!(duckdb_v2_table_function_init_local_get_global_state(info))?;
            let run = Arc::clone(&*run.cast::<Arc<Run>>());
            let importer = Importer::new(context, &run.schema())?;
            let mut state = to_opaque(Worker { reader: Reader::new(run), importer });
            call!(duckdb_v2_table_function_init_local_set_local_state(info, &mut state))
        });
    }
}

pub(super) unsafe extern "C" fn exec(
    info: sys::duckdb_v2_table_function_exec_info_handle,
    context: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, and `init_local` set the local state, which this thread has alone.
    unsafe {
        guard(error, || {
            let worker = get!(duckdb_v2_table_function_exec_get_local_state(info))?;
            let Worker { reader, importer } = &mut *worker.cast();
            let output = get!(duckdb_v2_table_function_exec_get_output_chunk(info))?;
            while !importer.fill(output)? {
                match reader.next(|run| log(context, run))? {
                    Some(batch) => importer.append(batch)?,
                    None => break,
                }
            }
            Ok(())
        });
    }
}

pub(super) unsafe extern "C" fn position(
    info: sys::duckdb_v2_table_function_partition_data_info_handle,
    _: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: as in `exec`.
    unsafe {
        guard(error, || {
            let worker = get!(duckdb_v2_table_function_partition_data_get_local_state(info))?;
            let split = (*worker.cast::<Worker>()).reader.split() as u64;
            call!(duckdb_v2_table_function_partition_data_set_batch_index(info, split))
        });
    }
}

pub(super) unsafe extern "C" fn progress(
    info: sys::duckdb_v2_table_function_progress_info_handle,
    _: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, and the global state is null or was set by `init_global`.
    unsafe {
        guard(error, || {
            let run = get!(duckdb_v2_table_function_progress_get_global_state(info))?;
            let progress = run.cast::<Arc<Run>>().as_ref().map_or(0.0, |run| run.progress());
            call!(duckdb_v2_table_function_progress_set_progress(info, progress))
        });
    }
}

/// # Safety
/// The context is live.
unsafe fn log(context: Context, run: &Run) {
    let Some(summary) = run.summary() else { return };
    let level = sys::DUCKDB_V2_LOG_LEVEL::DUCKDB_V2_LOG_LEVEL_INFO;
    // SAFETY: DuckDB copies both strings. A log that fails is no reason to fail the query.
    let _ = unsafe {
        call!(duckdb_v2_context_log(context, level, &"paimon".into(), &(&summary).into()))
    };
}
