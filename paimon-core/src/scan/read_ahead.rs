//! One stream for a whole scan, fed by all cores.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::Scan;
use crate::error::Result;
use crate::runtime::{Task, cores, on_cpu};

/// How much of one split may wait for its turn.
const LANE_BYTES: u32 = 96 << 20;
const MOST_LANES: usize = 32;

impl Scan {
    /// The batches of [`Scan::collect`], with only a few splits' worth in memory at a time.
    ///
    /// A split that is read ahead pauses at about 100 MB, so smaller splits keep more cores busy.
    pub fn stream(&self) -> BoxStream<'static, Result<RecordBatch>> {
        let state = ReadAhead {
            scan: self.clone(),
            started: 0,
            lanes: VecDeque::new(),
            rows_left: self.limit.unwrap_or(usize::MAX),
        };
        futures::stream::try_unfold(state, |mut state| async move {
            Ok(state.next().await?.map(|batch| (batch, state)))
        })
        .boxed()
    }
}

struct ReadAhead {
    scan: Scan,
    started: usize,
    lanes: VecDeque<Lane>,
    rows_left: usize,
}

/// A split that is being read.
struct Lane {
    batches: mpsc::UnboundedReceiver<(RecordBatch, Option<OwnedSemaphorePermit>)>,
    reader: Task<()>,
}

impl ReadAhead {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while self.rows_left > 0 {
            // One split often meets a limit, so the others start only once it has not.
            let is_probing = self.scan.limit.is_some() && self.started <= self.lanes.len();
            let width = if is_probing { 1 } else { (cores() * 2).min(MOST_LANES) };
            while self.lanes.len() < width && self.started < self.scan.splits.len() {
                self.lanes.push_back(Lane::start(self.scan.read(&self.scan.splits[self.started])));
                self.started += 1;
            }
            let Some(lane) = self.lanes.front_mut() else { break };
            if let Some((batch, _)) = lane.batches.recv().await {
                let rows = batch.num_rows().min(self.rows_left);
                self.rows_left -= rows;
                return Ok(Some(batch.slice(0, rows)));
            }
            (&mut lane.reader).await?;
            self.lanes.pop_front();
        }
        Ok(None)
    }
}

impl Lane {
    fn start(mut split: BoxStream<'static, Result<RecordBatch>>) -> Self {
        let (sender, batches) = mpsc::unbounded_channel();
        let reader = on_cpu(async move {
            let room = Arc::new(Semaphore::new(LANE_BYTES as usize));
            while let Some(batch) = split.try_next().await? {
                let bytes = batch.get_array_memory_size().min(LANE_BYTES as usize) as u32;
                let held = room.clone().acquire_many_owned(bytes).await.ok();
                if sender.send((batch, held)).is_err() {
                    break;
                }
            }
            Ok(())
        });
        Self { batches, reader }
    }
}
