//! The rows in `pgoutput`'s inserts, updates and deletes.

use anyhow::{Result, anyhow};
use paimon_core::RowKind;
use paimon_core::foreign::Misfit;

use super::definition::{Definition, Feed};
use super::types::Form;
use super::wire::Fields;
use crate::sync::{Rows, outage};

/// A table's columns, as the log gives them before its rows.
pub(super) struct Layout {
    /// Each with its type and that type's modifier.
    columns: Vec<(String, u32, i32)>,
    /// For each, whether an old row has it.
    identity: Vec<bool>,
}

/// How to read a declared table's changes.
pub(super) struct Decoder {
    pub forms: Vec<Form>,
    in_key: Vec<bool>,
    has_whole_rows: bool,
    pub wants_old_rows: bool,
    pub needs_old_rows: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cell<'a> {
    Value(Option<&'a [u8]>),
    /// A large value that the update has left alone.
    Unchanged,
}

/// One change. It is kept for the next, so that none allocates.
#[derive(Default)]
pub(super) struct Change<'a> {
    old: Vec<Cell<'a>>,
    new: Vec<Cell<'a>>,
    is_old_whole: bool,
}

pub(super) enum Fault {
    Misfit(usize, Misfit),
    LacksOldRow,
}

impl Layout {
    /// From a `Relation` message, after its id.
    pub(super) fn read(mut fields: Fields<'_>) -> Result<Self> {
        let (_schema, _name, _identity) = (fields.text()?, fields.text()?, fields.byte()?);
        let mut layout = Self { columns: Vec::new(), identity: Vec::new() };
        for _ in 0..fields.short()? {
            layout.identity.push(fields.byte()? & 1 == 1);
            layout.columns.push((fields.text()?, fields.int()?, fields.int()? as i32));
        }
        Ok(layout)
    }

    pub(super) fn is_of(&self, table: &Definition) -> bool {
        let own = table.columns.iter().map(|it| (&it.name, it.type_oid, it.modifier));
        let mut told = table.columns.iter().zip(&self.identity);
        let tells_key =
            told.all(|(column, is_told)| *is_told || !table.key.contains(&column.number));
        own.eq(self.columns.iter().map(|(name, oid, modifier)| (name, *oid, *modifier)))
            && (tells_key || table.feed == Feed::Inserts)
    }
}

impl<'a> Change<'a> {
    /// From a message, after its table's id.
    #[inline]
    pub(super) fn read(&mut self, mut fields: Fields<'a>, width: usize) -> Result<()> {
        self.old.clear();
        self.new.clear();
        self.is_old_whole = false;
        while !fields.0.is_empty() {
            let role = fields.byte()?;
            self.is_old_whole |= role == b'O';
            let cells = if role == b'N' { &mut self.new } else { &mut self.old };
            for _ in 0..fields.short()? {
                cells.push(match fields.byte()? {
                    b'n' => Cell::Value(None),
                    b'u' => Cell::Unchanged,
                    _ => Cell::Value(fields.value()?),
                });
            }
            if cells.len() != width {
                return Err(outage(anyhow!("a row in PostgreSQL's log lacks its table's columns")));
            }
        }
        Ok(())
    }
}

impl Decoder {
    pub(super) fn new(table: &Definition, all_as_text: bool) -> Self {
        Self {
            forms: table.forms(all_as_text),
            in_key: table.columns.iter().map(|column| table.key.contains(&column.number)).collect(),
            has_whole_rows: table.feed == Feed::WholeRows,
            wants_old_rows: false,
            needs_old_rows: false,
        }
    }

    /// `tag` is that of the change's message.
    #[inline]
    pub(super) fn push(
        &self,
        tag: u8,
        change: &mut Change<'_>,
        rows: &mut Rows,
    ) -> Result<(), Fault> {
        let Change { old, new, is_old_whole } = change;
        let is_whole = *is_old_whole && self.has_whole_rows;
        if tag != b'I' && self.needs_old_rows && !is_whole {
            return Err(Fault::LacksOldRow);
        }
        let mut moves = false;
        for ((old, new), in_key) in old.iter().zip(new.iter_mut()).zip(&self.in_key) {
            if *new == Cell::Unchanged && matches!(old, Cell::Value(Some(_))) {
                *new = *old;
            }
            moves |= *in_key && old != new;
        }
        if tag == b'D' || moves {
            self.push_row(old, rows)?;
            rows.end(RowKind::Delete);
        } else if tag == b'U' && is_whole && self.wants_old_rows {
            self.push_row(old, rows)?;
            rows.end(RowKind::UpdateBefore);
        }
        if tag != b'D' {
            self.push_row(new, rows)?;
            match tag {
                _ if moves => rows.end_moved(),
                b'U' => rows.end(RowKind::UpdateAfter),
                _ => rows.end(RowKind::Insert),
            }
        }
        Ok(())
    }

    #[inline]
    fn push_row(&self, cells: &[Cell<'_>], rows: &mut Rows) -> Result<(), Fault> {
        for (column, (cell, form)) in cells.iter().zip(&self.forms).enumerate() {
            match cell {
                Cell::Value(text) => {
                    form.push(*text, rows, column).map_err(|it| Fault::Misfit(column, it))?
                }
                Cell::Unchanged => rows.push_unchanged(column),
            }
        }
        Ok(())
    }
}
