# SPDX-License-Identifier: GPL-2.0-only
"""The ledger against counts that the module has no hand in, on arm64 under -icount.

There a cycle is a nanosecond and an instruction, whatever the host is doing.
"""

import pytest

import support
from module_stream import EXCLUDE_KERNEL, EXCLUDE_USER, NO_JITTER, Session, event

WITNESS = "/sys/module/witness/parameters"
INCREMENTS = 1_234_567
LONG_PERIOD = 5_000_000_000  # more than an event counter holds
ARM64 = [machine for machine in support.MACHINES if machine.arch == "arm64"]


def boot(guest, program, machine, script, **options):
    programs = [program("module_driver.c", arch="arm64", name="driver"),
                program("module_load.c", "-pthread", arch="arm64", name="load")]
    return guest(machine, script, add=programs, icount=0, **options, **{"no-tools": True}).out


@pytest.fixture(scope="module", params=ARM64, ids=str)
def native(request, guest, program):
    script = f"""
        insmod hprof.ko
        insmod witness.ko
        ./driver {event("cycles", period=10_000)} -w {WITNESS}/cycles out/fast ./load spin 1000
        ./driver {event("sw-incr", period=1000)} out/known \\
            sh -c 'echo {INCREMENTS} > {WITNESS}/increment'
        ./driver {event("cycles", period=1)} -w {WITNESS}/cycles out/storm ./load spin 100
        ./driver {event("cycles", hz=10_000, flags=EXCLUDE_KERNEL)} \\
            {event("instructions", period=100_000, flags=EXCLUDE_USER)} \\
            {event("instructions", period=100_000)} out/several ./load spin 100 calls 100
        ./driver {event("cycles", period=LONG_PERIOD)} {event("cycles", period=LONG_PERIOD)} \\
            -f {NO_JITTER} out/long sleep 11
        ./driver {event("cycles", period=20_000)} -p 0 out/switches ./load naps 400
        grep ' schedule$' /proc/kallsyms > out/schedule
    """
    return boot(guest, program, request.param, script, native=True, modules=["witness"])


@pytest.fixture(scope="module", params=ARM64[-1:], ids=str)
def shared(request, guest, program):
    script = f"""
        insmod hprof.ko
        ./driver {event("cpu-clock", hz=100_000)} out/clock ./load spin 100
        sysctl -qw kernel.perf_event_max_sample_rate=2000
        ./driver {event("cycles", period=100_000)} out/throttled ./load spin 200
    """
    return boot(guest, program, request.param, script)


def session(directory, name):
    result = Session(directory, name)
    result.check_books()
    return result


def witnessed(result):
    before, after = result.witness
    return (after - before) % 2**32


def span(result, index=0):
    samples = result.of("sample", event=index)
    return samples[-1].time - samples[0].time


def test_nothing_is_lost_at_100_000_overflows_a_second(native):
    fast = session(native, "fast")
    ledger = fast.ledger()
    assert ledger["overflows"] * 1e9 / span(fast) == pytest.approx(100_000, rel=0.01)
    assert ledger["overflows"] >= 100_000
    assert ledger["lost"] == ledger["backoffs"] == 0
    assert ledger["coalesced"] <= 0.01 * ledger["overflows"]
    assert fast.counted() == pytest.approx(witnessed(fast), rel=0.001)
    assert fast.wakeups < ledger["stored"] / 1000


def test_a_known_count_is_met_exactly(native):
    known = session(native, "known")
    assert known.counted() == INCREMENTS
    assert known.ledger()["remainder"] < 1250


def test_the_storm_guard_keeps_the_weights_true(native):
    storm = session(native, "storm")
    assert storm.ledger()["backoffs"] >= 10
    assert storm.counted() == pytest.approx(witnessed(storm), rel=0.003)
    assert witnessed(storm) < 150e6


def test_user_and_kernel_counts_add_up_to_the_whole(native):
    several = session(native, "several")
    user, kernel, whole = map(several.counted, range(3))
    assert min(user, kernel) > 50e6
    assert user + kernel == pytest.approx(whole, rel=0.001)


def test_a_frequency_is_kept_as_the_rate_of_events_changes(native):
    """Few of the cycles of `calls` are the user's, and all those of `spin`."""
    samples = session(native, "several").of("sample", event=0)
    end = samples[-1].time
    late = [sample for sample in samples if sample.time > end - 40e6]
    early = [sample for sample in samples if end - 180e6 < sample.time < end - 140e6]
    assert len(early) == pytest.approx(400, rel=0.1) == len(late)
    assert late[0].weight < early[0].weight / 2


@pytest.mark.parametrize("index", [0, 1], ids=["cycle-counter", "event-counter"])
def test_a_period_may_be_longer_than_the_register(native, index):
    long = session(native, "long")
    assert [sample.weight for sample in long.of("sample", event=index)] == [LONG_PERIOD] * 2
    assert span(long, index) == pytest.approx(LONG_PERIOD, rel=0.01)


def test_an_overflow_pending_at_a_switch_goes_to_the_outgoing_thread(native):
    """Such a sample has no interrupted address, and is placed at schedule()."""
    address = int((native / "schedule").read_text().split()[0], 16)
    assert len(session(native, "switches").of("sample", address=address)) >= 3


def test_the_clock_keeps_its_highest_frequency(shared):
    clock = session(shared, "clock")
    assert clock.ledger()["overflows"] * 1e9 / span(clock) == pytest.approx(100_000, rel=0.01)
    assert clock.counted() == pytest.approx(span(clock), rel=0.001)
    assert clock.ledger()["backoffs"] == 0


def test_what_perf_throttles_is_counted_and_then_avoided(shared):
    throttled = session(shared, "throttled")
    ledger = throttled.ledger()
    assert ledger["throttled"] == ledger["lost"] > 0
    assert ledger["backoffs"] and ledger["lost_weight"] > 0.02 * throttled.counted()
    assert throttled.counted() == pytest.approx(span(throttled), rel=0.015)
