//! Flink's spelling of expressions.

use std::any::TypeId;

use datafusion::sql::sqlparser::ast::{
    self, CastKind, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, ObjectName,
};
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;
use paimon_core::{DataType, TypeKind};

use super::build::case;
use super::types;
use super::words::{Parsed, Words};

#[derive(Debug)]
pub(super) struct FlinkDialect;

macro_rules! enable {
    ($($feature:ident),* $(,)?) => { $(fn $feature(&self) -> bool { true })* };
}

impl Dialect for FlinkDialect {
    /// `sqlparser` keeps some standard syntax, such as `UNNEST`, for the dialects that it knows.
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_' || c == '$'
    }

    enable!(
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_select_wildcard_except,
        supports_table_versioning,
        supports_unicode_string_literal,
        supports_values_as_table_factor,
        supports_window_clause_named_window_reference,
        supports_window_function_null_treatment_arg,
    );

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Parsed<Expr>> {
        let is_json = super::json::test(parser, left).map(Ok);
        is_json.or_else(|| super::conditions::parse_infix(parser, left, precedence))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        match (parser.peek_word().as_str(), &parser.peek_nth_token_ref(1).token) {
            ("CASE", _) => Some(super::conditions::parse_case(parser)),
            ("CAST", Token::LParen) => Some(cast(parser, CastKind::Cast)),
            ("TRY_CAST", Token::LParen) => Some(cast(parser, CastKind::TryCast)),
            ("TABLE", Token::Word(_) | Token::LParen) => super::aggregates::table_argument(parser),
            ("JSON_ARRAYAGG" | "JSON_OBJECTAGG", Token::LParen) => {
                Some(super::aggregates::json_aggregate(parser))
            }
            ("POSITION", Token::LParen) => Some(super::text::position(parser)),
            ("TRIM", Token::LParen) => Some(super::text::trim(parser)),
            (
                "JSON_VALUE" | "JSON_QUERY" | "JSON_EXISTS" | "JSON_OBJECT" | "JSON_ARRAY",
                Token::LParen,
            ) => super::json::call(parser),
            ("SESSION", Token::LParen) => Some(Ok(super::aggregates::session(parser))),
            ("MAP", Token::LBracket) => Some(map(parser)),
            ("ARRAY", Token::LParen) if !starts_a_query(&parser.peek_nth_token_ref(2).token) => {
                Some(flink_function(parser))
            }
            ("IF" | "MOD" | "PROCTIME", Token::LParen) => Some(flink_function(parser)),
            _ => None,
        }
    }
}

fn starts_a_query(token: &Token) -> bool {
    matches!(token, Token::Word(word) if word.value.eq_ignore_ascii_case("SELECT"))
}

/// The functions that DataFusion has under another form.
fn flink_function(parser: &mut Parser) -> Parsed<Expr> {
    let (name, start) = (parser.peek_word(), parser.next_token());
    parser.expect_token(&Token::LParen)?;
    let arguments = parser.parse_comma_separated0(Parser::parse_expr, Token::RParen)?;
    parser.expect_token(&Token::RParen)?;
    let operand = |expr: &Expr| Box::new(Expr::Nested(Box::new(expr.clone())));
    match (name.as_str(), &arguments[..]) {
        ("IF", [test, yes, no]) => Ok(case(vec![(test.clone(), yes.clone())], Some(no.clone()))),
        ("MOD", [left, right]) => {
            let op = ast::BinaryOperator::Modulo;
            Ok(*operand(&Expr::BinaryOp { left: operand(left), op, right: operand(right) }))
        }
        ("ARRAY", _) => Ok(Expr::Array(ast::Array { elem: arguments, named: true })),
        ("PROCTIME", []) => Ok(processing_time()),
        _ => parser.expected("IF(test, yes, no), MOD(a, b) or PROCTIME()", start),
    }
}

fn processing_time() -> Expr {
    let (expr, data_type) = (function("_now", Vec::new()), syntax_type(&TypeKind::TimestampLtz(3)));
    Expr::Cast { kind: CastKind::Cast, expr: Box::new(expr), data_type, array: false, format: None }
}

/// Whether this is what `PROCTIME()` is parsed into.
pub(crate) fn is_processing_time(expr: &Expr) -> bool {
    *expr == processing_time()
}

fn cast(parser: &mut Parser, kind: CastKind) -> Parsed<Expr> {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    let expr = Box::new(parser.parse_expr()?);
    parser.expect_words("AS")?;
    let target = types::data_type(parser).map_err(|failure| {
        let message = failure.0.to_string();
        ParserError::ParserError(message.trim_start_matches("syntax error: ").to_owned())
    })?;
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::Cast { kind, expr, data_type: syntax_type(&target.kind), array: false, format: None })
}

fn map(parser: &mut Parser) -> Parsed<Expr> {
    parser.advance_token();
    parser.expect_token(&Token::LBracket)?;
    let keys_and_values = parser.parse_comma_separated0(Parser::parse_expr, Token::RBracket)?;
    parser.expect_token(&Token::RBracket)?;
    Ok(function("make_map", keys_and_values))
}

pub(crate) fn function(name: &str, arguments: Vec<Expr>) -> Expr {
    let args = arguments.into_iter().map(|a| FunctionArg::Unnamed(FunctionArgExpr::Expr(a)));
    let list =
        FunctionArgumentList { duplicate_treatment: None, args: args.collect(), clauses: vec![] };
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::new(name)]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(list),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// Carries a Paimon type through `sqlparser`'s tree, which has no node for several of them.
pub(super) fn syntax_type(kind: &TypeKind) -> ast::DataType {
    ast::DataType::Custom(ObjectName::from(vec![Ident::new(kind.to_string())]), Vec::new())
}

/// The way back from [`syntax_type`].
pub(crate) fn planned_type(syntax: &ast::DataType) -> Option<DataType> {
    match syntax {
        ast::DataType::Custom(name, _) => name.to_string().parse().ok(),
        _ => None,
    }
}
