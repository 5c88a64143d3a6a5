//! Teaches DataFusion's SQL planner Flink's types and subscripts.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{DFSchema, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawFieldAccessExpr, TypePlanner,
};
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess, lit};
use datafusion::sql::sqlparser::ast;

use crate::functions::scalar_function;
use crate::syntax::planned_type;

#[derive(Debug)]
pub(super) struct FlinkTypes;

impl TypePlanner for FlinkTypes {
    fn plan_type_field(&self, syntax: &ast::DataType) -> Result<Option<FieldRef>> {
        Ok(planned_type(syntax).map(|known| Arc::new(Field::new("", known.to_arrow(), true))))
    }
}

/// Plans `array[position]` and `map[key]`. DataFusion would count a negative position from the end,
/// and takes only a constant key of exactly the keys' type.
#[derive(Debug)]
pub(super) struct Subscripts;

impl ExprPlanner for Subscripts {
    fn plan_field_access(
        &self,
        access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let (function, key) = match (&access.field_access, access.expr.get_type(schema)) {
            (GetFieldAccess::NamedStructField { name }, Ok(DataType::Map(..))) => {
                ("element_at", lit(name.clone()))
            }
            (GetFieldAccess::ListIndex { key }, Ok(DataType::Map(..))) => {
                ("element_at", key.as_ref().clone())
            }
            (GetFieldAccess::ListIndex { key }, _) => ("_subscript", key.as_ref().clone()),
            _ => return Ok(PlannerResult::Original(access)),
        };
        Ok(PlannerResult::Planned(declared(function, vec![access.expr, key])?))
    }
}

/// A call of one of the session's own scalar functions.
pub(super) fn declared(name: &str, arguments: Vec<Expr>) -> Result<Expr> {
    let function = scalar_function(name).ok_or_else(|| internal_datafusion_err!("no {name}"))?;
    Ok(function.call(arguments))
}
