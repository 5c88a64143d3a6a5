//! Functions of arrays, maps and rows.

mod arrays;
mod maps;
mod pool;
mod types;

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
pub(crate) use maps::multisets;
pub(crate) use pool::list_of;
use pool::{Pool, list};
use types::Kind::{Array, Boolean, Integer, Map};
use types::{
    array_and_element, array_and_integer, array_of_arrays, entry, entry_types, gives_array,
    gives_element, gives_entries, gives_map_of_arrays, gives_subscript, gives_union,
    gives_wider_array, keys_and_values, known, map_and_key, one_array, one_map, several, shaped,
    texts_to_join, two_arrays,
};
pub(crate) use types::{array_type, common_type, element_type, multiset_type};

use super::scalar::{Call, TEXT};
use super::{Body, Declaration};

pub(super) const FUNCTIONS: &[&[Declaration]] = &[ARRAYS, MAPS, SYNTAX, INTERNAL];

const ARRAYS: &[Declaration] = &[
    Declaration {
        names: &["cardinality", "size", "array_size"],
        usage: "CARDINALITY(array or map)",
        about: "The number of elements or entries; NULL for NULL, as in Spark 4.",
        body: Body::scalar(
            |given| one_array(given).or_else(|| one_map(given)),
            |_| Ok(DataType::Int32),
            arrays::cardinality,
        ),
    },
    Declaration {
        names: &["element"],
        usage: "ELEMENT(array)",
        about: "The only element; NULL for an empty array, and an error for a longer one.",
        body: Body::scalar(one_array, gives_element, arrays::only_element),
    },
    Declaration {
        names: &["element_at", "try_element_at"],
        usage: "ELEMENT_AT(array or map, position or key)",
        about: "The element at a position, where 1 is the first and -1 the last, or the value of a key; NULL if there is none.",
        body: Body::scalar(
            |given| array_and_integer(given).or_else(|| map_and_key(given)),
            |call| gives_element(call).or_else(|_| Ok(entry(call)?.1)),
            element_at,
        ),
    },
    Declaration {
        names: &["get"],
        usage: "GET(array, index)",
        about: "The element at an index from 0, or NULL.",
        body: Body::scalar(array_and_integer, gives_element, |call| {
            arrays::element_by(call, |range, index| Ok(arrays::from_zero(range, index)))
        }),
    },
    Declaration {
        names: &["array_contains"],
        usage: "ARRAY_CONTAINS(array, element)",
        about: "Whether the array has the element, which may be NULL.",
        body: Body::scalar(
            array_and_element,
            |_| Ok(DataType::Boolean),
            |call| arrays::contains(&Pool::with_element(list(call, 0)?, call)?),
        ),
    },
    Declaration {
        names: &["array_position"],
        usage: "ARRAY_POSITION(array, element)",
        about: "The first position of the element, from 1, or else 0.",
        body: Body::scalar(array_and_element, |_| Ok(DataType::Int32), arrays::position),
    },
    Declaration {
        names: &["array_append"],
        usage: "ARRAY_APPEND(array, element)",
        about: "The array with the element at its end.",
        body: Body::scalar(array_and_element, gives_wider_array, |call| {
            arrays::concatenated(&Pool::with_element(list(call, 0)?, call)?)
        }),
    },
    Declaration {
        names: &["array_prepend"],
        usage: "ARRAY_PREPEND(array, element)",
        about: "The array with the element at its start.",
        body: Body::scalar(array_and_element, gives_wider_array, arrays::prepend),
    },
    Declaration {
        names: &["array_remove"],
        usage: "ARRAY_REMOVE(array, element)",
        about: "The array without any copy of the element, which may be NULL.",
        body: Body::scalar(array_and_element, gives_wider_array, arrays::remove),
    },
    Declaration {
        names: &["array_concat"],
        usage: "ARRAY_CONCAT(array, ...)",
        about: "The elements of all arrays; NULL if any array is.",
        body: Body::scalar(
            |given| several(given, Array),
            gives_array,
            |call| arrays::concatenated(&Pool::of_arrays(call)?),
        ),
    },
    Declaration {
        names: &["array_distinct"],
        usage: "ARRAY_DISTINCT(array)",
        about: "The first copy of each element.",
        body: Body::scalar(one_array, gives_array, arrays::distinct),
    },
    Declaration {
        names: &["array_union"],
        usage: "ARRAY_UNION(array, array)",
        about: "The elements of either array, each once.",
        body: Body::scalar(two_arrays, gives_array, arrays::distinct),
    },
    Declaration {
        names: &["array_intersect"],
        usage: "ARRAY_INTERSECT(array, array)",
        about: "The elements that both arrays have, each once.",
        body: Body::scalar(two_arrays, gives_array, |call| arrays::sifted(call, true)),
    },
    Declaration {
        names: &["array_except"],
        usage: "ARRAY_EXCEPT(array, array)",
        about: "The elements that only the first array has, each once.",
        body: Body::scalar(two_arrays, gives_array, |call| arrays::sifted(call, false)),
    },
    Declaration {
        names: &["arrays_overlap"],
        usage: "ARRAYS_OVERLAP(array, array)",
        about: "Whether the arrays share an element; NULL if only a NULL might be shared.",
        body: Body::scalar(two_arrays, |_| Ok(DataType::Boolean), arrays::overlap),
    },
    Declaration {
        names: &["array_reverse"],
        usage: "ARRAY_REVERSE(array)",
        about: "The elements from last to first.",
        body: Body::scalar(one_array, gives_array, arrays::reverse),
    },
    Declaration {
        names: &["array_slice"],
        usage: "ARRAY_SLICE(array, start[, end])",
        about: "The elements from one position to another; negative ones count from the end.",
        body: Body::scalar(
            |given| shaped(given, &[Array, Integer, Integer], 2),
            gives_array,
            arrays::slice_between,
        ),
    },
    Declaration {
        names: &["slice"],
        usage: "SLICE(array, start, length)",
        about: "So many elements from a position on.",
        body: Body::scalar(
            |given| shaped(given, &[Array, Integer, Integer], 3),
            gives_array,
            arrays::slice_of_length,
        ),
    },
    Declaration {
        names: &["array_sort", "sort_array"],
        usage: "ARRAY_SORT(array[, ascending[, nulls_first]])",
        about: "The elements in order; NULL is the least unless the third argument places it.",
        body: Body::scalar(
            |given| shaped(given, &[Array, Boolean, Boolean], 1),
            gives_array,
            arrays::sort,
        ),
    },
    Declaration {
        names: &["array_max"],
        usage: "ARRAY_MAX(array)",
        about: "The greatest element that is not NULL.",
        body: Body::scalar(one_array, gives_element, |call| {
            arrays::extreme(call, Ordering::Greater)
        }),
    },
    Declaration {
        names: &["array_min"],
        usage: "ARRAY_MIN(array)",
        about: "The least element that is not NULL.",
        body: Body::scalar(one_array, gives_element, |call| arrays::extreme(call, Ordering::Less)),
    },
    Declaration {
        names: &["array_join"],
        usage: "ARRAY_JOIN(array of text, separator[, text for NULL])",
        about: "Joins the elements, and leaves NULL out unless it has a text.",
        body: Body::scalar(texts_to_join, |_| Ok(TEXT), arrays::join),
    },
    Declaration {
        names: &["flatten"],
        usage: "FLATTEN(array of arrays)",
        about: "The elements of the inner arrays; NULL if any of those is.",
        body: Body::scalar(
            array_of_arrays,
            |call| known(element_type(&gives_element(call)?)).map(array_type),
            arrays::flatten,
        ),
    },
    Declaration {
        names: &["array_compact"],
        usage: "ARRAY_COMPACT(array)",
        about: "The array without its nulls.",
        body: Body::Stock("array_compact"),
    },
    Declaration {
        names: &["array_repeat"],
        usage: "ARRAY_REPEAT(element, count)",
        about: "An array of so many copies.",
        body: Body::Stock("array_repeat"),
    },
];

const MAPS: &[Declaration] = &[
    Declaration {
        names: &["map_keys"],
        usage: "MAP_KEYS(map)",
        about: "The keys, as an array.",
        body: Body::scalar(
            one_map,
            |call| Ok(array_type(entry(call)?.0)),
            |call| Ok(Arc::new(maps::keys(call, 0)?)),
        ),
    },
    Declaration {
        names: &["map_values"],
        usage: "MAP_VALUES(map)",
        about: "The values, as an array.",
        body: Body::scalar(
            one_map,
            |call| Ok(array_type(entry(call)?.1)),
            |call| Ok(Arc::new(maps::values(call, 0)?)),
        ),
    },
    Declaration {
        names: &["map_entries"],
        usage: "MAP_ENTRIES(map)",
        about: "An array of rows with the fields `key` and `value`.",
        body: Body::scalar(one_map, gives_entries, maps::entries),
    },
    Declaration {
        names: &["map_contains_key"],
        usage: "MAP_CONTAINS_KEY(map, key)",
        about: "Whether the map has the key.",
        body: Body::scalar(map_and_key, |_| Ok(DataType::Boolean), contains_key),
    },
    Declaration {
        names: &["map_from_arrays"],
        usage: "MAP_FROM_ARRAYS(keys, values)",
        about: "A map of two arrays of one length. Of a repeated key, the later value wins.",
        body: Body::scalar(keys_and_values, gives_map_of_arrays, maps::from_arrays),
    },
    Declaration {
        names: &["map_union", "map_concat"],
        usage: "MAP_UNION(map, ...)",
        about: "The entries of all maps. Of a repeated key, the later value wins.",
        body: Body::scalar(|given| several(given, Map), gives_union, maps::union),
    },
];

const SYNTAX: &[Declaration] = &[
    Declaration {
        names: &["array"],
        usage: "ARRAY[value, ...] or ARRAY(value, ...)",
        about: "An array. `array[1]` is its first element.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["map"],
        usage: "MAP[key, value, ...] or MAP(key, value, ...)",
        about: "A map. `map[key]` is a value, or NULL.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["row", "struct"],
        usage: "ROW(value, ...)",
        about: "A row. `row.name` is one of its fields.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["named_struct"],
        usage: "NAMED_STRUCT('name', value, ...)",
        about: "A row whose fields have these names.",
        body: Body::Stock("named_struct"),
    },
    Declaration {
        names: &["unnest"],
        usage: "CROSS JOIN UNNEST(collection) AS t (column, ...)",
        about: "A row for each element of an array or a multiset, or each entry of a map.",
        body: Body::Syntax,
    },
    Declaration {
        names: &[
            "explode",
            "explode_outer",
            "posexplode",
            "posexplode_outer",
            "inline",
            "inline_outer",
        ],
        usage: "LATERAL VIEW [OUTER] EXPLODE(collection) t AS column, ...",
        about: "A row for each element. POSEXPLODE adds its index from 0, and INLINE spreads the fields of rows.",
        body: Body::Syntax,
    },
];

const INTERNAL: &[Declaration] = &[
    Declaration {
        names: &["_subscript"],
        usage: "array[position]",
        about: "The element at a position from 1.",
        body: Body::scalar(array_and_integer, gives_subscript, |call| {
            arrays::element_by(call, |range, at| Ok(arrays::from_zero(range, at.saturating_sub(1))))
        }),
    },
    Declaration {
        names: &["_numbering"],
        usage: "POSEXPLODE(array)",
        about: "The positions of the elements.",
        body: Body::scalar(
            array_and_integer,
            |_| Ok(array_type(DataType::Int32)),
            arrays::numbering,
        ),
    },
    Declaration {
        names: &["_multiset_elements"],
        usage: "UNNEST(multiset)",
        about: "Each element, as often as it is counted.",
        body: Body::scalar(
            |given| {
                one_map(given).filter(|_| {
                    given.iter().filter_map(entry_types).all(|(_, count)| count == DataType::Int32)
                })
            },
            |call| Ok(array_type(entry(call)?.0)),
            maps::repeated,
        ),
    },
];

fn element_at(call: &Call) -> Result<ArrayRef> {
    match call.arguments.first().map(|collection| collection.data_type()) {
        Some(DataType::Map(..)) => maps::value_of_key(call),
        _ => arrays::element_by(call, arrays::from_either_end),
    }
}

fn contains_key(call: &Call) -> Result<ArrayRef> {
    arrays::contains(&Pool::with_element(maps::keys(call, 0)?, call)?.requiring(&call.array(1)?))
}
