//! Columns and keys, as `SHOW CREATE TABLE` and `ALTER TABLE` write them.

use anyhow::{Context, Result};

use super::tokens::{Cursor, Mode, Token, tokens};
use crate::mysql::definition::{Column, Definition, Kind};
use crate::sync::SourceName;

/// How the parts of a table that are not columns begin.
pub(super) const CONSTRAINTS: &[&str] = &[
    "CONSTRAINT",
    "PRIMARY",
    "UNIQUE",
    "KEY",
    "INDEX",
    "FULLTEXT",
    "SPATIAL",
    "FOREIGN",
    "CHECK",
    "PERIOD FOR",
    "VECTOR KEY",
    "VECTOR INDEX",
];

/// One whose actions change rows, which InnoDB does not log.
pub(in crate::mysql) struct ForeignKey {
    pub columns: Vec<String>,
    pub parent: SourceName,
    pub parent_columns: Vec<String>,
    pub delete_cascades: bool,
    pub delete_sets_null: bool,
    pub update_acts: bool,
}

/// `None` for a view or a sequence.
pub(in crate::mysql) fn parse_create(
    sql: &str,
    database: &str,
) -> Result<Option<(Definition, Vec<ForeignKey>)>> {
    let tokens = tokens(sql, Mode::default());
    let mut sql = Cursor(&tokens);
    if !sql.eat("CREATE TABLE") {
        return Ok(None);
    }
    sql.table(database);
    let parts = sql.brackets().context("the server shows no columns for it")?.list();
    let option = |name| sql.after(name).and_then(|mut rest| rest.value());
    if option("SEQUENCE").is_some() {
        return Ok(None);
    }
    let engine = option("ENGINE").unwrap_or_default().to_lowercase();
    let mut table = Definition {
        charset: charset_in(sql).unwrap_or_else(|| "utf8mb4".into()),
        has_snapshots: matches!(&*engine, "innodb" | "rocksdb"),
        comment: option("COMMENT").map(Into::into),
        ..Definition::default()
    };
    let (mut foreign_keys, mut formulas) = (Vec::new(), Vec::new());
    for mut part in parts {
        if !part.starts_with_any(CONSTRAINTS) {
            let name = part.value().context("the server shows a column without a name")?;
            let column = parse_column(name, part, &table.charset, Mode::default());
            let unknown = || format!("column `{name}` has a type that is not supported");
            formulas.extend(part.after("AS").into_iter().flat_map(|formula| formula.0));
            let id = table.new_id();
            table.columns.push(Column { id, ..column.with_context(unknown)?.column });
        } else if part.eat("PRIMARY KEY") {
            table.key_is_primary = take_key(part, &mut table).is_some();
        } else if part.eat("UNIQUE") {
            table.hidden_columns += usize::from(part.after("USING HASH").is_some());
            if table.key.is_empty() {
                take_key(part, &mut table);
            }
        } else {
            foreign_keys.extend(foreign_key(part, database));
        }
    }
    for column in &mut table.columns {
        let name = column.name.to_lowercase();
        column.feeds_formula = formulas.iter().any(
            |token| matches!(token, Token::Name(it) | Token::Word(it) if it.to_lowercase() == name),
        );
    }
    Ok(Some((table, foreign_keys)))
}

/// The first list in brackets, unless it has an expression.
fn names(sql: &mut Cursor<'_>) -> Option<Vec<String>> {
    while sql.0.first().is_some_and(|token| *token != Token::Symbol('(')) {
        sql.skip();
    }
    sql.brackets()?.list().iter_mut().map(|part| part.value().map(Into::into)).collect()
}

/// Makes the index the table's key, unless it takes nulls.
fn take_key(mut sql: Cursor<'_>, table: &mut Definition) -> Option<()> {
    let has_prefix = sql.0.iter().filter(|token| **token == Token::Symbol('(')).count() > 1;
    let id = |name: &String| table.column(name).filter(|it| !it.is_nullable).map(|it| it.id);
    table.key = names(&mut sql)?.iter().map(id).collect::<Option<_>>()?;
    table.key_has_prefix = has_prefix;
    Some(())
}

pub(super) fn foreign_key(sql: Cursor<'_>, database: &str) -> Option<ForeignKey> {
    let columns = names(&mut sql.after("FOREIGN KEY")?)?;
    let mut sql = sql.after("REFERENCES")?;
    let (parent, parent_columns) = (sql.table(database)?, names(&mut sql).unwrap_or_default());
    let has = |action| sql.after(action).is_some();
    let (delete_cascades, delete_sets_null) = (has("DELETE CASCADE"), has("DELETE SET NULL"));
    let update_acts = has("UPDATE CASCADE") || has("UPDATE SET NULL");
    let key = ForeignKey {
        columns,
        parent,
        parent_columns,
        delete_cascades,
        delete_sets_null,
        update_acts,
    };
    (delete_cascades || delete_sets_null || update_acts).then_some(key)
}

pub(super) fn charset_in(sql: Cursor<'_>) -> Option<String> {
    let named = ["CHARACTER SET", "CHAR SET", "CHARSET", "COLLATE"].map(|words| sql.after(words));
    let name = named.into_iter().flatten().find_map(|mut rest| rest.value())?.to_lowercase();
    // A collation's name begins with its character set's, but for MariaDB's that suit several.
    let name = name.split('_').next().filter(|name| *name != "uca1400")?;
    Some(if name == "utf8" { "utf8mb3" } else { name }.into())
}

pub(super) struct ParsedColumn<'a> {
    pub column: Column,
    /// What follows the type.
    pub attributes: Cursor<'a>,
}

/// `None` for a type, or a spelling of one, that is not known here.
pub(super) fn parse_column<'a>(
    name: &str,
    mut sql: Cursor<'a>,
    table_charset: &str,
    mode: Mode,
) -> Option<ParsedColumn<'a>> {
    let mut type_name = sql.value()?.to_lowercase();
    sql.eat("PRECISION");
    if sql.eat("VARYING") {
        type_name = "varchar".into();
    }
    let arguments = sql.brackets().map(Cursor::list).unwrap_or_default();
    let number = |index: usize| arguments.get(index).copied()?.value()?.parse::<u32>().ok();
    let has = |keywords| sql.after(keywords).is_some();
    if mode.renames_types() || ["ASCII", "UNICODE", "BYTE", "SERIAL"].into_iter().any(has) {
        return None;
    }
    let charset = charset_in(sql).unwrap_or_else(|| table_charset.into());
    let unsigned = has("UNSIGNED") || has("ZEROFILL");
    let integer = |bytes| Kind::Integer { bytes, unsigned };
    let digits = u8::try_from(number(0).unwrap_or(0)).ok().filter(|digits| *digits <= 6);
    let labels = || -> Option<Vec<_>> {
        let label = |argument: &Cursor<'_>| match argument.0 {
            [Token::Text(text)] => Some(Some(text.trim_end_matches(' ').to_owned())),
            // It is not text in the server's own character set.
            [Token::Word(_), Token::Text(_)] => Some(None),
            _ => None,
        };
        arguments.iter().map(label).collect()
    };
    let size = || match type_name.get(..2) {
        Some("ti") => Some(1),
        Some("me") => Some(3),
        Some("lo") => Some(4),
        _ => arguments.is_empty().then_some(2),
    };
    let is_binary = charset == "binary";
    let kind = match &*type_name {
        "bool" | "boolean" => Kind::Boolean,
        "tinyint" if number(0) == Some(1) && !unsigned => Kind::Boolean,
        "tinyint" => integer(1),
        "smallint" => integer(2),
        "mediumint" => integer(3),
        "int" | "integer" => integer(4),
        "bigint" => integer(8),
        "float" if arguments.len() == 1 && number(0)? > 24 => Kind::Double,
        "real" if mode.real_is_float() => Kind::Float,
        "float" => Kind::Float,
        "double" | "real" => Kind::Double,
        "decimal" | "dec" | "numeric" | "fixed" => Kind::Decimal {
            precision: number(0).filter(|digits| *digits > 0).unwrap_or(10).try_into().ok()?,
            scale: number(1).unwrap_or(0).try_into().ok()?,
        },
        "bit" => Kind::Bit(number(0).unwrap_or(1).try_into().ok()?),
        "year" => Kind::Year,
        "date" => Kind::Date,
        "time" => Kind::Time(digits?),
        "datetime" => Kind::DateTime(digits?),
        "timestamp" => Kind::Timestamp(digits?),
        "char" | "character" if !is_binary => Kind::Char(number(0).unwrap_or(1)),
        "char" | "character" | "binary" => Kind::Binary(number(0).unwrap_or(1)),
        "varchar" if !is_binary => Kind::VarChar(number(0)?),
        "varchar" | "varbinary" => Kind::VarBinary(number(0)?),
        "tinytext" | "text" | "mediumtext" | "longtext" if !is_binary => Kind::Text(size()?),
        "tinytext" | "text" | "mediumtext" | "longtext" => Kind::Blob(size()?),
        "tinyblob" | "blob" | "mediumblob" | "longblob" => Kind::Blob(size()?),
        "enum" => Kind::Enum(labels()?),
        "set" => Kind::Set(labels()?),
        "json" => Kind::Json,
        "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
        | "multipolygon" | "geometrycollection" | "geomcollection" => Kind::Geometry,
        "uuid" => Kind::Uuid,
        "inet4" => Kind::Inet4,
        "inet6" => Kind::Inet6,
        "vector" => Kind::Vector,
        _ => return None,
    };
    let is_text = matches!(kind, Kind::Char(_) | Kind::VarChar(_) | Kind::Text(_));
    let column = Column {
        id: 0,
        name: name.into(),
        kind,
        charset: Some(charset).filter(|charset| is_text && charset != "utf8mb4"),
        is_nullable: !has("NOT NULL") && !has("AUTO_INCREMENT"),
        counts_up: has("AUTO_INCREMENT"),
        feeds_formula: false,
        comment: sql.after("COMMENT").and_then(|mut rest| rest.value()).map(Into::into),
    };
    Some(ParsedColumn { column, attributes: sql })
}
