# SPDX-License-Identifier: GPL-2.0-only
"""Callgrind's format as input."""

import collections
import random
import shutil

import pytest

import support
from conversions import AS_SAVED, export, notes, refusal, rows, saved, self_and_total, stacks

TEXT = """\
# callgrind format
version: 1
creator: callgrind-3.19.0
pid: 7
cmd: /opt/job --fast
positions: instr line
events: Ir Dr
summary: 999

ob=(1) /opt/job
fl=(1) job.c
fn=(1) (below main)
0x100 10 5 1
cob=(2) /lib/libm.so
cfi=(2) sin.c
cfn=(2) sin
calls=2 0x900 +80
+4 +1 30 6
jcnd=1/2 +16 +7
* +1
fi=(3) job.h
+2 -9 0x10
fe=(1)
cfn=(3) walk
calls=1 0x200 20
+2 12 12

fn=(3)
0x200 20 4
cfn=(4) walk'2
calls=1 * *
* * 8
fn=(4)
* * 8

ob=(2)
fl=(2)
fn=(2)
0x900 90 30 6
totals: 63 7
"""


@pytest.mark.parametrize("save", [str, *AS_SAVED.values(), lambda text: text.replace("0 ", "0\t")],
                         ids=["plain", *AS_SAVED, "tabs"])
def test_compressed_names_and_positions(tmp_path, save):
    path = saved(tmp_path, save(TEXT))
    assert stacks(path) == {"job;(below main)": 21, "job;(below main);sin": 30,
                            "job;(below main);walk": 4, "job;(below main);walk;walk": 8}
    assert {(row["image"], row["file"], row["line"]): row["weight"]
            for row in rows(path, "image,line", "-e", "Ir") if row["weight"]} == {
        ("job", "job.c", 10): 5, ("job", "job.h", 3): 16, ("job", "job.c", 20): 12,
        ("libm.so", "sin.c", 90): 30}


def test_what_is_estimated_left_out_or_missing_is_said(tmp_path):
    about = support.info(saved(tmp_path, TEXT))
    assert (about["totals"], about["command"]) == ({"Ir": 63, "Dr": 7}, ["/opt/job", "--fast"])
    assert len(about["notes"]) == 2 and "jumps" in about["notes"][0]
    assert "numbers of calls, " in about["notes"][0]
    assert "estimates" in about["notes"][1]
    assert "cut short" in notes(saved(tmp_path, TEXT[:TEXT.index("ob=(2)\n")]))
    assert "do not add up" in notes(saved(tmp_path, TEXT.replace("totals: 63", "totals: 64")))


def test_parts_have_their_own_threads_and_events(tmp_path):
    path = saved(tmp_path, "pid: 5\npart: 1\nthread: 1\nevents: A B\nfn=(1) f\n1 1 2\ntotals: 1 2\n"
                           "part: 2\nthread: 2\nevents: C A\nfn=(1)\n1 10 20\ntotals: 10 20\n")
    assert support.info(path)["totals"] == {"A": 21, "B": 2, "C": 10} and not notes(path)
    assert {row["tid"]: row["weight"] for row in rows(path, "thread", "-e", "A")} == {1: 1, 2: 20}


def test_xdebug_lists_callees_first_and_its_figures_need_not_agree(tmp_path):
    path = saved(tmp_path, "version: 1\ncreator: xdebug 2.9\nevents: Time_(10ns) Memory_(bytes)\n"
                           "fl=php:internal\nfn=php::sort\n3 40 -64\n"
                           "fl=a.php\nfn={main}\nsummary: 52 9\n1 10 8\n"
                           "cfl=php:internal\ncfn=php::sort\ncalls=1 0 0\n3 42 -64\n")
    assert stacks(path) == {"{main}": 10, "{main};php::sort": 40}
    assert "trimmed" in notes(path) and "2 negative" in notes(path)
    assert "numbers of calls were left out" in notes(path)


def test_cachegrind(tmp_path):
    path = saved(tmp_path, "desc: I1 cache: 32768 B\ncmd: ./a\nevents: Ir I1mr\nfl=a.c\nfn=f\n"
                           "1 5 .\n2 . 3\nsummary: 5 3\n")
    assert support.info(path)["totals"] == {"Ir": 5, "I1mr": 3} and not notes(path)


def graph_text(own, calls):
    lines = ["events: Ir"]
    for name in own:
        lines += [f"fn={name}", f"1 {own[name]}"]
        lines += [f"cfn={callee}\ncalls=1 1\n2 {cost}" for callee, cost in calls[name].items()]
    return "\n".join(lines) + "\n"


def graph_of(weights):
    own, calls = collections.Counter(), collections.defaultdict(collections.Counter)
    for stack, weight in weights.items():
        names = stack.split(";")
        own.update({**dict.fromkeys(names, 0), names[-1]: weight})
        for caller, callee in zip(names, names[1:]):
            calls[caller][callee] += weight
    return own, calls


def test_a_callee_is_shared_in_proportion(tmp_path):
    wanted = {"a;f;x": 60, "a;f;y": 15, "b;f;x": 20, "b;f;y": 5}
    assert stacks(saved(tmp_path, graph_text(*graph_of(wanted)))) == wanted


@pytest.mark.parametrize("seed", range(5))
def test_without_cycles_every_cost_and_call_is_exact(tmp_path, seed):
    dice = random.Random(seed)
    weights = {";".join(f"f{n}" for n in sorted(dice.sample(range(11), dice.randint(1, 7)))):
               dice.randint(1, 10 ** dice.randint(0, 15)) for _ in range(60)}
    made = stacks(saved(tmp_path, graph_text(*graph_of(weights))))
    assert graph_of(made) == graph_of(weights)
    assert self_and_total(made) == self_and_total(weights)


@pytest.mark.parametrize("seed", range(5))
def test_a_cycle_blurs_only_its_own_totals(tmp_path, seed):
    dice = random.Random(seed)
    weights = {";".join([f"top{dice.randrange(4)}",
                         *(f"in{dice.randrange(8)}" for _ in range(dice.randint(1, 6))),
                         f"leaf{dice.randrange(4)}"][:dice.randint(2, 9)]): dice.randint(1, 1000)
               for _ in range(100)}
    path = saved(tmp_path, graph_text(*graph_of(weights)))
    made = stacks(path)
    (own, total), (true_own, true_total) = self_and_total(made), self_and_total(weights)
    assert own == true_own and "8 functions call each other" in notes(path)
    assert all(total[name] == true_total[name] for name in true_total if not name.startswith("in"))
    true_calls = graph_of(weights)[1]
    assert all(set(callees) <= set(true_calls[name]) for name, callees in graph_of(made)[1].items())


def test_a_graph_with_countless_paths_keeps_its_totals(tmp_path):
    names = [(f"a{layer}", f"b{layer}") for layer in range(40)]
    own = {name: 2 ** 50 for pair in names for name in pair}
    calls = {name: dict.fromkeys(names[layer + 1] if layer < 39 else [], (39 - layer) * 2 ** 49)
             for layer, pair in enumerate(names) for name in pair}
    path = saved(tmp_path, graph_text(own, calls))
    assert {row["function"]: (row["weight"], row["total_weight"]) for row in rows(path, "function")
            } == {name: (2 ** 50, (40 - int(name[1:])) * 2 ** 50) for name in own}


def test_a_chain_past_the_deepest_stack_is_cut(tmp_path):
    count = 70_000
    own = {f"f{n}": int(n == count) for n in range(count + 1)}
    calls = {f"f{n}": {f"f{n + 1}": 1} if n < count else {} for n in range(count + 1)}
    about = support.info(saved(tmp_path, graph_text(own, calls)))
    assert about["totals"] == {"Ir": 1} and "some stacks are cut" in about["notes"][-1]


@pytest.mark.parametrize("body, cause", [
    ("fn=(9)\n", "line 3 uses the name (9) before"), ("1 2 3\n", "line 3 has more costs"),
    ("1 2x\n", "line 3 is neither"), ("what\n", "line 3 is neither"),
    ("calls=1 1\n", "line 3 has a call with no cfn"), ("xy=1\n", "line 3 has the unknown key xy="),
    ("cfn=g\ncalls=1 1\n", "line 4 leaves a call without"), ("version: 2\n", "version after 1"),
    (f"1 {2**62}\n2 {2**62}\n", "line 4 takes a total past"),
    ("events:" + "".join(f" e{n}" for n in range(256)), "limit of 256 events"),
], ids=lambda text: text[:12])
def test_a_bad_line_is_named(tmp_path, body, cause):
    assert cause in refusal(saved(tmp_path, "events: Ir\nfn=f\n" + body))


def test_names_and_units_of_events_survive_an_export(tmp_path):
    path = saved(tmp_path, "events: a-b a_b 1_(ns)\nfn=f\n1 1 2 3\n")
    out = export(path, "callgrind", tmp_path / "out")
    assert "\nevents: a_b a_b_2 E1__ns_\n" in out.read_text()
    assert [(event["name"], event["unit"], event["weight"]) for event in support.info(out)["events"]
            ] == [("a-b", "events", 1), ("a_b", "events", 2), ("1_(ns)", "ns", 3)]


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
def test_a_real_run_has_callgrinds_own_figures(tmp_path, program):
    path = tmp_path / "callgrind.out"
    support.run("valgrind", "--tool=callgrind", "--dump-instr=yes", "--collect-jumps=yes",
                f"--callgrind-out-file={path}", program("shares.c", "-static"), "300")
    stated = int(path.read_text().rsplit("totals:", 1)[1])
    assert support.info(path)["totals"] == {"Ir": stated}
    assert "damaged" not in notes(path) and "trimmed" not in notes(path)
    own, total = self_and_total(stacks(path))
    assert own["sixty"] == pytest.approx(6 * own["ten"], rel=1e-3)
    assert total["main"] > own["sixty"] + own["thirty"] + own["ten"]
