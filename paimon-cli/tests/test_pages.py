"""Runs the SQL and shell examples of the manual and of `--help`.

The examples in Python, in Rust and in DuckDB's SQL are run beside those products' tests.
"""

import os
import re
import shutil
import subprocess
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_support import ROOT, wait_for

ORDERS = """CREATE TABLE orders (id BIGINT, customer STRING, amount DECIMAL(10, 2), dt STRING,
    PRIMARY KEY (dt, id) NOT ENFORCED) PARTITIONED BY (dt) WITH ('bucket' = '4');"""
COMMITS = "".join(f"INSERT INTO orders VALUES ({n}, 'Ada', 1, '2026-01-01');" for n in range(5))
IN_SHOP = "CREATE DATABASE shop; USE shop;"
TAGS = "CALL sys.create_tag('default.orders', 'monday', 2);"
TAGS += "CALL sys.create_tag('default.orders', 'friday', 4);"
# What each page takes for granted. A list gives each block a warehouse of its own.
GIVEN = {
    "history.md": [ORDERS + COMMITS + tags for tags in [TAGS, TAGS, "", TAGS, TAGS]],
    "tables.md": ORDERS + COMMITS + "CREATE TABLE events (city STRING, ts TIMESTAMP(3));",
    "clean-up.md": IN_SHOP + ORDERS + COMMITS,
    "system-tables.md": ORDERS + COMMITS,
    "streaming.md": IN_SHOP
    + """CREATE TABLE orders (id INT PRIMARY KEY NOT ENFORCED, amount INT)
        WITH ('changelog-producer' = 'lookup');
        INSERT INTO orders VALUES (1, 10); INSERT INTO orders VALUES (1, 12);""",
}
# These set the tests up, or are what `cargo xtask installs` and `test_cluster.py` do.
NOT_HERE = ("cargo xtask", "cargo install", "pip install", "echo '{", "duckdb ", "paimon cluster", "pgbench")


def blocks(page):
    found = re.findall(
        r"^```(sql|sh|console)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
    )
    return [(kind, text) for kind, text in found if not text.startswith(NOT_HERE)]


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [page for page in PAGES if blocks(page) and page.name not in ("duckdb.md", "sync.md")]


def shell(paimon, command):
    done = subprocess.run(
        ["bash", "-ec", command.replace("cargo run -p paimon-cli --", "paimon")],
        cwd=paimon.folder,
        env=paimon.environment,
        capture_output=True,
        text=True,
        check=False,
        timeout=600,
    )
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout


@pytest.fixture
def paimon(paimon):
    shutil.copytree(ROOT / "examples", paimon.folder, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", paimon.folder / "examples")
    return paimon


def on_the_test_server(sql):
    server = {
        "http://127.0.0.1:9000": os.environ["PAIMON_TEST_S3_ENDPOINT"],
        "s3://bucket/": f"s3://{os.environ['PAIMON_TEST_S3_BUCKET']}/{uuid.uuid4()}/",
        "access-key' = '...": f"access-key' = '{os.environ['PAIMON_TEST_S3_ACCESS_KEY']}",
        "secret-key' = '...": f"secret-key' = '{os.environ['PAIMON_TEST_S3_SECRET_KEY']}",
    }
    for shown, real in server.items():
        sql = sql.replace(shown, real)
    return sql


def run_sql(paimon, sql):
    in_shop = "USE shop;" if (paimon.folder / "warehouse/shop.db").exists() else ""
    if "'streaming'" in sql:
        job = paimon.start("sql", "-c", in_shop + sql)
        sinks = re.findall(r"INSERT INTO (\w+)", sql)
        wait_for(lambda: all(map(paimon.snapshots, sinks)) or job.poll() is not None)
        job.terminate()
        assert job.wait(60) == 0, job.stderr.read()
    elif "CREATE CATALOG" in sql:
        use = "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED); INSERT INTO t VALUES (1), (1);"
        assert paimon.rows(on_the_test_server(sql) + use + "SELECT * FROM t") == [(1,)]
    else:
        # The tables here are younger than any time that a page can name.
        sql = sql.replace("2026-01-01 08:00:00", "2999-01-01 08:00:00")
        sql = sql.replace("timestamp('default.orders', 1767", "timestamp('default.orders', 9767")
        paimon.run("sql", given=in_shop + sql)


def give_watermarks(paimon):
    """As Flink would have."""
    for path in paimon.folder.glob("warehouse/*.db/*/snapshot/snapshot-*"):
        path.write_text(path.read_text().replace("{", '{"watermark": 1767254400000,', 1))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(paimon, page):
    given = GIVEN.get(page.name, "")
    if isinstance(given, str):
        paimon.rows(given)
    for index, (kind, text) in enumerate(blocks(page)):
        if isinstance(given, list):
            shutil.rmtree(paimon.folder / "warehouse", ignore_errors=True)
            paimon.rows(given[index])
            give_watermarks(paimon)
        if kind == "sql":
            run_sql(paimon, text)
        elif kind == "sh":
            shell(paimon, text)
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
            pattern = re.escape(shown).replace(re.escape("..."), ".*")
            printed = shell(paimon, command)
            assert re.fullmatch(pattern, printed, re.DOTALL), printed


def test_the_examples_of_help_run(paimon):
    pq.write_table(pa.table({"id": [1], "name": ["Ada"]}), paimon.folder / "names.parquet")
    paimon.write("daily.sql", "CREATE DATABASE shop")
    subcommands = "help sql import ingest compact refresh info check completions tail"
    for subcommand in subcommands.split():
        if subcommand == "refresh":
            paimon.rows(
                "CREATE MATERIALIZED TABLE shop.daily_totals FRESHNESS = INTERVAL '1' DAY AS SELECT 1 AS n"
            )
        shown = paimon.run(subcommand) if subcommand == "help" else paimon.run(subcommand, "--help")
        examples = re.findall(r"^  (paimon .*)", shown.split("Examples:")[1], re.MULTILINE)
        assert examples
        for example in examples:
            once = example.replace(" --watch", "")
            is_endless = subcommand == "tail" and "--no-follow" not in example
            shell(paimon, once + " --no-follow" * is_endless)
