//! The two thread pools of the library: one drives I/O, and one sorts, merges and encodes.
//!
//! Owning them lets every public future run on any executor, and keeps long computations from
//! stalling network connections.

use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::error::{Error, Result};

type Pool = LazyLock<std::io::Result<Runtime>>;

static IO: Pool = LazyLock::new(|| pool("paimon-io", cores().min(4)));
static CPU: Pool = LazyLock::new(|| pool("paimon-cpu", cores()));

fn pool(name: &str, threads: usize) -> std::io::Result<Runtime> {
    Builder::new_multi_thread().thread_name(name).worker_threads(threads).enable_all().build()
}

pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Runs a future of this crate to completion on the calling thread.
pub fn block_on<F: Future>(future: F) -> F::Output {
    // A caller inside Tokio may have used up its task's budget, which nothing here would refill.
    futures::executor::block_on(tokio::task::coop::unconstrained(future))
}

/// Work that has started on a pool. Dropping it cancels the work.
#[must_use]
pub(crate) struct Task<T>(Result<JoinHandle<Result<T>>>);

pub(crate) fn on_io<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Task<T> {
    Task(started(&IO).map(|pool| pool.spawn(work)))
}

pub(crate) fn on_cpu<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Task<T> {
    Task(started(&CPU).map(|pool| pool.spawn(work)))
}

/// For calls that wait on the local disk.
pub(crate) fn on_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Task<T> {
    Task(started(&IO).map(|pool| pool.spawn_blocking(work)))
}

/// Runs jobs on the CPU pool, `width` at a time, and gives their results in order.
pub(crate) async fn in_parallel<T, F>(jobs: Vec<F>, width: usize) -> Result<Vec<T>>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let numbered = jobs.into_iter().enumerate();
    let mut started = Vec::new();
    for (index, job) in numbered {
        started.push(async move { Ok::<_, Error>((index, on_cpu(job).await?)) });
    }
    let mut done: Vec<_> =
        futures::stream::iter(started).buffer_unordered(width).try_collect().await?;
    done.sort_by_key(|(index, _)| *index);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}

/// Awaits requests to storage, a few dozen at a time, and gives their results in order.
pub(crate) async fn in_waves<T>(requests: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    futures::stream::iter(requests).buffered(32).try_collect().await
}

pub(crate) async fn sleep(duration: Duration) -> Result<()> {
    on_io(async move {
        tokio::time::sleep(duration).await;
        Ok(())
    })
    .await
}

fn started(pool: &'static Pool) -> Result<&'static Runtime> {
    pool.as_ref().map_err(|error| Error::internal(format!("cannot start threads: {error}")))
}

impl<T> Task<T> {
    pub(crate) fn is_finished(&self) -> bool {
        self.0.as_ref().map_or(true, JoinHandle::is_finished)
    }

    /// Lets the work finish with nobody waiting for it.
    pub(crate) fn detach(mut self) {
        self.0 = Err(Error::internal("detached"));
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let handle = self.0.as_mut().map_err(|error| error.clone())?;
        let joined = ready!(Pin::new(handle).poll(context));
        Poll::Ready(joined.map_err(|error| Error::internal(error.to_string()))?)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        if let Ok(handle) = &self.0 {
            handle.abort();
        }
    }
}
