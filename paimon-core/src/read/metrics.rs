//! What a scan has read and skipped.

use std::sync::Arc;

use parking_lot::Mutex;

/// A scan's counters so far, over all its splits.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScanMetrics {
    /// Data files opened. A file that several splits share counts for each.
    pub files_read: u64,
    /// Data files ruled out while planning, less those in manifests that were ruled out whole.
    pub files_skipped: u64,
    /// Rows whose values were decoded, before merging and filtering.
    pub rows_read: u64,
    /// Rows whose values were not decoded, by file, row-group or page statistics.
    pub rows_skipped: u64,
    /// Bytes of data pages fetched.
    pub bytes_read: u64,
}

pub(crate) type SharedMetrics = Arc<Mutex<ScanMetrics>>;
