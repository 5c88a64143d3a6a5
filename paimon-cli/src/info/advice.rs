//! What is worth changing in a table's buckets.

use indicatif::HumanBytes;
use paimon_core::{Identifier, Schema};

use super::Bucket;
use crate::output::counted;

/// The sizes that Paimon's manual recommends for a bucket.
#[derive(clap::Args)]
pub(super) struct Limits {
    /// Advise fewer buckets if a partition's would not reach this size even then
    #[arg(long, value_name = "SIZE", default_value = "200mb", value_parser = size)]
    min_bucket_size: u64,
    /// Advise more buckets above this size
    #[arg(long, value_name = "SIZE", default_value = "1gb", value_parser = size)]
    max_bucket_size: u64,
}

fn size(text: &str) -> Result<u64, &'static str> {
    paimon_core::parse_size(text).filter(|bytes| *bytes > 0).ok_or("it needs a form such as 200mb")
}

pub(super) fn advice(
    name: &Identifier,
    schema: &Schema,
    buckets: &[Bucket],
    limits: &Limits,
) -> Vec<String> {
    let is_fixed = number(schema, "bucket").is_some();
    let partitions = || buckets.chunk_by(|one, other| one.partition == other.partition);
    let bytes = |buckets: &[Bucket]| buckets.iter().map(Bucket::bytes).sum::<u64>();
    let largest_partition = partitions().map(bytes).max().unwrap_or(0);
    let fitting =
        largest_partition.div_ceil(limits.min_bucket_size.midpoint(limits.max_bucket_size)).max(1);
    let rescale = |count: u64| {
        format!(
            "ALTER TABLE {name} SET ('bucket' = '{count}'); CALL sys.rescale('{name}', {count})"
        )
    };
    let mut advice = Vec::from_iter(behind(name, schema, buckets));

    // The one bucket of an append table without buckets is no unit of work.
    let is_large = |bucket: &&Bucket| bucket.bytes() > limits.max_bucket_size;
    let large =
        buckets.iter().filter(is_large).filter(|_| is_fixed || !schema.primary_keys.is_empty());
    if let Some(largest) = large.clone().map(Bucket::bytes).max() {
        let fix = match number(schema, "bucket") {
            Some(count) if fitting > count => rescale(fitting),
            Some(_) => {
                "the rows are spread unevenly; choose a 'bucket-key' with more distinct values"
                    .into()
            }
            None => format!(
                "lower 'dynamic-bucket.target-row-num', then INSERT OVERWRITE {name} SELECT * FROM {name}"
            ),
        };
        advice.push(format!(
            "Too large: {} over {}, up to {}, which slows compaction and reads.\n{fix}",
            counted(large.count() as u64, "bucket"),
            HumanBytes(limits.max_bucket_size),
            HumanBytes(largest)
        ));
    }
    let most = partitions().map(<[Bucket]>::len).max().unwrap_or(0) as u64;
    if most > fitting && buckets.iter().all(|bucket| bucket.bytes() < limits.min_bucket_size) {
        let fix = if is_fixed {
            rescale(fitting)
        } else {
            "raise 'dynamic-bucket.target-row-num'".into()
        };
        advice.push(format!(
            "Too small: {most} buckets share at most {}, so files are tiny. Unless the table will grow:\n{fix}",
            HumanBytes(largest_partition)
        ));
    }
    advice
}

fn behind(name: &Identifier, schema: &Schema, buckets: &[Bucket]) -> Option<String> {
    let is_set = |key: &str, value: &str| {
        schema.options.get(key).is_some_and(|it| it.eq_ignore_ascii_case(value))
    };
    let has_key = !schema.primary_keys.is_empty();
    let hides_level_0 = has_key
        && (is_set("deletion-vectors.enabled", "true") || is_set("merge-engine", "first-row"));
    let runs = number(schema, "num-sorted-run.compaction-trigger").unwrap_or(5);
    let files = number(schema, "compaction.min.file-num").unwrap_or(5);
    let target =
        schema.options.get("target-file-size").and_then(|size| paimon_core::parse_size(size));
    let is_small = |bytes: u64| bytes < target.unwrap_or(256 << 20) / 2;
    let count = |test: &dyn Fn(&Bucket) -> bool| {
        buckets.iter().filter(|bucket| test(bucket)).count() as u64
    };
    let (count, fault) = match count(&|bucket| {
        hides_level_0 && bucket.files.iter().any(|file| file.level == 0)
    }) {
        0 if has_key => (
            count(&|bucket| bucket.runs() > runs),
            format!("more than {runs} sorted runs to merge on each read"),
        ),
        0 => {
            let small = |bucket: &Bucket| {
                bucket.files.iter().filter(|file| is_small(file.bytes)).count() as u64
            };
            (count(&|bucket| small(bucket) > files), format!("more than {files} small files"))
        }
        hidden => (hidden, "rows in level 0, which Java shows only once they are compacted".into()),
    };
    let watch = if is_set("write-only", "true") { " --watch" } else { "" };
    (count > 0).then(|| {
        format!(
            "Behind on compaction: {} with {fault}.\npaimon compact --database {} --table {}{watch}",
            counted(count, "bucket"), name.database, name.table
        )
    })
}

/// An option that is set to a positive number.
fn number(schema: &Schema, key: &str) -> Option<u64> {
    schema.options.get(key)?.trim().parse().ok()
}
