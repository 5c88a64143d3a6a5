"""Materialized tables and streaming scripts as processes: started together, stopped and killed."""

import json
import random
import time

from command_support import wait_for

STREAMING = "SET 'execution.runtime-mode' = 'streaming';"
# The steps of Paimon's quick start for Flink: a job from a generator, and two queries beside it.
LETTERS = f"""
CREATE TABLE counted (letter STRING PRIMARY KEY NOT ENFORCED, n BIGINT);
CREATE TEMPORARY TABLE letters (letter STRING)
WITH ('connector' = 'datagen', 'fields.letter.length' = '1');
INSERT INTO counted SELECT letter, COUNT(*) FROM letters GROUP BY letter;
SELECT * FROM counted;
{STREAMING}
SELECT millions, COUNT(*) FROM (SELECT n / 1000000 AS millions FROM counted) GROUP BY millions;
EXIT;
"""


def test_a_script_goes_on_beside_its_insert_from_a_generator(paimon):
    job = paimon.start("sql", "-c", LETTERS)
    try:
        cells = (line.replace("|", " ").split() for line in job.stdout)
        assert ["+I", "0", "16"] in cells, job.stderr.read()
        wait_for(lambda: paimon.snapshots("counted") >= 2)
    finally:
        job.terminate()
    assert job.wait(60) == 0, job.stderr.read()
    [(letters, total)] = paimon.rows("SELECT COUNT(*), SUM(n) FROM counted")
    assert (letters, total % 10_000, total >= 20_000) == (16, 0, True)


def test_a_failed_insert_ends_its_script(paimon):
    paimon.rows("CREATE TABLE t (n INT); CREATE TABLE u LIKE t; INSERT INTO t VALUES (0)")
    for last in ["", "SELECT * FROM t"]:
        script = f"{STREAMING} INSERT INTO u SELECT 1 / n FROM t; {last}"
        assert "zero" in paimon.error("sql", "-c", script)


def test_a_streaming_select_prints_each_change_at_once(paimon):
    paimon.rows("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
    job = paimon.start("sql", "--format=json", "-c", f"{STREAMING} SELECT SUM(n) AS n FROM t")
    try:
        assert json.loads(job.stdout.readline()) == {"op": "+I", "n": 1}
        paimon.rows("INSERT INTO t VALUES (2)")
        changes = [json.loads(job.stdout.readline()) for _ in range(2)]
        assert changes == [{"op": "-U", "n": 1}, {"op": "+U", "n": 3}]
    finally:
        job.kill()


def test_kills_lose_no_change_and_repeat_none(paimon):
    by_group = "SELECT g, SUM(n) AS n FROM t GROUP BY g"
    paimon.rows(f"""
        CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, g INT, n BIGINT)
        WITH ('bucket' = '1', 'continuous.discovery-interval' = '10 ms');
        CREATE TABLE added (g INT PRIMARY KEY NOT ENFORCED, n BIGINT)
        WITH ('merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum');
        CREATE TABLE grouped (g INT PRIMARY KEY NOT ENFORCED, n BIGINT);
        CREATE MATERIALIZED TABLE m FRESHNESS = INTERVAL '1' SECOND AS {by_group}""")
    script = f"{STREAMING} INSERT INTO added SELECT g, n FROM t; INSERT INTO grouped {by_group}"
    chance, rows = random.Random(7), {}
    for _ in range(8):
        new = {chance.randrange(30): (chance.randrange(3), chance.randrange(99)) for _ in range(9)}
        rows |= new
        paimon.rows(f"INSERT INTO t VALUES {', '.join(str((k, *it)) for k, it in new.items())}")
        jobs = [paimon.start("sql", "-c", script), paimon.start("refresh")]
        time.sleep(chance.uniform(0.05, 0.6))
        for job in jobs:
            job.kill()
            job.communicate()
    sums = [(g, sum(n for own, n in rows.values() if own == g)) for g in range(3)]
    paimon.run("refresh")
    job = paimon.start("sql", "-c", script)
    try:
        for table in ["m", "added", "grouped"]:
            wait_for(lambda table=table: sorted(paimon.rows(f"SELECT * FROM {table}")) == sums)
    finally:
        job.kill()
