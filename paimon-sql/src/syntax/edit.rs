//! Parses `UPDATE`, `DELETE` and `MERGE INTO`. `sqlparser`'s own `MERGE` lacks Spark's `*`.

use datafusion::sql::sqlparser::ast::{Expr, TableFactor};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::Words;
use super::{Action, Clause, Command, Grammar, MergeSource, Mutation, Name, When, hinted_options};
use crate::error::{Failure, Result};
use crate::merge_schema::MERGE_SCHEMA;

impl Grammar {
    pub(super) fn update(&mut self) -> Result<Command> {
        let mutation = self.target()?;
        self.parser.expect_words("SET")?;
        let action = Action::Update(Some(self.assignments(&mutation)?));
        self.with_condition(mutation, action)
    }

    pub(super) fn delete(&mut self) -> Result<Command> {
        self.parser.expect_words("FROM")?;
        let mutation = self.target()?;
        self.with_condition(mutation, Action::Delete)
    }

    fn with_condition(&mut self, mut mutation: Mutation, action: Action) -> Result<Command> {
        let start = self.place();
        let condition = self.parser.words("WHERE").then(|| self.expr()).transpose()?;
        mutation.clauses.push(Clause { when: When::Matched, condition, action, start });
        Ok(Command::Mutate(Box::new(mutation)))
    }

    pub(super) fn merge(&mut self) -> Result<Command> {
        let evolves = self.parser.words("WITH SCHEMA EVOLUTION");
        self.parser.expect_words("INTO")?;
        let mut mutation = self.target()?;
        mutation.options.extend(evolves.then(|| (MERGE_SCHEMA.to_owned(), "true".to_owned())));
        self.parser.expect_words("USING")?;
        let relation = self.relation()?;
        self.parser.expect_words("ON")?;
        mutation.source = Some(MergeSource { relation, on: self.expr()? });
        while mutation.clauses.is_empty() || self.parser.peek_word() == "WHEN" {
            let clause = self.clause(&mutation)?;
            let takes_all = |other: &Clause| other.when == clause.when && other.condition.is_none();
            if mutation.clauses.iter().any(takes_all) {
                let message =
                    "this WHEN can never apply: one of its kind before it has no condition";
                return Err(Failure::invalid(message).at(clause.start));
            }
            mutation.clauses.push(clause);
        }
        Ok(Command::Mutate(Box::new(mutation)))
    }

    fn clause(&mut self, mutation: &Mutation) -> Result<Clause> {
        let start = self.place();
        self.parser.expect_words("WHEN")?;
        let when = if self.parser.words("NOT MATCHED BY SOURCE") {
            When::NotMatchedBySource
        } else if self.parser.words("NOT MATCHED") {
            self.parser.words("BY TARGET");
            When::NotMatched
        } else if self.parser.words("MATCHED") {
            When::Matched
        } else {
            return self.expected("MATCHED or NOT MATCHED");
        };
        let condition = self.parser.words("AND").then(|| self.expr()).transpose()?;
        self.parser.expect_words("THEN")?;
        let action = if when == When::NotMatched {
            self.parser.expect_words("INSERT")?;
            self.inserted_row(mutation)?
        } else if self.parser.words("DELETE") {
            Action::Delete
        } else if !self.parser.words("UPDATE SET") {
            return self.expected("UPDATE SET or DELETE");
        } else if when == When::Matched && self.parser.consume_token(&Token::Mul) {
            Action::Update(None)
        } else {
            Action::Update(Some(self.assignments(mutation)?))
        };
        Ok(Clause { when, condition, action, start })
    }

    fn inserted_row(&mut self, mutation: &Mutation) -> Result<Action> {
        if self.parser.consume_token(&Token::Mul) {
            return Ok(Action::Insert { columns: None, values: None });
        }
        let has_list = self.parser.peek_token_ref().token == Token::LParen;
        let columns = has_list.then(|| self.parenthesized(|this| this.target_column(mutation)));
        let columns = columns.transpose()?;
        self.parser.expect_words("VALUES")?;
        if self.parser.peek_nth_token_ref(1).token == Token::RParen {
            return self.expected("values");
        }
        Ok(Action::Insert { columns, values: Some(self.parenthesized(Self::expr)?) })
    }

    fn assignments(&mut self, mutation: &Mutation) -> Result<Vec<(Name, Expr)>> {
        self.list(|this| {
            let column = this.target_path(mutation)?;
            this.parser.expect_token(&Token::Eq)?;
            Ok((column, this.expr()?))
        })
    }

    /// A column and the fields inside it, with or without the target's name before it.
    fn target_path(&mut self, mutation: &Mutation) -> Result<Name> {
        let mut name = self.name()?;
        let table = mutation.alias.as_ref().map_or(&mutation.table[..], std::slice::from_ref);
        let own = (0..name.len()).rfind(|parts| table.ends_with(&name[..*parts]));
        Ok(name.split_off(own.unwrap_or(0)))
    }

    fn target_column(&mut self, mutation: &Mutation) -> Result<String> {
        let start = self.place();
        match &self.target_path(mutation)?[..] {
            [column] => Ok(column.clone()),
            path => Err(Failure::invalid(format!(
                "only whole columns of the target can be inserted, and `{}` is not one",
                path.join(".")
            ))
            .at(start)),
        }
    }

    fn target(&mut self) -> Result<Mutation> {
        let start = self.place();
        let TableFactor::Table { name, alias, with_hints, args: None, version: None, .. } =
            self.relation()?
        else {
            return Err(Failure::invalid("only a table, as it is now, can be changed").at(start));
        };
        if alias.as_ref().is_some_and(|alias| !alias.columns.is_empty()) {
            return Err(Failure::unsupported("renaming the target's columns").at(start));
        }
        let parts = name.0.iter().filter_map(|part| part.as_ident());
        Ok(Mutation {
            table: parts.map(|part| part.value.clone()).collect(),
            alias: alias.map(|alias| alias.name.value),
            options: hinted_options(with_hints),
            source: None,
            clauses: Vec::new(),
        })
    }

    fn relation(&mut self) -> Result<TableFactor> {
        let relation = self.parser.parse_table_factor()?;
        self.adapt(relation)
    }
}
