//! Core's decoders of Avro, ORC and Parquet, each beside the library that could replace it.

use std::fs::File;
use std::hint::black_box;
use std::io::BufReader;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Date32Array, Float64Array, Int32Array, Int64Array, RecordBatch,
    StringViewArray, StructArray, TimestampMicrosecondArray,
};
use arrow::buffer::Buffer;
use arrow::datatypes::{Int32Type, Int64Type};
use paimon_core::internals::decoders::{Sample, manifest, read_manifest};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const ROWS: usize = 1 << 18;
const BATCH_ROWS: usize = 8192;

/// One job done in two ways. Each gives the number of values that it decoded.
pub(crate) struct Race {
    pub name: String,
    pub own: Box<dyn Fn() -> usize>,
    pub library: Box<dyn Fn() -> usize>,
}

pub(crate) fn races(folder: &Path, codec: &str) -> Vec<Race> {
    let mut races = Vec::from([10, 20_000].map(|entries| manifest_race(entries, codec)));
    let rows = orders();
    for format in ["avro", "orc", "parquet"] {
        races.push(file_race(folder, format, codec, &rows, Vec::from_iter(0..rows.num_columns())));
        races.push(file_race(folder, format, codec, &rows, vec![0, 3]));
    }
    races
}

fn manifest_race(entries: u64, codec: &str) -> Race {
    let file = manifest(entries, codec).unwrap();
    let copy = file.clone();
    Race {
        name: format!("manifest of {entries} entries"),
        own: Box::new(move || read_manifest(file.clone()).unwrap()),
        library: Box::new(move || {
            let reader = arrow_avro::reader::ReaderBuilder::new().build(&copy[..]).unwrap();
            let entries = reader.flat_map(|batch| manifest_entries(&batch.unwrap().into()));
            black_box(Vec::from_iter(entries)).len()
        }),
    }
}

/// What planning needs of each row, with bytes that share the batch's memory as core's do.
fn manifest_entries(entries: &StructArray) -> Vec<impl Sized + use<>> {
    let shared = |column: &ArrayRef, row: usize| -> Buffer {
        let bytes = column.as_binary::<i32>();
        let start = bytes.value_offsets()[row] as usize;
        bytes.values().slice_with_length(start, bytes.value_length(row) as usize)
    };
    let stats = |column: &ArrayRef, row: usize| {
        let stats = column.as_struct();
        let lists = stats.column(2).as_list::<i32>();
        let counts = lists.values().as_primitive::<Int64Type>();
        let span = lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize;
        let counts = Vec::from_iter(span.map(|at| counts.is_valid(at).then(|| counts.value(at))));
        (shared(stats.column(0), row), shared(stats.column(1), row), counts)
    };
    let file = entries["_FILE"].as_struct();
    let (partitions, names) = (&entries["_PARTITION"], file["_FILE_NAME"].as_string::<i32>());
    let keys = ["_MIN_KEY", "_MAX_KEY"].map(|name| &file[name]);
    let bounds = ["_KEY_STATS", "_VALUE_STATS"].map(|name| &file[name]);
    let longs = ["_FILE_SIZE", "_ROW_COUNT", "_MIN_SEQUENCE_NUMBER", "_MAX_SEQUENCE_NUMBER"]
        .map(|name| file[name].as_primitive::<Int64Type>());
    let ints = [&entries["_KIND"], &entries["_BUCKET"], &file["_LEVEL"]]
        .map(|column| column.as_primitive::<Int32Type>());
    let entry = |row: usize| {
        let file = Arc::new((
            names.value(row).to_owned(),
            keys.map(|column| shared(column, row)),
            bounds.map(|column| stats(column, row)),
            longs.map(|column| column.value(row)),
        ));
        (shared(partitions, row), ints.map(|column| column.value(row)), file)
    };
    (0..entries.len()).map(entry).collect()
}

fn orders() -> RecordBatch {
    let mut random = StdRng::seed_from_u64(0);
    let mut below = |limit: i64| Vec::from_iter((0..ROWS).map(|_| random.random_range(0..limit)));
    let texts = |values: Vec<i64>, word: &str| -> ArrayRef {
        Arc::new(StringViewArray::from_iter_values(values.iter().map(|n| format!("{word}{n}"))))
    };
    let quantities = below(100).into_iter().map(|n| (n > 0).then_some(n as i32));
    let amounts = below(1_000_000).into_iter().map(|cents| cents as f64 / 100.0);
    let days = below(1000).into_iter().map(|day| 20_000 + day as i32);
    let times = below(1 << 45).into_iter().map(|micros| 1_750_000_000_000_000 + micros);
    let columns: [(&str, ArrayRef); 8] = [
        ("id", Arc::new(Int64Array::from_iter_values(0..ROWS as i64))),
        ("customer", Arc::new(Int64Array::from(below(1_000_000)))),
        ("quantity", Arc::new(Int32Array::from_iter(quantities))),
        ("amount", Arc::new(Float64Array::from_iter_values(amounts))),
        ("day", Arc::new(Date32Array::from_iter_values(days))),
        ("updated", Arc::new(TimestampMicrosecondArray::from_iter_values(times))),
        ("status", texts(below(5), "state ")),
        ("note", texts(below(1 << 40), "order note ")),
    ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}

fn file_race(
    folder: &Path,
    format: &'static str,
    codec: &str,
    rows: &RecordBatch,
    columns: Vec<usize>,
) -> Race {
    let name = format!("{format}, {} columns", columns.len());
    let file_name = format!("{codec}-{}.{format}", columns.len());
    let sample = Sample::write(folder.to_str().unwrap(), &file_name, codec, rows).unwrap();
    let (path, ours) = (folder.join(file_name), Rc::new((sample, columns)));
    let (theirs, schema) = (ours.clone(), rows.schema());
    let own = move || {
        let ((sample, columns), mut values) = (&*ours, 0);
        let count = |arrays: &[ArrayRef]| values += converted(sample, columns, arrays);
        sample.read(columns, BATCH_ROWS, count).unwrap();
        values
    };
    let library = move || {
        let ((sample, columns), file) = (&*theirs, File::open(&path).unwrap());
        let batches: Box<dyn Iterator<Item = _>> = if format == "avro" {
            let builder = arrow_avro::reader::ReaderBuilder::new().with_batch_size(BATCH_ROWS);
            let file = BufReader::with_capacity(1 << 20, file);
            Box::new(builder.with_projection(columns.clone()).build(file).unwrap())
        } else if format == "parquet" {
            let options = ArrowReaderOptions::new().with_schema(schema.clone());
            let builder =
                ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap();
            let mask = ProjectionMask::roots(builder.parquet_schema(), columns.iter().copied());
            Box::new(builder.with_projection(mask).with_batch_size(BATCH_ROWS).build().unwrap())
        } else {
            let builder = orc_rust::ArrowReaderBuilder::try_new(file).unwrap();
            let root = builder.file_metadata().root_data_type();
            let ids = columns.iter().map(|at| root.children()[*at].data_type().column_index());
            let mask = orc_rust::projection::ProjectionMask::roots(root, ids);
            Box::new(builder.with_projection(mask).with_batch_size(BATCH_ROWS).build())
        };
        batches.map(|batch| converted(sample, columns, batch.unwrap().columns())).sum()
    };
    Race { name, own: Box::new(own), library: Box::new(library) }
}

/// Both sides end with the table's own Arrow types.
fn converted(sample: &Sample, columns: &[usize], arrays: &[ArrayRef]) -> usize {
    let convert = |(at, array): (&usize, _)| black_box(sample.converted(*at, array).unwrap()).len();
    columns.iter().zip(arrays).map(convert).sum()
}
