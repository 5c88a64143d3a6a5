//! Whatever the library's writer makes of some columns reads back as those columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{cast, filter};
use arrow::datatypes::DataType as ArrowType;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::format::RowRanges;
use crate::format::parquet::{ColumnsReader, ParquetFile};
use crate::runtime::block_on;
use crate::storage::Storage;
use crate::types::Datum;
use crate::types::picks::Picks;

const ROWS: usize = 3_000;

fn columns(random: &mut StdRng) -> Vec<ArrayRef> {
    use ArrowType::*;
    let types =
        [Int8, Int32, Int64, Float32, Float64, Decimal128(9, 2), Decimal128(18, 2), Boolean];
    let mut column = |data_type: &ArrowType| {
        let distinct = *[1, 3, 100, 100_000].choose(random).unwrap();
        let (present, run) =
            (*[0.0, 0.5, 1.0, 1.0].choose(random).unwrap(), random.random_range(1..40));
        let mut value =
            || random.random_bool(present).then(|| random.random_range(0..distinct) - 50);
        let values = std::iter::repeat_with(|| [value()].repeat(run)).flatten().take(ROWS);
        let array: ArrayRef = match data_type {
            Utf8View => {
                let text = |n: i64| n.to_string().repeat(n.unsigned_abs() as usize % 9);
                Arc::new(StringArray::from_iter(values.map(|n| n.map(text))))
            }
            _ => Arc::new(Int64Array::from_iter(values)),
        };
        cast(&array, data_type).unwrap()
    };
    types.iter().chain([&Utf8View; 2]).map(&mut column).collect()
}

fn file(columns: &[ArrayRef], random: &mut StdRng) -> Vec<u8> {
    let named = columns.iter().zip(0..).map(|(column, at)| (format!("c{at}"), column.clone()));
    let rows = RecordBatch::try_from_iter(named).unwrap();
    let codecs =
        [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::ZSTD(Default::default())];
    let has_index = random.random();
    let properties = WriterProperties::builder()
        .set_writer_version(
            *[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0].choose(random).unwrap(),
        )
        .set_encoding(parquet::basic::Encoding::PLAIN)
        .set_compression(*codecs.choose(random).unwrap())
        .set_dictionary_enabled(random.random_ratio(3, 4))
        .set_dictionary_page_size_limit(*[200, 1 << 20].choose(random).unwrap())
        .set_write_batch_size(50)
        .set_data_page_row_count_limit(*[50, 300, 1_100].choose(random).unwrap())
        .set_max_row_group_row_count(Some(*[1_300, ROWS].choose(random).unwrap()))
        .set_statistics_enabled(if has_index {
            EnabledStatistics::Page
        } else {
            EnabledStatistics::None
        })
        .set_offset_index_disabled(!has_index);
    let mut writer =
        ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties.build())).unwrap();
    writer.write(&rows).unwrap();
    writer.into_inner().unwrap()
}

fn is_null_or_small(values: &ArrayRef) -> BooleanBuffer {
    let is_small = |row| format!("{:?}", Datum::at(values, row)).len() % 2 == 0;
    BooleanBuffer::collect_bool(values.len(), |row| values.is_null(row) || is_small(row))
}

#[test]
fn any_rows_of_any_layout_are_picked_and_tested() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Storage::connect(folder.path().to_str().unwrap(), &Default::default()).unwrap();
    for seed in 0..40 {
        let (random, name) = (&mut StdRng::seed_from_u64(seed), format!("{seed}.parquet"));
        let columns = columns(random);
        let bytes = file(&columns, random);
        std::fs::write(folder.path().join(&name), &bytes).unwrap();
        let file = block_on(ParquetFile::open(&storage, &name, bytes.len() as u64)).unwrap();
        let mut ends = [(); 6].map(|()| random.random_range(0..=ROWS as u64));
        ends.sort_unstable();
        let wanted = RowRanges::from_iter(ends.chunks(2).map(|pair| pair[0]..pair[1]));
        let mut reader = ColumnsReader::new(&file, (0..columns.len()).collect(), &wanted, 500, 1);
        for span in wanted.spans() {
            let (mut start, end) = (span.start as usize, span.end as usize);
            while start < end {
                let (rows, share) =
                    (block_on(reader.advance(end - start)).unwrap(), random.random());
                let keep = BooleanBuffer::from_iter((0..rows).map(|_| random.random_bool(share)));
                for (index, column) in columns.iter().enumerate() {
                    let expected = column.slice(start, rows);
                    if random.random() {
                        let passing = reader.test(index, &|values| Ok(is_null_or_small(values)));
                        assert_eq!(passing.unwrap(), is_null_or_small(&expected), "seed {seed}");
                    }
                    if random.random() {
                        let read = reader.column(index, &Picks::of(keep.clone()), random.random());
                        let read = cast(&read.unwrap(), column.data_type()).unwrap();
                        let expected = filter(&expected, &BooleanArray::new(keep.clone(), None));
                        assert_eq!(&read, &expected.unwrap(), "seed {seed}, column {index}");
                    }
                }
                start += rows;
            }
        }
    }
}
