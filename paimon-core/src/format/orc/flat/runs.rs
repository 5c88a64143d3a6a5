//! ORC's run-length encodings: of bits, and version 2 of that of integers.

use arrow::buffer::BooleanBuffer;

use super::Stream;
use crate::error::Result;

/// 512 values of 64 bits, with a header and patches.
const LONGEST_RUN_BYTES: usize = 4608;

pub(super) fn bits(mut stream: Stream, count: usize) -> Result<BooleanBuffer> {
    let mut bytes = Vec::new();
    while bytes.len() < count.div_ceil(8) {
        stream.parse(LONGEST_RUN_BYTES, |input| {
            match byte(input)? {
                repeats @ ..128 => {
                    bytes.resize(bytes.len() + repeats + 3, (byte(input)? as u8).reverse_bits())
                }
                negated => {
                    bytes.extend(input.split_off(..256 - negated)?.iter().map(|b| b.reverse_bits()))
                }
            }
            Some(())
        })?;
    }
    Ok(BooleanBuffer::new(bytes.into(), 0, count))
}

pub(super) struct Integers {
    stream: Stream,
    is_signed: bool,
    /// The rest of the last run.
    spare: Vec<i64>,
}

impl Integers {
    pub(super) fn new(stream: Stream, is_signed: bool) -> Self {
        Self { stream, is_signed, spare: Vec::new() }
    }

    pub(super) fn take(&mut self, count: usize) -> Result<Vec<i64>> {
        let mut values = Vec::with_capacity(count.min(1 << 16) + 512);
        values.append(&mut self.spare);
        while values.len() < count {
            self.stream
                .parse(LONGEST_RUN_BYTES, |input| run(input, self.is_signed, &mut values))?;
        }
        self.spare.extend(values.drain(count..));
        Ok(values)
    }
}

/// The sum of a stream of lengths, in either version of the encoding.
pub(in crate::format::orc) fn total_length(
    mut stream: Stream,
    is_first_version: bool,
) -> Result<u64> {
    let (mut total, mut lengths) = (0_u64, Vec::new());
    while !stream.has_ended()? {
        stream.parse(LONGEST_RUN_BYTES, |input| match is_first_version {
            true => first_version_run(input, &mut lengths),
            false => run(input, false, &mut lengths),
        })?;
        total = lengths.drain(..).fold(total, |sum, length| sum.saturating_add(length as u64));
    }
    Ok(total)
}

fn first_version_run(input: &mut &[u8], out: &mut Vec<i64>) -> Option<()> {
    match byte(input)? {
        repeats @ ..128 => {
            let (step, first) = (i64::from(byte(input)? as i8), varint(input)?);
            out.extend((0..repeats as i64 + 3).map(|steps| first.wrapping_add(steps * step)));
        }
        negated => {
            for _ in negated..256 {
                out.push(varint(input)?);
            }
        }
    }
    Some(())
}

fn run(input: &mut &[u8], is_signed: bool, out: &mut Vec<i64>) -> Option<()> {
    let signed = |value: i64| if is_signed { unzigzag(value) } else { value };
    let (header, start) = (byte(input)?, out.len());
    if header >> 6 == 0 {
        let value = big_endian(input, (header >> 3) + 1)?;
        out.resize(start + header % 8 + 3, signed(value));
        return Some(());
    }
    let (code, count) = (header >> 1 & 31, ((header & 1) << 8 | byte(input)?) + 1);
    match header >> 6 {
        1 => {
            unpack(input, width(code), count, out)?;
            out[start..].iter_mut().for_each(|value| *value = signed(*value));
        }
        2 => patched(input, width(code), count, out)?,
        _ => {
            let (mut value, step) = (signed(varint(input)?), unzigzag(varint(input)?));
            // The first difference has the sign of all, and without a width it is every one.
            out.push(0);
            out.resize(start + if code == 0 { count } else { count.min(2) }, step.wrapping_abs());
            if code > 0 {
                unpack(input, width(code), count.saturating_sub(2), out)?;
            }
            for slot in &mut out[start..] {
                value =
                    if step < 0 { value.wrapping_sub(*slot) } else { value.wrapping_add(*slot) };
                *slot = value;
            }
        }
    }
    Some(())
}

/// Distances from a base, of which a few have their high bits in a list.
fn patched(input: &mut &[u8], low_bits: usize, count: usize, out: &mut Vec<i64>) -> Option<()> {
    let (sizes, list) = (byte(input)?, byte(input)?);
    let (base_bytes, high_bits, gap_bits) = ((sizes >> 5) + 1, width(sizes & 31), (list >> 5) + 1);
    let (base, sign) = (big_endian(input, base_bytes)?, 1 << (base_bytes * 8 - 1));
    let base = if base & sign == 0 { base } else { -(base & !sign) };
    let (start, mut patches) = (out.len(), Vec::new());
    unpack(input, low_bits, count, out)?;
    let patch_bits = (0..32).map(width).find(|bits| *bits >= high_bits + gap_bits)?;
    unpack(input, patch_bits, list & 31, &mut patches)?;
    let mut at = start;
    for patch in patches {
        at = at.checked_add((patch as u64 >> high_bits) as usize)?;
        *out.get_mut(at)? |=
            (patch & (u64::MAX >> (64 - high_bits)) as i64).checked_shl(low_bits as u32)?;
    }
    out[start..].iter_mut().for_each(|value| *value = value.wrapping_add(base));
    Some(())
}

fn width(code: usize) -> usize {
    code.checked_sub(24).map_or(code + 1, |wide| [26, 28, 30, 32, 40, 48, 56, 64][wide])
}

/// Values of `bits` each, most significant first. No width spans more than eight bytes.
fn unpack(input: &mut &[u8], bits: usize, count: usize, out: &mut Vec<i64>) -> Option<()> {
    let all = *input;
    input.split_off(..(count * bits).div_ceil(8))?;
    let value = |index: usize| {
        let rest = &all[index * bits / 8..];
        let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
        let word = u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
        (word << (index * bits % 8) >> (64 - bits)) as i64
    };
    out.extend((0..count).map(value));
    Some(())
}

fn big_endian(input: &mut &[u8], bytes: usize) -> Option<i64> {
    Some(input.split_off(..bytes)?.iter().fold(0, |high, byte| high << 8 | i64::from(*byte)))
}

fn varint(input: &mut &[u8]) -> Option<i64> {
    prost::encoding::decode_varint(input).ok().map(|value| value as i64)
}

fn unzigzag(value: i64) -> i64 {
    (value as u64 >> 1) as i64 ^ -(value & 1)
}

fn byte(input: &mut &[u8]) -> Option<usize> {
    input.split_off_first().map(|byte| (*byte).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(bytes: &'static [u8], count: usize) -> Result<Vec<i64>> {
        Integers::new(Stream::new(bytes.into(), None), false).take(count)
    }

    #[test]
    fn the_examples_of_orcs_specification_decode() {
        assert_eq!(decoded(b"\x0a\x27\x10", 5).unwrap(), [10_000; 5]);
        let direct = b"\x5e\x03\x5c\xa1\xab\x1e\xde\xad\xbe\xef";
        assert_eq!(decoded(direct, 4).unwrap(), [23_713, 43_806, 57_005, 48_879]);
        let delta = b"\xc6\x09\x02\x02\x22\x42\x42\x46";
        assert_eq!(decoded(delta, 10).unwrap(), [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]);
        let patched = b"\x8e\x13\x2b\x21\x07\xd0\x1e\x00\x14\x70\x28\x32\x3c\x46\x50\x5a\x64\x6e\
                        \x78\x82\x8c\x96\xa0\xaa\xb4\xbe\xfc\xe8";
        let expected = [2030, 2000, 2020, 1_000_000].into_iter().chain((2040..=2190).step_by(10));
        assert_eq!(decoded(patched, 20).unwrap(), Vec::from_iter(expected));
        assert!(decoded(&direct[..9], 4).is_err());
    }
}
