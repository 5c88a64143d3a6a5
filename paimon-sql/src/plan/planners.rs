//! Teaches DataFusion's SQL planner Flink's types and map lookups.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::functions_nested::expr_fn::{array_element, map_extract};
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawFieldAccessExpr, TypePlanner,
};
use datafusion::logical_expr::{ExprSchemable, GetFieldAccess, lit};
use datafusion::sql::sqlparser::ast;

use crate::syntax::planned_type;

#[derive(Debug)]
pub(super) struct FlinkTypes;

impl TypePlanner for FlinkTypes {
    fn plan_type_field(&self, syntax: &ast::DataType) -> Result<Option<FieldRef>> {
        Ok(planned_type(syntax).map(|known| Arc::new(Field::new("", known.to_arrow(), true))))
    }
}

/// Plans `map[key]`. DataFusion's own plan takes only a constant of exactly the keys' type.
#[derive(Debug)]
pub(super) struct MapAccess;

impl ExprPlanner for MapAccess {
    fn plan_field_access(
        &self,
        access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let key = match (&access.field_access, access.expr.get_type(schema)) {
            (GetFieldAccess::NamedStructField { name }, Ok(DataType::Map(..))) => lit(name.clone()),
            (GetFieldAccess::ListIndex { key }, Ok(DataType::Map(..))) => key.as_ref().clone(),
            _ => return Ok(PlannerResult::Original(access)),
        };
        Ok(PlannerResult::Planned(array_element(map_extract(access.expr, key), lit(1_i64))))
    }
}
