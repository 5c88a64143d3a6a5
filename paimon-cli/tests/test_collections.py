"""Spark's functions of arrays and its aggregates, and the relations that expand a row."""

import pytest

BAGS = """CREATE TABLE bags (id INT, nums ARRAY<INT>, props MAP<STRING, INT>,
  points ARRAY<ROW<x INT, y STRING>>);
INSERT INTO bags VALUES (1, ARRAY[7, 8], MAP['w', 5], ARRAY[ROW(1, 'a'), ROW(2, 'b')]);
INSERT INTO bags (id, nums) VALUES (2, ARRAY_REMOVE(ARRAY[1], 1));
INSERT INTO bags (id) VALUES (3);"""
VALUES = {
    "SIZE(ARRAY('b', 'd', 'c', 'a'))": 4,
    "SIZE(MAP('a', 1, 'b', 2))": 2,
    "ELEMENT_AT(ARRAY(1, 2, 3), 2)": 2,
    "ELEMENT_AT(ARRAY(1, 2, 3), -1)": 3,
    "TRY_ELEMENT_AT(ARRAY(1, 2, 3), 4)": None,
    "ELEMENT_AT(MAP(1, 'a', 2, 'b'), 2)": "b",
    "GET(ARRAY(1, 2, 3), 0)": 1,
    "GET(ARRAY(1, 2, 3), -1)": None,
    "SLICE(ARRAY(1, 2, 3, 4), 2, 2)": [2, 3],
    "SLICE(ARRAY(1, 2, 3, 4), -2, 2)": [3, 4],
    "SORT_ARRAY(ARRAY('b', NULL, 'a'), FALSE)": ["b", "a", None],
    "ARRAYS_OVERLAP(ARRAY(1, 2, 3), ARRAY(3, 4))": True,
    "ARRAYS_OVERLAP(ARRAY(1, NULL), ARRAY(3, 4))": None,
    "ARRAYS_OVERLAP(ARRAY(1), ARRAY(3, 4))": False,
    "FLATTEN(ARRAY(ARRAY(1, 2), ARRAY(3)))": [1, 2, 3],
    "FLATTEN(ARRAY(ARRAY(1, 2), NULL))": None,
    "ARRAY_COMPACT(ARRAY(1, NULL, 2))": [1, 2],
    "ARRAY_REPEAT('x', 2)": ["x", "x"],
    "ARRAY_CONTAINS(ARRAY[ROW(1, 'a')], ROW(1, 'a'))": True,
    "ARRAY_APPEND(ARRAY(), 1)": [1],
    "ARRAY(NAMED_STRUCT('a', 1))[1].a": 1,
    "ELEMENT_AT(ARRAY(NAMED_STRUCT('a', 1)), 2).a": None,
    "CARDINALITY(NULL)": None,
    "MAP_CONTAINS_KEY(MAP(1, 'a'), 2)": False,
    "MAP_VALUES(MAP_CONCAT(MAP(1, 'a'), MAP(2, 'b')))": ["a", "b"],
    "MAP_ENTRIES(MAP('k', 1))": [{"key": "k", "value": 1}],
    "NAMED_STRUCT('a', 1, 'b', 'x')": {"a": 1, "b": "x"},
}
NUMBERS = "(VALUES (1, NULL), (2, 5), (3, 5), (4, 9), (NULL, 7)) AS t (id, v)"
AGGREGATES = {
    "COLLECT_LIST(v)": [5, 5, 9, 7],
    "SORT_ARRAY(COLLECT_SET(v))": [5, 7, 9],
    "COLLECT_LIST(v) FILTER (WHERE id > 9)": [],
    "COUNT(DISTINCT id > 0, v)": 2,
    "COUNT_IF(v > 5)": 2,
    "COUNT_IF(v > 9)": 0,
    "FIRST(v)": None,
    "FIRST(v, TRUE)": 5,
    "FIRST_VALUE(v)": 5,
    "LAST(id)": None,
    "LAST_VALUE(id)": 4,
    "MAX_BY(v, id)": 9,
    "MIN_BY(v, id)": None,
    "EVERY(v > 4)": True,
    "SOME(v > 9)": False,
    "LISTAGG(CAST(v AS STRING), '-') WITHIN GROUP (ORDER BY v DESC)": "9-7-5-5",
    "AVG(v)": "6.5",
    "AVG(CAST(-id AS DECIMAL(5, 0)) * 0.000001)": "-0.000003",
    "VAR_POP(id)": "1.25",
}
EXPANSIONS = {
    "id, n FROM bags, UNNEST(nums) AS t (n)": [(1, 7), (1, 8)],
    "b.id, t.n FROM bags b LEFT JOIN UNNEST(b.nums) AS t (n) ON TRUE": [
        (1, 7),
        (1, 8),
        (2, None),
        (3, None),
    ],
    "id, n FROM bags JOIN UNNEST(nums) AS t (n) ON n > id + 6": [(1, 8)],
    "b.points[2].y, points[1].x FROM bags b WHERE id = 1": [("b", 1)],
    "x, y FROM bags CROSS JOIN UNNEST(points)": [(1, "a"), (2, "b")],
    "t.* FROM bags, UNNEST(nums) WITH ORDINALITY AS t (n, place)": [(7, 1), (8, 2)],
    "n, x FROM bags, UNNEST(nums) AS t (n), UNNEST(points) AS p WHERE n = x + 6": [(7, 1), (8, 2)],
    "n, o.id FROM bags b CROSS JOIN UNNEST(b.nums) AS t (n) JOIN bags o ON o.id = n - 5": [
        (7, 2),
        (8, 3),
    ],
    "* FROM UNNEST(ARRAY[4, 5]) AS t (n)": [(4,), (5,)],
    "e FROM (SELECT COLLECT(id > 1) AS bag FROM bags), UNNEST(bag) AS t (e)": [
        (False,),
        (True,),
        (True,),
    ],
    "DISTINCT g FROM (SELECT id > 0 AS g, ARRAY_AGG(id) AS a FROM bags GROUP BY id > 0),"
    " UNNEST(a) AS t (e)": [(True,)],
    "COUNT(*) FROM (SELECT id > 0 AS g, ARRAY_AGG(id) AS a FROM bags GROUP BY id > 0),"
    " UNNEST(a) AS t (e) GROUP BY g, e": [(1,)] * 3,
    "DISTINCT g FROM (SELECT id > 0 AS g, explode(ARRAY_AGG(id)) FROM bags GROUP BY id > 0)": [
        (True,)
    ],
    "id, n FROM bags LATERAL VIEW explode(nums) t AS n": [(1, 7), (1, 8)],
    "id, key, value FROM bags LATERAL VIEW OUTER explode(props) t WHERE id < 3": [
        (1, "w", 5),
        (2, None, None),
    ],
    "i, p.y FROM bags LATERAL VIEW posexplode(points) t AS i, p": [(0, "a"), (1, "b")],
    "x, col FROM bags LATERAL VIEW inline(points) t LATERAL VIEW explode(ARRAY(x)) u": [
        (1, 1),
        (2, 2),
    ],
    "id, explode(nums) AS n FROM bags": [(1, 7), (1, 8)],
}
CLICKS = """CREATE TABLE clicks (n INT, ts TIMESTAMP(6));
INSERT INTO clicks VALUES (1, TIMESTAMP '1969-12-31 23:59:59.9999'), (2, NULL);"""
MINUTES = "INTERVAL '{}' MINUTE"
TEN, FOUR = MINUTES.format(10), MINUTES.format(4)
WINDOWS = {
    f"TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), {TEN}))": [("23:50", "00:00")],
    f"TUMBLE(TABLE clicks, DESCRIPTOR(ts), {TEN}, {FOUR})": [("23:54", "00:04")],
    f"TABLE(TUMBLE((SELECT ts FROM clicks), DESCRIPTOR(ts), {TEN})) AS w": [("23:50", "00:00")],
    f"TABLE(HOP(DATA => TABLE clicks, TIMECOL => DESCRIPTOR(ts), SIZE => {TEN}, SLIDE => {FOUR}))": [
        ("23:52", "00:02"),
        ("23:56", "00:06"),
    ],
}
REFUSALS = {
    "SELECT nums[0] FROM bags": "positions in an array start at 1",
    "SELECT ELEMENT(nums) FROM bags": "at most one element, not 2",
    "SELECT ELEMENT_AT(nums, 0) FROM bags": "start at 1",
    "SELECT ARRAY_PREPEND(1, nums) FROM bags": "ARRAY_PREPEND(array, element) does not take",
    "SELECT ARRAY_CONTAINS(nums, 'x') FROM bags": "does not take (ARRAY<INT>, STRING)",
    "SELECT MAP_FROM_ARRAYS(nums, ARRAY[1]) FROM bags WHERE id = 1": "2 keys and 1 values",
    "SELECT MAP_FROM_ARRAYS(ARRAY[1, NULL], ARRAY[1, 2])": "cannot be NULL",
    "SELECT SUM(nums) FROM bags": "SUM does not take (ARRAY<INT>)",
    "SELECT * FROM bags, UNNEST(id) AS t (n)": "has elements, not INT",
    "SELECT * FROM bags, UNNEST(nums) AS t (a, b)": "`t` names 2 columns, but its elements give 1",
    "SELECT * FROM bags LEFT JOIN UNNEST(nums) AS t (n) ON n = id": "ON TRUE",
    "SELECT id FROM bags WHERE EXISTS (SELECT 1 FROM UNNEST(nums))": "an outer query's column",
    "SELECT * FROM bags LATERAL VIEW stack(1, id) t": "LATERAL VIEW stack(1, id) is not supported",
    f"SELECT * FROM TABLE(TUMBLE(TABLE bags, DESCRIPTOR(id), {TEN}))": "needs a timestamp, not INT",
    "SELECT * FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '1' MONTH))": "of days",
    "SELECT * FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '0' DAY))": "longer than 0",
    f"SELECT * FROM TABLE(HOP(TABLE clicks, DESCRIPTOR(ts), {TEN}))": "slide, size[, offset])",
    f"SELECT * FROM TABLE(CUMULATE(TABLE clicks, DESCRIPTOR(ts), {FOUR}, {TEN}))": "a multiple",
    f"SELECT * FROM TABLE(SESSION(TABLE clicks PARTITION BY n, DESCRIPTOR(ts), {TEN}))": "SESSION is",
    "SELECT posexplode(nums) FROM bags": "outside of a LATERAL VIEW is not supported",
    f"SELECT COUNT(*) FROM clicks GROUP BY HOP(ts, {FOUR}, {TEN})": "select from TABLE(HOP(",
}


@pytest.mark.parametrize(("cases", "source"), [(VALUES, ""), (AGGREGATES, f"FROM {NUMBERS}")])
def test_functions(paimon, cases, source):
    assert {call: paimon.rows(f"SELECT {call} {source}")[0][0] for call in cases} == cases


def test_expansions(paimon):
    paimon.rows(BAGS)
    found = {query: sorted(paimon.rows(f"SELECT {query}"), key=str) for query in EXPANSIONS}
    assert found == EXPANSIONS


def test_a_nested_table_is_widened_and_read_back(paimon):
    paimon.rows("""
        CREATE TABLE lines (cart BIGINT, line INT, item STRING);
        CREATE TABLE carts (cart BIGINT PRIMARY KEY NOT ENFORCED, owner STRING,
          lines ARRAY<ROW<line BIGINT, item STRING>>
        ) WITH ('merge-engine' = 'aggregation', 'fields.lines.nested-key' = 'line',
          'fields.lines.aggregate-function' = 'nested_update');
        INSERT INTO lines VALUES (1, 1, 'tea'), (1, 2, 'jam');
        INSERT INTO carts
          SELECT 1, 'Ada', CAST(NULL AS ARRAY<ROW<line BIGINT, item STRING>>)
          UNION ALL SELECT cart, CAST(NULL AS STRING), ARRAY[ROW(line, item)] FROM lines""")
    query = "SELECT owner, line, item FROM carts, UNNEST(lines) AS l (line, item) ORDER BY line"
    assert paimon.rows(query) == [("Ada", 1, "tea"), ("Ada", 2, "jam")]


def test_windows_of_time(paimon):
    paimon.rows(CLICKS)
    for source, expected in WINDOWS.items():
        rows = paimon.rows(f"SELECT window_start, window_end FROM {source} ORDER BY 1")
        assert [(start[11:16], end[11:16]) for start, end in rows] == expected, source
    bounds = f"TUMBLE_END(ts, {TEN}), TUMBLE_ROWTIME(ts, {TEN})"
    [(end, last)] = paimon.rows(
        f"SELECT {bounds} FROM clicks WHERE n = 1 GROUP BY TUMBLE(ts, {TEN})"
    )
    assert (end[11:19], last[11:]) == ("00:00:00", "23:59:59.999")


def test_a_window_of_a_day_starts_at_the_sessions_midnight(paimon):
    [(start, end)] = paimon.rows("""SET 'table.local-time-zone' = 'Asia/Kolkata';
        WITH t AS (SELECT TO_TIMESTAMP_LTZ(-3600, 0) AS ts)
        SELECT window_start, window_end
        FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY))""")
    assert (start, end) == ("1970-01-01T00:00:00", "1970-01-02T00:00:00")


def test_a_sliding_sum_forgets_a_large_float(paimon):
    rows = "(VALUES (1, 1E20), (2, 1E0), (3, 2E0)) AS t (id, x)"
    query = f"SELECT SUM(x) OVER (ORDER BY id ROWS 1 PRECEDING) FROM {rows} ORDER BY id"
    assert paimon.rows(query)[2] == ("3.0",)


def test_the_default_of_lag_may_be_a_column(paimon):
    query = f"SELECT LAG(v, 1, -id) OVER (ORDER BY id) FROM {NUMBERS} WHERE id > 0 ORDER BY id"
    assert paimon.rows(query) == [(-1,), (None,), (5,), (5,)]


def test_result_types(paimon):
    paimon.rows("""CREATE TABLE t AS
        SELECT SUM(d) AS a, AVG(d) AS b, SUM(f) AS c, CARDINALITY(ARRAY_AGG(d)) AS e,
          RANK() OVER (ORDER BY f) AS r, GROUPING(f) AS g
        FROM (SELECT 1.25 AS d, CAST(1 AS FLOAT) AS f) GROUP BY f""")
    types = [kind.removesuffix(" NOT NULL") for kind in paimon.types("t").values()]
    assert types == ["DECIMAL(38, 2)", "DECIMAL(38, 6)", "FLOAT", "INT", "BIGINT", "BIGINT"]


def test_refusals(paimon):
    paimon.rows(BAGS + CLICKS)
    errors = {query: paimon.error("sql", given=query) for query in REFUSALS}
    assert {query: error for query, error in errors.items() if REFUSALS[query] not in error} == {}
