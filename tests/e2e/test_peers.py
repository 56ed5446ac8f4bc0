# SPDX-License-Identifier: GPL-2.0-only
"""hprof merge as the ranks of a launcher run it."""

import os
import pathlib
import shutil
import signal
import subprocess
import time

import pytest

import support
from imagined_jobs import imagine
from mpi_jobs import MPIS

FIXTURE = pathlib.Path(__file__).parent.parent / "fixtures" / "recording-v1.hprof"


@pytest.fixture
def place(tmp_path):
    imagine(tmp_path / "job", 11, 5)
    return tmp_path


@pytest.fixture
def start(place):
    started = []

    def one(rank, size, *arguments, timeout=600):
        env = {**os.environ, "HPROF_RANK": str(rank), "HPROF_RANKS": str(size), "HPROF_JOB": "j",
               "HPROF_PEER_TIMEOUT": str(timeout)}
        started.append(subprocess.Popen(
            [support.BUILD / "bin/hprof", "merge", "-o", "all", *arguments], cwd=place, env=env,
            text=True, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE))
        return started[-1]

    yield one
    for process in started:
        process.kill()
        process.communicate()


def outcomes(processes):
    return [(process.communicate(timeout=support.TIMEOUT_SECONDS)[1], process.returncode)
            for process in processes]


def alone(place, *arguments):
    said = support.run("hprof", "merge", "-o", "all", *arguments, cwd=place).stderr
    return said, (place / "all").rename(place / "alone").read_bytes()


def await_file(place, pattern):
    deadline = time.monotonic() + support.TIMEOUT_SECONDS
    while not any(place.glob(pattern)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("size", [2, 5, 24])
def test_the_same_bytes_and_words_as_alone_whatever_the_files(place, start, size):
    job = place / "job"
    (job / "log.txt").write_text("no profile\n")
    (job / "rank-3.hprof").write_bytes((job / "rank-3.hprof").read_bytes() + b"damage")
    for name in "embeds-1", "embeds-2", "embeds-3":
        shutil.copy(FIXTURE, job / name)
    support.run("hprof", "merge", FIXTURE, job / "rank-0.hprof", "-o", job / "merged")
    (place / "a.folded").write_text("main;work 3\n")
    inputs = ("job", "a.folded", "job/rank-1.hprof")
    said, expected = alone(place, *inputs)
    assert said.count("warning") == 3
    assert outcomes([start(rank, size, *inputs) for rank in range(size)]) == [
        (said, 0), *[("", 0)] * (size - 1)]
    assert (place / "all").read_bytes() == expected and not any(place.glob(".hprof*"))


@pytest.mark.parametrize("mpi", MPIS, ids=str)
def test_under_mpirun(place, mpi):
    said, expected = alone(place, "job")
    assert said in mpi.require().run(3, "hprof", "merge", "job", "-o", "all", cwd=place).stderr
    assert (place / "all").read_bytes() == expected


def test_an_error_is_told_once_and_fails_the_job(place, start):
    results = outcomes([start(rank, 3, "job", "missing") for rank in range(3)])
    assert "cannot open missing" in results[0][0] and results[0][1] == 1
    assert [said for said, _ in results[1:]] == ["", ""]
    assert {path.name for path in place.iterdir()} == {"job"}


@pytest.mark.parametrize("present", [0, 1])
def test_a_rank_that_never_comes(place, start, present):
    [(said, status)] = outcomes([start(present, 2, "job", timeout=1)])
    assert status == 1 and f"rank {1 - present} of 2 did not come" in said
    assert not any(place.glob(".hprof*"))


def test_a_rank_that_is_killed(place, start):
    first, victim = start(0, 3, "job"), start(1, 3, "job")
    await_file(place, ".hprof*/pulse.1")
    while not next(place.glob(".hprof*/pulse.1")).stat().st_size:
        time.sleep(0.02)
    victim.kill()
    results = outcomes([first, start(2, 3, "job")])
    assert [status for _, status in results] == [1, 1]
    assert "".join(said for said, _ in results).count("rank 1 of 3 has died") == 1
    assert not (place / "all").exists()


def test_a_rank_that_falls_silent(place, start):
    """As one on a machine that has gone down. Only the last to come is impatient."""
    first, victim = start(0, 3, "job"), start(1, 3, "job")
    await_file(place, ".hprof*/pulse.1")
    victim.send_signal(signal.SIGSTOP)
    [(said, status), (_, first_status)] = outcomes([start(2, 3, "job", timeout=3), first])
    assert (status, first_status) == (1, 1) and "no sign of life for 3 s" in said


def test_what_a_killed_job_left_does_not_mislead_the_next(place, start):
    earlier = start(0, 2, "job")
    await_file(place, ".hprof-meeting-" + "?" * 16)
    earlier.kill()
    earlier.wait()
    second = start(1, 2, "job")
    await_file(place, ".hprof*/pulse.1")
    assert [status for _, status in outcomes([start(0, 2, "job"), second])] == [0, 0]
