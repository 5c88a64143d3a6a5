//! Arithmetic, conditions and casts.

use super::Declaration;

pub(super) const FUNCTIONS: &[&[Declaration]] = &[];
