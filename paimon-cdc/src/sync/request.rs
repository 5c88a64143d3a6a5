//! What a user asks of a sync. The names are those of Java's sync actions.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use paimon_core::{Error, ErrorKind};

use super::ComputedColumn;
use crate::TablePattern;

/// What to follow, and into which tables. Start from [`SyncRequest::new`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct SyncRequest {
    /// The source's URL, such as `postgres://app@db/shop`.
    pub source: String,
    /// Options of the source's client.
    pub source_conf: BTreeMap<String, String>,
    /// What the events of a Kafka topic look like.
    pub format: Option<String>,
    /// A file to add Kafka's bad events to. Without one, a bad event stops its table.
    pub rejects: Option<PathBuf>,
    /// The lake's database; by default the source's.
    pub database: Option<String>,
    /// Tells this job from others that fill the same database from the same source.
    pub name: Option<String>,
    /// Ends the run when it has caught up with the moment of its start.
    pub once: bool,
    /// How often to commit; by default every 10 seconds.
    pub commit_interval: Duration,
    /// Lets the first copy replace rows that this job has not written.
    pub overwrite: bool,
    /// Makes a table that cannot be followed only a warning at the end of the run.
    pub ignore_incompatible: bool,
    /// Takes only the tables that match.
    pub including_tables: Option<TablePattern>,
    /// Leaves out the tables that match.
    pub excluding_tables: Option<TablePattern>,
    /// Takes only the databases that match; in PostgreSQL, the schemas.
    pub including_dbs: Option<TablePattern>,
    /// Leaves out the databases that match; in PostgreSQL, the schemas.
    pub excluding_dbs: Option<TablePattern>,
    /// The one table to merge all others into.
    pub table: Option<String>,
    /// Whether tables of one name become one table. By default those of several databases do, and
    /// those of several schemas do not.
    pub merge_shards: Option<bool>,
    /// The lake's names for some of the source's tables.
    pub table_mapping: BTreeMap<String, String>,
    /// Goes before every other name.
    pub table_prefix: String,
    /// Goes after every other name.
    pub table_suffix: String,
    /// By database or schema, in place of `table_prefix`.
    pub table_prefix_db: BTreeMap<String, String>,
    /// By database or schema, in place of `table_suffix`.
    pub table_suffix_db: BTreeMap<String, String>,
    /// The key of each new table that has these columns.
    pub primary_keys: Vec<String>,
    /// Whether other new tables get the source's key, as they do by default.
    pub sync_primary_keys_from_source_schema: bool,
    /// The partition columns of each new table that has them.
    pub partition_keys: Vec<String>,
    /// By the source's table, in place of `partition_keys`.
    pub multiple_table_partition_keys: BTreeMap<String, Vec<String>>,
    /// Columns to compute from others.
    pub computed_columns: Vec<ComputedColumn>,
    /// Columns that tell where a row comes from, such as `table_name` and `op_ts`.
    pub metadata_columns: Vec<String>,
    /// Goes before their names.
    pub metadata_column_prefix: String,
    /// Changes to how types are mapped.
    pub type_mapping: Vec<TypeMapping>,
    /// Options of the lake's tables.
    pub table_conf: BTreeMap<String, String>,
    /// The metadata columns that the source adds by itself.
    pub(super) metadata_of_source: &'static [&'static str],
}

impl SyncRequest {
    /// The defaults, for the source at this URL.
    pub fn new(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            commit_interval: Duration::from_secs(10),
            sync_primary_keys_from_source_schema: true,
            ..Self::default()
        }
    }

    pub(crate) fn maps(&self, mapping: TypeMapping) -> bool {
        self.type_mapping.contains(&mapping)
    }
}

/// A value of Java's `--type_mapping`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TypeMapping {
    /// MySQL's `TINYINT(1)` is a number.
    Tinyint1NotBool,
    /// Only the key is `NOT NULL`.
    ToNullable,
    /// Every column is text.
    ToString,
    /// `CHAR(n)` and `VARCHAR(n)` lose their length.
    CharToString,
    /// MySQL's `LONGTEXT` is bytes.
    LongtextToBytes,
    /// A `DECIMAL` column is never widened.
    DecimalNoChange,
    /// MySQL's `BIGINT UNSIGNED` is `BIGINT`.
    BigintUnsignedToBigint,
    /// A column may become text without being copied again.
    AllowNonStringToString,
}

impl FromStr for TypeMapping {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        const ALL: [(&str, TypeMapping); 8] = [
            ("tinyint1-not-bool", TypeMapping::Tinyint1NotBool),
            ("to-nullable", TypeMapping::ToNullable),
            ("to-string", TypeMapping::ToString),
            ("char-to-string", TypeMapping::CharToString),
            ("longtext-to-bytes", TypeMapping::LongtextToBytes),
            ("decimal-no-change", TypeMapping::DecimalNoChange),
            ("bigint-unsigned-to-bigint", TypeMapping::BigintUnsignedToBigint),
            ("allow-non-string-to-string", TypeMapping::AllowNonStringToString),
        ];
        let spelled = text.trim().to_ascii_lowercase().replace('_', "-");
        ALL.iter().find(|(name, _)| *name == spelled).map(|(_, mapping)| *mapping).ok_or_else(
            || {
                let known = ALL.map(|(name, _)| name).join(", ");
                Error::new(ErrorKind::InvalidInput, format!("'{text}' is none of {known}"))
            },
        )
    }
}
