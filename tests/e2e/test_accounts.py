# SPDX-License-Identifier: GPL-2.0-only
"""Data addresses and threads' ledgers, from every page fault of a known program."""

import mmap
import types

import pytest

import support
from readers import as_json


def record(folder, *options):
    program, recording = folder / "data_pages", folder / "run.data"
    support.run("gcc", "-O2", "-pthread", support.PROGRAMS / "data_pages.c", "-o", program)
    printed = support.run("hprof", "record", "--source", "perf", "-e", "page-faults:u",
                          "--data", *options, "-o", recording, "--", program).stdout
    written, read = printed.split()
    return types.SimpleNamespace(recording=recording, written=written, read=read)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return record(tmp_path_factory.mktemp("accounts"), "-c", "1")


def event_of(run, *options):
    return as_json("hprof", "report", run.recording, *options)["events"][0]


def test_each_region_has_its_faults_and_its_function(run):
    rows = event_of(run, "--data", "64M")["data"][:2]
    assert [(row["address"], row["samples"], [f["function"] for f in row["functions"]])
            for row in rows] == [(run.read, 500, ["read_pages"]),
                                 (run.written, 300, ["write_pages"])]


@pytest.mark.parametrize("unit, place", [("address", 0x48), ("64", 0x40), ("page", 0)])
def test_every_address_is_the_one_that_was_touched(run, unit, place):
    found = [int(row["address"], 16) for row in event_of(run, "--data", unit)["data"]
             if row["functions"][0]["function"] == "write_pages"]
    assert found == [int(run.written, 16) + page * mmap.PAGESIZE + place for page in range(300)]


def test_addresses_come_with_stacks_too(tmp_path):
    """Not of every fault, as copies of the stack would fill perf's rings."""
    run = record(tmp_path, "-g", "-c", "25")
    found = {int(row["address"], 16) for row in event_of(run, "--data", "address")["data"]
             if row["functions"][0]["function"] == "write_pages"}
    assert found and found < {int(run.written, 16) + page * mmap.PAGESIZE + 0x48
                              for page in range(300)}


def test_threads_add_up_to_the_ledger(run):
    event = event_of(run, "--threads")
    [process] = event["processes"]
    overflows = {thread["thread"]: thread["ledger"]["overflows"] for thread in process["threads"]}
    assert 500 <= overflows["reader"] < 520 and overflows["data_pages"] > 300
    assert sum(overflows.values()) == process["ledger"]["overflows"] == event["ledger"]["overflows"]
    assert event["processes"] == support.info(run.recording)["events"][0]["processes"]
