//! Turns the special syntax of text and its patterns into plain calls.

use datafusion::sql::sqlparser::ast::{Expr, TrimWhereField, UnaryOperator, Value, ValueWithSpan};
use datafusion::sql::sqlparser::dialect::{Dialect, Precedence};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::build::number;
use super::dialect::{FlinkDialect, function};
use super::words::{Parsed, Words};
use crate::functions::text::like::with_backslashes;

pub(super) fn quoted(text: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}

pub(super) fn not_if(is_negated: bool, test: Expr) -> Expr {
    match is_negated {
        true => {
            Expr::Nested(Box::new(Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(test) }))
        }
        false => test,
    }
}

/// `POSITION(part IN text [FROM start])`, or with commas as in Spark.
pub(super) fn position(parser: &mut Parser) -> Parsed<Expr> {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    let part = parser.parse_subexpr(FlinkDialect.prec_value(Precedence::Between))?;
    if !parser.consume_token(&Token::Comma) {
        parser.expect_words("IN")?;
    }
    let text = parser.parse_expr()?;
    let call = match parser.words("FROM") || parser.consume_token(&Token::Comma) {
        true => function("LOCATE", vec![part, text, parser.parse_expr()?]),
        false => Expr::Position { expr: Box::new(part), r#in: Box::new(text) },
    };
    parser.expect_token(&Token::RParen)?;
    Ok(call)
}

/// `sqlparser` needs the characters wherever there is a `FROM`, and Flink does not.
pub(super) fn trim(parser: &mut Parser) -> Parsed<Expr> {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    let sides = [
        ("BOTH", TrimWhereField::Both),
        ("LEADING", TrimWhereField::Leading),
        ("TRAILING", TrimWhereField::Trailing),
    ];
    let trim_where = sides.into_iter().find(|(word, _)| parser.words(word)).map(|(_, side)| side);
    let has_from = parser.words("FROM");
    let mut expr = Box::new(parser.parse_expr()?);
    let mut trim_what = None;
    if !has_from && parser.words("FROM") {
        trim_what = Some(std::mem::replace(&mut expr, Box::new(parser.parse_expr()?)));
    }
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::Trim { expr, trim_where, trim_what, trim_characters: None })
}

fn take(part: &mut Expr) -> Expr {
    std::mem::replace(part, Expr::value(Value::Null))
}

fn matching(
    name: &str,
    is_negated: bool,
    text: &mut Expr,
    pattern: &mut Expr,
    escape: &mut Option<ValueWithSpan>,
) -> Expr {
    let arguments = [take(text), take(pattern)].into_iter().chain(escape.take().map(Expr::Value));
    not_if(is_negated, function(name, arguments.collect()))
}

/// Replaces what DataFusion would plan with its own functions, or not at all.
pub(super) fn adapt(expr: &mut Expr) {
    let call = match expr {
        Expr::Value(literal) => {
            if let Value::UnicodeStringLiteral(text) = &mut literal.value {
                literal.value = Value::SingleQuotedString(std::mem::take(text));
            }
            return;
        }
        Expr::Substring { expr, substring_from, substring_for, .. }
            if substring_from.is_some() || substring_for.is_some() =>
        {
            let start = substring_from.as_deref_mut().map_or_else(|| number(1), take);
            let length = substring_for.as_deref_mut().map(take);
            function("substring", [take(expr), start].into_iter().chain(length).collect())
        }
        Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
            let parts = [expr, overlay_what, overlay_from].into_iter().chain(overlay_for);
            function("overlay", parts.map(|part| take(part)).collect())
        }
        Expr::Position { expr, r#in } => function("locate", vec![take(expr), take(r#in)]),
        Expr::RLike { negated, expr, pattern, .. } => {
            matching("rlike", *negated, expr, pattern, &mut None)
        }
        Expr::SimilarTo { negated, expr, pattern, escape_char } => {
            matching("_similar", *negated, expr, pattern, escape_char)
        }
        Expr::Like { negated, any: false, expr, pattern, escape_char } => {
            // DataFusion's own `LIKE` is faster, and can narrow a scan.
            if let Some(own) = datafusion_pattern(pattern, escape_char.as_ref()) {
                let backslash = Value::SingleQuotedString("\\".into());
                *escape_char = own.contains('\\').then(|| backslash.into());
                **pattern = quoted(own);
                return;
            }
            matching("_like", *negated, expr, pattern, escape_char)
        }
        _ => return,
    };
    *expr = call;
}

fn datafusion_pattern(pattern: &Expr, escape: Option<&ValueWithSpan>) -> Option<String> {
    let Expr::Value(pattern) = pattern else { return None };
    let escape = match escape {
        Some(escape) => Some(escape.clone().into_string()?.parse().ok()?),
        None => None,
    };
    with_backslashes(&pattern.clone().into_string()?, escape)
}
