//! What the functions take: where a table is, and how to read or write it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use paimon_core::{
    Error, ErrorKind, Literal, Result, Table, TableAddress, Version, WriteMode, WriteRequest,
    masked_location, masked_options,
};

/// Settings of [`scan_paimon`](crate::scan_paimon).
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ScanArgs {
    /// How to reach a table given by URL: `s3.endpoint`, `s3.access-key` and so on.
    pub storage_options: BTreeMap<String, String>,
    /// Table options for this scan alone, such as `incremental-between`.
    pub table_options: BTreeMap<String, String>,
    /// The snapshot, tag, time or branch to read.
    pub version: Version,
}

impl ScanArgs {
    /// Sets one of [`Self::storage_options`].
    #[must_use]
    pub fn with_storage_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.storage_options.insert(key.into(), value.into());
        self
    }

    /// Sets one of [`Self::table_options`].
    #[must_use]
    pub fn with_table_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.table_options.insert(key.into(), value.into());
        self
    }

    /// Reads the snapshot with this number.
    #[must_use]
    pub fn with_snapshot(mut self, id: i64) -> Self {
        self.version.snapshot = Some(id);
        self
    }

    /// Reads a tag.
    #[must_use]
    pub fn with_tag(mut self, name: impl Into<String>) -> Self {
        self.version.tag = Some(name.into());
        self
    }

    /// Reads the last snapshot at or before a time such as `2026-01-01 08:00:00`, which is in the
    /// machine's zone unless it has an offset.
    #[must_use]
    pub fn with_timestamp(mut self, time: impl Into<String>) -> Self {
        self.version.timestamp = Some(Literal::String(time.into()));
        self
    }

    /// Reads the last snapshot at or before this many milliseconds since 1970.
    #[must_use]
    pub fn with_timestamp_millis(mut self, millis: i64) -> Self {
        self.version.timestamp = Some(Literal::Int(millis));
        self
    }

    /// Reads a branch.
    #[must_use]
    pub fn with_branch(mut self, name: impl Into<String>) -> Self {
        self.version.branch = Some(name.into());
        self
    }
}

/// Settings of [`write_paimon`](crate::write_paimon).
///
/// A missing table is created with the key, partition columns and table options that are given. An
/// existing one must have them.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct WriteArgs {
    /// How to reach a table given by URL: `s3.endpoint`, `s3.access-key` and so on.
    pub storage_options: BTreeMap<String, String>,
    /// The mode, the key, the partition columns and the options.
    pub request: WriteRequest,
}

impl WriteArgs {
    /// Sets one of [`Self::storage_options`].
    #[must_use]
    pub fn with_storage_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.storage_options.insert(key.into(), value.into());
        self
    }

    /// Replaces the partitions that the frame has rows for, or all of an unpartitioned table.
    #[must_use]
    pub fn with_overwrite(mut self) -> Self {
        self.request.mode = WriteMode::Overwrite { partition: Vec::new() };
        self
    }

    /// Lets an upsert lack columns although it erases their stored values.
    #[must_use]
    pub fn with_allow_missing_columns(mut self) -> Self {
        self.request.allow_missing_columns = true;
        self
    }

    /// Names the columns of the primary key.
    #[must_use]
    pub fn with_primary_key(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request.primary_key = names.into_iter().map(Into::into).collect();
        self
    }

    /// Names the partition columns.
    #[must_use]
    pub fn with_partition_by(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request.partition_by = names.into_iter().map(Into::into).collect();
        self
    }

    /// Sets an option that the table stores, such as `bucket`.
    #[must_use]
    pub fn with_table_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.request.options.insert(key.into(), value.into());
        self
    }

    /// Sets an option for this write alone, such as `write-buffer-size` or `branch`.
    #[must_use]
    pub fn with_write_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.request.write_options.insert(key.into(), value.into());
        self
    }
}

/// Leaves out the values of storage options, which include secrets.
impl fmt::Debug for ScanArgs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScanArgs")
            .field("storage_options", &self.storage_options.keys())
            .field("table_options", &masked_options(&self.table_options))
            .field("version", &self.version)
            .finish()
    }
}

/// Leaves out the values of storage options, which include secrets.
impl fmt::Debug for WriteArgs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteArgs")
            .field("storage_options", &self.storage_options.keys())
            .field("request", &self.request)
            .finish()
    }
}

/// The table to read or write. Strings, paths, tables and addresses convert into it.
#[derive(Clone)]
#[non_exhaustive]
pub enum Source {
    /// The path or URL of a table's folder.
    Location(PathBuf),
    /// A table that is already open, such as one from a catalog.
    Table(Table),
    /// Such as a name in a catalog, which a write can create.
    Address(TableAddress),
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Location(path) => masked_location(&path.to_string_lossy()).fmt(f),
            Self::Table(table) => table.fmt(f),
            Self::Address(address) => address.fmt(f),
        }
    }
}

macro_rules! source_from {
    ($variant:ident: $($source:ty),+) => {$(
        impl From<$source> for Source {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )+};
}

source_from!(Location: &str, String, &String, &Path, PathBuf, &PathBuf);
source_from!(Table: Table);
source_from!(Address: TableAddress);

impl From<&Table> for Source {
    fn from(table: &Table) -> Self {
        Self::Table(table.clone())
    }
}

impl Source {
    pub(crate) fn address(self, storage: BTreeMap<String, String>) -> Result<TableAddress> {
        let invalid = |message: String| Error::new(ErrorKind::InvalidInput, message);
        match self {
            Self::Location(path) => match path.to_str() {
                Some(location) => Ok(TableAddress::Path(location.to_owned(), storage)),
                None => Err(invalid(format!("the path {} is not UTF-8", path.display()))),
            },
            _ if !storage.is_empty() => Err(invalid(
                "`storage_options` go with a path or URL, and would have no effect here".into(),
            )),
            Self::Table(table) => Ok(TableAddress::Open(table)),
            Self::Address(address) => Ok(address),
        }
    }
}
