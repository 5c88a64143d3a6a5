//! Hive's names for types.

use crate::error::{Error, Result};
use crate::types::{DataType, Field, TypeKind};

pub(super) fn to_hive(kind: &TypeKind) -> String {
    use TypeKind::*;
    match kind {
        Decimal(precision, scale) => format!("decimal({precision},{scale})"),
        Char(length @ ..=255) => format!("char({length})"),
        VarChar(length @ ..=65535) => format!("varchar({length})"),
        Char(_) | VarChar(_) | Time(_) | Opaque(_) => "string".into(),
        Binary(_) | VarBinary(_) | Blob => "binary".into(),
        // Hive 2 has no type for an instant.
        Timestamp(_) | TimestampLtz(_) => "timestamp".into(),
        Array(element) | Vector(element, _) => format!("array<{}>", to_hive(&element.kind)),
        Multiset(element) => format!("map<{},int>", to_hive(&element.kind)),
        Map(key, value) => format!("map<{},{}>", to_hive(&key.kind), to_hive(&value.kind)),
        Row(fields) => {
            let field = |field: &Field| format!("{}:{}", field.name, to_hive(field.kind()));
            format!("struct<{}>", Vec::from_iter(fields.iter().map(field)).join(","))
        }
        Variant => "struct<value:binary,metadata:binary>".into(),
        other => other.to_string().to_lowercase(),
    }
}

pub(super) fn from_hive(text: &str) -> Result<DataType> {
    let text = text.trim();
    let invalid = || Error::unsupported(format!("the Hive type {text} is not supported"));
    let Some((outer, inner)) = text.strip_suffix('>').and_then(|rest| rest.split_once('<')) else {
        return match text {
            "binary" => "BYTES".parse(),
            "timestamp with local time zone" => Ok(DataType::new(TypeKind::TimestampLtz(6))),
            other => other.to_uppercase().parse().map_err(|_| invalid()),
        };
    };
    let mut depth = 0;
    let parts = inner.split(|c| {
        depth += i32::from(matches!(c, '<' | '(')) - i32::from(matches!(c, '>' | ')'));
        c == ',' && depth == 0
    });
    let field = |part: &&str| {
        let (name, kind) = part.split_once(':').ok_or_else(invalid)?;
        Ok(Field::new(name.trim(), from_hive(kind)?))
    };
    Ok(DataType::new(match (outer, &parts.collect::<Vec<_>>()[..]) {
        ("array", [element]) => TypeKind::Array(from_hive(element)?.into()),
        ("map", [key, value]) => TypeKind::Map(from_hive(key)?.into(), from_hive(value)?.into()),
        ("struct", fields) => TypeKind::Row(fields.iter().map(field).collect::<Result<_>>()?),
        _ => return Err(invalid()),
    }))
}
