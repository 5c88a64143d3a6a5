//! Functions that build maps and multisets, and take them apart.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Int32Array, ListArray, MapArray, StructArray, UInt64Array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, Int32Type};
use datafusion::common::{exec_err, internal_err};
use datafusion::error::Result;

use super::pool::{Pool, list, list_of};
use super::types::{entry_fields, nullable};
use crate::functions::scalar::Call;

/// One part of each entry of a map, as an array.
fn parts(map: &MapArray, part: &ArrayRef) -> Result<ListArray> {
    list_of(part.clone(), map.offsets().clone(), map.nulls().cloned())
}

pub(super) fn keys(call: &Call, position: usize) -> Result<ListArray> {
    let map = call.array(position)?;
    parts(map.as_map(), map.as_map().keys())
}

pub(super) fn values(call: &Call, position: usize) -> Result<ListArray> {
    let map = call.array(position)?;
    parts(map.as_map(), map.as_map().values())
}

pub(super) fn entries(call: &Call) -> Result<ArrayRef> {
    let map = call.array(0)?;
    let map = map.as_map();
    let fields = entry_fields(map.key_type().clone(), nullable(map.value_type().clone()));
    let entries = StructArray::try_new(fields, map.entries().columns().to_vec(), None)?;
    Ok(Arc::new(parts(map, &(Arc::new(entries) as ArrayRef))?))
}

pub(super) fn value_of_key(call: &Call) -> Result<ArrayRef> {
    let keys = Pool::with_element(keys(call, 0)?, call)?;
    let compare = keys.comparator()?;
    // The keys come first in their pool, so each is at the position of its value.
    Pool::new(&[values(call, 0)?])?.elements(|row| {
        let wanted = keys.range(1, row).start;
        Ok(keys.range(0, row).find(|at| compare(*at, wanted).is_eq()))
    })
}

pub(super) fn from_arrays(call: &Call) -> Result<ArrayRef> {
    paired(Pool::new(&[list(call, 0)?])?, &[list(call, 1)?], &call.result)
}

pub(super) fn union(call: &Call) -> Result<ArrayRef> {
    let all = |part: fn(&Call, usize) -> Result<ListArray>| {
        (0..call.arguments.len()).map(|position| part(call, position)).collect::<Result<Vec<_>>>()
    };
    paired(Pool::new(&all(keys)?)?, &all(values)?, &call.result)
}

/// Pairs keys with values. Of a key that comes twice, the later value wins.
fn paired(keys: Pool, values: &[ListArray], map_type: &DataType) -> Result<ArrayRef> {
    let keys = values.iter().fold(keys, |keys, values| keys.requiring(values));
    let (values, is_present) = (Pool::new(values)?, keys.presence());
    let (hashed, mut slots, mut chosen) = (keys.keys()?, HashMap::new(), Vec::new());
    let distinct = keys.arrays(|row, picked| {
        let (key_count, value_count) = (keys.all(row).count(), values.all(row).count());
        if key_count != value_count {
            return exec_err!("a map cannot have {key_count} keys and {value_count} values");
        }
        slots.clear();
        for (key, value) in keys.all(row).zip(values.all(row)) {
            if !is_present(&key) {
                return exec_err!("a key of a map cannot be NULL");
            }
            let slot = *slots.entry(hashed.row(key)).or_insert_with(|| {
                picked.push(key);
                chosen.push(0);
                chosen.len() - 1
            });
            chosen[slot] = value as u64;
        }
        Ok(())
    })?;
    map_of(distinct.as_list(), take(&values.values, &UInt64Array::from(chosen), None)?, map_type)
}

fn map_of(keys: &ListArray, values: ArrayRef, map_type: &DataType) -> Result<ArrayRef> {
    let DataType::Map(field, _) = map_type else { return internal_err!("{map_type} is no map") };
    let DataType::Struct(pair) = field.data_type() else { return internal_err!("no entries") };
    let entries = StructArray::try_new(pair.clone(), vec![keys.values().clone(), values], None)?;
    let (offsets, nulls) = (keys.offsets().clone(), keys.nulls().cloned());
    Ok(Arc::new(MapArray::try_new(field.clone(), offsets, entries, nulls, false)?))
}

/// Counts the elements of arrays that hold no nulls.
pub(crate) fn multisets(arrays: &ListArray, multiset_type: &DataType) -> Result<ArrayRef> {
    let pool = Pool::new(std::slice::from_ref(arrays))?;
    let (hashed, mut slots, mut counts) = (pool.keys()?, HashMap::new(), Vec::new());
    let distinct = pool.arrays(|row, picked| {
        slots.clear();
        for at in pool.range(0, row) {
            let slot = *slots.entry(hashed.row(at)).or_insert_with(|| {
                picked.push(at);
                counts.push(0);
                counts.len() - 1
            });
            counts[slot] += 1;
        }
        Ok(())
    })?;
    map_of(distinct.as_list(), Arc::new(Int32Array::from(counts)), multiset_type)
}

/// Each element of a multiset, as often as it is counted.
pub(super) fn repeated(call: &Call) -> Result<ArrayRef> {
    let (elements, counts) = (Pool::new(&[keys(call, 0)?])?, Pool::new(&[values(call, 0)?])?);
    let counts = counts.values.as_primitive::<Int32Type>();
    elements.arrays(|row, picked| {
        let copies = |at| std::iter::repeat_n(at, usize::try_from(counts.value(at)).unwrap_or(0));
        picked.extend(elements.range(0, row).flat_map(copies));
        Ok(())
    })
}
