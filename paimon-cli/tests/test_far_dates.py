"""Timestamps past 2262, where nanoseconds end, meet other values like any others."""

import random
from datetime import datetime, timedelta

import pytest

TABLE = """CREATE TABLE t (id INT, until {}, day DATE, text STRING, fine TIMESTAMP(9));
INSERT INTO t VALUES
  (1, '9999-12-31 23:59:59', '9999-12-31', '9999-12-31 23:59:59', '2024-01-01 00:00:00.000000001'),
  (2, '2024-01-01 00:00:00', '2024-01-01', '2024-01-02', '2024-01-01 00:00:00.000000001'),
  (3, NULL, NULL, NULL, NULL);"""
CONDITIONS = {
    "until = '9999-12-31 23:59:59'": [1],
    "until IN ('9999-12-31 23:59:59', '2000-01-01')": [1],
    "until BETWEEN '2024-06-01' AND '9999-12-31 23:59:59.5'": [1],
    "until = TO_TIMESTAMP('9999-12-31 23:59:59')": [1],
    "until < '2024-01-01 00:00:00.000000001'": [2],
    "until = '2024-01-01 00:00:00.000000001'": [],
    "until > DATE '9999-12-31'": [1],
    "until > NOW()": [1],
    "until > CURRENT_TIMESTAMP - INTERVAL '1' DAY": [1],
    "until > CURRENT_DATE": [1],
    "until = text": [1],
    "until = day": [2],
    "until < fine": [2],
    "fine < '9999-12-31'": [1, 2],
    "fine > day": [2],
    "day > NOW()": [1],
    "COALESCE(until, NOW()) > '2025-01-01'": [1, 3],
    "COALESCE(until, '9999-12-31') > NOW()": [1, 3],
    "CASE WHEN id = 3 THEN NOW() ELSE until END > DATE '2025-01-01'": [1, 3],
    "GREATEST(until, day) = until": [1, 2],
    "until - day > INTERVAL '1' HOUR": [1],
    "until - NOW() > INTERVAL '1' DAY": [1],
    "id IN (SELECT id FROM t JOIN (SELECT day AS until FROM t) AS d USING (until))": [2],
    "until IN (SELECT text FROM t)": [1],
    "day IN (SELECT until FROM t)": [2],
    "id IN (SELECT a.id FROM t a JOIN t b ON a.until = b.text)": [1],
    "until = (SELECT MAX(x) FROM (SELECT until AS x FROM t UNION SELECT day FROM t UNION SELECT NOW()))": [1],
    "CAST(until AS TIMESTAMP(2)) > DATE '9999-12-31'": [1],
    "TO_CHAR(CAST(until AS TIMESTAMP), CONCAT('%Y', LEFT(text, 0))) = '9999'": [1],
}


@pytest.mark.parametrize("kind", ["TIMESTAMP(6)", "TIMESTAMP(3)", "TIMESTAMP_LTZ(6)"])
def test_conditions_on_the_last_day(paimon, kind):
    paimon.rows(TABLE.format(kind))
    script = (f"SELECT {n}, id FROM t WHERE {test};" for n, test in enumerate(CONDITIONS))
    rows = paimon.rows("".join(script))
    found = {test: sorted(id for at, id in rows if at == n) for n, test in enumerate(CONDITIONS)}
    assert found == CONDITIONS


def test_a_row_is_closed_by_its_open_end(paimon):
    paimon.rows(TABLE.format("TIMESTAMP(6)"))
    paimon.rows("UPDATE t SET until = COALESCE(until, NOW()) WHERE until IS DISTINCT FROM '2024-01-01'")
    assert paimon.rows("SELECT until FROM t WHERE id = 1") == [("9999-12-31T23:59:59",)]
    assert paimon.rows("SELECT COUNT(until) FROM t") == [(3,)]


def test_periods_start_where_the_calendar_says(paimon):
    dice, first = random.Random(1), datetime(1, 1, 8)
    times = sorted(first + timedelta(seconds=dice.randrange(315_500_000_000)) for _ in range(50))
    values = ", ".join(f"('{time}')" for time in times)
    paimon.rows(f"CREATE TABLE t (at TIMESTAMP(6)); INSERT INTO t VALUES {values}")
    starts = [f"DATE_TRUNC('{period}', at)" for period in ["week", "month", "quarter", "year"]]
    starts += ["DATE_TRUNC('year', CAST(at AS DATE))", "DATE_BIN(INTERVAL '6' HOUR, at)"]

    def expected(time):
        day = time.replace(hour=0, minute=0, second=0)
        month, year = day.replace(day=1), day.replace(month=1, day=1)
        quarter = month.replace(month=(day.month - 1) // 3 * 3 + 1)
        week = day - timedelta(days=day.weekday())
        return [week, month, quarter, year, year, day.replace(hour=time.hour // 6 * 6)]

    rows = paimon.rows(f"SELECT {', '.join(starts)} FROM t ORDER BY at")
    assert [list(map(datetime.fromisoformat, row)) for row in rows] == list(map(expected, times))
    year = "DATE_TRUNC('year', at)"
    rollup = f"SELECT GROUPING({year}), COUNT(*) FROM t GROUP BY ROLLUP ({year}) ORDER BY 1 DESC"
    assert paimon.rows(rollup)[0] == (1, 50)
