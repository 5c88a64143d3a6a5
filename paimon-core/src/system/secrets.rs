//! Keeps whatever grants access out of the system tables that list options.

use std::collections::BTreeMap;

const HIDDEN: &str = "******";
const TELLING_WORDS: [&str; 8] =
    ["secret", "password", "token", "accesskey", "accountkey", "apikey", "credential", "jaas"];

pub(crate) fn without_secrets(options: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let shown = |(key, value): (&String, &String)| {
        (key.clone(), if is_secret_option(key, value) { HIDDEN } else { value }.to_owned())
    };
    options.iter().map(shown).collect()
}

/// Whether an option grants access, so that its value must never be shown.
pub fn is_secret_option(key: &str, value: &str) -> bool {
    let letters = key.to_lowercase().replace(['-', '.', '_'], "");
    // A column may be called anything.
    let is_named_so =
        !key.starts_with("fields.") && TELLING_WORDS.iter().any(|word| letters.contains(word));
    // A URL can hold a password before its host.
    is_named_so || (value.contains("://") || key.ends_with("endpoint")) && value.contains('@')
}
