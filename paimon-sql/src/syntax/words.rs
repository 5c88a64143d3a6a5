//! Matches words by their text, since `sqlparser` lacks some of Flink's keywords.

use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use crate::Options;

pub(super) type Parsed<T> = Result<T, ParserError>;

pub(super) trait Words {
    /// The next token in upper case if it is an unquoted word, or else nothing.
    fn peek_word(&self) -> String;
    /// Consumes all of the space-separated `words` or none.
    fn words(&mut self, words: &str) -> bool;
    fn expect_words(&mut self, words: &str) -> Parsed<()>;
    fn identifier(&mut self) -> Parsed<String>;
    fn string(&mut self) -> Parsed<String>;
    /// `COMMENT 'text'`, if it comes next.
    fn comment(&mut self) -> Parsed<Option<String>>;
    /// An option's key, which in Spark may go without quotes.
    fn key(&mut self) -> Parsed<String>;
    /// `'key' = 'value'`, where a number or a truth value may go without quotes.
    fn option(&mut self) -> Parsed<(String, String)>;
    /// `('key' = 'value', ...)`
    fn options(&mut self) -> Parsed<Options>;
}

impl Words for Parser<'_> {
    fn peek_word(&self) -> String {
        unquoted(&self.peek_token_ref().token).unwrap_or_default().to_ascii_uppercase()
    }

    fn words(&mut self, words: &str) -> bool {
        let found = words.split(' ').enumerate().all(|(ahead, word)| {
            let next = unquoted(&self.peek_nth_token_ref(ahead).token);
            next.is_some_and(|next| next.eq_ignore_ascii_case(word))
        });
        if found {
            words.split(' ').for_each(|_| self.advance_token());
        }
        found
    }

    fn expect_words(&mut self, words: &str) -> Parsed<()> {
        if self.words(words) { Ok(()) } else { self.expected_ref(words, self.peek_token_ref()) }
    }

    fn identifier(&mut self) -> Parsed<String> {
        let next = self.next_token();
        match next.token {
            Token::Word(word) => Ok(word.value),
            _ => self.expected("a name", next),
        }
    }

    fn string(&mut self) -> Parsed<String> {
        let next = self.next_token();
        match next.token {
            Token::SingleQuotedString(text) => Ok(text),
            Token::Word(word) if word.quote_style == Some('"') => Ok(word.value),
            _ => self.expected("text in single quotes", next),
        }
    }

    fn comment(&mut self) -> Parsed<Option<String>> {
        self.words("COMMENT").then(|| self.string()).transpose()
    }

    fn key(&mut self) -> Parsed<String> {
        if !matches!(self.peek_token_ref().token, Token::Word(_)) {
            return self.string();
        }
        let mut key = self.identifier()?;
        while let joint @ (Token::Period | Token::Minus) = self.peek_token().token {
            self.advance_token();
            let part =
                if self.consume_token(&Token::Mul) { "*".into() } else { self.identifier()? };
            key += &format!("{joint}{part}");
        }
        Ok(key)
    }

    fn option(&mut self) -> Parsed<(String, String)> {
        let key = self.key()?;
        self.expect_token(&Token::Eq)?;
        let value = match (self.peek_token().token, self.peek_word().as_str()) {
            (Token::Number(digits, _), _) => digits,
            (_, word @ ("TRUE" | "FALSE")) => word.to_lowercase(),
            _ => return Ok((key, self.string()?)),
        };
        self.advance_token();
        Ok((key, value))
    }

    fn options(&mut self) -> Parsed<Options> {
        self.expect_token(&Token::LParen)?;
        let options = self.parse_comma_separated0(Self::option, Token::RParen)?;
        self.expect_token(&Token::RParen)?;
        Ok(options.into_iter().collect())
    }
}

fn unquoted(token: &Token) -> Option<&str> {
    match token {
        Token::Word(word) if word.quote_style.is_none() => Some(&word.value),
        _ => None,
    }
}
