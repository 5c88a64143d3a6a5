use std::time::Duration;

use super::others::{matches, patterns};
use super::*;
use crate::ErrorKind;

fn parse(pairs: &[(&str, &str)]) -> Result<TableOptions> {
    TableOptions::new(pairs.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect())
}

fn options(pairs: &[(&str, &str)]) -> TableOptions {
    parse(pairs).unwrap()
}

fn give(key: &str, value: &str, lifetime: Lifetime) -> Result<()> {
    let options = [(key.to_owned(), value.to_owned())].into();
    check_given(&crate::Schema { options, ..Default::default() }, &BTreeMap::new(), lifetime)
}

fn java_options() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    let lines = include_str!("../../tests/data/java-options.txt").lines().skip(1);
    lines.map(|line| line.split_once('=').map_or((line, None), |(key, value)| (key, Some(value))))
}

#[test]
fn every_java_option_has_a_class_and_can_be_given_its_default() {
    for (key, default) in java_options() {
        let honoured = TableSettings::DECLARATIONS.iter().any(|known| known.keys.contains(&key));
        assert!(honoured || patterns().any(|pattern| matches(pattern, key)), "{key} has no class");
        if default.is_some() || !honoured {
            give(key, default.unwrap_or(""), Lifetime::Job).unwrap();
        }
    }
}

#[test]
fn spelling_out_javas_default_changes_nothing() {
    // These have no default here: batches are larger, commits keep trying for longer, and streams
    // follow overwrites.
    let differs = [
        "read.batch-size",
        "commit.max-retries",
        "streaming-read-overwrite",
        "streaming-read-append-overwrite",
    ];
    let plain = format!("{:?}", options(&[]).settings);
    for (key, default) in java_options().filter(|(key, _)| !differs.contains(key)) {
        let Some(default) = default else { continue };
        let spelled = options(&[(key, default)]);
        spelled.check_writable().unwrap();
        assert_eq!(format!("{:?}", spelled.settings), plain, "{key}");
    }
}

#[test]
fn values_take_javas_spellings() {
    let size = |text| options(&[("write-buffer-size", text)]).write_buffer_size();
    assert_eq!(
        ["7", "7b", " 2 KB ", "1m", "1 gibibytes"].map(size),
        [7, 7, 2048, 1 << 20, 1 << 30]
    );
    let time = |text| options(&[("commit.timeout", text)]).commit_timeout().unwrap();
    assert_eq!(
        ["15", "2 s", "1m", "1 MIN", "2 hours", "1d"].map(time),
        [15, 2_000, 60_000, 60_000, 7_200_000, 86_400_000].map(Duration::from_millis)
    );
    let set = options(&[
        ("merge-engine", "First-Row"),
        ("write.compaction-skip", "TRUE"),
        ("sequence.field", "a, b"),
        ("scan.mode", "full"),
        ("ignore-delete", "false"),
        ("first-row.ignore-delete", "true"),
    ]);
    assert_eq!(set.merge_engine(), MergeEngine::FirstRow);
    assert_eq!(set.scan_mode(), ScanMode::LatestFull);
    assert_eq!(set.sequence_field(), ["a", "b"]);
    assert!(set.write_only() && set.needs_lookup() && !set.ignore_delete());
}

#[test]
fn a_bad_value_is_named_with_its_key() {
    for (key, value) in [
        ("bucket", "four"),
        ("bucket", "2147483648"),
        ("write-only", "yes"),
        ("target-file-size", "1.5 gb"),
        ("target-file-size", "9999999999 tb"),
        ("commit.timeout", "-1 s"),
        ("merge-engine", "newest"),
        ("scan.mode", "latest-delta"),
        ("metadata.stats-mode", "truncate(0)"),
        ("file.compression.per.level", "zstd"),
        ("fields.a.distinct", "1"),
        ("num-levels", "1"),
        ("dynamic-bucket.max-buckets", "0"),
        ("data-file.path-directory", "../other"),
    ] {
        let error = parse(&[(key, value)]).and_then(|set| set.check_writable()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(&format!("'{key}' is '{value}'")), "{error}");
    }
}

#[test]
fn refusals_name_the_option_and_spare_reads_where_they_can() {
    for (key, value, readable) in [
        ("data-evolution.enabled", "true", true),
        ("blob-as-descriptor", "true", false),
        ("scan.primary-branch", "live", false),
        ("fields.m.map.storage-layout", "shared-shredding", false),
        ("partition.idle-time-to-done", "5 min", true),
        ("write-buffer-spill.max-disk-size", "1 gb", true),
        ("file-index.bsi.columns", "a", true),
        ("parquet.bloom.filter.enabled#a", "true", true),
        ("file.format", "lance", true),
        ("metadata.iceberg.storage-location", "elsewhere", true),
        ("file.format.per.level", "0:csv", true),
        ("file.compression", "lzo", true),
        ("bucket", "-2", true),
        ("manifest.format", "orc", true),
    ] {
        let set = options(&[(key, value)]);
        assert_eq!(set.check_readable().is_ok(), readable, "{key}");
        let error = set.check_writable().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains(&format!("'{key}'")), "{error}");
    }
}

#[test]
fn a_column_outranks_the_limit_which_outranks_the_level() {
    let set = options(&[
        ("metadata.stats-mode", "counts"),
        ("metadata.stats-mode.per.level", "0:none, 5:truncate(4)"),
        ("metadata.stats-keep-first-n-columns", "2"),
        ("fields.z.stats-mode", "full"),
        ("file.compression.per.level", "0:lz4"),
    ]);
    assert_eq!(set.stats_mode("a", 1, 1), StatsMode::Counts);
    assert_eq!(set.stats_mode("a", 1, 5), StatsMode::Truncate(4));
    assert_eq!(set.stats_mode("b", 2, 5), StatsMode::None);
    assert_eq!(set.stats_mode("z", 9, 0), StatsMode::Full);
    assert_eq!([set.compression_at(0), set.compression_at(1)], ["lz4", "zstd"]);
}

#[test]
fn a_mistyped_key_is_refused_with_the_one_that_was_meant() {
    for (typed, meant) in [
        ("buckets", "bucket"),
        ("Bucket", "bucket"),
        ("conector", "connector"),
        ("snapshot_num_retained_max", "snapshot.num-retained.max"),
        ("file-index.bloom-filter.column", "file-index.bloom-filter.columns"),
        ("fields.a.agregate-function", "aggregate-function"),
    ] {
        assert_eq!(
            give(typed, "1", Lifetime::Table).unwrap_err().to_string(),
            format!("there is no table option '{typed}'; did you mean `{meant}`?")
        );
    }
}

#[test]
fn a_property_of_the_users_own_can_be_stored_but_is_no_hint() {
    for key in ["team", "date", "time", "batch", "source", "owners", "acme.retention"] {
        give(key, "1", Lifetime::Table).unwrap();
        assert!(give(key, "1", Lifetime::Job).is_err(), "{key}");
    }
    for key in ["snapshot.retention", "scan.startup.mode", "deletion-vectors", "fields.a.max"] {
        assert!(give(key, "1", Lifetime::Table).is_err(), "{key}");
    }
}
