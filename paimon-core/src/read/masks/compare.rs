//! Merges the keys of some files, and notes which rows lose to which file.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use roaring::RoaringBitmap;

use super::{Overlap, rows};
use crate::error::Result;
use crate::lsm::TreeFile;
use crate::merge::{Column, Projection, is_addition};
use crate::predicate::Filter;
use crate::read::{FileRead, Section, Windows, cut};
use crate::runtime::{cores, in_parallel};
use crate::spec::deletion_vector::DeletionVector;

/// Fewer rows are not worth a thread of their own.
const PIECE_ROWS: u64 = 128 << 10;

/// Positions, by the number of their file and that of the file which beats them.
pub(super) type Found = BTreeMap<(usize, usize), DeletionVector>;

impl Overlap {
    /// Finds at least the losers among the keys that pass the filter. `numbers` ascend.
    pub(super) async fn compare(
        self: &Arc<Self>,
        numbers: &[usize],
        filter: Filter,
        needs_numbers: bool,
    ) -> Result<Found> {
        let context = &self.context;
        let files = Vec::from_iter(numbers.iter().map(|number| self.files[*number].clone()));
        let mut system = vec![Column::Position];
        system.extend(files.iter().any(|f| f.meta.may_hold_retractions()).then_some(Column::Kind));
        system.extend(needs_numbers.then_some(Column::Sequence));
        let projection = Arc::new(context.merger.projection(&context.layout.keys, &system, &[]));
        let count = (rows(&files) / PIECE_ROWS).min(cores() as u64);
        let pieces = match Section::new(&self.folder, files) {
            section if count > 1 && numbers.len() > 1 => cut(context, section, count).await?,
            section => vec![section],
        };
        let walk = |piece: Section| {
            let filter = Filter::all([piece.keys, filter.clone()]);
            self.clone().walk(piece.files, filter, projection.clone())
        };
        let pieces = in_parallel(pieces.into_iter().map(walk).collect(), cores()).await?;
        let mut found = Found::new();
        for (layer, rows) in pieces.into_iter().flatten() {
            *found.entry(layer).or_default() |= rows;
        }
        Ok(found)
    }

    /// The filter only skips rows. One outside it that is seen to lose does lose, so that is harmless.
    async fn walk(
        self: Arc<Self>,
        files: Vec<TreeFile>,
        filter: Filter,
        projection: Arc<Projection>,
    ) -> Result<Found> {
        // Both lists are in one order.
        let mut all = self.files.iter().enumerate();
        let number =
            |file: &TreeFile| Some(all.find(|(_, own)| Arc::ptr_eq(&own.meta, &file.meta))?.0);
        let numbers = Vec::from_iter(files.iter().filter_map(number));
        let row_filter = Arc::new(filter);
        let read = |file| FileRead {
            row_filter: row_filter.clone(),
            exact_kinds: false,
            ..FileRead::new(&self.context, &self.folder, file, &projection)
        };
        let (mut windows, mut found) =
            (Windows::new(files.into_iter().map(read).collect()), Found::new());
        let mut lost: Vec<Vec<u64>> = Vec::new();
        while let Some(parts) = windows.next().await? {
            let batches = Vec::from_iter(parts.iter().map(|part| part.slice(usize::MAX)));
            let beaten_by = self.context.merger.successors(&projection, &batches)?;
            lost.resize_with(parts.len().max(lost.len()), Vec::new);
            for (own, (batch, beaten_by)) in batches.iter().zip(beaten_by).enumerate() {
                let positions =
                    projection.get(batch, Column::Position)?.as_primitive::<Int64Type>();
                let positions = positions.values();
                for row in beaten_by.losers().set_indices() {
                    lost[beaten_by.part(row)].push(positions[row] as u64);
                }
                let kinds = projection.kinds(batch).unwrap_or_default().iter().zip(positions);
                lost[own].extend(
                    kinds.filter(|(kind, _)| !is_addition(**kind)).map(|(_, at)| *at as u64),
                );
                for (rival, rows) in
                    parts.iter().zip(&mut lost).filter(|(_, rows)| !rows.is_empty())
                {
                    let layer = (numbers[parts[own].source], numbers[rival.source]);
                    *found.entry(layer).or_default() |= vector_of(rows);
                    rows.clear();
                }
            }
        }
        Ok(found)
    }
}

/// Far quicker for ascending positions than inserting each into the 64-bit set.
fn vector_of(positions: &[u64]) -> DeletionVector {
    let bitmap = |run: &[u64]| {
        let low = || run.iter().map(|position| *position as u32);
        let bitmap = RoaringBitmap::from_sorted_iter(low()).unwrap_or_else(|_| low().collect());
        ((run[0] >> 32) as u32, bitmap)
    };
    DeletionVector::from_bitmaps(
        positions.chunk_by(|one, next| one >> 32 == next >> 32).map(bitmap),
    )
}
