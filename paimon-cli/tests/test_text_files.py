"""Encodings, spellings of dates and times, and lines of JSON."""

import gzip
import json

import pytest
from test_format_tables import create

ROWS = "id,name\n1,Ada\n2,Zoë\n"
EVENT = json.dumps({"op": "c", "after": {"id": 1, "name": "Zoë"}}, ensure_ascii=False) + "\n"


@pytest.mark.parametrize(
    ("contents", "encoding"),
    [
        (ROWS.encode("utf-16-le"), "utf-16le"),
        (ROWS.encode("utf-16-be"), "utf-16be"),
        (ROWS.encode("cp1252"), "windows-1252"),
        # A mark overrules the flag.
        (ROWS.encode("utf-8-sig"), "windows-1252"),
        (ROWS.encode("utf-16"), "windows-1252"),
    ],
)
def test_a_named_encoding(paimon, contents, encoding):
    paimon.write("a.csv", contents)
    paimon.run("import", "default.t", "a.csv", "--encoding", encoding)
    assert sorted(paimon.rows("SELECT * FROM t")) == [(1, "Ada"), (2, "Zoë")]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_wide_text_that_is_not_recognised_is_refused(paimon, encoding):
    for name, text, command in [
        ("a.csv", "id\n1\n", ["import", "default.t"]),
        ("b.csv", "\nid\n1\n", ["import", "default.t"]),
        ("a.jsonl", EVENT, ["ingest", "default.t", "--format", "debezium-json"]),
        ("a.sql", "SELECT 1", ["sql", "-f"]),
    ]:
        paimon.write(name, text.encode(encoding))
        assert "without a byte-order mark" in paimon.error(*command, name)


@pytest.mark.parametrize(
    ("contents", "flags"),
    [
        (ROWS.replace("ë", "\ud800").encode("utf-16", "surrogatepass"), []),
        (ROWS.encode("utf-16")[:-3], []),
        (ROWS.encode("cp1252"), ["--encoding", "gbk"]),
        (b"\xef\xbb\xbf" + ROWS.encode("cp1252"), []),
    ],
)
def test_no_character_is_replaced(paimon, contents, flags):
    paimon.write("a.csv", contents)
    assert "line 3 is not UTF-8" in paimon.error("import", "default.t", "a.csv", *flags)


def test_a_replacement_character_in_utf8_is_data(paimon):
    paimon.write("a.csv", "\ufeffid,name\n1,\ufffd\n")
    assert paimon.rows("SELECT * FROM 'a.csv'") == [(1, "\ufffd")]


def test_events_in_utf16(paimon):
    paimon.write("a.jsonl", EVENT.encode("utf-16"))
    paimon.run("ingest", "default.t", "--format", "debezium-json", "--primary-key", "id", "a.jsonl")
    assert paimon.rows("SELECT * FROM t") == [(1, "Zoë")]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_compressed_file_is_named_as_one(paimon, name):
    paimon.write(name, gzip.compress(ROWS.encode()))
    assert "compressed" in paimon.error("import", "default.t", name)


def each_as_a_column(paimon, spellings):
    paimon.write("a.jsonl", json.dumps({f"c{n}": text for n, text in enumerate(spellings)}))
    [row] = paimon.rows("SELECT * FROM 'a.jsonl'")
    return dict(zip(spellings, row, strict=True))


def test_spellings_of_a_date(paimon):
    spellings = """2026-09-13|2026-9-13|2026/9/13|2026.09.13|2026-Sep-13|2026年9月13日|13/9/2026|9/13/2026
        |13-09-2026|09-13-2026|13.9.2026|13. 9. 2026|13 Sep 2026|13 Sept 2026|13-SEP-2026|13/sep/2026
        |13. September 2026|13 Sep, 2026|Sep 13 2026|September 13, 2026|Sept. 13, 2026|Sep-13-2026"""
    found = each_as_a_column(paimon, [text.strip() for text in spellings.split("|")])
    assert found == dict.fromkeys(found, "2026-09-13")


def test_spellings_of_a_time(paimon):
    times = {
        "T17:05": "17:05:00",
        " 7:05:09": "07:05:09",
        " 17:05:09,25": "17:05:09.250",
        " 17:05:09.123456789": "17:05:09.123456789",
        ", 5:05 PM": "17:05:00",
        " 12:05:09am": "00:05:09",
        "T17:05:09Z": "17:05:09Z",
        " 17:05:09 UTC": "17:05:09Z",
        " 17:05:09+0530": "11:35:09Z",
        " 17:05:09 -03": "20:05:09Z",
        " 5:05 pm GMT+8": "09:05:00Z",
        "T17:05:09+5:30": "11:35:09Z",
    }
    for date in ["2026-09-13", "13.09.2026"]:
        expected = {date + text: f"2026-09-13T{time}" for text, time in times.items()}
        assert each_as_a_column(paimon, list(expected)) == expected


def test_what_is_no_time_stays_text(paimon):
    texts = ["13/09/26", "26-09-13", "1.2.3", "March 2026", "13 9 2026", "9.13.2026", "2026-02-30"]
    texts += ["MAR132026", "1/2/-2026", "-2026-09-13", "2026-09-130", "20261-09-13", "2026-09-1é"]
    times = ["24:00", "23:59:60", "10", "10:00:00.1234567891", "13:00 PM", "10:00+19", "10:00+é"]
    texts += [f"2026-09-13 {time}" for time in times]
    assert each_as_a_column(paimon, texts) == dict(zip(texts, texts, strict=True))


@pytest.mark.parametrize("text", ["26-09-13 10:00:00", "2026-09-13 10:00", "2026-09-13 1:00:00 PM"])
def test_a_format_table_takes_only_javas_timestamps(paimon, text):
    path = create(paimon, "v TIMESTAMP(3)", "csv") / "a.csv"
    path.write_text("2026-9-3 1:2:3.5\n2026-09-03T01:02\n")
    assert paimon.rows("SELECT * FROM t") == [("2026-09-03T01:02:03.500",), ("2026-09-03T01:02:00",)]
    path.write_text(text)
    assert text in paimon.error("sql", given="SELECT * FROM t")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_format_table_names_the_line_of_json(paimon, end):
    path = create(paimon, "a INT, v ARRAY<INT>", "json") / "a.json"
    lines = ['{"v": [1], "a": 1}', "", '\ufeff{"a": 2, "other": {}}']
    path.write_bytes(end.join(lines).encode())
    assert paimon.rows("SELECT * FROM t") == [(1, [1]), (2, None)]
    for bad, fault in [("[1]", "line 4 must hold one JSON object"), ('{"v": 1}', "line 4, column `v`")]:
        path.write_bytes(end.join([*lines, bad]).encode())
        assert fault in paimon.error("sql", given="SELECT * FROM t")
