//! Parses the statements about catalogs, databases and tables.

use datafusion::sql::sqlparser::tokenizer::Token;
use paimon_core::{Field, Schema, SchemaChange};

use super::defaults::default_text;
use super::words::Words;
use super::{Alteration, Command, CreateTable, Definition, Grammar, Like, types};
use crate::computed::Outline;
use crate::error::{Failure, Result};

impl Grammar {
    pub(super) fn create(&mut self) -> Result<Command> {
        let starts = ["TABLE", "TEMPORARY TABLE", "OR REPLACE TABLE", "OR REPLACE TEMPORARY TABLE"];
        if let Some(start) = starts.into_iter().find(|start| self.parser.words(start)) {
            let mut table = self.create_table(start.contains("REPLACE"))?;
            table.is_temporary = start.contains("TEMPORARY");
            return Ok(Command::CreateTable(table));
        }
        if self.parser.words("MATERIALIZED TABLE") {
            return self.create_materialized();
        }
        if let Some(view) = self.create_view()? {
            return Ok(view);
        }
        if let Some(function) = self.create_function()? {
            return Ok(function);
        }
        let definition = if self.parser.words("CATALOG") {
            let if_not_exists = self.parser.words("IF NOT EXISTS");
            let name = self.parser.identifier()?;
            self.parser.expect_words("WITH")?;
            Definition::CreateCatalog { name, if_not_exists, options: self.parser.options()? }
        } else if self.one_of(&["DATABASE", "SCHEMA", "NAMESPACE"]) {
            let if_not_exists = self.parser.words("IF NOT EXISTS");
            let name = self.name()?;
            if self.parser.comment()?.is_some() {
                tracing::warn!("the comment of a database is not kept");
            }
            if matches!(self.parser.peek_word().as_str(), "WITH" | "LOCATION") {
                return self.refuse("CREATE DATABASE ...");
            }
            Definition::CreateDatabase { name, if_not_exists }
        } else if self.parser.words("OR") {
            return self.refuse("CREATE OR");
        } else {
            return self.refuse("CREATE");
        };
        Ok(Command::Define(definition))
    }

    pub(super) fn replace(&mut self) -> Result<Command> {
        self.parser.expect_words("TABLE")?;
        let mut table = self.create_table(true)?;
        table.must_exist = true;
        Ok(Command::CreateTable(table))
    }

    fn create_table(&mut self, replaces: bool) -> Result<Box<CreateTable>> {
        let table = self.table_definition()?;
        if replaces && table.if_not_exists {
            return Err(Failure::invalid("REPLACE and IF NOT EXISTS exclude each other"));
        }
        let query = self.parser.words("AS").then(|| self.query()).transpose()?;
        Ok(Box::new(CreateTable { replaces, query, ..table }))
    }

    pub(super) fn table_definition(&mut self) -> Result<CreateTable> {
        let if_not_exists = self.parser.words("IF NOT EXISTS");
        let mut table = CreateTable { name: self.name()?, if_not_exists, ..Default::default() };
        if self.parser.peek_token_ref().token == Token::LParen {
            self.parenthesized(|this| match this.parser.words("LIKE") {
                true => this.like().map(|like| table.like = Some(like)),
                false => this.table_element(&mut table.schema),
            })?;
        }
        loop {
            if let Some(comment) = self.parser.comment()? {
                table.schema.comment = Some(comment);
            } else if self.parser.words("PARTITIONED BY") {
                self.parenthesized(|this| this.partition_column(&mut table.schema))?;
            } else if self.one_of(&["WITH", "TBLPROPERTIES", "OPTIONS"]) {
                table.schema.options.extend(self.parser.options()?);
                table.schema.comment =
                    table.schema.options.remove("comment").or(table.schema.comment);
            } else if table.like.is_none() && self.parser.words("LIKE") {
                table.like = Some(self.like()?);
            } else if self.parser.words("LOCATION") {
                table.schema.options.insert("path".into(), self.parser.string()?);
            } else if matches!(
                self.parser.peek_word().as_str(),
                "CLUSTERED" | "DISTRIBUTED" | "STORED"
            ) {
                return self.refuse("CREATE TABLE ...");
            } else if !self.parser.words("USING") {
                break;
            } else if !self.parser.words("paimon") {
                return self.refuse("CREATE TABLE ... USING");
            }
        }
        Ok(table)
    }

    /// In Spark, a column may be defined here.
    fn partition_column(&mut self, schema: &mut Schema) -> Result<()> {
        let name = self.parser.identifier()?;
        schema.partition_keys.push(name.clone());
        match self.parser.peek_token_ref().token {
            Token::Word(_) => self.column(name, schema),
            Token::LParen => Err(Failure::unsupported("partitioning by a function")),
            _ => Ok(()),
        }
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
            let mut outline = Outline::of(schema);
            if outline.watermark.definition().is_some() {
                return Err(Failure::invalid("a table has one WATERMARK"));
            }
            outline.watermark = self.watermark()?;
            outline.store(schema);
            return Ok(());
        }
        let name = self.parser.identifier()?;
        if self.parser.words("AS") {
            let mut outline = Outline::of(schema);
            outline.columns.push(self.computed_column(name)?);
            outline.store(schema);
            return Ok(());
        }
        let subject = format!("column `{name}`");
        self.column(name, schema).map_err(|failure| failure.within(subject))
    }

    pub(super) fn column(&mut self, name: String, schema: &mut Schema) -> Result<()> {
        if self.parser.words("AS") {
            return Err(Failure::invalid("neither a field nor a partition column can be computed"));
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
        let mut like = Like {
            table: self.name()?,
            options: true,
            partitions: true,
            constraints: true,
            computed: true,
            watermark: true,
        };
        if !self.parser.consume_token(&Token::LParen) {
            return Ok(like);
        }
        while !self.parser.consume_token(&Token::RParen) {
            let copied = self.parser.words("INCLUDING") || self.parser.words("OVERWRITING");
            if !copied && !self.parser.words("EXCLUDING") {
                return self.expected("INCLUDING, EXCLUDING or OVERWRITING");
            }
            match self.parser.peek_word().as_str() {
                "ALL" => {
                    [
                        like.options,
                        like.partitions,
                        like.constraints,
                        like.computed,
                        like.watermark,
                    ] = [copied; 5]
                }
                "GENERATED" => like.computed = copied,
                "WATERMARKS" => like.watermark = copied,
                "OPTIONS" => like.options = copied,
                "PARTITIONS" => like.partitions = copied,
                "CONSTRAINTS" => like.constraints = copied,
                _ => {
                    return self.expected(
                        "ALL, OPTIONS, PARTITIONS, CONSTRAINTS, GENERATED or WATERMARKS",
                    );
                }
            }
            self.parser.advance_token();
        }
        Ok(like)
    }

    pub(super) fn drop(&mut self) -> Result<Command> {
        if let Some(command) = self.drop_stored_query()? {
            return Ok(command);
        }
        if let Some(command) = self.drop_function()? {
            return Ok(command);
        }
        if self.parser.words("TEMPORARY TABLE") {
            let (if_exists, name) = (self.parser.words("IF EXISTS"), self.name()?);
            return Ok(Command::Define(Definition::DropTemporaryTable { name, if_exists }));
        }
        let object = self.parser.peek_word();
        if !matches!(object.as_str(), "CATALOG" | "DATABASE" | "NAMESPACE" | "SCHEMA" | "TABLE") {
            return self.refuse("DROP");
        }
        self.parser.advance_token();
        let if_exists = self.parser.words("IF EXISTS");
        Ok(Command::Define(match object.as_str() {
            "CATALOG" => Definition::DropCatalog { name: self.parser.identifier()?, if_exists },
            "TABLE" => {
                let name = self.name()?;
                self.parser.words("PURGE");
                Definition::DropTable { name, if_exists }
            }
            _ => {
                let name = self.name()?;
                let cascade = !self.parser.words("RESTRICT") && self.parser.words("CASCADE");
                Definition::DropDatabase { name, if_exists, cascade }
            }
        }))
    }

    pub(super) fn alter(&mut self) -> Result<Command> {
        if self.parser.words("MATERIALIZED TABLE") {
            return self.alter_materialized();
        }
        if self.one_of(&["DATABASE", "SCHEMA", "NAMESPACE"]) {
            return self.alter_database();
        }
        if !self.parser.words("TABLE") {
            return self.refuse("ALTER");
        }
        let if_exists = self.parser.words("IF EXISTS");
        let (name, change) = (self.name()?, self.alteration()?);
        Ok(Command::Define(Definition::AlterTable { name, if_exists, change }))
    }

    fn alter_database(&mut self) -> Result<Command> {
        let name = self.name()?;
        let properties = if self.parser.words("SET LOCATION") {
            [("location".to_owned(), Some(self.parser.string()?))].into()
        } else if self.one_of(&["SET DBPROPERTIES", "SET PROPERTIES", "SET"]) {
            self.parser.options()?.into_iter().map(|(key, value)| (key, Some(value))).collect()
        } else if self.one_of(&["UNSET DBPROPERTIES", "UNSET PROPERTIES", "RESET"]) {
            self.parenthesized(|this| Ok((this.parser.key()?, None)))?.into_iter().collect()
        } else {
            return self.refuse("ALTER DATABASE ...");
        };
        Ok(Command::Define(Definition::AlterDatabase { name, properties }))
    }

    fn alteration(&mut self) -> Result<Alteration> {
        if let Some(change) = self.tag_change()? {
            return Ok(Alteration::Tag(change));
        }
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
            self.parser.words("IF EXISTS");
            let remove = |this: &mut Self| {
                Ok(match this.parser.key()? {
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
        let if_not_exists = self.parser.words("ADD IF NOT EXISTS PARTITION");
        if if_not_exists || self.parser.words("ADD PARTITION") {
            self.parser.prev_token();
            let mut partitions = Vec::new();
            while self.parser.peek_word() == "PARTITION" {
                partitions.extend(self.list(Self::partition_spec)?);
            }
            return Ok(Alteration::AddPartitions { partitions, if_not_exists });
        }
        let if_exists = self.parser.words("DROP IF EXISTS PARTITION");
        if if_exists || self.parser.words("DROP PARTITION") {
            self.parser.prev_token();
            let partitions = self.list(Self::partition_spec)?;
            self.parser.words("PURGE");
            return Ok(Alteration::DropPartitions { partitions, if_exists });
        }
        self.column_changes().map(Alteration::Columns)
    }

    pub(super) fn comment_on(&mut self) -> Result<Command> {
        if !self.parser.words("ON TABLE") {
            return self.expected("ON TABLE");
        }
        let name = self.name()?;
        self.parser.expect_words("IS")?;
        let comment = if self.parser.words("NULL") { None } else { Some(self.parser.string()?) };
        let change =
            Alteration::Schema(vec![SchemaChange::SetComment { path: Vec::new(), comment }]);
        Ok(Command::Define(Definition::AlterTable { name, if_exists: false, change }))
    }

    pub(super) fn refresh(&mut self) -> Result<Command> {
        if !self.parser.words("TABLE") {
            return self.refuse("REFRESH");
        }
        Ok(Command::Define(Definition::RefreshTable(self.name()?)))
    }

    pub(super) fn repair(&mut self) -> Result<Command> {
        self.parser.words("REPAIR");
        self.parser.expect_words("TABLE")?;
        let name = self.name()?;
        if matches!(self.parser.peek_word().as_str(), "DROP" | "SYNC") {
            return self.refuse("REPAIR TABLE ...");
        }
        self.parser.words("ADD PARTITIONS");
        Ok(Command::Define(Definition::RepairTable(name)))
    }

    pub(super) fn truncate(&mut self) -> Result<Command> {
        self.parser.words("TABLE");
        let (name, partition) = (self.name()?, self.optional_partition()?);
        Ok(Command::Define(Definition::Truncate { name, partition }))
    }
}
