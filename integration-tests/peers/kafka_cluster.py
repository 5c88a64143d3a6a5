"""Two real Kafka brokers with Debezium beside them, and mocks of the web services around Kafka."""

from __future__ import annotations

import base64
import json
import subprocess
import threading
import time
from collections.abc import Iterable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import servers
from servers import SECRET, free_port

PROGRAM = Path(__file__).parent / "kafka" / "Kafka.java"
MODULES = "org.apache.kafka.common.security"
# Only the first broker has more than the first.
LISTENERS = {"PLAIN": "PLAINTEXT", "RELAYED": "PLAINTEXT", "TLS": "SSL", "LOGIN": "SASL_SSL"}


def record(
    topic: str, value: object, key: object = None, partition: int | None = None, time: int | None = None
) -> dict[str, object]:
    """Bytes are sent as they are, and anything else as JSON."""

    def text(part: object) -> str | None:
        if part is None:
            return None
        return part.decode("latin-1") if isinstance(part, bytes) else json.dumps(part)

    return {"topic": topic, "key": text(key), "value": text(value), "partition": partition, "time": time}


class Kafka:
    def __init__(self, folder: Path) -> None:
        self.folder, self.controller, self.second = folder, free_port(), free_port()
        self.ports = {name: free_port() for name in [*LISTENERS, "relay"]}
        self.address = f"127.0.0.1:{self.ports['PLAIN']}"
        self.make_certificates()
        self.jvm = servers.Conversation(servers.java(["kafka"], PROGRAM, self.address), folder)
        for node in (1, 2):
            lines = [f"{key}={value}\n" for key, value in self.settings(node).items()]
            (folder / f"{node}.properties").write_text("".join(lines))
            users = [f"--add-scram=SCRAM-SHA-{bits}=[name=app,password={SECRET}]" for bits in (256, 512)]
            where = ["--cluster-id=cGFpbW9uLXRlc3Qta2Fma2", f"--config={node}.properties"]
            self.ask("format", words=["format", *where, *users])
            self.start(node)
        self.web = ThreadingHTTPServer(("127.0.0.1", 0), web_services(folder))
        self.web_url = f"http://127.0.0.1:{self.web.server_port}"
        threading.Thread(target=self.web.serve_forever, daemon=True).start()

    def make_certificates(self) -> None:
        """`ca.pem` signs `broker.pem`, which is for 127.0.0.1, and `client.pem`. They hold their keys."""
        for name in ("ca", "broker", "client"):
            signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
            signed += ["-addext", "subjectAltName=IP:127.0.0.1"]
            command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj"
            files = [f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
            subprocess.run(
                [*command.split(), *files, *(signed if name != "ca" else [])],
                cwd=self.folder, check=True, capture_output=True,
            )
            parts = [(self.folder / f"{name}.{part}").read_text() for part in ("key", "crt")]
            (self.folder / f"{name}.pem").write_text("".join(parts))

    def settings(self, node: int) -> dict[str, object]:
        ports = {name: self.ports[name] for name in LISTENERS} if node == 1 else {"PLAIN": self.second}
        shown = ports | ({"RELAYED": self.ports["relay"]} if node == 1 else {})
        bound = ports | ({"CONTROLLER": self.controller} if node == 1 else {})
        protocols = LISTENERS | {"CONTROLLER": "PLAINTEXT"}
        logins = {
            "plain": f'plain.PlainLoginModule required user_app="{SECRET}"',
            "scram-sha-256": "scram.ScramLoginModule required",
            "scram-sha-512": "scram.ScramLoginModule required",
            "oauthbearer": "oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=a",
        }
        internal = ["offsets.topic", "transaction.state.log"]
        return {
            "node.id": node,
            "process.roles": "broker,controller" if node == 1 else "broker",
            "log.dirs": self.folder / f"data{node}",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in bound.items()),
            "advertised.listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in shown.items()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "inter.broker.listener.name": "PLAIN",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@127.0.0.1:{self.controller}",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.folder / "ca.crt",
            "listener.name.tls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(logins).upper(),
            **{f"listener.name.login.{k}.sasl.jaas.config": f"{MODULES}.{v};" for k, v in logins.items()},
            **{f"{topic}.{key}": 1 for topic in internal for key in ("replication.factor", "num.partitions")},
            "transaction.state.log.min.isr": 1,
            "num.partitions": 3,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "broker.heartbeat.interval.ms": 300,
            "broker.session.timeout.ms": 3000,
            "log.retention.ms": -1,
            "log.cleaner.backoff.ms": 200,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
        }

    def ask(self, op: str, **request: object) -> Any:
        self.jvm.send(op=op, **request)
        return self.jvm.answer()[1]

    def start(self, node: int) -> None:
        self.ask("start", name=node, settings={k: str(v) for k, v in self.settings(node).items()})

    def create(self, topic: str, leaders: Iterable[int] = (1,), **settings: object) -> None:
        """`leaders` has the broker of each partition."""
        dotted = {key.replace("_", "."): value for key, value in settings.items()}
        self.ask("create", name=topic, leaders=list(leaders), settings=dotted)

    def produce(self, *records: Mapping[str, object], **request: object) -> None:
        self.ask("produce", records=records, **request)

    def follow(self, prefix: str, forms: list[str], settings: Mapping[str, object]) -> None:
        """Starts Debezium, which writes to `FORM-PREFIX.SCHEMA.TABLE`, and waits for its first event."""
        common = {
            "name": prefix,
            "topic.prefix": prefix,
            "database.hostname": "127.0.0.1",
            "database.password": SECRET,
            "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
            "record.processing.threads": 1,
            "poll.interval.ms": 20,
        }
        self.ask("follow", name=prefix, forms=forms, settings=common | dict(settings))
        deadline = time.monotonic() + servers.START_SECONDS
        while not self.ask("streams", name=prefix):
            assert time.monotonic() < deadline, "Debezium sends nothing"
            time.sleep(0.1)

    def stop(self) -> None:
        self.web.shutdown()
        self.jvm.stop()


def web_services(folder: Path) -> type[BaseHTTPRequestHandler]:
    """A schema registry, and an issuer of unsigned tokens. Both want the user `app`."""

    def packed(value: object) -> str:
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    class Handler(BaseHTTPRequestHandler):
        def answer(self, body: bytes | None) -> None:
            login = base64.b64encode(f"app:{SECRET}".encode()).decode()
            is_known = self.headers["Authorization"] == f"Basic {login}"
            self.send_response(401 if not is_known else 200 if body else 404)
            self.end_headers()
            self.wfile.write(body or b"" if is_known else b"")

        def do_GET(self) -> None:
            file = folder / "schemas" / "ids" / self.path.removeprefix("/schemas/ids/")
            self.answer(file.read_bytes() if file.is_file() else None)

        def do_POST(self) -> None:
            form = self.rfile.read(int(self.headers["Content-Length"]))
            now = int(time.time())
            token = f"{packed({'alg': 'none'})}.{packed({'sub': 'app', 'iat': now, 'exp': now + 3600})}."
            is_grant = b"grant_type=client_credentials" in form
            self.answer(json.dumps({"access_token": token}).encode() if is_grant else None)

        def log_message(self, *_: object) -> None:
            pass

    return Handler
