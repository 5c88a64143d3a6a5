//! The decoders of Avro, ORC and Parquet that are written here, for a benchmark beside the libraries' own.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use bytes::Bytes;

use crate::error::Result;
use crate::format::{FileLayout, Format, OpenFile};
use crate::options::TableOptions;
use crate::runtime::block_on;
use crate::spec::{AvroCodec, BucketId, DataFile, ManifestEntry, Stats};
use crate::storage::{Storage, Upload};
use crate::types::{Field, convert};

/// A manifest for a table of ten columns with one key.
pub fn manifest(entries: u64, codec: &str) -> Result<Bytes> {
    let entry = |number: u64| {
        let row = |columns: u64| {
            Bytes::from_iter((0..=columns).flat_map(|column| (number * column).to_le_bytes()))
        };
        let stats = |columns: u64| Stats {
            min: row(columns),
            max: row(columns),
            null_counts: vec![Some(0); columns as usize],
        };
        let file = DataFile {
            name: format!("data-{}-0.parquet", uuid::Uuid::new_v4()),
            size: 1 << 20,
            rows: number,
            min_key: row(1),
            max_key: row(1),
            key_stats: stats(1),
            value_stats: stats(10),
            ..DataFile::default()
        };
        let bucket = BucketId { partition: row(1), bucket: 0 };
        ManifestEntry { is_delete: false, bucket, total_buckets: 1, file: Arc::new(file) }
    };
    let entries = Vec::from_iter((0..entries).map(entry));
    Ok(ManifestEntry::write(&entries, AvroCodec::from_name(codec)?, u64::MAX)?.0)
}

/// Decodes a manifest, and gives the number of its entries.
pub fn read_manifest(file: Bytes) -> Result<usize> {
    Ok(ManifestEntry::read_all(file)?.len())
}

/// A data file on a local disk.
pub struct Sample {
    folder: Storage,
    name: String,
    size: u64,
    rows: usize,
    fields: Vec<Field>,
}

impl Sample {
    /// The end of `name` gives the format.
    pub fn write(folder: &str, name: &str, codec: &str, rows: &RecordBatch) -> Result<Self> {
        let folder = Storage::connect(folder, &Default::default())?;
        let fields = rows.schema_ref().fields().iter().map(|field| Field::from_arrow(field));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let options = TableOptions::new(Default::default())?;
        let layout = FileLayout::new(fields.clone(), Format::of_file(name)?, codec, &options)?;
        let prepare = |at: usize| layout.prepare(at, &fields[at].convert(rows.column(at))?);
        let columns = (0..fields.len()).map(prepare).collect::<Result<_>>()?;
        let mut file = Arc::new(layout).writer(Upload::new(&folder, name.into()))?;
        let size = block_on(async {
            file.append(columns).await?;
            let (size, durable) = file.finish().await?;
            durable.await.map(|()| size)
        })?;
        Ok(Self { folder, name: name.into(), size, rows: rows.num_rows(), fields })
    }

    /// Hands over the decoded `columns`, which ascend, a batch at a time.
    pub fn read(
        &self,
        columns: &[usize],
        batch_rows: usize,
        mut consume: impl FnMut(&[ArrayRef]),
    ) -> Result<()> {
        block_on(async {
            let format = Format::of_file(&self.name)?;
            let file = OpenFile::open(format, &self.folder, &self.name, self.size, false).await?;
            let types = columns.iter().map(|at| (*at, self.fields[*at].data_type.clone()));
            let mut left = self.rows;
            let mut reader = file.columns(types.collect(), &(0..left as u64).into(), batch_rows, 1);
            while left > 0 {
                let batch = reader.next(left).await?;
                left -= batch.rows;
                consume(&batch.columns);
            }
            Ok(())
        })
    }

    /// What a scan makes of a column that any decoder gave it.
    pub fn converted(&self, column: usize, decoded: &ArrayRef) -> Result<ArrayRef> {
        let data_type = &self.fields[column].data_type;
        convert::from_file(decoded, data_type, data_type)
    }
}
