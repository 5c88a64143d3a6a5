//! The adapters' storage options, against MinIO.

use anyhow::Result;
use arrow::array::RecordBatch;
use integration_tests::engines::DuckDb;
use paimon_core::{Field, Identifier, Schema, WriteMode, block_on, open_catalog};
use paimon_polars::{ScanArgs, scan_paimon};
use polars::df;

use super::fixtures::integers;
use crate::s3::Warehouse;

#[test]
fn both_engines_read_a_table_by_its_url() -> Result<()> {
    let warehouse = Warehouse::new("adapters")?;
    let mut options = warehouse.storage.clone();
    options.insert("warehouse".into(), warehouse.url());
    block_on(async {
        let schema = Schema::new([Field::new("id", "INT".parse()?)]);
        let name = Identifier::new("default", "t");
        let table = open_catalog(options).await?.create_table(&name, schema).await?;
        let mut write = table.begin_write(WriteMode::Append).await?;
        write.write(RecordBatch::try_from_iter([("id", integers([4, 7]))])?).await?;
        write.commit().await
    })?;
    let url = format!("{}/default.db/t", warehouse.url());

    let mut args = ScanArgs::default();
    args.storage_options = warehouse.storage.clone();
    assert_eq!(scan_paimon(&url, args)?.collect()?, df!("id" => [4, 7])?);

    let pairs: Vec<_> = warehouse.storage.iter().map(|(k, v)| format!("'{k}': '{v}'")).collect();
    let output = DuckDb::start()?.output_of(&format!(
        "SET VARIABLE lake = MAP {{{}}};
         FROM paimon_scan('{url}', storage := getvariable('lake'));
         SELECT sum(record_count) FROM paimon_scan('{url}$files', storage := getvariable('lake'))",
        pairs.join(", ")
    ))?;
    assert_eq!(Vec::from_iter(output.lines()), ["4", "7", "2"]);
    Ok(())
}
