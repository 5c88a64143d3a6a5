//! Builds text out of parts.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;

use super::cutting::{push_units, units};
use super::rows::Kind::{self, Integer, Text};
use super::rows::{
    Row, Stop, Texts, check_length, count, gives_text, integers, kinds, sliced, spelled, texts,
    texts_or, written,
};
use crate::functions::scalar::Call;
use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["concat"],
        usage: "CONCAT(text, ...)",
        about: "The texts one after another, or null if one is; also `text || text`.",
        body: Body::scalar(|given| texts_after(Text, given), gives_text, concat),
    },
    Declaration {
        names: &["concat_ws"],
        usage: "CONCAT_WS(separator, text, ...)",
        about: "The texts that are not null, with the separator between them. An array gives its elements.",
        body: Body::scalar(takes_lists, gives_text, concat_ws),
    },
    Declaration {
        names: &["elt"],
        usage: "ELT(n, text, ...)",
        about: "The nth of the texts from 1, or null.",
        body: Body::scalar(|given| texts_after(Integer, given), gives_text, elt),
    },
    Declaration {
        names: &["lpad"],
        usage: "LPAD(text, length[, padding])",
        about: "The text cut to the length, or padded at its start; null if the padding is empty.",
        body: Body::scalar(takes_padding, gives_text, |call| pad(call, true)),
    },
    Declaration {
        names: &["rpad"],
        usage: "RPAD(text, length[, padding])",
        about: "The text cut to the length, or padded at its end; null if the padding is empty.",
        body: Body::scalar(takes_padding, gives_text, |call| pad(call, false)),
    },
    Declaration {
        names: &["repeat"],
        usage: "REPEAT(text, n)",
        about: "The text n times.",
        body: Body::scalar(|given| kinds(given, &[Text, Integer], 2), gives_text, repeat),
    },
    Declaration {
        names: &["space"],
        usage: "SPACE(n)",
        about: "A text of n spaces.",
        body: Body::scalar(|given| kinds(given, &[Integer], 1), gives_text, space),
    },
    Declaration {
        names: &["chr", "char"],
        usage: "CHR(code)",
        about: "The character of the code modulo 256; empty if the code is negative.",
        body: Body::scalar(|given| kinds(given, &[Integer], 1), gives_text, chr),
    },
    Declaration {
        names: &["initcap"],
        usage: "INITCAP(text)",
        about: "Starts each run of ASCII letters and digits in upper case, and lowers the rest.",
        body: Body::scalar(|given| kinds(given, &[Text], 1), gives_text, initcap),
    },
];

fn texts_after(first: Kind, given: &[DataType]) -> Option<Vec<DataType>> {
    let (own, rest) = given.split_first()?;
    [first.takes(own)].into_iter().chain(rest.iter().map(|given| Text.takes(given))).collect()
}

fn takes_lists(given: &[DataType]) -> Option<Vec<DataType>> {
    let (separator, parts) = given.split_first()?;
    let parts = parts.iter().map(|part| match part {
        DataType::List(element) => Text.takes(element.data_type()).map(|_| part.clone()),
        _ => Text.takes(part),
    });
    [Text.takes(separator)].into_iter().chain(parts).collect()
}

fn takes_padding(given: &[DataType]) -> Option<Vec<DataType>> {
    kinds(given, &[Text, Integer, Text], 2)
}

fn texts_from(call: &Call, first: usize) -> Result<Vec<Texts>> {
    (first..call.arguments.len()).map(|position| texts(call, position)).collect()
}

fn concat(call: &Call) -> Result<ArrayRef> {
    let parts = texts_from(call, 0)?;
    written(call, |row, out| {
        parts.iter().try_for_each(|part| part.get(row).map(|text| out.push_str(text)))
    })
}

fn concat_ws(call: &Call) -> Result<ArrayRef> {
    let (separators, mut parts) = (texts(call, 0)?, Vec::new());
    for (position, argument) in call.arguments.iter().enumerate().skip(1) {
        parts.push(match argument.data_type() {
            DataType::List(_) => {
                let lists = call.array(position)?.as_list::<i32>().clone();
                (Texts::each(spelled(call, lists.values())?), Some(lists))
            }
            _ => (texts(call, position)?, None),
        });
    }
    written(call, |row, out| {
        let (separator, mut gap) = (separators.get(row)?, "");
        for (texts, lists) in &parts {
            let own = match lists {
                Some(lists) if lists.is_null(row) => continue,
                Some(lists) => lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize,
                None => row..row + 1,
            };
            for text in own.filter_map(|index| texts.get(index).ok()) {
                out.extend([std::mem::replace(&mut gap, separator), text]);
            }
        }
        Ok(())
    })
}

fn elt(call: &Call) -> Result<ArrayRef> {
    let (positions, choices) = (integers(call, 0)?, texts_from(call, 1)?);
    sliced(call, |row| {
        let index = count(positions.get(row)?).checked_sub(1);
        index.and_then(|index| choices.get(index)).ok_or(Stop::Null)?.get(row)
    })
}

fn push_repeated(out: &mut String, text: &str, times: usize) -> Row<()> {
    let bytes = text.len().saturating_mul(times);
    check_length(bytes)?;
    let start = out.len();
    out.reserve(bytes);
    out.push_str(if times > 0 { text } else { "" });
    while out.len() - start < bytes {
        let done = out.len() - start;
        out.extend_from_within(start..start + done.min(bytes - done));
    }
    Ok(())
}

fn pad(call: &Call, at_start: bool) -> Result<ArrayRef> {
    let (texts, lengths, paddings) = (texts(call, 0)?, integers(call, 1)?, texts_or(call, 2, " ")?);
    written(call, |row, out| {
        let (text, length, padding) = (texts.get(row)?, lengths.get(row)?, paddings.get(row)?);
        if length < 0 || padding.is_empty() {
            return Err(Stop::Null);
        }
        let Some(missing) = count(length).checked_sub(units(text)) else {
            push_units(out, text, 0, count(length));
            return Ok(());
        };
        let (head, tail) = if at_start { ("", text) } else { (text, "") };
        let step = units(padding);
        out.push_str(head);
        push_repeated(out, padding, missing / step)?;
        push_units(out, padding, 0, missing % step);
        out.push_str(tail);
        Ok(())
    })
}

fn repeat(call: &Call) -> Result<ArrayRef> {
    let (texts, times) = (texts(call, 0)?, integers(call, 1)?);
    written(call, |row, out| push_repeated(out, texts.get(row)?, count(times.get(row)?)))
}

fn space(call: &Call) -> Result<ArrayRef> {
    let times = integers(call, 0)?;
    written(call, |row, out| push_repeated(out, " ", count(times.get(row)?)))
}

fn chr(call: &Call) -> Result<ArrayRef> {
    let codes = integers(call, 0)?;
    written(call, |row, out| {
        codes.get(row).map(|code| out.extend((code >= 0).then_some(char::from(code as u8))))
    })
}

fn initcap(call: &Call) -> Result<ArrayRef> {
    let texts = texts(call, 0)?;
    written(call, |row, out| {
        let mut is_in_word = false;
        for c in texts.get(row)?.chars() {
            out.push(if is_in_word { c.to_ascii_lowercase() } else { c.to_ascii_uppercase() });
            is_in_word = c.is_ascii_alphanumeric();
        }
        Ok(())
    })
}
