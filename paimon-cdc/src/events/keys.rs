//! The keys of Kafka's records, which name a table's primary key and stand for a deleted row.

use paimon_core::foreign::Members;
use serde_json::json;

use super::debezium::unwrapped;
use super::event::{Format, parse};
use crate::sync::SourceName;

/// Debezium adds such a field when it sends several tables to one topic.
const ROUTER_FIELD: &str = "__dbz__";

/// `None` if the key does not tell.
pub(crate) fn columns(format: Format, key: &[u8]) -> Option<Vec<String>> {
    let key = str::from_utf8(key).ok()?;
    let names =
        |object| Some(parse::<Members>(object).ok()?.0.into_iter().map(|it| it.0.into_owned()));
    match format {
        Format::DebeziumJson if unwrapped(key).is_ok_and(|key| key.1 == "null") => Some(Vec::new()),
        Format::DebeziumJson => {
            let names = names(unwrapped(key).ok()?.1)?;
            Some(names.filter(|name| !name.starts_with(ROUTER_FIELD)).collect())
        }
        // `["shop","orders",[{"id":1}]]`
        Format::MaxwellJson if key.starts_with('[') => {
            let (_, _, parts): (String, String, Vec<Members>) = parse(key).ok()?;
            let names = parts.into_iter().flat_map(|part| part.0).map(|it| it.0.into_owned());
            Some(names.filter(|name| name != "_uuid").collect())
        }
        // `{"database":"shop","table":"orders","pk.id":1}`
        Format::MaxwellJson => {
            Some(names(key)?.filter_map(|name| Some(name.strip_prefix("pk.")?.into())).collect())
        }
        Format::CanalJson => None,
    }
}

/// Debezium's event for the delete of this key. `schema` is the key's, unless it has it within.
pub(crate) fn deletion(key: &[u8], schema: Option<&str>, table: &SourceName) -> Option<String> {
    let (own, row) = unwrapped(str::from_utf8(key).ok()?).ok()?;
    let source = json!({"db": table.database, "schema": table.schema, "table": table.table});
    let payload = format!(r#"{{"op":"d","before":{row},"source":{source}}}"#);
    let event = match own.or(schema).and_then(|schema| schema.strip_prefix('{')) {
        Some(fields) => format!(
            r#"{{"schema":{{"type":"struct","fields":[{{"field":"before",{fields}]}},"payload":{payload}}}"#
        ),
        None => payload,
    };
    (!row.contains(ROUTER_FIELD)).then_some(event)
}
