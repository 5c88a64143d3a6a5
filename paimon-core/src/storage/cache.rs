//! Keeps what was decoded from files that never change.

use std::any::{Any, TypeId};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync};

/// What the process's cache holds at most.
pub(crate) const CACHE_BYTES: usize = 256 << 20;
/// What an entry takes besides its key's text and its value.
const ENTRY_BYTES: usize = 128;

type Key = (u64, TypeId, String);
type Entries = sync::Cache<Key, Arc<Entry>, ByBytes>;

struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: u64,
    /// Of the local file that the name is the path of.
    stamp: Option<(u64, SystemTime)>,
    /// The last connection that has compared the stamp.
    checked_by: AtomicU64,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Arc<Entry>> for ByBytes {
    fn weight(&self, _: &Key, entry: &Arc<Entry>) -> u64 {
        entry.bytes
    }
}

/// Values by their type and a name. Cloning shares them.
#[derive(Clone)]
pub(crate) struct Cache {
    entries: Arc<Entries>,
    scope: u64,
    connection: u64,
}

/// A forked process chains its own behind its parent's, whose lock another thread may have held.
struct Shared {
    process: u32,
    cache: Cache,
    after_fork: OnceLock<Box<Shared>>,
}

impl Cache {
    /// One that nothing else shares.
    pub(super) fn new(bytes: usize) -> Self {
        // One shard, because each would refuse a value that is larger than its own part.
        let mut options = OptionsBuilder::new();
        options.shards(1).estimated_items_capacity(bytes >> 14).weight_capacity(bytes as u64);
        let entries = match options.build() {
            Ok(options) => Entries::with_options(
                options,
                ByBytes,
                DefaultHashBuilder::default(),
                Default::default(),
            ),
            Err(_) => Entries::with_weighter(bytes >> 14, bytes as u64, ByBytes),
        };
        Self { entries: Arc::new(entries), scope: 0, connection: 0 }
    }

    /// For a new connection. It looks once whether a local file is still as it was, which costs
    /// next to nothing, so that opening a table again shows damage.
    pub(super) fn of_process() -> Self {
        static CONNECTIONS: AtomicU64 = AtomicU64::new(1);
        static FIRST: OnceLock<Box<Shared>> = OnceLock::new();
        let process = std::process::id();
        let start = || {
            Box::new(Shared { process, cache: Self::new(CACHE_BYTES), after_fork: OnceLock::new() })
        };
        let mut shared = FIRST.get_or_init(start);
        while shared.process != process || shared.after_fork.get().is_some() {
            shared = shared.after_fork.get_or_init(start);
        }
        Self { connection: CONNECTIONS.fetch_add(1, Ordering::Relaxed), ..shared.cache.clone() }
    }

    /// The part of it that only those with the same `scope` see.
    pub(super) fn within(&self, scope: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.scope, scope).hash(&mut hasher);
        Self { scope: hasher.finish(), ..self.clone() }
    }

    pub(crate) fn get<T: Any + Send + Sync>(&self, name: &str) -> Option<Arc<T>> {
        let entry = self.entries.get(&self.key::<T>(name.to_owned()))?;
        if entry.checked_by.load(Ordering::Relaxed) != self.connection {
            if entry.stamp != stamp(name) {
                return None;
            }
            entry.checked_by.store(self.connection, Ordering::Relaxed);
        }
        entry.value.clone().downcast().ok()
    }

    pub(crate) fn remove<T: Any + Send + Sync>(&self, name: &str) -> Option<Arc<T>> {
        self.entries.remove(&self.key::<T>(name.to_owned()))?.1.value.clone().downcast().ok()
    }

    pub(crate) fn insert<T: Any + Send + Sync>(
        &self,
        name: String,
        value: T,
        bytes: usize,
    ) -> Arc<T> {
        // A few outsize values are let in, since they are the dearest to decode again.
        let bytes = ((bytes + name.len() + ENTRY_BYTES) as u64).min(self.entries.capacity() / 4);
        let (value, checked_by) = (Arc::new(value), AtomicU64::new(self.connection));
        let entry = Entry { value: value.clone(), bytes, stamp: stamp(&name), checked_by };
        self.entries.insert(self.key::<T>(name), Arc::new(entry));
        value
    }

    fn key<T: Any>(&self, name: String) -> Key {
        (self.scope, TypeId::of::<T>(), name)
    }
}

fn stamp(name: &str) -> Option<(u64, SystemTime)> {
    let file = std::fs::metadata(Some(name).filter(|name| name.starts_with('/'))?).ok()?;
    Some((file.len(), file.modified().ok().filter(|_| file.is_file())?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_seen_only_in_its_scope_and_the_bytes_are_bounded() {
        let cache = Cache::new(1 << 20);
        cache.within("alice").insert("file".into(), 7_u8, 1);
        assert_eq!(cache.within("alice").get::<u8>("file").as_deref(), Some(&7));
        assert_eq!(cache.within("bob").get::<u8>("file"), None);
        (0..100).for_each(|n| drop(cache.insert(n.to_string(), n, 100 << 10)));
        let kept = (0..100).filter(|n| cache.get::<i32>(&n.to_string()).is_some()).count();
        assert!((1..=10).contains(&kept), "{kept}");
    }
}
