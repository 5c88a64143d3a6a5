//! `write_paimon`, and the versions that it leaves.

use anyhow::Result;
use integration_tests::engines::Reader;
use integration_tests::{Definition, Location, Query, difference};
use paimon_core::{Identifier, Literal, TableAddress, block_on, open_catalog};
use paimon_polars::{ScanArgs, WriteArgs, scan_paimon, write_paimon};
use polars::prelude::*;

use super::fixtures::Fixture;
use crate::{JAVA, files_below, integers};

#[test]
fn java_reads_a_table_that_was_created_upserted_and_overwritten() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let catalog =
        block_on(open_catalog([("warehouse".into(), folder.path().display().to_string())].into()))?;
    let named = TableAddress::Named(catalog, Identifier::new("default", "t"));
    let definition = Definition::new("k INT, p INT, v INT")?.key(&["p", "k"]).partition(&["p"]);
    let table = Location::new(folder.path(), "t", definition);
    let keyed = WriteArgs::default().with_primary_key(["p", "k"]).with_partition_by(["p"]);
    let keyed = keyed.with_table_option("bucket", "2");

    write_paimon(named, df!("k" => [1, 2, 3], "p" => [0, 0, 1], "v" => [0, 0, 0])?, keyed.clone())?;
    let unordered = df!("v" => [6i64, 7], "p" => [0, 0], "k" => [2, 2])?;
    write_paimon(table.folder(), unordered.lazy(), keyed)?;
    let replacement = df!("k" => [4], "p" => [1], "v" => [8])?;
    write_paimon(table.folder(), replacement, WriteArgs::default().with_overwrite())?;

    JAVA.verify(&table)?;
    let expected = [integers([1, 0, 0]), integers([2, 0, 7]), integers([4, 1, 8])];
    assert_eq!(difference(&expected, &JAVA.read(&table, &Query::default())?), None);
    Ok(())
}

#[test]
fn an_upsert_erases_a_missing_column_only_if_allowed() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let keyed = WriteArgs::default().with_primary_key(["id"]);
    write_paimon(folder.path(), df!("id" => [1], "n" => [7])?, keyed.clone())?;
    let error = write_paimon(folder.path(), df!("id" => [1])?, keyed.clone()).unwrap_err();
    assert!(error.to_string().contains("column `n`"), "{error}");
    write_paimon(folder.path(), df!("id" => [1])?, keyed.with_allow_missing_columns())?;
    let rows = scan_paimon(folder.path(), ScanArgs::default())?.collect()?;
    assert!(rows.equals_missing(&df!("id" => [1], "n" => [None::<i32>])?));
    Ok(())
}

#[test]
fn each_way_to_name_a_version_reads_it() -> Result<()> {
    let fixture = Fixture::counting(1, 1);
    let text = |value: &str| (None, Literal::String(value.into()));
    block_on(fixture.table.call("create_tag", vec![text("one")]))?;
    block_on(fixture.table.call("create_branch", vec![text("b"), text("one")]))?;
    write_paimon(&fixture.table, df!("id" => [1])?, WriteArgs::default())?;
    let on_branch = WriteArgs::default().with_write_option("branch", "b");
    write_paimon(fixture.folder(), df!("id" => [2])?, on_branch)?;

    let any = ScanArgs::default;
    for (args, ids) in [
        (any().with_snapshot(1), &[0][..]),
        (any().with_tag("one"), &[0]),
        (any().with_timestamp("2200-01-01 00:00:00+01:00"), &[0, 1]),
        (any().with_branch("b"), &[0, 2]),
        (any().with_branch("b").with_snapshot(1), &[0]),
    ] {
        assert_eq!(scan_paimon(fixture.folder(), args)?.collect()?, df!("id" => ids)?);
    }
    let too_early = scan_paimon(fixture.folder(), any().with_timestamp_millis(5)).err().unwrap();
    assert!(too_early.to_string().contains("as old as 5 ms"), "{too_early}");
    Ok(())
}

#[test]
fn chunked_and_sliced_nested_frames_arrive_whole() -> Result<()> {
    let fixture = Fixture::nested();
    let part = scan_paimon(fixture.folder(), ScanArgs::default())?.collect()?.slice(3, 9_990);
    let mut frame = part.clone();
    // More than one batch of the write, the second of which lies within a chunk.
    for _ in 0..6 {
        frame.vstack_mut(&part)?;
    }
    write_paimon(fixture.folder(), frame.clone(), WriteArgs::default().with_overwrite())?;
    assert!(scan_paimon(fixture.folder(), ScanArgs::default())?.collect()?.equals_missing(&frame));
    Ok(())
}

#[test]
fn a_failure_is_named_and_leaves_nothing() -> Result<()> {
    let fixture = Fixture::counting(1, 2);
    let (old, new) = (fixture.folder(), fixture.warehouse.path().join("new"));
    let files = files_below(fixture.warehouse.path());
    let keyed = || WriteArgs::default().with_primary_key(["id"]);
    let late_null = df!("id" => Vec::from_iter((0..70_000).map(|id| (id < 69_999).then_some(id))))?;
    let one = || df!("id" => [1]).unwrap().lazy();
    for (target, frame, args, reason) in [
        (
            &new,
            late_null.lazy(),
            keyed().with_write_option("write-buffer-size", "256 kb"),
            "NULL does not fit",
        ),
        (&new, one().select([col("absent")]), keyed(), "absent"),
        (&new, one().with_column(lit(NULL).alias("nothing")), keyed(), "column `nothing`"),
        (&new, DataFrame::empty().lazy(), keyed(), "no columns"),
        (&old, one(), keyed(), "it exists with no primary key"),
        (&old, df!("id" => [1i64 << 40])?.lazy(), WriteArgs::default(), "does not fit INT"),
        (&old, df!("di" => [1])?.lazy(), WriteArgs::default().with_overwrite(), "no column `di`"),
    ] {
        let error = write_paimon(target, frame, args).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert_eq!(files_below(fixture.warehouse.path()), files);
    assert!(!new.exists());
    Ok(())
}
