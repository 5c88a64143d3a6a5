//! Values as a cast to `STRING` spells them.

use std::fmt::{Display, LowerExp, Write};
use std::sync::LazyLock;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, StringViewArray, StringViewBuilder,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float32Type, Float64Type};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;

use super::casts::parts;
use crate::functions::scalar::TEXT;
use crate::functions::time;

/// For values on which no time zone has a bearing.
pub(crate) static NO_SETTINGS: LazyLock<ConfigOptions> = LazyLock::new(ConfigOptions::default);

/// An instant is spelled in UTC.
pub(crate) fn to_text(values: &ArrayRef) -> Result<StringViewArray> {
    in_session(values, &NO_SETTINGS)
}

pub(super) fn in_session(values: &ArrayRef, config: &ConfigOptions) -> Result<StringViewArray> {
    let to_text = |part: &ArrayRef| in_session(part, config);
    Ok(match values.data_type() {
        DataType::Boolean => {
            let word = |truth| if truth { "TRUE" } else { "FALSE" };
            values.as_boolean().iter().map(|truth| truth.map(word)).collect()
        }
        DataType::Float32 => reals::<Float32Type>(values),
        DataType::Float64 => reals::<Float64Type>(values),
        bytes if bytes.is_binary() => {
            let bytes = cast(values, &DataType::BinaryView)?;
            bytes.as_binary_view().iter().map(|it| it.map(String::from_utf8_lossy)).collect()
        }
        DataType::List(_) => {
            let (offsets, items) =
                parts(values.as_list::<i32>().offsets(), values.as_list::<i32>().values());
            let items = to_text(&items)?;
            written(values, |row, text| {
                let range = offsets[row] as usize..offsets[row + 1] as usize;
                enclose(text, ['[', ']'], range, |text, at| text.push_str(shown(&items, at)));
            })
        }
        DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            to_text(&cast(values, &DataType::List(item.clone()))?)?
        }
        DataType::Map(..) => {
            let maps = values.as_map();
            let (offsets, keys) = parts(maps.offsets(), maps.keys());
            let (keys, items) =
                (to_text(&keys)?, to_text(&parts(maps.offsets(), maps.values()).1)?);
            written(values, |row, text| {
                let range = offsets[row] as usize..offsets[row + 1] as usize;
                enclose(text, ['{', '}'], range, |text, at| {
                    text.extend([shown(&keys, at), "=", shown(&items, at)]);
                });
            })
        }
        DataType::Struct(_) => {
            let fields = values.as_struct().columns().iter().map(to_text);
            let fields = fields.collect::<Result<Vec<_>>>()?;
            written(values, |row, text| {
                enclose(text, ['(', ')'], &fields, |text, field| text.push_str(shown(field, row)));
            })
        }
        own if own.is_temporal() => {
            cast(&time::to_text(values, config)?, &TEXT)?.as_string_view().clone()
        }
        _ => cast(values, &TEXT)?.as_string_view().clone(),
    })
}

fn shown(texts: &StringViewArray, row: usize) -> &str {
    if texts.is_null(row) { "NULL" } else { texts.value(row) }
}

fn enclose<T>(
    text: &mut String,
    [opening, closing]: [char; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut String, T),
) {
    text.push(opening);
    for (position, item) in items.into_iter().enumerate() {
        text.push_str(if position == 0 { "" } else { ", " });
        write(text, item);
    }
    text.push(closing);
}

/// What `write` gives for each row that is not null.
pub(super) fn written(
    values: &dyn Array,
    mut write: impl FnMut(usize, &mut String),
) -> StringViewArray {
    let (mut texts, mut text) = (StringViewBuilder::with_capacity(values.len()), String::new());
    for row in 0..values.len() {
        if values.is_null(row) {
            texts.append_null();
        } else {
            text.clear();
            write(row, &mut text);
            texts.append_value(&text);
        }
    }
    texts.finish()
}

fn reals<T: ArrowPrimitiveType>(values: &ArrayRef) -> StringViewArray
where
    T::Native: Into<f64> + Display + LowerExp,
{
    let values = values.as_primitive::<T>();
    written(values, |row, text| {
        let value = values.value(row);
        let wide: f64 = value.into();
        if wide.is_infinite() {
            text.push_str(if wide < 0.0 { "-Infinity" } else { "Infinity" });
        } else if wide.is_nan() || wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
            let _ = write!(text, "{value}{}", if wide.fract() == 0.0 { ".0" } else { "" });
        } else {
            let _ = write!(text, "{value:e}");
            if !text.contains('.') {
                text.clear();
                let _ = write!(text, "{value:.1e}");
            }
            text.make_ascii_uppercase();
        }
    })
}
