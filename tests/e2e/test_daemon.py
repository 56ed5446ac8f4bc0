# SPDX-License-Identifier: GPL-2.0-only
"""A recorder that is left running: rotation, the budget, the control socket and a full disk."""

import contextlib
import os
import pathlib
import re
import resource
import shutil
import signal
import socket
import stat
import subprocess
import time

import pytest

import support

# Every fault is a sample, so that counts are exact however loaded the machine is.
FAULTS = ("--source", "perf", "-e", "page-faults", "-c", "1", "-m", "512K")
ROTATED = re.compile(r"run\.\d{8}T\d{6}\.\d{3}Z")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch, perf_events):
    monkeypatch.chdir(tmp_path)


class Job:
    """A recorder of touch_pages.c, which faults when it is told to."""

    def __init__(self, process, socket_path):
        self.process, self.socket, self.said = process, socket_path, ""

    def control(self, request, **options):
        return support.run("hprof", "control", "--wait", support.TIMEOUT_SECONDS, self.socket,
                           request, **options).stdout.removesuffix("\n")

    def status(self):
        return dict(line.split(": ", 1) for line in self.control("status").splitlines())

    def touch(self, function, pages):
        print(function, pages, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"

    def touch_until(self, condition):
        """Returns how many pages that took."""
        deadline, pages = time.monotonic() + support.TIMEOUT_SECONDS, 0
        while not condition():
            assert time.monotonic() < deadline
            self.touch("first", 300)
            pages += 300
            self.status()  # so that a slow recorder is not outrun
            time.sleep(0.05)
        return pages

    def end(self, status=0):
        self.said = self.process.communicate(timeout=support.TIMEOUT_SECONDS)[1]
        assert self.process.returncode == status, self.said


@pytest.fixture
def start(program):
    started = []

    def start_job(*options, control="control", events=FAULTS, wrapper=(), **popen):
        started.append(subprocess.Popen(
            [*wrapper, support.BUILD / "bin/hprof", "record", *events, "--control", control,
             "-o", "run", *options, program("touch_pages.c")],
            text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            **popen))
        assert started[-1].stdout.readline() == "ready\n", started[-1].stderr.read()
        return Job(started[-1], control)

    yield start_job
    for process in started:
        process.kill()
        process.wait()
        process.stdin.close()


def rotated(folder="."):
    return sorted(os.path.join(folder, name) for name in os.listdir(folder)
                  if ROTATED.fullmatch(name))


def faults(recording):
    """In each of the program's two functions."""
    stacks = support.folded(recording)
    return tuple(sum(weight for stack, weight in stacks.items()
                     if stack[0] == "touch_pages" and stack[-1] == function)
                 for function in ("first", "second"))


def sound_ledger(recording):
    assert not support.run("hprof", "info", recording).stderr
    info = support.info(recording)
    ledger = info["ledger"]
    assert ledger["stored"] == info["samples"]
    assert ledger["overflows"] == ledger["stored"] + sum(ledger["lost"].values())
    return ledger


def test_a_script_gets_exactly_its_phases(start):
    job = start("--paused")
    job.touch("second", 100)
    assert job.status()["state"] == "paused"
    job.control("start")
    job.touch("first", 200)
    job.control("pause")
    job.touch("second", 100)
    job.control("resume")
    job.touch("first", 50)
    one = job.control("snapshot")
    assert faults(one) == (250, 0)
    job.touch("second", 70)
    two = job.control("stop")
    assert (one, two) == (os.path.realpath("run.1"), os.path.realpath("run"))
    assert faults(two) == (0, 70)
    assert 0 == support.info(two)["paused_ns"] < support.info(one)["paused_ns"]
    assert "paused" in support.run("hprof", "info", one).stdout
    assert not os.path.exists("control")
    job.touch("first", 1)  # the command lives on
    job.end()
    assert f" {sound_ledger(one)['stored'] + sound_ledger(two)['stored']} samples" in job.said


@pytest.mark.parametrize("options", [("--rotate", "100ms"), ("--switch-output", "4K")])
def test_rotation_loses_and_doubles_nothing(start, options):
    os.mkdir("files")
    job = start(*options, "-o", "files/run")
    pages = job.touch_until(lambda: len(rotated("files")) >= 2)
    job.end()
    files = rotated("files")
    assert len(files) == len(os.listdir("files"))
    assert sum(faults(file)[0] for file in files) == pages == faults("files")[0]
    assert sum(sound_ledger(file)["stored"] for file in files) == sound_ledger("files")["stored"]
    assert {stat.S_IMODE(os.stat(file).st_mode) for file in files} == {0o600}


def test_sigusr2_switches_the_output_as_in_perf(start):
    job = start("--switch-output")
    job.touch("first", 30)
    job.process.send_signal(signal.SIGUSR2)
    while job.status()["files"] == "0":
        time.sleep(0.02)
    job.touch("second", 40)
    job.end()
    assert [faults(file) for file in rotated()] == [(30, 0), (0, 40)]


def test_the_signal_source_has_snapshots_too(start):
    job = start(events=("--source", "signal", "-F", "1000"))
    files = []
    for request in ("snapshot", "stop"):
        before = int(job.status()["samples"])
        job.touch_until(lambda: int(job.status()["samples"]) > before + 5)
        files.append(job.control(request))
    job.end()
    for file in files:
        assert not support.run("hprof", "info", file).stderr
        assert support.info(file)["samples"] > 5


def test_every_file_embeds_what_it_needs(start):
    nowhere = {"HPROF_CACHE": "/dev/null"}
    job = start("--embed", "--paused", env={**os.environ, **nowhere})
    job.control("start")
    for function, request in (("first", "snapshot"), ("second", "stop")):
        job.touch(function, 100)
        described = support.run("hprof", "info", job.control(request)).stdout
        assert re.search(r"Images +\d+, [1-9]\d* embedded", described)
    job.end()


def test_the_budget_spans_restarts_and_spares_what_is_not_its_own(start):
    support.run("hprof", "record", "-o", "run.20200101T000000.000Z", "true")
    pathlib.Path("run.20200101T000000.001Z").write_text("precious")
    killed = start("--rotate", "1h")
    oldest = killed.control("snapshot")
    for name in ("run", "run.1", "run.20200101T000000.002Z.keep", "runs.20200101T000000.003Z"):
        shutil.copy(oldest, name)
    os.symlink("run.1", "run.20200101T000000.004Z")
    refusal = support.run("hprof", "record", "--rotate", "1h", "-o", "run", "true", status=1)
    assert "another recorder" in refusal.stderr
    unfinished = killed.status()["file"]
    killed.process.kill()
    killed.process.wait()
    spared = set(os.listdir()) - {os.path.basename(oldest), os.path.basename(unfinished),
                                  "control", ".run.lock"}

    job = start("--rotate", "1h", "--switch-max-files", "2")  # over the stale socket and lock
    assert os.path.exists(oldest) and os.path.exists(unfinished.removesuffix(".part"))
    replaced = pathlib.Path(job.control("snapshot"))
    assert not os.path.exists(oldest)
    replaced.write_text("precious")
    newest = [job.control(request) for request in ("snapshot", "snapshot", "stop")][1:]
    job.end()
    assert set(os.listdir()) == spared | {replaced.name, *map(os.path.basename, newest)}
    assert "leaves out 3" in job.said


def test_the_files_stay_within_their_budget(start):
    job = start("--disk-budget", "16K")
    while int(job.status()["deleted"]) < 2:
        job.touch("first", 1000)
        newest = job.control("snapshot")
    job.control("stop")
    job.end()
    assert newest in map(os.path.realpath, rotated())
    assert 8192 < sum(map(os.path.getsize, rotated())) <= 16384


def test_a_long_path_serves_its_owner_alone(start):
    path = pathlib.Path("d" * 150) / ("s" * 200)
    path.parent.mkdir()
    job = start(control=path, preexec_fn=lambda: os.umask(0))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "in use" in support.run("hprof", "record", "--control", path, "-o", "other", "true",
                                   status=1).stderr
    assert job.status()["pid"] == str(job.process.pid)
    job.end()
    assert not os.listdir(path.parent)


def test_silent_and_hasty_clients_hold_up_nobody(start):
    job = start()
    with contextlib.ExitStack() as clients:
        def connect():
            client = clients.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            client.connect("control")
            return client

        connect()  # and never a word
        hasty, confused = connect(), connect()
        hasty.send(b"snapshot")
        hasty.close()
        confused.send(b"\xff" * 1000)
        assert confused.recv(1000).startswith(b"-")
        assert sound_ledger(job.control("snapshot"))
    job.end()


def test_a_wrong_socket_or_request_is_explained():
    pathlib.Path("notes").write_text("precious")
    for arguments, status, remedy in [
        ("record --control notes true", 1, "is no socket"),
        ("record --control missing/socket true", 1, "another path"),
        ("record --rotate 1s -o /dev/null true", 1, "cannot be rotated"),
        ("record --rotate 1s -o missing/ true", 2, "no directory missing/; make it with mkdir"),
        ("control notes status", 1, "no recorder's socket"),
        ("control --wait 0 nothing status", 1, "start one with --control"),
        ("control notes begin", 2, "start, pause"),
        ("control status", 2, "give the path"),
    ]:
        assert remedy in support.run("hprof", *arguments.split(), status=status).stderr
    assert os.listdir() == ["notes"] and pathlib.Path("notes").read_text() == "precious"


def test_a_file_without_room_ends_whole_and_counts_what_it_lacks(start):
    job = start()
    job.touch_until(lambda: int(job.status()["samples"]) > 1000 and os.path.getsize("run") > 1500)
    resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, (os.path.getsize("run") + 10,) * 2)
    job.touch_until(lambda: job.status()["disk"] == "full")
    job.control("snapshot", status=1)
    job.touch("second", 500)
    job.end(status=1)
    lost = sound_ledger("run")["lost"]["disk_full"]
    assert lost >= 500
    assert f"({lost:,} to a full disk)" in job.said and "could not write all of run" in job.said


@pytest.mark.parametrize("budget", [(), ("--disk-budget", "1G")], ids=["waits", "deletes"])
def test_rotation_outlasts_a_full_disk(start, budget):
    private = ("unshare", "--map-root-user", "--mount")
    os.mkdir("disk")
    mount = "mount -t tmpfs -o size=256k none disk"
    if support.run(*private, *mount.split(), status=None).returncode:
        pytest.skip("no private file system can be mounted here")
    job = start("--rotate", "1h", *budget, "-o", "disk/run",
                wrapper=(*private, "sh", "-c", f'{mount} && exec "$@"', "sh"))
    disk = pathlib.Path(f"/proc/{job.process.pid}/cwd/disk")
    for _ in range(4):
        job.touch("second", 3000)
        job.control("snapshot")
    with contextlib.suppress(OSError):
        (disk / "hog").write_bytes(bytes(1 << 20))
    if budget:
        pages = job.touch_until(lambda: job.status()["deleted"] != "0")
    else:
        pages = job.touch_until(lambda: job.status()["disk"] == "full")
        assert len(rotated(disk)) == 4
    (disk / "hog").unlink()
    pages += job.touch_until(lambda: job.status()["disk"] == "ok")
    last = disk / os.path.basename(job.control("stop"))
    assert faults(last) == (pages, 0) and not sound_ledger(last)["lost"]["disk_full"]
    job.end()
    assert "No space left" in job.said


def test_a_cpu_filter_is_honoured_and_named(start, program):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("one CPU")
    with subprocess.Popen([program("touch_pages.c")], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        job = start("-C", str(cpus[1]), "-p", str(target.pid))
        for cpu, function in zip(cpus, ("first", "second")):
            os.sched_setaffinity(target.pid, {cpu})
            Job(target, None).touch(function, 60)
        assert faults(job.control("stop")) == (0, 60)
    assert re.search(rf"CPUs? {cpus[1]}\b", support.run("hprof", "info", "run").stdout)
