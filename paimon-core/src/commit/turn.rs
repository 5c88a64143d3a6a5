//! Lets a commit that keeps losing have the table to itself for a while.
//!
//! Its writer keeps the time in a file up to date, and this library's other writers hold their
//! commits back meanwhile. That is only a courtesy: Java does not show it, and no commit's safety
//! rests on it.

use std::time::Duration;

use tokio::sync::oneshot;

use crate::error::Result;
use crate::metadata::Context;
use crate::runtime::{Task, on_io, sleep};
use crate::storage::Storage;

const FILE: &str = "snapshot/TURN";
/// A writer asks for a turn once it has lost this much work.
const BEARABLE: Duration = Duration::from_millis(100);
const RENEWAL: Duration = Duration::from_millis(500);
/// Others go on this long after the holder has died or stalled.
const LEASE: Duration = Duration::from_secs(2);
/// A turn lasts for at most this many times what its work is expected to take.
const ALLOWANCE: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// One piece of work's claim to a turn. Dropping it ends the turn.
#[derive(Default)]
pub(crate) struct Turn {
    lost: Duration,
    /// Dropping the sender ends the task.
    held: Option<(oneshot::Sender<()>, Task<()>)>,
}

/// Measures by the table's clock.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stopwatch(i64);

impl Stopwatch {
    pub(crate) fn start(table: &Storage) -> Self {
        Self(table.ambient().now_millis())
    }

    pub(crate) fn elapsed(self, table: &Storage) -> Duration {
        Duration::from_millis(table.ambient().now_millis().saturating_sub(self.0).max(0) as u64)
    }
}

impl Turn {
    pub(crate) fn is_held(&self) -> bool {
        self.held.as_ref().is_some_and(|(_, task)| !task.is_finished())
    }

    /// Notes work that has to be done again, and takes a turn for it if too much has been lost.
    pub(crate) async fn note_loss(&mut self, context: &Context, wasted: Duration) -> Result<()> {
        self.lost += wasted;
        if self.lost < BEARABLE { Ok(()) } else { self.take(context, self.lost).await }
    }

    /// For work that is expected to take so long.
    pub(crate) async fn take(&mut self, context: &Context, expected: Duration) -> Result<()> {
        if self.is_held() {
            return Ok(());
        }
        let table = context.storage.clone();
        wait_for_others(&table, super::timeout(context) / 2).await?;
        let asked = Stopwatch::start(&table);
        stamp(&table).await;
        let round_trip = asked.elapsed(&table);
        let (longest, (end, mut ended)) = (LEASE + expected * ALLOWANCE, oneshot::channel());
        let renew = async move {
            while tokio::time::timeout(RENEWAL, &mut ended).await.is_err()
                && asked.elapsed(&table) < longest
            {
                stamp(&table).await;
            }
            table.delete(&[FILE.to_owned()]).await
        };
        self.held = Some((end, on_io(renew)));
        // A rival that looked just before is about to publish, and would undo the work once more.
        sleep((round_trip * 3).max(self.lost / 20).min(LEASE)).await
    }

    pub(crate) async fn end(&mut self) {
        if let Some((end, task)) = self.held.take() {
            drop(end);
            if let Err(error) = task.await {
                tracing::warn!("other writers may wait a moment longer than they need to: {error}");
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.held.take().into_iter().for_each(|(_, task)| task.detach());
    }
}

/// Whether some writer has a turn. One whose clock is far off counts as none.
pub(super) async fn is_taken(table: &Storage) -> bool {
    let text = table.read_if_exists(FILE).await.ok().flatten();
    let time = text.and_then(|text| str::from_utf8(&text).ok()?.parse::<i64>().ok());
    time.is_some_and(|time| time.abs_diff(table.ambient().now_millis()) < LEASE.as_millis() as u64)
}

pub(super) async fn wait_for_others(table: &Storage, longest: Duration) -> Result<()> {
    let waiting = Stopwatch::start(table);
    while waiting.elapsed(table) < longest && is_taken(table).await {
        sleep((waiting.elapsed(table) / 8).clamp(FIRST_PAUSE, LONGEST_PAUSE)).await?;
    }
    Ok(())
}

async fn stamp(table: &Storage) {
    let now = table.ambient().now_millis().to_string();
    if let Err(error) = table.write_hint(FILE, now.into()).await {
        tracing::warn!("other writers were not asked to wait: {error}");
    }
}
