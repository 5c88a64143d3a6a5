//! For each value of a column, the rows that have it.
//!
//! A value is followed by the offset of its bitmap, or by `-1 - row` if just one row has it. Version
//! 1 lists the values in its head; version 2 has them in sorted blocks, each with a length too.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use super::bytes::{Input, has_keys, may_pass, passes_null, steps, write_count, write_key};
use crate::error::{Error, Result};
use crate::predicate::Test;
use crate::types::{Datum, TypeKind};

const BLOCK_VALUES: usize = 1024;

pub(super) fn can_index(kind: &TypeKind) -> bool {
    has_keys(kind) && !matches!(kind, TypeKind::Decimal(..))
}

pub(super) fn passing(
    mut input: Input,
    kind: &TypeKind,
    test: &Test,
) -> Result<Option<RoaringBitmap>> {
    let has_blocks = match input.byte()? {
        version @ (1 | 2) if can_index(kind) => version == 2,
        _ => return Ok(None),
    };
    let (_rows, values) = (input.int()?, input.count()?);
    let mut offsets = Vec::new();
    let mut entry = |input: &mut Input, is_wanted: bool| {
        let offset = input.int()?;
        offsets.extend(is_wanted.then_some(offset));
        input.take(if has_blocks { 4 } else { 0 }).map(drop)
    };
    if input.byte()? != 0 {
        entry(&mut input, passes_null(test))?;
    }
    let mut entries = |input: &mut Input, count: usize| {
        (0..count).try_for_each(|_| {
            let key = input.key(kind)?;
            entry(input, may_pass(test, kind, &key, &key))
        })
    };
    if has_blocks {
        let blocks = (0..input.count()?).map(|_| Ok((input.key(kind)?, input.count()?)));
        let (blocks, bitmaps) = (blocks.collect::<Result<Vec<_>>>()?, input.count()?);
        for (index, (first, offset)) in blocks.iter().enumerate() {
            if blocks.get(index + 1).is_none_or(|(next, _)| may_pass(test, kind, first, next)) {
                let mut block = input.from(*offset)?;
                let count = block.count()?;
                entries(&mut block, count)?;
            }
        }
        input = input.from(bitmaps)?;
    } else {
        entries(&mut input, values)?;
    }
    let mut rows = RoaringBitmap::new();
    for offset in offsets {
        match usize::try_from(offset) {
            Ok(offset) => rows |= input.from(offset)?.bitmap()?,
            Err(_) => _ = rows.insert(!offset as u32),
        }
    }
    Ok(Some(rows))
}

#[derive(Default)]
pub(super) struct Bitmaps {
    /// Null comes first.
    by_key: BTreeMap<Datum, RoaringBitmap>,
    rows: u32,
}

impl Bitmaps {
    pub(super) fn add(&mut self, value: Datum, kind: &TypeKind) {
        let key = match value {
            Datum::Int(value) => Datum::Int(value.div_euclid(steps(kind))),
            other => other,
        };
        self.by_key.entry(key).or_default().insert(self.rows);
        self.rows += 1;
    }

    pub(super) fn write(self, kind: &TypeKind, has_blocks: bool, out: &mut Vec<u8>) -> Result<()> {
        let (mut bitmaps, mut entries) = (Vec::new(), Vec::new());
        for (key, mut rows) in self.by_key {
            let (mut entry, start) = (Vec::new(), bitmaps.len());
            write_key(&key, kind, &mut entry);
            match rows.min().filter(|_| rows.len() == 1) {
                Some(only) => entry.extend((!only).to_be_bytes()),
                None => {
                    rows.optimize();
                    rows.serialize_into(&mut bitmaps)
                        .map_err(|e| Error::internal(e.to_string()))?;
                    write_count(start, &mut entry);
                }
            }
            if has_blocks {
                write_count(bitmaps.len() - start, &mut entry);
            }
            entries.push((key, entry));
        }
        let (null, values) = entries.split_at(entries.partition_point(|(key, _)| key.is_null()));
        let joined = |entries: &[(Datum, Vec<u8>)]| {
            Vec::from_iter(entries.iter().flat_map(|(_, entry)| entry.clone()))
        };
        out.push(1 + u8::from(has_blocks));
        write_count(self.rows as usize, out);
        write_count(values.len(), out);
        out.push(null.len() as u8);
        out.extend(joined(null));
        if has_blocks {
            let mut blocks = Vec::new();
            write_count(values.len().div_ceil(BLOCK_VALUES), out);
            for block in values.chunks(BLOCK_VALUES) {
                write_key(&block[0].0, kind, out);
                write_count(blocks.len(), out);
                write_count(block.len(), &mut blocks);
                blocks.extend(joined(block));
            }
            write_count(blocks.len(), out);
            out.extend(blocks);
        } else {
            out.extend(joined(values));
        }
        out.extend(bitmaps);
        Ok(())
    }
}
