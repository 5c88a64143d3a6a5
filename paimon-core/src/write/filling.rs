//! Dynamic buckets are filled one after another.

use crate::error::{Error, Result};
use crate::options::TableOptions;

/// Java keeps bucket numbers in a `short`.
const MOST_BUCKETS: usize = i16::MAX as usize;

/// Chooses buckets for the new keys of one partition.
#[derive(Debug)]
pub(super) struct Filling {
    keys: Vec<u64>,
    target: u64,
    initial: usize,
    most: usize,
    /// All buckets below it are full.
    first_open: usize,
}

impl Filling {
    pub(super) fn new(options: &TableOptions) -> Self {
        let most = usize::try_from(options.dynamic_bucket_max_buckets()).unwrap_or(MOST_BUCKETS);
        let most = most.clamp(1, MOST_BUCKETS);
        Self {
            keys: Vec::new(),
            target: options.dynamic_bucket_target_row_num().max(1) as u64,
            initial: options
                .dynamic_bucket_initial_buckets()
                .map_or(1, |n| n.max(1) as usize)
                .min(most),
            most,
            first_open: 0,
        }
    }

    pub(super) fn count(&mut self, bucket: i32, keys: u64) -> Result<u16> {
        let Some(bucket) = u16::try_from(bucket).ok().filter(|b| usize::from(*b) <= MOST_BUCKETS)
        else {
            return Err(Error::corrupt(format!("{bucket} is not a dynamic bucket")));
        };
        *self.slot(bucket.into()) += keys;
        Ok(bucket)
    }

    /// Whether so many keys of an empty partition would all go to bucket 0.
    pub(super) fn first_bucket_holds(&self, keys: usize) -> bool {
        self.initial == 1 && keys as u64 <= self.target
    }

    #[inline]
    pub(super) fn assign(&mut self, hash: i32) -> u16 {
        let spread = |buckets: usize| hash.unsigned_abs() as usize % buckets;
        let mut bucket = if self.initial > 1 { spread(self.initial) } else { 0 };
        if *self.slot(bucket) >= self.target {
            while self.first_open < self.most && *self.slot(self.first_open) >= self.target {
                self.first_open += 1;
            }
            bucket = if self.first_open < self.most { self.first_open } else { spread(self.most) };
        }
        *self.slot(bucket) += 1;
        bucket as u16
    }

    #[inline]
    fn slot(&mut self, bucket: usize) -> &mut u64 {
        if self.keys.len() <= bucket {
            self.keys.resize(bucket + 1, 0);
        }
        &mut self.keys[bucket]
    }
}
