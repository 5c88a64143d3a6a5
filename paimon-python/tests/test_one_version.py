"""A query reads one snapshot of a table, and the next query reads the newest."""

import threading
from concurrent.futures import ThreadPoolExecutor

import datafusion
import polars as pl
import pytest
from paimon_lake import Table, scan_paimon, write_paimon

UNOPTIMIZED = {"optimizations": pl.QueryOptFlags.none()}


def store(path, version):
    write_paimon(path, pl.DataFrame({"k": [1], "v": [version]}), primary_key=["k"])


@pytest.mark.parametrize("is_one_frame", [True, False])
def test_polars_scans_share_a_snapshot_across_a_commit(path, is_one_frame):
    store(path, 0)
    first = scan_paimon(path)
    second = first if is_one_frame else scan_paimon(Table(path))

    def commit_after(rows):
        store(path, rows["v"].item() + 1)
        return rows

    parts = [first.filter(pl.col("k") < 9).map_batches(commit_after), second.filter(pl.col("k") > 0)]
    query = pl.concat(parts, parallel=False)
    for version in range(3):
        assert query.collect(engine="in-memory")["v"].to_list() == [version, version]
        query.collect_schema()


@pytest.mark.parametrize("how", [{}, UNOPTIMIZED])
def test_a_frame_that_was_planned_before_sees_later_commits(path, how):
    store(path, 0)
    inspected, explained = scan_paimon(path), scan_paimon(path)
    from_sql = pl.SQLContext(t=scan_paimon(path)).execute("SELECT * FROM t")
    inspected.collect_schema()
    explained.explain()
    for version in range(1, 3):
        scan_paimon(path).collect()
        store(path, version)
        for frame in [inspected, explained, from_sql]:
            assert frame.collect(**how)["v"].item() == version


def test_a_datafusion_plan_that_waits_does_not_hold_later_queries_back(path):
    store(path, 0)
    context = datafusion.SessionContext()
    context.register_table("t", Table(path))
    frame, waiting = context.sql("SELECT v FROM t"), []
    for version in range(1, 10):
        waiting.append(frame.execution_plan())
        store(path, version)
        assert frame.to_pydict() == {"v": [version]}


def polars_query(path):
    query = pl.concat([scan_paimon(path).filter(pl.col("k") > -n) for n in range(4)])
    return lambda: query.collect()["v"].to_list()


def datafusion_query(path):
    config = datafusion.SessionConfig({"datafusion.execution.planning_concurrency": "1"})
    context = datafusion.SessionContext(config)
    context.register_table("a", Table(path))
    context.register_table("b", Table(path))
    frame = context.sql(" UNION ALL ".join(f"SELECT v FROM {name}" for name in "abab"))
    # The frame does not keep its context alive.
    return lambda _context=context: frame.to_pydict()["v"]


def sql_query(path):
    table = Table(path)
    text = " UNION ALL ".join(["SELECT v FROM self"] * 4)
    return lambda: table.sql(text)["v"].to_pylist()


@pytest.mark.parametrize("prepare", [polars_query, datafusion_query, sql_query])
def test_threads_that_share_a_query_beside_a_writer(path, prepare):
    store(path, 0)
    run, acknowledged, done = prepare(path), 0, threading.Event()

    def read():
        while not done.is_set():
            least, found = acknowledged, run()
            assert found == [found[0]] * 4 and found[0] >= least

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            for version in range(1, 30):
                store(path, version)
                acknowledged = version
        finally:
            done.set()
        for reader in readers:
            reader.result()
