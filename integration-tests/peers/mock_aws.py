"""S3 and the services that hand out its keys, on one port. Each names its keys after itself."""

from __future__ import annotations

import json
import re
import time
from datetime import datetime, timezone

from mock_store import Handler, MockStore


class MockAws(MockStore):
    def __init__(self) -> None:
        super().__init__("s3", AwsHandler)
        self.lifetime = 3600
        self.is_denying = False
        self.issued: list[str] = []
        # The key, the region and the session token of each request to S3.
        self.signers: set[tuple[str, str, str | None]] = set()
        self.parts: dict[int, bytes] = {}


class AwsHandler(Handler):
    server: MockAws

    def respond(
        self, key: str, query: dict[str, str], body: bytes, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        if self.path.startswith("/latest/"):
            return self.as_instance(headers)
        if self.path.startswith("/federation/"):
            keys = {name[0].lower() + name[1:]: value for name, value in self.issue("sso").items()}
            expiry = int(time.time() + self.server.lifetime) * 1000
            return 200, json.dumps({"roleCredentials": keys | {"expiration": expiry}}).encode()
        if action := re.match(rb"Action=(\w+)", body):
            return self.as_sts(action[1].decode())
        token = self.headers.get("x-amz-security-token")
        signer = re.search(r"Credential=(\w+)/\d+/([\w-]+)/", self.headers["authorization"])
        assert signer
        self.server.signers.add((signer[1], signer[2], token))
        if self.server.is_denying:
            fields = {"Code": "ExpiredToken", "Message": "It has expired.", "Token-0": str(token)}
            return 400, f'<?xml version="1.0"?>\n<Error>{xml(fields)}</Error>'.encode()
        if "uploads" in query or "uploadId" in query:
            return self.upload(key, query, body)
        return super().respond(key, query, body, headers)

    def issue(self, name: str) -> dict[str, str]:
        self.server.issued.append(name)
        expiry = datetime.fromtimestamp(time.time() + self.server.lifetime, timezone.utc)
        keys = {"AccessKeyId": name, "SecretAccessKey": "s", "SessionToken": f"{name}-token"}
        return keys | {"Expiration": f"{expiry:%FT%TZ}"}

    def as_instance(self, headers: dict[str, str]) -> tuple[int, bytes]:
        if not self.path.endswith("/machine"):
            headers["x-aws-ec2-metadata-token-ttl-seconds"] = "600"
            return 200, b"machine"
        keys = self.issue("machine")
        return 200, json.dumps(keys | {"Code": "Success", "Token": keys["SessionToken"]}).encode()

    def as_sts(self, action: str) -> tuple[int, bytes]:
        if self.server.is_denying:
            error = xml({"Error": xml({"Code": "AccessDenied", "Message": "Not your role"})})
            return 403, xml({"ErrorResponse": error}).encode()
        keys = xml({"Credentials": xml(self.issue("role" if action == "AssumeRole" else "web"))})
        return 200, xml({f"{action}Response": xml({f"{action}Result": keys})}).encode()

    def upload(self, key: str, query: dict[str, str], body: bytes) -> tuple[int, bytes]:
        """As in Cloudflare's R2, all parts have one size, and only the last may be smaller."""
        parts = self.server.parts
        if "uploads" in query:
            parts.clear()
        elif "partNumber" in query:
            parts[int(query["partNumber"])] = body
        else:
            *sizes, last = (len(parts[number]) for number in sorted(parts))
            if len(set(sizes)) > 1 or any(last > size for size in sizes):
                return 400, b"<Error><Code>InvalidPart</Code></Error>"
            self.server.objects[key] = b"".join(parts[number] for number in sorted(parts))
        return 200, xml({"Result": xml({"UploadId": "1", "ETag": "1"})}).encode()


def xml(fields: dict[str, str]) -> str:
    return "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
