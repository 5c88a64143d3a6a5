//! The options and the waiting that the locks of the JDBC and Hive catalogs share.

use std::time::{Duration, Instant};

use super::settings::Settings;
use crate::error::{Error, Result};
use crate::options::parse_duration;
use crate::runtime::sleep;
use crate::storage::Storage;

#[derive(Debug, Clone, Copy)]
pub(super) struct Locking {
    is_enabled: Option<bool>,
    pub timeout: Duration,
    longest_pause: Duration,
}

impl Locking {
    pub(super) fn new(settings: &mut Settings, own_type: &str) -> Result<Self> {
        if let Some(other) = settings.take("lock.type").filter(|kind| kind != own_type) {
            return Err(Error::unsupported(format!(
                "'lock.type' is '{own_type}' here, not '{other}'"
            )));
        }
        let is_enabled =
            settings.take("lock.enabled").map(|text| text.to_ascii_lowercase().parse());
        let mut duration = |key, seconds| match settings.take(key) {
            Some(text) => parse_duration(&text)
                .ok_or_else(|| Error::invalid(format!("'{key}' must be a duration"))),
            None => Ok(Duration::from_secs(seconds)),
        };
        Ok(Self {
            timeout: duration("lock-acquire-timeout", 8 * 60)?,
            longest_pause: duration("lock-check-max-sleep", 8)?,
            is_enabled: is_enabled
                .transpose()
                .map_err(|_| Error::invalid("'lock.enabled' must be true or false"))?,
        })
    }

    /// As in Java, the lock is on by default where a rename is not atomic.
    pub(super) fn applies_to(&self, folder: &Storage) -> bool {
        self.is_enabled.unwrap_or(folder.is_object_store())
    }

    /// Asks until the answer is yes.
    pub(super) async fn wait_for<F: Future<Output = Result<bool>>>(
        &self,
        lock: &str,
        ask: impl Fn() -> F,
    ) -> Result<()> {
        let started = Instant::now();
        while !ask().await? {
            if started.elapsed() > self.timeout {
                return Err(Error::conflict(format!(
                    "another writer holds the lock on {lock}; see 'lock-acquire-timeout'"
                )));
            }
            // Hive grants in order, so one who sleeps past its turn holds up all behind it.
            let pause =
                Duration::from_millis(5) + (started.elapsed() / 16).min(Duration::from_millis(200));
            sleep(pause.min(self.longest_pause)).await?;
        }
        Ok(())
    }
}
