//! Applies the session's zone to values that core converts, since it reads times in UTC.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, make_array, new_empty_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, FieldRef, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};
use paimon_core::foreign::Moment;

use super::casts::{cast_times, two};
use super::pattern::{Pattern, Rules};
use super::text::{to_text, write_rows};
use super::values::{Time, instant, is_instant, is_time, out_of_range};
use super::zone::Zone;
use crate::functions::scalar::{Call, TEXT};
use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["_assign_time"],
        usage: "INSERT",
        about: "Prepares a value for a column with the type of the second argument.",
        body: Body::scalar(two, |(types, _)| type_after(shifted, types), |call| run(shifted, call)),
    },
    Declaration {
        names: &["_cast_inner_times"],
        usage: "CAST(value AS type)",
        about: "Does the part of a nested value's cast that is from or to times.",
        body: Body::scalar(
            two,
            |(types, _)| type_after(cast_inner, types),
            |call| run(cast_inner, call),
        ),
    },
];

type Change = fn(&ArrayRef, &DataType, &ConfigOptions) -> Result<ArrayRef>;

fn type_after(change: Change, types: &[DataType]) -> Result<DataType> {
    Ok(change(&new_empty_array(&types[0]), &types[1], &ConfigOptions::new())?.data_type().clone())
}

fn run(change: Change, call: &Call) -> Result<ArrayRef> {
    change(&call.array(0)?, &call.arguments[1].data_type(), &call.config)
}

/// Text is left for the rest of the cast to read or refuse.
fn cast_inner(values: &ArrayRef, target: &DataType, config: &ConfigOptions) -> Result<ArrayRef> {
    let is_spelled = target.is_string();
    map_leaves(values, if is_spelled { values.data_type() } else { target }, &|leaf, target| {
        match is_time(leaf.data_type()) && (is_spelled || target.is_string()) {
            true => to_text(leaf, config),
            false => shifted(leaf, target, config),
        }
    })
}

/// [`assigned`] in a plan.
pub(crate) fn assign(value: Expr, own: &DataType, column: &DataType) -> Result<Expr> {
    if own == column || !has_time(column) {
        return Ok(value);
    }
    super::call("_assign_time", vec![value, lit(ScalarValue::try_from(column)?)])
}

/// Values that a column of this type takes for the times that they are in the session's zone.
pub(crate) fn assigned(
    values: &ArrayRef,
    column: &DataType,
    config: &ConfigOptions,
) -> Result<ArrayRef> {
    if !has_time(column) || Zone::of(config)?.is_utc() {
        return Ok(values.clone());
    }
    shifted(values, column, config)
}

/// The same instants under the zone's name, so that Arrow prints them as its clocks showed them.
pub(crate) fn labelled(values: &ArrayRef, zone: &Zone) -> Result<ArrayRef> {
    map_leaves(values, values.data_type(), &|leaf, own| match own {
        DataType::Timestamp(unit, Some(_)) => {
            Ok(cast(leaf, &DataType::Timestamp(*unit, Some(zone.to_string().into())))?)
        }
        _ => Ok(leaf.clone()),
    })
}

fn shifted(values: &ArrayRef, column: &DataType, config: &ConfigOptions) -> Result<ArrayRef> {
    map_leaves(values, column, &|leaf, column| {
        let target = match (leaf.data_type(), is_instant(column)) {
            (DataType::Timestamp(unit, None), true) => instant(*unit),
            (DataType::Date32, true) => instant(TimeUnit::Millisecond),
            (DataType::Timestamp(unit, Some(_)), false) if is_time(column) => {
                DataType::Timestamp(*unit, None)
            }
            (text, _) if text.is_string() && matches!(column, DataType::Timestamp(..)) => {
                return shifted_text(leaf, is_instant(column), &Zone::of(config)?);
            }
            _ => return Ok(leaf.clone()),
        };
        cast_times(leaf, &target, false, config)
    })
}

/// It stays text, so that core judges it and names the column.
fn shifted_text(texts: &ArrayRef, to_instant: bool, zone: &Zone) -> Result<ArrayRef> {
    let pattern = Pattern::to_write("uuuu-MM-dd HH:mm:ss.SSSSSSSSS", Rules::Strict)?;
    let texts = cast(texts, &TEXT)?;
    let mut rows = texts.as_string_view().iter();
    write_rows(texts.len(), |_, out| {
        let Some(text) = rows.next().flatten() else { return Ok(false) };
        let moment = Moment::parse(text.trim()).filter(|it| it.offset.is_none() == to_instant);
        match moment.and_then(|moment| Time::of_nanos(moment.nanos())) {
            Some(time) => {
                let time = if to_instant { zone.instant(time) } else { zone.local(time) };
                pattern.write(time, &Zone::UTC, out).ok_or_else(out_of_range)?;
            }
            None => out.push_str(text),
        }
        Ok(true)
    })
}

fn parts(data_type: &DataType) -> &[FieldRef] {
    match data_type {
        DataType::List(part) | DataType::LargeList(part) | DataType::Map(part, _) => {
            std::slice::from_ref(part)
        }
        DataType::Struct(parts) => parts,
        _ => &[],
    }
}

pub(crate) fn has_time(data_type: &DataType) -> bool {
    is_time(data_type) || parts(data_type).iter().any(|part| has_time(part.data_type()))
}

/// Changes each innermost array, given the part of the `target` that it belongs in.
fn map_leaves(
    array: &ArrayRef,
    target: &DataType,
    change: &dyn Fn(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let (own, wanted) = (parts(array.data_type()), parts(target));
    if own.is_empty() {
        return change(array, target);
    }
    if wanted.is_empty() || !(has_time(target) || has_time(array.data_type())) {
        return Ok(array.clone());
    }
    let named = |part: &FieldRef| wanted.iter().find(|other| other.name() == part.name());
    let is_by_name = own.iter().all(|part| named(part).is_some());
    let (data, mut fields, mut children) = (array.to_data(), Vec::new(), Vec::new());
    for (position, (part, child)) in own.iter().zip(data.child_data()).enumerate() {
        let mut child = make_array(child.clone());
        if let Some(wanted) = if is_by_name { named(part) } else { wanted.get(position) } {
            child = map_leaves(&child, wanted.data_type(), change)?;
        }
        fields.push(Arc::new(part.as_ref().clone().with_data_type(child.data_type().clone())));
        children.push(child.to_data());
    }
    let data_type = match array.data_type() {
        DataType::List(_) => DataType::List(fields.remove(0)),
        DataType::LargeList(_) => DataType::LargeList(fields.remove(0)),
        DataType::Map(_, is_sorted) => DataType::Map(fields.remove(0), *is_sorted),
        _ => DataType::Struct(fields.into()),
    };
    Ok(make_array(data.into_builder().data_type(data_type).child_data(children).build()?))
}
