//! Plays one script with one choice of writers, asking every reader at each question.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value as Json, json};

use super::matrix::{Fault, Outcome};
use super::roles::{ReaderName, Writers};
use super::script::{Script, Step, StepKind};
use crate::engines::{DataFusion, Java, Reader, Writer};
use crate::{Action, Location, Row, Value, difference};

pub(super) struct Run<'a> {
    pub(super) script: &'a Script,
    pub(super) table: Location,
    pub(super) writers: Writers,
    pub(super) readers: &'a [(ReaderName, &'a dyn Reader)],
    /// Who writes when it is not Java's turn.
    pub(super) ours: &'a dyn Writer,
    pub(super) java: &'a Java,
    pub(super) datafusion: &'a DataFusion,
}

#[derive(Default)]
struct Progress {
    turn: usize,
    /// The last snapshot whose changelog has been compared.
    consumed: i64,
}

impl Run<'_> {
    pub(super) fn play(&self) -> Outcome {
        let mut outcome = Outcome::default();
        let mut progress = Progress::default();
        for step in &self.script.steps {
            if let Err(error) = guarded(|| self.step(step, &mut progress, &mut outcome)) {
                outcome.faults.push(self.fault(step, None, &error));
                break;
            }
        }
        outcome
    }

    /// An error is the writer's. Those of readers go into `outcome`.
    fn step(&self, step: &Step, progress: &mut Progress, outcome: &mut Outcome) -> Result<()> {
        let table = &self.table;
        let turn = progress.turn;
        match &step.kind {
            StepKind::Apply(action) => {
                progress.turn += 1;
                self.apply(action, turn)?;
            }
            StepKind::Refuse(action, text) => {
                let before = self.java.snapshots(table)?;
                let is_javas = self.is_javas(action, turn);
                let writer = if is_javas { self.java } else { self.our_writer(action) };
                let error = writer.apply(table, action).err().context("it was not refused")?;
                let message = format!("{error:#}");
                ensure!(message.contains(text), "the refusal lacks `{text}`: {message}");
                ensure!(self.java.snapshots(table)? == before, "a refused change was committed");
            }
            StepKind::Read { query, ordered, rows } => self.ask(step, outcome, |reader| {
                let found = reader.read(table, query)?;
                same_rows(rows, &found)?;
                same_order(rows, &found, *ordered && reader.keeps_order())
            }),
            StepKind::Changelog(rows) => {
                let latest = self.java.snapshots(table)?.len() as i64;
                let after = std::mem::replace(&mut progress.consumed, latest);
                self.ask(step, outcome, |reader| {
                    let found = reader.changelog(table, after, latest)?;
                    same_rows(rows, &found)?;
                    same_order(&self.by_key(rows), &self.by_key(&found), reader.keeps_order())
                });
            }
            StepKind::Files { attributes, files } => self.check_files(attributes, files)?,
        }
        Ok(())
    }

    fn is_javas(&self, action: &Action, turn: usize) -> bool {
        self.writers.is_javas_turn(turn) && self.java.can(action)
    }

    fn apply(&self, action: &Action, turn: usize) -> Result<()> {
        if self.is_javas(action, turn) {
            return self.java.apply(&self.table, action);
        }
        self.our_writer(action).apply(&self.table, action)?;
        if !self.table.definition.schema.primary_keys.is_empty() {
            self.datafusion.check(&self.table)?;
        }
        self.java.verify(&self.table).context("Java's check of what this project wrote")
    }

    fn our_writer(&self, action: &Action) -> &dyn Writer {
        if self.ours.can(action) { self.ours } else { self.datafusion }
    }

    fn ask(&self, step: &Step, outcome: &mut Outcome, check: impl Fn(&dyn Reader) -> Result<()>) {
        for (name, reader) in self.readers {
            let Err(error) = guarded(|| check(*reader)) else { continue };
            let mut exceptions = self.script.steps[0].exceptions.iter().chain(&step.exceptions);
            let ours_alone = !self.writers.includes_java();
            match exceptions.find(|e| e.reader == *name && !(e.only_after_java && ours_alone)) {
                Some(exception) => drop(outcome.excused.insert(exception.clone())),
                None => outcome.faults.push(self.fault(step, Some(*name), &error)),
            }
        }
    }

    /// Groups a changelog by partition and key. Only the order within a group has meaning.
    fn by_key(&self, changes: &[Row]) -> Vec<Row> {
        let schema = &self.table.definition.schema;
        let identifies =
            |name| schema.primary_keys.contains(name) || schema.partition_keys.contains(name);
        let mut changes = changes.to_vec();
        changes.sort_by_cached_key(|change| {
            let cells = schema.fields.iter().zip(&change[1..]);
            let key = cells.filter(|(field, _)| identifies(&field.name));
            key.map(|(_, value)| value.clone()).collect::<Row>()
        });
        changes
    }

    fn check_files(&self, attributes: &[String], expected: &[Json]) -> Result<()> {
        let mut found = Vec::new();
        for file in self.java.files(&self.table)? {
            let attribute = |name: &String| {
                Ok(match name.as_str() {
                    "partition" => json!(file.partition),
                    "bucket" => json!(file.bucket),
                    "level" => json!(file.level),
                    "rows" => json!(file.rows),
                    _ => bail!("a file has no `{name}`"),
                })
            };
            found.push(attributes.iter().map(attribute).collect::<Result<Json>>()?.to_string());
        }
        let mut expected: Vec<String> = expected.iter().map(Json::to_string).collect();
        found.sort();
        expected.sort();
        ensure!(found == expected, "the files are {}", found.join(" "));
        Ok(())
    }

    fn fault(&self, step: &Step, reader: Option<ReaderName>, error: &anyhow::Error) -> Fault {
        let (variant, folder) = (&self.script.variant, self.table.folder());
        let place = format!("{variant} in {}", folder.display()).trim().to_owned();
        // Without the table's name, the same fault reads the same in every run.
        let message = format!("{error:#}").replace(&self.table.name, "TABLE");
        Fault { line: step.line, reader, place, message }
    }
}

/// A panic in one engine fails its cell, not the whole run.
fn guarded(action: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|_| Err(anyhow!("it panicked")))
}

fn same_rows(expected: &[Row], found: &[Row]) -> Result<()> {
    difference(expected, found).map_or(Ok(()), |difference| Err(anyhow!(difference)))
}

fn same_order(expected: &[Row], found: &[Row], matters: bool) -> Result<()> {
    let shown = || Value::List(found.iter().cloned().map(Value::List).collect());
    ensure!(!matters || expected == found, "the order is {}", shown());
    Ok(())
}
