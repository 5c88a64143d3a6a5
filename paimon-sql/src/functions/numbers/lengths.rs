//! Cuts and pads a value to the length of its cast's type, which Arrow's types do not carry.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryViewBuilder};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, plan_err};
use datafusion::error::Result;

use super::print::written;
use super::{Body, Declaration, declare};
use crate::functions::scalar::{Call, Planned};

pub(super) const FUNCTIONS: &[Declaration] = &[
    declare(
        &["_cut"],
        "CAST(value AS VARCHAR(length))",
        "Text or bytes of at most this length.",
        Body::scalar(takes, gives, |call| fit(call, false)),
    ),
    declare(
        &["_cut_or_pad"],
        "CAST(value AS CHAR(length))",
        "Text or bytes of just this length.",
        Body::scalar(takes, gives, |call| fit(call, true)),
    ),
];

fn takes(given: &[DataType]) -> Option<Vec<DataType>> {
    matches!(given, [DataType::Utf8View | DataType::BinaryView, DataType::Int64])
        .then(|| given.to_vec())
}

fn gives((types, _): Planned<'_>) -> Result<DataType> {
    Ok(types[0].clone())
}

fn fit(call: &Call, pads: bool) -> Result<ArrayRef> {
    let Some(&ScalarValue::Int64(Some(length @ 0..=0x7fff_ffff))) = call.constant(1) else {
        return plan_err!("the length of a type must be a constant INT");
    };
    let (values, length) = (call.array(0)?, length as usize);
    if let Some(texts) = values.as_string_view_opt() {
        if !pads && texts.lengths().all(|bytes| bytes as usize <= length) {
            return Ok(values);
        }
        return Ok(Arc::new(written(texts, |row, text| {
            let padding = std::iter::repeat_n(' ', if pads { length } else { 0 });
            text.extend(texts.value(row).chars().chain(padding).take(length));
        })));
    }
    let (mut fitted, mut bytes) = (BinaryViewBuilder::with_capacity(call.rows), Vec::new());
    for value in values.as_binary_view() {
        fitted.append_option(value.map(|value| {
            value.clone_into(&mut bytes);
            bytes.resize(if pads { length } else { length.min(value.len()) }, 0);
            &bytes
        }));
    }
    Ok(Arc::new(fitted.finish()))
}
