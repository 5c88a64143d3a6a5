//! A table as it was at some position. The log names no columns, so each commit keeps this.

use serde::{Deserialize, Serialize};

use crate::sync::SourceName;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Definition {
    pub columns: Vec<Column>,
    /// The ids of the primary key's columns, or else of a unique index's that take no nulls.
    pub key: Vec<u32>,
    pub key_is_primary: bool,
    /// Its index has only the start of a column.
    #[serde(skip_serializing_if = "is_default")]
    pub key_has_prefix: bool,
    pub last_id: u32,
    /// For new columns that name none.
    pub charset: String,
    /// Its engine can read it as of one moment.
    pub has_snapshots: bool,
    /// MariaDB logs the hash of a long unique index after the columns.
    #[serde(skip_serializing_if = "is_default")]
    pub hidden_columns: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub cascades: Vec<Cascade>,
    #[serde(skip_serializing_if = "is_default")]
    pub comment: Option<String>,
}

/// The changes of a table that reach this one through foreign keys, at any distance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Cascade {
    pub from: SourceName,
    pub on_delete: bool,
    pub on_update_of: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Column {
    /// It outlives a change of name.
    pub id: u32,
    pub name: String,
    pub kind: Kind,
    /// Of text that is not in `utf8mb4`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub charset: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_nullable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub counts_up: bool,
    /// Another column is computed from it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub feeds_formula: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub comment: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    /// `TINYINT(1)`
    Boolean,
    Integer {
        bytes: u8,
        unsigned: bool,
    },
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Bit(u8),
    Year,
    Date,
    Time(u8),
    DateTime(u8),
    Timestamp(u8),
    Char(u32),
    VarChar(u32),
    /// The number of bytes that give a value's length, from `TINYTEXT`'s 1 to `LONGTEXT`'s 4.
    Text(u8),
    Binary(u32),
    VarBinary(u32),
    Blob(u8),
    /// A label is `None` if the server could not spell it.
    Enum(Vec<Option<String>>),
    Set(Vec<Option<String>>),
    Json,
    Geometry,
    Uuid,
    Inet4,
    Inet6,
    Vector,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Definition {
    pub(super) fn column(&self, name: &str) -> Option<&Column> {
        let name = name.to_lowercase();
        self.columns.iter().find(|column| column.name.to_lowercase() == name)
    }

    pub(super) fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    /// Where the key's columns stand.
    pub(super) fn key_indexes(&self) -> Vec<usize> {
        let index = |id: &u32| self.columns.iter().position(|column| column.id == *id);
        self.key.iter().filter_map(index).collect()
    }

    /// Gives each column the id that its name had in `old`, or one that was never used.
    pub(super) fn continue_from(&mut self, old: &Self) {
        let key = self.key_indexes();
        self.last_id = old.last_id;
        for index in 0..self.columns.len() {
            let known = old.column(&self.columns[index].name).map(|column| column.id);
            self.columns[index].id = known.unwrap_or_else(|| self.new_id());
        }
        self.key = key.into_iter().map(|index| self.columns[index].id).collect();
    }
}

impl Kind {
    /// Whether a formula gets the same from both, given the same value.
    pub(super) fn prints_as(&self, old: &Self) -> bool {
        match (self, old) {
            (Self::Enum(new), Self::Enum(old)) => new.starts_with(old),
            (Self::Decimal { .. } | Self::DateTime(_) | Self::Timestamp(_) | Self::Double, _) => {
                self == old
            }
            _ => true,
        }
    }

    /// Whether every value of `old` reads the same after the server has changed it to this.
    pub(super) fn holds_all_of(&self, old: &Self) -> bool {
        match (self, old) {
            (
                Self::Integer { bytes, unsigned },
                Self::Integer { bytes: was, unsigned: was_unsigned },
            ) => bytes >= was && unsigned == was_unsigned || bytes > was && *was_unsigned,
            (Self::Decimal { precision, scale }, Self::Decimal { precision: was, scale: had }) => {
                // Beyond 38 digits it is text, which shows the scale.
                let whole_digits = precision.saturating_sub(*scale) >= was.saturating_sub(*had);
                whole_digits && (scale == had || scale > had && *precision <= 38)
            }
            (Self::DateTime(new), Self::DateTime(old))
            | (Self::Timestamp(new), Self::Timestamp(old))
            | (Self::Text(new), Self::Text(old))
            | (Self::Blob(new), Self::Blob(old)) => new >= old,
            (Self::Char(new) | Self::VarChar(new), Self::Char(old))
            | (Self::VarChar(new), Self::VarChar(old))
            | (Self::VarBinary(new), Self::VarBinary(old)) => new >= old,
            (Self::Text(2..), Self::Char(_) | Self::VarChar(_))
            | (Self::Blob(2..), Self::VarBinary(_))
            | (Self::Double, Self::Float) => true,
            (Self::Enum(new), Self::Enum(old)) => {
                old.iter().all(|it| it.is_some() && new.contains(it))
            }
            (Self::Set(new), Self::Set(old)) => new.starts_with(old),
            _ => self == old,
        }
    }
}
