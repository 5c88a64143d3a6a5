//! Aggregate and window functions.

use super::Declaration;

pub(super) const FUNCTIONS: &[&[Declaration]] = &[];
