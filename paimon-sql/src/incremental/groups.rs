//! The changes of aggregates, window functions and top rows, which work group by group.
//!
//! A changed group's old rows are recalled. Its new ones follow from those and the change where they
//! can, and are computed from the sources where not.

use std::collections::HashSet;

use datafusion::arrow::array::RecordBatch;

use super::batches::{Changes, Encoder, chosen, conform, in_memory, joined, mask};
use super::fold::fold;
use super::keys::Keys;
use super::narrow::is_laid_out_by;
use super::node::{Node, Op};
use super::step::{Side, Step};
use crate::error::Result;

/// More rows would not fit an operator's memory.
const MOST_REMEMBERED_ROWS: u64 = 1 << 18;

impl Step<'_> {
    pub(super) async fn regroup(&mut self, node: &Node) -> Result<Changes> {
        let changes = self.changes(&node.inputs[0]).await?;
        if changes.is_empty() {
            return Ok(Changes::none(&node.schema));
        }
        let partition = node.partition().unwrap_or_default();
        let keys = Keys::of(&changes.both()?, partition)?;
        if matches!(node.op, Op::Window { .. }) || keys.names() != partition {
            let removed = self.computed(node, Side::Old, &keys).await?;
            return Ok(Changes { removed, added: self.computed(node, Side::New, &keys).await? });
        }
        let removed = self.recall(node, &keys).await?;
        let (sure, unsure) = match &node.op {
            Op::Aggregate(aggregate) => {
                let parts = node.op.over(vec![in_memory(changes.flagged()?)?])?;
                let parts = Changes::of_flagged(&self.collect(&parts).await?, &node.schema)?;
                fold(aggregate, &keys, &removed, &parts, self.memory.is_only_copy())?
            }
            _ => self.new_top(node, &keys, &removed, &changes).await?,
        };
        let added = joined(&[sure, self.computed(node, Side::New, &unsure).await?], &node.schema)?;
        self.memory.of(node).put(node, &keys, &added)?;
        Ok(Changes { removed, added })
    }

    async fn computed(&self, node: &Node, side: Side, keys: &Keys) -> Result<RecordBatch> {
        if keys.is_empty() {
            return Ok(RecordBatch::new_empty(node.schema.clone()));
        }
        self.rows_of(&self.narrowed(node, side, Some(keys)).await?, node).await
    }

    /// The old rows of some groups: from memory, from the table of results, or from the sources.
    async fn recall(&mut self, node: &Node, keys: &Keys) -> Result<RecordBatch> {
        let (known, mut missing) = self.memory.of(node).find(node, keys)?;
        let mut found = vec![known];
        if let Some(stored) = self.stored.filter(|it| it.node_id == node.id && !missing.is_empty())
        {
            let plan = self.exactly(&stored.rows, Side::Old, &missing).await?;
            let rows = self.rows_of(&plan, node).await?;
            let places = missing.rows_in(&rows)?;
            missing =
                missing.only(&mask(places.iter().map(|it| it.is_none() && !stored.is_whole)))?;
            found.push(rows);
        }
        // Where a few groups cost a whole scan, one scan gets them all, if there is more to come.
        let groups = self.memory.of(node);
        if !missing.is_empty()
            && groups.has_been_used
            && !groups.is_too_large
            && !is_laid_out_by(node, &keys.names())
        {
            let all = self.narrowed(node, Side::Old, None).await?;
            let all = self.runner.collect(&all, MOST_REMEMBERED_ROWS).await?;
            let groups = self.memory.of(node);
            groups.is_too_large = all.is_none();
            if let Some(all) = all {
                let all = joined(&all, &node.schema)?;
                groups.is_complete = true;
                groups.put(node, &Keys::of(&all, &keys.names())?, &all)?;
                return keys.select(&all);
            }
        }
        found.push(self.computed(node, Side::Old, &missing).await?);
        joined(&found, &node.schema)
    }

    /// Where no top row has left, the new ones are among the old and those that came. Gives them,
    /// and the other partitions.
    async fn new_top(
        &self,
        node: &Node,
        keys: &Keys,
        old: &RecordBatch,
        changes: &Changes,
    ) -> Result<(RecordBatch, Keys)> {
        let schema = &node.inputs[0].schema;
        let (encoder, old) = (Encoder::new(schema)?, conform(old, schema)?);
        let (removed, held) = (encoder.encode(&changes.removed)?, encoder.encode(&old)?);
        let has_left = {
            let removed = HashSet::<_>::from_iter(&removed);
            mask(held.iter().map(|row| removed.contains(&row)))
        };
        let unsure = Keys::of(&chosen(&old, &has_left)?, &keys.names())?;
        let candidates = joined(&[old, changes.added.clone()], schema)?;
        let is_sure = mask(unsure.find(&candidates)?.iter().map(Option::is_none));
        let plan = node.op.over(vec![in_memory(vec![chosen(&candidates, &is_sure)?])?])?;
        Ok((self.rows_of(&plan, node).await?, unsure))
    }
}
