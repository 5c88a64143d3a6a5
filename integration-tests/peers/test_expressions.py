"""Functions, casts and operators give what real Flink gives. See `expressions.py`."""

import json
import os
import re

import pytest
from expressions import FOLDER, Comparison
from servers import SOURCES, Conversation, java


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expressions")
    warehouse = folder / "warehouse"
    engine = Conversation(java(["flink", "hadoop"], SOURCES / "Flink.java"), folder)

    def flink(sql, zone):
        engine.send(warehouse=str(warehouse), sql=sql, zone=zone)
        return engine.answer()

    comparison = Comparison(os.environ["PAIMON_TEST_COMMAND"], warehouse, flink)
    comparison.create_table(int(os.environ.get("PAIMON_TEST_SEED", "0")))
    yield comparison
    engine.stop()


@pytest.mark.parametrize("family", ["text", "json", "numbers", "time", "collections", "aggregates"])
def test_expressions_agree_with_flink(comparison, family):
    assert list(comparison.differences(FOLDER / f"{family}.txt")) == []


def test_no_name_of_flinks_is_left_to_datafusion(comparison):
    rows, _ = comparison.flink("SHOW FUNCTIONS", "UTC")
    flinks = {json.loads(row)[0].lower() for row in rows}
    page = (FOLDER.parents[2] / "docs" / "functions.md").read_text()
    undeclared = set(re.findall(r"`(\w+)`", page.split("## DataFusion's")[1]))
    assert len(flinks) > 200 and len(undeclared) > 50
    assert flinks & undeclared == set()
