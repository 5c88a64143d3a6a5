//! Options that take one of a few words.

use std::fmt;

use super::value::Value;

macro_rules! choices {
    ($($name:ident { $($variant:ident = $word:literal $(| $alias:literal)*),+ $(,)? })+) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum $name {
            $($variant),+
        }

        impl Value for $name {
            type View<'a> = Self;

            fn expected() -> String {
                format!("one of {}", [$($word),+].join(", "))
            }

            fn parse(text: &str) -> Option<Self> {
                match text.to_ascii_lowercase().as_str() {
                    $($word $(| $alias)* => Some(Self::$variant),)+
                    _ => None,
                }
            }

            fn view(&self) -> Self {
                *self
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $word),+
                })
            }
        }
    )+};
}

choices! {
    BucketFunction { Default = "default", Mod = "mod", Hive = "hive" }
    MergeEngine {
        Deduplicate = "deduplicate",
        PartialUpdate = "partial-update",
        Aggregation = "aggregation",
        FirstRow = "first-row",
    }
    SortOrder { Ascending = "ascending", Descending = "descending" }
    ChangelogProducer {
        None = "none",
        Input = "input",
        Lookup = "lookup",
        FullCompaction = "full-compaction",
    }
    ScanMode {
        Default = "default",
        LatestFull = "latest-full" | "full",
        Latest = "latest",
        CompactedFull = "compacted-full",
        FromTimestamp = "from-timestamp",
        FromSnapshot = "from-snapshot",
        FromSnapshotFull = "from-snapshot-full",
        Incremental = "incremental",
    }
    IncrementalMode { Auto = "auto", Delta = "delta", Changelog = "changelog", Diff = "diff" }
    ExpirationStrategy { ValuesTime = "values-time", UpdateTime = "update-time" }
    TagCreation {
        None = "none",
        ProcessTime = "process-time",
        Watermark = "watermark",
        Batch = "batch",
    }
    TagPeriod { Daily = "daily", Hourly = "hourly", TwoHours = "two-hours" }
    TagFormat {
        WithDashes = "with_dashes",
        WithoutDashes = "without_dashes",
        WithoutDashesAndSpaces = "without_dashes_and_spaces",
    }
    NullKeyStrategy { Merge = "merge", Ignore = "ignore", Error = "error" }
}

/// What a manifest records about a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StatsMode {
    None,
    /// The null count.
    Counts,
    /// The null count, and bounds cut to this many characters or bytes.
    Truncate(usize),
    Full,
}

impl Value for StatsMode {
    type View<'a> = Self;

    fn expected() -> String {
        "one of none, counts, truncate(length), full".to_owned()
    }

    fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "none" => Some(Self::None),
            "counts" => Some(Self::Counts),
            "full" => Some(Self::Full),
            other => {
                let length = other.strip_prefix("truncate(")?.strip_suffix(')')?.parse().ok()?;
                (length > 0).then_some(Self::Truncate(length))
            }
        }
    }

    fn view(&self) -> Self {
        *self
    }
}
