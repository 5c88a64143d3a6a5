"""usage: engines.py PAIMON_BINARY ENGINE[,ENGINE] [FILTER]

Plays the SQL cases with real Flink and Spark, in both directions: one side changes the tables, and
the other must give the recorded answers.
"""

from __future__ import annotations

import json
import runpy
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from servers import SOURCES, Conversation, java

HERE = Path(__file__).parent
RUNNER = runpy.run_path(str(HERE.parent / "sql" / "run"))
CASES = {"flink": HERE.parent / "sql", "spark": HERE / "spark"}


class Players:
    """The command and one engine, over one warehouse."""

    def __init__(self, binary: str, engine: str, folder: Path) -> None:
        self.binary, self.warehouse = binary, folder / "warehouse"
        source = SOURCES / f"{engine.title()}.java"
        self.engine = Conversation(java([engine, "hadoop"], source, self.warehouse), folder)

    def clear(self) -> None:
        shutil.rmtree(self.warehouse, ignore_errors=True)
        (self.warehouse / "default.db").mkdir(parents=True)

    def natively(self, sql: str, expected: list[str]) -> str | None:
        problem: str | None = RUNNER["check"](self.binary, str(self.warehouse), sql, expected)
        return problem

    def in_engine(self, sql: str, expected: list[str]) -> str | None:
        self.engine.send(warehouse=str(self.warehouse), sql=sql.rstrip().removesuffix(";"))
        try:
            rows, _ = self.engine.answer()
        except RuntimeError as error:
            return None if expected == ["error"] else str(error)
        text = "\n".join(map(as_object, rows))
        if not expected or RUNNER["rows_match"](expected, text, RUNNER["is_ordered"](sql)):
            return None
        return f"expected {expected}, got {rows}"

    def play(self, case: Path, engine_writes: bool) -> Iterator[str]:
        self.clear()
        for line, sql, expected in RUNNER["parse"](case):
            is_query = expected not in ([], ["error"])
            player = self.in_engine if is_query != engine_writes else self.natively
            if problem := player(sql, expected):
                yield f"{case.name}:{line}\n{sql}\n{problem}"
                return

    def follow(self) -> Iterator[str]:
        """A Flink streaming job must get each change as it is committed."""
        self.clear()
        steps = [
            (
                """CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v STRING) WITH ('bucket' = '1',
                'changelog-producer' = 'lookup', 'continuous.discovery-interval' = '200 ms');
                INSERT INTO t VALUES (1, 'a')""",
                [["+I", 1, "a"]],
            ),
            ("INSERT INTO t VALUES (1, 'b')", [["-U", 1, "a"], ["+U", 1, "b"]]),
            ("DELETE FROM t WHERE k = 1", [["-D", 1, "b"]]),
        ]
        for step, (sql, changes) in enumerate(steps):
            if problem := self.natively(sql, []):
                yield problem
            if step == 0:
                self.engine.send(warehouse=str(self.warehouse), sql="SELECT * FROM t", follow=4)
            if (found := [json.loads(self.engine.receive()) for _ in changes]) != changes:
                yield f"after {sql}: expected {changes}, got {found}"
        self.engine.answer()


def as_object(row: str) -> str:
    """A JSON array as an object, with each value's text untouched so that no digit is lost."""
    members: list[str] = []
    rest = row.strip()[1:-1]
    while rest := rest.lstrip(", "):
        _, end = json.JSONDecoder().raw_decode(rest)
        members.append(f'"{len(members)}": {rest[:end]}')
        rest = rest[end:]
    return f"{{{', '.join(members)}}}"


def main(binary: str, engines: str, only: str = "") -> int:
    passed = failed = 0
    for engine in engines.split(","):
        with tempfile.TemporaryDirectory() as folder:
            players = Players(binary, engine, Path(folder))
            runs = {
                f"{case.stem}, written {'by ' + engine if engine_writes else 'here'}": players.play(
                    case, engine_writes
                )
                for case in sorted(CASES[engine].glob("*.sql"))
                if only in case.name
                for engine_writes in (True, False)
            }
            if engine == "flink":
                runs["a streaming job"] = players.follow()
            try:
                for name, run in runs.items():
                    problems = list(run)
                    print("FAIL" if problems else "ok  ", engine, name, *problems, flush=True)
                    passed, failed = passed + (not problems), failed + bool(problems)
            finally:
                players.engine.stop()
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    if len(sys.argv) < 3 or not set(sys.argv[2].split(",")) <= CASES.keys():
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
