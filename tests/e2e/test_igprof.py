# SPDX-License-Identifier: GPL-2.0-only
"""IgProf's dumps, in and out."""

import re

import pytest

import support
from conversions import AS_SAVED, export, notes, refusal, rows, saved, stacks

TICKS = """\
P=(ID=12 N=(/opt/job) T=0.005000)
C1 FN0=(F0=(/lib/libc.so.6)+100 N=(start))+18
C2 FN1=(F1=(job)+200 N=(_ZN3geo5relaxEi))+20 V0=(PERF_TICKS):(10,10,10)
C3 FN2=(F0+4096 N=(@?0x7f001000))+0 V0:(2,2,2)
C2 FN3=(F2=()+0 N=(@?(nil)))+0 V0:(1,1,1)
C1 FN0+18
C2 FN1+20 V1=(PERF_TICKS):(4,4,4)
"""
TICK_STACKS = {"job;start;geo::relax": 14, "job;start;geo::relax;libc.so.6+0x1000": 2,
               "job;start;[unknown]": 1}
MEMORY = """\
P=(HEX ID=ff N=(job) T=0.000000)
C1 FN0=(F0=(job)+e0 N=(main))+1f
C2 FNa=(F0+1a0 N=(grow))+8 V0=(MEM_TOTAL):(3,100,100) V1=(MEM_MAX):(3,80,0) \
V2=(MEM_LIVE):(2,30,b0);LK=(0x7f10,20);LK=(0x7f40,10)
C2 FN10=(F0+1b0 N=(grow))+18 V0:(1,40,40) V1:(1,40,0) V2:(0,0,40)
C1 FN0+1f V0:(1,a,a) V1:(1,a,0) V2:(1,a,a);LK=(0x7f80,a)
"""


@pytest.mark.parametrize("save", [str, *AS_SAVED.values()], ids=["plain", *AS_SAVED])
def test_ticks_become_time(tmp_path, save):
    path = saved(tmp_path, save(TICKS))
    assert stacks(path, "--samples") == TICK_STACKS
    about = support.info(path)
    assert (about["totals"], about["notes"]) == ({"PERF_TICKS": 0.085}, [])


def test_hexadecimal_memory_counters(tmp_path):
    path = saved(tmp_path, MEMORY)
    assert support.info(path)["totals"] == {
        "MEM_TOTAL": 0x14a, "MEM_MAX": 0x8a, "MEM_LIVE": 0x3a, "MEM_LIVE_PEAK": 0xfa}
    assert stacks(path, "-e", "MEM_MAX") == {"job;main;grow": 0x80, "job;main": 10}
    assert stacks(path, "-e", "MEM_TOTAL", "--samples") == {"job;main;grow": 4, "job;main": 1}
    assert [row["pid"] for row in rows(path, "process")] == [255]
    assert "largest of all is 128" in notes(path) and "3 leaks" in notes(path)


def test_dumps_that_were_joined_have_their_own_numbers_and_ticks(tmp_path):
    second = "P=(HEX ID=d N=(other) T=0.01)\nC1 FN1=(F0=(x)+0 N=(f))+0 V0=(PERF_TICKS):(a,a,a)\n"
    assert stacks(saved(tmp_path, TICKS + second)) == {
        **{stack: ticks * 5_000_000 for stack, ticks in TICK_STACKS.items()}, "other;f": 10**8}


def test_a_spliced_line_costs_only_itself_and_is_reported(tmp_path):
    bad = "C2 FN1+20 V0:C7 FN3+0 V0:(9,9,9)\n+0 V0:(9,9,9)\nC5 FN0+0 V0:(3,3,3)\n"
    path = saved(tmp_path, TICKS + bad + "C2 FN9+0 V0:(5,5,5)\nC2 FN1+20 V0:(1,1,1)\n")
    assert stacks(path, "--samples") == {**TICK_STACKS, "job;start;geo::relax": 15,
                                         "job;start;[unknown]": 6, "job;[cut];start": 3}
    assert re.search(f"4 of its lines .* line 8 at offset {len(TICKS)};", notes(path))
    assert "cut short" in notes(saved(tmp_path, TICKS.rstrip()))


@pytest.mark.parametrize("text, cause", [
    ("P=(ID=1 N=(a) T=x)\n", "offset 0, line 1 is no header"),
    ("P=(ID=1 N=(a) T=0.01)\n", "has no metric"),
    (TICKS + "C65537 FN0+0\n", "line 8 is deeper than the limit"),
    (TICKS + f"C1 FN0+0 V0:(1,{2**60},1)\n", "line 8 has more ticks"),
], ids=["header", "empty", "deep", "huge"])
def test_refusals(tmp_path, text, cause):
    assert cause in refusal(saved(tmp_path, text))


def test_the_export_is_as_strict_as_igprof_analyse(tmp_path):
    """It ends a name at the first ')', needs new IDs to rise, and each file to be defined once."""
    path = saved(tmp_path, "one;_start;f(int);g_[k] 3\ntwo;[cut];f(int) [guessed] 2\none 1\n")
    header, *lines, last = export(path, "igprof", tmp_path / "out").read_text().split("\n")
    assert re.fullmatch(r"P=\(ID=\d+ N=\([^)]*\) T=[\d.]+\)", header) and not last
    call = re.compile(r"C(\d+) FN(\d+)(=\(F(\d+)(?:=\(([^)]*)\))?\+\d+ N=\([^)]*\)\))?\+\d+"
                      r"(?: V0(=\(samples\))?:\(\d+,(\d+),\d+\))?")
    depth, functions, files, total = 0, 0, [], 0
    for line in lines:
        deeper, function, defines, file, file_name, counter, value = call.fullmatch(line).groups()
        assert 1 <= int(deeper) <= depth + 1
        assert int(function) == functions if defines else int(function) < functions
        if file_name is not None:
            assert int(file) == len(files) and file_name not in files
            files.append(file_name)
        assert not file or int(file) < len(files)
        assert bool(counter) == bool(value and not total)
        depth, functions, total = int(deeper), functions + bool(defines), total + int(value or 0)
    assert total == 6


def test_every_counter_is_written_back(tmp_path):
    for text in (TICKS, MEMORY):
        path = saved(tmp_path, text)
        out, totals = export(path, "igprof", tmp_path / "out"), support.info(path)["totals"]
        assert support.info(out)["totals"] == totals
        for name in totals:
            assert stacks(out, "-e", name) == stacks(path, "-e", name)
