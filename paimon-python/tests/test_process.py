"""Threads, signals, other processes and memory."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow as pa
import pytest
from paimon_lake import Catalog, NotFoundError, Table, scan_paimon, sql, write_paimon
from support import FIRST, LATEST, rows


def endless_query(_):
    numbers = {"n": pl.select(x=pl.int_range(100_000))}
    sql("SELECT sum(a.x + b.x + c.x) FROM n a, n b, n c", numbers)


def endless_write(table):
    batch = pa.record_batch({"id": range(100, 1000)})
    endless = pa.RecordBatchReader.from_batches(batch.schema, iter(lambda: batch, 0))
    write_paimon(table, endless, allow_missing_columns=True)


def endless_sink(table):
    ids = pl.select(id=pl.int_range(100_000)).lazy()
    write_paimon(table, ids.join(ids, how="cross").select("id"), allow_missing_columns=True)


def endless_wait(table):
    list(table.changes(follow=True))


@pytest.mark.parametrize("work", [endless_query, endless_write, endless_sink, endless_wait])
def test_ctrl_c_interrupts_and_commits_nothing(orders, work):
    # A shell makes its background jobs ignore the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread runs only if the work has released the GIL.
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        work(orders)
    assert rows(orders) == LATEST


def test_threads_share_a_table(orders):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: orders.update({"amount": "amount + 1"}, where="id = 1"), range(8)))
    assert rows(orders.get([1])) == [(1, "open", 18)]


def test_handles_frames_and_errors_pickle(orders, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    pickled = pickle.dumps([Table(path.name, snapshot=1), Catalog("w"), scan_paimon(path.name)])
    monkeypatch.chdir(path)
    table, catalog, scan = pickle.loads(pickled)
    assert (rows(table), rows(scan)) == (FIRST, LATEST)
    catalog.create_database("d")
    assert (path.parent / "w" / "d.db").exists()
    assert isinstance(pickle.loads(pickle.dumps(NotFoundError("x"))), NotFoundError)


def upsert_and_read(table: Table, key: int) -> list[tuple]:
    write_paimon(table, pa.table({"id": [key]}), allow_missing_columns=True)
    return rows(table.sql(f"SELECT id FROM self WHERE id = {key}"))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_worker_processes_write_and_read(tmp_path, method):
    table = Catalog(tmp_path).create_table("t", pa.schema({"id": pa.int64()}), primary_key="id")
    # The parent's threads have started by the time that it forks.
    assert upsert_and_read(table, 0) == [(0,)]
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.starmap_async(upsert_and_read, [(table, key) for key in range(1, 7)])
        assert results.get(timeout=300) == [[(key,)] for key in range(1, 7)]
    assert rows(table) == [(key,) for key in range(7)]


IMPORTING_IN_THREADS = """
import sys, threading
import pyarrow as pa

counts = []
def upsert(key):
    from paimon_lake import Table, write_paimon
    write_paimon(sys.argv[1], pa.table({"id": [key]}), primary_key="id")
    counts.append(len(Table(sys.argv[1]).to_arrow()))

for key in range(4):
    thread = threading.Thread(target=upsert, args=[key])
    thread.start()
    thread.join()
assert counts == [1, 2, 3, 4]
"""


def test_the_package_outlives_the_thread_that_imported_it(path):
    subprocess.run([sys.executable, "-c", IMPORTING_IN_THREADS, path], check=True)


FORKING = """
import os, signal, sys
import pyarrow as pa
from paimon_lake import Table, write_paimon

for generation in range(6):
    signal.alarm(120)
    write_paimon(sys.argv[1], pa.table({"id": [generation]}), primary_key="id")
    assert len(Table(sys.argv[1]).sql("SELECT id FROM self")) == generation + 1
    signal.alarm(0)
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        break
assert len(Table(sys.argv[1]).sql("SELECT id FROM self")) == 6
os._exit(0)
"""


def test_a_forked_process_touches_nothing_of_the_threads_that_it_lost(path):
    # With this, glibc overwrites the memory that it frees.
    environment = {**os.environ, "MALLOC_PERTURB_": "165"}
    subprocess.run([sys.executable, "-c", FORKING, path], env=environment, check=True)


STREAMING_COPY = """
import os, resource, sys
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
import polars as pl
from paimon_lake import scan_paimon, sink_paimon

source, target = sys.argv[1:]
sink_paimon(scan_paimon(source), target, options={"write-buffer-size": "32 mb"})
total = scan_paimon(target).select(pl.col("load").bin.size().cast(pl.Int64).sum())
print(total.collect(engine="streaming").item())
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def test_streaming_holds_only_part_of_a_table(path, tmp_path):
    size, count = 1024, 2**21
    schema = pa.schema({"load": pa.binary()})

    def batches():
        for start in range(0, count, 8192):
            values = [n.to_bytes(size, "little") for n in range(start, start + 8192)]
            yield pa.record_batch([values], schema)

    write_paimon(path, pa.RecordBatchReader.from_batches(schema, batches()))
    command = [sys.executable, "-c", STREAMING_COPY, path, tmp_path / "copy"]
    total, peak = map(int, subprocess.check_output(command).split())
    assert total == size * count
    assert peak < total * 0.6
