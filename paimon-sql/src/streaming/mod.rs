//! Streaming mode: a query that follows its tables' changes until it is stopped.
//!
//! A query that treats each change of one table by itself passes it on as it comes, with its kind:
//! `plan`, `steps` and `passing`. Any other is run by [`crate::incremental`]: `following`, `keeping`.

mod following;
mod jobs;
mod keeping;
mod passing;
mod plan;
mod sink;
mod steps;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{Expr, Ident, SetExpr, TableFactor, VisitMut, VisitorMut};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
pub(crate) use jobs::JobSender;
pub use jobs::Jobs;
use paimon_core::{ChangeForm, ErrorKind, Table, parse_duration};

use super::error::{Failure, Result};
use super::incremental::{Order, Query};
use super::plan::tables_in;
use super::syntax::{Insert, unused_name};
use super::temporary::Endless;
use super::{Rows, SqlSession};
use plan::ChangePlan;
use steps::Step;

const CONSUMER: &str = "consumer-id";
const INTERVAL: &str = "continuous.discovery-interval";
/// Java's ten seconds suit a cluster. One process can afford to look more often.
const USUAL_INTERVAL: Duration = Duration::from_millis(200);
/// Options that pick or bend a table's changes, each with the values that do not. The rows that are
/// looked up in the table would not fit such changes.
const BENDING_OPTIONS: [(&str, &[&str]); 6] = [
    ("scan.mode", &["default", "latest-full", "full"]),
    ("scan.bounded.watermark", &[]),
    ("scan.remove-normalize", &["false"]),
    ("streaming-read-overwrite", &["true"]),
    ("streaming-read-append-overwrite", &[]),
    ("streaming.read.snapshot.delay", &[]),
];

/// An `INSERT` that has been checked, and runs when it is polled. It gives the rows written.
pub(crate) type Job = BoxFuture<'static, Result<u64>>;

impl SqlSession {
    /// Whether the query never ends. One that reads no table runs once in either mode.
    pub(super) fn is_endless(&self, query: &LogicalPlan) -> Result<bool> {
        Ok(self.settings.is_streaming
            && (Endless::among(query)?.is_some()
                || !tables_in(query)?.iter().all(crate::temporary::is_bounded)))
    }

    pub(super) async fn explain_endless(&self, query: &LogicalPlan, verbose: bool) -> Result<Rows> {
        let Some(passing) = ChangePlan::new(query)? else {
            let plan = incremental(query, &self.state)?.describe();
            return Ok(explanation(vec![("incremental_plan", plan)])?.into());
        };
        self.explain_plan(passing.plan, false, verbose).await
    }

    /// A place is acknowledged when the rows after it are asked for.
    pub(super) async fn follow(&self, query: &LogicalPlan) -> Result<Rows> {
        let mut taken = query.schema().fields().iter().map(|field| field.name().clone()).collect();
        let kind = unused_name("op", &mut taken);
        let Some(plan) = ChangePlan::new(query)? else {
            let planned = incremental(query, &self.state)?;
            if planned.sources.iter().any(|table| table.schema().options.contains_key(CONSUMER)) {
                return Err(refusal("a 'consumer-id' in a SELECT that joins or aggregates"));
            }
            let schema = with_kind(&kind, planned.schema.fields());
            let changes = following::changes(planned, query, &self.state, Order::Paired).await?;
            let own = schema.clone();
            let rows = changes.map(move |rows| {
                Ok(RecordBatch::try_new(own.clone(), rows?.columns().to_vec())
                    .map_err(Failure::from)?)
            });
            return Ok(Rows::unbounded(schema, rows.boxed()));
        };
        let schema = plan.output_schema(&kind);
        let mut request = paimon_core::StreamRequest::default();
        request.form = ChangeForm::Complete;
        let steps = steps::start(plan, schema.clone(), request, self.state.clone()).await?;
        let rows = steps.map_err(Into::into).try_filter_map(|step| async move {
            match step {
                Step::Changes(batch) => Ok(Some(batch)),
                Step::Checkpoint(checkpoint) => checkpoint.acknowledge().await.map(|()| None),
            }
        });
        Ok(Rows::unbounded(schema, rows.boxed()))
    }

    /// `text` is the statement's [`job_text`].
    pub(super) async fn follow_into(
        &self,
        sink: Table,
        query: &LogicalPlan,
        text: &str,
    ) -> Result<Job> {
        let (sink, state) = (sink.for_long_job()?, &self.state);
        if let Some(plan) = ChangePlan::new(query)? {
            return passing::start(sink, plan, text, state).await;
        }
        let planned = incremental(query, state)?;
        match planned.generator {
            Some(_) => following::start(sink, planned, query, state).await,
            None => keeping::start(sink, planned, text, state).await,
        }
    }
}

/// What an `INSERT` is known by when it is run again: what it says, less its hints, its layout and
/// the case of its functions.
pub(crate) fn job_text(insert: &Insert) -> String {
    struct NoHints;

    impl VisitorMut for NoHints {
        type Break = ();

        fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
            if let Expr::Function(call) = expr {
                call.name = vec![Ident::new(call.name.to_string().to_lowercase())].into();
            }
            ControlFlow::Continue(())
        }

        fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
            if let TableFactor::Table { with_hints, .. } = factor {
                with_hints.clear();
            }
            ControlFlow::Continue(())
        }
    }

    // These may be many, and never make a job.
    if matches!(*insert.source.body, SetExpr::Values(_)) {
        return String::new();
    }
    let mut query = insert.source.clone();
    let _ = query.visit(&mut NoHints);
    let fixed = insert.partition.iter().map(|(column, value)| format!("{column} = {value}"));
    let columns = insert.columns.iter().flatten().cloned();
    format!("({}) {query}", Vec::from_iter(fixed.chain(columns)).join(", "))
}

fn incremental(plan: &LogicalPlan, state: &datafusion::execution::SessionState) -> Result<Query> {
    for table in tables_in(plan)? {
        for (key, harmless) in BENDING_OPTIONS {
            let bends = |value: &&String| !harmless.iter().any(|it| it.eq_ignore_ascii_case(value));
            if let Some(value) = table.schema().options.get(key).filter(bends) {
                return Err(refusal(&format!(
                    "'{key}' = '{value}' in a query that joins or aggregates"
                )));
            }
        }
    }
    Query::new(plan, state, true).map_err(|failure| match failure.0.kind() {
        ErrorKind::Unsupported if !failure.0.to_string().contains("supported") => {
            refusal(&failure.0.to_string())
        }
        _ => failure,
    })
}

fn refusal(feature: &str) -> Failure {
    Failure::unsupported(format_args!("in streaming mode, {feature}"))
}

fn is_set(table: &Table, option: &str) -> bool {
    table.schema().options.get(option).is_some_and(|set| set.eq_ignore_ascii_case("true"))
}

/// How often to look at these tables.
fn interval(tables: &[Table]) -> Duration {
    let given =
        tables.iter().filter_map(|table| parse_duration(table.schema().options.get(INTERVAL)?));
    given.min().unwrap_or(USUAL_INTERVAL)
}

fn with_kind(kind: &str, columns: &[Arc<Field>]) -> SchemaRef {
    let columns = columns.iter().map(|column| column.as_ref().clone().with_nullable(true));
    let kind = Field::new(kind, DataType::Utf8View, false);
    Arc::new(Schema::new(Vec::from_iter([kind].into_iter().chain(columns))))
}

/// Rows in the shape of DataFusion's `EXPLAIN`.
pub(crate) fn explanation(lines: Vec<(&str, String)>) -> Result<RecordBatch> {
    let (kinds, texts): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
    let columns: [ArrayRef; 2] =
        [Arc::new(StringArray::from(kinds)), Arc::new(StringArray::from(texts))];
    Ok(RecordBatch::try_from_iter(["plan_type", "plan"].into_iter().zip(columns))?)
}
