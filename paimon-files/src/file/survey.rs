//! The first pass, which also refuses rows that are not data.

use paimon_core::Result;
use paimon_core::foreign::Members;

use super::TextFile;
use crate::csv::Records;
use crate::guess::Guess;
use crate::invalid;
use crate::layout::Layout;
use crate::profile::{Profile, guess};
use crate::text::Place;

const TOTALS: [&str; 7] = ["total", "totals", "grand total", "sum", "summe", "合计", "总计"];
const DATA_ADVICE: &str =
    "remove it, or give `paimon import` the --header-line to take every row below it";

impl TextFile {
    pub(super) fn survey_csv(&mut self) -> Result<()> {
        let layout = Layout::find(&self.source, self.options.delimiter, self.options.header_line)?;
        let mut records = Records::open(&self.source, layout)?;
        let mut profiles: Vec<_> = records.names.iter().map(|_| Profile::default()).collect();
        let is_guessed = self.options.header_line.is_none();
        let mut more = records.advance_to_filled()?;
        if is_guessed {
            records.check_header()?;
        }
        let is_wordy = |cell: &str| matches!(guess(cell), Guess::Text | Guess::Nothing);
        let wordy_first_row = (more && records.cells().all(is_wordy)).then(|| records.place());
        let (mut totals, mut quotes_all) = (None, true);
        while more {
            let place = records.place();
            if is_guessed && records.repeats_header() {
                return Err(self
                    .source
                    .fault(place, format_args!("repeats the header; {DATA_ADVICE}")));
            }
            quotes_all = quotes_all && records.fields().all(|(_, is_quoted)| is_quoted);
            for (profile, cell) in profiles.iter_mut().zip(records.cells()) {
                if !self.is_named_null(cell) {
                    profile.add_text(cell, place);
                }
            }
            let label =
                records.cells().map(str::trim).find(|cell| !cell.is_empty()).unwrap_or_default();
            let is_total =
                TOTALS.iter().any(|word| word.eq_ignore_ascii_case(label.trim_end_matches(':')));
            totals = is_total.then_some(place);
            more = records.advance_to_filled()?;
        }
        if is_guessed
            && let Some(place) = totals.filter(|_| profiles.iter().any(|p| p.clues.typed > 1))
        {
            return Err(self
                .source
                .fault(place, format_args!("looks like a row of totals; {DATA_ADVICE}")));
        }
        if is_guessed
            && let Some(place) = wordy_first_row.filter(|place| stands_out(*place, &profiles))
        {
            let fault = format!(
                "looks like units or a second header, since it has no value; {DATA_ADVICE}"
            );
            let fault = self.source.fault(place, fault);
            // In a table's own output it is a row like any other, and the table's types will tell.
            if !records.is_tidy {
                return Err(fault);
            }
            self.odd_first_row = Some(fault);
        }
        if layout.has_title {
            let (path, line) = (self.source.path.display(), self.source.line(layout.header));
            tracing::warn!(
                "file '{path}': the header is on line {line}; what is above it is left out"
            );
        }
        let has_numbers =
            profiles.iter().any(|profile| profile.clues.typed > 0 && !profile.is_text());
        self.has_empty_text = !(self.is_named_null("") || quotes_all && has_numbers);
        self.is_tidy = records.is_tidy;
        self.columns = records.names.into_iter().zip(profiles).collect();
        self.layout = Some(layout);
        Ok(())
    }

    pub(super) fn survey_json(&mut self) -> Result<()> {
        let Self { source, columns, .. } = self;
        let mut last_seen: Vec<Option<Place>> = Vec::new();
        let mut has_rows = false;
        source.for_each_object(|place, Members(members)| {
            for (key, json) in members {
                let index = columns.get_index_of(&*key).unwrap_or_else(|| {
                    last_seen.push(None);
                    columns.insert_full(key.to_string(), Profile::default()).0
                });
                if last_seen[index].replace(place) == Some(place) {
                    return Err(source.cell_fault(place, &key, "the key comes twice"));
                }
                columns[index]
                    .add_json(json, place)
                    .map_err(|why| source.cell_fault(place, &key, why))?;
            }
            has_rows = true;
            Ok(true)
        })?;
        match has_rows && columns.is_empty() {
            true => Err(invalid("it has no object with a key")),
            false => Ok(()),
        }
    }
}

/// Whether a row has the only word of some column.
fn stands_out(row: Place, profiles: &[Profile]) -> bool {
    profiles.iter().map(|profile| &profile.clues).any(|clues| {
        clues.typed > 0
            && clues.words == 1
            && clues.first_word.as_ref().is_some_and(|word| word.place == row)
    })
}
