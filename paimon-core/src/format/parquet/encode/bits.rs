//! Parquet's bit-level encodings: the RLE and bit-packing hybrid, and delta packing.

use arrow::buffer::NullBuffer;

fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn zigzag(value: i64, out: &mut Vec<u8>) {
    varint((value << 1 ^ value >> 63) as u64, out);
}

/// Packs values of `width` bits, least significant first, and pads them to `padded` values.
fn pack(values: impl Iterator<Item = u64>, width: u32, padded: usize, out: &mut Vec<u8>) {
    let end = out.len() + padded * width as usize / 8;
    let (mut word, mut used) = (0_u64, 0);
    for value in values {
        word |= value << used;
        used += width;
        if used >= 64 {
            out.extend_from_slice(&word.to_le_bytes());
            used -= 64;
            word = value.checked_shr(width - used).unwrap_or(0);
        }
    }
    out.extend_from_slice(&word.to_le_bytes());
    out.resize(end, 0);
}

/// The definition levels of a nullable column that is not nested, which are its validity bits.
pub(super) fn definition_levels(nulls: Option<&NullBuffer>, rows: usize, out: &mut Vec<u8>) {
    let mut levels = Vec::new();
    match nulls.filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => {
            varint((rows.div_ceil(8) as u64) << 1 | 1, &mut levels);
            levels.extend_from_slice(&nulls.inner().sliced()[..rows.div_ceil(8)]);
        }
        None => {
            varint((rows as u64) << 1, &mut levels);
            levels.push(1);
        }
    }
    out.extend_from_slice(&(levels.len() as u32).to_le_bytes());
    out.extend_from_slice(&levels);
}

/// Positions in a dictionary of `entries` values.
pub(super) fn codes(codes: &[u16], entries: usize, out: &mut Vec<u8>) {
    let width = (entries.max(2) - 1).ilog2() + 1;
    out.push(width as u8);
    let Some(first) = codes.first() else { return };
    if codes.iter().all(|code| code == first) {
        varint((codes.len() as u64) << 1, out);
        out.extend_from_slice(&first.to_le_bytes()[..width.div_ceil(8) as usize]);
    } else {
        let groups = codes.len().div_ceil(8);
        varint((groups as u64) << 1 | 1, out);
        pack(codes.iter().map(|code| u64::from(*code)), width, groups * 8, out);
    }
}

/// DELTA_BINARY_PACKED. Differences wrap as the column's type does.
pub(super) fn delta<T: Copy + Into<i64>>(values: &[T], out: &mut Vec<u8>) {
    const BLOCK: usize = 128;
    const MINIBLOCK: usize = 32;
    let spare = 64 - 8 * size_of::<T>();
    for header in [BLOCK, BLOCK / MINIBLOCK, values.len()] {
        varint(header as u64, out);
    }
    zigzag(values.first().map_or(0, |first| (*first).into()), out);
    let difference = |pair: &[T]| pair[1].into().wrapping_sub(pair[0].into()) << spare >> spare;
    let differences: Vec<i64> = values.windows(2).map(difference).collect();
    for block in differences.chunks(BLOCK) {
        let least = block.iter().copied().min().unwrap_or(0);
        zigzag(least, out);
        let widths = out.len();
        out.resize(widths + BLOCK / MINIBLOCK, 0);
        for (index, miniblock) in block.chunks(MINIBLOCK).enumerate() {
            let excess = miniblock.iter().map(|difference| difference.wrapping_sub(least) as u64);
            let width = 64 - excess.clone().fold(0, |all, one| all | one).leading_zeros();
            out[widths + index] = width as u8;
            pack(excess, width, MINIBLOCK, out);
        }
    }
}
