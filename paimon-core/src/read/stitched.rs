//! Data evolution: several files hold different columns of the same rows, which their ids line up.
//!
//! Each column of a row comes from the newest file that has it.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::FileRead;
use super::columns::stored_field;
use crate::error::{Error, Result};
use crate::format::{Format, OpenFile, RowRanges};
use crate::lsm::TreeFile;
use crate::merge::{Column, Projection};
use crate::types::columns::Batch;

const NULL_ROWS: u64 = 8192;

type Batches = BoxStream<'static, Result<Batch>>;

/// Stretches of row ids in order, each with the file that has a column for it, if any does.
type Route = Vec<(Range<u64>, Option<usize>)>;

fn row_ids(file: &TreeFile) -> Range<u64> {
    let first = file.meta.first_row_id.unwrap_or(0) as u64;
    first..first.saturating_add(file.meta.rows)
}

/// Groups a bucket's files into those that share rows, each with its newest file first.
pub(crate) fn row_id_groups(files: Vec<TreeFile>) -> Vec<Vec<TreeFile>> {
    let (mut numbered, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| file.meta.first_row_id.is_some());
    numbered.sort_by_key(|file| file.meta.first_row_id);
    let (mut groups, mut end) = (Vec::<Vec<TreeFile>>::new(), 0);
    for file in numbered {
        let ids = row_ids(&file);
        match groups.last_mut().filter(|_| ids.start < end) {
            Some(group) => group.push(file),
            None => groups.push(vec![file]),
        }
        end = end.max(ids.end);
    }
    groups.iter_mut().for_each(|group| group.sort_by_key(|file| Reverse(file.meta.max_sequence)));
    groups.extend(others.into_iter().map(|file| vec![file]));
    groups
}

/// `reads` are of one of those groups.
pub(super) async fn stitched(reads: Vec<FileRead>, projection: &Projection) -> Result<Batches> {
    if reads.iter().any(|read| read.file.deletions.is_some()) {
        return Err(Error::unsupported(
            "deletion vectors over 'data-evolution.enabled' are not supported",
        ));
    }
    let ids = || reads.iter().map(|read| row_ids(&read.file));
    let all =
        ids().map(|ids| ids.start).min().unwrap_or(0)..ids().map(|ids| ids.end).max().unwrap_or(0);
    let mut lanes: Vec<(Route, Vec<Column>)> = Vec::new();
    for column in &projection.columns {
        let route = route(&reads, *column, all.clone()).await?;
        match lanes.iter_mut().find(|(known, _)| *known == route) {
            Some((_, columns)) => columns.push(*column),
            None => lanes.push((route, vec![*column])),
        }
    }
    let order = Vec::from_iter(lanes.iter().flat_map(|(_, columns)| columns.iter().copied()));
    let places =
        projection.columns.iter().filter_map(|column| order.iter().position(|c| c == column));
    let reads: Arc<[FileRead]> = reads.into();
    let lane = |(route, columns)| (follow(reads.clone(), route, columns), Batch::default());
    let zip = Zip {
        lanes: lanes.into_iter().map(lane).collect(),
        places: places.collect(),
        left: all.end - all.start,
    };
    Ok(stream::try_unfold(
        zip,
        |mut zip| async move { Ok(zip.next().await?.map(|batch| (batch, zip))) },
    )
    .boxed())
}

async fn route(reads: &[FileRead], column: Column, all: Range<u64>) -> Result<Route> {
    let (mut route, mut lacking) = (Route::new(), RowRanges::from(all));
    for (index, read) in reads.iter().enumerate() {
        let (context, meta) = (&read.context, &read.file.meta);
        let is_blob = Format::of_file(&meta.name).is_ok_and(|format| format == Format::Blob);
        let has_column = match column {
            Column::Table(position) => {
                let schema = context.schema_at(meta.schema_id).await?;
                stored_field(&context.schema.fields[position], meta, &schema).is_some()
            }
            _ => !is_blob,
        };
        let ids = row_ids(&read.file);
        let mut held = lacking.intersection(&ids.clone().into());
        if !has_column || held.is_empty() {
            continue;
        }
        if is_blob && let OpenFile::Blob(blobs) = read.open_stored().await?.file {
            let unchanged = blobs.unchanged_rows().spans().iter();
            held = held.without(
                &unchanged.map(|rows| ids.start + rows.start..ids.start + rows.end).collect(),
            );
        }
        route.extend(held.spans().iter().map(|ids| (ids.clone(), Some(index))));
        lacking = lacking.without(&held);
    }
    route.extend(lacking.spans().iter().map(|ids| (ids.clone(), None)));
    route.sort_by_key(|(ids, _)| ids.start);
    Ok(route)
}

fn follow(reads: Arc<[FileRead]>, route: Route, columns: Vec<Column>) -> Batches {
    let projection = Arc::new(Projection::new(&[], [], columns));
    let stretch = move |(ids, file): (Range<u64>, Option<usize>)| {
        let read = FileRead { projection: projection.clone(), ..reads[file.unwrap_or(0)].clone() };
        async move {
            if file.is_none() {
                let lengths = ids
                    .clone()
                    .step_by(NULL_ROWS as usize)
                    .map(move |at| (ids.end - at).min(NULL_ROWS));
                return Ok(stream::iter(lengths)
                    .map(move |rows| nulls(&read, rows as usize))
                    .boxed());
            }
            let first = row_ids(&read.file).start;
            let (rows, row_filter, value_filter) =
                (Some((ids.start - first..ids.end - first).into()), Arc::default(), Arc::default());
            Ok::<_, Error>(
                FileRead { rows, row_filter, value_filter, ..read }.open().await?.into_stream(),
            )
        }
    };
    stream::iter(route).then(stretch).try_flatten().boxed()
}

fn nulls(read: &FileRead, rows: usize) -> Result<Batch> {
    let nothing: ArrayRef = Arc::new(NullArray::new(rows));
    let column = |column: &Column| match column {
        Column::Table(position) => read.context.schema.fields[*position].convert(&nothing),
        _ => Err(Error::corrupt("some rows are in blob files alone")),
    };
    Ok(Batch::new(read.projection.columns.iter().map(column).collect::<Result<_>>()?, rows))
}

struct Zip {
    /// Each with the rows that it has given and the others have not.
    lanes: Vec<(Batches, Batch)>,
    /// Where each column of the projection is among those of all lanes.
    places: Vec<usize>,
    left: u64,
}

impl Zip {
    async fn next(&mut self) -> Result<Option<Batch>> {
        if self.left == 0 {
            return Ok(None);
        }
        for (batches, ahead) in self.lanes.iter_mut().filter(|(_, ahead)| ahead.rows == 0) {
            *ahead =
                batches.try_next().await?.ok_or_else(|| Error::corrupt("a column lacks rows"))?;
        }
        let rows = self.lanes.iter().map(|(_, ahead)| ahead.rows).min();
        let rows = rows.unwrap_or(self.left.min(NULL_ROWS) as usize);
        let columns = self.lanes.iter_mut().flat_map(|(_, ahead)| ahead.take_front(rows).columns);
        let all = Batch::new(columns.collect(), rows);
        self.left = self.left.saturating_sub(rows as u64);
        Ok(Some(Batch::new(all.select(&self.places), rows)))
    }
}
