"""`paimon compact`, `paimon info`, and what all subcommands share."""

import signal

import pytest
from command_support import wait_for

TABLE = """CREATE TABLE t (dt STRING, hh STRING, id INT, v INT, PRIMARY KEY (dt, hh, id) NOT ENFORCED)
    PARTITIONED BY (dt, hh) WITH ('bucket' = '1', 'write-only' = 'true');"""
FILES = "SELECT COUNT(*) FROM t$files GROUP BY `partition` ORDER BY `partition`"


def upserts(count):
    row = "('20260101', '{}', 1, {})".format
    return "".join(f"INSERT INTO t VALUES {row('08', n)}, {row('09', n)};" for n in range(count))


def test_compact_takes_the_flags_of_flinks_action(paimon):
    paimon.rows(TABLE + upserts(3))
    where = ["--warehouse", "warehouse", "--database", "default", "--table", "t"]
    paimon.run("compact", *where, "--partition", "dt=20260101,hh=08")
    assert paimon.rows(FILES) == [(1,), (3,)]
    paimon.run("compact", *where, "--table_conf", "file.compression=snappy")
    assert paimon.rows(FILES) == [(1,), (1,)]
    assert paimon.rows("SELECT v FROM t") == [(2,), (2,)]
    assert "Nothing to compact" in paimon.run("compact", *where)
    assert "where" in paimon.error("compact", *where, "--where", "dt > 1")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_dedicated_compactor_keeps_up_and_stops_on_a_signal(paimon, stop):
    paimon.rows(TABLE)
    often = "continuous.discovery-interval=50ms"
    compactor = paimon.start("compact", "--table", "t", "--watch", "--table_conf", often)
    paimon.rows(upserts(12))
    wait_for(lambda: max(paimon.rows(FILES)) <= (5,))
    compactor.send_signal(stop)
    assert compactor.wait(60) == 0
    assert paimon.rows("SELECT v FROM t") == [(11,), (11,)]


def test_info_gives_advice_that_mends_the_table(paimon):
    paimon.rows(TABLE + upserts(7))
    shown = paimon.run("info", "default.t")
    assert all(word in shown for word in ["14 records", "primary key", "L0  █", "APPEND"]), shown
    assert "Behind on compaction: 2 buckets" in shown
    paimon.run("compact", "--table", "t")
    assert paimon.run("info", "default.t").endswith("Advice\n  None.\n")

    tiny = ["--min-bucket-size", "100b", "--max-bucket-size", "500b"]
    advice = paimon.run("info", "default.t", *tiny).split("Too large")[1]
    paimon.rows(advice.splitlines()[1])
    assert "bucket" in paimon.run("info", "default.t")


def test_info_sees_too_many_buckets(paimon):
    paimon.rows(
        "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED) WITH ('bucket' = '8');"
        "INSERT INTO t VALUES (1), (2), (3), (4), (5), (6)"
    )
    advice = paimon.run("info", "default.t").split("Too small")[1]
    paimon.rows(advice.splitlines()[1])
    assert paimon.rows("SELECT bucket, record_count FROM t$files") == [(0, 6)]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--catalog_conf", "s3.secret-key=hunter2hunter2", "--catalog_conf", "nonsense=1"],
        ["--catalog_conf", "s3.secret-key", "hunter2hunter2"],
        ["--warehouse", "ftp://me:hunter2hunter2@127.0.0.1/w"],
    ],
)
def test_a_secret_is_in_no_error(paimon, arguments):
    process = paimon.start("info", "default.t", *arguments)
    output, errors = process.communicate()
    assert process.returncode != 0
    assert errors
    assert "hunter2" not in output + errors


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions_know_the_subcommands(paimon, shell):
    assert "commit-interval" in paimon.run("completions", shell)


@pytest.mark.parametrize("arguments", [["info", "default.t"], ["tail", "default.t"]])
def test_a_closed_pipe_ends_a_command_quietly(paimon, arguments):
    paimon.rows(TABLE + upserts(1))
    process = paimon.start(*arguments)
    process.stdout.close()
    assert (process.wait(60), process.stderr.read()) == (0, "")
