//! Canal's flat messages, whose values are all text, and the MySQL types that come with them.

use anyhow::{Context, Result, anyhow};
use paimon_core::TypeKind;
use paimon_core::foreign::{Members, Text, quoted};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::decode::Encoding;
use super::event::{
    Change, Connector, Declared, Event, NamedTable, decimal, number, overlaid, parse, utf8,
};
use crate::sync::TypeMapping;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Message<'a> {
    #[serde(borrow, rename = "type")]
    operation: Option<Text<'a>>,
    is_ddl: Option<bool>,
    #[serde(borrow)]
    database: Option<&'a RawValue>,
    #[serde(borrow)]
    table: Option<&'a RawValue>,
    #[serde(borrow)]
    data: Option<Vec<Members<'a>>>,
    /// For each row of an update, the old values of the columns that changed.
    #[serde(borrow)]
    old: Option<Vec<Option<Members<'a>>>>,
    #[serde(borrow)]
    mysql_type: Option<&'a RawValue>,
    #[serde(borrow)]
    pk_names: Option<&'a RawValue>,
    #[serde(borrow, rename = "es")]
    time: Option<&'a RawValue>,
}

pub(super) fn event(line: &[u8]) -> Result<Option<Event<'_>>> {
    let Message { operation, is_ddl, database, table, data, old, mysql_type, pk_names, time } =
        parse(utf8(line)?)?;
    let Text(operation) = operation.context("it has no `type`, so it is not a Canal message")?;
    let rows = || data.context("it has no rows in `data`").map(Vec::into_iter);
    let changes = match &*operation {
        "TRUNCATE" => Ok(vec![Change::Truncate]),
        // The next row brings the new columns with it.
        _ if is_ddl == Some(true) => return Ok(None),
        "QUERY" | "TIDB_WATERMARK" => return Ok(None),
        "INSERT" | "INIT" => rows().map(|rows| rows.map(Change::Insert).collect()),
        "DELETE" => rows().map(|rows| rows.map(Change::Delete).collect()),
        "UPDATE" => {
            let mut old = old.into_iter().flatten();
            let update =
                |row| Change::Update(old.next().flatten().map(|old| overlaid(&row, old)), row);
            rows().map(|rows| rows.map(update).collect())
        }
        other => Err(anyhow!("`type` is {}, and not INSERT, UPDATE or DELETE", quoted(other))),
    };
    Ok(Some(Event {
        table: NamedTable([database, None, table].map(|name| name.map(RawValue::get))),
        connector: Connector::LogsWholeRows,
        time: number(time),
        types: mysql_type.map(RawValue::get),
        key: pk_names.map(RawValue::get),
        changes,
        ..Event::default()
    }))
}

pub(super) fn columns(types: &str, mappings: &[TypeMapping]) -> Result<Vec<Declared>> {
    let declare = |(name, json): (std::borrow::Cow<str>, _)| {
        let (kind, encoding) =
            column(&Text::of(json).context("`mysqlType` must hold text")?, mappings);
        Ok(Declared { name: name.into(), kind, encoding, default: None })
    };
    parse::<Members>(types)?.0.into_iter().map(declare).collect()
}

fn column(declaration: &str, mappings: &[TypeMapping]) -> (TypeKind, Encoding) {
    let lower = declaration.to_ascii_lowercase();
    let name = lower.split(['(', ' ']).next().unwrap_or_default();
    let inside = declaration
        .split_once('(')
        .and_then(|(_, rest)| rest.rsplit_once(')'))
        .map_or("", |parts| parts.0);
    let size = |index: usize| inside.split(',').nth(index)?.trim().parse::<u32>().ok();
    let is_unsigned = lower.contains("unsigned");
    let integer = |signed, unsigned| if is_unsigned { unsigned } else { signed };
    let plain = match name {
        "enum" => return (TypeKind::STRING, Encoding::Enum(labels(inside))),
        "set" => return (TypeKind::STRING, Encoding::Set(labels(inside))),
        "date" => return (TypeKind::Date, Encoding::MySqlDate),
        "datetime" | "timestamp" => {
            return (TypeKind::Timestamp(size(0).unwrap_or(0).min(6) as u8), Encoding::MySqlDate);
        }
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "geometry"
        | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
        | "multipolygon" | "geometrycollection" | "geomcollection" => {
            return (TypeKind::BYTES, Encoding::Latin1);
        }
        "longtext" if mappings.contains(&TypeMapping::LongtextToBytes) => {
            return (TypeKind::BYTES, Encoding::Utf8);
        }
        "bigint" | "serial" if mappings.contains(&TypeMapping::BigintUnsignedToBigint) => {
            TypeKind::BigInt
        }
        "bool" | "boolean" => TypeKind::Boolean,
        "bit" if size(0).is_none_or(|bits| bits == 1) => TypeKind::Boolean,
        "tinyint" => integer(TypeKind::TinyInt, TypeKind::SmallInt),
        "smallint" => integer(TypeKind::SmallInt, TypeKind::Int),
        "mediumint" | "year" => TypeKind::Int,
        "int" | "integer" => integer(TypeKind::Int, TypeKind::BigInt),
        "bigint" => integer(TypeKind::BigInt, TypeKind::Decimal(20, 0)),
        "bit" | "serial" => TypeKind::Decimal(20, 0),
        "float" => TypeKind::Float,
        "double" | "real" => TypeKind::Double,
        "decimal" | "numeric" | "fixed" => decimal(size(0).unwrap_or(10), size(1).unwrap_or(0)),
        "time" if size(0) > Some(3) => return (TypeKind::Time(3), Encoding::FineTime),
        "time" => TypeKind::Time(size(0).unwrap_or(0) as u8),
        "char" | "varchar" => {
            size(0).filter(|length| *length > 0).map_or(TypeKind::STRING, TypeKind::VarChar)
        }
        _ => TypeKind::STRING,
    };
    (plain, Encoding::Plain)
}

/// From `'a','it''s'`.
fn labels(list: &str) -> Vec<String> {
    let mut labels: Vec<String> = Vec::new();
    let mut pieces = list.split('\'');
    while let (Some(between), Some(piece)) = (pieces.next(), pieces.next()) {
        match labels.last_mut().filter(|_| between.is_empty()) {
            Some(label) => *label += &format!("'{piece}"),
            None => labels.push(piece.to_owned()),
        }
    }
    labels
}
