//! `VERSION AS OF 'tag'` and `ANALYZE TABLE`.

use datafusion::sql::sqlparser::ast::{Expr, Value};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::words::Words;
use super::{Command, Grammar};
use crate::error::Result;

/// `sqlparser` takes only a number after `VERSION AS OF`, but never looks at its digits.
pub(super) fn admit_tags_as_versions(tokens: &mut [TokenWithSpan]) {
    let mut matched = 0;
    for token in tokens {
        let next = ["VERSION", "AS", "OF"].get(matched);
        match &token.token {
            Token::Whitespace(_) => {}
            Token::Word(word) if next.is_some_and(|next| word.value.eq_ignore_ascii_case(next)) => {
                matched += 1;
            }
            Token::Word(word) => matched = usize::from(word.value.eq_ignore_ascii_case("VERSION")),
            Token::SingleQuotedString(tag) if next.is_none() => {
                (token.token, matched) = (Token::Number(tag.clone(), false), 0);
            }
            _ => matched = 0,
        }
    }
}

impl Grammar {
    pub(super) fn analyze(&mut self) -> Result<Command> {
        self.parser.expect_words("TABLE")?;
        let mut procedure = self.name()?;
        let partition = self.optional_partition()?;
        self.parser.expect_words("COMPUTE STATISTICS")?;
        let counts_rows = !self.parser.words("NOSCAN");
        if !partition.is_empty() {
            return Ok(Command::Measure { name: procedure, partition, counts_rows });
        }
        let columns = if self.parser.words("FOR ALL COLUMNS") {
            "*".to_owned()
        } else if self.parser.words("FOR COLUMNS") {
            self.list(|this| Ok(this.parser.identifier()?))?.join(",")
        } else {
            String::new()
        };
        // What is left of the name is its catalog, if it has one.
        let table = procedure.split_off(procedure.len().saturating_sub(2)).join(".");
        procedure.extend(["sys", "analyze_table"].map(str::to_owned));
        let text = |text| (None, Expr::value(Value::SingleQuotedString(text)));
        Ok(Command::Call { procedure, arguments: vec![text(table), text(columns)] })
    }
}
