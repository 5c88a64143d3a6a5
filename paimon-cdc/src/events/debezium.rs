//! Debezium's JSON envelopes and the Kafka Connect schemas in front of them.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use anyhow::{Context, Result, anyhow};
use paimon_core::foreign::{Members, Text, quoted};
use paimon_core::{DataType, TypeKind};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::decode::{Encoding, MICRO, MILLI, NANO};
use super::event::{
    Change, Connector, Declared, Event, NamedTable, Transaction, decimal, number, parse, utf8,
};

/// The outer object or its payload, since a converter without schemas sends the payload alone.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Envelope<'a> {
    #[serde(borrow)]
    schema: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    payload: Option<Option<Box<Envelope<'a>>>>,
    #[serde(borrow)]
    op: Option<Text<'a>>,
    #[serde(borrow)]
    before: Option<Members<'a>>,
    #[serde(borrow)]
    after: Option<Members<'a>>,
    #[serde(borrow, default, deserialize_with = "if_object")]
    source: Source<'a>,
    #[serde(borrow, default, deserialize_with = "if_object")]
    transaction: Membership<'a>,
    /// When the connector made the event.
    #[serde(borrow)]
    ts_us: Option<&'a RawValue>,
    /// Paimon's own addition.
    #[serde(borrow, rename = "pkNames")]
    key: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Membership<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Source<'a> {
    #[serde(borrow)]
    connector: Option<&'a RawValue>,
    #[serde(borrow)]
    db: Option<&'a RawValue>,
    /// Vitess and Cassandra have this for a schema.
    #[serde(borrow, alias = "keyspace")]
    schema: Option<&'a RawValue>,
    #[serde(borrow, alias = "collection")]
    table: Option<&'a RawValue>,
    #[serde(borrow)]
    lsn: Option<&'a RawValue>,
    #[serde(borrow)]
    ts_ms: Option<&'a RawValue>,
}

/// Programs that imitate Debezium may put a mere label there.
fn if_object<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    value: D,
) -> Result<T, D::Error> {
    struct Lenient<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de> + Default> Visitor<'de> for Lenient<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            T::deserialize(MapAccessDeserializer::new(map))
        }

        fn visit_str<E>(self, _: &str) -> Result<Self::Value, E> {
            Ok(T::default())
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(T::default())
        }
    }

    value.deserialize_any(Lenient(PhantomData))
}

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    value: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

/// `known` has the schemas that it is likely to begin with.
pub(super) fn event<'a>(text: &'a [u8], known: &[&'a str]) -> Result<Option<Event<'a>>> {
    let split = known.iter().find_map(|schema| Some((*schema, payload_after(text, schema)?)));
    let parsed = split.and_then(|(schema, payload)| {
        Some((serde_json::from_str(str::from_utf8(payload).ok()?).ok()?, Some(schema)))
    });
    let (envelope, types): (Envelope, _) = match parsed {
        Some(parsed) => parsed,
        None => match parse::<Option<Envelope>>(utf8(text)?)? {
            Some(Envelope { schema, payload: Some(Some(payload)), .. }) => {
                (*payload, schema.map(RawValue::get))
            }
            // A tombstone, which follows a deletion for Kafka's sake.
            None | Some(Envelope { payload: Some(None), op: None, .. }) => return Ok(None),
            Some(envelope) => (envelope, None),
        },
    };
    if envelope.op.is_some() {
        return Ok(changes(envelope, types));
    }
    let payload = split.and_then(|(_, payload)| parse(utf8(payload).ok()?).ok());
    let payload = payload.map_or_else(|| parse(unwrapped(utf8(text)?)?.1), Ok)?;
    let transaction = notice(&payload)?;
    Ok(transaction.map(|_| Event { transaction, types, ..Event::default() }))
}

/// The schema, if there is one, and the payload.
pub(super) fn unwrapped(text: &str) -> Result<(Option<&str>, &str)> {
    Ok(match &parse::<Members>(text)?.0[..] {
        [(first, schema), (second, payload)] if first == "schema" && second == "payload" => {
            (Some(*schema).filter(|schema| *schema != "null"), payload)
        }
        _ => (None, text),
    })
}

/// A message about no row: a transaction's mark, a heartbeat, or a change of a definition.
fn notice<'a>(Members(members): &Members<'a>) -> Result<Option<Transaction<'a>>> {
    let member = |key: &str| members.iter().find(|(name, _)| name == key).map(|(_, json)| *json);
    let is_heartbeat =
        !members.is_empty() && members.iter().all(|(name, _)| name.starts_with("ts_"));
    match (member("status"), member("id"), member("data_collections")) {
        (Some(r#""BEGIN""#), Some(id), Some(_)) => Ok(Some(Transaction::Begins(id))),
        (Some(r#""END""#), Some(id), Some(counts)) => Ok(Some(Transaction::Ends(id, counts))),
        _ if is_heartbeat || member("tableChanges").is_some() => Ok(None),
        _ => Err(anyhow!("it has no `op`, so it is not a Debezium event")),
    }
}

fn payload_after<'a>(line: &'a [u8], schema: &str) -> Option<&'a [u8]> {
    let start = [b"{", &b"\"schema\""[..], b":", schema.as_bytes(), b",", b"\"payload\"", b":"];
    start
        .iter()
        .try_fold(line, |rest, part| rest.trim_ascii_start().strip_prefix(*part))?
        .strip_suffix(b"}")
}

fn changes<'a>(envelope: Envelope<'a>, types: Option<&'a str>) -> Option<Event<'a>> {
    let Envelope { op, before, after, source, transaction, ts_us, key, .. } = envelope;
    let Text(op) = op?;
    let after = || after.context("it has no row in `after`");
    let change = match &*op {
        "c" | "r" => after().map(Change::Insert),
        "u" => after().map(|after| Change::Update(before, after)),
        "d" => before.context("it has no row in `before`").map(Change::Delete),
        "m" => return None,
        "t" => Ok(Change::Truncate),
        other => Err(anyhow!("`op` is {}, and not c, r, u or d", quoted(other))),
    };
    let Source { connector, db, schema, table, lsn, ts_ms } = source;
    Some(Event {
        table: NamedTable([db, schema, table].map(|name| name.map(RawValue::get))),
        connector: match connector.map(|name| name.get().trim_matches('"')) {
            Some("postgresql") => Connector::Postgres,
            Some("mysql" | "mariadb" | "sqlserver") => Connector::LogsWholeRows,
            _ => Connector::Other,
        },
        log_position: number(lsn),
        time: number(ts_ms),
        order: ts_us.map(RawValue::get),
        transaction: transaction.id.map(|id| Transaction::Has(id.get())),
        types,
        key: key.map(RawValue::get),
        changes: change.map(|change| vec![change]),
    })
}

#[derive(Deserialize)]
struct ConnectSchema {
    #[serde(rename = "type")]
    physical: String,
    /// The logical type.
    name: Option<String>,
    field: Option<String>,
    default: Option<Box<RawValue>>,
    parameters: Option<BTreeMap<String, String>>,
    fields: Option<Vec<ConnectSchema>>,
    items: Option<Box<ConnectSchema>>,
}

pub(super) fn columns(schema: &str) -> Result<Vec<Declared>> {
    let parts = parse::<ConnectSchema>(schema).context("its `schema`")?.fields.unwrap_or_default();
    let row =
        parts.into_iter().filter(|part| matches!(part.field.as_deref(), Some("before" | "after")));
    let fields =
        row.filter_map(|row| row.fields).next_back().context("its `schema` has no `after`")?;
    let declare = |field: ConnectSchema| {
        let name = field.field.clone().context("a column of its `schema` has no name")?;
        let (kind, encoding) = column(&field).with_context(|| format!("the schema of `{name}`"))?;
        Ok(Declared { name, kind, encoding, default: field.default.map(|json| json.get().into()) })
    };
    fields.into_iter().map(declare).collect()
}

fn column(schema: &ConnectSchema) -> Result<(TypeKind, Encoding)> {
    let parameter = |key: &str| schema.parameters.as_ref()?.get(key)?.parse::<i16>().ok();
    let logical = schema.name.as_deref().unwrap_or_default();
    let packages = ["org.apache.kafka.connect.data.", "io.debezium.time.", "io.debezium.data."];
    let logical =
        packages.iter().find_map(|package| logical.strip_prefix(package)).unwrap_or_default();
    let plain = match (logical, schema.physical.as_str()) {
        ("Decimal", _) => {
            let scale = parameter("scale").context("it has no scale")?;
            let precision = parameter("connect.decimal.precision")
                .map_or(38, |digits| i32::from(digits) - i32::from(scale.min(0)));
            return Ok((
                decimal(precision.unsigned_abs(), scale.max(0).unsigned_abs().into()),
                Encoding::Decimal(scale),
            ));
        }
        ("VariableScaleDecimal", _) => {
            return Ok((TypeKind::Decimal(18, 0), Encoding::ScaledDecimal));
        }
        ("Date", _) => return Ok((TypeKind::Date, Encoding::Days)),
        ("Timestamp", _) => return Ok((TypeKind::Timestamp(3), Encoding::Instant(MILLI))),
        ("MicroTimestamp", _) => return Ok((TypeKind::Timestamp(6), Encoding::Instant(MICRO))),
        ("NanoTimestamp", _) => return Ok((TypeKind::Timestamp(9), Encoding::Instant(NANO))),
        ("Time", _) => return Ok((TypeKind::Time(3), Encoding::Time(MILLI))),
        ("MicroTime", _) => return Ok((TypeKind::Time(3), Encoding::Time(MICRO))),
        ("NanoTime", _) => return Ok((TypeKind::Time(3), Encoding::Time(NANO))),
        ("Bits", _) => return Ok((TypeKind::BYTES, Encoding::Bits)),
        (_, "bytes") => return Ok((TypeKind::BYTES, Encoding::Base64)),
        (_, "array") => {
            let (kind, encoding) = column(schema.items.as_ref().context("it has no `items`")?)?;
            return Ok((
                TypeKind::Array(Box::new(DataType::new(kind))),
                Encoding::Array(Box::new(encoding)),
            ));
        }
        ("ZonedTimestamp", _) => TypeKind::TimestampLtz(6),
        (_, "boolean") => TypeKind::Boolean,
        (_, "int8") => TypeKind::TinyInt,
        (_, "int16") => TypeKind::SmallInt,
        (_, "int32") => TypeKind::Int,
        (_, "int64") => TypeKind::BigInt,
        (_, "float" | "float32") => TypeKind::Float,
        (_, "double" | "float64") => TypeKind::Double,
        // A struct or a map is kept as its JSON.
        _ => TypeKind::STRING,
    };
    Ok((plain, Encoding::Plain))
}
