"""The manual's example: pgbench, `paimon sync`, a join, a total, and DuckDB."""

import subprocess

from command_support import COMMAND, ROOT
from paimon_lake import duckdb_connect


def test_pgbenchs_balances_reach_duckdb(shop):
    def pgbench(*arguments):
        run = shop.session("pgbench", *arguments)
        errors = run.communicate(timeout=600)[1]
        assert run.returncode == 0, errors

    pgbench("--initialize")
    shop.run("DELETE FROM pgbench_accounts WHERE aid % 20 > 0")
    job, lake = shop.job(), ["--warehouse", shop.warehouse]
    job.database = "bank"
    job.once()
    subprocess.run([COMMAND, "sql", *lake, "-f", ROOT / "examples/bank.sql"], check=True)
    duckdb = duckdb_connect()
    duckdb.execute(f"ATTACH '{shop.warehouse}' AS lake (TYPE paimon)")
    totals = "SELECT bid, accounts, balance FROM lake.bank.branch_totals"
    watch = subprocess.Popen([COMMAND, "refresh", "--watch", *lake], stdout=subprocess.PIPE, text=True)
    try:
        with job:
            pgbench("--transactions=500", "--no-vacuum")
            found = shop.run("SELECT bid, count(*), sum(abalance) FROM pgbench_accounts GROUP BY bid")
            expected = [tuple(map(int, found.split("|")))]
            assert expected[0][2] != 0
            job.wait_for(lambda: duckdb.sql(totals).fetchall() == expected)
    finally:
        watch.terminate()
    assert "in full" not in watch.communicate()[0]
