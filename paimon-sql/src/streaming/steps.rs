//! Runs a streaming query's plan on the changes as they come.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::physical_plan::collect;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use paimon_core::{ChangeForm, Checkpoint, Patience, Predicate, StreamEvent, StreamRequest};
use paimon_datafusion::internals::translate;

use super::plan::{ChangePlan, Changes, KIND, ORDER};
use super::{INTERVAL, interval, is_set};
use crate::error::{Failure, Result};
use crate::incremental::fickle_function;

/// Changes are gathered up to this many, since each run of the plan looks its keys up once.
const GROUP_ROWS: u64 = 128 << 10;

pub(super) type Steps = BoxStream<'static, Result<Step>>;

pub(super) enum Step {
    Changes(RecordBatch),
    Checkpoint(Checkpoint),
}

struct Runner {
    events: BoxStream<'static, paimon_core::Result<StreamEvent>>,
    plan: ChangePlan,
    schema: SchemaRef,
    state: SessionState,
    patience: Patience,
}

pub(super) async fn start(
    plan: ChangePlan,
    schema: SchemaRef,
    mut request: StreamRequest,
    state: SessionState,
) -> Result<Steps> {
    let table = &plan.changes.table;
    push_down(&plan, &state, &mut request)?;
    if is_set(table, "scan.remove-normalize") {
        request.form = ChangeForm::AsWritten;
    }
    let millis = interval(std::slice::from_ref(table)).as_millis();
    request.options.insert(INTERVAL.into(), format!("{millis} ms"));
    let patience = Patience::unlimited();
    request.patience = patience.clone();
    let events = table.stream(request).await?;
    let runner = Runner { events, plan, schema, state, patience };
    let groups = stream::try_unfold(runner, |mut runner| async {
        let steps = runner.next_steps().await?;
        Ok::<_, Failure>(steps.map(|steps| (stream::iter(steps).map(Ok), runner)))
    });
    Ok(groups.try_flatten().boxed())
}

/// Asks for the columns that the plan needs, and the filters that it applies before anything else.
fn push_down(plan: &ChangePlan, state: &SessionState, request: &mut StreamRequest) -> Result<()> {
    let is_changes = |node: &LogicalPlan| {
        matches!(node, LogicalPlan::TableScan(scan)
            if source_as_provider(&scan.source).is_ok_and(|table| table.is::<Changes>()))
    };
    let mut columns: Vec<_> =
        plan.changes.table.schema().fields.iter().map(|field| field.name.clone()).collect();
    // The optimizer puts the present time in place of `NOW()`, and may simplify from there.
    if fickle_function(&plan.plan)?.is_none() {
        state.optimize(&plan.plan)?.apply(|node| {
            if let LogicalPlan::Filter(filter) = node
                && is_changes(&filter.input)
            {
                let schema = filter.input.schema().as_arrow();
                let conjuncts = split_conjunction(&filter.predicate).into_iter();
                let conjuncts = conjuncts.filter_map(|conjunct| translate(conjunct, schema));
                request.filter = Some(Predicate::And(conjuncts.collect()));
            } else if is_changes(node) {
                columns.retain(|name| node.schema().has_column_with_unqualified_name(name));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    request.columns = Some(columns);
    Ok(())
}

impl Runner {
    async fn next_steps(&mut self) -> Result<Option<Vec<Step>>> {
        let (mut group, mut rows, mut end) = (Vec::new(), 0, None);
        while end.is_none() && rows < GROUP_ROWS {
            match self.events.try_next().await? {
                None => return Ok(None),
                Some(StreamEvent::Checkpoint(checkpoint)) => end = Some(checkpoint),
                Some(StreamEvent::Changes(batch)) => {
                    group.push(numbered(&batch, rows)?);
                    rows += batch.num_rows() as u64;
                }
            }
        }
        let changes = if rows == 0 { Vec::new() } else { self.run(group).await? };
        Ok(Some(changes.into_iter().map(Step::Changes).chain(end.map(Step::Checkpoint)).collect()))
    }

    async fn run(&mut self, group: Vec<RecordBatch>) -> Result<Vec<RecordBatch>> {
        self.state.mark_start_execution();
        let (plan, state, group) = (&self.plan, &self.state, &group);
        // It reads the tables that the query joins.
        let attempt = || async move {
            plan.changes.load(group.clone());
            let physical = state.create_physical_plan(&plan.plan).await.map_err(Failure::from)?;
            Ok(collect(physical, state.task_ctx()).await.map_err(Failure::from)?)
        };
        let mut batches = Vec::new();
        for batch in self.patience.wait_out(attempt).await? {
            // The planner may settle on other types than the query first showed.
            let columns = batch.columns().iter().zip(self.schema.fields());
            let columns = columns.map(|(column, field)| cast(column, field.data_type()));
            let columns = columns.collect::<Result<_, _>>()?;
            batches.push(RecordBatch::try_new(self.schema.clone(), columns)?);
        }
        batches.retain(|batch| batch.num_rows() > 0);
        Ok(batches)
    }
}

fn numbered(changes: &RecordBatch, first: u64) -> Result<RecordBatch> {
    let places = UInt64Array::from_iter_values((first..).take(changes.num_rows()));
    let values = changes.schema_ref().fields().iter().skip(1).map(|field| field.name().as_str());
    let columns = [KIND].into_iter().chain(values).zip(changes.columns().iter().cloned());
    Ok(RecordBatch::try_from_iter(columns.chain([(ORDER, Arc::new(places) as ArrayRef)]))?)
}
