//! Work that must reach its end once it has begun.

use std::thread;

use futures::future::BoxFuture;

use crate::runtime::block_on;

/// Whoever drops the work halfway waits for its end.
pub(crate) async fn even_if_dropped<T>(work: BoxFuture<'_, T>) -> T {
    let mut unfinished = Unfinished(None);
    let outcome = unfinished.0.insert(work).await;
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
