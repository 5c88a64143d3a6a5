//! Manifest lists: the manifests of a snapshot, with what is needed to skip them.

use std::sync::LazyLock;

use bytes::Bytes;
use serde_json::json;

use super::Stats;
use super::avro::{self, Codec, Decoder, Encoder, Shape, nullable, record};
use crate::error::{Error, Result};

const VERSION: i32 = 2;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ManifestMeta {
    pub name: String,
    pub size: u64,
    pub added: u64,
    pub deleted: u64,
    pub partition_stats: Stats,
    pub schema_id: i64,
    pub min_bucket: Option<i32>,
    pub max_bucket: Option<i32>,
    pub min_level: Option<i32>,
    pub max_level: Option<i32>,
    pub min_row_id: Option<i64>,
    pub max_row_id: Option<i64>,
}

static SCHEMA: LazyLock<String> = LazyLock::new(|| {
    let meta = record(
        "record",
        [
            ("_VERSION", json!("int")),
            ("_FILE_NAME", json!("string")),
            ("_FILE_SIZE", json!("long")),
            ("_NUM_ADDED_FILES", json!("long")),
            ("_NUM_DELETED_FILES", json!("long")),
            ("_PARTITION_STATS", Stats::schema("record__PARTITION_STATS")),
            ("_SCHEMA_ID", json!("long")),
            ("_MIN_BUCKET", nullable("int")),
            ("_MAX_BUCKET", nullable("int")),
            ("_MIN_LEVEL", nullable("int")),
            ("_MAX_LEVEL", nullable("int")),
            ("_MIN_ROW_ID", nullable("long")),
            ("_MAX_ROW_ID", nullable("long")),
        ],
    );
    meta.to_string()
});

impl ManifestMeta {
    pub(crate) fn read_all(file: Bytes) -> Result<Vec<Self>> {
        avro::read(file, Self::decode)
    }

    pub(crate) fn write_all(list: &[Self], codec: Codec) -> Result<Bytes> {
        Ok(avro::write(&SCHEMA, codec, list, u64::MAX, Self::encode)?.0)
    }

    fn decode(input: &mut Decoder, shape: &Shape) -> Result<Self> {
        let mut meta = Self::default();
        input.record(shape, |input, name, shape| {
            match name {
                "_VERSION" => input.version(shape, VERSION)?,
                "_FILE_NAME" => meta.name = input.string(shape)?,
                "_FILE_SIZE" => meta.size = input.integer(shape)?,
                "_NUM_ADDED_FILES" => meta.added = input.integer(shape)?,
                "_NUM_DELETED_FILES" => meta.deleted = input.integer(shape)?,
                "_PARTITION_STATS" => meta.partition_stats = Stats::decode(input, shape)?,
                "_SCHEMA_ID" => meta.schema_id = input.integer(shape)?,
                "_MIN_BUCKET" => meta.min_bucket = input.optional(shape, Decoder::integer)?,
                "_MAX_BUCKET" => meta.max_bucket = input.optional(shape, Decoder::integer)?,
                "_MIN_LEVEL" => meta.min_level = input.optional(shape, Decoder::integer)?,
                "_MAX_LEVEL" => meta.max_level = input.optional(shape, Decoder::integer)?,
                "_MIN_ROW_ID" => meta.min_row_id = input.optional(shape, Decoder::integer)?,
                "_MAX_ROW_ID" => meta.max_row_id = input.optional(shape, Decoder::integer)?,
                _ => drop(input.skip(shape)?),
            }
            Ok(())
        })?;
        if meta.name.is_empty() {
            return Err(Error::corrupt("an entry names no manifest"));
        }
        Ok(meta)
    }

    fn encode(&self, out: &mut Encoder) {
        out.long(VERSION);
        out.bytes(&self.name);
        out.count(self.size);
        out.count(self.added);
        out.count(self.deleted);
        self.partition_stats.encode(out);
        out.long(self.schema_id);
        for bound in [self.min_bucket, self.max_bucket, self.min_level, self.max_level] {
            out.optional(bound, Encoder::long);
        }
        out.optional(self.min_row_id, Encoder::long);
        out.optional(self.max_row_id, Encoder::long);
    }
}
