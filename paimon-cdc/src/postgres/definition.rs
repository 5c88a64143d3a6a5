//! A table as the lake has it, and which changes to it the log cannot express.
//!
//! The log has no DDL. It names a table's columns before its rows, but cannot tell a renamed column
//! from a new one, nor that rows were rewritten. So each commit keeps a [`Definition`], which is
//! compared with the catalog.

use anyhow::{Context, Result};
use paimon_core::DataType;
use serde::{Deserialize, Serialize};

use super::catalog::{Listed, checksum};
use super::types::{Form, TEXT, VARCHAR};
use crate::sync::{SourceColumn, SourceTable};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Definition {
    /// The identifier of the server's cluster.
    pub system: String,
    pub oid: u32,
    pub feed: Feed,
    /// Changes if it leaves its publication, even for a moment.
    pub membership: Vec<u32>,
    /// Changes with each write that its feed leaves out.
    pub unlogged_writes: String,
    /// The id and the file of the table, or of each of its partitions.
    pub files: Vec<(u32, u32)>,
    /// The columns that it has ever had.
    pub width: u16,
    pub key: Vec<u16>,
    pub columns: Vec<Column>,
    #[serde(skip)]
    pub comment: Option<String>,
}

/// What the log tells of a table.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Feed {
    /// Every change, with the old key.
    Keys,
    /// Every change, with the whole old row.
    WholeRows,
    /// It has no replica identity, so its updates would fail if they were published.
    Inserts,
    /// It is unlogged.
    Nothing,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Column {
    pub number: u16,
    pub name: String,
    pub type_oid: u32,
    pub modifier: i32,
    pub form: Form,
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_null: bool,
    /// The transaction that last altered it.
    pub version: u32,
    /// How many labels its enum has, and their checksum.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: (usize, u32),
    /// Whether it has had a value that its form cannot hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_text: bool,
    #[serde(skip)]
    pub comment: Option<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Definition {
    pub(super) fn parse(note: &str) -> Result<Self> {
        serde_json::from_str(note).context("its stored position is not one of PostgreSQL")
    }

    pub(super) fn forms(&self, all_as_text: bool) -> Vec<Form> {
        let form =
            |column: &Column| if all_as_text || column.is_text { Form::TEXT } else { column.form };
        self.columns.iter().map(form).collect()
    }

    pub(super) fn source_table(&self, all_as_text: bool) -> Result<SourceTable> {
        let column = |(column, form): (&Column, Form)| SourceColumn {
            id: Some(column.number.into()),
            name: column.name.clone(),
            data_type: DataType::new(form.kind()).with_nullable(!column.not_null),
            comment: column.comment.clone(),
        };
        let key = self.key.iter().filter_map(|number| Some(self.column(*number)?.name.clone()));
        Ok(SourceTable {
            columns: self.columns.iter().zip(self.forms(all_as_text)).map(column).collect(),
            key: key.collect(),
            comment: self.comment.clone(),
            note: serde_json::to_string(self)?,
        })
    }

    pub(super) fn column(&self, number: u16) -> Option<&Column> {
        let found = self.columns.binary_search_by_key(&number, |column| column.number);
        self.columns.get(found.ok()?)
    }

    /// Takes from a later definition what may have changed without the layout: the rows to come
    /// may have nulls, or no longer their whole old rows.
    pub(super) fn loosen(&mut self, later: &Self) {
        for column in &mut self.columns {
            column.not_null &= later.column(column.number).is_some_and(|later| later.not_null);
        }
        self.feed = later.feed;
    }

    /// Why the log's rows do not lead from this to the table that is `listed`, and defined as `now`.
    pub(super) fn gap_to(&self, now: &Self, listed: &Listed) -> Option<String> {
        let logs_all = |table: &Self| matches!(table.feed, Feed::Keys | Feed::WholeRows);
        let reason =
            if self.key != now.key || self.feed != now.feed && !(logs_all(self) && logs_all(now)) {
                "its key or its replica identity has changed"
            } else if self.membership != now.membership {
                "it was taken out of the publication"
            } else if self.unlogged_writes != now.unlogged_writes {
                "it may have had changes that are not in the log"
            } else if listed.is_partitioned && !self.has_same_partitions(listed) {
                "a partition was attached, detached, dropped or rewritten"
            } else {
                return self.gap_in_columns(now, listed);
            };
        Some(reason.into())
    }

    fn has_same_partitions(&self, listed: &Listed) -> bool {
        let is_known = |file| self.files.binary_search(&file).is_ok();
        let (known, new): (Vec<_>, Vec<_>) =
            listed.parts.iter().partition(|it| is_known((it.oid, it.file)));
        known.len() == self.files.len() && new.iter().all(|part| part.was_created_in_place)
    }

    fn gap_in_columns(&self, now: &Self, listed: &Listed) -> Option<String> {
        // TRUNCATE and VACUUM FULL give it a new file too, but alter no column.
        let is_rewritten = !listed.is_partitioned && self.files != now.files;
        let mut added = 0;
        for listed in &listed.columns {
            let Some(new) = now.column(listed.number) else { continue };
            let old = self.column(new.number);
            added += u16::from(old.is_none());
            let fault = match old {
                _ if is_rewritten && old.is_none_or(|old| old.version != new.version) => {
                    "was rewritten"
                }
                None if listed.has_old_default => "was added with a default",
                None => continue,
                Some(old)
                    if old.type_oid != new.type_oid
                        && (old.type_oid, new.type_oid) != (VARCHAR, TEXT) =>
                {
                    "has another type"
                }
                Some(old) if checksum(&listed.labels, old.labels.0) != old.labels.1 => {
                    "has a type that was altered"
                }
                Some(_) => continue,
            };
            return Some(format!("column `{}` {fault}", new.name));
        }
        let has_dropped = self.columns.iter().any(|old| now.column(old.number).is_none());
        // The log's columns are known by name, which may have passed from one to another.
        let is_unclear =
            added > 0 && (has_dropped || now.width != self.width.saturating_add(added));
        match is_rewritten && now.feed == Feed::Nothing {
            true => Some("it was truncated or rewritten".into()),
            false => is_unclear.then(|| "columns were both added and dropped".into()),
        }
    }
}
