//! Finds where a run goes on in its file, and stores how far it has come.

use std::io::{self, BufWriter, Read, Write as _};

use anyhow::{Context, Result, bail, ensure};
use paimon_core::{CommitMessage, ErrorKind, Patience, Table, Write};
use paimon_files::counted;

use super::input::Input;
use super::ledger::{Applied, FileId, LEDGER, Ledger};
use super::position::Position;
use super::sources::SourceTables;

/// A run's view of the table's [`Ledger`].
pub(super) struct Bookmark {
    /// `None` for a pipe.
    pub file: Option<FileId>,
    pub ledger: Ledger,
    /// The text of `ledger`, on which the next commit builds.
    stored: Option<String>,
    sources: SourceTables,
    /// Whether this run or an earlier one skipped events of the file.
    pub has_skipped: bool,
}

impl Bookmark {
    pub(super) async fn load(
        table: Option<&Table>,
        input: &Input,
        sources: SourceTables,
    ) -> Result<Self> {
        let stored = match table {
            Some(table) => table.source_position(LEDGER).await?,
            None => None,
        };
        let ledger = Ledger::parse(stored.as_deref())?;
        Ok(Self { file: input.file.clone(), ledger, stored, sources, has_skipped: false })
    }

    /// Passes over what earlier runs have committed of a file.
    pub(super) async fn resume(&mut self, table: &Table, input: &mut Input) -> Result<Position> {
        let Some(file) = &self.file else { return Ok(Position::default()) };
        let (name, ledger) = (table.name(), &self.ledger);
        let applied = if let Some(same) = ledger.same(file) {
            pass_same(input, same.position, name)?;
            ensure!(
                !ledger.is_repeated(same, file),
                "{} was applied to {name}, and has been saved again with the same events since \
                 others were applied; --from-start applies them again",
                input.name
            );
            same
        } else if let Some(original) = ledger.original(file) {
            if pass(input, original.position)? != original.position {
                input.rewind()?;
                return Ok(Position::default());
            }
            tracing::warn!(
                "{} begins with all that was last applied from '{}', so it counts as a copy of \
                 that; --from-start applies all of it",
                input.name,
                original.file.path.as_deref().unwrap_or_default()
            );
            original
        } else {
            // Release 0.1.0 stored a position for each first event.
            if ledger.alike(file).next().is_none()
                && let Some(old) = table.source_position(&format!("ingest-{}", file.start)).await?
            {
                let old = serde_json::from_str(&old).context("the stored position is damaged")?;
                return pass_same(input, old, name).map(|()| old);
            }
            ensure!(
                !ledger.may_have_forgotten(file),
                "{} may have been applied to {name}: by its name and its time, it comes before the \
                 files that the table still remembers; --from-start applies it",
                input.name
            );
            return Ok(Position::default());
        };
        if let Some(flags) = &applied.skipped_for {
            ensure!(
                *flags == self.sources.to_string(),
                "some events of {} were skipped for {flags}; give the same flags to go on, or \
                 --from-start to read it again",
                input.name
            );
            self.has_skipped = true;
        }
        Ok(applied.position)
    }

    /// Commits a checkpoint whose events end at `position`, and are of the source table `followed`.
    pub(super) async fn commit(
        &mut self,
        (table, write): (&Table, &mut Write),
        message: CommitMessage,
        position: Position,
        followed: Option<&str>,
        patience: &Patience,
    ) -> Result<()> {
        let skipped_for = self.has_skipped.then(|| self.sources.to_string());
        let applied = self.file.clone().map(|file| Applied { file, position, skipped_for });
        loop {
            let mut ledger = self.ledger.clone();
            ledger.record(applied.clone());
            ledger.table = ledger.table.or_else(|| followed.map(Into::into));
            if ledger == self.ledger {
                write.commit_prepared(message).await?;
                return Ok(());
            }
            let text = serde_json::to_string(&ledger)?;
            let message = message.clone().with_position(LEDGER, self.stored.as_deref(), &text);
            let conflict = match write.commit_prepared(message).await {
                Err(error) if error.kind() == ErrorKind::Conflict => error,
                committed => {
                    committed?;
                    (self.ledger, self.stored) = (ledger, Some(text));
                    return Ok(());
                }
            };
            // Runs on other files share the ledger.
            let stored = patience.wait_out(|| table.source_position(LEDGER)).await?;
            ensure!(stored != self.stored, conflict);
            self.adopt(stored, followed)?;
        }
    }

    fn adopt(&mut self, stored: Option<String>, followed: Option<&str>) -> Result<()> {
        let ledger = Ledger::parse(stored.as_deref())?;
        if let Some(file) = &self.file {
            let was_known = |now: &Applied| self.ledger.alike(file).any(|known| known == now);
            ensure!(ledger.alike(file).all(was_known), "another run has read on in the same file");
        }
        if let Some((theirs, ours)) = ledger.table.as_deref().zip(followed)
            && theirs != ours
            && !self.sources.merges()
        {
            bail!("another run has applied events of {theirs}, and these are of {ours}");
        }
        (self.ledger, self.stored) = (ledger, stored);
        Ok(())
    }
}

/// Reads as much as `wanted` covers, and gives the position of that.
fn pass(input: &mut Input, wanted: Position) -> Result<Position> {
    let mut position = Position::default();
    let mut passed = BufWriter::with_capacity(1 << 18, &mut position);
    io::copy(&mut input.text.by_ref().take(wanted.bytes), &mut passed)
        .and_then(|_| passed.flush())
        .with_context(|| format!("cannot read {}", input.name))?;
    drop(passed);
    Ok(position)
}

fn pass_same(input: &mut Input, applied: Position, table: &str) -> Result<()> {
    ensure!(
        pass(input, applied)? == applied,
        "{} starts like one whose first {} were applied to {table}, but differs within them; \
         --from-start applies all of it",
        input.name,
        counted(applied.lines, "line")
    );
    Ok(())
}
