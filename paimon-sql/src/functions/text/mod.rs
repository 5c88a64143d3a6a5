//! Functions of text, patterns, hashes and JSON.

use super::Declaration;

pub(super) const FUNCTIONS: &[&[Declaration]] = &[];
