//! Packs small sections together and cuts large ones, so that every core has a share.

use std::sync::Arc;

use super::Split;
use crate::error::Result;
use crate::format::Format;
use crate::lsm::{TreeFile, longest_run, total_size};
use crate::merge::Projection;
use crate::metadata::Context;
use crate::predicate::{Comparison, Filter, Test};
use crate::read::{FileRead, Section, SectionReader};
use crate::runtime::in_waves;
use crate::types::Datum;

/// Fewer rows are not worth a thread of their own.
const FEWEST_ROWS: u64 = 32 << 10;
/// Cuts in a file fall on multiples of this, where this library's pages end.
const PAGE_ROWS: u64 = 8192;

/// The rows of a whole section, if metadata alone can tell.
pub(super) fn exact_rows(context: &Context, section: &Section) -> Option<u64> {
    let [file] = section.files.as_slice() else { return None };
    let has_retractions = context.layout.has_key() && file.meta.may_hold_retractions();
    file.meta.rows.checked_sub(file.hidden_rows()?).filter(|_| !has_retractions)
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
        let pieces = match (rows + share / 2) / share {
            count @ 2.. => cut(context, section, count).await?,
            _ => vec![section],
        };
        let count = pieces.len() as u64;
        for piece in pieces {
            let is_full =
                packed_rows + rows / count / 2 > share || packed_size + size / count > target_size;
            if is_full && !packed.is_empty() {
                splits.push(Split::of_sections(reader, std::mem::take(&mut packed), packed_rows));
                (packed_rows, packed_size) = (0, 0);
            }
            packed.push(piece);
            packed_rows += rows.div_ceil(count);
            packed_size += size / count;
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

/// One file is cut by rows, and overlapping files by ranges of their first key column.
pub(super) async fn cut(
    context: &Arc<Context>,
    section: Section,
    count: u64,
) -> Result<Vec<Section>> {
    let Some(largest) = section.files.iter().max_by_key(|file| file.meta.rows) else {
        return Ok(Vec::new());
    };
    // Other formats would decode all that comes before each piece.
    let has_pages =
        |file: &TreeFile| Format::of_file(&file.meta.name).is_ok_and(|f| f == Format::Parquet);
    if !has_pages(largest) || section.files.len() > 1 && !context.layout.has_key() {
        return Ok(vec![section]);
    }
    if section.files.len() == 1 {
        let rows = largest.meta.rows;
        let stride = rows.div_ceil(count).next_multiple_of(PAGE_ROWS);
        let piece =
            |start: u64| Section { rows: Some(start..rows.min(start + stride)), ..section.clone() };
        return Ok((0..rows).step_by(stride as usize).map(piece).collect());
    }
    let (key, kind) = (context.layout.keys[0], &context.layout.key_kinds[0]);
    let mut cuts = even_cuts(context, &section, count).await?;
    cuts.retain(|cut| !cut.is_null() && !kind.is_float() && cut.to_array(kind, 1).is_ok());
    cuts.sort();
    cuts.dedup();
    let bound = |comparison, cut: Option<&Datum>| {
        cut.map(|cut| Filter::Column(key, Test::Compare(comparison, cut.clone())))
    };
    let piece = |index: usize| {
        let (low, high) =
            (index.checked_sub(1).and_then(|before| cuts.get(before)), cuts.get(index));
        let mut files = section.files.clone();
        files.retain(|file| low.is_none_or(|low| file.max_key[0] >= *low));
        files.retain(|file| high.is_none_or(|high| file.min_key[0] < *high));
        let keys = Filter::all(
            bound(Comparison::GtEq, low).into_iter().chain(bound(Comparison::Lt, high)),
        );
        Section { keys, ..Section::new(&section.folder, files) }
    };
    Ok((0..=cuts.len()).map(piece).filter(|piece| !piece.files.is_empty()).collect())
}

/// Values of the first key column that divide the section's longest run into `count` like shares.
/// Only the files that a cut falls in are opened.
async fn even_cuts(context: &Arc<Context>, section: &Section, count: u64) -> Result<Vec<Datum>> {
    let projection = Arc::new(Projection::new(&context.layout.keys[..1], [], []));
    let run = longest_run(&section.files);
    let share = run.iter().map(|file| file.meta.rows as f64).sum::<f64>() / count as f64;
    let mut offsets = (1..count).map(|piece| piece as f64 * share).peekable();
    let (mut reads, mut start) = (Vec::new(), 0.0);
    for file in run {
        let rows = file.meta.rows as f64;
        let inside = std::iter::from_fn(|| offsets.next_if(|offset| *offset < start + rows));
        let fractions: Vec<_> = inside.map(|offset| (offset - start) / rows).collect();
        start += rows;
        if !fractions.is_empty() {
            let read = FileRead::new(context, &section.folder, file.clone(), &projection);
            reads.push(async move {
                let pages = read.page_stats(context.layout.keys[0]).await?;
                let page = |fraction: &f64| pages.get((fraction * pages.len() as f64) as usize);
                Ok(fractions
                    .iter()
                    .filter_map(page)
                    .map(|page| page.min.clone())
                    .collect::<Vec<_>>())
            });
        }
    }
    Ok(in_waves(reads).await?.concat())
}
