//! Java's options that this library does not act on: each is refused or harmless.
//!
//! Keys are separated by spaces, and `*` stands for any text. A refused key may be followed by `=`
//! and the values, separated by `|`, with which it asks for nothing.

use super::value::{duration, size};

/// What a refused option rules out. A table that cannot be read cannot be written either.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Reading,
    Writing,
    /// Only setting it. A table that has it already is read and written.
    Giving,
}

pub(super) struct Refusal {
    pub access: Access,
    /// What the options ask for.
    pub feature: &'static str,
    keys: &'static str,
}

impl Refusal {
    /// Each key with its inert values.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        entries(self.keys)
    }

    pub(super) fn find(access: Access, key: &str, value: &str) -> Option<&'static Self> {
        REFUSED.iter().find(|refusal| refusal.access == access && asks(refusal.keys, key, value))
    }
}

fn entries(keys: &str) -> impl Iterator<Item = (&str, &str)> {
    keys.split(' ').map(|entry| entry.split_once('=').unwrap_or((entry, "")))
}

/// Whether an option is one of `keys`, with a value that asks for something.
pub(super) fn asks(keys: &str, key: &str, value: &str) -> bool {
    let value = value.trim();
    let is_inert = |inert: &str| {
        inert.eq_ignore_ascii_case(value)
            || size(inert).is_some_and(|inert| size(value) == Some(inert))
            || duration(inert).is_some_and(|inert| duration(value) == Some(inert))
    };
    entries(keys).any(|(pattern, inert)| matches(pattern, key) && !inert.split('|').any(is_inert))
}

pub(super) fn matches(pattern: &str, key: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == key,
        Some((start, rest)) => key.strip_prefix(start).is_some_and(|tail| {
            (0..=tail.len()).filter_map(|skip| tail.get(skip..)).any(|tail| matches(rest, tail))
        }),
    }
}

/// Every key or pattern of this file.
pub(super) fn patterns() -> impl Iterator<Item = &'static str> {
    let refused = REFUSED.iter().flat_map(Refusal::entries).map(|(pattern, _)| pattern);
    refused.chain(HARMLESS.iter().flat_map(|(_, keys)| keys.split(' ')))
}

const fn reading(feature: &'static str, keys: &'static str) -> Refusal {
    Refusal { access: Access::Reading, feature, keys }
}

const fn writing(feature: &'static str, keys: &'static str) -> Refusal {
    Refusal { access: Access::Writing, feature, keys }
}

const fn giving(feature: &'static str, keys: &'static str) -> Refusal {
    Refusal { access: Access::Giving, feature, keys }
}

pub(super) const REFUSED: &[Refusal] = &[
    reading("other kinds of table", "type=table|materialized-table|format-table|object-table"),
    reading("a branch that stands in for the table", "branch=main scan.primary-branch"),
    reading(
        "chain tables",
        "chain-table.enabled=false scan.fallback-snapshot-branch scan.fallback-delta-branch",
    ),
    reading("reads that make their own tags", "scan.plan-auto-tag-for-read.time-retained"),
    reading(
        "this way of choosing what to read",
        "scan.file-creation-time-millis \
            scan.creation-time-millis scan.bucket \
            scan.partitions scan.plan-sort-partition=false read.changelog=false \
            stream-scan-mode=none batch-scan-mode=none",
    ),
    reading(
        "skipping of damaged or lost files",
        "scan.ignore-corrupt-files=false scan.ignore-lost-files=false",
    ),
    reading(
        "sequence numbers as a column",
        "table-read.sequence-number.enabled=false key-value.sequence_number.enabled=false",
    ),
    reading(
        "blobs that are references",
        "blob-descriptor-field blob.stored-descriptor-fields blob-view-field video-frame-field \
         blob-as-descriptor=false",
    ),
    reading("shredded maps", "fields.*.map.storage-layout=default"),
    reading("files that are not in key order", "pk-clustering-override=false"),
    reading("ordering of rows by snapshot", "sequence.snapshot-ordering=false"),
    reading("null keys", "primary-key.nullable=false"),
    reading("a catalog's row and column rules", "query-auth.enabled=false"),
    reading("merging of postponed buckets", "postpone.merge-on-read=false"),
    writing(
        "a tag after each batch job, or a marker file for each tag",
        "tag.automatic-creation=none|process-time|watermark tag.create-success-file=false",
    ),
    writing(
        "marking of finished partitions",
        "partition.idle-time-to-done partition.end-input-to-done=false",
    ),
    writing("skipping of expired partitions", "compaction.skip-expired-partitions=false"),
    writing("checking of partition values as times", "partition.timestamp-format.strict=false"),
    writing(
        "tags as partitions in a metastore",
        "metastore.tag-to-partition metastore.tag-to-partition.preview=none",
    ),
    writing("callbacks", "commit.callbacks tag.callbacks visibility-callback.enabled=false"),
    writing(
        "this commit rule",
        "commit.force-create-snapshot=false snapshot.ignore-empty-commit=true \
            commit.discard-duplicate-files=false commit.last-safe-snapshot \
            commit.strict-mode.last-safe-snapshot write.sequence-number-init-mode=scan",
    ),
    writing(
        "this kind of Iceberg metadata",
        "metadata.iceberg-compatible=false metadata.iceberg.format-version=2 \
            metadata.iceberg.manifest-legacy-version=false",
    ),
    writing("an external log", "log.system=none"),
    writing("data files outside the table's directory", "data-file.external-paths.strategy=none"),
    writing("blob and vector storage", "blob-field vector-field vector.file.format"),
    writing(
        "these indexes",
        "file-index.bsi.columns file-index.range-bitmap.columns orc.bloom.filter.columns parquet.bloom.filter.enabled*=false",
    ),
    writing("primary-key indexes", "pk-*.index.columns"),
    writing("encryption", "parquet.crypto.* parquet.encryption.* orc.encrypt orc.mask"),
    writing(
        "variant shredding",
        "variant.shreddingSchema parquet.variant.shreddingSchema \
            variant.inferShreddingSchema=false",
    ),
    writing(
        "clustering during writes",
        "clustering.columns sink.clustering.by-columns clustering.incremental=false",
    ),
    // Java up to 2.0 reads every manifest in this format, and later releases read only Avro.
    writing("manifests in another format than Avro", "manifest.format=avro"),
    writing(
        "this manifest layout",
        "manifest-sort.enabled=false manifest.sidecar.enabled=false \
            manifest.merge.skip-on-write-only=false",
    ),
    writing(
        "this file layout",
        "target-file-row-num=9223372036854775807 changelog-file.compression \
            changelog-file.stats-mode zorder.var-length-contribution=8",
    ),
    writing(
        "this compaction rule",
        "compaction.small-file-ratio=0.7 compaction.incremental-size-threshold \
            compaction.offpeak.start.hour=-1 compaction.offpeak.end.hour=-1",
    ),
    writing("a limit on spilled data", "write-buffer-spill.max-disk-size=9223372036854775807"),
    writing(
        "filtering of the changelog",
        "changelog-producer.ignore-update-before=false \
            changelog-producer.ignore-delete=false",
    ),
    writing("expiry of the cross-partition index", "cross-partition-upsert.index-ttl"),
    writing(
        "what Java Paimon has since removed",
        "upsert-key sequence.auto-padding=none fields.*.default-value",
    ),
    giving("a connector to another system", "connector=paimon streaming-read-mode=file"),
    giving(
        "writes that add or widen columns without SQL's SET or hint",
        "write.merge-schema=false write.merge-schema.explicit-cast=false \
            write.merge-schema.type-widening=false",
    ),
    giving(
        "Hive's order of columns in an INSERT",
        "write.hive-style-dynamic-partition.enabled=false",
    ),
    giving("a guard against full scans", "read.allow.fullScan=true"),
    giving("a choice between batch and stream for one table", "scan.bounded"),
    giving("lookups in some partitions only", "lookup.dynamic-partition"),
    giving("a watermark on a batch write", "end-input.watermark"),
    giving("listeners to commits", "commit.custom-listeners"),
    giving("a write mode, which Java Paimon has since removed", "write-mode=auto"),
    giving(
        "another name for 'file.format' or 'file.compression'",
        "format compression orc.compression",
    ),
];

/// Why some keys change no result, and the keys. An honoured or refused key is never harmless.
pub(super) const HARMLESS: &[(&str, &str)] = &[
    (
        "Steer Flink, Spark or Hive",
        "auto-create sink.* source.* scan.parallelism scan.infer-parallelism* \
            scan.dedicated-split-generation scan.max-splits-per-task scan.push-down \
            scan.remove-normalize scan.split-enumerator.* scan.watermark.* \
            scan.max-snapshot.count \
            continuous-compaction.initial-scan-mode \
            read.stream.* read.shuffle-bucket-with-partition \
            compaction.bucket-distribution-strategy legacy-timestamp-mapping.enabled \
            requiredSparkConfsCheck.enabled \
            write.use-v2-write precommit-compact changelog.precommit-compact* \
            changelog-producer.compaction-interval unaware-bucket.* \
            filesystem.job-level-settings.enabled partition.sink-strategy \
            partition.idle-time-to-report-statistic dynamic-bucket.assigner-parallelism \
            cross-partition-upsert.bootstrap-parallelism sort-compaction.* lookup-wait \
            changelog-producer.lookup-wait lookup-compact lookup-compact.max-interval \
            delete.force-produce-changelog local-merge-buffer-size bucket-append-ordered \
            snapshot.watermark-idle-timeout consumer.mode",
    ),
    (
        "Tune Java's memory, caches, threads and libraries",
        "lookup.* rocksdb.* local-kv-db.* page-size cache-page-size sort-engine \
            sort-spill-buffer-size spill-compression spill-compression.zstd-level \
            local-sort.max-num-file-handles write-buffer-for-append write-max-writers-to-spill \
            write-manifest-cache write.batch-size write.batch-memory async-file-write \
            file-reader-async-threshold file-operation.thread-num delete-file.thread-num \
            scan.manifest.parallelism manifest.delete-file-drop-stats \
            manifest.merge-optimize.enabled compaction.file-num-limit \
            snapshot.expire.execution-mode partition.expiration-batch-size \
            deletion-vector.index-file.target-size parquet.* orc.* avro.*",
    ),
    (
        "Matter only to a feature that is refused above, or to an index that a reader may skip",
        "partition.time-interval \
            partition.mark-done* write.data-evolution.* \
            compaction.offpeak-ratio tag.batch.customized-name tag.callback.* commit.callback.* \
            commit.strict-mode.enabled visibility-callback.* chain-table.* \
            scan.fallback-branch.read-fail-fast data-file.external-paths \
            data-file.external-paths.* file-index.* global-index.* scalar-index.* \
            vector-index.* full-text-index.* vector-search.* vector.target-file-size \
            fields.*.pk-* fields.*.map.* variant.shredding.* blob.* blob-* data-evolution.* \
            row-tracking.* clustering.* postpone.* manifest-sort.* metadata.iceberg.* \
            format-table.* log.* kafka.*",
    ),
    ("Describe the table", "path owner comment materialized-table.* object-location schema.*"),
    ("Guard what this library checks for itself", "deletion-vectors.modifiable"),
    (
        "Are gone from Java Paimon, which ignores them too",
        "compaction.max.file-num compaction.early-max.file-num \
            record-level.time-field-type",
    ),
];
