//! Cuts a script into statements and parses each.

pub(super) mod aggregates;
pub(super) mod build;
mod cast_names;
mod columns;
mod command;
mod computed;
mod conditions;
mod copy_into;
mod ddl;
mod defaults;
mod dialect;
mod dml;
mod edit;
mod export;
mod fields;
mod functions;
mod hints;
mod history;
pub(super) mod incremental;
mod json;
pub(super) mod lateral;
mod limits;
mod places;
mod query;
mod show;
mod statement_set;
mod tags;
mod text;
mod times;
mod types;
mod views;
mod words;

use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{
    Location, Token, TokenWithSpan, Tokenizer, Whitespace,
};

use super::error::{Failure, Result};
pub(super) use command::*;
pub(super) use computed::stored_expression;
use dialect::FlinkDialect;
pub(super) use dialect::function;
pub(super) use dialect::{is_processing_time, planned_type};
use hints::Hints;
pub(super) use hints::hinted_options;
use places::Places;
pub(super) use query::unused_name;
use words::Words;

/// One parsed statement, for [`SqlSession::execute`](crate::SqlSession::execute).
pub struct Statement {
    pub(super) command: Command,
    pub(super) places: Places,
    line: u64,
}

impl Statement {
    /// The line of the script on which the statement starts, from 1.
    pub fn line(&self) -> u64 {
        self.line
    }
}

/// The statements of a text, parsed one at a time. Semicolons separate them.
pub struct Script {
    tokens: std::vec::IntoIter<TokenWithSpan>,
    /// Why the tokens end before the text does.
    cut_short: Option<Failure>,
}

impl Script {
    /// Reads `text`. A fault is reported when the iterator reaches the statement that has it.
    pub fn new(text: &str) -> Self {
        let (mut tokens, (text, too_long)) = (Vec::new(), limits::within_size(text));
        let outcome =
            Tokenizer::new(&FlinkDialect, text).tokenize_with_location_into_buf(&mut tokens);
        let cut_short = outcome.err().map(|error| ParserError::from(error).into()).or(too_long);
        Self { tokens: tokens.into_iter(), cut_short }
    }

    /// Whether `text` stops inside a statement set, so that a shell should read on.
    pub fn awaits_end(text: &str) -> bool {
        let mut tokens = Vec::new();
        for token in Self::new(text).tokens {
            match token.token {
                Token::SemiColon if !statement_set::is_open(&tokens) => tokens.clear(),
                _ => tokens.push(token),
            }
        }
        statement_set::is_open(&tokens)
    }
}

impl Script {
    /// `EXIT` and `QUIT` end the script, as in Flink's client.
    fn statement(&mut self, tokens: Vec<TokenWithSpan>) -> Option<paimon_core::Result<Statement>> {
        let mut words = tokens.iter().filter(|it| !matches!(it.token, Token::Whitespace(_)));
        let (first, has_more) = (words.next()?.to_string().to_uppercase(), words.next().is_some());
        if matches!(first.as_str(), "EXIT" | "QUIT") && !has_more {
            *self = Self::new("");
            return None;
        }
        Some(parse(tokens).map_err(Into::into))
    }
}

impl Iterator for Script {
    type Item = paimon_core::Result<Statement>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut tokens = Vec::new();
        for token in self.tokens.by_ref() {
            match token.token {
                Token::SemiColon | Token::Whitespace(_) if tokens.is_empty() => {}
                Token::SemiColon if is_exit(&tokens) => {
                    *self = Self::new("");
                    return None;
                }
                Token::SemiColon if !statement_set::is_open(&tokens) => {
                    return self.statement(tokens);
                }
                _ => tokens.extend(for_grammar(token)),
            }
        }
        if let Some(error) = self.cut_short.take() {
            return Some(Err(error.into()));
        }
        self.statement(tokens)
    }
}

/// Flink's client ends a script at `EXIT;` or `QUIT;`.
fn is_exit(tokens: &[TokenWithSpan]) -> bool {
    let mut words = tokens.iter().filter(|it| !matches!(it.token, Token::Whitespace(_)));
    let is_word = |it: &TokenWithSpan| matches!(&*it.to_string().to_uppercase(), "EXIT" | "QUIT");
    words.next().is_some_and(is_word) && words.next().is_none()
}

/// `>>` closes two types; Flink has no shift operator.
fn for_grammar(mut token: TokenWithSpan) -> impl Iterator<Item = TokenWithSpan> {
    let is_double = token.token == Token::ShiftRight;
    if is_double {
        token.token = Token::Gt;
    }
    std::iter::repeat_n(token, 1 + usize::from(is_double))
}

fn parse(mut tokens: Vec<TokenWithSpan>) -> Result<Statement> {
    limits::check_depth(&tokens)?;
    history::admit_tags_as_versions(&mut tokens);
    let line = tokens.first().map_or(1, |token| token.span.start.line);
    let is_secret = |text: &str| paimon_core::is_secret_option(text, text);
    let holds_secrets = tokens.iter().any(|token| match &token.token {
        Token::Word(word) => word.value.eq_ignore_ascii_case("catalog") || is_secret(&word.value),
        Token::SingleQuotedString(text) | Token::Whitespace(Whitespace::MultiLineComment(text)) => {
            is_secret(text)
        }
        _ => false,
    });
    let places = Places::of(&tokens);
    let parsed = Hints::extract(&tokens).and_then(|hints| {
        let parser = Parser::new(&FlinkDialect).with_tokens_with_locations(tokens);
        Grammar { parser, hints }.statement()
    });
    match parsed {
        Ok(command) => Ok(Statement { command, places, line }),
        Err(failure) if holds_secrets => Err(without_quotation(failure)),
        Err(failure) => Err(failure),
    }
}

/// Drops the token that a syntax error quotes, and keeps its position.
fn without_quotation(failure: Failure) -> Failure {
    let message = failure.0.to_string();
    let Some((expected, found)) = message.split_once(", found ") else { return failure };
    let position = found.rfind(" at line ").map_or("", |start| &found[start..]);
    Failure::invalid(format!("{expected}{position}"))
}

const FIRST_WORDS: &str = "SELECT WITH VALUES EXPLAIN INSERT UPDATE DELETE MERGE CALL CREATE DROP \
                           ALTER TRUNCATE USE SHOW DESCRIBE SET RESET ANALYZE COPY EXECUTE";

/// Paimon's statements, on top of `sqlparser`'s queries and expressions.
struct Grammar {
    parser: Parser<'static>,
    hints: Hints,
}

impl Grammar {
    fn statement(mut self) -> Result<Command> {
        let command = self.command().map_err(|failure| failure.at(self.last_place()))?;
        if self.parser.peek_token_ref().token != Token::EOF {
            return self.expected("the end of the statement");
        }
        self.hints.ensure_all_taken()?;
        Ok(command)
    }

    fn command(&mut self) -> Result<Command> {
        let first = self.parser.peek_word();
        if matches!(first.as_str(), "SELECT" | "WITH" | "VALUES")
            || self.parser.peek_token_ref().token == Token::LParen
        {
            return Ok(Command::Query(self.query()?));
        }
        let rest: fn(&mut Self) -> Result<Command> = match first.as_str() {
            "EXPLAIN" => Self::explain,
            "INSERT" => Self::insert,
            "UPDATE" => Self::update,
            "DELETE" => Self::delete,
            "MERGE" => Self::merge,
            "COMMENT" => Self::comment_on,
            "RESET" => Self::reset,
            "CALL" => Self::call,
            "CREATE" => Self::create,
            "DROP" => Self::drop,
            "ALTER" => Self::alter,
            "TRUNCATE" => Self::truncate,
            "USE" => Self::use_name,
            "SHOW" => Self::show,
            "DESCRIBE" | "DESC" => Self::describe,
            "SET" => Self::set,
            "ANALYZE" => Self::analyze,
            "COPY" => Self::copy,
            "EXECUTE" => Self::execute,
            "BEGIN" => Self::begin,
            "REPLACE" => Self::replace,
            "REFRESH" => Self::refresh,
            "MSCK" | "REPAIR" => Self::repair,
            "START" | "COMMIT" | "ROLLBACK" | "LOAD" | "UNLOAD" | "ADD" | "REMOVE" | "GRANT"
            | "REVOKE" => {
                return Err(
                    Failure::unsupported(format_args!("the {first} statement")).at(self.place())
                );
            }
            _ => {
                let hint = paimon_core::suggestion(&first, FIRST_WORDS.split(' '));
                return self.expected("a statement").map_err(|failure| failure.followed_by(&hint));
            }
        };
        self.parser.advance_token();
        rest(self)
    }

    /// Where the next token starts.
    fn place(&self) -> Location {
        self.parser.peek_token_ref().span.start
    }

    fn last_place(&self) -> Location {
        self.parser.get_current_token().span.start
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        Ok(self.parser.expected_ref(what, self.parser.peek_token_ref())?)
    }

    /// Refuses the statement that starts with `start` and the next word.
    fn refuse<T>(&self, start: &str) -> Result<T> {
        match self.parser.peek_word().as_str() {
            "" => self.expected(&format!("a keyword after {start}")),
            word => Err(Failure::unsupported(format_args!("{start} {word}")).at(self.place())),
        }
    }

    /// One or more items, separated by commas.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.parser.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list in parentheses, which may be empty.
    fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parser.expect_token(&Token::LParen)?;
        if self.parser.consume_token(&Token::RParen) {
            return Ok(Vec::new());
        }
        let items = self.list(item)?;
        self.parser.expect_token(&Token::RParen)?;
        Ok(items)
    }

    fn name(&mut self) -> Result<Name> {
        let mut parts = vec![self.parser.identifier()?];
        while self.parser.consume_token(&Token::Period) {
            parts.push(self.parser.identifier()?);
        }
        Ok(parts)
    }
}
