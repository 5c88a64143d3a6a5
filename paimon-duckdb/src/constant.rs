//! Constants between the bridge's form and core's.

use paimon_core::Literal;

use crate::bridge::ffi::{Constant, ConstantKind};

impl Constant {
    pub(crate) fn literal(&self) -> Literal {
        let whole = i128::from(self.high) << 64 | i128::from(self.low);
        match self.kind {
            ConstantKind::Boolean => Literal::Boolean(whole != 0),
            ConstantKind::Integer => Literal::Int(whole as i64),
            ConstantKind::Float => Literal::Float(self.real),
            ConstantKind::Decimal => Literal::Decimal { unscaled: whole, scale: self.scale as i8 },
            ConstantKind::Text => Literal::String(String::from_utf8_lossy(&self.bytes).into()),
            ConstantKind::Bytes => Literal::Bytes(self.bytes.clone()),
            ConstantKind::Date => Literal::Date(whole as i32),
            ConstantKind::Time => Literal::Time(whole as i64),
            ConstantKind::Timestamp => Literal::Timestamp(whole),
            _ => Literal::Null,
        }
    }

    pub(crate) fn text(&self) -> Option<String> {
        match self.literal() {
            Literal::String(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn of(literal: Option<Literal>) -> Self {
        let whole = |kind, value: i128| Self {
            kind,
            high: (value >> 64) as i64,
            low: value as u64,
            scale: 0,
            real: 0.0,
            bytes: Vec::new(),
        };
        match literal {
            Some(Literal::Boolean(value)) => whole(ConstantKind::Boolean, value.into()),
            Some(Literal::Int(value)) => whole(ConstantKind::Integer, value.into()),
            Some(Literal::Float(real)) => Self { real, ..whole(ConstantKind::Float, 0) },
            Some(Literal::Decimal { unscaled, scale }) => {
                Self { scale: scale as u8, ..whole(ConstantKind::Decimal, unscaled) }
            }
            Some(Literal::String(text)) => {
                Self { bytes: text.into(), ..whole(ConstantKind::Text, 0) }
            }
            Some(Literal::Bytes(bytes)) => Self { bytes, ..whole(ConstantKind::Bytes, 0) },
            Some(Literal::Date(days)) => whole(ConstantKind::Date, days.into()),
            Some(Literal::Time(nanos)) => whole(ConstantKind::Time, nanos.into()),
            Some(Literal::Timestamp(nanos)) => whole(ConstantKind::Timestamp, nanos),
            _ => whole(ConstantKind::Null, 0),
        }
    }
}
