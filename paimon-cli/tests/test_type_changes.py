"""`ALTER TABLE` and `CREATE TABLE` refuse what would change a value or hold a key twice."""

import pytest

NOON = "TIMESTAMP '2024-02-29 12:00:00.123456'"
MIDNIGHT = "TIMESTAMP '2024-02-29 00:00:00'"

# The old type, the new one, a value that is kept, and one that would change.
CHANGES = [
    ("BIGINT", "INT", "2147483647", "5000000000"),
    ("INT", "TINYINT", "-128", "128"),
    ("INT", "BOOLEAN", "1", "2"),
    ("INT", "FLOAT", "16777216", "16777217"),
    ("BIGINT", "DOUBLE", "9007199254740992", "9223372036854775807"),
    ("INT", "DECIMAL(4, 1)", "999", "1000"),
    ("INT", "VARCHAR(2)", "99", "100"),
    ("DOUBLE", "INT", "3", "3.5"),
    ("DOUBLE", "INT", "-0E0", "'NaN'"),
    ("DOUBLE", "BIGINT", "1E18", "9223372036854775808E0"),
    ("DOUBLE", "FLOAT", "0.5", "0.1"),
    ("DOUBLE", "DECIMAL(4, 1)", "0.1", "0.15"),
    ("DECIMAL(6, 2)", "DECIMAL(6, 1)", "1.20", "1.25"),
    ("DECIMAL(6, 2)", "DECIMAL(3, 2)", "9.99", "10"),
    ("DECIMAL(6, 2)", "INT", "12", "12.01"),
    ("DECIMAL(38, 20)", "DOUBLE", "0.1", "0.12345678901234567891"),
    ("STRING", "VARCHAR(2)", "'né'", "'née'"),
    ("STRING", "CHAR(2)", "'ab'", "'a'"),
    ("STRING", "INT", "'7.0'", "'7.5'"),
    ("STRING", "INT", "'0'", "'007'"),
    ("STRING", "DOUBLE", "'1.50'", "'9007199254740993'"),
    ("STRING", "DATE", "'2024-02-29 00:00:00'", "'2024-02-29 08:00:00'"),
    ("STRING", "TIME(3)", "'08:00:00.1230'", "'08:00:00.1234'"),
    ("STRING", "TIMESTAMP(0)", "'2024-02-29'", "'2024-02-29 08:00:00.5'"),
    ("BYTES", "VARBINARY(1)", "X'00'", "X'0001'"),
    ("BYTES", "BINARY(2)", "X'0001'", "X'01'"),
    ("BYTES", "STRING", "X'61'", "X'FF'"),
    ("TIMESTAMP(6)", "TIMESTAMP(3)", MIDNIGHT, NOON),
    ("TIMESTAMP(6)", "DATE", MIDNIGHT, NOON),
    ("TIMESTAMP(6)", "BIGINT", MIDNIGHT, NOON),
    ("TIMESTAMP(6)", "TIME(3)", "TIMESTAMP '1970-01-01 08:00:00'", MIDNIGHT),
    ("ARRAY<BIGINT>", "ARRAY<INT>", "ARRAY[1, NULL]", "ARRAY[1, 5000000000]"),
    ("MAP<INT, DOUBLE>", "MAP<INT, INT>", "MAP[1, 2]", "MAP[1, 2.5]"),
    ("ARRAY<ROW<x BIGINT>>", "ARRAY<ROW<x INT>>", "ARRAY[ROW(1)]", "ARRAY[ROW(5000000000)]"),
]


def refusal(paimon, sql):
    return paimon.error("sql", given=sql)


@pytest.mark.parametrize(("old", "new", "kept", "changed"), CHANGES)
def test_a_type_changes_only_if_every_value_is_kept(paimon, old, new, kept, changed):
    before = paimon.rows(
        f"""CREATE TABLE t (kept {old}, changed {old});
        INSERT INTO t VALUES ({kept}, {kept}), (NULL, NULL), ({kept}, {changed});
        ALTER TABLE t MODIFY kept {new}; SELECT changed FROM t"""
    )
    message = refusal(paimon, f"ALTER TABLE t MODIFY changed {new}")
    assert "column `changed` cannot change" in message
    assert "would become" in message
    assert paimon.rows("SELECT changed FROM t") == before


def test_a_second_change_is_judged_by_what_the_file_holds(paimon):
    paimon.rows(
        """CREATE TABLE t (flag BOOLEAN, ratio FLOAT, n INT); INSERT INTO t VALUES (TRUE, 0.1, 70);
        ALTER TABLE t MODIFY (flag INT, ratio STRING, n STRING); ALTER TABLE t MODIFY n SMALLINT"""
    )
    assert "'1' would become 'true'" in refusal(paimon, "ALTER TABLE t MODIFY flag STRING")
    assert "'0.1' would become '0.100" in refusal(paimon, "ALTER TABLE t MODIFY ratio DOUBLE")
    assert paimon.rows("SELECT * FROM t") == [(1, "0.1", 70)]


@pytest.mark.parametrize(
    "definition",
    [
        "(k INT PRIMARY KEY, a BIGINT)",
        "(k INT, a BIGINT)",
        "(k INT PRIMARY KEY, a BIGINT) WITH ('deletion-vectors.enabled' = 'true')",
        "(k INT, a BIGINT) WITH ('deletion-vectors.enabled' = 'true')",
    ],
)
def test_the_way_out_that_the_refusal_names_works(paimon, definition):
    paimon.rows(f"CREATE TABLE t {definition}; INSERT INTO t VALUES (1, 5000000000), (2, 2)")
    message = refusal(paimon, "ALTER TABLE t MODIFY a INT")
    assert "'5000000000' would become '705032704' as INT" in message
    assert paimon.rows(
        """UPDATE t SET a = 5 WHERE k = 1; CALL sys.compact('default.t');
        ALTER TABLE t MODIFY a INT; SELECT * FROM t ORDER BY k"""
    )[-2:] == [(1, 5), (2, 2)]


def test_a_rollback_does_not_bring_back_values_that_the_type_cannot_hold(paimon):
    paimon.rows(
        """CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (5000000000);
        INSERT OVERWRITE t VALUES (5); ALTER TABLE t MODIFY a INT"""
    )
    back = "CALL sys.rollback_to(`table` => 'default.t', snapshot_id => 1); SELECT * FROM t"
    assert "`a` has changed since then" in refusal(paimon, back)
    assert paimon.rows("SELECT * FROM t") == [(5,)]
    assert paimon.rows(f"ALTER TABLE t MODIFY a BIGINT; {back}")[-1] == (5000000000,)


def test_a_partition_is_not_named_by_a_rounded_value(paimon):
    paimon.rows(
        "CREATE TABLE t (k INT, d DATE) PARTITIONED BY (d); INSERT INTO t VALUES (1, '2024-02-29')"
    )
    drop = "ALTER TABLE t DROP PARTITION (d = '2024-02-29 08:00:00')"
    assert "time of day" in refusal(paimon, drop)
    assert paimon.rows("SELECT k FROM t") == [(1,)]


def test_a_new_row_type_must_keep_the_fields_that_hold_values(paimon):
    paimon.rows(
        """CREATE TABLE t (r ROW<x INT, y INT, z INT>); INSERT INTO t VALUES (ROW(1, 2, NULL));
        ALTER TABLE t MODIFY r ROW<x INT, y INT>"""
    )
    assert "field `y`" in refusal(paimon, "ALTER TABLE t MODIFY r ROW<x INT, Y INT>")
    assert paimon.rows("SELECT * FROM t") == [({"x": 1, "y": 2},)]
    assert paimon.rows("ALTER TABLE t DROP COLUMN r.y; SELECT * FROM t") == [({"x": 1},)]


@pytest.mark.parametrize(
    ("old", "function", "values", "merged", "compacted"),
    [
        ("BIGINT", "sum", ["2000000000", "2000000000"], 4000000000, False),
        ("STRING", "max", ["'9'", "'10'"], "9", True),
    ],
)
def test_rows_are_merged_before_their_type_changes(
    paimon, old, function, values, merged, compacted
):
    paimon.rows(
        f"""CREATE TABLE t (k INT PRIMARY KEY, v {old})
        WITH ('merge-engine' = 'aggregation', 'fields.v.aggregate-function' = '{function}');
        INSERT INTO t VALUES (1, {values[0]}); INSERT INTO t VALUES (1, {values[1]})"""
    )
    change = "ALTER TABLE t MODIFY v INT"
    assert "fully compacted" in refusal(paimon, change)
    paimon.rows("CALL sys.compact('default.t')")
    paimon.finish(["sql"], 0 if compacted else 1, change)
    assert paimon.rows("SELECT v FROM t") == [(int(merged),)]


def test_fixed_buckets_need_a_key_with_every_partition_column(paimon):
    create = "CREATE TABLE t (k INT PRIMARY KEY, p INT) PARTITIONED BY (p)"
    ways_out = "add `p` to the primary key, or leave out 'bucket'"
    assert ways_out in refusal(paimon, f"{create} WITH ('bucket' = '2')")
    assert ways_out in refusal(paimon, f"{create}; ALTER TABLE t SET ('bucket' = '2')")
    assert paimon.rows("INSERT INTO t VALUES (1, 1), (1, 2); SELECT * FROM t") == [(1, 2)]
