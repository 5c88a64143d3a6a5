//! Keeps what was decoded from files that never change.

use std::any::Any;
use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;

/// Two generations: when the young one fills up, the old one goes, less what was used meanwhile.
pub(crate) struct Cache(Mutex<Generations>);

type Entries = HashMap<String, (Arc<dyn Any + Send + Sync>, usize)>;

#[derive(Default)]
struct Generations {
    young: Entries,
    young_bytes: usize,
    most_bytes: usize,
    old: Entries,
}

impl Cache {
    pub(super) fn new(bytes: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Generations { most_bytes: bytes / 2, ..Generations::default() })))
    }

    pub(crate) fn get<T: Any + Send + Sync>(&self, key: &str) -> Option<Arc<T>> {
        let mut generations = self.0.lock();
        if let Some((value, _)) = generations.young.get(key) {
            return value.clone().downcast().ok();
        }
        let (key, (value, bytes)) = generations.old.remove_entry(key)?;
        generations.insert(key, value.clone(), bytes);
        value.downcast().ok()
    }

    pub(crate) fn remove<T: Any + Send + Sync>(&self, key: &str) -> Option<Arc<T>> {
        let generations = &mut *self.0.lock();
        let young = generations.young.remove(key);
        generations.young_bytes -= young.as_ref().map_or(0, |(_, bytes)| bytes + key.len());
        young.or(generations.old.remove(key))?.0.downcast().ok()
    }

    pub(crate) fn insert<T: Any + Send + Sync>(
        &self,
        key: String,
        value: T,
        bytes: usize,
    ) -> Arc<T> {
        let value = Arc::new(value);
        self.0.lock().insert(key, value.clone(), bytes);
        value
    }
}

impl Generations {
    fn insert(&mut self, key: String, value: Arc<dyn Any + Send + Sync>, bytes: usize) {
        if self.young_bytes + bytes > self.most_bytes {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += bytes + key.len();
        self.young.insert(key, (value, bytes));
    }
}
