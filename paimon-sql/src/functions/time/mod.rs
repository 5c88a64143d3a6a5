//! Functions of dates and times.

use super::Declaration;

pub(super) const FUNCTIONS: &[&[Declaration]] = &[];
