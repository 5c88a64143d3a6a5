"""Java reads a table from which rows were deleted by their keys alone."""

import pytest


@pytest.mark.parametrize(
    "layout",
    [
        "WITH ('bucket' = '1')",
        "WITH ('bucket' = '1', 'sequence.field' = 'v', 'file.format' = 'orc')",
        "WITH ('sequence.field' = 'v', 'deletion-vectors.enabled' = 'true', 'file.format' = 'avro')",
        "PARTITIONED BY (city)",
    ],
)
def test_java_sees_the_delete_and_the_row_that_follows(lake, layout):
    columns = "k INT PRIMARY KEY NOT ENFORCED, v INT NOT NULL, city STRING NOT NULL"
    lake.sql(f"CREATE TABLE t ({columns}) {layout}; INSERT INTO t VALUES (1, 5, 'a'), (2, 5, 'b')")
    lake.paimon.write("gone.csv", "rowkind,k\n-D,1\n-D,9\n")
    lake.paimon.run("import", f"{lake.db}.t", "gone.csv")
    assert lake.java_op("read") == [(2, 5, "b")]
    lake.sql("INSERT INTO t VALUES (1, 5, 'c')")
    assert lake.java_op("read") == [(1, 5, "c"), (2, 5, "b")]
