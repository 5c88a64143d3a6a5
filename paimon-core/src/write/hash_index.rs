//! A map from hashes to small numbers that spends next to nothing beyond their bytes.

/// With two bytes for a value, a line is as long as one of the processor's cache.
const LINE_KEYS: usize = 10;
/// Most searches end within so many.
const LINES_SEARCHED: usize = 2;

/// Open addressing with lines of slots that are 68 to 85 percent full, and nearly in the order of
/// their hashes. Shards grow one at a time, so growing never holds two copies of the whole.
///
/// A key is 32 bits of hash, and `More` of them. `SHARDS` is a power of two.
#[derive(Debug)]
pub(super) struct HashIndex<More, V, const SHARDS: usize> {
    shards: Box<[Shard<More, V, SHARDS>; SHARDS]>,
}

impl<More, V, const SHARDS: usize> Default for HashIndex<More, V, SHARDS> {
    fn default() -> Self {
        Self { shards: Box::new(std::array::from_fn(|_| Shard { lines: Vec::new(), used: 0 })) }
    }
}

#[derive(Debug)]
struct Shard<More, V, const SHARDS: usize> {
    lines: Vec<Line<More, V>>,
    used: usize,
}

/// It fills from the front. A key that finds its line full goes to the next.
#[derive(Debug, Clone, Copy)]
struct Line<More, V> {
    /// An empty slot has the greatest.
    hashes: [u32; LINE_KEYS],
    more: [More; LINE_KEYS],
    values: [V; LINE_KEYS],
    used: u8,
}

impl<More: Copy + Eq + Default, V: Copy + Default, const SHARDS: usize> HashIndex<More, V, SHARDS> {
    /// Call it before adding hashes in order, which would pile up in a table that is still small.
    pub(super) fn reserve(&mut self, keys: usize) {
        for shard in self.shards.iter_mut() {
            let needed = shard.used + keys / SHARDS;
            if shard.is_short_of(needed) {
                shard.resize((needed * 4 / 3).div_ceil(LINE_KEYS));
            }
        }
    }

    pub(super) fn get(&self, hash: u32, more: More) -> Option<V> {
        let shard = Some(&self.shards[Self::shard_of(hash)]).filter(|shard| shard.used > 0)?;
        let (line, slot) = shard.find(hash, more);
        Some(shard.lines[line].values[slot?])
    }

    /// The key's value, which `first` chooses if it has none yet.
    #[inline]
    pub(super) fn get_or(&mut self, hash: u32, more: More, first: impl FnOnce() -> V) -> &mut V {
        let shard = &mut self.shards[Self::shard_of(hash)];
        if shard.is_short_of(shard.used + 1) {
            shard.resize(shard.lines.len() * 5 / 4 + 1);
        }
        let (line, slot) = shard.find(hash, more);
        let line = &mut shard.lines[line];
        shard.used += usize::from(slot.is_none());
        let slot = slot.unwrap_or_else(|| line.push(hash, more, first()));
        &mut line.values[slot]
    }

    /// Brings the lines of some hashes into the processor's cache. Unlike searches, these reads do
    /// not wait for each other.
    pub(super) fn prefetch(&self, hashes: impl Iterator<Item = u32>) {
        let mut seen = 0;
        for hash in hashes {
            let shard = &self.shards[Self::shard_of(hash)];
            for line in shard.lines.iter().skip(shard.start(hash)).take(LINES_SEARCHED) {
                seen ^= line.hashes[0] ^ u32::from(line.used);
            }
        }
        std::hint::black_box(seen);
    }

    pub(super) fn bytes(&self) -> usize {
        self.shards.iter().map(|shard| shard.lines.len() * size_of::<Line<More, V>>()).sum()
    }

    fn shard_of(hash: u32) -> usize {
        (hash >> (u32::BITS - SHARDS.ilog2())) as usize
    }
}

impl<V: Copy + Default + Ord, const SHARDS: usize> HashIndex<(), V, SHARDS> {
    /// The ascending hashes that have each of the ascending `values`.
    pub(super) fn hashes_with(&self, values: &[V]) -> Vec<Vec<u32>> {
        let mut lists = vec![Vec::new(); values.len()];
        for line in self.shards.iter().flat_map(|shard| &shard.lines) {
            // Counting the lesser hashes sorts a line without a branch.
            let (mut sorted, used) = ([(0, V::default()); LINE_KEYS], usize::from(line.used));
            for (hash, value) in line.hashes.into_iter().zip(line.values).take(used) {
                let rank: u32 = line.hashes.iter().map(|other| u32::from(*other < hash)).sum();
                sorted[rank as usize] = (hash, value);
            }
            for (hash, value) in &sorted[..used] {
                let Ok(list) = values.binary_search(value) else { continue };
                let list: &mut Vec<u32> = &mut lists[list];
                // One that had to move to a later line is a few places late.
                match list.iter().rev().take_while(|other| *other > hash).count() {
                    0 => list.push(*hash),
                    later => list.insert(list.len() - later, *hash),
                }
            }
        }
        lists
    }
}

impl<More: Copy + Eq + Default, V: Copy + Default, const SHARDS: usize> Shard<More, V, SHARDS> {
    fn is_short_of(&self, keys: usize) -> bool {
        keys * 100 > self.lines.len() * LINE_KEYS * 85
    }

    fn start(&self, hash: u32) -> usize {
        ((u64::from(hash << SHARDS.ilog2()) * self.lines.len() as u64) >> 32) as usize
    }

    fn after(&self, line: usize) -> usize {
        if line + 1 == self.lines.len() { 0 } else { line + 1 }
    }

    /// The line and the slot that hold a key, or else the line where it belongs.
    #[inline]
    fn find(&self, hash: u32, more: More) -> (usize, Option<usize>) {
        let mut place = self.start(hash);
        loop {
            let line = &self.lines[place];
            if line.hashes.iter().fold(false, |any, own| any | (*own == hash)) {
                let is_key = |slot: &usize| line.hashes[*slot] == hash && line.more[*slot] == more;
                if let Some(slot) = (0..usize::from(line.used)).find(is_key) {
                    return (place, Some(slot));
                }
            }
            if !line.is_full() {
                return (place, None);
            }
            place = self.after(place);
        }
    }

    #[cold]
    fn resize(&mut self, lines: usize) {
        let (more, values) = Default::default();
        let empty = Line { hashes: [u32::MAX; LINE_KEYS], more, values, used: 0 };
        for old in std::mem::replace(&mut self.lines, vec![empty; lines]) {
            for slot in 0..usize::from(old.used) {
                let mut place = self.start(old.hashes[slot]);
                while self.lines[place].is_full() {
                    place = self.after(place);
                }
                self.lines[place].push(old.hashes[slot], old.more[slot], old.values[slot]);
            }
        }
    }
}

impl<More, V> Line<More, V> {
    fn is_full(&self) -> bool {
        usize::from(self.used) >= LINE_KEYS
    }

    /// Gives the slot.
    fn push(&mut self, hash: u32, more: More, value: V) -> usize {
        let slot = usize::from(self.used);
        (self.hashes[slot], self.more[slot], self.values[slot]) = (hash, more, value);
        self.used += 1;
        slot
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_agrees_with_a_map_and_stays_under_ten_bytes_a_key() {
        let mut random = StdRng::seed_from_u64(7);
        let hashes: Vec<u32> = (0..40_000).map(|_| random.random()).collect();
        let (mut index, mut model) = (HashIndex::<(), u16, 16>::default(), BTreeMap::new());
        for _ in 0..100_000 {
            let (hash, bucket) =
                (hashes[random.random_range(0..hashes.len())], random.random_range(0..3));
            assert_eq!(index.get(hash, ()), model.get(&hash).copied());
            assert_eq!(*index.get_or(hash, (), || bucket), *model.entry(hash).or_insert(bucket));
            assert!(index.bytes() <= 10 * model.len() + 1024);
        }
        let of = |wanted| Vec::from_iter(model.iter().filter(|e| *e.1 == wanted).map(|e| *e.0));
        assert_eq!(index.hashes_with(&[0, 2]), [of(0), of(2)]);
    }
}
