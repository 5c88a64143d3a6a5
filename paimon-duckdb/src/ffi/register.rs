//! The entry point, which declares the functions, the settings and the format to DuckDB.

use std::ptr::null_mut;

use libduckdb_sys::v2::DUCKDB_V2_FUNCTION_PARAMETER_KIND::{
    DUCKDB_V2_FUNCTION_PARAMETER_KIND_NAMED_ONLY as NAMED_ONLY,
    DUCKDB_V2_FUNCTION_PARAMETER_KIND_NAMED_VARIADIC as NAMED_VARIADIC,
    DUCKDB_V2_FUNCTION_PARAMETER_KIND_POSITIONAL_VARIADIC as POSITIONAL_VARIADIC,
    DUCKDB_V2_FUNCTION_PARAMETER_KIND_STANDARD as STANDARD,
};
use libduckdb_sys::v2::{self as sys, DUCKDB_V2_LOGICAL_TYPE_ID::DUCKDB_V2_LOGICAL_TYPE_ID_ANY};
use paimon_core::Result;

use super::callbacks::{self, Registered};
use super::{Owned, call, connection, copy, get, guard, parse_type, to_opaque};
use crate::arguments::Kind;
use crate::functions::{FUNCTIONS, Function};
use crate::session::{Attached, CATALOG_SETTING, STORAGE_SETTING};

const API_VERSION: &str = "v2.0.0";

pub(super) const OPTIONS_TYPE: &str = "MAP(VARCHAR, VARCHAR)";

const SETTINGS: [(&str, &str); 2] = [
    (STORAGE_SETTING, "How to reach Paimon tables by URL: s3.endpoint, s3.access-key and so on"),
    (CATALOG_SETTING, "The options of this connection's Paimon catalog, such as warehouse"),
];

/// DuckDB finds this by the extension's file name.
#[unsafe(no_mangle)]
unsafe extern "C" fn paimon_init_c_api_v2(input: *const sys::duckdb_v2_extension_input) {
    // SAFETY: DuckDB lends a valid input, with live handles, for the length of the call.
    unsafe {
        let input = &*input;
        // On a refusal there is no API to report through, and DuckDB has recorded the reason.
        if sys::duckdb_rs_extension_api_v2_init(input, API_VERSION) == Ok(true) {
            guard(input.err, || {
                let factory = get!(duckdb_v2_context_get_factory(input.context))?;
                let registry =
                    Registry { extension: input.extension, factory, attached: Attached::default() };
                SETTINGS.into_iter().try_for_each(|(name, text)| registry.setting(name, text))?;
                FUNCTIONS.iter().try_for_each(|function| registry.function(function))?;
                registry.format()?;
                registry.table_names()
            });
        }
    }
}

/// Made only by the entry point, and so its handles are live. DuckDB copies what it is lent.
struct Registry {
    extension: sys::duckdb_v2_extension_handle,
    factory: sys::duckdb_v2_factory_handle,
    attached: Attached,
}

impl Registry {
    fn setting(&self, name: &str, description: &str) -> Result<()> {
        // SAFETY: every handle is the registry's or made here.
        unsafe {
            let setting = get!(duckdb_v2_custom_option_create(self.factory))?;
            let _owner = Owned(setting, sys::duckdb_v2_custom_option_destroy);
            let map = parse_type(self.factory, OPTIONS_TYPE)?;
            call!(duckdb_v2_custom_option_set_name(setting, &name.into()))?;
            call!(duckdb_v2_custom_option_set_type(setting, map.0))?;
            call!(duckdb_v2_custom_option_set_description(setting, &description.into()))?;
            call!(duckdb_v2_extension_register_custom_option(self.extension, setting))
        }
    }

    fn function(&self, declared: &'static Function) -> Result<()> {
        use callbacks::{bind, exec, filter, init_global, init_local, position, progress};
        // SAFETY: every handle is the registry's or made here.
        unsafe {
            let function = get!(duckdb_v2_table_function_create(self.factory))?;
            let _owner = Owned(function, sys::duckdb_v2_table_function_destroy);
            call!(duckdb_v2_table_function_set_name(function, &declared.name.into()))?;
            let docs = get!(duckdb_v2_table_function_get_docs(function))?;
            call!(duckdb_v2_function_docs_set_description(docs, &declared.description.into()))?;
            self.parameters(get!(duckdb_v2_table_function_get_signature(function))?, declared)?;
            let registered = Registered { function: declared, attached: self.attached.clone() };
            call!(duckdb_v2_table_function_set_user_data(function, &mut to_opaque(registered)))?;

            call!(duckdb_v2_table_function_set_projection_pushdown(function, true))?;
            call!(duckdb_v2_table_function_set_bind_callback(function, Some(bind)))?;
            call!(duckdb_v2_table_function_set_filter_pushdown_callback(function, Some(filter)))?;
            call!(duckdb_v2_table_function_set_init_global_callback(function, Some(init_global)))?;
            call!(duckdb_v2_table_function_set_init_local_callback(function, Some(init_local)))?;
            call!(duckdb_v2_table_function_set_exec_callback(function, Some(exec)))?;
            call!(duckdb_v2_table_function_set_partition_data_callback(function, Some(position)))?;
            call!(duckdb_v2_table_function_set_progress_callback(function, Some(progress)))?;
            call!(duckdb_v2_extension_register_table_function(self.extension, function))
        }
    }

    /// # Safety
    /// The signature is live.
    unsafe fn parameters(
        &self,
        signature: sys::duckdb_v2_function_signature_handle,
        function: &Function,
    ) -> Result<()> {
        let rest: [&[_]; 2] = match function.is_variadic {
            true => [&[("arguments", Kind::Constant)], &[("named_arguments", Kind::Constant)]],
            false => [&[], &[]],
        };
        let groups = [
            (function.required, STANDARD, false),
            (function.optional, STANDARD, true),
            (rest[0], POSITIONAL_VARIADIC, false),
            (function.named_only, NAMED_ONLY, true),
            (rest[1], NAMED_VARIADIC, false),
        ];
        for (parameters, passing, has_default) in groups {
            for (name, kind) in parameters {
                let spelled = match kind {
                    Kind::Text | Kind::Path => Some("VARCHAR"),
                    Kind::Integer => Some("BIGINT"),
                    _ => None,
                };
                // SAFETY: every handle is the caller's, the registry's or made here.
                unsafe {
                    let concrete = parse_type(self.factory, spelled.unwrap_or("VARCHAR"))?;
                    let null = get!(duckdb_v2_value_create_null(self.factory, concrete.0))?;
                    let _owner = Owned(null, sys::duckdb_v2_value_destroy);
                    let (id, names, values) =
                        (DUCKDB_V2_LOGICAL_TYPE_ID_ANY, null_mut(), null_mut());
                    let any = get!(duckdb_v2_factory_create_type_from_id(
                        self.factory,
                        id,
                        names,
                        values,
                        0
                    ))?;
                    let _owner = Owned(any, sys::duckdb_v2_logical_type_destroy);
                    call!(duckdb_v2_function_signature_add_parameter(
                        signature,
                        &(*name).into(),
                        if spelled.is_some() { concrete.0 } else { any },
                        if has_default { null } else { null_mut() },
                        passing
                    ))?;
                }
            }
        }
        Ok(())
    }

    fn format(&self) -> Result<()> {
        // SAFETY: every handle is the registry's or made here.
        unsafe {
            let format = get!(duckdb_v2_copy_function_create(self.factory))?;
            let _owner = Owned(format, sys::duckdb_v2_copy_function_destroy);
            call!(duckdb_v2_copy_function_set_name(format, &"paimon".into()))?;
            let mut attached = to_opaque(self.attached.clone());
            call!(duckdb_v2_copy_function_set_user_data(format, &mut attached))?;
            call!(duckdb_v2_copy_to_set_bind_callback(format, Some(copy::bind)))?;
            call!(duckdb_v2_copy_to_set_batch_size_callback(format, Some(copy::batch_size)))?;
            call!(duckdb_v2_copy_to_set_init_callback(format, Some(copy::init)))?;
            call!(duckdb_v2_copy_to_set_batch_callback(format, Some(copy::convert)))?;
            call!(duckdb_v2_copy_to_set_flush_callback(format, Some(copy::flush)))?;
            call!(duckdb_v2_copy_to_set_finalize_callback(format, Some(copy::finalize)))?;
            call!(duckdb_v2_extension_register_copy_function(self.extension, format))
        }
    }

    fn table_names(&self) -> Result<()> {
        // SAFETY: every handle is the registry's or made here.
        unsafe {
            let scan = get!(duckdb_v2_replacement_scan_create(self.factory))?;
            let _owner = Owned(scan, sys::duckdb_v2_replacement_scan_destroy);
            let mut attached = to_opaque(self.attached.clone());
            call!(duckdb_v2_replacement_scan_set_user_data(scan, &mut attached))?;
            call!(duckdb_v2_replacement_scan_set_callback(scan, Some(connection::replace_name)))?;
            call!(duckdb_v2_extension_register_replacement_scan(self.extension, scan))
        }
    }
}
