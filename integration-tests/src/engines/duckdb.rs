//! The stock DuckDB CLI with the extension loaded.

use std::fs::File;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use paimon_core::TypeKind;
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::process::Conversation;
use super::staging::{has_kinds, parquet_file};
use super::{Reader, Writer};
use crate::query::{quote, quote_pairs};
use crate::value::batch_rows;
use crate::{Action, Location, Query, Row, Value, tools};

const END_OF_ANSWER: &str = "-- end of answer --";

/// One DuckDB process, which threads may share.
pub struct DuckDb(Mutex<Conversation>);

impl DuckDb {
    pub fn start() -> Result<Self> {
        let mut command = Command::new(tools::duckdb()?);
        command.args(["-unsigned", "-batch", "-no-init", "-csv", "-noheader"]);
        let duckdb = Self(Mutex::new(Conversation::start(command)?));
        let extension = quote(&tools::duckdb_extension()?.to_string_lossy());
        duckdb.execute(&format!(
            ".bail off\nSET autoinstall_known_extensions = false; LOAD {extension}"
        ))?;
        Ok(duckdb)
    }

    /// Runs statements and returns what DuckDB printed: rows as CSV, and errors.
    pub fn output_of(&self, sql: &str) -> Result<String> {
        let mut cli = self.0.lock();
        cli.send(&format!("{sql};\n.print {END_OF_ANSWER}"))?;
        let mut output = String::new();
        loop {
            output += &cli.receive().with_context(|| output.clone())?;
            // A warning leaves its line open.
            if let Some(answer) = output.trim_end().strip_suffix(END_OF_ANSWER) {
                return Ok(answer.to_owned());
            }
        }
    }

    /// Runs statements that print nothing unless they fail.
    pub fn execute(&self, sql: &str) -> Result<()> {
        let output = self.output_of(sql)?;
        ensure!(output.is_empty(), "DuckDB: {}", output.trim_end());
        Ok(())
    }

    fn execute_attached(&self, table: &Location, sql: &str) -> Result<()> {
        let warehouse = quote(&table.warehouse.to_string_lossy());
        self.execute(&format!("ATTACH {warehouse} AS lake (TYPE paimon);\n{sql};\nDETACH lake"))
    }
}

impl Writer for DuckDb {
    fn can(&self, action: &Action) -> bool {
        // DuckDB's types cannot spell every one of Paimon's.
        !matches!(action, Action::Create)
    }

    fn apply(&self, table: &Location, action: &Action) -> Result<()> {
        let target = quote(&table.folder().to_string_lossy());
        let name = format!("lake.default.{}", table.name);
        let (rows, options) = match action {
            _ if let Some(statement) = action.statement(&name) => {
                return self.execute_attached(table, &statement);
            }
            Action::Write(rows) if !has_kinds(rows) => {
                let file = parquet_file(table, rows)?;
                let source = quote(&file.path().to_string_lossy());
                return self.execute_attached(table, &format!("INSERT INTO {name} FROM {source}"));
            }
            Action::Write(rows) => (rows, String::new()),
            Action::Overwrite(at, rows) => {
                let at = quote_pairs(at, ": ");
                (rows, format!(", MODE 'overwrite', OVERWRITE_PARTITION MAP {{{at}}}"))
            }
            _ => {
                let (name, arguments) = action.procedure().context("DuckDB cannot do that")?;
                let arguments =
                    arguments.iter().map(|(name, value)| format!(", \"{name}\" := {value}"));
                let call =
                    format!("paimon_call('{name}', {target}{})", String::from_iter(arguments));
                return self.execute(&format!("FROM {call} WHERE result <> 'Success'"));
            }
        };
        let file = parquet_file(table, rows)?;
        let source = quote(&file.path().to_string_lossy());
        self.execute(&format!("COPY (FROM {source}) TO {target} (FORMAT paimon{options})"))
    }
}

impl Reader for DuckDb {
    fn scan(&self, table: &Location, query: &Query, each: &mut dyn FnMut(Row)) -> Result<()> {
        let mut arguments = quote(&format!("{}{}", table.folder().display(), query.suffix));
        if !query.options.is_empty() {
            arguments += &format!(", options := MAP {{{}}}", quote_pairs(&query.options, ": "));
        }
        let select = query.to_sql(&format!("paimon_scan({arguments})"), constant);
        // Parquet keeps the types and the exact values, which the CLI's text formats do not.
        let folder = tempfile::tempdir()?;
        let result = folder.path().join("result.parquet");
        let file = quote(&result.to_string_lossy());
        self.execute(&format!("COPY ({select}) TO {file} (DICTIONARY_SIZE_LIMIT 0)"))?;
        for batch in ParquetRecordBatchReaderBuilder::try_new(File::open(result)?)?.build()? {
            batch_rows(&batch?)?.into_iter().for_each(&mut *each);
        }
        Ok(())
    }
}

fn constant(value: &Value, kind: &TypeKind) -> Option<String> {
    let text = value.plain();
    match kind {
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => Some(format!("from_hex('{text}')")),
        TypeKind::Timestamp(7..) => Some(format!("TIMESTAMP_NS '{text}'")),
        TypeKind::TimestampLtz(7..) => Some(format!("TIMESTAMPTZ_NS '{text}+00'")),
        TypeKind::TimestampLtz(_) => Some(format!("TIMESTAMPTZ '{text}+00'")),
        _ => None,
    }
}
