//! The conditions and numeric operators that `sqlparser` lacks, and the functions that stand for
//! other expressions.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator,
};
use datafusion::sql::sqlparser::parser::Parser;
use paimon_core::TypeKind;

use super::build::{case, cast, number};
use super::dialect::function;
use super::words::{Parsed, Words};
use crate::error::{Failure, Result};
use crate::functions::declarations;

/// A `CASE`, whose `WHEN` may list several values.
pub(super) fn parse_case(parser: &mut Parser) -> Parsed<Expr> {
    parser.expect_words("CASE")?;
    let subject = (parser.peek_word() != "WHEN").then(|| parser.parse_expr()).transpose()?;
    let mut branches = Vec::new();
    while branches.is_empty() || parser.peek_word() == "WHEN" {
        parser.expect_words("WHEN")?;
        let tests = match subject {
            Some(_) => parser.parse_comma_separated(Parser::parse_expr)?,
            None => vec![parser.parse_expr()?],
        };
        parser.expect_words("THEN")?;
        let result = parser.parse_expr()?;
        branches.extend(tests.into_iter().map(|test| (test, result.clone())));
    }
    let otherwise = parser.words("ELSE").then(|| parser.parse_expr()).transpose()?;
    parser.expect_words("END")?;
    let mut whole = case(branches, otherwise);
    if let Expr::Case { operand, .. } = &mut whole {
        *operand = subject.map(Box::new);
    }
    Ok(whole)
}

pub(super) fn parse_infix(
    parser: &mut Parser,
    left: &Expr,
    precedence: u8,
) -> Option<Parsed<Expr>> {
    for (words, negated, is_symmetric) in [
        ("BETWEEN SYMMETRIC", false, true),
        ("NOT BETWEEN SYMMETRIC", true, true),
        ("BETWEEN ASYMMETRIC", false, false),
        ("NOT BETWEEN ASYMMETRIC", true, false),
    ] {
        if parser.words(words) {
            let range = parser.parse_between(left.clone(), negated);
            return Some(if is_symmetric { range.map(either_way) } else { range });
        }
    }
    // `sqlparser` would take a following `AND` into the right side of these two.
    let join: fn(Box<Expr>, Box<Expr>) -> Expr = if parser.words("IS DISTINCT FROM") {
        Expr::IsDistinctFrom
    } else if parser.words("IS NOT DISTINCT FROM") {
        Expr::IsNotDistinctFrom
    } else if parser.words("DIV") {
        |left, right| Expr::BinaryOp { left, op: BinaryOperator::MyIntegerDivide, right }
    } else {
        return None;
    };
    Some(parser.parse_subexpr(precedence).map(|right| join(left.clone().into(), right.into())))
}

fn either_way(range: Expr) -> Expr {
    let Expr::Between { expr, negated, low: high, high: low } = range.clone() else { return range };
    let joint = if negated { BinaryOperator::And } else { BinaryOperator::Or };
    binary(range, joint, Expr::Between { expr, negated, low, high })
}

/// Puts what a function stands for in its place.
pub(super) fn expand(expr: &mut Expr) -> Result<()> {
    match expr {
        Expr::Identifier(name) if name.value == "PI" && name.quote_style.is_none() => {
            *expr = function("pi", Vec::new());
        }
        Expr::BinaryOp { left, op: BinaryOperator::MyIntegerDivide, right } => {
            let (left, right) = (*left.clone(), *right.clone());
            // A quotient of decimals is rounded, and could reach the next whole number.
            let rest = binary(left.clone(), BinaryOperator::Modulo, right.clone());
            let multiple = binary(left, BinaryOperator::Minus, rest);
            *expr = cast(binary(multiple, BinaryOperator::Divide, right), &TypeKind::BigInt);
        }
        Expr::Function(call) if call.over.is_none() && call.filter.is_none() => {
            let FunctionArguments::List(list) = &call.args else { return Ok(()) };
            let name = call.name.to_string().to_ascii_lowercase();
            let Some((count, build)) = shorthand(&name) else { return Ok(()) };
            let plain = list.args.iter().map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(nested(value.clone())),
                _ => None,
            });
            let Some(arguments) = Option::<Vec<_>>::from_iter(plain).filter(|it| it.len() == count)
            else {
                let usage = declarations().find(|(own, _)| *own == name).map(|(_, it)| it.usage);
                let (name, usage) = (name.to_uppercase(), usage.unwrap_or_default());
                return Err(Failure::invalid(format!(
                    "{name} takes its arguments as {usage} does"
                )));
            };
            *expr = nested(build(&arguments));
        }
        _ => {}
    }
    Ok(())
}

/// How many arguments there are, and what is made of them.
type Shorthand = (usize, fn(&[Expr]) -> Expr);

fn shorthand(name: &str) -> Option<Shorthand> {
    Some(match name {
        "ifnull" | "nvl" => (2, |it| function("coalesce", it.to_vec())),
        "nvl2" => (3, |it| {
            let is_known = Expr::IsNotNull(it[0].clone().into());
            case(vec![(is_known, it[1].clone())], Some(it[2].clone()))
        }),
        "zeroifnull" => (1, |it| function("coalesce", vec![it[0].clone(), number(0)])),
        "nullifzero" => (1, |it| function("nullif", vec![it[0].clone(), number(0)])),
        "isnull" => (1, |it| Expr::IsNull(it[0].clone().into())),
        "isnotnull" => (1, |it| Expr::IsNotNull(it[0].clone().into())),
        "equal_null" => {
            (2, |it| Expr::IsNotDistinctFrom(it[0].clone().into(), it[1].clone().into()))
        }
        "negative" => {
            (1, |it| Expr::UnaryOp { op: UnaryOperator::Minus, expr: it[0].clone().into() })
        }
        "positive" => {
            (1, |it| Expr::UnaryOp { op: UnaryOperator::Plus, expr: it[0].clone().into() })
        }
        "pmod" => (2, |it| positive_remainder(&it[0], &it[1])),
        "string" => (1, |it| cast(it[0].clone(), &TypeKind::STRING)),
        "boolean" => (1, |it| cast(it[0].clone(), &TypeKind::Boolean)),
        "tinyint" => (1, |it| cast(it[0].clone(), &TypeKind::TinyInt)),
        "smallint" => (1, |it| cast(it[0].clone(), &TypeKind::SmallInt)),
        "int" => (1, |it| cast(it[0].clone(), &TypeKind::Int)),
        "bigint" => (1, |it| cast(it[0].clone(), &TypeKind::BigInt)),
        "float" => (1, |it| cast(it[0].clone(), &TypeKind::Float)),
        "double" => (1, |it| cast(it[0].clone(), &TypeKind::Double)),
        _ => return None,
    })
}

fn positive_remainder(dividend: &Expr, divisor: &Expr) -> Expr {
    let rest = |of: Expr| binary(of, BinaryOperator::Modulo, divisor.clone());
    let plain = rest(dividend.clone());
    let raised = rest(binary(plain.clone(), BinaryOperator::Plus, divisor.clone()));
    case(vec![(binary(plain.clone(), BinaryOperator::Lt, number(0)), raised)], Some(plain))
}

fn nested(expr: Expr) -> Expr {
    Expr::Nested(Box::new(expr))
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    nested(Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) })
}
