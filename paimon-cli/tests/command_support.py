"""Runs the `paimon` command in a folder of its own."""

import json
import os
import subprocess
import time
import uuid
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMAND = Path(os.environ["PAIMON_TEST_COMMAND"])
MINIO_SETTINGS = ["ENDPOINT", "BUCKET", "ACCESS_KEY", "SECRET_KEY"]


class Paimon:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {
            "PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "TZ": "UTC",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def use_minio(self):
        """Puts the keys in the environment, and gives the flag for a new warehouse."""
        setting = {key: os.environ[f"PAIMON_TEST_S3_{key}"] for key in MINIO_SETTINGS}
        self.environment |= {
            "AWS_ENDPOINT_URL": setting["ENDPOINT"],
            "AWS_ACCESS_KEY_ID": setting["ACCESS_KEY"],
            "AWS_SECRET_ACCESS_KEY": setting["SECRET_KEY"],
            "AWS_REGION": "us-east-1",
        }
        return f"--warehouse=s3://{setting['BUCKET']}/{uuid.uuid4()}"

    def write(self, name, contents):
        data = contents.encode() if isinstance(contents, str) else contents
        (self.folder / name).write_bytes(data)

    def start(self, *arguments, **streams):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(
            [COMMAND, *arguments],
            cwd=self.folder,
            env=self.environment,
            text=True,
            **pipes | streams,
        )

    def finish(self, arguments, status, given):
        process = self.start(*arguments)
        output, errors = process.communicate(given, timeout=600)
        assert process.returncode == status, f"{errors} from {arguments}"
        return output, errors

    def run(self, *arguments, given=""):
        return self.finish(arguments, 0, given)[0]

    def error(self, *arguments, given="", status=1):
        return self.finish(arguments, status, given)[1]

    def rows(self, sql, *flags):
        """Numbers with a fraction stay text, so that their digits can be compared."""
        lines = self.run("sql", "--format", "json", *flags, given=sql).splitlines()
        return [tuple(json.loads(line, parse_float=str).values()) for line in lines]

    def types(self, table):
        return {name: kind for name, kind, *_ in self.rows(f"DESCRIBE {table}")}

    def snapshots(self, table):
        return len(list(self.folder.glob(f"warehouse/*.db/{table}/snapshot/snapshot-*")))


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
