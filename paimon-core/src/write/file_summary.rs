//! Accumulates what the manifest says of a data file.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use bytes::Bytes;

use crate::error::Result;
use crate::merge::{Column, Projection};
use crate::metadata::Context;
use crate::options::StatsMode;
use crate::predicate::ColumnStats;
use crate::spec::{DataFile, Stats, truncate_bounds};
use crate::types::binary_row::BinaryRows;
use crate::types::columns::Batch;
use crate::types::{Datum, TypeKind};

const KEY_STATS: StatsMode = StatsMode::Truncate(128);

#[derive(Debug, Default)]
pub(super) struct FileSummary {
    pub rows: u64,
    retractions: u64,
    keys: Option<(Bytes, Bytes)>,
    /// The least and the greatest.
    pub sequences: Option<(i64, i64)>,
    /// Of each table column.
    pub columns: Vec<ColumnStats>,
}

impl FileSummary {
    /// Everything but the statistics of columns, which come from encoding them.
    pub(super) fn of(projection: &Projection, batches: &[Batch]) -> Result<Self> {
        let mut summary = Self::default();
        let key = |batch: &Batch, row: usize| {
            let key: Vec<_> =
                batch.columns[..projection.keys].iter().map(|c| c.slice(row, 1)).collect();
            BinaryRows::encode(&key, 1).map(|encoded| encoded.stored(0))
        };
        if let (Some(first), Some(last)) = (batches.first(), batches.last()) {
            summary.keys = Some((key(first, 0)?, key(last, last.rows - 1)?));
        }
        for batch in batches {
            summary.rows += batch.rows as u64;
            summary.retractions +=
                (batch.rows - projection.additions(batch).count_set_bits()) as u64;
            if let Some(position) = projection.find(Column::Sequence) {
                let numbers = batch.columns[position].as_primitive::<Int64Type>();
                summary.widen_sequences(
                    arrow::compute::min(numbers).zip(arrow::compute::max(numbers)),
                );
            }
        }
        Ok(summary)
    }

    /// Takes in the rows that follow.
    pub(super) fn extend(&mut self, more: Self) {
        if self.rows == 0 {
            *self = more;
            return;
        }
        self.rows += more.rows;
        self.retractions += more.retractions;
        self.keys = self.keys.take().zip(more.keys).map(|((first, _), (_, last))| (first, last));
        self.widen_sequences(more.sequences);
        self.columns.iter_mut().zip(more.columns).for_each(|(own, more)| own.extend(more));
    }

    /// All but the file's name, size and source.
    pub(super) fn into_file(self, context: &Context, level: i32) -> Result<DataFile> {
        let fields = &context.schema.fields;
        let column = |position: usize, mode: StatsMode| {
            let kind = fields[position].kind();
            (reduced(self.columns[position].clone(), kind, mode), kind)
        };
        let keys: Vec<_> = context.layout.keys.iter().map(|key| column(*key, KEY_STATS)).collect();
        let mut modes: Vec<_> = (fields.iter().enumerate())
            .map(|(position, field)| {
                (position, context.options.stats_mode(&field.name, position, level))
            })
            .collect();
        if context.options.metadata_stats_dense_store() {
            modes.retain(|(_, mode)| *mode != StatsMode::None);
        }
        let values: Vec<_> =
            modes.iter().map(|(position, mode)| column(*position, *mode)).collect();
        let names = modes.iter().map(|(position, _)| fields[*position].name.clone());
        let (min_key, max_key) = self.keys.clone().unwrap_or_default();
        let (min_sequence, max_sequence) = self.sequences.unwrap_or_default();
        Ok(DataFile {
            rows: self.rows,
            min_key,
            max_key,
            key_stats: Stats::new(&keys)?,
            value_stats: Stats::new(&values)?,
            value_stats_columns: (modes.len() < fields.len()).then(|| names.collect()),
            min_sequence,
            max_sequence,
            schema_id: context.stored.id,
            level,
            creation_time: Some(context.storage.ambient().wall_clock_millis()),
            delete_rows: Some(self.retractions),
            ..Default::default()
        })
    }

    fn widen_sequences(&mut self, more: Option<(i64, i64)>) {
        let both = self.sequences.into_iter().chain(more);
        self.sequences = both.reduce(|(min, max), (low, high)| (min.min(low), max.max(high)));
    }
}

fn reduced(stats: ColumnStats, kind: &TypeKind, mode: StatsMode) -> ColumnStats {
    let counts = ColumnStats { min: Datum::Null, max: Datum::Null, ..stats };
    match (mode, &stats.min, &stats.max) {
        (StatsMode::None, ..) => ColumnStats::UNKNOWN,
        // Java wrote no bounds for binary before 2.0, so older readers are not given any.
        _ if mode == StatsMode::Counts || kind.is_binary() => counts,
        (_, Datum::Null, _) | (_, _, Datum::Null) => counts,
        (StatsMode::Truncate(length), Datum::Bytes(min), Datum::Bytes(max)) => {
            match truncate_bounds(min, max, length, true) {
                Some((min, max)) => {
                    ColumnStats { min: Datum::Bytes(min), max: Datum::Bytes(max), ..counts }
                }
                None => counts,
            }
        }
        _ => stats,
    }
}
