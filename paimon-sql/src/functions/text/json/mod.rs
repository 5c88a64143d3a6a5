//! JSON that is held as text.

mod document;
mod member;
mod path;
pub(super) mod reading;
pub(super) mod writing;
