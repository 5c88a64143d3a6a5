//! The source that Polars calls when a frame is collected.

use std::any::Any;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::sync_channel;
use std::thread;

use arrow::array::RecordBatch;
use paimon_core::{Predicate, Scan, ScanRequest, Table, block_on};
use polars::prelude::{
    AnonymousScan, AnonymousScanArgs, DataFrame, Expr, IntoLazy, PolarsResult, SchemaRef,
};

use crate::ffi::to_frame;
use crate::{filter, to_polars_error};

pub(crate) struct TableScan {
    table: Table,
}

impl TableScan {
    pub(crate) fn new(table: Table) -> Self {
        Self { table }
    }
}

impl AnonymousScan for TableScan {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn schema(&self, _: Option<usize>) -> PolarsResult<SchemaRef> {
        Ok(to_frame(&RecordBatch::new_empty(self.table.schema().to_arrow()))?.schema().clone())
    }

    fn allows_predicate_pushdown(&self) -> bool {
        true
    }

    fn allows_projection_pushdown(&self) -> bool {
        true
    }

    fn scan(&self, args: AnonymousScanArgs) -> PolarsResult<DataFrame> {
        let conjuncts = args.predicate.as_ref().map(filter::conjuncts).unwrap_or_default();
        let mut request = ScanRequest::default();
        request.columns =
            args.with_columns.map(|names| names.iter().map(ToString::to_string).collect());

        // Polars means its row limit to come before its predicate; core's comes after.
        if let Some(limit) = args.n_rows {
            request.limit = Some(limit);
            let scan = block_on(self.table.scan(request)).map_err(to_polars_error)?;
            let batches = block_on(scan.collect()).map_err(to_polars_error)?;
            return keep(stack(&scan, batches.iter().map(to_frame))?, &conjuncts);
        }

        let (mut pushed, mut kept) = (Vec::new(), Vec::new());
        for conjunct in conjuncts {
            match filter::translate(conjunct, &args.schema) {
                Some(predicate) => pushed.push(predicate),
                None => kept.push(conjunct),
            }
        }
        request.filter = (!pushed.is_empty()).then_some(Predicate::And(pushed));
        let scan = block_on(self.table.scan(request)).map_err(to_polars_error)?;
        let frames = map_batches(&scan, |batch| keep(to_frame(batch)?, &kept))?;
        stack(&scan, frames.into_iter().map(Ok))
    }
}

fn keep(frame: DataFrame, conjuncts: &[&Expr]) -> PolarsResult<DataFrame> {
    match conjuncts.iter().copied().cloned().reduce(Expr::and) {
        Some(predicate) => frame.lazy().filter(predicate).collect(),
        None => Ok(frame),
    }
}

fn stack(
    scan: &Scan,
    frames: impl Iterator<Item = PolarsResult<DataFrame>>,
) -> PolarsResult<DataFrame> {
    let mut stacked = to_frame(&RecordBatch::new_empty(scan.schema()))?;
    for frame in frames {
        stacked.vstack_mut_owned(frame?)?;
    }
    Ok(stacked)
}

/// Reads the splits in parallel and converts each batch as it arrives, so that rows which `convert`
/// drops never pile up. The frames are in split order.
///
/// `convert` stays on the calling thread. That may be one of Polars' pool, and a reader that waited
/// for the pool while the pool waited for it would never finish.
fn map_batches(
    scan: &Scan,
    convert: impl Fn(&RecordBatch) -> PolarsResult<DataFrame>,
) -> PolarsResult<Vec<DataFrame>> {
    let splits = scan.splits();
    let readers = thread::available_parallelism().map_or(1, NonZero::get).min(splits.len());
    let next_split = &AtomicUsize::new(0);
    thread::scope(|scope| {
        let (sender, receiver) = sync_channel(4 * readers);
        for _ in 0..readers {
            let sender = sender.clone();
            thread::Builder::new().name("paimon-scan".into()).spawn_scoped(scope, move || {
                loop {
                    let index = next_split.fetch_add(1, Ordering::Relaxed);
                    let Some(split) = splits.get(index) else { return };
                    if scan.read_blocking(split).any(|batch| sender.send((index, batch)).is_err()) {
                        return;
                    }
                }
            })?;
        }
        drop(sender);
        let mut frames = vec![Vec::new(); splits.len()];
        for (index, batch) in receiver {
            frames[index].push(convert(&batch.map_err(to_polars_error)?)?);
        }
        Ok(frames.into_iter().flatten().collect())
    })
}
