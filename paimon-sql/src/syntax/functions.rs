//! Parses Spark's functions that are written in SQL.

use datafusion::sql::sqlparser::ast::Expr;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::Words;
use super::{Command, CreateFunction, Definition, Grammar, Parameter, SqlFunction, types};
use crate::error::{Failure, Result};

impl Grammar {
    /// `None` if no function comes after `CREATE`.
    pub(super) fn create_function(&mut self) -> Result<Option<Command>> {
        let starts = ["FUNCTION", "TEMPORARY FUNCTION", "TEMPORARY SYSTEM FUNCTION"];
        let mut all =
            starts.iter().flat_map(|start| [start.to_string(), format!("OR REPLACE {start}")]);
        let Some(start) = all.find(|start| self.parser.words(start)) else { return Ok(None) };
        let (if_not_exists, name) = (self.parser.words("IF NOT EXISTS"), self.name()?);
        if self.parser.peek_token_ref().token != Token::LParen {
            let refusal = Failure::unsupported("CREATE FUNCTION with a class or a JAR");
            return Err(refusal.followed_by("; write CREATE FUNCTION f(x INT) RETURN x + 1"));
        }
        let tokens = self.tokens_from(self.parser.index());
        Ok(Some(Command::CreateFunction(Box::new(CreateFunction {
            name,
            is_temporary: start.contains("TEMPORARY"),
            replaces: start.contains("REPLACE"),
            if_not_exists,
            function: self.sql_function()?,
            tokens,
        }))))
    }

    fn sql_function(&mut self) -> Result<SqlFunction> {
        let parameters = self.parenthesized(|this| {
            let (name, data_type) =
                (this.parser.identifier()?, types::data_type(&mut this.parser)?);
            let default = this.parser.words("DEFAULT").then(|| this.expr()).transpose()?;
            this.parser.comment()?;
            Ok(Parameter { name, data_type, default })
        })?;
        if self.parser.words("RETURNS TABLE") {
            return Err(Failure::unsupported("a function that returns a table"));
        }
        let result = self.parser.words("RETURNS").then(|| types::data_type(&mut self.parser));
        let result = result.transpose()?;
        let traits = [
            "LANGUAGE SQL",
            "DETERMINISTIC",
            "NOT DETERMINISTIC",
            "CONTAINS SQL",
            "READS SQL DATA",
        ];
        while self.one_of(&traits) || self.parser.comment()?.is_some() {}
        self.parser.expect_words("RETURN")?;
        let body = match self.parser.peek_word().as_str() {
            "SELECT" | "WITH" => Expr::Subquery(self.query()?),
            _ => self.expr()?,
        };
        Ok(SqlFunction { parameters, result, body })
    }

    /// `None` if no function comes after `DROP`.
    pub(super) fn drop_function(&mut self) -> Result<Option<Command>> {
        let is_temporary = self.one_of(&["TEMPORARY FUNCTION", "TEMPORARY SYSTEM FUNCTION"]);
        if !is_temporary && !self.parser.words("FUNCTION") {
            return Ok(None);
        }
        let (if_exists, name) = (self.parser.words("IF EXISTS"), self.name()?);
        Ok(Some(Command::Define(Definition::DropFunction { name, is_temporary, if_exists })))
    }
}
