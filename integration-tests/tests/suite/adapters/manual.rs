//! The examples of the Polars and DuckDB pages.

use super::session::Session;

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let found: Vec<_> = page.split("```").filter_map(|part| part.strip_prefix(language)).collect();
    assert!(!found.is_empty());
    found
}

/// The comments of a block are what it prints.
#[test]
fn the_duckdb_page_prints_what_it_says() {
    let folder = tempfile::tempdir().unwrap();
    let session = Session::in_folder(folder.path());
    for block in blocks(include_str!("../../../../docs/duckdb.md"), "sql\n") {
        let printed: Vec<_> = block.lines().filter_map(|line| line.strip_prefix("-- ")).collect();
        assert_eq!(session.run(block), printed.join(" "), "{block}");
    }
}

/// A documentation test would link Polars again for this, and write into the checkout.
#[test]
fn the_polars_page_is_the_code_below() {
    let squeezed = |code: &str| code.split_whitespace().collect::<String>();
    let path = "let orders = \"warehouse/default.db/orders\";";
    for block in blocks(include_str!("../../../../docs/polars.md"), "rust\n") {
        let block = squeezed(&block.replace(path, ""));
        assert!(squeezed(include_str!("manual.rs")).contains(&block), "{block}");
    }
}

#[test]
fn the_polars_page_runs() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let orders = &folder.path().join("orders");

    use paimon_polars::{ScanArgs, WriteArgs, scan_paimon, write_paimon};
    use polars::prelude::*;

    let rows = df!("id" => [1, 2], "city" => ["Oslo", "Rome"], "amount" => [10, 20])?;
    write_paimon(orders, rows, WriteArgs::default().with_primary_key(["id"]))?;

    let totals = scan_paimon(orders, ScanArgs::default())?
        .filter(col("amount").gt(lit(15)))
        .group_by([col("city")])
        .agg([col("amount").sum()])
        .collect()?;
    assert_eq!(totals, df!("city" => ["Rome"], "amount" => [20])?);

    let doubled = scan_paimon(orders, ScanArgs::default())?.with_column(col("amount") * lit(2));
    let commit = write_paimon(orders, doubled, WriteArgs::default().with_overwrite())?;
    assert_eq!((commit.snapshot_id, commit.rows), (Some(2), 2));

    let before = scan_paimon(orders, ScanArgs::default().with_snapshot(1))?;
    assert_eq!(before.select([col("amount").sum()]).collect()?, df!("amount" => [30])?);
    Ok(())
}
