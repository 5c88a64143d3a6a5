//! Parses the statements about views and materialized tables, which store a query's text.

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::words::Words;
use super::{Command, CreateMaterialized, CreateTable, CreateView, Definition, Grammar, QueryText};
use crate::error::{Failure, Result};

impl Grammar {
    /// `None` if no view comes after `CREATE`.
    pub(super) fn create_view(&mut self) -> Result<Option<Command>> {
        let starts = ["VIEW", "TEMPORARY VIEW", "TEMP VIEW"];
        let mut all =
            starts.iter().flat_map(|start| [start.to_string(), format!("OR REPLACE {start}")]);
        let Some(start) = all.find(|start| self.parser.words(start)) else { return Ok(None) };
        let if_not_exists = self.parser.words("IF NOT EXISTS");
        let name = self.name()?;
        let has_columns = self.parser.peek_token_ref().token == Token::LParen;
        Ok(Some(Command::CreateView(Box::new(CreateView {
            name,
            is_temporary: start.contains("TEMP"),
            replaces: start.contains("REPLACE"),
            if_not_exists,
            columns: has_columns.then(|| self.names()).transpose()?,
            comment: self.parser.comment()?,
            query: self.query_text()?,
        }))))
    }

    pub(super) fn create_materialized(&mut self) -> Result<Command> {
        let table = self.table_definition()?;
        if table.like.is_some() || !table.schema.fields.is_empty() {
            return Err(Failure::invalid("a materialized table gets its columns from its query"));
        }
        self.parser.expect_words("FRESHNESS")?;
        self.parser.expect_token(&Token::Eq)?;
        self.parser.expect_words("INTERVAL")?;
        let count = self.parser.string()?.trim().parse().ok().filter(|count| *count > 0);
        let count = count.ok_or_else(|| Failure::invalid("FRESHNESS is a whole number above 0"))?;
        let unit = self.parser.peek_word().trim_end_matches('S').to_owned();
        if !matches!(unit.as_str(), "SECOND" | "MINUTE" | "HOUR" | "DAY") {
            return self.expected("SECOND, MINUTE, HOUR or DAY");
        }
        self.parser.advance_token();
        let mut refresh_mode = None;
        if self.parser.words("REFRESH_MODE") {
            self.parser.expect_token(&Token::Eq)?;
            refresh_mode = Some(self.parser.peek_word());
            if !self.one_of(&["FULL", "CONTINUOUS"]) {
                return self.expected("FULL or CONTINUOUS");
            }
        }
        let table = CreateTable { query: None, ..table };
        let statement = CreateMaterialized {
            table,
            freshness: (count, unit),
            refresh_mode,
            query: self.query_text()?,
        };
        Ok(Command::CreateMaterialized(Box::new(statement)))
    }

    pub(super) fn alter_materialized(&mut self) -> Result<Command> {
        let name = self.name()?;
        if self.parser.words("REFRESH") {
            return Ok(Command::Refresh(name, self.optional_partition()?));
        }
        if self.parser.peek_word() == "AS" {
            return Ok(Command::ChangeQuery(name, self.query_text()?));
        }
        let is_on = self.parser.words("RESUME");
        if !is_on && !self.parser.words("SUSPEND") {
            return self.refuse("ALTER MATERIALIZED TABLE ...");
        }
        Ok(Command::Define(Definition::SetRefreshing { name, is_on }))
    }

    /// `None` if neither comes after `DROP`.
    pub(super) fn drop_stored_query(&mut self) -> Result<Option<Command>> {
        let is_table = self.parser.words("MATERIALIZED TABLE");
        let is_temporary = !is_table && self.one_of(&["TEMPORARY VIEW", "TEMP VIEW"]);
        if !is_table && !is_temporary && !self.parser.words("VIEW") {
            return Ok(None);
        }
        let (if_exists, name) = (self.parser.words("IF EXISTS"), self.name()?);
        Ok(Some(Command::Define(match is_table {
            true => Definition::DropMaterialized { name, if_exists },
            false => Definition::DropView { name, is_temporary, if_exists },
        })))
    }

    /// `AS` and the rest of the statement.
    fn query_text(&mut self) -> Result<QueryText> {
        self.parser.expect_words("AS")?;
        let start = self.parser.index();
        let query = self.query()?;
        Ok(QueryText { query, tokens: self.tokens_from(start) })
    }

    /// Those from an index of the parser's to the end of the statement.
    pub(super) fn tokens_from(&self, start: usize) -> Vec<TokenWithSpan> {
        let rest = (start..).map(|index| self.parser.token_at(index).clone());
        rest.take_while(|token| token.token != Token::EOF).collect()
    }
}
