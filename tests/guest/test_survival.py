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

HELPERS = f"""
    cpu1=/sys/devices/system/cpu/cpu1/online
    replug() {{ echo 0 > $cpu1; sleep 0.1; echo 1 > $cpu1; sleep 0.1; }}
    # Appends the hundredths of a second that a fixed job takes.
    timed_job() {{
        began=$(cut -d' ' -f1 /proc/uptime | tr -d .)
        head -c 500000 /dev/zero | md5sum > /dev/null
        echo $(($(cut -d' ' -f1 /proc/uptime | tr -d . | sed s/^0*//) - began)) >> out/job
    }}
    fill_disk() {{ ! cat /dev/zero > {DISK}/filler 2> /dev/null; }}
    # The alarm may ring before a slow guest is asleep, so it is set until the guest has slept.
    sleep_in() {{
        echo $1 > /sys/power/mem_sleep
        echo $2 > /sys/power/pm_test
        for seconds in 2 8 32; do
            echo 0 > /sys/class/rtc/rtc0/wakealarm
            [ $2 != none ] || echo +$seconds > /sys/class/rtc/rtc0/wakealarm
            echo mem > /sys/power/state && echo $1-$2 >> $trial.slept && return
        done
        return 1
    }}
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
    "slow-daemon": Fault("renice -n 19 -p $recorder; stretches 8; renice 0 -p $recorder",
                         {"options": SMALL_RING, "period": 50_000}),
    "disk-full-for-a-while": Fault(f"fill_disk; stretches 10; rm {DISK}/filler",
                                   {"output": f"{DISK}/disk-full-for-a-while"},
                                   after=f"mv {DISK}/* out"),
    "disk-full": Fault("stretches 8; fill_disk; stretches 6", {"output": f"{DISK}/disk-full"},
                       after=f"rm {DISK}/filler; mv {DISK}/* out"),
    "table-full": Fault("", {"module_options": "max_threads=4"}),
    "storm": Fault("timed_job", {"target": "machine", "period": 1, "stretch_ms": 100},
                   before="timed_job"),
    "storm-in-threads": Fault("", {"period": 1, "stretch_ms": 100}),
    "throttled": Fault("stretches 2", {"target": "machine"},
                       before="rate=/proc/sys/kernel/perf_event_max_sample_rate\n"
                              "sysctl -qw kernel.perf_cpu_time_max_percent=25; echo 1000 > $rate",
                       after="echo 100000 > $rate; sysctl -qw kernel.perf_cpu_time_max_percent=0"),
}

SLEEPS = {
    "arm64": ["s2idle-freezer", "s2idle-platform", "s2idle-none"],
    "x86_64": ["s2idle-none", "deep-processors", "deep-core", "deep-none"],
}
SLOW_PACE = {"period": 1_000_000, "stretch_ms": 500}


def on_two_cpus(machine):
    sleeps = "; ".join("sleep_in {} {}".format(*each.split("-")) for each in SLEEPS[machine.arch])
    scripts = {"hotplug": "for i in 1 2 3 4 5; do replug; done", "suspend": sleeps}
    return {f"{name}-{target}": Fault(script, {"target": target, **SLOW_PACE})
            for name, script in scripts.items() for target in ("process", "machine")}


def backends(machine):
    return ("native", "shared") if machine.arch == "arm64" else ("timer",)


LABS = [pytest.param((machine, backend), id=f"{machine}-{backend}",
                     marks=() if backend == "native" else pytest.mark.slow)
        for machine in support.MACHINES for backend in backends(machine)]


class Lab:
    """One boot, with a trial for each fault."""

    def __init__(self, guest, program, where, faults, shift, more=""):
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
        self.out = trial.boot(guest, program, self.machine, script + more, icount=shift,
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


@pytest.fixture(scope="module", params=LABS)
def counted(request, guest, program):
    return Lab(guest, program, request.param, ON_ONE_CPU, SHIFT)


@pytest.fixture(scope="module", params=LABS)
def parallel(request, guest, program):
    return Lab(guest, program, request.param, on_two_cpus(request.param[0]), None)


def calm(result):
    """The last stretches, but for the one that was cut short."""
    return result.stretches[-1 - CALM_STRETCHES:-1]
