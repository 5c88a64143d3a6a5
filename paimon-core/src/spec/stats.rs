//! Column statistics as manifests hold them.

use bytes::Bytes;
use serde_json::{Value, json};

use super::avro::{Decoder, Encoder, Shape, nullable, record};
use crate::error::Result;
use crate::predicate::ColumnStats;
use crate::types::{Datum, TypeKind, binary_row};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Stats {
    /// A binary row with one field per column, as is `max`.
    pub min: Bytes,
    pub max: Bytes,
    pub null_counts: Vec<Option<u64>>,
}

impl Stats {
    pub(crate) fn new(columns: &[(ColumnStats, &TypeKind)]) -> Result<Self> {
        Ok(Self {
            min: binary_row::encode(columns.iter().map(|(stats, kind)| (&stats.min, *kind)))?,
            max: binary_row::encode(columns.iter().map(|(stats, kind)| (&stats.max, *kind)))?,
            null_counts: columns.iter().map(|(stats, _)| stats.nulls).collect(),
        })
    }

    /// Bounds that cannot be decoded count as unknown, which costs time but never rows.
    pub(crate) fn column(&self, position: usize, kind: &TypeKind, rows: u64) -> ColumnStats {
        let bound = |row| binary_row::decode_field(row, position, kind).unwrap_or(Datum::Null);
        let nulls = self.null_counts.get(position).copied().flatten();
        ColumnStats { min: bound(&self.min), max: bound(&self.max), nulls, rows }
    }

    pub(super) fn schema(name: &str) -> Value {
        let counts = json!({"type": "array", "items": nullable("long")});
        record(
            name,
            [
                ("_MIN_VALUES", json!("bytes")),
                ("_MAX_VALUES", json!("bytes")),
                ("_NULL_COUNTS", nullable(counts)),
            ],
        )
    }

    pub(super) fn decode(input: &mut Decoder, shape: &Shape) -> Result<Self> {
        let mut stats = Self::default();
        let count = |input: &mut Decoder, shape: &Shape| {
            Ok(input.optional(shape, Decoder::integer::<i64>)?.and_then(|n| n.try_into().ok()))
        };
        input.record(shape, |input, name, shape| {
            match name {
                "_MIN_VALUES" => stats.min = input.bytes(shape)?,
                "_MAX_VALUES" => stats.max = input.bytes(shape)?,
                "_NULL_COUNTS" => {
                    let counts = input.optional(shape, |input, shape| input.array(shape, count))?;
                    stats.null_counts = counts.unwrap_or_default();
                }
                _ => drop(input.skip(shape)?),
            }
            Ok(())
        })?;
        Ok(stats)
    }

    pub(super) fn encode(&self, out: &mut Encoder) {
        out.bytes(&self.min);
        out.bytes(&self.max);
        out.optional(Some(&self.null_counts), |out, counts| {
            out.array(counts, |out, count| out.optional(*count, Encoder::count));
        });
    }
}

/// Bounds of at most `length` characters, or bytes if not text, that still enclose the values.
pub(crate) fn truncate_bounds(
    min: &[u8],
    max: &[u8],
    length: usize,
    is_text: bool,
) -> Option<(Vec<u8>, Vec<u8>)> {
    if min.len() <= length && max.len() <= length {
        return Some((min.to_vec(), max.to_vec()));
    }
    if !is_text {
        let max = raised(max.iter().copied(), length, |byte| byte.checked_add(1))?;
        return Some((min[..length.min(min.len())].to_vec(), max));
    }
    let (min, max) = (str::from_utf8(min).ok()?, str::from_utf8(max).ok()?);
    let max = raised(max.chars(), length, |last| (last..=char::MAX).nth(1))?;
    Some((String::from_iter(min.chars().take(length)).into(), String::from_iter(max).into()))
}

fn raised<T>(
    mut units: impl Iterator<Item = T>,
    length: usize,
    next: impl Fn(T) -> Option<T>,
) -> Option<Vec<T>> {
    let mut kept: Vec<T> = units.by_ref().take(length).collect();
    if units.next().is_none() {
        return Some(kept);
    }
    loop {
        if let Some(last) = next(kept.pop()?) {
            kept.push(last);
            return Some(kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncated_bounds_enclose_the_values() {
        let text = |min: &str, max: &str| truncate_bounds(min.as_bytes(), max.as_bytes(), 2, true);
        assert_eq!(text("湖仓库", "湖仓"), Some(("湖仓".into(), "湖仓".into())));
        assert_eq!(text("abc", "a\u{10FFFF}z"), Some(("ab".into(), "b".into())));
        assert_eq!(text("a", "a\u{D7FF}z"), Some(("a".into(), "a\u{E000}".into())));
        assert_eq!(truncate_bounds(&[0], &[255, 255, 0], 2, false), None);
    }
}
