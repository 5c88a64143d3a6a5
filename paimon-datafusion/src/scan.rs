//! The physical operator that reads a planned scan.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{ScalarValue, Statistics, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet,
};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::{StreamExt, TryStreamExt, stream};
use paimon_core::{Scan, ScanRequest, Split};

use crate::external;

/// Reads consecutive splits in each partition, so that partition order is the table's order.
#[derive(Debug)]
pub(crate) struct ScanExec {
    table: String,
    request: ScanRequest,
    scan: Scan,
    partitions: Vec<Range<usize>>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ScanExec {
    pub(crate) fn new(table: &str, request: ScanRequest, scan: Scan, schema: SchemaRef) -> Self {
        let weights: Vec<_> = scan.splits().iter().map(Split::rows).collect();
        let partitions = balanced_ranges(&weights, request.target_splits.unwrap_or(1));
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(partitions.len()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self {
            table: table.to_owned(),
            request,
            scan,
            partitions,
            properties: Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative)),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    fn splits(&self, partition: usize) -> Result<&[Split]> {
        let range = self.partitions.get(partition).ok_or_else(|| {
            internal_datafusion_err!("the scan of {} has no partition {partition}", self.table)
        })?;
        Ok(&self.scan.splits()[range.clone()])
    }
}

/// Cuts items into between one and `count` consecutive ranges of about equal weight.
fn balanced_ranges(weights: &[u64], count: usize) -> Vec<Range<usize>> {
    let mut remaining: u64 = weights.iter().sum();
    let (mut ranges, mut start, mut taken) = (Vec::new(), 0, 0);
    for (index, weight) in weights.iter().enumerate() {
        let open = count.saturating_sub(ranges.len()) as u64;
        if open > 1 && index > start && taken + weight / 2 >= remaining / open {
            ranges.push(start..index);
            (start, remaining, taken) = (index, remaining - taken, 0);
        }
        taken += weight;
    }
    ranges.push(start..weights.len());
    ranges
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let columns = self.request.columns.as_deref().unwrap_or_default().join(", ");
        write!(f, "PaimonScanExec: table={}, columns=[{columns}]", self.table)?;
        if let Some(snapshot) = self.scan.snapshot_id() {
            write!(f, ", snapshot={snapshot}")?;
        }
        if let Some(filter) = &self.request.filter {
            write!(f, ", filter={filter}")?;
        }
        if let Some(limit) = self.request.limit {
            write!(f, ", limit={limit}")?;
        }
        write!(f, ", splits={}", self.scan.splits().len())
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
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let scan = self.scan.clone();
        let mut batches = stream::iter(self.splits(partition)?.to_vec())
            .flat_map(move |split| scan.read(&split))
            .map_err(external);
        let baseline = BaselineMetrics::new(&self.metrics, partition);
        let measured = stream::poll_fn(move |context| {
            let _timer = baseline.elapsed_compute().timer();
            baseline.record_poll(batches.poll_next_unpin(context))
        });
        Ok(Box::pin(cooperative(RecordBatchStreamAdapter::new(self.schema(), measured))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let counts = self.scan.metrics();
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
            let rows: u64 = self.splits(partition)?.iter().map(Split::rows).sum();
            return Ok(Arc::new(unknown.with_num_rows(Precision::Inexact(rows as usize))));
        }
        let known = self.scan.statistics();
        // Under a limit, how many rows come depends on how the scan was split.
        let rows = if known.exact && self.request.limit.is_none() {
            Precision::Exact(known.rows as usize)
        } else {
            Precision::Inexact(known.rows as usize)
        };
        let bytes = Precision::Inexact(known.bytes as usize);
        let mut statistics = unknown.with_num_rows(rows).with_total_byte_size(bytes);
        for (field, column) in self.schema().fields().iter().zip(&mut statistics.column_statistics)
        {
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
