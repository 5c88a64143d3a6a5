//! Values as Java's system tables print them.

use std::fmt::Display;

use crate::error::Result;
use crate::metadata::Context;
use crate::types::{Datum, TypeKind, binary_row, java_text};

/// As Java prints its internal value. For bytes, that is an address; here it is hexadecimal.
pub(super) fn value(value: &Datum, kind: &TypeKind) -> Result<String> {
    match value {
        Datum::Bytes(bytes) if kind.is_binary() => {
            Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
        }
        _ => Ok(or_null(java_text(value, kind, true)?)),
    }
}

pub(super) fn or_null(value: Option<impl Display>) -> String {
    value.map_or_else(|| "null".to_owned(), |value| value.to_string())
}

/// `[a, b]`
pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(", "))
}

/// `{a, b}`
pub(super) fn braced(items: impl IntoIterator<Item = String>) -> String {
    format!("{{{}}}", Vec::from_iter(items).join(", "))
}

/// A stored row of partition values, cast to text.
pub(super) fn partition(context: &Context, row: &[u8]) -> Result<String> {
    let kinds = &context.layout.partition_kinds;
    let values = binary_row::decode(row, kinds)?;
    let texts = values.iter().zip(kinds).map(|(v, kind)| Ok(or_null(java_text(v, kind, false)?)));
    Ok(braced(texts.collect::<Result<Vec<_>>>()?))
}
