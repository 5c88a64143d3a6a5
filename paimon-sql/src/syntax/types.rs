//! Flink's type names.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use paimon_core::{DataType, Field, TypeKind, suggestion};

use super::words::Words;
use crate::error::{Failure, Result};

/// Keeps recursion far from the end of the stack.
const MAX_NESTING: usize = 32;

const SPARK_NAMES: [(&str, &str); 5] = [
    ("BYTE", "TINYINT"),
    ("SHORT", "SMALLINT"),
    ("LONG", "BIGINT"),
    ("REAL", "FLOAT"),
    ("TIMESTAMP_NTZ", "TIMESTAMP"),
];

const NAMES: &str = "ARRAY BIGINT BINARY BOOLEAN BYTES CHAR DATE DECIMAL DOUBLE FLOAT INT INTEGER \
                     MAP MULTISET NUMERIC ROW SMALLINT STRING STRUCT TIME TIMESTAMP TIMESTAMP_LTZ \
                     TINYINT VARBINARY VARCHAR";

/// A type with its `NOT NULL`, if it has one.
pub(super) fn data_type(parser: &mut Parser) -> Result<DataType> {
    nested(parser, 0)
}

fn nested(parser: &mut Parser, mut depth: usize) -> Result<DataType> {
    let mut kind = kind(parser, depth)?;
    loop {
        let nullable = parser.words("NULL") || !parser.words("NOT NULL");
        let data_type = DataType::new(kind).with_nullable(nullable);
        kind = if parser.words("ARRAY") {
            TypeKind::Array(Box::new(data_type))
        } else if parser.words("MULTISET") {
            TypeKind::Multiset(Box::new(data_type))
        } else {
            return Ok(data_type);
        };
        depth = deeper(depth)?;
    }
}

fn deeper(depth: usize) -> Result<usize> {
    if depth >= MAX_NESTING {
        return Err(Failure::invalid(format!("a type is nested more than {MAX_NESTING} deep")));
    }
    Ok(depth + 1)
}

fn kind(parser: &mut Parser, depth: usize) -> Result<TypeKind> {
    let name = parser.peek_word();
    if name.is_empty() {
        return Ok(parser.expected_ref("a type", parser.peek_token_ref())?);
    }
    let start = parser.next_token().span.start;
    let argument = |parser: &mut Parser, before: Token| {
        parser.expect_token(&before)?;
        nested(parser, deeper(depth)?).map(Box::new)
    };
    let kind = match name.as_str() {
        "ARRAY" => TypeKind::Array(argument(parser, Token::Lt)?),
        "MULTISET" => TypeKind::Multiset(argument(parser, Token::Lt)?),
        "MAP" => TypeKind::Map(argument(parser, Token::Lt)?, argument(parser, Token::Comma)?),
        "ROW" | "STRUCT" => return row(parser, deeper(depth)?),
        _ => return atom(parser, name).map_err(|failure| failure.at(start)),
    };
    parser.expect_token(&Token::Gt)?;
    Ok(kind)
}

fn row(parser: &mut Parser, depth: usize) -> Result<TypeKind> {
    let close = if parser.consume_token(&Token::LParen) {
        Token::RParen
    } else {
        parser.expect_token(&Token::Lt).map(|_| Token::Gt)?
    };
    let mut fields = Vec::new();
    loop {
        let name = parser.identifier()?;
        let _ = parser.consume_token(&Token::Colon);
        let mut field = Field::new(name, nested(parser, depth)?);
        field.description = match parser.peek_token_ref().token {
            Token::SingleQuotedString(_) => Some(parser.string()?),
            _ => parser.comment()?,
        };
        fields.push(field);
        if !parser.consume_token(&Token::Comma) {
            parser.expect_token(&close)?;
            return Ok(TypeKind::Row(fields));
        }
    }
}

/// Gathers the words of a type without parts, and lets core judge them.
fn atom(parser: &mut Parser, name: String) -> Result<TypeKind> {
    let spark = SPARK_NAMES.iter().find(|(spark, _)| *spark == name);
    let mut text = spark.map_or(name.as_str(), |(_, flink)| flink).to_owned();
    if parser.consume_token(&Token::LParen) {
        let numbers = parser.parse_comma_separated(|p| Ok(p.parse_literal_uint()?.to_string()))?;
        parser.expect_token(&Token::RParen)?;
        text += &format!("({})", numbers.join(", "));
    }
    let suffixes = ["PRECISION", "WITHOUT TIME ZONE", "WITH LOCAL TIME ZONE", "WITH TIME ZONE"];
    if let Some(suffix) = suffixes.into_iter().find(|suffix| parser.words(suffix)) {
        text += &format!(" {suffix}");
    }
    Ok(match text.as_str() {
        // In Flink's SQL, unlike in a schema file, these have no limit unless one is given.
        "VARCHAR" => TypeKind::STRING,
        // A bare `BINARY` has none in Spark.
        "VARBINARY" | "BINARY" => TypeKind::BYTES,
        _ => text.parse::<DataType>().map(|parsed| parsed.kind).map_err(|error| {
            let known = NAMES.split(' ');
            let is_known = known.clone().any(|known| known == name);
            Failure(error).followed_by(&suggestion(&name, known.filter(|_| !is_known)))
        })?,
    })
}
