//! What the line editor asks: whether a statement is finished, and how a word could go on.

use std::cell::RefCell;
use std::time::Duration;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use paimon_sql::SqlSession;
use rustyline::completion::{Completer, FilenameCompleter};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

const KEYWORDS: &str = "ADD ALTER ANALYZE AND AS BETWEEN BIGINT BOOLEAN BY CALL CASE CAST CATALOG \
    CATALOGS COLUMN COMMENT COUNT CREATE DATABASE DATABASES DATE DECIMAL DEFAULT DELETE DESC DESCRIBE \
    DISTINCT DOUBLE DROP ELSE END ENFORCED EXISTS EXPLAIN FROM GROUP HAVING IF IN INSERT INT INTO IS JOIN \
    KEY LEFT LIKE LIMIT MATCHED MERGE NOT NULL ON OR ORDER OVERWRITE PARTITION PARTITIONED PARTITIONS \
    PRIMARY RENAME RESET SELECT SET SHOW STRING TABLE TABLES THEN TIMESTAMP TRUNCATE UNION UPDATE USE \
    USING VALUES VERSION WHEN WHERE WITH";
/// A table's name follows these.
const BEFORE_TABLES: [&str; 9] =
    ["FROM", "JOIN", "INTO", "UPDATE", "TABLE", "OVERWRITE", "USING", "DESCRIBE", "PARTITIONS"];
const SYSTEM_TABLES: &str = "audit_log binlog branches buckets consumers files manifests options partitions ro schemas snapshots tags";
/// A slow catalog must not freeze the keyboard.
const PATIENCE: Duration = Duration::from_secs(3);

/// What the shell answers itself. It needs no semicolon.
pub(super) enum Word {
    Help,
    Quit,
}

impl Word {
    pub(super) fn of(text: &str) -> Option<Self> {
        match text.trim().trim_end_matches(';').trim_end().to_ascii_lowercase().as_str() {
            "help" | "?" | "\\?" => Some(Self::Help),
            "quit" | "exit" | "\\q" => Some(Self::Quit),
            _ => None,
        }
    }
}

pub(super) struct Assistant {
    session: RefCell<SqlSession>,
}

impl Assistant {
    pub(super) fn new(session: SqlSession) -> Self {
        Self { session: RefCell::new(session) }
    }

    pub(super) fn session(&mut self) -> &mut SqlSession {
        self.session.get_mut()
    }

    /// The first column of a `SHOW` or `DESCRIBE`, or nothing if that fails.
    fn names(&self, statement: &str, name: &str) -> Vec<String> {
        let parts = name.split('.').filter(|part| !part.is_empty());
        let name = Vec::from_iter(parts.map(|part| format!("`{}`", part.replace('`', ""))));
        let (sql, mut session) =
            (format!("{statement} {}", name.join(".")), self.session.borrow_mut());
        let answer = tokio::runtime::Handle::current()
            .block_on(tokio::time::timeout(PATIENCE, session.run(&sql)));
        let batches = answer.into_iter().flatten().flatten();
        let columns =
            batches.filter_map(|batch| cast(batch.columns().first()?, &DataType::Utf8).ok());
        columns
            .flat_map(|names| {
                Vec::from_iter(names.as_string::<i32>().iter().flatten().map(String::from))
            })
            .collect()
    }

    /// The columns of each table that the statement names.
    fn columns(&self, text: &str) -> Vec<String> {
        let words: Vec<_> =
            text.split(|c| !is_in_name(c)).filter(|word| !word.is_empty()).collect();
        let tables = words.windows(2).filter(|pair| is_before_table(pair[0]));
        tables.flat_map(|pair| self.names("DESCRIBE", pair[1])).collect()
    }
}

impl Completer for Assistant {
    type Candidate = String;

    fn complete(
        &self,
        text: &str,
        end: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        if text[..end].matches('\'').count() % 2 == 1 {
            let quote = text[..end].rfind('\'').unwrap_or(0);
            let (start, paths) =
                FilenameCompleter::new().complete_path(&text[quote..end], end - quote)?;
            return Ok((quote + start, paths.into_iter().map(|path| path.replacement).collect()));
        }
        let before = text[..end].trim_end_matches(is_in_name);
        let name = &text[before.len()..end];
        let (qualifier, typed) = name.split_at(name.rfind(['.', '$', '`']).map_or(0, |at| at + 1));
        let previous = before.split_whitespace().next_back().unwrap_or_default();
        let wants_table = is_before_table(previous);
        let mut known: Vec<String> = match qualifier.trim_end_matches('`') {
            table if table.ends_with('$') => SYSTEM_TABLES.split(' ').map(Into::into).collect(),
            "" if previous.eq_ignore_ascii_case("USE") => self.names("SHOW DATABASES", ""),
            "" if wants_table => {
                [self.names("SHOW TABLES", ""), self.names("SHOW DATABASES", "")].concat()
            }
            database if wants_table => self.names("SHOW TABLES FROM", database),
            _ => self.columns(text),
        };
        let fits = |word: &str| word.to_lowercase().starts_with(&typed.to_lowercase());
        known.retain(|name| fits(name));
        if qualifier.is_empty() && (known.is_empty() || !wants_table) {
            let is_lower = typed.starts_with(char::is_lowercase);
            let keywords = KEYWORDS.split_whitespace().filter(|word| fits(word));
            known.extend(
                keywords.map(|word| if is_lower { word.to_lowercase() } else { word.into() }),
            );
        }
        known.sort();
        known.dedup();
        Ok((end - typed.len(), known))
    }
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let text = context.input();
        let is_finished = match Tokenizer::new(&GenericDialect, text).tokenize() {
            Ok(tokens) => {
                let last = tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_)));
                last.is_none_or(|token| *token == Token::SemiColon)
                    && !paimon_sql::Script::awaits_end(text)
            }
            // An open quote or comment goes on; any other fault is for the parser to report.
            Err(error) => !["Unterminated", "EOF"].iter().any(|word| error.message.contains(word)),
        };
        Ok(match is_finished || Word::of(text).is_some() {
            true => ValidationResult::Valid(None),
            false => ValidationResult::Incomplete,
        })
    }
}

impl Hinter for Assistant {
    type Hint = String;
}

impl Highlighter for Assistant {}

impl Helper for Assistant {}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.' | '$' | '`')
}

fn is_before_table(word: &str) -> bool {
    BEFORE_TABLES.iter().any(|known| known.eq_ignore_ascii_case(word))
}
