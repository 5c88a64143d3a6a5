"""Whose keys, which region and which endpoint a store is reached with."""

import hashlib
import json

import pytest
from command_support import Paimon
from mock_aws import MockAws

NOWHERE = "http://127.0.0.1:1"
KEYS = {"s3.access-key": "option", "s3.secret-key": "s"}
VARIABLES = {"AWS_ACCESS_KEY_ID": "variable", "AWS_SECRET_ACCESS_KEY": "s"}
START = "https://sso.invalid/start"
CONFIG = f"""
[profile keys]
aws_access_key_id = keys
aws_secret_access_key = s
region = eu-north-1
[profile role]
role_arn = arn:aws:iam::123456789012:role/lake
source_profile = keys
[profile sso]
sso_start_url = {START}
sso_region = us-east-1
sso_account_id = 123456789012
sso_role_name = lake
[profile process]
credential_process = cat process.json
[profile region]
region = ap-south-1
[profile orphan]
role_arn = arn:aws:iam::123456789012:role/lake
source_profile = gone
[profile partial]
sso_role_name = lake
"""


@pytest.fixture
def aws():
    server = MockAws()
    server.objects["w/shop.db/notes"] = b""
    yield server
    server.stop()


@pytest.fixture
def paimon(tmp_path, aws):
    """Every service that a client could ask, metadata servers among them, is on the loopback."""
    command = Paimon(tmp_path)
    del command.environment["AWS_EC2_METADATA_DISABLED"]
    services = ["AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT"]
    command.environment |= dict.fromkeys(services, aws.url)
    command.environment |= dict.fromkeys(["IDENTITY_ENDPOINT", "HTTPS_PROXY"], NOWHERE)
    command.environment |= dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], "127.0.0.1:1")
    (tmp_path / ".aws/sso/cache").mkdir(parents=True)
    command.write(".aws/config", CONFIG)
    login = {"accessToken": "t", "expiresAt": "2999-01-01T00:00:00Z"}
    cache = f".aws/sso/cache/{hashlib.sha1(START.encode()).hexdigest()}.json"
    command.write(cache, json.dumps(login))
    keys = {"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "s"}
    command.write("process.json", json.dumps(keys))
    return command


def sql(options, script="SHOW DATABASES"):
    options = {"warehouse": "s3://lake/w"} | options
    flags = [f"--catalog_conf={key}={value}" for key, value in options.items()]
    return ["sql", "--format", "csv", "-c", script, *flags]


@pytest.mark.parametrize(
    ("options", "variables", "signer"),
    [
        (KEYS, {"AWS_REGION": "eu-west-1"}, ("option", "eu-west-1", None)),
        (KEYS, {"AWS_PROFILE": "keys"}, ("option", "eu-north-1", None)),
        (KEYS, VARIABLES | {"AWS_SESSION_TOKEN": "other"}, ("option", "us-east-1", None)),
        (KEYS | {"s3.region": "auto"}, {"AWS_REGION": "eu-west-1"}, ("option", "auto", None)),
        ({}, VARIABLES | {"AWS_PROFILE": "keys"}, ("variable", "eu-north-1", None)),
        ({}, {"AWS_PROFILE": "keys"}, ("keys", "eu-north-1", None)),
        ({}, {"AWS_PROFILE": "role"}, ("role", "us-east-1", "role-token")),
        ({}, {"AWS_PROFILE": "sso"}, ("sso", "us-east-1", "sso-token")),
        ({}, {"AWS_PROFILE": "process"}, ("process", "us-east-1", None)),
        ({}, {"AWS_PROFILE": "region"}, ("machine", "ap-south-1", "machine-token")),
        ({}, {"AWS_PROFILE": ""}, ("machine", "us-east-1", "machine-token")),
        (
            {},
            {"AWS_WEB_IDENTITY_TOKEN_FILE": "process.json", "AWS_ROLE_ARN": "arn:aws:iam::1:role/a"},
            ("web", "us-east-1", "web-token"),
        ),
    ],
)
def test_options_come_before_variables_profiles_and_the_machine(
    paimon, aws, options, variables, signer
):
    paimon.environment |= variables
    paimon.run(*sql(options, "CREATE TABLE t (k INT); INSERT INTO t VALUES (1)"))
    assert aws.signers == {signer}
    assert len(aws.issued) <= 1


@pytest.mark.parametrize("keys", [{}, KEYS])
def test_the_endpoint_is_the_options_then_s3s_own_then_the_common_one(paimon, aws, keys):
    keys = keys | {"s3.retry.limit": "0"}
    paimon.environment |= VARIABLES | {"AWS_ENDPOINT_URL_S3": NOWHERE}
    paimon.run(*sql(keys | {"s3.endpoint": aws.url}))
    assert NOWHERE + "/" in paimon.error(*sql(keys))


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"AWS_PROFILE": "kyes"}, "did you mean `keys`"),
        ({"AWS_PROFILE": "keys", "AWS_CONFIG_FILE": "/dev/null"}, "`keys` is in neither"),
        ({"AWS_PROFILE": "orphan"}, "`gone`"),
        ({"AWS_PROFILE": "partial"}, "`partial` gives no keys"),
        ({"AWS_PROFILE": "role"}, "Not your role"),
        ({"AWS_ACCESS_KEY_ID": "variable"}, "AWS_SECRET_ACCESS_KEY is not"),
        ({"AWS_WEB_IDENTITY_TOKEN_FILE": "process.json"}, "AWS_ROLE_ARN is not"),
    ],
)
def test_a_login_that_fails_does_not_become_the_machines(paimon, aws, variables, said):
    paimon.environment |= variables
    aws.is_denying = True
    assert said in paimon.error(*sql({}))
    assert (aws.issued, aws.signers) == ([], set())


def test_keys_that_have_expired_are_renewed(paimon, aws):
    paimon.environment["AWS_PROFILE"], aws.lifetime = "role", 0
    paimon.run(*sql({}, "SHOW DATABASES; SHOW DATABASES"))
    assert len(aws.issued) >= 2


def test_a_reply_that_repeats_the_token_is_shown_without_it(paimon, aws):
    aws.is_denying = True
    message = paimon.error(*sql(KEYS | {"s3.session-token": "hunter2"}))
    assert "ExpiredToken: It has expired." in message and "hunter2" not in message


AZURE = {"warehouse": "abfss://c@lake.dfs.core.windows.net/w", "fs.azure.abfs.endpoint": NOWHERE}


@pytest.mark.parametrize(
    ("options", "variables", "said"),
    [
        ({"s3.session-token": "t"}, {}, "'s3.session-token'"),
        (KEYS | {"s3.connection.ssl.enabled": "true"}, {}, "'s3.connection.ssl.enabled'"),
        (KEYS | {"s3.region": "a", "fs.s3a.region": "b"}, {}, "another spelling"),
        (AZURE | {"fs.azure.account.key.laek.dfs.core.windows.net": "aw=="}, {}, "must give lake"),
        (AZURE, {"AZURE_CLIENT_ID": "c", "AZURE_CLIENT_SECRET": "s"}, "AZURE_TENANT_ID"),
        (AZURE, {"AZURE_STORAGE_CONNECTION_STRING": "s"}, "AZURE_STORAGE_CONNECTION_STRING"),
        ({"warehouse": "hdfs://127.0.0.1:1/w", "hadoop-conf-dir": "gone"}, {}, "'hadoop-conf-dir'"),
    ],
)
def test_a_storage_setting_that_cannot_hold_is_refused(paimon, aws, options, variables, said):
    paimon.environment |= variables
    assert said in paimon.error(*sql(options))
    assert not aws.signers


def test_the_parts_of_an_upload_have_one_size(paimon, aws):
    script = """CREATE TABLE t (v STRING) WITH ('file.compression' = 'none', 'file.block-size' = '7 mb');
        INSERT INTO t SELECT repeat(CAST(value AS STRING), value / 100) FROM generate_series(1, 40000);
        SELECT SUM(length(v)) FROM t"""
    total = sum(len(str(value)) * (value // 100) for value in range(1, 40001))
    assert paimon.run(*sql(KEYS, script)).split()[-1] == str(total)
    assert len(aws.parts) > 3
