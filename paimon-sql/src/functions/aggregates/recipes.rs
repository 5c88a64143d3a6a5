//! How Flink's and Spark's aggregates are made of DataFusion's.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, make_array, new_null_array};
use datafusion::arrow::compute::{CastOptions, cast_with_options, not, nullif};
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::common::exec_datafusion_err;
use datafusion::error::Result;
use datafusion::functions_aggregate::array_agg::array_agg_udaf;
use datafusion::functions_aggregate::average::avg_udaf;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::string_agg::string_agg_udaf;
use datafusion::functions_aggregate::variance::{var_pop_udaf, var_samp_udaf};
use datafusion::logical_expr::AggregateUDF;

use crate::functions::collections::{array_type, list_of, multiset_type, multisets};
use crate::functions::scalar::{TEXT, shown_type};
use crate::overflow::{CheckedSum, plain_nan};

type Conversion = fn(&ArrayRef, &DataType) -> Result<ArrayRef>;

#[derive(Debug)]
pub(super) struct Recipe {
    pub stock: fn() -> Arc<AggregateUDF>,
    /// From the type of the first argument. `None` refuses it.
    pub types: fn(&DataType) -> Option<Types>,
    /// How many arguments of text follow the first.
    pub texts: usize,
    pub is_distinct: bool,
    /// Whether the result is the square root of the stock function's.
    pub takes_root: bool,
    pub feed: Conversion,
    pub finish: Conversion,
}

/// The types that a value goes through, in order.
#[derive(Debug)]
pub(super) struct Types {
    /// What the plan casts the argument to.
    pub taken: DataType,
    /// What the stock function takes.
    pub fed: DataType,
    /// What the stock function gives.
    pub computed: DataType,
    pub result: DataType,
}

impl Types {
    fn new(taken: &DataType, computed: DataType, result: DataType) -> Self {
        Self { taken: taken.clone(), fed: taken.clone(), computed, result }
    }

    fn all(only: DataType) -> Self {
        Self::new(&only.clone(), only.clone(), only)
    }

    fn in_doubles(taken: &DataType, result: DataType) -> Self {
        Self { fed: DataType::Float64, ..Self::new(taken, DataType::Float64, result) }
    }
}

const fn recipe(stock: fn() -> Arc<AggregateUDF>, types: fn(&DataType) -> Option<Types>) -> Recipe {
    Recipe {
        stock,
        types,
        texts: 0,
        is_distinct: false,
        takes_root: false,
        feed: converted,
        finish: converted,
    }
}

pub(super) const SUM: Recipe = recipe(CheckedSum::function, sum_types);
pub(super) const AVG: Recipe = recipe(avg_udaf, average_types);
pub(super) const VAR_SAMP: Recipe = recipe(var_samp_udaf, spread_types);
pub(super) const VAR_POP: Recipe = recipe(var_pop_udaf, spread_types);
pub(super) const STDDEV_SAMP: Recipe = Recipe { takes_root: true, ..VAR_SAMP };
pub(super) const STDDEV_POP: Recipe = Recipe { takes_root: true, ..VAR_POP };

/// Within groups, DataFusion's own would lose an infinity, and keep a NaN or not by the rows' order.
pub(super) const FLOAT_MIN: Recipe = Recipe {
    feed: ranks_of_floats,
    finish: floats_of_ranks,
    ..recipe(min_udaf, |given| {
        Some(Types { fed: DataType::Int64, ..Types::new(given, DataType::Int64, given.clone()) })
    })
};
pub(super) const FLOAT_MAX: Recipe = Recipe { stock: max_udaf, ..FLOAT_MIN };

pub(super) const COUNT_DISTINCT: Recipe = Recipe {
    is_distinct: true,
    ..recipe(count_udaf, |given| Some(Types::new(given, DataType::Int64, DataType::Int64)))
};

pub(super) const COUNT_IF: Recipe = Recipe {
    feed: |conditions, _| Ok(nullif(conditions, &not(conditions.as_boolean())?)?),
    ..recipe(count_udaf, |given| {
        let types = Types::new(&DataType::Boolean, DataType::Int64, DataType::Int64);
        matches!(given, DataType::Boolean | DataType::Null).then_some(types)
    })
};

pub(super) const LISTAGG: Recipe = Recipe {
    texts: 1,
    ..recipe(string_agg_udaf, |given| {
        (given.is_string() || given.is_null()).then(|| Types::new(&TEXT, DataType::LargeUtf8, TEXT))
    })
};

pub(super) const COLLECT_LIST: Recipe = Recipe {
    finish: never_null,
    ..recipe(array_agg_udaf, |given| {
        Some(Types::new(given, array_type(given.clone()), array_type(given.clone())))
    })
};

pub(super) const COLLECT_SET: Recipe = Recipe { is_distinct: true, ..COLLECT_LIST };

pub(super) const COLLECT: Recipe = Recipe {
    finish: |arrays, result| multisets(never_null(arrays, result)?.as_list(), result),
    ..recipe(array_agg_udaf, |given| {
        Some(Types::new(given, array_type(given.clone()), multiset_type(given.clone())))
    })
};

fn sum_types(given: &DataType) -> Option<Types> {
    Some(match *given {
        DataType::Decimal32(digits, scale)
        | DataType::Decimal64(digits, scale)
        | DataType::Decimal128(digits, scale) => Types::new(
            &DataType::Decimal128(digits, scale),
            DataType::Decimal128(38.min(digits + 10), scale),
            DataType::Decimal128(38, scale),
        ),
        DataType::Decimal256(_, scale) => Types::all(DataType::Decimal256(76, scale)),
        DataType::Duration(_) | DataType::Interval(_) => Types::all(given.clone()),
        DataType::UInt64 => Types::all(DataType::UInt64),
        _ if given.is_integer() => Types::all(DataType::Int64),
        _ => return spread_types(given),
    })
}

fn average_types(given: &DataType) -> Option<Types> {
    let types = match *given {
        DataType::Duration(_) => return Some(Types::all(given.clone())),
        _ => spread_types(given)?,
    };
    let (DataType::Decimal128(digits, scale), DataType::Decimal128(_, places)) =
        (&types.taken, &types.result)
    else {
        return Some(types);
    };
    // DataFusion cuts the quotient off, so it is asked for one more place to round by.
    let (fed, computed) = match digits {
        ..=20 => (types.taken.clone(), DataType::Decimal128(38, places + 1)),
        _ => (DataType::Decimal256(*digits, *scale), DataType::Decimal256(76, places + 1)),
    };
    Some(Types { fed, computed, ..types })
}

fn spread_types(given: &DataType) -> Option<Types> {
    Some(match *given {
        DataType::Decimal32(digits, scale)
        | DataType::Decimal64(digits, scale)
        | DataType::Decimal128(digits, scale) => Types::in_doubles(
            &DataType::Decimal128(digits, scale),
            DataType::Decimal128(38, scale.max(6)),
        ),
        DataType::Float32 => Types::in_doubles(given, DataType::Float32),
        _ if given.is_numeric() || given.is_null() => Types::all(DataType::Float64),
        _ => return None,
    })
}

fn converted(values: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    if values.data_type() == target {
        return Ok(values.clone());
    }
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(values, target, &strict).map_err(|_| {
        exec_datafusion_err!("an aggregate overflows {}; cast to DOUBLE first", shown_type(target))
    })
}

/// Turns the bits of a double into an integer of the same order, and back.
fn ranked(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

fn ranks_of_floats(floats: &ArrayRef, _: &DataType) -> Result<ArrayRef> {
    let doubles = converted(floats, &DataType::Float64)?;
    let rank = |double: f64| ranked(plain_nan(double).to_bits().cast_signed());
    Ok(Arc::new(doubles.as_primitive::<Float64Type>().unary::<_, Int64Type>(rank)))
}

fn floats_of_ranks(ranks: &ArrayRef, result: &DataType) -> Result<ArrayRef> {
    let double = |rank: i64| f64::from_bits(ranked(rank).cast_unsigned());
    let doubles: ArrayRef =
        Arc::new(ranks.as_primitive::<Int64Type>().unary::<_, Float64Type>(double));
    converted(&doubles, result)
}

/// Makes an empty array of a null, which has no elements here.
fn never_null(arrays: &ArrayRef, _: &DataType) -> Result<ArrayRef> {
    let arrays = arrays.as_list::<i32>();
    Ok(Arc::new(list_of(arrays.values().clone(), arrays.offsets().clone(), None)?))
}

/// One empty array or map.
pub(super) fn empty(collection: &DataType) -> Result<ArrayRef> {
    let data = new_null_array(collection, 1).to_data().into_builder().nulls(None);
    Ok(make_array(data.build()?))
}
