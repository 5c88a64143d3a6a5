//! A column's default as a schema file holds it: the text of a constant.

use datafusion::sql::sqlparser::ast::{Expr, UnaryOperator, Value};

use super::aggregates::{arguments, name_of};
use crate::error::{Failure, Result};

pub(super) fn default_text(default: &Expr) -> Result<Option<String>> {
    if let Some(nested) = nested_text(default)? {
        return Ok(Some(nested));
    }
    let value = match default {
        Expr::Value(value) => &value.value,
        Expr::TypedString(typed) => &typed.value.value,
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if matches!(**expr, Expr::Value(_)) => {
            return Ok(Some(default.to_string()));
        }
        _ => return Err(Failure::unsupported("a DEFAULT that is not a literal")),
    };
    match value {
        Value::Null => Ok(None),
        // Readers of the schema strip one pair of quotes, and unescape nothing.
        Value::SingleQuotedString(text) => Ok(Some(format!("'{text}'"))),
        Value::Number(..) | Value::Boolean(_) => Ok(Some(value.to_string())),
        _ => Err(Failure::unsupported(format_args!("DEFAULT {value}"))),
    }
}

/// `None` unless it is an array, a map or a row.
fn nested_text(default: &Expr) -> Result<Option<String>> {
    let (kind, parts) = match default {
        Expr::Array(array) => ("ARRAY".to_owned(), Vec::from_iter(&array.elem)),
        Expr::Function(call) if let Some(parts) = arguments(call) => (name_of(&call.name), parts),
        _ => return Ok(None),
    };
    let texts = || Result::<Vec<_>>::from_iter(parts.iter().copied().map(part_text));
    Ok(Some(match kind.as_str() {
        "ARRAY" => format!("[{}]", texts()?.join(", ")),
        "ROW" | "STRUCT" => format!("{{{}}}", texts()?.join(", ")),
        "MAP" | "MAKE_MAP" => {
            let pairs = Vec::from_iter(texts()?.chunks(2).map(|pair| pair.join(" -> ")));
            format!("{{{}}}", pairs.join(", "))
        }
        _ => return Ok(None),
    }))
}

/// Java Paimon's spelling has no quotes, so it cannot hold every text.
fn part_text(part: &Expr) -> Result<String> {
    let Some(text) = default_text(part)? else { return Ok("null".into()) };
    if !text.starts_with('\'') {
        return Ok(text);
    }
    let text = crate::unquoted(&text);
    let has_mark = text.contains([',', '"', '\\', '\n', '\r', '(', ')', '[', ']', '{', '}']);
    if has_mark || text.contains("->") || text.trim() != text || matches!(text, "" | "null") {
        return Err(Failure::invalid(format!(
            "Paimon cannot store the text '{text}' inside the DEFAULT of an array, a map or a row"
        )));
    }
    Ok(text.to_owned())
}
