//! Everything that goes to standard error, clear of the progress bar.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::progress;

/// Core's events under this name say how far a compaction has come.
const COMPACTION: &str = "paimon::compaction";

pub(crate) fn to_stderr(verbosity: u8) {
    let level = [Level::WARN, Level::INFO, Level::DEBUG][usize::from(verbosity.min(2))];
    tracing_subscriber::registry().with(Printer(level)).init();
}

pub(crate) fn error(error: &anyhow::Error) {
    line(&format!("error: {error:#}"));
}

pub(crate) fn line(message: &str) {
    progress::aside(|| _ = writeln!(io::stderr(), "{message}"));
}

struct Printer(Level);

impl<S: Subscriber> Layer<S> for Printer {
    /// Other libraries' details could hold the headers of requests.
    fn enabled(&self, event: &Metadata<'_>, _: Context<'_, S>) -> bool {
        let level = match event.target() {
            target if target.starts_with("paimon") => self.0,
            // They warn of slow calls and of failures that reach the caller anyway.
            target if target.starts_with("sqlx") || target.starts_with("volo") => Level::ERROR,
            _ => Level::WARN,
        };
        *event.level() <= level || event.target() == COMPACTION
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        if let (COMPACTION, [done, total]) = (event.metadata().target(), &fields.counts[..]) {
            progress::advance(*done, *total);
        }
        let time = chrono::Local::now().format("%F %T%.3f");
        match *event.metadata().level() {
            level if level > self.0 => {}
            Level::ERROR | Level::WARN => line(&format!("warning: {}", fields.text)),
            level => line(&format!("{time} {}: {}", level.as_str().to_lowercase(), fields.text)),
        }
    }
}

#[derive(Default)]
struct Fields {
    text: String,
    counts: Vec<u64>,
}

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.counts.push(value);
        self.record_debug(field, &value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "message" => write!(self.text, "{value:?}"),
            name => write!(self.text, " {name}={value:?}"),
        };
    }
}
