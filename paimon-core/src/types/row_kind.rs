//! What a row of a changelog does to its key.

use crate::error::{Error, Result};

/// What a row of a changelog does to its key. The discriminants are the stored values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(i8)]
pub enum RowKind {
    /// `+I`
    Insert = 0,
    /// `-U`, the row as it was before an update.
    UpdateBefore = 1,
    /// `+U`, the row as it is after an update.
    UpdateAfter = 2,
    /// `-D`
    Delete = 3,
}

impl RowKind {
    /// The optional column of a written batch that holds each row's kind, as text such as `-D`
    /// or as the `Int8` discriminant.
    pub const COLUMN: &'static str = "rowkind";

    const ALL: [Self; 4] = [Self::Insert, Self::UpdateBefore, Self::UpdateAfter, Self::Delete];

    /// `+I`, `-U`, `+U` or `-D`.
    pub fn as_str(self) -> &'static str {
        ["+I", "-U", "+U", "-D"][self as usize]
    }

    pub(crate) fn is_retraction(self) -> bool {
        matches!(self, Self::UpdateBefore | Self::Delete)
    }

    pub(crate) fn from_byte(byte: i8) -> Result<Self> {
        let kind = Self::ALL.get(byte as u8 as usize).copied();
        kind.ok_or_else(|| Error::invalid(format!("{byte} is not a row kind; use 0 to 3")))
    }

    pub(crate) fn from_text(text: &str) -> Result<Self> {
        let kind = Self::ALL.into_iter().find(|kind| kind.as_str().eq_ignore_ascii_case(text));
        kind.ok_or_else(|| {
            Error::invalid(format!("'{text}' is not a row kind; use +I, -U, +U or -D"))
        })
    }
}
