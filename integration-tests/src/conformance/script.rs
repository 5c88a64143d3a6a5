//! Parses the statements about one table. docs/testing.md describes the format.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use paimon_core::{Field, RowKind};
use serde_json::Value as Json;

use super::case::Statement;
use super::cursor::Cursor;
use super::roles::ReaderName;
use crate::query::{Operator, Test};
use crate::table::Partition;
use crate::value::{parse_row, sort_maps};
use crate::{Action, Change, Definition, Query, Row, Value};

pub(super) struct Script {
    /// Which variant of its table this is; empty if there is only one.
    pub(super) variant: String,
    pub(super) definition: Definition,
    pub(super) steps: Vec<Step>,
    /// Rows that `let` has named.
    named: HashMap<String, Json>,
}

pub(super) struct Step {
    pub(super) line: usize,
    pub(super) kind: StepKind,
    /// Those of the first step, which creates the table, hold for every step.
    pub(super) exceptions: Vec<Exception>,
}

pub(super) enum StepKind {
    Apply(Action),
    /// The action must fail, with this text in the message, and commit nothing.
    Refuse(Action, String),
    Read {
        query: Query,
        ordered: bool,
        rows: Vec<Row>,
    },
    /// The changelog since the previous such step.
    Changelog(Vec<Row>),
    /// Some attributes of each live data file.
    Files {
        attributes: Vec<String>,
        files: Vec<Json>,
    },
}

/// A reader that cannot give the answer, and why.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Exception {
    pub(super) line: usize,
    pub(super) reader: ReaderName,
    /// Whether it holds only for tables that Java has written to.
    pub(super) only_after_java: bool,
    pub(super) reason: String,
}

impl Script {
    pub(super) fn parse(variant: String, statements: &[Statement]) -> Result<Self> {
        let Statement { line, text } = &statements[0];
        let columns = text.strip_prefix("table ").context("a case starts with `table`")?;
        let mut script = Self {
            variant,
            definition: Definition::new(columns).with_context(|| format!("line {line}"))?,
            steps: Vec::new(),
            named: HashMap::new(),
        };
        script.push(*line, StepKind::Apply(Action::Create));
        for Statement { line, text } in &statements[1..] {
            let mut cursor = Cursor::new(text);
            script.statement(*line, &mut cursor).with_context(|| format!("line {line}"))?;
            ensure!(cursor.is_empty(), "line {line}: unexpected `{}`", cursor.rest());
        }
        let reads = |step: &Step| matches!(step.kind, StepKind::Read { .. });
        ensure!(script.steps.iter().any(reads), "line {line}: the table is never read");
        Ok(script)
    }

    fn push(&mut self, line: usize, kind: StepKind) {
        self.steps.push(Step { line, kind, exceptions: Vec::new() });
    }

    fn statement(&mut self, line: usize, cursor: &mut Cursor) -> Result<()> {
        let schema = &mut self.definition.schema;
        match cursor.word()? {
            "key" => schema.primary_keys = cursor.words()?,
            "partition" => schema.partition_keys = cursor.words()?,
            "option" => schema.options.extend([cursor.assignment()?]),
            "let" => {
                let (name, row) = cursor.assignment()?;
                self.named.insert(name, serde_json::from_str(&row)?);
            }
            "except" => {
                let (reader, reason) = cursor.rest().split_once(": ").context("give a reason")?;
                let only_after_java = reader.ends_with(" after Java");
                let reader = reader.trim_end_matches(" after Java").parse()?;
                let exception = Exception { line, reader, only_after_java, reason: reason.into() };
                self.steps.last_mut().context("no step")?.exceptions.push(exception);
            }
            verb => {
                let kind = self.step(verb, cursor)?;
                self.push(line, kind);
            }
        }
        Ok(())
    }

    fn step(&self, verb: &str, cursor: &mut Cursor) -> Result<StepKind> {
        Ok(match verb {
            "read" => {
                let ordered = cursor.keyword("in order");
                let query = self.query(cursor)?;
                let rows = self.answer(cursor, &query.fields(&self.definition)?)?;
                StepKind::Read { query, ordered, rows: rows.into_iter().map(|c| c.1).collect() }
            }
            "changelog" => {
                let changes = self.answer(cursor, &self.definition.schema.fields)?.into_iter();
                let row = |(kind, row): Change| [vec![Value::text(kind.as_str())], row].concat();
                StepKind::Changelog(changes.map(row).collect())
            }
            "files" => {
                let attributes = cursor.words()?;
                ensure!(cursor.symbol("=>"), "expected `=>`");
                let mut files = Vec::new();
                while !cursor.is_empty() && !cursor.keyword("none") {
                    files.push(cursor.json()?);
                }
                StepKind::Files { attributes, files }
            }
            "refuse" => {
                let message = cursor.json()?.as_str().context("expected a quoted text")?.to_owned();
                StepKind::Refuse(self.action(cursor.word()?, cursor)?, message)
            }
            _ => StepKind::Apply(self.action(verb, cursor)?),
        })
    }

    fn action(&self, verb: &str, cursor: &mut Cursor) -> Result<Action> {
        let fields = &self.definition.schema.fields;
        Ok(match verb {
            "write" => Action::Write(self.changes(cursor, fields)?),
            "overwrite" => Action::Overwrite(partition(cursor)?, self.changes(cursor, fields)?),
            "compact" if cursor.keyword("minor") => Action::CompactMinor,
            "compact" => Action::Compact(partition(cursor)?),
            "rescale" => Action::Rescale(cursor.word()?.parse()?, partition(cursor)?),
            "sort" => Action::Sort(cursor.word()?.to_owned(), cursor.words()?),
            "edit" => Action::Edit(cursor.rest().to_owned()),
            "set" => cursor.assignment().map(|(key, value)| Action::SetOption(key, value))?,
            "reset" => Action::ResetOption(cursor.word()?.to_owned()),
            "default" => {
                cursor.assignment().map(|(name, value)| Action::SetDefault(name, value))?
            }
            _ => bail!("`{verb}` is not a statement"),
        })
    }

    fn query(&self, cursor: &mut Cursor) -> Result<Query> {
        let mut query = Query::default();
        if cursor.peek().starts_with('$') {
            query.suffix = cursor.word()?.to_owned();
        }
        if !["where", "with", "=>"].contains(&cursor.peek()) {
            query.columns = Some(cursor.words()?);
        }
        while cursor.keyword(if query.filter.is_empty() { "where" } else { "or" }) {
            let mut tests = vec![self.test(cursor)?];
            while cursor.keyword("and") {
                tests.push(self.test(cursor)?);
            }
            query.filter.push(tests);
        }
        while cursor.keyword("with") {
            let key = cursor.word()?;
            ensure!(cursor.symbol("="), "expected `=`");
            query = query.option(key, &cursor.words()?.join(","));
        }
        Ok(query)
    }

    fn test(&self, cursor: &mut Cursor) -> Result<Test> {
        let column = self.definition.field(cursor.word()?)?.clone();
        let found = Operator::ALL.into_iter().find(|(_, text)| cursor.keyword(text));
        let (operator, _) = found.context("expected an operator")?;
        let values = match operator {
            Operator::IsNull | Operator::IsNotNull => Vec::new(),
            Operator::In | Operator::NotIn => serde_json::from_value(cursor.json()?)?,
            _ => vec![cursor.json()?],
        };
        let values = values.iter().map(|json| Value::parse(json, &column.data_type.kind));
        Ok(Test { values: values.collect::<Result<_>>()?, column, operator })
    }

    fn answer(&self, cursor: &mut Cursor, fields: &[Field]) -> Result<Vec<Change>> {
        ensure!(cursor.symbol("=>"), "expected `=>`");
        let mut changes = self.changes(cursor, fields)?;
        changes.iter_mut().for_each(|(_, row)| sort_maps(row, fields));
        Ok(changes)
    }

    /// `none`, or rows, each spelled out or named, and perhaps preceded by its kind.
    fn changes(&self, cursor: &mut Cursor, fields: &[Field]) -> Result<Vec<Change>> {
        use RowKind::{Delete, Insert, UpdateAfter, UpdateBefore};
        let mut changes = Vec::new();
        ensure!(!cursor.is_empty(), "expected rows, or `none`");
        while !cursor.is_empty() && !cursor.keyword("none") {
            let mut kinds = [Insert, UpdateBefore, UpdateAfter, Delete].into_iter();
            let kind = kinds.find(|kind| cursor.symbol(kind.as_str())).unwrap_or(Insert);
            let json = match self.named.get(cursor.peek()) {
                Some(row) => cursor.word().map(|_| row.clone())?,
                None => cursor.json()?,
            };
            changes.push((kind, parse_row(&json, fields)?));
        }
        Ok(changes)
    }
}

/// Any number of `column=value`.
fn partition(cursor: &mut Cursor) -> Result<Partition> {
    let mut partition = Partition::new();
    while let Some((column, value)) = cursor.peek().split_once('=') {
        partition.insert(column.to_owned(), value.to_owned());
        cursor.word()?;
    }
    Ok(partition)
}
