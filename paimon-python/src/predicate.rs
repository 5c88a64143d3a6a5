//! Core's constants and filters from Python values.

use paimon_core::{Comparison, Literal, Predicate};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyString};

use crate::batches::Batches;
use crate::error::{exception, invalid};

/// A procedure's arguments, each with its name if it has one.
pub(crate) type Arguments<'py> = Vec<(Option<String>, Bound<'py, PyAny>)>;

pub(crate) fn arguments(given: Arguments<'_>) -> PyResult<Vec<(Option<String>, Literal)>> {
    given.into_iter().map(|(name, value)| Ok((name, literal(&value)?))).collect()
}

pub(crate) fn literal(value: &Bound<'_, PyAny>) -> PyResult<Literal> {
    Ok(if value.is_none() {
        Literal::Null
    } else if value.is_instance_of::<PyBool>() {
        Literal::Boolean(value.extract()?)
    } else if value.is_instance_of::<PyFloat>() {
        Literal::Float(value.extract()?)
    } else if value.is_instance_of::<PyString>() {
        Literal::String(value.extract()?)
    } else if value.hasattr("__index__")? {
        Literal::Int(value.extract()?)
    } else {
        let found = value.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "expected a str, a number or a bool, not {found}"
        )));
    })
}

/// From `(operator, column, operand)`. The operand of `and`, `or` and `not` is a list of filters;
/// that of a test is a frame whose only column holds its constants.
pub(crate) fn predicate(filter: &Bound<'_, PyAny>) -> PyResult<Predicate> {
    let (operator, column, operand): (String, String, Bound<'_, PyAny>) = filter.extract()?;
    let parts = || operand.try_iter()?.map(|part| predicate(&part?)).collect::<PyResult<Vec<_>>>();
    let unknown = || exception(invalid(format!("`{operator}` cannot test column `{column}` so")));
    let comparison = match operator.as_str() {
        "and" => return Ok(Predicate::And(parts()?)),
        "or" => return Ok(Predicate::Or(parts()?)),
        "not" => return Ok(Predicate::Not(Box::new(Predicate::And(parts()?)))),
        "is null" => return Ok(Predicate::IsNull(column)),
        "in" => return Ok(Predicate::In(column, constants(&operand)?)),
        "starts with" => match constants(&operand)?.pop() {
            Some(Literal::String(prefix)) => return Ok(Predicate::StartsWith(column, prefix)),
            _ => return Err(unknown()),
        },
        "=" => Comparison::Eq,
        "<>" => Comparison::NotEq,
        "<" => Comparison::Lt,
        "<=" => Comparison::LtEq,
        ">" => Comparison::Gt,
        ">=" => Comparison::GtEq,
        _ => return Err(unknown()),
    };
    let constant = constants(&operand)?.pop().ok_or_else(unknown)?;
    Ok(Predicate::Compare(column, comparison, constant))
}

fn constants(frame: &Bound<'_, PyAny>) -> PyResult<Vec<Literal>> {
    let batch = Batches::import(frame)?.into_one().map_err(exception)?;
    let values = batch.columns().iter().flat_map(|column| {
        (0..column.len()).map(move |row| {
            let unusable = || invalid(format!("{} is no constant", column.data_type()));
            Literal::from_arrow(column, row).ok_or_else(unusable)
        })
    });
    values.collect::<Result<_, _>>().map_err(exception)
}
