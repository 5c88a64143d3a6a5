//! The second pass, which converts.

use arrow::array::{RecordBatch, RecordBatchOptions};
use paimon_core::foreign::{Column, Members, Misfit, Value};
use paimon_core::{Field, Result, RowKind, Schema};

use super::TextFile;
use crate::csv::Records;
use crate::layout::Layout;
use crate::spelling::Spelling;
use crate::text::Place;
use crate::value::spelled;

/// A column of the file on its way into a field.
struct Filling<'a> {
    index: usize,
    field: &'a Field,
    spelling: Spelling,
    column: Column,
}

pub(super) struct Batches<'a> {
    file: &'a TextFile,
    filling: Vec<Filling<'a>>,
    taken: usize,
    rows: usize,
    consume: &'a mut dyn FnMut(RecordBatch) -> bool,
    /// Whether `consume` has had enough.
    is_stopped: bool,
}

impl<'a> Batches<'a> {
    /// See [`TextFile::read`].
    pub(super) fn read(
        file: &'a TextFile,
        targets: &'a [Option<Field>],
        rows: usize,
        consume: &'a mut dyn FnMut(RecordBatch) -> bool,
    ) -> Result<()> {
        let mut filling = Vec::new();
        for (index, field) in targets.iter().enumerate().take(file.columns.len()) {
            let Some(field) = field else { continue };
            let spelling = file.spelling(index, &field.data_type.kind)?;
            filling.push(Filling { index, field, spelling, column: Column::new(&field.data_type) });
        }
        let mut batches = Self { file, filling, taken: 0, rows, consume, is_stopped: false };
        match file.layout {
            Some(layout) => batches.read_csv(layout)?,
            None => batches.read_json()?,
        }
        batches.hand_over(|_| true)
    }

    fn read_csv(&mut self, layout: Layout) -> Result<()> {
        let file = self.file;
        let takes_null_rows =
            file.is_tidy && self.filling.iter().all(|to| to.field.data_type.nullable);
        let (mut records, mut has_warned) = (Records::open(&file.source, layout)?, false);
        while !self.is_stopped && records.advance()? {
            let is_value = |(cell, is_quoted): &(&str, bool)| match cell.is_empty() {
                true => *is_quoted && file.has_empty_text,
                false => !file.is_named_null(cell),
            };
            let cells =
                records.fields().map(|field| Some(field).filter(is_value).map(|(cell, _)| cell));
            let cells = Vec::from_iter(cells);
            if records.is_blank() && cells.iter().all(Option::is_none) {
                if !takes_null_rows {
                    continue;
                }
                if !std::mem::replace(&mut has_warned, true) {
                    let note = file
                        .source
                        .fault(records.place(), "has no values, so it is a row of nulls");
                    tracing::warn!("{}", file.blame(note));
                }
            }
            self.add(records.place(), |to| {
                let value =
                    cells.get(to.index).copied().flatten().map_or(Ok(Value::Null), |cell| {
                        spelled(cell.into(), &to.field.data_type.kind, to.spelling)
                    });
                value?.checked(&to.field.data_type)
            })?;
        }
        Ok(())
    }

    fn read_json(&mut self) -> Result<()> {
        let file = self.file;
        let kinds = file.columns.get_index_of(RowKind::COLUMN);
        // Whether a row that adds, and one that retracts, has shown that a key can be absent.
        let mut shown = vec![[!file.options.shows_absent_keys; 2]; file.columns.len()];
        file.source.for_each_object(|place, Members(members)| {
            let mut cells = vec![None; file.columns.len()];
            for (position, (key, json)) in members.into_iter().enumerate() {
                let changed = || file.source.fault(place, "changed while it was read");
                cells[file.position(&key, position).ok_or_else(changed)?] = Some(json);
            }
            let retracts =
                kinds.and_then(|at| cells[at]).is_some_and(|kind| kind.starts_with("\"-"));
            let mut stands_alone = false;
            for (_, shown) in cells.iter().zip(&mut shown).filter(|(cell, _)| cell.is_none()) {
                stands_alone |= !std::mem::replace(&mut shown[usize::from(retracts)], true);
            }
            if stands_alone {
                self.hand_over(|_| true)?;
            }
            self.add(place, |to| {
                let (json, data_type) = (cells[to.index].unwrap_or("null"), &to.field.data_type);
                Value::from_json(json, &data_type.kind, to.spelling)?.checked(data_type)
            })?;
            if stands_alone {
                self.hand_over(|index| cells[index].is_some())?;
            }
            Ok(!self.is_stopped)
        })
    }

    fn add<'v>(
        &mut self,
        place: Place,
        value: impl Fn(&Filling) -> Result<Value<'v>, Misfit>,
    ) -> Result<()> {
        if self.taken >= self.rows {
            self.hand_over(|_| true)?;
        }
        for to in &mut self.filling {
            let name = || self.file.names().nth(to.index).unwrap_or_default();
            let value =
                value(to).map_err(|misfit| self.file.source.cell_fault(place, name(), misfit))?;
            to.column.push(&value);
        }
        self.taken += 1;
        Ok(())
    }

    /// Hands over the rows so far, with those of the file's columns that `has` is true for.
    fn hand_over(&mut self, has: impl Fn(usize) -> bool) -> Result<()> {
        let rows = std::mem::take(&mut self.taken);
        let schema = Schema::new(self.filling.iter().map(|to| to.field.clone())).to_arrow();
        let arrays = self.filling.iter_mut().map(|to| to.column.finish()).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(schema, arrays, &options)?;
        let kept =
            Vec::from_iter((0..self.filling.len()).filter(|at| has(self.filling[*at].index)));
        if rows > 0 && !self.is_stopped {
            self.is_stopped = !(self.consume)(batch.project(&kept)?);
        }
        Ok(())
    }
}
