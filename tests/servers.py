# SPDX-License-Identifier: GPL-2.0-only
"""Starts hprof view and hprof serve on loopback, asks them, and ends them."""

import contextlib
import dataclasses
import http.client
import json
import os
import re
import secrets
import signal
import subprocess
import tempfile
import urllib.parse

import support

OWN_TOKEN = object()


@dataclasses.dataclass(frozen=True)
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Server:
    """`base` ends in a slash. `url` is that with the token, as a browser takes it."""

    def __init__(self, *arguments, token=None, env=None, wrapper=(), **options):
        self.log = tempfile.TemporaryFile()
        self.process = subprocess.Popen(
            [str(word) for word in (*wrapper, support.BUILD / "bin" / "hprof", *arguments)],
            stdout=subprocess.PIPE, stderr=self.log, text=True, env={**os.environ, **(env or {})},
            **options)
        self.printed = self.process.stdout.readline().strip()
        if not self.printed:
            self.process.wait()
            raise AssertionError(f"the server did not start:\n{self.stderr}")
        url, _, printed_token = self.printed.partition("#token=")
        behind_proxy = re.search(r"listening on port (\d+)", self.stderr)
        self.port = int(behind_proxy[1]) if behind_proxy else urllib.parse.urlsplit(url).port
        self.token = token or printed_token or None
        self.base = f"http://127.0.0.1:{self.port}/"
        self.url = self.base + (f"#token={self.token}" if self.token else "")

    @property
    def stderr(self):
        return os.pread(self.log.fileno(), 1 << 20, 0).decode(errors="backslashreplace")

    def listens_on_loopback(self):
        with open("/proc/net/tcp") as table:
            return f" 0100007F:{self.port:04X} 00000000:0000 0A " in table.read()

    def request(self, method, path, /, body=None, headers=None, token=OWN_TOKEN, **query):
        """`path` is below /api/v1/, unless it begins with a slash. A list repeats a parameter."""
        target = path if path.startswith("/") else f"/api/v1/{path}"
        target += f"?{urllib.parse.urlencode(query, doseq=True)}" if query else ""
        token = self.token if token is OWN_TOKEN else token
        headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, support.TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            # A refusal may come, and the connection close, before all of the body is sent.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, target, body, headers)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def get(self, path, /, **query):
        response = self.request("GET", path, **query)
        assert response.status == 200, (path, query, response.status, response.body, self.stderr)
        return response.json

    def upload(self, file, /, **query):
        """Returns the run's ID."""
        response = self.request("POST", "runs", file.read_bytes(), **query)
        assert response.status in (200, 201), (response.status, response.body, self.stderr)
        return int(response.headers["Hprof-Run"])

    def stop(self, number=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(number)
        try:
            return self.process.wait(support.TIMEOUT_SECONDS)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        """Unless the test has ended it, it must have lasted, and must end cleanly."""
        was_ended = self.process.returncode is not None
        status, said = self.stop(), self.stderr
        self.process.stdout.close()
        self.log.close()
        assert failure or was_ended or status == 0, f"the server exited with {status}:\n{said}"


def view(*arguments, **options):
    """`env` adds to the environment. Other options go to subprocess.Popen."""
    return Server("view", *arguments, **options)


def token_file(path):
    """Makes the file unless it is there, and returns the token."""
    if not path.exists():
        path.touch(0o600)
        path.write_text(secrets.token_hex(16) + "\n")
    return path.read_text().strip()


def serve(database, directory, *arguments, port=0, **options):
    """Its token for writing is in the file `directory`/token, which outlasts a restart."""
    return Server("serve", "--db", database, "--port", port, "--token-file", directory / "token",
                  *arguments, token=token_file(directory / "token"), **options)
