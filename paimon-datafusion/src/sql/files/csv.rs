//! CSV files with a header row.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Chain, Read};
use std::path::PathBuf;
use std::sync::Arc;

use csv::{ReaderBuilder, StringRecord};
use datafusion::arrow::array::{RecordBatch, StringViewBuilder};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};

use super::guess::Guess;
use super::{TextFile, Typing, text};
use crate::sql::error::{Failure, Result};

#[derive(Debug)]
pub(super) struct CsvFile {
    path: PathBuf,
    schema: SchemaRef,
}

impl CsvFile {
    pub(super) fn open(path: PathBuf, typing: Typing) -> Result<Self> {
        let mut records = Records::new(text::open(&path)?)?;
        let mut guesses = vec![Guess::Nothing; records.names.len()];
        while typing == Typing::Guessed && records.advance()? {
            for (guess, cell) in guesses.iter_mut().zip(records.cells()) {
                if *guess != Guess::Text && !cell.is_empty() {
                    *guess = guess.or(Guess::of(cell));
                }
            }
        }
        let columns = records.names.iter().zip(guesses);
        let fields = columns.map(|(name, guess)| Field::new(name, guess.data_type(), true));
        Ok(Self { path, schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())) })
    }
}

impl TextFile for CsvFile {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn read(&self, rows: usize, consume: &mut dyn FnMut(RecordBatch) -> bool) -> Result<()> {
        let mut records = Records::new(text::open(&self.path)?)?;
        let mut columns: Vec<_> = records.names.iter().map(|_| StringViewBuilder::new()).collect();
        let checked = CastOptions { safe: false, ..Default::default() };
        loop {
            let mut taken = 0;
            while taken < rows && records.advance()? {
                for (column, cell) in columns.iter_mut().zip(records.cells()) {
                    column.append_option(Some(cell).filter(|cell| !cell.is_empty()));
                }
                taken += 1;
            }
            let typed = columns.iter_mut().zip(self.schema.fields());
            let typed =
                typed.map(|(text, to)| cast_with_options(&text.finish(), to.data_type(), &checked));
            let batch =
                RecordBatch::try_new(self.schema.clone(), typed.collect::<Result<_, _>>()?)?;
            if taken == 0 || !consume(batch) {
                return Ok(());
            }
        }
    }
}

/// A last line added to every file. If it ends up inside a field, a quote was never closed.
const END_LINE: &str = "\n\0end";

/// The rows under the header, less the blank ones.
struct Records {
    reader: csv::Reader<Chain<BufReader<File>, &'static [u8]>>,
    names: Vec<String>,
    /// Whether the header has a space after each delimiter, which is then no part of a value.
    spaced: bool,
    current: StringRecord,
}

impl Records {
    fn new(mut file: BufReader<File>) -> Result<Self> {
        let delimiter = delimiter(file.fill_buf()?);
        let mut builder = ReaderBuilder::new();
        let reader = builder
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(file.chain(END_LINE.as_bytes()));
        let mut records =
            Self { reader, names: Vec::new(), spaced: false, current: StringRecord::new() };
        if !records.next_filled()? {
            return Err(Failure::invalid("it is empty; the first row must name the columns"));
        }
        records.names = records.current.iter().map(|name| name.trim().to_owned()).collect();
        records.spaced = records.current.iter().skip(1).all(|name| name.starts_with(' '));
        // Some programs end every line with a delimiter.
        records.names.pop_if(|name| name.is_empty());
        records.check_header()?;
        Ok(records)
    }

    fn check_header(&self) -> Result<()> {
        let mut seen = HashSet::new();
        let is_value = |name: &String| Guess::of(name) != Guess::Text;
        let fault = if self.names.iter().any(String::is_empty) {
            "a name is missing".to_owned()
        } else if let Some(repeated) = self.names.iter().find(|name| !seen.insert(*name)) {
            format!("`{repeated}` comes twice")
        } else if let Some(value) = self.names.first().filter(|name| is_value(name)) {
            format!("it starts with the value {value}")
        } else {
            return Ok(());
        };
        Err(Failure::invalid(format!("line {} must name the columns, but {fault}", self.line())))
    }

    fn advance(&mut self) -> Result<bool> {
        if !self.next_filled()? {
            return Ok(false);
        }
        if self.current.get(self.names.len()) == Some("")
            && self.current.len() == self.names.len() + 1
        {
            self.current.truncate(self.names.len());
        }
        let (line, found, wanted) = (self.line(), self.current.len(), self.names.len());
        if found != wanted {
            return Err(Failure::invalid(format!(
                "line {line} has {found} fields, but the first row, which must name the columns, has {wanted}"
            )));
        }
        if wanted > 1 && self.current.iter().eq(&self.names) {
            return Err(Failure::invalid(format!("line {line} repeats the header")));
        }
        Ok(true)
    }

    fn next_filled(&mut self) -> Result<bool> {
        loop {
            let more =
                self.reader.read_record(&mut self.current).map_err(|error| match error.kind() {
                    csv::ErrorKind::Utf8 { pos: Some(position), .. } => {
                        text::not_utf8(position.line())
                    }
                    _ => Failure::invalid(error.to_string()),
                })?;
            let text = self.current.as_slice();
            if text.ends_with(END_LINE) {
                return Err(Failure::invalid(format!(
                    "line {} has a quote that is never closed",
                    self.line()
                )));
            }
            if !more || text == END_LINE.trim_start() {
                return Ok(false);
            }
            if !text.trim().is_empty() {
                return Ok(true);
            }
        }
    }

    fn cells(&self) -> impl Iterator<Item = &str> {
        self.current.iter().enumerate().map(|(index, cell)| {
            cell.strip_prefix(' ').filter(|_| self.spaced && index > 0).unwrap_or(cell)
        })
    }

    fn line(&self) -> u64 {
        self.current.position().map_or(1, csv::Position::line)
    }
}

/// The most frequent delimiter outside quotes, in the first line that has one.
fn delimiter(start: &[u8]) -> u8 {
    let mut counts = [(0, b'|'), (0, b';'), (0, b'\t'), (0, b',')];
    let mut quoted = false;
    for byte in start {
        match byte {
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'\n' | b'\r' if counts.iter().any(|(count, _)| *count > 0) => break,
            _ => counts.iter_mut().for_each(|(count, known)| *count += usize::from(known == byte)),
        }
    }
    counts.into_iter().max_by_key(|(count, _)| *count).map_or(b',', |(_, delimiter)| delimiter)
}
