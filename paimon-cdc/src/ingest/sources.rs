//! Which of the source's tables a run takes events from.

use std::fmt;

use anyhow::anyhow;

use crate::TablePattern;
use crate::events::event::NamedTable;

/// Which of the source's tables to take events from. By default there may be only one.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SourceTables {
    /// Takes the events of the tables that match, and merges them.
    pub including_tables: Option<TablePattern>,
    /// Skips the events of the tables that match.
    pub excluding_tables: Option<TablePattern>,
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
    pub(super) fn judge(&self, table: &NamedTable<'_>, followed: Option<&str>) -> Verdict {
        let Some(name) = table.name() else { return Verdict::Take };
        let (full, names) = (name.to_string(), name.spellings());
        let matches = |pattern: &TablePattern| names.iter().any(|name| pattern.matches(name));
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
            pattern.as_ref().map(|pattern| format!("--{flag}_tables '{pattern}'"))
        });
        f.write_str(&Vec::from_iter(typed).join(" "))
    }
}
