//! Python's Polars with the `paimon_lake` package, through `python/polars_engine.py`.

use std::fs::File;
use std::process::Command;

use anyhow::{Context, Result, bail};
use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use paimon_core::Schema;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tempfile::NamedTempFile;

use super::process::Conversation;
use super::staging::change_batch;
use super::{Reader, Writer};
use crate::query::Test;
use crate::value::{batch_rows, to_batch};
use crate::{Action, Location, Query, Row, tools};

/// One Python process, which threads may share.
pub struct PythonPolars(Mutex<Conversation>);

impl PythonPolars {
    pub fn start() -> Result<Self> {
        let mut command = Command::new(tools::python()?);
        command.args(["-c", include_str!("../../python/polars_engine.py")]);
        command.env("PYTHONPATH", tools::python_packages()?);
        Ok(Self(Mutex::new(Conversation::start(command)?)))
    }

    /// The items, as text, of a Python expression that gives a list.
    pub fn evaluate(&self, code: &str) -> Result<Vec<String>> {
        self.ask(json!({"op": "evaluate", "code": code}))
    }

    fn ask(&self, request: Json) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "lowercase")]
        enum Answer {
            Ok(Vec<String>),
            Error(String),
        }
        let mut python = self.0.lock();
        python.send(&request.to_string())?;
        let mut printed = String::new();
        loop {
            let line = python.receive().with_context(|| printed.clone())?;
            match serde_json::from_str(&line) {
                Ok(Answer::Ok(items)) => return Ok(items),
                Ok(Answer::Error(error)) => bail!(error),
                Err(_) => printed += &line,
            }
        }
    }
}

impl Writer for PythonPolars {
    /// `write_paimon` takes no static partition.
    fn can(&self, action: &Action) -> bool {
        match action {
            Action::Write(_) => true,
            Action::Overwrite(partition, _) => partition.is_empty(),
            _ => action.procedure().is_some(),
        }
    }

    fn apply(&self, table: &Location, action: &Action) -> Result<()> {
        let path = table.folder();
        let (mode, changes) = match action {
            Action::Write(changes) => ("append", changes),
            Action::Overwrite(_, changes) => ("overwrite", changes),
            _ => {
                let (name, arguments) = action.procedure().context("Python cannot do that")?;
                let call =
                    json!({"op": "call", "path": path, "procedure": name, "arguments": arguments});
                return self.ask(call).map(drop);
            }
        };
        let file = stream_file(&change_batch(table, changes)?)?;
        self.ask(json!({"op": "write", "path": path, "file": file.path(), "mode": mode})).map(drop)
    }
}

impl Reader for PythonPolars {
    fn scan(&self, table: &Location, query: &Query, each: &mut dyn FnMut(Row)) -> Result<()> {
        let (mut files, mut alternatives) = (Vec::new(), Vec::new());
        for tests in &query.filter {
            let mut all = Vec::new();
            for test in tests {
                let file = constants(test)?;
                all.push(json!([test.column.name, test.operator.text(), file.path()]));
                files.push(file);
            }
            alternatives.push(all);
        }
        let result = NamedTempFile::new()?;
        self.ask(json!({
            "op": "read",
            "path": format!("{}{}", table.folder().display(), query.suffix),
            "file": result.path(),
            "options": query.options,
            "columns": query.columns,
            "barrier": query.is_unpushed.then_some(Query::BARRIER_ROWS),
            "alternatives": alternatives,
        }))?;
        for batch in StreamReader::try_new_buffered(File::open(result.path())?, None)? {
            batch_rows(&batch?)?.into_iter().for_each(&mut *each);
        }
        Ok(())
    }
}

fn constants(test: &Test) -> Result<NamedTempFile> {
    let rows: Vec<Row> = test.values.iter().map(|value| vec![value.clone()]).collect();
    let schema = Schema::new([test.column.clone()]).to_arrow();
    stream_file(&to_batch(&schema, &Vec::from_iter(&rows))?)
}

fn stream_file(batch: &RecordBatch) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    let mut writer = StreamWriter::try_new_buffered(file.as_file(), &batch.schema())?;
    writer.write(batch)?;
    writer.finish()?;
    drop(writer);
    Ok(file)
}
