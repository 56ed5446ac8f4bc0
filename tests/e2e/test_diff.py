# SPDX-License-Identifier: GPL-2.0-only
"""hprof diff: its statistics on seeded runs, and its matching on written and real profiles."""

import csv
import io
import math
import os
import random

import pytest

import readers
import support

FUNCTIONS = 200
SAMPLES = 100_000


def diff(*arguments, **options):
    return readers.as_json("hprof", "diff", *arguments, **options)


def text_of(*arguments):
    return support.run("hprof", "diff", *arguments).stdout


def flagged(result):
    return {row["function"]: row for row in result["rows"] if row["flagged"]}


def costs(result, *keys):
    return {tuple(row[key] for key in keys) if keys else row["function"]: (row["a"], row["b"])
            for row in result["rows"] if row["a"] or row["b"]}


def folded(path, stacks):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{stack} {count}\n" for stack, count in stacks.items() if count))
    return path


def callgrind(path, functions, event="Ir"):
    """`functions` goes from an image, a file and a name to the costs of lines."""
    text = f"# callgrind format\nevents: {event}\n"
    for (image, file, name), lines in functions.items():
        text += f"ob={image}\nfl={file}\nfn={name}\n"
        text += "".join(f"{line} {cost}\n" for line, cost in lines.items())
    path.write_text(text)
    return path


class Machine:
    """Runs a program whose `hot` has a tenth. The load varies, and functions feel it unequally."""

    def __init__(self, folder, seed, load=0.08, noise=0.015):
        self.folder, self.load, self.noise = folder, load, noise
        self.random = random.Random(seed)
        whole = sum(1 / (rank + 5) for rank in range(FUNCTIONS))
        self.means = {f"f{rank}": 0.9 * SAMPLES / (rank + 5) / whole for rank in range(FUNCTIONS)}
        self.feels = {name: self.random.gauss(1, 0.3) for name in self.means}
        self.means["hot"], self.feels["hot"] = SAMPLES / 10, 0.4

    def runs(self, name, count=5, everything=1, busy=0, **factors):
        for run in range(count):
            load, stacks = self.random.gauss(busy, self.load), {}
            for function, mean in self.means.items():
                mean *= everything * factors.get(function, 1) * math.exp(
                    load * self.feels[function] + self.random.gauss(0, self.noise))
                stacks[f"main;{function}"] = max(round(self.random.gauss(mean, mean ** 0.5)), 0)
            folded(self.folder / name / f"{run}.folded", stacks)
        return self.folder / name


@pytest.mark.parametrize("runs, load, noise", [
    ((5, 5), 0.08, 0.015), ((5, 5), 0.2, 0.1), ((2, 2), 0.08, 0.015), ((8, 1), 0.08, 0.015),
    ((1, 1), 0, 0),
])
def test_unchanged_code_is_seldom_flagged(tmp_path, runs, load, noise):
    alarms = 0
    for seed in range(40):
        machine = Machine(tmp_path, seed, load, noise)
        alarms += diff(machine.runs("a", runs[0]), machine.runs("b", runs[1]))["changed"]
    assert alarms <= 4


def test_a_slower_function_is_found_alone_and_within_its_interval(tmp_path):
    found = covered = others = 0
    for seed in range(40):
        machine = Machine(tmp_path, seed)
        result = diff(machine.runs("a"), machine.runs("b", hot=1.1))
        [hot] = [row for row in result["rows"] if row["function"] == "hot"]
        found += hot["flagged"]
        covered += hot["own_low_percent"] < 10 < hot["own_high_percent"]
        others += bool(set(flagged(result)) - {"hot"})
    assert found >= 36 and covered >= 38 and others <= 3


def test_a_slower_function_is_traced_to_its_line(tmp_path):
    """Samples drift between the lines, so they are too noisy to show it by themselves."""
    def side(name, slowdown):
        (tmp_path / name).mkdir()
        for run, drift in enumerate((-180, -90, 0, 90, 180)):
            functions = {("p", "p.c", f"f{rank}"): {100 + rank: 1000} for rank in range(90)}
            functions["p", "p.c", "hot"] = {1: 5000 + drift + slowdown, 2: 5000 - drift}
            callgrind(tmp_path / name / str(run), functions)
        return tmp_path / name

    a, b = side("a", 0), side("b", 350)
    [(name, hot)] = flagged(diff(a, b)).items()
    assert (name, [(line["line"], line["change"], line["flagged"]) for line in hot["lines"]]) == (
        "hot", [(1, 350, True)])
    by_line = diff(a, b, "-s", "line")
    assert [row["line"] for row in by_line["rows"] if row["flagged"]] == [1]
    assert "hot at p.c:1 " in text_of(a, b).splitlines()[0]


@pytest.mark.parametrize("cause", [{"everything": 1.3}, {"busy": 0.26}])
def test_a_uniform_slowdown_shows_in_the_total_and_in_no_row(tmp_path, cause):
    machine = Machine(tmp_path, 1, load=0.04)
    result = diff(machine.runs("a"), machine.runs("b", **cause))
    assert result["total"]["flagged"] and not flagged(result)
    assert result["shift"]["low_percent"] < 30 < result["shift"]["high_percent"]
    assert result["verdict"].endswith("more samples than A, across the board.")


def test_one_wild_run_is_not_a_change(tmp_path):
    machine = Machine(tmp_path, 2)
    wild = machine.runs("wild", 1, f3=4)
    assert not flagged(diff(machine.runs("a"), "--vs", machine.runs("b", 4), wild))


def test_the_heavy_one_of_two_functions_is_not_taken_for_the_machine(tmp_path):
    result = diff(folded(tmp_path / "a", {"main;big": 70_000, "main;small": 30_000}),
                  folded(tmp_path / "b", {"main;big": 140_000, "main;small": 30_000}))
    assert list(flagged(result)) == ["big"] and result["shift"] is None
    assert result["verdict"] == "B has 70.0% more samples than A: big has 100% more samples."
    assert not result["knows_run_noise"] and "noise between runs is unknown" in result["notes"][-1]


def test_equal_runs_still_have_sampling_noise_and_exact_counts_have_none(tmp_path):
    sides = [[folded(tmp_path / f"{count}-{run}", {"f": count}) for run in range(3)]
             for count in (1000, 1030)]
    assert not diff(*sides[0], "--vs", *sides[1])["changed"]
    a, b = (callgrind(tmp_path / str(count), {("p", "p.c", "f"): {1: count}})
            for count in (1000, 1003))
    assert flagged(diff(a, b))["f"]["margin"] == 0
    assert not diff(a, b, "--min-change", "1")["changed"]
    assert text_of(a, a).startswith("No change of 0.1% of the total or more.\n")


def test_sampled_costs_do_not_become_exact_in_a_cube_file(tmp_path):
    sides = [tmp_path / "a.cubex", tmp_path / "b.cubex"]
    for side, count in zip(sides, (1000, 1030)):
        stacks = folded(tmp_path / "stacks", {"f": count, "g": 1, "h": 1})
        support.run("hprof", "export", stacks, "-o", side)
    assert not diff(*sides)["changed"]


def test_files_directories_and_merged_files_are_the_same_runs(tmp_path):
    machine = Machine(tmp_path, 3)
    a, b = machine.runs("a", 3), machine.runs("b", 3, hot=1.5)
    support.run("hprof", "merge", a, "-o", tmp_path / "merged")
    expected = diff(a, b)["rows"]
    assert diff(tmp_path / "merged", b)["rows"] == expected
    assert diff(*sorted(a.iterdir()), "--inline", "--vs", "--no-pager", b)["rows"] == expected
    (a / "latest.folded").symlink_to("2.folded")
    twice = diff(a, a / "0.folded", a, "--vs", b)
    assert twice["rows"] == expected and "counts once" in twice["a"]["warnings"][0]
    ranks = diff("--ranks", a, f"{b}/", "--vs", b)
    assert [len(ranks[side]["runs"]) for side in "ab"] == [2, 1]
    assert ranks["total"]["b"] == pytest.approx(3 * diff(a, b)["total"]["b"])


def test_the_gate_tests_the_total_and_the_functions(tmp_path):
    def gate(b, *options, status):
        return support.run("hprof", "diff", a, b, *options, status=status).stderr

    machine = Machine(tmp_path, 4, load=0.04, noise=0.005)
    a, slow = machine.runs("a"), machine.runs("slow", everything=1.5)
    one, moved = machine.runs("one", hot=1.2), machine.runs("moved", hot=0.5, f0=2)
    assert "regression: the total grew by" in gate(slow, "--fail-above", "20", status=1)
    assert gate(slow, "--fail-above", "150%", status=0) == ""
    assert "hot alone adds" in gate(one, "--fail-above", "1", status=1)
    assert "could hide in the noise" in gate(one, "--fail-above", "3", status=0)
    assert "regression: hot grew by" in gate(one, "--fail-function-above", "10", status=1)
    gate(one, "--fail-function-above", "30", status=0)
    gate(moved, "--fail-above", "1", status=0)
    assert "regression" not in gate(tmp_path / "missing", "--fail-above", "1", status=1)
    assert diff(a, slow, "--fail-above", "20", status=1)["gate"]["failed"]
    assert not diff(slow, a, "--fail-above", "0")["gate"]["failed"]


@pytest.mark.parametrize("kind", ["callgrind", "igprof"])
def test_a_run_that_is_cut_short_passes_no_gate(tmp_path, kind):
    stacks = folded(tmp_path / "stacks", {f"main;f{number}": 1000 for number in range(50)})
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    support.run("hprof", "export", "--format", kind, stacks, "-o", whole)
    contents = whole.read_bytes()
    cut.write_bytes(contents[:contents.rindex(b"totals:") if kind == "callgrind" else -3])
    support.run("hprof", "diff", whole, whole, "--fail-above", "50")
    for gate in ("--fail-above", "--fail-function-above"):
        result = support.run("hprof", "diff", whole, cut, gate, "50", status=1)
        assert "cut is cut short or damaged, and a gate needs whole runs" in result.stderr
    assert any("cut is cut short or damaged" in note for note in diff(whole, cut)["notes"])
    support.run("hprof", "import", cut, "-o", tmp_path / "recording")
    assert "needs whole runs" in support.run("hprof", "diff", tmp_path / "recording", whole,
                                             "--fail-above", "50", status=1).stderr


@pytest.fixture
def calls(tmp_path):
    a = {"main;solve;sweep": 4000, "main;solve;solve;dot": 2000, "main;check;dot": 2000,
         "main;solve": 1000}
    b = {"main;solve;sweep": 4000, "main;solve;dot": 2000, "main;check;dot": 5000,
         "main;solve;solve.cold": 1000}
    return folded(tmp_path / "a", a), folded(tmp_path / "b", b)


def outline(result):
    return [(row["depth"], row["function"], row["a"], row["b"], row["flagged"])
            for row in result["rows"]]


def test_trees_follow_a_change_to_its_context(calls):
    down = diff(*calls, "-g")
    assert outline(down) == [
        (0, "main", 9000, 12000, True), (1, "solve", 7000, 7000, False),
        (2, "sweep", 4000, 4000, False), (2, "dot", 2000, 2000, False),
        (1, "check", 2000, 5000, True), (2, "dot", 2000, 5000, True)]
    assert down["verdict"].endswith("dot has 150% more samples.")
    assert outline(diff(*calls, "--bottom-up"))[:4] == [
        (0, "dot", 4000, 7000, True), (1, "check", 2000, 5000, True),
        (2, "main", 2000, 5000, True), (1, "solve", 2000, 2000, False)]
    assert "`- check\n" in text_of(*calls, "-g").replace("└─", "`-")


def test_totals_count_recursion_and_clones_once(calls):
    assert costs(diff(*calls, "--children"))["solve"] == (7000, 7000)
    assert costs(diff(*calls, "--butterfly", "solve"), "relation", "function") == {
        ("caller", "main"): (7000, 7000), ("itself", "solve"): (7000, 7000),
        ("callee", "sweep"): (4000, 4000), ("callee", "dot"): (2000, 2000)}


def test_a_deep_stack_is_no_trouble(tmp_path):
    deep = folded(tmp_path / "deep", {";".join(["ping", "pong"] * 20_000): 5})
    assert len(diff(deep, deep, "-g")["rows"]) == 40_000
    assert len(diff(deep, deep, "--bottom-up")["rows"]) == 129


def test_other_builds_and_spellings_match(tmp_path):
    a = callgrind(tmp_path / "a", {
        ("/old/heat-gcc", "/old/src/heat.cc", "_ZN4Grid5relaxEi.isra.0"): {10: 100},
        ("/old/heat-gcc", "/old/src/heat.cc", "scan.constprop.0"): {20: 200},
        ("/old/heat-gcc", "/old/src/io.f90", "__io_MOD_save"): {5: 300},
        ("/old/heat-gcc", "/old/src/a/util.c", "dgemm_"): {7: 400},
        ("/old/heat-gcc", "/old/src/b/util.c", "A::run()"): {7: 450},
        ("/lib/libz.so.1.2", "z.c", "init"): {1: 500},
        ("/lib/libpng-1.5.so", "png.c", "init"): {1: 600}})
    b = callgrind(tmp_path / "b", {
        ("/new/heat-clang", "/new/src/heat.cc", "Grid::relax(long) const"): {10: 101},
        ("/new/heat-clang", "/new/src/heat.cc", "scan.llvm.4711"): {20: 201},
        ("/new/heat-clang", "/new/src/io.f90", "_QMioPsave"): {5: 301},
        ("/new/heat-clang", "/new/src/a/util.c", "DGEMM"): {7: 401},
        ("/new/heat-clang", "/new/src/b/util.c", "B::run()"): {7: 451},
        ("/usr/lib/libz.so.1.3", "z.c", "init"): {1: 501},
        ("/usr/lib/libpng-1.6.so", "png.c", "init"): {1: 601}})
    result = diff(a, b)
    assert costs(result, "image", "function") == {
        ("heat-clang", "Grid::relax"): (100, 101), ("heat-clang", "scan"): (200, 201),
        ("heat-clang", "io::save"): (300, 301), ("heat-clang", "DGEMM"): (400, 401),
        ("heat-clang", "A::run"): (450, 0), ("heat-clang", "B::run"): (0, 451),
        ("libz.so", "init"): (500, 501), ("libpng.so", "init"): (600, 601)}
    assert "A's dgemm_ is taken for B's DGEMM" in result["notes"]
    lines = costs(diff(a, b, "-s", "line"), "file", "line")
    assert lines["/new/src/a/util.c", 7] == (400, 401) and len(lines) == 7
    assert costs(diff(a, b, "-s", "image"), "image")["heat-clang", ] == (1450, 1455)


def test_other_units_compare_as_shares(tmp_path):
    a = callgrind(tmp_path / "a", {("p", "p.c", "f"): {1: 750}, ("p", "p.c", "g"): {9: 250}})
    b = folded(tmp_path / "b", {"f": 5000, "g": 5000})
    for view in ((), ("-s", "line")):
        result = diff(a, b, *view)
        assert result["in_shares"] and costs(result) == {"f": (75, 50), "g": (25, 50)}
    assert "no common unit" in text_of(a, b)
    assert "one unit" in support.run("hprof", "diff", a, b, "--fail-above", "1", status=1).stderr
    synonym = diff(a, callgrind(tmp_path / "c", {("p", "p.c", "f"): {1: 750}}, "instructions"))
    assert not synonym["in_shares"] and "A's Ir is compared with B's instr" in synonym["notes"][0]


OLD = ["int f(void) {", "prepare();", "dropped();", "sum += x[i];", "finish();", "}"]
NEW = ["/* new */", "", "int f(void) {", "prepare();", "sum += x[i] * y[i];", "finish();", "}"]


@pytest.mark.parametrize("encoding, end", [
    ("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_source_shows_both_sides_of_lines_that_moved(tmp_path, encoding, end):
    a = callgrind(tmp_path / "a", {("p", "/build/p.c", "f"): {2: 100, 3: 50, 4: 900, 5: 70}})
    b = callgrind(tmp_path / "b", {("p", "/build/p.c", "f"): {4: 100, 5: 1800, 6: 70}})
    for name, text in (("old", "\n".join(OLD).encode()), ("new", end.join(NEW).encode(encoding))):
        (tmp_path / name).mkdir()
        (tmp_path / name / "p.c").write_bytes(text)
    options = a, b, "--source-dir-a", tmp_path / "old", "--source-dir-b", tmp_path / "new"
    assert costs(diff(*options, "--annotate", "F"), "line_in_a", "line", "text") == {
        (2, 4, "prepare();"): (100, 100), (4, 5, "sum += x[i] * y[i];"): (900, 1800),
        (5, 6, "finish();"): (70, 70), (3, None, "dropped();"): (50, 0)}
    assert "3  int f(void) {\n" in text_of(*options, "--annotate", "f")
    assert "f at p.c:5 has" in text_of(*options).splitlines()[0]


def test_lines_that_moved_are_found_without_their_text(tmp_path):
    a = callgrind(tmp_path / "a", {("p", "/1/p.c", "f"): {2: 100, 3: 900},
                                   ("p", "/1/p.c", "g"): {9: 500}})
    b = callgrind(tmp_path / "b", {("p", "/2/p.c", "f"): {3: 100, 4: 990},
                                   ("p", "/2/p.c", "g"): {14: 500}})
    result = diff(a, b, "-s", "line")
    assert costs(result, "line_in_a", "line") == {
        (2, 3): (100, 100), (3, 4): (900, 990), (9, 14): (500, 500)}
    assert "a guess" in result["notes"][0]


def test_a_real_edit_and_other_inlining_match(tmp_path, perf_events):
    source, original = tmp_path / "annotated.c", readers.SOURCE.read_text()
    edited = "\n" * 5 + original.replace("inline __attribute__((always_inline))",
                                         "__attribute__((noipa))")
    for name, text in (("a", original), ("b", edited)):
        source.write_text(text)
        support.run("gcc", "-O2", "-g", source, "-o", tmp_path / f"prog-{name}")
        readers.run_without_loss("hprof", "record", "-e", "cpu-clock:u", "-g", "-o",
                                 tmp_path / name, "--", tmp_path / f"prog-{name}")
        os.utime(tmp_path / f"prog-{name}", (1, 1))
    sides = tmp_path / "a", tmp_path / "b"
    assert min(costs(diff(*sides), "image", "function")["prog-b", "inner"]) > 0
    assert min(costs(diff(*sides, "-s", "command"), "command")["prog-b", ]) > 0
    lines = costs(diff(*sides, "-s", "line"), "line_in_a", "line")
    loops = costs(diff(*sides, "-s", "loop"), "loop")
    for mark in ("sixty", "thirty", "ten"):
        line = readers.line_of(mark)
        assert min(lines[line, line + 5]) > 0
        assert min(loops[f"loop at annotated.c:{line + 5}", ]) > 0


@pytest.mark.parametrize("kind", ["folded", "cube", "callgrind", "igprof", "pprof"])
def test_a_recording_equals_its_own_export(tmp_path, perf_events, kind):
    """Most formats make an inlined call a function, and some have no images."""
    recording, exported = readers.record(tmp_path).recording, tmp_path / "exported"
    support.run("hprof", "export", "--format", kind, recording, "-o", exported)
    for sides in ((recording, exported), (exported, recording)):
        a, b = max(costs(diff(*sides), "image", "function").values())
        assert a == pytest.approx(b)


def test_a_loop_that_compilers_give_different_lines_is_one(tmp_path, perf_events):
    for name, first in (("a", "SPIN(); /* thirty */\n"), ("b", "\nSPIN();")):
        source = tmp_path / f"{name}-build" / "annotated.c"
        source.parent.mkdir()
        source.write_text(readers.SOURCE.read_text().replace("SPIN(); /* thirty */", first))
        support.run("gcc", "-O2", "-g", source, "-o", source.with_suffix(""))
        support.run("hprof", "record", "-e", "cpu-clock:u", "-o", tmp_path / name, "--",
                    source.with_suffix(""))
    loops = costs(diff(tmp_path / "a", tmp_path / "b", "-s", "loop"), "loop")
    assert min(loops[f"loop at annotated.c:{readers.line_of('thirty') + 1}", ]) > 0


def test_csv_has_the_rows_and_names_stay_text(tmp_path):
    sides = [folded(tmp_path / str(count), {"=cmd|x": count, "esc\x1b[2J": 5})
             for count in (9, 900)]
    rows = list(csv.DictReader(io.StringIO(text_of(*sides, "--csv"))))
    assert [(row["function"], row["b"], row["flagged"]) for row in rows] == [
        ("'=cmd|x", "900", "true"), ("esc\\x1b[2J", "5", "false")]
    assert "\x1b" not in text_of(*sides)


@pytest.mark.parametrize("arguments, status, complaint", [
    ("a", 2, "two sides are needed"),
    ("a b --vs", 2, "two sides are needed"),
    ("--vs a b", 2, "two sides are needed"),
    ("a b a", 2, "put --vs between"),
    ("- -", 2, "only once"),
    ("a b -g -s line", 2, "give only one"),
    ("a b -s run", 2, "no key"),
    ("a b --fail-above nan", 2, "--fail-above takes a percentage"),
    ("a b --confidence 0.95", 2, "from 50"),
    ("a b --annotate absent", 1, "neither side has samples"),
    ("a b --annotate swe", 1, "choose from sweep"),
    ("a b -e cycles", 1, "no event 'cycles'"),
])
def test_misuse_is_explained(calls, arguments, status, complaint):
    result = support.run("hprof", "diff", *arguments.split(), status=status, cwd=calls[0].parent)
    assert complaint in result.stderr and not result.stdout


def test_the_verdict_gives_no_line_of_a_function_that_is_gone(tmp_path):
    kept = "# callgrind format\nevents: Ir\nfl=a.c\nfn=stays\n3 1000\n"
    (tmp_path / "old").write_text(kept + "fn=goes\n10 3000\n11 1000\n")
    (tmp_path / "new").write_text(kept)
    verdict = support.run("hprof", "diff", "old", "new", cwd=tmp_path).stdout.splitlines()[0]
    assert ": goes is gone (80.0% of the total)" in verdict
