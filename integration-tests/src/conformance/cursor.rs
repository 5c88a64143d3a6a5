//! Reads the words and JSON values of one statement of a case.

use anyhow::{Context, Result, ensure};
use serde_json::{Deserializer, Value as Json};

pub(super) struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self(text.trim())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn peek(&self) -> &'a str {
        self.0.split([' ', ',']).next().unwrap_or_default()
    }

    /// Consumes `symbol` if it comes next.
    pub(super) fn symbol(&mut self, symbol: &str) -> bool {
        self.0.strip_prefix(symbol).map(|rest| self.0 = rest.trim_start()).is_some()
    }

    /// Consumes `words` if they come next, and are not the start of a longer word.
    pub(super) fn keyword(&mut self, words: &str) -> bool {
        let rest = self.0.strip_prefix(words);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')) && self.symbol(words)
    }

    pub(super) fn word(&mut self) -> Result<&'a str> {
        let word = self.peek();
        ensure!(!word.is_empty(), "expected a word at `{}`", self.0);
        self.symbol(word);
        Ok(word)
    }

    /// One or more words with commas between them.
    pub(super) fn words(&mut self) -> Result<Vec<String>> {
        let mut words = vec![self.word()?.to_owned()];
        while self.symbol(",") {
            words.push(self.word()?.to_owned());
        }
        Ok(words)
    }

    pub(super) fn json(&mut self) -> Result<Json> {
        let mut values = Deserializer::from_str(self.0).into_iter();
        let value = values.next().context("expected a value")?;
        let value = value.with_context(|| format!("expected JSON at `{}`", self.0))?;
        self.0 = self.0[values.byte_offset()..].trim_start();
        Ok(value)
    }

    pub(super) fn rest(&mut self) -> &'a str {
        std::mem::take(&mut self.0)
    }

    /// The rest, as `key = value`.
    pub(super) fn assignment(&mut self) -> Result<(String, String)> {
        let key = self.rest();
        let (key, value) = key.split_once(" = ").context("expected `key = value`")?;
        Ok((key.to_owned(), value.to_owned()))
    }
}
