"""Spark's functions of dates and times, and the session's time zone."""

import time

import pytest

SHANGHAI = "SET 'table.local-time-zone' = 'Asia/Shanghai';"
ANSWERS = {
    "DATE_ADD('2016-07-30', 2)": "2016-08-01",
    "DATE_SUB(DATE '2016-03-01', 1)": "2016-02-29",
    "DATEADD(HOUR, 2, TIMESTAMP '2016-03-01 23:00:00')": "2016-03-02T01:00:00",
    "DATEDIFF('2009-07-30', TIMESTAMP '2009-07-31 23:00:00')": -1,
    "ADD_MONTHS('2016-08-31', 1)": "2016-09-30",
    "MONTHS_BETWEEN('1997-02-28 10:30:00', '1996-10-30')": "3.94959677",
    "LAST_DAY('2024-02-12')": "2024-02-29",
    "NEXT_DAY('2015-01-14', 'TU')": "2015-01-20",
    "NEXT_DAY('2015-01-14', 'wednesday')": "2015-01-21",
    "TRUNC('2019-08-04', 'week')": "2019-07-29",
    "TRUNC(DATE '2009-02-12', 'MM')": "2009-02-01",
    "WEEKDAY('2009-07-30')": 3,
    "WEEKOFYEAR('2008-02-20')": 8,
    "DAY('2009-07-30')": 30,
    "FROM_UTC_TIMESTAMP('2016-08-31', 'Asia/Seoul')": "2016-08-31T09:00:00",
    "TO_UTC_TIMESTAMP('2016-08-31', 'Asia/Seoul')": "2016-08-30T15:00:00",
    "FROM_UTC_TIMESTAMP('9999-07-01', 'Europe/Berlin')": "9999-07-01T02:00:00",
    "CONVERT_TIMEZONE('Europe/Brussels', 'GMT-8', '2021-12-06')": "2021-12-05T15:00:00",
    "UNIX_DATE(DATE '1970-01-02')": 1,
    "DATE_FROM_UNIX_DATE(-1)": "1969-12-31",
    "UNIX_MILLIS(TIMESTAMP_SECONDS(1.5))": 1500,
    "UNIX_MICROS(TIMESTAMP_MILLIS(-1))": -1000,
    "UNIX_SECONDS(TIMESTAMP_MICROS(-1))": -1,
    "UNIX_TIMESTAMP(DATE '1970-01-02')": 86400,
    "TO_TIMESTAMP(86400)": "1970-01-02T00:00:00",
    "DATE '9999-12-31' + TIME '23:59:59'": "9999-12-31T23:59:59",
    "TIMESTAMP '9999-12-31 12:00:00' AT TIME ZONE 'Asia/Tokyo'": "9999-12-31T03:00:00Z",
    "TO_TIMESTAMP_LTZ(0, 0) AT TIME ZONE 'Asia/Tokyo'": "1970-01-01T09:00:00",
    "DATE '2024-01-01' + INTERVAL '6' DAY / 2": "2024-01-04",
    "SECOND(TIMESTAMP '1969-12-31 23:59:59.999')": 59,
    "CAST(TIMESTAMP '1969-12-31 23:59:59.9999' AS TIMESTAMP(3))": "1969-12-31T23:59:59.999",
    "CURRENT_DATE = CAST(LOCALTIMESTAMP AS DATE)": True,
    "UNIX_TIMESTAMP() = UNIX_SECONDS(NOW())": True,
    "CURRENT_ROW_TIMESTAMP() >= CURRENT_TIMESTAMP": True,
    "HOUR(CURRENT_TIME) = HOUR(PROCTIME())": True,
}
REFUSALS = {
    "DATE_FORMAT(NOW(), 'yyyy-MM-ddTHH')": "the letter T",
    "TO_TIMESTAMP('2024', 'YYYY')": "the letter Y",
    "TO_CHAR(NOW(), 'yyyy')": "DATE_FORMAT",
    "CAST(NOW() AS BIGINT)": "UNIX_SECONDS",
    "CAST(1 AS TIMESTAMP)": "TO_TIMESTAMP_LTZ",
    "TIMESTAMP '2023-02-30 00:00:00'": "2023-02-30",
    "CONVERT_TZ('2024-01-01 00:00:00', 'UTC', 'Mars')": "'Mars' is not a time zone",
    "CONVERT_TZ('2024-01-01 00:00:00', 'UTC', '+08:00')": "GMT+08:00",
    "TIMESTAMPADD(FORTNIGHT, 1, NOW())": "FORTNIGHT",
    "TIMESTAMPADD(YEAR, 9223372036854775807, NOW())": "out of the range",
    "TIMESTAMPDIFF(SECOND, DATE '1900-01-01', DATE '2000-01-01')": "overflows INT",
    "INTERVAL '1' DAY TO SECOND": "does not fit",
    "YEAR(TIME '01:02:03')": "a TIME has no YEAR",
}


def answers(paimon, expressions, before=""):
    rows = paimon.rows(before + "".join(f"SELECT {expression};" for expression in expressions))
    return {expression: value for expression, (value,) in zip(expressions, rows, strict=True)}


def test_functions_that_flink_lacks(paimon):
    assert answers(paimon, ANSWERS) == ANSWERS


@pytest.mark.parametrize("expression", REFUSALS)
def test_a_refusal_names_its_cause(paimon, expression):
    assert REFUSALS[expression] in paimon.error("sql", "-c", f"SELECT {expression}")


def test_a_timestamp_is_spelled_with_the_digits_of_its_column(paimon):
    paimon.rows("CREATE TABLE t (a TIMESTAMP(1)); INSERT INTO t VALUES ('2024-01-01 00:00:00')")
    query = "SELECT CAST(MAX(b) AS STRING) FROM (SELECT a AS b FROM t WHERE a IS NOT NULL) AS s"
    assert paimon.rows(query) == [("2024-01-01 00:00:00.0",)]


def test_the_zone_governs_functions_and_printing(paimon):
    instant = "TO_TIMESTAMP_LTZ(72000, 0)"
    expected = {
        "CURRENT_TIMEZONE()": "Asia/Shanghai",
        instant: "1970-01-02T04:00:00+08:00",
        f"ARRAY[{instant}]": ["1970-01-02T04:00:00+08:00"],
        f"TO_CHAR({instant}, '%d %H %z')": "02 04 +0800",
        f"DATE_FORMAT({instant}, 'dd HH XXX')": "02 04 +08:00",
        f"CAST(ARRAY[{instant}] AS STRING)": "[1970-01-02 04:00:00.000]",
        f"CAST(ARRAY[{instant}] AS ARRAY<TIMESTAMP(3)>)": ["1970-01-02T04:00:00"],
        f"DATE_PART('hour', {instant})": 4,
        f"DATE_TRUNC('day', {instant})": "1970-01-02T00:00:00+08:00",
        f"DATE_TRUNC('week', {instant})": "1969-12-29T00:00:00+08:00",
        f"{instant} = '1970-01-02 04:00:00'": True,
        f"{instant} IN (SELECT * FROM (VALUES (TIMESTAMP '1970-01-02 04:00:00')) AS v)": True,
        f"COUNT(*) FROM (SELECT {instant} AS a UNION SELECT TIMESTAMP '1970-01-02 04:00:00')": 1,
    }
    assert answers(paimon, expected, SHANGHAI) == expected


def test_a_day_is_truncated_across_a_change_of_the_clocks(paimon):
    query = """SET 'table.local-time-zone' = 'America/New_York';
        SELECT DATE_TRUNC('day', at), DATE_TRUNC('hour', at)
        FROM (SELECT CAST('2023-11-05 06:30:00Z' AS TIMESTAMP_LTZ(3)) AS at)"""
    assert paimon.rows(query) == [("2023-11-05T00:00:00-04:00", "2023-11-05T01:00:00-05:00")]


def test_the_zone_is_the_machines_until_it_is_set(paimon):
    paimon.environment["TZ"] = "Asia/Tokyo"
    ask = "SELECT FROM_UNIXTIME(0, 'HH');"
    script = f"{ask} SET spark.sql.session.timeZone = 'GMT-3'; {ask} RESET; {ask}"
    assert paimon.rows(script) == [("09",), ("21",), ("09",)]
    assert "'Mars'" in paimon.error("sql", "-c", "SET 'table.local-time-zone' = 'Mars'")


def test_the_zone_governs_writes(paimon):
    eight = "TIMESTAMP '2024-01-01 08:00:00'"
    paimon.rows(f"""{SHANGHAI}
        CREATE TABLE t (id INT, at TIMESTAMP_LTZ(3), wall TIMESTAMP(3), many ARRAY<TIMESTAMP_LTZ(3)>);
        INSERT INTO t VALUES (1, {eight}, '2024-01-01 00:00:00Z', ARRAY[{eight}]);
        INSERT INTO t SELECT 2, '2024-01-01 08:00:00', at, ARRAY[wall] FROM t;
        INSERT INTO t (id) VALUES (3);
        UPDATE t SET at = {eight}, wall = TO_TIMESTAMP_LTZ(1704067200, 0), many = ARRAY[{eight}]
        WHERE id = 3""")
    row = ("2024-01-01T00:00:00Z", "2024-01-01T08:00:00", ["2024-01-01T00:00:00Z"])
    assert paimon.rows("SELECT at, wall, many FROM t") == [row] * 3
    query = "SELECT COUNT(*) FROM t WHERE at = wall AND wall = TO_TIMESTAMP_LTZ(1704067200, 0)"
    assert paimon.rows(SHANGHAI + query) == [(3,)]


@pytest.mark.parametrize("machine", ["UTC", "Asia/Shanghai"])
@pytest.mark.parametrize("setting", ["", "SET 'table.local-time-zone' = 'America/Lima';"])
def test_travel_to_a_commit_time_reads_that_snapshot(paimon, machine, setting):
    paimon.environment["TZ"] = machine
    paimon.rows("CREATE TABLE t (n INT)")
    for n in range(3):
        paimon.rows(f"INSERT INTO t VALUES ({n})")
    [(text, seconds)] = paimon.rows(f"""{setting}
        SELECT CAST(commit_time AS STRING), UNIX_MILLIS(commit_time) * 0.001
        FROM t$snapshots WHERE snapshot_id = 2""")
    assert abs(float(seconds) - time.time()) < 3000
    for clause in [
        f"TIMESTAMP AS OF '{text}'",
        f"TIMESTAMP AS OF {seconds}",
        f"FOR SYSTEM_TIME AS OF TIMESTAMP '{text}'",
        f"/*+ OPTIONS('scan.timestamp' = '{text}') */",
    ]:
        assert paimon.rows(f"{setting} SELECT COUNT(*) FROM t {clause}") == [(2,)], clause


def test_a_value_and_its_cast_can_meet_in_one_query(paimon):
    paimon.rows("""CREATE TABLE t (ts TIMESTAMP(3));
        INSERT INTO t VALUES (TIMESTAMP '2026-01-02 00:00:00')""")
    [(_, day)] = paimon.rows("SELECT MIN(ts), MIN(CAST(ts AS DATE)) FROM t")
    assert day == "2026-01-02"
    assert paimon.rows("SELECT ts IN (SELECT DATE '2026-01-02') FROM t") == [(True,)]


def test_a_year_is_looked_for_as_a_range(paimon):
    paimon.rows("""CREATE TABLE t (d DATE);
        INSERT INTO t VALUES (DATE '2025-12-31'); INSERT INTO t VALUES (DATE '2026-01-01')""")
    query = "SELECT d FROM t WHERE EXTRACT(YEAR FROM d) = 2026"
    assert paimon.rows(query) == [("2026-01-01",)]
    assert "2027-01-01" in str(paimon.rows("EXPLAIN " + query))
