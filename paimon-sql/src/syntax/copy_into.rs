//! Parses Spark's `COPY INTO`, which loads files into a table or writes a folder.

use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::Words;
use super::{Command, FileFormat, Grammar, Load, Unload};
use crate::error::{Failure, Result};

impl Grammar {
    pub(super) fn copy_into(&mut self) -> Result<Command> {
        match self.parser.peek_token_ref().token {
            Token::SingleQuotedString(_) => self.unload(),
            _ => self.load(),
        }
    }

    fn load(&mut self) -> Result<Command> {
        let table = self.name()?;
        let has_columns = self.parser.peek_token_ref().token == Token::LParen;
        let columns = has_columns.then(|| self.names()).transpose()?;
        self.parser.expect_words("FROM")?;
        let (location, format) = (self.parser.string()?, self.file_format(true)?);
        let mut load = Load { table, columns, location, format, pattern: None, is_forced: false };
        loop {
            if self.setting("PATTERN")? {
                load.pattern = Some(self.parser.string()?);
            } else if self.setting("FORCE")? {
                load.is_forced = self.truth()?;
            } else if !self.setting("ON_ERROR")? {
                return Ok(Command::Load(Box::new(load)));
            } else if !self.parser.words("ABORT_STATEMENT") {
                return self.refuse("ON_ERROR =");
            }
        }
    }

    fn unload(&mut self) -> Result<Command> {
        let location = self.parser.string()?;
        self.parser.expect_words("FROM")?;
        let (query, format) = (self.copied_rows()?, self.file_format(false)?);
        let overwrites = self.setting("OVERWRITE")? && self.truth()?;
        Ok(Command::Unload(Box::new(Unload { location, query, format, overwrites })))
    }

    fn file_format(&mut self, is_read: bool) -> Result<FileFormat> {
        if !self.setting("FILE_FORMAT")? {
            return self.expected("FILE_FORMAT = (TYPE = ...)");
        }
        self.parser.expect_token(&Token::LParen)?;
        if !self.setting("TYPE")? {
            return self.expected("TYPE");
        }
        let kind = self.parser.key()?.to_lowercase();
        if !matches!(kind.as_str(), "csv" | "json" | "parquet") {
            return Err(Failure::invalid(format!("TYPE is CSV, JSON or PARQUET, not {kind}")));
        }
        let mut format = FileFormat::default();
        format.options.insert("file.format".into(), kind.clone());
        if kind == "parquet" && !is_read {
            format.options.insert("file.compression".into(), "snappy".into());
        }
        while self.parser.consume_token(&Token::Comma) {
            self.format_option(&mut format, &kind, is_read)?;
        }
        self.parser.expect_token(&Token::RParen)?;
        Ok(format)
    }

    fn format_option(&mut self, format: &mut FileFormat, kind: &str, is_read: bool) -> Result<()> {
        let name = self.parser.identifier()?.to_uppercase();
        self.parser.expect_token(&Token::Eq)?;
        let mut set = |key: &str, value: String| drop(format.options.insert(key.into(), value));
        match (name.as_str(), kind, is_read) {
            ("FIELD_DELIMITER", "csv", _) => set("csv.field-delimiter", self.spark_text()?),
            ("QUOTE", "csv", _) => set("csv.quote-character", self.spark_text()?),
            ("ESCAPE", "csv", _) => set("csv.escape-character", self.spark_text()?),
            ("HEADER", "csv", false) => set("csv.include-header", self.truth()?.to_string()),
            ("SKIP_HEADER", "csv", true) => match self.parser.parse_literal_uint()? {
                lines @ (0 | 1) => set("csv.include-header", (lines == 1).to_string()),
                _ => return Err(Failure::invalid("SKIP_HEADER is 0 or 1")),
            },
            ("COMPRESSION", _, false) => set("file.compression", self.parser.key()?.to_lowercase()),
            // A file's name, or its footer, tells the codec.
            ("COMPRESSION", _, true) => drop(self.parser.key()?),
            ("MULTI_LINE", "json", true) => format.is_multi_line = self.truth()?,
            ("NULL_IF", "csv" | "json", true) => {
                format.nulls.extend(self.parenthesized(Self::spark_text)?)
            }
            ("EMPTY_FIELD_AS_NULL", "csv" | "json", true) => {
                format.nulls.extend(self.truth()?.then(String::new))
            }
            _ => {
                let (kind, verb) =
                    (kind.to_uppercase(), if is_read { "reading" } else { "writing" });
                return Err(Failure::unsupported(format_args!(
                    "in {verb} {kind}, the option {name}"
                )));
            }
        }
        Ok(())
    }

    /// Only Spark has this statement, and there two backslashes stand for one.
    fn spark_text(&mut self) -> Result<String> {
        Ok(self.parser.string()?.replace(r"\\", r"\"))
    }

    /// Consumes `NAME =`, if it comes next.
    fn setting(&mut self, name: &str) -> Result<bool> {
        Ok(self.parser.words(name) && self.parser.expect_token(&Token::Eq).map(|_| true)?)
    }

    fn truth(&mut self) -> Result<bool> {
        match self.parser.words("TRUE") {
            false if !self.parser.words("FALSE") => self.expected("TRUE or FALSE"),
            is_true => Ok(is_true),
        }
    }
}
