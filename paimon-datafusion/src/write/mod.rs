//! Feeds a query's rows to a write of core.

mod exec;
mod input;
mod strict;

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use futures::TryStreamExt;
use paimon_core::{Fit, Table, Write, WriteMode};

use crate::external;
pub(crate) use exec::WriteExec;
pub use exec::WriteTarget;
pub(crate) use input::OrderedInput;
pub use strict::StrictInsert;
pub(crate) use strict::without_lossy_casts;

/// Below this, a write would do little but flush.
const SMALLEST_BUFFER: usize = 1 << 20;

/// Starts a write that takes values by SQL's rule of assignment.
pub async fn begin_insert(table: &Table, mode: WriteMode) -> paimon_core::Result<Write> {
    let mut write = table.begin_write(mode).await?;
    write.set_fit(Fit::Assignment);
    Ok(write)
}

/// Writes all of `input` and commits, or commits nothing. Returns the number of rows.
pub(crate) async fn write_all(
    mut write: Write,
    input: &OrderedInput,
    context: &Arc<TaskContext>,
) -> Result<u64> {
    let _buffer = reserve_buffer(&mut write, context)?;
    match feed(&mut write, input, context).await {
        Ok(rows) => write.commit().await.map(|_| rows).map_err(external),
        Err(error) => {
            abandon(write).await;
            Err(error)
        }
    }
}

/// Aborts a write whose failure is reported already.
pub async fn abandon(write: Write) {
    if let Err(failure) = write.abort().await {
        tracing::warn!("files of a failed write were left behind: {failure}");
    }
}

async fn feed(write: &mut Write, input: &OrderedInput, context: &Arc<TaskContext>) -> Result<u64> {
    let mut batches = input.execute(context)?;
    let mut rows = 0;
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows() as u64;
        write.write(batch).await.map_err(external)?;
    }
    Ok(rows)
}

/// Gives the write as much of its buffer as the pool grants, leaving half of it for the query.
pub fn reserve_buffer(write: &mut Write, context: &TaskContext) -> Result<MemoryReservation> {
    let (wanted, pool) = (write.buffer_size(), context.memory_pool());
    let reservation = MemoryConsumer::new("Paimon write buffer").register(pool);
    let mut size = match pool.memory_limit() {
        MemoryLimit::Finite(limit) => wanted.min((limit / 2).max(SMALLEST_BUFFER)),
        _ => wanted,
    };
    loop {
        match reservation.try_grow(size) {
            Ok(()) => {
                write.set_buffer_size(size);
                return Ok(reservation);
            }
            Err(error) if size <= SMALLEST_BUFFER => return Err(error),
            Err(_) => size = (size / 2).max(SMALLEST_BUFFER),
        }
    }
}
