//! Spark's `sys.max_pt('table')`. It is a constant by the time of planning, and so prunes a scan.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::datasource::provider_as_source;
use datafusion::functions_aggregate::expr_fn::max;
use datafusion::logical_expr::{self as logical, LogicalPlanBuilder, ident};
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArguments, Query, Value, visit_expressions, visit_expressions_mut,
};
use futures::TryStreamExt;
use paimon_datafusion::PaimonTableProvider;

use super::Scope;
use crate::error::{Failure, Result};
use crate::spelling::Column;
use crate::syntax::incremental::{literal, name_parts};
use crate::table_options::Access;
use crate::{Options, SqlSession};

impl SqlSession {
    pub(super) async fn resolve_last_partitions(
        &self,
        query: &mut Query,
        scope: &Scope,
    ) -> Result<()> {
        let mut values = BTreeMap::new();
        let _ = visit_expressions(query, |expr| {
            values.extend(asked_table(expr).map(|table| (table, String::new())));
            ControlFlow::<()>::Continue(())
        });
        if values.is_empty() {
            return Ok(());
        }
        for (table, value) in &mut values {
            let found = self.last_partition(table.as_deref(), scope).await;
            *value = found.map_err(|failure| failure.within("sys.max_pt"))?;
        }
        let _ = visit_expressions_mut(query, |expr| {
            if let Some(value) = asked_table(expr).and_then(|table| values.get(&table)) {
                *expr = Expr::value(Value::SingleQuotedString(value.clone()));
            }
            ControlFlow::<()>::Continue(())
        });
        Ok(())
    }

    async fn last_partition(&self, table: Option<&str>, scope: &Scope) -> Result<String> {
        let table = table.ok_or_else(|| Failure::invalid("it takes a table's name in quotes"))?;
        let name = self.qualified(&name_parts(table), scope);
        let options = self.catalogs.options_for(&name, Options::new(), Access::Read);
        let opened = self.catalogs.table(&name, options).await?;
        let column = opened.schema().partition_keys.first().cloned();
        let column =
            column.ok_or_else(|| Failure::invalid(format!("{table} is not partitioned")))?;
        let source = provider_as_source(Arc::new(PaimonTableProvider::new(opened)));
        let plan = LogicalPlanBuilder::scan("partitions", source, None)?;
        let plan = plan.aggregate(Vec::<logical::Expr>::new(), [max(ident(column))])?.build()?;
        let batches: Vec<_> = self.stream(&plan).await?.try_collect().await?;
        for batch in batches.iter().filter(|batch| batch.num_rows() > 0) {
            if let Some(value) = Column::all(batch)?.first().filter(|value| !value.is_null(0)) {
                let mut text = String::new();
                return Ok(value.text(0, &mut text).map(|()| text)?);
            }
        }
        Err(Failure::invalid(format!("{table} has no partition with rows")))
    }
}

/// `Some` for a call of the function, with its argument if that is one literal.
fn asked_table(expr: &Expr) -> Option<Option<String>> {
    let Expr::Function(call) = expr else { return None };
    let is_named = |at: usize, word: &str| {
        call.name.0[at].as_ident().is_some_and(|part| part.value.eq_ignore_ascii_case(word))
    };
    (call.name.0.len() == 2 && is_named(0, "sys") && is_named(1, "max_pt")).then(|| {
        match &call.args {
            FunctionArguments::List(list) if list.args.len() == 1 => literal(&list.args[0]),
            _ => None,
        }
    })
}
