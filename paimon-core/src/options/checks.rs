//! Whether a table with some options can be read or written.

use super::others::{Access, Refusal};
use super::{TableOptions, TagCreation, TimeFormat};
use crate::error::{Error, Result};
use crate::secrets::masked_value;

const FORMATS: &[&str] = &["parquet", "orc", "avro"];
const PARQUET_CODECS: &[&str] =
    &["zstd", "snappy", "lz4", "lz4_raw", "gzip", "none", "uncompressed"];
const ORC_CODECS: &[&str] = &["zstd", "snappy", "lz4", "zlib", "none"];
const AVRO_CODECS: &[&str] =
    &["zstd", "zstandard", "snappy", "deflate", "bzip2", "xz", "null", "none"];

impl TableOptions {
    /// Refuses options under which a read would give other rows than Java's.
    pub(crate) fn check_readable(&self) -> Result<()> {
        self.check_refusals(Access::Reading)?;
        at_least("read.batch-size", self.read_batch_size(), 1)?;
        at_least("source.split.target-size", Some(self.source_split_target_size()), 1)?;
        at_least("sort-spill-threshold", self.sort_spill_threshold(), 2)
    }

    /// Refuses options that a write could not live up to.
    pub(crate) fn check_writable(&self) -> Result<()> {
        self.check_readable()?;
        self.check_refusals(Access::Writing)?;
        if self.bucket() == -2 {
            return Err(refused("bucket", "-2", "postponed buckets", Access::Writing));
        }
        for (key, is_set, feature) in [
            ("data-evolution.enabled", self.data_evolution_enabled(), "writing of columns apart"),
            ("row-tracking.enabled", self.row_tracking_enabled(), "numbering of new rows"),
        ] {
            if is_set {
                return Err(refused(key, "true", feature, Access::Writing));
            }
        }
        self.check_formats()?;
        self.check_file_names()?;
        self.check_automatic_tags()?;
        self.check_retention()?;
        self.check_ranges()
    }

    fn check_refusals(&self, access: Access) -> Result<()> {
        for (key, value) in self.raw() {
            if let Some(refusal) = Refusal::find(access, key, value) {
                return Err(refused(key, masked_value(key, value), refusal.feature, access));
            }
        }
        Ok(())
    }

    fn check_formats(&self) -> Result<()> {
        let places = &["disabled", "table-location", "hadoop-catalog"];
        one_of("metadata.iceberg.storage", self.iceberg_storage(), places)?;
        if let Some(place) = self.iceberg_storage_location() {
            let places = &["table-location", "catalog-location"];
            one_of("metadata.iceberg.storage-location", place, places)?;
        }
        one_of("file.format", self.file_format(), FORMATS)?;
        for format in self.file_format_per_level().values() {
            one_of("file.format.per.level", format, FORMATS)?;
        }
        if let Some(format) = self.changelog_file_format() {
            one_of("changelog-file.format", format, FORMATS)?;
        }
        let (formats, codecs) = (self.file_format_per_level(), self.file_compression_per_level());
        // No file has level -1, so that stands for the levels without options of their own.
        for level in formats.keys().chain(codecs.keys()).copied().chain([-1]) {
            let key = if codecs.contains_key(&level) {
                "file.compression.per.level"
            } else {
                "file.compression"
            };
            let given = (key, self.compression_at(level));
            for format in [self.format_at(level, false), self.format_at(level, true)] {
                let ((key, codec), known) = match format.to_ascii_lowercase().as_str() {
                    "orc" => {
                        (self.orc_compress().map_or(given, |c| ("orc.compress", c)), ORC_CODECS)
                    }
                    "avro" => (self.avro_codec().map_or(given, |c| ("avro.codec", c)), AVRO_CODECS),
                    _ => (given, PARQUET_CODECS),
                };
                one_of(key, codec, known)?;
            }
        }
        one_of("manifest.compression", self.manifest_compression(), AVRO_CODECS)
    }

    /// Manifests hold bare file names, and files stay inside the table's directory.
    fn check_file_names(&self) -> Result<()> {
        let prefixes = [
            ("data-file.prefix", self.data_file_prefix()),
            ("changelog-file.prefix", self.changelog_file_prefix()),
        ];
        if let Some((key, prefix)) = prefixes.iter().find(|(_, prefix)| prefix.contains('/')) {
            return Err(wrong(key, prefix, "the start of a file name, without '/'"));
        }
        match self.data_file_path_directory() {
            Some(path) if path.starts_with('/') || path.split('/').any(|part| part == "..") => {
                Err(wrong("data-file.path-directory", path, "a directory inside the table's"))
            }
            _ => Ok(()),
        }
    }

    fn check_retention(&self) -> Result<()> {
        let (min, max) = (self.snapshot_num_retained_min(), self.snapshot_num_retained_max());
        let changelogs = (
            self.changelog_num_retained_min().unwrap_or(min),
            self.changelog_num_retained_max().unwrap_or(max),
        );
        for (log, (min, max)) in [("snapshot", (min, max)), ("changelog", changelogs)] {
            at_least(&format!("{log}.num-retained.min"), Some(min), 1)?;
            if max < min {
                let bound = format!("at least '{log}.num-retained.min', which is {min}");
                return Err(wrong(&format!("{log}.num-retained.max"), max, &bound));
            }
        }
        at_least("snapshot.expire.limit", Some(self.snapshot_expire_limit()), 0)?;
        at_least("partition.expiration-max-num", Some(self.partition_expiration_max_num()), 0)?;
        let formatter = self.partition_expiration_time().and(self.partition_timestamp_formatter());
        TimeFormat::new(formatter).map(drop)
    }

    fn check_automatic_tags(&self) -> Result<()> {
        let (key, zone) = match self.tag_automatic_creation() {
            TagCreation::None => return Ok(()),
            TagCreation::Watermark => {
                ("sink.watermark-time-zone", Some(self.sink_watermark_time_zone()))
            }
            _ => ("sink.process-time-zone", self.sink_process_time_zone()),
        };
        if let Some(zone) = zone.filter(|zone| zone.parse::<arrow::array::timezone::Tz>().is_err())
        {
            return Err(wrong(key, zone, "a zone such as Europe/Oslo or +08:00"));
        }
        let (period, delay) = (self.tag_period(), self.tag_creation_delay());
        if !(60..=i32::MAX as u64).contains(&period.as_secs()) {
            let expected = "from a minute to 68 years";
            return Err(wrong("tag.creation-period-duration", format!("{period:?}"), expected));
        }
        if delay >= period {
            return Err(wrong("tag.creation-delay", format!("{delay:?}"), "less than the period"));
        }
        at_least("tag.num-retained-max", self.tag_num_retained_max(), 1)
    }

    fn check_ranges(&self) -> Result<()> {
        let trigger = self.num_sorted_run_compaction_trigger();
        let amplification = self.compaction_max_size_amplification_percent();
        for (key, value, least) in [
            ("num-sorted-run.compaction-trigger", Some(trigger), 1),
            ("num-sorted-run.stop-trigger", self.num_sorted_run_stop_trigger(), 1),
            ("num-levels", self.num_levels(), 2),
            ("compaction.max-size-amplification-percent", Some(amplification), 0),
            ("compaction.size-ratio", Some(self.compaction_size_ratio()), 0),
            ("compaction.min.file-num", Some(self.compaction_min_file_num()), 1),
            ("full-compaction.delta-commits", self.full_compaction_delta_commits(), 1),
            ("dynamic-bucket.target-row-num", Some(self.dynamic_bucket_target_row_num()), 1),
            ("dynamic-bucket.initial-buckets", self.dynamic_bucket_initial_buckets(), 1),
            ("manifest.merge-min-count", Some(self.manifest_merge_min_count()), 0),
            ("commit.max-retries", self.commit_max_retries(), 0),
        ] {
            at_least(key, value, least)?;
        }
        for (key, size) in [
            ("target-file-size", self.target_file_size()),
            ("file.block-size", self.file_block_size()),
            ("write-buffer-size", Some(self.write_buffer_size())),
            ("manifest.target-file-size", Some(self.manifest_target_file_size())),
        ] {
            at_least(key, size, 1)?;
        }
        let buckets = self.dynamic_bucket_max_buckets();
        if !matches!(buckets, -1 | 1..=32768) {
            return Err(wrong("dynamic-bucket.max-buckets", buckets, "-1, or from 1 to 32768"));
        }
        let level = self.file_compression_zstd_level();
        if level > 22 {
            return Err(wrong("file.compression.zstd-level", level, "at most 22"));
        }
        let ratio = self.compaction_delete_ratio_threshold();
        if !(0.0..=1.0).contains(&ratio) {
            return Err(wrong("compaction.delete-ratio-threshold", ratio, "from 0 to 1"));
        }
        Ok(())
    }
}

fn refused(key: &str, value: &str, feature: &str, access: Access) -> Error {
    let verb = if access == Access::Reading { "reads" } else { "writes" };
    Error::unsupported(format!(
        "option '{key}' = '{value}' asks for {feature}, which this library lacks, \
         so it {verb} no table with that setting"
    ))
}

fn wrong(key: &str, value: impl std::fmt::Display, expected: &str) -> Error {
    Error::invalid(format!("option '{key}' is '{value}', but must be {expected}"))
}

fn at_least<T: Ord + std::fmt::Display>(key: &str, value: Option<T>, least: T) -> Result<()> {
    match value {
        Some(value) if value < least => Err(wrong(key, value, &format!("at least {least}"))),
        _ => Ok(()),
    }
}

fn one_of(key: &str, value: &str, written: &[&str]) -> Result<()> {
    if written.iter().any(|known| known.eq_ignore_ascii_case(value)) {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "option '{key}' asks for '{value}', but this library writes only {}",
        written.join(", ")
    )))
}
