//! Copies a filter that DuckDB offers into an [`Expression`].

use libduckdb_sys::v2::{self as sys, DUCKDB_V2_EXPRESSION_TYPE::*, DUCKDB_V2_LOGICAL_TYPE_ID::*};
use paimon_core::{Comparison, Literal, Result};

use super::value::Value;
use super::{Owned, get, to_string};
use crate::expression::{Expression, Operator, Scalar};

/// # Safety
/// Both handles are live, and `node` is part of a filter of `info`.
pub(super) unsafe fn read(
    info: sys::duckdb_v2_table_function_filter_pushdown_info_handle,
    node: sys::duckdb_v2_expression_handle,
) -> Result<Expression> {
    // SAFETY: children live as long as their parent, and a constant's value is an owned copy.
    unsafe {
        let child = |index| read(info, get!(duckdb_v2_expression_get_child(node, index))?);
        let expression = match get!(duckdb_v2_expression_get_type(node))? {
            DUCKDB_V2_EXPRESSION_TYPE_BOUND_COLUMN_REF => {
                let index = get!(duckdb_v2_expression_column_ref_get_index(node))?;
                let column =
                    get!(duckdb_v2_table_function_filter_pushdown_get_column_index(info, index))?;
                scalar(node)?.map(|scalar| Expression::Column(column as usize, scalar))
            }
            DUCKDB_V2_EXPRESSION_TYPE_VALUE_CONSTANT => {
                let value = Value::new(get!(duckdb_v2_expression_constant_get_value(node))?);
                value.literal()?.map(Expression::Constant)
            }
            DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_CAST => {
                let operand = Box::new(child(0)?);
                scalar(node)?.map(|target| Expression::Cast(operand, target))
            }
            _ => match operator(node)? {
                Some(operator) => {
                    let count = get!(duckdb_v2_expression_get_child_count(node))?;
                    Some(Expression::Call(operator, (0..count).map(child).collect::<Result<_>>()?))
                }
                None => None,
            },
        };
        Ok(expression.unwrap_or(Expression::Opaque))
    }
}

/// # Safety
/// The node is live.
unsafe fn operator(node: sys::duckdb_v2_expression_handle) -> Result<Option<Operator>> {
    // SAFETY: passed on to the caller.
    Ok(Some(match unsafe { get!(duckdb_v2_expression_get_type(node))? } {
        DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_AND => Operator::And,
        DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_OR => Operator::Or,
        DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_NOT => Operator::Not,
        DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_IS_NULL => Operator::IsNull,
        DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_IS_NOT_NULL => Operator::IsNotNull,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_EQUAL => Operator::Compare(Comparison::Eq),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOTEQUAL => Operator::Compare(Comparison::NotEq),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHAN => Operator::Compare(Comparison::Lt),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHAN => Operator::Compare(Comparison::Gt),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHANOREQUALTO => Operator::Compare(Comparison::LtEq),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHANOREQUALTO => {
            Operator::Compare(Comparison::GtEq)
        }
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_DISTINCT_FROM => Operator::DistinctFrom,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOT_DISTINCT_FROM => Operator::NotDistinctFrom,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_IN => Operator::In,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOT_IN => Operator::NotIn,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_BETWEEN => Operator::Between,
        DUCKDB_V2_EXPRESSION_TYPE_BOUND_FUNCTION => {
            // SAFETY: the name lives as long as the node.
            match unsafe { to_string(get!(duckdb_v2_expression_function_get_name(node))?) }.as_str()
            {
                "prefix" | "starts_with" | "^@" => Operator::Prefix,
                _ => return Ok(None),
            }
        }
        _ => return Ok(None),
    }))
}

/// The node's type, unless core cannot filter on it.
///
/// # Safety
/// The node is live.
unsafe fn scalar(node: sys::duckdb_v2_expression_handle) -> Result<Option<Scalar>> {
    // SAFETY: the type and its parameter are owned copies.
    unsafe {
        let data_type = get!(duckdb_v2_expression_get_return_type(node))?;
        let _owner = Owned(data_type, sys::duckdb_v2_logical_type_destroy);
        Ok(Some(match get!(duckdb_v2_logical_type_get_id(data_type))? {
            DUCKDB_V2_LOGICAL_TYPE_ID_BOOLEAN => Scalar::Boolean,
            DUCKDB_V2_LOGICAL_TYPE_ID_TINYINT
            | DUCKDB_V2_LOGICAL_TYPE_ID_SMALLINT
            | DUCKDB_V2_LOGICAL_TYPE_ID_INTEGER
            | DUCKDB_V2_LOGICAL_TYPE_ID_BIGINT
            | DUCKDB_V2_LOGICAL_TYPE_ID_HUGEINT => Scalar::Exact { scale: 0 },
            DUCKDB_V2_LOGICAL_TYPE_ID_DECIMAL => {
                let mut name = sys::duckdb_v2_str::default();
                let scale =
                    Value::new(get!(duckdb_v2_logical_type_get_param(data_type, 1, &mut name))?);
                let Some(Literal::Int(scale)) = scale.literal()? else { return Ok(None) };
                Scalar::Exact { scale: scale as u8 }
            }
            DUCKDB_V2_LOGICAL_TYPE_ID_FLOAT => Scalar::Float { bits: 32 },
            DUCKDB_V2_LOGICAL_TYPE_ID_DOUBLE => Scalar::Float { bits: 64 },
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_MS => Scalar::Timestamp { digits: 3, zoned: false },
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP => Scalar::Timestamp { digits: 6, zoned: false },
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_NS => Scalar::Timestamp { digits: 9, zoned: false },
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ => Scalar::Timestamp { digits: 6, zoned: true },
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ_NS => {
                Scalar::Timestamp { digits: 9, zoned: true }
            }
            DUCKDB_V2_LOGICAL_TYPE_ID_VARCHAR
            | DUCKDB_V2_LOGICAL_TYPE_ID_BLOB
            | DUCKDB_V2_LOGICAL_TYPE_ID_DATE
            | DUCKDB_V2_LOGICAL_TYPE_ID_TIME => Scalar::Other,
            _ => return Ok(None),
        }))
    }
}
