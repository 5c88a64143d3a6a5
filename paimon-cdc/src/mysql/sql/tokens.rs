//! Cuts a statement into tokens, and walks them.

use std::iter::Peekable;
use std::str::Chars;

use crate::sync::SourceName;

/// The session's `sql_mode`, as the log has it.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::mysql) struct Mode(pub u64);

impl Mode {
    pub(super) fn real_is_float(self) -> bool {
        self.0 & 1 != 0
    }

    fn has_ansi_quotes(self) -> bool {
        self.0 & 1 << 2 != 0
    }

    /// MariaDB's `ORACLE` and `MAXDB` give other meanings to the names of types.
    pub(super) fn renames_types(self) -> bool {
        self.0 & (1 << 9 | 1 << 12) != 0
    }

    fn has_escapes(self) -> bool {
        self.0 & 1 << 20 == 0
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token {
    /// A keyword, a number or a bare name.
    Word(String),
    Name(String),
    Text(String),
    Symbol(char),
}

pub(super) fn tokens(sql: &str, mode: Mode) -> Vec<Token> {
    let is_word = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii();
    let (mut rest, mut all, mut is_in_comment) = (sql.chars().peekable(), Vec::new(), false);
    while let Some(first) = rest.next() {
        let follows = |text: &str| rest.clone().take(text.len()).eq(text.chars());
        match first {
            // The server runs what such a comment holds. Where it does not, it logs it without `!`.
            '/' if follows("*!") || follows("*M!") => {
                rest.find(|c| *c == '!');
                while rest.next_if(char::is_ascii_digit).is_some() {}
                is_in_comment = true;
            }
            '*' if is_in_comment && follows("/") => is_in_comment = rest.next().is_none(),
            '/' if follows("*") => {
                rest.next();
                while rest.next().is_some_and(|c| c != '*' || rest.next_if_eq(&'/').is_none()) {}
            }
            '#' | '-' if first == '#' || ["- ", "-\t", "-\r", "-\n"].into_iter().any(follows) => {
                rest.find(|c| *c == '\n');
            }
            '`' => all.push(Token::Name(until(&mut rest, '`', false))),
            '"' if mode.has_ansi_quotes() => all.push(Token::Name(until(&mut rest, '"', false))),
            '"' | '\'' => all.push(Token::Text(until(&mut rest, first, mode.has_escapes()))),
            _ if is_word(&first) => {
                let others = std::iter::from_fn(|| rest.next_if(is_word));
                all.push(Token::Word([first].into_iter().chain(others).collect()));
            }
            _ if first.is_whitespace() || first == ';' => {}
            _ => all.push(Token::Symbol(first)),
        }
    }
    all
}

fn until(rest: &mut Peekable<Chars<'_>>, quote: char, has_escapes: bool) -> String {
    let mut text = String::new();
    while let Some(c) = rest.next() {
        match c {
            '\\' if has_escapes => match rest.next() {
                Some('0') => text.push('\0'),
                Some('b') => text.push('\x08'),
                Some('n') => text.push('\n'),
                Some('r') => text.push('\r'),
                Some('t') => text.push('\t'),
                Some('Z') => text.push('\x1a'),
                Some(c @ ('%' | '_')) => text.extend(['\\', c]),
                other => text.extend(other),
            },
            _ if c == quote && rest.next_if_eq(&quote).is_none() => break,
            _ => text.push(c),
        }
    }
    text
}

/// The tokens that are left.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [Token]);

impl<'a> Cursor<'a> {
    pub(super) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Passes these keywords, if they all come next.
    pub(super) fn eat(&mut self, keywords: &str) -> bool {
        let mut rest = *self;
        let found = keywords.split(' ').all(|keyword| {
            matches!(rest.0.split_off_first(), Some(Token::Word(word)) if word.eq_ignore_ascii_case(keyword))
        });
        if found {
            *self = rest;
        }
        found
    }

    pub(super) fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|keywords| self.eat(keywords))
    }

    pub(super) fn starts_with_any(mut self, phrases: &[&str]) -> bool {
        self.eat_any(phrases)
    }

    pub(super) fn eat_symbol(&mut self, symbol: char) -> bool {
        self.0.first() == Some(&Token::Symbol(symbol)) && self.0.split_off_first().is_some()
    }

    /// What follows these keywords, where they stand outside all brackets.
    pub(super) fn after(mut self, keywords: &str) -> Option<Self> {
        while !self.is_empty() {
            if self.eat(keywords) {
                return Some(self);
            }
            self.skip();
        }
        None
    }

    /// Passes one token, or one pair of brackets.
    pub(super) fn skip(&mut self) {
        if self.brackets().is_none() {
            self.0.split_off_first();
        }
    }

    pub(super) fn brackets(&mut self) -> Option<Self> {
        let inside = self.0.strip_prefix(&[Token::Symbol('(')])?;
        let mut depth = 1_usize;
        let end = inside.iter().position(|token| {
            depth += usize::from(*token == Token::Symbol('('));
            depth -= usize::from(*token == Token::Symbol(')'));
            depth == 0
        })?;
        self.0 = &inside[end + 1..];
        Some(Self(&inside[..end]))
    }

    /// The parts between commas.
    pub(super) fn list(mut self) -> Vec<Self> {
        let mut parts = Vec::new();
        while !self.is_empty() {
            let start = self.0;
            while self.0.first().is_some_and(|token| *token != Token::Symbol(',')) {
                self.skip();
            }
            parts.push(Self(&start[..start.len() - self.0.len()]));
            self.eat_symbol(',');
        }
        parts
    }

    /// A word, a name or a text, after an optional `=`.
    pub(super) fn value(&mut self) -> Option<&'a str> {
        self.eat_symbol('=');
        match self.0.split_first()? {
            (Token::Word(text) | Token::Name(text) | Token::Text(text), rest) => {
                self.0 = rest;
                Some(text)
            }
            (Token::Symbol(_), _) => None,
        }
    }

    pub(super) fn table(&mut self, database: &str) -> Option<SourceName> {
        let first = self.value()?;
        let (database, table) =
            if self.eat_symbol('.') { (first, self.value()?) } else { (database, first) };
        Some(SourceName { database: database.into(), schema: None, table: table.into() })
    }
}
