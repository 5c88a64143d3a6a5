//! Stops work on request, but never between publishing a snapshot and saying so.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::thread;

use futures::future::BoxFuture;

use crate::runtime::block_on;

tokio::task_local! {
    static MUST_FINISH: Cell<bool>;
}

/// Runs `work` to its end, or drops it and gives `None` once `stop` completes.
///
/// From the moment that `work` starts to publish a snapshot, it is too late to stop it, so `None`
/// means that nothing was committed. Only a long-lived [`Write`](crate::Write) can be stopped again,
/// between its checkpoints. Commits in tasks that `work` spawns are not seen.
pub async fn unless_stopped<T>(
    work: impl Future<Output = T>,
    stop: impl Future<Output = ()>,
) -> Option<T> {
    let (mut work, mut stop, mut is_wanted) = (pin!(work), pin!(stop), false);
    let race = poll_fn(|context| {
        is_wanted = is_wanted || stop.as_mut().poll(context).is_ready();
        let is_over = || is_wanted && !must_finish();
        if is_over() {
            return Poll::Ready(None);
        }
        match work.as_mut().poll(context) {
            Poll::Pending if is_over() => Poll::Ready(None),
            progress => progress.map(Some),
        }
    });
    MUST_FINISH.scope(Cell::new(false), race).await
}

/// For work that changes a table step by step, and must not be stopped between them.
pub(crate) async fn finishing<T>(work: impl Future<Output = T>) -> T {
    set_must_finish(true);
    work.await
}

/// As [`finishing`], and whoever drops the work halfway waits for its end.
pub(crate) async fn even_if_dropped<T>(work: BoxFuture<'_, T>) -> T {
    let mut unfinished = Unfinished(None);
    let outcome = finishing(unfinished.0.insert(work)).await;
    unfinished.0 = None;
    outcome
}

struct Unfinished<'a, T>(Option<BoxFuture<'a, T>>);

impl<T> Drop for Unfinished<'_, T> {
    fn drop(&mut self) {
        if let Some(work) = self.0.take().filter(|_| !thread::panicking()) {
            // This thread may be inside `block_on` already, which cannot be nested.
            thread::scope(|scope| drop(scope.spawn(|| drop(block_on(work))).join()));
        }
    }
}

pub(super) fn must_finish() -> bool {
    MUST_FINISH.try_with(Cell::get).unwrap_or(false)
}

/// Does nothing outside [`unless_stopped`].
pub(super) fn set_must_finish(value: bool) {
    let _ = MUST_FINISH.try_with(|flag| flag.set(value));
}
