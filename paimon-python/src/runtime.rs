//! Waits for futures without the GIL, and with an ear for Ctrl-C.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};

use crate::error::exception;
use crate::log;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs `work` on this thread. An exception from a signal handler drops it, which cancels it.
pub(crate) fn wait<T: Send>(
    py: Python<'_>,
    work: impl Future<Output = paimon_core::Result<T>> + Send,
) -> PyResult<T> {
    let runtime = runtime(py)?;
    let mut work = Box::pin(work);
    loop {
        let slice = async { tokio::time::timeout(SIGNAL_INTERVAL, &mut work).await };
        let outcome = py.detach(|| runtime.block_on(slice));
        log::report_warnings(py)?;
        match outcome {
            Ok(result) => return result.map_err(exception),
            Err(_) => py.check_signals()?,
        }
    }
}

/// The threads that DataFusion runs on. A forked process inherits none, so it starts its own.
///
/// The caller holds the GIL, as does whoever forks, so no fork finds the lock taken.
pub(crate) fn runtime(_: Python<'_>) -> PyResult<&'static Runtime> {
    static STARTED: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    if let Some((_, runtime)) = started.filter(|(owner, _)| *owner == process) {
        return Ok(runtime);
    }
    let runtime = Builder::new_multi_thread().thread_name("paimon-sql").enable_time().build()?;
    Ok(started.insert((process, Box::leak(Box::new(runtime)))).1)
}
