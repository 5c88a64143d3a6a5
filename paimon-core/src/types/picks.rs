//! The rows of a batch that are wanted.

use std::cell::OnceCell;

use arrow::array::{Array, ArrayRef, BooleanArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, take};

use crate::error::Result;

/// For each byte, the places of its set bits.
static SET_BITS: [[u32; 8]; 256] = {
    let (mut table, mut index) = ([[0; 8]; 256], 0_usize);
    while index < 256 * 8 {
        let (byte, bit) = (index / 8, index % 8);
        if byte >> bit & 1 == 1 {
            table[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u32;
        }
        index += 1;
    }
    table
};

pub(crate) struct Picks {
    /// How many are picked.
    pub rows: usize,
    /// `None` if all are.
    keep: Option<BooleanBuffer>,
    places: OnceCell<UInt32Array>,
}

impl Picks {
    pub(crate) fn all(rows: usize) -> Self {
        Self { rows, keep: None, places: OnceCell::new() }
    }

    pub(crate) fn of(keep: BooleanBuffer) -> Self {
        let rows = keep.count_set_bits();
        Self { keep: Some(keep).filter(|keep| rows < keep.len()), ..Self::all(rows) }
    }

    /// Ascending. `None` if all rows are picked.
    pub(crate) fn places(&self) -> Option<&UInt32Array> {
        let keep = self.keep.as_ref()?;
        Some(self.places.get_or_init(|| places_of(keep, self.rows).into()))
    }

    pub(crate) fn apply(&self, array: ArrayRef) -> Result<ArrayRef> {
        Ok(match &self.keep {
            Some(keep) if array.data_type().is_nested() => {
                filter(&array, &BooleanArray::new(keep.clone(), None))?
            }
            _ => self.places().map_or(Ok(array.clone()), |places| take(&array, places, None))?,
        })
    }
}

fn places_of(keep: &BooleanBuffer, count: usize) -> Vec<u32> {
    if count < keep.len() / 8 {
        let mut places = Vec::with_capacity(count);
        places.extend(keep.set_indices_u32());
        return places;
    }
    // Eight places are written for every byte, and the next byte overwrites those that were not set.
    let (mut places, mut filled) = (vec![0; count + 8], 0);
    for (word, first) in keep.bit_chunks().iter_padded().zip((0_u32..).step_by(64)) {
        for (byte, first) in word.to_le_bytes().into_iter().zip((first..).step_by(8)) {
            let found = SET_BITS[usize::from(byte)].map(|bit| first + bit);
            places[filled..filled + 8].copy_from_slice(&found);
            filled += byte.count_ones() as usize;
        }
    }
    places.truncate(count);
    places
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn places_are_the_set_bits_at_any_density_and_offset() {
        let random = &mut StdRng::seed_from_u64(1);
        for rows in 0..200 {
            let share = random.random();
            let flags = Vec::from_iter((0..rows + 3).map(|_| random.random_bool(share)));
            let picks = Picks::of(BooleanBuffer::from(&flags[..]).slice(3, rows));
            let all = || (0..rows as u32).collect();
            let places: Vec<_> = picks.places().map_or_else(all, |own| own.values().to_vec());
            assert!(places.into_iter().eq((0..rows as u32).filter(|row| flags[*row as usize + 3])));
        }
    }
}
