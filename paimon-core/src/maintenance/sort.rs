//! Sort compaction: rewrites each partition in the order of some columns, within the write buffer.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use futures::TryStreamExt;

use super::curve::{Curve, CurveKeys};
use super::rearrange::Rearrangement;
use crate::error::{Error, Result};
use crate::merge::gather;
use crate::merge::kernels::{group_by_key, sort_spans};
use crate::metadata::{BucketMode, Context, Selection};
use crate::read::{Section, SectionReader};
use crate::storage::{SpillFile, Spilled};
use crate::types::columns::Batch;
use crate::write::write_projection;

const SAMPLE_ROWS: u64 = 1 << 16;
/// A spilled run is read back this many rows at a time.
const PIECE_ROWS: usize = 4096;

/// An append table gets files in that order. With dynamic buckets, buckets fill in that order.
pub(crate) async fn sort(
    context: &Arc<Context>,
    partitions: Selection,
    curve: Curve,
    names: &[&str],
) -> Result<()> {
    if !matches!(context.layout.mode, BucketMode::Unaware | BucketMode::Dynamic) {
        return Err(Error::invalid(
            "sort compaction needs 'bucket' = '-1', and any primary key must hold the partition columns",
        ));
    }
    let columns = context.schema.indices_of(names)?;
    if let Some(field) =
        columns.iter().map(|c| &context.schema.fields[*c]).find(|f| f.kind().is_nested())
    {
        return Err(Error::invalid(format!(
            "column `{}` of type {} has no order",
            field.name,
            field.kind()
        )));
    }
    let projection = write_projection(context);
    let mut job = Rearrangement::begin(context, partitions).await?;
    job.writer.budget /= 2;
    for sections in job.sections.clone() {
        let Some(sample) = sample(context, &sections, &columns).await? else { continue };
        let curve = CurveKeys::new(curve, &sample)?;
        let mut sorter = Sorter { budget: job.writer.budget / 2, ..Sorter::default() };
        let mut batches = job.read(sections);
        while let Some(mut batch) = batches.try_next().await? {
            batch.columns.insert(0, curve.keys(&projection.select(&batch, &columns)?)?);
            sorter.add(batch)?;
        }
        sorter.end_run(false)?;
        while let Some(mut batch) = sorter.next()? {
            batch.columns.remove(0);
            job.writer.write(batch).await?;
        }
    }
    job.commit().await
}

/// Evenly spaced rows of some columns; `None` if there are no rows.
async fn sample(
    context: &Arc<Context>,
    sections: &[Section],
    columns: &[usize],
) -> Result<Option<Vec<ArrayRef>>> {
    let rows: u64 =
        sections.iter().flat_map(|section| &section.files).map(|file| file.meta.rows).sum();
    // Odd, so that it does not fall in step with values that repeat.
    let stride = (rows / SAMPLE_ROWS) as usize | 1;
    let mut batches = Arc::new(SectionReader::new(context, columns)).read(sections.to_vec());
    let mut sample = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        sample.push(batch.take((0..batch.rows as u32).step_by(stride).collect())?.detached());
    }
    Ok((!sample.is_empty())
        .then(|| Batch::concat(&sample))
        .transpose()?
        .map(|sample| sample.columns))
}

/// An external merge sort by the first column, which is binary.
#[derive(Default)]
struct Sorter {
    budget: usize,
    unsorted: Vec<Batch>,
    unsorted_bytes: usize,
    spill: Option<SpillFile>,
    /// Each run's next rows, and those after them.
    runs: Vec<(Batch, VecDeque<Spilled>)>,
}

impl Sorter {
    fn add(&mut self, batch: Batch) -> Result<()> {
        self.unsorted_bytes += batch.footprint();
        self.unsorted.push(batch);
        if self.unsorted_bytes >= self.budget { self.end_run(true) } else { Ok(()) }
    }

    fn end_run(&mut self, spills: bool) -> Result<()> {
        self.unsorted_bytes = 0;
        let rows = Batch::concat(&std::mem::take(&mut self.unsorted))?;
        if rows.rows == 0 {
            return Ok(());
        }
        let (mut order, all) = (Vec::from_iter(0..rows.rows as u32), 0..rows.rows);
        sort_spans(&rows.columns[..1], &mut order, &[all])?;
        if !spills {
            self.runs.push((rows.take(order)?, VecDeque::new()));
            return Ok(());
        }
        let spill = self.spill.take().map_or_else(SpillFile::new, Ok)?;
        let pieces = order.chunks(PIECE_ROWS).map(|piece| spill.append(rows.take(piece.to_vec())?));
        self.runs.push((Batch::default(), pieces.collect::<Result<_>>()?));
        self.spill = Some(spill);
        Ok(())
    }

    /// The rows up to the least key beyond which some run has rows on disk.
    fn next(&mut self) -> Result<Option<Batch>> {
        for (head, rest) in self.runs.iter_mut().filter(|(head, _)| head.rows == 0) {
            *head = rest.pop_front().map(|piece| piece.load()).transpose()?.unwrap_or_default();
        }
        self.runs.retain(|(head, _)| head.rows > 0);
        let key = |head: &Batch, row: usize| head.columns[0].as_binary_view().value(row).to_vec();
        let unfinished = self.runs.iter().filter(|(_, rest)| !rest.is_empty());
        let bound = unfinished.map(|(head, _)| key(head, head.rows - 1)).min();
        let mut parts = Vec::new();
        for (head, _) in &mut self.runs {
            let keys = head.columns[0].as_binary_view().bytes_iter();
            let rows =
                keys.take_while(|key| bound.as_deref().is_none_or(|bound| *key <= bound)).count();
            parts.push(head.slice(0, rows));
            *head = head.slice(rows, head.rows - rows);
        }
        if parts.len() <= 1 {
            return Ok(parts.pop());
        }
        let keys: Vec<&[ArrayRef]> = parts.iter().map(|part| &part.columns[..1]).collect();
        gather(&parts, &group_by_key(&keys)?.rows, parts[0].columns.len()).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::BinaryViewArray;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn spilled_runs_come_back_in_order() {
        let mut random = StdRng::seed_from_u64(3);
        let mut keys: Vec<[u8; 2]> = (0..30_000).map(|_| random.random()).collect();
        let mut sorter = Sorter { budget: 150_000, ..Sorter::default() };
        for chunk in keys.chunks(700) {
            let column = Arc::new(BinaryViewArray::from_iter_values(chunk));
            sorter.add(Batch::new(vec![column], chunk.len())).unwrap();
        }
        sorter.end_run(false).unwrap();
        assert!(sorter.runs.len() > 2);
        let mut sorted = Vec::new();
        while let Some(batch) = sorter.next().unwrap() {
            sorted.extend(batch.columns[0].as_binary_view().bytes_iter().map(<[u8]>::to_vec));
        }
        keys.sort();
        assert_eq!(sorted, keys);
    }
}
