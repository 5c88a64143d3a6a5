//! Table options that `SET` gives to all tables, or to those whose names match.

use std::collections::BTreeMap;

use paimon_core::check_option_key;

use super::Options;
use super::error::Result;

const ANY: &str = "*";

/// By the pattern of catalog, database and table, and by the option's key.
#[derive(Default)]
pub(super) struct TableOptions(BTreeMap<([String; 3], String), String>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

impl TableOptions {
    /// Says whether `setting` is about a table option.
    pub(super) fn set(&mut self, setting: &str, value: Option<&str>) -> Result<bool> {
        let prefixed = setting.strip_prefix("spark.").unwrap_or(setting).strip_prefix("paimon.");
        let rest = prefixed.unwrap_or(setting);
        let (pattern, key) =
            match (check_option_key(rest), &Vec::from_iter(rest.splitn(4, '.'))[..]) {
                (Ok(()), _) => ([ANY; 3], rest),
                (Err(_), _) if prefixed.is_none() => return Ok(false),
                (Err(_), &[catalog, database, table, key]) => {
                    check_option_key(key)?;
                    ([catalog, database, table], key)
                }
                (Err(unknown), _) => return Err(unknown.into()),
            };
        let entry = (pattern.map(str::to_owned), key.to_owned());
        match value {
            Some(value) => self.0.insert(entry, value.to_owned()),
            None => self.0.remove(&entry),
        };
        Ok(true)
    }

    /// Those that are `given` win, and then the pattern that names the most.
    pub(super) fn under(&self, given: Options, name: [&str; 3], access: Access) -> Options {
        // A write goes to the table as it is now, whatever reads are to see.
        let applies = |key: &str| {
            access == Access::Read || !(key.starts_with("scan.") || key.starts_with("incremental-"))
        };
        let fits = |pattern: &[String; 3]| {
            pattern.iter().zip(name).all(|(wanted, part)| wanted == ANY || wanted == part)
        };
        let mut found = Vec::from_iter(
            self.0.iter().filter(|((pattern, key), _)| fits(pattern) && applies(key)),
        );
        found.sort_by_key(|((pattern, _), _)| pattern.iter().filter(|part| *part != ANY).count());
        found
            .into_iter()
            .map(|((_, key), value)| (key.clone(), value.clone()))
            .chain(given)
            .collect()
    }
}
