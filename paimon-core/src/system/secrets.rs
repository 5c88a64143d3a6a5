//! Keeps whatever grants access out of the system tables that list options.

use std::collections::BTreeMap;

const HIDDEN: &str = "******";
const TELLING_WORDS: [&str; 9] = [
    "secret",
    "password",
    "token",
    "accesskey",
    "accountkey",
    "apikey",
    "credential",
    "jaas",
    "authorization",
];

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
    // A URL can hold a password before its host, where Azure's has a container, or as a parameter.
    let is_url = value.contains("://") && !value.starts_with("abfs") || key.ends_with("endpoint");
    is_named_so || is_url && (value.contains('@') || value.to_lowercase().contains("password="))
}
