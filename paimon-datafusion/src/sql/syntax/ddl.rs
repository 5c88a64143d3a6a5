//! Parses the statements about catalogs, databases and tables.

use datafusion::sql::sqlparser::ast::{Expr, UnaryOperator, Value};
use datafusion::sql::sqlparser::tokenizer::Token;
use paimon_core::{Field, Schema, SchemaChange};

use super::words::Words;
use super::{Alteration, Command, CreateTable, Definition, Grammar, Like, Show, types};
use crate::sql::error::{Failure, Result};

impl Grammar {
    pub(super) fn create(&mut self) -> Result<Command> {
        if self.parser.words("TABLE") {
            return self.create_table();
        }
        let definition = if self.parser.words("CATALOG") {
            let if_not_exists = self.parser.words("IF NOT EXISTS");
            let name = self.parser.identifier()?;
            self.parser.expect_words("WITH")?;
            Definition::CreateCatalog { name, if_not_exists, options: self.parser.options()? }
        } else if self.parser.words("DATABASE") || self.parser.words("SCHEMA") {
            let if_not_exists = self.parser.words("IF NOT EXISTS");
            let name = self.name()?;
            if matches!(self.parser.peek_word().as_str(), "COMMENT" | "WITH" | "LOCATION") {
                return self.refuse("CREATE DATABASE ...");
            }
            Definition::CreateDatabase { name, if_not_exists }
        } else {
            return self.refuse("CREATE");
        };
        Ok(Command::Define(definition))
    }

    fn create_table(&mut self) -> Result<Command> {
        let if_not_exists = self.parser.words("IF NOT EXISTS");
        let mut table = CreateTable { name: self.name()?, if_not_exists, ..Default::default() };
        if self.parser.peek_token_ref().token == Token::LParen {
            self.parenthesized(|this| this.table_element(&mut table.schema))?;
        }
        loop {
            if let Some(comment) = self.parser.comment()? {
                table.schema.comment = Some(comment);
            } else if self.parser.words("PARTITIONED BY") {
                table.schema.partition_keys.extend(self.names()?);
            } else if self.parser.words("WITH") || self.parser.words("TBLPROPERTIES") {
                table.schema.options.extend(self.parser.options()?);
            } else if table.like.is_none() && self.parser.words("LIKE") {
                table.like = Some(self.like()?);
            } else if matches!(self.parser.peek_word().as_str(), "DISTRIBUTED" | "LOCATION") {
                return self.refuse("CREATE TABLE ...");
            } else if !self.parser.words("USING paimon") {
                break;
            }
        }
        table.query = self.parser.words("AS").then(|| self.query()).transpose()?;
        Ok(Command::CreateTable(Box::new(table)))
    }

    fn table_element(&mut self, schema: &mut Schema) -> Result<()> {
        if self.parser.words("CONSTRAINT") {
            self.parser.identifier()?;
        }
        if self.parser.words("PRIMARY KEY") {
            let columns = self.names()?;
            return self.primary_key(schema, columns);
        }
        if self.parser.words("WATERMARK FOR") {
            return Err(Failure::unsupported("WATERMARK FOR"));
        }
        let name = self.parser.identifier()?;
        let subject = format!("column `{name}`");
        self.column(name, schema).map_err(|failure| failure.within(subject))
    }

    pub(super) fn column(&mut self, name: String, schema: &mut Schema) -> Result<()> {
        if self.parser.words("AS") {
            return Err(Failure::unsupported("a computed column"));
        }
        let mut field = Field::new(name, types::data_type(&mut self.parser)?);
        loop {
            if let Some(comment) = self.parser.comment()? {
                field.description = Some(comment);
            } else if self.parser.words("PRIMARY KEY") {
                self.primary_key(schema, vec![field.name.clone()])?;
            } else if self.parser.words("DEFAULT") {
                field.default_value = default_text(&self.parser.parse_prefix()?)?;
            } else if self.parser.words("NOT NULL") {
                field.data_type.nullable = false;
            } else if matches!(self.parser.peek_word().as_str(), "METADATA" | "UNIQUE" | "CHECK") {
                return Err(Failure::unsupported(self.parser.peek_word()));
            } else {
                schema.fields.push(field);
                return Ok(());
            }
        }
    }

    fn primary_key(&mut self, schema: &mut Schema, columns: Vec<String>) -> Result<()> {
        self.parser.words("NOT ENFORCED");
        if columns.is_empty() || !schema.primary_keys.is_empty() {
            return Err(Failure::invalid("a table has one PRIMARY KEY, of one or more columns"));
        }
        schema.primary_keys = columns;
        Ok(())
    }

    fn like(&mut self) -> Result<Like> {
        let mut like =
            Like { table: self.name()?, options: true, partitions: true, constraints: true };
        if !self.parser.consume_token(&Token::LParen) {
            return Ok(like);
        }
        while !self.parser.consume_token(&Token::RParen) {
            let copied = self.parser.words("INCLUDING") || self.parser.words("OVERWRITING");
            if !copied && !self.parser.words("EXCLUDING") {
                return self.expected("INCLUDING, EXCLUDING or OVERWRITING");
            }
            match self.parser.peek_word().as_str() {
                "ALL" => [like.options, like.partitions, like.constraints] = [copied; 3],
                "OPTIONS" => like.options = copied,
                "PARTITIONS" => like.partitions = copied,
                "CONSTRAINTS" => like.constraints = copied,
                _ => return self.expected("ALL, OPTIONS, PARTITIONS or CONSTRAINTS"),
            }
            self.parser.advance_token();
        }
        Ok(like)
    }

    pub(super) fn drop(&mut self) -> Result<Command> {
        let object = self.parser.peek_word();
        if !matches!(object.as_str(), "CATALOG" | "DATABASE" | "SCHEMA" | "TABLE") {
            return self.refuse("DROP");
        }
        self.parser.advance_token();
        let if_exists = self.parser.words("IF EXISTS");
        Ok(Command::Define(match object.as_str() {
            "CATALOG" => Definition::DropCatalog { name: self.parser.identifier()?, if_exists },
            "TABLE" => Definition::DropTable { name: self.name()?, if_exists },
            _ => {
                let name = self.name()?;
                let cascade = !self.parser.words("RESTRICT") && self.parser.words("CASCADE");
                Definition::DropDatabase { name, if_exists, cascade }
            }
        }))
    }

    pub(super) fn alter(&mut self) -> Result<Command> {
        if !self.parser.words("TABLE") {
            return self.refuse("ALTER");
        }
        let if_exists = self.parser.words("IF EXISTS");
        let (name, change) = (self.name()?, self.alteration()?);
        Ok(Command::Define(Definition::AlterTable { name, if_exists, change }))
    }

    fn alteration(&mut self) -> Result<Alteration> {
        if self.parser.words("SET") {
            self.parser.words("TBLPROPERTIES");
            let options = self.parser.options()?.into_iter();
            let changes = options.map(|(key, value)| match key.as_str() {
                "comment" => SchemaChange::SetComment { path: Vec::new(), comment: Some(value) },
                _ => SchemaChange::SetOption { key, value },
            });
            return Ok(Alteration::Schema(changes.collect()));
        }
        if self.parser.words("RESET") || self.parser.words("UNSET TBLPROPERTIES") {
            let remove = |this: &mut Self| {
                Ok(match this.parser.string()? {
                    key if key == "comment" => {
                        SchemaChange::SetComment { path: Vec::new(), comment: None }
                    }
                    key => SchemaChange::RemoveOption { key },
                })
            };
            return self.parenthesized(remove).map(Alteration::Schema);
        }
        if self.parser.words("RENAME TO") {
            return self.name().map(Alteration::Rename);
        }
        let if_exists = self.parser.words("DROP IF EXISTS PARTITION");
        if if_exists || self.parser.words("DROP PARTITION") {
            self.parser.prev_token();
            let partitions = self.list(Self::partition_spec)?;
            return Ok(Alteration::DropPartitions { partitions, if_exists });
        }
        self.column_changes().map(Alteration::Schema)
    }

    pub(super) fn truncate(&mut self) -> Result<Command> {
        self.parser.words("TABLE");
        Ok(Command::Define(Definition::Truncate(self.name()?)))
    }

    pub(super) fn use_name(&mut self) -> Result<Command> {
        Ok(Command::Define(if self.parser.words("CATALOG") {
            Definition::UseCatalog(self.parser.identifier()?)
        } else {
            Definition::UseDatabase(self.name()?)
        }))
    }

    pub(super) fn show(&mut self) -> Result<Command> {
        let show = if self.parser.words("CATALOGS") {
            Show::Catalogs
        } else if self.parser.words("CURRENT CATALOG") {
            Show::CurrentCatalog
        } else if self.parser.words("DATABASES") || self.parser.words("SCHEMAS") {
            Show::Databases
        } else if self.parser.words("CURRENT DATABASE") {
            Show::CurrentDatabase
        } else if self.parser.words("TABLES FROM") || self.parser.words("TABLES IN") {
            Show::Tables(Some(self.name()?))
        } else if self.parser.words("TABLES") {
            Show::Tables(None)
        } else if self.parser.words("PARTITIONS") {
            Show::Partitions(self.name()?)
        } else if self.parser.words("CREATE TABLE") {
            Show::CreateTable(self.name()?)
        } else if self.parser.words("COLUMNS FROM") || self.parser.words("COLUMNS IN") {
            Show::Columns(self.name()?)
        } else if self.parser.words("CREATE") {
            return self.refuse("SHOW CREATE");
        } else {
            return self.refuse("SHOW");
        };
        if matches!(self.parser.peek_word().as_str(), "LIKE" | "PARTITION") {
            return self.refuse("SHOW ...");
        }
        Ok(Command::Show(show))
    }

    pub(super) fn describe(&mut self) -> Result<Command> {
        self.parser.words("TABLE");
        Ok(Command::Show(Show::Columns(self.name()?)))
    }

    pub(super) fn set(&mut self) -> Result<Command> {
        let (key, value) = self.parser.option()?;
        Ok(Command::Set { key, value })
    }
}

/// A default as a schema file holds it: the text of a constant.
pub(super) fn default_text(default: &Expr) -> Result<Option<String>> {
    let value = match default {
        Expr::Value(value) => &value.value,
        Expr::TypedString(typed) => &typed.value.value,
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if matches!(**expr, Expr::Value(_)) => {
            return Ok(Some(default.to_string()));
        }
        _ => return Err(Failure::unsupported("a DEFAULT that is not a literal")),
    };
    match value {
        Value::Null => Ok(None),
        // Readers of the schema strip one pair of quotes, and unescape nothing.
        Value::SingleQuotedString(text) => Ok(Some(format!("'{text}'"))),
        Value::Number(..) | Value::Boolean(_) => Ok(Some(value.to_string())),
        _ => Err(Failure::unsupported(format_args!("DEFAULT {value}"))),
    }
}
