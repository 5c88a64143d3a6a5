//! Turns data files into batches: one file at a time, or merged.

mod columns;
mod cuts;
mod difference;
mod file;
mod key_filters;
mod keys;
mod masks;
mod merged;
mod metrics;
mod probe;
mod retyped;
mod section;
mod stitched;
mod surplus;
mod transitions;
mod windows;

pub(crate) use columns::{KIND_COLUMN, ROW_ID_COLUMN, SEQUENCE_COLUMN};
pub(crate) use cuts::{cut, cut_to_fill};
pub(crate) use difference::Difference;
pub(crate) use file::FileRead;
pub(crate) use keys::Keys;
pub(crate) use masks::{Mask, Masks};
pub(crate) use merged::keep_nearest_level;
pub use metrics::ScanMetrics;
pub(crate) use metrics::SharedMetrics;
pub(crate) use probe::Probe;
pub(crate) use retyped::TypeChanges;
pub(crate) use section::{Section, SectionReader};
pub(crate) use stitched::row_id_groups;
pub(crate) use surplus::Surplus;
pub(crate) use transitions::Transitions;
pub(crate) use windows::Windows;
