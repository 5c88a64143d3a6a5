//! `/*+ OPTIONS('key' = 'value') */` hints.

use std::collections::BTreeMap;

use datafusion::sql::sqlparser::ast::{Expr, Value};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Whitespace};

use super::dialect::FlinkDialect;
use super::words::Words;
use crate::Options;
use crate::error::{Failure, Result};

/// A statement's hints, each under the end of the token that it follows.
pub(super) struct Hints(BTreeMap<Location, Options>);

impl Hints {
    pub(super) fn extract(tokens: &[TokenWithSpan]) -> Result<Self> {
        let mut hints = BTreeMap::<_, Options>::new();
        let mut after = Location::empty();
        for TokenWithSpan { token, span } in tokens {
            match token {
                Token::Whitespace(Whitespace::MultiLineComment(text)) if text.starts_with('+') => {
                    let options = parse(&text[1..], span.start)
                        .map_err(|failure| failure.within("a hint"))?;
                    if !options.is_empty() {
                        hints.entry(after).or_default().extend(options);
                    }
                }
                Token::Whitespace(_) => {}
                _ => after = span.end,
            }
        }
        Ok(Self(hints))
    }

    pub(super) fn take(&mut self, after: Location) -> Options {
        self.0.remove(&after).unwrap_or_default()
    }

    pub(super) fn ensure_all_taken(&self) -> Result<()> {
        self.0.keys().next().map_or(Ok(()), |Location { line, column }| {
            Err(Failure::invalid(format!(
                "the OPTIONS hint at line {line}, column {column} must follow the name of a table \
                 that is read or written"
            )))
        })
    }
}

/// The hints that only steer Flink's or Spark's planner, and so never change a result.
const PLANNER_HINTS: [&str; 11] = [
    "BROADCAST",
    "BROADCASTJOIN",
    "COALESCE",
    "LOOKUP",
    "MAPJOIN",
    "NEST_LOOP",
    "REBALANCE",
    "REPARTITION",
    "SHUFFLE_HASH",
    "SHUFFLE_MERGE",
    "STATE_TTL",
];

fn parse(text: &str, comment: Location) -> Result<Options> {
    // Padded, so that an error gives its place in the script.
    let (lines, columns) = (comment.line as usize - 1, comment.column as usize - 1 + "/*+".len());
    let padded = "\n".repeat(lines) + &" ".repeat(columns) + text;
    let mut parser = Parser::new(&FlinkDialect).try_with_sql(&padded)?;
    let mut options = Options::new();
    loop {
        if parser.words("OPTIONS") {
            options.extend(parser.options()?);
        } else if PLANNER_HINTS.contains(&parser.peek_word().as_str()) {
            // A lookup that waits for a missing row would give other rows.
            if parser.parse_expr()?.to_string().contains("'retry-predicate'") {
                return Err(Failure::unsupported("a LOOKUP with 'retry-predicate'"));
            }
        } else {
            return Ok(parser.expected_ref("OPTIONS", parser.peek_token_ref())?);
        }
        let _ = parser.consume_token(&Token::Comma);
        if parser.peek_token_ref().token == Token::EOF {
            return Ok(options);
        }
    }
}

/// Options in the form that a table of `sqlparser`'s tree can hold: key, value, key, value...
pub(super) fn as_table_hints(options: Options) -> Vec<Expr> {
    let texts = options.into_iter().flat_map(<[String; 2]>::from);
    texts.map(|text| Expr::value(Value::SingleQuotedString(text))).collect()
}

/// The way back from [`as_table_hints`].
pub(crate) fn hinted_options(hints: Vec<Expr>) -> Options {
    let mut texts = hints.into_iter().filter_map(|hint| match hint {
        Expr::Value(value) => value.into_string(),
        _ => None,
    });
    std::iter::from_fn(|| texts.next().zip(texts.next())).collect()
}
