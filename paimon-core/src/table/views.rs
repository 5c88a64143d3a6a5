//! Other views of a table: an earlier version, a branch, a system table, a range of changes.

use std::collections::BTreeMap;

use super::Table;
use crate::error::{Error, Result};
use crate::metadata::{snapshots, tags};
use crate::system::SystemTable;
use crate::types::Literal;
use crate::types::clock::parse_instant;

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
        match version.options().map_err(|error| self.context.blame(error))? {
            options if options.is_empty() => Ok(self.clone()),
            options => self.with_options(options).await,
        }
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
        let range = self.range(from, to).await.map_err(|error| self.context.blame(error))?;
        let overwrites = ("incremental-between-overwrites".to_owned(), "true".to_owned());
        self.system_table("audit_log")?.with_options(BTreeMap::from([range, overwrites])).await
    }

    async fn range(&self, from: &Literal, to: &Literal) -> Result<(String, String)> {
        let table = &self.context.storage;
        let newest = match to {
            Literal::Null => snapshots::latest(table).await?,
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
        let (key, ends) = match (from, to) {
            (Literal::Timestamp(_), Literal::Timestamp(_)) => {
                ("incremental-between-timestamp", format!("{},{}", millis(from)?, millis(to)?))
            }
            (Literal::Timestamp(_), Literal::Null) => {
                let start = millis(from)?;
                let end = newest.map_or(start, |newest| newest.time_millis.max(start));
                ("incremental-between-timestamp", format!("{start},{end}"))
            }
            _ => {
                let start = snapshot_of(from).await?;
                let end = match to {
                    Literal::Null => newest.map_or(0, |newest| newest.id),
                    _ => snapshot_of(to).await?,
                };
                match (from, to) {
                    (Literal::String(from), Literal::String(to)) => {
                        ("incremental-between", format!("{from},{to}"))
                    }
                    // The sign keeps tags that are named like numbers from standing in.
                    _ => ("incremental-between", format!("{start:+},{end:+}")),
                }
            }
        };
        Ok((key.to_owned(), ends))
    }
}

impl Version {
    fn options(&self) -> Result<BTreeMap<String, String>> {
        let time = self.timestamp.as_ref().map(millis).transpose()?;
        let choices = [
            ("scan.snapshot-id", self.snapshot.map(|id| id.to_string())),
            ("scan.tag-name", self.tag.clone()),
            ("scan.timestamp-millis", time.map(|time| time.to_string())),
        ];
        if choices.iter().filter(|(_, value)| value.is_some()).count() > 1 {
            return Err(Error::invalid("give only one of `snapshot`, `tag` and `timestamp`"));
        }
        let all = choices.into_iter().chain([("branch", self.branch.clone())]);
        Ok(all.filter_map(|(key, value)| Some((key.to_owned(), value?))).collect())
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
