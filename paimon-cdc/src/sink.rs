//! Applies converted events in order, and commits them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use paimon_core::{ErrorKind, ScanRequest};

use super::Summary;
use super::convert::{Converted, Obstacle, Span, convert, first_line, second_table};
use super::destination::Destination;
use super::event::Format;
use super::input::Input;
use super::position::Position;
use super::rejects::Rejects;
use super::resume::Bookmark;
use super::unchanged::Filler;

pub(super) struct Sink {
    pub destination: Destination,
    input_name: String,
    bookmark: Bookmark,
    filler: Filler,
    commits: i64,
    position: Position,
    committed: Position,
    resumed_after: u64,
    rejects: Option<Rejects>,
    events: u64,
    skipped: u64,
}

impl Sink {
    /// Leaves `input` where earlier runs have left off, unless it is to be applied `from_start`.
    pub(super) async fn new(
        destination: Destination,
        input: &mut Input,
        from_start: bool,
    ) -> Result<Self> {
        let table = destination.open.as_ref().map(|(table, _)| table);
        let mut bookmark =
            Bookmark::load(table, input, destination.target().sources.clone()).await?;
        let position = match table {
            Some(table) if !from_start => bookmark.resume(table, input).await?,
            _ => Position::default(),
        };
        destination.follow(bookmark.ledger.table.clone());
        Ok(Self {
            destination,
            input_name: input.name.clone(),
            bookmark,
            filler: Filler::default(),
            commits: 0,
            position,
            committed: position,
            resumed_after: position.lines,
            rejects: None,
            events: 0,
            skipped: 0,
        })
    }

    pub(super) fn reject_to(&mut self, path: PathBuf) -> Result<()> {
        let resumes_after = self.bookmark.file.as_ref().map(|_| self.position.lines);
        self.rejects = Some(Rejects::open(path, resumes_after)?);
        Ok(())
    }

    pub(super) async fn apply(
        &mut self,
        mut text: &[u8],
        mut converted: Converted,
        format: Format,
    ) -> Result<()> {
        loop {
            if Arc::ptr_eq(&converted.target, &self.destination.target()) {
                let (done, rest) = text.split_at(converted.length);
                let obstacle = converted.obstacle.take();
                self.write(done, converted).await?;
                let fault = match obstacle {
                    None => return Ok(()),
                    Some(Obstacle::Bad(fault)) => Some(fault),
                    Some(Obstacle::NamesItsTable(name)) => {
                        self.follow(name, rest, format).await.map(|()| None)?
                    }
                    Some(Obstacle::Grows(growth, key)) => {
                        self.finish().await?;
                        self.destination.grow(growth, key, self.position.lines + 1).await?.err()
                    }
                };
                text = rest;
                if let Some(fault) = fault {
                    let line = first_line(rest);
                    self.reject(line, &fault)?;
                    text = &rest[line.len()..];
                }
            }
            converted = convert(text, format, &self.destination.target());
        }
    }

    /// Takes the first source table that is named. Rows that were loaded some other way may be of
    /// another one, so then no event is applied if the `text` in sight names two.
    async fn follow(&mut self, source_table: String, text: &[u8], format: Format) -> Result<()> {
        let Destination { name, open, patience, .. } = &self.destination;
        let has_same_name = source_table.rsplit('.').next() == Some(name.table.as_str());
        self.destination.follow(Some(source_table));
        if let Some((table, _)) = open.as_ref().filter(|_| !has_same_name)
            && let Some((lines, fault)) = second_table(text, format, &self.destination.target())
            && !patience.wait_out(|| table.scan(ScanRequest::default())).await?.splits().is_empty()
        {
            return Err(self.blame(self.position.lines + lines + 1, &fault));
        }
        Ok(())
    }

    async fn write(&mut self, text: &[u8], converted: Converted) -> Result<()> {
        let Converted { target, rows, events, unchanged, skipped, .. } = converted;
        self.skipped += skipped;
        self.bookmark.has_skipped |= skipped > 0;
        let (mut passed, mut first_row) = (0, 0);
        if let (Some(rows), Some((_, write))) = (rows?, &mut self.destination.open) {
            let (rows, unknown) = self.filler.fill(write, rows, &events, &unchanged).await?;
            if unknown.is_empty() {
                let Err(refusal) = write.write(rows.clone()).await else {
                    self.events += events.len() as u64;
                    self.position.pass(text);
                    return Ok(());
                };
                // A write that has failed, and not just refused a batch, fails for no rows too.
                if write.write(rows.slice(0, 0)).await.is_err() {
                    return Err(refusal.into());
                }
            }
            for Span { line_end: end, row_end, .. } in events {
                let start = memchr::memrchr(b'\n', &text[..end - 1]).map_or(0, |at| at + 1);
                self.position.pass(&text[passed..start]);
                let (_, write) = self.destination.open.as_mut().context("the table is not open")?;
                let lacking = unknown.get(unknown.partition_point(|value| value.row < first_row));
                let written = match lacking.filter(|value| value.row < row_end) {
                    Some(value) => Err(target.no_stored_value(value.column)),
                    None => Ok(write.write(rows.slice(first_row, row_end - first_row)).await),
                };
                match written.and_then(|written| Ok(written?)) {
                    Ok(()) => {
                        self.events += 1;
                        self.position.pass(&text[start..end]);
                    }
                    Err(error) if write.write(rows.slice(0, 0)).await.is_err() => {
                        return Err(error);
                    }
                    Err(error) => self.reject(&text[start..end], &error)?,
                }
                (passed, first_row) = (end, row_end);
            }
        }
        self.position.pass(&text[passed..]);
        Ok(())
    }

    fn reject(&mut self, line: &[u8], fault: &anyhow::Error) -> Result<()> {
        let number = self.position.lines + 1;
        let Some(rejects) = &mut self.rejects else { return Err(self.blame(number, fault)) };
        rejects.add(number, format!("{fault:#}"), line)?;
        // A last line without its end may still be being written, so the next run reads it again.
        if line.ends_with(b"\n") {
            self.position.pass(line);
        }
        Ok(())
    }

    fn blame(&self, line: u64, fault: &anyhow::Error) -> anyhow::Error {
        anyhow!("{}: line {line}: {fault:#}", self.input_name)
    }

    pub(super) fn has_news(&self) -> bool {
        self.position != self.committed
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        self.rejects.as_mut().map(Rejects::sync).transpose()?;
        let (target, has_news) = (self.destination.target(), self.has_news());
        let Destination { open, patience, .. } = &mut self.destination;
        // It is put back only if all goes well, so that nothing is committed after a lost checkpoint.
        if let Some(mut taken) = open.take_if(|_| has_news) {
            self.commits += 1;
            let message = taken.1.prepare_commit(self.commits).await?;
            let followed = target.followed.as_deref().filter(|_| self.events > 0);
            self.bookmark.commit(&mut taken, message, self.position, followed, patience).await?;
            *open = Some(taken);
        }
        self.committed = self.position;
        Ok(())
    }

    /// Commits, and waits for the compaction in the background.
    pub(super) async fn finish(&mut self) -> Result<()> {
        self.commit().await?;
        let Some((_, write)) = self.destination.open.take() else { return Ok(()) };
        match write.commit().await {
            Err(error)
                if matches!(error.kind(), ErrorKind::Storage | ErrorKind::OutcomeUnknown) =>
            {
                tracing::warn!("the events are committed, but not compacted: {error}");
            }
            compacted => _ = compacted?,
        }
        Ok(())
    }

    pub(super) fn summary(&self) -> Summary {
        Summary {
            applied: self.events,
            skipped: self.skipped,
            rejected: self.rejects.as_ref().map_or(0, |rejects| rejects.count),
            resumed_after: self.resumed_after,
            bytes: self.position.bytes,
        }
    }
}
