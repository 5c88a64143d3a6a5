//! Tells a table's files from others by their places and names, as Java gives them.

use std::sync::LazyLock;

use regex::Regex;

use crate::iceberg;
use crate::options::TableKind;
use crate::types::Schema;

/// Is in a table's folder from its creation until the rows that it was created with are committed.
pub(crate) const UNFILLED: &str = ".unfilled";

const UUID: &str = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
const SCHEMAS: &str = "schema/schema-[0-9]+";
const VERSIONS: &str = "(snapshot|changelog)/((snapshot|changelog)-[0-9]+|EARLIEST|LATEST)\
    |tag/tag-[^/]+|tag/tag-success-file/[^/]+_SUCCESS|consumer/consumer-[^/]+\
    |(snapshot|changelog|tag|branch)/SUMMARY";
const ENDINGS: &str = r"(\.[0-9A-Za-z]+)*\.(parquet|orc|avro|blob|index|csv|json)";

type Pattern = LazyLock<Option<Regex>>;

static RECORD: Pattern = LazyLock::new(|| {
    whole(&format!("(branch/branch-[^/]+/)?({SCHEMAS}|{VERSIONS})|service/service-[^/]+"))
});
static METADATA: Pattern = LazyLock::new(|| {
    whole(&format!(
        "(manifest/(manifest|manifest-list|index-manifest)|index/index|statistics/stat)-{UUID}-[0-9]+\
         |index/[^/]+-global-index-{UUID}\\.index"
    ))
});
/// What follows the prefix of a file in a bucket.
static IN_BUCKET: Pattern = LazyLock::new(|| whole(&format!("{UUID}-[0-9]+({ENDINGS})?")));
static OF_FORMAT_TABLE: Pattern =
    LazyLock::new(|| whole(&format!(r"\.?data-{UUID}(-[0-9]+)?{ENDINGS}(\.[a-z0-9]+)?")));
/// What a writer keeps only while it works.
static PASSING: Pattern =
    LazyLock::new(|| whole(&format!(r"\.probe-{UUID}|(branch/branch-[^/]+/)?snapshot/TURN")));

fn whole(pattern: &str) -> Option<Regex> {
    Regex::new(&format!("^({pattern})$")).ok()
}

fn fits(pattern: &Pattern, text: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(text))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It counts by being there, as a schema, a snapshot or a tag does.
    Record,
    /// It counts only while a version refers to it.
    Part,
}

#[derive(Debug, Clone)]
pub(crate) struct Naming {
    kind: TableKind,
    /// A format table's files lie elsewhere.
    has_path: bool,
    has_iceberg_metadata: bool,
    data_folders: Vec<String>,
    prefixes: Vec<String>,
    /// `None` stands for any number.
    partition_columns: Option<usize>,
}

impl Naming {
    /// Takes the options as text, so that it also serves a table whose options are not supported.
    pub(crate) fn of(definition: &Schema) -> Self {
        let option = |key: &str| definition.options.get(key).map(String::as_str);
        let given = ["data-file.prefix", "changelog-file.prefix"].into_iter().filter_map(option);
        let data_folders = option("data-file.path-directory").unwrap_or_default().split('/');
        Self {
            kind: TableKind::of(&definition.options),
            has_path: option("path").is_some(),
            has_iceberg_metadata: option("metadata.iceberg.storage").is_some(),
            data_folders: data_folders.filter(|name| !name.is_empty()).map(Into::into).collect(),
            prefixes: given.chain(["data-", "changelog-", "index-"]).map(Into::into).collect(),
            partition_columns: Some(definition.partition_keys.len()),
        }
    }

    /// For the files of a table whose definition is lost, or was never stored.
    pub(crate) fn with_any_partitions(self) -> Self {
        Self { partition_columns: None, ..self }
    }

    /// `None` for a file that its name does not show to be the table's.
    pub(crate) fn role(&self, path: &str) -> Option<Role> {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
        let beside = |name: &str| self.plain_role(&format!("{folder}{name}"));
        let hidden = name.strip_prefix('.').unwrap_or_default();
        // Hadoop's checksum of a file, and a file that is being written: `.NAME.UUID.tmp`.
        if let Some(checked) = hidden.strip_suffix(".crc") {
            return beside(checked).map(|_| Role::Record);
        }
        match hidden.strip_suffix(".tmp").and_then(|rest| rest.rsplit_once('.')) {
            Some((staged, _)) => beside(staged).map(|_| Role::Part),
            None => self.plain_role(path),
        }
    }

    /// Whether it lies where manifests can refer to it, whatever its name.
    pub(crate) fn is_among_parts(&self, path: &str) -> bool {
        match &path.split('/').collect::<Vec<_>>()[..] {
            ["manifest" | "index" | "statistics", _] => true,
            [folders @ .., bucket, _] => {
                let number = bucket.strip_prefix("bucket-").unwrap_or_default();
                (number == "postpone" || number.parse::<u32>().is_ok())
                    && self.is_partition(folders)
            }
            _ => false,
        }
    }

    fn plain_role(&self, path: &str) -> Option<Role> {
        let mut folders: Vec<_> = path.split('/').collect();
        let name = folders.pop()?;
        if fits(&PASSING, path) {
            return Some(Role::Part);
        }
        if !self.kind.has_snapshots() {
            let is_written = self.kind == TableKind::Format
                && !self.has_path
                && self.partition_columns == Some(folders.len())
                && fits(&OF_FORMAT_TABLE, name);
            return (is_written || folders == ["schema"] && fits(&RECORD, path))
                .then_some(Role::Record);
        }
        let is_record = path == UNFILLED
            || fits(&RECORD, path)
            || name == "_SUCCESS" && !folders.is_empty() && self.is_partition(&folders)
            || self.has_iceberg_metadata && folders == ["metadata"] && iceberg::is_own_file(name);
        let is_data = || {
            let mut rests = self.prefixes.iter().filter_map(|prefix| name.strip_prefix(prefix));
            self.is_among_parts(path) && rests.any(|rest| fits(&IN_BUCKET, rest))
        };
        match is_record {
            true => Some(Role::Record),
            false => (fits(&METADATA, path) || is_data()).then_some(Role::Part),
        }
    }

    fn is_partition(&self, folders: &[&str]) -> bool {
        folders.split_at_checked(self.data_folders.len()).is_some_and(|(top, partition)| {
            self.data_folders == top
                && self.partition_columns.is_none_or(|count| count == partition.len())
                && partition.iter().all(|folder| folder.contains('='))
        })
    }
}
