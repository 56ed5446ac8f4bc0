# SPDX-License-Identifier: GPL-2.0-only
"""Exports to pprof, callgrind and IgProf, as their own tools and hprof read them back."""

import collections
import random
import re
import shutil

import pytest

import support
from conversions import export, rows, saved, self_and_total, stacks

NAMES = ["main", "a b", "größe", "T<int, 3>::f", "(12) x", "x=y", "#1", "it's", "f [guessed]",
         "@{odd}", "7"]

needs_pprof = pytest.mark.skipif(not shutil.which("go"), reason="golang-go is not installed")
needs_annotate = pytest.mark.skipif(not shutil.which("callgrind_annotate"),
                                    reason="valgrind is not installed")


def random_profile(folder, seed, names=NAMES, processes=("one", "two")):
    dice = random.Random(seed)
    weights = collections.Counter({f"{processes[0]};[cut];main": 1})
    for _ in range(80):
        top = [dice.choice(processes)] + ["[cut]"] * (dice.random() < 0.2)
        weights[";".join(top + dice.choices(names, k=dice.randint(1, 8)))] += dice.randint(1, 10**9)
    return saved(folder, "".join(f"{stack} {n}\n" for stack, n in weights.items())), dict(weights)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["folded", "pprof"])
def test_stacks_come_back(tmp_path, kind, seed):
    path, weights = random_profile(tmp_path, seed)
    assert stacks(export(path, kind, tmp_path / "out")) == weights


@pytest.mark.parametrize("seed", range(4))
def test_stacks_come_back_from_igprof_with_brackets_for_parentheses(tmp_path, seed):
    path, weights = random_profile(tmp_path, seed, processes=["one"])
    assert stacks(export(path, "igprof", tmp_path / "out")) == {
        stack.replace("(12)", "[12]"): weight for stack, weight in weights.items()}


@pytest.mark.parametrize("seed", range(4))
def test_own_costs_processes_and_cuts_come_back_from_callgrind(tmp_path, seed):
    path, weights = random_profile(tmp_path, seed)
    own, total = self_and_total(stacks(export(path, "callgrind", tmp_path / "out")))
    true_own, true_total = self_and_total(weights)
    assert own == true_own
    assert all(total[name] == true_total[name] for name in ("one", "two", "[cut]"))


@pytest.mark.parametrize("kind", ["folded", "pprof", "callgrind", "igprof"])
def test_no_process_is_made_up(tmp_path, kind):
    path = saved(tmp_path, "a;b;a 2\nc 1\n")
    assert stacks(export(path, kind, tmp_path / "out")) == {"a;b;a": 2, "c": 1}


@pytest.fixture(scope="module")
def recording(tmp_path_factory, program, perf_events):
    path = tmp_path_factory.mktemp("run") / "run.hprof"
    support.run("hprof", "record", "-g", "-e", "cpu-clock:u", "-e", "page-faults:u", "-o", path,
                "--", program("shares.c"), "200")
    return path


def lines_of(path):
    return {(row["image"], row["function"], row["file"], row["line"]): row["weight"]
            for row in rows(path, "image,function,line", "--inline", "-e", "cpu-clock:u")
            if row["weight"] and row["image"] == "shares" and row["line"]}


@pytest.mark.parametrize("kind", ["pprof", "callgrind"])
def test_a_recordings_events_and_lines_come_back(tmp_path, recording, kind):
    out = export(recording, kind, tmp_path / "out")
    assert support.info(recording)["totals"].items() <= support.info(out)["totals"].items()
    assert lines_of(out) == lines_of(recording) != {}


def test_pprof_keeps_threads_and_numbers_of_samples(tmp_path, recording):
    def threads(path):
        return [(row["command"], row["pid"], row["tid"], row["samples"], row["weight"])
                for row in rows(path, "thread", "-e", "cpu-clock:u")]

    assert threads(export(recording, "pprof", tmp_path / "out")) == threads(recording)


def test_igprof_gets_time_as_ticks(tmp_path, recording):
    totals = support.info(recording)["totals"]
    back = support.info(export(recording, "igprof", tmp_path / "out"))["totals"]
    assert back["PERF_TICKS"] == pytest.approx(totals["cpu-clock:u"] / 1e9, rel=1e-12)
    assert back.get("page-faults:u", 0) == totals["page-faults:u"]


def go_pprof(path, *options):
    folder = str(path.parent)
    result = support.run("go", "tool", "pprof", "-symbolize=none", *options, path,
                         env={"HOME": folder, "PPROF_TMPDIR": folder})
    return result.stdout


def pprof_top(path, *options):
    text = go_pprof(path, "-top", "-nodefraction=0", *options)
    found = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \(.*inline\))?$", text,
                       re.M)
    return {name: (int(own), int(total)) for own, total, name in found}


@needs_pprof
def test_go_reads_a_recording(tmp_path, recording):
    out = export(recording, "pprof", tmp_path / "out.pb.gz")
    for event, unit in (("cpu-clock:u", "ns"), ("page-faults:u", "count")):
        top = pprof_top(out, f"-sample_index={event}", f"-unit={unit}")
        assert sum(own for own, _ in top.values()) == support.info(recording)["totals"][event]
    own, total = self_and_total(stacks(recording, "-e", "cpu-clock:u"))
    top = pprof_top(out, "-unit=ns")
    assert all(top[name] == (own[name], total[name]) for name in ("main", "sixty"))
    raw = go_pprof(out, "-raw")
    assert re.search(r"sixty \S*shares\.c:14", raw) and "comm:[shares]" in raw
    assert re.search(r"Mappings\n1: \S+ \S+/shares [0-9a-f]{40}", raw)


@needs_pprof
def test_go_agrees_on_every_function(tmp_path):
    path, weights = random_profile(tmp_path, 1)
    own, total = self_and_total(weights)
    assert pprof_top(export(path, "pprof", tmp_path / "out.pb.gz")) == {
        name: (own[name], total[name]) for name in total if name not in ("one", "two")}


def annotated(path, *options):
    """The first event's total, and its figure for each function."""
    result = support.run("callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no",
                         *options, path, cwd=path.parent)
    assert not result.stderr
    figures = collections.Counter()
    for figure, name in re.findall(r"^ *([\d,]+) [ \d,]*[^:\n]*:(.*?)(?: \[\S*\])?$", result.stdout,
                                   re.M):
        figures[name] += int(figure.replace(",", ""))
    whole = re.search(r"^ *([\d,]+) .*PROGRAM TOTALS", result.stdout, re.M)[1]
    return int(whole.replace(",", "")), figures


@needs_annotate
def test_callgrind_annotate_reads_a_recording(tmp_path, recording):
    out = export(recording, "callgrind", tmp_path / "out")
    own, total = self_and_total(stacks(recording, "-e", "cpu-clock:u"))
    whole, figures = annotated(out)
    assert whole == sum(figures.values()) == support.info(recording)["totals"]["cpu-clock:u"]
    assert figures["sixty"] == own["sixty"]
    assert annotated(out, "--inclusive=yes")[1]["main"] == total["main"]


@needs_annotate
def test_callgrind_annotate_counts_recursion_once(tmp_path):
    path, weights = random_profile(tmp_path, 2, names=list("abcdef"))
    out = export(path, "callgrind", tmp_path / "out")
    own, total = self_and_total(weights)
    figures, inclusive = annotated(out)[1], annotated(out, "--inclusive=yes")[1]
    assert {name: figures[name] + figures[name + "'2"] for name in own} == own
    assert {name: inclusive[name] for name in total} == total
