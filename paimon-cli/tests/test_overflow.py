"""A result that its type cannot hold is an error, and never another number."""

import random

import pytest

MOST = 2**63 - 1
NINES = "9" * 38
TABLE = f"""CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, a INT, b BIGINT, d DECIMAL(38, 0));
INSERT INTO t VALUES (1, 50000, {MOST}, {NINES}), (2, -2147483648, 1, 1);"""


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE t SET a = a * a WHERE id = 1",
        "MERGE INTO t USING t s ON t.id = s.id WHEN MATCHED THEN UPDATE SET b = t.b + s.b",
        "INSERT INTO t SELECT id, -a, b, d FROM t",
        f"INSERT INTO t VALUES (3, 0, {MOST} + 1, 0)",
        "DELETE FROM t WHERE a + a = 0",
        "CREATE TABLE u AS SELECT -2 - b AS x FROM t",
        f"SELECT {MOST} * 2",
        "SELECT d + 1 FROM t",
        "SELECT (SELECT MAX(b + b) FROM t)",
        "SELECT COUNT(*) FROM t x JOIN t y ON x.a * x.a = y.a",
        "SELECT a * a, COUNT(*) FROM t GROUP BY ROLLUP (a * a)",
        "SELECT SUM(b) FROM t",
        "SELECT SUM(d) FROM t",
        "SELECT SUM(DISTINCT b), SUM(DISTINCT a) FROM t",
        "SELECT SUM(b) FROM t GROUP BY id > 0",
        "SELECT SUM(d) FROM t GROUP BY id > 0",
        "SELECT SUM(b) OVER (ORDER BY id) FROM t",
        "SELECT SUM(b) OVER (ORDER BY id ROWS 1 PRECEDING) FROM t",
        "SELECT SUM(DISTINCT b) OVER (ORDER BY id ROWS 1 PRECEDING) FROM t",
    ],
)
def test_an_overflow_is_refused_and_changes_nothing(paimon, statement):
    paimon.rows(TABLE)
    assert "overflows" in paimon.error("sql", "-c", statement)
    assert paimon.snapshots("t") == 1


def test_the_error_names_the_operands_and_a_cast_mends_it(paimon):
    paimon.rows(TABLE)
    assert "50000 * 50000 overflows INT" in paimon.error("sql", "-c", "SELECT a * a FROM t WHERE id = 1")
    assert paimon.rows("SELECT CAST(a AS BIGINT) * a FROM t WHERE id = 1") == [(2_500_000_000,)]
    guarded = "SELECT CASE WHEN b < 9 THEN b + b END FROM t ORDER BY id"
    assert paimon.rows(guarded) == [(None,), (2,)]


def test_sums_are_exact_whenever_the_total_fits(paimon):
    dice = random.Random(1)
    rows = [(n, n % 3, dice.choice([None, 1, 2, 2, -5])) for n in range(40)]
    values = ", ".join(map(str, rows)).replace("None", "NULL")
    paimon.rows(f"CREATE TABLE t (n INT, g INT, v BIGINT); INSERT INTO t VALUES {values}")

    def total(rows, kind=list):
        known = kind(v for *_, v in rows if v is not None)
        return sum(known) if known else None

    groups = [(g, total(rows[g::3]), total(rows[g::3], set)) for g in range(3)]
    assert paimon.rows("SELECT g, SUM(v), SUM(DISTINCT v) FROM t GROUP BY g ORDER BY g") == groups
    frames = [rows[max(n - 2, 0) : n + 1] for n in range(40)]
    window = "OVER (ORDER BY n ROWS 2 PRECEDING)"
    query = f"SELECT SUM(v) {window}, SUM(DISTINCT v) {window} FROM t ORDER BY n"
    assert paimon.rows(query) == [(total(frame), total(frame, set)) for frame in frames]
    assert paimon.rows("SELECT SUM(v) FROM t WHERE v IS NULL") == [(None,)]
    there_and_back = f"SELECT SUM(v) FROM (VALUES ({MOST}), ({MOST}), (-{MOST})) AS t (v)"
    assert paimon.rows(there_and_back) == [(MOST,)]


@pytest.mark.parametrize("options", ["", ", 'deletion-vectors.enabled' = 'true'"])
def test_a_merge_function_that_overflows_fails_until_its_column_is_widened(paimon, options):
    paimon.rows(
        f"""CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, n INT) WITH (
        'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum'{options});
        INSERT INTO t VALUES (1, 2000000000); INSERT INTO t VALUES (1, 2000000000)"""
    )
    error = paimon.error("sql", "-c", "SELECT * FROM t")
    assert "column `n`: 2000000000 + 2000000000 overflows" in error
    as_java = "SELECT n FROM t /*+ OPTIONS('fields.n.sum.fail-on-overflow' = 'false') */"
    assert paimon.rows(as_java) == [(4_000_000_000 - 2**32,)]
    assert paimon.rows("ALTER TABLE t MODIFY n BIGINT; SELECT n FROM t") == [(4_000_000_000,)]


def test_padding_to_a_negative_length_gives_null(paimon):
    lengths = "(VALUES (-1), (0), (3)) AS t (n) ORDER BY n"
    rows = paimon.rows(f"SELECT LPAD('a', n, '*'), RPAD('a', n), LPAD('a', -1) FROM {lengths}")
    assert rows == [(None, None, None), ("", "", None), ("**a", "a  ", None)]


def test_a_long_chain_is_checked_at_each_step(paimon):
    paimon.rows(TABLE)
    chain = "b" + " * 6 / 2 % 7" * 100 + " + id - 1" * 300
    assert paimon.rows(f"SELECT {chain} FROM t WHERE id = 2") == [(3**100 % 7 + 300,)]
    assert "overflows" in paimon.error("sql", "-c", f"SELECT b + 1{' - 1' * 20} FROM t")


def test_numbers_compare_though_no_decimal_holds_both(paimon):
    paimon.rows(TABLE)
    tests = f"d > 1.5, d IN (0.5, 1), d BETWEEN 0.5 AND b, b > 1.{'0' * 30}1"
    rows = paimon.rows(f"SELECT {tests} FROM t ORDER BY id")
    assert rows == [(True, False, False, True), (False, True, True, False)]
