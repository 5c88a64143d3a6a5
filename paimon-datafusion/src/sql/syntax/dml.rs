//! Parses the statements that read or change rows.

use datafusion::sql::sqlparser::ast::{Expr, TableFactor};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::Words;
use super::{Command, Grammar, Insert, Mutation, PartitionSpec, hinted_options};
use crate::sql::error::{Failure, Result};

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
        let source = self.query()?;
        let insert =
            Insert { table, options, overwrite, partition, dynamic_partition, columns, source };
        Ok(Command::Insert(insert))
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

    fn assignment(&mut self) -> Result<(String, Expr)> {
        let column = self.parser.identifier()?;
        self.parser.expect_token(&Token::Eq)?;
        Ok((column, self.expr()?))
    }

    pub(super) fn update(&mut self) -> Result<Command> {
        let mut mutation = self.mutated_table()?;
        let qualifier = match &mutation.relation {
            TableFactor::Table { alias: Some(alias), .. } => Some(&alias.name.value),
            _ => mutation.table.last(),
        };
        self.parser.expect_words("SET")?;
        mutation.assignments = self.list(|this| {
            if let [Token::Word(word), Token::Period] = this.parser.peek_tokens() {
                if Some(&word.value) != qualifier {
                    return Err(Failure::unsupported("UPDATE of a field inside a column"));
                }
                this.parser.advance_token();
                this.parser.advance_token();
            }
            this.assignment()
        })?;
        self.finish_mutation(mutation)
    }

    pub(super) fn delete(&mut self) -> Result<Command> {
        self.parser.expect_words("FROM")?;
        let mutation = self.mutated_table()?;
        self.finish_mutation(mutation)
    }

    fn mutated_table(&mut self) -> Result<Mutation> {
        let relation = self.parser.parse_table_factor()?;
        let relation = self.adapt(relation)?;
        let TableFactor::Table { name, with_hints, args: None, version: None, .. } = &relation
        else {
            return Err(Failure::invalid("UPDATE and DELETE need the name of a table"));
        };
        let parts = name.0.iter().filter_map(|part| part.as_ident());
        let table = parts.map(|part| part.value.clone()).collect();
        let options = hinted_options(with_hints.clone());
        Ok(Mutation { table, options, relation, assignments: Vec::new(), condition: None })
    }

    fn finish_mutation(&mut self, mut mutation: Mutation) -> Result<Command> {
        mutation.condition = self.parser.words("WHERE").then(|| self.expr()).transpose()?;
        Ok(Command::Mutate(Box::new(mutation)))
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
