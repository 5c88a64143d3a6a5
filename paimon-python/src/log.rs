//! Hands the libraries' warnings to Python's `logging`.
//!
//! They wait in a queue, because a worker thread that asked for the GIL could wait for a caller
//! that waits for it.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;

static PENDING: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(crate) fn capture_warnings() {
    let bare = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
    // It fails only if the module was initialised before, and then the first subscriber stays.
    let _ = bare.with_max_level(tracing::Level::WARN).with_writer(|| Queue).try_init();
}

pub(crate) fn report_warnings(py: Python<'_>) -> PyResult<()> {
    let warnings = std::mem::take(&mut *pending());
    for warning in warnings {
        let logger = py.import("logging")?.call_method1("getLogger", ("paimon_lake",))?;
        logger.call_method1("warning", ("%s", warning))?;
    }
    Ok(())
}

fn pending() -> MutexGuard<'static, Vec<String>> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The subscriber writes each event in one piece.
struct Queue;

impl io::Write for Queue {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        pending().push(String::from_utf8_lossy(event).trim().to_owned());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
