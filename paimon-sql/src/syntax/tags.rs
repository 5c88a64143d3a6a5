//! Parses Spark's statements about tags.

use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::Words;
use super::{Grammar, TagChange};
use crate::error::Result;

impl Grammar {
    /// `None` if something else comes after `ALTER TABLE name`.
    pub(super) fn tag_change(&mut self) -> Result<Option<TagChange>> {
        if self.parser.words("DELETE TAG") {
            self.parser.words("IF EXISTS");
            return Ok(Some(TagChange::Delete(self.parser.identifier()?)));
        }
        // `RENAME tag TO label` is about a column.
        let is_of_column = self.parser.peek_nth_token_ref(2).to_string().eq_ignore_ascii_case("TO");
        if !is_of_column && self.parser.words("RENAME TAG") {
            let from = self.parser.identifier()?;
            self.parser.expect_words("TO")?;
            return Ok(Some(TagChange::Rename { from, to: self.parser.identifier()? }));
        }
        let starts = ["CREATE TAG", "REPLACE TAG", "CREATE OR REPLACE TAG"];
        let Some(start) = starts.into_iter().find(|start| self.parser.words(start)) else {
            return Ok(None);
        };
        let (creates, replaces) = (start.contains("CREATE"), start.contains("REPLACE"));
        let if_not_exists = !replaces && self.parser.words("IF NOT EXISTS");
        let name = self.parser.identifier()?;
        let snapshot =
            self.parser.words("AS OF VERSION").then(|| self.whole_number()).transpose()?;
        let retained = self.parser.words("RETAIN").then(|| self.retention()).transpose()?;
        Ok(Some(TagChange::Put { name, creates, replaces, if_not_exists, snapshot, retained }))
    }

    fn retention(&mut self) -> Result<String> {
        let count = self.whole_number()?;
        let unit = match self.parser.peek_word().trim_end_matches('S') {
            "DAY" => "d",
            "HOUR" => "h",
            "MINUTE" => "min",
            _ => return self.expected("DAYS, HOURS or MINUTES"),
        };
        self.parser.advance_token();
        Ok(format!("{count} {unit}"))
    }

    fn whole_number(&mut self) -> Result<i64> {
        let number = match &self.parser.peek_token_ref().token {
            Token::Number(digits, _) => digits.parse().ok(),
            _ => None,
        };
        let Some(number) = number else { return self.expected("a whole number") };
        self.parser.advance_token();
        Ok(number)
    }
}
