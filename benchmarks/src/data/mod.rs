//! The benchmark's input, and the model that says what each table must hold afterwards.

mod changes;
mod digest;
mod history;
mod shape;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::properties::WriterProperties;

pub(crate) use changes::{Change, Ids, Keys, Model};
pub(crate) use digest::Digest;
pub(crate) use history::History;
pub(crate) use shape::Shape;

/// A [`History`] as Parquet files that every contender reads, with what the model expects of it.
pub(crate) struct Dataset {
    pub(crate) history: History,
    pub(crate) load: PathBuf,
    pub(crate) upserts: PathBuf,
    /// The table after the upserts.
    pub(crate) merged: Digest,
    _folder: tempfile::TempDir,
}

impl Dataset {
    pub(crate) fn new(history: History, scratch: &Path) -> Result<Self> {
        let folder = tempfile::tempdir_in(scratch)?;
        let (load, upserts) =
            (folder.path().join("load.parquet"), folder.path().join("upserts.parquet"));
        save(&history, 0..1, &load)?;
        save(&history, 1..history.upserts + 1, &upserts)?;
        Ok(Self { merged: history.digest(|_| true), history, load, upserts, _folder: folder })
    }
}

fn save(history: &History, commits: std::ops::Range<u64>, path: &Path) -> Result<()> {
    // Without Arrow's schema in the file, each contender reads text in the layout it prefers.
    let options = ArrowWriterOptions::new()
        .with_properties(WriterProperties::builder().set_dictionary_enabled(false).build())
        .with_skip_arrow_metadata(true);
    let file = File::create(path)?;
    let mut writer =
        ArrowWriter::try_new_with_options(&file, history.shape.arrow_schema(), options)?;
    for batch in commits.flat_map(|commit| history.batches(commit)) {
        writer.write(&batch?)?;
    }
    writer.close()?;
    // Left to the kernel, the write-back would slow whoever syncs first.
    Ok(file.sync_all()?)
}

/// Whether two results of `sum(amount)` by `status` agree, whatever the order of the additions.
pub(crate) fn same_sums(left: &BTreeMap<String, f64>, right: &BTreeMap<String, f64>) -> bool {
    left.keys().eq(right.keys())
        && left.values().zip(right.values()).all(|(a, b)| (a - b).abs() <= a.abs() * 1e-10)
}

/// Where a seeded permutation of `0..count` sends `index`. It needs no memory: a scramble of the
/// enclosing power of two is repeated until it lands in range.
fn shuffle(index: u64, count: u64, seed: u64) -> u64 {
    let mask = count.next_power_of_two() - 1;
    let shift = mask.count_ones() / 2 + 1;
    let mut value = index;
    loop {
        for round in 0..3 {
            let salt = mix(seed.wrapping_mul(3).wrapping_add(round + 1));
            value = value.wrapping_mul(salt | 1).wrapping_add(salt >> 32) & mask;
            value ^= value >> shift;
        }
        if value < count {
            return value;
        }
    }
}

/// Scrambles a number; the source of all randomness here.
fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    value ^ (value >> 31)
}
