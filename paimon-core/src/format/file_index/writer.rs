//! Builds the indexes that a table's `file-index.*` options ask for.

use arrow::array::ArrayRef;

use super::bitmap::{self, Bitmaps};
use super::bloom::{self, Bloom};
use super::bytes::write_count;
use super::{BITMAP, BLOOM_FILTER, MAGIC, VERSION};
use crate::error::{Error, Result};
use crate::options::TableOptions;
use crate::types::{Datum, Field, Schema};

/// For one data file.
pub(crate) struct IndexWriter(Vec<Indexed>);

struct Indexed {
    position: usize,
    field: Field,
    bloom: Option<Bloom>,
    /// With whether it is of version 2.
    bitmaps: Option<(Bitmaps, bool)>,
}

impl IndexWriter {
    /// Fails if the options name a column that cannot have its index.
    pub(crate) fn new(schema: &Schema, options: &TableOptions) -> Result<Self> {
        let (blooms, bitmaps) =
            (options.file_index_bloom_filter_columns(), options.file_index_bitmap_columns());
        for (index, names, can_index) in [
            (BLOOM_FILTER, &blooms, bloom::can_index as fn(&_) -> bool),
            (BITMAP, &bitmaps, bitmap::can_index),
        ] {
            let blame =
                |error: Error| error.within(format_args!("option 'file-index.{index}.columns'"));
            for name in names {
                if name.ends_with(']') && schema.index_of(name).is_err() {
                    return Err(blame(Error::unsupported(
                        "an index of a map's key is not supported",
                    )));
                }
                let kind = schema.fields[schema.index_of(name).map_err(blame)?].kind();
                if !can_index(kind) {
                    return Err(blame(Error::invalid(format!(
                        "`{name}` is {kind}, which has no such index"
                    ))));
                }
            }
        }
        let mut columns = Vec::new();
        for (position, field) in schema.fields.iter().enumerate() {
            let setting = Setting { options, column: &field.name };
            let (mut bloom, mut bitmap) = (None, None);
            if blooms.contains(&field.name) {
                let items = setting.get(BLOOM_FILTER, "items", 1_000_000, |items| *items > 0)?;
                let rate =
                    setting.get(BLOOM_FILTER, "fpp", 0.1, |rate| *rate > 0.0 && *rate < 1.0)?;
                bloom = Some(Bloom::new(items, rate));
            }
            if bitmaps.contains(&field.name) {
                // Java's default is 2, which it reads only from 1.1 on.
                let version =
                    setting.get(BITMAP, "version", 1, |version| matches!(version, 1 | 2))?;
                bitmap = Some((Bitmaps::default(), version == 2));
            }
            if bloom.is_some() || bitmap.is_some() {
                columns.push(Indexed { position, field: field.clone(), bloom, bitmaps: bitmap });
            }
        }
        Ok(Self(columns))
    }

    /// Takes in the next rows. `column` gives the values of a table column.
    pub(crate) fn add(&mut self, column: impl Fn(usize) -> Result<ArrayRef>) -> Result<()> {
        for Indexed { position, field, bloom, bitmaps } in &mut self.0 {
            let array = column(*position)?;
            for value in (0..array.len()).map(|row| Datum::at(&array, row)) {
                if let Some(bloom) = bloom.as_mut().filter(|_| !value.is_null()) {
                    bloom.add(&value, field.kind());
                }
                if let Some((bitmaps, _)) = bitmaps {
                    bitmaps.add(value, field.kind());
                }
            }
        }
        Ok(())
    }

    /// `None` if no index is asked for.
    pub(crate) fn finish(self) -> Result<Option<Vec<u8>>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let (mut columns, mut bodies) = (Vec::new(), Vec::new());
        for Indexed { field, bloom, bitmaps, .. } in self.0 {
            let mut indexes = Vec::new();
            if let Some(bloom) = bloom {
                let start = bodies.len();
                bloom.write(&mut bodies);
                indexes.push((BLOOM_FILTER, start..bodies.len()));
            }
            if let Some((bitmaps, has_blocks)) = bitmaps {
                let start = bodies.len();
                bitmaps.write(field.kind(), has_blocks, &mut bodies)?;
                indexes.push((BITMAP, start..bodies.len()));
            }
            columns.push((field.name, indexes));
        }
        let head = |length: usize| {
            let mut out = [&MAGIC.to_be_bytes()[..], &VERSION.to_be_bytes()].concat();
            write_count(length, &mut out);
            write_count(columns.len(), &mut out);
            for (column, indexes) in &columns {
                write_name(column, &mut out);
                write_count(indexes.len(), &mut out);
                for (index, span) in indexes {
                    write_name(index, &mut out);
                    write_count(length + span.start, &mut out);
                    write_count(span.len(), &mut out);
                }
            }
            write_count(0, &mut out);
            out
        };
        let file = [head(head(0).len()), bodies].concat();
        i32::try_from(file.len())
            .map_err(|_| Error::unsupported("a file's indexes exceed 2 GB"))?;
        Ok(Some(file))
    }
}

/// Java encodes each half of a surrogate pair as if it were a character.
fn write_name(name: &str, out: &mut Vec<u8>) {
    let unit = |unit: u16| match unit {
        1..0x80 => vec![unit as u8],
        ..0x800 => vec![0xC0 | (unit >> 6) as u8, 0x80 | unit as u8 & 0x3F],
        _ => vec![
            0xE0 | (unit >> 12) as u8,
            0x80 | (unit >> 6) as u8 & 0x3F,
            0x80 | unit as u8 & 0x3F,
        ],
    };
    let bytes = Vec::from_iter(name.encode_utf16().flat_map(unit));
    out.extend((bytes.len() as u16).to_be_bytes());
    out.extend(bytes);
}

struct Setting<'a> {
    options: &'a TableOptions,
    column: &'a str,
}

impl Setting<'_> {
    /// An option of this column's index, or else of all indexes of the kind.
    fn get<T: std::str::FromStr>(
        &self,
        index: &str,
        name: &str,
        default: T,
        is_valid: fn(&T) -> bool,
    ) -> Result<T> {
        let keys = [
            format!("file-index.{index}.{}.{name}", self.column),
            format!("file-index.{index}.{name}"),
        ];
        let Some((key, text)) = keys.iter().find_map(|key| self.options.raw().get_key_value(key))
        else {
            return Ok(default);
        };
        let value = text.trim().parse().ok().filter(is_valid);
        value.ok_or_else(|| Error::invalid(format!("option '{key}' cannot be '{text}'")))
    }
}
