//! Options that have to agree with each other and with the columns.

use super::columns::check_key;
use crate::error::{Error, Result};
use crate::options::{BucketFunction, ChangelogProducer, MergeEngine, TableOptions};
use crate::types::{Field, Schema, TypeKind};

pub(super) fn check(schema: &Schema, options: &TableOptions) -> Result<()> {
    check_buckets(schema, options)?;
    check_column_options(schema, options)?;
    check_sequence_field(schema, options)?;
    check_named_columns(schema, options)?;
    check_modes(schema, options)?;
    options.check_reading()
}

/// The types for which Java has nothing in the table's format.
pub(super) fn check_format(schema: &Schema, options: &TableOptions) -> Result<()> {
    let format = options.file_format().to_ascii_lowercase();
    let is_beyond = |kind: &TypeKind| match (format.as_str(), kind) {
        ("avro", TypeKind::Time(4..)) => true,
        ("orc", _) => kind.is_binary() && *kind != TypeKind::BYTES,
        ("avro", _) => kind.timestamp_precision() > Some(6),
        _ => false,
    };
    match schema.fields.iter().find_map(|field| Some((&field.name, field.kind().find(&is_beyond)?)))
    {
        Some((name, kind)) => Err(Error::invalid(format!(
            "column `{name}`: 'file.format' = '{format}' cannot hold {kind}"
        ))),
        None => Ok(()),
    }
}

pub(super) fn partition_column_outside_key(schema: &Schema) -> Option<&String> {
    let outside = schema.partition_keys.iter().find(|name| !schema.primary_keys.contains(name));
    outside.filter(|_| !schema.primary_keys.is_empty())
}

/// Fails with the reason of the first rule that is broken.
fn forbid<'a>(rules: impl IntoIterator<Item = (bool, &'a str)>) -> Result<()> {
    let broken = rules.into_iter().find(|(is_broken, _)| *is_broken);
    broken.map_or(Ok(()), |(_, reason)| Err(Error::invalid(reason)))
}

fn in_option(key: &str) -> impl Fn(Error) -> Error {
    move |error| error.within(format_args!("option '{key}'"))
}

fn column<'a>(schema: &'a Schema, key: &str, name: &str) -> Result<&'a Field> {
    Ok(&schema.fields[schema.index_of(name).map_err(in_option(key))?])
}

fn check_buckets(schema: &Schema, options: &TableOptions) -> Result<()> {
    let (bucket, key) = (options.bucket(), options.bucket_key());
    let is_append = schema.primary_keys.is_empty();
    check_key(schema, &key).map_err(in_option("bucket-key"))?;
    forbid([
        (
            bucket == 0 || bucket < -2 || (bucket == -2 && is_append),
            "option 'bucket' must be a positive number, or -1",
        ),
        (
            bucket == -1 && options.raw().contains_key("bucket-key"),
            "option 'bucket-key' needs a fixed number of buckets; set 'bucket' too",
        ),
        (
            bucket > 0 && is_append && key.is_empty(),
            "a table with 'bucket' and no primary key needs 'bucket-key'",
        ),
        (
            bucket == -1 && is_append && options.full_compaction_delta_commits().is_some(),
            "option 'full-compaction.delta-commits' needs a primary key or a number of buckets",
        ),
    ])?;
    for name in &key {
        let fault = if schema.partition_keys.contains(name) {
            "is a partition column, so it is the same in all of a partition's rows"
        } else if !is_append && !schema.primary_keys.contains(name) {
            "is not in the primary key, so one key could land in two buckets"
        } else {
            continue;
        };
        return Err(Error::invalid(format!("option 'bucket-key': column `{name}` {fault}")));
    }
    if bucket > 0 && options.bucket_function_type() == BucketFunction::Mod {
        let hashed = if key.is_empty() { schema.trimmed_keys().cloned().collect() } else { key };
        let is_whole =
            |at: usize| matches!(schema.fields[at].kind(), TypeKind::Int | TypeKind::BigInt);
        forbid([(
            !matches!(schema.indices_of(hashed)?[..], [only] if is_whole(only)),
            "'bucket-function.type' = 'mod' needs a bucket key of one INT or BIGINT column",
        )])?;
    }
    Ok(())
}

/// Every `fields.<columns>.<option>` has to name columns of the table.
fn check_column_options(schema: &Schema, options: &TableOptions) -> Result<()> {
    for key in options.raw().keys().filter(|key| *key != "fields.default-aggregate-function") {
        let Some(path) = key.strip_prefix("fields.") else { continue };
        let (names, option) = path.split_once('.').unwrap_or((path, ""));
        for name in names.split(',') {
            let field = column(schema, key, name)?;
            if option.contains('.') && matches!(field.kind(), TypeKind::Row(_)) {
                let reason = "options apply to whole columns, not to the fields of a ROW";
                return Err(in_option(key)(Error::invalid(reason)));
            }
        }
        if names.contains(',') && option != "sequence-group" {
            let reason = "only 'sequence-group' takes several columns; set it for each one";
            return Err(in_option(key)(Error::invalid(reason)));
        }
    }
    Ok(())
}

fn check_sequence_field(schema: &Schema, options: &TableOptions) -> Result<()> {
    let names = options.sequence_field();
    if names.is_empty() {
        return Ok(());
    }
    check_key(schema, &names).map_err(in_option("sequence.field"))?;
    if let Some(name) =
        names.iter().find(|name| options.column(name).aggregate_function().is_some())
    {
        return Err(Error::invalid(format!(
            "column `{name}` is in 'sequence.field', so it cannot have an 'aggregate-function'"
        )));
    }
    forbid([
        (
            options.merge_engine() == MergeEngine::FirstRow,
            "'merge-engine' = 'first-row' keeps the row that was written first, so it takes no \
             'sequence.field'",
        ),
        (
            partition_column_outside_key(schema).is_some(),
            "'sequence.field' cannot order rows across partitions, so it needs a primary key that \
             has every partition column",
        ),
    ])
}

fn check_named_columns(schema: &Schema, options: &TableOptions) -> Result<()> {
    let typed =
        |key: &str, name: Option<&str>, fits: fn(&TypeKind) -> bool, wanted: &str| match name
            .map(|name| column(schema, key, name))
            .transpose()?
        {
            Some(field) if !fits(field.kind()) => Err(Error::invalid(format!(
                "option '{key}' needs {wanted}, but column `{}` is {}",
                field.name,
                field.kind()
            ))),
            _ => Ok(()),
        };
    let is_time = |kind: &TypeKind| {
        matches!(kind, TypeKind::Int | TypeKind::BigInt) || kind.timestamp_precision().is_some()
    };
    let time_field = options.record_level_time_field();
    typed("rowkind.field", options.rowkind_field(), TypeKind::is_text, "text")?;
    typed("record-level.time-field", time_field, is_time, "INT, BIGINT or a timestamp")?;
    schema
        .indices_of(options.changelog_producer_row_deduplicate_ignore_fields())
        .map_err(in_option("changelog-producer.row-deduplicate-ignore-fields"))?;
    forbid([(
        options.record_level_expire_time().is_some() && time_field.is_none(),
        "option 'record-level.expire-time' needs 'record-level.time-field'",
    )])
}

fn check_modes(schema: &Schema, options: &TableOptions) -> Result<()> {
    use ChangelogProducer::{FullCompaction, Input, Lookup};
    let producer = options.changelog_producer();
    let is_append = schema.primary_keys.is_empty();
    let is_first_row = options.merge_engine() == MergeEngine::FirstRow;
    let has_vectors = options.deletion_vectors_enabled();
    let streams_overwrites = options.streaming_read_overwrite() == Some(true);
    forbid([
        (
            is_append && producer != ChangelogProducer::None,
            "option 'changelog-producer' needs a primary key",
        ),
        (
            is_first_row && matches!(producer, Input | FullCompaction),
            "with 'merge-engine' = 'first-row', 'changelog-producer' must be 'none' or 'lookup'",
        ),
        (
            is_first_row && has_vectors,
            "'merge-engine' = 'first-row' never replaces a row, so it has no use for \
             'deletion-vectors.enabled'",
        ),
        (
            has_vectors && producer == FullCompaction,
            "with 'deletion-vectors.enabled', 'changelog-producer' must be 'none', 'input' or \
             'lookup'",
        ),
        (
            producer == Lookup && options.full_compaction_delta_commits().is_some(),
            "'full-compaction.delta-commits' does not go with 'changelog-producer' = 'lookup'; \
             use the 'full-compaction' producer",
        ),
        (
            options.partition_expiration_time().is_some() && schema.partition_keys.is_empty(),
            "option 'partition.expiration-time' needs partition columns",
        ),
        (streams_overwrites && is_append, "option 'streaming-read-overwrite' needs a primary key"),
        (
            streams_overwrites && matches!(producer, Lookup | FullCompaction),
            "with this 'changelog-producer', 'streaming-read-overwrite' would read changes twice",
        ),
    ])
}
