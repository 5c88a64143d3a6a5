//! The `paimon_` functions: versions, changes, system tables, procedures and names.

use tempfile::TempDir;

use crate::adapters::session::Session;

const TABLE: &str = "'default.db/t'";

/// Snapshot 1 adds key 1 with 10, 2 changes it to 11, and 3 adds key 2 with 20. Tag `one` is of 1.
fn start() -> (TempDir, Session) {
    let folder = tempfile::tempdir().unwrap();
    let session = Session::in_folder(folder.path());
    for (k, v) in [(1, 10), (1, 11), (2, 20)] {
        session.execute(&format!(
            "COPY (SELECT {k} AS k, {v} AS v) TO {TABLE} (FORMAT paimon, PRIMARY_KEY 'k')"
        ));
    }
    assert_eq!(
        session.run(&format!("CALL paimon_call('create_tag', {TABLE}, 'one', 1)")),
        "Success"
    );
    (folder, session)
}

#[test]
fn each_way_to_name_a_version_reads_it() {
    let (_folder, session) = start();
    session.run(&format!(
        "CALL paimon_call('sys.create_branch', {TABLE}, branch := 'b', tag := 'one')"
    ));
    session
        .execute(&format!("COPY (SELECT 3 AS k, 30 AS v) TO {TABLE} (FORMAT paimon, BRANCH 'b')"));
    // `commit_time` is on the machine's clock, which is DuckDB's zone until that is set.
    session.execute(
        "SET VARIABLE second = (SELECT commit_time::TIMESTAMPTZ FROM paimon_scan('default.db/t$snapshots')
                                WHERE snapshot_id = 2);
         SET TimeZone = 'Asia/Tokyo'",
    );
    for (arguments, values) in [
        ("snapshot := 2", "11"),
        ("snapshot := NULL", "11 20"),
        ("tag := 'one'", "10"),
        ("timestamp := getvariable('second')", "11"),
        ("timestamp := getvariable('second')::TIMESTAMP", "11"),
        ("timestamp := getvariable('second')::TIMESTAMP::TEXT", "11"),
        ("timestamp := epoch_ms(getvariable('second'))", "11"),
        ("timestamp := '2200-01-01'", "11 20"),
        ("branch := 'b'", "10 30"),
        ("branch := 'b', snapshot := 1", "10"),
        ("options := {'scan.version': 'one'}", "10"),
    ] {
        let query = format!("SELECT v FROM paimon_scan({TABLE}, {arguments}) ORDER BY v");
        assert_eq!(session.run(&query), values, "{arguments}");
    }
    for (arguments, reason) in [
        ("snapshot := 1, tag := 'one'", "only one of"),
        ("tag := 'two'", "two"),
        ("timestamp := 'noon'", "argument `timestamp`"),
        ("timestamp := DATE '2001-01-01'", "no snapshot is as old"),
        ("branch := 'c'", "no branch `c`"),
    ] {
        session.refuses(&format!("FROM paimon_scan({TABLE}, {arguments})"), reason);
    }

    for (ends, changes) in [
        ("0, 2", "+I,1,10 +I,1,11"),
        ("'one'", "+I,1,11 +I,2,20"),
        ("getvariable('second'), now()", "+I,2,20"),
        ("1, 2, branch := 'b'", "+I,3,30"),
        ("1, 3, options := {'incremental-between-scan-mode': 'diff'}", "+I,1,11 +I,2,20"),
        ("3", ""),
    ] {
        let query = format!("FROM paimon_changes({TABLE}, {ends}) ORDER BY v");
        assert_eq!(session.run(&query), changes, "{ends}");
    }
    session.refuses(&format!("FROM paimon_changes({TABLE}, 1, 9)"), "not all there");
    session.refuses(&format!("FROM paimon_changes({TABLE}, 1, now())"), "two timestamps");
}

#[test]
fn every_system_table_is_read() {
    let (_folder, session) = start();
    session.run(&format!(
        "CALL paimon_call('reset_consumer', {TABLE}, 'c', 2); CALL paimon_call('create_branch', {TABLE}, 'b');
         CALL paimon_call('compact', {TABLE}); CALL paimon_call('analyze_table', {TABLE});
         CALL paimon_call('alter_column_default_value', {TABLE}, 'v', '0'); CALL paimon_attach('.')"
    ));
    let counts = "audit_log=2 binlog=2 ro=2 files=1 partitions=1 buckets=1 manifests=4 table_indexes=1 \
        statistics=1 snapshots=5 schemas=2 options=0 aggregation_fields=2 tags=1 branches=1 consumers=1";
    for (name, rows) in counts.split(' ').map(|pair| pair.split_once('=').unwrap()) {
        for source in [format!("paimon_scan('default.db/t${name}')"), format!("t${name}")] {
            let query = format!(
                "CREATE OR REPLACE TABLE whole AS FROM {source}; SELECT count(*) FROM whole"
            );
            assert_eq!(session.run(&query), rows, "{source}");
        }
    }
    assert_eq!(session.run("SELECT key FROM sys.catalog_options"), "warehouse");
    assert_eq!(
        session.run("SELECT count(*) FROM paimon_scan('default.db/t$files', tag := 'one')"),
        "1"
    );
}

#[test]
fn a_procedure_runs_once_and_only_when_its_statement_does() {
    let (_folder, session) = start();
    let tag = format!("FROM paimon_call('create_tag', {TABLE}, 'two')");
    session.run(&format!("EXPLAIN {tag}; DESCRIBE {tag}; PREPARE tag AS {tag}"));
    assert_eq!(session.run("EXECUTE tag"), "Success");
    session.refuses("EXECUTE tag", "two");

    // In a zone ahead of the machine's, a wall-clock reading of this time would lie in the future.
    session.execute("SET TimeZone = 'Pacific/Kiritimati'");
    let expire = |time: &str| {
        session.run(&format!(
            "FROM paimon_call('expire_snapshots', {TABLE}, retain_min := 1, older_than := {time})"
        ))
    };
    assert_eq!(expire("now()::TIMESTAMP - INTERVAL 10 MINUTES"), "0");
    assert_eq!(expire("now() + INTERVAL 1 SECOND"), "2");

    session.run("CALL paimon_attach('.')");
    assert_eq!(
        session.run("SELECT count(bytes) FROM paimon_call('remove_orphan_files', 'default.*')"),
        "0"
    );
    session.refuses(&format!("CALL paimon_call('compcat', {TABLE})"), "did you mean `compact`");
    session.refuses(&format!("CALL paimon_call('create_tag', {TABLE}, tga := 'x')"), "`tga`");
    session.refuses(&format!("CALL paimon_call('create_tag', {TABLE}, ['x'])"), "argument `3`");
}

#[test]
fn attached_names_follow_the_catalog() {
    let (folder, session) = start();
    session.refuses("FROM t", "does not exist");
    assert_eq!(session.run("CALL paimon_attach('.', name := 'lake')"), "lake,default,t");
    session.execute("CREATE VIEW total AS SELECT sum(v) FROM lake.default.t; PREPARE size AS SELECT count(*) FROM t");

    let other = Session::in_folder(folder.path());
    other.execute(&format!(
        "COPY (SELECT 3 AS k, 30 AS v) TO {TABLE} (FORMAT paimon); COPY (SELECT 5 AS n) TO 'shop.db/new' (FORMAT paimon)"
    ));
    assert_eq!(session.run("FROM total; EXECUTE size; SELECT new.n FROM shop.new"), "61 3 5");
    session.execute("COPY (SELECT 6 AS n) TO 'lake.shop.new' (FORMAT paimon)");
    assert_eq!(session.run("FROM paimon_scan('shop.new', snapshot := 2)"), "5 6");
    assert_eq!(session.run("FROM paimon_tables()"), "lake,default,t lake,shop,new");

    // What DuckDB knows stays its own.
    session.execute("COPY (SELECT 7 AS n) TO 'a.csv'; CREATE TABLE t AS SELECT 8");
    assert_eq!(session.run("FROM 'a.csv'; FROM t"), "7 8");
    session.refuses("FROM lake.shop.mew", "Did you mean \"new\"");
    assert_eq!(session.run("CALL paimon_detach('lake')"), "lake");
    session.refuses("FROM shop.new", "does not exist");
    session.refuses("CALL paimon_detach('lake')", "no Paimon catalog is attached as `lake`");

    other.execute("SET paimon_catalog = MAP {'warehouse': '.', 'table-default.bucket': '3'}");
    other.execute("COPY (FROM t) TO 'shop.keyed' (FORMAT paimon, PRIMARY_KEY 'k')");
    assert_eq!(other.run("FROM shop.keyed$options"), "bucket,3");
    other.execute("RESET paimon_catalog");
    other.refuses("FROM t", "does not exist");
}
