//! Finds primary keys in a table's files, reading only the pages that may hold them.

use std::sync::Arc;

use arrow::array::ArrayRef;
use futures::TryStreamExt;
use hashbrown::HashMap;

use crate::error::Result;
use crate::lsm::sections;
use crate::merge::Column;
use crate::metadata::{Context, FileStats, LiveBucket};
use crate::predicate::Filter;
use crate::read::{Section, SectionReader};
use crate::runtime::{cores, in_parallel};
use crate::types::Datum;
use crate::types::binary_row::BinaryRows;
use crate::types::columns::Batch;

/// Rows that hold a wanted key, each with the first of the probe's rows that has that key.
pub(super) type Matches = Vec<(u32, usize)>;

pub(super) struct Probe {
    context: Arc<Context>,
    /// For each row of the keys, the first with the same key.
    pub firsts: Vec<usize>,
    first_rows: Arc<HashMap<Box<[u64]>, usize>>,
    hint: Filter,
}

impl Probe {
    /// `keys` are the columns of the primary key.
    pub(super) fn new(context: &Arc<Context>, keys: &Batch) -> Result<Self> {
        let layout = &context.layout;
        let encoded = BinaryRows::encode(&keys.columns, keys.rows)?;
        let mut first_rows: HashMap<Box<[u64]>, usize> = HashMap::new();
        let firsts = (0..keys.rows)
            .map(|row| *first_rows.entry(encoded.row(row).into()).or_insert(row))
            .collect();
        let leading =
            layout.primary_key.iter().position(|column| *column == layout.keys[0]).unwrap_or(0);
        let values = (0..keys.rows).map(|row| Datum::at(&keys.columns[leading], row));
        let hint = Filter::one_of(layout.keys[0], values);
        Ok(Self { context: context.clone(), firsts, first_rows: Arc::new(first_rows), hint })
    }

    pub(super) fn matches(&self, keys: &[ArrayRef], rows: usize) -> Result<Matches> {
        matches(&self.first_rows, keys, rows)
    }

    /// For each bucket, what `keep` makes of each batch of its merged rows. A batch has the primary
    /// key and then the `other` columns.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        buckets: &[LiveBucket],
        other: Vec<Column>,
        keep: fn(Batch, Matches) -> Result<T>,
    ) -> Result<Vec<Vec<T>>> {
        let (context, key) = (&self.context, &self.context.layout.primary_key);
        let files = buckets.iter().flat_map(|bucket| &bucket.files);
        let schema_ids = files.map(|file| file.meta.schema_id).collect();
        let stats = FileStats::load(context, schema_ids).await?;
        let mut reader =
            SectionReader { hint: self.hint.clone(), ..SectionReader::new(context, key) };
        reader.output.extend(other);
        let (reader, width) = (Arc::new(reader), key.len());
        let probe = |bucket: &LiveBucket| {
            let files = bucket.files.iter().filter(|file| stats.may_match(&file.meta, &self.hint));
            let sections = sections(files.cloned().collect()).into_iter();
            let mut batches =
                reader.read(sections.map(|files| Section::new(&bucket.folder, files)).collect());
            let first_rows = self.first_rows.clone();
            async move {
                let mut kept = Vec::new();
                while let Some(batch) = batches.try_next().await? {
                    let found = matches(&first_rows, &batch.columns[..width], batch.rows)?;
                    kept.push(keep(batch, found)?);
                }
                Ok(kept)
            }
        };
        let probes = buckets.iter().map(probe).collect();
        in_parallel(probes, cores() * 4).await
    }
}

fn matches(
    first_rows: &HashMap<Box<[u64]>, usize>,
    keys: &[ArrayRef],
    rows: usize,
) -> Result<Matches> {
    let encoded = BinaryRows::encode(keys, rows)?;
    Ok((0..rows).filter_map(|row| Some((row as u32, *first_rows.get(encoded.row(row))?))).collect())
}
