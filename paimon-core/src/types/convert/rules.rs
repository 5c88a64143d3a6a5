//! Which changes of type Java Paimon allows, and which of them keep every stored value.

use crate::error::{Error, Result};
use crate::types::{DataType, TypeKind};

/// For types that are not two arrays, maps or rows with matching parts.
pub(crate) fn check_change(old: &TypeKind, new: &TypeKind, allows_explicit: bool) -> Result<()> {
    if old.is_nested() && new.is_text() {
        return Err(super::evolved::no_cast(old, new));
    }
    if old != new && !has_cast(old, new) {
        return Err(Error::invalid(format!("{old} cannot become {new}")));
    }
    if old != new && !allows_explicit && !is_implicit(old, new) {
        return Err(Error::invalid(format!(
            "{old} becomes {new} by an explicit cast, which 'disable-explicit-type-casting' forbids"
        )));
    }
    Ok(())
}

/// Whether every value of one type reads as the same value of another.
pub(crate) fn always_keeps(stored: &DataType, target: &DataType) -> bool {
    use TypeKind::*;
    let keeps_nulls = target.nullable || !stored.nullable;
    keeps_nulls
        && match (&stored.kind, &target.kind) {
            (old, new) if old == new => true,
            (Array(old), Array(new)) | (Map(_, old), Map(_, new)) => always_keeps(old, new),
            (Row(old), Row(new)) => new.iter().all(|field| {
                let old = old.iter().find(|old| old.id == field.id);
                old.map_or(field.data_type.nullable, |old| {
                    always_keeps(&old.data_type, &field.data_type)
                })
            }),
            (old, Decimal(precision, scale)) if old.is_integer() => {
                precision.saturating_sub(*scale) >= if *old == BigInt { 19 } else { 10 }
            }
            (old, new) => is_lossless(old, new) || old.is_integer() && *new == TypeKind::STRING,
        }
}

/// Whether the parts that two versions of a type share have the same types.
pub(crate) fn reads_unchanged(stored: &TypeKind, target: &TypeKind) -> bool {
    use TypeKind::{Array, Map, Row};
    match (stored, target) {
        (Array(old), Array(new)) | (Map(_, old), Map(_, new)) => {
            reads_unchanged(&old.kind, &new.kind)
        }
        (Row(old), Row(new)) => old.iter().all(|old| {
            new.iter().all(|new| new.id != old.id || reads_unchanged(old.kind(), new.kind()))
        }),
        _ => stored == target,
    }
}

/// Whether every value stays as it is.
pub(super) fn is_lossless(old: &TypeKind, new: &TypeKind) -> bool {
    use TypeKind::*;
    match (old, new) {
        (TinyInt, SmallInt) | (TinyInt | SmallInt, Int | Float) | (Float, Double) => true,
        (TinyInt | SmallInt | Int, BigInt | Double) => true,
        (Char(old) | VarChar(old), VarChar(new)) => old <= new,
        (Binary(old) | VarBinary(old), VarBinary(new)) => old <= new,
        (Decimal(precision, scale), Decimal(new_precision, new_scale)) => {
            scale <= new_scale
                && precision.saturating_sub(*scale) <= new_precision.saturating_sub(*new_scale)
        }
        _ => false,
    }
}

pub(super) fn has_cast(old: &TypeKind, new: &TypeKind) -> bool {
    use TypeKind::*;
    match (old, new) {
        _ if old.is_nested() || new.is_nested() => false,
        _ if old.is_text() => true,
        (Binary(_) | VarBinary(_), _) => new.is_binary() || new.is_text(),
        (Date | Time(_) | Int | BigInt, Timestamp(_) | TimestampLtz(_)) => true,
        (Timestamp(_) | TimestampLtz(_), Timestamp(_) | TimestampLtz(_)) => true,
        (Timestamp(_) | TimestampLtz(_), Date | Time(_) | Int | BigInt) => true,
        (Date | Time(_) | Timestamp(_) | TimestampLtz(_), _) => new.is_text(),
        (_, Boolean) => old.is_integer(),
        _ => new.is_numeric() || new.is_text(),
    }
}

fn is_implicit(old: &TypeKind, new: &TypeKind) -> bool {
    use TypeKind::*;
    match (old, new) {
        (Char(_), Char(_)) | (Binary(_), Binary(_)) | (Timestamp(_), Date | Time(_)) => true,
        (_, VarChar(_)) => old.is_text(),
        (_, VarBinary(_)) => old.is_binary(),
        (Double, Float) => false,
        (_, Float | Double | Decimal(..)) => old.is_numeric(),
        (_, Timestamp(_) | TimestampLtz(_)) => old.timestamp_precision().is_some(),
        _ => is_lossless(old, new),
    }
}
