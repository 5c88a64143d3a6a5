//! An Iceberg snapshot's one manifest, and the list that names it.

use serde_json::{Value, json};

use crate::error::Result;
use crate::format::Format;
use crate::metadata::{Context, FileStats, Selection, Snapshot};
use crate::predicate::ColumnStats;
use crate::spec::avro::{Codec, Encoder};
use crate::spec::iceberg::{avro_type, single_value, write_avro};
use crate::spec::{ManifestEntry, SnapshotFile};
use crate::storage::Storage;
use crate::types::{Datum, Field};

const ADDED: i32 = 1;
const DATA: i32 = 0;

struct Listed<'a> {
    entry: &'a ManifestEntry,
    url: String,
    format: Format,
    partition: Vec<Datum>,
}

/// Writes `<stem>.avro` and its manifest, and gives the snapshot's summary.
pub(super) async fn write(
    context: &Context,
    folder: &Storage,
    snapshot: &SnapshotFile,
    stem: &str,
    schema: &Value,
    spec: &Value,
) -> Result<Value> {
    let mut entries = Snapshot::of(context, snapshot).entries(&Selection::default()).await?;
    // Iceberg's readers cannot merge, and the top level alone needs no merging.
    entries.retain(|entry| !context.layout.has_key() || entry.file.level >= context.top_level());
    let stats =
        FileStats::load(context, entries.iter().map(|entry| entry.file.schema_id).collect())
            .await?;
    let mut files = Vec::new();
    for entry in &entries {
        let own = format!(
            "{}/{}/{}",
            context.storage.url(),
            context.bucket_folder(&entry.bucket)?,
            entry.file.name
        );
        files.push(Listed {
            url: entry.file.external_path.clone().unwrap_or(own),
            format: Format::of_file(&entry.file.name)?,
            partition: context.partition_values(&entry.bucket.partition)?,
            entry,
        });
    }
    let (fields, codec) =
        (&context.schema.fields, Codec::from_name(context.options.iceberg_manifest_compression())?);
    let encode = |file: &Listed, out: &mut Encoder| {
        out.long(ADDED);
        (0..3).for_each(|_| out.optional(Some(snapshot.id), Encoder::long));
        out.long(DATA);
        out.bytes(&file.url);
        out.bytes(file.format.name().to_uppercase());
        file.partition
            .iter()
            .zip(&context.partitions.fields)
            .for_each(|(value, field)| write_avro(out, value, field.kind()));
        out.count(file.entry.file.rows);
        out.count(file.entry.file.size);
        write_statistics(
            out,
            fields,
            &Vec::from_iter((0..fields.len()).map(|c| stats.column(&file.entry.file, c))),
        );
    };
    let (schema_text, spec_text) = (schema.to_string(), spec.to_string());
    let header = [
        ("schema", schema_text.as_str()),
        ("partition-spec", &spec_text),
        ("partition-spec-id", "0"),
        ("format-version", "2"),
        ("content", "data"),
    ];
    let (mut manifest, mut written) =
        (Encoder::file(&entry_schema(context, spec).to_string(), codec, &header), 0);
    while written < files.len() {
        written += manifest.block(codec, &files[written..], encode)?;
    }

    let (name, rows) =
        (format!("{stem}-m0.avro"), entries.iter().map(|entry| entry.file.rows).sum());
    let mut list = Encoder::file(&list_schema().to_string(), codec, &[("format-version", "2")]);
    if !files.is_empty() {
        list.block(codec, [manifest.0.len() as u64], |size, out| {
            out.bytes(format!("{}/{name}", folder.url()));
            out.count(size);
            [0, DATA.into(), snapshot.id, snapshot.id, snapshot.id]
                .into_iter()
                .for_each(|n: i64| out.long(n));
            [files.len() as u64, 0, 0, rows, 0, 0].into_iter().for_each(|count| out.count(count));
            out.optional(Some(()), |out, ()| {
                write_partition_ranges(out, &files, &context.partitions.fields)
            });
        })?;
        folder.replace(&name, manifest.0.into()).await?;
    }
    folder.replace(&format!("{stem}.avro"), list.0.into()).await?;
    Ok(json!({
        "operation": "overwrite",
        "total-records": rows.to_string(),
        "total-data-files": files.len().to_string(),
        "total-files-size": entries.iter().map(|entry| entry.file.size).sum::<u64>().to_string(),
        "total-delete-files": "0",
        "total-position-deletes": "0",
        "total-equality-deletes": "0",
    }))
}

fn write_statistics(out: &mut Encoder, fields: &[Field], stats: &[ColumnStats]) {
    let columns = || fields.iter().zip(stats);
    let nulls = columns().filter_map(|(field, stats)| Some((field.id, stats.nulls?)));
    out.optional(Some(Vec::from_iter(nulls)), |out, nulls| {
        out.array(nulls, |out, (id, count)| {
            out.long(id);
            out.count(count);
        });
    });
    for is_upper in [false, true] {
        // A float's bounds may overlook NaN.
        let bounds =
            columns().filter(|(field, _)| !field.kind().is_float()).filter_map(|(field, stats)| {
                Some((
                    field.id,
                    single_value(if is_upper { &stats.max } else { &stats.min }, field.kind())?,
                ))
            });
        out.optional(Some(Vec::from_iter(bounds)), |out, bounds| {
            out.array(bounds, |out, (id, bytes)| {
                out.long(id);
                out.bytes(bytes);
            });
        });
    }
}

fn write_partition_ranges(out: &mut Encoder, files: &[Listed], fields: &[Field]) {
    out.array(fields.iter().enumerate(), |out, (slot, field)| {
        let values = || files.iter().map(|file| &file.partition[slot]);
        let nan = Datum::float(f64::NAN);
        out.0.extend(
            [values().any(Datum::is_null), values().any(|value| *value == nan)].map(u8::from),
        );
        let known = || values().filter(|value| !value.is_null() && **value != nan);
        for bound in [known().min(), known().max()] {
            out.optional(bound.and_then(|bound| single_value(bound, field.kind())), Encoder::bytes);
        }
    });
}

fn field(id: i64, name: &str, kind: impl Into<Value>) -> Value {
    json!({"name": name, "type": kind.into(), "field-id": id})
}

fn optional(id: i64, name: &str, kind: impl Into<Value>) -> Value {
    json!({"name": name, "type": ["null", kind.into()], "default": null, "field-id": id})
}

fn record(name: &str, fields: impl IntoIterator<Item = Value>) -> Value {
    json!({"type": "record", "name": name, "fields": Value::from_iter(fields)})
}

/// The ids are those of Iceberg's specification.
fn entry_schema(context: &Context, spec: &Value) -> Value {
    let by_column = |id, name, key_id, kind: &str| {
        let pair = record(
            &format!("k{key_id}_v{}", key_id + 1),
            [field(key_id, "key", "int"), field(key_id + 1, "value", kind)],
        );
        optional(id, name, json!({"type": "array", "logicalType": "map", "items": pair}))
    };
    let partition = context.partitions.fields.iter().enumerate().map(|(slot, column)| {
        // Readers go by the id, and Avro is strict about names.
        let name = column.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let is_kept = name == column.name && !name.starts_with(|c: char| c.is_ascii_digit());
        let name = if is_kept { name } else { format!("_{slot}_{name}") };
        optional(
            spec[slot]["field-id"].as_i64().unwrap_or_default(),
            &name,
            avro_type(column.kind()),
        )
    });
    let file = [
        field(134, "content", "int"),
        field(100, "file_path", "string"),
        field(101, "file_format", "string"),
        field(102, "partition", record("r102", partition)),
        field(103, "record_count", "long"),
        field(104, "file_size_in_bytes", "long"),
        by_column(110, "null_value_counts", 121, "long"),
        by_column(125, "lower_bounds", 126, "bytes"),
        by_column(128, "upper_bounds", 129, "bytes"),
    ];
    let entry = [
        field(0, "status", "int"),
        optional(1, "snapshot_id", "long"),
        optional(3, "sequence_number", "long"),
        optional(4, "file_sequence_number", "long"),
        field(2, "data_file", record("r2", file)),
    ];
    record("manifest_entry", entry)
}

fn list_schema() -> Value {
    let range = [
        field(509, "contains_null", "boolean"),
        field(518, "contains_nan", "boolean"),
        optional(510, "lower_bound", "bytes"),
        optional(511, "upper_bound", "bytes"),
    ];
    let manifest = [
        field(500, "manifest_path", "string"),
        field(501, "manifest_length", "long"),
        field(502, "partition_spec_id", "int"),
        field(517, "content", "int"),
        field(515, "sequence_number", "long"),
        field(516, "min_sequence_number", "long"),
        field(503, "added_snapshot_id", "long"),
        field(504, "added_files_count", "int"),
        field(505, "existing_files_count", "int"),
        field(506, "deleted_files_count", "int"),
        field(512, "added_rows_count", "long"),
        field(513, "existing_rows_count", "long"),
        field(514, "deleted_rows_count", "long"),
        optional(
            507,
            "partitions",
            json!({"type": "array", "element-id": 508, "items": record("r508", range)}),
        ),
    ];
    record("manifest_file", manifest)
}
