//! The functions of text that DataFusion has with the right meaning, and those that are refused.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::functions::{string, unicode};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};

use super::rows::Kind::{Bytes, Integer, Text};
use super::rows::{bytes, counted, gives_int, gives_text, kinds, texts};
use crate::functions::scalar::Call;
use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["char_length", "character_length", "length", "len"],
        usage: "CHAR_LENGTH(text)",
        about: "The number of characters of a text, or the length of bytes.",
        body: Body::scalar(
            |given| kinds(given, &[Text], 1).or_else(|| kinds(given, &[Bytes], 1)),
            gives_int,
            length,
        ),
    },
    Declaration {
        names: &["octet_length"],
        usage: "OCTET_LENGTH(text)",
        about: "The number of bytes in UTF-8.",
        body: Body::Stock("octet_length"),
    },
    Declaration {
        names: &["bit_length"],
        usage: "BIT_LENGTH(text)",
        about: "The number of bits in UTF-8.",
        body: Body::Stock("bit_length"),
    },
    Declaration {
        names: &["upper", "ucase"],
        usage: "UPPER(text)",
        about: "The text in upper case.",
        body: Body::scalar(super::case::takes, gives_text, super::case::upper),
    },
    Declaration {
        names: &["lower", "lcase"],
        usage: "LOWER(text)",
        about: "The text in lower case.",
        body: Body::scalar(super::case::takes, gives_text, super::case::lower),
    },
    Declaration {
        names: &["trim"],
        usage: "TRIM([[BOTH | LEADING | TRAILING] [characters] FROM] text)",
        about: "The text without spaces, or any of the characters, at its ends.",
        body: Body::scalar(
            |given| kinds(given, &[Text, Text], 1),
            gives_text,
            |call| through(call, &string::btrim()),
        ),
    },
    Declaration {
        names: &["btrim"],
        usage: "BTRIM(text[, characters])",
        about: "The text without spaces, or any of the characters, at both ends.",
        body: Body::scalar(
            |given| kinds(given, &[Text, Text], 1),
            gives_text,
            |call| through(call, &string::btrim()),
        ),
    },
    Declaration {
        names: &["ltrim"],
        usage: "LTRIM(text[, characters])",
        about: "The text without spaces, or any of the characters, at its start.",
        body: Body::scalar(
            |given| kinds(given, &[Text, Text], 1),
            gives_text,
            |call| through(call, &string::ltrim()),
        ),
    },
    Declaration {
        names: &["rtrim"],
        usage: "RTRIM(text[, characters])",
        about: "The text without spaces, or any of the characters, at its end.",
        body: Body::scalar(
            |given| kinds(given, &[Text, Text], 1),
            gives_text,
            |call| through(call, &string::rtrim()),
        ),
    },
    Declaration {
        names: &["startswith", "starts_with"],
        usage: "STARTSWITH(text, start)",
        about: "Whether the text starts so.",
        body: Body::Stock("starts_with"),
    },
    Declaration {
        names: &["endswith", "ends_with"],
        usage: "ENDSWITH(text, end)",
        about: "Whether the text ends so.",
        body: Body::Stock("ends_with"),
    },
    Declaration {
        names: &["contains"],
        usage: "CONTAINS(text, part)",
        about: "Whether the text holds the part.",
        body: Body::Stock("contains"),
    },
    Declaration {
        names: &["substring_index"],
        usage: "SUBSTRING_INDEX(text, separator, n)",
        about: "What comes before the nth separator, or after the nth from the end if n is negative.",
        body: Body::scalar(
            |given| kinds(given, &[Text, Text, Integer], 3),
            gives_text,
            |call| through(call, &unicode::substr_index()),
        ),
    },
    Declaration {
        names: &["split_part"],
        usage: "SPLIT_PART(text, separator, n)",
        about: "The nth part from 1, or from the end if n is negative; empty if there is none.",
        body: Body::scalar(
            |given| kinds(given, &[Text, Text, Integer], 3),
            gives_text,
            |call| through(call, &string::split_part()),
        ),
    },
    Declaration {
        names: &["translate"],
        usage: "TRANSLATE(text, from, to)",
        about: "Replaces each character of `from` by the one at its position in `to`, or drops it.",
        body: Body::Stock("translate"),
    },
    Declaration {
        names: &["find_in_set"],
        usage: "FIND_IN_SET(text, list)",
        about: "The position of the text in a list that commas separate, or 0.",
        body: Body::Stock("find_in_set"),
    },
    Declaration {
        names: &["levenshtein"],
        usage: "LEVENSHTEIN(text, other)",
        about: "The fewest changes of one character that turn one text into the other.",
        body: Body::Stock("levenshtein"),
    },
    Declaration {
        names: &["format_string", "printf", "format_number"],
        usage: "FORMAT_STRING(format, value, ...)",
        about: "Build the text with CONCAT, LPAD and CAST.",
        body: Body::Refused,
    },
    Declaration {
        names: &["from_json", "json_tuple"],
        usage: "FROM_JSON(json, schema)",
        about: "Read each field with JSON_VALUE or GET_JSON_OBJECT.",
        body: Body::Refused,
    },
    Declaration {
        names: &["to_json"],
        usage: "TO_JSON(value)",
        about: "Use JSON_STRING, which sorts keys and keeps null fields.",
        body: Body::Refused,
    },
];

/// Runs one of DataFusion's functions on arguments of the types that it takes.
pub(super) fn invoke(
    call: &Call,
    function: &ScalarUDF,
    args: Vec<ColumnarValue>,
    rows: usize,
    result: DataType,
) -> Result<ArrayRef> {
    let field = |data_type| Arc::new(Field::new("", data_type, true));
    let values = function.invoke_with_args(ScalarFunctionArgs {
        arg_fields: args.iter().map(|argument| field(argument.data_type())).collect(),
        args,
        number_rows: rows,
        return_field: field(result.clone()),
        config_options: call.config.clone(),
    })?;
    Ok(cast(&values.into_array(rows)?, &result)?)
}

/// Hands the call on with its values as text. DataFusion would refuse them, or spell them
/// otherwise than `CAST` does. Only a third argument is a number.
pub(super) fn through(call: &Call, function: &ScalarUDF) -> Result<ArrayRef> {
    let mut arguments = call.arguments.clone();
    for (position, argument) in arguments.iter_mut().enumerate().take(2) {
        if !matches!(argument.data_type(), DataType::Utf8View | DataType::BinaryView) {
            let values: ArrayRef = Arc::new(texts(call, position)?.values);
            *argument = match argument {
                ColumnarValue::Scalar(_) => ScalarValue::try_from_array(&values, 0)?.into(),
                ColumnarValue::Array(_) => values.into(),
            };
        }
    }
    invoke(call, function, arguments, call.rows, call.result.clone())
}

fn length(call: &Call) -> Result<ArrayRef> {
    if call.arguments.iter().all(|given| given.data_type() != DataType::BinaryView) {
        return through(call, &unicode::character_length());
    }
    let values = bytes(call, 0)?;
    counted(call, |row| Ok(values.get(row)?.len()))
}
