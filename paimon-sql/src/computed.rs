//! `name AS PROCTIME()`, the column that Flink's lookup joins refer to.
//!
//! It has no stored values. Flink keeps its definition among the table's options.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::functions::expr_fn::now;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast};
use paimon_core::Schema;

use super::error::Result;

const EXPRESSION: &str = "PROCTIME()";

/// Adds the column after those that `schema` has so far.
pub(super) fn declare_clock(schema: &mut Schema, name: String) {
    let position = schema.fields.len() + clocks(schema).len();
    let data_type = "TIMESTAMP(3) WITH LOCAL TIME ZONE NOT NULL".to_owned();
    for (part, value) in [("name", name), ("expr", EXPRESSION.into()), ("data-type", data_type)] {
        schema.options.insert(format!("schema.{position}.{part}"), value);
    }
}

/// The rows of a table with the `schema`, and its clocks among their columns.
pub(super) fn with_clocks(rows: LogicalPlan, schema: &Schema) -> Result<LogicalPlan> {
    let clocks = clocks(schema);
    let Some((table, _)) = rows.schema().iter().next().filter(|_| !clocks.is_empty()) else {
        return Ok(rows);
    };
    let mut columns: Vec<_> = rows.schema().iter().map(Expr::from).collect();
    for (position, name) in clocks {
        let time = cast(now(), DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into())));
        columns.insert(position.min(columns.len()), time.alias_qualified(table.cloned(), name));
    }
    Ok(LogicalPlanBuilder::from(rows).project(columns)?.build()?)
}

/// By position.
fn clocks(schema: &Schema) -> Vec<(usize, &str)> {
    let clock = |(key, expression): (&String, &String)| {
        let position = key.strip_prefix("schema.")?.strip_suffix(".expr")?;
        let name = schema.options.get(&format!("schema.{position}.name"))?;
        let is_clock = expression.replace('`', "").eq_ignore_ascii_case(EXPRESSION);
        Some((position.parse().ok().filter(|_| is_clock)?, name.as_str()))
    };
    let mut clocks: Vec<_> = schema.options.iter().filter_map(clock).collect();
    clocks.sort();
    clocks
}
