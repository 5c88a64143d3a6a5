//! The adapters' storage options, against MinIO.

use anyhow::Result;
use paimon_polars::{ScanArgs, WriteArgs, scan_paimon, write_paimon};
use polars::df;

use super::session::Session;
use crate::s3::Warehouse;

#[test]
fn both_engines_write_and_read_a_table_by_its_url() -> Result<()> {
    let warehouse = Warehouse::new("adapters")?;
    let url = format!("{}/default.db/t", warehouse.url());
    let mut args = WriteArgs::default();
    args.storage_options = warehouse.storage.clone();
    write_paimon(&url, df!("id" => [4])?, args)?;

    let pairs: Vec<_> = warehouse.storage.iter().map(|(k, v)| format!("'{k}': '{v}'")).collect();
    let storage = format!("MAP {{{}}}", pairs.join(", "));
    let folder = tempfile::tempdir()?;
    let session = Session::in_folder(folder.path());
    session
        .execute(&format!("COPY (SELECT 7 AS id) TO '{url}' (FORMAT paimon, STORAGE {storage})"));
    assert_eq!(session.run(&format!("FROM paimon_scan('{url}', storage := {storage})")), "4 7");

    session.execute(&format!("SET paimon_storage = {storage}"));
    session.execute(&format!("COPY (FROM paimon_scan('{url}')) TO '{url}2' (FORMAT paimon)"));
    let attach = format!("SELECT table_name FROM paimon_attach('{}')", warehouse.url());
    assert_eq!(session.run(&attach), "t t2");
    assert_eq!(session.run("SELECT sum(record_count) FROM t2$files"), "2");

    let mut args = ScanArgs::default();
    args.storage_options = warehouse.storage.clone();
    assert_eq!(scan_paimon(format!("{url}2"), args)?.collect()?, df!("id" => [4, 7])?);
    Ok(())
}
