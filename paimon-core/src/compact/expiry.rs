//! `record-level.expire-time`: which rows a compaction drops.

use crate::error::Result;
use crate::metadata::Context;
use crate::predicate::{Comparison, Filter, Predicate};
use crate::types::{Literal, TypeKind};

/// A `BIGINT` from here on counts milliseconds, and below it seconds.
const FIRST_MILLISECONDS: i64 = 1_000_000_000_000;

/// Holds for the rows that have expired. A null time never does.
pub(super) fn expired_rows(context: &Context) -> Result<Filter> {
    let options = &context.options;
    let (Some(lifetime), Some(name)) =
        (options.record_level_expire_time(), options.record_level_time_field())
    else {
        return Ok(Filter::NEVER);
    };
    let now = context.storage.ambient().now_millis() / 1000;
    let oldest = now.saturating_sub_unsigned(lifetime.as_secs());
    let compare = |comparison, value| Predicate::Compare(name.to_owned(), comparison, value);
    let before = |value| compare(Comparison::Lt, value);
    let expired = match context.schema.fields[context.schema.index_of(name)?].kind() {
        TypeKind::Int => before(Literal::Int(oldest)),
        TypeKind::BigInt => Predicate::Or(vec![
            before(Literal::Int(oldest)),
            Predicate::And(vec![
                compare(Comparison::GtEq, Literal::Int(FIRST_MILLISECONDS)),
                before(Literal::Int(oldest.saturating_mul(1000))),
            ]),
        ]),
        _ => before(Literal::Timestamp(i128::from(oldest) * 1_000_000_000)),
    };
    Filter::bind(&expired, &context.schema)
}
