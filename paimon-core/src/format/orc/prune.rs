//! Skips stripes by their statistics.

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::Decimal128Type;
use orc_rust::statistics::{ColumnStatistics, TypeStatistics};

use super::OrcFile;
use crate::format::RowRanges;
use crate::predicate::{ColumnStats, Filter};
use crate::types::{Datum, TypeKind};

impl OrcFile {
    pub(in crate::format) fn matching_rows<'a>(
        &self,
        filter: &Filter,
        column: &impl Fn(usize) -> Option<(usize, &'a TypeKind)>,
    ) -> RowRanges {
        let columns = self.metadata.root_data_type().children();
        let stripes = self.metadata.stripe_metadatas().iter().zip(self.stripes());
        let matching = stripes.filter(|(stripe, rows)| {
            let known = |tested| {
                let (position, kind) = column(tested)?;
                let id = columns.get(position)?.data_type().column_index();
                Some(bounds(stripe.column_statistics().get(id)?, kind, rows.end - rows.start))
            };
            filter.may_match(&|tested| known(tested).unwrap_or(ColumnStats::UNKNOWN))
        });
        matching.map(|(_, rows)| rows).collect()
    }
}

/// Those of timestamps depend on zones, and those of `CHAR` are padded, so neither is used.
fn bounds(stats: &ColumnStatistics, kind: &TypeKind, rows: u64) -> ColumnStats {
    let [min, max] = match (stats.type_statistics(), kind) {
        (Some(TypeStatistics::Integer { min, max, .. }), _) if kind.is_integer() => {
            [min, max].map(|bound| Datum::Int((*bound).into()))
        }
        (Some(TypeStatistics::Date { min, max }), TypeKind::Date) => {
            [min, max].map(|bound| Datum::Int((*bound).into()))
        }
        (Some(TypeStatistics::Double { min, max, .. }), _) if kind.is_float() => {
            [min, max].map(|bound| Datum::float(*bound))
        }
        (Some(TypeStatistics::String { lower_bound, upper_bound, .. }), TypeKind::VarChar(_)) => {
            [lower_bound, upper_bound].map(|bound| Datum::Bytes(bound.clone().into()))
        }
        (Some(TypeStatistics::Decimal { min, max, .. }), TypeKind::Decimal(_, scale)) => {
            let parse = |text| parse_decimal::<Decimal128Type>(text, 38, *scale as i8);
            [min, max].map(|bound| parse(bound).map_or(Datum::Null, Datum::Int))
        }
        _ => [Datum::Null, Datum::Null],
    };
    let nulls = rows.checked_sub(stats.number_of_values()).filter(|n| (*n > 0) == stats.has_null());
    ColumnStats { min, max, nulls, rows }
}
