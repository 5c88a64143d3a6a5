//! Searches of hash index files, against a set.

use std::collections::BTreeSet;

use rand::Rng;

use super::store::Trouble;
use super::world::{Files, World};
use crate::metadata::hash_files;
use crate::runtime::simulate;
use crate::spec::{BucketId, Hashes};
use crate::storage::Scratch;

#[test]
fn a_hash_is_found_by_range_and_also_where_hashes_are_not_spread_evenly() {
    for (highest, is_even) in [(u32::MAX, true), (u32::MAX / 3, false)] {
        simulate(async {
            let world = World::new(3, Files::new());
            let context = world.create(&["id"], "primary-key=id").await.context;
            let draw = |_| world.dice().random_range(0..=highest);
            let all = BTreeSet::from_iter((0..300_000).map(draw));
            let (scratch, hashes) = (Scratch::new(&context.storage), Vec::from_iter(all.clone()));
            let picks = [0, 1, 77_777, 200_000, hashes.len() - 1].map(|place| hashes[place]);
            let file = hash_files::write(
                &context,
                &scratch,
                BucketId::default(),
                Hashes::from_ascending(hashes),
                false,
            );
            let file = file.await.unwrap();

            let near = picks.iter().flat_map(|hash| [*hash, hash.wrapping_add(1)]);
            let mut requests = BTreeSet::new();
            for hash in near.chain([0, u32::MAX]) {
                let process = world.process(Trouble::None);
                let context = process.open().await.unwrap().context;
                let before = process.calls().len();
                let found = hash_files::search(&context, &file, &[hash], true).await.unwrap();
                assert_eq!(found, Vec::from_iter(all.get(&hash).copied()));
                // Only a file that was read whole is in the cache now.
                hash_files::read_sorted(&context, &file, false).await.unwrap();
                let again = process.calls().len();
                hash_files::search(&context, &file, &[hash], true).await.unwrap();
                requests.insert((again - before, process.calls().len() - again));
            }
            assert_eq!(requests.contains(&(2, 0)), !is_even, "{requests:?}");
            assert!(requests.contains(&(2, 1)), "{requests:?}");
        });
    }
}
