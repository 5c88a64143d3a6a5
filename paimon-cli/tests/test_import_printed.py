"""What the command prints imports as the same rows, and text keeps its keys apart."""

import pytest

COLUMNS = {
    "BOOLEAN": ["TRUE", "FALSE"],
    "TINYINT": ["-128", "127"],
    "BIGINT": ["-9223372036854775807", "9007199254740993"],
    "FLOAT": ["CAST('NaN' AS FLOAT)", "CAST('3.4028235e38' AS FLOAT)", "0.1", "1E-45"],
    "DOUBLE": ["CAST('-Infinity' AS DOUBLE)", "1.234E0", "5E-324", "1E21", "CAST('-0.0' AS DOUBLE)"],
    "DECIMAL(38, 3)": ["1.234", "-12345678901234567890123456789012345.678"],
    "STRING": ["''", "' '", "' a '", "'NULL'", "'007'", "'a,\"b\"\n\nc'", "'a;b|c'", "'é\\'"],
    "CHAR(3)": ["'a'", "''"],
    "BYTES": ["X''", "X'00ff'", "X'3132'"],
    "DATE": ["DATE '0001-01-01'", "DATE '9999-12-31'"],
    "TIME(3)": ["TIME '00:00:00'", "TIME '23:59:59.999'"],
    "TIME(0)": ["TIME '01:02:03.456'"],
    "TIMESTAMP(6)": ["'9999-12-31 23:59:59.999999'", "'1969-12-31 23:59:59.5'"],
    "TIMESTAMP_LTZ(9)": ["'2026-01-02 03:04:05.123456789'"],
    "ARRAY<STRING>": ["ARRAY['', NULL, 'a\"']", "ARRAY['null']"],
    "ARRAY<DOUBLE>": ["ARRAY[CAST('NaN' AS DOUBLE), 1.234E0]"],
    "MAP<STRING, BYTES>": ["MAP['', X'00', 'a', X'']"],
    "MAP<INT, ARRAY<INT>>": ["MAP[1, ARRAY[2, NULL]]"],
    "MULTISET<DATE>": ["MAP[DATE '2026-01-02', 2]"],
    "ROW<a INT, b STRING>": ["CAST(ROW(1, '') AS ROW<a INT, b STRING>)"],
}
FORMS = ["csv", "json"]


def printed(paimon, form, table):
    return paimon.run("sql", "--format", form, given=f"SELECT * FROM {table}")


def lines(paimon, table):
    return sorted(printed(paimon, "json", table).splitlines())


def fill(paimon, kinds, key=""):
    """Each column's values, then nulls, down to a row that has only those."""
    columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(kinds))
    rows = [
        [str(row)] * bool(key) + [(COLUMNS[kind] + ["NULL"] * 9)[row] for kind in kinds]
        for row in range(9)
    ]
    values = ", ".join(f"({', '.join(row)})" for row in rows)
    paimon.rows(f"""CREATE TABLE t ({key}{columns}); CREATE TABLE u LIKE t;
        INSERT INTO t VALUES {values}""")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kinds", [list(COLUMNS), ["STRING"], ["BYTES"], ["BIGINT"]], ids=len)
def test_every_type_comes_back(paimon, form, kinds):
    fill(paimon, kinds)
    paimon.write(f"a.{form}", printed(paimon, form, "t"))
    paimon.run("import", "default.u", f"a.{form}")
    assert lines(paimon, "u") == lines(paimon, "t")
    paimon.rows(f"INSERT OVERWRITE u SELECT * FROM 'a.{form}'")
    assert lines(paimon, "u") == lines(paimon, "t")


@pytest.mark.parametrize("form", FORMS)
def test_a_new_table_prints_as_its_file(paimon, form):
    fill(paimon, ["BOOLEAN", "BIGINT", "DOUBLE", "STRING", "BYTES", "DATE", "ARRAY<DOUBLE>"])
    paimon.write(f"a.{form}", printed(paimon, form, "t"))
    paimon.run("import", "default.n", f"a.{form}")
    assert printed(paimon, form, "n") == printed(paimon, form, "t")


@pytest.mark.parametrize("form", FORMS)
def test_no_rows_import_as_none(paimon, form):
    paimon.rows("CREATE TABLE t (id INT NOT NULL, s STRING)")
    paimon.write(f"a.{form}", printed(paimon, form, "t"))
    assert "Imported 0 rows" in paimon.run("import", "default.t", f"a.{form}")


def test_tail_makes_a_copy(paimon):
    fill(paimon, list(COLUMNS), key="id INT PRIMARY KEY NOT ENFORCED, ")
    paimon.rows("DELETE FROM t WHERE id = 1; UPDATE t SET c0 = FALSE WHERE id = 0")
    changes = paimon.run("tail", "default.t", "--no-follow", "-o", "scan.snapshot-id=1")
    assert '"-D"' in changes
    paimon.write("a.jsonl", changes)
    paimon.run("import", "default.u", "a.jsonl")
    assert lines(paimon, "u") == lines(paimon, "t")


def test_lines_inside_a_value_do_not_choose_the_delimiter(paimon):
    paimon.write("a.csv", 'id,css\n1,"a;b\nc;d\ne;f\ng;h"\n')
    assert paimon.rows("SELECT * FROM 'a.csv'") == [(1, "a;b\nc;d\ne;f\ng;h")]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('n,s\n1,""\n"",\n', [(1, ""), (None, None)]),
        ('"n","s"\n"1",""\n', [(1, None)]),
        ("n,s\r\n1,a\r\n,\r\n", [(1, "a")]),
    ],
)
def test_empty_fields_mean_what_their_writer_meant(paimon, text, rows):
    paimon.write("a.csv", text)
    assert paimon.rows("SELECT * FROM 'a.csv'") == rows


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("a.csv", "v,n\n3.1,1\n3.2,2\n", "v,n\n3.10,3\n"),
        ("a.csv", "v;n\n3.1;1\n3.2;2\n3.10;3\n", "v;n\n"),
        ("a.jsonl", '{"v":3.1,"n":1}\n{"v":3.2,"n":2}\n{"v":3.10,"n":3}\n', ""),
    ],
)
def test_keys_that_are_one_number_stay_apart(paimon, name, first, second):
    paimon.write(name, first)
    paimon.run("import", "default.t", name, "--primary-key", "v")
    paimon.rows(f"CREATE TABLE u WITH ('primary-key' = 'v') AS SELECT * FROM '{name}'")
    paimon.write(name, second)
    for table in "tu":
        paimon.run("import", f"default.{table}", name)
        rows = [("3.1", 1), ("3.2", 2), ("3.10", 3)]
        assert paimon.rows(f"SELECT * FROM {table} ORDER BY n") == rows


def test_digits_that_no_double_has_keep_a_column_text(paimon):
    paimon.write("a.csv", "x\n1e-3\n0.1234567890123456789\n")
    assert paimon.run("sql", "--format", "csv", given="SELECT * FROM 'a.csv'") == (
        "x\n1e-3\n0.1234567890123456789\n"
    )


@pytest.mark.parametrize(
    ("kind", "value", "fault"),
    [
        ("BYTES", '"plain"', "hexadecimal"),
        ("TIMESTAMP(3)", '"2026-01-02T03:04:05+02:00"', "time zone"),
        ("FLOAT", "1e-60", "too small"),
        ("MAP<INT, INT>", '{"1":1,"01":2}', "twice"),
    ],
)
def test_a_value_that_would_change_is_refused(paimon, kind, value, fault):
    paimon.rows(f"CREATE TABLE t (v {kind})")
    paimon.write("a.jsonl", f'{{"v":{value}}}')
    assert fault in paimon.error("import", "default.t", "a.jsonl")
