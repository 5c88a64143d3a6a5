//! Spreads a read, a write or a compaction over several processes.
//!
//! One process plans and commits. It hands out tasks as bytes, and a [`Worker`] elsewhere does them.
//! A task names the table's folder and holds no credentials. It is for a worker of the same release
//! of this library, and not for storing.
//!
//! | Work | The coordinator | A worker |
//! | --- | --- | --- |
//! | Read | [`split_task`] | [`Worker::read`] |
//! | Write | [`write_task`], and [`commit_parts`] | [`Worker::begin_part`] |
//! | Compact | A [`CompactionRunner`](crate::CompactionRunner) | [`Worker::compact`] |

mod read;
mod write;

use std::collections::BTreeMap;

pub use read::split_task;
pub use write::{WritePart, WriteTask, commit_parts, write_task};

use crate::error::Result;
use crate::storage::Storage;

/// Does tasks that another process planned. Cloning is cheap, and clones share what is cached.
#[derive(Debug, Clone)]
pub struct Worker {
    storage: Storage,
}

impl Worker {
    /// `storage` takes Java's storage options, as for [`Table::open`](crate::Table::open).
    pub fn new(storage: &BTreeMap<String, String>) -> Result<Self> {
        Ok(Self { storage: Storage::connect("/", storage)? })
    }

    /// Compacts one bucket, and commits nothing.
    pub async fn compact(&self, task: &[u8]) -> Result<Vec<u8>> {
        crate::compact::run_task(&self.storage, task).await
    }
}
