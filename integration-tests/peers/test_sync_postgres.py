"""`paimon sync` from a real PostgreSQL: rows, definitions and flags. The source itself says what is right."""

import json
from decimal import Decimal

from conftest import reference
from servers import SOURCES, Conversation, java

LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"
# A type, its type in the lake, a value, and what the lake gives for it if that is not the same text.
TYPES = [
    ("boolean", "BOOLEAN", "t", True),
    ("smallint", "SMALLINT", "-32768", -32768),
    ("integer", "INT", "2147483647", 2147483647),
    ("bigint", "BIGINT", "-9223372036854775808", -(2**63)),
    ("oid", "BIGINT", "4294967295", 2**32 - 1),
    ("real", "FLOAT", "0.1", Decimal("0.1")),
    ("float8", "DOUBLE", "1.7976931348623157e308", Decimal("1.7976931348623157e308")),
    ("float8", "DOUBLE", "NaN"),
    ("numeric(10,2)", "DECIMAL(10, 2)", "-0.05", Decimal("-0.05")),
    ("numeric(38,38)", "DECIMAL(38, 38)", "0." + "9" * 38, Decimal("0." + "9" * 38)),
    ("numeric", "DECIMAL(38, 18)", "12345.678", Decimal("12345.678")),
    ("numeric", "STRING", "0.0000000000000000001"),
    ("numeric", "STRING", "NaN"),
    ("numeric(40,1)", "STRING", "1.5"),
    ("numeric(3,-2)", "STRING", "12300"),
    ("money", "STRING", "$1.50"),
    ("char(4)", "CHAR(4)", "é", "é   "),
    ("varchar(3)", "VARCHAR(3)", "日本語"),
    ("varchar", "STRING", ""),
    ("text", "STRING", 'a\tb\n\\N "c" 🙂'),
    ('"char"', "STRING", "x"),
    ("name", "STRING", "a name"),
    ("bytea", "BYTES", "\\x00ff5c", "00ff5c"),
    ("bit", "BOOLEAN", "1", True),
    ("bit(10)", "BINARY(2)", "1000000001", "0102"),
    ("varbit", "STRING", "00101"),
    ("date", "DATE", "0001-01-01"),
    ("date", "DATE", "9999-12-31"),
    ("time(3)", "TIME(3)", "23:59:59.999"),
    ("time", "TIME(6)", "01:02:03.500"),
    ("time", "STRING", "01:02:03.000001"),
    ("time(0)", "STRING", "24:00:00"),
    ("timetz", "STRING", "01:02:03+05:30"),
    ("timestamp", "TIMESTAMP(6)", "1969-12-31T23:59:59.999999"),
    ("timestamp(3)", "TIMESTAMP(3)", "1900-02-28T01:02:03.450"),
    ("timestamptz", "TIMESTAMP(6) WITH LOCAL TIME ZONE", "2024-02-29 01:00:00.000001+02", "2024-02-28T23:00:00.000001Z"),
    ("interval", "STRING", "1 year 2 mons -3 days +04:05:06.7"),
    ("uuid", "STRING", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("json", "STRING", '{"a":  1}'),
    ("jsonb", "STRING", '{"a": [1, null]}'),
    ("jsonpath", "STRING", '$."a"'),
    ("xml", "STRING", "<a>b</a>"),
    ("inet", "STRING", "::1"),
    ("cidr", "STRING", "127.0.0.0/8"),
    ("macaddr", "STRING", "08:00:2b:01:02:03"),
    ("macaddr8", "STRING", "08:00:2b:01:02:03:04:05"),
    ("point", "STRING", "(1,2)"),
    ("line", "STRING", "{1,2,3}"),
    ("lseg", "STRING", "[(1,2),(3,4)]"),
    ("box[]", "STRING", "{(3,4),(1,2);(1,1),(0,0)}"),
    ("path", "STRING", "((1,2),(3,4))"),
    ("polygon", "STRING", "((1,2),(3,4),(5,0))"),
    ("circle", "STRING", "<(1,2),3>"),
    ("tsvector", "STRING", "'a' 'b'"),
    ("tsquery", "STRING", "'a' & 'b'"),
    ("int4range", "STRING", "[1,5)"),
    ("int4multirange", "STRING", "{[1,2),[4,5)}"),
    ("pg_lsn", "STRING", "16/B374D848"),
    ("mood", "STRING", "glad"),
    ("pair", "STRING", '(1,"a b")'),
    ("price", "DECIMAL(6, 2)", "1.25", Decimal("1.25")),
    ("price[]", "ARRAY<DECIMAL(6, 2)>", "{1.25}", [Decimal("1.25")]),
    ("mood[]", "ARRAY<STRING>", "{sad}", ["sad"]),
    ("int[]", "ARRAY<INT>", "{1,NULL,-3}", [1, None, -3]),
    ("boolean[]", "ARRAY<BOOLEAN>", "{}", []),
    ("text[]", "ARRAY<STRING>", r'{"NULL",NULL,"","a,\"b\\","{"}', ["NULL", None, "", 'a,"b\\', "{"]),
    ("bytea[]", "ARRAY<BYTES>", r'{"\\x01"}', ["01"]),
    ("timestamp[]", "ARRAY<TIMESTAMP(6)>", '{"2020-01-02 03:04:05.678901"}', ["2020-01-02T03:04:05.678901"]),
    ("int[]", "STRING", "{{1,2},{3,4}}"),
    ("int[]", "STRING", "[0:1]={1,2}"),
]


def kinds(job, table):
    return [row["commit_kind"] for row in job.snapshots(table) if row["commit_kind"] != "COMPACT"]


def types(job, table):
    return {row["name"]: row["type"] for row in job.sql(f"DESCRIBE shop.`{table}`")}


def test_every_type_is_the_same_from_a_copy_and_from_the_log(shop, running):
    columns = ", ".join(f"c{n} {case[0]}" for n, case in enumerate(TYPES))
    values = ", ".join(f"$${case[2]}$$" for case in TYPES)
    shop.run(
        f"""CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE pair AS (n int, s text);
        CREATE DOMAIN price AS numeric(6, 2); CREATE TABLE t (id int PRIMARY KEY, {columns});
        INSERT INTO t VALUES (1, {values}); INSERT INTO t VALUES (2);
        ALTER DATABASE {shop.name} SET DateStyle = German; ALTER DATABASE {shop.name} SET TimeZone = 'Asia/Tokyo';
        ALTER DATABASE {shop.name} SET bytea_output = escape; ALTER DATABASE {shop.name} SET extra_float_digits = -5"""
    )
    job = shop.job()
    job.once()
    shop.run(f"INSERT INTO t VALUES (3, {values}); INSERT INTO t VALUES (4)")
    job.once()
    assert kinds(job, "t") == ["APPEND", "APPEND"]
    assert list(types(job, "t").values())[1:] == [case[1] for case in TYPES]
    full, empty = [case[-1] for case in TYPES], [None] * len(TYPES)
    assert [list(row) for row in job.rows("t")] == [[1, *full], [2, *empty], [3, *full], [4, *empty]]
    jvm = running("java", reference)
    jvm.send(op="read", warehouse=str(shop.warehouse), table="shop.t")
    in_java = sorted(json.loads(row) for row in jvm.answer()[0])
    assert [row[1:] for row in in_java[2:]] == [row[1:] for row in in_java[:2]]
    for (_, kind, *_, value), found in zip(TYPES, in_java[0][1:], strict=True):
        assert found == value or kind not in ("STRING", "BIGINT", "ARRAY<STRING>", "BOOLEAN")


def test_large_values_changed_keys_and_truncate(shop):
    shop.run(
        f"""CREATE TABLE docs (id int PRIMARY KEY, n int NOT NULL, body text NOT NULL);
        CREATE TABLE whole (LIKE docs INCLUDING ALL); ALTER TABLE whole REPLICA IDENTITY FULL;
        CREATE TABLE emptied (id int PRIMARY KEY); INSERT INTO emptied VALUES (1), (2);
        CREATE TABLE by_index (code text NOT NULL UNIQUE, n int);
        ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_code_key, ALTER code SET STORAGE EXTERNAL;
        INSERT INTO by_index VALUES (repeat('k', 2500), 1);
        CREATE TABLE swaps (id int PRIMARY KEY DEFERRABLE, n int); INSERT INTO swaps VALUES (1, 1), (2, 2);
        INSERT INTO docs SELECT n, 0, {LARGE} || n FROM generate_series(1, 4) n; INSERT INTO whole TABLE docs"""
    )
    job = shop.job()
    job.once()
    for table in ["docs", "whole"]:
        shop.run(
            f"""UPDATE {table} SET n = 1 WHERE id = 1; UPDATE {table} SET id = 20 WHERE id = 2;
            UPDATE {table} SET id = 21 WHERE id = 20; DELETE FROM {table} WHERE id = 3;
            INSERT INTO {table} VALUES (5, 0, {LARGE}); UPDATE {table} SET n = 5 WHERE id = 5"""
        )
    shop.run(
        """BEGIN; INSERT INTO emptied VALUES (3); TRUNCATE emptied; INSERT INTO emptied VALUES (2), (4);
        DELETE FROM emptied WHERE id = 4; COMMIT; UPDATE by_index SET n = 2; UPDATE swaps SET id = id + 1"""
    )
    assert "copied 2 rows" in job.once()
    assert shop.differences(job, "docs", "whole", "emptied", "by_index", "swaps") == []
    users = {job.snapshots(table)[-1]["commit_user"] for table in ["docs", "whole", "emptied"]}
    assert len(users) == 1 and " at 0/" in users.pop()


def test_columns_are_followed_and_copied_only_where_the_log_cannot_tell(shop):
    in_place = {
        "added": "ADD c int; ALTER TABLE added ALTER c SET DEFAULT 3",
        "widened": "ALTER b TYPE varchar(20)",
        "renamed": "RENAME a TO c; ALTER TABLE renamed RENAME id TO code",
        "swapped": "RENAME a TO c; ALTER TABLE swapped RENAME b TO a; ALTER TABLE swapped RENAME c TO b",
        "dropped": "DROP b",
        "loosened": "ALTER a DROP NOT NULL; UPDATE loosened SET a = NULL",
        "vacuumed": "SET (fillfactor = 50); VACUUM FULL vacuumed",
    }
    copied = {
        "seven": "ADD c int NOT NULL DEFAULT 7",
        "volatile": "ADD c serial",
        "doubled": "ALTER a TYPE int USING a * 2",
        "retyped": "ALTER a TYPE text",
        "replaced": "DROP b, ADD b varchar(5)",
    }
    rekeyed = {"longer": "ALTER id TYPE bigint", "rekeyed": "DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (a)"}
    changes = in_place | copied | rekeyed
    shop.run(
        "".join(
            f"""CREATE TABLE {table} (id int PRIMARY KEY, a int NOT NULL, b varchar(5));
            INSERT INTO {table} VALUES (1, 1, 'x');"""
            for table in changes
        )
    )
    job = shop.job()
    job.once()
    shop.run(
        "".join(
            f"""INSERT INTO {table} VALUES (2, 2, 'y'); ALTER TABLE {table} {change};
            INSERT INTO {table} VALUES (3, '3');"""
            for table, change in changes.items()
        )
    )
    assert "its history is now in shop.longer__before_" in job.once()
    assert shop.differences(job, *changes) == []
    assert {table for table in in_place | copied if "OVERWRITE" in kinds(job, table)} == set(copied)
    assert (types(job, "widened")["b"], types(job, "longer")["id"]) == ("VARCHAR(20)", "BIGINT")

    shop.run("ALTER TABLE added RENAME c TO d; INSERT INTO longer VALUES (5000000000, 1)")
    assert "copied 0 rows" in job.once()
    assert shop.differences(job, "added", "longer") == []


def test_tables_come_are_renamed_and_go(shop):
    shop.run(
        """CREATE SCHEMA audit; CREATE TABLE audit.a (id int PRIMARY KEY); INSERT INTO audit.a VALUES (9);
        CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE gone (LIKE a INCLUDING ALL); INSERT INTO a VALUES (1);
        CREATE TABLE again (LIKE a INCLUDING ALL); INSERT INTO again VALUES (1);
        CREATE TABLE "we'ird ""$1" ("a""b" int PRIMARY KEY); INSERT INTO "we'ird ""$1" VALUES (1)"""
    )
    job = shop.job()
    with job:
        job.wait_for(lambda: job.rows("a") and job.rows("gone") == [] and job.rows("we'ird \"_1") == [(1,)])
        shop.run(
            """INSERT INTO gone VALUES (5); DROP TABLE gone; ALTER TABLE a RENAME TO b; INSERT INTO b VALUES (2);
            CREATE TABLE new (id int PRIMARY KEY); INSERT INTO new VALUES (3);
            DROP TABLE again; CREATE TABLE again (id int PRIMARY KEY, v text); INSERT INTO again VALUES (2, 'v')"""
        )
        job.wait_for(lambda: not shop.differences(job, "b", "new", "again", "audit.a"))
        assert job.stop() == 0
    assert job.rows("gone") == [(5,)] and "OVERWRITE" not in kinds(job, "b")
    assert "a" not in [name for row in job.sql("USE shop; SHOW TABLES") for name in row.values()]


def test_a_partitioned_table_is_one_table(shop):
    shop.run(
        """CREATE TABLE p (id int, day int, v text, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
        CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); INSERT INTO p VALUES (1, 1, 'a'), (2, 1, 'b')"""
    )
    job = shop.job()
    job.once()
    shop.run("CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2); UPDATE p SET day = 2 WHERE id = 2")
    assert "copied 0 rows" in job.once()
    assert shop.differences(job, "p") == []
    for change in [
        """BEGIN; CREATE TABLE p3 (v text, day int NOT NULL, id int NOT NULL); INSERT INTO p3 VALUES ('c', 3, 3);
        ALTER TABLE p ATTACH PARTITION p3 FOR VALUES IN (3); COMMIT""",
        "TRUNCATE p1",
        "CREATE TABLE p4 PARTITION OF p FOR VALUES IN (4); INSERT INTO p VALUES (4, 4); DROP TABLE p4",
        "DROP TABLE p2",
    ]:
        shop.run(change)
        job.once()
        assert shop.differences(job, "p") == [], change


def test_a_value_that_does_not_fit_stops_only_its_table(shop):
    shop.run(
        """CREATE TABLE bad (id int PRIMARY KEY, day date); CREATE TABLE good (id int PRIMARY KEY, n numeric);
        INSERT INTO bad VALUES (1, '2020-01-01'); INSERT INTO good VALUES (1, 1.5)"""
    )
    job = shop.job()
    job.once()
    shop.run("INSERT INTO bad VALUES (2, NULL), (3, 'infinity'); INSERT INTO good VALUES (2, 1 / 3.0)")
    for _ in range(2):
        assert "table shop.bad is stopped: column `day`: 'infinity' does not fit DATE" in job.refusal()
    assert job.rows("bad") == [(1, "2020-01-01")]
    assert job.rows("good") == [(1, "1.5"), (2, "0.33333333333333333333")]
    shop.run("UPDATE bad SET day = NULL WHERE id = 3")
    job.once()
    assert shop.differences(job, "bad") == []


def test_the_only_table_is_not_passed_over_when_it_stops(shop):
    shop.run("CREATE TABLE t (id int PRIMARY KEY, day date)")
    job = shop.job()
    job.once()
    shop.run("INSERT INTO t VALUES (1, 'infinity'), (2, NULL); DELETE FROM t WHERE id = 1")
    assert "table shop.t is stopped" in job.refusal()
    job.once()
    assert job.rows("t") == [(2, None)]


def test_the_flags_of_javas_actions(shop):
    shop.run(
        "".join(
            f"""CREATE SCHEMA {schema}; CREATE TABLE {schema}.skipped (id int);
            CREATE TABLE {schema}.orders (id int PRIMARY KEY, made timestamp NOT NULL, name varchar(9) {more});
            INSERT INTO {schema}.orders VALUES (1, '2026-01-02 03:04', '{schema}');"""
            for schema, more in [("east", ""), ("west", ", extra int")]
        )
    )
    job = shop.job(
        *["--excluding_tables", "skip.*", "--merge_shards", "true", "--table_prefix", "ods_"],
        *["--metadata_column", "schema_name,op_ts", "--primary_keys", "schema_name,day,id"],
        *["--computed_column", "day=date_format(made,yyyy-MM-dd)", "--partition_keys", "day"],
        *["--computed_column", "short=substring(name,1,3)", "--computed_column", "band=truncate(id,10)"],
        *["--type_mapping", "char-to-string", "--table_conf", "bucket=2"],
    )
    assert 'ALTER TABLE "east"."orders" REPLICA IDENTITY FULL;' in job.refusal()
    assert shop.slot() == "" and not shop.warehouse.exists()
    shop.run("ALTER TABLE east.orders REPLICA IDENTITY FULL; ALTER TABLE west.orders REPLICA IDENTITY FULL")
    job.once()
    shop.run("UPDATE east.orders SET made = '2026-05-06'; INSERT INTO west.orders VALUES (-3, '1999-12-31', 'abcd', 8)")
    job.once()
    assert job.rows("ods_orders", "schema_name, id, `day`, short, band, extra, op_ts IS NOT NULL") == [
        ("east", 1, "2026-05-06", "as", 0, None, True),
        ("west", -3, "1999-12-31", "bc", -10, 8, True),
        ("west", 1, "2026-01-02", "es", 0, None, True),
    ]
    assert types(job, "ods_orders")["name"] == "STRING"
    assert (shop.warehouse / "shop.db/ods_orders/day=2026-05-06").exists()
    assert [path.name for path in (shop.warehouse / "shop.db").iterdir()] == ["ods_orders"]
    shop.run("TRUNCATE west.orders")
    job.once()
    assert job.rows("ods_orders", "schema_name") == [("east",)]


def test_a_table_that_was_left_out_or_is_not_ours_is_not_passed_over(shop):
    shop.run("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (LIKE a INCLUDING ALL)")
    job = shop.job()
    job.once()
    shop.run("INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); CREATE TABLE c (id int PRIMARY KEY)")
    job.once("--including_tables", "a")
    job.sql("CREATE TABLE shop.c (id INT PRIMARY KEY NOT ENFORCED); INSERT INTO shop.c VALUES (7)")
    assert "shop.c is stopped: something other than this job has written to it" in job.refusal()
    assert shop.differences(job, "a", "b") == [] and job.rows("c") == [(7,)]
    job.once("--overwrite")
    assert job.rows("c") == []


def test_a_copy_keeps_the_rows_of_a_dropped_shard_in_a_tag(shop):
    shard = "CREATE TABLE s{0} (id int PRIMARY KEY); INSERT INTO s{0} VALUES ({0});".format
    job = shop.job("--table", "t")
    for change in [shard(1) + shard(2), "DROP TABLE s1"]:
        shop.run(change)
        job.once()
    shop.run(shard(3))
    assert "stay in the tag 'before-copy-2'" in job.once()
    assert job.rows("t") == [(2,), (3,)]
    assert job.sql("SELECT MIN(id) AS id FROM shop.t VERSION AS OF 'before-copy-2'") == [{"id": 1}]


def test_what_the_log_tells_only_in_part(shop):
    shop.run(
        """CREATE TYPE pair AS (a int); CREATE TABLE pairs (id int PRIMARY KEY, v pair);
        INSERT INTO pairs VALUES (1, ROW(5));
        CREATE TABLE p (id int PRIMARY KEY, body text) PARTITION BY RANGE (id); ALTER TABLE p REPLICA IDENTITY FULL"""
    )
    job = shop.job()
    job.once()
    shop.run(
        f"""ALTER TYPE pair ADD ATTRIBUTE b int; CREATE TABLE p1 PARTITION OF p DEFAULT;
        INSERT INTO p VALUES (1, {LARGE}); UPDATE p SET id = 2; ALTER TABLE p1 REPLICA IDENTITY FULL"""
    )
    job.once()
    assert job.rows("pairs") == [(1, "(5,)")] and shop.differences(job, "p") == []


def test_flink_streams_a_table(shop, tmp_path):
    shop.run("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    job = shop.job()
    job.once()
    for change in ["UPDATE t SET v = 'c' WHERE id = 1", "DELETE FROM t WHERE id = 2", "TRUNCATE t"]:
        shop.run(change)
        job.once()
    flink = Conversation(java(["flink", "hadoop"], SOURCES / "Flink.java"), tmp_path)
    try:
        query = "SELECT * FROM shop.t /*+ OPTIONS('scan.snapshot-id' = '1') */"
        flink.send(warehouse=str(shop.warehouse), sql=query, follow=6)
        assert [json.loads(row) for row in flink.answer()[0]] == [
            *[["+I", 1, "a"], ["+I", 2, "b"], ["-U", 1, "a"], ["+U", 1, "c"]],
            *[["-D", 2, "b"], ["-D", 1, "c"]],
        ]
    finally:
        flink.stop()
