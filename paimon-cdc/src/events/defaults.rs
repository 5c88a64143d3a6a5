//! What an event's schema tells of the rows from before it.

use anyhow::Result;
use paimon_core::TypeKind;
use paimon_core::foreign::Value;
use paimon_files::column_named;

use super::decode::decode;
use super::event::{Format, declared};
use super::placeholders::is_zero;
use super::target::Target;

/// What Debezium gives as the default of a column whose values are generated UUIDs.
const NO_UUID: &str = r#""00000000-0000-0000-0000-000000000000""#;

/// The table's columns that the schema has, each with its default if that is a known value.
pub(crate) fn of(
    format: Format,
    types: &str,
    target: &Target,
) -> Result<Vec<(usize, Option<Value<'static>>)>> {
    let columns = declared(format, types, &target.mappings)?.into_iter().filter_map(|source| {
        let column = column_named(&target.schema, &source.name)?;
        let kind = &target.schema.fields[column].data_type.kind;
        // Debezium gives a function such as `now()` as the zero of its type.
        let is_time = source.encoding.is_fine_time()
            || matches!(
                source.kind,
                TypeKind::Date
                    | TypeKind::Time(_)
                    | TypeKind::Timestamp(_)
                    | TypeKind::TimestampLtz(_)
            );
        let json = source.default.filter(|json| json != NO_UUID && !(is_time && is_zero(json)));
        let value =
            json.and_then(|json| Some(decode(&json, &source.encoding, kind).ok()?.into_owned()));
        Some((column, value.filter(|value| *value != Value::Null)))
    });
    Ok(columns.collect())
}
