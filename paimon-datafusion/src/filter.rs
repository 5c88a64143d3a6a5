//! Translates the DataFusion filters that mean exactly the same to core.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use paimon_core::{Comparison, Literal, Predicate};

/// The predicate that keeps the same rows as `expr`, nulls included, if there is one.
pub fn translate(expr: &Expr, schema: &Schema) -> Option<Predicate> {
    let both = |left, right| Some(vec![translate(left, schema)?, translate(right, schema)?]);
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => both(left, right).map(Predicate::And),
            Operator::Or => both(left, right).map(Predicate::Or),
            _ => compare(left, *op, right, schema)
                .or_else(|| compare(right, op.swap()?, left, schema)),
        },
        Expr::Not(inner) => Some(negate_if(true, translate(inner, schema)?)),
        Expr::IsNull(inner) | Expr::IsNotNull(inner) => {
            let is_null = Predicate::IsNull(column(inner, schema)?.0);
            Some(negate_if(matches!(expr, Expr::IsNotNull(_)), is_null))
        }
        Expr::Column(_) => {
            let (name, data_type) = column(expr, schema)?;
            (*data_type == DataType::Boolean).then_some(Predicate::Compare(
                name,
                Comparison::Eq,
                Literal::Boolean(true),
            ))
        }
        Expr::InList(list) => in_list(list, schema),
        Expr::Like(like) => starts_with(like, schema),
        _ => None,
    }
}

/// For the conjuncts that bound float columns, predicates that keep at least the same rows.
///
/// DataFusion tells the zeros apart, and sorts a NaN with its sign bit set below every number, where
/// core sorts it above. So a bound itself is kept, and NaN is too unless there are both bounds.
pub(crate) fn float_ranges(conjuncts: &[Expr], schema: &Schema) -> Vec<Predicate> {
    let bounds = Vec::from_iter(conjuncts.iter().filter_map(|expr| float_bound(expr, schema)));
    let has_lower = |name| bounds.iter().any(|own| (&own.0, own.1) == (name, Comparison::GtEq));
    let mut ranges = Vec::new();
    for (name, comparison, bound) in &bounds {
        let is =
            |comparison, value| Predicate::Compare(name.clone(), comparison, Literal::Float(value));
        ranges.push(match has_lower(name) {
            true => is(*comparison, *bound),
            false => Predicate::Or(vec![is(*comparison, *bound), is(Comparison::Eq, f64::NAN)]),
        });
    }
    ranges
}

pub(crate) fn float_bound(expr: &Expr, schema: &Schema) -> Option<(String, Comparison, f64)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else { return None };
    let (tested, operator, bound) = match left.as_ref() {
        Expr::Literal(..) => (right, op.swap()?, left),
        _ => (left, *op, right),
    };
    let (name, _) = column(tested, schema).filter(|(_, data_type)| data_type.is_floating())?;
    let bound = match bound.as_literal()? {
        ScalarValue::Float32(bound) => f64::from((*bound)?),
        ScalarValue::Float64(bound) => (*bound)?,
        _ => return None,
    };
    match operator {
        _ if bound.is_nan() => None,
        Operator::Gt | Operator::GtEq => Some((name, Comparison::GtEq, bound)),
        Operator::Lt | Operator::LtEq => Some((name, Comparison::LtEq, bound)),
        _ => None,
    }
}

fn compare(left: &Expr, operator: Operator, right: &Expr, schema: &Schema) -> Option<Predicate> {
    let (name, data_type) = column(left, schema)?;
    let comparison = match operator {
        Operator::Eq => Comparison::Eq,
        Operator::NotEq => Comparison::NotEq,
        // DataFusion sorts a NaN with its sign bit set below every number; core sorts it above.
        _ if data_type.is_floating() => return None,
        Operator::Lt => Comparison::Lt,
        Operator::LtEq => Comparison::LtEq,
        Operator::Gt => Comparison::Gt,
        Operator::GtEq => Comparison::GtEq,
        _ => return None,
    };
    Some(Predicate::Compare(name, comparison, literal(right, data_type)?))
}

fn in_list(list: &InList, schema: &Schema) -> Option<Predicate> {
    let (name, data_type) = column(&list.expr, schema)?;
    let values: Vec<_> =
        list.list.iter().map(|value| literal(value, data_type)).collect::<Option<_>>()?;
    (!values.is_empty()).then(|| negate_if(list.negated, Predicate::In(name, values)))
}

fn starts_with(like: &Like, schema: &Schema) -> Option<Predicate> {
    let (name, data_type) = column(&like.expr, schema)?;
    let Literal::String(pattern) = literal(&like.pattern, data_type)? else { return None };
    let prefix = pattern.strip_suffix('%').filter(|prefix| !prefix.contains(['%', '_', '\\']))?;
    (!like.case_insensitive && like.escape_char.is_none())
        .then(|| negate_if(like.negated, Predicate::StartsWith(name, prefix.to_owned())))
}

fn negate_if(negated: bool, predicate: Predicate) -> Predicate {
    if negated { Predicate::Not(Box::new(predicate)) } else { predicate }
}

/// The column under any casts that keep every value, and the type in which it is compared.
fn column<'a>(expr: &'a Expr, schema: &'a Schema) -> Option<(String, &'a DataType)> {
    match expr {
        Expr::Column(column) => {
            let data_type = schema.field_with_name(&column.name).ok()?.data_type();
            (!data_type.is_nested()).then(|| (column.name.clone(), data_type))
        }
        Expr::Cast(cast) => {
            let (name, from) = column(&cast.expr, schema)?;
            let to = cast.field.data_type();
            widens(from, to).then_some((name, to))
        }
        _ => None,
    }
}

fn literal(expr: &Expr, compared_as: &DataType) -> Option<Literal> {
    let Expr::Literal(value, _) = expr else { return None };
    let data_type = value.data_type();
    if !widens(&data_type, compared_as) && !widens(compared_as, &data_type) {
        return None;
    }
    match Literal::from_arrow(&value.to_array().ok()?, 0)? {
        Literal::Null => None,
        // Some of DataFusion's kernels tell zeros, and NaNs, apart by their bits.
        Literal::Float(value) if value == 0.0 || value.is_nan() => None,
        literal => Some(literal),
    }
}

/// Whether a cast keeps every value as it is.
fn widens(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        _ if from == to => true,
        (Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View) => true,
        (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => true,
        (Float32, Float64) => true,
        (Timestamp(from, from_zone), Timestamp(to, to_zone)) => {
            from <= to && from_zone.is_some() == to_zone.is_some()
        }
        (Int8 | Int16 | Int32, Int16 | Int32 | Int64) => {
            from.primitive_width() < to.primitive_width()
        }
        (_, Decimal128(precision, scale @ 0..)) => digits(from).is_some_and(|(whole, fraction)| {
            fraction <= *scale && whole <= *precision as i8 - scale
        }),
        _ => false,
    }
}

/// How many digits an exact numeric type has before and after the point.
pub fn digits(data_type: &DataType) -> Option<(i8, i8)> {
    match data_type {
        DataType::Int8 => Some((3, 0)),
        DataType::Int16 => Some((5, 0)),
        DataType::Int32 => Some((10, 0)),
        DataType::Int64 => Some((19, 0)),
        DataType::Decimal128(precision, scale @ 0..) => Some((*precision as i8 - scale, *scale)),
        _ => None,
    }
}
