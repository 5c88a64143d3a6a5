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

/// The third group of the UUID in the names that this library gives. It makes that a UUID of
/// version 8, which is for private use; Java's are of version 4.
const OWN_GROUP: u16 = 0x8a11;

/// Hands out `<prefix><uuid>-<n>`.
#[derive(Debug)]
pub(crate) struct FileNames {
    uuid: Uuid,
    count: AtomicU64,
}

impl FileNames {
    pub(crate) fn new(ambient: &dyn Ambient) -> Self {
        let random = ambient.uuid();
        let (first, second, _, rest) = random.as_fields();
        Self { uuid: Uuid::from_fields(first, second, OWN_GROUP, rest), count: AtomicU64::new(0) }
    }

    /// Whether this library has named the file.
    pub(crate) fn is_own(name: &str) -> bool {
        let group = name.rsplit('-').nth(3);
        group.is_some_and(|group| u16::from_str_radix(group, 16) == Ok(OWN_GROUP))
    }

    pub(crate) fn next(&self, prefix: &str) -> String {
        format!("{prefix}{}-{}", self.uuid, self.count.fetch_add(1, Ordering::Relaxed))
    }
}
