//! `paimon ingest` of a file of Debezium's events, from the start of the process to its end.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::data::{History, Shape};
use crate::protocol::Operation;
use crate::report::Target;
use crate::session::{Expect, Session};
use crate::worker::Contender::Ours;
use crate::worker::peak_megabytes;

pub(super) fn run(session: &mut Session) -> Result<()> {
    for rows in [session.rows / 5, session.rows] {
        let history = History::with_upserts(Shape::Orders, rows, 10);
        let file = tempfile::NamedTempFile::new_in(&session.settings.scratch)?;
        write_events(&history, file.as_file())?;
        let (events, model) = (history.rows_written(), history.digest(|_| true));
        for _ in 0..session.rounds {
            let table = session.create(Ours, &Shape::Orders.create(&[("bucket", "4")]))?;
            let (seconds, peak) = ingest(table.folder(), file.path())?;
            session.run(Ours, &table, &Operation::Stream, Expect::Rows(model))?;
            let label = format!("Events a second, of {events}");
            session.report.figure(label, events as f64 / seconds, Target::AtLeast(200_000.0));
            if let Some(peak) = peak {
                session.report.figure(format!("Peak MB for {events} events"), peak, Target::None);
            }
        }
    }
    Ok(())
}

fn ingest(warehouse: &Path, events: &Path) -> Result<(f64, Option<f64>)> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("paimon"));
    command.args(["ingest", "default.t", "--format", "debezium-json", "--warehouse"]);
    let (start, mut peak) = (Instant::now(), None);
    let mut child = command.arg(warehouse).arg(events).stdout(Stdio::null()).spawn()?;
    loop {
        peak = peak_megabytes(child.id()).or(peak);
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "`paimon ingest` failed");
            return Ok((start.elapsed().as_secs_f64(), peak));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Envelopes without schemas, with the members that Debezium's MySQL connector sends.
fn write_events(history: &History, file: &File) -> Result<()> {
    const SOURCE: &str = r#""source":{"version":"3.0.0.Final","connector":"mysql","name":"shop","ts_ms":1767225600000,"db":"shop","table":"orders","server_id":1,"file":"binlog.000001","pos":4711,"row":0}"#;
    let mut out = BufWriter::with_capacity(1 << 20, file);
    for commit in 0..=history.upserts {
        let op = if commit == 0 { "c" } else { "u" };
        for batch in history.batches(commit) {
            for row in objects(&batch?)? {
                writeln!(out, r#"{{"before":null,"after":{row},{SOURCE},"op":"{op}"}}"#)?;
            }
        }
    }
    out.flush()?;
    Ok(file.sync_all()?)
}

/// No generated text needs escaping.
fn objects(batch: &RecordBatch) -> Result<Vec<String>> {
    let mut rows = vec![String::new(); batch.num_rows()];
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let (column, quote) = match field.data_type() {
            DataType::Timestamp(..) => (cast(column, &DataType::Int64)?, ""),
            other => (column.clone(), if other.is_numeric() { "" } else { "\"" }),
        };
        let values = ArrayFormatter::try_new(&column, &FormatOptions::new())?;
        for (index, row) in rows.iter_mut().enumerate() {
            let before = if row.is_empty() { '{' } else { ',' };
            *row += &format!("{before}\"{}\":{quote}{}{quote}", field.name(), values.value(index));
        }
    }
    Ok(rows.into_iter().map(|row| row + "}").collect())
}
