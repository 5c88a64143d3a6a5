//! Indexes that keep, for each bit of a number, the rows in which it is set.
//!
//! In `bsi` the number is the value's magnitude. In `range-bitmap` it is the value's rank.

use roaring::RoaringBitmap;

use super::bytes::{Input, has_keys, may_pass, passes_null};
use crate::error::{Error, Result};
use crate::predicate::Test;
use crate::types::{Datum, TypeKind};

const VERSION: u8 = 1;
/// Splitting further would cost more than reading the rows.
const MOST_SPLITS: usize = 4096;

struct Search<'a> {
    /// From the lowest bit.
    slices: &'a [RoaringBitmap],
    /// Whether a row with a number from the first to the second may pass.
    may_pass: &'a dyn Fn(u64, u64) -> bool,
    splits: usize,
}

impl Search<'_> {
    fn run(
        slices: &[RoaringBitmap],
        rows: RoaringBitmap,
        may_pass: &dyn Fn(u64, u64) -> bool,
    ) -> Result<RoaringBitmap> {
        if slices.len() > 64 {
            return Err(Error::corrupt("an index has more than 64 bits for a number"));
        }
        Ok(Search { slices, may_pass, splits: 0 }.among(rows, 0, slices.len()))
    }

    /// All of `rows` have a number that differs from `low` in its lowest `bits` alone.
    fn among(&mut self, rows: RoaringBitmap, low: u64, bits: usize) -> RoaringBitmap {
        let high = low | ((1_u128 << bits) - 1) as u64;
        if rows.is_empty() || !(self.may_pass)(low, high) {
            return RoaringBitmap::new();
        }
        // What lies between two numbers that pass mostly does too.
        let ends_pass = (self.may_pass)(low, low) && (self.may_pass)(high, high);
        if bits == 0 || ends_pass || self.splits >= MOST_SPLITS {
            return rows;
        }
        self.splits += 1;
        let set = &rows & &self.slices[bits - 1];
        self.among(rows - &set, low, bits - 1) | self.among(set, low | 1 << (bits - 1), bits - 1)
    }
}

pub(super) fn passing_numbers(
    mut input: Input,
    kind: &TypeKind,
    test: &Test,
    mut nulls: RoaringBitmap,
) -> Result<Option<RoaringBitmap>> {
    let is_whole = has_keys(kind) && !kind.is_float() && !kind.is_text();
    if input.byte()? != VERSION || !is_whole || matches!(kind, TypeKind::Decimal(19.., _)) {
        return Ok(None);
    }
    input.int()?;
    let mut passing = RoaringBitmap::new();
    for sign in [1, -1] {
        if input.byte()? == 0 {
            continue;
        }
        let (_version, least, _greatest, rows) =
            (input.byte()?, input.long()?, input.long()?, input.bitmap()?);
        let slices = (0..input.count()?).map(|_| input.bitmap()).collect::<Result<Vec<_>>>()?;
        nulls -= &rows;
        passing |= Search::run(&slices, rows, &|low, high| {
            let mut ends =
                [low, high].map(|n| Datum::Int(sign * (i128::from(least) + i128::from(n))));
            ends.sort();
            may_pass(test, kind, &ends[0], &ends[1])
        })?;
    }
    Ok(Some(if passes_null(test) { nulls } else { passing }))
}

pub(super) fn passing_codes(
    mut input: Input,
    kind: &TypeKind,
    test: &Test,
    all: RoaringBitmap,
) -> Result<Option<RoaringBitmap>> {
    let mut head = input.part()?;
    if head.byte()? != VERSION || !has_keys(kind) {
        return Ok(None);
    }
    let (_rows, distinct) = (head.int()?, head.count()?);
    if distinct == 0 {
        return Ok(Some(if passes_null(test) { all } else { RoaringBitmap::new() }));
    }
    let (_least, _greatest, length) = (head.key(kind)?, head.key(kind)?, head.count()?);
    let keys = dictionary(Input(input.take(length)?), kind)?;
    if keys.len() != distinct {
        return Err(Error::corrupt("an index lacks some of its values"));
    }

    let mut head = input.part()?;
    let (_version, bits, length, _) = (head.byte()?, head.byte()?, head.count()?, head.int()?);
    let rows = Input(input.take(length)?).bitmap()?;
    if passes_null(test) {
        return Ok(Some(all - rows));
    }
    let slice = |_| {
        let (offset, _length) = (head.count()?, head.int()?);
        input.from(offset)?.bitmap()
    };
    let slices = (0..bits).map(slice).collect::<Result<Vec<_>>>()?;
    let key = |rank: u64| &keys[rank.min(distinct as u64 - 1) as usize];
    Search::run(&slices, rows, &|low, high| may_pass(test, kind, key(low), key(high))).map(Some)
}

/// The values in order. They come in chunks, each with its first value in a head of its own.
fn dictionary(mut input: Input, kind: &TypeKind) -> Result<Vec<Datum>> {
    let mut head = input.part()?;
    let (_version, chunks, offsets, length) =
        (head.byte()?, head.count()?, head.count()?, head.count()?);
    input.take(offsets)?;
    let (mut heads, mut keys) = (Input(input.take(length)?), Vec::new());
    for _ in 0..chunks {
        let (_version, first, _rank) = (heads.byte()?, heads.key(kind)?, heads.int()?);
        let (offset, count, length, _) =
            (heads.count()?, heads.count()?, heads.count()?, heads.int()?);
        // Text has a table of offsets before its values.
        let mut values = input.from(offset)?.from(if kind.is_text() { length } else { 0 })?;
        keys.push(first);
        for _ in 0..count {
            keys.push(values.key(kind)?);
        }
        if keys.len() > heads.0.len() + input.0.len() + chunks {
            return Err(Error::corrupt("an index has more values than bytes"));
        }
    }
    Ok(keys)
}
