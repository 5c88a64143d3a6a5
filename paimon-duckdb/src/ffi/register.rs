//! The entry point, which declares `paimon_scan` to DuckDB.

use libduckdb_sys::v2::{self as sys, DUCKDB_V2_FUNCTION_PARAMETER_KIND as Kind};
use paimon_core::Result;

use super::{Owned, call, callbacks, get, guard};

const API_VERSION: &str = "v2.0.0";

/// The named parameters, in the order that `callbacks::bind` reads them.
const MAP_PARAMETERS: [&str; 3] = ["options", "storage", "catalog"];

/// DuckDB finds this by the extension's file name.
#[unsafe(no_mangle)]
unsafe extern "C" fn paimon_init_c_api_v2(input: *const sys::duckdb_v2_extension_input) {
    // SAFETY: DuckDB lends a valid input, with live handles, for the length of the call.
    unsafe {
        let input = &*input;
        // On a refusal there is no API to report through, and DuckDB has recorded the reason.
        if sys::duckdb_rs_extension_api_v2_init(input, API_VERSION) == Ok(true) {
            guard(input.err, || register(input));
        }
    }
}

/// # Safety
/// The input's handles are live.
unsafe fn register(input: &sys::duckdb_v2_extension_input) -> Result<()> {
    // SAFETY: every handle is the input's or made here, and DuckDB copies what it is lent.
    unsafe {
        let factory = get!(duckdb_v2_context_get_factory(input.context))?;
        let parse_type = |text: &str| {
            get!(duckdb_v2_factory_create_type_from_text(factory, &text.into()))
                .map(|handle| Owned(handle, sys::duckdb_v2_logical_type_destroy))
        };
        let function = get!(duckdb_v2_table_function_create(factory))?;
        let _owner = Owned(function, sys::duckdb_v2_table_function_destroy);
        call!(duckdb_v2_table_function_set_name(function, &"paimon_scan".into()))?;
        let docs = get!(duckdb_v2_table_function_get_docs(function))?;
        let description = "Reads an Apache Paimon table.";
        call!(duckdb_v2_function_docs_set_description(docs, &description.into()))?;

        let signature = get!(duckdb_v2_table_function_get_signature(function))?;
        let (text, map) = (parse_type("VARCHAR")?, parse_type("MAP(VARCHAR, VARCHAR)")?);
        let no_map =
            Owned(get!(duckdb_v2_value_create_null(factory, map.0))?, sys::duckdb_v2_value_destroy);
        let add = |name: &str, data_type, default, kind| {
            call!(duckdb_v2_function_signature_add_parameter(
                signature,
                &name.into(),
                data_type,
                default,
                kind
            ))
        };
        let required = std::ptr::null_mut();
        add("table", text.0, required, Kind::DUCKDB_V2_FUNCTION_PARAMETER_KIND_POSITIONAL_ONLY)?;
        for name in MAP_PARAMETERS {
            add(name, map.0, no_map.0, Kind::DUCKDB_V2_FUNCTION_PARAMETER_KIND_NAMED_ONLY)?;
        }

        use callbacks::{bind, exec, filter, init_global, init_local, position, progress};
        call!(duckdb_v2_table_function_set_projection_pushdown(function, true))?;
        call!(duckdb_v2_table_function_set_bind_callback(function, Some(bind)))?;
        call!(duckdb_v2_table_function_set_filter_pushdown_callback(function, Some(filter)))?;
        call!(duckdb_v2_table_function_set_init_global_callback(function, Some(init_global)))?;
        call!(duckdb_v2_table_function_set_init_local_callback(function, Some(init_local)))?;
        call!(duckdb_v2_table_function_set_exec_callback(function, Some(exec)))?;
        call!(duckdb_v2_table_function_set_partition_data_callback(function, Some(position)))?;
        call!(duckdb_v2_table_function_set_progress_callback(function, Some(progress)))?;
        call!(duckdb_v2_extension_register_table_function(input.extension, function))
    }
}
