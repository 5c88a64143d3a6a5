//! Reads DuckDB's values: arguments, and the constants of filters.

use std::collections::BTreeMap;

use libduckdb_sys::v2::{self as sys, DUCKDB_V2_LOGICAL_TYPE_ID::*};
use paimon_core::{Literal, Result};

use super::{LogicalType, Owned, call, get, parse_type, to_bytes, to_string};
use crate::invalid;

pub(super) struct Value(Owned<sys::_duckdb_v2_value>);

impl Value {
    /// # Safety
    /// The handle is live and the caller owns it.
    pub(super) unsafe fn new(handle: sys::duckdb_v2_value_handle) -> Self {
        Self(Owned(handle, sys::duckdb_v2_value_destroy))
    }

    /// A `VARCHAR`, or nothing for a null.
    pub(super) fn text(&self) -> Result<Option<String>> {
        Ok(match self.literal()? {
            Some(Literal::String(text)) => Some(text),
            _ => None,
        })
    }

    pub(super) fn is_null(&self) -> Result<bool> {
        // SAFETY: the value is live.
        unsafe { get!(duckdb_v2_value_is_null(self.0.0)) }
    }

    pub(super) fn type_id(&self) -> Result<sys::DUCKDB_V2_LOGICAL_TYPE_ID> {
        // SAFETY: the value is live, and its type is an owned copy.
        unsafe {
            let data_type = get!(duckdb_v2_value_get_logical_type(self.0.0))?;
            let _owner = Owned(data_type, sys::duckdb_v2_logical_type_destroy);
            get!(duckdb_v2_logical_type_get_id(data_type))
        }
    }

    /// The type that a parameter of a nested type holds.
    pub(super) fn as_type(&self) -> Result<Option<LogicalType>> {
        if self.type_id()? != DUCKDB_V2_LOGICAL_TYPE_ID_TYPE {
            return Ok(None);
        }
        // SAFETY: the value is live, and the type is an owned copy.
        let data_type = unsafe { get!(duckdb_v2_value_get_type(self.0.0))? };
        Ok(Some(Owned(data_type, sys::duckdb_v2_logical_type_destroy)))
    }

    /// # Safety
    /// The context is live.
    pub(super) unsafe fn cast(
        &self,
        context: sys::duckdb_v2_context_handle,
        target: &str,
    ) -> Result<Self> {
        // SAFETY: the factory is borrowed from the context, and the result is ours.
        unsafe {
            let factory = get!(duckdb_v2_context_get_factory(context))?;
            let target = parse_type(factory, target)?;
            Ok(Self::new(get!(duckdb_v2_value_cast(factory, self.0.0, target.0))?))
        }
    }

    /// A list's elements, a struct's fields, or a map's keys and values by turns. A null has none.
    pub(super) fn children(&self) -> Result<Vec<Self>> {
        // SAFETY: the value is live, and each child is an owned copy.
        unsafe {
            let child = |index| Ok(Self::new(get!(duckdb_v2_value_get_child(self.0.0, index))?));
            (0..get!(duckdb_v2_value_get_child_count(self.0.0))?).map(child).collect()
        }
    }

    /// A `MAP(VARCHAR, VARCHAR)`.
    pub(super) fn text_map(&self) -> Result<BTreeMap<String, String>> {
        let entry = |pair: &[Self]| {
            let key = pair[0].text()?.unwrap_or_default();
            match pair[1].text()? {
                Some(value) => Ok((key, value)),
                None => Err(invalid(format!("option '{key}' is NULL"))),
            }
        };
        self.children()?.chunks_exact(2).map(entry).collect()
    }

    /// The value, if core has a literal of its type.
    pub(super) fn literal(&self) -> Result<Option<Literal>> {
        let value = self.0.0;
        let wide =
            |wide: sys::duckdb_v2_hugeint_t| i128::from(wide.upper) << 64 | i128::from(wide.lower);
        let instant = |ticks: i64, nanos: i128| Literal::Timestamp(i128::from(ticks) * nanos);
        // SAFETY: the value is live, and borrowed text is copied at once.
        unsafe {
            if self.is_null()? {
                return Ok(Some(Literal::Null));
            }
            Ok(Some(match self.type_id()? {
                DUCKDB_V2_LOGICAL_TYPE_ID_BOOLEAN => {
                    Literal::Boolean(get!(duckdb_v2_value_get_bool(value))?)
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_TINYINT
                | DUCKDB_V2_LOGICAL_TYPE_ID_UTINYINT
                | DUCKDB_V2_LOGICAL_TYPE_ID_SMALLINT
                | DUCKDB_V2_LOGICAL_TYPE_ID_INTEGER
                | DUCKDB_V2_LOGICAL_TYPE_ID_BIGINT => {
                    Literal::Int(get!(duckdb_v2_value_get_bigint(value))?)
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_HUGEINT => Literal::Decimal {
                    unscaled: wide(get!(duckdb_v2_value_get_hugeint(value))?),
                    scale: 0,
                },
                DUCKDB_V2_LOGICAL_TYPE_ID_DECIMAL => {
                    let (mut unscaled, mut width, mut scale) = (std::mem::zeroed(), 0, 0);
                    call!(duckdb_v2_value_get_decimal(
                        value,
                        &mut unscaled,
                        &mut width,
                        &mut scale
                    ))?;
                    Literal::Decimal { unscaled: wide(unscaled), scale: scale as i8 }
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_FLOAT | DUCKDB_V2_LOGICAL_TYPE_ID_DOUBLE => {
                    Literal::Float(get!(duckdb_v2_value_get_double(value))?)
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_VARCHAR => {
                    Literal::String(to_string(get!(duckdb_v2_value_get_varchar(value))?))
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_BLOB => {
                    Literal::Bytes(to_bytes(get!(duckdb_v2_value_get_blob(value))?))
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_DATE => {
                    Literal::Date(get!(duckdb_v2_value_get_date(value))?)
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_TIME => {
                    Literal::Time(get!(duckdb_v2_value_get_time(value))? * 1_000)
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_MS => {
                    instant(get!(duckdb_v2_value_get_timestamp_ms(value))?, 1_000_000)
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP => {
                    instant(get!(duckdb_v2_value_get_timestamp(value))?, 1_000)
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_NS => {
                    instant(get!(duckdb_v2_value_get_timestamp_ns(value))?, 1)
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ => {
                    instant(get!(duckdb_v2_value_get_timestamp_tz(value))?, 1_000)
                }
                DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ_NS => {
                    instant(get!(duckdb_v2_value_get_timestamp_tz_ns(value))?, 1)
                }
                _ => return Ok(None),
            }))
        }
    }
}
