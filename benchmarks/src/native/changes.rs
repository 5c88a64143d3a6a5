//! Commits of generated rows, timed one by one.

use anyhow::Result;
use arrow::array::RecordBatch;
use paimon_core::{Table, WriteMode, block_on};

use super::timed;
use crate::data::{Change, Shape};
use crate::protocol::Answer;
use crate::worker::own_cpu_seconds;

/// Generates each change's rows, untimed, and has `commit` commit them and give the snapshot.
pub(crate) fn time_each(
    shape: Shape,
    changes: &[Change],
    mut commit: impl FnMut(Vec<RecordBatch>) -> Result<Option<i64>>,
) -> Result<Answer> {
    let mut answer = Answer::default();
    for change in changes {
        let batches = change.batches(shape)?;
        let before = own_cpu_seconds();
        let (snapshot, time) = timed(|| commit(batches))?;
        if let (Some(before), Some(after)) = (before, own_cpu_seconds()) {
            *answer.cpu_seconds.get_or_insert_default() += after - before;
        }
        answer.seconds.extend(time.seconds);
        answer.last_snapshot = snapshot;
    }
    Ok(answer)
}

pub(super) fn write(table: &Table, batches: Vec<RecordBatch>) -> Result<Option<i64>> {
    block_on(async {
        let mut write = table.begin_write(WriteMode::Append).await?;
        for batch in batches {
            write.write(batch).await?;
        }
        Ok(write.commit().await?.snapshot_id)
    })
}
