//! What a statement in the log does to which tables.

use super::tokens::{Cursor, Mode, Token, tokens};
use crate::sync::SourceName;

pub(in crate::mysql) struct Statement {
    /// The session's default one.
    pub(super) database: String,
    pub(super) mode: Mode,
    tokens: Vec<Token>,
    /// The server keeps the names of tables in lower case.
    folds_case: bool,
}

#[derive(Debug)]
pub(in crate::mysql) enum Effect {
    Create {
        table: SourceName,
        if_absent: bool,
    },
    Drop(SourceName),
    DropDatabase(String),
    Truncate(SourceName),
    /// [`super::alter`] has the rest.
    Alter(SourceName),
    /// From and to, in order.
    Rename(Vec<(SourceName, SourceName)>),
    /// Its rows change in a way that the log does not show.
    Rewrite(SourceName),
    /// Rows change and only the statement is logged. It has these words, of which some may be
    /// databases. Through a trigger or a view it may reach any of their tables.
    Writes(Vec<String>),
}

impl Effect {
    pub(in crate::mysql) fn touches(&self, name: &SourceName) -> bool {
        match self {
            Self::Create { table, if_absent } => table == name && !if_absent,
            Self::Drop(table) | Self::Truncate(table) => table == name,
            Self::Alter(table) | Self::Rewrite(table) => table == name,
            Self::DropDatabase(database) => *database == name.database,
            Self::Rename(pairs) => pairs.iter().any(|(from, to)| from == name || to == name),
            Self::Writes(words) => words.contains(&name.database),
        }
    }
}

impl Statement {
    pub(in crate::mysql) fn new(sql: &str, database: String, mode: Mode, folds_case: bool) -> Self {
        Self { database, mode, tokens: tokens(sql, mode), folds_case }
    }

    fn start(&self) -> Cursor<'_> {
        let mut sql = Cursor(&self.tokens);
        if sql.eat("SET STATEMENT") {
            sql = sql.after("FOR").unwrap_or(sql);
        }
        // MariaDB runs the statement that it analyses.
        if sql.eat("ANALYZE") && sql.eat("FORMAT") {
            sql.value();
        }
        sql
    }

    fn folded(&self, name: &str) -> String {
        if self.folds_case { name.to_lowercase() } else { name.into() }
    }

    fn table(&self, sql: &mut Cursor<'_>) -> Option<SourceName> {
        let SourceName { database, table, schema } = sql.table(&self.database)?;
        Some(SourceName { database: self.folded(&database), schema, table: self.folded(&table) })
    }

    /// The table of an `ALTER TABLE` or a `DROP INDEX`, and the clauses that change it.
    pub(super) fn alteration(&self) -> Option<(SourceName, Vec<Cursor<'_>>)> {
        let mut sql = self.start();
        if sql.starts_with_any(&["DROP INDEX"]) {
            return Some((self.table(&mut sql.after("ON")?)?, vec![sql]));
        }
        sql.eat("ALTER").then_some(())?;
        while sql.eat_any(&["ONLINE", "IGNORE"]) {}
        sql.eat("TABLE").then_some(())?;
        sql.eat("IF EXISTS");
        let table = self.table(&mut sql)?;
        if !sql.eat("NOWAIT") && sql.eat("WAIT") {
            sql.skip();
        }
        Some((table, sql.list()))
    }

    /// The new name, if the clause gives the table one.
    pub(super) fn renames_to(&self, mut clause: Cursor<'_>) -> Option<SourceName> {
        (clause.eat("RENAME") && !clause.eat_any(&["COLUMN", "INDEX", "KEY"])).then_some(())?;
        clause.eat_any(&["TO", "AS"]);
        self.table(&mut clause)
    }

    pub(in crate::mysql) fn effects(&self) -> Vec<Effect> {
        let mut sql = self.start();
        if let Some((table, clauses)) = self.alteration() {
            // `IGNORE` deletes the rows that a new index refuses.
            let loses_rows = sql.starts_with_any(&["ALTER IGNORE", "ALTER ONLINE IGNORE"]);
            let change = if loses_rows { Effect::Rewrite } else { Effect::Alter };
            let mut effects = vec![change(table.clone())];
            for clause in clauses {
                let renamed = self.renames_to(clause).filter(|to| *to != table);
                effects.extend(renamed.map(|to| Effect::Rename(vec![(table.clone(), to)])));
                // A partition is exchanged with another table, or becomes one, or is made of one.
                let other = clause.after("TABLE").and_then(|mut rest| self.table(&mut rest));
                effects.extend(other.map(Effect::Rewrite));
            }
            return effects;
        }
        let tables = |sql: Cursor<'_>| -> Vec<_> {
            sql.list().into_iter().filter_map(|mut part| self.table(&mut part)).collect()
        };
        if sql.eat_any(&["CREATE TABLE", "CREATE OR REPLACE TABLE"]) {
            let if_absent = sql.eat("IF NOT EXISTS");
            Vec::from_iter(self.table(&mut sql).map(|table| Effect::Create { table, if_absent }))
        } else if sql.eat_any(&["DROP TABLE", "DROP TABLES"]) {
            sql.eat("IF EXISTS");
            tables(sql).into_iter().map(Effect::Drop).collect()
        } else if sql.eat_any(&["DROP DATABASE", "DROP SCHEMA", "CREATE OR REPLACE DATABASE"]) {
            sql.eat("IF EXISTS");
            Vec::from_iter(sql.value().map(|name| Effect::DropDatabase(self.folded(name))))
        } else if sql.eat_any(&["TRUNCATE TABLE", "TRUNCATE"]) {
            Vec::from_iter(self.table(&mut sql).map(Effect::Truncate))
        } else if sql.eat_any(&["RENAME TABLE", "RENAME TABLES"]) {
            sql.eat("IF EXISTS");
            let pair = |mut part: Cursor<'_>| {
                Some((self.table(&mut part)?, self.table(&mut part.after("TO")?)?))
            };
            vec![Effect::Rename(sql.list().into_iter().filter_map(pair).collect())]
        } else if sql.eat_any(&["REPAIR TABLE", "REPAIR TABLES"]) {
            tables(sql).into_iter().map(Effect::Rewrite).collect()
        } else if sql
            .eat_any(&["INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "WITH", "SELECT", "DO"])
        {
            let qualifiers = sql.0.windows(2).filter_map(|pair| match pair {
                [Token::Word(name) | Token::Name(name), Token::Symbol('.')] => Some(name),
                _ => None,
            });
            let names = qualifiers.chain([&self.database]).map(|name| self.folded(name));
            vec![Effect::Writes(names.collect())]
        } else {
            Vec::new()
        }
    }
}
