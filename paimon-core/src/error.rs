//! The crate's one error type.

use std::cell::Cell;
use std::sync::Once;
use std::{fmt, panic};

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What the caller can do about an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A database, table, version or file does not exist.
    NotFound,
    /// The name is taken.
    AlreadyExists,
    /// An argument, option or value is wrong. Correct it and call again.
    InvalidInput,
    /// The table uses, or the call asks for, a feature that this library lacks.
    Unsupported,
    /// Another writer got in the way and nothing was committed. Running again may succeed.
    Conflict,
    /// A file of the table is damaged.
    Corrupt,
    /// The storage failed and nothing was committed.
    Storage,
    /// The commit may have landed. Look at the table before running again.
    OutcomeUnknown,
    /// A location is outside the [`ALLOWED_DIRECTORIES`](crate::ALLOWED_DIRECTORIES).
    Forbidden,
    /// A fault in this library.
    Internal,
}

/// A failure, with a message that names the table, file, column or option at fault.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// Builds an error, for adapters that report their own in these terms.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub(crate) fn already_exists(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::AlreadyExists, message)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn redefined() -> Self {
        Self::conflict("its definition changed meanwhile")
    }

    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub(crate) fn corrupt(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    pub(crate) fn storage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Storage, message)
    }

    pub(crate) fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// Puts what was being worked on in front of the message.
    pub(crate) fn within(self, subject: impl fmt::Display) -> Self {
        Self { kind: self.kind, message: format!("{subject}: {}", self.message) }
    }

    /// Blames a decoding failure on a file. Storage failures and refusals keep their kind.
    pub(crate) fn in_file(self, path: impl fmt::Display) -> Self {
        match self.kind {
            ErrorKind::Storage | ErrorKind::NotFound | ErrorKind::Forbidden => self,
            ErrorKind::Unsupported => self.within(format_args!("file {path}")),
            _ => Self::corrupt(format!("file {path} is damaged: {}", self.message)),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::internal(error.to_string())
    }
}

impl From<parquet::errors::ParquetError> for Error {
    fn from(error: parquet::errors::ParquetError) -> Self {
        Self::internal(error.to_string())
    }
}

/// "; did you mean `x`?" for the candidate nearest to a mistyped name, or nothing.
pub fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let typed = name.to_lowercase();
    candidates
        .into_iter()
        .map(|known| (strsim::damerau_levenshtein(&typed, &known.to_lowercase()), known))
        .filter(|(distance, _)| *distance <= 2 && *distance < typed.chars().count())
        .min()
        .map_or_else(String::new, |(_, known)| format!("; did you mean `{known}`?"))
}

/// The libraries of file formats may panic on bytes that are damaged in just the wrong way.
pub(crate) fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local! {
        static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
    }
    // Such a panic becomes an error, so it is not printed. All others go where they went before.
    static HOOK: Once = Once::new();
    if !std::thread::panicking() {
        HOOK.call_once(|| {
            let print = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                if !IS_GUARDED.get() {
                    print(panic);
                }
            }));
        });
    }
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(decode));
    IS_GUARDED.set(was_guarded);
    outcome.unwrap_or_else(|_| Err(Error::corrupt("it cannot be decoded")))
}
