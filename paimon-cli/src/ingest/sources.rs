//! Which of the source's tables a run takes events from.

use std::fmt;

use anyhow::anyhow;
use paimon_files::Text;
use regex::Regex;

/// The database, schema and table that an event names, each as JSON.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct SourceTable<'a>(pub [Option<&'a str>; 3]);

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Source tables", rename_all = "snake_case")]
pub(super) struct SourceFlags {
    /// Take the events of the tables that match, such as 'orders' or 'shop.orders_.*', and merge them
    #[arg(long, alias = "including-tables", value_name = "REGEX", value_parser = whole_name)]
    including_tables: Option<Regex>,
    /// Skip the events of the tables that match
    #[arg(long, alias = "excluding-tables", value_name = "REGEX", value_parser = whole_name)]
    excluding_tables: Option<Regex>,
}

pub(super) enum Verdict {
    Take,
    Skip,
    /// It is the first table that the events name.
    First(String),
    /// It is not the table that is followed.
    Second(anyhow::Error),
}

fn whole_name(pattern: &str) -> Result<Regex, regex::Error> {
    Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
}

impl SourceFlags {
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
        let matches = |pattern: &Regex| names.iter().any(|name| pattern.is_match(name));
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

/// As they were typed.
impl fmt::Display for SourceFlags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = [("including", &self.including_tables), ("excluding", &self.excluding_tables)];
        let typed = flags.into_iter().filter_map(|(flag, pattern)| {
            let pattern = pattern.as_ref()?.as_str().strip_prefix("^(?:")?.strip_suffix(")$")?;
            Some(format!("--{flag}_tables '{pattern}'"))
        });
        f.write_str(&Vec::from_iter(typed).join(" "))
    }
}
