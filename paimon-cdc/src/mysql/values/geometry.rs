//! A geometry as the GeoJSON that Java's actions write, with its SRID.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use crate::mysql::bytes::Bytes;

const TYPES: [&str; 7] = [
    "Point",
    "LineString",
    "Polygon",
    "MultiPoint",
    "MultiLineString",
    "MultiPolygon",
    "GeometryCollection",
];

/// The server keeps an SRID, and then well-known binary that is always little-endian.
pub(super) fn text(bytes: &[u8]) -> Result<String> {
    // What a column that takes no nulls holds if it was added to existing rows.
    if bytes.is_empty() {
        return Ok(String::new());
    }
    let mut rest = Bytes(bytes);
    let srid = rest.number(4)?;
    let mut shape = shape(&mut rest, 0)?;
    shape["srid"] = srid.into();
    Ok(shape.to_string())
}

fn shape(rest: &mut Bytes<'_>, depth: u8) -> Result<Value> {
    ensure!(rest.byte()? == 1 && depth < 100, "a geometry is malformed");
    let number = rest.number(4)? as usize;
    let content = match number {
        1 => point(rest)?,
        2 => list(rest, point)?,
        3 => list(rest, |ring| list(ring, point))?,
        4..=6 => list(rest, |part| Ok(shape(part, depth + 1)?["coordinates"].take()))?,
        7 => list(rest, |part| shape(part, depth + 1))?,
        _ => bail!("a geometry has an unknown type"),
    };
    let name = if number == 7 { "geometries" } else { "coordinates" };
    Ok(json!({ name: content, "type": TYPES[number - 1] }))
}

fn list(rest: &mut Bytes<'_>, item: impl Fn(&mut Bytes<'_>) -> Result<Value>) -> Result<Value> {
    (0..rest.number(4)?).map(|_| item(rest)).collect()
}

fn point(rest: &mut Bytes<'_>) -> Result<Value> {
    let mut coordinate = || -> Result<Value> {
        let number = f64::from_bits(rest.number(8)?);
        let whole = number as i64;
        Ok(if whole as f64 == number && whole < i64::MAX { whole.into() } else { number.into() })
    };
    Ok(Value::Array(vec![coordinate()?, coordinate()?]))
}
