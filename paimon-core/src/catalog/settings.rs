//! A catalog's options, each of which is used, known to change nothing, or refused.

use std::collections::BTreeMap;

use super::metastore::DEFAULT_DATABASE;
use crate::error::{Error, Result, suggestion};
use crate::secrets::is_secret_option;
use crate::storage::{Storage, is_storage_option};

/// Accepted with this value only, unless the kind of catalog has taken them.
const INERT: [(&str, &str); 10] = [
    ("type", "paimon"),
    ("default-database", DEFAULT_DATABASE),
    ("table.type", "managed"),
    ("lock.enabled", "false"),
    ("case-sensitive", "true"),
    ("allow-upper-case", "true"),
    ("sync-all-properties", "true"),
    ("format-table.enabled", "true"),
    ("data-token.enabled", "false"),
    ("location-in-properties", "false"),
];
/// These tune Java's own caches and pools.
const HARMLESS_PREFIXES: [&str; 4] = ["cache-enabled", "cache.", "client-pool-", "local-cache."];

pub(super) struct Settings {
    untaken: BTreeMap<String, String>,
    asked_for: Vec<&'static str>,
    pub storage: BTreeMap<String, String>,
    pub table_defaults: BTreeMap<String, String>,
}

/// Messages show a server's address, so the `uri` must have no secret in that part.
pub(super) fn check_uri(uri: &str) -> Result<()> {
    let holds_secret = match uri.strip_prefix("jdbc:") {
        // Its login and its parameters are never shown.
        Some(url) => url.split('?').next().and_then(|start| start.split_once("://")).is_some_and(
            |(_, address)| {
                let path = address.split_once('/').unwrap_or_default().1;
                path.contains('@') || is_secret_option("uri", path)
            },
        ),
        None => uri.contains('@') || is_secret_option("uri", uri),
    };
    match holds_secret {
        true => Err(Error::invalid(
            "'uri' cannot hold a user, a password or a token there; give them as options, such as \
             'jdbc.password' or 'token'",
        )),
        false => Ok(()),
    }
}

impl Settings {
    pub(super) fn new(options: BTreeMap<String, String>) -> Self {
        let (storage, untaken) = options.into_iter().partition(|(key, _)| is_storage_option(key));
        let mut settings =
            Self { untaken, storage, asked_for: Vec::new(), table_defaults: BTreeMap::new() };
        settings.table_defaults = settings.take_prefixed("table-default.");
        settings
    }

    pub(super) fn take(&mut self, key: &'static str) -> Option<String> {
        self.asked_for.push(key);
        self.untaken.remove(key)
    }

    pub(super) fn require(&mut self, key: &'static str) -> Result<String> {
        let found = self.take(key);
        found.ok_or_else(|| {
            let is_near = |given: &&String| !suggestion(given, [key]).is_empty();
            match self.untaken.keys().find(is_near) {
                Some(given) => self.refusal(given),
                None => Error::invalid(format!("the catalog needs the option '{key}'")),
            }
        })
    }

    /// By what follows the prefix.
    pub(super) fn take_prefixed(&mut self, prefix: &str) -> BTreeMap<String, String> {
        let taken = self.untaken.extract_if(.., |key, _| key.starts_with(prefix));
        taken.map(|(key, value)| (key[prefix.len()..].to_owned(), value)).collect()
    }

    pub(super) fn warehouse(&mut self) -> Result<Storage> {
        Storage::connect(&self.require("warehouse")?, &self.storage)
    }

    /// Refuses whatever has not been taken.
    pub(super) fn finish(&self) -> Result<()> {
        for (key, value) in &self.untaken {
            match INERT.iter().find(|(known, _)| known == key) {
                Some((_, only)) if value.eq_ignore_ascii_case(only) => {}
                Some((_, only)) => {
                    return Err(Error::unsupported(format!(
                        "in this catalog the option '{key}' can only be '{only}', not '{value}'"
                    )));
                }
                None if HARMLESS_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) => {}
                None => return Err(self.refusal(key)),
            }
        }
        Ok(())
    }

    fn refusal(&self, key: &str) -> Error {
        let known = INERT.iter().map(|(known, _)| *known).chain(self.asked_for.iter().copied());
        let hint = suggestion(key, known);
        Error::unsupported(format!("the catalog option '{key}' is not supported{hint}"))
    }
}
