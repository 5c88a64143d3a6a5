//! Parses Flink's statement sets, which have semicolons inside.

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::words::Words;
use super::{Command, Grammar};
use crate::error::Result;

/// Whether these tokens start a statement set, and have not reached its `END`.
pub(super) fn is_open(tokens: &[TokenWithSpan]) -> bool {
    let significant =
        || tokens.iter().map(|it| &it.token).filter(|it| !matches!(it, Token::Whitespace(_)));
    let is_word = |token: Option<&Token>, word: &str| matches!(token, Some(Token::Word(found)) if found.value.eq_ignore_ascii_case(word));
    let (mut start, mut end) = (significant(), significant().rev());
    let first = start.next();
    (is_word(first, "EXECUTE") || is_word(first, "BEGIN"))
        && is_word(start.next(), "STATEMENT")
        && !(is_word(end.next(), "END") && end.next() == Some(&Token::SemiColon))
}

impl Grammar {
    pub(super) fn execute(&mut self) -> Result<Command> {
        match self.parser.peek_word().as_str() {
            "INSERT" | "SELECT" => self.command(),
            _ if self.parser.words("STATEMENT SET BEGIN") => self.inserts(),
            _ => self.refuse("EXECUTE"),
        }
    }

    pub(super) fn begin(&mut self) -> Result<Command> {
        if !self.parser.words("STATEMENT SET") {
            return Err(crate::error::Failure::unsupported("the BEGIN statement"));
        }
        self.parser.expect_token(&Token::SemiColon)?;
        self.inserts()
    }

    fn inserts(&mut self) -> Result<Command> {
        let mut inserts = Vec::new();
        while !self.parser.words("END") {
            if !self.parser.words("INSERT") {
                return self.expected("INSERT or END");
            }
            inserts.push(self.insertion()?);
            self.parser.expect_token(&Token::SemiColon)?;
        }
        Ok(Command::InsertAll(inserts))
    }
}
