//! Verifies a table against its own metadata, and changes nothing.

mod bucket;
mod file;
mod versions;

use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::metadata::{Context, Selection, Snapshot, snapshots};
use crate::runtime::{cores, in_parallel};
use crate::spec::SnapshotFile;

/// What is wrong, each with the file that it is wrong with.
#[derive(Debug, Default)]
struct Faults(Vec<String>);

impl Faults {
    /// Damage is a finding. Any other error says nothing of the table, and ends the check.
    fn note<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotFound) => {
                self.0.push(error.to_string());
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::corrupt(fault())) }
}

/// The files of every version must be there, and those of the newest are read in full.
pub(crate) async fn check(context: &Arc<Context>) -> Result<Vec<String>> {
    // What this process has read of the files says nothing of their state now.
    let context = &context.for_stream(Default::default())?;
    let table = &context.storage;
    loop {
        let mut faults = Faults::default();
        let before = snapshots::ids(table).await?;
        versions::check(context, &before, &mut faults).await?;
        if let Some(Some(latest)) = faults.note(snapshots::latest(table).await)? {
            let checked = check_contents(context, &latest, &mut faults).await;
            faults.note(checked)?;
        }
        // A file that expired meanwhile is not missing.
        if faults.0.is_empty() || snapshots::ids(table).await?.starts_with(&before) {
            faults.0.sort();
            faults.0.dedup();
            return Ok(faults.0);
        }
    }
}

async fn check_contents(
    context: &Arc<Context>,
    latest: &SnapshotFile,
    faults: &mut Faults,
) -> Result<()> {
    let context = &context.for_snapshot(Some(latest)).await?;
    let snapshot = Snapshot::of(context, latest);
    let (buckets, index) =
        (snapshot.buckets(&Selection::default()).await?, snapshot.index().await?);
    let checks =
        buckets.into_iter().map(|live| bucket::check(context.clone(), live, index.clone()));
    faults.0.extend(
        in_parallel(checks.collect(), cores()).await?.into_iter().flat_map(|found| found.0),
    );
    Ok(())
}
