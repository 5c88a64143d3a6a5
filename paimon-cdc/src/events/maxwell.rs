//! Maxwell's rows, which come without types.

use anyhow::{Context, Result, anyhow};
use paimon_core::foreign::{Members, Text, quoted};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::event::{
    Change, Connector, Event, NamedTable, Transaction, number, overlaid, parse, utf8,
};

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Message<'a> {
    #[serde(borrow, rename = "type")]
    operation: Option<Text<'a>>,
    #[serde(borrow)]
    database: Option<&'a RawValue>,
    #[serde(borrow)]
    table: Option<&'a RawValue>,
    #[serde(borrow)]
    data: Option<Members<'a>>,
    /// The old values of the columns that an update changed.
    #[serde(borrow)]
    old: Option<Members<'a>>,
    /// In seconds.
    #[serde(borrow)]
    ts: Option<&'a RawValue>,
    #[serde(borrow)]
    xid: Option<&'a RawValue>,
    commit: Option<bool>,
    #[serde(borrow)]
    primary_key_columns: Option<&'a RawValue>,
}

pub(super) fn event(text: &[u8]) -> Result<Option<Event<'_>>> {
    let Message { operation, database, table, data, old, ts, xid, commit, primary_key_columns } =
        parse(utf8(text)?)?;
    let Text(operation) = operation.context("it has no `type`, so it is not a row of Maxwell")?;
    let row = || data.context("it has no row in `data`");
    let change = match &*operation {
        "insert" | "bootstrap-insert" => row().map(Change::Insert),
        "update" => row().map(|row| Change::Update(old.map(|old| overlaid(&row, old)), row)),
        "delete" => row().map(Change::Delete),
        "bootstrap-start" | "bootstrap-complete" => return Ok(None),
        // The next row brings the new columns with it.
        ddl if ddl.starts_with("table-") || ddl.starts_with("database-") => return Ok(None),
        other => Err(anyhow!("`type` is {}, and not insert, update or delete", quoted(other))),
    };
    let (xid, is_last) = (xid.map(RawValue::get), commit == Some(true));
    Ok(Some(Event {
        table: NamedTable([database, None, table].map(|name| name.map(RawValue::get))),
        connector: Connector::LogsWholeRows,
        time: number::<i64>(ts).and_then(|seconds| seconds.checked_mul(1000)),
        order: xid,
        transaction: xid.map(|id| Transaction::Row { id, is_last }),
        key: primary_key_columns.map(RawValue::get),
        changes: change.map(|change| vec![change]),
        ..Event::default()
    }))
}
