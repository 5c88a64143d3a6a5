//! Decodes one event into rows in the table's types.

use anyhow::{Result, anyhow, ensure};
use paimon_core::foreign::{Members, Value};
use paimon_core::{Accumulation, RowKind, Unchanged};
use paimon_files::column_named;

use super::convert::Obstacle;
use super::decode::{Encoding, Refusal, decode, kind_of};
use super::event::{Change, Connector, Event, Format, declared, parse};
use super::placeholders::{is_unchanged, is_zero};
use super::target::{Growth, Target};

/// Where the values of one of the source's columns go.
struct Slot {
    name: String,
    column: Option<usize>,
    encoding: Encoding,
    /// As JSON.
    default: Option<String>,
}

/// The columns of a row to decode.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Key,
    /// The key and the partition, as far as they are given.
    Place,
    Whole,
}

/// Decodes a whole event before any of it is kept.
pub(super) struct Reader<'a> {
    format: Format,
    pub target: &'a Target,
    /// The declaration that `slots` were made from.
    types: Option<&'a str>,
    slots: Vec<Slot>,
    pub connector: Connector,
    /// The event's rows, one after the other.
    pub values: Vec<Value<'a>>,
    pub kinds: Vec<RowKind>,
    pub unchanged: Vec<Unchanged>,
    growth: Growth,
    is_filled: Vec<bool>,
    /// For each column, whether no event may fill it.
    is_derived: Vec<bool>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(format: Format, target: &'a Target) -> Self {
        let mut is_derived = vec![true; target.schema.fields.len()];
        target.filled.iter().for_each(|column| is_derived[*column] = false);
        Self {
            format,
            target,
            types: None,
            slots: Vec::new(),
            connector: Connector::default(),
            values: Vec::new(),
            kinds: Vec::new(),
            unchanged: Vec::new(),
            growth: Vec::new(),
            is_filled: is_derived.clone(),
            is_derived,
        }
    }

    pub(super) fn read(&mut self, event: Event<'a>) -> Result<(), Obstacle> {
        self.forget_rows();
        let Event { connector, types, key, changes, .. } = event;
        let changes = changes?;
        match changes[..] {
            [] => return Ok(()),
            [Change::Truncate] => return Err(Obstacle::Truncates),
            _ => {}
        }
        self.connector = connector;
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

    fn forget_rows(&mut self) {
        self.values.clear();
        self.kinds.clear();
        self.unchanged.clear();
    }

    fn declare(&mut self, types: Option<&'a str>) -> Result<()> {
        let declared = types.map(|types| declared(self.format, types, &self.target.mappings));
        self.slots.clear();
        for source in declared.transpose()?.into_iter().flatten() {
            let column = self.column(&source.name)?;
            let kind = self.target.mapped(source.kind, source.encoding.is_fine_time());
            self.growth.extend(match column {
                None => Some((source.name.clone(), kind)),
                Some(column) if self.target.unfilled.contains(&column) => {
                    let field = &self.target.schema.fields[column];
                    Some((field.name.clone(), field.data_type.kind.clone()))
                }
                // Its type is only a start, from which values widen it.
                Some(_) if source.encoding == Encoding::ScaledDecimal => None,
                Some(column) => self.target.widened(column, &kind),
            });
            let (name, encoding, default) = (source.name, source.encoding, source.default);
            self.slots.push(Slot { name, column, encoding, default });
        }
        self.types = types;
        Ok(())
    }

    fn column(&self, name: &str) -> Result<Option<usize>> {
        let column = column_named(&self.target.schema, name);
        ensure!(
            column.is_none_or(|column| !self.is_derived[column]),
            "it has a column `{name}`, so a computed or metadata column needs another name"
        );
        Ok(column)
    }

    /// Whether the row has no column outside the table's key.
    pub(super) fn has_only_key(&mut self, row: &Members<'a>) -> bool {
        let in_key = &self.target.in_key;
        row.0.iter().enumerate().all(|(position, (name, _))| {
            let slot = self.slot(name, position);
            self.slots[slot].column.is_some_and(|column| in_key[column])
        })
    }

    /// Whether a deleted row tells nothing but its key. By default PostgreSQL logs no more, and
    /// Debezium then gives each other column null, its default, or the zero of its type.
    pub(super) fn tells_only_key(&mut self, row: &Members<'a>) -> bool {
        if self.connector == Connector::LogsWholeRows {
            return self.has_only_key(row);
        }
        let (target, mut all_are_blank, mut order_is_blank) = (self.target, true, None);
        for (position, (name, json)) in row.0.iter().enumerate() {
            let slot = self.slot(name, position);
            let Slot { column, default, .. } = &self.slots[slot];
            let is_blank = is_zero(json) || is_unchanged(json) || default.as_deref() == Some(*json);
            all_are_blank &= is_blank || column.is_some_and(|column| target.in_key[column]);
            if column.is_some_and(|column| target.rules.orders(column)) {
                *order_is_blank.get_or_insert(true) &= is_blank;
            }
        }
        // Without a schema, the defaults of the other columns are unknown.
        let may_have_defaults = self.connector == Connector::Postgres && self.types.is_none();
        all_are_blank || may_have_defaults && order_is_blank == Some(true)
    }

    pub(super) fn row(&mut self, row: &Members<'a>, kind: RowKind, part: Part) -> Result<()> {
        let (target, start, number) = (self.target, self.values.len(), self.kinds.len());
        self.values.resize(start + target.places_row.len(), Value::Null);
        self.is_filled.copy_from_slice(&self.is_derived);
        self.kinds.push(kind);
        for (position, (name, json)) in row.0.iter().enumerate() {
            let slot = self.slot(name, position);
            let Slot { column, encoding, .. } = &self.slots[slot];
            let is_left_out = self.format == Format::DebeziumJson && is_unchanged(json);
            let Some(column) = *column else {
                let is_value = *json != "null" && !is_left_out && part != Part::Key;
                if is_value && self.growth.iter().all(|(known, _)| known != name) {
                    self.growth.push((name.to_string(), target.mapped(kind_of(json), false)));
                }
                continue;
            };
            if std::mem::replace(&mut self.is_filled[column], true) {
                self.column(name)?;
                return Err(anyhow!("column `{name}` comes twice"));
            }
            match part {
                Part::Key if !target.in_key[column] => continue,
                Part::Place if !target.places_row[column] => continue,
                _ => {}
            }
            if is_left_out {
                // To a column that adds its values up, a null already means no change.
                let is_replaced = target.rules.accumulations[column] == Accumulation::None;
                if is_replaced && kind != RowKind::Delete {
                    self.unchanged.push(Unchanged { row: number, column, key_row: number });
                }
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
        for (column, value) in target.defaults.iter().filter(|_| part == Part::Whole) {
            if !self.is_filled[*column] {
                self.values[start + column] = value.clone();
            }
        }
        // Checked here so that an event which is bad anyway does not change the table.
        let lacks = |column: &usize| {
            target.in_key[*column] && matches!(self.values[start + column], Value::Null)
        };
        match (0..target.in_key.len()).find(lacks) {
            Some(column) if part != Part::Place => Err(anyhow!(
                "it has no value for `{}`, of the primary key",
                target.schema.fields[column].name
            )),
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
                Format::CanalJson => Encoding::Plain,
                _ => Encoding::Undeclared,
            };
            let column = column_named(&self.target.schema, name);
            self.slots.push(Slot { name: name.into(), column, encoding, default: None });
            self.slots.len() - 1
        })
    }
}
