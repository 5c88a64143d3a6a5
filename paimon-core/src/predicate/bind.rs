//! Resolves a predicate's names and turns its constants into values of their columns.

use std::ops::RangeInclusive;

use arrow::datatypes::{DataType as ArrowType, i256};

use super::filter::{one_zero, sorted};
use super::{Comparison, Filter, Predicate, Test};
use crate::error::{Error, Result};
use crate::types::{Datum, Field, Literal, Schema, TypeKind, nanos_per};

/// Where a constant lies among the values that a column can hold.
enum Place {
    Null,
    At(Datum),
    /// Between this value and the next one.
    After(Datum),
    BelowAll,
}

impl Filter {
    pub(crate) fn bind(predicate: &Predicate, schema: &Schema) -> Result<Self> {
        Ok(Self::all([bind(predicate, schema, false)?]))
    }
}

fn bind(predicate: &Predicate, schema: &Schema, negated: bool) -> Result<Filter> {
    let bind_all = |parts: &[Predicate], is_conjunction: bool| -> Result<Filter> {
        let parts: Vec<_> =
            parts.iter().map(|p| bind(p, schema, negated)).collect::<Result<_>>()?;
        Ok(if is_conjunction { Filter::all(parts) } else { Filter::Or(parts) })
    };
    let resolve = |name: &str| schema.index_of(name).map(|index| (index, &schema.fields[index]));
    Ok(match predicate {
        Predicate::And(parts) => bind_all(parts, !negated)?,
        Predicate::Or(parts) => bind_all(parts, negated)?,
        Predicate::Not(inner) => bind(inner, schema, !negated)?,
        Predicate::IsNull(name) => Filter::Column(resolve(name)?.0, Test::IsNull { negated }),
        Predicate::StartsWith(name, prefix) => {
            let (column, field) = resolve(name)?;
            if !field.kind().is_text() {
                return Err(incomparable(field, &Literal::String(prefix.clone())));
            }
            Filter::Column(column, Test::StartsWith { prefix: prefix.clone().into(), negated })
        }
        Predicate::Compare(name, comparison, literal) => {
            let (column, field) = resolve(name)?;
            let comparison = if negated { comparison.negated() } else { *comparison };
            compare(comparison, place(literal, field)?)
                .map_or(Filter::NEVER, |test| Filter::Column(column, test))
        }
        Predicate::In(name, literals) => {
            let (column, field) = resolve(name)?;
            let mut values = Vec::new();
            for literal in literals {
                match place(literal, field)? {
                    Place::At(value) => values.push(value),
                    Place::Null if negated => return Ok(Filter::NEVER),
                    _ => {}
                }
            }
            Filter::Column(column, Test::In { values: sorted(values), negated })
        }
    })
}

/// `None` when no row can pass.
fn compare(comparison: Comparison, place: Place) -> Option<Test> {
    use Comparison::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    match (place, comparison) {
        (Place::Null, _) => None,
        (Place::At(value), _) => Some(Test::Compare(comparison, one_zero(value))),
        (Place::After(value), Lt | LtEq) => Some(Test::Compare(LtEq, value)),
        (Place::After(value), Gt | GtEq) => Some(Test::Compare(Gt, value)),
        (_, NotEq) | (Place::BelowAll, Gt | GtEq) => Some(Test::IsNull { negated: true }),
        (_, Eq) | (Place::BelowAll, Lt | LtEq) => None,
    }
}

fn place(literal: &Literal, field: &Field) -> Result<Place> {
    let kind = field.kind();
    let bits = |bits: u32| -(1_i128 << (bits - 1))..=(1 << (bits - 1)) - 1;
    let number = match kind {
        TypeKind::TinyInt => Some((0, bits(8))),
        TypeKind::SmallInt => Some((0, bits(16))),
        TypeKind::Int => Some((0, bits(32))),
        TypeKind::BigInt => Some((0, bits(64))),
        TypeKind::Decimal(precision, scale) => {
            let largest = 10_i128.pow((*precision).into()) - 1;
            Some((i32::from(*scale), -largest..=largest))
        }
        _ => None,
    };
    Ok(match (literal, kind.to_arrow(), number) {
        (Literal::Null, ..) => Place::Null,
        _ if kind.is_nested() => return Err(incomparable(field, literal)),
        (Literal::Int(value), _, Some((scale, range))) => shift((*value).into(), scale, range, 1),
        (Literal::Decimal { unscaled, scale: given }, _, Some((scale, range))) => {
            shift(*unscaled, scale - i32::from(*given), range, 1)
        }
        (Literal::Float(value), _, Some((0, range))) => {
            // NaN is greater than everything.
            let floor = if value.is_nan() { i128::MAX } else { value.floor() as i128 };
            locate(i256::from_i128(floor), value.fract() == 0.0, range, 1)
        }
        (Literal::Float(_), _, Some(_)) => return Err(incomparable(field, literal)),
        (Literal::Float(value), ..) if kind.is_float() => Place::At(Datum::float(*value)),
        (Literal::Int(value), ..) if kind.is_float() => Place::At(Datum::float(*value as f64)),
        (Literal::String(text), ..) if kind.is_text() => {
            Place::At(Datum::Bytes(text.clone().into()))
        }
        (Literal::Bytes(bytes), ..) if kind.is_binary() => Place::At(Datum::Bytes(bytes.clone())),
        (Literal::Time(nanos), ArrowType::Time32(_), _) => shift((*nanos).into(), -6, bits(32), 1),
        (Literal::Timestamp(nanos), ArrowType::Timestamp(unit, _), _) => {
            let step = nanos_per(unit);
            shift(*nanos, -(step.ilog10() as i32), bits(64), step.into())
        }
        (Literal::Timestamp(_), ..) => return Err(incomparable(field, literal)),
        _ if kind.is_text() => return Err(incomparable(field, literal)),
        _ => Place::At(literal.stored_in(field)?),
    })
}

/// The place of `value × 10^digits` among the integers of `range`, each of which stands for the
/// datum `step` times as large.
fn shift(value: i128, digits: i32, range: RangeInclusive<i128>, step: i128) -> Place {
    let value = i256::from_i128(value);
    // Any larger power moves every value other than zero out of range, or between -1 and 1.
    let power = i256::from_i128(10).wrapping_pow(digits.unsigned_abs().min(39));
    if digits >= 0 {
        let extreme = if value.is_negative() { i256::MIN } else { i256::MAX };
        return locate(value.checked_mul(power).unwrap_or(extreme), true, range, step);
    }
    let rest = value.wrapping_rem(power);
    let floor = value.wrapping_div(power).wrapping_sub(i256::from_i128(rest.is_negative().into()));
    locate(floor, rest == i256::ZERO, range, step)
}

fn locate(floor: i256, is_whole: bool, range: RangeInclusive<i128>, step: i128) -> Place {
    match floor.to_i128().filter(|floor| range.contains(floor)) {
        Some(value) if is_whole => Place::At(Datum::Int(value * step)),
        Some(value) => Place::After(Datum::Int(value * step)),
        None if floor.is_negative() => Place::BelowAll,
        None => Place::After(Datum::Int(range.end() * step)),
    }
}

fn incomparable(field: &Field, literal: &Literal) -> Error {
    let (name, kind) = (&field.name, field.kind());
    Error::invalid(format!("column `{name}` of type {kind} cannot be compared with {literal}"))
}
