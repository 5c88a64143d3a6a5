//! Lets a long job wait for storage that has failed, and say so.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::sleep;
use crate::error::{Error, ErrorKind, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(30);

/// Awaits a call, and makes it again for as long as a [`Patience`] waits out its errors.
macro_rules! wait_out {
    ($patience:expr, $call:expr) => {{
        let mut outage = $patience.outage();
        loop {
            match $call.await {
                Ok(value) => break Ok(outage.ends_with(value)),
                Err(error) => match outage.wait(error).await {
                    Ok(()) => {}
                    Err(error) => break Err(error),
                },
            }
        }
    }};
}
pub(crate) use wait_out;

/// Whether a job waits when storage fails. The default does not, and clones share one state.
///
/// A waiting job logs a warning every 30 seconds. Dropping its future ends the wait.
#[derive(Debug, Clone, Default)]
pub struct Patience(Option<Arc<Shared>>);

#[derive(Debug)]
struct Shared {
    has_ended: watch::Sender<bool>,
    /// `None` while storage works.
    warned: Mutex<Option<Instant>>,
}

/// The failures of one call.
pub(crate) struct Outage {
    patience: Patience,
    pause: Duration,
}

impl Patience {
    /// Waits for as long as it takes.
    pub fn unlimited() -> Self {
        let shared = Shared { has_ended: watch::Sender::new(false), warned: Mutex::default() };
        Self(Some(Arc::new(shared)))
    }

    /// Makes every wait, now and later, fail with the error of the storage.
    pub fn end(&self) {
        if let Some(shared) = &self.0 {
            shared.has_ended.send_replace(true);
        }
    }

    /// Repeats a call while it fails with [`ErrorKind::Storage`].
    pub async fn wait_out<T, F>(&self, mut call: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        wait_out!(self, call())
    }

    pub(crate) fn waits(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn outage(&self) -> Outage {
        Outage { patience: self.clone(), pause: FIRST_PAUSE }
    }
}

impl Outage {
    /// Returns when the call should be made again, or gives its error back.
    pub(crate) async fn wait(&mut self, error: Error) -> Result<()> {
        let shared = self.patience.0.as_ref().filter(|shared| !*shared.has_ended.borrow());
        let Some(shared) = shared.filter(|_| error.kind() == ErrorKind::Storage) else {
            return Err(error);
        };
        shared.warn(&error);
        let mut has_ended = shared.has_ended.subscribe();
        futures::future::select(pin!(sleep(self.pause)), pin!(has_ended.changed())).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        if *shared.has_ended.borrow() { Err(error) } else { Ok(()) }
    }

    pub(crate) fn ends_with<T>(&self, value: T) -> T {
        let shared = self.patience.0.as_ref().filter(|_| self.pause > FIRST_PAUSE);
        if shared.is_some_and(|shared| shared.warned.lock().take().is_some()) {
            tracing::warn!("the storage works again");
        }
        value
    }
}

impl Shared {
    fn warn(&self, error: &Error) {
        let mut warned = self.warned.lock();
        if warned.is_none_or(|last| last.elapsed() >= BETWEEN_WARNINGS) {
            *warned = Some(Instant::now());
            tracing::warn!("waiting for the storage, and trying again: {error}");
        }
    }
}
