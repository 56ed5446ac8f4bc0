# SPDX-License-Identifier: GPL-2.0-only
"""`make soak`: an hour at each rate, on arm64 `native`. See docs/survival.md."""

import os
import shutil

import pytest

import support
from soak import rates, trial

MACHINE = support.Machine("arm64", "6.12")
STRETCH_MS = 1000
BYTES_A_SAMPLE = 8  # twice what they take
HOST_SECONDS_A_SAMPLE = 1e-3  # fifty times


def minutes_at(rate):
    name = "FAST_MINUTES" if rate == max(rates.SHIFTS) else "MINUTES"
    text = os.environ.get(name) or os.environ.get("MINUTES") or "60"
    if not text.isdecimal() or not 1 <= int(text) <= 600:
        pytest.exit(f"{name}={text}: give whole minutes, from 1 to 600", 2)
    return int(text)


@pytest.fixture
def one_host_cpu():
    """QEMU's threads take turns under -icount, which is cheapest on one CPU."""
    allowed = os.sched_getaffinity(0)
    with open("/proc/self/stat") as stat:
        os.sched_setaffinity(0, [int(stat.read().rpartition(")")[2].split()[36])])
    yield
    os.sched_setaffinity(0, allowed)


def figures(result, host_seconds):
    ledger, witnessed = result.ledger, result.witness[-1].process
    weights = result.by_thread("weight")
    worst = max(abs(weights[stretch, 0, tid] / result.clocks(stretch, tid).scheduler - 1)
                for stretch in result.stretches for tid in result.tids)
    return (f"{result.seconds / 60:.1f} guest minutes at shift {result.shift}, "
            f"period {result.plan.period:,}, in {host_seconds / 60:.1f} CPU minutes\n"
            f"{ledger['overflows']:,} overflows, {ledger['overflows'] / result.seconds:,.0f} a "
            f"second: {ledger['stored']:,} stored, {ledger['coalesced']:,} coalesced, "
            f"{sum(result.losses.values()):,} lost; {ledger['backoffs']} back-offs\n"
            f"ledger against witness {result.accounted_ns(0) / witnessed - 1:+.4%}; "
            f"worst thread in a stretch {worst:.3%}\n")


@pytest.mark.parametrize("rate", rates.SHIFTS, ids="{}Hz".format)
def test_soak(guest, program, one_host_cpu, capsys, rate):
    seconds, shift = 60 * minutes_at(rate), rates.SHIFTS[rate]
    plan = rates.plan(rate, shift, STRETCH_MS, seconds * 1000 // STRETCH_MS)
    kept = support.BUILD / "soak" / str(rate)
    before = os.times()
    # Files may take half the guest's memory.
    out = trial.boot(guest, program, MACHINE, plan.begin() + "finish", native=True, icount=shift,
                     memory=1024 + (2 * BYTES_A_SAMPLE * rate * seconds >> 20),
                     timeout=900 + int(HOST_SECONDS_A_SAMPLE * rate * seconds) + 10 * seconds)
    after = os.times()
    shutil.rmtree(kept, ignore_errors=True)
    kept.parent.mkdir(exist_ok=True)
    shutil.move(out, kept)

    result = trial.Trial(plan, kept, program, shift)
    text = figures(result, after.children_user + after.children_system
                   - before.children_user - before.children_system)
    (kept / "figures").write_text(text)
    with capsys.disabled():
        print(f"\n{text}", end="")
    rates.check(result, rate)
