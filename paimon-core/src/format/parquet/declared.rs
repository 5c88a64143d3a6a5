//! What a Parquet file says of itself, which matters when no table's schema describes it.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type as Physical;
use parquet::file::metadata::{FileMetaData, ParquetMetaData};

use super::{ParquetFile, guarded};
use crate::error::Result;

impl ParquetFile {
    /// The file as decoded by the Arrow schema that its writer may have stored, and that schema.
    pub(in crate::format) fn as_declared(&self) -> Result<(Self, SchemaRef)> {
        guarded(|| {
            let stored = self.metadata().file_metadata();
            let notes = stored.key_value_metadata();
            let declared = parquet_to_arrow_schema(stored.schema_descr(), notes)?;
            let has_int96 = (0..declared.fields().len()).any(|column| self.has_int96(column));
            let decoding = self.decoding().metadata();
            // The library reads no more rows at a time than this total, which may be 0.
            let file = FileMetaData::new(
                stored.version(),
                self.rows() as i64,
                stored.created_by().map(Into::into),
                notes.filter(|_| !has_int96).cloned(),
                decoding.file_metadata().schema_descr_ptr(),
                None,
            );
            let decoding = ParquetMetaData::new(file, decoding.row_groups().to_vec())
                .into_builder()
                .set_offset_index(decoding.offset_index().cloned());
            Ok((self.decoded_by(decoding.build())?, Arc::new(declared)))
        })
    }

    pub(crate) fn stated_rows(&self) -> i64 {
        self.metadata().file_metadata().num_rows()
    }

    pub(crate) fn has_int96(&self, column: usize) -> bool {
        let schema = self.metadata().file_metadata().schema_descr();
        let is_int96 = |leaf| schema.column(leaf).physical_type() == Physical::INT96;
        (0..schema.num_columns())
            .any(|leaf| schema.get_column_root_idx(leaf) == column && is_int96(leaf))
    }

    pub(crate) fn is_from_spark(&self) -> bool {
        let mut notes = self.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        notes.any(|note| note.key == "org.apache.spark.version")
    }
}
