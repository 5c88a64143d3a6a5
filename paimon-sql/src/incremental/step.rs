//! Computes how each node's rows change between two versions of the sources.

use std::collections::HashMap;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::datatypes::Int8Type;
use datafusion::logical_expr::{JoinType, LogicalPlan};
use futures::future::BoxFuture;
use paimon_core::{Mark, RowKind};

use super::batches::{Changes, batch_of, flagged, in_memory, joined};
use super::keys::Keys;
use super::memory::Memory;
use super::node::{Join, Node, Op};
use super::runner::Runner;
use super::stored::Stored;
use crate::error::{Failure, Result};

/// Why a step gives up.
pub(super) const TOO_MUCH: &str = "so much has changed that this is cheaper";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Old,
    New,
}

/// What happens to the sources in one step.
#[derive(Default)]
pub(crate) struct Span {
    /// For each side, the mark of each source.
    pub(super) marks: [Vec<Mark>; 2],
    /// By node, the differences of the scans that may have any.
    pub(super) scans: HashMap<usize, paimon_core::Scan>,
    pub(super) generated: Option<RecordBatch>,
}

impl Span {
    pub(crate) fn is_empty(&self) -> bool {
        self.scans.is_empty() && self.generated.is_none()
    }

    /// About how many rows it takes to read the differences.
    pub(super) fn rows(&self) -> u64 {
        self.scans.values().map(|scan| scan.statistics().rows).sum()
    }

    pub(super) fn changes(&self, node: &Node) -> bool {
        self.scans.contains_key(&node.id)
            || matches!(node.op, Op::Generated(_))
            || node.inputs.iter().any(|input| self.changes(input))
    }
}

pub(super) struct Step<'a> {
    pub runner: &'a Runner,
    pub span: &'a Span,
    pub stored: Option<&'a Stored>,
    pub memory: &'a mut Memory,
    /// It gives up on a result with more rows.
    pub most_rows: u64,
    /// By node. A full join asks twice for its inputs' changes.
    pub known: HashMap<usize, Changes>,
}

impl Step<'_> {
    /// Those that are left once equal rows have cancelled.
    pub(super) async fn changes(&mut self, node: &Node) -> Result<Changes> {
        self.true_rows(node).await?.net()
    }

    /// Changes in which a row may both go and come, but each was in the node at some time.
    fn true_rows<'s>(&'s mut self, node: &'s Node) -> BoxFuture<'s, Result<Changes>> {
        Box::pin(async move {
            if let Some(known) = self.known.get(&node.id) {
                return Ok(known.clone());
            }
            let changes = match &node.op {
                _ if !self.span.changes(node) => Changes::none(&node.schema),
                Op::Scan(_) | Op::Generated(_) => {
                    Changes::of_flagged(&self.read(node).await?, &node.schema)?
                }
                Op::Join(join) => self.join(node, join).await?,
                Op::Aggregate(_) | Op::Window { .. } | Op::Top(_) => self.regroup(node).await?,
                _ => {
                    let plan = self.flagged(node).await?;
                    Changes::of_flagged(&self.collect(&plan).await?, &node.schema)?
                }
            };
            self.known.insert(node.id, changes.clone());
            Ok(changes)
        })
    }

    /// A plan of the changes. Operators that go row by row need nothing else, and share one plan.
    fn flagged<'s>(&'s mut self, node: &'s Node) -> BoxFuture<'s, Result<LogicalPlan>> {
        Box::pin(async move {
            let span = self.span;
            match node.op {
                Op::Scan(_) | Op::Generated(_) => in_memory(self.read(node).await?),
                Op::Project(_) | Op::Filter(_) | Op::Unnest(..) | Op::Union => {
                    let mut inputs = Vec::new();
                    for input in &node.inputs {
                        if span.changes(input) {
                            inputs.push(self.flagged(input).await?);
                        }
                    }
                    node.op.over(inputs)
                }
                _ => in_memory(self.true_rows(node).await?.flagged()?),
            }
        })
    }

    /// A leaf's changes, in at least one batch.
    async fn read(&self, node: &Node) -> Result<Vec<RecordBatch>> {
        let mut parts = Changes::none(&node.schema).flagged()?;
        if let (Op::Generated(columns), Some(rows)) = (&node.op, &self.span.generated) {
            let columns = columns.iter().map(|at| rows.column(*at).clone()).collect();
            let added = batch_of(&node.schema, columns, rows.num_rows())?;
            return Changes { added, ..Changes::none(&node.schema) }.flagged();
        }
        let Some(scan) = self.span.scans.get(&node.id) else { return Ok(parts) };
        for batch in scan.collect().await? {
            let Some((kinds, columns)) = batch.columns().split_last() else { continue };
            let is_added = BooleanArray::from_unary(kinds.as_primitive::<Int8Type>(), |kind| {
                kind == RowKind::Insert as i8 || kind == RowKind::UpdateAfter as i8
            });
            let rows = batch_of(&node.schema, columns.to_vec(), batch.num_rows())?;
            parts.push(flagged(&rows, is_added)?);
        }
        Ok(parts)
    }

    /// The left side's changes against the new right rows, and then the right side's changes
    /// against the old left rows.
    async fn join(&mut self, node: &Node, join: &Join) -> Result<Changes> {
        let (left, right) = (&*node.inputs[0], &*node.inputs[1]);
        let (of_left, of_right) = (self.changes(left).await?, self.changes(right).await?);
        let mut parts = Vec::new();
        if !of_left.is_empty() {
            let keys = join.right_keys(&of_left.both()?)?;
            let matches = self.narrowed(right, Side::New, Some(&keys)).await?;
            parts = self.collect(&join.over(in_memory(of_left.flagged()?)?, matches)?).await?;
        }
        if !of_right.is_empty() {
            let changed = of_right.both()?;
            let matches = self.narrowed(left, Side::Old, Some(&join.left_keys(&changed)?)).await?;
            if join.kind == JoinType::Inner {
                let pairs = join.over(matches, in_memory(of_right.flagged()?)?)?;
                parts.extend(self.collect(&pairs).await?);
            } else {
                // Whether a row has any match depends on all of them, so it is joined before and after.
                let semi = Join { kind: JoinType::LeftSemi, ..join.clone() };
                let touched = semi.over(matches, in_memory(vec![changed])?)?;
                let touched = self.rows_of(&touched, left).await?;
                let keys = join.right_keys(&touched)?;
                let removed = self.joined_at(Side::Old, node, &touched, &keys).await?;
                let added = self.joined_at(Side::New, node, &touched, &keys).await?;
                parts.extend(Changes { removed, added }.flagged()?);
            }
        }
        let changes = Changes::of_flagged(&parts, &node.schema)?;
        // Where both sides have changed, an old row has met a new one, and that pair must cancel.
        if of_left.is_empty() || of_right.is_empty() { Ok(changes) } else { changes.net() }
    }

    async fn joined_at(
        &self,
        side: Side,
        node: &Node,
        left: &RecordBatch,
        keys: &Keys,
    ) -> Result<RecordBatch> {
        let right = self.narrowed(&node.inputs[1], side, Some(keys)).await?;
        self.rows_of(&node.op.over(vec![in_memory(vec![left.clone()])?, right])?, node).await
    }

    pub(super) async fn collect(&self, plan: &LogicalPlan) -> Result<Vec<RecordBatch>> {
        self.runner.collect(plan, self.most_rows).await?.ok_or_else(|| Failure::invalid(TOO_MUCH))
    }

    /// The result of a plan that has the columns of `node`.
    pub(super) async fn rows_of(&self, plan: &LogicalPlan, node: &Node) -> Result<RecordBatch> {
        joined(&self.collect(plan).await?, &node.schema)
    }
}
