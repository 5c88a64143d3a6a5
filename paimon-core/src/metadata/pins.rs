//! The versions that one query reads.

use std::fmt;
use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Context, snapshots};
use crate::error::Result;
use crate::options::Reading;
use crate::spec::SnapshotFile;
use crate::storage::Storage;

/// The versions that one query reads. Clones are the same pins.
///
/// The first read of a table through [`Table::with_pins`](crate::Table::with_pins) finds its newest
/// snapshot. Later ones read that snapshot too, through any handle to the same folder and branch,
/// with any options, and in its system tables. Writes and streams are not bound by it.
#[derive(Clone, Default)]
pub struct Pins(Arc<Mutex<HashMap<Key, Pin>>>);

type Pin = Arc<OnceCell<Option<SnapshotFile>>>;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    folder: String,
    /// Two servers may have buckets of one name.
    endpoints: Vec<String>,
    branch: Option<String>,
    reading: Reading,
}

impl Key {
    fn new(table: &Storage, reading: Reading) -> Self {
        let branch = table.branch().map(Into::into);
        Self { folder: table.locate(""), endpoints: table.endpoints(), branch, reading }
    }
}

impl Pins {
    /// Whether a read through these has begun. Until then, a query that takes them as its own still
    /// sees every commit that came before it.
    pub fn is_used(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Makes later reads take this for the table's newest snapshot, whatever earlier ones found.
    pub(crate) fn set(&self, table: &Storage, snapshot: Option<SnapshotFile>) {
        let pin = Arc::new(OnceCell::new_with(Some(snapshot)));
        self.0.lock().insert(Key::new(table, Reading::Newest), pin);
    }
}

impl Context {
    pub(crate) fn is_same_table(&self, other: &Self) -> bool {
        Key::new(&self.storage, Reading::Newest) == Key::new(&other.storage, Reading::Newest)
    }

    /// The snapshot that reads take for the newest. Commits must ask the log.
    pub(crate) async fn newest(&self) -> Result<Option<SnapshotFile>> {
        self.pinned(&Reading::Newest, snapshots::latest(&self.storage)).await
    }

    /// What `find` gave for the query's first read of this version.
    pub(crate) async fn pinned(
        &self,
        reading: &Reading,
        find: impl Future<Output = Result<Option<SnapshotFile>>>,
    ) -> Result<Option<SnapshotFile>> {
        let Some(pins) = &self.controls.pins else { return find.await };
        let key = Key::new(&self.storage, reading.clone());
        let pin = pins.0.lock().entry(key).or_default().clone();
        pin.get_or_try_init(|| find).await.cloned()
    }
}

impl fmt::Debug for Pins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pins").finish_non_exhaustive()
    }
}
