//! Keeps whatever grants access out of usage errors and the shell's history.

use anyhow::{Result, bail};
use clap::error::{ContextKind, ContextValue};
use paimon_core::{MASK, check_location, is_secret_option, masked_location, masked_value};

/// Whether a statement could hold a secret. It need not be valid, so this errs on the safe side.
pub(crate) fn may_be_in(sql: &str) -> bool {
    let has_values = sql.contains(['\'', '"', '=']);
    has_values && sql.split(['\'', '"']).any(|part| is_secret_option(part, part))
}

/// Messages quote the names of tables and files, so no secret may be taken for one.
pub(crate) fn check_arguments() -> Result<()> {
    for pair in arguments().windows(2).filter(|pair| !takes_option(&pair[0])) {
        let is_name = |text: &str| text.chars().all(|c| c.is_alphanumeric() || ".-".contains(c));
        if pair[1].split_once(":/").is_some_and(|(scheme, _)| is_name(scheme))
            && !is_source(&pair[1])
        {
            check_location(&pair[1])?;
        }
        if let Some((key, _)) = pair[1].split_once('=')
            && key.contains('.')
            && is_name(key)
            && is_secret_option(key, "")
        {
            bail!("the option '{key}' needs a --catalog_conf of its own in front of it");
        }
    }
    Ok(())
}

/// The URL that `sync` follows has a login, and is never shown.
fn is_source(argument: &str) -> bool {
    let schemes = ["postgres", "mysql", "mariadb", "kafka"];
    let mut all = arguments().into_iter().skip_while(|word| word != "sync");
    let is_url =
        |word: &String| schemes.iter().any(|it| word.starts_with(it)) && word.contains("://");
    let is_value = arguments().windows(2).any(|pair| {
        pair[1] == argument
            && pair[0].starts_with("--")
            && !["--once", "--remove", "--overwrite", "--verbose"].contains(&&*pair[0])
    });
    !is_value && all.find(is_url).is_some_and(|url| url == argument)
}

/// A usage error quotes the argument at fault, which may be an option that was typed wrongly.
pub(crate) fn out_of_usage(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidValue, ContextKind::InvalidArg, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(quoted)) = error.get(kind)
            && let shown = shown(quoted)
            && shown != *quoted
        {
            error.insert(kind, ContextValue::String(shown));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}

/// Whether the text in front of an `=` already has a secret in it, as `s3.secret-key:abc==` does.
pub(crate) fn runs_into_secret(key: &str) -> bool {
    key.trim().split_once([':', ' ']).is_some_and(|(key, rest)| is_secret_option(key, rest))
}

fn shown(argument: &str) -> String {
    match argument.split_once(['=', ':', ' ']) {
        _ if argument.starts_with("--") => argument.to_owned(),
        _ if follows_secret_option(argument) => MASK.to_owned(),
        Some((key, value)) if !value.starts_with('/') || is_secret_option(key, "") => {
            let start = &argument[..=key.len()];
            format!("{start}{}", masked_value(key, value))
        }
        _ => masked_location(argument).into_owned(),
    }
}

/// As `abc` does in `--catalog_conf s3.secret-key abc`.
fn follows_secret_option(word: &str) -> bool {
    arguments().windows(3).any(|three| {
        let (key, value) = three[1].split_once('=').unwrap_or((&three[1], ""));
        takes_option(&three[0]) && is_secret_option(key, value) && three[2] == word
    })
}

fn takes_option(flag: &str) -> bool {
    flag.starts_with("--") && flag.ends_with("conf") || ["-o", "--option"].contains(&flag)
}

/// With each `--flag=value` in two.
fn arguments() -> Vec<String> {
    let parts = |argument: &str| {
        let most = if argument.starts_with("--") { 2 } else { 1 };
        Vec::from_iter(argument.splitn(most, '=').map(str::to_owned))
    };
    std::env::args_os().flat_map(|argument| parts(&argument.to_string_lossy())).collect()
}
