//! Packs small sections together and cuts large ones, so that every core has a share.

use std::sync::Arc;

use super::Split;
use crate::error::Result;
use crate::lsm::total_size;
use crate::metadata::Context;
use crate::read::{Section, SectionReader, cut, cut_to_fill};

/// Fewer rows are not worth a thread of their own.
const FEWEST_ROWS: u64 = 32 << 10;

/// The rows of a whole section, if metadata alone can tell.
pub(super) fn exact_rows(context: &Context, section: &Section) -> Option<u64> {
    let [file] = section.files.as_slice() else { return None };
    let masked = match &section.mask {
        Some(mask) => mask.known()?.len(),
        None if context.layout.has_key() && file.meta.may_hold_retractions() => return None,
        None => 0,
    };
    file.meta.rows.checked_sub(file.hidden_rows()?)?.checked_sub(masked)
}

pub(super) async fn into_splits(
    reader: &Arc<SectionReader>,
    sections: Vec<Section>,
    wanted: usize,
) -> Result<Vec<Split>> {
    let context = &reader.context;
    let rows = |section: &Section| section.files.iter().map(|file| file.meta.rows).sum::<u64>();
    let share = sections.iter().map(rows).sum::<u64>().div_ceil(wanted as u64).max(FEWEST_ROWS);
    let options = &context.options;
    let (target_size, open_cost) =
        (options.source_split_target_size(), options.source_split_open_file_cost());

    let mut splits = Vec::new();
    let (mut packed, mut packed_rows, mut packed_size) = (Vec::new(), 0, 0);
    for section in sections {
        let (rows, size) = (rows(&section), total_size(&section.files).max(open_cost));
        let pieces = match (section.files.len(), (rows + share / 2) / share) {
            (1, _) => {
                let pieces = cut_to_fill(section, share.saturating_sub(packed_rows), share);
                let own = |piece: &Section| {
                    piece.rows.as_ref().map_or(rows, |span| span.end - span.start)
                };
                Vec::from_iter(pieces.into_iter().map(|piece| (own(&piece), piece)))
            }
            (_, count @ 2..) => {
                let pieces = cut(context, section, count).await?;
                let own = rows.div_ceil(pieces.len().max(1) as u64);
                Vec::from_iter(pieces.into_iter().map(|piece| (own, piece)))
            }
            _ => vec![(rows, section)],
        };
        for (piece_rows, piece) in pieces {
            let piece_size = (size as f64 * piece_rows as f64 / rows.max(1) as f64) as u64;
            let is_full = packed_rows + piece_rows / 2 > share
                && (splits.len() + 1 != wanted || packed_rows > share + share / 4)
                || packed_size + piece_size > target_size;
            if is_full && !packed.is_empty() {
                splits.push(Split::of_sections(reader, std::mem::take(&mut packed), packed_rows));
                (packed_rows, packed_size) = (0, 0);
            }
            packed.push(piece);
            packed_rows += piece_rows;
            packed_size += piece_size;
        }
    }
    splits.extend((!packed.is_empty()).then(|| Split::of_sections(reader, packed, packed_rows)));
    Ok(splits)
}

pub(super) fn split_per_bucket(reader: &Arc<SectionReader>, sections: &[Section]) -> Vec<Split> {
    let split = |bucket: &[Section]| {
        let files = bucket.iter().flat_map(|section| &section.files);
        Split::of_sections(reader, bucket.to_vec(), files.map(|file| file.meta.rows).sum())
    };
    sections.chunk_by(|left, right| left.folder == right.folder).map(split).collect()
}
