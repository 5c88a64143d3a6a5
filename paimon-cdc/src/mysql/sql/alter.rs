//! Applies `ALTER TABLE` to a definition, where it is certain that no stored value changes.

use super::create::{CONSTRAINTS, ParsedColumn, charset_in, foreign_key, parse_column};
use super::statement::Statement;
use super::tokens::{Cursor, Token};
use crate::mysql::definition::{Column, Definition, Kind};

/// Clauses that leave columns and rows as they are.
const HARMLESS: &[&str] = &[
    "ALGORITHM",
    "LOCK",
    "FORCE",
    "ALTER",
    "ORDER BY",
    "ENABLE KEYS",
    "DISABLE KEYS",
    "WITH VALIDATION",
    "WITHOUT VALIDATION",
    "RENAME INDEX",
    "RENAME KEY",
    "DROP CHECK",
    "ADD PARTITION",
    "PARTITION BY",
    "REMOVE PARTITIONING",
    "REORGANIZE PARTITION",
    "COALESCE PARTITION",
    "ANALYZE PARTITION",
    "OPTIMIZE PARTITION",
    "REBUILD PARTITION",
];
const HARMLESS_OPTIONS: &[&str] = &[
    "AUTO_INCREMENT",
    "ROW_FORMAT",
    "KEY_BLOCK_SIZE",
    "COMPRESSION",
    "ENCRYPTION",
    "TABLESPACE",
    "STATS_PERSISTENT",
    "STATS_AUTO_RECALC",
    "STATS_SAMPLE_PAGES",
    "CHARACTER SET",
    "CHARSET",
    "COLLATE",
];
/// A column's attributes that give it values, or the table a key.
const FILLING: [&str; 5] = ["AS", "KEY", "UNIQUE", "REFERENCES", "COMPRESSED"];

pub(in crate::mysql) enum Altered {
    To(Definition),
    /// Values may have changed, so only a new copy will do.
    Unknown,
}

pub(in crate::mysql) fn alter(
    old: &Definition,
    statement: &Statement,
    is_mariadb: bool,
) -> Altered {
    let altered = || {
        let (_, clauses) = statement.alteration()?;
        let mut table =
            Alteration { old, new: old.clone(), statement, is_mariadb, placed: Vec::new() };
        // The new default holds for every column of the statement, wherever it stands.
        let sets_charset = |clause: &&Cursor<'_>| {
            !clause
                .starts_with_any(&["ADD", "MODIFY", "CHANGE", "DROP", "RENAME", "ALTER", "ORDER"])
        };
        if let Some(charset) = clauses.iter().filter(sets_charset).find_map(|it| charset_in(*it)) {
            table.new.charset = Some(charset).filter(|name| name != "default")?;
        }
        clauses.into_iter().try_for_each(|clause| table.apply(clause))?;
        table.finish()
    };
    altered().map_or(Altered::Unknown, Altered::To)
}

struct Alteration<'a> {
    /// Clauses name columns as they were before the statement.
    old: &'a Definition,
    new: Definition,
    statement: &'a Statement,
    is_mariadb: bool,
    /// New and moved columns. `AFTER` names a column as it will be, so these are placed last.
    placed: Vec<(Column, Cursor<'a>)>,
}

impl<'a> Alteration<'a> {
    fn apply(&mut self, mut clause: Cursor<'a>) -> Option<()> {
        // Rows whose value a new list of partitions lacks are deleted.
        let is_in =
            |token: &Token| matches!(token, Token::Word(word) if word.eq_ignore_ascii_case("IN"));
        if clause.starts_with_any(&["REORGANIZE PARTITION"]) && clause.0.iter().any(is_in) {
            None
        } else if clause.starts_with_any(HARMLESS) || self.statement.renames_to(clause).is_some() {
            Some(())
        } else if clause.eat("ADD") {
            self.add(clause)
        } else if clause.eat("DROP") {
            self.drop(clause)
        } else if clause.eat("RENAME COLUMN") {
            let index = self.index_of(clause.value()?)?;
            self.new.columns[index].name = clause.after("TO")?.value()?.into();
            Some(())
        } else if clause.eat_any(&["MODIFY COLUMN", "MODIFY"]) {
            let name = clause.value()?;
            self.change(name, name, clause)
        } else if clause.eat_any(&["CHANGE COLUMN", "CHANGE"]) {
            self.change(clause.value()?, clause.value()?, clause)
        } else {
            self.set_options(clause)
        }
    }

    fn index_of(&self, old_name: &str) -> Option<usize> {
        let id = self.old.column(old_name)?.id;
        self.new.columns.iter().position(|column| column.id == id)
    }

    fn parse(&self, name: &str, sql: Cursor<'a>) -> Option<ParsedColumn<'a>> {
        let mut parsed = parse_column(name, sql, &self.new.charset, self.statement.mode)?;
        let has = |keywords| parsed.attributes.after(keywords).is_some();
        if parsed.column.kind == Kind::Json && self.is_mariadb {
            parsed.column.kind = Kind::Text(4);
        }
        // Whether a plain TIMESTAMP takes nulls depends on a setting of the session.
        let is_unclear = matches!(parsed.column.kind, Kind::Timestamp(_)) && !has("NULL");
        (!is_unclear && !FILLING.into_iter().any(has)).then_some(parsed)
    }

    fn add(&mut self, mut clause: Cursor<'a>) -> Option<()> {
        if clause.starts_with_any(CONSTRAINTS) {
            let has = |keywords| clause.after(keywords).is_some();
            let is_key = has("PRIMARY") || has("UNIQUE") && self.old.key.is_empty();
            let acts = foreign_key(clause, &self.statement.database).is_some();
            return (!is_key && !acts).then_some(());
        }
        clause.eat("COLUMN");
        let if_absent = clause.eat("IF NOT EXISTS");
        for mut part in clause.brackets().map_or(vec![clause], Cursor::list) {
            let name = part.value()?;
            if if_absent && self.old.column(name).is_some() {
                continue;
            }
            let ParsedColumn { column, attributes } = self.parse(name, part)?;
            let default = attributes.after("DEFAULT");
            (column.is_nullable && default.is_none_or(|mut it| it.eat("NULL"))).then_some(())?;
            self.placed.push((Column { id: self.new.new_id(), ..column }, attributes));
        }
        Some(())
    }

    fn drop(&mut self, mut clause: Cursor<'a>) -> Option<()> {
        let keeps_key = self.old.key_is_primary || self.old.key.is_empty();
        if clause.eat_any(&["INDEX", "KEY"]) {
            clause.eat("IF EXISTS");
            return (keeps_key && !clause.value()?.eq_ignore_ascii_case("PRIMARY")).then_some(());
        } else if clause.eat_any(&["FOREIGN KEY", "CONSTRAINT"]) {
            let is_primary = clause.0.contains(&Token::Name("PRIMARY".into()));
            return (keeps_key && !is_primary && self.old.cascades.is_empty()).then_some(());
        } else if clause.starts_with_any(&["PRIMARY", "PARTITION", "SYSTEM VERSIONING"]) {
            return None;
        }
        clause.eat("COLUMN");
        let if_present = clause.eat("IF EXISTS");
        let Some(index) = self.index_of(clause.value()?) else { return if_present.then_some(()) };
        (!self.old.key.contains(&self.new.columns.remove(index).id)).then_some(())
    }

    fn change(&mut self, old_name: &str, name: &str, sql: Cursor<'a>) -> Option<()> {
        let index = self.index_of(old_name)?;
        let (old, ParsedColumn { mut column, attributes }) =
            (&self.new.columns[index], self.parse(name, sql)?);
        (column.id, column.feeds_formula) = (old.id, old.feeds_formula);
        if self.old.key.contains(&old.id) && column.is_nullable {
            column.is_nullable = self.old.key_is_primary.then_some(false)?;
        }
        // `FLOAT(7, 2)` rounds what is there, and without strict mode `UNSIGNED` clips it.
        let is_fraction = matches!(column.kind, Kind::Float | Kind::Double | Kind::Decimal { .. });
        let rounds = matches!(column.kind, Kind::Float | Kind::Double)
            && sql.0.contains(&Token::Symbol(','));
        let clips =
            is_fraction && ["UNSIGNED", "ZEROFILL"].iter().any(|it| sql.after(it).is_some());
        let keeps_values = column.kind.holds_all_of(&old.kind)
            && !(rounds || clips)
            && (column.kind.prints_as(&old.kind) || !old.feeds_formula)
            && (column.is_nullable || !old.is_nullable)
            && (old.counts_up || !column.counts_up)
            && (column.charset == old.charset
                || column.charset.is_none() && !matches!(column.kind, Kind::Text(_)));
        keeps_values.then_some(())?;
        if ["FIRST", "AFTER"].iter().any(|word| attributes.after(word).is_some()) {
            self.new.columns.remove(index);
            self.placed.push((column, attributes));
        } else {
            self.new.columns[index] = column;
        }
        Some(())
    }

    fn set_options(&mut self, mut clause: Cursor<'a>) -> Option<()> {
        while !clause.is_empty() {
            clause.eat("DEFAULT");
            if clause.eat("COMMENT") {
                self.new.comment = Some(clause.value()?.to_owned()).filter(|it| !it.is_empty());
            } else if clause.eat("ENGINE") {
                let is_same =
                    self.old.has_snapshots && clause.value()?.eq_ignore_ascii_case("InnoDB");
                is_same.then_some(())?;
            } else {
                clause.eat_any(HARMLESS_OPTIONS).then_some(())?;
                clause.value()?;
            }
        }
        Some(())
    }

    fn finish(mut self) -> Option<Definition> {
        for (column, attributes) in self.placed {
            let index = match (attributes.after("AFTER"), attributes.after("FIRST")) {
                (Some(mut rest), _) => {
                    let id = self.new.column(rest.value()?)?.id;
                    self.new.columns.iter().position(|column| column.id == id)? + 1
                }
                (None, Some(_)) => 0,
                (None, None) => self.new.columns.len(),
            };
            self.new.columns.insert(index, column);
        }
        let is_alone =
            |it: &Column| self.new.column(&it.name).is_some_and(|first| first.id == it.id);
        self.new.columns.iter().all(is_alone).then_some(self.new)
    }
}
