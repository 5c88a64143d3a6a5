//! `FROM 'file.parquet'`, by which tables are loaded.

use std::fs::File;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{Float64Array, RecordBatch};
use integration_tests::Value;
use integration_tests::engines::DataFusion;
use parquet::arrow::ArrowWriter;

/// The file's statistics say that the least and the greatest value are both 1.0.
#[test]
fn statistics_do_not_hide_nan() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("input.parquet");
    let column = Arc::new(Float64Array::from(vec![1.0, f64::NAN]));
    let batch = RecordBatch::try_from_iter([("x", column as _)])?;
    let mut file = ArrowWriter::try_new(File::create(&path)?, batch.schema(), None)?;
    file.write(&batch)?;
    file.close()?;

    let ours = DataFusion::open(folder.path())?;
    let select = format!("SELECT x FROM '{}'", path.display());
    let (one, nan) = ([Value::float(1.0)], [Value::float(f64::NAN)]);
    assert_eq!(ours.sql(&select)?, [one, nan.clone()]);
    assert_eq!(ours.sql(&format!("{select} WHERE x > 2"))?, [nan]);
    Ok(())
}
