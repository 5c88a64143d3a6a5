//! A CSV or JSON Lines file, from its first pass to its batches.

mod survey;
mod types;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow::array::{RecordBatch, RecordBatchOptions};
use indexmap::IndexMap;
use paimon_core::{Error, Field, Result, Schema};

use crate::csv::Records;
use crate::layout::Layout;
use crate::profile::Profile;
use crate::spelling::Spelling;
use crate::text::{Place, Source};
use crate::{Column, DateOrder, DecimalMark, Encoding, Members, Misfit, Value, json};

/// How the rows of a file are laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Not text, so not for a [`TextFile`].
    Parquet,
    /// Delimited fields under a header.
    Csv,
    /// One object a line.
    JsonLines,
}

impl Format {
    /// What the end of a file's name says.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("parquet" | "parq" | "pq") => Ok(Self::Parquet),
            Some("csv" | "tsv" | "tab" | "txt") => Ok(Self::Csv),
            Some("json" | "jsonl" | "ndjson") => Ok(Self::JsonLines),
            _ => Err(crate::invalid("the name must end in .parquet, .csv, .tsv, .json or .jsonl")),
        }
    }
}

/// What the file itself cannot say. By default each is found out, or the file is refused.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// For a file that is neither UTF-8 nor UTF-16.
    pub encoding: Option<Encoding>,
    /// Of CSV.
    pub delimiter: Option<u8>,
    /// Of CSV, from 1. Every row below it is then data, whatever it looks like.
    pub header_line: Option<u64>,
    /// Of numbers.
    pub decimal_mark: Option<DecimalMark>,
    /// Of dates that end in their year.
    pub date_order: Option<DateOrder>,
    /// Fields of CSV that mean null, besides the empty one.
    pub nulls: Vec<String>,
    /// Counts the bytes of both passes.
    pub bytes_read: Arc<AtomicU64>,
}

/// A text file that has been read once. Its errors name the file.
#[derive(Debug)]
pub struct TextFile {
    source: Source,
    options: ReadOptions,
    /// Of CSV.
    layout: Option<Layout>,
    columns: IndexMap<String, Profile>,
}

impl TextFile {
    /// Reads the whole file, to learn its columns and how they are spelled.
    pub fn open(path: impl Into<PathBuf>, format: Format, options: ReadOptions) -> Result<Self> {
        let (encoding, bytes_read) = (options.encoding, options.bytes_read.clone());
        let source = Source { path: path.into(), encoding, bytes_read };
        let mut file = Self { source, options, layout: None, columns: IndexMap::new() };
        let surveyed = match format {
            Format::Csv => file.survey_csv(),
            Format::JsonLines => file.survey_json(),
            Format::Parquet => Err(crate::invalid("Parquet is not text")),
        };
        surveyed.map_err(|error| file.blame(error))?;
        Ok(file)
    }

    /// The columns' names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.keys().map(String::as_str)
    }

    /// Hands over batches of at most `rows` rows, for as long as `consume` returns true.
    ///
    /// `targets` has for each of the file's columns the field that it fills, or none to leave it out.
    pub fn read(
        &self,
        targets: &[Option<Field>],
        rows: usize,
        consume: &mut dyn FnMut(RecordBatch) -> bool,
    ) -> Result<()> {
        self.convert(targets, rows, consume).map_err(|error| self.blame(error))
    }

    fn convert(
        &self,
        targets: &[Option<Field>],
        rows: usize,
        consume: &mut dyn FnMut(RecordBatch) -> bool,
    ) -> Result<()> {
        let mut filling = Vec::new();
        for (index, field) in targets.iter().enumerate().take(self.columns.len()) {
            let Some(field) = field else { continue };
            let spelling = self.spelling(index, &field.data_type.kind)?;
            filling.push(Filling { index, field, spelling, column: Column::new(&field.data_type) });
        }
        let mut batches = Batches { file: self, filling, taken: 0, rows, consume };
        if let Some(layout) = self.layout {
            let mut records = Records::open(&self.source, layout)?;
            while records.advance()? {
                let cells: Vec<_> = records.cells().collect();
                let value =
                    |to: &Filling| match cells.get(to.index).filter(|cell| !self.is_null(cell)) {
                        Some(cell) => {
                            Value::spelled((*cell).into(), &to.field.data_type.kind, to.spelling)
                        }
                        None => Ok(Value::Null),
                    };
                if !batches.add(records.place(), |to| value(to)?.checked(&to.field.data_type))? {
                    return Ok(());
                }
            }
        } else {
            json::for_each_object(&self.source, |place, Members(members)| {
                let mut cells = vec!["null"; self.columns.len()];
                for (position, (key, json)) in members.into_iter().enumerate() {
                    let index = self.position(&key, position);
                    cells[index
                        .ok_or_else(|| self.source.fault(place, "changed while it was read"))?] =
                        json;
                }
                batches
                    .add(place, |to| Value::json(cells[to.index], &to.field.data_type, to.spelling))
            })?;
        }
        batches.hand_over().map(drop)
    }

    fn is_null(&self, cell: &str) -> bool {
        cell.is_empty() || self.options.nulls.iter().any(|null| null == cell.trim())
    }

    /// Of a key, which is mostly where it was on the line before.
    fn position(&self, key: &str, likely: usize) -> Option<usize> {
        match self.columns.get_index(likely) {
            Some((name, _)) if name == key => Some(likely),
            _ => self.columns.get_index_of(key),
        }
    }

    fn blame(&self, error: Error) -> Error {
        Error::new(error.kind(), format!("file '{}': {error}", self.source.path.display()))
    }
}

/// A column of the file on its way into a field.
struct Filling<'a> {
    index: usize,
    field: &'a Field,
    spelling: Spelling,
    column: Column,
}

struct Batches<'a> {
    file: &'a TextFile,
    filling: Vec<Filling<'a>>,
    taken: usize,
    rows: usize,
    consume: &'a mut dyn FnMut(RecordBatch) -> bool,
}

impl Batches<'_> {
    /// Takes a row, and says whether more are wanted.
    fn add<'v>(
        &mut self,
        place: Place,
        value: impl Fn(&Filling) -> Result<Value<'v>, Misfit>,
    ) -> Result<bool> {
        for to in &mut self.filling {
            let name = || self.file.names().nth(to.index).unwrap_or_default();
            let value =
                value(to).map_err(|misfit| self.file.source.cell_fault(place, name(), misfit))?;
            to.column.push(&value);
        }
        self.taken += 1;
        if self.taken < self.rows { Ok(true) } else { self.hand_over() }
    }

    fn hand_over(&mut self) -> Result<bool> {
        let rows = std::mem::take(&mut self.taken);
        let schema = Schema::new(self.filling.iter().map(|to| to.field.clone())).to_arrow();
        let arrays = self.filling.iter_mut().map(|to| to.column.finish()).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(rows == 0
            || (self.consume)(RecordBatch::try_new_with_options(schema, arrays, &options)?))
    }
}
