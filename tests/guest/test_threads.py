# SPDX-License-Identifier: GPL-2.0-only
"""Counters for each thread, turns, sessions side by side, pauses and filters, on two CPUs.

The software increment gives counts that are known exactly, however the CPUs interleave. It is kept
apart from cycles, whose timer in the emulator now and then zeroes the other counters.
"""

import collections
import errno
import functools

import pytest

import support
from module_stream import (ADDRESS, CGROUP, COUNT, FROM_EXEC, HAS_ADDRESS, NO_JITTER, PAUSE, PAUSED,
                           PRECISE, RESUME, STACKS, Session, event)

MS = 1_000_000
PAGE = 4096
PERIOD = 1000
SMALL_RING = 256 << 10
LABS = [(machine, backend) for machine in support.MACHINES
        for backend in (("native", "shared") if machine.arch == "arm64" else ("timer",))]
PMU_LABS = [lab for lab in LABS if lab[1] != "timer"]

INCREMENTS = event("sw-incr", period=PERIOD)
CLOCK = event("cpu-clock", period=MS)
FAULTS = event("page-faults", period=1)
RAISE = "/sys/module/witness/parameters/increment"

EVERYWHERE = f"""
    insmod hprof.ko
    sysctl -qw kernel.perf_cpu_time_max_percent=0
    mkdir groups && mount -t cgroup2 none groups && mkdir -p groups/job/step

    ./load spin 99999 & other=$!
    ./driver {CLOCK} {event("page-faults", period=100)} -p 0 out/family \\
        ./load family 100 faults 3000
    ./driver {CLOCK} {FAULTS} -G groups/job -f {CGROUP} out/cgroup \\
        sh -c 'sh -c "echo 0 > groups/job/step/cgroup.procs; exec ./load spin 50 faults 500"
               ./load renames 1 faults 2000'
    kill $other
    ./driver {CLOCK} {FAULTS} -C 2 out/cpus \\
        sh -c 'taskset 1 ./load spin 30; taskset 2 ./load spin 30'
    ./driver {CLOCK} {FAULTS} {event("off-cpu")} -k -p 0 -f {PAUSED} out/paused sh -c '
        ./load faults 3000 naps 5; ./driver -i {RESUME}
        ./load faults 500 naps 5 spin 30; ./driver -i {PAUSE}
        ./load faults 3000 naps 5; ./driver -i {RESUME}
        ./load faults 500 naps 5 spin 30'
    for flags in 0 {STACKS}; do
        ./driver {event("page-faults", period=1, flags=ADDRESS)} -p 0 -f $((flags | {FROM_EXEC})) \\
            out/addresses-$flags ./load faults 200
    done
    ./driver {FAULTS} -p 0 -s -r {SMALL_RING} out/stalled taskset 1 sh -c '
        ./load faults 6000; ./load renames 8000; ./load faults 1000'
    ./driver {FAULTS} -s -r {SMALL_RING} out/stalled-all taskset 1 sh -c '
        ./load faults 6000; ./load faults 1000'
"""


def switching(switches):
    return f"""
    insmod witness.ko free_running=0
    ./increments 2 99999999 > /dev/null & other=$!
    ./driver {INCREMENTS} -p 0 -f {NO_JITTER} out/exact \\
        ./increments 6 {switches // 9 + 1} ./increments 3 {switches // 9 + 1} > out/exact.known
    ./driver {event("sw-incr")} -p 0 -f {COUNT} out/counted ./increments 3 300 > out/counted.known
    kill $other; wait $other || true
    """


WITH_A_PMU = switching(4000) + f"""
    ./driver {event("sw-incr", period=100)} -p 0 out/brief \\
        sh -c 'for i in $(seq 100); do (echo 50 > {RAISE}); done'
    echo 2 > /sys/module/hprof/parameters/max_threads
    ./driver {INCREMENTS} -p 0 out/crowded ./increments 6 600 > out/crowded.known
    echo 1024 > /sys/module/hprof/parameters/max_threads

    ./driver {" ".join([event("sw-incr", period=100_000)] * 9)} -p 0 out/turns \\
        sh -c 'for i in $(seq 30); do echo 100000 > {RAISE}; done'
    ./driver {" ".join([INCREMENTS] * 4)} out/first \\
        ./driver {" ".join([INCREMENTS] * 2)} -p 0 out/second \\
        sh -c './driver {INCREMENTS} out/third true; echo 54321 > {RAISE}'
    ./driver {" ".join([INCREMENTS] * 6)} out/greedy \\
        ./driver {event("cycles", period=MS)} {CLOCK} out/fourth ./load spin 30
    ./driver {" ".join([INCREMENTS] * 4)} -f {PAUSED} out/waiting \\
        ./driver {" ".join([INCREMENTS] * 3)} out/late true
    ./driver {" ".join([INCREMENTS] * 6)} -C 1 out/left \\
        ./driver {" ".join([INCREMENTS] * 6)} -C 2 out/right taskset 2 sh -c 'echo 777 > {RAISE}'
    ./driver {" ".join([INCREMENTS] * 6)} -C 2 out/corner ./driver {INCREMENTS} out/overlap true
    ./driver {INCREMENTS} -k -f {NO_JITTER} out/windows taskset 1 sh -c '
        for i in $(seq 7); do echo 300 > {RAISE}; ./driver -i {PAUSE}; ./driver -i {RESUME}; done'
    ./driver {event("cycles", period=MS, flags=PRECISE)} out/precise true
    if [ -e /sys/bus/event_source/devices/armv8* ]; then
        perf stat -C 1 -e r0:D -o /dev/null -- \\
            ./driver {" ".join([INCREMENTS] * 6)} out/starved sleep 0.5
        for mask in 1 2; do
            taskset $mask perf stat -C 1 -e r0:D -o /dev/null -- \\
                ./driver {" ".join([INCREMENTS] * 6)} -p 0 out/starved-$mask ./load spin 10
        done
    fi
    pmu=$(cat /sys/bus/event_source/devices/armv8*/type 2> /dev/null || echo 8)
    ./driver -e $pmu,0,0,{PERIOD} out/named sh -c 'echo 4321 > {RAISE}'
"""


class Lab:
    def __init__(self, backend, out):
        self.backend, self.out = backend, out

    def attempt(self, name):
        return Session(self.out, name)

    @functools.cache
    def __getitem__(self, name):
        session = self.attempt(name)
        session.check_books()
        return session

    def known(self, name):
        """Increments by thread ID, and the context switches of all."""
        raised, switches = collections.Counter(), {}
        for line in (self.out / f"{name}.known").read_text().splitlines():
            tid, count, switches[tid] = map(int, line.split())
            raised[tid] += count
        return raised, sum(switches.values())


@pytest.fixture(scope="module")
def boot(guest, program):
    @functools.cache
    def run(machine, backend, script=None):
        programs = [program(f"module_{name}.c", "-pthread", arch=machine.arch, name=name)
                    for name in ("driver", "load", "increments")]
        script = script or EVERYWHERE + (WITH_A_PMU if backend != "timer" else "")
        return Lab(backend, guest(machine, script, add=programs, modules=["witness"],
                                  native=backend == "native", **{"no-tools": True}).out)

    return run


def lab_name(lab):
    """pytest also asks for the name of an empty list of labs."""
    return f"{lab[0]}-{lab[1]}" if isinstance(lab, tuple) else None


@pytest.fixture(scope="module", params=LABS, ids=lab_name)
def lab(request, boot):
    return boot(*request.param)


@pytest.fixture(scope="module", params=PMU_LABS, ids=lab_name)
def pmu(request, boot):
    return boot(*request.param)


def counts(session, index=0):
    return {tid: thread["count"] for tid, thread in session.threads(index).items()}


def loads(session):
    return [record.pid for record in session.of("exec", name="load")]


def check_exact(lab, least_switches):
    """Threads, a fork, an exec and migrations, beside threads that count and are not followed."""
    raised, switches = lab.known("exact")
    assert switches >= least_switches and len(raised) == 9
    assert counts(lab["exact"]) == raised
    assert lab["exact"].ledger()["count"] == sum(raised.values())
    assert {sample.cpu for sample in lab["exact"].of("sample")} == {0, 1}


def test_each_threads_count_is_exact(pmu):
    check_exact(pmu, 4000)


@pytest.mark.slow
@pytest.mark.parametrize("where", PMU_LABS, ids=lab_name)
def test_each_threads_count_is_exact_over_100_000_switches(boot, where):
    check_exact(boot(*where, "insmod hprof.ko" + switching(100_000)), 100_000)


def test_a_thread_overflows_as_if_it_ran_alone(pmu):
    exact = pmu["exact"]
    raised, _ = pmu.known("exact")
    assert exact.ledger()["lost"] == 0
    if pmu.backend == "native":
        assert exact.ledger()["other_weight"] == 0
        assert exact.counted() == sum(raised.values())
        for tid, count in raised.items():
            assert exact.weight(tid=tid) == count // PERIOD * PERIOD
    else:
        assert exact.weight() == pytest.approx(sum(raised.values()), rel=0.35)


def test_a_session_may_only_count(pmu):
    assert counts(pmu["counted"]) == pmu.known("counted")[0]
    assert not pmu["counted"].of("sample") and not pmu["counted"].of("map")


def test_threads_that_are_shorter_than_a_period_are_sampled_fairly(pmu):
    """Each has an even chance, so five standard deviations are 50%."""
    assert pmu["brief"].ledger()["count"] == 5000
    assert pmu["brief"].weight() == pytest.approx(5000, rel=0.5)


def test_threads_that_find_the_table_full_are_a_counted_loss(pmu):
    crowded = pmu["crowded"]
    total = sum(pmu.known("crowded")[0].values())
    assert crowded.ledger()["table_full"] == crowded.ledger()["lost"] > 0
    assert crowded.ledger()["count"] == crowded.counted() == total


def test_nine_events_take_turns_on_six_counters(pmu):
    turns = pmu["turns"]
    ledgers = [turns.ledger(index) for index in range(9)]
    assert turns.multiplexed == 0x1ff
    # perf stops every counter to change turns, but no increment falls in between.
    assert sum(ledger["count"] for ledger in ledgers) == 6 * 3_000_000
    for ledger in ledgers:
        assert 0 < ledger["running_ns"] < ledger["enabled_ns"]
        assert ledger["count"] * ledger["enabled_ns"] / ledger["running_ns"] == pytest.approx(
            3_000_000, rel=0.3)


def test_sessions_that_fit_run_side_by_side(pmu):
    for name, events in (("first", 4), ("second", 2)):
        assert pmu[name].multiplexed == pmu[name].ledger()["enabled_ns"] == 0
        assert [pmu[name].counted(index) for index in range(events)] == [54321] * events
    assert {sample.event for sample in pmu["fourth"].of("sample")} == {0, 1}


def test_one_that_does_not_fit_is_told_who_holds_the_counters(pmu):
    third = pmu.attempt("third")
    assert third.errno == errno.EBUSY
    assert f"driver (process {pmu['first'].pid})" in third.reason
    assert third.reason.count("driver (process") == 2


def test_a_paused_session_keeps_its_counters(pmu):
    assert pmu.attempt("late").errno == errno.EBUSY


def test_a_rival_on_one_of_the_cpus_is_enough(pmu):
    assert pmu.attempt("overlap").errno == errno.EBUSY


def test_a_period_goes_on_over_pauses(pmu):
    assert (pmu["windows"].weight(), pmu["windows"].ledger()["remainder"]) == pytest.approx(
        (2050, 50), abs=50)


def test_sessions_on_different_cpus_have_all_the_counters(pmu):
    assert (pmu["left"].ledger(5)["count"], pmu["right"].ledger(5)["count"]) == (0, 777)


@pytest.mark.parametrize("where", [lab for lab in LABS if lab[1] == "shared"], ids=lab_name)
def test_a_counter_that_perf_withholds_on_one_cpu_shows_as_time_not_counted(boot, where):
    starved = boot(*where)["starved"]
    ledger = starved.ledger(5)
    assert ledger["running_ns"] / ledger["enabled_ns"] == pytest.approx(0.5, abs=0.2)
    assert starved.ledger(4)["enabled_ns"] == 0
    elsewhere, there = (boot(*where)[f"starved-{mask}"].ledger(5) for mask in (1, 2))
    assert elsewhere["running_ns"] == elsewhere["enabled_ns"] > 0
    assert there["running_ns"] == 0 < there["enabled_ns"]


def test_only_shared_has_precise_events_and_those_that_name_their_pmu(pmu):
    if pmu.backend == "shared":
        assert pmu["named"].counted() == 4321
    else:
        assert pmu.attempt("named").errno == pmu.attempt("precise").errno == errno.EOPNOTSUPP
        assert "backend=shared" in pmu.attempt("precise").reason


def test_a_threads_clock_runs_only_while_it_does(lab):
    family = lab["family"]
    ledger, times = family.ledger(), counts(family)
    assert ledger["other_weight"] == 0
    assert sum(times.values()) == ledger["count"] == family.counted()
    for name in ("thread", "grandchild"):
        tid = family.of("name", name=name)[0].tid
        assert times[tid] >= 95 * MS
        assert family.weight(tid=tid) == pytest.approx(times[tid], abs=1.35 * MS)


def test_a_thread_is_charged_its_own_software_events(lab):
    faults = counts(lab["family"], 1)
    assert 3000 <= faults.pop(lab["family"].pid) <= 3400
    assert len(faults) == 3 and max(faults.values()) < 100


def test_a_cgroup_is_sampled_with_those_below_it_and_nothing_else(lab):
    cgroup = lab["cgroup"]
    inside, outside = loads(cgroup)
    assert {sample.pid for sample in cgroup.of("sample")} == {inside} != {outside}
    assert 500 <= cgroup.weight(1) <= 900 and 500 <= cgroup.ledger(1)["count"] <= 1000
    assert cgroup.ledger(1)["other_weight"] >= 2000


def test_only_the_chosen_cpus_count(lab):
    cpus = lab["cpus"]
    assert {sample.cpu for sample in cpus.of("sample")} == {1}
    assert not any(ledger["interrupts"] for ledger in cpus.ledgers if ledger["cpu"] == 0)
    assert len(loads(cpus)) == 2


@pytest.mark.parametrize("index", range(3), ids=["clock", "faults", "waits"])
def test_a_pause_stops_samples_and_no_other_record(lab, index):
    paused = lab["paused"]
    assert [bool(paused.of("sample", event=index, pid=pid))
            for pid in loads(paused)] == [False, True, False, True]
    assert 1000 <= paused.ledger(1)["count"] < 3000


@pytest.mark.parametrize("flags", [0, STACKS], ids=["flat", "stacks"])
def test_samples_carry_the_address_of_their_data(lab, flags):
    samples = lab[f"addresses-{flags}"].of("sample")
    assert all(sample.flags & HAS_ADDRESS for sample in samples)
    addresses = [sample.last_word for sample in samples]
    assert sum(one - other == PAGE for one, other in zip(addresses, addresses[1:])) >= 190


@pytest.mark.parametrize("name", ["stalled", "stalled-all"])
def test_what_a_full_ring_drops_is_charged_to_its_thread(lab, name):
    """check_books() has added the threads' losses up."""
    stalled = lab[name]
    first = loads(stalled)[0]
    threads = stalled.threads()
    assert 6000 <= stalled.weight(tid=first) + threads[first]["lost_weight"] <= 6400
    assert any(1000 <= thread["ring_full"] <= 1400 for thread in threads.values())


def test_a_thread_that_ends_while_the_ring_is_full_is_reported_later(lab):
    assert any(1000 <= record.count <= 1400 for record in lab["stalled"].left_over)
