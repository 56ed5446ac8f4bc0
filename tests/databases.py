# SPDX-License-Identifier: GPL-2.0-only
"""Warehouses for tests and benchmarks, in SQLite files and in a real PostgreSQL of their own."""

import contextlib
import glob
import itertools
import json
import os
import pwd
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import support

KINDS = ("sqlite", "postgres")


class Database:
    """`location` is for --db. The warehouse is made by the first add."""

    def __init__(self, kind, location, query):
        self.kind, self.location, self._query = kind, str(location), query

    def query(self, statement):
        """Runs one statement, and gives its rows as tuples."""
        return self._query(statement)

    def hprof(self, subcommand, *arguments, **options):
        return support.run("hprof", "warehouse", subcommand, "--db", self.location, *arguments,
                           **options)

    def json(self, subcommand, *arguments, **options):
        return json.loads(self.hprof(subcommand, "--json", *arguments, **options).stdout)


def sqlite(path):
    def query(statement):
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as connection, connection:
            return connection.execute(statement).fetchall()

    return Database("sqlite", path, query)


def add_folded(database, folder, weights, *options):
    """Adds a run of the workload w, with weights by folded stack, and gives its ID."""
    path = folder / "run.folded"
    path.write_text("".join(f"{stack} {weight}\n" for stack, weight in weights.items()),
                    errors="surrogateescape")
    return database.json("add", "--workload", "w", *options, path)["id"]


def raw_path(database, run):
    return Path(database.json("show", "--raw-path", run)["path"])


def raw_files(database):
    """All that are in its directory, whether or not a run has them."""
    settings = dict(database.query("SELECT name, value FROM warehouse"))
    top = Path(settings.get("raw_directory", f"{database.location}.raw"))
    return sorted((top / settings["id"]).glob("*/*"))


def postgres_programs():
    """The directory of the server's programs, or None."""
    found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")) or [shutil.which("initdb")]
    return Path(found[-1]).resolve().parent if found[-1] else None


class Postgres:
    """A server that listens only on a socket. It refuses to be root, so then it is nobody."""

    def __init__(self, *settings):
        self.programs = postgres_programs()
        self.settings = ("listen_addresses=", "fsync=off", "jit=off", "max_connections=200",
                         "shared_buffers=32MB", "dynamic_shared_memory_type=mmap", *settings)
        self.numbers = itertools.count(1)
        self.process = None
        # pytest's directories are closed to other users, and too long for a socket's name.
        self.directory = Path(tempfile.mkdtemp(prefix="hprof-pg-", dir="/tmp"))
        self.options = {"cwd": self.directory}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
            self.options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.push(self)
            subprocess.run([self.programs / "initdb", "-D", "data", "-U", "hprof", "-A", "trust",
                            "-E", "UTF8", "--no-locale", "--no-sync"], check=True,
                           stdout=subprocess.DEVNULL, **self.options)
            self.start()
            undo.pop_all()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)

    def start(self):
        log = self.directory / "log"
        with open(log, "ab") as stream:
            self.process = subprocess.Popen(
                [self.programs / "postgres", "-D", "data", "-k", self.directory, "-p", "5432",
                 *(f"--{setting}" for setting in self.settings)],
                stdin=subprocess.DEVNULL, stdout=stream, stderr=stream, **self.options)
        deadline = time.monotonic() + 120
        while subprocess.run([self.programs / "pg_isready", "-q", "-d", self.url("postgres")],
                             check=False).returncode:
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)

    def stop(self):
        if self.process:
            self.process.send_signal(signal.SIGINT)
            self.process.wait()
            self.process = None

    def url(self, name):
        return f"postgresql://hprof@/{name}?host={self.directory}&port=5432"

    def query(self, name, statement):
        is_select = statement.lstrip().upper().startswith(("SELECT", "WITH"))
        if is_select:
            statement = f"SELECT row_to_json(answer) FROM ({statement}) answer"
        lines = support.run(self.programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-d",
                            self.url(name), "-c", statement).stdout.splitlines()
        return [json.loads(line, object_pairs_hook=lambda pairs: tuple(v for _, v in pairs))
                for line in lines if is_select]

    def new_database(self):
        name = f"warehouse{next(self.numbers)}"
        self.query("postgres", f"CREATE DATABASE {name}")
        return Database("postgres", self.url(name), lambda statement: self.query(name, statement))
