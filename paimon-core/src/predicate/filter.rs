//! A predicate bound to a table's columns.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Comparison;
use crate::types::Datum;

/// A predicate with its negations pushed into the leaves. Unknown can then be read as false, so
/// two values are enough.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Filter {
    /// A test of the table column at this position.
    Column(usize, Test),
    And(Vec<Filter>),
    Or(Vec<Filter>),
}

/// Constants are values of the column's type, and never null.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Test {
    Compare(#[serde(with = "ComparisonName")] Comparison, Datum),
    /// The constants are sorted.
    In {
        values: Arc<[Datum]>,
        negated: bool,
    },
    IsNull {
        negated: bool,
    },
    StartsWith {
        prefix: Vec<u8>,
        negated: bool,
    },
}

/// Keeps Serde out of the public type's interface.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Comparison")]
enum ComparisonName {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

impl Default for Filter {
    fn default() -> Self {
        Self::ALWAYS
    }
}

impl Filter {
    pub(crate) const ALWAYS: Self = Self::And(Vec::new());
    pub(crate) const NEVER: Self = Self::Or(Vec::new());

    pub(crate) fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let flatten = |part| match part {
            Self::And(inner) => inner,
            other => vec![other],
        };
        Self::And(parts.into_iter().flat_map(flatten).collect())
    }

    pub(crate) fn one_of(column: usize, values: impl IntoIterator<Item = Datum>) -> Self {
        Self::Column(column, Test::In { values: sorted(values), negated: false })
    }

    /// Holds for exactly this value, which may be null.
    pub(crate) fn equal_to(column: usize, value: Datum) -> Self {
        Self::Column(
            column,
            match value {
                Datum::Null => Test::IsNull { negated: false },
                value => Test::Compare(Comparison::Eq, one_zero(value)),
            },
        )
    }

    pub(crate) fn is_always(&self) -> bool {
        matches!(self, Self::And(parts) if parts.is_empty())
    }

    /// The positions of the columns tested, with repeats.
    pub(crate) fn columns(&self) -> Vec<usize> {
        match self {
            Self::Column(column, _) => vec![*column],
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::columns).collect(),
        }
    }

    /// Splits into the conjuncts that test nothing but `columns`, and the rest.
    pub(crate) fn split(&self, columns: &[usize]) -> (Self, Self) {
        let conjuncts = match self {
            Self::And(parts) => parts.clone(),
            other => vec![other.clone()],
        };
        let within = |part: &Self| part.columns().iter().all(|column| columns.contains(column));
        let (inside, outside) = conjuncts.into_iter().partition(within);
        (Self::And(inside), Self::And(outside))
    }

    /// Splits into the conjuncts that test one column alone, joined by that column, and the rest.
    pub(crate) fn by_column(&self) -> (Vec<(usize, Self)>, Self) {
        let (mut tests, mut rest) = (BTreeMap::<usize, Vec<Self>>::new(), Vec::new());
        let Self::And(conjuncts) = Self::all([self.clone()]) else {
            return (Vec::new(), self.clone());
        };
        for conjunct in conjuncts {
            match conjunct.columns().split_first() {
                Some((first, others)) if others.iter().all(|other| other == first) => {
                    tests.entry(*first).or_default().push(conjunct)
                }
                _ => rest.push(conjunct),
            }
        }
        (
            tests.into_iter().map(|(column, parts)| (column, Self::And(parts))).collect(),
            Self::And(rest),
        )
    }

    /// The ascending values of an `IN` list that every matching row has in a column.
    pub(crate) fn required_list(&self, column: usize) -> Option<&[Datum]> {
        match self {
            Self::Column(tested, Test::In { values, negated: false }) if *tested == column => {
                Some(values)
            }
            Self::And(parts) => parts.iter().find_map(|part| part.required_list(column)),
            _ => None,
        }
    }

    /// The length of [`Self::possible_values`].
    pub(crate) fn listed_values(&self, column: usize) -> Option<usize> {
        match self {
            Self::Column(tested, test) if *tested == column => test.listed().map(<[_]>::len),
            Self::Column(..) => None,
            Self::And(parts) => parts.iter().filter_map(|part| part.listed_values(column)).min(),
            Self::Or(parts) => parts.iter().map(|part| part.listed_values(column)).sum(),
        }
    }

    /// Every value that a column can have in a matching row, if the filter lists them.
    pub(crate) fn possible_values(&self, column: usize) -> Option<Vec<Datum>> {
        match self {
            Self::Column(tested, test) if *tested == column => test.listed().map(<[_]>::to_vec),
            Self::Column(..) => None,
            Self::And(parts) => {
                parts.iter().filter_map(|part| part.possible_values(column)).min_by_key(Vec::len)
            }
            Self::Or(parts) => {
                let lists: Option<Vec<_>> =
                    parts.iter().map(|p| p.possible_values(column)).collect();
                Some(lists?.concat())
            }
        }
    }
}

impl Test {
    fn listed(&self) -> Option<&[Datum]> {
        match self {
            Self::Compare(Comparison::Eq, value) => Some(std::slice::from_ref(value)),
            Self::In { values, negated: false } => Some(values),
            _ => None,
        }
    }
}

pub(super) fn sorted(values: impl IntoIterator<Item = Datum>) -> Arc<[Datum]> {
    let mut values: Vec<_> = values.into_iter().map(one_zero).collect();
    values.sort();
    values.dedup();
    values.into()
}

/// Turns `-0.0` into `0.0`, after which the order of `Datum` is SQL's.
pub(crate) fn one_zero(value: Datum) -> Datum {
    match value {
        Datum::Float(float) => Datum::float(float.0 + 0.0),
        other => other,
    }
}
