//! The rows of a CSV file.

use std::collections::HashSet;
use std::io::Read;
use std::mem::discriminant;

use csv::{ErrorKind, ReaderBuilder, StringRecord};
use paimon_core::Result;

use crate::guess::Guess;
use crate::layout::Layout;
use crate::profile::guess;
use crate::text::{NOT_UTF8, Place, Source};
use crate::{invalid, quoted};

/// A last line added to every file. If it ends up inside a field, a quote was never closed.
const END_LINE: &str = "\n\0end";

pub(crate) const HEADER_ADVICE: &str = "`paimon import --header-line` says where the header is";

/// The rows under the header, less the blank ones.
pub(crate) struct Records<'a> {
    source: &'a Source,
    layout: Layout,
    reader: csv::Reader<Box<dyn Read>>,
    pub names: Vec<String>,
    /// Whether the header has a space after each delimiter, which is then no part of a value.
    spaced: bool,
    current: StringRecord,
}

impl<'a> Records<'a> {
    pub(crate) fn open(source: &'a Source, layout: Layout) -> Result<Self> {
        let text: Box<dyn Read> = Box::new(source.open(layout.header)?.chain(END_LINE.as_bytes()));
        let mut builder = ReaderBuilder::new();
        let reader =
            builder.delimiter(layout.delimiter).has_headers(false).flexible(true).from_reader(text);
        let current = StringRecord::new();
        let mut records =
            Self { source, layout, reader, names: Vec::new(), spaced: false, current };
        records.next_filled()?;
        records.spaced = records.current.iter().skip(1).all(|name| name.starts_with(' '));
        records.names = records.cells().map(|name| name.trim().to_owned()).collect();
        // Some programs end every line with delimiters.
        while records.names.pop_if(|name| name.is_empty()).is_some() {}
        let mut seen = HashSet::new();
        if let Some(index) = records.names.iter().position(String::is_empty) {
            return Err(records.bad_header(&format!("column {} has no name", index + 1)));
        }
        match records.names.iter().find(|name| !seen.insert(*name)) {
            Some(repeated) => Err(records.bad_header(&format!("`{repeated}` comes twice"))),
            None => Ok(records),
        }
    }

    /// Refuses a header that is more like the current row than like names. Years can be names.
    pub(crate) fn check_header(&self) -> Result<()> {
        let is_year = |name: &str| name.parse().is_ok_and(|year: u16| (1900..2200).contains(&year));
        let below = self.cells().map(guess).chain(std::iter::repeat(Guess::Nothing));
        for (index, (name, below)) in self.names.iter().zip(below).enumerate() {
            let is_alike = discriminant(&guess(name)) == discriminant(&below);
            if guess(name) != Guess::Text
                && (index == 0 || !is_year(name) && (is_alike || self.layout.has_title))
            {
                return Err(self.bad_header(&format!("it has the value {}", quoted(name))));
            }
        }
        Ok(())
    }

    fn bad_header(&self, fault: &str) -> paimon_core::Error {
        self.source.fault(
            self.layout.header,
            format_args!("must name the columns, but {fault}; {HEADER_ADVICE}"),
        )
    }

    pub(crate) fn advance(&mut self) -> Result<bool> {
        if !self.next_filled()? {
            return Ok(false);
        }
        let (found, wanted) = (self.current.len(), self.names.len());
        if found < wanted || self.current.iter().skip(wanted).any(|cell| !cell.trim().is_empty()) {
            let header = self.source.line(self.layout.header);
            let fault = format!("has {found} fields, but the header on line {header} has {wanted}");
            return Err(self.source.fault(self.place(), fault));
        }
        self.current.truncate(wanted);
        let names = self.cells().map(|cell| cell.trim_start_matches('\u{feff}').trim());
        if wanted > 1 && names.eq(&self.names) {
            return Err(self.source.fault(self.place(), "repeats the header"));
        }
        Ok(true)
    }

    fn next_filled(&mut self) -> Result<bool> {
        loop {
            let more =
                self.reader.read_record(&mut self.current).map_err(|error| match error.kind() {
                    ErrorKind::Utf8 { pos: Some(position), .. } => {
                        self.source.fault(self.layout.header + position.byte(), NOT_UTF8)
                    }
                    _ => invalid(error.to_string()),
                })?;
            let text = self.current.as_slice();
            if text.ends_with(END_LINE) {
                return Err(self.source.fault(self.place(), "has a quote that is never closed"));
            }
            if !more || text == END_LINE.trim_start() {
                self.current.clear();
                return Ok(false);
            }
            if !text.trim().is_empty() {
                return Ok(true);
            }
        }
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        self.current.iter().enumerate().map(|(index, cell)| {
            let Some(cell) = cell.strip_prefix(' ').filter(|_| self.spaced && index > 0) else {
                return cell;
            };
            // After a space, the parser takes quotes for part of the value.
            let inner = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            inner.filter(|inner| !inner.contains('"')).unwrap_or(cell)
        })
    }

    pub(crate) fn place(&self) -> Place {
        self.layout.header + self.current.position().map_or(0, csv::Position::byte)
    }
}
