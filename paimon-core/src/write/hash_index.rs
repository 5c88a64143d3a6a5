//! Maps key hashes to buckets in under 9 bytes a key.

const SHARDS: usize = 16;
const EMPTY: u16 = u16::MAX;

/// Open addressing with 6-byte slots that are 68 to 85 percent full. Shards grow one at a time, so
/// growing never holds two copies of the whole.
#[derive(Debug, Default)]
pub(crate) struct HashIndex {
    shards: [Shard; SHARDS],
}

#[derive(Debug, Default)]
struct Shard {
    slots: Vec<Slot>,
    used: usize,
}

#[derive(Debug, Clone, Copy)]
struct Slot {
    hash: [u8; 4],
    bucket: u16,
}

impl HashIndex {
    /// Index files list hashes in slot order, which would pile up in a table that is still small.
    pub(crate) fn with_capacity(keys: usize) -> Self {
        let mut index = Self::default();
        index.shards.iter_mut().for_each(|shard| shard.resize(keys / SHARDS * 4 / 3));
        index
    }

    /// The hash's bucket, which `assign` chooses if it has none yet.
    pub(crate) fn bucket_or(&mut self, hash: i32, assign: impl FnOnce() -> u16) -> u16 {
        let shard = &mut self.shards[hash as usize % SHARDS];
        if (shard.used + 1) * 100 > shard.slots.len() * 85 {
            shard.resize(shard.slots.len() * 5 / 4 + 4);
        }
        let place = shard.find(hash);
        if shard.slots[place].bucket == EMPTY {
            shard.slots[place] = Slot { hash: hash.to_ne_bytes(), bucket: assign() };
            shard.used += 1;
        }
        shard.slots[place].bucket
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (i32, u16)> {
        let slots = self.shards.iter().flat_map(|shard| &shard.slots);
        slots.filter(|slot| slot.bucket != EMPTY).map(|s| (i32::from_ne_bytes(s.hash), s.bucket))
    }
}

impl Shard {
    /// The slot that holds a hash, or the empty one where it belongs.
    fn find(&self, hash: i32) -> usize {
        let mut place = ((u64::from(hash as u32) * self.slots.len() as u64) >> 32) as usize;
        while self.slots[place].bucket != EMPTY && self.slots[place].hash != hash.to_ne_bytes() {
            place = if place + 1 == self.slots.len() { 0 } else { place + 1 };
        }
        place
    }

    fn resize(&mut self, slots: usize) {
        let old =
            std::mem::replace(&mut self.slots, vec![Slot { hash: [0; 4], bucket: EMPTY }; slots]);
        for slot in old.into_iter().filter(|slot| slot.bucket != EMPTY) {
            let place = self.find(i32::from_ne_bytes(slot.hash));
            self.slots[place] = slot;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_agrees_with_a_map_and_stays_under_ten_bytes_a_key() {
        let mut random = StdRng::seed_from_u64(7);
        let hashes: Vec<i32> = (0..40_000).map(|_| random.random()).collect();
        let (mut index, mut model) = (HashIndex::default(), HashMap::new());
        for _ in 0..100_000 {
            let (hash, bucket) =
                (hashes[random.random_range(0..hashes.len())], random.random_range(0..99));
            assert_eq!(index.bucket_or(hash, || bucket), *model.entry(hash).or_insert(bucket));
            let bytes: usize =
                index.shards.iter().map(|s| s.slots.capacity() * size_of::<Slot>()).sum();
            assert!(bytes <= 10 * model.len() + 1024);
        }
        assert_eq!(index.entries().collect::<HashMap<_, _>>(), model);
    }
}
