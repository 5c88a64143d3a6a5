//! Reads DuckDB's values: arguments, and the constants of filters.

use std::collections::BTreeMap;

use libduckdb_sys::v2::{self as sys, DUCKDB_V2_LOGICAL_TYPE_ID::*};
use paimon_core::{Error, ErrorKind, Literal, Result};

use super::{Owned, call, get, to_bytes, to_string};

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

    /// A `MAP(VARCHAR, VARCHAR)`. A null map is an empty one.
    pub(super) fn text_map(&self) -> Result<BTreeMap<String, String>> {
        // SAFETY: the value is live, and each child is an owned copy.
        let child =
            |index| unsafe { Self::new(get!(duckdb_v2_value_get_child(self.0.0, index))?).text() };
        // SAFETY: the value is live.
        let children = unsafe { get!(duckdb_v2_value_get_child_count(self.0.0))? };
        (0..children / 2)
            .map(|entry| {
                let key = child(2 * entry)?.unwrap_or_default();
                match child(2 * entry + 1)? {
                    Some(value) => Ok((key, value)),
                    None => {
                        Err(Error::new(ErrorKind::InvalidInput, format!("option '{key}' is NULL")))
                    }
                }
            })
            .collect()
    }

    /// The value, if core has a literal of its type.
    pub(super) fn literal(&self) -> Result<Option<Literal>> {
        let value = self.0.0;
        let wide =
            |wide: sys::duckdb_v2_hugeint_t| i128::from(wide.upper) << 64 | i128::from(wide.lower);
        let instant = |ticks: i64, nanos: i128| Literal::Timestamp(i128::from(ticks) * nanos);
        // SAFETY: the value is live, and borrowed text is copied at once.
        unsafe {
            if get!(duckdb_v2_value_is_null(value))? {
                return Ok(Some(Literal::Null));
            }
            let data_type = get!(duckdb_v2_value_get_logical_type(value))?;
            let _owner = Owned(data_type, sys::duckdb_v2_logical_type_destroy);
            Ok(Some(match get!(duckdb_v2_logical_type_get_id(data_type))? {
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
