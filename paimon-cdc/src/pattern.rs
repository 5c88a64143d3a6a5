//! A pattern for the names of a source's tables.

use std::fmt;
use std::str::FromStr;

use paimon_core::{Error, ErrorKind};
use regex::Regex;

/// A regular expression for a whole name, with or without its database and schema.
#[derive(Debug, Clone)]
pub struct TablePattern {
    typed: String,
    whole: Regex,
}

impl TablePattern {
    pub(crate) fn matches(&self, name: &str) -> bool {
        self.whole.is_match(name)
    }
}

impl FromStr for TablePattern {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self, Error> {
        let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
        let whole =
            whole.map_err(|error| Error::new(ErrorKind::InvalidInput, error.to_string()))?;
        Ok(Self { typed: pattern.into(), whole })
    }
}

impl fmt::Display for TablePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}
