//! Which of the source's tables a run takes events from.

use std::fmt;
use std::str::FromStr;

use anyhow::anyhow;
use paimon_core::foreign::Text;
use paimon_core::{Error, ErrorKind};
use regex::Regex;

/// The database, schema and table that an event names, each as JSON.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct SourceTable<'a>(pub [Option<&'a str>; 3]);

/// Which of the source's tables to take events from. By default there may be only one.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SourceTables {
    /// Takes the events of the tables that match, and merges them.
    pub including_tables: Option<TablePattern>,
    /// Skips the events of the tables that match.
    pub excluding_tables: Option<TablePattern>,
}

/// A regular expression for a whole name, with or without its database and schema.
#[derive(Debug, Clone)]
pub struct TablePattern(Regex);

impl TablePattern {
    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

impl FromStr for TablePattern {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self, Error> {
        let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
        whole.map(Self).map_err(|error| Error::new(ErrorKind::InvalidInput, error.to_string()))
    }
}

pub(super) enum Verdict {
    Take,
    Skip,
    /// It is the first table that the events name.
    First(String),
    /// It is not the table that is followed.
    Second(anyhow::Error),
}

impl SourceTables {
    /// An event that names no table is taken.
    pub(super) fn judge(&self, table: &SourceTable<'_>, followed: Option<&str>) -> Verdict {
        let [database, schema, Some(own)] = table.0.map(|json| Text::of(json?)) else {
            return Verdict::Take;
        };
        let joined = |parts: &[Option<&str>]| {
            let parts = parts.iter().flatten().copied().filter(|part| !part.is_empty());
            Vec::from_iter(parts).join(".")
        };
        let (database, schema, own) = (database.as_deref(), schema.as_deref(), Some(&*own));
        let full = joined(&[database, schema, own]);
        let names = [&joined(&[own]), &joined(&[schema, own]), &joined(&[database, own]), &full];
        let matches = |pattern: &TablePattern| names.iter().any(|name| pattern.0.is_match(name));
        let is_skipped = self.excluding_tables.as_ref().is_some_and(matches)
            || self.including_tables.as_ref().is_some_and(|pattern| !matches(pattern));
        match followed {
            _ if is_skipped => Verdict::Skip,
            None => Verdict::First(full),
            Some(followed) if followed == full || self.merges() => Verdict::Take,
            Some(followed) => Verdict::Second(anyhow!(
                "it is an event of {full}, and earlier ones were of {followed}; name the table to \
                 take with --including_tables, or several to merge them, as in 'one|other'"
            )),
        }
    }

    pub(super) fn merges(&self) -> bool {
        self.including_tables.is_some()
    }
}

/// As the command's flags, which is how the ledger stores them.
impl fmt::Display for SourceTables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = [("including", &self.including_tables), ("excluding", &self.excluding_tables)];
        let typed = flags.into_iter().filter_map(|(flag, pattern)| {
            let pattern = pattern.as_ref()?.0.as_str().strip_prefix("^(?:")?.strip_suffix(")$")?;
            Some(format!("--{flag}_tables '{pattern}'"))
        });
        f.write_str(&Vec::from_iter(typed).join(" "))
    }
}
