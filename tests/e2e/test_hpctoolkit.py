# SPDX-License-Identifier: GPL-2.0-only
"""HPCToolkit's databases."""

import re
import struct

import pytest

import support
from hpctoolkit_files import database

TOTALS = {"CPUTIME (sec)": 31.75, "cycles": 31750, "trace_records": 5}


@pytest.fixture
def save(tmp_path):
    def write(files):
        (tmp_path / "database").mkdir()
        for name, data in files.items():
            (tmp_path / "database" / name).write_bytes(data)
        return tmp_path / "database"

    return write


def stacks(path, *options, event="cycles"):
    return {";".join(stack): cost
            for stack, cost in support.folded(path, "-e", event, *options).items()}


@pytest.mark.parametrize("growth", [0, 8])
def test_contexts_become_stacks_with_inlined_calls_and_loops(save, growth):
    path = save(database(growth))
    assert stacks(path) == {"app;main": 750, "app;main;step": 12000, "app;main;step;sin": 3000,
                            "app;[cut];lost": 16000}
    assert stacks(path, "--loops")["app;main;loop at app.c:10;step;sin"] == 3000


def test_costs_are_at_their_lines(save):
    report = support.run("hprof", "report", "-e", "cycles", "--sort", "line", save(database()))
    assert re.search(r"37\.80%.* \S*app\.c:30\b", report.stdout)
    assert re.search(r"2\.36%.* \S*app\.c:5\b", report.stdout)


@pytest.mark.parametrize("name", ["", "meta.db"])
def test_totals_by_the_directory_or_its_meta_db(save, name):
    info = support.info(save(database()) / name)
    assert info["totals"] == TOTALS and not info["notes"]
    assert info["runs"][0]["tags"] == {"profiles": "3"}


def test_ranks_are_processes_and_profiles_are_threads(save):
    path = save(database())
    assert sum(stacks(path, "--pid", "0").values()) == 7250
    assert sum(stacks(path, "--pid", "1").values()) == 24500
    assert stacks(path, "--comms", "THREAD 1") == {"app;main;step": 4000, "app;main;step;sin": 2000}


def test_a_trace_is_an_event_with_times(save):
    path = save(database())
    assert stacks(path, "--pid", "0", event="trace_records") == {
        "app": 1, "app;main": 1, "app;main;step;sin": 1}
    assert support.info(path)["runs"][0]["duration_ns"] == 2_000_000_000


def test_a_database_needs_no_trace(save):
    files = database()
    del files["trace.db"]
    assert list(support.info(save(files))["totals"]) == ["CPUTIME (sec)", "cycles"]


def test_point_values_do_where_there_are_no_inclusive_ones(save):
    info = support.info(save(database(scope_kinds=(1, 0))))
    assert info["totals"] == TOTALS
    assert "have no stack" in info["notes"][0]


def edited(name, old, new):
    files = database()
    assert old in files[name]
    return name, {**files, name: files[name].replace(old, new, 1)}


def context(number, flags, relation, kind, words):
    return struct.pack("<I4B", number, flags, relation, kind, words)


FAULTS = {
    "without its footer": edited("profile.db", b"_prof.db", b""),
    "its version is 5": edited("trace.db", b"trce\4", b"trce\5"),
    "does not begin as profile.db does": edited("profile.db", b"prof", b"ctxt"),
    "does not begin as meta.db does": edited("meta.db", b"meta", b"mexa"),
    "two contexts have one ID": edited("meta.db", context(3, 2, 0, 2, 2), context(2, 2, 0, 2, 2)),
    "shorter than its flags say": edited("meta.db", context(3, 2, 0, 2, 2), context(3, 6, 0, 2, 2)),
    "does not fit in the file": edited("profile.db", b"\4\0\0\0\x30", b"\4\0\0\x70\x30"),
    "no number": edited("profile.db", b"\1\0" + struct.pack("<d", 1.25), b"\1\0" + b"\xff" * 8),
    "belongs to no profile": edited("trace.db", struct.pack("<Q", 3), struct.pack("<Q", 4)),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_gets_its_file_offset_and_cause(save, cause):
    name, files = FAULTS[cause]
    path = save(files)
    result = support.run("hprof", "report", path, status=1)
    assert not result.stdout and str(path / name) in result.stderr and cause in result.stderr
    assert re.search(r"at offset \d+, .*; ", result.stderr)


def test_a_missing_file_is_named(save):
    path = save({"meta.db": database()["meta.db"]})
    assert f"{path}/profile.db: No such file" in support.run("hprof", "info", path, status=1).stderr


def test_another_part_does_not_stand_for_the_database(save):
    said = support.run("hprof", "info", save(database()) / "profile.db", status=1).stderr
    assert "name its directory" in said
