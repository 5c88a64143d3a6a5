//! Writes values as JSON. `syntax::text` turns the clauses of these functions into arguments.

use std::sync::Arc;

use base64::Engine;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::document::{push_array, push_object, push_quoted};
use super::reading::clause;
use crate::functions::numbers::to_text;
use crate::functions::scalar::{Call, TEXT, shown_type};
use crate::functions::text::encodings::BASE64;
use crate::functions::text::rows::{
    Column, Row, Stop, Texts, failure, gives_text, texts, written, written_rows,
};
use crate::functions::{Body, Declaration};

pub(in crate::functions::text) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["json_string"],
        usage: "JSON_STRING(value)",
        about: "The value as JSON, with the keys of its maps and rows sorted.",
        body: Body::scalar(
            |given| (given.len() == 1).then(|| given.to_vec()),
            gives_text,
            |call| Ok(Arc::new(as_json(&call.array(0)?)?)),
        ),
    },
    Declaration {
        names: &["_json_nesting"],
        usage: "JSON_STRING(value)",
        about: "`JSON_STRING` of an array or a map whose values are JSON already.",
        body: Body::scalar(
            |given| (given.len() == 1).then(|| given.to_vec()),
            gives_text,
            |call| Ok(Arc::new(with_parts(&call.array(0)?, to_text)?)),
        ),
    },
    Declaration {
        names: &["json_object"],
        usage: "JSON_OBJECT([KEY] key VALUE value, ... [NULL | ABSENT ON NULL])",
        about: "A JSON object with its keys sorted. By default it keeps nulls.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["json_array"],
        usage: "JSON_ARRAY(value, ... [NULL | ABSENT ON NULL])",
        about: "A JSON array. By default it leaves nulls out.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["_json_object"],
        usage: "JSON_OBJECT(key VALUE value, ...)",
        about: "Takes the word of ON NULL, a `j` for each value that is JSON or else a `v`, and \
                the keys and values.",
        body: Body::scalar(|given| Some(given.to_vec()), gives_text, object),
    },
    Declaration {
        names: &["_json_array"],
        usage: "JSON_ARRAY(value, ...)",
        about: "Takes the arguments of `_json_object`, without keys.",
        body: Body::scalar(|given| Some(given.to_vec()), gives_text, array),
    },
];

fn push_raw(out: &mut String, json: &str) -> Row<()> {
    out.push_str(json);
    Ok(())
}

/// Sorts as Java does. Of a repeated key, the last value stays.
fn push_sorted<K: AsRef<str>>(out: &mut String, members: &mut Vec<(K, &str)>) -> Row<()> {
    members.reverse();
    members.sort_by(|a, b| a.0.as_ref().encode_utf16().cmp(b.0.as_ref().encode_utf16()));
    members.dedup_by(|a, b| a.0.as_ref() == b.0.as_ref());
    push_object(out, members.drain(..), push_raw)
}

/// A decimal without its last zeros, with an exponent where Java's `BigDecimal` takes one.
fn push_decimal(out: &mut String, plain: &str) {
    let unsigned = plain.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    let significant = fraction.trim_start_matches('0');
    let (digits, exponent) = match (whole, fraction) {
        ("", "") => return out.push('0'),
        (_, "") if whole.ends_with('0') => (whole.trim_end_matches('0'), whole.len() as i64 - 1),
        ("", _) if fraction.len() - significant.len() >= 6 => {
            (significant, significant.len() as i64 - fraction.len() as i64 - 1)
        }
        _ if plain.contains('.') => {
            return out.push_str(plain.trim_end_matches('0').trim_end_matches('.'));
        }
        _ => return out.push_str(plain),
    };
    let (sign, (first, rest)) = (&plain[..plain.len() - unsigned.len()], digits.split_at(1));
    let point = if rest.is_empty() { "" } else { "." };
    out.push_str(&format!("{sign}{first}{point}{rest}E{exponent:+}"));
}

fn or_null(values: &StringViewArray, index: usize) -> &str {
    if values.is_null(index) { "null" } else { values.value(index) }
}

/// The JSON of each value that is not null.
fn as_json(values: &ArrayRef) -> Result<StringViewArray> {
    with_parts(values, as_json)
}

/// The same, where `part` gives the JSON of the values within an array, a map or a row.
fn with_parts(
    values: &ArrayRef,
    part: fn(&ArrayRef) -> Result<StringViewArray>,
) -> Result<StringViewArray> {
    let each = |write: &mut dyn FnMut(usize, &mut String) -> Row<()>| {
        written_rows(values.len(), |row, out| {
            if values.is_null(row) { Err(Stop::Null) } else { write(row, out) }
        })
    };
    let spelled = |texts: StringViewArray, write: &dyn Fn(&mut String, &str)| {
        each(&mut |row, out| {
            write(out, texts.value(row));
            Ok(())
        })
    };
    let span = |offsets: &[i32], row: usize| offsets[row] as usize..offsets[row + 1] as usize;
    match values.data_type() {
        DataType::Null => Ok(StringViewArray::new_null(values.len())),
        DataType::Dictionary(_, own) => as_json(&cast(values, own)?),
        own if own.is_integer() || *own == DataType::Boolean => {
            Ok(cast(values, &TEXT)?.as_string_view().clone())
        }
        own if own.is_decimal() => spelled(to_text(values)?, &push_decimal),
        own if own.is_floating() => spelled(to_text(values)?, &|out, text| match text {
            "NaN" | "Infinity" | "-Infinity" => push_quoted(out, text),
            _ => out.push_str(text),
        }),
        own if own.is_string() || *own == DataType::Date32 => {
            spelled(to_text(values)?, &push_quoted)
        }
        own if own.is_binary() || matches!(own, DataType::FixedSizeBinary(_)) => {
            let bytes = cast(values, &DataType::Binary)?;
            each(&mut |row, out| {
                out.push('"');
                BASE64.encode_string(bytes.as_binary::<i32>().value(row), out);
                push_raw(out, "\"")
            })
        }
        DataType::Timestamp(unit, zone) => {
            let in_utc = cast(&cast(values, &DataType::Timestamp(*unit, None))?, &TEXT)?;
            spelled(in_utc.as_string_view().clone(), &|out, text| {
                let text = if text.contains('.') { text.trim_end_matches('0') } else { text };
                out.extend(["\"", text, if zone.is_some() { "Z\"" } else { "\"" }]);
            })
        }
        DataType::List(_) => {
            let lists = values.as_list::<i32>();
            let elements = part(lists.values())?;
            each(&mut |row, out| {
                let own = span(lists.value_offsets(), row).map(|index| or_null(&elements, index));
                push_array(out, own, push_raw)
            })
        }
        DataType::Map(..) => {
            let (maps, mut members) = (values.as_map(), Vec::new());
            let (keys, values) = (to_text(maps.keys())?, part(maps.values())?);
            each(&mut |row, out| {
                let own = span(maps.value_offsets(), row);
                members.extend(own.map(|index| (keys.value(index), or_null(&values, index))));
                push_sorted(out, &mut members)
            })
        }
        DataType::Struct(fields) => {
            let columns = values.as_struct().columns().iter().map(part);
            let (columns, mut members) = (columns.collect::<Result<Vec<_>>>()?, Vec::new());
            each(&mut |row, out| {
                let own = fields.iter().zip(&columns);
                members.extend(own.map(|(field, column)| (field.name(), or_null(column, row))));
                push_sorted(out, &mut members)
            })
        }
        other => exec_err!("{} has no form in JSON; CAST it to STRING", shown_type(other)),
    }
}

/// The values of a constructor, which are its arguments from `first`, a `step` apart.
fn values(call: &Call, first: usize, step: usize) -> Result<Vec<Texts>> {
    let positions = (first..call.arguments.len()).step_by(step).zip(clause(call, 1).chars());
    let read = |(position, form)| match form {
        'j' => texts(call, position),
        _ => Column::of(call, position, as_json),
    };
    positions.map(read).collect()
}

/// What stands for a null, if anything does.
fn null(call: &Call) -> Option<&'static str> {
    (clause(call, 0) == "NULL").then_some("null")
}

fn array(call: &Call) -> Result<ArrayRef> {
    let (values, null) = (values(call, 2, 1)?, null(call));
    written(call, |row, out| {
        push_array(out, values.iter().filter_map(|value| value.get(row).ok().or(null)), push_raw)
    })
}

fn object(call: &Call) -> Result<ArrayRef> {
    let keys = (2..call.arguments.len()).step_by(2).map(|position| texts(call, position));
    let (keys, values, null) = (keys.collect::<Result<Vec<_>>>()?, values(call, 3, 2)?, null(call));
    let mut members = Vec::new();
    written(call, |row, out| {
        for (key, value) in keys.iter().zip(&values) {
            let key = key.get(row).map_err(|_| failure("the key of a JSON object is null"))?;
            members.extend(value.get(row).ok().or(null).map(|value| (key, value)));
        }
        push_sorted(out, &mut members)
    })
}
