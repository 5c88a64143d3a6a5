//! Turns what a hash join has learnt of its keys into a filter for core.
//!
//! The join still compares every row, so the filter may pass more than it needs to.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{self as logical, Expr, Operator};
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, InListExpr, IsNullExpr, Literal,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use indexmap::IndexSet;
use paimon_core::Predicate;

use crate::filter::translate;

type Physical = Arc<dyn PhysicalExpr>;

pub(super) struct JoinKeys<'a> {
    pub schema: &'a Schema,
    /// A longer list would touch most pages, and cost more to test than it saves.
    pub longest_list: usize,
}

impl JoinKeys<'_> {
    /// A predicate that holds wherever `filter` does, unless only `TRUE` is known to.
    pub(super) fn implied_by(&self, filter: &Physical) -> Option<Predicate> {
        if let Some(binary) = filter.downcast_ref::<BinaryExpr>() {
            let sides = [binary.left(), binary.right()].into_iter();
            match binary.op() {
                Operator::And => return all(sides.map(|side| self.implied_by(side))),
                Operator::Or => return self.any(sides),
                _ => {}
            }
        }
        // A partitioned join has a branch for each of its partitions.
        if let Some(case) = filter.downcast_ref::<CaseExpr>() {
            let results = case.when_then_expr().iter().map(|(_, result)| result);
            return self.any(results.chain(case.else_expr()));
        }
        if let Some(list) = filter.downcast_ref::<InListExpr>() {
            return self.listed(list);
        }
        match as_logical(filter)? {
            Expr::Literal(ScalarValue::Boolean(Some(false)), _) => Some(Predicate::Or(Vec::new())),
            other => translate(&other, self.schema),
        }
    }

    fn any<'a>(&self, filters: impl Iterator<Item = &'a Physical>) -> Option<Predicate> {
        filters.map(|filter| self.implied_by(filter)).collect::<Option<_>>().map(Predicate::Or)
    }

    fn listed(&self, list: &InListExpr) -> Option<Predicate> {
        let values = list.list().iter().map(|value| Some(value.downcast_ref::<Literal>()?.value()));
        let values: Vec<_> = values.collect::<Option<_>>().filter(|_| !list.negated())?;
        let call = list.expr().downcast_ref::<ScalarFunctionExpr>();
        let Some(key) = call.filter(|call| call.name() == "struct") else {
            return self.one_of(list.expr(), values.into_iter().cloned().map(Some));
        };
        all(key.args().iter().enumerate().map(|(position, column)| {
            let part = |value: &&ScalarValue| match value {
                ScalarValue::Struct(key) => {
                    ScalarValue::try_from_array(key.column(position), 0).ok()
                }
                _ => None,
            };
            self.one_of(column, values.iter().map(part))
        }))
    }

    fn one_of(
        &self,
        column: &Physical,
        values: impl Iterator<Item = Option<ScalarValue>>,
    ) -> Option<Predicate> {
        let mut values: IndexSet<_> = values.collect::<Option<_>>()?;
        // A join in which nulls match tests for them separately.
        values.retain(|value| !value.is_null());
        match values.len() {
            0 => Some(Predicate::Or(Vec::new())),
            count if count > self.longest_list => None,
            _ => {
                let values = values.into_iter().map(logical::lit).collect();
                translate(&as_logical(column)?.in_list(values, false), self.schema)
            }
        }
    }
}

fn all(parts: impl Iterator<Item = Option<Predicate>>) -> Option<Predicate> {
    let known: Vec<_> = parts.flatten().collect();
    (!known.is_empty()).then_some(Predicate::And(known))
}

fn as_logical(expr: &Physical) -> Option<Expr> {
    if let Some(column) = expr.downcast_ref::<Column>() {
        Some(logical::ident(column.name()))
    } else if let Some(literal) = expr.downcast_ref::<Literal>() {
        Some(logical::lit(literal.value().clone()))
    } else if let Some(cast) = expr.downcast_ref::<CastExpr>() {
        Some(logical::cast(as_logical(cast.expr())?, cast.cast_type().clone()))
    } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
        Some(as_logical(test.arg())?.is_null())
    } else {
        let binary = expr.downcast_ref::<BinaryExpr>()?;
        let (left, right) = (as_logical(binary.left())?, as_logical(binary.right())?);
        Some(logical::binary_expr(left, *binary.op(), right))
    }
}
