"""An option works, or is refused by name when it is given. A table that has one still opens."""

import json

import pytest

KEYED = "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, v INT, w INT)"
WITHOUT_EFFECT = [
    ("connector", "kafka"),
    ("write.merge-schema.explicit-cast", "true"),
    ("read.allow.fullScan", "false"),
    ("scan.bounded", "true"),
    ("end-input.watermark", "5"),
    ("format", "csv"),
    ("buckets", "4"),
    ("merge_engine", "aggregation"),
    ("snapshot.retention", "1 d"),
    ("fields.v.aggregate-function", "sum"),
    ("fields.v.sequence-group", "w"),
]


def store(paimon, key, value):
    """Gives table `t` an option as another program would."""
    path = paimon.folder / "warehouse/default.db/t/schema/schema-0"
    schema = json.loads(path.read_text())
    schema["options"][key] = value
    path.write_text(json.dumps(schema))


def files(paimon):
    return sorted(path for path in paimon.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(("key", "value"), [*WITHOUT_EFFECT, ("manifest.format", "orc")])
def test_an_option_without_effect_is_refused_wherever_it_is_given(paimon, key, value):
    option = f"('{key}' = '{value}')"
    assert f"'{key}'" in paimon.error("sql", "-c", f"{KEYED} WITH {option}")
    default = f"--catalog_conf=table-default.{key}={value}"
    assert f"'{key}'" in paimon.error("sql", default, "-c", KEYED)
    assert files(paimon) == []
    paimon.rows(KEYED)
    before = files(paimon)
    for statement in [
        f"ALTER TABLE t SET {option}",
        f"INSERT INTO t /*+ OPTIONS{option} */ VALUES (1, 2, 3)",
        f"CALL sys.compact(`table` => 't', options => '{key}={value}')",
    ]:
        assert f"'{key}'" in paimon.error("sql", "-c", statement)
    assert files(paimon) == before


@pytest.mark.parametrize(("key", "value"), WITHOUT_EFFECT)
def test_a_table_that_has_one_is_written_altered_and_read(paimon, key, value):
    paimon.rows(KEYED)
    store(paimon, key, value)
    assert paimon.rows("""INSERT INTO t VALUES (1, 2, 3); ALTER TABLE t SET ('team' = 'ops');
        ALTER TABLE t RENAME v TO x; SELECT * FROM t""") == [(1, 2, 3)]


def test_values_that_ask_for_nothing_and_own_properties_are_taken(paimon):
    options = {
        "connector": "paimon",
        "manifest.format": "AVRO",
        "sink.parallelism": "4",
        "team": "ops",
        "write.merge-schema": "false",
    }
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    script = f"{KEYED} WITH ({listed}); INSERT INTO t VALUES (1, 2, 3); SELECT * FROM t$options"
    assert dict(paimon.rows(script)) == options


@pytest.mark.parametrize("option", ["'merge-engine' = 'aggregation'", "'sequence.field' = 'v'"])
def test_merging_needs_a_primary_key(paimon, option):
    message = paimon.error("sql", "-c", f"CREATE TABLE t (id INT, v INT) WITH ({option})")
    assert f"{option} has no effect without a primary key" in message


@pytest.mark.parametrize("key", ["scan.snapshot", "team", "s3.endpoint"])
def test_an_option_for_one_read_must_be_known(paimon, key):
    paimon.rows(KEYED)
    assert f"'{key}'" in paimon.error("sql", "-c", f"SELECT * FROM t /*+ OPTIONS('{key}'='1') */")
    assert f"'{key}'" in paimon.error("tail", "t", "--no-follow", "-o", f"{key}=1")


def test_no_avro_manifest_is_added_where_java_would_read_it_as_orc(paimon):
    paimon.rows(f"{KEYED}; INSERT INTO t VALUES (1, 2, 3); INSERT INTO t VALUES (1, 4, 5)")
    store(paimon, "manifest.format", "orc")
    before = files(paimon)
    for statement in [
        "INSERT INTO t VALUES (2, 2, 2)",
        "INSERT INTO t /*+ OPTIONS('manifest.format' = 'avro') */ VALUES (2, 2, 2)",
        "DELETE FROM t WHERE id = 1",
        "TRUNCATE TABLE t",
        "CALL sys.compact('t')",
        "CALL sys.compact_manifest('t')",
    ]:
        assert "'manifest.format'" in paimon.error("sql", "-c", statement), statement
    assert files(paimon) == before
    assert paimon.rows("SELECT * FROM t") == [(1, 4, 5)]
    # Its manifests are Avro, so without the option every release of Java reads them.
    paimon.rows("ALTER TABLE t RESET ('manifest.format'); INSERT INTO t VALUES (2, 2, 2)")


def test_the_format_of_manifests_that_are_orc_cannot_change(paimon):
    paimon.rows(f"{KEYED}; INSERT INTO t VALUES (1, 2, 3)")
    store(paimon, "manifest.format", "orc")
    for path in paimon.folder.glob("warehouse/default.db/t/manifest/manifest-list-*"):
        path.write_bytes(b"ORC")
    assert "ORC manifests" in paimon.error("sql", "-c", "ALTER TABLE t RESET ('manifest.format')")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("datafusion.catalog.default_schema", "shop"),
        ("datafusion.sql_parser.dialect", "mysql"),
        ("datafusion.format.null", "none"),
    ],
)
def test_a_setting_without_effect_is_refused(paimon, key, value):
    assert f"'{key}'" in paimon.error("sql", "-c", f"SET '{key}' = '{value}'")


def test_a_url_with_one_slash_is_no_local_folder(paimon):
    assert "s3://" in paimon.error("sql", "--warehouse", "s3:/bucket/w", "-c", KEYED)
    assert files(paimon) == []


def test_a_storage_option_is_no_option_of_a_remote_table(paimon):
    statement = f"{KEYED} WITH ('s3.secret-key' = 'hunter2')"
    message = paimon.error("sql", paimon.use_minio(), "-c", statement)
    assert "'s3.secret-key' has no effect as a table option" in message


def test_a_csv_table_takes_javas_other_names_for_its_options(paimon):
    table = "CREATE TABLE t (a INT, b STRING) WITH ('type' = 'format-table', 'file.format' = 'csv'"
    assert "'mode'" in paimon.error("sql", "-c", f"{table}, 'mode' = 'dropmalformed')")
    paimon.rows(f"{table}, 'header' = 'true', 'delimiter' = ';', 'nullvalue' = 'NA')")
    paimon.write("warehouse/default.db/t/rows.csv", "a;b\n1;x,y\n2;NA\n")
    assert paimon.rows("SELECT * FROM t ORDER BY a") == [(1, "x,y"), (2, None)]


def test_a_lookup_that_would_wait_for_its_row_is_refused(paimon):
    query = "SELECT /*+ LOOKUP('table' = 'c', {}) */ 1"
    assert paimon.rows(query.format("'async' = 'true'")) == [(1,)]
    retry = query.format("'retry-predicate' = 'lookup_miss'")
    assert "'retry-predicate'" in paimon.error("sql", "-c", retry)
