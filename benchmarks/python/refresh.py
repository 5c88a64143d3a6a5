"""Refreshes of materialized tables over trips and their stations, beside their first fills."""

import statistics
import subprocess
import time
from itertools import pairwise

from layers import IS_TINY, ROWS, Lake, finish, model, report, saved

JOIN = "FROM trips t JOIN stations s ON t.station = s.id"
# Each with totals that check it.
QUERIES = {
    "sums": (
        "SELECT station, COUNT(*) AS n, SUM(cents) AS c FROM trips GROUP BY station",
        "SUM(n)",
    ),
    "join": (f"SELECT t.id, s.region, t.cents AS c {JOIN}", "SUM(LENGTH(region))"),
    "join and MAX": (
        f"SELECT s.region, COUNT(*), SUM(t.cents) AS c, MAX(t.cents) AS m {JOIN} GROUP BY s.region",
        "SUM(m)",
    ),
}
FRESH = "FRESHNESS = INTERVAL '1' SECOND"
CHANGED = max(ROWS // 5000, 1)
REFRESHES = 1 if IS_TINY else 5


class Trips(Lake):
    def __init__(self, rows: int, options: str) -> None:
        super().__init__()
        self.rows, self.changes = rows, 0
        model.execute(f"""
            CREATE OR REPLACE TABLE stations AS
            SELECT range::INT AS id, 'region ' || range % 20 AS region FROM range(1000);
            CREATE OR REPLACE TABLE trips AS SELECT range AS id, (hash(range) % 1000)::INT AS station,
                (hash(range, 1) % 1000000)::INT AS cents FROM range({rows})""")
        self.sql(f"""
            CREATE TABLE stations (id INT PRIMARY KEY NOT ENFORCED, region STRING);
            CREATE TABLE trips (id BIGINT PRIMARY KEY NOT ENFORCED, station INT, cents INT)
            WITH ('bucket' = '4'{options}); INSERT INTO stations SELECT * FROM {saved("FROM stations")};
            INSERT INTO trips SELECT * FROM {saved("FROM trips")};
            CALL sys.compact(`table` => 'default.trips')""")

    def change(self, count: int, are_recent: bool = False) -> str:
        """A statement that updates trips from all over the table, or among the last 50,000."""
        self.changes += 1
        among = min(self.rows, 50 * CHANGED) if are_recent else self.rows
        picked = f"{self.rows - 1} - (hash(range, {self.changes}) % {among})::BIGINT"
        picked = "range" if count == self.rows else picked
        rows = saved(f"""SELECT id, (hash(id, {self.changes}) % 1000)::INT AS station,
            (hash({self.changes}, id) % 1000000)::INT AS cents
            FROM (SELECT DISTINCT {picked} AS id FROM range({count}))""")
        model.execute(
            f"UPDATE trips SET station = n.station, cents = n.cents FROM {rows} n WHERE trips.id = n.id"
        )
        return f"INSERT INTO trips SELECT * FROM {rows}"

    def timed(self, statements: list[str]) -> list[float]:
        """The seconds of each in one process, from the end of the output before its own."""
        marked = "".join(
            f"{statement}; SELECT 'is done';" for statement in ["SELECT 1", *statements]
        )
        with subprocess.Popen(self.command("sql", "-c", marked), stdout=subprocess.PIPE) as process:
            ends = [time.perf_counter() for line in process.stdout or [] if b"| is done " in line]
        if process.returncode:
            raise RuntimeError(f"{statements} failed")
        return [end - start for start, end in pairwise(ends)]

    def alone(self, statement: str) -> float:
        start = time.perf_counter()
        self.sql(statement)
        return time.perf_counter() - start

    def create(self, name: str) -> float:
        self.sql("DROP MATERIALIZED TABLE IF EXISTS m")
        return self.alone(f"CREATE MATERIALIZED TABLE m {FRESH} AS {QUERIES[name][0]}")

    def verify(self, name: str) -> None:
        query, totals = QUERIES[name]
        totals = f"SELECT COUNT(*), SUM(c), {totals}"
        self.check(f"{totals} FROM m", f"{totals} FROM ({query})")


def refresh(table: str = "m") -> str:
    return f"ALTER MATERIALIZED TABLE {table} REFRESH"


def small_changes(lake: Trips, name: str, are_recent: bool) -> tuple[float, float, float]:
    """The first fill, a refresh in a running process, and one in a new process."""
    fill = lake.create(name)
    script = [it for _ in range(REFRESHES) for it in (lake.change(CHANGED, are_recent), refresh())]
    running, new = lake.timed(script)[1::2], []
    for _ in range(min(REFRESHES, 3)):
        lake.sql(lake.change(CHANGED, are_recent))
        new.append(lake.alone(refresh()))
    lake.verify(name)
    return fill, statistics.median(running), statistics.median(new)


def large_changes(lake: Trips, name: str) -> None:
    lake.create(name)
    key = f"(PRIMARY KEY ({'id' if name == 'join' else 'region'}) NOT ENFORCED)"
    lake.sql(f"""DROP MATERIALIZED TABLE IF EXISTS whole; CREATE MATERIALIZED TABLE whole {key}
        WITH ('bucket' = '1') {FRESH} REFRESH_MODE = FULL AS {QUERIES[name][0]}""")
    for percent in [100] if IS_TINY else [0.2, 0.9, 3, 20, 100]:
        lake.sql(lake.change(int(lake.rows * percent / 100)))
        ratio = lake.alone(refresh()) / lake.alone(refresh("whole"))
        report(f"{name}: a refresh after {percent}% changed, in full refreshes", ratio, 1.25)
    lake.verify(name)


def main() -> None:
    lookup = ", 'changelog-producer' = 'lookup'"
    cases = [("any keys", "", False), ("recent keys", "", True), ("a changelog", lookup, False)]
    for case, options, are_recent in cases[: 1 if IS_TINY else None]:
        lake, times = Trips(ROWS, options), {}
        for name in ["join"] if IS_TINY else QUERIES:
            fill, times[name], new = small_changes(lake, name, are_recent)
            report(f"{name}, {case}: the first fill in ms", fill * 1000)
            report(
                f"{name}, {case}: a refresh in a running process, in fills",
                times[name] / fill,
                0.05,
            )
            report(f"{name}, {case}: a refresh in a new process, in fills", new / fill, 0.1)
        for name in ["join and MAX", "join"][IS_TINY:] if case == "any keys" else []:
            large_changes(lake, name)
        lake = Trips(10 * ROWS, options)
        for name in ["sums", "join"][IS_TINY:]:
            ratio = small_changes(lake, name, are_recent)[1] / times[name]
            report(
                f"{name}, {case}: that refresh at ten times the rows, in times its own", ratio, 2
            )
    finish()


if __name__ == "__main__":
    main()
