"""Measures `paimon sync` beside Flink SQL with Flink CDC.

Prints a line of JSON for each figure: its label, its value, and the most that it may be.
"""

from __future__ import annotations

import argparse
import json
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from sync_jobs import Cost, Flink, Job, Ours
from sync_sources import COLUMNS, MySql, Postgres, Source

TRANSACTION_ROWS = 100
TRANSACTIONS_A_SECOND = 500
OFTEN = ["--commit-interval", "100ms"]
PARTS = ["speed", "memory", "tables"]


class Bench:
    def __init__(self, source: Source, folder: Path, rows: int) -> None:
        self.source, self.rows, self.folder = source, rows, folder
        self.ours, self.peer = Ours(source, folder / "ours"), Flink(source, folder / "peer")
        # How long a steady stream lasts.
        self.seconds = min(20, max(0.4, rows / 50_000))
        source.load(rows)

    def report(self, label: str, value: float, at_most: float | None = None) -> None:
        print(json.dumps([f"{self.source.title}, {label}", value, at_most]), flush=True)

    def compare(self, label: str, ours: float, peers: float | None, percent: float | None = None) -> None:
        self.report(label, ours)
        if peers is not None:
            self.report(f"{label}: Flink's", peers)
            self.report(f"{label}: per cent of Flink's", 100 * ours / peers, percent)

    def compare_costs(self, step: str, ours: Cost, peers: Cost | None, percent: float) -> None:
        self.compare(f"{step}, CPU seconds", ours.cpu_seconds, peers.cpu_seconds if peers else None, percent)
        self.compare(f"{step}, seconds", ours.seconds, peers.seconds if peers else None)
        self.compare(f"{step}, peak MB", ours.megabytes, peers.megabytes if peers else None, 20)

    def update_all(self) -> None:
        """In small transactions, in random order but for the first account, which comes last."""
        starts = list(range(TRANSACTION_ROWS, self.rows, TRANSACTION_ROWS))
        random.Random(1).shuffle(starts)
        update = "UPDATE accounts SET abalance = abalance + 1 + aid % 7 WHERE aid BETWEEN {} AND {};\n"
        self.source.sql("".join(update.format(start, start + TRANSACTION_ROWS - 1) for start in [*starts, 0]))

    def speed(self, with_peer: bool) -> None:
        ours, peer, copied, caught_up, lags = self.ours, self.peer, None, None, None
        if with_peer:
            peer.start()
            self.report("Flink's start, which no other figure counts, CPU seconds", peer.cpu_seconds())
            copied = peer.cost_until(lambda: peer.newest().get("totalRecordCount", 0) >= self.rows)
            peer.check()
        self.compare_costs("first copy", ours.once(), copied, 5)
        ours.check()

        self.source.keep_log()
        self.update_all()
        floor, backlog = self.source.time_to_receive(), ours.once()
        ours.check()
        if with_peer:
            has_last = cache(lambda _: peer.query("SELECT abalance FROM shop.accounts WHERE aid = 0") == ["1"])
            caught_up = peer.cost_until(lambda: has_last(peer.newest()["id"]))
            peer.check()
        self.compare_costs("backlog", backlog, caught_up, 10)
        if floor:
            self.report("backlog, seconds of pg_recvlogical", floor)
            self.report("backlog, times pg_recvlogical's", backlog.seconds / floor, 1.25)

        if with_peer:
            peer.send(signal.SIGCONT)
            lags = self.lags(peer)
            peer.end()
            ours.once()
        ours.start(*OFTEN)
        own = self.lags(ours)
        for name, share, percent in [("median", 0.5, None), ("99th percentile", 0.99, 25)]:
            index = int(len(own) * share)
            self.compare(f"lag in ms, {name}", own[index] * 1000, lags[index] * 1000 if lags else None, percent)
        ours.end()

    def lags(self, job: Job) -> list[float]:
        """From each insert at the source until the snapshot that has it is there; in order of size."""
        first, count = int(self.source.sql("SELECT MAX(aid) FROM accounts;")[0]) + 1, 1
        arrivals: list[float] = []
        seen = job.newest()["id"]

        def have_arrived() -> bool:
            nonlocal seen
            while (file := job.snapshot_file(seen + 1)).exists():
                now, snapshot, seen = time.time(), json.loads(file.read_text()), seen + 1
                arrivals.extend([now] * snapshot["deltaRecordCount"] * (snapshot["commitKind"] == "APPEND"))
            return len(arrivals) >= count

        insert = f"INSERT INTO accounts VALUES ({{}}, 0, 0, {self.source.now});\n"
        # The first row may be part of the job's start. The second shows that it is ready.
        for count in (1, 2):
            self.source.sql(insert.format(first + count - 1))
            job.wait_until(have_arrived)
        count += int(self.seconds * TRANSACTIONS_A_SECOND)
        with ThreadPoolExecutor() as pool:
            writing = pool.submit(self.stream, [insert.format(first + n) for n in range(2, count)], TRANSACTIONS_A_SECOND)
            job.wait_until(lambda: have_arrived() or (writing.done() and writing.result()), pause=0.002)
        job.check()
        times = self.source.sql(f"SELECT filler FROM accounts WHERE aid > {first + 1} ORDER BY aid;")
        return sorted(arrived - float(made) for arrived, made in zip(arrivals[2:], times, strict=True))

    def stream(self, statements: list[str], a_second: float) -> None:
        began = time.monotonic()
        with self.source.session() as client:
            for index, statement in enumerate(statements):
                time.sleep(max(0, began + index / a_second - time.monotonic()))
                print(statement, file=client.stdin, flush=True)
        assert client.returncode == 0

    def memory(self) -> None:
        def backlog(times: int) -> None:
            for _ in range(times):
                self.update_all()

        def transaction(times: int) -> None:
            self.source.sql(f"BEGIN; {'UPDATE accounts SET abalance = abalance + 1;' * times} COMMIT;")

        self.ours.once()
        for name, change in [("a backlog", backlog), ("one transaction", transaction)]:
            peaks = []
            for times in (1, 10):
                change(times)
                peaks.append(self.ours.once().megabytes)
                self.ours.check()
                self.report(f"{name} of {times * self.rows} updates, peak MB", peaks[-1])
            self.report(f"{name} of ten times the size, times the peak", peaks[1] / peaks[0], 1.25)

    def tables(self) -> None:
        names = [f"t{number}" for number in range(min(500, max(10, self.rows // 2000)))]
        self.source.sql("".join(f"CREATE TABLE {it} ({COLUMNS}); INSERT INTO {it} VALUES (0, 0, 0, '');" for it in names))
        change = "".join(f"UPDATE {name} SET abalance = abalance + 1;" for name in names[:5])
        costs = []
        for count, pattern in [(5, "t[0-4]"), (len(names), "t.*")]:
            self.ours = job = Ours(self.source, self.folder / f"tables{count}")
            job.once("--including_tables", pattern)
            job.start("--including_tables", pattern, *OFTEN)
            costs.append(self.cost_of_a_round(job, f"BEGIN; {change} COMMIT;"))
            job.end()
            job.check("t4")
            self.report(f"5 of {count} tables change, CPU ms a round", costs[-1] * 1000)
        self.report(f"5 of {len(names)} tables change, times the cost of 5 alone", costs[1] / max(costs[0], 1e-9), 1.25)

    def cost_of_a_round(self, job: Job, change: str) -> float:
        def catch_up() -> None:
            query = "SELECT abalance FROM {}t4;"
            job.wait_until(lambda: job.query(query.format("shop.")) == self.source.sql(query.format("")), pause=0.2)

        def rounds() -> int:
            return int(job.query("SELECT COUNT(*) FROM shop.`t0$snapshots` WHERE commit_kind = 'APPEND'")[0])

        self.source.sql(change)
        catch_up()
        before, spent = rounds(), job.cpu_seconds()
        self.stream([change] * int(self.seconds * 10), a_second=20)
        catch_up()
        return (job.cpu_seconds() - spent) / (rounds() - before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["postgres", "mysql"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    given = parser.parse_args()
    folder = given.folder.resolve()
    (folder / "server").mkdir()
    # Flink CDC cannot follow MySQL 8.4.
    release = "mysql" if given.no_peer else "mysql-8.3"
    source = Postgres(folder / "server") if given.source == "postgres" else MySql(folder / "server", release)
    bench = None
    try:
        bench = Bench(source, folder, given.rows)
        if "speed" in given.parts:
            bench.speed(with_peer=not given.no_peer)
        if "memory" in given.parts:
            bench.memory()
        if "tables" in given.parts:
            bench.tables()
    finally:
        for job in (bench.ours, bench.peer) if bench else ():
            job.end()
        source.server.stop()


if __name__ == "__main__":
    main()
