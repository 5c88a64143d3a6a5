//! PostgreSQL's types as Paimon's. They are Java's choice, unless that would change a value.

use paimon_core::{DataType, TypeKind};
use serde::{Deserialize, Serialize};

use super::catalog::ListedColumn;

pub(super) const TEXT: u32 = 25;
pub(super) const VARCHAR: u32 = 1043;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Form {
    One(Scalar),
    Array(Scalar),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Scalar {
    Boolean,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal(u8, u8),
    /// A `numeric` without a precision.
    Number,
    Char(u32),
    VarChar(u32),
    /// Also every type that Paimon has nothing for, as PostgreSQL prints it.
    Text,
    Bytes,
    Bits(u32),
    Date,
    Time(u8),
    Timestamp(u8),
    Instant(u8),
}

impl Form {
    pub(super) const TEXT: Self = Self::One(Scalar::Text);

    pub(super) fn of(column: &ListedColumn) -> Self {
        let scalar = Scalar::of(column.base, column.base_modifier);
        match column.is_array {
            true if column.is_plain => Self::Array(scalar),
            true => Self::TEXT,
            false => Self::One(scalar),
        }
    }

    pub(super) fn kind(self) -> TypeKind {
        match self {
            Self::One(scalar) => scalar.kind(),
            Self::Array(scalar) => TypeKind::Array(Box::new(DataType::new(scalar.kind()))),
        }
    }

    /// For a type whose ordinary values may not fit: the condition that `column` has such a one.
    /// The column is then text.
    pub(super) fn overflow(self, column: &str) -> Option<String> {
        match self {
            Self::One(Scalar::Number) => {
                Some(format!("({column} <> round({column}, 18) OR NOT abs({column}) < 1e20)"))
            }
            Self::One(Scalar::Time(_)) => Some(format!(
                "(extract(microseconds FROM {column})::int % 1000 <> 0 OR {column} = '24:00')"
            )),
            Self::One(_) => None,
            Self::Array(scalar) => {
                let element = Self::One(scalar).overflow("element");
                let element = element.map(|it| {
                    format!(" OR EXISTS (SELECT FROM unnest({column}) element WHERE {it})")
                });
                let shape = format!("array_ndims({column}) > 1 OR array_lower({column}, 1) <> 1");
                Some(format!("({shape}{})", element.unwrap_or_default()))
            }
        }
    }
}

impl Scalar {
    fn of(oid: u32, modifier: i32) -> Self {
        let digits = u8::try_from(modifier).unwrap_or(6);
        let length = u32::try_from(modifier.saturating_sub(4)).ok();
        match (oid, length) {
            (16, _) => Self::Boolean,
            (17, _) => Self::Bytes,
            (20 | 26, _) => Self::BigInt,
            (21, _) => Self::SmallInt,
            (23, _) => Self::Int,
            (700, _) => Self::Float,
            (701, _) => Self::Double,
            (1042, Some(length)) => Self::Char(length),
            (VARCHAR, Some(length)) => Self::VarChar(length),
            (1082, _) => Self::Date,
            (1083, _) => Self::Time(digits),
            (1114, _) => Self::Timestamp(digits),
            (1184, _) => Self::Instant(digits),
            (1560, _) if modifier == 1 => Self::Boolean,
            (1560, _) if modifier > 1 => Self::Bits(modifier.unsigned_abs()),
            (1700, None) => Self::Number,
            (1700, Some(both)) if both >> 16 <= 38 && both & 0xffff <= both >> 16 => {
                Self::Decimal((both >> 16) as u8, both as u8)
            }
            _ => Self::Text,
        }
    }

    pub(super) fn kind(self) -> TypeKind {
        match self {
            Self::Boolean => TypeKind::Boolean,
            Self::SmallInt => TypeKind::SmallInt,
            Self::Int => TypeKind::Int,
            Self::BigInt => TypeKind::BigInt,
            Self::Float => TypeKind::Float,
            Self::Double => TypeKind::Double,
            Self::Decimal(precision, scale) => TypeKind::Decimal(precision, scale),
            Self::Number => TypeKind::Decimal(38, 18),
            Self::Char(length) => TypeKind::Char(length),
            Self::VarChar(length) => TypeKind::VarChar(length),
            Self::Text => TypeKind::STRING,
            Self::Bytes => TypeKind::BYTES,
            Self::Bits(count) => TypeKind::Binary(count.div_ceil(8)),
            Self::Date => TypeKind::Date,
            Self::Time(digits) => TypeKind::Time(digits),
            Self::Timestamp(digits) => TypeKind::Timestamp(digits),
            Self::Instant(digits) => TypeKind::TimestampLtz(digits),
        }
    }
}
