//! Finds the scans that belong to one query, which DataFusion does not say.
//!
//! A query is planned with a `SessionState` of its own, and all its scans are planned before the
//! optimizer first looks at any. A `DataFrame` that is collected again is planned again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use datafusion::catalog::Session;
use paimon_core::Pins;

/// Two providers of one table know nothing of each other, so this is the process's.
static UNDER_WAY: Mutex<Vec<Weak<Planning>>> = Mutex::new(Vec::new());

/// One making of a physical plan.
#[derive(Debug)]
pub(super) struct Planning {
    pub pins: Pins,
    /// Where its state keeps the session's id. Unlike the address of the `Session`, that is the
    /// same for each scan behind Python's FFI. Another state can have it once this one is dropped.
    state: usize,
    is_over: AtomicBool,
}

impl Planning {
    pub(super) fn of(session: &dyn Session) -> Arc<Self> {
        let state = session.session_id().as_ptr().addr();
        let mut all = UNDER_WAY.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|known| known.upgrade().is_some_and(|it| !it.is_over.load(Ordering::Acquire)));
        let known = all.iter().filter_map(Weak::upgrade).find(|known| known.state == state);
        known.unwrap_or_else(|| {
            let new = Arc::new(Self { pins: Pins::default(), state, is_over: false.into() });
            all.push(Arc::downgrade(&new));
            new
        })
    }

    /// Later scans are of another query.
    pub(super) fn end(&self) {
        self.is_over.store(true, Ordering::Release);
    }
}
