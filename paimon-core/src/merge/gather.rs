//! Collects chosen rows of several parts into one batch.

use std::ops::Range;

use arrow::array::{Array, ArrayData, ArrayRef, UInt32Array, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute::{concat, interleave, take};
use arrow::datatypes::ArrowNativeType;

use super::RowRef;
use crate::error::Result;
use crate::types::columns::{Batch, fixed_width_values};

/// A processor fetches ahead in about this many streams of memory.
const PREFETCHED_PARTS: usize = 16;

/// Takes the first `width` columns. Parts that no row refers to may have fewer.
pub(crate) fn gather(parts: &[Batch], rows: &[RowRef], width: usize) -> Result<Batch> {
    let Some(wide) = parts.iter().find(|part| part.columns.len() >= width) else {
        return Ok(Batch::default());
    };
    let stretches = (parts.len() > PREFETCHED_PARTS).then(|| Stretches::dense(parts.len(), rows));
    let (stretches, mut pairs) = (stretches.flatten(), None);
    let column = |index: usize| -> Result<ArrayRef> {
        let arrays: Vec<&dyn Array> = parts
            .iter()
            .map(|p| p.columns.get(index).unwrap_or(&wide.columns[index]).as_ref())
            .collect();
        if let Some(stretches) = stretches.as_ref().filter(|_| !arrays[0].data_type().is_nested()) {
            return stretches.take(&arrays);
        }
        let values = match arrays[0].data_type().primitive_width() {
            Some(1) => values::<u8>(&arrays, rows),
            Some(2) => values::<u16>(&arrays, rows),
            Some(4) => values::<u32>(&arrays, rows),
            Some(8) => values::<u64>(&arrays, rows),
            _ => {
                let pair = |row: &RowRef| (row.part as usize, row.row as usize);
                let pairs: &Vec<_> = pairs.get_or_insert_with(|| rows.iter().map(pair).collect());
                return Ok(interleave(&arrays, pairs)?);
            }
        };
        let data = ArrayData::builder(arrays[0].data_type().clone()).len(rows.len());
        Ok(make_array(data.add_buffer(values).nulls(nulls(&arrays, rows)).build()?))
    };
    Ok(Batch::new((0..width).map(column).collect::<Result<_>>()?, rows.len()))
}

/// The stretch of each part that some rows lie in. Joining the stretches streams them into the
/// cache, which costs less than waiting for memory row by row.
struct Stretches {
    /// Each with its part.
    spans: Vec<(usize, Range<usize>)>,
    /// Of the rows, in the joined stretches.
    places: UInt32Array,
}

impl Stretches {
    /// `None` unless the rows make up at least half of their stretches.
    fn dense(parts: usize, rows: &[RowRef]) -> Option<Self> {
        let mut ends = vec![(u32::MAX, 0); parts];
        for RowRef { part, row } in rows {
            let (start, end) = &mut ends[*part as usize];
            (*start, *end) = ((*start).min(*row), (*end).max(row + 1));
        }
        let (mut spans, mut shifts, mut joined) = (Vec::new(), vec![0; parts], 0_u32);
        for (part, (start, end)) in ends.into_iter().enumerate().filter(|(_, (_, end))| *end > 0) {
            shifts[part] = joined.wrapping_sub(start);
            joined = joined.checked_add(end - start)?;
            spans.push((part, start as usize..end as usize));
        }
        let place = |row: &RowRef| shifts[row.part as usize].wrapping_add(row.row);
        (1..=rows.len() * 2)
            .contains(&(joined as usize))
            .then(|| Self { spans, places: Vec::from_iter(rows.iter().map(place)).into() })
    }

    fn take(&self, arrays: &[&dyn Array]) -> Result<ArrayRef> {
        let slices =
            self.spans.iter().map(|(part, span)| arrays[*part].slice(span.start, span.len()));
        let slices = Vec::from_iter(slices);
        let joined = concat(&Vec::from_iter(slices.iter().map(AsRef::as_ref)))?;
        Ok(take(&joined, &self.places, None)?)
    }
}

fn values<T: ArrowNativeType>(arrays: &[&dyn Array], rows: &[RowRef]) -> Buffer {
    let buffers: Vec<_> = arrays.iter().map(|array| fixed_width_values::<T>(*array)).collect();
    let slices: Vec<&[T]> = buffers.iter().map(AsRef::as_ref).collect();
    Buffer::from_vec(
        rows.iter().map(|r| slices[r.part as usize][r.row as usize]).collect::<Vec<T>>(),
    )
}

fn nulls(arrays: &[&dyn Array], rows: &[RowRef]) -> Option<NullBuffer> {
    let nulls: Vec<_> = arrays.iter().map(|a| a.nulls().filter(|n| n.null_count() > 0)).collect();
    let is_valid = |index: usize| {
        let RowRef { part, row } = rows[index];
        nulls[part as usize].is_none_or(|nulls| nulls.is_valid(row as usize))
    };
    nulls
        .iter()
        .any(Option::is_some)
        .then(|| BooleanBuffer::collect_bool(rows.len(), is_valid).into())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{BooleanArray, Int64Array, ListArray, StringViewArray};
    use arrow::datatypes::Int64Type;
    use rand::rngs::StdRng;
    use rand::seq::SliceRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Each value tells which row it belongs to.
    fn labelled(rows: &[RowRef]) -> Batch {
        let labels = || {
            let labels = rows.iter().map(|at| i64::from(at.part * 1_000 + at.row));
            labels.map(|label| Some(label).filter(|label| label % 7 != 0))
        };
        let text = |label: i64| label.to_string().repeat(label as usize % 6);
        let lists = labels().map(|label| Some([Some(label?)]));
        let columns: Vec<ArrayRef> = vec![
            Arc::new(Int64Array::from_iter(labels())),
            Arc::new(StringViewArray::from_iter(labels().map(|label| label.map(text)))),
            Arc::new(BooleanArray::from_iter(labels().map(|label| Some(label? % 3 == 0)))),
            Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)),
        ];
        Batch::new(columns, rows.len())
    }

    #[test]
    fn any_rows_of_few_or_many_parts_come_in_the_order_asked() {
        let random = &mut StdRng::seed_from_u64(1);
        for (count, share) in [2, 40].into_iter().flat_map(|n| [0.0, 0.1, 0.9].map(|s| (n, s))) {
            let (mut parts, mut rows) = (Vec::new(), Vec::new());
            for part in 0..count {
                let all = Vec::from_iter((0..50).map(|row| RowRef { part, row }));
                if part % 5 == 1 {
                    parts.push(Batch::new(Vec::new(), all.len()));
                    continue;
                }
                parts.push(labelled(&all));
                let stretch = &all[random.random_range(0..10)..random.random_range(40..=50)];
                rows.extend(stretch.iter().filter(|_| random.random_bool(share)));
            }
            rows.shuffle(random);
            assert_eq!(Stretches::dense(parts.len(), &rows).is_some(), share > 0.5);
            assert_eq!(gather(&parts, &rows, 4).unwrap().columns, labelled(&rows).columns);
        }
    }
}
