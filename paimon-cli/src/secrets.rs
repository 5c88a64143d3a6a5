//! Keeps whatever grants access out of messages and the shell's history.
//!
//! The libraries quote no secret themselves, but a server's reply may, and so may a mistyped URL.

use clap::error::{ContextKind, ContextValue};
use paimon_core::is_secret_option;
use parking_lot::Mutex;

const HIDDEN: &str = "******";
/// Hiding a shorter one would garble ordinary words, and so give it away.
const SHORTEST: usize = 4;

static KNOWN: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Remembers an option's value if it is a secret.
pub(crate) fn note(key: &str, value: &str) {
    if is_secret_option(key, value) && value.len() >= SHORTEST {
        KNOWN.lock().push(value.to_owned());
    }
}

/// Remembers the secrets among a script's `'key' = 'value'` pairs.
pub(crate) fn note_in_sql(sql: &str) {
    for (before, _) in sql.match_indices('=') {
        let key =
            sql[..before].trim_end().strip_suffix('\'').and_then(|text| text.rsplit('\'').next());
        let value = || sql[before + 1..].trim_start().strip_prefix('\'')?.split('\'').next();
        if let Some((key, value)) = key.and_then(|key| Some((key, value()?))) {
            note(key, value);
        }
    }
}

/// Whether a statement could hold a secret. It need not be valid, so this errs on the safe side.
pub(crate) fn may_be_in(sql: &str) -> bool {
    let has_values = sql.contains(['\'', '"', '=']);
    has_values && is_secret_option(&format!(" {sql}"), "") || hidden(sql) != sql
}

pub(crate) fn hidden(message: &str) -> String {
    let message =
        KNOWN.lock().iter().fold(message.to_owned(), |text, secret| text.replace(secret, HIDDEN));
    let mut parts = message.split("://");
    let mut shown = parts.next().unwrap_or_default().to_owned();
    for rest in parts {
        let url = rest.split(|c: char| c.is_whitespace() || c == '\'').next().unwrap_or(rest);
        // A secret key may have slashes, so the user's part runs to the last `@`.
        let user = url.rfind('@').filter(|at| url[..*at].contains(':'));
        shown +=
            &user.map_or_else(|| format!("://{rest}"), |at| format!("://{HIDDEN}{}", &rest[at..]));
    }
    shown
}

/// A usage error quotes the argument at fault, which may be a secret that lacks its `=`.
pub(crate) fn out_of_usage(mut error: clap::Error) -> clap::Error {
    let is_telling = |argument: &str| is_secret_option(argument, argument);
    if std::env::args_os().skip(1).any(|argument| is_telling(&argument.to_string_lossy())) {
        for kind in
            [ContextKind::InvalidValue, ContextKind::InvalidArg, ContextKind::InvalidSubcommand]
        {
            let is_flag = |text: &str| {
                kind == ContextKind::InvalidArg && text.starts_with("--") && !is_telling(text)
            };
            if matches!(error.get(kind), Some(ContextValue::String(text)) if !is_flag(text)) {
                error.insert(kind, ContextValue::String(HIDDEN.into()));
                error.remove(ContextKind::Suggested);
            }
        }
    }
    error
}
