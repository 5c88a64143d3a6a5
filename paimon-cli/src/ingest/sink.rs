//! Applies converted events in order, changes the table for them, and commits.

use std::io::{self, BufWriter, Read, Write as _};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use paimon_core::{
    Catalog, DataType, ErrorKind, Field, Identifier, Schema, SchemaChange, Table, TypeKind, Write,
    WriteMode,
};
use parking_lot::Mutex;

use super::convert::{Converted, Obstacle, convert, first_line};
use super::event::Format;
use super::input::Input;
use super::position::Position;
use super::rejects::Rejects;
use super::target::{Growth, Target};
use crate::flags::{TableFlags, column_named, ensure_database, if_found};
use crate::output::counted;

/// Unless the table says otherwise. A stream fills any buffer, and gains little from a larger one.
const WRITE_BUFFER: usize = 64 << 20;

pub(super) struct Sink {
    catalog: Arc<dyn Catalog>,
    name: Identifier,
    definition: TableFlags,
    input_name: String,
    pub target: Arc<Mutex<Arc<Target>>>,
    open: Option<(Table, Write)>,
    commits: i64,
    /// The name that the position is stored under, and what is stored there.
    source: Option<(String, Option<String>)>,
    position: Position,
    committed: Position,
    resumed_after: u64,
    rejects: Option<Rejects>,
    pub events: u64,
    pub bytes_read: Arc<AtomicU64>,
}

impl Sink {
    pub(super) async fn open(
        catalog: Arc<dyn Catalog>,
        name: Identifier,
        definition: TableFlags,
        input_name: String,
    ) -> Result<Self> {
        let (target, open, source, rejects, bytes_read) = Default::default();
        let (position, committed, commits, resumed_after, events) = Default::default();
        let mut sink = Self {
            catalog,
            name,
            definition,
            input_name,
            target,
            open,
            commits,
            source,
            position,
            committed,
            resumed_after,
            rejects,
            events,
            bytes_read,
        };
        sink.reopen().await?;
        Ok(sink)
    }

    /// Passes over what earlier runs have committed of a file.
    pub(super) async fn resume(
        &mut self,
        source: String,
        input: &mut Input,
        from_start: bool,
    ) -> Result<()> {
        let stored = match &self.open {
            Some((table, _)) => table.source_position(&source).await?,
            None => None,
        };
        if let Some(stored) = stored.as_deref().filter(|_| !from_start) {
            let stored: Position =
                serde_json::from_str(stored).context("the stored position is damaged")?;
            let mut passed = BufWriter::with_capacity(1 << 18, &mut self.position);
            io::copy(&mut input.text.by_ref().take(stored.bytes), &mut passed)
                .and_then(|_| passed.flush())?;
            drop(passed);
            ensure!(
                self.position == stored,
                "{} starts like one whose first {} were applied to {}, but differs within them; \
                 --from-start applies all of it",
                input.name,
                counted(stored.lines, "line"),
                self.name
            );
            (self.committed, self.resumed_after) = (stored, stored.lines);
        }
        self.source = Some((source, stored));
        Ok(())
    }

    pub(super) fn reject_to(&mut self, path: PathBuf) -> Result<()> {
        let resumes_after = self.source.as_ref().map(|_| self.position.lines);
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
            if Arc::ptr_eq(&converted.target, &self.target()) {
                let (done, rest) = text.split_at(converted.length);
                let obstacle = converted.obstacle.take();
                self.write(done, converted).await?;
                self.bytes_read.store(self.position.bytes, Ordering::Relaxed);
                let fault = match obstacle {
                    None => return Ok(()),
                    Some(Obstacle::Bad(fault)) => Some(fault),
                    Some(Obstacle::Grows(growth, key)) => self.grow(growth, key).await?.err(),
                };
                text = rest;
                if let Some(fault) = fault {
                    let line = first_line(rest);
                    self.reject(line, &fault)?;
                    text = &rest[line.len()..];
                }
            }
            converted = convert(text, format, &self.target());
        }
    }

    async fn write(&mut self, text: &[u8], converted: Converted) -> Result<()> {
        let (mut passed, mut first_row) = (0, 0);
        if let (Some(rows), Some((_, write))) = (converted.rows?, &mut self.open) {
            let Err(refusal) = write.write(rows.clone()).await else {
                self.events += converted.ends.len() as u64;
                self.position.pass(text);
                return Ok(());
            };
            // A write that has failed, and not just refused a batch, fails for no rows too.
            if write.write(rows.slice(0, 0)).await.is_err() {
                return Err(refusal.into());
            }
            for (end, end_row) in converted.ends {
                let start = memchr::memrchr(b'\n', &text[..end - 1]).map_or(0, |at| at + 1);
                self.position.pass(&text[passed..start]);
                let (_, write) = self.open.as_mut().context("the table is not open")?;
                match write.write(rows.slice(first_row, end_row - first_row)).await {
                    Ok(()) => {
                        self.events += 1;
                        self.position.pass(&text[start..end]);
                    }
                    Err(error) if write.write(rows.slice(0, 0)).await.is_err() => {
                        return Err(error.into());
                    }
                    Err(error) => self.reject(&text[start..end], &error.into())?,
                }
                (passed, first_row) = (end, end_row);
            }
        }
        self.position.pass(&text[passed..]);
        Ok(())
    }

    fn reject(&mut self, line: &[u8], fault: &anyhow::Error) -> Result<()> {
        let number = self.position.lines + 1;
        let Some(rejects) = &mut self.rejects else {
            return Err(anyhow!("{}: line {number}: {fault:#}", self.input_name));
        };
        rejects.add(number, format!("{fault:#}"), line)?;
        // A last line without its end may still be being written, so the next run reads it again.
        if line.ends_with(b"\n") {
            self.position.pass(line);
        }
        Ok(())
    }

    /// Creates or alters the table. The inner error is the fault of the event that asked for it.
    async fn grow(&mut self, growth: Growth, key: Vec<String>) -> Result<Result<()>> {
        let seen = self.target();
        self.finish().await?;
        self.reopen().await?;
        // Someone else has changed it, so the event is judged again.
        if self.target().schema.fields != seen.schema.fields {
            return Ok(Ok(()));
        }
        if self.open.is_none() {
            return self.create(growth, key).await;
        }
        let change = |(name, kind): &(String, TypeKind)| {
            let data_type = DataType::new(kind.clone());
            match column_named(&seen.schema, name) {
                Some(_) => SchemaChange::SetType {
                    path: vec![name.clone()],
                    data_type,
                    keep_nullability: true,
                },
                None => SchemaChange::AddColumn {
                    parent: Vec::new(),
                    field: Field::new(name, data_type),
                    position: None,
                },
            }
        };
        match self.catalog.alter_table(&self.name, &Vec::from_iter(growth.iter().map(change))).await
        {
            Err(error) if error.kind() == ErrorKind::InvalidInput => return Ok(Err(error.into())),
            altered => altered?,
        }
        for (name, kind) in growth {
            tracing::info!(
                "{}: column `{name}` is {kind} from line {}",
                self.name,
                self.position.lines + 1
            );
        }
        self.reopen().await.map(Ok)
    }

    async fn create(&mut self, columns: Growth, key: Vec<String>) -> Result<Result<()>> {
        let fields = columns.into_iter().map(|(name, kind)| Field::new(name, DataType::new(kind)));
        let mut schema = self.definition.define(Schema::new(fields));
        if schema.primary_keys.is_empty() {
            schema.primary_keys = key;
        }
        ensure!(
            !schema.primary_keys.is_empty(),
            "table {} does not exist; give --primary-key to create it",
            self.name
        );
        for name in schema.primary_keys.iter().chain(&schema.partition_keys) {
            match schema.fields.iter_mut().find(|field| field.name == *name) {
                // It could not be widened later.
                Some(Field {
                    data_type: DataType { kind: kind @ TypeKind::VarChar(_), .. },
                    ..
                }) => *kind = TypeKind::STRING,
                Some(_) => {}
                None => {
                    return Ok(Err(anyhow!(
                        "it has no value for `{name}`, which the new table needs"
                    )));
                }
            }
        }
        Target::of(&schema)?;
        ensure_database(&*self.catalog, &self.name.database).await?;
        match self.catalog.create_table(&self.name, schema).await {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
            _ => self.reopen().await?,
        }
        ensure!(self.open.is_some(), "table {} was dropped as it was created", self.name);
        Ok(Ok(()))
    }

    async fn reopen(&mut self) -> Result<()> {
        let Some(table) = if_found(self.catalog.table(&self.name).await)? else {
            ensure!(self.target().schema.fields.is_empty(), "table {} was dropped", self.name);
            return Ok(());
        };
        self.definition.check(&self.name, table.schema())?;
        let mut write = table.begin_write(WriteMode::Append).await?;
        if !table.schema().options.contains_key("write-buffer-size") {
            write.set_buffer_size(WRITE_BUFFER);
        }
        *self.target.lock() = Arc::new(Target::of(table.schema())?);
        self.open = Some((table, write));
        Ok(())
    }

    fn target(&self) -> Arc<Target> {
        self.target.lock().clone()
    }

    pub(super) fn has_news(&self) -> bool {
        self.position != self.committed
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        self.rejects.as_mut().map(Rejects::sync).transpose()?;
        // It is put back only if all goes well, so that nothing is committed after a lost checkpoint.
        if let Some((table, mut write)) = self.open.take_if(|_| self.position != self.committed) {
            self.commits += 1;
            let mut message = write.prepare_commit(self.commits).await?;
            if let Some((source, stored)) = &mut self.source {
                let position = serde_json::to_string(&self.position)?;
                message = message.with_position(source, stored.as_deref(), &position);
                *stored = Some(position);
            }
            write.commit_prepared(message).await?;
            self.open = Some((table, write));
        }
        self.committed = self.position;
        Ok(())
    }

    /// Commits, and waits for the compaction in the background.
    pub(super) async fn finish(&mut self) -> Result<()> {
        self.commit().await?;
        if let Some((_, write)) = self.open.take() {
            write.commit().await?;
        }
        Ok(())
    }

    pub(super) fn summary(&self) -> String {
        let mut summary = format!("Applied {} to {}", counted(self.events, "event"), self.name);
        if self.resumed_after > 0 {
            summary += &format!(", going on after line {}", self.resumed_after);
        }
        if let Some(rejects) = self.rejects.as_ref().filter(|rejects| rejects.count > 0) {
            summary += &format!(
                "; {} went to '{}'",
                counted(rejects.count, "bad event"),
                rejects.path.display()
            );
        }
        summary
    }
}
