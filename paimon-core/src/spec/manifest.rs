//! Manifests: which data files a commit adds and deletes.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use serde_json::json;

use super::Stats;
use super::avro::{self, Codec, Decoder, Encoder, Shape, nullable, record};
use crate::error::{Error, Result};

const VERSION: i32 = 2;

/// One LSM tree, or one group of append files.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct BucketId {
    /// The stored binary row of the partition's values.
    pub partition: Bytes,
    pub bucket: i32,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ManifestEntry {
    pub is_delete: bool,
    pub bucket: BucketId,
    pub total_buckets: i32,
    pub file: Arc<DataFile>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileSource {
    Append,
    Compact,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct DataFile {
    pub name: String,
    pub size: u64,
    pub rows: u64,
    pub min_key: Bytes,
    pub max_key: Bytes,
    pub key_stats: Stats,
    pub value_stats: Stats,
    pub min_sequence: i64,
    pub max_sequence: i64,
    pub schema_id: i64,
    pub level: i32,
    pub extra_files: Vec<String>,
    /// The writer's wall clock in milliseconds, as if it were UTC.
    pub creation_time: Option<i64>,
    /// The `-U` and `-D` rows; unknown in old files.
    pub delete_rows: Option<u64>,
    pub embedded_index: Option<Bytes>,
    pub source: Option<FileSource>,
    /// The columns of `value_stats`, where these are not all of the file's.
    pub value_stats_columns: Option<Vec<String>>,
    pub external_path: Option<String>,
    pub first_row_id: Option<i64>,
    pub write_columns: Option<Vec<String>>,
    /// A newer writer set a field that would be lost if this entry were written again.
    pub has_unknown_fields: bool,
}

static SCHEMA: LazyLock<String> = LazyLock::new(|| {
    let strings = || json!({"type": "array", "items": "string"});
    let file = record(
        "record__FILE",
        [
            ("_FILE_NAME", json!("string")),
            ("_FILE_SIZE", json!("long")),
            ("_ROW_COUNT", json!("long")),
            ("_MIN_KEY", json!("bytes")),
            ("_MAX_KEY", json!("bytes")),
            ("_KEY_STATS", Stats::schema("record__FILE__KEY_STATS")),
            ("_VALUE_STATS", Stats::schema("record__FILE__VALUE_STATS")),
            ("_MIN_SEQUENCE_NUMBER", json!("long")),
            ("_MAX_SEQUENCE_NUMBER", json!("long")),
            ("_SCHEMA_ID", json!("long")),
            ("_LEVEL", json!("int")),
            ("_EXTRA_FILES", strings()),
            (
                "_CREATION_TIME",
                nullable(json!({"type": "long", "logicalType": "timestamp-millis"})),
            ),
            ("_DELETE_ROW_COUNT", nullable("long")),
            ("_EMBEDDED_FILE_INDEX", nullable("bytes")),
            ("_FILE_SOURCE", nullable("int")),
            ("_VALUE_STATS_COLS", nullable(strings())),
            ("_EXTERNAL_PATH", nullable("string")),
            ("_FIRST_ROW_ID", nullable("long")),
            ("_WRITE_COLS", nullable(strings())),
        ],
    );
    let entry = record(
        "record",
        [
            ("_VERSION", json!("int")),
            ("_KIND", json!("int")),
            ("_PARTITION", json!("bytes")),
            ("_BUCKET", json!("int")),
            ("_TOTAL_BUCKETS", json!("int")),
            ("_FILE", file),
        ],
    );
    entry.to_string()
});

impl ManifestEntry {
    /// What a delete entry must repeat of the entry that it cancels. Java adds the embedded index
    /// and the external path, which never differ under one name.
    pub(crate) fn identity(&self) -> (&str, i32, &BucketId, &[String]) {
        (&self.file.name, self.file.level, &self.bucket, &self.file.extra_files)
    }

    /// Of the data file and of those beside it.
    pub(crate) fn file_names(&self) -> impl Iterator<Item = &str> {
        self.file.extra_files.iter().chain([&self.file.name]).map(String::as_str)
    }

    pub(crate) fn deletion(&self) -> Self {
        Self { is_delete: true, ..self.clone() }
    }

    /// The same file at another level.
    pub(crate) fn at_level(&self, level: i32) -> Self {
        Self { file: Arc::new(DataFile { level, ..(*self.file).clone() }), ..self.clone() }
    }

    pub(crate) fn read_all(file: Bytes) -> Result<Vec<Self>> {
        avro::read(file, Self::decode)
    }

    /// A manifest of about `target_size`, and how many of the first entries it holds.
    pub(crate) fn write(
        entries: &[Self],
        codec: Codec,
        target_size: u64,
    ) -> Result<(Bytes, usize)> {
        avro::write(&SCHEMA, codec, entries, target_size, |entry, out| {
            out.long(VERSION);
            out.long(entry.is_delete);
            out.bytes(&entry.bucket.partition);
            out.long(entry.bucket.bucket);
            out.long(entry.total_buckets);
            entry.file.encode(out);
        })
    }

    fn decode(input: &mut Decoder, shape: &Shape) -> Result<Self> {
        let (mut is_delete, mut bucket, mut total_buckets) = (None, BucketId::default(), 0);
        let mut file = None;
        input.record(shape, |input, name, shape| {
            match name {
                "_VERSION" => input.version(shape, VERSION)?,
                "_KIND" => is_delete = [false, true].get(input.integer::<usize>(shape)?).copied(),
                "_PARTITION" => bucket.partition = input.bytes(shape)?,
                "_BUCKET" => bucket.bucket = input.integer(shape)?,
                "_TOTAL_BUCKETS" => total_buckets = input.integer(shape)?,
                "_FILE" => file = Some(Arc::new(DataFile::decode(input, shape)?)),
                _ => drop(input.skip(shape)?),
            }
            Ok(())
        })?;
        match (is_delete, file) {
            (Some(is_delete), Some(file)) if !file.name.is_empty() && file.size > 0 => {
                Ok(Self { is_delete, bucket, total_buckets, file })
            }
            _ => Err(Error::corrupt("an entry lacks its kind or its file")),
        }
    }
}

impl DataFile {
    pub(crate) fn may_hold_retractions(&self) -> bool {
        self.delete_rows != Some(0)
    }

    fn decode(input: &mut Decoder, shape: &Shape) -> Result<Self> {
        let mut file = Self::default();
        input.record(shape, |input, name, shape| {
            match name {
                "_FILE_NAME" => file.name = input.string(shape)?,
                "_FILE_SIZE" => file.size = input.integer(shape)?,
                "_ROW_COUNT" => file.rows = input.integer(shape)?,
                "_MIN_KEY" => file.min_key = input.bytes(shape)?,
                "_MAX_KEY" => file.max_key = input.bytes(shape)?,
                "_KEY_STATS" => file.key_stats = Stats::decode(input, shape)?,
                "_VALUE_STATS" => file.value_stats = Stats::decode(input, shape)?,
                "_MIN_SEQUENCE_NUMBER" => file.min_sequence = input.integer(shape)?,
                "_MAX_SEQUENCE_NUMBER" => file.max_sequence = input.integer(shape)?,
                "_SCHEMA_ID" => file.schema_id = input.integer(shape)?,
                "_LEVEL" => file.level = input.integer(shape)?,
                "_EXTRA_FILES" => file.extra_files = input.strings(shape)?,
                "_CREATION_TIME" => file.creation_time = input.optional(shape, Decoder::integer)?,
                "_DELETE_ROW_COUNT" => {
                    file.delete_rows = input.optional(shape, Decoder::integer)?
                }
                "_EMBEDDED_FILE_INDEX" => {
                    file.embedded_index = input.optional(shape, Decoder::bytes)?;
                }
                "_FILE_SOURCE" => {
                    let code = input.optional(shape, Decoder::integer::<usize>)?;
                    let sources = [FileSource::Append, FileSource::Compact];
                    file.source = code.and_then(|code| sources.get(code).copied());
                }
                "_VALUE_STATS_COLS" => {
                    file.value_stats_columns = input.optional(shape, Decoder::strings)?;
                }
                "_EXTERNAL_PATH" => file.external_path = input.optional(shape, Decoder::string)?,
                "_FIRST_ROW_ID" => file.first_row_id = input.optional(shape, Decoder::integer)?,
                "_WRITE_COLS" => file.write_columns = input.optional(shape, Decoder::strings)?,
                _ => file.has_unknown_fields |= input.skip(shape)?,
            }
            Ok(())
        })?;
        Ok(file)
    }

    fn encode(&self, out: &mut Encoder) {
        out.bytes(&self.name);
        out.count(self.size);
        out.count(self.rows);
        out.bytes(&self.min_key);
        out.bytes(&self.max_key);
        self.key_stats.encode(out);
        self.value_stats.encode(out);
        out.long(self.min_sequence);
        out.long(self.max_sequence);
        out.long(self.schema_id);
        out.long(self.level);
        out.strings(&self.extra_files);
        out.optional(self.creation_time, Encoder::long);
        out.optional(self.delete_rows, Encoder::count);
        out.optional(self.embedded_index.as_ref(), Encoder::bytes);
        out.optional(self.source.map(|source| source as i32), Encoder::long);
        out.optional(self.value_stats_columns.as_ref(), Encoder::strings);
        out.optional(self.external_path.as_ref(), Encoder::bytes);
        out.optional(self.first_row_id, Encoder::long);
        out.optional(self.write_columns.as_ref(), Encoder::strings);
    }
}
