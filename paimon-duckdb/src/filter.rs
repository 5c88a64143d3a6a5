//! Turns DuckDB's filters into predicates, and knows which of them say exactly the same.

use paimon_core::{Comparison, Field, Literal, Predicate, TypeKind};

use crate::bridge::ffi::{Expression, Operator};

pub(crate) struct Translation<'a> {
    fields: &'a [Field],
    /// Unset once a part of the filter is left out.
    is_exact: bool,
}

impl<'a> Translation<'a> {
    /// A predicate that holds for every row that passes, and whether it holds for no other.
    pub(crate) fn of(filter: &Expression, fields: &'a [Field]) -> Option<(Predicate, bool)> {
        let mut translation = Self { fields, is_exact: true };
        Some((translation.implied(filter, true)?, translation.is_exact))
    }

    /// One that is true for every row where `expression` evaluates to `outcome`.
    fn implied(&mut self, expression: &Expression, outcome: bool) -> Option<Predicate> {
        let signed =
            |predicate| Some(if outcome { predicate } else { Predicate::Not(Box::new(predicate)) });
        match (expression.op, &expression.operands[..]) {
            (Operator::Column, _) => Some(Predicate::Compare(
                self.comparable(expression)?,
                Comparison::Eq,
                Literal::Boolean(outcome),
            )),
            (Operator::Not, [inner]) => self.implied(inner, !outcome),
            (Operator::And | Operator::Or, operands) => {
                let parts = Vec::from_iter(operands.iter().map(|part| self.implied(part, outcome)));
                if (expression.op == Operator::And) != outcome {
                    return parts.into_iter().collect::<Option<_>>().map(Predicate::Or);
                }
                let known = Vec::from_iter(parts.into_iter().flatten());
                self.is_exact &= known.len() == operands.len();
                (!known.is_empty()).then_some(Predicate::And(known))
            }
            (Operator::IsNull, [operand]) => {
                signed(Predicate::IsNull(self.field(operand)?.name.clone()))
            }
            (Operator::NotDistinctFrom, [left, right]) if outcome => {
                self.compare(left, Comparison::Eq, right)
            }
            (Operator::NotDistinctFrom, [left, right]) => {
                let differs = self.compare(left, Comparison::NotEq, right)?;
                let is_null =
                    Predicate::IsNull(self.comparable(left).or_else(|| self.comparable(right))?);
                Some(Predicate::Or(vec![is_null, differs]))
            }
            (Operator::In, [operand, candidates @ ..]) => {
                let values = candidates.iter().map(constant).collect::<Option<_>>()?;
                signed(Predicate::In(self.comparable(operand)?, values))
            }
            (Operator::Prefix, [operand, prefix]) => match constant(prefix)? {
                Literal::String(prefix) => {
                    signed(Predicate::StartsWith(self.comparable(operand)?, prefix))
                }
                _ => None,
            },
            (operator, [left, right]) => {
                signed(self.compare(left, comparison(operator)?, right)?)
            }
            _ => None,
        }
    }

    fn compare(&self, left: &Expression, how: Comparison, right: &Expression) -> Option<Predicate> {
        let with = |column, how, value| {
            let value = constant(value).filter(|value| *value != Literal::Null)?;
            Some(Predicate::Compare(self.comparable(column)?, how, value))
        };
        with(left, how, right).or_else(|| with(right, mirrored(how), left))
    }

    fn comparable(&self, expression: &Expression) -> Option<String> {
        // Core shows these as text and bytes, but does not compare them.
        let is_plain =
            |field: &&Field| !matches!(field.data_type.kind, TypeKind::Variant | TypeKind::Blob);
        self.field(expression).filter(is_plain).map(|field| field.name.clone())
    }

    fn field(&self, expression: &Expression) -> Option<&'a Field> {
        match (expression.op, &expression.operands[..]) {
            (Operator::Column, _) => self.fields.get(expression.column),
            (Operator::Widen, [inner]) => self.field(inner),
            _ => None,
        }
    }
}

fn constant(expression: &Expression) -> Option<Literal> {
    (expression.op == Operator::Constant).then(|| expression.constant.literal())
}

fn comparison(operator: Operator) -> Option<Comparison> {
    Some(match operator {
        Operator::Equal => Comparison::Eq,
        Operator::NotEqual => Comparison::NotEq,
        Operator::Less => Comparison::Lt,
        Operator::LessOrEqual => Comparison::LtEq,
        Operator::Greater => Comparison::Gt,
        Operator::GreaterOrEqual => Comparison::GtEq,
        _ => return None,
    })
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
