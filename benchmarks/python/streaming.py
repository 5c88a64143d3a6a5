"""Streaming SQL over orders with a `lookup` changelog, beside Flink: CPU time, memory and lag."""

import random
import statistics
import time

from layers import ENGINES, IS_TINY, ROWS, Job, Lake, compare, finish, model, report, saved

ORDERS, CUSTOMERS = ROWS * 2 // 5, ROWS // 50
COMMITS = 2 if IS_TINY else 20
OFTEN = "'continuous.discovery-interval' = '200 ms'"
TABLES = f"""
    CREATE TABLE orders (id BIGINT PRIMARY KEY NOT ENFORCED, customer BIGINT NOT NULL, amount BIGINT)
    WITH ('bucket' = '2', 'changelog-producer' = 'lookup', {OFTEN});
    CREATE TABLE customers (id BIGINT PRIMARY KEY NOT ENFORCED, name STRING)
    WITH ('bucket' = '2', 'changelog-producer' = 'lookup', {OFTEN});
    CREATE TABLE wide (id BIGINT PRIMARY KEY NOT ENFORCED, customer BIGINT, name STRING, amount BIGINT)
    WITH ('bucket' = '2', {OFTEN});
    CREATE TABLE totals (customer BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT, amount BIGINT)
    WITH ('bucket' = '2');"""
TOTALS = "SELECT customer, COUNT(*) AS n, SUM(amount) AS amount FROM {} GROUP BY customer"
WIDE = (
    "SELECT o.id, o.customer, c.name, o.amount FROM orders o JOIN customers c ON o.customer = c.id"
)
CHECK = "COUNT(*), SUM(amount), SUM(amount * (customer % 7))"


def orders(ids: str, version: int, moves: bool = False) -> str:
    return saved(f"""SELECT id, (hash(id, {version * moves}) % {CUSTOMERS})::BIGINT AS customer,
        (hash({version}, id, 1) % 10000)::BIGINT AS amount FROM ({ids})""")


def shop(rows: int) -> Lake:
    lake, first = Lake(), orders(f"SELECT range AS id FROM range({rows})", 0)
    model.execute(f"""CREATE OR REPLACE TABLE orders AS FROM {first};
        CREATE OR REPLACE TABLE customers AS
        SELECT range AS id, 'customer ' || range AS name FROM range({CUSTOMERS})""")
    lake.sql(f"""{TABLES} INSERT INTO orders SELECT * FROM {first};
        INSERT INTO customers SELECT * FROM {saved("FROM customers")}""")
    return lake


def updates(moves: bool) -> str:
    """Half as many as there are orders."""
    script = ""
    for commit in range(1, COMMITS + 1):
        picked = f"(hash(range, {commit}, 2) % {ORDERS})::BIGINT"
        rows = orders(
            f"SELECT DISTINCT {picked} AS id FROM range({ORDERS // 2 // COMMITS})", commit, moves
        )
        model.execute(f"""UPDATE orders SET customer = n.customer, amount = n.amount
            FROM {rows} n WHERE orders.id = n.id""")
        script += f"INSERT INTO orders SELECT * FROM {rows};"
    return script


def cost(label: str, sink: str, query: str, moves: bool) -> None:
    fill, later, memory = {}, {}, {}
    for engine in ENGINES:
        lake = shop(ORDERS)
        with Job(engine, lake, f"INSERT INTO {sink} {query}") as job:
            job.reach(sink, CHECK, query)
            fill[engine], script = job.spent(), updates(moves)
            job.spent()
            lake.sql(script)
            job.reach(sink, CHECK, query)
            later[engine], memory[engine] = job.spent(), job.megabytes()
    compare(f"{label}: CPU seconds of the first fill", fill, 0.1)
    compare(f"{label}: CPU seconds of the updates", later, 0.1)
    compare(f"{label}: peak MB", memory, 0.2)


def lag(engine: str) -> float:
    """The median from a commit of one order to its total, through the join."""
    lake, lags, pause = shop(ORDERS // 20), [], random.Random(1)
    inserts = f"INSERT INTO wide {WIDE}; INSERT INTO totals {TOTALS.format('wide')}"
    with Job(engine, lake, inserts) as job:
        job.reach("totals", CHECK, TOTALS.format("orders"))
        for amount in range(10**9, 10**9 * (COMMITS + 1), 10**9):
            time.sleep(0 if IS_TINY else pause.random())
            lake.sql(f"INSERT INTO orders VALUES (0, 0, {amount})")
            start, has = (
                time.monotonic(),
                f"SELECT 1 FROM totals WHERE customer = 0 AND amount >= {amount}",
            )
            lags.append(job.wait("totals", lambda: bool(lake.sql(has))) - start)  # noqa: B023
    return statistics.median(lags) * 1000


def long_run() -> None:
    """One process passes single rows on and sums them, while they are committed one by one."""
    lake, step, sizes = Lake(), max(ROWS // 1667, 2), []
    lake.sql("""CREATE TABLE t (n BIGINT) WITH ('continuous.discovery-interval' = '10 ms',
        'snapshot.num-retained.max' = '100'); CREATE TABLE copy LIKE t;
        CREATE TABLE sums (k BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT)
        WITH ('bucket' = '1', 'snapshot.num-retained.max' = '100')""")
    inserts = """INSERT INTO copy SELECT * FROM t;
        INSERT INTO sums SELECT n % 10, SUM(n) FROM t GROUP BY n % 10"""
    with Job("ours", lake, inserts) as job:
        for part in range(2 if IS_TINY else 10):
            for first in range(part * step, (part + 1) * step, 1000):
                last = min(first + 1000, (part + 1) * step)
                lake.sql("".join(f"INSERT INTO t VALUES ({n});" for n in range(first, last)))
            for sink in ["copy", "sums"]:
                job.reach(sink, "SUM(n)", f"SELECT range AS n FROM range({(part + 1) * step})")
            sizes.append(job.megabytes("VmRSS"))
    report(f"MB after {step} commits", sizes[0])
    report(f"MB after {step * len(sizes)} commits", sizes[-1], sizes[0] * 1.25)


def main() -> None:
    cost("GROUP BY", "totals", TOTALS.format("orders"), moves=True)
    # If orders changed their customers, Flink could write an old row after the new one.
    cost("Join", "wide", WIDE, moves=False)
    compare("Milliseconds to the second layer", {engine: lag(engine) for engine in ENGINES}, 0.5)
    long_run()
    finish()


if __name__ == "__main__":
    main()
