# SPDX-License-Identifier: GPL-2.0-only
"""Fifty uploaders at once, and a server that is killed among them: each run is stored just once."""

import collections
import concurrent.futures
import contextlib
import pathlib
import random
import re
import signal
import socket
import socketserver
import threading

import pytest

import servers
import support

UPLOADERS = 50
SPOOLS = 5


class Service:
    """hprof serve, which can be killed and started again."""

    def __init__(self, database, directory):
        self.start = lambda port=0: servers.serve(database.location, directory, port=port)
        self.server = self.start()
        self.lock = threading.Lock()
        self.kills = 0

    def restart(self, on_same_port=False):
        with self.lock:
            with self.server as old:
                assert old.stop(signal.SIGKILL) == -signal.SIGKILL
            self.kills += 1
            self.server = self.start(old.port if on_same_port else 0)

    def close(self):
        with self.server:
            pass


def read_head(stream):
    lines = []
    while (line := stream.readline()) not in (b"\r\n", b""):
        lines.append(line)
    return b"".join(lines) + line


def length_in(head):
    return int(re.search(rb"(?im)^content-length: *(\d+)", head)[1])


class Relay(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            self.relay(self.server)

    def relay(self, saboteur):
        head = read_head(self.rfile)
        self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = self.rfile.read(length_in(head))
        if saboteur.count("request") <= UPLOADERS:
            saboteur.crowd.wait(support.TIMEOUT_SECONDS)
        with saboteur.service.lock:
            upstream = socket.create_connection(("127.0.0.1", saboteur.service.server.port))
        with upstream, upstream.makefile("rb") as answers:
            head = re.sub(rb"(?im)^expect:.*\n", b"", head)
            head = re.sub(rb"(?im)^(host: .*:)\d+", rb"\g<1>%d" % upstream.getpeername()[1], head)
            upstream.sendall(head + body[:len(body) // 2])
            if saboteur.count("half sent") in saboteur.KILLS_IN_BODY:
                return saboteur.service.restart()
            upstream.sendall(body[len(body) // 2:])
            answer = read_head(answers)
            if not answer.endswith(b"\r\n\r\n"):
                return
            status = int(answer.split()[1])
            number = saboteur.count(status)
            if status == 201 and number in saboteur.KILLS_BEFORE_ANSWER:
                return saboteur.service.restart()
            self.wfile.write(answer + answers.read(length_in(answer)))


class Saboteur(socketserver.ThreadingTCPServer):
    """A proxy that lets the first fifty requests go together, and kills at the worst moments."""

    KILLS_IN_BODY = (30, 50)
    KILLS_BEFORE_ANSWER = (1, 10, 25)  # of a run that has just been stored
    request_queue_size = 4 * UPLOADERS

    def __init__(self, service):
        super().__init__(("127.0.0.1", 0), Relay)
        self.service, self.crowd = service, threading.Barrier(UPLOADERS)
        self.counts, self.counting = collections.Counter(), threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def count(self, what):
        with self.counting:
            self.counts[what] += 1
            return self.counts[what]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def environment(tmp_path, number):
    return {"HPROF_TOKEN_FILE": str(tmp_path / "token"),
            "HPROF_SPOOL": str(tmp_path / f"spool{number % SPOOLS}")}


def record(url, tmp_path, number, name):
    """A job whose own exit status must come through. Returns the run's weight."""
    support.run("hprof", "record", "--upload", url, "--upload-timeout", "600", "--workload", name,
                "-o", tmp_path / name, "--", "sh", "-c",
                "i=0; while [ $i -lt 9000 ]; do i=$((i+1)); done; exit 3", status=3,
                env=environment(tmp_path, number))
    return sum(support.info(tmp_path / name)["totals"].values())


def send(url, tmp_path, number, name):
    (tmp_path / name).write_text(f"main;{name} {number + 1}\n")
    result = support.run("hprof", "upload", "--to", url, "--with", "names", "--workload", name,
                         "--retries", number % 3, tmp_path / name, status=None,
                         env=environment(tmp_path, number))
    assert result.returncode in (0, 1)
    (tmp_path / name).unlink()
    return number + 1


def empty_spools(url, tmp_path):
    for number in range(SPOOLS):
        support.run("hprof", "upload", "--to", url, env=environment(tmp_path, number))
        assert not list(tmp_path.glob(f"spool{number}/*"))


def check_each_is_stored_once_and_whole(database, weights):
    runs = database.json("list", "--last", 0)["runs"]
    stored = [(run["workload"], sum(total["weight"] for total in run["totals"])) for run in runs]
    assert sorted(stored) == sorted(weights.items())
    settings = dict(database.query("SELECT name, value FROM warehouse"))
    raw = pathlib.Path(settings.get("raw_directory") or f"{database.location}.raw")
    sizes = {file.name: file.stat().st_size for file in raw.rglob("*")}
    assert [sizes.get(run["raw"]) for run in runs] == [run["raw_size"] for run in runs]
    assert database.query("SELECT count(*) FROM runs") == [(len(weights),)]


def test_kills_in_a_body_and_before_an_answer(database, tmp_path):
    def job(number):
        name = f"job{number}"
        return name, (send if number % 10 else record)(saboteur.url, tmp_path, number, name)

    with contextlib.closing(Service(database, tmp_path)) as service, Saboteur(service) as saboteur:
        with concurrent.futures.ThreadPoolExecutor(UPLOADERS) as pool:
            weights = dict(pool.map(job, range(UPLOADERS)))
        empty_spools(saboteur.url, tmp_path)
    assert service.kills >= 3 and saboteur.counts[200] >= 1
    check_each_is_stored_once_and_whole(database, weights)


@pytest.mark.slow
def test_kills_at_random_among_fifty_recorders(database, tmp_path):
    def jobs(number):
        names = [f"job{number}.{turn}" for turn in range(3)]
        return {name: record(url, tmp_path, number, name) for name in names}

    chance = random.Random(7)
    with contextlib.closing(Service(database, tmp_path)) as service:
        url = service.server.base
        with concurrent.futures.ThreadPoolExecutor(UPLOADERS) as pool:
            all_jobs = [pool.submit(jobs, number) for number in range(UPLOADERS)]
            while concurrent.futures.wait(all_jobs, chance.uniform(0.2, 3)).not_done:
                service.restart(on_same_port=True)
        empty_spools(url, tmp_path)
    assert service.kills
    check_each_is_stored_once_and_whole(
        database, {name: weight for job in all_jobs for name, weight in job.result().items()})
    print(f"{service.kills} kills")
