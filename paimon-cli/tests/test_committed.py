"""What has been committed shows, and does not look failed."""

import pytest

MERGED_ON_WRITE = {
    "'deletion-vectors.enabled' = 'true'": [(1, "new"), (2, "old"), (3, "new")],
    "'merge-engine' = 'first-row'": [(1, "old"), (2, "old"), (3, "new")],
}


@pytest.mark.parametrize("option, rows", MERGED_ON_WRITE.items())
def test_rows_show_though_their_writer_died_before_it_compacted(paimon, option, rows):
    paimon.rows(
        f"""CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, v STRING) WITH ({option});
        INSERT INTO t VALUES (1, 'old'), (2, 'old'); INSERT INTO t VALUES (1, 'new'), (3, 'new')"""
    )
    # What a kill between the commit and its compaction leaves.
    assert paimon.rows("SELECT commit_kind FROM t$snapshots WHERE snapshot_id = 4") == [("COMPACT",)]
    log = paimon.folder / "warehouse/default.db/t/snapshot"
    (log / "snapshot-4").unlink()
    (log / "LATEST").write_text("3")

    assert paimon.rows("SELECT * FROM t ORDER BY id") == rows
    assert paimon.rows("SELECT COUNT(*) FROM t") == [(3,)]
    old = [row for row in rows if row[1] == "old"]
    assert paimon.rows("SELECT * FROM t WHERE v = 'old' ORDER BY id") == old
    paimon.rows("INSERT INTO t VALUES (9, 'other')")
    assert paimon.rows("SELECT * FROM t VERSION AS OF 3 ORDER BY id") == rows
    assert paimon.rows("SELECT * FROM t ORDER BY id") == [*rows, (9, "other")]


def test_a_full_disk_for_the_output_fails_only_queries(paimon):
    def with_full_output(*arguments):
        with open("/dev/full", "w") as full:
            process = paimon.start(*arguments, stdout=full)
            errors = process.communicate(timeout=600)[1]
        return process.returncode, "it succeeded, but its outcome cannot be shown" in errors

    paimon.write("rows.csv", "id\n2\n")
    paimon.write("events.jsonl", '{"op": "c", "after": {"id": 3}}\n')
    script = """CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED); INSERT INTO t VALUES (1);
        CALL sys.create_tag('default.t', 'first');
        CREATE MATERIALIZED TABLE m FRESHNESS = INTERVAL '1' HOUR AS SELECT * FROM t"""
    for command in [
        ["sql", "-c", script],
        ["import", "t", "rows.csv"],
        ["import", "other", "rows.csv"],
        ["ingest", "t", "--format=debezium-json", "events.jsonl"],
        ["compact", "--database=default", "--table=t"],
        ["refresh"],
    ]:
        assert with_full_output(*command) == (0, True), command
    assert paimon.rows("SELECT id FROM m ORDER BY id") == [(1,), (2,), (3,)]
    assert with_full_output("sql", "-c", "SELECT * FROM t") == (1, False)
