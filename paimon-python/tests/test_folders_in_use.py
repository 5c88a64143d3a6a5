"""A mistyped path is an error, and a folder of other files takes no table."""

import pyarrow as pa
import pytest
from paimon_lake import Catalog, PaimonError, write_paimon


def test_a_missing_warehouse_is_not_an_empty_one(tmp_path):
    catalog = Catalog(tmp_path / "warehuose")
    for read in [catalog.list_databases, catalog.list_tables, lambda: catalog.table("t")]:
        with pytest.raises(PaimonError, match="warehuose does not exist"):
            read()
    catalog.create_database("shop")
    assert catalog.list_databases() == ["default", "shop"]


def test_a_write_creates_no_table_among_other_files(tmp_path):
    (tmp_path / "report.csv").write_text("mine")
    with pytest.raises(PaimonError, match=r"already holds report\.csv"):
        write_paimon(tmp_path, pa.table({"n": [1]}))
    assert [path.name for path in tmp_path.iterdir()] == ["report.csv"]
