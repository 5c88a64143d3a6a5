//! Functions of arrays, maps and rows.

use super::Declaration;

pub(super) const FUNCTIONS: &[&[Declaration]] = &[];
