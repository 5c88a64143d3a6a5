"""Spark's functions of numbers, and what comparing expressions with Flink does not reach."""

import random
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal

import pytest

EXACT = Context(prec=200, rounding=ROUND_HALF_UP)
SPARK = {
    "NVL(NULL, 1.50)": "1.50",
    "NVL2(NULL, 2, 1)": 1,
    "ZEROIFNULL(CAST(NULL AS INT))": 0,
    "NULLIFZERO(0)": None,
    "ISNULL(1)": False,
    "ISNOTNULL(1)": True,
    "EQUAL_NULL(NULL, NULL)": True,
    "NEGATIVE(1 + 2)": -3,
    "PMOD(10, 3)": 1,
    "PMOD(-10, 3)": 2,
    "-7 DIV 2 * 3": -9,
    "5.9999999999 DIV 2.0": 2,
    "BROUND(2.5, 0)": 2,
    "BROUND(25, -1)": 20,
    "SHIFTLEFT(2, 1)": 4,
    "SHIFTRIGHT(-4, 1)": -2,
    "SHIFTRIGHTUNSIGNED(INT(-1), 28)": 15,
    "BIT_COUNT(7)": 3,
    "BIT_GET(11, 2)": 0,
    "CONV('100', 2, 10)": "4",
    "CONV(-10, 16, -10)": "-16",
    "CONV('-1', 10, 16)": "F" * 16,
    "TRY_DIVIDE(3, 2)": "1.5",
    "TRY_DIVIDE(1, 0)": None,
    "WIDTH_BUCKET(5.3, 0.2, 10.6, 5)": 3,
    "WIDTH_BUCKET(-2.1, 1.3, 3.4, 3)": 0,
    "WIDTH_BUCKET(-0.9, 5.2, 0.5, 2)": 3,
    "STRING(HYPOT(3, 4))": "5.0",
    "STRING(RINT(12.5))": "12.0",
    "STRING(CBRT(27) + EXPM1(0) + LOG1P(0) + SEC(0))": "4.0",
    "BIGINT('12')": 12,
}


def test_sparks_names(paimon):
    [row] = paimon.rows(f"SELECT {', '.join(SPARK)}")
    assert dict(zip(SPARK, row)) == SPARK


@pytest.mark.parametrize(
    "expression, message",
    [
        ("CAST('abc' AS INT)", "'abc' cannot be cast to INT"),
        ("CAST('300' AS TINYINT)", "'300' cannot be cast to TINYINT"),
        ("CAST(1E30 AS DECIMAL(10, 2))", "'1.0E30' cannot be cast to DECIMAL(10, 2)"),
        ("CAST(ROW(1, 2) AS ROW<a INT>)", "cannot be cast to ROW"),
        ("1.5 / 0", "by zero"),
        (f"{'9' * 37}.0 / 0.1", "overflows DECIMAL(38, 6)"),
        ("ROUND(CAST(127 AS TINYINT), -1)", "overflows TINYINT"),
        ("RAND(42)", "a seed for random numbers is not supported"),
        ("RAND_INTEGER(0)", "must be a positive INT"),
        ("IFNULL(1)", "IFNULL(value, other)"),
        ("ROUND(1.5, 0.5)", "ROUND(number[, digits]) does not take"),
        ("1.0" + " / 1.0" * 900, "exceeds the limit of 64"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(paimon, expression, message):
    assert message in paimon.error("sql", "-c", f"SELECT {expression}")


def test_wide_decimals_agree_with_exact_arithmetic(paimon):
    dice = random.Random(1)

    def draw(least, most):
        digits = dice.randint(least, most)
        return Decimal(f"{dice.choice('+-')}{dice.randrange(10 ** (digits - 1), 10**digits)}E-18")

    pairs = [(draw(1, 37), draw(10, 30)) for _ in range(200)]
    values = ", ".join(f"({n}, {a:f}, {b:f})" for n, (a, b) in enumerate(pairs))
    rows = paimon.rows(
        f"""CREATE TABLE t (n INT, a DECIMAL(38, 18), b DECIMAL(38, 18)); INSERT INTO t VALUES {values};
        SELECT a / b, a * b, a - b, a % b FROM t ORDER BY n"""
    )
    steps = [(EXACT.divide, 6), (EXACT.multiply, 6), (EXACT.subtract, 17), (EXACT.remainder, 18)]
    assert [list(map(Decimal, row)) for row in rows] == [
        [EXACT.quantize(step(a, b), Decimal(10) ** -scale) for step, scale in steps] for a, b in pairs
    ]


def test_doubles_round_by_the_digits_that_they_print_with(paimon):
    dice = random.Random(1)
    texts = [f"{dice.randint(-(10**7), 10**7) * 5}E-{dice.randint(1, 5)}" for _ in range(300)]
    values = ", ".join(f"({n}, {text})" for n, text in enumerate(texts))
    rows = paimon.rows(
        f"""SELECT ROUND(x, 2), BROUND(x, 2), TRUNCATE(x, 2), CAST(x AS DECIMAL(12, 2))
        FROM (VALUES {values}) AS t (n, x) ORDER BY n"""
    )
    modes = [ROUND_HALF_UP, ROUND_HALF_EVEN, ROUND_DOWN, ROUND_HALF_UP]
    assert [list(map(Decimal, row)) for row in rows] == [
        [Decimal(text).quantize(Decimal("0.01"), mode) for mode in modes] for text in texts
    ]


def test_derived_types_hold_throughout_a_query(paimon):
    paimon.rows("CREATE TABLE t (k INT, p DECIMAL(10, 2)); INSERT INTO t VALUES (1, 1), (2, 2)")
    third = "0.3333333333333"
    queries = {
        "SELECT * FROM (VALUES (1.0 / 3.0))": [("0.333333",)],
        "SELECT p / 3, COUNT(*) FROM t WHERE k = 1 GROUP BY p / 3": [(third, 1)],
        "SELECT MIN(p / 3) FROM t HAVING MIN(p / 3) > 0": [(third,)],
        "SELECT p / 3 FROM t UNION ALL SELECT 5 ORDER BY 1 LIMIT 1": [(third,)],
        "SELECT k FROM (SELECT k, p / 3 AS q FROM t) o WHERE EXISTS (SELECT 1 FROM t WHERE p < o.q * 2)": [(2,)],
        "SELECT ROUND(p, 2 - 1) FROM t WHERE k = 1": [("1.00",)],
        "SELECT CASE WHEN k > 5 THEN CAST('x' AS INT) END FROM t WHERE k = 1": [(None,)],
        "SELECT CAST(k > 1 AS STRING) FROM t GROUP BY CAST(k > 1 AS STRING) ORDER BY 1": [("FALSE",), ("TRUE",)],
    }
    assert {query: paimon.rows(query) for query in queries} == queries


def test_a_long_sum_of_decimals_is_planned(paimon):
    paimon.rows("CREATE TABLE t (p DECIMAL(10, 2)); INSERT INTO t VALUES (0.01)")
    assert paimon.rows(f"SELECT p{' + p' * 900} FROM t") == [("9.01",)]


def test_nan_is_the_greatest_float_of_a_group(paimon):
    query = """SELECT CAST(MIN(LN(x)) AS STRING), CAST(MAX(LN(x)) AS STRING)
        FROM (VALUES (1, 0E0), (2, -1E0), (2, 1E0), (3, 1E0), (3, -1E0)) AS t (g, x)
        GROUP BY g ORDER BY g"""
    assert paimon.rows(query) == [("-Infinity", "-Infinity"), ("0.0", "NaN"), ("0.0", "NaN")]
