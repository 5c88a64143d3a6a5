//! Turns lines of events into one batch in the table's types.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use datafusion::arrow::array::{ArrayRef, Int8Array, RecordBatch};
use paimon_core::RowKind;
use paimon_files::{Column, Members, Value};

use super::decode::{Encoding, Refusal, decode, kind_of};
use super::event::{Change, Event, Format, parse};
use super::target::{Growth, Target};
use super::{canal, debezium};
use crate::flags::column_named;

pub(super) struct Converted {
    /// The table that it was converted for.
    pub target: Arc<Target>,
    pub rows: Result<Option<RecordBatch>>,
    /// Each event that gave rows: where its line ends, and where its rows do.
    pub ends: Vec<(usize, usize)>,
    /// The length of the lines that were converted.
    pub length: usize,
    /// What is the matter with the line after them.
    pub obstacle: Option<Obstacle>,
}

pub(super) enum Obstacle {
    Bad(anyhow::Error),
    /// With the primary key, if the event names it.
    Grows(Growth, Vec<String>),
}

impl From<anyhow::Error> for Obstacle {
    fn from(error: anyhow::Error) -> Self {
        Self::Bad(error)
    }
}

pub(super) fn first_line(text: &[u8]) -> &[u8] {
    memchr::memchr(b'\n', text).map_or(text, |end| &text[..=end])
}

pub(super) fn convert(text: &[u8], format: Format, target: &Arc<Target>) -> Converted {
    let fields = &target.schema.fields;
    let mut columns: Vec<_> = fields.iter().map(|field| Column::new(&field.data_type)).collect();
    let mut reader = Reader::new(format, target);
    let (mut kinds, mut ends, mut length, mut obstacle) = (Vec::new(), Vec::new(), 0, None);
    while length < text.len() {
        let line = first_line(&text[length..]);
        if let Err(found) = reader.read(line.trim_ascii()) {
            obstacle = Some(found);
            break;
        }
        length += line.len();
        for (value, index) in reader.values.iter().zip((0..columns.len()).cycle()) {
            columns[index].push(value);
        }
        kinds.extend(reader.kinds.iter().map(|kind| *kind as i8));
        ends.extend((!reader.kinds.is_empty()).then_some((length, kinds.len())));
    }
    let rows = (!kinds.is_empty()).then(|| {
        let kinds: ArrayRef = Arc::new(Int8Array::from(kinds));
        let arrays = fields
            .iter()
            .zip(&mut columns)
            .map(|(field, column)| Ok((&*field.name, column.finish()?)));
        let arrays = arrays.chain([Ok((RowKind::COLUMN, kinds))]).collect::<Result<Vec<_>>>()?;
        Ok(RecordBatch::try_from_iter(arrays)?)
    });
    Converted { target: target.clone(), rows: rows.transpose(), ends, length, obstacle }
}

/// Where the values of one of the source's columns go.
struct Slot {
    name: String,
    column: Option<usize>,
    encoding: Encoding,
}

/// Decodes a whole event before any of it is kept.
struct Reader<'a> {
    format: Format,
    target: &'a Target,
    /// The declaration that `slots` were made from.
    types: Option<&'a str>,
    slots: Vec<Slot>,
    /// The event's rows, one after the other.
    values: Vec<Value<'a>>,
    kinds: Vec<RowKind>,
    growth: Growth,
    is_filled: Vec<bool>,
}

impl<'a> Reader<'a> {
    fn new(format: Format, target: &'a Target) -> Self {
        let is_filled = vec![false; target.schema.fields.len()];
        let (slots, values, kinds, growth) = Default::default();
        Self { format, target, types: None, slots, values, kinds, growth, is_filled }
    }

    fn read(&mut self, line: &'a [u8]) -> Result<(), Obstacle> {
        self.values.clear();
        self.kinds.clear();
        let Event { types, key, changes } = match self.format {
            _ if line.is_empty() => return Ok(()),
            Format::DebeziumJson => debezium::event(line, self.types)?,
            Format::CanalJson => canal::event(line)?,
        };
        if changes.is_empty() {
            return Ok(());
        }
        let is_same_text = types.map(|text| text.as_ptr()) == self.types.map(|text| text.as_ptr());
        if !is_same_text && types != self.types {
            self.declare(types)?;
        }
        changes.iter().try_for_each(|change| self.change(change))?;
        if !self.growth.is_empty() {
            let key = key.map(parse).transpose()?.unwrap_or_default();
            return Err(Obstacle::Grows(std::mem::take(&mut self.growth), key));
        }
        if self.values.is_empty() { Err(anyhow!("its row has no value").into()) } else { Ok(()) }
    }

    fn declare(&mut self, types: Option<&'a str>) -> Result<()> {
        let declared = types.map(match self.format {
            Format::DebeziumJson => debezium::columns,
            Format::CanalJson => canal::columns,
        });
        self.slots.clear();
        for source in declared.transpose()?.into_iter().flatten() {
            let column = column_named(&self.target.schema, &source.name);
            self.growth.extend(match column {
                None => Some((source.name.clone(), source.kind)),
                // Its type is only a start, from which values widen it.
                Some(_) if source.encoding == Encoding::ScaledDecimal => None,
                Some(column) => self.target.widened(column, &source.kind),
            });
            self.slots.push(Slot { name: source.name, column, encoding: source.encoding });
        }
        self.types = types;
        Ok(())
    }

    fn change(&mut self, change: &Change<'a>) -> Result<()> {
        let Target { schema, places_row, keeps_before, needs_before } = self.target;
        let (before, after) = match change {
            Change::Insert(row) => return self.row(row, RowKind::Insert, false),
            _ if schema.primary_keys.is_empty() && !schema.fields.is_empty() => {
                return Err(anyhow!("a table without a primary key takes only inserts"));
            }
            Change::Delete(row) => return self.row(row, RowKind::Delete, false),
            Change::Update(None, _) if *needs_before => {
                return Err(anyhow!(
                    "the update lacks its old row, which an aggregation table must subtract"
                ));
            }
            Change::Update(None, after) => return self.row(after, RowKind::UpdateAfter, false),
            Change::Update(Some(before), after) => (before, after),
        };
        let (start, rows, width) = (self.values.len(), self.kinds.len(), places_row.len());
        self.row(before, RowKind::UpdateBefore, !keeps_before)?;
        self.row(after, RowKind::UpdateAfter, false)?;
        let (old, new) = self.values[start..].split_at(width);
        // A source may send only a part of the old row, so a null there says nothing.
        let moves =
            (0..width).any(|at| places_row[at] && old[at] != Value::Null && old[at] != new[at]);
        if moves {
            self.values.truncate(start);
            self.kinds.truncate(rows);
            self.row(before, RowKind::Delete, false)?;
            self.row(after, RowKind::Insert, false)?;
        } else if !keeps_before {
            self.values.drain(start..start + width);
            self.kinds.remove(rows);
        }
        Ok(())
    }

    fn row(&mut self, row: &Members<'a>, kind: RowKind, only_its_place: bool) -> Result<()> {
        let (target, start) = (self.target, self.values.len());
        self.values.resize(start + target.places_row.len(), Value::Null);
        self.is_filled.fill(false);
        self.kinds.push(kind);
        for (position, (name, json)) in row.0.iter().enumerate() {
            let slot = self.slot(name, position);
            let Slot { column, encoding, .. } = &self.slots[slot];
            let Some(column) = *column else {
                if *json != "null" && self.growth.iter().all(|(known, _)| known != name) {
                    self.growth.push((name.to_string(), kind_of(json)));
                }
                continue;
            };
            if std::mem::replace(&mut self.is_filled[column], true) {
                return Err(anyhow!("column `{name}` comes twice"));
            }
            if only_its_place && !target.places_row[column] {
                continue;
            }
            let field = &target.schema.fields[column];
            match decode(json, encoding, &field.data_type.kind) {
                Ok(value) => self.values[start + column] = value,
                // The column is about to change, and the event will be read again.
                Err(_) if self.growth.iter().any(|(growing, _)| *growing == field.name) => {}
                Err(Refusal { misfit, needs }) => {
                    let widened = needs.and_then(|kind| target.widened(column, &kind));
                    self.growth.push(widened.ok_or_else(|| anyhow!("column `{name}`: {misfit}"))?);
                }
            }
        }
        // Checked here so that an event which is bad anyway does not change the table.
        let lacks = |key: &&String| {
            let column = target.schema.fields.iter().position(|field| field.name == **key);
            column.is_some_and(|column| self.values[start + column] == Value::Null)
        };
        match target.schema.primary_keys.iter().find(lacks) {
            Some(key) if !only_its_place => {
                Err(anyhow!("it has no value for `{key}`, of the primary key"))
            }
            _ => Ok(()),
        }
    }

    /// Keys mostly come in the order that they had before.
    fn slot(&mut self, name: &str, likely: usize) -> usize {
        if self.slots.get(likely).is_some_and(|slot| slot.name == name) {
            return likely;
        }
        self.slots.iter().position(|slot| slot.name == name).unwrap_or_else(|| {
            let encoding = match self.format {
                Format::DebeziumJson => Encoding::Undeclared,
                Format::CanalJson => Encoding::Plain,
            };
            self.slots.push(Slot {
                name: name.into(),
                column: column_named(&self.target.schema, name),
                encoding,
            });
            self.slots.len() - 1
        })
    }
}
