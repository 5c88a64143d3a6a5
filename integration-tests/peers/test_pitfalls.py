"""Faults that users have met in other implementations of Paimon and of other table formats.

Those of commits, clean-up and the adapters are tested beside those features.
"""

import resource

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

KEYED = "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v INT) WITH ('bucket' = '1'{});"
ALL = "SELECT * FROM t ORDER BY k"


def keyed(**options):
    return KEYED.format("".join(f", '{key}' = '{value}'" for key, value in options.items()))


def inserts(*commits):
    return "".join(f"INSERT INTO t VALUES {rows};" for rows in commits)


def data_files(lake):
    return sorted(lake.paimon.folder.glob("warehouse/*.db/t/**/data-*"))


def run_under(lake, limit, most, script):
    def cap():
        resource.setrlimit(limit, (most, most))

    process = lake.paimon.start("sql", "--format=csv", "-c", f"USE {lake.db}; {script}", preexec_fn=cap)
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return output.splitlines()[1:]


@pytest.mark.parametrize("split_size", ["128 mb", "1 b"])
def test_overlapping_files_are_merged_whatever_the_split_size(lake, split_size):
    lake.sql(keyed(**{"source.split.target-size": split_size}))
    lake.sql(inserts("(1, 1), (2, 1)", "(1, 2)", "(1, 3)"))
    assert lake.sql(ALL) == [(1, 3), (2, 1)]


def test_javas_value_statistics_bring_no_old_row_back(lake):
    lake.sql(keyed())
    for value in [10, 11]:
        lake.java("insert", rows=[[1, value]])
    assert lake.sql("SELECT * FROM t WHERE v = 10") == []
    assert lake.sql("SELECT * FROM t WHERE v = 11") == [(1, 11)]


def test_a_file_that_is_promoted_under_its_name_keeps_its_rows(lake):
    lake.sql(keyed() + inserts("(1, 1)"))
    lake.java_op("compact")
    assert len(data_files(lake)) == 1 and lake.names("SELECT level FROM t$files") != [0]
    assert lake.sql(ALL) == [(1, 1)]


def test_turning_deletion_vectors_on_shows_no_key_twice(lake):
    lake.sql(keyed(**{"changelog-producer": "lookup", "deletion-vectors.modifiable": "true"}))
    lake.sql("INSERT INTO t SELECT value, value * value FROM generate_series(1, 5000);" + inserts("(1, 2)", "(1, 3)"))
    switch = "ALTER TABLE t SET ('deletion-vectors.enabled' = 'true');"
    assert "compact" in lake.error(switch)
    assert lake.sql(f"CALL sys.compact('t'); {switch} SELECT v FROM t WHERE k = 1")[-1:] == [(3,)]
    assert lake.names("SELECT COUNT(*) FROM t") == [5000]


@pytest.mark.parametrize(
    ("test", "keys"),
    [
        ("x <> 1.0", [2]),
        ("price > 0.05", [2]),
        ("price > 0.0599999", [2]),
        ("price = CAST(0.05 AS DECIMAL(30, 15))", [1]),
        ("NOT (price > 0.05)", [1]),
        ("NOT (price IN (0.06) OR x = 7)", [1]),
    ],
)
def test_pruning_heeds_nan_scales_and_nulls(lake, test, keys):
    lake.sql("CREATE TABLE t (k INT, x DOUBLE, price DECIMAL(15, 2))")
    lake.sql(inserts("(1, 1.0, 0.05), (2, CAST('NaN' AS DOUBLE), 0.06), (3, NULL, NULL)"))
    assert lake.names(f"SELECT k FROM t WHERE {test} ORDER BY k") == keys


@pytest.mark.parametrize(("precision", "unit"), [(3, "us"), (6, "ms"), (6, "ns"), (9, "ns")])
def test_a_timestamp_has_the_unit_of_its_file(lake, precision, unit):
    moment = "TIMESTAMP '2024-02-29 12:00:00.123'"
    lake.sql(f"CREATE TABLE t (seen TIMESTAMP({precision}), pad STRING) WITH ('file.compression' = 'none')")
    lake.sql(inserts(f"({moment}, REPEAT('x', 5000))"))
    [path] = data_files(lake)
    stored = pq.ParquetFile(path)
    assert stored.schema.column(0).physical_type == ("INT96" if precision > 6 else "INT64")
    seen = stored.read()["seen"].cast(pa.timestamp(unit))
    size = path.stat().st_size
    pq.write_table(pa.table({"seen": seen, "pad": ["x"]}), path, store_schema=False)
    # Bytes before the footer keep the size that the manifest records.
    new = path.read_bytes()
    footer = len(new) - 8 - int.from_bytes(new[-8:-4], "little")
    path.write_bytes(new[:footer] + bytes(size - len(new)) + new[footer:])
    assert lake.names(f"SELECT pad FROM t WHERE seen = {moment}") == ["x"]


def test_limits_and_counts_leave_deleted_rows_out(lake):
    lake.sql("""CREATE TABLE t (k INT) WITH ('deletion-vectors.enabled' = 'true');
        INSERT INTO t VALUES (1), (2), (3); INSERT INTO t VALUES (4), (5), (6);
        DELETE FROM t WHERE k NOT IN (3, 6)""")
    assert sorted(lake.names("SELECT k FROM t LIMIT 2")) == [3, 6]
    assert lake.names("SELECT COUNT(*) FROM t") == [2]


def test_a_small_wide_decimal_goes_to_javas_bucket(lake):
    lake.sql("CREATE TABLE t (k DECIMAL(38, 18) PRIMARY KEY NOT ENFORCED, v INT) WITH ('bucket' = '64')")
    lake.sql(inserts("(1.5, 1), (0.000000000000000001, 1)"))
    lake.java_op("write", rows=[["1.5", 2], ["0.000000000000000001", 2]])
    assert lake.names("SELECT v FROM t") == [2, 2]


@pytest.mark.parametrize("kind", ["parquet", "orc", "avro"])
def test_timestamps_survive_a_change_of_zone(lake, kind):
    lake.paimon.environment["TZ"] = "America/Los_Angeles"
    legacy = "'orc.timestamp-ltz.legacy.type' = 'false'"
    lake.sql(f"CREATE TABLE t (wall TIMESTAMP(6), instant TIMESTAMP_LTZ(6)) WITH ('file.format' = '{kind}', {legacy})")
    lake.sql(inserts("(TIMESTAMP '2024-07-01 12:00:00', '2024-07-01T12:00:00Z')"))
    lake.paimon.environment["TZ"] = "Asia/Kolkata"
    assert lake.sql("SELECT * FROM t") == [("2024-07-01T12:00:00", "2024-07-01T17:30:00+05:30")]
    assert all(value.startswith("2024-07-01 12:00") for value in lake.java_op("read")[0])


@pytest.mark.parametrize("compacts", [False, True])
def test_an_insert_below_a_delete_fares_as_in_java(lake, compacts):
    lake.sql(keyed(**{"sequence.field": "v"}) + inserts("(1, 1), (2, 1)"))
    lake.java_op("write", rows=[[1, 9]], kinds=["-D"])
    lake.sql("CALL sys.compact('t');" * compacts + inserts("(1, 5)"))
    assert lake.sql(ALL) == lake.java_op("read") == [(1, 5)] * compacts + [(2, 1)]


def test_large_rows_over_many_buckets_take_bounded_memory(lake):
    lake.sql("CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v STRING) WITH ('bucket' = '256')")
    script = """SET 'datafusion.execution.batch_size' = '1';
        INSERT INTO t SELECT value, REPEAT('x', 100000000 + value) FROM generate_series(1, 30);
        SELECT COUNT(*) FROM t"""
    # The limit also counts the address space that the allocator sets aside, by default a gigabyte.
    lake.paimon.environment["MIMALLOC_ARENA_RESERVE"] = "64MiB"
    assert run_under(lake, resource.RLIMIT_DATA, 2048 << 20, script) == ["30"]


def test_years_of_partitions_need_no_writer_each(lake):
    script = """CREATE TABLE t (k INT, born INT) PARTITIONED BY (born);
        INSERT INTO t SELECT value, value % 1100 FROM generate_series(1, 3300);
        SELECT COUNT(DISTINCT born) FROM t"""
    assert run_under(lake, resource.RLIMIT_NOFILE, 200, script) == ["1100"]


def test_open_files_follow_the_depth_of_overlap(lake):
    lake.sql(keyed(**{"write-only": "true"}) + inserts("(0, 1), (1000, 1)", *(f"({k}, 1)" for k in range(1, 201))))
    assert run_under(lake, resource.RLIMIT_NOFILE, 100, "SELECT SUM(v) FROM t") == ["202"]


def test_an_upsert_reads_none_of_the_stored_rows(lake):
    lake.sql(keyed() + inserts("(1, 1), (2, 1)"))
    [path] = data_files(lake)
    aside = path.rename(lake.paimon.folder / "aside")
    lake.sql(inserts("(1, 2)"))
    aside.rename(path)
    assert lake.sql(ALL) == [(1, 2), (2, 1)]


@pytest.mark.parametrize("option", [{"merge-engine": "first-row"}, {"deletion-vectors.enabled": "true"}])
def test_rows_are_visible_when_the_insert_returns(lake, option):
    lake.sql(keyed(**option) + inserts("(1, 1)"))
    assert lake.sql(ALL) == lake.java_op("read") == [(1, 1)]


def test_options_that_others_ignore_have_their_effect(lake):
    kept = {"snapshot.num-retained.min": 1, "snapshot.num-retained.max": 2}
    expiry = {"record-level.expire-time": "1 d", "record-level.time-field": "v"}
    lake.sql(keyed(**kept, **expiry, **{"changelog-producer": "input"}))
    lake.sql(inserts("(1, 1)", "(2, 2000000000)", "(3, 2000000000), (3, 2000000001)"))
    assert lake.sql("SELECT snapshot_id, changelog_record_count FROM t$snapshots") == [(2, 1), (3, 2)]
    assert lake.names("SELECT k FROM t /*+ OPTIONS('incremental-between' = '2,3') */") == [3, 3]
    lake.sql("CALL sys.compact('t')")
    assert lake.names("SELECT k FROM t ORDER BY k") == [2, 3]


def test_a_changed_bucket_count_or_engine_cannot_duplicate_keys(lake):
    load = "INSERT INTO t SELECT value, 1 FROM generate_series(1, 20);"
    lake.sql(keyed() + load + "ALTER TABLE t SET ('bucket' = '4')")
    assert "rescale" in lake.error(load)
    assert "merge-engine" in lake.error("ALTER TABLE t SET ('merge-engine' = 'partial-update')")
    lake.sql("CALL sys.rescale('t');" + load)
    assert lake.names("SELECT COUNT(*) FROM t") == [20]


@pytest.mark.parametrize("is_thin", [False, True])
def test_key_columns_follow_thin_mode(lake, is_thin):
    lake.sql(keyed(**{"data-file.thin-mode": str(is_thin).lower()}) + inserts("(1, 1)"))
    assert ("_KEY_k" in pq.read_schema(data_files(lake)[0]).names) != is_thin
