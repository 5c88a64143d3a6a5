//! Gives converted lines to the lake in order, and commits them with their position.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use paimon_core::{Catalog, ErrorKind, Identifier, ScanRequest};
use parking_lot::Mutex;

use super::input::Input;
use super::lines::{Lines, View, first_line};
use super::position::Position;
use super::resume::Bookmark;
use super::{IngestRequest, Summary};
use crate::TableDefinition;
use crate::events::convert::{Converted, Obstacle};
use crate::events::feed::Feed;
use crate::events::rejects::{Place, Rejects};
use crate::sync::{Lake, TableId};

/// A stream may mix the shards of a table, so emptying one must not empty them all.
const TRUNCATION: &str =
    "a TRUNCATE of the source is not applied; run TRUNCATE TABLE, and pass it with --rejects";

pub(super) struct Sink {
    pub lake: Lake,
    pub id: TableId,
    pub name: Identifier,
    pub definition: TableDefinition,
    /// Shared with those who convert ahead.
    pub view: Arc<Mutex<Arc<View>>>,
    bookmark: Bookmark,
    feed: Feed,
    cursor: Cursor,
    /// `None` once rows may have been lost, so that nothing is committed after them.
    committed: Option<Position>,
    resumed_after: u64,
    events: u64,
    skipped: u64,
}

/// How far the input is dealt with.
struct Cursor {
    input_name: String,
    position: Position,
    rejects: Option<Rejects>,
}

impl Sink {
    /// Leaves `input` where earlier runs have left off, unless it is to be applied from its start.
    pub(super) async fn new(
        catalog: Arc<dyn Catalog>,
        name: Identifier,
        input: &mut Input,
        request: IngestRequest,
    ) -> Result<Self> {
        let IngestRequest { format, commit_interval, rejects, from_start, sources, definition } =
            request;
        // Storage that fails now is not waited for, since its address may be wrong.
        let table = match catalog.table(&name).await {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        let mut bookmark = Bookmark::load(table.as_ref(), input, sources.clone()).await?;
        let position = match &table {
            Some(table) if !from_start => bookmark.resume(table, input).await?,
            _ => Position::default(),
        };
        let followed = bookmark.ledger.table.clone();
        let view = View { format, target: Arc::default(), sources, followed };
        let (lake, id) = Lake::of_one_table(catalog, &name, commit_interval);
        let mut sink = Self {
            lake,
            id,
            name,
            definition,
            view: Arc::new(Mutex::new(Arc::new(view))),
            bookmark,
            feed: Feed::default(),
            cursor: Cursor { input_name: input.name.clone(), position, rejects: None },
            committed: Some(position),
            resumed_after: position.lines,
            events: 0,
            skipped: 0,
        };
        sink.reopen().await?;
        if let Some(path) = rejects {
            input.ensure_other_than(&path)?;
            let comes_again = |place: &Place| {
                input.file.is_some()
                    && matches!(place, Place::File { line } if *line > position.lines)
            };
            sink.cursor.rejects = Some(Rejects::open(path, comes_again)?);
        }
        Ok(sink)
    }

    pub(super) async fn apply(&mut self, mut text: &[u8], mut lines: Lines) -> Result<()> {
        loop {
            if Arc::ptr_eq(&lines.view, &self.view()) {
                let Lines { mut converted, skipped, first_named, .. } = lines;
                self.skipped += skipped;
                self.bookmark.has_skipped |= skipped > 0;
                let obstacle = converted.obstacle.take();
                let end = obstacle.as_ref().map(|it| it.0).or(first_named.as_ref().map(|it| it.0));
                let (done, rest) = text.split_at(end.unwrap_or(text.len()));
                self.write(done, converted).await?;
                self.lake.end_transaction(None);
                let fault = match (obstacle, first_named) {
                    (Some((_, Obstacle::Bad(fault))), _) => Some(fault),
                    (Some((_, Obstacle::Truncates)), _) => Some(anyhow!(TRUNCATION)),
                    (Some((_, Obstacle::Grows(growth, key))), _) => {
                        self.grow(growth, key).await?.err()
                    }
                    (None, Some((_, name))) => self.follow(name, rest).await.map(|()| None)?,
                    (None, None) => return Ok(()),
                };
                text = rest;
                if let Some(fault) = fault {
                    let line = first_line(rest);
                    self.cursor.reject(line, &fault)?;
                    text = &rest[line.len()..];
                }
            }
            lines = Lines::of(text, self.view());
        }
    }

    /// Takes the first source table that is named. Rows that were loaded some other way may be of
    /// another one, so then no event is applied if the `text` in sight names two.
    async fn follow(&mut self, source_table: String, text: &[u8]) -> Result<()> {
        let has_same_name = source_table.rsplit('.').next() == Some(self.name.table.as_str());
        self.change_view(|view| view.followed = Some(source_table));
        if !has_same_name
            && let Some((lines, fault)) = self.view().second_table(text)
            && let Some(table) = self.lake.find(self.id).await?
        {
            let scan = self.lake.patience().wait_out(|| table.scan(ScanRequest::default())).await?;
            if !scan.splits().is_empty() {
                return Err(self.cursor.blame(self.line() + lines, &fault));
            }
        }
        Ok(())
    }

    async fn write(&mut self, text: &[u8], converted: Converted) -> Result<()> {
        let (rows, events) = (converted.rows?, converted.events);
        let (cursor, mut passed, mut refused, mut outcome) = (&mut self.cursor, 0, 0, Ok(()));
        let refuse = |start: usize, fault: anyhow::Error| {
            cursor.position.pass(&text[passed..start]);
            let line = first_line(&text[start..]);
            (passed, refused) = (start + line.len(), refused + 1);
            outcome = cursor.reject(line, &fault);
            Ok(outcome.is_ok())
        };
        let committed = self.committed.take();
        self.feed.write(&mut self.lake, self.id, &rows, &events, refuse).await?;
        self.committed = committed;
        let end = if outcome.is_ok() { text.len() } else { passed };
        self.cursor.position.pass(&text[passed..end]);
        self.events += (events.partition_point(|event| event.place < end) - refused) as u64;
        outcome
    }

    /// The number of the next line.
    pub(super) fn line(&self) -> u64 {
        self.cursor.position.lines + 1
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        let Cursor { position, rejects, .. } = &mut self.cursor;
        rejects.as_mut().map(Rejects::sync).transpose()?;
        let Some(committed) = self.committed.take() else { return Ok(()) };
        let (view, patience) = (self.view.lock().clone(), self.lake.patience().clone());
        if committed != *position
            && let Some((table, write, message)) = self.lake.prepare(self.id).await?
        {
            let followed = view.followed.as_deref().filter(|_| self.events > 0);
            self.bookmark.commit((&table, write), message, *position, followed, &patience).await?;
        }
        self.lake.note_commit(self.id);
        self.committed = Some(*position);
        Ok(())
    }

    /// Commits, and waits for the compaction in the background.
    pub(super) async fn finish(&mut self) -> Result<()> {
        self.commit().await?;
        if self.committed.is_some() {
            self.lake.close_table(self.id).await;
        }
        Ok(())
    }

    pub(super) fn summary(&self) -> Summary {
        Summary {
            applied: self.events,
            skipped: self.skipped,
            rejected: self.cursor.rejects.as_ref().map_or(0, |rejects| rejects.count),
            resumed_after: self.resumed_after,
            bytes: self.cursor.position.bytes,
        }
    }
}

impl Cursor {
    fn reject(&mut self, line: &[u8], fault: &anyhow::Error) -> Result<()> {
        let number = self.position.lines + 1;
        let Some(rejects) = &mut self.rejects else { return Err(self.blame(number, fault)) };
        rejects.add(Place::File { line: number }, format!("{fault:#}"), line)?;
        // A last line without its end may still be being written, so the next run reads it again.
        if line.ends_with(b"\n") {
            self.position.pass(line);
        }
        Ok(())
    }

    fn blame(&self, line: u64, fault: &anyhow::Error) -> anyhow::Error {
        anyhow!("{}: line {line}: {fault:#}", self.input_name)
    }
}
