//! The two thread pools of the library: one drives I/O, and one sorts, merges and encodes.
//!
//! Owning them lets every public future run on any executor, and keeps long computations from
//! stalling network connections.

#[cfg(unix)]
#[allow(unsafe_code)]
mod fork;
mod gate;
mod patience;
mod pool;

use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
pub use gate::Gate;
pub use patience::Patience;
pub(crate) use patience::wait_out;
use pool::{CPU, ENGINE, IO, Pool};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::error::{Error, Result};

pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    #[cfg(test)]
    if SIMULATED.get() {
        return 2;
    }
    *CORES
}

#[cfg(test)]
thread_local! {
    static SIMULATED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Runs `work` and all that it starts on this thread, with a clock that moves only when all wait.
#[cfg(test)]
pub(crate) fn simulate<F: Future>(work: F) -> F::Output {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    SIMULATED.set(true);
    let output = runtime.block_on(Box::pin(work));
    drop(runtime);
    SIMULATED.set(false);
    output
}

/// Runs a future of this crate to completion on the calling thread.
pub fn block_on<F: Future>(future: F) -> F::Output {
    // A caller inside Tokio may have used up its task's budget, which nothing here would refill.
    futures::executor::block_on(tokio::task::coop::unconstrained(future))
}

/// Threads for a query engine whose host has no Tokio runtime. Like this crate's own, they are safe
/// to fork beside, and a forked process gets new ones.
pub fn engine_runtime() -> Result<Handle> {
    started(&ENGINE)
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

#[cfg(feature = "hdfs")]
pub(crate) fn io_handle() -> Result<Handle> {
    started(&IO)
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

fn started(pool: &'static Pool) -> Result<Handle> {
    #[cfg(test)]
    if SIMULATED.get() {
        return Handle::try_current().map_err(|_| Error::internal("the simulation has ended"));
    }
    pool.handle()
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
