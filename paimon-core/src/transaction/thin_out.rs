//! Works out what becomes of each file of an append table that loses rows.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use roaring::RoaringTreemap;

use super::Write;
use crate::commit::{Removal, Touched};
use crate::error::{Error, Result};
use crate::lsm::TreeFile;
use crate::merge::Column;
use crate::metadata::{BucketMode, Context, LiveBucket, index};
use crate::read::{Section, SectionReader};
use crate::scan::EditedRows;
use crate::spec::deletion_vector::DeletionVector;
use crate::types::columns::Batch;
use crate::write::{Destination, Numbering, RollingWriter, write_projection};

/// Without deletion vectors, this writes the rows that stay. A file that keeps none is not read.
pub(super) fn removal<'a>(
    write: &'a mut Write,
    rows: &'a EditedRows,
    addresses: &'a RoaringTreemap,
) -> BoxFuture<'a, Result<Removal>> {
    Box::pin(async move {
        let context = write.context.clone();
        let (mut removal, mut found) = (Removal::default(), 0);
        for bucket in rows.snapshot.buckets(&rows.partitions_read()).await? {
            for file in &bucket.files {
                let Some(range) = rows.addresses_in(&file.meta.name) else { continue };
                let mut gone = positions(addresses, range.start, file.meta.rows);
                if gone.is_empty() {
                    continue;
                }
                found += gone.len();
                if let Some(marks) = &file.deletions {
                    gone |= index::read_vector(&context.storage, marks).await?;
                }
                let mut vector = Some(gone).filter(|gone| gone.len() < file.meta.rows);
                if let Some(gone) = vector.take_if(|_| !context.options.deletion_vectors_enabled())
                {
                    copy_survivors(write, &bucket, file, gone, &mut removal).await?;
                }
                let touched = Touched { bucket: bucket.id.clone(), file: file.clone(), vector };
                removal.files.insert(file.meta.name.clone(), touched);
            }
        }
        if found < addresses.len() {
            return Err(Error::invalid("an address is not that of a row which this edit read"));
        }
        Ok(removal)
    })
}

fn positions(addresses: &RoaringTreemap, first: u64, rows: u64) -> DeletionVector {
    let mut within = addresses.iter();
    within.advance_to(first);
    let within = within.skip_while(|address| *address < first);
    within.map(|address| address - first).take_while(|position| *position < rows).collect()
}

async fn copy_survivors(
    write: &mut Write,
    bucket: &LiveBucket,
    file: &TreeFile,
    gone: DeletionVector,
    removal: &mut Removal,
) -> Result<()> {
    let context = write.context.clone();
    let mut batches = survivors(&context, Section::new(&bucket.folder, vec![file.clone()]), gone);
    // With no order to keep, they join the updated rows, so that edits do not multiply files.
    if context.layout.mode == BucketMode::Unaware {
        while let Some(batch) = batches.try_next().await? {
            write.write_accepted(batch, 0).await?;
        }
        return Ok(());
    }
    let destination = Destination::for_flush(&context, &write.transaction()?.scratch, &bucket.id)?;
    let numbering = Numbering::Counting(file.meta.min_sequence);
    let mut writer = RollingWriter::new(destination, &write_projection(&context), numbering)?;
    while let Some(batch) = batches.try_next().await? {
        writer.write(batch).await?;
    }
    removal.replacements.extend(writer.finish().await?.into_iter().map(|new| bucket.entry(new)));
    Ok(())
}

fn survivors(
    context: &Arc<Context>,
    file: Section,
    gone: DeletionVector,
) -> BoxStream<'static, Result<Batch>> {
    let mut reader = SectionReader::new(context, &context.all_columns());
    reader.output.push(Column::Position);
    let without_gone = move |batch: Result<Batch>| {
        let mut batch = batch?;
        let positions = batch.columns.pop().ok_or_else(|| Error::internal("no positions"))?;
        let positions = positions.as_primitive::<Int64Type>().values();
        let stays = |row: usize| !gone.contains(positions[row] as u64);
        let stays = BooleanBuffer::collect_bool(batch.rows, stays);
        batch.filter(stays)
    };
    Arc::new(reader).read(vec![file]).map(without_gone).boxed()
}
