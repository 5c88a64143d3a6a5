"""A scheduler and two executors over MinIO must give what one process gives."""

import pytest
from command_support import Paimon, wait_for

COLUMNS = "id BIGINT, part INT, amount DOUBLE, note STRING"
KEYED = f"({COLUMNS}, PRIMARY KEY (part, id) NOT ENFORCED) PARTITIONED BY (part)"
TABLES = {
    "fixed": f"{KEYED} WITH ('bucket' = '4', 'write-only' = 'true')",
    "dynamic": f"{KEYED} WITH ('dynamic-bucket.target-row-num' = '500')",
    "vectors": f"{KEYED} WITH ('bucket' = '2', 'deletion-vectors.enabled' = 'true')",
    "crossing": f"({COLUMNS}, PRIMARY KEY (id) NOT ENFORCED) PARTITIONED BY (part)",
    "appended": f"({COLUMNS}) PARTITIONED BY (part)",
}
QUERIES = [
    "SELECT * FROM t ORDER BY id, part, note",
    "SELECT part, COUNT(*), SUM(amount), COUNT(DISTINCT note) FROM t GROUP BY part ORDER BY part",
    "SELECT note FROM t WHERE id IN (5, 77, 2999) AND amount <> CAST('NaN' AS DOUBLE) ORDER BY 1",
    "SELECT COUNT(*) FROM (SELECT id FROM t LIMIT 10)",
    "SELECT COUNT(*) FROM t WHERE id < 0",
    "SELECT COUNT(*), SUM(b.id) FROM t a LEFT JOIN t b ON a.id = b.id + 100",
    "SELECT COUNT(*) FROM t WHERE amount > (SELECT AVG(amount) FROM t)",
    "SELECT COUNT(*) FROM (SELECT id FROM t UNION ALL SELECT id FROM t UNION ALL SELECT 1)",
    "SELECT CAST(ROW(id, note) AS ROW<a INT, b STRING>) FROM t WHERE id = 7 ORDER BY note",
    "SELECT name, COUNT(*) FROM t JOIN 'parts.csv' p ON t.part = p.part GROUP BY name ORDER BY 1",
    "SELECT SUM(n) FROM (SELECT RANK() OVER (PARTITION BY part ORDER BY id) AS n FROM t)",
    "SET 'table.local-time-zone' = 'Asia/Tokyo'; SELECT MAX(FROM_UNIXTIME(id)) FROM t WHERE TO_TIMESTAMP_LTZ(id, 0) < NOW()",
    "SELECT part, MAX(SQRT(amount - 5)), MIN(CAST(amount AS INT)), MIN(amount) FROM t GROUP BY part ORDER BY 1",
    "SELECT SUM(-id * 2), MIN(DATE_TRUNC('month', CAST(id AS DATE))) FROM t",
]


def series(count, key, note):
    columns = f"{key}, CAST({key} % 3 AS INT), value * 0.5e0, CONCAT('{note}', value)"
    return f"SELECT {columns} FROM generate_series(1, {count})"


class Cluster:
    def __init__(self, folder):
        self.paimon, self.processes, self.logs = Paimon(folder), [], []
        self.warehouse = self.paimon.use_minio()
        self.url = self.start("scheduler", "--port=0").stdout.readline().split()[-1]
        self.flags = [self.warehouse, f"--cluster={self.url}"]

    def start(self, *arguments, paimon=None):
        self.logs.append(self.paimon.folder / f"process-{len(self.logs)}.log")
        with self.logs[-1].open("w") as log:
            process = (paimon or self.paimon).start("cluster", "-v", *arguments, stderr=log)
        self.processes.append(process)
        return process

    def add_executor(self, paimon=None):
        return self.start("executor", f"--scheduler={self.url}", "--tasks=2", paimon=paimon)

    def work(self, event):
        """How often each executor has logged it."""
        return [log.read_text().count(event) for log in self.logs[1:]]

    def await_executors(self):
        def all_work():
            self.paimon.rows("SELECT SUM(n) FROM warm_up", *self.flags)
            return all(self.work("reading a split"))

        self.paimon.rows(
            """CREATE TABLE IF NOT EXISTS warm_up PARTITIONED BY (p)
            AS SELECT value AS n, value % 8 AS p FROM generate_series(1, 300000)""",
            self.warehouse,
        )
        wait_for(all_work)

    def stop(self):
        for process in reversed(self.processes):
            process.terminate()
            process.wait(60)


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path)
    yield cluster
    cluster.stop()


def test_queries_writes_and_compactions_give_the_results_of_one_process(cluster):
    paimon, alone = cluster.paimon, "--warehouse=alone"
    for _ in range(2):
        cluster.add_executor()
    cluster.await_executors()
    paimon.write("parts.csv", "part,name\n0,zero\n1,one\n")
    for name, definition in TABLES.items():
        changes = f"""CREATE DATABASE {name}; USE {name}; CREATE TABLE t {definition};
            SET 'datafusion.execution.target_partitions' = '4';
            INSERT INTO t {series(3000, "value", "loaded")};
            INSERT INTO t {series(4000, "value % 1000 * 4", "last wins")};
            INSERT INTO t {series(900, "value % 300", "sorted")} ORDER BY value * 7919 % 1009;
            INSERT INTO t SELECT id + 10000, part, amount, note FROM t WHERE id % 2 = 0;
            INSERT INTO t VALUES (7, 1, 1, 'first'), (7, 1, 2, 'second');
            INSERT OVERWRITE t SELECT * FROM t WHERE part = 2 AND id % 5 > 0;"""
        queries = f"USE {name};" + ";".join(QUERIES if name == "fixed" else QUERIES[:2])
        expected = paimon.rows(changes + queries, alone)
        assert paimon.rows(changes + queries, *cluster.flags) == expected, name
        commits = f"SELECT commit_kind FROM {name}.`t$snapshots` WHERE commit_kind <> 'COMPACT'"
        assert paimon.rows(commits, *cluster.flags) == [("APPEND",)] * 5 + [("OVERWRITE",)]

        before = sum(cluster.work("compacting a bucket"))
        paimon.run("compact", f"--database={name}", "--table=t", *cluster.flags)
        assert sum(cluster.work("compacting a bucket")) > before
        assert paimon.rows(queries, cluster.warehouse) == expected, name
        assert "is sound" in paimon.run("check", f"{name}.t", cluster.warehouse)
    assert paimon.rows("SELECT DISTINCT level FROM fixed.`t$files`", cluster.warehouse) == [(5,)]
    for event in ["reading a split", "writing a part", "compacting a bucket"]:
        assert all(cluster.work(event)), event


def test_the_last_row_of_a_key_wins_across_the_splits_of_a_source(cluster):
    cluster.add_executor()
    load = """CREATE TABLE log (n BIGINT); INSERT INTO log SELECT * FROM generate_series(0, 199999);
        CREATE TABLE t (id BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('bucket' = '3')"""
    cluster.paimon.rows(load, cluster.warehouse)
    rows = "INSERT INTO t SELECT n % 100, n FROM log; SELECT * FROM t ORDER BY id"
    assert cluster.paimon.rows(rows, *cluster.flags) == [(n, 199_900 + n) for n in range(100)]
    assert sum(cluster.work("reading a split")) > 2


@pytest.mark.parametrize("table", ["fixed", "appended"])
def test_an_executor_that_is_killed_during_a_write_leaves_one_whole_commit(cluster, table):
    paimon, victim = cluster.paimon, cluster.add_executor()
    cluster.add_executor()
    cluster.await_executors()
    paimon.rows(f"CREATE TABLE t {TABLES[table]}", cluster.warehouse)
    insert = "INSERT INTO t SELECT n, CAST(p AS INT), 1, CONCAT('note ', n) FROM warm_up"
    client = paimon.start("sql", *cluster.flags, "-c", insert)
    wait_for(lambda: cluster.work("writing a part")[0])
    victim.kill()
    assert client.poll() is None

    errors = client.communicate(timeout=300)[1]
    counts = "SELECT COUNT(*), COUNT(DISTINCT id) FROM t; SELECT COUNT(*) FROM `t$snapshots`"
    expected = [(300_000, 300_000), (1,)] if client.returncode == 0 else [(0, 0), (0,)]
    assert paimon.rows(counts, cluster.warehouse) == expected, errors
    assert "is sound" in paimon.run("check", "t", cluster.warehouse)


def test_an_executor_uses_its_own_keys_and_its_errors_reach_the_client(cluster):
    paimon, stranger = cluster.paimon, Paimon(cluster.paimon.folder)
    stranger.use_minio()
    stranger.environment["AWS_SECRET_ACCESS_KEY"] = "not the right key"
    cluster.add_executor(stranger)
    keys = [
        f"--catalog_conf=s3.{option}={paimon.environment[variable]}"
        for option, variable in [
            ("access-key", "AWS_ACCESS_KEY_ID"),
            ("secret-key", "AWS_SECRET_ACCESS_KEY"),
            ("endpoint", "AWS_ENDPOINT_URL"),
            ("region", "AWS_REGION"),
        ]
    ]
    paimon.rows("CREATE TABLE t (id TINYINT); INSERT INTO t VALUES (1)", cluster.warehouse, *keys)
    message = paimon.error("sql", *cluster.flags, *keys, given="SELECT * FROM t")
    assert message.startswith("error: table default.t: cannot read s3://") and "403" in message
    insert = "INSERT INTO t SELECT * FROM generate_series(1, 200)"
    assert "`id`" in paimon.error("sql", *cluster.flags, given=insert)
    assert paimon.rows("SELECT * FROM t", cluster.warehouse) == [(1,)]


def test_a_wrong_url_is_named(paimon):
    assert "df://HOST:PORT" in paimon.error("sql", "--cluster=http://127.0.0.1:1", given="SELECT 1")
    assert "no scheduler answers" in paimon.error("compact", "--table=t", "--cluster=df://127.0.0.1:1")


def test_copies_and_temporary_tables_give_the_results_of_one_process(cluster):
    paimon = cluster.paimon
    cluster.add_executor()

    def script(folder):
        return f"""CREATE TEMPORARY TABLE made (id BIGINT) WITH ('connector' = 'datagen',
                'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '100');
            CREATE TABLE t AS SELECT id, id % 3 AS part FROM made;
            CREATE TEMPORARY TABLE files (id BIGINT, part BIGINT) PARTITIONED BY (part)
                WITH ('connector' = 'filesystem', 'path' = '{folder}/files', 'format' = 'csv');
            CREATE TEMPORARY TABLE shown (id BIGINT) WITH ('connector' = 'print');
            CREATE TEMPORARY TABLE gone (id BIGINT) WITH ('connector' = 'blackhole');
            INSERT INTO files SELECT * FROM t;
            INSERT INTO gone SELECT id FROM t;
            INSERT INTO shown SELECT SUM(t.id) FROM t JOIN files USING (id);
            COPY (SELECT * FROM t WHERE part = 1) TO '{folder}/one.parquet';
            SELECT COUNT(*) FROM '{folder}/one.parquet';
            COPY INTO '{folder}/all' FROM t FILE_FORMAT = (TYPE = JSON);
            COPY INTO t FROM '{folder}/all' FILE_FORMAT = (TYPE = JSON);
            SELECT COUNT(*), COUNT(DISTINCT __paimon_file_path) > 1 FROM t;"""

    for folder, flags in [("here", ["--warehouse=alone"]), ("there", cluster.flags)]:
        rows = paimon.rows(script(folder), *flags)
        assert rows[:2] + rows[-1:] == [(5050,), (34,), (200, True)]
