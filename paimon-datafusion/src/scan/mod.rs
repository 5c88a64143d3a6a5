//! The physical operator that reads a planned scan.

mod join_keys;
mod planning;
mod source;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{ScalarValue, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation,
};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet,
};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use paimon_core::cluster::split_task;
use paimon_core::{ScanRequest, Split};
use tokio::sync::OnceCell;

use crate::external;
use planning::Planning;
use source::Planned;
pub(crate) use source::Source;

/// What DataFusion assumes of a filter that it applies itself.
const ROWS_PER_MATCH: u64 = 5;
/// The bytes assumed for a value of a type that has no fixed width.
const USUAL_WIDTH: usize = 32;

/// Reads the splits of one scan.
#[derive(Debug, Clone)]
pub struct ScanExec {
    source: Source,
    planning: Arc<Planning>,
    request: ScanRequest,
    whole: Planned,
    /// What the joins above will know of the keys by the time they ask for rows.
    joins: Vec<Arc<dyn PhysicalExpr>>,
    narrowed: Arc<OnceCell<Planned>>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ScanExec {
    pub(crate) async fn plan(
        mut source: Source,
        session: &dyn Session,
        request: ScanRequest,
        schema: SchemaRef,
    ) -> Result<Self> {
        let planning = Planning::of(session);
        if source.table.pins().is_none() {
            source.table = source.table.with_pins(&planning.pins).map_err(external)?;
        }
        let whole = source.plan(request.clone(), request.target_splits.unwrap_or(1)).await?;
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(whole.partitions.len()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Self {
            source,
            planning,
            request,
            whole,
            joins: Vec::new(),
            narrowed: Arc::default(),
            properties: Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative)),
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }

    fn with_joins(&self, joins: Vec<Arc<dyn PhysicalExpr>>) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self { joins, narrowed: Arc::default(), ..self.clone() })
    }

    /// The first partition that is asked for rows decides for all.
    async fn read(self, partition: usize) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let narrow = || self.source.narrow(self.request.clone(), &self.whole, &self.joins);
        let planned = self.narrowed.get_or_try_init(narrow).await?;
        let (scan, splits) = (planned.scan.clone(), planned.splits(partition).to_vec());
        Ok(stream::iter(splits).flat_map(move |split| scan.read(&split)).map_err(external))
    }
}

impl ScanExec {
    /// Whether it has splits that another process can read.
    pub fn is_portable(&self) -> bool {
        let scan = &self.whole.scan;
        scan.splits().first().is_some_and(|split| !matches!(split_task(scan, split), Ok(None)))
    }

    /// Each partition's splits as tasks. `None` if only this process can read them.
    pub fn tasks(&self) -> Result<Option<Vec<Vec<Vec<u8>>>>> {
        let task = |split| split_task(&self.whole.scan, split).map_err(external);
        let partition = |number| self.whole.splits(number).iter().map(task).collect();
        (0..self.whole.partitions.len())
            .map(partition)
            .collect::<Result<Vec<Option<_>>>>()
            .map(Option::from_iter)
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let columns = self.request.columns.as_deref().unwrap_or_default().join(", ");
        write!(f, "PaimonScanExec: table={}, columns=[{columns}]", self.source.table.name())?;
        if let Some(snapshot) = self.whole.scan.snapshot_id() {
            write!(f, ", snapshot={snapshot}")?;
        }
        if let Some(filter) = &self.request.filter {
            write!(f, ", filter={filter}")?;
        }
        if let Some(limit) = self.request.limit {
            write!(f, ", limit={limit}")?;
        }
        if !self.joins.is_empty() {
            let columns = self.joins.iter().flat_map(collect_columns);
            let columns: BTreeSet<_> = columns.map(|column| column.name().to_owned()).collect();
            write!(f, ", lookup=[{}]", Vec::from_iter(columns).join(", "))?;
        }
        write!(f, ", splits={}", self.whole.scan.splits().len())
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "PaimonScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.joins.iter().apply_until_stop(visit)
    }

    /// The check of a finished plan asks this, also through the FFI, and nothing does before it.
    fn dynamic_expressions_produced(&self) -> Vec<Arc<dyn PhysicalExpr>> {
        self.planning.end();
        Vec::new()
    }

    /// Takes note of a join's filter on the table's keys, and leaves the join to apply it.
    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let is_useful = |filter: &&Arc<dyn PhysicalExpr>| {
            filter.is::<DynamicFilterPhysicalExpr>()
                && self.request.limit.is_none()
                && collect_columns(filter).iter().any(|c| self.source.is_laid_out_by(c.name()))
        };
        let useful = offered.parent_filters.iter().map(|offer| &offer.filter).filter(is_useful);
        let joins: Vec<_> = self.joins.iter().chain(useful).cloned().collect();
        let verdict = FilterPushdownPropagation::all_unsupported(offered);
        Ok(match joins.len() > self.joins.len() {
            true => verdict.with_updated_node(self.with_joins(joins)),
            false => verdict,
        })
    }

    /// Each round of a recursive query has other keys.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self.with_joins(Vec::new()))
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        // A caller may run a provider's scan with no plan around it.
        self.planning.end();
        let mut batches = stream::once(self.clone().read(partition)).try_flatten().boxed();
        let baseline = BaselineMetrics::new(&self.metrics, partition);
        let measured = stream::poll_fn(move |context| {
            let _timer = baseline.elapsed_compute().timer();
            baseline.record_poll(batches.poll_next_unpin(context))
        });
        Ok(Box::pin(cooperative(RecordBatchStreamAdapter::new(self.schema(), measured))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let counts = self.narrowed.get().unwrap_or(&self.whole).scan.metrics();
        let all = ExecutionPlanMetricsSet::new();
        for (name, count) in [
            ("files_read", counts.files_read),
            ("files_skipped", counts.files_skipped),
            ("rows_read", counts.rows_read),
            ("rows_skipped", counts.rows_skipped),
            ("bytes_read", counts.bytes_read),
        ] {
            MetricBuilder::new(&all).global_counter(name).add(count as usize);
        }
        self.metrics.clone_inner().iter().for_each(|metric| all.register(metric.clone()));
        Some(all.clone_inner())
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let unknown = Statistics::new_unknown(&self.schema());
        if let Some(partition) = args.partition() {
            let rows: u64 = self.whole.splits(partition).iter().map(Split::rows).sum();
            return Ok(Arc::new(unknown.with_num_rows(Precision::Inexact(rows as usize))));
        }
        let known = self.whole.scan.statistics();
        let is_thinned = self.request.filter.is_some() && !known.exact;
        let count = known.rows.div_ceil(if is_thinned { ROWS_PER_MATCH } else { 1 }) as usize;
        // Under a limit, how many rows come depends on how the scan was split.
        let rows = if known.exact && self.request.limit.is_none() {
            Precision::Exact(count)
        } else {
            Precision::Inexact(count)
        };
        let width = |field: &FieldRef| field.data_type().primitive_width().unwrap_or(USUAL_WIDTH);
        let row_bytes: usize = self.schema().fields().iter().map(width).sum();
        let bytes = Precision::Inexact(count.saturating_mul(row_bytes));
        let mut statistics = unknown.with_num_rows(rows).with_total_byte_size(bytes);
        for (field, column) in self.schema().fields().iter().zip(&mut statistics.column_statistics)
        {
            if let Some(distinct) = known.distinct.get(field.name()) {
                column.distinct_count = Precision::Inexact(known.rows.min(*distinct) as usize);
            }
            let Some(bounds) = known.bounds.get(field.name()) else { continue };
            let min = ScalarValue::try_from_array(&bounds.min, 0)?;
            let max = ScalarValue::try_from_array(&bounds.max, 0)?;
            // DataFusion takes a column whose bounds are equal for a constant, nulls or not.
            if min != max || !bounds.has_nulls {
                (column.min_value, column.max_value) =
                    (Precision::Exact(min), Precision::Exact(max));
            }
        }
        Ok(Arc::new(statistics))
    }
}
