//! Writes one bucket's buffered rows as files, or spills them.

use std::sync::Arc;

use arrow::array::ArrayRef;

use super::buffer::Buffered;
use super::{Destination, Numbering, RollingWriter};
use crate::error::Result;
use crate::merge::kernels::{ascend, group_by_key};
use crate::merge::{Projection, gather};
use crate::options::ChangelogProducer;
use crate::spec::DataFile;
use crate::storage::SpillFile;
use crate::types::Datum;
use crate::types::columns::Batch;

#[derive(Default)]
pub(super) struct Flushed {
    pub data: Vec<Arc<DataFile>>,
    pub changelog: Vec<Arc<DataFile>>,
    /// An append table's last file, if later rows are to go into it too.
    pub unfinished: Option<RollingWriter>,
}

/// The rows take the sequence numbers from `first_sequence` on.
pub(super) async fn flush(
    destination: Destination,
    projection: Arc<Projection>,
    buffered: Buffered,
    first_sequence: i64,
    keeps_changelog: bool,
) -> Result<Flushed> {
    let context = destination.context.clone();
    let (rows, bytes) = (buffered.rows, buffered.bytes);
    let counted = Numbering::Counting(first_sequence);
    if !context.layout.has_key() {
        return append(RollingWriter::new(destination, &projection, counted)?, buffered, false)
            .await;
    }

    // Numbers are compared only between files, since a file holds each key once. So all rows share
    // the last one, which costs nothing to store, to read or to raise after a conflict.
    let shared = Numbering::Constant(first_sequence + rows as i64 - 1);
    let mut data = RollingWriter::new(destination.clone(), &projection, shared)?;
    let mut changelog = None;
    if keeps_changelog && context.options.changelog_producer() == ChangelogProducer::Input {
        let destination = Destination { is_changelog: true, ..destination };
        changelog = Some(RollingWriter::new(destination, &projection, counted)?);
    }
    let parts = buffered.into_parts()?;
    if changelog.is_none() && are_in_order(&parts, projection.keys)? {
        for part in parts {
            data.write(part).await?;
        }
        return Ok(Flushed { data: data.finish().await?, ..Default::default() });
    }
    let groups = context.merger.group(&projection, &parts)?;
    let stride = data.rows_per_group(bytes / rows);
    for start in (0..groups.len()).step_by(stride) {
        let groups = groups.slice(start..groups.len().min(start + stride));
        if let Some(changelog) = &mut changelog {
            changelog.write(gather(&parts, &groups.rows, projection.columns.len())?).await?;
        }
        data.write(context.merger.reduce(&projection, &parts, &groups, true)?).await?;
    }
    drop((parts, groups));
    let changelog = match changelog {
        Some(changelog) => changelog.finish().await?,
        None => Vec::new(),
    };
    Ok(Flushed { data: data.finish().await?, changelog, unfinished: None })
}

/// Writes rows as they come. With `goes_on`, the last file is left open.
pub(super) async fn append(
    mut writer: RollingWriter,
    rows: Buffered,
    goes_on: bool,
) -> Result<Flushed> {
    for part in rows.into_parts()? {
        writer.write(part).await?;
    }
    Ok(match goes_on {
        true => Flushed { unfinished: Some(writer), ..Default::default() },
        false => Flushed { data: writer.finish().await?, ..Default::default() },
    })
}

/// Whether each key of some sorted parts is greater than all before it.
fn are_in_order(parts: &[Batch], keys: usize) -> Result<bool> {
    let key = |part: &Batch, row| Datum::row(&part.columns[..keys], row);
    if !parts.windows(2).all(|pair| key(&pair[0], pair[0].rows - 1) < key(&pair[1], 0)) {
        return Ok(false);
    }
    parts.iter().try_fold(true, |all, part| Ok(all && ascend(&part.columns[..keys])?))
}

/// Moves the pieces that are in memory to disk, as one sorted piece with every row still in it.
pub(super) fn spill(file: &SpillFile, keys: usize, mut buffered: Buffered) -> Result<Buffered> {
    let parts = std::mem::take(&mut buffered.pieces);
    let Some(width) = parts.first().map(|part| part.columns.len()) else { return Ok(buffered) };
    let joined = if keys == 0 {
        Batch::concat(&parts)?
    } else {
        let keys: Vec<&[ArrayRef]> = parts.iter().map(|part| &part.columns[..keys]).collect();
        gather(&parts, &group_by_key(&keys)?.rows, width)?
    };
    buffered.spilled.push(file.append(joined)?);
    Ok(buffered)
}
