//! Turns the clauses of the JSON functions into arguments of plain calls.

use datafusion::sql::sqlparser::ast::{CastKind, Expr, Value};
use datafusion::sql::sqlparser::dialect::{Dialect, Precedence};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use paimon_core::TypeKind;

use super::dialect::{FlinkDialect, function, syntax_type};
use super::text::{not_if, quoted};
use super::words::{Parsed, Words};

const RETURNED: [(&str, TypeKind); 7] = [
    ("STRING", TypeKind::STRING),
    ("VARCHAR", TypeKind::STRING),
    ("BOOLEAN", TypeKind::Boolean),
    ("INTEGER", TypeKind::Int),
    ("INT", TypeKind::Int),
    ("BIGINT", TypeKind::BigInt),
    ("DOUBLE", TypeKind::Double),
];

/// Reads a call, if it is of a JSON function that has clauses.
pub(super) fn call(parser: &mut Parser) -> Option<Parsed<Expr>> {
    let arguments: fn(&mut Parser) -> Parsed<Expr> = match parser.peek_word().as_str() {
        "JSON_VALUE" => value,
        "JSON_QUERY" => query,
        "JSON_EXISTS" => exists,
        "JSON_OBJECT" => |parser| constructor(parser, true),
        "JSON_ARRAY" => |parser| constructor(parser, false),
        _ => return None,
    };
    parser.advance_token();
    parser.advance_token();
    Some(arguments(parser).and_then(|call| parser.expect_token(&Token::RParen).map(|_| call)))
}

/// Reads `IS [NOT] JSON [kind]`, if it comes next.
pub(super) fn test(parser: &mut Parser, text: &Expr) -> Option<Expr> {
    let is_negated = one_of(parser, &["IS JSON", "IS NOT JSON"])? == "IS NOT JSON";
    let kind = one_of(parser, &["VALUE", "SCALAR", "ARRAY", "OBJECT"]).unwrap_or("VALUE");
    Some(not_if(is_negated, function("_is_json", vec![text.clone(), quoted(kind)])))
}

fn one_of(parser: &mut Parser, choices: &[&'static str]) -> Option<&'static str> {
    choices.iter().copied().find(|words| parser.words(words))
}

fn document_and_path(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let document = parser.parse_expr()?;
    parser.expect_token(&Token::Comma)?;
    Ok(vec![document, parser.parse_expr()?])
}

fn is_closed(parser: &Parser) -> bool {
    parser.peek_token_ref().token == Token::RParen
}

/// What to do `ON EMPTY` and `ON ERROR`: the words, and the value after `DEFAULT`.
fn fallbacks(parser: &mut Parser, choices: &[&'static str]) -> Parsed<[(Expr, Expr); 2]> {
    let null = || Expr::value(Value::Null);
    let mut clauses = [(quoted("NULL"), null()), (quoted("NULL"), null())];
    while let Some(words) = one_of(parser, choices) {
        let default = if words == "DEFAULT" { parser.parse_expr()? } else { null() };
        let Some(event) = one_of(parser, &["ON EMPTY", "ON ERROR"]) else {
            return parser.expected_ref("ON EMPTY or ON ERROR", parser.peek_token_ref());
        };
        clauses[usize::from(event == "ON ERROR")] = (quoted(words), default);
    }
    Ok(clauses)
}

fn value(parser: &mut Parser) -> Parsed<Expr> {
    let mut arguments = document_and_path(parser)?;
    if is_closed(parser) {
        return Ok(function("JSON_VALUE", arguments));
    }
    let mut kind = TypeKind::STRING;
    if parser.words("RETURNING") {
        let Some((_, named)) = RETURNED.into_iter().find(|(name, _)| parser.words(name)) else {
            let types = "STRING, BOOLEAN, INTEGER, BIGINT or DOUBLE";
            return parser.expected_ref(types, parser.peek_token_ref());
        };
        kind = named;
    }
    let (expr, data_type) = (Box::new(Expr::value(Value::Null)), syntax_type(&kind));
    arguments.push(Expr::Cast {
        kind: CastKind::Cast,
        expr,
        data_type,
        array: false,
        format: None,
    });
    for (words, default) in fallbacks(parser, &["NULL", "ERROR", "DEFAULT"])? {
        arguments.extend([words, default]);
    }
    Ok(function("_json_value", arguments))
}

fn query(parser: &mut Parser) -> Parsed<Expr> {
    let mut arguments = document_and_path(parser)?;
    if is_closed(parser) {
        return Ok(function("JSON_QUERY", arguments));
    }
    let is_array = parser.words("RETURNING ARRAY");
    if is_array {
        parser.expect_token(&Token::Lt)?;
        parser.expect_words("STRING")?;
        parser.expect_token(&Token::Gt)?;
    } else if parser.words("RETURNING") {
        parser.expect_words("STRING")?;
    }
    let wrapper =
        match one_of(parser, &["WITHOUT", "WITH CONDITIONAL", "WITH UNCONDITIONAL", "WITH"]) {
            Some(words) => {
                parser.words("ARRAY");
                parser.expect_words("WRAPPER")?;
                if words == "WITH" { "UNCONDITIONAL" } else { words.trim_start_matches("WITH ") }
            }
            None => "WITHOUT",
        };
    arguments.push(quoted(wrapper));
    let clauses = fallbacks(parser, &["NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT"])?;
    arguments.extend(clauses.map(|(words, _)| words));
    Ok(function(if is_array { "_json_query_array" } else { "_json_query" }, arguments))
}

fn exists(parser: &mut Parser) -> Parsed<Expr> {
    let mut arguments = document_and_path(parser)?;
    let Some(words) = one_of(parser, &["TRUE", "FALSE", "UNKNOWN", "ERROR"]) else {
        return Ok(function("JSON_EXISTS", arguments));
    };
    parser.expect_words("ON ERROR")?;
    arguments.push(quoted(words));
    Ok(function("_json_exists", arguments))
}

/// Only a constructor that stands right within another is nested. Any other text is a string.
pub(super) fn is_constructor(value: &Expr) -> bool {
    match value {
        Expr::Nested(inner) => is_constructor(inner),
        Expr::Function(call) => matches!(&*call.name.to_string(), "_json_object" | "_json_array"),
        _ => false,
    }
}

fn constructor(parser: &mut Parser, has_keys: bool) -> Parsed<Expr> {
    let on_null = |parser: &mut Parser| {
        ["NULL", "ABSENT"].into_iter().find(|word| parser.words(&format!("{word} ON NULL")))
    };
    let (mut parts, mut forms, mut nulls) = (Vec::new(), String::new(), on_null(parser));
    while nulls.is_none() && !is_closed(parser) {
        if !parts.is_empty() {
            parser.expect_token(&Token::Comma)?;
        }
        if has_keys {
            // A column may be named `key`.
            if parser.words("KEY") && parser.peek_word() == "VALUE" {
                parser.prev_token();
            }
            // Stops before a colon, which would otherwise read a field.
            parts.push(parser.parse_subexpr(FlinkDialect.prec_value(Precedence::Colon))?);
            if !parser.consume_token(&Token::Colon) {
                parser.expect_words("VALUE")?;
            }
        }
        let value = parser.parse_expr()?;
        forms.push(if is_constructor(&value) { 'j' } else { 'v' });
        parts.push(value);
        nulls = on_null(parser);
    }
    let (name, default) =
        if has_keys { ("_json_object", "NULL") } else { ("_json_array", "ABSENT") };
    let clauses = [quoted(nulls.unwrap_or(default)), quoted(forms)];
    Ok(function(name, clauses.into_iter().chain(parts).collect()))
}
