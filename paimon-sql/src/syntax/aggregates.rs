//! The aggregates and windows of time that are other calls in disguise.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, DateTimeField, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArgumentClause, FunctionArguments, Ident, Interval, NullTreatment, ObjectName,
    OrderByExpr, OrderByOptions, Spanned, Value,
};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::build::{select, wildcard};
use super::dialect::function;
use super::words::{Parsed, Words};
use crate::error::{Failure, Result};

/// A function's name, in upper case.
pub(crate) fn name_of(name: &ObjectName) -> String {
    name.to_string().trim_matches('`').to_uppercase()
}

/// `None` unless all are plain expressions.
pub(crate) fn arguments(call: &Function) -> Option<Vec<&Expr>> {
    let FunctionArguments::List(list) = &call.args else { return None };
    let plain = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    plain.collect()
}

/// Reads the `TABLE t` of `TUMBLE(TABLE t, DESCRIPTOR(...), ...)` as a subquery.
pub(super) fn table_argument(parser: &mut Parser) -> Option<Parsed<Expr>> {
    let table = parser.maybe_parse(|parser| {
        parser.advance_token();
        let table = parser.parse_table_factor()?;
        let [comma, next, after] = parser.peek_tokens();
        let is_descriptor = next.to_string().eq_ignore_ascii_case("DESCRIPTOR");
        match comma == Token::Comma && (is_descriptor || after == Token::RArrow) {
            true => Ok(table),
            false => parser.expected_ref("DESCRIPTOR", parser.peek_token_ref()),
        }
    });
    let query = |table| {
        let query = select(vec![wildcard()], table, Vec::new(), None);
        query.map(Expr::Subquery).map_err(|failure| ParserError::ParserError(failure.0.to_string()))
    };
    Some(table.transpose()?.and_then(query))
}

/// Passes over the arguments of `SESSION(...)`, so that it is refused by name and not for its syntax.
pub(super) fn session(parser: &mut Parser) -> Expr {
    parser.advance_token();
    let mut depth = 0_usize;
    loop {
        match parser.next_token().token {
            Token::LParen => depth += 1,
            Token::RParen if depth > 1 => depth -= 1,
            Token::RParen | Token::EOF => return function("session", Vec::new()),
            _ => {}
        }
    }
}

pub(super) fn rewrite(expr: &mut Expr) -> Result<()> {
    let Expr::Function(call) = expr else { return Ok(()) };
    let name = name_of(&call.name);
    let start = call.name.span().start;
    let usage = |usage: &str| Err(Failure::invalid(format!("write {name}({usage})")).at(start));
    let given = |call: &Function| Vec::from_iter(arguments(call).into_iter().flatten().cloned());
    match name.as_str() {
        "EXPLODE" => rename(call, "unnest"),
        "EXPLODE_OUTER" => rename(call, "unnest_outer"),
        "POSEXPLODE" | "POSEXPLODE_OUTER" | "INLINE" | "INLINE_OUTER" => {
            let form = format!("{name} outside of a LATERAL VIEW");
            return Err(Failure::unsupported(form).at(start));
        }
        "LISTAGG" if !call.within_group.is_empty() => {
            let order = std::mem::take(&mut call.within_group);
            order_by(call, order);
        }
        "FIRST" | "LAST" => {
            let skips_nulls = match &given(call)[..] {
                [_] => false,
                [_, Expr::Value(flag)] if let Value::Boolean(flag) = flag.value => flag,
                _ => return usage("value[, TRUE or FALSE]"),
            };
            pick_one(call, &format!("{name}_VALUE"), skips_nulls);
        }
        "MIN_BY" | "MAX_BY" => {
            let Ok([_, key]) = <[Expr; 2]>::try_from(given(call)) else {
                return usage("value, order");
            };
            if call.over.is_some() {
                return Err(Failure::unsupported(format_args!("{name} with OVER")).at(start));
            }
            let has_key = is_not_null(&key);
            call.filter = Some(match call.filter.take() {
                Some(left) => {
                    Box::new(Expr::BinaryOp { left, op: BinaryOperator::And, right: has_key })
                }
                None => has_key,
            });
            order_by(call, vec![sort_key(key, name == "MIN_BY")]);
            pick_one(call, "first_value", false);
        }
        // The table function has more arguments, and its first is a table.
        "TUMBLE" | "HOP" if !matches!(given(call).first(), None | Some(Expr::Subquery(_))) => {
            if name == "HOP" || given(call).len() != 2 {
                let form = format!("this form of GROUP BY {name}");
                let advice = format!("; select from TABLE({name}(TABLE t, DESCRIPTOR(time), ...))");
                return Err(Failure::unsupported(form).followed_by(&advice).at(start));
            }
            rename(call, "_window_start");
        }
        "TUMBLE_START" | "TUMBLE_END" | "TUMBLE_ROWTIME" => {
            let Ok([time, size]) = <[Expr; 2]>::try_from(given(call)) else {
                return usage("time, size");
            };
            let start = function("_window_start", vec![time, size.clone()]);
            *expr = match name.as_str() {
                "TUMBLE_START" => start,
                "TUMBLE_END" => function("_window_edge", vec![start, size]),
                _ => function("_window_edge", vec![start, size, one_millisecond_back()]),
            };
        }
        _ => {}
    }
    Ok(())
}

fn rename(call: &mut Function, name: &str) {
    call.name = ObjectName::from(vec![Ident::new(name)]);
}

fn order_by(call: &mut Function, order: Vec<OrderByExpr>) {
    if let FunctionArguments::List(list) = &mut call.args {
        list.clauses.push(FunctionArgumentClause::OrderBy(order));
    }
}

/// Makes the call one of `FIRST_VALUE` or `LAST_VALUE`, which by themselves would skip nulls.
fn pick_one(call: &mut Function, name: &str, skips_nulls: bool) {
    rename(call, name);
    let FunctionArguments::List(list) = &mut call.args else { return };
    list.args.truncate(1);
    let says_so = |clause: &_| matches!(clause, FunctionArgumentClause::IgnoreOrRespectNulls(_));
    if !skips_nulls && !list.clauses.iter().any(says_so) {
        call.null_treatment.get_or_insert(NullTreatment::RespectNulls);
    }
}

fn one_millisecond_back() -> Expr {
    Expr::Interval(Interval {
        value: Box::new(Expr::value(Value::SingleQuotedString("-0.001".into()))),
        leading_field: Some(DateTimeField::Second),
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    })
}

/// Reads `JSON_ARRAYAGG` or `JSON_OBJECTAGG` as the JSON text of the collected values.
pub(super) fn json_aggregate(parser: &mut Parser) -> Parsed<Expr> {
    let is_object = parser.peek_word() == "JSON_OBJECTAGG";
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    let mut key = None;
    if is_object {
        if !parser.peek_nth_token_ref(1).token.to_string().eq_ignore_ascii_case("VALUE") {
            parser.words("KEY");
        }
        key = Some(parser.parse_expr()?);
        parser.expect_words("VALUE")?;
    }
    let value = parser.parse_expr()?;
    let keeps_nulls = parser.words("NULL ON NULL") || !parser.words("ABSENT ON NULL") && is_object;
    parser.expect_token(&Token::RParen)?;
    let collected = |part: &Expr| {
        let mut array = function("array_agg", vec![part.clone()]);
        if let Expr::Function(call) = &mut array {
            call.filter = (!keeps_nulls).then(|| is_not_null(&value));
            if let Some(key) = &key {
                order_by(call, vec![sort_key(key.clone(), true)]);
            }
        }
        array
    };
    let (collection, empty) = match &key {
        Some(key) => (function("map_from_arrays", vec![collected(key), collected(&value)]), "{}"),
        None => (collected(&value), "[]"),
    };
    let empty = Expr::value(Value::SingleQuotedString(empty.into()));
    let writer = if super::json::is_constructor(&value) { "_json_nesting" } else { "json_string" };
    Ok(function("coalesce", vec![function(writer, vec![collection]), empty]))
}

fn is_not_null(value: &Expr) -> Box<Expr> {
    Box::new(Expr::IsNotNull(Box::new(Expr::Nested(Box::new(value.clone())))))
}

fn sort_key(expr: Expr, ascends: bool) -> OrderByExpr {
    let options = OrderByOptions { asc: Some(ascends), nulls_first: None };
    OrderByExpr { expr, options, with_fill: None }
}
