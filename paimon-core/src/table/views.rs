//! Other views of a table: an earlier version, a branch, a system table, a range of changes,
//! or the same rows under other options.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;

use super::Table;
use crate::error::{Error, Result};
use crate::metadata::{Context, Controls, Pins, Recipe, branches, tags};
use crate::options::{self, Ends, Reading};
use crate::system::SystemTable;
use crate::types::Literal;
use crate::types::clock::parse_instant;
use crate::{scan, validate};

/// Which version of a table to read. `Version::default()` is the newest.
///
/// At most one of `snapshot`, `tag` and `timestamp` may be set. They count within the branch.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Version {
    /// A snapshot's number.
    pub snapshot: Option<i64>,
    /// A tag's name.
    pub tag: Option<String>,
    /// The last snapshot at or before this time: milliseconds since 1970, a timestamp in UTC, or
    /// text that is in the machine's zone unless it has an offset.
    pub timestamp: Option<Literal>,
    /// A branch's name.
    pub branch: Option<String>,
}

impl Table {
    /// The table as of a version, with the columns that it had then.
    pub async fn at(&self, version: &Version) -> Result<Self> {
        let chosen = version.reading().map_err(|error| self.context.blame(error))?;
        if chosen.is_none() && version.branch.is_none() {
            return Ok(self.clone());
        }
        self.viewed(View { chosen, branch: version.branch.clone(), ..View::default() }).await
    }

    /// The table with options that hold for this handle alone, as in a `/*+ OPTIONS(...) */` hint.
    ///
    /// An option that names a version, such as `scan.snapshot-id`, gives that version's columns.
    pub async fn with_options(&self, options: BTreeMap<String, String>) -> Result<Self> {
        self.viewed(View::of_options(options)).await
    }

    /// The table as one query reads it. See [`Pins`].
    pub fn with_pins(&self, pins: &Pins) -> Result<Self> {
        self.with_controls(&Controls { pins: Some(pins.clone()), ..self.context.controls.clone() })
    }

    /// The pins that it reads through.
    pub fn pins(&self) -> Option<&Pins> {
        self.context.controls.pins.as_ref()
    }

    /// The table under these controls in the place of its own. Its other views keep them.
    pub fn with_controls(&self, controls: &Controls) -> Result<Self> {
        Ok(Self { context: self.context.with_controls(controls.clone())?, ..self.clone() })
    }

    /// A system table, such as `files`, of this version of the table.
    pub fn system_table(&self, name: &str) -> Result<Self> {
        let context = self.data()?.clone();
        let system = SystemTable::new(&context, name).map_err(|error| context.blame(error))?;
        Ok(Self { context, system: Some(system.into()), draft: None })
    }

    /// What changed after `from` and up to `to`, as the rows of `$audit_log`, overwrites included.
    ///
    /// The ends are snapshots' numbers or tags, or both are timestamps. A null `to` is the snapshot
    /// that is the newest now.
    pub async fn changes_between(&self, from: &Literal, to: &Literal) -> Result<Self> {
        let ends = self.ends(from, to).await.map_err(|error| self.context.blame(error))?;
        let options = [("incremental-between-overwrites".to_owned(), "true".to_owned())].into();
        let view = View { chosen: Some(Reading::Changes(ends)), branch: None, options };
        self.system_table("audit_log")?.viewed(view).await
    }

    pub(super) fn under_context(&self, context: Arc<Context>) -> Result<Self> {
        let system = self.system.as_ref().map(|system| system.of(&context)).transpose()?;
        Ok(Self { context, system: system.map(Arc::new), draft: self.draft.clone() })
    }

    fn viewed(&self, view: View) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            let context = async { with_own_columns(view.of(&self.context).await?).await };
            self.under_context(context.await.map_err(|error| self.context.blame(error))?)
        })
    }

    async fn ends(&self, from: &Literal, to: &Literal) -> Result<Ends> {
        let table = &self.context.storage;
        let newest = match to {
            Literal::Null => self.context.newest().await?,
            _ => None,
        };
        let snapshot_of = async |end: &Literal| match end {
            Literal::Int(id) => Ok(*id),
            Literal::String(tag) => Ok(tags::read(table, tag).await?.snapshot.id),
            other => Err(Error::invalid(format!(
                "changes lie between snapshots' numbers or tags, or between two timestamps; \
                 {other} does not fit"
            ))),
        };
        Ok(match (from, to) {
            (Literal::Timestamp(_), Literal::Timestamp(_)) => {
                Ends::Times(millis(from)?, millis(to)?)
            }
            (Literal::Timestamp(_), Literal::Null) => {
                let start = millis(from)?;
                Ends::Times(start, newest.map_or(start, |newest| newest.time_millis.max(start)))
            }
            (_, Literal::Null) => {
                Ends::Snapshots(snapshot_of(from).await?, newest.map_or(0, |newest| newest.id))
            }
            _ => {
                let (start, end) = (snapshot_of(from).await?, snapshot_of(to).await?);
                match (from, to) {
                    (Literal::String(from), Literal::String(to)) => {
                        Ends::Named(from.clone(), to.clone())
                    }
                    _ => Ends::Snapshots(start, end),
                }
            }
        })
    }
}

/// How a new handle differs from the one that it is made of.
#[derive(Default)]
pub(super) struct View {
    options: BTreeMap<String, String>,
    branch: Option<String>,
    chosen: Option<Reading>,
}

impl View {
    pub(super) fn of_options(mut options: BTreeMap<String, String>) -> Self {
        Self { branch: options.remove("branch"), options, chosen: None }
    }

    pub(super) async fn of(self, table: &Arc<Context>) -> Result<Arc<Context>> {
        if let Some(chosen) = self.chosen.as_ref().filter(|_| !table.kind().has_snapshots()) {
            let key = chosen.option();
            return Err(Error::invalid(format!("it has no snapshots, so '{key}' does not apply")));
        }
        let kept = table.chosen.clone().filter(|kept| !self.options.contains_key(kept.option()));
        let mut dynamic_options = table.dynamic_options.clone();
        dynamic_options.extend(self.options);
        let old = match self.branch {
            Some(branch) => table.on_branch(branches::named(&branch)?).await?,
            None => table.clone(),
        };
        let chosen = self.chosen.or(kept);
        let context = Context::of(Recipe { dynamic_options, chosen, ..old.recipe() })?;
        validate::check_option_change(&old.schema, &context.schema, true)?;
        let dynamic = &context.dynamic_options;
        let is_layout = |key: &&String| options::describes_layout(key);
        let differs = |key: &&String| old.schema.options.get(*key) != dynamic.get(*key);
        if let Some(key) = dynamic.keys().filter(is_layout).find(differs) {
            return Err(Error::invalid(format!("'{key}' can only be changed with ALTER TABLE")));
        }
        validate::check_definition(&context.schema, &context.options)?;
        options::check_given(&context.schema, &old.schema.options, options::Lifetime::Job)?;
        Ok(context)
    }
}

/// An earlier version is shown under the schema that it was written with.
async fn with_own_columns(context: Arc<Context>) -> Result<Arc<Context>> {
    if !context.kind().has_snapshots() || !scan::travels_in_time(&context) {
        return Ok(context);
    }
    let Some(snapshot) = scan::chosen_snapshot(&context).await? else { return Ok(context) };
    let schema = context.schema_at(snapshot.schema_id).await?;
    let mut dynamic = context.dynamic_options.clone();
    // Which branch to fall back on is a matter of today.
    let (key, fallback) = ("scan.fallback-branch", context.options.scan_fallback_branch());
    if schema.definition.options.get(key).map(String::as_str) != fallback {
        dynamic.insert(key.to_owned(), fallback.unwrap_or("").to_owned());
    }
    context.with(schema, dynamic)
}

impl Version {
    fn reading(&self) -> Result<Option<Reading>> {
        Ok(match (self.snapshot, &self.tag, &self.timestamp) {
            (None, None, None) => None,
            (Some(id), None, None) => Some(Reading::Snapshot(id)),
            (None, Some(name), None) => Some(Reading::Tag(name.clone())),
            (None, None, Some(time)) => Some(Reading::Time(millis(time)?)),
            _ => return Err(Error::invalid("give only one of `snapshot`, `tag` and `timestamp`")),
        })
    }
}

fn millis(time: &Literal) -> Result<i64> {
    let misfit = || Error::invalid(format!("{time} is not a point in time"));
    match time {
        Literal::Int(millis) => Ok(*millis),
        Literal::Timestamp(nanos) => nanos.div_euclid(1_000_000).try_into().map_err(|_| misfit()),
        Literal::String(text) => parse_instant(text),
        _ => Err(misfit()),
    }
}
