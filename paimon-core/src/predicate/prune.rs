//! Decides from statistics whether any row can pass a filter.

use super::filter::one_zero;
use super::{Comparison, Filter, Test};
use crate::types::Datum;

/// What is known of a column within a file, a row group or a page.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ColumnStats {
    /// At most the least value; null when unknown.
    pub min: Datum,
    /// At least the greatest value, though it may overlook NaN; null when unknown.
    pub max: Datum,
    pub nulls: Option<u64>,
    pub rows: u64,
}

impl ColumnStats {
    pub(crate) const UNKNOWN: Self =
        Self { min: Datum::Null, max: Datum::Null, nulls: None, rows: u64::MAX };

    pub(crate) fn all_null(rows: u64) -> Self {
        Self { nulls: Some(rows), rows, ..Self::UNKNOWN }
    }

    /// Takes in the statistics of more rows.
    pub(crate) fn extend(&mut self, more: Self) {
        if self.nulls == Some(self.rows) {
            (self.min, self.max) = (more.min, more.max);
        } else if more.nulls != Some(more.rows) {
            let is_known = !self.max.is_null() && !more.max.is_null();
            self.max = if is_known { more.max.max(self.max.clone()) } else { Datum::Null };
            self.min = more.min.min(self.min.clone());
        }
        self.nulls = self.nulls.zip(more.nulls).map(|(own, more)| own.saturating_add(more));
        self.rows = self.rows.saturating_add(more.rows);
    }
}

impl Filter {
    /// False only if no row passes. `stats` describes the table column at a position.
    pub(crate) fn may_match(&self, stats: &impl Fn(usize) -> ColumnStats) -> bool {
        match self {
            Self::Column(column, test) => test.may_match(stats(*column), true),
            Self::And(parts) => parts.iter().all(|part| match part {
                Self::Column(column, test) => test
                    .may_match(stats(*column), !test.is_float_bound() || self.keeps_nan(*column)),
                _ => part.may_match(stats),
            }),
            Self::Or(parts) => parts.iter().any(|part| part.may_match(stats)),
        }
    }

    /// False if no row with NaN in this float column can pass.
    pub(crate) fn keeps_nan(&self, column: usize) -> bool {
        match self {
            Self::Column(own, test) => *own != column || test.matches(&Datum::float(f64::NAN)),
            Self::And(parts) => parts.iter().all(|part| part.keeps_nan(column)),
            Self::Or(parts) => parts.iter().any(|part| part.keeps_nan(column)),
        }
    }
}

impl Test {
    pub(crate) fn is_float_bound(&self) -> bool {
        matches!(self, Self::Compare(_, Datum::Float(_)))
    }

    /// Bounds may overlook NaN, which matters unless another test turns it away.
    pub(crate) fn may_match(&self, stats: ColumnStats, is_nan_wanted: bool) -> bool {
        if let Self::IsNull { negated: false } = self {
            return stats.nulls != Some(0);
        }
        if stats.nulls == Some(stats.rows) {
            return false;
        }
        let (min, max) = (one_zero(stats.min), one_zero(stats.max));
        let is_unknown = |bound: &Datum| match bound {
            Datum::Float(float) => float.0.is_nan(),
            other => other.is_null(),
        };
        if is_unknown(&min) || is_unknown(&max) {
            return true;
        }
        if is_nan_wanted && matches!(min, Datum::Float(_)) && self.matches(&Datum::float(f64::NAN))
        {
            return true;
        }
        match self {
            Self::Compare(Comparison::Eq, value) => min <= *value && *value <= max,
            Self::Compare(Comparison::Lt | Comparison::LtEq, _) => self.matches(&min),
            Self::Compare(Comparison::Gt | Comparison::GtEq, _) => self.matches(&max),
            Self::Compare(Comparison::NotEq, _) | Self::In { negated: true, .. } => {
                min != max || self.matches(&min)
            }
            Self::In { values, .. } => {
                values.get(values.partition_point(|v| *v < min)).is_some_and(|v| *v <= max)
            }
            Self::StartsWith { prefix, negated: false } => {
                let first = Datum::Bytes(prefix.clone());
                first <= max && (min <= first || self.matches(&min))
            }
            Self::StartsWith { .. } | Self::IsNull { .. } => true,
        }
    }
}
