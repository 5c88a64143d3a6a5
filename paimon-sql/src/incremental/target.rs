//! The table that a query's rows are kept in, and what it takes to bring it up to date.

use std::sync::atomic::AtomicBool;

use paimon_core::{Deletion, ErrorKind, Mark, MergeRules, Table, Version};

use super::position::{Position, reader_name};
use super::step::TOO_MUCH;
use super::stored::{Stored, keeps_values};
use super::{Changes, Memory, Query, Runner, Span};
use crate::error::{Failure, Result, tolerate};

/// A changed row costs about as much as so many rows of a full refresh.
const COST_OF_CHANGE: u64 = 16;
/// A row of the result costs a full refresh about as much as so many of the sources.
const COST_OF_RESULT: u64 = 8;
/// Fewer rows are quick either way, and more would take too much memory.
const CHANGED_ROWS: std::ops::RangeInclusive<u64> = 100_000..=8 << 20;
/// After so many snapshots that changed nothing, the position is moved on all the same.
const IDLE_SNAPSHOTS: i64 = 16;

pub(crate) struct Target {
    /// At `mark`.
    pub table: Table,
    pub mark: Mark,
    /// The name of the position.
    pub job: String,
    pub stored_text: Option<String>,
    pub position: Option<Position>,
    /// Set when a row had a null in the table's key.
    pub met_null_key: AtomicBool,
    /// Whether a decimal or a time that its column would round is refused.
    pub keeps_digits: bool,
}

pub(crate) enum Course {
    UpToDate,
    Incremental(Span),
    /// With the reason.
    Full(String),
}

/// What is to be written.
pub(crate) enum Work {
    Changes(Changes),
    All(String),
}

pub(crate) async fn has_snapshot(table: &Table, id: i64) -> Result<bool> {
    let mut version = Version::default();
    version.snapshot = Some(id);
    Ok(tolerate(table.at(&version).await, ErrorKind::NotFound, true)?.is_some())
}

impl Target {
    /// Open it before the sources' versions are chosen, so that those are not behind its position.
    pub(crate) async fn open(table: &Table, job: &str) -> Result<Self> {
        let mark = table.mark().await?;
        let stored_text = table.position_at(&mark, job).await?;
        let position = stored_text.as_deref().and_then(Position::parse);
        let (table, job) = (table.at_mark(&mark)?, job.to_owned());
        Ok(Self {
            table,
            mark,
            job,
            stored_text,
            position,
            met_null_key: false.into(),
            keeps_digits: false,
        })
    }

    /// The table's position of each of the query's columns.
    pub(super) fn columns(&self, query: &Query) -> Result<Vec<usize>> {
        let fields = &self.table.schema().fields;
        let position = |name: &String| {
            let lost = || Failure::invalid(format!("{} has no column `{name}`", self.table.name()));
            fields.iter().position(|field| field.name == *name).ok_or_else(lost)
        };
        query.schema.fields().iter().map(|field| position(field.name())).collect()
    }

    /// The query's columns that are the table's key, if each row has a place of its own there.
    pub(crate) fn key(&self, query: &Query) -> Option<Vec<usize>> {
        let schema = self.table.schema();
        let position = |name: &String| {
            let (at, own) = query.schema.column_with_name(name)?;
            let field = schema.fields.iter().find(|field| field.name == *name)?;
            (keeps_values(field, own.data_type()) && super::can_be_key(own.data_type()))
                .then_some(at)
        };
        let key: Vec<_> = schema.primary_keys.iter().map(position).collect::<Option<_>>()?;
        let is_set = |key| {
            schema.options.get(key).is_some_and(|it: &String| it.eq_ignore_ascii_case("true"))
        };
        // What is written to it is what it shows, at once and for good.
        let is_plain = self.table.replaces_rows()
            && MergeRules::of(schema).is_ok_and(|rules| rules.deletion == Deletion::Removes)
            && !schema.options.contains_key("record-level.expire-time")
            && schema.options.get("bucket").is_none_or(|count| count != "-2")
            && !["write-only", "deletion-vectors.enabled"].into_iter().all(is_set)
            && schema.fields.iter().all(|field| field.name != paimon_core::RowKind::COLUMN);
        let is_unique = query.keys.iter().any(|own| own.iter().all(|at| key.contains(at)));
        (is_plain && is_unique).then_some(key)
    }

    /// Whether it holds the query's rows as of the position, and nothing else.
    pub(crate) async fn is_alone(&self) -> Result<bool> {
        Ok(match &self.position {
            None => self.mark.records() == 0,
            Some(Position { alone_after: None, .. }) => false,
            Some(Position { alone_after: Some(after), .. }) => {
                // An expired snapshot is taken for its own commit, so only one may have expired.
                let second = after.saturating_add(2);
                self.table.was_written_once(*after, &self.mark).await?
                    && (self.mark.snapshot_id() <= second
                        || has_snapshot(&self.table, second).await?)
            }
        })
    }

    /// What it takes to get from its position to the marks `to`.
    pub(crate) async fn course(&self, query: &Query, to: &[Mark]) -> Result<Course> {
        let Some(position) = self.position.as_ref().filter(|it| it.sources.len() == to.len())
        else {
            return Ok(Course::Full("it has no position in its sources yet".into()));
        };
        let mut from = Vec::new();
        for ((table, (_, text)), to) in query.sources.iter().zip(&position.sources).zip(to) {
            let found = if *text == to.to_string() {
                Some(to.clone())
            } else {
                table.find_mark(text).await?
            };
            let Some(found) = found else {
                let name = table.name();
                return Ok(Course::Full(format!(
                    "its place in {name} has expired or was rolled back"
                )));
            };
            from.push(found);
        }
        let mut pairs = from.iter().zip(to);
        let lags = pairs.any(|(from, to)| to.snapshot_id() - from.snapshot_id() >= IDLE_SNAPSHOTS);
        match query.span(from, to.to_vec()).await {
            Ok(span) if span.is_empty() && !lags => Ok(Course::UpToDate),
            Ok(span) => Ok(Course::Incremental(span)),
            Err(failure) if failure.0.kind() == ErrorKind::NotFound => {
                Ok(Course::Full(failure.0.to_string()))
            }
            Err(failure) => Err(failure),
        }
    }

    /// Why a full refresh is to be preferred, if it is.
    pub(crate) fn is_dearer(&self, span: &Span) -> Option<String> {
        (span.rows() > self.most_changes(span)).then(|| TOO_MUCH.to_owned())
    }

    fn most_changes(&self, span: &Span) -> u64 {
        let sources: u64 = span.marks[1].iter().map(Mark::records).sum();
        let full = sources.saturating_add(self.mark.records().saturating_mul(COST_OF_RESULT));
        (full / COST_OF_CHANGE).clamp(*CHANGED_ROWS.start(), *CHANGED_ROWS.end())
    }

    /// For a table that [is alone](Self::is_alone), and so can be read as state or filled anew.
    pub(crate) async fn work(
        &self,
        query: &Query,
        runner: &Runner,
        span: &Span,
        memory: &mut Memory,
    ) -> Result<Work> {
        if let Some(reason) = self.is_dearer(span) {
            return Ok(Work::All(reason));
        }
        let stored = Stored::find(&query.root, &self.table, &self.columns(query)?)?;
        let most_rows = self.most_changes(span) * 2;
        match query.changes_with(runner, span, memory, stored.as_ref(), most_rows).await {
            Ok(changes) => Ok(Work::Changes(changes)),
            // A value may fail in a row that has come and gone, and files may have expired.
            Err(failure)
                if matches!(failure.0.kind(), ErrorKind::InvalidInput | ErrorKind::NotFound) =>
            {
                Ok(Work::All(failure.0.to_string()))
            }
            Err(failure) => Err(failure),
        }
    }

    /// The position for the next commit. `label` is the table's name.
    pub(crate) async fn next_position(
        &self,
        query: &Query,
        to: &[Mark],
        label: &str,
    ) -> Result<Position> {
        let reader = match self.position.as_ref().and_then(|it| it.reader.clone()) {
            Some(reader) => reader,
            None => reader_name(&self.table, label, &self.job).await?,
        };
        let places = query.sources.iter().zip(to);
        Ok(Position {
            query: String::new(),
            sources: places.map(|(table, at)| (table.name().to_owned(), at.to_string())).collect(),
            reader: Some(reader),
            alone_after: Some(self.mark.snapshot_id()),
        })
    }

    /// Keeps the sources' snapshots from `marks` on. Without that they may expire, and no worse.
    pub(crate) async fn hold(&self, query: &Query, position: &Position, marks: &[Mark]) {
        let Some(reader) = &position.reader else { return };
        let held = self.position.as_ref().map_or(&[][..], |before| &before.sources);
        for ((table, mark), place) in query.sources.iter().zip(marks).zip(&position.sources) {
            if !held.contains(place)
                && let Err(error) = table.hold(reader, mark.snapshot_id()).await
            {
                tracing::warn!("the snapshots that {reader} needs may expire: {error}");
            }
        }
    }
}
