//! Functions that search, cut and join arrays.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, StringViewBuilder,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::cast;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::pool::{Pool, list, list_of};
use crate::functions::scalar::{Call, TEXT};

pub(super) fn cardinality(call: &Call) -> Result<ArrayRef> {
    let collection = call.array(0)?;
    let offsets = match collection.as_map_opt() {
        Some(map) => map.offsets(),
        None => collection.as_list::<i32>().offsets(),
    };
    let lengths = offsets.lengths().map(|length| length as i32).collect();
    Ok(Arc::new(Int32Array::new(lengths, collection.nulls().cloned())))
}

pub(super) fn only_element(call: &Call) -> Result<ArrayRef> {
    let pool = Pool::of_array(call)?;
    pool.elements(|row| match pool.range(0, row) {
        range if range.len() > 1 => {
            exec_err!("ELEMENT needs an array of at most one element, not {}", range.len())
        }
        mut range => Ok(range.next()),
    })
}

/// The element that `find` picks from a row's positions, given the second argument.
pub(super) fn element_by(
    call: &Call,
    find: impl Fn(Range<usize>, i64) -> Result<Option<usize>>,
) -> Result<ArrayRef> {
    let numbers = call.integers(1)?;
    let pool = Pool::of_array(call)?.requiring(&numbers);
    pool.elements(|row| find(pool.range(0, row), numbers.value(row)))
}

pub(super) fn from_zero(mut range: Range<usize>, index: i64) -> Option<usize> {
    range.nth(usize::try_from(index).ok()?)
}

/// Spark's positions: 1 is the first, and -1 the last.
pub(super) fn from_either_end(mut range: Range<usize>, position: i64) -> Result<Option<usize>> {
    let skipped = usize::try_from(position.unsigned_abs()).unwrap_or(usize::MAX);
    match position {
        0 => exec_err!("positions in an array start at 1, not 0"),
        1.. => Ok(range.nth(skipped - 1)),
        _ => Ok(range.nth_back(skipped - 1)),
    }
}

/// In each row, where the second argument first comes in the array, from 1, or else 0.
fn positions(pool: &Pool) -> Result<Int32Array> {
    let compare = pool.comparator()?;
    let position = |row| {
        let wanted = pool.range(1, row).start;
        let found = pool.range(0, row).position(|at| compare(at, wanted).is_eq());
        found.map_or(0, |index| index as i32 + 1)
    };
    Ok(pool.rows().map(|row| row.map(position)).collect())
}

pub(super) fn position(call: &Call) -> Result<ArrayRef> {
    let pool = Pool::with_element(list(call, 0)?, call)?.requiring(&call.array(1)?);
    Ok(Arc::new(positions(&pool)?))
}

pub(super) fn contains(pool: &Pool) -> Result<ArrayRef> {
    Ok(Arc::new(BooleanArray::from_unary(&positions(pool)?, |position| position > 0)))
}

pub(super) fn remove(call: &Call) -> Result<ArrayRef> {
    let pool = Pool::with_element(list(call, 0)?, call)?;
    let compare = pool.comparator()?;
    pool.arrays(|row, picked| {
        let unwanted = pool.range(1, row).start;
        picked.extend(pool.range(0, row).filter(|at| compare(*at, unwanted).is_ne()));
        Ok(())
    })
}

pub(super) fn concatenated(pool: &Pool) -> Result<ArrayRef> {
    pool.arrays(|row, picked| {
        picked.extend(pool.all(row));
        Ok(())
    })
}

pub(super) fn prepend(call: &Call) -> Result<ArrayRef> {
    let pool = Pool::with_element(list(call, 0)?, call)?;
    pool.arrays(|row, picked| {
        picked.extend(pool.range(1, row).chain(pool.range(0, row)));
        Ok(())
    })
}

pub(super) fn reverse(call: &Call) -> Result<ArrayRef> {
    let pool = Pool::of_array(call)?;
    pool.arrays(|row, picked| {
        picked.extend(pool.range(0, row).rev());
        Ok(())
    })
}

/// The elements of all arguments, each once.
pub(super) fn distinct(call: &Call) -> Result<ArrayRef> {
    let pool = Pool::of_arrays(call)?;
    let (keys, mut seen) = (pool.keys()?, HashSet::new());
    pool.arrays(|row, picked| {
        seen.clear();
        picked.extend(pool.all(row).filter(|at| seen.insert(keys.row(*at))));
        Ok(())
    })
}

/// The first array's elements that the second has, or those that it lacks, each once.
pub(super) fn sifted(call: &Call, keeps_shared: bool) -> Result<ArrayRef> {
    let pool = Pool::of_arrays(call)?;
    let (keys, mut others) = (pool.keys()?, HashSet::new());
    pool.arrays(|row, picked| {
        others.clear();
        others.extend(pool.range(1, row).map(|at| keys.row(at)));
        picked.extend(pool.range(0, row).filter(|at| match keeps_shared {
            true => others.remove(&keys.row(*at)),
            false => others.insert(keys.row(*at)),
        }));
        Ok(())
    })
}

pub(super) fn overlap(call: &Call) -> Result<ArrayRef> {
    let pool = Pool::of_arrays(call)?;
    let (keys, is_present, mut others) = (pool.keys()?, pool.presence(), HashSet::new());
    let overlaps = |row: Option<usize>| {
        let (row, left, right) = (row?, pool.range(0, row?), pool.range(1, row?));
        if left.is_empty() || right.is_empty() {
            return Some(false);
        }
        others.clear();
        others.extend(right.filter(&is_present).map(|at| keys.row(at)));
        let found = left.into_iter().any(|at| others.contains(&keys.row(at)));
        (found || pool.all(row).all(|at| is_present(&at))).then_some(found)
    };
    Ok(Arc::new(pool.rows().map(overlaps).collect::<BooleanArray>()))
}

/// Flink's slice, between two positions that both count.
pub(super) fn slice_between(call: &Call) -> Result<ArrayRef> {
    let starts = call.integers(1)?;
    let ends = (call.arguments.len() > 2).then(|| call.integers(2)).transpose()?;
    let pool = Pool::of_array(call)?.requiring(&starts).requiring(ends.as_ref().unwrap_or(&starts));
    pool.arrays(|row, picked| {
        let range = pool.range(0, row);
        let length = range.len() as i64;
        let from_start = |position: i64| match position + if position < 0 { length + 1 } else { 0 }
        {
            0 => 1,
            other => other,
        };
        let start = from_start(starts.value(row)).max(1);
        let end = ends.as_ref().map_or(length, |ends| from_start(ends.value(row)).min(length));
        picked.extend((start..=end).map(|position| range.start + position as usize - 1));
        Ok(())
    })
}

/// Spark's slice, of a length.
pub(super) fn slice_of_length(call: &Call) -> Result<ArrayRef> {
    let (starts, lengths) = (call.integers(1)?, call.integers(2)?);
    let pool = Pool::of_array(call)?.requiring(&starts).requiring(&lengths);
    pool.arrays(|row, picked| {
        let Ok(length) = usize::try_from(lengths.value(row)) else {
            return exec_err!("SLICE needs a length of 0 or more, not {}", lengths.value(row));
        };
        let range = pool.range(0, row);
        let start = from_either_end(range.clone(), starts.value(row))?;
        picked.extend((start.unwrap_or(range.end)..range.end).take(length));
        Ok(())
    })
}

pub(super) fn sort(call: &Call) -> Result<ArrayRef> {
    let flag = |position: usize| match position < call.arguments.len() {
        true => call.array(position).map(|flags| Some(flags.as_boolean().clone())),
        false => Ok(None),
    };
    let ascending = flag(1)?.unwrap_or_else(|| BooleanArray::from(vec![true; call.rows]));
    let nulls_first = flag(2)?.unwrap_or_else(|| ascending.clone());
    let pool = Pool::of_array(call)?.requiring(&ascending).requiring(&nulls_first);
    let (compare, is_present) = (pool.comparator()?, pool.presence());
    pool.arrays(|row, picked| {
        picked.extend(pool.range(0, row));
        picked.sort_unstable_by(|left, right| compare(*left, *right));
        let nulls = picked.iter().take_while(|at| !is_present(at)).count();
        if !ascending.value(row) {
            picked[nulls..].reverse();
        }
        if !nulls_first.value(row) {
            picked.rotate_left(nulls);
        }
        Ok(())
    })
}

/// The element that is on this `side` of all others. Nulls do not count.
pub(super) fn extreme(call: &Call, side: Ordering) -> Result<ArrayRef> {
    let pool = Pool::of_array(call)?;
    let (compare, is_present) = (pool.comparator()?, pool.presence());
    let better = |best, next| if compare(next, best) == side { next } else { best };
    pool.elements(|row| Ok(pool.range(0, row).filter(&is_present).reduce(better)))
}

pub(super) fn join(call: &Call) -> Result<ArrayRef> {
    let separators = call.text(1)?;
    let stand_ins = (call.arguments.len() > 2).then(|| call.text(2)).transpose()?;
    let pool = Pool::of_array(call)?.requiring(&separators);
    let pool = pool.requiring(stand_ins.as_ref().unwrap_or(&separators));
    let texts = cast(&pool.values, &TEXT)?;
    let (texts, mut joined) = (texts.as_string_view(), String::new());
    let mut results = StringViewBuilder::with_capacity(call.rows);
    for row in pool.rows() {
        let Some(row) = row else {
            results.append_null();
            continue;
        };
        let stand_in = stand_ins.as_ref().map(|stand_ins| stand_ins.value(row));
        let part = |at| texts.is_valid(at).then(|| texts.value(at)).or(stand_in);
        joined.clear();
        for (index, part) in pool.range(0, row).filter_map(part).enumerate() {
            joined.extend([if index == 0 { "" } else { separators.value(row) }, part]);
        }
        results.append_value(&joined);
    }
    Ok(Arc::new(results.finish()))
}

/// As in Spark, one null among the inner arrays makes the result null.
pub(super) fn flatten(call: &Call) -> Result<ArrayRef> {
    let outer = Pool::of_array(call)?;
    let is_present = outer.presence();
    let inner = Pool::new(std::slice::from_ref(outer.values.as_list::<i32>()))?;
    let lengths = (0..call.rows)
        .map(|row| outer.range(0, row).map(|array| inner.range(0, array).len()).sum::<usize>());
    let is_whole = |row| outer.range(0, row).all(|array| is_present(&array));
    let nulls = outer.rows().map(|row| row.is_some_and(is_whole)).collect();
    let offsets = OffsetBuffer::from_lengths(lengths);
    Ok(Arc::new(list_of(inner.values.clone(), offsets, Some(nulls))?))
}

/// For each array, one of the same length that counts from the second argument.
pub(super) fn numbering(call: &Call) -> Result<ArrayRef> {
    let (arrays, firsts) = (list(call, 0)?, call.integers(1)?);
    let rows = arrays.offsets().lengths().zip(firsts.values());
    let numbers = rows.flat_map(|(length, first)| (*first as i32..).take(length));
    let numbers = Arc::new(Int32Array::from_iter_values(numbers));
    let offsets = OffsetBuffer::from_lengths(arrays.offsets().lengths());
    Ok(Arc::new(list_of(numbers, offsets, arrays.nulls().cloned())?))
}
