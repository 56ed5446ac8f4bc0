# SPDX-License-Identifier: GPL-2.0-only
"""hprof record --heap, on programs whose heaps are known. See docs/heap.md."""

import collections
import ctypes.util
import json
import re
import shutil

import pytest

import second_reader
import support
from region_programs import LINK

EVERY_CALL = {"by_malloc": 100, "by_calloc": 200, "by_aligned_alloc": 320, "by_memalign": 400,
              "by_valloc": 500, "by_reallocarray": 600, "by_realloc": 700,
              "by_posix_memalign": 800, "fails": 900, "leaks": 1000, "frees_at_exit": 1100}
EVERY_NEW = {"by_new": 200, "by_array": 600, "by_aligned": 1536, "forgets": 700}


@pytest.fixture(scope="module")
def known(program):
    return program("heap/known.c", "-D_GNU_SOURCE", "-pthread", "-fno-builtin")


class Heap:
    def __init__(self, folder, *command, options=("--heap",), **run_options):
        self.path = folder / "heap.data"
        self.result = support.run("hprof", "record", *options, "-o", self.path, "--", *command,
                                  **run_options)

    def stacks(self, metric):
        return support.folded(self.path, "-e", metric)

    def of(self, metric, functions):
        """Of those that called the allocator, and have any."""
        sums = collections.Counter()
        for stack, weight in self.stacks(metric).items():
            if stack[-1] in functions:
                sums[stack[-1]] += weight
        return dict(sums)


def allocator(name):
    library = ctypes.util.find_library(name)
    if not library:
        pytest.skip(f"lib{name} is not installed")
    return library


@pytest.mark.parametrize("preload", [None, "jemalloc", "tcmalloc_minimal"])
def test_every_call_of_c_is_counted_once(known, tmp_path, preload):
    heap = Heap(tmp_path, "env", f"LD_PRELOAD={allocator(preload) if preload else ''}", known,
                "every-call")
    assert heap.result.stdout == "done\n"
    assert heap.of("allocated", EVERY_CALL) == EVERY_CALL
    assert heap.of("allocations", EVERY_CALL) == {**dict.fromkeys(EVERY_CALL, 1), "by_realloc": 2}
    assert heap.of("leaked", EVERY_CALL) == {"fails": 900, "leaks": 1000}
    assert heap.of("live", EVERY_CALL) == heap.of("leaked", EVERY_CALL)
    stack, = (stack for stack in heap.stacks("leaked") if stack[-1] == "leaks")
    assert stack[1] == "_start" and stack[-3:] == ("main", "every_call", "leaks")


def test_the_first_new_spares_the_text_of_dlerror(program, tmp_path):
    complains = program("heap/complains.cc")
    alone = support.run(complains).stdout
    assert "/no/such/plug-in.so" in alone
    assert Heap(tmp_path, complains).result.stdout == alone


@pytest.mark.parametrize("linked", [None, "jemalloc", "tcmalloc_minimal"])
def test_every_new_is_counted_once_at_its_caller(program, tmp_path, linked):
    flags = ("-Wl,--no-as-needed", f"-l:{allocator(linked)}") if linked else ()
    heap = Heap(tmp_path, program("heap/objects.cc", "-DLEAK=forgets", *flags))
    assert heap.result.stdout == "caught\n"
    assert heap.of("allocated", EVERY_NEW) == EVERY_NEW
    assert heap.of("leaked", EVERY_NEW) == {"forgets": 700}


def test_fortran(program, tmp_path):
    if not shutil.which("gfortran"):
        pytest.skip("gfortran is not installed")
    heap = Heap(tmp_path, program("heap/arrays.f90", "-O0", compiler="gfortran"))
    assert heap.of("allocated", ["work", "work_"]).popitem()[1] == 24000
    assert heap.of("leaked", ["work", "work_"]).popitem()[1] == 16000


def test_plug_ins_of_a_c_program_keep_their_names_when_unloaded(known, program, tmp_path):
    names = ("first", "second")
    heap = Heap(tmp_path, known, "plug-ins", *(
        program("heap/objects.cc", "-shared", "-fPIC", f"-DLEAK={name}", name=f"lib{name}.so")
        for name in names))
    assert heap.result.stdout == "caught\ncaught\ndone\n"
    assert heap.of("leaked", (*names, *EVERY_NEW)) == {"first": 700, "second": 700}


@pytest.mark.parametrize("option", ["--heap", "--heap=64K"])
def test_peak_is_what_was_live_at_one_moment(known, tmp_path, option):
    heap = Heap(tmp_path, known, "peak", options=[option])
    sites = ("before_peak", "throughout", "at_peak", "after_peak")
    assert heap.of("peak", sites) == {"throughout": 2000000, "at_peak": 4000000}
    assert heap.of("leaked", sites) == {"after_peak": 1000000}


def test_threads_lose_nothing_to_a_small_ring(known, tmp_path):
    heap = Heap(tmp_path, known, "threads", options=["--heap", "-m", "256K"])
    sites = ("produces", "swaps")
    assert heap.of("allocated", sites) == {"produces": 200000 * 24, "swaps": 200000 * 40}
    assert heap.of("leaked", sites) == {"produces": 24}
    assert sum(heap.of("peak", sites).values()) <= 24 + 4 * 40


def test_many_threads_share_one_account(known, tmp_path):
    heap = Heap(tmp_path, known, "brief-threads")
    assert heap.of("allocations", ["produces"]) == {"produces": 300}
    assert "[later threads]" in support.run("hprof", "report", "--sort", "tid", heap.path).stdout


def test_each_fork_and_exec_has_its_own_heap(known, tmp_path):
    heap = Heap(tmp_path, known, "processes")
    sites = ("in_parent", "in_child", "before_exec", "after_peak")
    live = {"in_parent": 3000, "in_child": 4000, "before_exec": 5000, "after_peak": 1000000}
    assert heap.of("allocated", sites) == heap.of("live", sites) == live
    assert heap.of("leaked", sites) == {"in_child": 4000, "after_peak": 1000000}
    assert "killed" not in heap.result.stderr


def test_a_killed_process_has_live_blocks_and_no_leaks(known, tmp_path):
    heap = Heap(tmp_path, known, "killed", status=137)
    assert heap.of("live", ["leaks"]) == heap.of("peak", ["leaks"]) == {"leaks": 1000}
    assert not any(sample.event == 4 for sample in second_reader.Recording(heap.path).samples)
    for text in (heap.result.stderr, support.run("hprof", "report", heap.path).stdout):
        assert re.search(r"not\s+as\s+leaked:\s+known\s+was\s+killed", text)


def test_quick_exit_is_an_exit(known, tmp_path):
    heap = Heap(tmp_path, known, "quits")
    assert heap.of("leaked", ["leaks"]) == {"leaks": 1000}
    assert "killed" not in heap.result.stderr


def test_the_size_may_be_a_word_of_its_own(known, tmp_path):
    heap = Heap(tmp_path, known, "every-call", options=("--heap", "1G"))
    assert heap.result.stdout == "done\n"
    assert heap.of("allocated", ["leaks"]) != {"leaks": 1000}


def test_a_job_outlives_its_recorder(known, tmp_path):
    assert Heap(tmp_path, known, "outlives-recorder", status=-9).result.stdout == "done\n"


def test_sampling_is_unbiased_in_a_rhythm(known, tmp_path):
    """The fewest samples, of `small` and of the leak, are 3,700: 15% is nine standard errors."""
    rounds = 1000000
    heap = Heap(tmp_path, known, "rhythm", rounds, options=["--heap=4K"])
    sites = ("small", "medium", "large")
    assert heap.of("allocated", sites) == pytest.approx(
        {"small": 16 * rounds, "medium": 240 * rounds, "large": 10000000}, rel=0.15)
    assert heap.of("allocations", sites) == pytest.approx(
        {"small": rounds, "medium": rounds, "large": 1}, rel=0.15)
    assert heap.of("leaked", sites) == pytest.approx(
        {"medium": 15 * rounds, "large": 10000000}, rel=0.15)


def test_a_block_just_over_the_period_is_exact(known, tmp_path):
    heap = Heap(tmp_path, known, "rhythm", 10000, options=["--heap=200B"])
    assert heap.of("allocated", ["medium"]) == {"medium": 2400000}


def test_blocks_carry_their_region(tmp_path):
    source = tmp_path / "phases.c"
    source.write_text("""#include <stdlib.h>
        #include <hprof/region.h>
        int main(void) {
            hprof_region_begin("setup"); void *volatile a = malloc(111); hprof_region_end("setup");
            hprof_region_begin("loop"); a = malloc(222); hprof_region_end("loop"); return !a;
        }""")
    support.run("gcc", f"-I{support.ROOT}/include", source, *LINK, "-o", tmp_path / "phases")
    heap = Heap(tmp_path, tmp_path / "phases")
    assert sum(support.folded(heap.path, "-e", "leaked", "--region", "loop").values()) == 222


def test_views_show_the_metrics(known, tmp_path):
    heap = Heap(tmp_path, known, "peak")
    result = support.run("hprof", "report", heap.path)
    report = result.stdout
    assert not result.stderr
    assert all(word in report for word in ("allocated", "peak", "leaked", "before_peak"))
    assert "at_peak" in json.dumps(json.loads(
        support.run("hprof", "report", "-e", "peak", "--json", heap.path).stdout))
    assert "HOLDS(at_peak)" in support.run("hprof-annotate", "-e", "peak", heap.path).stdout
    for command in (("diff", heap.path, heap.path), ("explain", heap.path), ("info", heap.path)):
        assert "allocated" in support.run("hprof", *command).stdout


def test_an_allocator_inside_the_program_is_named(program, tmp_path):
    assert "own_malloc has a malloc of its own" in Heap(
        tmp_path, program("heap/own_malloc.c")).result.stderr


@pytest.mark.parametrize("options, complaint", [
    (["--heap=lots"], "--heap takes a size"),
    (["--heap=2G"], "up to 1G"),
    (["--heap", "-e", "cpu-clock"], "only the heap"),
    (["--heap", "-F", "99"], "--heap=512K"),
    (["--heap", "-a"], "from its start"),
    (["--heap", "--source", "perf"], "leave out --source perf"),
])
def test_refusals(tmp_path, options, complaint):
    assert complaint in Heap(tmp_path, "true", options=options, status=2).result.stderr
    assert not list(tmp_path.iterdir())
