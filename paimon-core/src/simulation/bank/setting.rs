//! The table, the writers and the faults of one history.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::simulation::store::Trouble;

#[derive(Debug)]
pub(super) struct Setting {
    pub options: String,
    /// Writers read the balances and store new ones. Otherwise they add rows without looking.
    pub reads_first: bool,
    pub writers: i64,
    pub has_consumer: bool,
    /// A change is an amount to add, and not the row's new value.
    pub streams_deltas: bool,
    pub retained: u32,
    pub trouble: Trouble,
}

impl Setting {
    pub(super) fn draw(dice: &mut StdRng) -> Self {
        let mut pick = |choices: &[&'static str]| *choices.choose(dice).unwrap();
        let sums =
            "primary-key=id,part merge-engine=aggregation fields.amount.aggregate-function=sum";
        let engine = pick(&["", sums, sums, "primary-key=id,part", "primary-key=id"]);
        let (buckets, mode) = match engine {
            "" => (pick(&["", "bucket=2 bucket-key=id"]), "compaction.min.file-num=3"),
            _ => (
                pick(&["bucket=1", "bucket=3", "dynamic-bucket.target-row-num=4"]),
                pick(&[
                    "",
                    "write-only=true",
                    "changelog-producer=input",
                    "changelog-producer=lookup",
                    "deletion-vectors.enabled=true changelog-producer=lookup",
                    "full-compaction.delta-commits=1",
                ]),
            ),
        };
        // Fixed buckets need a key that has the partition column.
        let is_flat = engine == "primary-key=id" && buckets.starts_with("bucket=");
        let words = [
            engine,
            buckets,
            mode,
            pick(if is_flat { &[""] } else { &["", "partition=part"] }),
            pick(&["", "num-sorted-run.compaction-trigger=2"]),
            pick(&["", "manifest.merge-min-count=3"]),
        ];
        let retained = *[1, 2, 5].choose(dice).unwrap();
        let retention = match dice.random_range(0..4) {
            // The expirer alone is in a hurry, so the writers are not prepared for it.
            0 => String::new(),
            1 => format!("snapshot.num-retained.min={retained} snapshot.time-retained=2s"),
            _ => format!("snapshot.num-retained.min=1 snapshot.num-retained.max={retained}"),
        };
        let reads_first = engine.starts_with("primary-key") && engine != sums;
        let is_lookup = mode.contains("lookup");
        let has_changes = engine != sums || is_lookup || mode.contains("input");
        Self {
            options: format!("{} {retention} continuous.discovery-interval=500ms", words.join(" ")),
            reads_first,
            writers: dice.random_range(2..5),
            has_consumer: has_changes && dice.random_bool(0.5),
            streams_deltas: !reads_first && !is_lookup,
            retained,
            trouble: Trouble::Random {
                fault: *[0.0, 0.002, 0.01, 0.03].choose(dice).unwrap(),
                stall: *[0.0, 0.05, 0.2].choose(dice).unwrap(),
            },
        }
    }
}
