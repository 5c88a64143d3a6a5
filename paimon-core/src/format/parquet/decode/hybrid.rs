//! Parquet's mixture of runs and packed bits, which holds levels and positions in a dictionary.

/// `None` if the bytes end before `count` values.
pub(super) fn decode(mut bytes: &[u8], width: usize, count: usize) -> Option<Vec<u32>> {
    if width == 0 {
        return Some(vec![0; count]);
    }
    let mut values = Vec::with_capacity(count + 8);
    while values.len() < count {
        let (header, left) = (varint(&mut bytes)?, count - values.len());
        if header & 1 == 0 {
            let value = little_endian(bytes.split_off(..width.div_ceil(8))?);
            values.resize(values.len() + left.min(header >> 1), value);
            continue;
        }
        let groups = (header >> 1).min(left.div_ceil(8));
        // Some writers leave out the padding of the last group.
        if bytes.len() < (left.min(groups * 8) * width).div_ceil(8) {
            return None;
        }
        let start = values.len();
        values.resize(start + groups * 8, 0);
        unpack(bytes, width, values[start..].as_chunks_mut().0)?;
        bytes = bytes.get(groups * width..).unwrap_or_default();
    }
    values.truncate(count);
    Some(values)
}

/// Whether the bytes begin with one run of at least `count` ones, each one bit wide.
pub(super) fn are_all_ones(mut bytes: &[u8], count: usize) -> bool {
    varint(&mut bytes).is_some_and(|header| header & 1 == 0 && header >> 1 >= count)
        && bytes.first() == Some(&1)
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let length = bytes.iter().take(5).position(|byte| *byte < 0x80)? + 1;
    let digits = bytes.split_off(..length)?.iter().rev();
    Some(digits.fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)))
}

fn little_endian(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | u32::from(*byte))
}

fn unpack(bytes: &[u8], width: usize, groups: &mut [[u32; 8]]) -> Option<()> {
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => unpack_with::<$width>(bytes, groups),)*
                _ => return None,
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
    Some(())
}

/// With a constant width, a group takes no branch and no check of bounds.
fn unpack_with<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) {
    /// The widest group, and room to read a whole word at its last value.
    const WINDOW: usize = 40;
    let group = |window: &[u8; WINDOW]| {
        std::array::from_fn(|index| {
            let word = window[index * WIDTH / 8..].first_chunk().copied().unwrap_or_default();
            (u64::from_le_bytes(word) >> (index * WIDTH % 8) & ((1 << WIDTH) - 1)) as u32
        })
    };
    let mut rest = bytes;
    for values in groups {
        *values = match rest.first_chunk() {
            Some(window) => group(window),
            None => {
                let mut padded = [0; WINDOW];
                padded[..rest.len()].copy_from_slice(rest);
                group(&padded)
            }
        };
        rest = rest.get(WIDTH..).unwrap_or_default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_formats_own_example_and_a_run_are_read_and_a_short_page_is_not() {
        let bytes = [3, 0b1000_1000, 0b1100_0110, 0b1111_1010, 6, 5];
        assert_eq!(decode(&bytes, 3, 11).unwrap(), [0, 1, 2, 3, 4, 5, 6, 7, 5, 5, 5]);
        assert_eq!(decode(&bytes[..3], 3, 5).unwrap(), [0, 1, 2, 3, 4]);
        assert_eq!(decode(&bytes[..3], 3, 6), None);
        assert_eq!(decode(&bytes, 3, 12), None);
        assert_eq!(decode(&[3; 100], 33, 8), None);
    }
}
