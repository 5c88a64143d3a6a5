//! A CSV or JSON Lines file, from its first pass to its batches.

mod batches;
mod survey;
mod types;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow::array::RecordBatch;
use batches::Batches;
use indexmap::IndexMap;
use paimon_core::{Error, Field, Result};

use crate::layout::Layout;
use crate::profile::Profile;
use crate::text::Source;
use crate::{DateOrder, DecimalMark, Encoding};

/// How the rows of a file are laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Typed columns.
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
    /// For a file that is not UTF-8 and has no byte-order mark.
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
    /// The first row of JSON that lacks a key is a batch of its own, without that column, so that a
    /// write can tell that from null.
    pub shows_absent_keys: bool,
    /// Counts the bytes of both passes.
    pub bytes_read: Arc<AtomicU64>,
}

/// A text file that has been read once. Its errors name the file.
#[derive(Debug)]
pub(crate) struct TextFile {
    source: Source,
    options: ReadOptions,
    /// Of CSV.
    layout: Option<Layout>,
    /// Whether a CSV row without values is a row of nulls, and not a gap; see `Records::is_tidy`.
    is_tidy: bool,
    /// Whether `""` is empty text. It is null from a writer that quotes every field, numbers too.
    has_empty_text: bool,
    /// Why the first row may be no data, if that is left for known types to settle.
    odd_first_row: Option<Error>,
    columns: IndexMap<String, Profile>,
}

impl TextFile {
    /// Reads the whole file, to learn its columns and how they are spelled.
    pub(crate) fn open(
        path: impl Into<PathBuf>,
        format: Format,
        options: ReadOptions,
    ) -> Result<Self> {
        let (encoding, bytes_read) = (options.encoding, options.bytes_read.clone());
        let source = Source { path: path.into(), encoding, bytes_read };
        let mut file = Self {
            source,
            options,
            layout: None,
            is_tidy: false,
            has_empty_text: false,
            odd_first_row: None,
            columns: IndexMap::new(),
        };
        let surveyed = match format {
            Format::Csv => file.survey_csv(),
            Format::JsonLines => file.survey_json(),
            Format::Parquet => Err(crate::invalid("Parquet is not text")),
        };
        surveyed.map_err(|error| file.blame(error))?;
        Ok(file)
    }

    /// The columns' names.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.keys().map(String::as_str)
    }

    /// Hands over batches of at most `rows` rows, for as long as `consume` returns true.
    ///
    /// `targets` has for each of the file's columns the field that it fills, or none to leave it out.
    pub(crate) fn read(
        &self,
        targets: &[Option<Field>],
        rows: usize,
        consume: &mut dyn FnMut(RecordBatch) -> bool,
    ) -> Result<()> {
        Batches::read(self, targets, rows, consume).map_err(|error| self.blame(error))
    }

    fn is_named_null(&self, cell: &str) -> bool {
        self.options.nulls.iter().any(|null| null == cell.trim())
    }

    /// Of a key, which is mostly where it was on the line before.
    fn position(&self, key: &str, likely: usize) -> Option<usize> {
        match self.columns.get_index(likely) {
            Some((name, _)) if name == key => Some(likely),
            _ => self.columns.get_index_of(key),
        }
    }

    fn blame(&self, error: Error) -> Error {
        crate::in_file(error, &self.source.path)
    }
}
