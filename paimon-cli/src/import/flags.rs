//! The flags that say what a file cannot.

use std::path::Path;

use anyhow::{Result, anyhow};
use paimon_files::{DateOrder, DecimalMark, Encoding, Format, ReadOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Files (needed only when a message asks for one)")]
pub(super) struct FileFlags {
    /// The format, if the name's ending does not give it
    #[arg(long, value_enum)]
    format: Option<FormatName>,
    /// The encoding, if it is not UTF-8 and has no byte-order mark: windows-1252, gbk, utf-16le, ...
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// The character between fields, or `tab`
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The line that names the columns; every row below it is data
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    header_line: Option<u64>,
    /// What comes before a number's fraction
    #[arg(long, value_enum, value_name = "MARK")]
    decimal_mark: Option<Mark>,
    /// How to read 01/02/2026
    #[arg(long, value_enum, value_name = "ORDER")]
    date_order: Option<Order>,
    /// A field that means null, as the empty one does
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    nulls: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    Parquet,
    #[value(alias = "tsv")]
    Csv,
    #[value(alias = "json")]
    Jsonl,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    Dmy,
    Mdy,
}

impl FileFlags {
    pub(super) fn format(&self, path: &Path) -> Result<Format> {
        match self.format {
            Some(FormatName::Parquet) => Ok(Format::Parquet),
            Some(FormatName::Csv) => Ok(Format::Csv),
            Some(FormatName::Jsonl) => Ok(Format::JsonLines),
            None => Format::of(path)
                .map_err(|error| anyhow!("file '{}': {error}, or give --format", path.display())),
        }
    }

    /// The bytes that reading a file takes. Text is read twice.
    pub(super) fn work(&self, path: &Path) -> u64 {
        let passes = if matches!(self.format(path), Ok(Format::Parquet)) { 1 } else { 2 };
        path.metadata().map_or(0, |metadata| metadata.len() * passes)
    }

    pub(super) fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        (options.encoding, options.delimiter) = (self.encoding, self.delimiter);
        (options.header_line, options.nulls) = (self.header_line, self.nulls.clone());
        options.decimal_mark = self.decimal_mark.map(|mark| match mark {
            Mark::Point => DecimalMark::Point,
            Mark::Comma => DecimalMark::Comma,
        });
        options.date_order = self.date_order.map(|order| match order {
            Order::Dmy => DateOrder::DayFirst,
            Order::Mdy => DateOrder::MonthFirst,
        });
        options
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("it must be one ASCII character, or `tab`"),
    }
}
