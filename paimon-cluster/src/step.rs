//! The operator that does Paimon's work on an executor.
//!
//! It is never a leaf. Ballista gives each task its own partition only of leaves that it knows, so
//! tasks come as the rows of an in-memory table.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, Int64Array, LargeBinaryArray, RecordBatch, RecordBatchOptions,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::common::collect;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use paimon_core::cluster::Worker;

use super::failure::for_client;

pub(super) const OWNER: &str = "_PAIMON_OWNER";
/// The number of the row's input partition, and below it [`ROW_BITS`] for its place there.
pub(super) const ORDER: &str = "_PAIMON_ORDER";
const ROW_BITS: u32 = 40;

type Plan = Arc<dyn ExecutionPlan>;
type Batches = BoxStream<'static, Result<RecordBatch>>;

#[derive(Debug, Clone)]
pub(super) enum Step {
    /// Splits into their rows.
    Read,
    /// Buckets into their results.
    Compact,
    /// Adds [`OWNER`] and [`ORDER`] to rows. Its second input has each partition's number.
    Route(Vec<u8>),
    /// Each partition's rows into the result of one part of a write.
    Write(Vec<u8>),
}

#[derive(Debug, Clone)]
pub(super) struct StepExec {
    pub step: Step,
    inputs: Vec<Plan>,
    properties: Arc<PlanProperties>,
    /// Only an executor has one.
    pub worker: Option<Worker>,
}

/// A table with a partition for each list of tasks.
pub(super) fn tasks(partitions: impl Iterator<Item = Vec<Vec<u8>>>) -> Result<Plan> {
    let partitions = partitions.map(|tasks| Ok(vec![as_rows(tasks)?]));
    Ok(MemorySourceConfig::try_new_exec(
        &partitions.collect::<Result<Vec<_>>>()?,
        bytes_schema(),
        None,
    )?)
}

fn bytes_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("bytes", DataType::LargeBinary, false)]))
}

fn as_rows(values: Vec<Vec<u8>>) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new(
        bytes_schema(),
        vec![Arc::new(LargeBinaryArray::from_iter_values(values))],
    )?)
}

async fn tasks_of(input: SendableRecordBatchStream) -> Result<Vec<Vec<u8>>> {
    let batches = collect(input).await?;
    let columns =
        batches.iter().filter_map(|batch| batch.columns().first()?.as_binary_opt::<i64>());
    Ok(columns.flatten().flatten().map(<[u8]>::to_vec).collect())
}

impl StepExec {
    pub(super) fn new(step: Step, inputs: Vec<Plan>, schema: SchemaRef) -> Self {
        let partitions =
            inputs.first().map_or(0, |input| input.output_partitioning().partition_count());
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { step, inputs, properties: Arc::new(properties), worker: None }
    }

    pub(super) fn giving_results(step: Step, input: Plan) -> Plan {
        Arc::new(Self::new(step, vec![input], bytes_schema()))
    }

    pub(super) fn routing(task: Vec<u8>, rows: Plan) -> Result<Plan> {
        let count = rows.output_partitioning().partition_count() as i64;
        let numbers = tasks((0..count).map(|number| vec![number.to_le_bytes().to_vec()]))?;
        let added = [OWNER, ORDER].map(|name| Arc::new(Field::new(name, DataType::Int64, false)));
        let schema = Schema::new([&rows.schema().fields()[..], &added].concat());
        Ok(Arc::new(Self::new(Step::Route(task), vec![rows, numbers], Arc::new(schema))))
    }

    async fn run(self, mut inputs: Vec<SendableRecordBatchStream>) -> Result<Batches> {
        let schema = self.schema();
        let (Some(worker), Some(last)) = (self.worker, inputs.pop()) else {
            return exec_err!("this step runs only on an executor with Paimon's codec");
        };
        match (self.step, inputs.pop()) {
            (Step::Read, None) => Ok(read(worker, tasks_of(last).await?, schema)),
            (Step::Compact, None) => {
                let mut results = Vec::new();
                for task in tasks_of(last).await? {
                    tracing::info!("compacting a bucket");
                    results.push(worker.compact(&task).await.map_err(for_client)?);
                }
                Ok(stream::iter([as_rows(results)]).boxed())
            }
            (Step::Route(task), Some(rows)) => {
                let number = tasks_of(last).await?.pop().and_then(|bytes| bytes.try_into().ok());
                let number =
                    number.ok_or_else(|| exec_datafusion_err!("a partition has no number"))?;
                route(&worker, &task, rows, i64::from_le_bytes(number), schema)
            }
            (Step::Write(task), None) => {
                Ok(stream::iter([as_rows(vec![write(&worker, &task, last).await?])]).boxed())
            }
            _ => exec_err!("a step has the wrong number of inputs"),
        }
    }
}

fn read(worker: Worker, splits: Vec<Vec<u8>>, schema: SchemaRef) -> Batches {
    let open = move |split: Vec<u8>| {
        tracing::info!("reading a split");
        worker.read(&split)
    };
    let relabel = move |batch: paimon_core::Result<RecordBatch>| {
        let (_, columns, rows) = batch.map_err(for_client)?.into_parts();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
    };
    stream::iter(splits).map(open).try_flatten().map(relabel).boxed()
}

fn route(
    worker: &Worker,
    task: &[u8],
    rows: SendableRecordBatchStream,
    number: i64,
    schema: SchemaRef,
) -> Result<Batches> {
    let (part, mut places) = (worker.begin_part(task).map_err(for_client)?, number << ROW_BITS..);
    let extend = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let owners = part.owners(&batch).map_err(for_client)?;
        let order = Vec::from_iter(places.by_ref().take(batch.num_rows()));
        let added = [owners, order].map(|values| Arc::new(Int64Array::from(values)) as ArrayRef);
        Ok(RecordBatch::try_new(schema.clone(), [batch.columns(), &added].concat())?)
    };
    Ok(rows.map(extend).boxed())
}

async fn write(
    worker: &Worker,
    task: &[u8],
    mut rows: SendableRecordBatchStream,
) -> Result<Vec<u8>> {
    let (mut part, mut count) = (worker.begin_part(task).map_err(for_client)?, 0);
    let own = rows.schema().index_of(OWNER).unwrap_or(rows.schema().fields().len());
    while let Some(batch) = rows.try_next().await? {
        if count == 0 {
            tracing::info!("writing a part");
        }
        count += batch.num_rows();
        part.write(batch.project(&Vec::from_iter(0..own))?).await.map_err(for_client)?;
    }
    part.finish().await.map_err(for_client)
}

impl DisplayAs for StepExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for StepExec {
    fn name(&self) -> &str {
        match self.step {
            Step::Read => "PaimonReadExec",
            Step::Compact => "PaimonCompactExec",
            Step::Route(_) => "PaimonRouteExec",
            Step::Write(_) => "PaimonWritePartExec",
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.inputs.len()]
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        let rebuilt = Self::new(self.step.clone(), inputs, self.schema());
        Ok(Arc::new(Self { worker: self.worker.clone(), ..rebuilt }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let inputs = self.inputs.iter().map(|input| input.execute(partition, context.clone()));
        let batches = stream::once(self.clone().run(inputs.collect::<Result<_>>()?)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
