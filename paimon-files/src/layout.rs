//! Finds a CSV file's delimiter and header from its first lines.

use std::collections::BTreeMap;
use std::io::Read;

use paimon_core::Result;
use paimon_core::foreign::CsvRows;

use crate::invalid;
use crate::text::{Place, Source, io_error};

const SAMPLE_BYTES: u64 = 1 << 18;
const SAMPLE_ROWS: usize = 200;
/// From the least likely, since the last of equals is taken.
const DELIMITERS: [u8; 4] = *b"|;\t,";

#[derive(Debug, Clone, Copy)]
pub(crate) struct Layout {
    pub delimiter: u8,
    pub header: Place,
    /// Whether lines above the header were taken for a title.
    pub has_title: bool,
    /// Whether the header comes straight after them.
    pub touches_title: bool,
}

/// A row that is not blank.
struct Row {
    place: Place,
    fields: usize,
    filled: usize,
    /// Fields up to the last that is filled.
    extent: usize,
    is_comment: bool,
}

impl Layout {
    pub(crate) fn find(
        source: &Source,
        delimiter: Option<u8>,
        header_line: Option<u64>,
    ) -> Result<Self> {
        let mut sample = Vec::new();
        source.peek()?.take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(io_error)?;
        // Only ASCII lays a file out. What is not UTF-8 is refused later, with its line.
        sample.iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'?');
        let start = header_line.map_or(0, |line| line_start(&sample, line));
        // Excel's own way to name the delimiter.
        let (start, named) = match sample[start..] {
            [b's', b'e', b'p', b'=', named, b'\r' | b'\n', ..] => (start + 5, Some(named)),
            _ => (start, None),
        };
        let most = if header_line.is_some() { 1 } else { SAMPLE_ROWS };
        let candidates = delimiter.or(named).map_or(DELIMITERS.to_vec(), |only| vec![only]);
        let tables = candidates.into_iter().map(|mark| (mark, rows(&sample[start..], mark, most)));
        let best = tables.max_by_key(|(_, rows)| (is_even(rows), splits(rows)));
        let Some((delimiter, rows)) = best.filter(|(_, rows)| !rows.is_empty()) else {
            return Err(invalid("it is empty; the first row must name the columns"));
        };
        let index = if splits(&rows).0 == 0 { 0 } else { header(&rows) };
        let header = start as u64 + rows[index].place;
        let touches_title = index > 0
            && source.line(start as u64 + rows[index - 1].place) + 1 == source.line(header);
        Ok(Self { delimiter, header, has_title: index > 0, touches_title })
    }
}

fn line_start(text: &[u8], line: u64) -> usize {
    let ends_line =
        |at: &usize| text[*at] == b'\n' || text[*at] == b'\r' && text.get(at + 1) != Some(&b'\n');
    let mut starts = [0].into_iter().chain((0..text.len()).filter(ends_line).map(|at| at + 1));
    starts.nth(line.saturating_sub(1) as usize).unwrap_or(text.len())
}

fn rows(sample: &[u8], delimiter: u8, most: usize) -> Vec<Row> {
    let (mut reader, mut rows) = (CsvRows::new(sample, delimiter, b'"', None), Vec::new());
    while rows.len() < most {
        let (more, place) = (reader.advance(), reader.offset());
        match more {
            Ok(true) => {}
            Ok(false) => break,
            // The sample ends inside quotes.
            Err(_) => {
                rows.push(Row { place, fields: 1, filled: 1, extent: 1, is_comment: false });
                break;
            }
        }
        let cells = || reader.fields().map(|(cell, _)| cell);
        let filled = || cells().enumerate().filter(|(_, cell)| !cell.trim_ascii().is_empty());
        rows.extend(filled().last().map(|(last, _)| Row {
            place,
            fields: cells().count(),
            filled: filled().count(),
            extent: last + 1,
            is_comment: cells().next().is_some_and(|cell| cell.starts_with("# ")),
        }));
    }
    rows
}

/// Whether the rows all split alike, but for the last, which the sample may have cut short.
///
/// That beats any count, since under another delimiter each line of a value is a row.
fn is_even(rows: &[Row]) -> bool {
    let whole = if rows.len() > 2 { &rows[..rows.len() - 1] } else { rows };
    whole.len() > 1 && whole.iter().all(|row| row.fields > 1 && row.fields == whole[0].fields)
}

/// How many rows have the most common number of fields above one, and that number.
fn splits(rows: &[Row]) -> (usize, usize) {
    let mut counts = BTreeMap::<usize, usize>::new();
    rows.iter()
        .filter(|row| row.fields > 1)
        .for_each(|row| *counts.entry(row.fields).or_default() += 1);
    let (count, fields) =
        counts.into_iter().map(|(fields, count)| (count, fields)).max().unwrap_or_default();
    let has_them = |row: Option<&Row>| row.is_some_and(|row| row.fields == fields);
    // A delimiter in a few values of a single column splits nothing.
    let is_table =
        count * 2 > rows.len() || has_them(rows.first()) || count > 1 && has_them(rows.last());
    if is_table { (count, fields) } else { (0, 0) }
}

/// The first row that fills most of the table's width, and is no note such as `Exported,today`.
fn header(rows: &[Row]) -> usize {
    let (_, fields) = splits(rows);
    let width =
        rows.iter().filter(|row| row.fields == fields).map(|row| row.extent).max().unwrap_or(0);
    let is_note = |row: &Row| row.fields != fields && (row.fields <= 2 || row.is_comment);
    rows.iter().position(|row| row.filled * 2 > width && !is_note(row)).unwrap_or(0)
}
