# SPDX-License-Identifier: GPL-2.0-only
"""Pauses of the signal source, against known page faults and against the clock."""

import contextlib
import subprocess
import time

import support


@contextlib.contextmanager
def paused_recording(tmp_path, job, *options):
    """Gives the running job, and a function that commands the recorder."""
    command = [support.BUILD / "bin/hprof", "record", "--source", "signal", *options, "--paused",
               "--control", tmp_path / "control", "-o", tmp_path / "run", job]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          bufsize=1) as process:
        assert process.stdout.readline() == "ready\n"
        yield process, lambda order: support.run("hprof", "control", tmp_path / "control", order)
    assert process.returncode == 0


def test_only_the_faults_between_pauses_are_weighed(perf_events, program, tmp_path):
    with paused_recording(tmp_path, program("touch_pages.c"), "-e", "page-faults", "-c", "20") as (
            job, control):
        for line, order in ("first 3000", "start"), ("second 2000", "pause"), ("first 3000", None):
            print(line, file=job.stdin)
            assert job.stdout.readline() == "done\n"
            if order:
                control(order)
    by_function = {stack[-1]: weight for stack, weight in support.folded(tmp_path / "run").items()}
    assert "first" not in by_function and 1950 <= by_function["second"] <= 2100


def test_a_wait_is_weighed_only_between_pauses(program, tmp_path):
    with paused_recording(tmp_path, program("touch_pages.c"), "-e", "wall") as (_, control):
        time.sleep(0.6)
        began = time.monotonic()
        control("start")
        time.sleep(0.4)
        control("pause")
        longest = time.monotonic() - began
        time.sleep(0.6)
    assert 0.2 < support.info(tmp_path / "run")["totals"]["wall"] / 1e9 < longest + 0.3
