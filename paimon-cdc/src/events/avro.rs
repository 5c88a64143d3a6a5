//! Rewrites Avro as the JSON that Kafka Connect would have sent, so that one reader serves both.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use super::varint;

/// Named types can multiply, and an array can count values that take no bytes.
const MOST_TYPES: usize = 200_000;
const LONGEST_JSON: usize = 256 << 20;

pub(crate) struct AvroSchema {
    shape: Shape,
    /// The same schema in Kafka Connect's JSON.
    pub connect: Arc<str>,
}

/// How a value is laid out.
#[derive(Clone)]
enum Shape {
    Null,
    Boolean,
    Integer,
    Float,
    Double,
    Text,
    Bytes,
    Fixed(usize),
    /// Each label as JSON.
    Enum(Vec<String>),
    Array(Box<Shape>),
    Map(Box<Shape>),
    Union(Vec<Shape>),
    /// Each name as JSON, with its colon.
    Record(Vec<(String, Shape)>),
}

impl AvroSchema {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let schema = serde_json::from_str(text).context("it is not JSON")?;
        let (shape, connect) = Names::default().resolve(&schema, "")?;
        Ok(Self { shape, connect: Value::Object(connect).to_string().into() })
    }

    pub(crate) fn write_json(&self, mut datum: &[u8], json: &mut Vec<u8>) -> Result<()> {
        let written = self.shape.write(&mut datum, json).filter(|()| datum.is_empty());
        written.context("it does not match its Avro schema")
    }
}

type Resolved = (Shape, Map<String, Value>);

#[derive(Default)]
struct Names {
    /// With the number of types in each.
    known: HashMap<String, (Resolved, usize)>,
    types: usize,
}

impl Names {
    fn resolve(&mut self, schema: &Value, space: &str) -> Result<Resolved> {
        let before = self.types;
        self.types += 1;
        ensure!(self.types <= MOST_TYPES, "it is too large");
        if let Value::Array(branches) = schema {
            return self.union(branches, space);
        }
        let Some(kind) = schema.as_str().or(schema["type"].as_str()) else {
            return self.resolve(schema.get("type").context("a type has no `type`")?, space);
        };
        let name = schema["name"]
            .as_str()
            .map(|name| qualified(name, schema["namespace"].as_str().unwrap_or(space)));
        let mut connect = Map::new();
        let (shape, physical) = match kind {
            "null" => (Shape::Null, "string"),
            "boolean" => (Shape::Boolean, kind),
            "int" => (Shape::Integer, schema["connect.type"].as_str().unwrap_or("int32")),
            "long" => (Shape::Integer, "int64"),
            "float" => (Shape::Float, kind),
            "double" => (Shape::Double, kind),
            "string" => (Shape::Text, kind),
            "bytes" => (Shape::Bytes, kind),
            "fixed" => (Shape::Fixed(schema["size"].as_u64().unwrap_or(0) as usize), "bytes"),
            "enum" => {
                let labels = schema["symbols"].as_array().into_iter().flatten();
                (Shape::Enum(labels.map(Value::to_string).collect()), "string")
            }
            "array" => {
                let (item, items) = self.resolve(&schema["items"], space)?;
                connect.insert("items".into(), items.into());
                (Shape::Array(Box::new(item)), kind)
            }
            "map" => (Shape::Map(Box::new(self.resolve(&schema["values"], space)?.0)), kind),
            "record" => {
                let space = name.as_deref().and_then(|name| name.rsplit_once('.'));
                let (mut shapes, mut fields) = (Vec::new(), Vec::new());
                for field in schema["fields"].as_array().into_iter().flatten() {
                    let (shape, mut own) =
                        self.resolve(&field["type"], space.map_or("", |it| it.0))?;
                    own.insert("field".into(), field["name"].clone());
                    shapes.push((format!("{}:", field["name"]), shape));
                    fields.push(own);
                }
                connect.insert("fields".into(), fields.into());
                (Shape::Record(shapes), "struct")
            }
            other => {
                let found = self.known.get(&qualified(other, space)).or(self.known.get(other));
                let Some((resolved, types)) = found else {
                    bail!("the type {other} contains itself, or is defined in another schema");
                };
                self.types += types;
                return Ok(resolved.clone());
            }
        };
        connect.insert("type".into(), physical.into());
        describe(schema, &shape, &mut connect);
        if let Some(name) = name {
            self.known.insert(name, ((shape.clone(), connect.clone()), self.types - before));
        }
        Ok((shape, connect))
    }

    fn union(&mut self, branches: &[Value], space: &str) -> Result<Resolved> {
        let all = branches.iter().map(|branch| self.resolve(branch, space));
        let (shapes, schemas): (Vec<_>, Vec<_>) = all.collect::<Result<_>>()?;
        let mut values = shapes.iter().zip(schemas).filter(|it| !matches!(it.0, Shape::Null));
        let mut connect = match (values.next(), values.next()) {
            (Some((_, only)), None) => only,
            _ => Map::from_iter([("type".into(), "string".into())]),
        };
        connect.insert("optional".into(), true.into());
        Ok((Shape::Union(shapes), connect))
    }
}

fn qualified(name: &str, space: &str) -> String {
    if name.contains('.') || space.is_empty() { name.into() } else { format!("{space}.{name}") }
}

/// Adds the logical type and the default, from Connect's annotations or else from Avro's own.
fn describe(schema: &Value, shape: &Shape, connect: &mut Map<String, Value>) {
    let mut parameters = schema.get("connect.parameters").cloned();
    let logical = match schema["logicalType"].as_str().unwrap_or_default() {
        "decimal" => {
            let digits = |key: &str| schema[key].as_u64().unwrap_or(0).to_string();
            let own =
                json!({"scale": digits("scale"), "connect.decimal.precision": digits("precision")});
            parameters.get_or_insert(own);
            Some("org.apache.kafka.connect.data.Decimal")
        }
        "date" => Some("io.debezium.time.Date"),
        "time-millis" => Some("io.debezium.time.Time"),
        "time-micros" => Some("io.debezium.time.MicroTime"),
        "timestamp-millis" | "local-timestamp-millis" => Some("io.debezium.time.Timestamp"),
        "timestamp-micros" | "local-timestamp-micros" => Some("io.debezium.time.MicroTimestamp"),
        "timestamp-nanos" | "local-timestamp-nanos" => Some("io.debezium.time.NanoTimestamp"),
        _ => None,
    };
    let default = schema.get("connect.default").map(|default| match (shape, default) {
        // Avro writes each byte as the character of its number.
        (Shape::Bytes, Value::String(text)) => {
            STANDARD.encode(Vec::from_iter(text.chars().map(|c| c as u8))).into()
        }
        _ => default.clone(),
    });
    let name = schema["connect.name"].as_str().or(logical).map(Value::from);
    let entries = [("name", name), ("parameters", parameters), ("default", default)];
    connect.extend(entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))));
}

impl Shape {
    fn write(&self, datum: &mut &[u8], json: &mut Vec<u8>) -> Option<()> {
        let choice = |datum: &mut &[u8]| usize::try_from(varint::signed(datum)?).ok();
        match self {
            Self::Null => json.extend(b"null"),
            Self::Boolean => write!(json, "{}", *datum.split_off_first()? != 0).ok()?,
            Self::Integer => serde_json::to_writer(json, &varint::signed(datum)?).ok()?,
            Self::Float => {
                let value = f32::from_le_bytes(datum.split_off(..4)?.try_into().ok()?);
                float(value, value.into(), json)?;
            }
            Self::Double => {
                let value = f64::from_le_bytes(datum.split_off(..8)?.try_into().ok()?);
                float(value, value, json)?;
            }
            Self::Text => {
                serde_json::to_writer(json, str::from_utf8(varint::sized(datum)??).ok()?).ok()?;
            }
            Self::Bytes => write!(json, "\"{}\"", STANDARD.encode(varint::sized(datum)??)).ok()?,
            Self::Fixed(size) => {
                write!(json, "\"{}\"", STANDARD.encode(datum.split_off(..*size)?)).ok()?;
            }
            Self::Enum(labels) => json.extend(labels.get(choice(datum)?)?.as_bytes()),
            Self::Union(branches) => branches.get(choice(datum)?)?.write(datum, json)?,
            Self::Array(item) => {
                blocks(datum, json, *b"[]", |datum, json| item.write(datum, json))?
            }
            Self::Map(value) => blocks(datum, json, *b"{}", |datum, json| {
                Self::Text.write(datum, json)?;
                json.push(b':');
                value.write(datum, json)
            })?,
            Self::Record(fields) => {
                json.push(b'{');
                for (name, shape) in fields {
                    json.extend(name.as_bytes());
                    shape.write(datum, json)?;
                    json.push(b',');
                }
                close(json, b'}');
            }
        }
        Some(())
    }
}

fn float(value: impl serde::Serialize, wide: f64, json: &mut Vec<u8>) -> Option<()> {
    match wide {
        f64::INFINITY => serde_json::to_writer(json, "Infinity"),
        f64::NEG_INFINITY => serde_json::to_writer(json, "-Infinity"),
        _ if wide.is_nan() => serde_json::to_writer(json, "NaN"),
        _ => serde_json::to_writer(json, &value),
    }
    .ok()
}

fn blocks(
    datum: &mut &[u8],
    json: &mut Vec<u8>,
    [opening, closing]: [u8; 2],
    item: impl Fn(&mut &[u8], &mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    json.push(opening);
    loop {
        let count = varint::signed(datum)?;
        if count == 0 {
            close(json, closing);
            return Some(());
        }
        if count < 0 {
            let _size = varint::signed(datum)?;
        }
        for _ in 0..count.unsigned_abs() {
            item(datum, json).filter(|()| json.len() <= LONGEST_JSON)?;
            json.push(b',');
        }
    }
}

fn close(json: &mut Vec<u8>, closing: u8) {
    json.pop_if(|last| *last == b',');
    json.push(closing);
}
