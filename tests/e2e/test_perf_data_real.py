# SPDX-License-Identifier: GPL-2.0-only
"""Files that this machine's perf records, held against what perf itself reads from them."""

import collections
import json
import re
import shutil

import pytest

import support

FUNCTIONS = ("sixty", "thirty", "ten")


@pytest.fixture(scope="module", autouse=True)
def permitted():
    if record("-o", "-", "true", status=None, text=False).returncode:
        pytest.skip("perf may not record here")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """perf keeps its cache there."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def record(*words, event="cpu-clock", **options):
    return support.run("perf", "record", "-q", "--no-bpf-event", "-o", "perf.data", "-e", event,
                       *words, **options)


def ours(path="perf.data", *options):
    """Weights by event, image and symbol."""
    report = support.run("hprof", "report", "--json", "--sort", "image,function", "--percent-limit",
                         "0", *options, path).stdout
    return {(event["name"], row["image"], row["symbol"]): row["weight"]
            for event in json.loads(report)["events"] for row in event["rows"] if row["weight"]}


def perfs():
    weights = collections.Counter()
    script = support.run("perf", "script", "-G", "-F", "period,event,ip,sym,dso").stdout
    for period, event, symbol, image in re.findall(r"(\d+) +(\S+): +\w+ (.*) \((.*)\)", script):
        weights[event, image.split("/")[-1].replace(".kallsyms", ""), symbol] += int(period)
    return weights


def by_image(weights):
    totals = collections.Counter()
    for (event, image, _), weight in weights.items():
        totals[event, image] += weight
    return totals


def own(weights):
    return {key: weight for key, weight in weights.items() if key[2] in FUNCTIONS}


@pytest.mark.parametrize("options", ["", "-g", "-z", "--buildid-mmap", "--threads=cpu", "-o -"])
def test_weights_by_function_are_perfs(program, tmp_path, options):
    script = f"{program('shares.c')} 100 >/dev/null"
    piped = record(*options.split(), "sh", "-c", script, text=False)
    if piped.stdout:
        (tmp_path / "perf.data").write_bytes(piped.stdout)
    found, expected = ours(), perfs()
    assert own(found) == own(expected) != {}
    assert sum(found.values()) == sum(expected.values())
    assert by_image(found)["cpu-clock", "shares"] == by_image(expected)["cpu-clock", "shares"]


def test_a_group_read_by_its_leader_is_weighed_as_by_perf(program):
    record(program("shares.c"), "100", event="{cpu-clock,task-clock}:S")
    assert own(ours()) == own(perfs())
    assert len({event for event, _, _ in own(ours())}) == 2


@pytest.mark.parametrize("options", ["", "-N", "-z"])
def test_kernel_functions_are_those_of_kallsyms(options):
    record(*options.split(), "dd", "if=/dev/urandom", "of=/dev/null", "bs=4k", "count=10k")
    aliases = collections.defaultdict(set)
    with open("/proc/kallsyms") as listing:
        for line in listing:
            aliases[line.split()[2]].add(int(line.split()[0], 16))

    def by_address(weights):
        return {min(aliases[symbol]): weight for (_, image, symbol), weight in weights.items()
                if image == "[kernel]" and len(aliases[symbol]) == 1}

    found, expected = by_address(ours()), by_address(perfs())
    if not any(expected):
        pytest.skip("the kernel is hidden from this user")
    shared = found.keys() & expected.keys()
    assert {at: found[at] for at in shared} == {at: expected[at] for at in shared}
    assert sum(found[at] for at in shared) > 0.8 * sum(expected.values())


@pytest.mark.parametrize("flags", ["-m64", "-m32"])
def test_copies_of_stacks_are_unwound_to_the_root(program, flags):
    record("-z", "-F", "999", "--call-graph", "dwarf", program("shares.c", flags), "100")
    stacks = [stack for stack in support.folded("perf.data") if stack[-1] in FUNCTIONS]
    assert stacks and {(stack[1], stack[-2]) for stack in stacks} == {("_start", "main")}


def test_a_rebuild_loses_nothing_that_was_cached_or_imported(program, tmp_path):
    shutil.copy(program("shares.c"), "shares")
    record("./shares", "100")
    expected = own(perfs())
    (tmp_path / "shares").unlink()
    shutil.copy(program("shares.c", "-O1"), "shares")
    assert own(ours()) == expected != {}
    assert "shares.c:" in support.run("hprof", "report", "--sort", "line", "perf.data").stdout
    assert "hot: sixty" in support.run("hprof-annotate", "perf.data", "sixty").stdout

    support.run("hprof", "import", "perf.data", "-o", "imported")
    shutil.rmtree(".debug")
    assert own(ours("imported")) == expected
    assert own(ours()) == {}
    assert "not the build that perf sampled" in support.run("hprof", "report", "perf.data").stderr
