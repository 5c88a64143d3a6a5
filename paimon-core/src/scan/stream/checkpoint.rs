//! The places at which a stream can resume.

use std::sync::Arc;

use futures::lock::Mutex;

use crate::error::Result;
use crate::metadata::{Context, consumers};
use crate::runtime::wait_out;

/// A place between two snapshots of a stream.
#[derive(Debug, Clone)]
pub struct Checkpoint {
    pub(super) progress: Arc<Progress>,
    pub(super) next_snapshot: Option<i64>,
    /// The label of the snapshot before that, if the stream has read it.
    pub(super) previous: Option<String>,
    pub(super) is_caught_up: bool,
}

#[derive(Debug)]
pub(super) struct Progress {
    pub context: Arc<Context>,
    /// The furthest that was acknowledged.
    pub stored: Mutex<i64>,
}

impl Checkpoint {
    /// The `scan.snapshot-id` that resumes here. `None` while the stream waits for the table's
    /// first rows.
    pub fn next_snapshot(&self) -> Option<i64> {
        self.next_snapshot
    }

    /// Text to store with the rows so far, for [`StreamRequest::resume`](crate::StreamRequest).
    /// Unlike [`Checkpoint::next_snapshot`], it shows a rollback in between.
    pub fn position(&self) -> Option<String> {
        let unread = || Some(format!("{}:", self.next_snapshot? - 1));
        self.previous.clone().or_else(unread)
    }

    /// Whether there was nothing more to read, so that the stream now waits.
    pub fn is_caught_up(&self) -> bool {
        self.is_caught_up
    }

    /// Says that all changes before this have been dealt with. With a `consumer-id`, a stream will
    /// resume here, and earlier snapshots may expire. It never moves a consumer back.
    pub async fn acknowledge(&self) -> Result<()> {
        wait_out!(self.progress.context.storage.patience, self.store())
    }

    pub(super) async fn store(&self) -> Result<()> {
        let Progress { context, stored } = &*self.progress;
        let Some((id, next)) = context.options.consumer_id().zip(self.next_snapshot) else {
            return Ok(());
        };
        let mut stored = stored.lock().await;
        // Storing the same place again shows that the consumer is alive.
        if next > *stored || next == *stored && context.options.consumer_expiration_time().is_some()
        {
            consumers::store(&context.storage, id, next)
                .await
                .map_err(|error| context.blame(error))?;
            *stored = next;
        }
        Ok(())
    }
}
