//! Parses `COPY ... TO 'file'`.

use datafusion::sql::sqlparser::ast::Query;
use datafusion::sql::sqlparser::tokenizer::Token;
use paimon_files::Format;

use super::build::{select, wildcard};
use super::words::Words;
use super::{Command, Export, Grammar};
use crate::error::{Failure, Result};

impl Grammar {
    pub(super) fn copy(&mut self) -> Result<Command> {
        if self.parser.words("INTO") {
            return self.copy_into();
        }
        let query = self.copied_rows()?;
        if self.parser.peek_word() == "FROM" {
            let refusal = Failure::unsupported("COPY ... FROM");
            return Err(refusal.followed_by("; write INSERT INTO ... SELECT * FROM 'file'"));
        }
        self.parser.expect_words("TO")?;
        let location = self.parser.string()?;
        let mut export = Export { query, location, format: None, delimiter: None };
        if self.parser.words("WITH") || self.parser.peek_token_ref().token == Token::LParen {
            self.parenthesized(|this| this.export_option(&mut export))?;
        }
        Ok(Command::Export(export))
    }

    /// A table, or a query in parentheses.
    pub(super) fn copied_rows(&mut self) -> Result<Box<Query>> {
        if !self.parser.consume_token(&Token::LParen) {
            let name = self.parser.parse_object_name(false)?;
            return self.adapt(select(
                vec![wildcard()],
                super::build::table(name),
                Vec::new(),
                None,
            )?);
        }
        let query = self.query()?;
        self.parser.expect_token(&Token::RParen)?;
        Ok(query)
    }

    fn export_option(&mut self, export: &mut Export) -> Result<()> {
        if self.parser.words("FORMAT") {
            let name = self.parser.key()?;
            export.format = Some(match name.to_ascii_lowercase().as_str() {
                "parquet" => Format::Parquet,
                "csv" => Format::Csv,
                "json" => Format::JsonLines,
                _ => {
                    return Err(Failure::invalid(format!(
                        "FORMAT is parquet, csv or json, not {name}"
                    )));
                }
            });
        } else if self.parser.words("DELIMITER") {
            export.delimiter = Some(match self.parser.string()?.as_bytes() {
                br"\t" | b"\t" => '\t',
                [one] if one.is_ascii_punctuation() && *one != b'"' => char::from(*one),
                _ => return Err(Failure::invalid("DELIMITER is a tab or one mark, such as ';'")),
            });
        } else if self.parser.words("HEADER FALSE") {
            return Err(Failure::unsupported("COPY without a HEADER"));
        } else if !self.one_of(&["HEADER TRUE", "HEADER"]) {
            return self.refuse("the COPY option");
        }
        Ok(())
    }
}
