# SPDX-License-Identifier: GPL-2.0-only
"""Waiting in Debian's stripped OpenMP runtimes is told from their work."""

import json
import os
import platform

import pytest

import support


@pytest.fixture(params=["gcc", "clang"])
def app(request, program):
    return program("openmp_waits.c", "-fopenmp", compiler=request.param)


def report(place, *options):
    text = support.run("hprof", "report", "--json", *options, cwd=place).stdout
    return json.loads(text)["events"][0]


def in_runtime(event):
    return sum(row["samples"] for row in event["rows"] if "omp." in row["image"])


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="on one CPU a thread sleeps instead")
@pytest.mark.parametrize("flags", ["-qg", "-q"])
def test_spinning_counts_as_waiting(app, tmp_path, flags):
    support.run("hprof", "record", flags, "-F", 1000, "--", app, cwd=tmp_path,
                env={"OMP_WAIT_POLICY": "active", "GOMP_SPINCOUNT": "infinite"})
    whole, busy = report(tmp_path), report(tmp_path, "--no-spin")
    waiting = whole["openmp_waiting"]["samples"]
    assert waiting > 0 and busy["samples"] == whole["samples"] - waiting
    assert in_runtime(busy) <= 10 + waiting / 10

    def work(event):
        return [row["samples"] for row in event["rows"] if row["function"] == "work"]

    assert work(busy) == work(whole) != []
    assert "Waiting in OpenMP" in support.run("hprof", "report", cwd=tmp_path).stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 marks its spin loops")
def test_handing_out_iterations_is_no_waiting(program, tmp_path):
    app = program("openmp_waits.c", "-fopenmp", compiler="gcc")
    support.run("hprof", "record", "-qg", "-F", 1000, "--", app, "dynamic", cwd=tmp_path,
                env={"OMP_WAIT_POLICY": "passive"})  # or a thread that ends first does spin
    whole = report(tmp_path)
    assert in_runtime(whole) >= 40
    assert whole.get("openmp_waiting", {"samples": 0})["samples"] <= 5
    assert "OpenMP threads wait" not in support.run("hprof", "explain", cwd=tmp_path).stdout
