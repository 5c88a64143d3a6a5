//! Streaming inserts that run beside the statements after them.

use datafusion::common::runtime::SpawnedTask;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use paimon_core::{Error, ErrorKind};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Job;
use crate::error::{Failure, Result};
use crate::{Outcome, SqlSession};

type Task = SpawnedTask<Result<u64>>;

pub(crate) type JobSender = UnboundedSender<Task>;

/// The streaming inserts that a session has started. Dropping this stops them, and what they have
/// committed stays. See [`SqlSession::run_inserts_in_background`].
#[derive(Debug)]
pub struct Jobs {
    started: UnboundedReceiver<Task>,
    running: FuturesUnordered<Task>,
}

impl Jobs {
    fn new() -> (JobSender, Self) {
        let (sender, started) = unbounded_channel();
        (sender, Self { started, running: FuturesUnordered::new() })
    }

    /// Waits until all that have been started have ended, or one fails. Gives the rows written.
    pub async fn wait(&mut self) -> paimon_core::Result<u64> {
        while let Ok(task) = self.started.try_recv() {
            self.running.push(task);
        }
        let mut rows = 0;
        while let Some(ended) = self.running.next().await {
            rows += ended.map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))??;
        }
        Ok(rows)
    }

    /// Completes only if one of those that have been started fails.
    pub async fn failure(&mut self) -> Error {
        match self.wait().await {
            Ok(_) => std::future::pending().await,
            Err(error) => error,
        }
    }
}

impl SqlSession {
    /// From now on, a streaming `INSERT` gives [`Outcome::Started`] at once, and runs until the
    /// [`Jobs`] are dropped. Without this, or with `'table.dml-sync' = 'true'`, it is waited for.
    #[must_use = "dropping the jobs stops them"]
    pub fn run_inserts_in_background(&mut self) -> Jobs {
        let (sender, jobs) = Jobs::new();
        self.jobs = Some(sender);
        jobs
    }

    pub(crate) fn background(&self) -> Option<&JobSender> {
        self.jobs.as_ref().filter(|jobs| !jobs.is_closed())
    }

    /// Runs them together. `written` is what the statement has committed before them.
    pub(crate) async fn run_jobs(&self, all: Vec<Job>, written: u64) -> Result<Outcome> {
        let (sender, mut own) = Jobs::new();
        let background =
            self.background().filter(|_| !self.settings.waits_for_inserts && !all.is_empty());
        for job in all {
            let sent = background.unwrap_or(&sender).send(SpawnedTask::spawn(job));
            sent.map_err(|_| Failure::invalid("the session's jobs were stopped"))?;
        }
        Ok(if background.is_some() {
            Outcome::Started
        } else {
            Outcome::Written(written + own.wait().await?)
        })
    }
}
