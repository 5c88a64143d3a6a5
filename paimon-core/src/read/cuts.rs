//! Cuts a section into pieces that can be read side by side.

use std::sync::Arc;

use super::{FileRead, Section};
use crate::error::Result;
use crate::format::Format;
use crate::lsm::{TreeFile, longest_run};
use crate::merge::Projection;
use crate::metadata::Context;
use crate::predicate::{Comparison, Filter, Test};
use crate::runtime::in_waves;
use crate::types::Datum;

/// Cuts in a file fall on multiples of this, where this library's pages end.
const PAGE_ROWS: u64 = 8192;

/// One file is cut by rows, and overlapping files by ranges of their first key column.
pub(crate) async fn cut(
    context: &Arc<Context>,
    section: Section,
    count: u64,
) -> Result<Vec<Section>> {
    let Some(largest) = section.files.iter().max_by_key(|file| file.meta.rows) else {
        return Ok(Vec::new());
    };
    if !has_pages(largest) || section.files.len() > 1 && !context.layout.has_key() {
        return Ok(vec![section]);
    }
    if section.files.len() == 1 {
        let share = largest.meta.rows.div_ceil(count).next_multiple_of(PAGE_ROWS).max(PAGE_ROWS);
        return Ok(cut_to_fill(section, share, share));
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

/// Cuts a section of one file into about `first` rows, and then into pieces of about `share`.
pub(crate) fn cut_to_fill(section: Section, first: u64, share: u64) -> Vec<Section> {
    let [file] = &section.files[..] else { return vec![section] };
    let rows = file.meta.rows;
    let nearest_page = |row: u64| (row + PAGE_ROWS / 2) / PAGE_ROWS * PAGE_ROWS;
    let wanted = (first..rows).step_by(share as usize).map(nearest_page);
    let cuts = Vec::from_iter(wanted.filter(|cut| *cut > 0 && cut + PAGE_ROWS / 2 <= rows));
    if cuts.is_empty() || !has_pages(file) {
        return vec![section];
    }
    let spans = [0].into_iter().chain(cuts.clone()).zip(cuts.into_iter().chain([rows]));
    spans.map(|(start, end)| Section { rows: Some(start..end), ..section.clone() }).collect()
}

/// Other formats would decode all that comes before each piece.
fn has_pages(file: &TreeFile) -> bool {
    Format::of_file(&file.meta.name).is_ok_and(|format| format == Format::Parquet)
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
