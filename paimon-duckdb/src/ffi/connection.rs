//! What belongs to the connection that runs a statement: its settings, and the names that it sees.

use std::ffi::c_void;

use libduckdb_sys::v2::{
    self as sys, duckdb_v2_context_handle as Context, duckdb_v2_error_info_handle as ErrorInfo,
};
use paimon_core::Result;

use super::value::Value;
use super::{Owned, call, get, guard, to_string};
use crate::functions::SCAN;
use crate::session::{Attached, CATALOG_SETTING, STORAGE_SETTING, Session};

/// # Safety
/// The context is live.
pub(super) unsafe fn session(context: Context, attached: &Attached) -> Result<Session> {
    // SAFETY: passed on to the caller.
    let options = |name| unsafe { setting(context, name)?.text_map() };
    let (storage, catalog) = (options(STORAGE_SETTING)?, options(CATALOG_SETTING)?);
    Ok(Session { attached: attached.clone(), storage, catalog })
}

/// # Safety
/// The context is live.
pub(super) unsafe fn setting(context: Context, name: &str) -> Result<Value> {
    let mut value = std::ptr::null_mut();
    let mut scope = sys::DUCKDB_V2_SETTING_SCOPE::DUCKDB_V2_SETTING_SCOPE_DEFAULT;
    // SAFETY: the configuration is borrowed from the context, and the value is an owned copy.
    unsafe {
        let config = get!(duckdb_v2_context_get_config(context))?;
        call!(duckdb_v2_config_get_option_value(config, &name.into(), &mut value, &mut scope))?;
        Ok(Value::new(value))
    }
}

/// A path as DuckDB would open it.
///
/// # Safety
/// The context is live.
pub(super) unsafe fn expand_path(context: Context, path: &str) -> Result<String> {
    unsafe extern "C" fn keep(
        text: *const sys::duckdb_v2_str,
        into: *mut c_void,
        _: *mut ErrorInfo,
    ) {
        // SAFETY: DuckDB lends a valid view, and passes back the pointer given below.
        unsafe { *into.cast::<String>() = to_string(*text) };
    }
    let mut expanded = String::new();
    // SAFETY: the file system is borrowed from the context, and `keep` runs within the call.
    unsafe {
        let files = get!(duckdb_v2_context_get_file_system(context))?;
        let into = (&raw mut expanded).cast();
        call!(duckdb_v2_file_system_path_expand(files, &path.into(), Some(keep), into))?;
    }
    Ok(expanded)
}

/// Turns a table name that DuckDB does not know into a scan, if a catalog has that table.
pub(super) unsafe extern "C" fn replace_name(
    info: sys::duckdb_v2_replacement_scan_info_handle,
    context: Context,
    error: *mut ErrorInfo,
) {
    // SAFETY: the handles are live, the user data is an `Attached`, and DuckDB copies what it is lent.
    unsafe {
        guard(error, || {
            let attached = &*get!(duckdb_v2_replacement_scan_get_user_data(info))?.cast();
            let name = get!(duckdb_v2_replacement_scan_get_name(info))?;
            let _owner = Owned(name, sys::duckdb_v2_qname_destroy);
            let mut parts = Vec::new();
            for index in 0..get!(duckdb_v2_qname_get_part_count(name))? {
                parts.push(to_string(get!(duckdb_v2_qname_get_part(name, index))?));
            }
            let Some(table) = session(context, attached)?.claim(&parts)? else { return Ok(()) };

            let function = get!(duckdb_v2_qname_parse(&SCAN.into()))?;
            let _owner = Owned(function, sys::duckdb_v2_qname_destroy);
            call!(duckdb_v2_replacement_scan_set_function_name(info, function))?;
            let factory = get!(duckdb_v2_context_get_factory(context))?;
            let argument = get!(duckdb_v2_value_create_varchar(factory, &(&table).into()))?;
            let _owner = Owned(argument, sys::duckdb_v2_value_destroy);
            call!(duckdb_v2_replacement_scan_add_argument(info, argument))
        });
    }
}
