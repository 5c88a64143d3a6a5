//! Plans the expressions of computed columns and watermarks.

use std::sync::Arc;

use datafusion::common::{DFSchema, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, EmptyRelation, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Volatility,
    create_udf,
};
use paimon_core::{DataType, Schema, TypeKind};

use super::{Column, Outline, STRATEGY_TYPE, TYPE, described};
use crate::SqlSession;
use crate::error::{Failure, Result, no_such_column};
use crate::insert::ensure_distinct;
use crate::plan::bound;
use crate::syntax::build::{aliased, select};
use crate::syntax::{is_processing_time, stored_expression};

impl SqlSession {
    /// The `rows` of a table with the `schema`, and the computed columns that are wanted among them.
    pub(crate) async fn with_computed(
        &self,
        rows: LogicalPlan,
        schema: &Schema,
        is_wanted: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<LogicalPlan> {
        let table = rows.schema().iter().next().and_then(|(table, _)| table.cloned());
        let mut columns: Vec<_> = rows.schema().iter().map(Expr::from).collect();
        for (position, column) in Outline::of(schema).columns.iter().enumerate() {
            let Some(text) = column.expression() else { continue };
            // Spark does not see computed columns, and may have added a stored one of that name.
            if is_wanted(&column.name)
                && !rows.schema().has_column_with_unqualified_name(&column.name)
            {
                let value = self.plan_expression(text, &rows).await;
                let value = value.unwrap_or_else(|failure| failing(column, failure));
                let value = value.alias_qualified(table.clone(), &column.name);
                columns.insert(position.min(columns.len()), value);
            }
        }
        if columns.len() == rows.schema().fields().len() {
            return Ok(rows);
        }
        Ok(LogicalPlanBuilder::from(rows).project(columns)?.build()?)
    }

    /// Checks the computed columns and the watermark of a definition, and records their types.
    pub(crate) async fn complete_outline(&self, schema: &mut Schema) -> Result<()> {
        let mut outline = Outline::of(schema);
        if outline.options().is_empty() {
            return Ok(());
        }
        ensure_distinct(outline.columns.iter().map(|column| &column.name))?;
        let rows = no_rows(schema)?;
        for column in &mut outline.columns {
            let Some(text) = column.expression() else { continue };
            let found = self.type_of(text, &rows).await;
            let found = found.map_err(|failure| blame(column, failure))?;
            column.parts.insert(TYPE.into(), as_flink_spells(&found));
        }
        outline.store(schema);
        if let Some((column, text)) = outline.watermark.definition() {
            let found = self.watermark_type(schema, &outline, column, text).await;
            let found = found.map_err(|e| e.within(format_args!("WATERMARK FOR `{column}`")))?;
            outline.watermark.0.insert(STRATEGY_TYPE.into(), found.to_string());
            outline.store(schema);
        }
        Ok(())
    }

    /// Flink could not read a table whose watermark breaks these rules.
    async fn watermark_type(
        &self,
        schema: &Schema,
        outline: &Outline,
        column: &str,
        text: &str,
    ) -> Result<DataType> {
        let all = described(schema);
        let names = all.fields.iter().map(|field| field.name.as_str());
        let time = all.fields.iter().find(|field| field.name == column);
        let time = time.ok_or_else(|| no_such_column(column, column, names))?;
        let own =
            outline.columns.iter().find(|own| own.name == column).and_then(Column::expression);
        if own.is_some_and(|own| stored_expression(own).is_ok_and(|it| is_processing_time(&it))) {
            return Err(Failure::invalid("PROCTIME() takes no watermark"));
        }
        let check = |subject: &str, found: &DataType| match found.kind {
            TypeKind::Timestamp(0..=3) | TypeKind::TimestampLtz(0..=3) => Ok(()),
            _ => Err(Failure::invalid(format!(
                "the {subject} must be a TIMESTAMP or TIMESTAMP_LTZ of precision 0 to 3, not {}",
                found.kind
            ))),
        };
        check("column", &time.data_type)?;
        let found = self.type_of(text, &no_rows(&all)?).await?;
        check("expression", &found).map(|()| found)
    }

    async fn type_of(&self, text: &str, rows: &LogicalPlan) -> Result<DataType> {
        let (_, field) = self.plan_expression(text, rows).await?.to_field(rows.schema())?;
        Ok(DataType::from_arrow(field.data_type())?.with_nullable(field.is_nullable()))
    }

    async fn plan_expression(&self, text: &str, rows: &LogicalPlan) -> Result<Expr> {
        let item = aliased(stored_expression(text)?, "paimon computed");
        let query = select(vec![item], bound(0), Vec::new(), None)?;
        let planned = Box::pin(self.plan_over(query, vec![rows.clone()])).await?;
        match planned {
            LogicalPlan::Projection(mut one)
                if one.expr.len() == 1 && one.input.schema() == rows.schema() =>
            {
                Ok(one.expr.remove(0).unalias())
            }
            _ => Err(Failure::invalid("it must be computed from the columns of one row")),
        }
    }
}

fn no_rows(schema: &Schema) -> Result<LogicalPlan> {
    let schema = Arc::new(DFSchema::try_from(schema.to_arrow())?);
    Ok(LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema }))
}

fn as_flink_spells(found: &DataType) -> String {
    match found.kind == TypeKind::STRING {
        true => found.to_string().replacen("STRING", "VARCHAR(2147483647)", 1),
        false => found.to_string(),
    }
}

fn blame(column: &Column, failure: Failure) -> Failure {
    failure.within(format_args!("computed column `{}`", column.name))
}

/// Flink may have stored a call of a user's function. Only the queries that need it fail.
fn failing(column: &Column, failure: Failure) -> Expr {
    let message = blame(column, failure).0.to_string();
    let fail = Arc::new(move |_: &[ColumnarValue]| exec_err!("{message}"));
    let (name, result) = (format!("computed {}", column.name), column.data_type().to_arrow());
    create_udf(&name, Vec::new(), result, Volatility::Volatile, fail).call(Vec::new())
}
