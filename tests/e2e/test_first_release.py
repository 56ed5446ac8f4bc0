# SPDX-License-Identifier: GPL-2.0-only
"""What version 0.1.0 recorded is still read. The files in fixtures/runs-v1 are never rewritten.

regions.archive is of examples/events.c, and job of examples/shower.c on two ranks, both with -g and
--trace. heap.hprof is of a loop that three times leaks 1,000 bytes, then takes and frees 5,000.
"""

import collections

import pytest

import support
from readers import as_json
from second_reader import Recording

RUNS = support.ROOT / "tests" / "fixtures" / "runs-v1"
ARCHIVE, HEAP, JOB = RUNS / "regions.archive", RUNS / "heap.hprof", RUNS / "job"


@pytest.mark.parametrize("path, samples", [(ARCHIVE, 220), (JOB, 133)])
def test_both_readers_find_every_sample(path, samples):
    info = support.info(path)
    assert (info["format_version"], info["finished"], info["skipped_bytes"]) == (1, True, 0)
    assert info["samples"] == info["stacks"]["complete"] == samples
    others = [Recording(file) for file in (path.glob("*.hprof") if path.is_dir() else [path])]
    assert all(other.finished and other.trace for other in others)
    assert sum(len(other.samples) for other in others) == samples


def test_stacks_and_regions():
    leaves = collections.Counter()
    for stack, weight in support.folded(ARCHIVE).items():
        leaves[(stack[1], *stack[-2:])] += weight
    assert leaves == {("_start", "main", "calibrate"): 369894210,
                      ("_start", "main", "pair_hits"): 68849218}
    regions = as_json("hprof", "report", "--regions", ARCHIVE)["regions"]
    assert [(row["name"], row["visits"], row["slowest_iteration"], row["weight"])
            for row in regions] == [("setup", 1, None, 369894210), ("event", 200, 117, 68849218)]


def test_an_archives_code_lines_and_sources():
    main, = as_json("hprof-annotate", ARCHIVE, "pair_hits")["functions"]
    assert (main["code_problem"], main["lines_problem"]) == (None, None)
    hottest = max(main["lines"], key=lambda line: line["samples"])
    assert (hottest["line"], hottest["inlined"]["line"], hottest["samples"]) == (47, 61, 34)
    assert "fabs(hits[i] - hits[j])" in hottest["text"]


def test_a_heap():
    assert support.info(HEAP)["totals"] == {"allocated": 18000, "allocations": 6, "peak": 8000,
                                            "live": 3000, "leaked": 3000}
    leaked = support.folded(HEAP, "-e", "leaked")
    assert {stack[-2:]: size for stack, size in leaked.items()} == {("main", "leak"): 3000}


def test_a_jobs_calls_and_trace():
    calls = as_json("hprof", "report", "--mpi=calls", JOB)["calls"]
    assert {call["call"]: (call["visits"]["total"], call["sent_bytes"]["total"])
            for call in calls} == {"MPI_Init": (2, 0), "MPI_Allreduce": (20, 160),
                                   "MPI_Finalize": (2, 0)}
    waits = as_json("hprof", "waits", JOB)
    worst = waits["waits"][0]
    assert (waits["ranks_traced"], waits["collectives"]) == (2, 12)
    assert (worst["call"]["name"], worst["count"]) == ("MPI_Allreduce", 10)
    assert worst["causes"][0]["late_rank"] == 1
