//! The rows of a CSV file.

use std::collections::HashSet;
use std::io::BufRead;
use std::mem::discriminant;

use paimon_core::Result;
use paimon_core::foreign::{CsvRows, quoted};

use crate::guess::Guess;
use crate::layout::Layout;
use crate::profile::guess;
use crate::text::{Place, Source};

pub(crate) const HEADER_ADVICE: &str = "`paimon import --header-line` says where the header is";

/// The rows under the header.
pub(crate) struct Records<'a> {
    source: &'a Source,
    layout: Layout,
    rows: CsvRows<Box<dyn BufRead>>,
    pub names: Vec<String>,
    /// Whether the header has a space after each delimiter, which is then no part of a value.
    spaced: bool,
    /// Whether the file is so far as `paimon sql` prints one: with commas and line feeds, and
    /// nothing but the header and rows. Spreadsheets and people write otherwise.
    pub is_tidy: bool,
}

impl<'a> Records<'a> {
    pub(crate) fn open(source: &'a Source, layout: Layout) -> Result<Self> {
        let text: Box<dyn BufRead> = Box::new(source.open(layout.header)?);
        let rows = CsvRows::new(text, layout.delimiter, b'"', None);
        let is_tidy = layout.delimiter == b',' && layout.header == 0;
        let mut records = Self { source, layout, rows, names: Vec::new(), spaced: false, is_tidy };
        while records.next_row()? && records.is_blank() {
            records.is_tidy = false;
        }
        records.spaced = records.rows.fields().skip(1).all(|(name, _)| name.starts_with(' '));
        records.names = records.fields().map(|(name, _)| name.trim().to_owned()).collect();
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

    /// Moves to the next row that has the header's fields. It may be [blank](Self::is_blank).
    pub(crate) fn advance(&mut self) -> Result<bool> {
        while self.next_row()? {
            let (found, wanted) = (self.rows.fields().len(), self.names.len());
            let is_space = |(cell, is_quoted): (&str, bool)| !is_quoted && !cell.is_empty();
            if self.is_blank() && (found != wanted || self.fields().any(is_space)) {
                self.is_tidy = false;
                continue;
            }
            if found < wanted || self.fields().skip(wanted).any(|(cell, _)| !cell.trim().is_empty())
            {
                let header = self.source.line(self.layout.header);
                let fault =
                    format!("has {found} fields, but the header on line {header} has {wanted}");
                return Err(self.source.fault(self.place(), fault));
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// Moves to the next row that is not blank.
    pub(crate) fn advance_to_filled(&mut self) -> Result<bool> {
        while self.advance()? {
            if !self.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn next_row(&mut self) -> Result<bool> {
        let more =
            self.rows.advance().map_err(|fault| self.source.row_fault(self.place(), fault))?;
        self.is_tidy &= !self.rows.has_carriage_return();
        Ok(more)
    }

    /// Whether the row has nothing but spaces in its fields.
    pub(crate) fn is_blank(&self) -> bool {
        self.rows.fields().all(|(cell, _)| cell.trim().is_empty())
    }

    pub(crate) fn repeats_header(&self) -> bool {
        let names = self.cells().map(|cell| cell.trim_start_matches('\u{feff}').trim());
        self.names.len() > 1 && names.eq(&self.names)
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        self.fields().take(self.names.len()).map(|(cell, _)| cell)
    }

    /// Each with whether it is in quotes.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&str, bool)> {
        self.rows.fields().enumerate().map(|(index, (cell, is_quoted))| {
            let Some(cell) = cell.strip_prefix(' ').filter(|_| self.spaced && index > 0) else {
                return (cell, is_quoted);
            };
            // After a space, the parser takes quotes for part of the value.
            let inner = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            inner
                .filter(|inner| !inner.contains('"'))
                .map_or((cell, is_quoted), |inner| (inner, true))
        })
    }

    pub(crate) fn place(&self) -> Place {
        self.layout.header + self.rows.offset()
    }
}
