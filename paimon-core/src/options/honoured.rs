//! The options that this library acts on. Each comment is the option's text in the manual.

use std::time::Duration;

use super::choices::*;
use super::declare::declare;
use super::value::{Int, PerLevel, Size};
use super::{ColumnOptions, TableOptions};

declare! {
    TableOptions, TableSettings;

    /// The primary key, for a `CREATE TABLE` that has no such clause.
    primary_key: Vec<String> = "primary-key";
    /// The partition columns, for a `CREATE TABLE` that has no such clause.
    partition: Vec<String> = "partition";
    /// The directory name for a null or blank partition value.
    partition_default_name: String = "partition.default-name", default "__DEFAULT_PARTITION__";
    /// Name partition directories after the stored value (a date as its day number) instead of
    /// the value cast to text.
    partition_legacy_name: bool = "partition.legacy-name", default "true";
    /// An overwrite replaces only the partitions that it writes to.
    dynamic_partition_overwrite: bool = "dynamic-partition-overwrite", default "true";
    /// Whether an overwrite puts a bucket's files straight on the top level when they need no
    /// merging.
    overwrite_upgrade: bool = "overwrite-upgrade", default "true";

    /// `ALTER TABLE` refuses to make a column `NOT NULL`.
    alter_column_null_to_not_null_disabled: bool =
        "alter-column-null-to-not-null.disabled", default "true";
    /// `ALTER TABLE` changes a column's type only where SQL would cast implicitly.
    disable_explicit_type_casting: bool = "disable-explicit-type-casting", default "false";
    /// A column that is added without a position goes in front of the partition columns.
    add_column_before_partition: bool = "add-column-before-partition", default "false";

    /// Buckets per partition. With -1, a primary-key table adds buckets as it grows and an append
    /// table has none.
    bucket: Int = "bucket", default "-1";
    /// The columns that choose a row's bucket; otherwise the primary key less partition columns.
    bucket_key: Vec<String> = "bucket-key";
    /// How the bucket key becomes a bucket number.
    bucket_function_type: BucketFunction = "bucket-function.type", default "default";
    /// Keys that a dynamic bucket takes before another is opened.
    dynamic_bucket_target_row_num: i64 = "dynamic-bucket.target-row-num", default "2000000";
    /// The most dynamic buckets in a partition; -1 for no limit.
    dynamic_bucket_max_buckets: Int = "dynamic-bucket.max-buckets", default "-1";
    /// Dynamic buckets that a new partition starts with.
    dynamic_bucket_initial_buckets: Option<Int> = "dynamic-bucket.initial-buckets";

    /// Where commits also write Iceberg metadata: `disabled`, `table-location` or `hadoop-catalog`.
    iceberg_storage: String = "metadata.iceberg.storage", default "disabled";
    /// `table-location` or `catalog-location`, in place of the folder that the storage implies.
    iceberg_storage_location: Option<String> = "metadata.iceberg.storage-location";
    /// The codec of Iceberg manifests.
    iceberg_manifest_compression: String = "metadata.iceberg.manifest-compression", default "snappy";
    /// Whether older Iceberg metadata files are deleted.
    iceberg_deletes_after_commit: bool = "metadata.iceberg.delete-after-commit.enabled", default "true";
    /// How many of them stay.
    iceberg_previous_versions: Int = "metadata.iceberg.previous-versions-max", default "0";
    /// Whether a Hive Metastore lists the table's partitions.
    metastore_partitioned_table: bool = "metastore.partitioned-table", default "false";

    /// The format of new data files: `parquet`, `orc` or `avro`.
    file_format: String = "file.format", default "parquet";
    /// `file.format` for some levels.
    file_format_per_level: PerLevel<String> = "file.format.per.level";
    /// `file.format` for changelog files.
    changelog_file_format: Option<String> = "changelog-file.format";
    /// The codec of new data files: `zstd`, `snappy` or `none`; `lz4` or `gzip` for Parquet; `lz4` or
    /// `zlib` for ORC; `deflate`, `bzip2` or `xz` for Avro.
    file_compression: String = "file.compression" | "parquet.compression", default "zstd";
    /// `file.compression` for some levels.
    file_compression_per_level: PerLevel<String> = "file.compression.per.level";
    /// The codec of ORC files, in place of `file.compression`.
    orc_compress: Option<String> = "orc.compress";
    /// The codec of Avro files, in place of `file.compression`.
    avro_codec: Option<String> = "avro.codec";
    /// ORC files hold zoned timestamps shifted by the machine's zone, as Java has long written them.
    orc_timestamp_ltz_legacy_type: bool = "orc.timestamp-ltz.legacy.type", default "true";
    /// Columns that get a Bloom filter in each file, sized by `file-index.bloom-filter.<column>.items`
    /// and `.fpp`.
    file_index_bloom_filter_columns: Vec<String> = "file-index.bloom-filter.columns";
    /// Columns that get a bitmap of each value's rows in each file.
    file_index_bitmap_columns: Vec<String> = "file-index.bitmap.columns";
    /// A file's indexes go into its manifest entry up to this size.
    file_index_in_manifest_threshold: Size = "file-index.in-manifest-threshold", default "500 b";
    /// Use file indexes to skip files and rows.
    file_index_read_enabled: bool = "file-index.read.enabled", default "true";
    /// Rows have lasting numbers, which `$row_tracking` shows. Such a table can only be read.
    row_tracking_enabled: bool = "row-tracking.enabled", default "false";
    /// The columns of a row may lie in several files. Such a table can only be read.
    data_evolution_enabled: bool = "data-evolution.enabled", default "false";
    /// The zstd level, up to 22.
    file_compression_zstd_level: Int =
        "file.compression.zstd-level" | "parquet.compression.codec.zstd.level", default "1";
    /// The size of a Parquet row group.
    file_block_size: Option<Size> = "file.block-size" | "parquet.block.size";
    /// Put the codec in file names, as in `.zstd.parquet`.
    file_suffix_include_compression: bool = "file.suffix.include.compression", default "false";
    /// Delta-pack integer columns. Java Paimon reads such files from 1.0.1 on, and ignores this
    /// option.
    parquet_delta_integers: bool = "parquet.delta-integers", default "false";
    /// The start of a data file's name.
    data_file_prefix: String = "data-file.prefix", default "data-";
    /// The start of a changelog file's name.
    changelog_file_prefix: String = "changelog-file.prefix", default "changelog-";
    /// A directory inside the table's that holds the partitions and buckets.
    data_file_path_directory: Option<String> = "data-file.path-directory";
    /// Store key columns once in a data file instead of twice.
    data_file_thin_mode: bool = "data-file.thin-mode", default "false";
    /// Keep hash indexes and deletion vectors in their bucket's directory.
    index_file_in_data_file_dir: bool = "index-file-in-data-file-dir", default "false";
    /// The size at which a data file is closed; otherwise 128 mb with a primary key and 256 mb
    /// without.
    target_file_size: Option<Size> = "target-file-size";

    /// The memory that one write may buffer, over all its partitions and buckets.
    write_buffer_size: Size = "write-buffer-size", default "256 mb";
    /// A full buffer may go to temporary files instead of becoming small data files.
    write_buffer_spillable: bool = "write-buffer-spillable", default "true";
    /// Rows in a batch that is read.
    read_batch_size: Option<Int> = "read.batch-size";
    /// The amount of data that a scan packs into one split.
    source_split_target_size: Size = "source.split.target-size", default "128 mb";
    /// The least that a file counts for when splits are packed.
    source_split_open_file_cost: Size = "source.split.open-file-cost", default "4 mb";

    /// The codec of manifests: `zstd`, `snappy`, `deflate` or `null`.
    manifest_compression: String = "manifest.compression", default "zstd";
    /// The size at which a manifest is closed.
    manifest_target_file_size: Size = "manifest.target-file-size", default "8 mb";
    /// Once there are this many small manifests, the newer ones are merged.
    manifest_merge_min_count: Int = "manifest.merge-min-count", default "30";
    /// Manifests that are small or hold deletions are all merged once they reach this size.
    manifest_full_compaction_threshold_size: Size =
        "manifest.full-compaction-threshold-size", default "16 mb";
    /// The column statistics that manifests keep.
    metadata_stats_mode: StatsMode = "metadata.stats-mode", default "truncate(16)";
    /// `metadata.stats-mode` for some levels.
    metadata_stats_mode_per_level: PerLevel<StatsMode> = "metadata.stats-mode.per.level";
    /// Keep statistics for this many leading columns only; -1 for all.
    metadata_stats_keep_first_n_columns: Int = "metadata.stats-keep-first-n-columns", default "-1";
    /// Leave columns that have no statistics out of manifests.
    metadata_stats_dense_store: bool = "metadata.stats-dense-store", default "true";

    /// Text in front of the generated name of a commit's user.
    commit_user_prefix: Option<String> = "commit.user-prefix";
    /// How often a commit that lost a race tries again.
    commit_max_retries: Option<Int> = "commit.max-retries";
    /// How long a commit that lost a race keeps trying.
    commit_timeout: Option<Duration> = "commit.timeout";
    /// The first pause between a commit's attempts.
    commit_min_retry_wait: Duration = "commit.min-retry-wait", default "10 ms";
    /// The longest pause between a commit's attempts.
    commit_max_retry_wait: Duration = "commit.max-retry-wait", default "10 s";
    /// A commit waits for the compaction that is due.
    commit_force_compact: bool = "commit.force-compact", default "false";

    /// How the rows of one primary key become one.
    merge_engine: MergeEngine = "merge-engine", default "deduplicate";
    /// The columns that order the rows of a key, ahead of the order of writing.
    sequence_field: Vec<String> = "sequence.field";
    /// With `descending`, the lowest `sequence.field` is the newest. A null is always the oldest.
    sequence_field_sort_order: SortOrder = "sequence.field.sort-order", default "ascending";
    /// A text column that holds each written row's kind: `+I`, `-U`, `+U` or `-D`.
    rowkind_field: Option<String> = "rowkind.field";
    /// Drop written `-U` and `-D` rows.
    ignore_delete: bool = "ignore-delete" | "first-row.ignore-delete"
        | "deduplicate.ignore-delete" | "partial-update.ignore-delete", default "false";
    /// Drop written `-U` rows.
    ignore_update_before: bool = "ignore-update-before", default "false";
    /// With `partial-update`, a `-D` removes the whole row.
    partial_update_remove_record_on_delete: bool =
        "partial-update.remove-record-on-delete", default "false";
    /// With `partial-update`, ordering columns in whose groups a `-D` that is not older than the
    /// stored row removes the whole row.
    partial_update_remove_record_on_sequence_group: Vec<String> =
        "partial-update.remove-record-on-sequence-group";
    /// With `aggregation`, a `-D` removes the whole row instead of being retracted from it.
    aggregation_remove_record_on_delete: bool =
        "aggregation.remove-record-on-delete", default "false";
    /// The function of columns that name none.
    fields_default_aggregate_function: Option<String> = "fields.default-aggregate-function";

    /// Writers leave compaction to another process.
    write_only: bool = "write-only" | "write.compaction-skip", default "false";
    /// The number of sorted runs in a bucket at which compaction starts.
    num_sorted_run_compaction_trigger: Int = "num-sorted-run.compaction-trigger", default "5";
    /// The number of sorted runs above which writing waits for compaction; otherwise three more
    /// than the compaction trigger.
    num_sorted_run_stop_trigger: Option<Int> = "num-sorted-run.stop-trigger";
    /// Levels of the LSM tree; otherwise one more than the compaction trigger.
    num_levels: Option<Int> = "num-levels";
    /// The most sorted runs that one merge holds open.
    sort_spill_threshold: Option<Int> = "sort-spill-threshold";
    /// A bucket is compacted fully when its newer runs exceed this percentage of its oldest.
    compaction_max_size_amplification_percent: Int =
        "compaction.max-size-amplification-percent", default "200";
    /// A compaction takes the next run too if it is at most this many percent larger than those
    /// already taken.
    compaction_size_ratio: Int = "compaction.size-ratio", default "1";
    /// Small files of an append table are compacted once there are this many.
    compaction_min_file_num: Int = "compaction.min.file-num", default "5";
    /// Compact level-0 files at every chance.
    compaction_force_up_level_0: bool = "compaction.force-up-level-0", default "false";
    /// A full compaction rewrites even the files that it could keep.
    compaction_force_rewrite_all_files: bool =
        "compaction.force-rewrite-all-files", default "false";
    /// A bucket smaller than this is always compacted fully.
    compaction_total_size_threshold: Option<Size> = "compaction.total-size-threshold";
    /// How often a bucket is compacted fully, which bounds the age of read-optimised reads.
    compaction_optimization_interval: Option<Duration> = "compaction.optimization-interval";
    /// A file of an append table is compacted when more than this share of its rows is deleted.
    compaction_delete_ratio_threshold: f64 = "compaction.delete-ratio-threshold", default "0.2";
    /// Compact fully after this many commits; 1 gives copy on write.
    full_compaction_delta_commits: Option<Int> = "full-compaction.delta-commits";
    /// Compaction drops the rows whose `record-level.time-field` is older than this.
    record_level_expire_time: Option<Duration> = "record-level.expire-time";
    /// The timestamp column, or integer column of epoch time, that gives a row's age.
    record_level_time_field: Option<String> = "record-level.time-field";

    /// Merge on write: mark replaced rows as deleted, so that reads need no merge.
    deletion_vectors_enabled: bool = "deletion-vectors.enabled", default "false";
    /// Write deletion vectors as 64-bit bitmaps.
    deletion_vectors_bitmap64: bool = "deletion-vectors.bitmap64", default "false";
    /// Reads of a table with deletion vectors also merge in its level-0 files.
    deletion_vectors_merge_on_read: bool = "deletion-vectors.merge-on-read", default "false";
    /// Which changelog files are written.
    changelog_producer: ChangelogProducer = "changelog-producer", default "none";
    /// Leave updates that change nothing out of the changelog.
    changelog_producer_row_deduplicate: bool =
        "changelog-producer.row-deduplicate", default "false";
    /// Columns whose changes `changelog-producer.row-deduplicate` overlooks.
    changelog_producer_row_deduplicate_ignore_fields: Vec<String> =
        "changelog-producer.row-deduplicate-ignore-fields";
    /// Merge new rows with the stored ones at every commit.
    force_lookup: bool = "force-lookup", default "false";

    /// The fewest snapshots that expiry leaves.
    snapshot_num_retained_min: Int = "snapshot.num-retained.min", default "10";
    /// The most snapshots that expiry leaves.
    snapshot_num_retained_max: Int = "snapshot.num-retained.max", default "2147483647";
    /// How long a snapshot is kept after the next one is made.
    snapshot_time_retained: Duration = "snapshot.time-retained", default "1 h";
    /// The most snapshots that one clean-up removes.
    snapshot_expire_limit: Int = "snapshot.expire.limit", default "50";
    /// Expiry also removes the bucket and partition directories that it empties.
    snapshot_clean_empty_directories: bool = "snapshot.clean-empty-directories"
        | "snapshot.expire.clean-empty-directories", default "false";
    /// The fewest commits whose changes streams can still read; otherwise as for snapshots.
    changelog_num_retained_min: Option<Int> = "changelog.num-retained.min";
    /// The most commits whose changes streams can still read; otherwise as for snapshots.
    changelog_num_retained_max: Option<Int> = "changelog.num-retained.max";
    /// How long streams can read a commit's changes; otherwise as for snapshots.
    changelog_time_retained: Option<Duration> = "changelog.time-retained";
    /// A consumer that has stored no progress for this long is removed.
    consumer_expiration_time: Option<Duration> = "consumer.expiration-time";
    /// Consumers hold back the expiry of changelogs, but not of snapshots.
    consumer_changelog_only: bool = "consumer.changelog-only", default "false";
    /// A partition older than this is dropped.
    partition_expiration_time: Option<Duration> = "partition.expiration-time";
    /// Whether a partition's age comes from its values or from its newest file.
    partition_expiration_strategy: ExpirationStrategy =
        "partition.expiration-strategy", default "values-time";
    /// How often a process that writes looks for expired partitions.
    partition_expiration_check_interval: Duration =
        "partition.expiration-check-interval", default "1 h";
    /// A write that commits once looks for expired partitions too.
    end_input_check_partition_expire: bool = "end-input.check-partition-expire", default "false";
    /// The most partitions that one check drops.
    partition_expiration_max_num: Int = "partition.expiration-max-num", default "100";
    /// How partition values make up a time, as in `$dt $hour:00:00`; otherwise the first value.
    partition_timestamp_pattern: Option<String> = "partition.timestamp-pattern";
    /// The layout of that time, from `yyyy`, `MM`, `dd`, `HH`, `mm`, `ss` and `SSS`; otherwise
    /// `yyyy-MM-dd` with or without `HH:mm:ss`.
    partition_timestamp_formatter: Option<String> = "partition.timestamp-formatter";

    /// The name under which a stream stores its progress, and resumes from it.
    consumer_id: Option<String> = "consumer-id";
    /// A stream starts where `scan.mode` says, whatever its consumer has stored.
    consumer_ignore_progress: bool = "consumer.ignore-progress", default "false";
    /// How long a stream that has caught up waits before it looks again.
    continuous_discovery_interval: Duration = "continuous.discovery-interval", default "10 s";
    /// A stream reads a snapshot's changes only once it is this old.
    streaming_read_snapshot_delay: Option<Duration> = "streaming.read.snapshot.delay";
    /// A stream gives an overwrite as deletes and inserts, unless this is `false`.
    streaming_read_overwrite: Option<bool> = "streaming-read-overwrite";
    /// If set, a stream of an append table gives only the rows that an overwrite adds, or none.
    streaming_read_append_overwrite: Option<bool> = "streaming-read-append-overwrite";
    /// An incremental read gives overwrites as a stream does. Java Paimon ignores this option.
    incremental_between_overwrites: bool = "incremental-between-overwrites", default "false";
    /// A stream ends at the first snapshot whose watermark is above this.
    scan_bounded_watermark: Option<i64> = "scan.bounded.watermark";

    /// Tag the first snapshot after each period, by its commit time or by its watermark.
    tag_automatic_creation: TagCreation = "tag.automatic-creation", default "none";
    /// The period of automatic tags.
    tag_creation_period: TagPeriod = "tag.creation-period", default "daily";
    /// Any other period, of a minute or more. The tags are named as in `202503010830`.
    tag_creation_period_duration: Option<Duration> = "tag.creation-period-duration";
    /// How long after a period's end its tag is due.
    tag_creation_delay: Duration = "tag.creation-delay", default "0 ms";
    /// Automatic tags are named as in `2025-03-01 08`, `20250301 08` or `2025030108`.
    tag_period_formatter: TagFormat = "tag.period-formatter", default "with_dashes";
    /// Periods with no commit get a tag too, one for each later snapshot.
    tag_automatic_completion: bool = "tag.automatic-completion", default "false";
    /// The most automatic tags that are kept.
    tag_num_retained_max: Option<Int> = "tag.num-retained-max";
    /// How long a new tag is kept, unless it is given a time of its own.
    tag_default_time_retained: Option<Duration> = "tag.default-time-retained";
    /// Commits delete the tags whose time is up.
    tag_time_expire_enabled: bool = "tag.time-expire-enabled", default "true";
    /// The zone in which commit times fall into periods; otherwise the machine's.
    sink_process_time_zone: Option<String> = "sink.process-time-zone";
    /// The zone in which watermarks fall into periods.
    sink_watermark_time_zone: String = "sink.watermark-time-zone", default "UTC";

    /// Which state of the table a read sees. With `default`, the options below decide.
    scan_mode: ScanMode = "scan.mode" | "log.scan", default "default";
    /// Read this snapshot.
    scan_snapshot_id: Option<i64> = "scan.snapshot-id";
    /// Read the last snapshot at or before this time, in milliseconds since 1970.
    scan_timestamp_millis: Option<i64> = "scan.timestamp-millis" | "log.scan.timestamp-millis";
    /// Read the last snapshot at or before this local time, as in `2025-03-01 08:30:00`.
    scan_timestamp: Option<String> = "scan.timestamp";
    /// Read this tag.
    scan_tag_name: Option<String> = "scan.tag-name";
    /// Read the first snapshot whose watermark is at least this.
    scan_watermark: Option<i64> = "scan.watermark";
    /// Read the tag of this name, or else the snapshot of this number, or `watermark-<number>`.
    scan_version: Option<String> = "scan.version";
    /// Batch reads take the partitions that the table lacks from this branch.
    scan_fallback_branch: Option<String> = "scan.fallback-branch";
    /// Read the changes after one snapshot or tag and up to another, as in `3,5`.
    incremental_between: Option<String> = "incremental-between";
    /// Read the changes after one time and up to another, each in milliseconds or as a local time.
    incremental_between_timestamp: Option<String> = "incremental-between-timestamp";
    /// Read the changes up to this automatic tag from the one before it. There are none if either is missing.
    incremental_to_auto_tag: Option<String> = "incremental-to-auto-tag";
    /// Between two tags, read the commits instead of comparing the tags' rows.
    incremental_between_tag_to_snapshot: bool =
        "incremental-between-tag-to-snapshot", default "false";
    /// Where `incremental-between` takes the changes from.
    incremental_between_scan_mode: IncrementalMode =
        "incremental-between-scan-mode", default "auto";
}

declare! {
    ColumnOptions, ColumnSettings;

    /// The function that merges the column: `sum`, `product`, `min`, `max`, `bool_and`,
    /// `bool_or`, `first_value`, `first_non_null_value`, `last_value`, `last_non_null_value`,
    /// `listagg`, `collect`, `merge_map`, `merge_map_with_keytime`, `nested_update`,
    /// `nested_partial_update`, `rbm32` or `rbm64`.
    aggregate_function: Option<String> = "aggregate-function";
    /// `-U` and `-D` rows leave the column's aggregate as it is.
    ignore_retract: bool = "ignore-retract", default "false";
    /// With `partial-update`, the columns that change only when this column does not go down.
    /// The key may name several ordering columns, separated by commas.
    sequence_group: Vec<String> = "sequence-group";
    /// A `sum` that overflows is an error. With `false`, integers wrap and decimals become null.
    sum_fail_on_overflow: bool = "sum.fail-on-overflow", default "true";
    /// The same for a `product`.
    product_fail_on_overflow: bool = "product.fail-on-overflow", default "true";
    /// What `listagg` puts between values.
    list_agg_delimiter: String = "list-agg-delimiter", default ",";
    /// `listagg` and `collect` drop repeated values.
    distinct: bool = "distinct", default "false";
    /// The fields that identify an element, for `nested_update` and `nested_partial_update`.
    nested_key: Vec<String> = "nested-key";
    /// What happens to an element with a null in its `nested-key`.
    nested_key_null_strategy: Option<NullKeyStrategy> = "nested-key-null-strategy";
    /// `nested_update` replaces an element only when these fields do not go down.
    nested_sequence_field: Vec<String> = "nested-sequence-field";
    /// The most elements that `nested_update` keeps.
    count_limit: Int = "count-limit", default "2147483647";
    /// The text field by which `merge_map_with_keytime` orders values; otherwise the last field.
    ts_field: Option<String> = "ts-field";
    /// `metadata.stats-mode` for the column.
    stats_mode: Option<StatsMode> = "stats-mode";
}
