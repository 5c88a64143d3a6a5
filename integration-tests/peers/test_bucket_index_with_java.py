"""Java and this project extend each other's dynamic-bucket index, and no key lands twice.

A key that a writer fails to find goes to the first bucket with room. So the tests fill buckets, and
then write their keys again.
"""

import random
import shutil

import pyarrow as pa
import pytest
from paimon_lake import Table, write_paimon
from soundness import assert_sound, folder_of
from test_released import RELEASE, ROWS

COLUMNS = ["id", "region", "total", "note"]


class Turns:
    """Writers of the table `orders`, and the rows that it must hold."""

    def __init__(self, lake, rows=()):
        self.lake, self.random = lake, random.Random(18)
        self.rows = {row[0]: row for row in rows}
        self.table = Table(folder_of(lake, "orders"))

    @classmethod
    def create(cls, lake, bucket_keys, options=""):
        lake.sql(
            f"""CREATE TABLE orders (id INT, region STRING, total INT, note STRING,
            PRIMARY KEY (region, id) NOT ENFORCED) PARTITIONED BY (region)
            WITH ('dynamic-bucket.target-row-num' = '{bucket_keys}'{options})"""
        )
        return cls(lake)

    def write(self, writer, ids):
        rows = [(key, "eu", self.random.randrange(10**6), writer) for key in ids]
        self.rows |= {row[0]: row for row in rows}
        match writer:
            case "Java":
                self.lake.java_op("write", "orders", rows=rows)
            case "this process":
                write_paimon(self.table, pa.table(list(zip(*rows, strict=True)), names=COLUMNS))
            case "a new process":
                self.lake.sql(f"INSERT INTO orders VALUES {', '.join(map(str, rows))}")

    def upsert(self, writer, old, new):
        first = max(self.rows, default=0) + 1
        ids = [*self.random.sample(sorted(self.rows), old), *range(first, first + new)]
        self.write(writer, self.random.sample(ids, len(ids)))

    def go_back_and_forth(self):
        for ours in ["a new process", "this process"] * 2:
            for writer in [ours, "Java"]:
                self.upsert(writer, old=40, new=35)
            self.check()

    def check(self):
        assert_sound(self.lake, self.rows.values(), "orders")

    def bucket_sizes(self):
        indexes = self.table.system_table("table_indexes").to_arrow().to_pylist()
        hashes = [index for index in indexes if index["index_type"] == "HASH"]
        return [index["row_count"] for index in sorted(hashes, key=lambda index: index["bucket"])]


@pytest.mark.parametrize("first", ["Java", "this process"])
@pytest.mark.parametrize("options", ["", ", 'deletion-vectors.enabled' = 'true'"])
def test_each_extends_the_others_index(lake, first, options):
    turns = Turns.create(lake, 100, options)
    turns.upsert(first, old=0, new=150)
    turns.go_back_and_forth()
    assert turns.bucket_sizes() == [100, 100, 100, 100, 30]


@pytest.mark.parametrize(
    ("bucket_keys", "sizes"), [(100, [100] * 3 + [80]), (150, [150] * 2 + [80])]
)
def test_both_extend_the_index_of_the_release(open_lake, tmp_path, bucket_keys, sizes):
    shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)
    lake = open_lake("disk")
    lake.db = "default"
    lake.sql(f"ALTER TABLE orders SET ('dynamic-bucket.target-row-num' = '{bucket_keys}')")
    turns = Turns(lake, ROWS["orders"])
    turns.go_back_and_forth()
    assert turns.bucket_sizes() == sizes


def test_a_few_keys_are_found_in_large_index_files_of_either_writer(lake):
    """Such files are searched by range if their hashes are in order, and Java's are not."""
    size = 70_000
    turns = Turns.create(lake, size)
    turns.write("this process", range(2 * size - 100))
    # Java writes the second bucket's index again, and opens a third bucket.
    turns.upsert("Java", old=10, new=200)
    for _ in range(2):
        for writer in ["a new process", "this process", "Java"]:
            for first in (0, size):
                turns.write(writer, turns.random.sample(range(first, first + size - 100), 2))
            turns.upsert(writer, old=5, new=3)
    turns.check()
    assert turns.bucket_sizes()[:2] == [size, size]
