//! What a scan reads, and how it is planned again once a join has listed its keys.

use std::ops::Range;
use std::sync::Arc;

use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use paimon_core::{EditedRows, Predicate, Scan, ScanRequest, Split, Table};

use super::join_keys::JoinKeys;
use crate::external;

/// So many keys are looked up in a table of any size.
const FEW_KEYS: usize = 256;
/// With a key for so many rows, a list still skips pages.
const ROWS_PER_KEY: u64 = 1024;

#[derive(Debug, Clone)]
pub(crate) struct Source {
    pub(crate) table: Table,
    /// Stands in for the table in `UPDATE`, `DELETE` and `MERGE`.
    pub(crate) edited: Option<EditedRows>,
}

/// A scan with consecutive splits for each partition, so that partition order is the table's order.
#[derive(Debug, Clone)]
pub(super) struct Planned {
    pub scan: Scan,
    pub partitions: Vec<Range<usize>>,
}

impl Source {
    pub(super) async fn plan(&self, request: ScanRequest, partitions: usize) -> Result<Planned> {
        let scan = match &self.edited {
            Some(rows) => rows.scan(request).await,
            None => self.table.scan(request).await,
        };
        let scan = scan.map_err(external)?;
        let weights: Vec<_> = scan.splits().iter().map(Split::rows).collect();
        Ok(Planned { partitions: balanced_ranges(&weights, partitions), scan })
    }

    /// Whether a list of values for this column is likely to spare whole files or pages.
    pub(super) fn is_laid_out_by(&self, column: &str) -> bool {
        let schema = self.table.schema();
        let leading = schema.primary_keys.iter().find(|key| !schema.partition_keys.contains(key));
        self.edited.is_some() || schema.partition_keys.iter().chain(leading).any(|c| c == column)
    }

    /// The `whole` scan, less the rows that the joins above it are known not to want.
    pub(super) async fn narrow(
        &self,
        mut request: ScanRequest,
        whole: &Planned,
        joins: &[Arc<dyn PhysicalExpr>],
    ) -> Result<Planned> {
        let rows = whole.scan.statistics().rows;
        let keys = JoinKeys {
            schema: &whole.scan.schema(),
            longest_list: FEW_KEYS.max((rows / ROWS_PER_KEY) as usize),
        };
        let mut conjuncts = Vec::new();
        for filter in joins.iter().filter_map(|f| f.downcast_ref::<DynamicFilterPhysicalExpr>()) {
            conjuncts.extend(keys.implied_by(&filter.current()?));
        }
        if conjuncts.is_empty() {
            return Ok(whole.clone());
        }
        conjuncts.extend(request.filter.take());
        request.filter = Some(Predicate::And(conjuncts));
        let narrowed = self.plan(request, whole.partitions.len()).await?;
        if let Some(rows) = &self.edited {
            rows.withdraw(&whole.scan);
        }
        Ok(narrowed)
    }
}

impl Planned {
    pub(super) fn splits(&self, partition: usize) -> &[Split] {
        self.partitions.get(partition).map_or(&[], |range| &self.scan.splits()[range.clone()])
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
