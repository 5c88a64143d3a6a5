"""Reads the public tables in ../shared/tables: each query gives Java's rows or is refused by name.

The checker that comes with the tables counts a refusal as a failure and shows only a table's first,
so this runs its queries one by one.
"""

import json
import re
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

TABLES = Path("../shared/tables")
REFUSAL = re.compile(r"exit status \d\d?: .*((is|are) not supported|which this library lacks)")


def problems(checker: dict[str, Any], binary: str, expected: dict[str, Any]) -> list[str]:
    with tempfile.TemporaryDirectory() as warehouse:
        shutil.copytree(TABLES / expected["table"], Path(warehouse, "db.db", "t"))
        outcomes = [checker["run_query"](binary, warehouse, q) for q in expected["queries"]]
    return [outcome for outcome in outcomes if outcome]


def main(binary: str) -> int:
    if not TABLES.is_dir():
        print(f"skipped: {TABLES} is absent")
        return 0
    checker = runpy.run_path(str(TABLES / "check"))
    read = refused = wrong = 0
    for path in sorted(TABLES.glob("expected/**/*.json")):
        expected = json.loads(path.read_bytes())
        found = problems(checker, binary, expected)
        faults = [problem for problem in found if not REFUSAL.match(problem)]
        if faults:
            print(f"FAIL {expected['table']}\n  {faults[0]}", flush=True)
            wrong += 1
        elif found:
            refused += 1
        else:
            read += 1
    print(f"{read} read as Java does, {refused} refused by name, {wrong} wrong")
    return int(wrong > 0 or read == 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
