# SPDX-License-Identifier: GPL-2.0-only
"""Real recordings under each fault of docs/survival.md, while rmmod is tried again and again.

Faults that need only one CPU run under -icount, where the witness is exact and a loss is certain.
"""

import dataclasses
import functools

import pytest

import support
from soak import trial

SHIFT = 3
USUAL_PERIOD = 200_000
SMALL_RING = "-m 256K"
DISK = "/tmp/disk"
CALM_STRETCHES = 2
TABLE_SIZE = 4

HELPERS = f"""
    cpu1=/sys/devices/system/cpu/cpu1/online
    replug() {{ echo 0 > $cpu1; sleep 0.1; echo 1 > $cpu1; sleep 0.1; }}
    centiseconds() {{ awk '{{ print int(100 * $1) }}' /proc/uptime; }}
    timed_job() {{
        began=$(centiseconds)
        head -c 100000 /dev/zero | md5sum > /dev/null
        echo $(($(centiseconds) - began)) >> out/job
    }}
    # As on a real machine, perf may then lower the rate further if its interrupts take too long.
    limit_perf() {{
        sysctl -qw kernel.perf_cpu_time_max_percent=25 kernel.perf_event_max_sample_rate=$1
    }}
    free_perf() {{ limit_perf 100000; sysctl -qw kernel.perf_cpu_time_max_percent=0; }}
    recorder_naps() {{ grep ^voluntary /proc/$recorder/status; }}
    # Linux 6.1 makes a task that has run at nice 19 wait for seconds, even once it is back at 0.
    restore_recorder() {{
        renice 0 -p $recorder
        naps=$(recorder_naps)
        while [ "$(recorder_naps)" = "$naps" ]; do sleep 0.1; done
    }}
    fill_disk() {{ ! cat /dev/zero > {DISK}/filler 2> /dev/null; }}
    # An alarm that rings before a slow guest is asleep calls the suspend off. Then try a later one.
    sleep_in() {{
        echo $1 > /sys/power/mem_sleep
        echo $2 > /sys/power/pm_test
        for seconds in 2 8 32; do
            echo 0 > /sys/class/rtc/rtc0/wakealarm
            echo $(cat /sys/power/wakeup_count) > /sys/power/wakeup_count || continue
            [ $2 != none ] || echo +$seconds > /sys/class/rtc/rtc0/wakealarm
            echo mem > /sys/power/state && return
        done
        return 1
    }}
    printf '#!/bin/sh\nrenice -n 19 -p $$\nexec "$@"' > politely
    chmod +x politely
    mkdir {DISK}
    mount -t tmpfs -o size=4m disk {DISK}
"""


@dataclasses.dataclass(frozen=True)
class Fault:
    script: str
    plan: dict = dataclasses.field(default_factory=dict)
    before: str = ""
    after: str = ""


ON_ONE_CPU = {
    "stopped-daemon": Fault("kill -STOP $recorder; stretches 6; kill -CONT $recorder",
                            {"options": SMALL_RING}),
    "stopped-hprofd": Fault("kill -STOP $recorder; stretches 4; kill -CONT $recorder",
                            {"options": SMALL_RING, "target": "machine"}),
    "slow-daemon": Fault("renice -n 19 -p $recorder; stretches 8; restore_recorder",
                         {"options": SMALL_RING, "period": 50_000}),
    "disk-full-for-a-while": Fault(f"fill_disk; stretches 10; rm {DISK}/filler",
                                   {"output": f"{DISK}/disk-full-for-a-while"},
                                   after=f"mv {DISK}/* out"),
    "disk-full": Fault("stretches 8; fill_disk; stretches 6", {"output": f"{DISK}/disk-full"},
                       after=f"rm {DISK}/filler; mv {DISK}/* out"),
    "table-full": Fault("", {"module_options": f"max_threads={TABLE_SIZE}"}),
    "storm": Fault("timed_job", {"target": "machine", "period": 1, "stretch_ms": 150},
                   "timed_job; limit_perf 100000", "free_perf"),
    "storm-in-threads": Fault("", {"period": 1, "stretch_ms": 100},
                              "limit_perf 100000", "free_perf"),
    "throttled": Fault("stretches 2", {"target": "machine"}, "limit_perf 1000", "free_perf"),
}

# The kind of sleep, and where pm_test turns back. With "none" the guest sleeps until its alarm.
SLEEPS = {
    "arm64": ["s2idle freezer", "s2idle platform", "s2idle none"],
    "x86_64": ["deep processors", "deep core", "s2idle platform"],
}
SLOW_PACE = {"period": 1_000_000, "stretch_ms": 500}
DEBUG_PACE = {"period": 10_000_000, "stretch_ms": 2000, "polite": True}

# Every second allocation fails that the module makes for the recorder or for new processes.
INJECTIONS = 1_000_000
STARVED = Fault(f"""
    text=$(cat /sys/module/hprof/sections/.text)
    for kind in /sys/kernel/debug/failslab /sys/kernel/debug/fail_page_alloc; do
        echo N > $kind/ignore-gfp-wait
        echo Y > $kind/task-filter
        echo 0 > $kind/verbose
        echo $text > $kind/require-start
        printf '0x%x' $((text + $(cat /sys/module/hprof/coresize))) > $kind/require-end
        echo {INJECTIONS} > $kind/times
        echo 50 > $kind/probability
    done
    for task in /proc/$recorder/task/*; do echo 1 > $task/make-it-fail; done
    sh -c 'echo 1 > /proc/self/make-it-fail
           for i in $(seq 12); do cp /bin/busybox /tmp/true; /tmp/true; rm /tmp/true; done'
    stretches 2
    cat /sys/kernel/debug/failslab/times > out/injections-left
    echo 0 | tee /sys/kernel/debug/fail*/probability > /dev/null
""", {"target": "machine", "options": "-g", **DEBUG_PACE})
CROWDED = Fault("", {"module_options": f"max_threads={TABLE_SIZE}", **DEBUG_PACE})


def on_two_cpus(machine):
    sleeps = [f"sleep_in {each}" for each in SLEEPS[machine.arch]]
    scripts = {"hotplug": "for i in 1 2 3 4 5; do replug; done", "suspend": "; ".join(sleeps)}
    pace = DEBUG_PACE if machine == support.DEBUG_MACHINE else SLOW_PACE
    faults = {f"{name}-{target}": Fault(script, {"target": target, **pace})
              for name, script in scripts.items() for target in ("process", "machine")}
    # From before each load until after its unload.
    restless = f"(while [ ! -e enough ]; do replug; {sleeps[1]}; sleep 0.5; done) & restless=$!"
    for target in ("process", "machine"):
        faults[f"restless-{target}"] = Fault(
            "", {"target": target, **pace, "stretch_ms": 100}, restless,
            "for i in 1 2 3 4 5; do insmod hprof.ko; rmmod hprof; done\n"
            "touch enough; wait $restless; rm enough")
    return faults


def labs(machines, quick_backend=None):
    return [pytest.param((machine, backend), id=f"{machine}-{backend}",
                         marks=() if backend == quick_backend else pytest.mark.slow)
            for machine in machines
            for backend in (("native", "shared") if machine.arch == "arm64" else ("timer",))]


class Lab:
    """One boot, with a trial for each fault."""

    def __init__(self, guest, program, where, faults, shift):
        self.machine, self.backend = where
        self.program, self.shift = program, shift
        self.plans = {name: self.plan(name, **fault.plan) for name, fault in faults.items()}
        script = HELPERS + "".join(f"""
            {fault.before}
            {self.plans[name].begin()}
            race_rmmod
            stretches 1
            {fault.script}
            stretches {CALM_STRETCHES + 2}
            end
            {fault.after}
        """ for name, fault in faults.items())
        self.out = trial.boot(guest, program, self.machine, script, icount=shift,
                              native=self.backend == "native", append="suspend.pm_test_delay=0")

    def plan(self, name, period=USUAL_PERIOD, module_options="", **fields):
        clock = self.backend == "timer"
        return trial.Plan(name, max(period, 10_000) if clock else period,
                          events=("cpu-clock" if clock else "cycles",),
                          module=f"hprof.ko backend={self.backend} {module_options}", **fields)

    @functools.cache
    def __getitem__(self, name):
        result = trial.Trial(self.plans[name], self.out, self.program, self.shift)
        result.check_books()
        return result


@pytest.fixture(scope="module", params=labs(support.MACHINES, quick_backend="native"))
def counted(request, guest, program):
    if request.param[0] == support.DEBUG_MACHINE:
        pytest.skip("the debug kernel cannot take an interrupt in these periods")
    return Lab(guest, program, request.param, ON_ONE_CPU, SHIFT)


@pytest.fixture(scope="module", params=labs(support.MACHINES))
def parallel(request, guest, program):
    return Lab(guest, program, request.param, on_two_cpus(request.param[0]), None)


@pytest.fixture(scope="module", params=labs({support.DEBUG_MACHINE} & set(support.MACHINES)))
def starved(request, guest, program):
    return Lab(guest, program, request.param, {"starved": STARVED, "table-full": CROWDED}, None)


def calm(result):
    """The last stretches, but for the one that was cut short."""
    return result.stretches[-1 - CALM_STRETCHES:-1]


def check_recovered(result, causes=(), tolerance=0.001):
    """Under -icount: the losses have these causes, the weights are right, and sampling goes on."""
    assert result.status == 0, result.said
    assert set(result.losses) == set(causes)
    result.check_total(tolerance)
    result.check_sampled(calm(result))


@pytest.mark.parametrize("name", ["stopped-daemon", "stopped-hprofd", "slow-daemon"])
def test_a_daemon_that_falls_behind_loses_samples_to_a_full_ring(counted, name):
    result = counted[name]
    check_recovered(result, ["ring_full"])
    result.check_threads(calm(result))
    assert f"{result.losses['ring_full']:,} lost" in result.said


def test_a_disk_that_has_room_again_in_time_loses_nothing(counted):
    result = counted["disk-full-for-a-while"]
    check_recovered(result)
    result.check_threads(result.stretches)
    assert "No space left" in result.said


def test_a_disk_that_stays_full_leaves_a_whole_file_that_counts_what_is_missing(counted):
    result = counted["disk-full"]
    assert result.status == 1
    assert set(result.losses) == {"disk_full"}
    result.check_total(0.001)


def test_threads_that_the_table_has_no_room_for_are_counted(counted):
    result = counted["table-full"]
    assert result.status == 0, result.said
    assert set(result.losses) == {"table_full"}
    # The counter stands still while a switch searches the table, and a full one takes longest.
    result.check_total(0.005)
    sampled = {cell.tid for cell in result.cells if cell.stretch in calm(result)}
    assert 0 < len(sampled & set(result.tids)) <= TABLE_SIZE


@pytest.mark.parametrize("name", ["storm", "storm-in-threads"])
def test_a_storm_lengthens_the_period_and_leaves_the_weights_right(counted, name):
    """A counter misses the two instructions in which it is re-armed, of a period that is short."""
    result = counted[name]
    assert result.ledger["backoffs"]
    assert result.status == 0, result.said
    # The storm lasts, and the daemon gets no more of the CPU than each of the other threads.
    assert set(result.losses) <= {"throttled", "ring_full"}
    result.check_total(0.005)
    result.check_sampled(result.stretches)


def test_the_machine_stays_usable_in_a_storm(counted):
    calm_time, storm_time = map(int, (counted.out / "job").read_text().split())
    assert storm_time < 10 * calm_time


def test_perf_throttles_only_the_counters_that_it_lends(counted):
    """What they did not count is estimated."""
    if counted.backend == "shared":
        check_recovered(counted["throttled"], ["throttled"], tolerance=0.01)
    else:
        check_recovered(counted["throttled"])


def check_went_on(result, causes=("throttled",)):
    assert result.status == 0, result.said
    assert set(result.losses) <= set(causes)
    result.check_sampled(calm(result))
    assert {cell.cpu for cell in result.cells if cell.stretch in calm(result)} == {0, 1}
    if result.plan.target == "process" and "throttled" not in result.losses:
        assert result.counted_ns(0) == pytest.approx(result.witness[-1].process,
                                                     rel=trial.PARALLEL_TOLERANCE)


@pytest.mark.parametrize("target", ["process", "machine"])
def test_sampling_goes_on_after_hotplug(parallel, target):
    check_went_on(parallel[f"hotplug-{target}"])


@pytest.mark.parametrize("target", ["process", "machine"])
def test_sampling_goes_on_after_suspend(parallel, target):
    check_went_on(parallel[f"suspend-{target}"])


@pytest.mark.parametrize("target", ["process", "machine"])
def test_loads_sessions_and_unloads_race_with_hotplug_and_suspend(parallel, target):
    """scripts/vm fails the guest if its kernel complains."""
    result = parallel[f"restless-{target}"]
    assert result.status == 0, result.said
    assert set(result.losses) <= {"throttled"}


def test_the_recorder_outlasts_allocations_that_fail(starved):
    """Without their tables samples carry copies of the stack, which may fill the ring."""
    result = starved["starved"]
    assert INJECTIONS - int((starved.out / "injections-left").read_text()) >= 10
    check_went_on(result, ["ring_full"])
    result.check_total(trial.PARALLEL_TOLERANCE)


def test_a_full_table_under_the_checkers(starved):
    result = starved["table-full"]
    assert result.status == 0, result.said
    assert set(result.losses) == {"table_full"}
