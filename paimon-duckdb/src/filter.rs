//! Turns DuckDB's filters into predicates that prune the scan.
//!
//! DuckDB applies every filter again above the scan, because it binds anew when it copies a plan and
//! the copy would forget a filter that the scan had taken over. So a predicate here may let extra
//! rows through, and must never lose one.

use paimon_core::{Comparison, Field, Literal, Predicate};

use crate::expression::{Expression, Operator, Scalar};

/// A predicate that is true for every row where `expression` evaluates to `outcome`.
pub(crate) fn implied(
    expression: &Expression,
    outcome: bool,
    fields: &[Field],
) -> Option<Predicate> {
    let signed = |positive: bool, predicate| {
        Some(if positive == outcome { predicate } else { Predicate::Not(Box::new(predicate)) })
    };
    let column = |expression| column_name(expression, fields);
    let (operator, operands) = match expression {
        Expression::Column(_, Scalar::Boolean) => {
            let value = Literal::Boolean(outcome);
            return Some(Predicate::Compare(column(expression)?, Comparison::Eq, value));
        }
        Expression::Call(operator, operands) => (*operator, operands.as_slice()),
        _ => return None,
    };
    match (operator, operands) {
        (Operator::Not, [inner]) => implied(inner, !outcome, fields),
        (Operator::And | Operator::Or, _) => {
            let parts = operands.iter().map(|operand| implied(operand, outcome, fields));
            if (operator == Operator::And) == outcome {
                let known: Vec<_> = parts.flatten().collect();
                (!known.is_empty()).then_some(Predicate::And(known))
            } else {
                parts.collect::<Option<_>>().map(Predicate::Or)
            }
        }
        (Operator::Compare(how), [left, right]) => {
            let predicate = compare(left, how, right, fields)
                .or_else(|| compare(right, mirrored(how), left, fields))?;
            signed(true, predicate)
        }
        // Not through a cast, which may be a TRY_CAST that makes nulls of its own.
        (Operator::IsNull | Operator::IsNotNull, [operand @ Expression::Column(..)]) => {
            signed(operator == Operator::IsNull, Predicate::IsNull(column(operand)?))
        }
        (Operator::NotDistinctFrom | Operator::DistinctFrom, [left, right])
            if (operator == Operator::NotDistinctFrom) == outcome =>
        {
            compare(left, Comparison::Eq, right, fields)
        }
        (Operator::In | Operator::NotIn, [operand, candidates @ ..]) => {
            let values = candidates.iter().map(constant).collect::<Option<_>>()?;
            signed(operator == Operator::In, Predicate::In(column(operand)?, values))
        }
        (Operator::Between, [operand, low, high]) if outcome => {
            let low = compare(operand, Comparison::GtEq, low, fields)?;
            Some(Predicate::And(vec![low, compare(operand, Comparison::LtEq, high, fields)?]))
        }
        (Operator::Prefix, [operand, Expression::Constant(Literal::String(prefix))]) => {
            signed(true, Predicate::StartsWith(column(operand)?, prefix.clone()))
        }
        _ => None,
    }
}

fn compare(
    column: &Expression,
    how: Comparison,
    value: &Expression,
    fields: &[Field],
) -> Option<Predicate> {
    let value = constant(value).filter(|value| *value != Literal::Null)?;
    Some(Predicate::Compare(column_name(column, fields)?, how, value))
}

fn constant(expression: &Expression) -> Option<Literal> {
    match expression {
        Expression::Constant(value) => Some(value.clone()),
        _ => None,
    }
}

fn column_name(expression: &Expression, fields: &[Field]) -> Option<String> {
    fields.get(uncast(expression)?.0).map(|field| field.name.clone())
}

/// The column under casts that change no value, and the type they give it.
fn uncast(expression: &Expression) -> Option<(usize, Scalar)> {
    match expression {
        Expression::Column(index, scalar) => Some((*index, *scalar)),
        Expression::Cast(inner, target) => {
            let (index, source) = uncast(inner)?;
            source.fits(*target).then_some((index, *target))
        }
        _ => None,
    }
}

fn mirrored(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Eq | Comparison::NotEq => comparison,
        Comparison::Lt => Comparison::Gt,
        Comparison::LtEq => Comparison::GtEq,
        Comparison::Gt => Comparison::Lt,
        Comparison::GtEq => Comparison::LtEq,
    }
}
