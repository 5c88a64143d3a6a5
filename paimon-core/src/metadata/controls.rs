//! What the tables of one statement share.

use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::Pins;
use crate::error::Result;
use crate::runtime::Gate;

/// How a caller steers the work on its tables. Give it to [`Table::with_controls`](crate::Table)
/// or [`Catalog::with_controls`](crate::Catalog). The default steers nothing.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Controls {
    /// The versions to read. With none, each scan finds the newest for itself.
    pub pins: Option<Pins>,
    /// What commits pass, so that the work can be stopped until then.
    pub gate: Gate,
    /// Who runs the compactions that a call waits for. With none, this process does.
    pub compactions: Option<CompactionRunner>,
    /// Whether the pins hold a version that is not committed. The table's definition then stays.
    pub(crate) is_pending: bool,
}

type Tasks = Vec<Vec<u8>>;

/// Runs compactions in other processes. Sorting and rescaling stay in this one.
#[derive(Clone)]
pub struct CompactionRunner(Arc<dyn Fn(Tasks) -> BoxFuture<'static, Result<Tasks>> + Send + Sync>);

impl CompactionRunner {
    /// `run` gets a task for each bucket, and gives what
    /// [`Worker::compact`](crate::cluster::Worker::compact) made of each, in any order.
    pub fn new<F>(run: impl Fn(Vec<Vec<u8>>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Vec<u8>>>> + Send + 'static,
    {
        Self(Arc::new(move |tasks| run(tasks).boxed()))
    }

    pub(crate) async fn run(&self, tasks: Tasks) -> Result<Tasks> {
        (self.0)(tasks).await
    }
}

impl fmt::Debug for CompactionRunner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompactionRunner").finish_non_exhaustive()
    }
}
