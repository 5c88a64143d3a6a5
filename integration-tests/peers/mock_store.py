"""An object store in memory, for OSS and GCS, which have no emulator that speaks their protocol.

It follows their documentation: each honours its own header for create-if-absent, and no other.
"""

from __future__ import annotations

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape, unescape

GUARDS = {
    "s3": ("if-none-match", "*", 412),
    "oss": ("x-oss-forbid-overwrite", "true", 409),
    "gs": ("x-goog-if-generation-match", "0", 412),
}


class MockStore(ThreadingHTTPServer):
    def __init__(self, kind: str, handler: type[Handler] | None = None) -> None:
        """Any other `kind` overwrites whatever it is asked."""
        super().__init__(("127.0.0.1", 0), handler or Handler)
        self.guard, self.lock = GUARDS.get(kind), threading.Lock()
        self.objects: dict[str, bytes] = {}
        self.read_only: str | None = None
        """Keys with this in them cannot be written."""
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def stop(self) -> None:
        self.shutdown()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: MockStore

    def serve(self) -> None:
        url = urlsplit(self.path)
        key = unquote(url.path).lstrip("/").partition("/")[2]
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {"etag": '"1"', "last-modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        with self.server.lock:
            status, answer = self.respond(key, query, body, headers)
        self.send_response(status)
        for name, value in (headers | {"content-length": str(len(answer))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer if self.command != "HEAD" else b"")

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def respond(
        self, key: str, query: dict[str, str], body: bytes, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        objects, guard = self.server.objects, self.server.guard
        if "list-type" in query:
            return 200, self.listing(query.get("prefix", ""), "delimiter" in query)
        if "delete" in query:
            keys = re.findall("<Key>(.*?)</Key>", body.decode())
            for name in keys:
                objects.pop(unescape(name), None)
            deleted = "".join(f"<Deleted><Key>{name}</Key></Deleted>" for name in keys)
            return 200, f"<DeleteResult>{deleted}</DeleteResult>".encode()
        if self.command == "PUT":
            if self.server.read_only and self.server.read_only in key:
                return 403, b"<Error><Code>AccessDenied</Code></Error>"
            if guard and self.headers.get(guard[0]) == guard[1] and key in objects:
                return guard[2], b"<Error><Code>FileAlreadyExists</Code></Error>"
            source = self.headers.get("x-amz-copy-source") or self.headers.get("x-goog-copy-source")
            objects[key] = objects[unquote(source).partition("/")[2]] if source else body
            return 200, b""
        if key not in objects:
            return 404, b"<Error><Code>NoSuchKey</Code></Error>"
        if self.command == "DELETE":
            del objects[key]
            return 204, b""
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("range", "")):
            part = objects[key][int(span[1]) : int(span[2]) + 1]
            last = int(span[1]) + len(part) - 1
            headers["content-range"] = f"bytes {span[1]}-{last}/{len(objects[key])}"
            return 206, part
        return 200, objects[key]

    def listing(self, prefix: str, is_shallow: bool) -> bytes:
        files, folders = [], set()
        for key, contents in sorted(self.server.objects.items()):
            if not key.startswith(prefix):
                continue
            folder, slash, _ = key[len(prefix) :].partition("/")
            if slash and is_shallow:
                name = escape(prefix + folder)
                folders.add(f"<CommonPrefixes><Prefix>{name}/</Prefix></CommonPrefixes>")
            else:
                files.append(
                    f"<Contents><Key>{escape(key)}</Key><Size>{len(contents)}</Size>"
                    "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
                )
        return (
            f"<ListBucketResult>{''.join([*files, *sorted(folders)])}</ListBucketResult>".encode()
        )

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the tests' output for their failures."""
