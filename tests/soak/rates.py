# SPDX-License-Identifier: GPL-2.0-only
"""The soak's three rates, for its long form and its short one."""

from soak import trial

# Overflows in a second of the guest's time, and the -icount shift for each.
SHIFTS = {2_000: 2, 10_000: 2, 100_000: 0}

# Only the crowd counts, and it gets nearly two thirds of what the recorder leaves of the CPU.
CROWDS_SHARE = 0.65
RECORDERS_INSTRUCTIONS = 600  # for each sample

# What perfmon2's faults need: overflows in tasks that are not profiled, and two in one interrupt.
TWO_COUNTERS = {target: trial.Plan(target, 50_000, target, ("cycles", "instructions"),
                                   stretch_ms=500, stretches=3) for target in ("cgroup", "machine")}
TWO_COUNTERS_SHIFT = 1  # with 0, QEMU's event counters interrupt late


def plan(rate, shift, stretch_ms, stretches):
    period = int(CROWDS_SHARE * (1e9 / rate - (RECORDERS_INSTRUCTIONS << shift)))
    return trial.Plan(str(rate), period, stretch_ms=stretch_ms, stretches=stretches)


def check(result, rate):
    result.check_undisturbed()
    assert len(result.stretches) == result.plan.stretches
    assert result.ledger["overflows"] >= rate * result.seconds, "the rate was not reached"
