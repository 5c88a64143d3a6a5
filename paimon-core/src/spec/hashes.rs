//! The key hashes of a dynamic bucket, as its index file holds them: four big-endian bytes each.

use bytes::Bytes;

const GROUP: usize = 16;
/// A guess is mostly off by less than half of this.
const NEAR: usize = 128;

/// Ascending. Cloning is cheap.
#[derive(Debug, Clone, Default)]
pub(crate) struct Hashes(Bytes);

impl Hashes {
    /// Takes a file's bytes in any order.
    pub(crate) fn sorted(file: Bytes) -> Self {
        let stored = Self(file);
        if stored.iter().is_sorted() {
            return stored;
        }
        let mut hashes = Vec::from_iter(stored.iter());
        hashes.sort_unstable();
        Self::from_ascending(hashes)
    }

    pub(crate) fn from_ascending(hashes: impl IntoIterator<Item = u32>) -> Self {
        Self(Vec::from_iter(hashes.into_iter().map(u32::to_be_bytes)).into_flattened().into())
    }

    pub(crate) fn file(&self) -> &Bytes {
        &self.0
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = u32> {
        decode_hashes(&self.0)
    }

    /// Those of the ascending `wanted` that it has.
    pub(crate) fn among(&self, wanted: &[u32]) -> Vec<u32> {
        let all: &[[u8; 4]] = self.0.as_chunks().0;
        let (mut found, mut count) = (vec![0; wanted.len() + 1], 0);
        let (mut place, mut last) = (0, 0);
        // The searches of a group take their steps in turn, so none waits for another's memory.
        for group in wanted.chunks(GROUP) {
            let mut guesses = [0; GROUP];
            for (guess, hash) in guesses.iter_mut().zip(group) {
                *guess = (place + spread(hash - last, all.len())).saturating_sub(NEAR / 2);
            }
            for step in (0..NEAR.ilog2()).rev().map(|power| 1 << power) {
                for (guess, hash) in guesses.iter_mut().zip(group) {
                    let is_reached = |own: &[u8; 4]| u32::from_be_bytes(*own) <= *hash;
                    *guess += step * usize::from(all.get(*guess + step).is_some_and(is_reached));
                }
            }
            for (guess, hash) in guesses.into_iter().zip(group) {
                let at = |place: usize| all.get(place).map(|own| u32::from_be_bytes(*own));
                let is_right =
                    at(guess).is_some_and(|own| own <= *hash) & (at(guess + 1) > Some(*hash));
                place = if is_right { guess } else { first_not_below(all, guess, *hash) };
                (found[count], last) = (*hash, *hash);
                count += usize::from(at(place) == Some(*hash));
            }
        }
        found.truncate(count);
        found
    }

    /// With some more, which are ascending too.
    pub(crate) fn with(&self, more: impl ExactSizeIterator<Item = u32>) -> Self {
        let mut left: &[[u8; 4]] = self.0.as_chunks().0;
        let mut all = Vec::with_capacity(left.len() + more.len());
        let (count, mut last) = (left.len(), 0);
        for hash in more {
            let (below, guess);
            (guess, last) = (spread(hash.saturating_sub(last), count), hash);
            (below, left) = left.split_at(first_not_below(left, guess, hash));
            all.extend_from_slice(below);
            all.extend(Some(hash.to_be_bytes()).filter(|new| left.first() != Some(new)));
        }
        all.extend_from_slice(left);
        Self(all.into_flattened().into())
    }

    /// What it has beyond `before`. `None` if it lacks some of that.
    pub(crate) fn added_to(&self, before: &Self) -> Option<Vec<u32>> {
        let mut before = before.iter().peekable();
        let new = self.iter().filter(|hash| before.next_if_eq(hash).is_none()).collect();
        before.next().is_none().then_some(new)
    }
}

/// Hashes are spread evenly, so about this many of `count` lie within a distance.
fn spread(distance: u32, count: usize) -> usize {
    ((u128::from(distance) * count as u128) >> 32) as usize
}

/// Searches outwards from a guess.
fn first_not_below(all: &[[u8; 4]], guess: usize, hash: u32) -> usize {
    let is_below = |own: &[u8; 4]| u32::from_be_bytes(*own) < hash;
    let (guess, mut reach) = (guess.min(all.len()), 16);
    loop {
        let (start, end) = (guess.saturating_sub(reach), all.len().min(guess + reach));
        if (start == 0 || is_below(&all[start])) && all.get(end).is_none_or(|own| !is_below(own)) {
            return start + all[start..end].partition_point(is_below);
        }
        reach *= 8;
    }
}

/// In the file's order.
pub(crate) fn decode_hashes(file: &[u8]) -> impl ExactSizeIterator<Item = u32> + Clone {
    file.as_chunks().0.iter().map(|hash| u32::from_be_bytes(*hash))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_finds_hashes_however_they_are_spread() {
        let even = Vec::from_iter((0..4000).map(|n| n * 1_000_003));
        for own in [even, (0..4000).collect(), (u32::MAX - 4000..=u32::MAX).collect(), Vec::new()] {
            let near = own.iter().step_by(7).flat_map(|hash| [*hash, hash.wrapping_add(1)]);
            let mut wanted = Vec::from_iter(near.chain([0, 1 << 31, u32::MAX]));
            wanted.sort_unstable();
            let expected = Vec::from_iter(wanted.iter().copied().filter(|hash| own.contains(hash)));
            assert_eq!(Hashes::from_ascending(own).among(&wanted), expected);
        }
    }

    #[test]
    fn lists_are_sorted_joined_and_told_apart() {
        let of = |hashes: &[u32]| Hashes::from_ascending(hashes.iter().copied());
        let shuffled = Bytes::from_static(&[0xff, 0, 0, 0, 0, 0, 0, 2, 0, 0, 1, 0]);
        assert_eq!(Vec::from_iter(Hashes::sorted(shuffled).iter()), [2, 256, 0xff00_0000]);
        let joined = of(&[2, 4, 6]).with([1, 4, 5, 9].into_iter());
        assert_eq!(Vec::from_iter(joined.iter()), [1, 2, 4, 5, 6, 9]);
        assert_eq!(joined.added_to(&of(&[2, 4])), Some(vec![1, 5, 6, 9]));
        assert_eq!(joined.added_to(&of(&[2, 3])), None);
    }
}
