# SPDX-License-Identifier: GPL-2.0-only
"""A stand-in for hprof serve on loopback, which answers uploads as a test tells it to."""

import dataclasses
import http.server
import json
import threading
import urllib.parse

HANG, HANG_UP = "hang", "hang up"


@dataclasses.dataclass
class Upload:
    path: str
    name: str
    query: list  # without the name
    headers: dict
    body: bytes


def refusal(status, text=None, **headers):
    return status, {name.replace("_", "-"): value for name, value in headers.items()}, (
        json.dumps({"error": text}) if text else "<html>")


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        mock = self.server
        url = urllib.parse.urlsplit(self.path)
        *query, (_, name) = urllib.parse.parse_qsl(url.query)
        upload = Upload(url.path, name, query, dict(self.headers),
                        self.rfile.read(int(self.headers["Content-Length"])))
        with mock.changed:
            mock.tries.append(upload)
            answer = mock.answers.pop(0) if mock.answers else mock.usual
            answer = answer(upload) if callable(answer) else answer
            if not answer:
                mock.stored.append(upload)
                answer = 201, {"Hprof-Run": str(len(mock.stored))}, "{}"
            mock.changed.notify_all()
        self.close_connection = True
        if answer == HANG:
            mock.ending.wait()
        if answer in (HANG, HANG_UP):
            return
        status, headers, body = answer
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Mock(http.server.ThreadingHTTPServer):
    """It gives `answers` in turn, and then `usual`. None stores the run."""

    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.answers, self.usual, self.tries, self.stored = [], None, [], []
        self.changed, self.ending = threading.Condition(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def wait_for(self, condition):
        with self.changed:
            assert self.changed.wait_for(condition, timeout=600)

    def __exit__(self, *_):
        self.ending.set()
        self.shutdown()
        self.server_close()
