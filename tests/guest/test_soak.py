# SPDX-License-Identifier: GPL-2.0-only
"""The short form of `make soak`: seconds under -icount, and on two CPUs that run in parallel."""

import pytest

import support
from soak import rates, trial

ARM64 = [machine for machine in support.MACHINES if machine.arch == "arm64"]
SHIFT = min(rates.SHIFTS.values())
COUNTED = {rate: rates.plan(rate, SHIFT, 500, stretches)
           for rate, stretches in {2_000: 8, 10_000: 6, 100_000: 4}.items()}
PARALLEL = [trial.Plan("process", 300_000, stretch_ms=1000, stretches=4),
            trial.Plan("cgroup", 500_000, "cgroup", stretch_ms=1000, stretches=4)]


def run(guest, program, machine, plans, shift):
    script = "".join(plan.begin() + "finish\n" for plan in plans)
    out = trial.boot(guest, program, machine, script, native=True, icount=shift)
    return lambda plan: trial.Trial(plan, out, program, shift)


@pytest.fixture(scope="module", params=ARM64, ids=str)
def counted(request, guest, program):
    return run(guest, program, request.param, COUNTED.values(), SHIFT)


@pytest.fixture(scope="module", params=ARM64, ids=str)
def paired(request, guest, program):
    return run(guest, program, request.param, rates.TWO_COUNTERS.values(), rates.TWO_COUNTERS_SHIFT)


@pytest.fixture(scope="module", params=ARM64, ids=str)
def parallel(request, guest, program):
    return run(guest, program, request.param, PARALLEL, None)


@pytest.mark.parametrize("rate", COUNTED)
def test_nothing_is_lost(counted, rate):
    rates.check(counted(COUNTED[rate]), rate)


@pytest.mark.parametrize("target", rates.TWO_COUNTERS)
def test_nothing_is_lost_of_two_counters_that_overflow_in_bystanders_too(paired, target):
    result = paired(rates.TWO_COUNTERS[target])
    result.check_undisturbed()
    assert bool(result.ledger["other_weight"]) == (target == "cgroup")


@pytest.mark.parametrize("plan", PARALLEL, ids=lambda plan: plan.name)
def test_no_thread_stops_being_sampled_on_parallel_cpus(parallel, plan):
    """The host decides how late interrupts come, so any number may coalesce."""
    result = parallel(plan)
    assert result.status == 0, result.said
    result.check_books()
    assert not result.losses
    assert {cell.cpu for cell in result.cells if cell.stretch > 2} == {0, 1}
    for stretches in (result.stretches[:2], result.stretches[2:]):
        result.check_sampled(stretches)
    result.check_total(trial.PARALLEL_TOLERANCE)
