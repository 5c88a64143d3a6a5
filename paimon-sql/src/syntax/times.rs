//! Turns the syntax of dates, times and intervals into calls.

use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, CeilFloorKind, DateTimeField, Expr, FunctionArg, FunctionArgExpr,
    FunctionArguments, TimezoneInfo, Value,
};
use paimon_core::TypeKind;

use super::build::{case, cast, number};
use super::dialect::{function, planned_type};
use crate::error::{Failure, Result};
use crate::functions::time::KEEP_DIGITS;

pub(super) fn rewrite(expr: &mut Expr) -> Result<()> {
    if let Some(plain) = rewritten(expr)? {
        *expr = plain;
    }
    Ok(())
}

fn rewritten(expr: &Expr) -> Result<Option<Expr>> {
    let with_unit = |name, time: &Expr, unit: &DateTimeField| {
        (*unit != DateTimeField::NoDateTime).then(|| function(name, vec![time.clone(), text(unit)]))
    };
    Ok(match expr {
        Expr::Extract { field, expr, .. } => Some(function(
            "extract",
            vec![text(field.to_string().trim_matches('\'')), *expr.clone()],
        )),
        Expr::Floor { expr, field: CeilFloorKind::DateTimeField(unit) } => {
            with_unit("_floor_time", expr, unit)
        }
        Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(unit) } => {
            with_unit("_ceil_time", expr, unit)
        }
        Expr::AtTimeZone { timestamp, time_zone } => {
            Some(function("_at_time_zone", vec![*timestamp.clone(), *time_zone.clone()]))
        }
        Expr::BinaryOp { left, op: BinaryOperator::Overlaps, right } => {
            Some(overlaps(left, right)?)
        }
        Expr::Interval(interval) => plain_interval(interval)?,
        Expr::TypedString(typed) => literal(typed),
        Expr::Cast { data_type, .. } => match planned_type(data_type).map(|target| target.kind) {
            Some(TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits)) => {
                Some(with_digits(expr.clone(), digits))
            }
            _ => None,
        },
        Expr::Function(call) if call.over.is_none() => rewritten_call(call),
        _ => None,
    })
}

fn rewritten_call(call: &ast::Function) -> Option<Expr> {
    let [name] = &call.name.0[..] else { return None };
    let name = name.as_ident()?.value.to_ascii_uppercase();
    let arguments = match &call.args {
        FunctionArguments::None => Vec::new(),
        FunctionArguments::List(list) => list.args.iter().map(argument).collect::<Option<_>>()?,
        FunctionArguments::Subquery(_) => return None,
    };
    let now = || function("_instant", vec![function("_now", Vec::new())]);
    let with_unit = |name, unit: &Expr, first: &Expr, second: &Expr| {
        let unit = if let Expr::Identifier(unit) = unit { text(&unit.value) } else { unit.clone() };
        function(name, vec![unit, first.clone(), second.clone()])
    };
    Some(match (name.as_str(), &arguments[..]) {
        ("NOW" | "CURRENT_TIMESTAMP", []) => now(),
        ("LOCALTIMESTAMP", []) => cast(now(), &TypeKind::Timestamp(3)),
        ("CURRENT_TIMESTAMP" | "LOCALTIMESTAMP", [Expr::Value(digits)]) => {
            let digits = digits.to_string().parse().ok().filter(|digits| *digits <= 9)?;
            let kind =
                if name.starts_with('L') { TypeKind::Timestamp } else { TypeKind::TimestampLtz };
            with_digits(cast(now(), &kind(digits)), digits)
        }
        ("CURRENT_DATE" | "CURDATE" | "TODAY", []) => cast(now(), &TypeKind::Date),
        ("CURRENT_TIME" | "LOCALTIME", []) => cast(now(), &TypeKind::Time(0)),
        ("UNIX_TIMESTAMP", []) => function("unix_timestamp", vec![now()]),
        ("TIMESTAMPADD" | "DATE_ADD" | "DATEADD", [unit, count, time]) => {
            with_unit("timestampadd", unit, count, time)
        }
        ("TIMESTAMPDIFF" | "DATEDIFF" | "DATE_DIFF", [unit, start, end]) => {
            with_unit("timestampdiff", unit, start, end)
        }
        ("TRUNC", [date, Expr::Value(unit)]) => {
            let unit =
                unit.clone().into_string().filter(|it| it.starts_with(char::is_alphabetic))?;
            function("_trunc_date", vec![(*date).clone(), text(unit)])
        }
        _ => return None,
    })
}

fn argument(given: &FunctionArg) -> Option<&Expr> {
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = given { Some(expr) } else { None }
}

fn text(text: impl ToString) -> Expr {
    Expr::value(Value::SingleQuotedString(text.to_string()))
}

/// Applies a precision that no Arrow type carries.
fn with_digits(timestamp: Expr, digits: u8) -> Expr {
    match digits {
        3 | 6 | 9 => timestamp,
        _ => function(KEEP_DIGITS, vec![timestamp, number(digits.into())]),
    }
}

/// In the type that just holds its digits. Nanoseconds, DataFusion's choice, end in 2262.
fn literal(typed: &ast::TypedString) -> Option<Expr> {
    let written = typed.value.clone().into_string()?;
    let fraction = written.rsplit_once('.').map_or("", |(_, fraction)| fraction);
    let digits = fraction.bytes().take_while(u8::is_ascii_digit).count().min(9) as u8;
    let kind = match typed.data_type {
        ast::DataType::Timestamp(None, TimezoneInfo::None) => TypeKind::Timestamp(digits),
        ast::DataType::Timestamp(None, _) => TypeKind::TimestampLtz(digits),
        ast::DataType::Time(None, TimezoneInfo::None) if digits <= 3 => {
            return Some(cast(text(written), &TypeKind::Time(3)));
        }
        _ => return None,
    };
    Some(with_digits(cast(text(written), &kind), digits))
}

fn overlaps(left: &Expr, right: &Expr) -> Result<Expr> {
    let binary = |left: &Expr, op, right: &Expr| Expr::BinaryOp {
        left: Box::new(left.clone()),
        op,
        right: Box::new(right.clone()),
    };
    // The earlier and the later end.
    let ends = |period: &Expr| match period {
        Expr::Tuple(ends) if ends.len() == 2 => {
            let (first, second) = (&ends[0], &function("_period_end", ends.clone()));
            let is_in_order = binary(first, BinaryOperator::LtEq, second);
            let pick = |(yes, no): (&Expr, &Expr)| {
                case(vec![(is_in_order.clone(), yes.clone())], Some(no.clone()))
            };
            Ok([(first, second), (second, first)].map(pick))
        }
        _ => Err(Failure::invalid("OVERLAPS takes (start, end) on each side")),
    };
    let ([start, end], [other_start, other_end]) = (ends(left)?, ends(right)?);
    let reaches = |end, start| binary(end, BinaryOperator::GtEq, start);
    let both =
        binary(&reaches(&end, &other_start), BinaryOperator::And, &reaches(&other_end, &start));
    Ok(Expr::Nested(Box::new(both)))
}

/// Spells out `INTERVAL '1 02:30' DAY(3) TO MINUTE`, since DataFusion knows only single units.
fn plain_interval(interval: &ast::Interval) -> Result<Option<Expr>> {
    const UNITS: [&str; 6] = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"];
    let mut plain = ast::Interval {
        leading_precision: None,
        fractional_seconds_precision: None,
        last_field: None,
        ..interval.clone()
    };
    if let Some((first, last)) = interval.leading_field.as_ref().zip(interval.last_field.as_ref()) {
        let spelled = || {
            let position =
                |unit: &DateTimeField| UNITS.iter().position(|it| *it == unit.to_string());
            let units = UNITS.get(position(first)?..=position(last)?)?;
            let Expr::Value(value) = &*interval.value else { return None };
            let value = value.clone().into_string()?;
            let sign = if value.trim().starts_with('-') { "-" } else { "" };
            let unsigned = value.trim().strip_prefix(['-', '+']).unwrap_or(value.trim());
            let numbers: Vec<_> = unsigned.split([' ', ':', '-']).collect();
            let is_number = |it: &&str| {
                it.starts_with(|c: char| c.is_ascii_digit()) && it.parse::<f64>().is_ok()
            };
            let parts =
                numbers.iter().zip(units).map(|(number, unit)| format!("{sign}{number} {unit}"));
            (numbers.len() == units.len() && numbers.iter().all(is_number))
                .then(|| Vec::from_iter(parts).join(" "))
        };
        let misfit = || Failure::invalid(format!("the text of {interval} does not fit its units"));
        (*plain.value, plain.leading_field) = (text(spelled().ok_or_else(misfit)?), None);
    }
    Ok((plain != *interval).then_some(Expr::Interval(plain)))
}
