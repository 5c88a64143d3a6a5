//! Reads the arguments of a call by the kinds of their parameters.

use libduckdb_sys::v2::{
    self as sys, DUCKDB_V2_LOGICAL_TYPE_ID::*, duckdb_v2_context_handle as Context,
};
use paimon_core::{Error, Literal, Result};

use super::connection::expand_path;
use super::register::OPTIONS_TYPE;
use super::value::Value;
use super::{call, get, to_string};
use crate::arguments::{Argument, Arguments, Kind};
use crate::functions::{Function, Parameter};
use crate::invalid;

/// # Safety
/// The handles are live, and `info` is of a call of `function`.
pub(super) unsafe fn of_call(
    info: sys::duckdb_v2_function_bind_info_handle,
    context: Context,
    function: &Function,
) -> Result<Arguments> {
    let mut arguments = Arguments::default();
    let [mut fixed, mut variadic, mut named, mut named_variadic] = [0; 4];
    // SAFETY: each value is an owned copy, and each name is copied at once.
    unsafe {
        call!(duckdb_v2_function_bind_get_arg_count(
            info,
            &mut fixed,
            &mut variadic,
            &mut named,
            &mut named_variadic
        ))?;
        for index in 0..fixed + variadic + named + named_variadic {
            let name = to_string(get!(duckdb_v2_function_bind_get_arg_name(info, index))?);
            let value = Value::new(get!(duckdb_v2_function_bind_get_arg_value(info, index))?);
            let mut declared = [function.required, function.optional, function.named_only].concat();
            declared.retain(|(known, _)| known.eq_ignore_ascii_case(&name));
            match declared.first() {
                Some(parameter) => add(&mut arguments, context, *parameter, value)?,
                None => {
                    let label =
                        if name.is_empty() { (index + 1).to_string() } else { name.clone() };
                    let value = constant(context, value, false).map_err(|e| blame(&label, e))?;
                    arguments.rest.push((Some(name).filter(|name| !name.is_empty()), value));
                }
            }
        }
    }
    Ok(arguments)
}

/// # Safety
/// The context is live.
pub(super) unsafe fn add(
    arguments: &mut Arguments,
    context: Context,
    (name, kind): Parameter,
    value: Value,
) -> Result<()> {
    if !value.is_null()? {
        // SAFETY: passed on to the caller.
        let argument = unsafe { read(context, kind, value) }.map_err(|error| blame(name, error))?;
        arguments.declared.insert(name, argument);
    }
    Ok(())
}

/// # Safety
/// The context is live.
unsafe fn read(context: Context, kind: Kind, value: Value) -> Result<Argument> {
    // SAFETY: passed on to the caller.
    unsafe {
        let text = |value: &Value| {
            value.cast(context, "VARCHAR")?.text()?.ok_or_else(|| invalid("a name is NULL"))
        };
        let typed = |target| constant(context, value.cast(context, target)?, false);
        Ok(Argument::Constant(match kind {
            Kind::Text => Literal::String(text(&value)?),
            Kind::Path => Literal::String(expand_path(context, &text(&value)?)?),
            Kind::Integer => typed("BIGINT")?,
            Kind::Flag => typed("BOOLEAN")?,
            Kind::Constant | Kind::Moment => constant(context, value, kind == Kind::Moment)?,
            Kind::Options => {
                return Ok(Argument::Options(value.cast(context, OPTIONS_TYPE)?.text_map()?));
            }
            Kind::Names => {
                return Ok(Argument::Names(match (value.text()?, value.literal()?) {
                    (Some(list), _) => list.split(',').map(|name| name.trim().to_owned()).collect(),
                    (_, None) => value.children()?.iter().map(text).collect::<Result<_>>()?,
                    (_, Some(other)) => return Err(invalid(format!("{other} names no column"))),
                }));
            }
        }))
    }
}

/// # Safety
/// The context is live.
unsafe fn constant(context: Context, value: Value, text_is_time: bool) -> Result<Literal> {
    let target = match value.type_id()? {
        DUCKDB_V2_LOGICAL_TYPE_ID_VARCHAR if text_is_time => Some("TIMESTAMPTZ"),
        DUCKDB_V2_LOGICAL_TYPE_ID_DATE
        | DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_SEC
        | DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_MS
        | DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP
        | DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_NS => Some("TIMESTAMPTZ"),
        DUCKDB_V2_LOGICAL_TYPE_ID_USMALLINT
        | DUCKDB_V2_LOGICAL_TYPE_ID_UINTEGER
        | DUCKDB_V2_LOGICAL_TYPE_ID_UBIGINT
        | DUCKDB_V2_LOGICAL_TYPE_ID_HUGEINT => Some("BIGINT"),
        _ => None,
    };
    let value = match target {
        // SAFETY: passed on to the caller.
        Some(target) => unsafe { value.cast(context, target)? },
        None => value,
    };
    value.literal()?.ok_or_else(|| invalid("it must be text, a number, a Boolean or a timestamp"))
}

fn blame(argument: &str, error: Error) -> Error {
    Error::new(error.kind(), format!("argument `{argument}`: {error}"))
}
