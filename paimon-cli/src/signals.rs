//! Ctrl-C and SIGTERM, as requests to stop.

use std::fmt;

use anyhow::Result;
use paimon_core::Gate;
#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The error of work that was stopped before it committed.
#[derive(Debug)]
pub(crate) struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cancelled; nothing was committed")
    }
}

impl std::error::Error for Cancelled {}

/// Completes at the first signal from now on. A second one ends the process, as by default.
pub(crate) fn stop_request() -> Result<impl Future<Output = ()> + Send + Unpin + 'static> {
    let (mut signals, (sender, receiver)) = (Signals::new(true)?, tokio::sync::oneshot::channel());
    tokio::spawn(async move {
        signals.next().await;
        let _ = sender.send(());
        signals.next().await;
        std::process::exit(130);
    });
    Ok(futures::FutureExt::map(receiver, drop))
}

/// Drops work that commits nothing once `stop` completes.
pub(crate) async fn unless_stopped<T>(
    work: impl Future<Output = T>,
    stop: impl Future<Output = ()>,
) -> Option<T> {
    Gate::default().unless_stopped(work, stop).await
}

/// Completes at the next Ctrl-C.
pub(crate) fn interrupt() -> Result<impl Future<Output = ()> + Send + 'static> {
    let mut signals = Signals::new(false)?;
    Ok(async move { signals.next().await })
}

#[cfg(unix)]
struct Signals(Vec<Signal>);

#[cfg(unix)]
impl Signals {
    fn new(with_termination: bool) -> Result<Self> {
        let kinds = [SignalKind::interrupt()]
            .into_iter()
            .chain(with_termination.then(SignalKind::terminate));
        Ok(Self(kinds.map(signal).collect::<Result<_, _>>()?))
    }

    async fn next(&mut self) {
        futures::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new(_with_termination: bool) -> Result<Self> {
        Ok(Self(tokio::signal::windows::ctrl_c()?))
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
