//! Reads values out of JSON. `syntax::text` turns the clauses of these functions into arguments.

use std::borrow::Cow;
use std::str::FromStr;

use datafusion::arrow::array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int32Array, Int64Array, StringViewArray,
};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;

use super::document::{Json, push_array};
use super::path::{Found, Path};
use crate::functions::scalar::{Call, TEXT, shown_type};
use crate::functions::text::rows::Kind::Text;
use crate::functions::text::rows::{
    Row, Stop, collected, counted, failure, gives_boolean, gives_int, gives_text, gives_texts,
    kinds, listed, settled, tested, texts, written,
};
use crate::functions::{Body, Declaration};

pub(in crate::functions::text) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["json_value"],
        usage: "JSON_VALUE(json, path [RETURNING type] [NULL | ERROR | DEFAULT value ON EMPTY | ERROR])",
        about: "The scalar at the path, as STRING, BOOLEAN, INTEGER, BIGINT or DOUBLE.",
        body: Body::scalar(takes_path, gives_text, value),
    },
    Declaration {
        names: &["_json_value"],
        usage: "JSON_VALUE(json, path ...)",
        about: "Takes, after the path, a null of the type, and the word and default of each ON.",
        body: Body::scalar(takes_defaults, |(types, _)| Ok(types[2].clone()), value),
    },
    Declaration {
        names: &["json_query"],
        usage: "JSON_QUERY(json, path [RETURNING ARRAY<STRING>] [WITH [CONDITIONAL] ARRAY WRAPPER] \
                [NULL | ERROR | EMPTY ARRAY | EMPTY OBJECT ON EMPTY | ERROR])",
        about: "The array or object at the path, as JSON.",
        body: Body::scalar(takes_path, gives_text, query),
    },
    Declaration {
        names: &["_json_query"],
        usage: "JSON_QUERY(json, path ...)",
        about: "Takes, after the path, the words of the wrapper and of each ON.",
        body: Body::scalar(|given| kinds(given, &[Text; 5], 5), gives_text, query),
    },
    Declaration {
        names: &["_json_query_array"],
        usage: "JSON_QUERY(json, path RETURNING ARRAY<STRING> ...)",
        about: "Takes the arguments of `_json_query`.",
        body: Body::scalar(|given| kinds(given, &[Text; 5], 5), gives_texts, query_array),
    },
    Declaration {
        names: &["json_exists"],
        usage: "JSON_EXISTS(json, path [TRUE | FALSE | UNKNOWN | ERROR ON ERROR])",
        about: "Whether the path finds a value other than null.",
        body: Body::scalar(takes_path, gives_boolean, exists),
    },
    Declaration {
        names: &["_json_exists"],
        usage: "JSON_EXISTS(json, path ...)",
        about: "Takes, after the path, the word of ON ERROR.",
        body: Body::scalar(|given| kinds(given, &[Text; 3], 3), gives_boolean, exists),
    },
    Declaration {
        names: &["is json"],
        usage: "text IS [NOT] JSON [VALUE | SCALAR | ARRAY | OBJECT]",
        about: "Whether the text is JSON of that kind. Null is not.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["_is_json"],
        usage: "text IS JSON",
        about: "Takes the text and the word for the kind.",
        body: Body::scalar(takes_path, gives_boolean, is_json),
    },
    Declaration {
        names: &["get_json_object"],
        usage: "GET_JSON_OBJECT(json, path)",
        about: "The string at the path, or any other value there as JSON; null if there is none.",
        body: Body::scalar(takes_path, gives_text, get_json_object),
    },
    Declaration {
        names: &["json_array_length"],
        usage: "JSON_ARRAY_LENGTH(json)",
        about: "The number of an array's elements, or else null.",
        body: Body::scalar(|given| kinds(given, &[Text], 1), gives_int, array_length),
    },
    Declaration {
        names: &["json_object_keys"],
        usage: "JSON_OBJECT_KEYS(json)",
        about: "The array of an object's keys, or else null.",
        body: Body::scalar(|given| kinds(given, &[Text], 1), gives_texts, object_keys),
    },
];

fn takes_path(given: &[DataType]) -> Option<Vec<DataType>> {
    kinds(given, &[Text, Text], 2)
}

fn takes_defaults(given: &[DataType]) -> Option<Vec<DataType>> {
    let [_, _, result, _, _, _, _] = given else { return None };
    let result = Text.takes(result)?;
    let clauses = [result.clone(), TEXT, result.clone(), TEXT, result];
    Some(takes_path(&given[..2])?.into_iter().chain(clauses).collect())
}

/// The words of a clause. If there are none, it is as its function's default.
pub(super) fn clause(call: &Call, position: usize) -> &str {
    call.constant(position).and_then(|words| words.try_as_str()?).unwrap_or_default()
}

fn fault(function: &str, path: &str, fault: &str) -> Stop {
    failure(format!("{function} with the path '{path}': {fault}"))
}

fn value(call: &Call) -> Result<ArrayRef> {
    const ON_EMPTY: usize = 3;
    const ON_ERROR: usize = 5;
    let (documents, paths, mut path) = (texts(call, 0)?, texts(call, 1)?, Path::default());
    // For each row, the clause that holds for it, if one does.
    let mut clauses = vec![0; call.rows];
    let mut scalar = |row: usize| -> Row<Json> {
        let (document, source) = (documents.get(row)?, paths.get(row)?);
        let path = path.set(source)?;
        let (on, why) = match path.find(document) {
            Found::One(value) if value.is_scalar() => return Ok(value),
            Found::Empty => (ON_EMPTY, "the path finds nothing"),
            Found::Fault(why) => (ON_ERROR, why),
            _ => (if path.is_lax { ON_EMPTY } else { ON_ERROR }, "the path finds no scalar"),
        };
        clauses[row] = on;
        Err(if clause(call, on) == "ERROR" { fault("JSON_VALUE", source, why) } else { Stop::Null })
    };
    let mut values = match call.result {
        DataType::Boolean => typed::<BooleanArray, bool>(call, scalar),
        DataType::Int32 => typed::<Int32Array, i32>(call, scalar),
        DataType::Int64 => typed::<Int64Array, i64>(call, scalar),
        DataType::Float64 => typed::<Float64Array, f64>(call, scalar),
        _ => collected::<StringViewArray, Cow<str>>(call, |row| {
            let (value, mut text) = (scalar(row)?, String::new());
            value.string().map_or_else(|| value.push(&mut text).map(|()| text.into()), Ok)
        }),
    }?;
    for on in [ON_EMPTY, ON_ERROR].into_iter().filter(|on| clause(call, *on) == "DEFAULT") {
        let holds = BooleanArray::from(Vec::from_iter(clauses.iter().map(|own| *own == on)));
        values = zip(&holds, &call.array(on + 1)?, &values)?;
    }
    Ok(values)
}

fn typed<'a, A: Array + FromIterator<Option<T>> + 'static, T: FromStr>(
    call: &Call,
    mut scalar: impl FnMut(usize) -> Row<Json<'a>>,
) -> Result<ArrayRef> {
    collected::<A, T>(call, |row| {
        let text = scalar(row)?.text();
        text.parse().map_err(|_| {
            failure(format!("JSON_VALUE cannot return {text:.60} as {}", shown_type(&call.result)))
        })
    })
}

/// What `JSON_QUERY` gives for a row.
enum Queried<'a> {
    Whole(Json<'a>),
    /// An array of values, within as many more arrays.
    Array(Vec<Json<'a>>, usize),
    EmptyObject,
}

fn queried<'a>(call: &Call, path: &Path, source: &str, document: &'a str) -> Row<Queried<'a>> {
    let (wrapper, on_empty, on_error) = (clause(call, 2), clause(call, 3), clause(call, 4));
    let always_wraps = wrapper == "UNCONDITIONAL";
    let (otherwise, why) = match path.find(document) {
        Found::Many(values) => return Ok(Queried::Array(values, always_wraps.into())),
        Found::One(value) if always_wraps || wrapper == "CONDITIONAL" && !value.is_array() => {
            return Ok(Queried::Array(vec![value], 0));
        }
        Found::One(value) if !value.is_scalar() => return Ok(Queried::Whole(value)),
        Found::One(_) => (if path.is_lax { on_empty } else { on_error }, "the path finds a scalar"),
        Found::Empty => (on_empty, "the path finds nothing"),
        Found::Fault(why) => (on_error, why),
    };
    fall_back(otherwise, source, why)
}

fn fall_back<'a>(words: &str, source: &str, why: &str) -> Row<Queried<'a>> {
    match words {
        "EMPTY ARRAY" => Ok(Queried::Array(Vec::new(), 0)),
        "EMPTY OBJECT" => Ok(Queried::EmptyObject),
        "ERROR" => Err(fault("JSON_QUERY", source, why)),
        _ => Err(Stop::Null),
    }
}

impl Queried<'_> {
    fn push(self, out: &mut String) -> Row<()> {
        match self {
            Self::Whole(value) => value.push(out),
            Self::Array(values, 0) => push_array(out, values, |out, value| value.push(out)),
            Self::Array(values, more) => {
                push_array(out, [Self::Array(values, more - 1)], |out, inner| inner.push(out))
            }
            Self::EmptyObject => {
                out.push_str("{}");
                Ok(())
            }
        }
    }
}

fn query(call: &Call) -> Result<ArrayRef> {
    let (documents, paths, mut path) = (texts(call, 0)?, texts(call, 1)?, Path::default());
    written(call, |row, out| {
        let (document, source) = (documents.get(row)?, paths.get(row)?);
        queried(call, path.set(source)?, source, document)?.push(out)
    })
}

fn query_array(call: &Call) -> Result<ArrayRef> {
    let (documents, paths, mut path) = (texts(call, 0)?, texts(call, 1)?, Path::default());
    let (mut whole, mut element) = (String::new(), String::new());
    listed(call, |row, list| {
        let (document, source) = (documents.get(row)?, paths.get(row)?);
        let why = "the path finds no array";
        let found = match queried(call, path.set(source)?, source, document)? {
            Queried::Whole(value) if value.is_object() => fall_back(clause(call, 4), source, why)?,
            found => found,
        };
        whole.clear();
        found.push(&mut whole)?;
        let array = Json::parse(&whole).filter(|json| json.is_array());
        for value in array.ok_or_else(|| fault("JSON_QUERY", source, why))?.children() {
            element.clear();
            value.push_plain(&mut element)?;
            list.append_option((!value.is_null()).then_some(&element));
        }
        Ok(())
    })
}

fn exists(call: &Call) -> Result<ArrayRef> {
    let (documents, paths, mut path) = (texts(call, 0)?, texts(call, 1)?, Path::default());
    tested(call, |row| {
        let (document, source) = (documents.get(row)?, paths.get(row)?);
        match (path.set(source)?.find(document), clause(call, 2)) {
            (Found::One(_) | Found::Many(_), _) | (Found::Fault(_), "TRUE") => Ok(true),
            (Found::Fault(_), "UNKNOWN") => Err(Stop::Null),
            (Found::Fault(why), "ERROR") => Err(fault("JSON_EXISTS", source, why)),
            _ => Ok(false),
        }
    })
}

fn is_json(call: &Call) -> Result<ArrayRef> {
    let (documents, kind) = (texts(call, 0)?, clause(call, 1));
    tested(call, |row| {
        Ok(settled(documents.get(row))?.and_then(Json::parse).is_some_and(|json| match kind {
            "SCALAR" => json.is_scalar(),
            "ARRAY" => json.is_array(),
            "OBJECT" => json.is_object(),
            _ => true,
        }))
    })
}

fn get_json_object(call: &Call) -> Result<ArrayRef> {
    let (documents, paths, mut path) = (texts(call, 0)?, texts(call, 1)?, Path::default());
    let mut checked = None;
    written(call, |row, out| {
        let (document, source) = (documents.get(row)?, paths.get(row)?);
        let path = path.set(source)?;
        if checked.replace(source) != Some(source) && !path.suits_spark() {
            let why = "after `$`, write only .key, ['key'], [index] and one [*]";
            return Err(fault("GET_JSON_OBJECT", source, why));
        }
        match path.find(document) {
            Found::One(value) => value.push_plain(out),
            Found::Many(mut values) => {
                // Spark passes over a key that holds null, but not over a null element.
                values.retain(|value| !value.is_null() || source.ends_with("[*]"));
                match values[..] {
                    [] => Err(Stop::Null),
                    [only] => only.push(out),
                    _ => Queried::Array(values, 0).push(out),
                }
            }
            _ => Err(Stop::Null),
        }
    })
}

fn array_length(call: &Call) -> Result<ArrayRef> {
    let documents = texts(call, 0)?;
    counted(call, |row| {
        let array = Json::parse(documents.get(row)?).filter(|json| json.is_array());
        Ok(array.ok_or(Stop::Null)?.children().count())
    })
}

fn object_keys(call: &Call) -> Result<ArrayRef> {
    let documents = texts(call, 0)?;
    listed(call, |row, list| {
        let object = Json::parse(documents.get(row)?).filter(|json| json.is_object());
        object.ok_or(Stop::Null)?.members().for_each(|(key, _)| list.append_value(key));
        Ok(())
    })
}
