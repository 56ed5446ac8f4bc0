# SPDX-License-Identifier: GPL-2.0-only
"""Samples land where the work is, on every backend, and where perf's do."""

import collections
import json
import math
import re

import pytest

import support

SHARES = {"sixty": 60, "thirty": 30, "ten": 10}
SOURCE = support.PROGRAMS / "shares.c"
QUERY = support.ROOT / "scripts/demo/query.sql"
# perf prefers another name for the same address.
ALIASES = {"cfree": "free"}

# Guest time counts instructions, so the host's load cannot bend a profile.
ICOUNT = 3
# In ns or cycles. With CPU_MS it gives 22,000 samples.
PERIOD = 200_000
CPU_MS = 4400

BOOTS = {
    "arm64": {"native": ("native",), "shared": ("shared", "timer")},
    "x86_64": {"shared": ("shared", "timer")},
}
CASES = [(machine, backend) for machine in support.MACHINES
         for backends in BOOTS[machine.arch].values() for backend in backends]


@pytest.fixture(scope="module")
def shares_of(guest, program):
    """shares_of(machine, backend) is a recording of shares.c. A boot serves its backends."""
    recordings = {}

    def record(machine, backend):
        if (machine, backend) not in recordings:
            [backends] = [each for each in BOOTS[machine.arch].values() if backend in each]
            script = "".join(f"""
                insmod hprof.ko backend={each}
                hprofd --system-wide -c {PERIOD} --embed -o out/{each} -- ./shares {CPU_MS}
                rmmod hprof""" for each in backends)
            run = guest(machine, script, add=[program("shares.c", arch=machine.arch)],
                        native=backend == "native", icount=ICOUNT)
            recordings.update({(machine, each): run.out / each for each in backends})
        return recordings[machine, backend]

    return record


def leaf_shares(recording, process):
    stacks = support.folded(recording)
    total = sum(weight for stack, weight in stacks.items() if stack[0] == process)
    return {stack[-1]: 100 * weight / total for stack, weight in stacks.items()
            if stack[0] == process}


@pytest.mark.parametrize("target, backend", CASES, ids=str)
def test_60_30_10_is_reported_within_two_points_at_the_right_lines(shares_of, target, backend):
    recording = shares_of(target, backend)
    info = support.info(recording)
    ledger = info["ledger"]
    assert info["backend"] == backend
    assert info["samples"] == ledger["stored"] >= 20_000
    assert not any(ledger["lost"].values())
    assert ledger["overflows"] == ledger["stored"] + ledger["coalesced"]

    measured = leaf_shares(recording, "shares")
    print({function: round(measured[function], 2) for function in SHARES}, info["samples"])
    for function, share in SHARES.items():
        assert measured[function] == pytest.approx(share, abs=2)

    source = SOURCE.read_text().splitlines()
    hottest = json.loads(support.run("hprof-annotate", recording, "--json").stdout)["functions"]
    assert [function["function"] for function in hottest[:3]] == list(SHARES)
    for function in hottest[:3]:
        line = function["lines"][0]
        assert line["file"] == str(SOURCE)
        assert f"hot: {function['function']}" in source[line["line"] - 1]
        assert line["samples"] > 0.99 * function["samples"]


def perf_counts(recording, process):
    """A process's samples by named function, and in all."""
    sysroot = support.run(support.VM, "--package", "sqlite3", "--print", "sysroot").stdout.strip()
    report = support.run("perf", "report", "--force", "-i", recording, "--symfs", sysroot,
                         "--stdio", "-n", "--sort", "comm,sym").stdout
    counts = collections.Counter()
    for count, name in re.findall(rf"% +(\d+) +{process} +\[[.k]\] (\S+)", report):
        counts[ALIASES.get(name, name)] += int(count)
    return {name: count for name, count in counts.items() if name[:2] != "0x"}, counts.total()


def test_the_top_ten_of_sqlite_agree_with_perfs(guest):
    machine = support.Machine("arm64", "6.12")
    options = {"add": [QUERY], "packages": ["sqlite3"], "icount": 0}
    job = "-e cycles -c 49999 -o out/run -- sqlite3 -init query.sql :memory: .quit"
    ours = guest(machine, f"insmod hprof.ko backend=native; hprofd --system-wide {job}",
                 native=True, **options).out / "run"
    perfs = guest(machine, f"perf record -a {job}", **options).out / "run"
    theirs, perf_total = perf_counts(perfs, "sqlite3")

    measured, total = leaf_shares(ours, "sqlite3"), support.info(ours)["samples"]
    assert min(total, perf_total) > 5000
    named = {name: share for name, share in measured.items() if not name.startswith("[")}
    top_ten = {*sorted(theirs, key=theirs.get)[-10:], *sorted(named, key=named.get)[-10:]}
    for name in sorted(top_ten, key=lambda name: -named.get(name, 0)):
        share = theirs.get(name, 0) / perf_total
        sigma = 100 * math.sqrt(share * (1 - share) * (1 / total + 1 / perf_total))
        print(f"{name:32} {named.get(name, 0):6.2f} {100 * share:6.2f} +- {sigma:.2f}")
        assert named.get(name, 0) == pytest.approx(100 * share, abs=4 * sigma), name
