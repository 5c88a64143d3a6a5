//! Java Paimon, through the program in `integration-tests/java`.

use std::process::Command;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::process::Conversation;
use super::{Reader, Writer};
use crate::query::Test;
use crate::value::parse_row;
use crate::{Action, Change, Location, Query, Row, Value, tools};

/// One JVM, which threads may share.
pub struct Java(Mutex<Conversation>);

/// A live data file.
#[derive(Debug, Clone, Deserialize)]
pub struct DataFile {
    /// The partition's folder, such as `dt=1/`.
    pub partition: String,
    pub bucket: i64,
    pub level: i64,
    pub rows: i64,
    pub name: String,
}

impl Java {
    /// The release whose behaviour decides.
    pub const REFERENCE: &str = "2.1.0";
    /// The oldest release that must read what this project writes.
    pub const OLDEST: &str = "1.0.1";

    pub fn start(release: &str) -> Result<Self> {
        let mut command = Command::new("java");
        // The optimising compiler would cost these short requests more than it saves.
        command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.timezone=UTC"]);
        // Its threads share a map of file-index predicates without a lock, and now and then throw.
        command.args((release == Self::OLDEST).then_some("-XX:ActiveProcessorCount=1"));
        command.arg("-cp").arg(tools::java_classpath(release)?).arg("reference.Main");
        // Java spells file names in the locale's encoding.
        command.env("LC_ALL", "C.UTF-8");
        Ok(Self(Mutex::new(Conversation::start(command)?)))
    }

    pub fn files(&self, table: &Location) -> Result<Vec<DataFile>> {
        Ok(serde_json::from_value(self.ask(table, json!({"op": "files"}))?)?)
    }

    /// Each snapshot's commit kind, from snapshot 1 on.
    pub fn snapshots(&self, table: &Location) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Snapshot {
            id: i64,
            kind: String,
        }
        let answer = self.ask(table, json!({"op": "snapshots"}))?;
        let mut snapshots: Vec<Snapshot> = serde_json::from_value(answer)?;
        snapshots.sort_by_key(|snapshot| snapshot.id);
        Ok(snapshots.into_iter().map(|snapshot| snapshot.kind).collect())
    }

    /// Fails unless each row is in the partition and bucket where Java would put its key.
    pub fn verify(&self, table: &Location) -> Result<()> {
        self.ask(table, json!({"op": "verify"})).map(drop)
    }

    /// Tags, branches or rolls back. `History.java` lists the words.
    pub fn history(&self, table: &Location, words: &str) -> Result<()> {
        self.ask(table, json!({"op": "history", "words": words})).map(drop)
    }

    /// The columns of a table or system table, as in `CREATE TABLE`.
    pub fn columns(&self, table: &Location) -> Result<String> {
        Ok(serde_json::from_value(self.ask(table, json!({"op": "columns"}))?)?)
    }

    /// Some columns of a system table such as `$files`, each row as a line of JSON.
    pub fn system_table(
        &self,
        table: &Location,
        suffix: &str,
        columns: &[&str],
    ) -> Result<Vec<String>> {
        let name = format!("{}{suffix}", table.name);
        let mut lines = Vec::new();
        self.exchange(
            table,
            json!({"op": "read", "table": name, "columns": columns}),
            &mut |line| {
                lines.push(line.trim_end().to_owned());
                Ok(())
            },
        )?;
        Ok(lines)
    }

    /// Changes a column, consumes or lists orphans. `Upkeep.java` lists the words.
    pub fn upkeep(
        &self,
        table: &Location,
        words: &str,
        options: &[(&str, &str)],
    ) -> Result<Vec<String>> {
        let request =
            json!({"op": "upkeep", "words": words, "options": Json::from_iter(options.to_vec())});
        Ok(serde_json::from_value(self.ask(table, request)?)?)
    }

    fn ask(&self, table: &Location, request: Json) -> Result<Json> {
        self.exchange(table, request, &mut |row| bail!("unexpected row {row}"))
    }

    fn ask_for_rows(
        &self,
        table: &Location,
        query: &Query,
        request: Json,
        each: &mut dyn FnMut(Row),
    ) -> Result<()> {
        let fields = query.fields(&table.definition)?;
        let mut parse =
            |line: &str| parse_row(&serde_json::from_str(line)?, &fields).map(&mut *each);
        self.exchange(table, request, &mut parse).map(drop)
    }

    fn exchange(
        &self,
        table: &Location,
        mut request: Json,
        each_row: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Json> {
        request["warehouse"] = json!(table.warehouse);
        if request["table"].is_null() {
            request["table"] = json!(table.name);
        }
        let mut jvm = self.0.lock();
        jvm.send(&request.to_string())?;
        // The answer is read to its end whatever happens, or the next request would get it.
        let mut rows = Ok(());
        let mut log = String::new();
        let mut answer: Json = loop {
            let line = jvm.receive().with_context(|| log.clone())?;
            match line.as_bytes()[0] {
                b'{' => break serde_json::from_str(&line)?,
                b'[' => rows = rows.and_then(|()| each_row(&line)),
                _ => log += &line,
            }
        };
        if let Some(trace) = answer["error"].as_str() {
            bail!("Java: {}", abridge(trace));
        }
        rows.map(|()| answer["ok"].take())
    }
}

/// Keeps each exception of a stack trace, with the frames that threw it.
fn abridge(trace: &str) -> String {
    const FRAMES: usize = 3;
    let mut frames = 0;
    let mut near_top = |line: &&str| {
        frames = if line.starts_with('\t') { frames + 1 } else { 0 };
        frames <= FRAMES
    };
    trace.lines().filter(&mut near_top).collect::<Vec<_>>().join("\n")
}

impl Writer for Java {
    fn can(&self, action: &Action) -> bool {
        !matches!(action, Action::Sort(..) | Action::Edit(_))
    }

    fn apply(&self, table: &Location, action: &Action) -> Result<()> {
        let write = |changes: &[Change], overwrite: Json| {
            let kinds: Json = changes.iter().map(|(kind, _)| kind.as_str()).collect();
            let rows: Json = changes.iter().map(|(_, row)| to_json(row)).collect();
            json!({"op": "write", "kinds": kinds, "rows": rows, "overwrite": overwrite})
        };
        let schema = &table.definition.schema;
        let request = match action {
            Action::Create => json!({
                "op": "create",
                "columns": table.definition.columns,
                "primary_keys": schema.primary_keys,
                "partition_keys": schema.partition_keys,
                "options": schema.options,
            }),
            Action::Write(changes) => write(changes, Json::Null),
            Action::Overwrite(partition, changes) => write(changes, json!(partition)),
            Action::Compact(partition) => json!({"op": "compact", "partition": partition}),
            Action::CompactMinor => json!({"op": "compact", "minor": true}),
            Action::Rescale(buckets, partition) => {
                json!({"op": "rescale", "buckets": buckets, "partition": partition})
            }
            Action::Sort(..) | Action::Edit(_) => bail!("Java does that only in Flink and Spark"),
            Action::SetOption(key, value) => json!({"op": "alter", "set": {key: value}}),
            Action::ResetOption(key) => json!({"op": "alter", "reset": [key]}),
            Action::SetDefault(name, value) => json!({"op": "alter", "defaults": {name: value}}),
        };
        self.ask(table, request).map(drop)
    }
}

impl Reader for Java {
    fn scan(&self, table: &Location, query: &Query, each: &mut dyn FnMut(Row)) -> Result<()> {
        let test = |Test { column, operator, values }: &Test| json!({"column": column.name, "operator": operator.text(), "values": to_json(values)});
        let filter: Json =
            query.filter.iter().map(|tests| tests.iter().map(test).collect::<Json>()).collect();
        let request = json!({
            "op": "read",
            "table": format!("{}{}", table.name, query.suffix),
            "columns": query.columns,
            "filter": filter,
            "options": query.options,
        });
        self.ask_for_rows(table, query, request, each)
    }

    /// Follows the table as a streaming job does, which is what a changelog is for.
    fn scan_changelog(
        &self,
        table: &Location,
        after: i64,
        latest: i64,
        each: &mut dyn FnMut(Row),
    ) -> Result<()> {
        let request = json!({"op": "changelog", "after": after});
        self.ask_for_rows(table, &Query::changelog(after, latest), request, each)
    }
}

fn to_json(values: &[Value]) -> Json {
    values.iter().map(Value::to_json).collect()
}
