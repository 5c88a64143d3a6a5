//! Tests that run the whole library on one thread, under a simulated clock, over a store that fails.
//!
//! Nothing in them depends on real time or on the machine, so a seed replays a run exactly.

mod alterations;
mod bank;
mod costs;
mod falsehoods;
mod hash_search;
mod inventory;
mod races;
mod reused_numbers;
mod store;
mod sweep;
mod world;

/// Runs `test` on each item, on all cores. After a failure no further item starts.
fn on_all_cores<T: Send, R: Send>(
    items: impl Iterator<Item = T> + Send,
    test: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    struct StopOthers<'a, I>(&'a parking_lot::Mutex<Option<I>>);

    impl<I> Drop for StopOthers<'_, I> {
        fn drop(&mut self) {
            *self.0.lock() = None;
        }
    }

    let items = parking_lot::Mutex::new(Some(items));
    let drain = || {
        let _stop = StopOthers(&items);
        Vec::from_iter(std::iter::from_fn(|| items.lock().as_mut()?.next()).map(&test))
    };
    std::thread::scope(|scope| {
        // Unoptimised futures are large.
        let start = |_| std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, drain);
        let threads = Vec::from_iter((0..crate::runtime::cores()).map(start));
        threads.into_iter().flat_map(|thread| thread.unwrap().join().unwrap()).collect()
    })
}
