//! Time and randomness, behind a trait so that a run can be replayed.

use std::sync::atomic::{AtomicU64, Ordering};

use uuid::Uuid;

pub(crate) trait Ambient: Send + Sync {
    fn now_millis(&self) -> i64;

    /// The local wall clock, encoded as if it were UTC.
    fn wall_clock_millis(&self) -> i64;

    fn uuid(&self) -> Uuid;

    fn random(&self) -> u32 {
        self.uuid().as_u128() as u32
    }
}

pub(super) struct System;

impl Ambient for System {
    fn now_millis(&self) -> i64 {
        chrono::Utc::now().timestamp_millis()
    }

    fn wall_clock_millis(&self) -> i64 {
        chrono::Local::now().naive_local().and_utc().timestamp_millis()
    }

    fn uuid(&self) -> Uuid {
        Uuid::new_v4()
    }
}

/// Hands out `<prefix><uuid>-<n>`.
#[derive(Debug)]
pub(crate) struct FileNames {
    uuid: Uuid,
    count: AtomicU64,
}

impl FileNames {
    pub(crate) fn new(ambient: &dyn Ambient) -> Self {
        Self { uuid: ambient.uuid(), count: AtomicU64::new(0) }
    }

    pub(crate) fn next(&self, prefix: &str) -> String {
        format!("{prefix}{}-{}", self.uuid, self.count.fetch_add(1, Ordering::Relaxed))
    }
}
