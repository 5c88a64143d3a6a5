"""Spark's functions of text, and what is refused. `integration-tests/sql` compares with Flink."""

import hashlib
import json
import random
import re
import zlib

import pytest

DOCUMENT = """'{"a": [{"b": "x"}, {"b": 2}, {"c": null}], "n": null, "s": "é"}'"""


@pytest.mark.parametrize(
    "expression, expected",
    [
        ("'abc' RLIKE 'b.$'", True),
        (r"'a_' LIKE '%\_' ESCAPE '\' AND 'ab' NOT LIKE '%\_' ESCAPE '\'", True),
        ("'abc' NOT RLIKE '^b' AND 'abc' REGEXP ''", True),
        (r"REGEXP_LIKE('٣', '\d')", False),
        (r"REGEXP_EXTRACT_ALL('100-200, 300-400', '(\d+)-(\d+)')", ["100", "300"]),
        (r"REGEXP_EXTRACT_ALL('ab a', 'a(b)?', 1)", ["b", ""]),
        ("REGEXP_COUNT('Steven Jones and Stephen Smith', 'Ste(v|ph)en')", 2),
        ("REGEXP_SUBSTR('Steven Jones', 'Ste(v|ph)en')", "Steven"),
        ("REGEXP_INSTR('üser@spark.apache.org', '@[^.]*')", 5),
        ("SUBSTRING_INDEX('www.apache.org', '.', 2)", "www.apache"),
        ("SUBSTRING_INDEX('www.apache.org', '.', -1)", "org"),
        ("POSITION('bar', 'foobarbar')", 4),
        ("POSITION('bar', 'foobarbar', 5)", 7),
        ("REPLACE('ABCabc', 'abc')", "ABC"),
        ("OVERLAY('Spark SQL' PLACING '_' FROM 6)", "Spark_SQL"),
        ("CONCAT(UCASE('a'), LCASE('B'), SPACE(2), CHAR(65), LEN('é'))", "Ab  A1"),
        ("SUBSTR(TIMESTAMP '2024-02-29 23:59:58', 1, 13)", "2024-02-29 23"),
        (
            "'on ' || DATE '2024-02-29' || ' ' || 1E10 || CONCAT(7, 0.50)",
            "on 2024-02-29 1.0E1070.50",
        ),
        ("CONCAT_WS('/', 'a', ARRAY['b', NULL, 'c'], NULL, ARRAY[1], 2)", "a/b/c/1/2"),
        ("LENGTH(x'ff00') + LENGTH(1E10)", 8),
        ("TRIM(LEADING 1 FROM 112) || UPPER(7) || SPLIT_PART('a.b', '.', -1)", "27b"),
        ("SUBSTRING_INDEX(TIMESTAMP '2024-02-29 23:59:58', ' ', 1)", "2024-02-29"),
        ("MD5(x'61')", hashlib.md5(b"a").hexdigest()),
        ("ELT(2, 'scala', 'java')", "java"),
        ("ELT(3, 'scala', 'java')", None),
        ("STARTSWITH('Spark', 'Sp') AND ENDSWITH('Spark', 'rk')", True),
        ("BASE64('Spark SQL')", "U3BhcmsgU1FM"),
        ("DECODE(UNBASE64('U3Bhcmsg\r\nU1FM'), 'UTF-8')", "Spark SQL"),
        ("DECODE(UNHEX('537061726B'), 'UTF-8')", "Spark"),
        ("HEX(UNHEX('123'))", "0123"),
        ("UNHEX('GG')", None),
        ("HEX(ENCODE('aé', 'UTF-16LE'))", "6100E900"),
        ("URL_ENCODE('https://a.org/é *')", "https%3A%2F%2Fa.org%2F%C3%A9+*"),
        ("URL_DECODE('%C3%A9+%2B')", "é +"),
        (f"GET_JSON_OBJECT({DOCUMENT}, '$.s')", "é"),
        (f"GET_JSON_OBJECT({DOCUMENT}, '$.n')", None),
        (f"GET_JSON_OBJECT({DOCUMENT}, '$.a[1]')", '{"b":2}'),
        (f"GET_JSON_OBJECT({DOCUMENT}, '$.a[*].b')", '["x",2]'),
        (f"JSON_OBJECT_KEYS({DOCUMENT})", ["a", "n", "s"]),
        ('JSON_ARRAY_LENGTH(\'[1, [2, 3], {"f": "]"}]\')', 3),
        ("JSON_ARRAY_LENGTH('[1, 2')", None),
        ("JSON_VALUE('[4000000000]', '$[0]' RETURNING BIGINT)", 4_000_000_000),
        ("JSON_EXISTS('{}', '$.a' UNKNOWN ON ERROR)", None),
    ],
)
def test_a_call_gives_its_documented_value(paimon, expression, expected):
    assert paimon.rows(f"SELECT {expression}") == [(expected,)]


@pytest.mark.parametrize(
    "expression, message",
    [
        ("REGEXP_REPLACE('a', '(', '')", "the pattern '(' lacks a `)`"),
        (r"'a' RLIKE '\G'", r"has `\G`, which is not supported"),
        (r"'a' RLIKE '\p{InGreek}'", r"has `\p{InGreek}`, which is not supported"),
        (f"'a' RLIKE '{'(' * 1000}'", "is nested too deeply"),
        ("'a' RLIKE '((a{999}){999}){999}'", "is too large"),
        ("REPEAT('a', 60) RLIKE '(a|aa)+\\1b'", "too many ways to match"),
        (
            "REGEXP_REPLACE('a', 'a', 'b', 'g')",
            "REGEXP_REPLACE(text, pattern, replacement) does not",
        ),
        ("REGEXP_EXTRACT_ALL('a', 'a')", "has no group 1"),
        ("'a' LIKE 'a!' ESCAPE '!'", "'!' escapes nothing"),
        ("'a' LIKE 'a' ESCAPE '!!'", "ESCAPE takes one character"),
        ("REPEAT('ab', 9223372036854775807)", "longer than 2 GiB"),
        ("LPAD('a', 9223372036854775807, 'b')", "longer than 2 GiB"),
        ("REVERSE(ARRAY[1])", "REVERSE(text) does not take"),
        ("LENGTH(ARRAY[1])", "CHAR_LENGTH(text) does not take"),
        ("SHA2('a', 100)", "not 100"),
        ("ENCODE('a', 'hex')", "for digits use HEX"),
        ("FROM_BASE64('a b!')", "'a b!' is not Base64"),
        ("URL_DECODE('100%')", "lacks its two digits"),
        ("JSON_VALUE('{}', '$..a')", "the JSON path '$..a' is not supported"),
        ("JSON_QUERY('[]', '$[?(@.a)]')", "is not supported"),
        ("JSON_VALUE('{}', 'lax $.a' ERROR ON EMPTY)", "the path finds nothing"),
        ("JSON_VALUE('[1.5]', '$[0]' RETURNING INTEGER)", "cannot return 1.5 as INT"),
        ("JSON_QUERY(REPEAT('[', 9999) || REPEAT(']', 9999), '$')", "levels deep"),
        ("JSON_OBJECT(CAST(NULL AS STRING) VALUE 1)", "the key of a JSON object is null"),
        ("TO_JSON(1)", "Use JSON_STRING"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(paimon, expression, message):
    assert message in paimon.error("sql", given=f"SELECT {expression}")


def test_digests_are_right_at_every_length_of_padding(paimon):
    texts = "SELECT value, REPEAT('x', value) AS s FROM generate_series(0, 200)"
    rows = paimon.rows(
        f"SELECT SHA1(s), CRC32(s), SHA2(s, 256 * (value % 3)) FROM ({texts}) ORDER BY value"
    )
    for length, row in enumerate(rows):
        text, sha2 = b"x" * length, hashlib.sha512 if length % 3 == 2 else hashlib.sha256
        assert row == (hashlib.sha1(text).hexdigest(), zlib.crc32(text), sha2(text).hexdigest())
    assert len(rows) == 201


def test_random_patterns_find_what_pythons_find(paimon):
    draws = random.Random(1)

    def pattern(depth):
        if depth == 0:
            return draws.choice(["a", "b", ".", "[ab]", r"\w", "[^a]"])
        one, other = pattern(depth - 1), pattern(draws.randrange(depth))
        repeat = draws.choice(["+", "+?", "{2}", "{1,2}"])
        look = draws.choice([f"(?={other})", f"(?!{other})", "(?<=a)", "(?<!b.)", r"\b", "$", "b*"])
        return draws.choice([one + other, f"({one}|{other})", f"({one}){repeat}", one + look])

    cases = [("".join(draws.choices("ab c", k=10)), pattern(4)) for _ in range(500)]
    lines = (json.dumps({"n": n, "s": text, "p": source}) for n, (text, source) in enumerate(cases))
    paimon.write("cases.jsonl", "\n".join(lines))
    rows = paimon.rows("SELECT REGEXP_REPLACE(s, p, '#') FROM 'cases.jsonl' ORDER BY n")
    assert rows == [(re.sub(source, "#", text),) for text, source in cases]


def test_a_view_keeps_the_meaning_of_special_syntax(paimon):
    query = r"SELECT s FROM t WHERE s LIKE 'a\%' AND JSON_ARRAY(s) IS JSON ARRAY"
    paimon.rows(r"CREATE TABLE t (s STRING); INSERT INTO t VALUES ('a\b'), ('a%')")
    assert paimon.rows(f"CREATE TEMPORARY VIEW v AS {query}; SELECT * FROM v") == [("a\\b",)]


def test_constants_and_columns_mix_in_any_position(paimon):
    calls = "SUBSTRING_INDEX('a.b', s, n), SPLIT_PART('a.b', s, n), SPLIT_PART(s, 'a', 1)"
    calls += ", BTRIM('.a.', s), LTRIM(s, '.'), CONCAT_WS(s, ARRAY['x', s], 'y')"
    rows = paimon.rows(f"SELECT {calls} FROM (VALUES ('.', 1), ('a', 2)) AS t (s, n) ORDER BY n")
    assert rows == [("a", "a", ".", "a", "", "x...y"), ("a.b", ".b", "", ".a.", "a", "xaaay")]
