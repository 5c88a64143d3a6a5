//! Aligned columns, for people.

use std::io::{self, Write};

use anyhow::Result;
use futures::TryStreamExt;
use paimon_sql::Rows;
use unicode_width::UnicodeWidthStr;

use super::counted;
use paimon_sql::internals::Column;

/// The widths come from this many rows, so that a long result needs no more memory than a short one.
const ROWS_TO_MEASURE: usize = 1000;

type Cells = Vec<String>;

pub(super) async fn print(mut rows: Rows, out: &mut impl Write) -> Result<()> {
    let schema = rows.schema();
    let mut pending = Vec::new();
    let mut more = true;
    while more && pending.len() < if rows.is_unbounded() { 1 } else { ROWS_TO_MEASURE } {
        more = read(&mut rows, &mut pending).await?;
    }
    let header: Cells = schema.fields().iter().map(|field| printable(field.name())).collect();
    let columns = schema.fields().iter().enumerate().map(|(index, field)| {
        let lines = pending.iter().chain([&header]).flat_map(|cells| cells[index].lines());
        Layout {
            width: lines.map(str::width).max().unwrap_or(0),
            right: field.data_type().is_numeric(),
        }
    });
    let columns: Vec<_> = columns.collect();
    let rule: String =
        columns.iter().map(|column| format!("+{}", "-".repeat(column.width + 2))).collect();
    writeln!(out, "{rule}+")?;
    print_row(&header, &columns, out)?;
    writeln!(out, "{rule}+")?;
    let mut count = 0;
    while more || !pending.is_empty() {
        count += pending.len() as u64;
        pending.drain(..).try_for_each(|cells| print_row(&cells, &columns, out))?;
        super::show_now(&rows, out)?;
        more = more && read(&mut rows, &mut pending).await?;
    }
    if count > 0 {
        writeln!(out, "{rule}+")?;
    }
    Ok(writeln!(out, "{}", counted(count, "row"))?)
}

struct Layout {
    width: usize,
    right: bool,
}

/// Appends the next batch to `pending`, and says whether there was one.
async fn read(rows: &mut Rows, pending: &mut Vec<Cells>) -> Result<bool> {
    let Some(batch) = rows.try_next().await? else { return Ok(false) };
    let columns = Column::all(&batch)?;
    for row in 0..batch.num_rows() {
        let cell = |column: &Column| {
            let mut text = String::new();
            match column.is_null(row) {
                true => Ok("NULL".to_owned()),
                false => column.text(row, &mut text).map(|()| printable(&text)),
            }
        };
        pending.push(columns.iter().map(cell).collect::<Result<_, _>>()?);
    }
    Ok(true)
}

/// Escapes control characters, which would steer the terminal, but keeps line breaks.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && character != '\n' {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

fn print_row(cells: &[String], columns: &[Layout], out: &mut impl Write) -> io::Result<()> {
    let height = cells.iter().map(|cell| cell.lines().count()).max().unwrap_or(0).max(1);
    let mut cells: Vec<_> = cells.iter().map(|cell| cell.lines()).collect();
    for _ in 0..height {
        for (lines, column) in cells.iter_mut().zip(columns) {
            let line = lines.next().unwrap_or_default();
            let padding = " ".repeat(column.width.saturating_sub(line.width()));
            let (left, right) = if column.right { (&*padding, line) } else { (line, &*padding) };
            write!(out, "| {left}{right} ")?;
        }
        writeln!(out, "|")?;
    }
    Ok(())
}
