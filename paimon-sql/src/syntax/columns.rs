//! Parses the forms of `ALTER TABLE` that change columns, in Flink's spelling and in Spark's.

use datafusion::sql::sqlparser::tokenizer::Token;
use paimon_core::{ColumnPosition, Field, Schema, SchemaChange};

use super::defaults::default_text;
use super::words::Words;
use super::{ColumnChange, Grammar, Name, types};
use crate::computed::Watermark;
use crate::error::{Failure, Result};

type Changes = Result<Vec<SchemaChange>>;

impl Grammar {
    /// From the verb on.
    pub(super) fn column_changes(&mut self) -> Result<Vec<ColumnChange>> {
        if self.parser.words("DROP WATERMARK") {
            return Ok(vec![ColumnChange::Watermark { new: Watermark::default(), replaces: true }]);
        }
        let verb = self.parser.peek_word();
        let each: fn(&mut Self, Name) -> Changes = match verb.as_str() {
            "ADD" => Self::add_column,
            "MODIFY" => Self::modify_column,
            "ALTER" | "CHANGE" => Self::alter_column,
            "DROP" => |_, path| Ok(vec![SchemaChange::DropColumn { path }]),
            "RENAME" => |this, path| {
                this.parser.expect_words("TO")?;
                Ok(vec![SchemaChange::RenameColumn { path, name: this.parser.identifier()? }])
            },
            _ => return self.refuse("ALTER TABLE ..."),
        };
        self.parser.advance_token();
        let _ = self.parser.words("COLUMN") || self.parser.words("COLUMNS");
        let (defines, is_new) = (matches!(verb.as_str(), "ADD" | "MODIFY"), verb == "ADD");
        let item = |this: &mut Self| match this.parser.peek_word().as_str() {
            _ if defines && this.parser.words("WATERMARK FOR") => {
                Ok(vec![ColumnChange::Watermark { new: this.watermark()?, replaces: !is_new }])
            }
            "PRIMARY" | "CONSTRAINT" | "WATERMARK" | "PARTITION" | "DISTRIBUTION" | "IF" => {
                this.refuse(&format!("ALTER TABLE ... {verb}"))
            }
            _ => match this.name()? {
                path if defines && path.len() == 1 && this.parser.words("AS") => {
                    let column = this.computed_column(path.concat())?;
                    Ok(vec![ColumnChange::Computed { column, position: this.position()?, is_new }])
                }
                path => Ok(each(this, path)?.into_iter().map(ColumnChange::Stored).collect()),
            },
        };
        let changes = match self.parser.peek_token_ref().token {
            Token::LParen => self.parenthesized(item)?,
            _ => self.list(item)?,
        };
        if changes.is_empty() { self.expected("a column") } else { Ok(changes.concat()) }
    }

    fn add_column(&mut self, mut parent: Name) -> Changes {
        let field = self.definition(parent.pop().unwrap_or_default())?;
        Ok(vec![SchemaChange::AddColumn { parent, field, position: self.position()? }])
    }

    fn modify_column(&mut self, path: Name) -> Changes {
        let Field { data_type, description, default_value, .. } =
            self.definition(path.join("."))?;
        let mut changes =
            vec![SchemaChange::SetType { path: path.clone(), data_type, keep_nullability: false }];
        if description.is_some() {
            changes.push(SchemaChange::SetComment { path: path.clone(), comment: description });
        }
        if default_value.is_some() {
            changes.push(SchemaChange::SetDefault { column: whole(&path)?, value: default_value });
        }
        if let Some(position) = self.position()? {
            changes.push(SchemaChange::MoveColumn { column: whole(&path)?, position });
        }
        Ok(changes)
    }

    fn alter_column(&mut self, path: Name) -> Changes {
        Ok(vec![if self.parser.words("TYPE") || self.parser.words("SET DATA TYPE") {
            let data_type = types::data_type(&mut self.parser)?;
            SchemaChange::SetType { path, keep_nullability: data_type.nullable, data_type }
        } else if let comment @ Some(_) = self.parser.comment()? {
            SchemaChange::SetComment { path, comment }
        } else if self.parser.words("SET NOT NULL") {
            SchemaChange::SetNullable { path, nullable: false }
        } else if self.parser.words("DROP NOT NULL") {
            SchemaChange::SetNullable { path, nullable: true }
        } else if self.parser.words("SET DEFAULT") {
            let value = default_text(&self.parser.parse_prefix()?)?;
            SchemaChange::SetDefault { column: whole(&path)?, value }
        } else if self.parser.words("DROP DEFAULT") {
            SchemaChange::SetDefault { column: whole(&path)?, value: None }
        } else if let Some(position) = self.position()? {
            SchemaChange::MoveColumn { column: whole(&path)?, position }
        } else {
            return self.expected("TYPE, COMMENT, SET, DROP, FIRST or AFTER");
        }])
    }

    /// What follows a column's name in `CREATE TABLE`.
    fn definition(&mut self, name: String) -> Result<Field> {
        let mut schema = Schema::default();
        self.column(name, &mut schema)?;
        let field = schema.fields.pop().filter(|_| schema.primary_keys.is_empty());
        field.ok_or_else(|| Failure::invalid("the primary key is fixed when the table is created"))
    }

    fn position(&mut self) -> Result<Option<ColumnPosition>> {
        if self.parser.words("AFTER") {
            return Ok(Some(ColumnPosition::After(self.parser.identifier()?)));
        }
        Ok(self.parser.words("FIRST").then_some(ColumnPosition::First))
    }
}

fn whole(path: &[String]) -> Result<String> {
    match path {
        [column] => Ok(column.clone()),
        _ => Err(Failure::invalid(format!(
            "`{}` is part of a column; only whole columns move or have a default",
            path.join(".")
        ))),
    }
}
