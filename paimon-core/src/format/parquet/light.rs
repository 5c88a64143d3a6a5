//! Decodes columns into the Arrow types that are closest to how they are stored.

use std::sync::Arc;

use arrow::datatypes::{DataType as ArrowType, Schema};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as Physical;

use super::{ParquetFile, guarded};
use crate::error::Result;

/// A larger dictionary has too many values to spare an engine any work.
const DICTIONARY_BYTES: i64 = 8 << 10;

impl ParquetFile {
    /// A lighter type for a top-level column, if it is otherwise decoded as `plain` and has one.
    pub(crate) fn light_type(&self, position: usize, plain: &ArrowType) -> Option<ArrowType> {
        let [leaf] = self.leaves(&[position])[..] else { return None };
        let decoded = self.decoding().schema().fields().get(position)?.data_type();
        let physical = self.metadata().file_metadata().schema_descr().column(leaf).physical_type();
        let mut chunks = self.metadata().row_groups().iter().map(|group| group.column(leaf));
        let has_few_values = chunks.all(|chunk| {
            let end = chunk.data_page_offset();
            let start = chunk.dictionary_page_offset();
            start.is_some_and(|start| (1..=DICTIONARY_BYTES).contains(&end.saturating_sub(start)))
        });
        match (Some(plain).filter(|plain| *plain == decoded)?, physical) {
            (ArrowType::Utf8View, _) if has_few_values => {
                Some(ArrowType::Dictionary(ArrowType::Int32.into(), ArrowType::Utf8.into()))
            }
            (ArrowType::Decimal128(precision @ ..=9, scale), Physical::INT32) => {
                Some(ArrowType::Decimal32(*precision, *scale))
            }
            (ArrowType::Decimal128(precision @ ..=18, scale), Physical::INT64) => {
                Some(ArrowType::Decimal64(*precision, *scale))
            }
            _ => None,
        }
    }

    /// The same file, with the columns at some positions decoded as their [`Self::light_type`].
    pub(crate) fn with_types(&self, types: &[(usize, ArrowType)]) -> Result<Self> {
        let mut fields = self.decoding().schema().fields().to_vec();
        for (position, light) in types {
            fields[*position] =
                Arc::new((*fields[*position]).clone().with_data_type(light.clone()));
        }
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        let metadata = self.decoding().metadata().clone();
        Ok(self.decoded_as(guarded(|| Ok(ArrowReaderMetadata::try_new(metadata, options)?))?))
    }
}
