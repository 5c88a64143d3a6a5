//! DuckDB's secrets as storage and catalog options, and settings without theirs.

use paimon_core::{MASK, Result, is_secret_option, masked_value};

use crate::arguments::{Options, options_of};
use crate::bridge::ffi::{Pair, Secret};
use crate::bridge::{Answer, guarded};
use crate::invalid;

/// A setting as `current_setting` may show it.
pub(crate) fn masked(options: &[Pair]) -> Answer<Vec<Pair>> {
    let mask = |Pair { key, value }: &Pair| match value == MASK {
        true => Err(invalid(format!("'{key}' is a setting's mask, not the secret behind it"))),
        false => Ok(Pair { key: key.clone(), value: masked_value(key, value).to_owned() }),
    };
    guarded(|| options.iter().map(mask).collect())
}

/// The secret of that name, or else the one whose scope has most in common with the first of the
/// locations that lies in any.
pub(crate) fn chosen<'a>(
    secrets: &'a [Secret],
    name: &str,
    locations: &[&str],
) -> Result<Option<&'a Secret>> {
    if !name.is_empty() {
        let named = secrets.iter().find(|secret| secret.name.eq_ignore_ascii_case(name));
        let missing = || invalid(format!("there is no secret `{name}` of the type s3 or paimon"));
        return named.map(Some).ok_or_else(missing);
    }
    let nearest = |location: &&str| {
        let fit = |secret: &'a Secret| {
            let scopes = secret.scope.iter().filter(|scope| location.starts_with(scope.as_str()));
            Some((scopes.map(String::len).max()?, secret))
        };
        secrets.iter().filter_map(fit).max_by_key(|(length, _)| *length)
    };
    let mut remote = locations.iter().filter(|location| location.contains("://"));
    Ok(remote.find_map(nearest).map(|(_, secret)| secret))
}

impl Secret {
    /// Its storage options, unless the `given` ones have keys of their own.
    pub(crate) fn storage_beside(&self, given: &Options) -> Options {
        let is_key = |(key, value): (&String, &String)| {
            let families = ["s3", "fs.", "azure.", "gs."];
            is_secret_option(key, value) && families.iter().any(|start| key.starts_with(start))
        };
        if given.iter().any(is_key) {
            return Options::new();
        }
        let option = |Pair { key, value }: &Pair| {
            let (name, value) = match key.as_str() {
                _ if value.is_empty() => return None,
                "key_id" => ("access-key", value.clone()),
                "secret" => ("secret-key", value.clone()),
                "session_token" => ("session-token", value.clone()),
                "region" | "endpoint" => (key.as_str(), value.clone()),
                "url_style" => {
                    ("path.style.access", value.eq_ignore_ascii_case("path").to_string())
                }
                "use_ssl" => ("connection.ssl.enabled", value.clone()),
                _ => return None,
            };
            Some((format!("s3.{name}"), value))
        };
        self.fields.iter().filter_map(option).chain(options_of(&self.storage)).collect()
    }
}
