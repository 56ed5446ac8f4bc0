# SPDX-License-Identifier: GPL-2.0-only
"""Every view selects and groups by region."""

import csv
import io

import pytest

import region_programs
import support
from readers import as_json

# The faults that each function of tests/programs/regions/phases.c takes, and where.
TOUCHED = {("setup", "touch_setup"): 30, ("worker", "touch_worker"): 50,
           ("event", "touch_event"): 40, ("event/fit", "touch_fit"): 60,
           (None, "touch_outside"): 20}


@pytest.fixture(scope="module")
def record(program, tmp_path_factory):
    def run(options, *words):
        path = tmp_path_factory.mktemp("regions") / "run.data"
        support.run("hprof", "record", *options, "-o", path, "--",
                    region_programs.phases(program), *words)
        return path

    return run


@pytest.fixture(scope="module")
def phases(record, perf_events):
    # Each fault takes 64 KiB of the ring, and a busy machine may not read it in time.
    return record([*region_programs.FAULTS, "-g", "-m", "256M", "--region-counters",
                   "page-faults:u"], "phases")


def rows(*words):
    return as_json("hprof", "report", *words)["events"][0]["rows"]


def regions(*words):
    return {row["region"]: row for row in as_json("hprof", "report", *words)["regions"]}


def touched(*words):
    return {row["function"] for row in rows(*words)
            if row["weight"] and (row["function"] or "").startswith("touch_")}


def test_rows_by_region_and_function(phases):
    found = {(row["region"], row["function"]): row["weight"]
             for row in rows("--sort", "region,function", phases)
             if (row["function"] or "").startswith("touch_")}
    assert found == TOUCHED


@pytest.mark.parametrize("names, functions", [
    ("event", {"touch_event", "touch_fit"}), ("fit", {"touch_fit"}), ("event/*", {"touch_fit"}),
    ("w*,setup", {"touch_worker", "touch_setup"}), ("[no region]", {"touch_outside"})])
def test_selecting_regions(phases, names, functions):
    assert touched("--region", names, phases) == functions


def test_stacks_by_region_keep_every_sample(phases):
    plain, grouped = support.folded(phases), support.folded(phases, "--by-region")
    assert sum(grouped.values()) == sum(plain.values())
    assert {stack[1:3] for stack in grouped if stack[-1] == "touch_fit"} == {
        ("region event", "region fit")}
    assert {tuple(name for name in stack if not name.startswith("region "))
            for stack in grouped} == set(plain)
    assert "region fit" in support.run("hprof", "report", "-g", "--by-region", phases).stdout


def test_the_table(phases):
    table = regions("--regions", phases)
    assert {path: (row["visits"], row["threads"], row["laps"]) for path, row in table.items()} == {
        "setup": (1, 1, 1), "worker": (2, 2, 2), "event": (10, 1, 10), "event/fit": (30, 1, 10)}
    event, fit = table["event"], table["event/fit"]
    assert event["total_weight"] == event["weight"] + fit["weight"]
    assert event["min_ns"] <= event["mean_ns"] == event["time_ns"] // 10 <= event["max_ns"]
    assert event["max_ns"] >= 50_000_000 and 100 <= event["slowest_iteration"] < 110
    assert 60 <= fit["counters"]["page-faults:u"] <= 64

    text = support.run("hprof", "report", "--regions", phases).stdout
    assert f"#{event['slowest_iteration']}" in text and "[no region]" in text
    assert "--regions shows" in support.run("hprof", "report", phases).stdout
    sheet = support.run("hprof", "report", "--regions", "--csv", phases).stdout
    assert [row["region"] for row in csv.DictReader(io.StringIO(sheet))] == list(table)
    assert list(regions("--regions", "--region", "fit", phases)) == ["event", "event/fit"]


def test_runs_add_up_and_compare(phases, record):
    again = record([*region_programs.FAULTS, "-g"], "phases")
    assert regions("--regions", phases, again)["event/fit"]["visits"] == 60
    compared = as_json("hprof", "diff", "--sort", "region", phases, again)["rows"]
    assert {row["region"] for row in compared} == {path for path, _ in TOUCHED}
    assert "event/fit" in support.run("hprof", "diff", "--sort", "region", phases, again).stdout


def test_the_signal_source_has_regions_too(record):
    path = record(["--source", "signal", "-g"], "spins")
    for name, other in (("first", "second"), ("second", "first")):
        functions = {frame for stack in support.folded(path, "--region", name) for frame in stack}
        assert f"spin_in_{name}" in functions and f"spin_in_{other}" not in functions


def test_functions_and_mpi_calls_are_shown_on_request(record):
    path = record([], "emits")
    assert {name: row["visits"] for name, row in regions("--regions", path).items()} == {"phase": 1}
    assert regions("--regions=all", path)["phase/MPI_Send"]["kind"] == "mpi"


def test_regions_past_the_limits_are_told_of(record):
    result = support.run("hprof", "report", "--regions", record([], "deep", 16_400))
    assert "deeper than 256" in result.stderr and "deeper than 16384" in result.stdout
    assert "16,400" in result.stdout


def test_mistakes_name_their_remedy(phases, record):
    def said(*words, status=1):
        return support.run("hprof", "report", *words, status=status).stderr

    assert "no region 'nope'; hprof report --regions" in said("--region", "event,nope", phases)
    assert "has no regions" in said("--regions", record([], "nothing"))
    assert "--sort region" in said("--regions", "--time", "0,1", phases, status=2)
