//! Tables for the adapters' tests, written through core.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Int32Array, Int32Builder, ListBuilder, MapBuilder, RecordBatch,
    StringArray, StringBuilder, StructArray, Time32MillisecondArray,
};
use arrow::buffer::NullBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::Field as ArrowField;
use paimon_core::{Field, Identifier, Schema, Table, WriteMode, block_on, open_catalog};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

/// A column of each scalar type, with awkward values in rising order.
pub(super) const SCALARS: [(&str, &str, &[&str]); 16] = [
    ("flag", "BOOLEAN", &["false", "false", "true", "true"]),
    ("tiny", "TINYINT", &["-128", "-1", "0", "5", "127"]),
    ("number", "INT", &["-2147483648", "-1", "0", "5", "16777217", "2147483647"]),
    ("big", "BIGINT", &["-9223372036854775808", "0", "5", "9007199254740992", "9007199254740993"]),
    ("single", "FLOAT", &["-inf", "-0.0", "0.0", "0.1", "5", "16777216", "NaN"]),
    ("real", "DOUBLE", &["-1.5", "-0.0", "0.0", "0.1", "5", "inf", "NaN"]),
    ("price", "DECIMAL(10, 2)", &["-1.50", "0.00", "0.05", "0.10", "5.00", "99999999.99"]),
    ("wide", "DECIMAL(30, 9)", &["-1.5", "0.049999999", "0.05", "5", "123456789012345678901.5"]),
    ("word", "STRING", &["", "A", "a", "a longer text than statistics keep", "ab", "é", "😀"]),
    ("raw", "BYTES", &["", "a", "ab", "b"]),
    ("day", "DATE", &["1600-02-29", "1969-12-31", "1970-01-01", "2025-03-01"]),
    ("clock", "TIME(3)", &["00:00:00", "00:00:00.001", "12:00:00", "23:59:59.999"]),
    (
        "millis",
        "TIMESTAMP(3)",
        &[
            "1969-12-31 23:59:59.999",
            "1970-01-01 00:00:00",
            "2025-03-01 00:00:00",
            "2025-03-01 00:00:00.001",
        ],
    ),
    (
        "micros",
        "TIMESTAMP(6)",
        &[
            "1969-12-31 23:59:59.999999",
            "2025-03-01 00:00:00",
            "2025-03-01 00:00:00.000001",
            "2025-03-01 00:00:00.0007",
        ],
    ),
    (
        "nanos",
        "TIMESTAMP(9)",
        &[
            "1969-12-31 23:59:59.999999999",
            "2025-03-01 00:00:00",
            "2025-03-01 00:00:00.000000001",
            "2025-03-01 00:00:00.001",
        ],
    ),
    (
        "instant",
        "TIMESTAMP(6) WITH LOCAL TIME ZONE",
        &["1969-12-31 23:59:59.999999", "2025-03-01 00:00:00", "2025-03-01 00:00:00.000001"],
    ),
];

/// Rows of [`Fixture::nested`]: several of DuckDB's chunks, and more than one of core's batches.
pub(super) const NESTED_ROWS: i32 = 10_000;

pub(super) struct Fixture {
    pub(super) warehouse: TempDir,
    pub(super) table: Table,
}

impl Fixture {
    /// Commits of `id` and [`SCALARS`], each from a narrow band of values so that statistics prune.
    /// With a key, the commits overwrite some of one another's rows.
    pub(super) fn scalars(keyed: bool) -> Self {
        let columns = SCALARS.iter().map(|&(name, sql, _)| (name, sql));
        let mut schema = schema([("id", "INT")].into_iter().chain(columns));
        if keyed {
            schema = schema.with_primary_keys(["id"]).with_option("bucket", "2");
        }
        let fixture = Self::new(schema);
        let mut random = StdRng::seed_from_u64(1);
        for commit in 0..6 {
            let first_id = commit * if keyed { 7 } else { 10 };
            let mut columns = vec![("id", integers(first_id..first_id + 10))];
            for (name, _, values) in SCALARS {
                let band = random.random_range(0..values.len() - 1);
                let nulls = [0.0, 0.0, 0.2, 0.2, 0.2, 1.0][(commit as usize + name.len()) % 6];
                let text = (0..10).map(|_| {
                    (!random.random_bool(nulls)).then(|| values[band + random.random_range(0..2)])
                });
                columns.push((name, fixture.parse(name, text.collect())));
            }
            fixture.commit(columns);
        }
        fixture
    }

    /// Three commits to an append table: ids 0 to 9 in `part=0`, 10 to 19 in `part=1`, and 20 to 29
    /// in `part=2`. `word` is `w` and the id, and null for 15.
    pub(super) fn three_partitions() -> Self {
        let schema = schema([("id", "INT"), ("word", "STRING"), ("part", "INT")]);
        let fixture = Self::new(schema.with_partition_keys(["part"]));
        for part in 0..3 {
            let ids = part * 10..part * 10 + 10;
            let words =
                StringArray::from_iter(ids.clone().map(|id| (id != 15).then(|| format!("w{id}"))));
            fixture.commit(vec![
                ("id", integers(ids)),
                ("word", Arc::new(words)),
                ("part", integers([part; 10])),
            ]);
        }
        fixture
    }

    /// An append table of `files` commits, with `id` counting from 0 through all of them.
    pub(super) fn counting(files: i32, rows_each: i32) -> Self {
        let fixture = Self::new(schema([("id", "INT")]).with_option("write-only", "true"));
        for file in 0..files {
            fixture.commit(vec![("id", integers(file * rows_each..(file + 1) * rows_each))]);
        }
        fixture
    }

    /// Row `id` holds `id % 3` copies of its id in `items`, `{'k<id>': id}` in `pairs`, and in `detail`
    /// its id as a time in milliseconds and whether it is even. They are null where the id divides by
    /// 5, 7 and 11 in turn.
    pub(super) fn nested() -> Self {
        let fixture = Self::new(schema([
            ("id", "INT"),
            ("items", "ARRAY<INT>"),
            ("pairs", "MAP<STRING, INT>"),
            ("detail", "ROW<clock TIME(3), even BOOLEAN>"),
        ]));
        let ids = 0..NESTED_ROWS;
        let mut items = ListBuilder::new(Int32Builder::new());
        let mut pairs = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
        for id in ids.clone() {
            items.append_option((id % 5 != 0).then(|| vec![Some(id); id as usize % 3]));
            if id % 7 != 0 {
                pairs.keys().append_value(format!("k{id}"));
                pairs.values().append_value(id);
            }
            pairs.append(id % 7 != 0).unwrap();
        }
        let clock: ArrayRef = Arc::new(Time32MillisecondArray::from_iter_values(ids.clone()));
        let even: ArrayRef =
            Arc::new(BooleanArray::from_iter(ids.clone().map(|id| Some(id % 2 == 0))));
        let fields = [("clock", &clock), ("even", &even)]
            .map(|(name, array)| ArrowField::new(name, array.data_type().clone(), true));
        let present = NullBuffer::from_iter(ids.clone().map(|id| id % 11 != 0));
        let detail = StructArray::new(fields.to_vec().into(), vec![clock, even], Some(present));
        fixture.commit(vec![
            ("id", integers(ids)),
            ("items", Arc::new(items.finish())),
            ("pairs", Arc::new(pairs.finish())),
            ("detail", Arc::new(detail)),
        ]);
        fixture
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.warehouse.path().join("default.db/t")
    }

    /// Ruins the data files of one of [`Self::three_partitions`], so that reading it is an error.
    pub(super) fn damage(&self, part: i32) {
        for file in self.folder().join(format!("part={part}/bucket-0")).read_dir().unwrap() {
            let path = file.unwrap().path();
            std::fs::write(&path, vec![0; path.metadata().unwrap().len() as usize]).unwrap();
        }
    }

    pub(super) fn commit(&self, columns: Vec<(&str, ArrayRef)>) {
        block_on(async {
            let mut write = self.table.begin_write(WriteMode::Append).await.unwrap();
            write.write(RecordBatch::try_from_iter(columns).unwrap()).await.unwrap();
            write.commit().await.unwrap();
        });
    }

    fn new(schema: Schema) -> Self {
        let warehouse = tempfile::tempdir().unwrap();
        let table = block_on(async {
            let options = [("warehouse".into(), warehouse.path().display().to_string())];
            let catalog = open_catalog(options.into()).await.unwrap();
            catalog.create_table(&Identifier::new("default", "t"), schema).await.unwrap()
        });
        Self { warehouse, table }
    }

    fn parse(&self, column: &str, text: StringArray) -> ArrayRef {
        let schema = self.table.schema().to_arrow();
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        cast_with_options(&text, schema.field_with_name(column).unwrap().data_type(), &strict)
            .unwrap()
    }
}

pub(super) fn integers(values: impl IntoIterator<Item = i32>) -> ArrayRef {
    Arc::new(Int32Array::from_iter_values(values))
}

fn schema<'a>(columns: impl IntoIterator<Item = (&'a str, &'a str)>) -> Schema {
    Schema::new(columns.into_iter().map(|(name, sql)| Field::new(name, sql.parse().unwrap())))
}
