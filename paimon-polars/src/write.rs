//! Feeds a frame to a write of core.

use paimon_core::{CommitSummary, TableAddress, Write, WriteRequest, block_on};
use polars::prelude::{DataFrame, PolarsResult};

use crate::ffi::to_batch;
use crate::to_polars_error;

/// Bounds the copies that joining chunks and converting types make.
const BATCH_ROWS: usize = 1 << 16;

pub(crate) fn write_frame(
    address: &TableAddress,
    frame: &DataFrame,
    request: WriteRequest,
) -> PolarsResult<CommitSummary> {
    let columns = to_batch(&frame.clear())?.schema();
    let mut write = block_on(address.begin_write(&columns, request)).map_err(to_polars_error)?;
    match feed(&mut write, frame) {
        Ok(()) => block_on(write.commit()).map_err(to_polars_error),
        Err(error) => {
            // Files that cannot be deleted are harmless orphans, and the first error matters more.
            let _ = block_on(write.abort());
            Err(error)
        }
    }
}

fn feed(write: &mut Write, frame: &DataFrame) -> PolarsResult<()> {
    (0..frame.height()).step_by(BATCH_ROWS).try_for_each(|start| {
        let batch = to_batch(&frame.slice(start as i64, BATCH_ROWS))?;
        block_on(write.write(batch)).map_err(to_polars_error)
    })
}
