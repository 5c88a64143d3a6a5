//! Table options. Each one that Java Paimon defines is honoured, harmless or refused by name.

mod checks;
mod choices;
mod declare;
mod given;
mod honoured;
#[cfg(test)]
mod manual;
mod others;
mod reading;
mod table_kind;
mod tag_names;
#[cfg(test)]
mod tests;
mod time_format;
mod value;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use choices::*;
pub use given::check_option_key;
pub(crate) use given::{Lifetime, check_given};
use honoured::{ColumnSettings, TableSettings};
pub(crate) use reading::{Ends, Reading};
pub(crate) use table_kind::{OBJECT_LOCATION, TableKind};
pub(crate) use tag_names::TagNames;
pub(crate) use time_format::TimeFormat;
pub use value::{duration as parse_duration, size as parse_size};

use crate::error::Result;

/// A table's options, parsed.
#[derive(Clone)]
pub(crate) struct TableOptions {
    raw: Arc<BTreeMap<String, String>>,
    settings: Arc<TableSettings>,
    /// By the text between `fields.` and the option's name.
    columns: Arc<BTreeMap<String, ColumnOptions>>,
    plain_column: ColumnOptions,
    /// Each with its option. Valid options have one at most.
    readings: Vec<(&'static str, Reading)>,
}

impl std::fmt::Debug for TableOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        crate::secrets::masked_options(&self.raw).fmt(f)
    }
}

/// The `fields.<column>.*` options of one column.
#[derive(Debug, Clone)]
pub(crate) struct ColumnOptions {
    settings: Arc<ColumnSettings>,
}

impl TableOptions {
    pub(crate) fn has_iceberg_metadata(&self) -> bool {
        !self.iceberg_storage().eq_ignore_ascii_case("disabled")
    }

    /// Parses every honoured option, so that no accessor can fail.
    pub(crate) fn new(map: BTreeMap<String, String>) -> Result<Self> {
        let column = |map: &BTreeMap<String, String>, name: &str| -> Result<ColumnOptions> {
            let settings = ColumnSettings::read(map, &format!("fields.{name}."))?;
            Ok(ColumnOptions { settings: Arc::new(settings) })
        };
        let names = map.keys().filter_map(|key| column_of(key));
        let columns = names.map(|name| Ok((name.to_owned(), column(&map, name)?)));
        let options = Self {
            settings: Arc::new(TableSettings::read(&map, "")?),
            columns: Arc::new(columns.collect::<Result<_>>()?),
            plain_column: column(&BTreeMap::new(), "")?,
            raw: Arc::new(map),
            readings: Vec::new(),
        };
        Ok(Self { readings: options.parse_readings(), ..options })
    }

    /// The options as they were given.
    pub(crate) fn raw(&self) -> &BTreeMap<String, String> {
        &self.raw
    }

    pub(crate) fn column(&self, name: &str) -> &ColumnOptions {
        self.columns.get(name).unwrap_or(&self.plain_column)
    }

    /// The ordering columns and the protected columns of each sequence group.
    pub(crate) fn sequence_groups(&self) -> impl Iterator<Item = (Vec<String>, Vec<String>)> {
        let is_group = |name: &str| self.raw.contains_key(&format!("fields.{name}.sequence-group"));
        self.columns
            .iter()
            .filter(move |(ordering, _)| is_group(ordering))
            .map(|(ordering, options)| (value::names(ordering), options.sequence_group()))
    }

    /// The statistics to keep for the table's column at `position`, in a file of `level`.
    pub(crate) fn stats_mode(&self, column: &str, position: usize, level: i32) -> StatsMode {
        let limit = usize::try_from(self.metadata_stats_keep_first_n_columns());
        self.column(column).stats_mode().unwrap_or_else(|| {
            if limit.is_ok_and(|limit| position >= limit) {
                return StatsMode::None;
            }
            let of_level = self.metadata_stats_mode_per_level().get(&level).copied();
            of_level.unwrap_or(self.metadata_stats_mode())
        })
    }

    /// The format of a data or changelog file of `level`, in any letter case.
    pub(crate) fn format_at(&self, level: i32, is_changelog: bool) -> &str {
        let own = self.changelog_file_format().filter(|_| is_changelog);
        own.or(self.file_format_per_level().get(&level).map(String::as_str))
            .unwrap_or(self.file_format())
    }

    /// The codec of a data file of `level`, in any letter case.
    pub(crate) fn compression_at(&self, level: i32) -> &str {
        self.file_compression_per_level().get(&level).map_or(self.file_compression(), |c| c)
    }

    /// Whether an expired snapshot's changes stay readable in the `changelog` folder.
    pub(crate) fn changelog_outlives_snapshots(&self) -> bool {
        self.changelog_num_retained_min() > Some(self.snapshot_num_retained_min())
            || self.changelog_num_retained_max() > Some(self.snapshot_num_retained_max())
            || self.changelog_time_retained() > Some(self.snapshot_time_retained())
    }

    /// The time between automatic tags.
    pub(crate) fn tag_period(&self) -> Duration {
        let hours = match self.tag_creation_period() {
            TagPeriod::Daily => 24,
            TagPeriod::TwoHours => 2,
            TagPeriod::Hourly => 1,
        };
        self.tag_creation_period_duration().unwrap_or(Duration::from_secs(hours * 3600))
    }

    /// Whether a record above level 0 holds its key's whole merged value.
    pub(crate) fn needs_lookup(&self) -> bool {
        self.merge_engine() == MergeEngine::FirstRow
            || self.changelog_producer() == ChangelogProducer::Lookup
            || self.deletion_vectors_enabled()
            || self.force_lookup()
    }
}

/// Whether an option is fixed once the table has a snapshot.
pub(crate) fn is_immutable(key: &str) -> bool {
    IMMUTABLE.contains(&key)
}

const IMMUTABLE: &[&str] = &[
    "aggregation.remove-record-on-delete",
    "blob-descriptor-field",
    "blob-field",
    "blob-view-field",
    "bucket-function.type",
    "bucket-key",
    "data-evolution.enabled",
    "data-file.path-directory",
    "dynamic-bucket.initial-buckets",
    "force-lookup",
    "index-file-in-data-file-dir",
    "merge-engine",
    "partial-update.remove-record-on-delete",
    "partial-update.remove-record-on-sequence-group",
    "partition",
    "pk-clustering-override",
    "primary-key",
    "primary-key.nullable",
    "row-tracking.enabled",
    "rowkind.field",
    "sequence.snapshot-ordering",
    "type",
    "video-frame-field",
];

/// The `<column>` of an honoured `fields.<column>.<option>`.
fn column_of(key: &str) -> Option<&str> {
    let path = key.strip_prefix("fields.")?;
    let mut options = ColumnSettings::DECLARATIONS.iter().flat_map(|option| option.keys);
    options.find_map(|option| path.strip_suffix(option)?.strip_suffix('.'))
}

/// The options with each column's new name, if it has one, wherever they have its old one.
pub(crate) fn with_columns_renamed<'a>(
    options: &BTreeMap<String, String>,
    new_name: impl Fn(&str) -> Option<&'a str>,
) -> BTreeMap<String, String> {
    const NAMING_COLUMNS: [&str; 8] = [
        "bucket-key",
        "file-index.bitmap.columns",
        "file-index.bloom-filter.columns",
        "changelog-producer.row-deduplicate-ignore-fields",
        "partial-update.remove-record-on-sequence-group",
        "record-level.time-field",
        "rowkind.field",
        "sequence.field",
    ];
    let renamed = |list: &str| {
        let names = list.split(',').map(|name| new_name(name.trim()).unwrap_or(name));
        names.collect::<Vec<_>>().join(",")
    };
    let entry = |(key, value): (&String, &String)| {
        let of_columns = key.strip_prefix("fields.").and_then(|path| path.split_once('.'));
        let names_columns = NAMING_COLUMNS.contains(&key.as_str())
            || of_columns.is_some_and(|(_, option)| option == "sequence-group");
        (
            of_columns.map_or(key.clone(), |(names, option)| {
                format!("fields.{}.{option}", renamed(names))
            }),
            if names_columns { renamed(value) } else { value.clone() },
        )
    };
    options.iter().map(entry).collect()
}

/// Whether an option says how stored files are to be read, so that no single job may differ on it.
pub(crate) fn describes_layout(key: &str) -> bool {
    [
        "bucket",
        "deletion-vectors.enabled",
        "manifest.format",
        "partition.default-name",
        "partition.legacy-name",
    ]
    .contains(&key)
}
