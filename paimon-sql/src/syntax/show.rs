//! Parses the statements that look at definitions or steer the session.

use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::Words;
use super::{Command, Definition, Grammar, NamePattern, Show};
use crate::error::{Failure, Result};

impl Grammar {
    pub(super) fn show(&mut self) -> Result<Command> {
        let show = if self.parser.words("CATALOGS") {
            Show::Catalogs
        } else if self.parser.words("CURRENT CATALOG") {
            Show::CurrentCatalog
        } else if self.one_of(&["DATABASES", "SCHEMAS", "NAMESPACES"]) {
            Show::Databases
        } else if self.one_of(&["CURRENT DATABASE", "CURRENT NAMESPACE"]) {
            Show::CurrentDatabase
        } else if self.one_of(&["TABLES FROM", "TABLES IN"]) {
            Show::Tables(Some(self.name()?))
        } else if self.parser.words("TABLES") {
            Show::Tables(None)
        } else if self.one_of(&["VIEWS FROM", "VIEWS IN"]) {
            Show::Views(Some(self.name()?))
        } else if self.parser.words("VIEWS") {
            Show::Views(None)
        } else if self.one_of(&["FUNCTIONS", "ALL FUNCTIONS"]) {
            Show::Functions { of_system: true, of_users: true }
        } else if self.parser.words("SYSTEM FUNCTIONS") {
            Show::Functions { of_system: true, of_users: false }
        } else if self.parser.words("USER FUNCTIONS") {
            Show::Functions { of_system: false, of_users: true }
        } else if self.parser.words("TABLE EXTENDED") {
            let database = self.one_of(&["FROM", "IN"]).then(|| self.name()).transpose()?;
            self.parser.expect_words("LIKE")?;
            let like = NamePattern { text: self.parser.string()?, negated: false };
            let show = Show::TableDetails(database.unwrap_or_default(), self.optional_partition()?);
            return Ok(Command::Show(show, Some(like)));
        } else if self.parser.words("PROCEDURES") {
            if self.one_of(&["FROM", "IN"]) && self.name()?.last().is_none_or(|name| name != "sys")
            {
                return Err(Failure::invalid("all procedures are in the database `sys`"));
            }
            Show::Procedures
        } else if self.parser.words("CREATE VIEW") {
            Show::CreateView(self.name()?)
        } else if self.parser.words("PARTITIONS") {
            Show::Partitions(self.name()?, self.optional_partition()?)
        } else if self.parser.words("TAGS") {
            Show::Tags(self.name()?)
        } else if self.parser.words("TBLPROPERTIES") {
            Show::Options(self.name()?)
        } else if self.parser.words("CREATE TABLE") {
            Show::CreateTable(self.name()?)
        } else if self.one_of(&["COLUMNS FROM", "COLUMNS IN"]) {
            Show::Columns(self.name()?)
        } else if self.parser.words("CREATE") {
            return self.refuse("SHOW CREATE");
        } else {
            return self.refuse("SHOW");
        };
        let lists_names =
            matches!(show, Show::Catalogs | Show::Databases | Show::Tables(_) | Show::Views(_))
                || matches!(show, Show::Functions { .. } | Show::Procedures);
        let negated = lists_names && self.parser.words("NOT LIKE");
        let like = match negated || lists_names && self.parser.words("LIKE") {
            true => Some(NamePattern { text: self.parser.string()?, negated }),
            false => None,
        };
        Ok(Command::Show(show, like))
    }

    pub(super) fn describe(&mut self) -> Result<Command> {
        // The last word is a name, even if it is one of these.
        let has_more =
            |this: &Self| matches!(this.parser.peek_nth_token_ref(1).token, Token::Word(_));
        let is_function = has_more(self) && self.parser.words("FUNCTION");
        self.parser.words("TABLE");
        let is_extended = has_more(self) && self.one_of(&["EXTENDED", "FORMATTED"]);
        if has_more(self) {
            return self.refuse("DESCRIBE");
        }
        let show = match (is_function, is_extended) {
            (true, _) => Show::Function,
            (_, true) => Show::Details,
            _ => Show::Columns,
        };
        Ok(Command::Show(show(self.name()?), None))
    }

    pub(super) fn use_name(&mut self) -> Result<Command> {
        if self.parser.words("CATALOG") {
            return Ok(Command::Define(Definition::UseCatalog(self.parser.identifier()?)));
        }
        if matches!(self.parser.peek_nth_token_ref(1).token, Token::Word(_)) {
            self.one_of(&["DATABASE", "SCHEMA", "NAMESPACE"]);
        }
        Ok(Command::Define(Definition::UseDatabase(self.name()?)))
    }

    /// Spark, and Flink's client, take key and value without quotes.
    pub(super) fn set(&mut self) -> Result<Command> {
        if self.parser.peek_nth_token_ref(1).token == Token::EOF {
            return self.expected("'key' = 'value'");
        }
        if self.parser.peek_nth_token_ref(1).token != Token::Eq && self.parser.words("CATALOG") {
            return Ok(Command::Define(Definition::UseCatalog(self.parser.identifier()?)));
        }
        let key = self.parser.key()?;
        self.parser.expect_token(&Token::Eq)?;
        let mut words = Vec::new();
        while let Token::Number(..) | Token::Word(_) = self.parser.peek_token_ref().token {
            words.push(self.parser.next_token().to_string().trim_matches('"').to_owned());
        }
        let value = if words.is_empty() { self.parser.string()? } else { words.join(" ") };
        Ok(Command::Set { key, value: Some(value) })
    }

    pub(super) fn reset(&mut self) -> Result<Command> {
        Ok(match self.parser.peek_token_ref().token {
            Token::EOF => Command::ResetAll,
            _ => Command::Set { key: self.parser.key()?, value: None },
        })
    }

    /// Consumes the first of the `choices` that comes next.
    pub(super) fn one_of(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.parser.words(words))
    }
}
