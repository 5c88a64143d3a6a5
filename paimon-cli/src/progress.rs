//! The progress bar, which appears on a terminal once work has taken a moment.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

const DELAY: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);
const SPINNER: &str = "{spinner} {prefix} {elapsed} {msg}";
const BAR: &str = "{prefix} [{bar:30}] {percent:>3}% {elapsed} {msg}";

/// The bar, and whether it has a measure of its own.
static SHOWN: Mutex<Option<(ProgressBar, bool)>> = Mutex::new(None);

/// Shows that work is going on, until it is dropped. There is one at a time.
pub(crate) struct Progress(Option<JoinHandle<()>>);

impl Progress {
    /// For work of unknown size. A compaction within it turns the spinner into a bar.
    pub(crate) fn spinner(label: &str) -> Self {
        Self::start(label, None)
    }

    pub(crate) fn bar(label: &str, done: Arc<AtomicU64>, total: u64) -> Self {
        Self::start(label, Some((done, total)))
    }

    fn start(label: &str, measure: Option<(Arc<AtomicU64>, u64)>) -> Self {
        if !io::stderr().is_terminal() {
            return Self(None);
        }
        let total = measure.as_ref().map(|(_, total)| *total);
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        let bar =
            bar.with_prefix(label.to_owned()).with_style(style(total.map_or(SPINNER, |_| BAR)));
        *SHOWN.lock() = Some((bar.clone(), measure.is_some()));
        Self(Some(tokio::spawn(async move {
            tokio::time::sleep(DELAY).await;
            bar.set_draw_target(ProgressDrawTarget::stderr());
            while SHOWN.lock().as_ref().filter(|_| !bar.is_finished()).map(|_| bar.tick()).is_some()
            {
                tokio::time::sleep(TICK).await;
                if let Some((done, _)) = &measure {
                    bar.set_position(done.load(Ordering::Relaxed));
                }
            }
        })))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(ticker) = self.0.take() {
            ticker.abort();
            clear();
        }
    }
}

/// Takes the bar away for good, before results are printed.
pub(crate) fn clear() {
    if let Some((bar, _)) = SHOWN.lock().take() {
        bar.finish_and_clear();
    }
}

pub(crate) fn say(message: impl FnOnce() -> String) {
    if let Some((bar, _)) = &*SHOWN.lock() {
        bar.set_message(message());
    }
}

pub(crate) fn advance(done: u64, total: u64) {
    if let Some((bar, false)) = &*SHOWN.lock() {
        bar.set_style(style(if done < total { BAR } else { SPINNER }));
        bar.set_length(total);
        bar.set_position(done);
    }
}

/// Prints with the bar out of the way.
pub(crate) fn aside(print: impl FnOnce()) {
    match &*SHOWN.lock() {
        Some((bar, _)) => bar.suspend(print),
        None => print(),
    }
}

fn style(template: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(template);
    style.unwrap_or_else(|_| ProgressStyle::default_spinner()).progress_chars("=> ")
}
