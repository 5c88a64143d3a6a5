"""What grants access is in no output of the command, and nothing else is hidden."""

import pytest

SECRET = "hunter2"
LOGIN = f"me:{SECRET}@127.0.0.1:1"


def catalog(**options):
    flags = [f"--catalog_conf={key}={value}" for key, value in options.items()]
    return ["sql", "-c", "SHOW DATABASES", *flags]


@pytest.mark.parametrize("key", ["ssl.private-key", "ssl.key", "s3.secret-key", "kafka.password"])
def test_no_list_of_options_shows_one(paimon, key):
    paimon.rows(f"CREATE TABLE t (id INT) WITH ('{key}' = '{SECRET}', 'team' = 'ops')")
    lists = ["t$options", "t$schemas", "sys.all_table_options"]
    statements = ["SHOW CREATE TABLE t", "SHOW TBLPROPERTIES t"]
    statements += [f"SELECT * FROM {name}" for name in lists]
    for shown in [paimon.run("info", "t"), *(paimon.run("sql", "-c", sql) for sql in statements)]:
        assert key in shown and "******" in shown and "ops" in shown
        assert SECRET not in shown


@pytest.mark.parametrize(
    "arguments",
    [
        ["info", "t", f"--warehouse=s3://key:{SECRET}@bucket/w"],
        ["info", f"s3://key:{SECRET}@bucket/t"],
        ["import", "t", f"s3://key:{SECRET}@bucket/a.csv"],
        ["sql", "-c", "SELECT 1", "--cluster", f"df://{LOGIN}"],
        ["sql", "-c", f"CREATE TABLE t WITH ('type'='object-table', 'path'='s3://k:{SECRET}@b')"],
        ["sql", "-c", f"CREATE TABLE t (id INT) WITH ('parquet.encryption.key' = '{SECRET}')"],
        ["sql", "-c", f"CREATE CATALOG c WITH ('warehouse' = 's3a://key:12/{SECRET}@bucket')"],
        catalog(warehouse=f"hdfs://{LOGIN}/w"),
        catalog(warehouse=f"abfss://lake@127.0.0.1:1/w?sv=1&sig={SECRET}"),
        catalog(**{"fs.azure.abfs.endpoint": LOGIN}),
        catalog(**{"fs.gs.storage.root.url": f"http://{LOGIN}"}),
        catalog(metastore="hive", uri=f"thrift://{LOGIN}"),
        catalog(metastore="rest", warehouse="w", uri=f"http://{SECRET}@127.0.0.1:1"),
        catalog(metastore="rest", warehouse="w", uri=f"127.0.0.1:1/?token={SECRET}"),
        catalog(metastore="jdbc", warehouse="w", uri=f"jdbc:postgresql://{LOGIN}/db"),
        catalog(metastore="jdbc", warehouse="w", uri=f"jdbc:mysql://127.0.0.1:1/d;password={SECRET}"),
        ["sql", "--catalog_conf", "s3.secret-key", SECRET],
        ["sql", "--catalog_conf=s3.secret-key=", SECRET],
        ["sql", "--catalog_conf", f"s3.secret-key:{SECRET}"],
        ["sql", "--catalog_conf", f"s3.secret-key {SECRET}"],
        ["sql", "--catalog_conf", f"fs.azure.account.key:{SECRET}=="],
        ["sql", "--catalog_conf", "s3.region=x", f"s3.secret-key={SECRET}"],
        ["sql", f"s3://key:{SECRET}@bucket/w"],
        ["sql", f"--s3.secret-key={SECRET}"],
        ["import", "t", "--catalog_conf", "s3.region=x", f"s3.secret-key={SECRET}"],
    ],
    ids=" ".join,
)
def test_no_error_shows_one(paimon, arguments):
    paimon.use_minio()
    process = paimon.start(*arguments, "-vv")
    output, errors = process.communicate("")
    assert process.returncode != 0 and "error" in errors
    assert SECRET not in output + errors


def test_ordinary_words_are_not_hidden(paimon):
    secret = "--catalog_conf=s3.secret-key=orders"
    assert "'tokens'" in paimon.error("tokens", status=2)
    assert "'sqll'" in paimon.error("sqll", secret, status=2)
    assert "'xml'" in paimon.error("sql", secret, "--format", "xml", status=2)
    assert "'extra'" in paimon.error("info", "passwords", "extra", status=2)
    paimon.rows("CREATE DATABASE shop")
    assert "default.orders does not exist" in paimon.error("info", "orders", secret)


def test_a_mask_is_not_stored_as_the_value(paimon):
    paimon.rows(f"CREATE TABLE t (id INT) WITH ('ssl.key' = '{SECRET}')")
    [(statement,)] = paimon.rows("SHOW CREATE TABLE t")
    assert "give the real value" in paimon.error("sql", "-c", f"DROP TABLE t; {statement}")
