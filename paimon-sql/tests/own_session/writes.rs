//! `INSERT` through the table provider.

use std::fs::File;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use datafusion::datasource::MemTable;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::prelude::{SessionConfig, SessionContext};
use paimon_datafusion::StrictInsert;

use crate::Fixture;

const KEYED: &str =
    "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v BIGINT) WITH ('bucket' = '2')";

/// Row `n` has the value `n`. Each key spans 3,000 rows, and so the borders of batches and ranges.
fn numbered(rows: std::ops::Range<i64>) -> RecordBatch {
    let padding = rows.clone().map(|n| format!("{n:0>100}"));
    RecordBatch::try_from_iter([
        ("k", Arc::new(Int64Array::from_iter_values(rows.clone().map(|n| n / 3000))) as ArrayRef),
        ("v", Arc::new(Int64Array::from_iter_values(rows))),
        ("padding", Arc::new(StringArray::from_iter_values(padding))),
    ])
    .unwrap()
}

async fn assert_last_rows_win(fixture: &Fixture, keys: i64) {
    let expected: Vec<_> = (0..keys).map(|k| format!("{k}|{}", k * 3000 + 2999)).collect();
    // The filter and the cast of `k` are where DataFusion would fan the rows out.
    let insert = "INSERT OVERWRITE paimon.default.t SELECT k, v FROM source WHERE v % 3000 <> 7";
    assert_eq!(fixture.rows(insert).await, [(keys * 2999).to_string()]);
    assert_eq!(fixture.rows("SELECT * FROM paimon.default.t ORDER BY k").await, expected);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn the_last_duplicate_of_a_parquet_file_wins() {
    let fixture = Fixture::new(KEYED).await;
    let (path, rows) = (fixture.folder.path().join("source.parquet"), numbered(0..210_000));
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(1700)).build();
    let mut writer =
        ArrowWriter::try_new(File::create(&path).unwrap(), rows.schema(), Some(properties))
            .unwrap();
    writer.write(&rows).unwrap();
    writer.close().unwrap();
    fixture
        .context
        .register_parquet("source", path.to_str().unwrap(), Default::default())
        .await
        .unwrap();

    let plan = fixture.rows("EXPLAIN INSERT INTO paimon.default.t SELECT k, v FROM source").await;
    assert!(
        plan[1].contains("file_groups={6 groups"),
        "the file is not read in ranges: {}",
        plan[1]
    );
    assert_last_rows_win(&fixture, 70).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn the_last_duplicate_of_a_table_in_memory_wins() {
    let fixture = Fixture::new(KEYED).await;
    let ends = [0, 100, 1000, 2900, 7000, 16_000, 30_000];
    let batches: Vec<_> = ends.windows(2).map(|pair| numbered(pair[0]..pair[1])).collect();
    let source = MemTable::try_new(batches[0].schema(), vec![batches]).unwrap();
    fixture.context.register_table("source", Arc::new(source)).unwrap();
    assert_last_rows_win(&fixture, 10).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn order_by_decides_which_duplicate_is_last() {
    let fixture = Fixture::new(KEYED).await;
    let source = "SELECT value % 3, value FROM generate_series(0, 50000) ORDER BY value DESC";
    fixture.rows(&format!("INSERT INTO paimon.default.t {source}")).await;
    assert_eq!(
        fixture.rows("SELECT * FROM paimon.default.t ORDER BY k").await,
        ["0|0", "1|1", "2|2"]
    );
}

#[tokio::test]
async fn a_column_is_not_cut_to_fit() {
    let fixture = Fixture::new(KEYED).await;
    let insert =
        "INSERT INTO paimon.default.t SELECT value, value / 2.0 FROM generate_series(2, 3)";
    let message = fixture.error(insert).await;
    assert!(message.contains("`v`") && message.contains("1.5"), "{message}");
    assert_eq!(fixture.rows("SELECT count(*) FROM paimon.default.t").await, ["0"]);
}

#[tokio::test]
async fn strict_insert_checks_constants_too_and_keeps_the_casts_of_a_query() {
    let fixture = Fixture::new(KEYED).await;
    fixture.context.add_analyzer_rule(Arc::new(StrictInsert::default()));
    for (source, column) in
        [("VALUES (1, 1.5)", "`v`"), ("SELECT 1, 1.5", "`v`"), ("VALUES (3000000000, 1)", "`k`")]
    {
        let message = fixture.error(&format!("INSERT INTO paimon.default.t {source}")).await;
        assert!(message.contains(column), "{source}: {message}");
    }
    fixture.rows("INSERT INTO paimon.default.t (v, k) VALUES (NULL, 1), (7, 2)").await;
    let cast = "SELECT value, CAST(value / 2.0 AS BIGINT) FROM generate_series(3, 3)";
    fixture.rows(&format!("INSERT INTO paimon.default.t {cast}")).await;
    assert_eq!(
        fixture.rows("SELECT * FROM paimon.default.t ORDER BY k").await,
        ["1|", "2|7", "3|1"]
    );
}

#[tokio::test]
async fn the_write_buffer_comes_from_the_memory_pool() {
    let limited = |bytes| {
        let runtime = RuntimeEnvBuilder::new().with_memory_limit(bytes, 1.0).build_arc().unwrap();
        Fixture::with_context(
            KEYED,
            SessionContext::new_with_config_rt(SessionConfig::new(), runtime),
        )
    };
    let insert = "INSERT INTO paimon.default.t VALUES (1, 1)";
    assert!(limited(1000).await.error(insert).await.contains("Paimon write buffer"));
    let modest = limited(8 << 20).await;
    assert_eq!(modest.rows(insert).await, ["1"]);
    assert_eq!(modest.context.runtime_env().memory_pool.reserved(), 0);
}
