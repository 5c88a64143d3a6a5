//! Parses the statements that read or insert rows.

use datafusion::sql::sqlparser::ast::Expr;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::Words;
use super::{Command, Grammar, Insert, PartitionSpec};
use crate::error::Result;

impl Grammar {
    pub(super) fn explain(&mut self) -> Result<Command> {
        let analyze = self.parser.words("ANALYZE");
        let verbose = self.parser.words("VERBOSE");
        self.parser.words("PLAN FOR");
        if self.parser.peek_word() == "EXPLAIN" {
            return self.expected("a query or INSERT");
        }
        Ok(Command::Explain { analyze, verbose, command: Box::new(self.command()?) })
    }

    pub(super) fn insert(&mut self) -> Result<Command> {
        self.insertion().map(Command::Insert)
    }

    pub(super) fn insertion(&mut self) -> Result<Insert> {
        let overwrite = self.parser.words("OVERWRITE");
        if !self.parser.words("INTO") && !overwrite {
            return self.expected("INTO or OVERWRITE");
        }
        self.parser.words("TABLE");
        let table = self.name()?;
        let options = self.hints.take(self.parser.get_current_token().span.end);
        let mut columns = self.column_list()?;
        let (mut partition, mut dynamic_partition) = (Vec::new(), Vec::new());
        if self.parser.words("PARTITION") {
            self.parenthesized(|this| {
                let column = this.parser.identifier()?;
                match this.parser.consume_token(&Token::Eq) {
                    true => partition.push((column, this.expr()?)),
                    false => dynamic_partition.push(column),
                }
                Ok(())
            })?;
        }
        if columns.is_none() {
            columns = self.column_list()?;
        }
        let by_name = columns.is_none() && self.parser.words("BY NAME");
        let source = self.query()?;
        Ok(Insert {
            table,
            options,
            overwrite,
            partition,
            dynamic_partition,
            columns,
            by_name,
            source,
        })
    }

    /// A list of names, unless the parenthesis opens a query.
    fn column_list(&mut self) -> Result<Option<Vec<String>>> {
        match self.parser.peek_tokens() {
            [Token::LParen, Token::Word(_), Token::Comma | Token::RParen] => self.names().map(Some),
            _ => Ok(None),
        }
    }

    pub(super) fn names(&mut self) -> Result<Vec<String>> {
        self.parenthesized(|this| Ok(this.parser.identifier()?))
    }

    pub(super) fn partition_spec(&mut self) -> Result<PartitionSpec> {
        self.parser.expect_words("PARTITION")?;
        self.parser.expect_token(&Token::LParen)?;
        let spec = self.list(Self::assignment)?;
        self.parser.expect_token(&Token::RParen)?;
        Ok(spec)
    }

    /// No values if there is no `PARTITION` clause.
    pub(super) fn optional_partition(&mut self) -> Result<PartitionSpec> {
        if self.parser.peek_word() == "PARTITION" { self.partition_spec() } else { Ok(Vec::new()) }
    }

    fn assignment(&mut self) -> Result<(String, Expr)> {
        let column = self.parser.identifier()?;
        self.parser.expect_token(&Token::Eq)?;
        Ok((column, self.expr()?))
    }

    pub(super) fn call(&mut self) -> Result<Command> {
        let procedure = self.name()?;
        let arguments = self.parenthesized(|this| {
            let mut name = None;
            if this.parser.peek_nth_token_ref(1).token == Token::RArrow {
                name = Some(this.parser.identifier()?);
                this.parser.advance_token();
            }
            Ok((name, this.expr()?))
        })?;
        Ok(Command::Call { procedure, arguments })
    }
}
