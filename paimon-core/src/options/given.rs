//! Refuses an option that would have no effect, at the time when it is given.
//!
//! A table that already stores such an option is read and written as before.

use std::collections::BTreeMap;

use super::honoured::{ColumnSettings, TableSettings};
use super::others::{self, Access, REFUSED, Refusal, matches};
use super::{MergeEngine, TableKind, TableOptions, column_of};
use crate::error::{Error, Result, suggestion};
use crate::secrets::{MASK, check_location, is_secret_option, masked_value};
use crate::types::Schema;

/// How long the options that are given will hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lifetime {
    /// They are stored, so they may be the user's own properties.
    Table,
    Job,
}

/// Options that the readers and writers of format tables look up for themselves.
const OF_FORMAT_TABLES: &str = "csv.* json.* field-delimiter quote-character escape-character null-literal include-header \
     seq delimiter quote escape nullvalue header";
/// Java's other names for `csv.mode` and `csv.line-delimiter`, and Spark's for the field delimiter.
const IGNORED_BY_FORMAT_TABLES: &str = "mode=failfast lineSep sep";

/// Checks those options of `schema` that differ from the ones `before`.
pub(crate) fn check_given(
    schema: &Schema,
    before: &BTreeMap<String, String>,
    lifetime: Lifetime,
) -> Result<()> {
    let options = TableOptions::new(schema.options.clone())?;
    let is_format_table = TableKind::of(&schema.options) == TableKind::Format;
    for (key, value) in schema.options.iter().filter(|(key, new)| before.get(*key) != Some(new)) {
        if !is_format_table || !OF_FORMAT_TABLES.split(' ').any(|known| matches(known, key)) {
            check_key(key, lifetime)?;
        }
        if ["path", super::OBJECT_LOCATION].contains(&key.as_str()) {
            check_location(value)?;
        }
        let setting = format!("option '{key}' = '{}'", masked_value(key, value));
        if value == MASK && is_secret_option(key, value) {
            return Err(Error::invalid(format!("{setting} is a mask; give the real value")));
        }
        if let Some(refusal) = Refusal::find(Access::Giving, key, value) {
            let feature = refusal.feature;
            return Err(Error::unsupported(format!(
                "{setting} asks for {feature}, which this library lacks"
            )));
        }
        if is_format_table && others::asks(IGNORED_BY_FORMAT_TABLES, key, value) {
            return Err(Error::unsupported(format!("{setting} is not supported")));
        }
        if let Some(need) = unmet_need(key, value, schema, &options) {
            return Err(Error::invalid(format!("{setting} has no effect without {need}")));
        }
    }
    Ok(())
}

/// What Java Paimon needs too for an option to take effect, although it does not say so.
fn unmet_need(
    key: &str,
    value: &str,
    schema: &Schema,
    options: &TableOptions,
) -> Option<&'static str> {
    let (has_key, engine) = (!schema.primary_keys.is_empty(), options.merge_engine());
    let [is_partial, aggregates] =
        [MergeEngine::PartialUpdate, MergeEngine::Aggregation].map(|wanted| engine == wanted);
    let needs = [
        (
            "merge-engine=deduplicate sequence.field record-level.expire-time",
            has_key,
            "a primary key",
        ),
        (
            "fields.*.aggregate-function fields.default-aggregate-function",
            aggregates || is_partial,
            "'merge-engine' = 'aggregation' or 'partial-update'",
        ),
        (
            "fields.*.sequence-group partial-update.remove-record-on-delete=false \
             partial-update.remove-record-on-sequence-group",
            is_partial,
            "'merge-engine' = 'partial-update'",
        ),
        ("aggregation.remove-record-on-delete=false", aggregates, "'merge-engine' = 'aggregation'"),
    ];
    let unmet =
        needs.into_iter().find(|(keys, is_met, _)| !is_met && others::asks(keys, key, value));
    unmet.map(|(_, _, need)| need)
}

/// Refuses a key that is no table option, and names the nearest that is.
pub fn check_option_key(key: &str) -> Result<()> {
    check_key(key, Lifetime::Job)
}

fn check_key(key: &str, lifetime: Lifetime) -> Result<()> {
    let honoured = || TableSettings::DECLARATIONS.iter().flat_map(|known| known.keys).copied();
    let known = || honoured().chain(others::patterns());
    if column_of(key).is_some() || known().any(|known| known == key) {
        return Ok(());
    }
    let refused = REFUSED.iter().flat_map(Refusal::entries).map(|(known, _)| known);
    let hint = match key.strip_prefix("fields.").and_then(|path| path.split_once('.')) {
        Some((_, option)) => {
            suggestion(option, ColumnSettings::DECLARATIONS.iter().map(|known| known.keys[0]))
        }
        None => (honoured().chain(refused).filter_map(|known| Some((slips(key, known)?, known))))
            .min()
            .map_or_else(String::new, |(_, meant)| suggestion(meant, [meant])),
    };
    if hint.is_empty() && known().any(|pattern| matches(pattern, key)) {
        return Ok(());
    }
    let group = key.split('.').next().filter(|_| key.contains(['.', '-']));
    let is_in_group =
        known().any(|known| known.split_once('.').is_some_and(|(g, _)| Some(g) == group));
    let advice = match lifetime {
        _ if !hint.is_empty() => &hint,
        Lifetime::Job => "",
        Lifetime::Table if is_in_group => "; a property of your own needs another prefix",
        Lifetime::Table => return Ok(()),
    };
    Err(Error::invalid(format!("there is no table option '{key}'{advice}")))
}

/// By how many keystrokes `typed` misses a key, if that is few. Case and separators do not count.
fn slips(typed: &str, known: &str) -> Option<usize> {
    let plain = |key: &str| key.trim().to_lowercase().replace(['.', '_', ' '], "-");
    let count = strsim::damerau_levenshtein(&plain(typed), &plain(known));
    // Many a word is two letters from `type` or `bucket`.
    (!known.contains('*') && count <= if known.len() < 8 { 1 } else { 2 }).then_some(count)
}
