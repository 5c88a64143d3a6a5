//! A map from hashes to small numbers that spends next to nothing beyond their bytes.

const CACHE_LINE: usize = 64;
/// Most searches end within so many.
const LINES_SEARCHED: usize = 3;

/// Open addressing with slots that are 68 to 85 percent full, and nearly in the order of their
/// hashes. Shards grow one at a time, so growing never holds two copies of the whole.
///
/// A key is 32 bits of hash, and `More` of them. `SHARDS` is a power of two.
#[derive(Debug)]
pub(super) struct HashIndex<More, V, const SHARDS: usize> {
    shards: Box<[Shard<More, V, SHARDS>; SHARDS]>,
}

impl<More, V, const SHARDS: usize> Default for HashIndex<More, V, SHARDS> {
    fn default() -> Self {
        Self { shards: Box::new(std::array::from_fn(|_| Shard { slots: Vec::new(), used: 0 })) }
    }
}

/// A value's type, whose greatest number marks an empty slot.
pub(super) trait Number: Copy + Eq {
    const EMPTY: Self;
}

impl Number for u16 {
    const EMPTY: Self = Self::MAX;
}

impl Number for u32 {
    const EMPTY: Self = Self::MAX;
}

#[derive(Debug)]
struct Shard<More, V, const SHARDS: usize> {
    slots: Vec<Slot<More, V>>,
    used: usize,
}

#[derive(Debug, Clone, Copy)]
struct Slot<More, V> {
    hash: [u8; 4],
    more: More,
    value: V,
}

impl<More: Copy + Eq + Default, V: Number, const SHARDS: usize> HashIndex<More, V, SHARDS> {
    /// Call it before adding hashes in order, which would pile up in a table that is still small.
    pub(super) fn reserve(&mut self, keys: usize) {
        for shard in self.shards.iter_mut() {
            let needed = shard.used + keys / SHARDS;
            if needed * 100 > shard.slots.len() * 85 {
                shard.resize(needed * 4 / 3);
            }
        }
    }

    pub(super) fn get(&self, hash: u32, more: More) -> Option<V> {
        let shard = &self.shards[Self::shard_of(hash)];
        let value = (shard.used > 0).then(|| shard.slots[shard.find(hash, more)].value);
        value.filter(|value| *value != V::EMPTY)
    }

    /// The key's value, which `first` chooses if it has none yet.
    pub(super) fn get_or(&mut self, hash: u32, more: More, first: impl FnOnce() -> V) -> &mut V {
        let shard = &mut self.shards[Self::shard_of(hash)];
        if (shard.used + 1) * 100 > shard.slots.len() * 85 {
            shard.resize(shard.slots.len() * 5 / 4 + 4);
        }
        let place = shard.find(hash, more);
        if shard.slots[place].value == V::EMPTY {
            shard.slots[place] = Slot { hash: hash.to_ne_bytes(), more, value: first() };
            shard.used += 1;
        }
        &mut shard.slots[place].value
    }

    /// Brings the slots of some hashes into the processor's cache. Unlike searches, these reads do
    /// not wait for each other.
    pub(super) fn prefetch(&self, hashes: impl Iterator<Item = u32>) {
        for hash in hashes {
            let shard = &self.shards[Self::shard_of(hash)];
            let run = shard.slots.iter().skip(shard.start(hash));
            for slot in run.step_by(CACHE_LINE / size_of::<Slot<More, V>>()).take(LINES_SEARCHED) {
                std::hint::black_box(slot.value);
            }
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.shards.iter().map(|shard| shard.slots.len() * size_of::<Slot<More, V>>()).sum()
    }

    /// The ascending hashes that have each of the ascending `values`.
    pub(super) fn hashes_with(&self, values: &[V]) -> Vec<Vec<u32>>
    where
        V: Ord,
    {
        let mut lists = vec![Vec::new(); values.len()];
        for slot in self.shards.iter().flat_map(|shard| &shard.slots) {
            let Ok(list) = values.binary_search(&slot.value) else { continue };
            let (list, hash): (&mut Vec<u32>, _) =
                (&mut lists[list], u32::from_ne_bytes(slot.hash));
            // It is at most a few places late, so this is far quicker than sorting.
            let later = list.iter().rev().take_while(|other| **other > hash).count();
            list.insert(list.len() - later, hash);
        }
        lists
    }

    fn shard_of(hash: u32) -> usize {
        (hash >> (u32::BITS - SHARDS.ilog2())) as usize
    }
}

impl<More: Copy + Eq + Default, V: Number, const SHARDS: usize> Shard<More, V, SHARDS> {
    fn start(&self, hash: u32) -> usize {
        ((u64::from(hash << SHARDS.ilog2()) * self.slots.len() as u64) >> 32) as usize
    }

    /// The slot that holds a key, or the empty one where it belongs.
    fn find(&self, hash: u32, more: More) -> usize {
        let mut place = self.start(hash);
        let is_other = |slot: &Slot<More, V>| slot.hash != hash.to_ne_bytes() || slot.more != more;
        while self.slots[place].value != V::EMPTY && is_other(&self.slots[place]) {
            place = if place + 1 == self.slots.len() { 0 } else { place + 1 };
        }
        place
    }

    fn resize(&mut self, slots: usize) {
        let empty = Slot { hash: [0; 4], more: More::default(), value: V::EMPTY };
        let old = std::mem::replace(&mut self.slots, vec![empty; slots.max(self.used + 1)]);
        for slot in old.into_iter().filter(|slot| slot.value != V::EMPTY) {
            let place = self.find(u32::from_ne_bytes(slot.hash), slot.more);
            self.slots[place] = slot;
        }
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
