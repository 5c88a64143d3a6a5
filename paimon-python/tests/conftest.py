"""Tables that several test files start from."""

from pathlib import Path

import polars as pl
import pytest
from paimon_lake import Table, write_paimon


@pytest.fixture
def path(tmp_path: Path) -> Path:
    """Where no table is yet."""
    return tmp_path / "orders"


@pytest.fixture
def orders(path: Path) -> Table:
    """Snapshot 1 has (1, open, 10) and (2, open, 20); 2 upserts (2, paid, 25) and (3, open, 30)."""
    first = pl.DataFrame({"id": [1, 2], "status": ["open", "open"], "amount": [10, 20]})
    write_paimon(path, first, primary_key=["id"], options={"bucket": 2})
    write_paimon(path, pl.DataFrame({"id": [2, 3], "status": ["paid", "open"], "amount": [25, 30]}))
    return Table(path)
