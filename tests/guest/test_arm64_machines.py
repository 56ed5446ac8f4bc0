# SPDX-License-Identifier: GPL-2.0-only
"""The arm64 native backend on what QEMU's usual machine lacks: ACPI, SPIs and deep idle."""

import re

import pytest

import support
from module_stream import NO_JITTER, Session, event

ARM64 = [machine for machine in support.MACHINES if machine.arch == "arm64"]
IDLE = "/sys/module/deep_idle/parameters"
ROUNDS = 300
INCREMENTS = 1000 * ROUNDS

# CPU 1 is offline while the module loads, and leaves and returns once more during the session.
ON_BOTH_CPUS = f"""
    export cpu1=/sys/devices/system/cpu/cpu1/online
    on_both_cpus() {{
        echo 0 > $cpu1
        insmod hprof.ko
        echo 1 > $cpu1
        ./driver {event("cycles", period=2_000_000)} out/$1 sh -ec '
            echo 0 > $cpu1; echo 1 > $cpu1
            taskset 1 ./load spin 100
            taskset 2 sh -c "echo \\$\\$ > /tmp/pid; exec ./load spin 100"'
        cp /tmp/pid out/$1.pid
        grep hprof /proc/interrupts > out/$1.interrupts
        rmmod hprof
    }}
"""


@pytest.fixture(scope="module")
def boot(guest, program):
    def run(machine, script, **options):
        programs = [program("module_driver.c", arch="arm64", name="driver"),
                    program("module_load.c", "-pthread", arch="arm64", name="load")]
        return guest(machine, ON_BOTH_CPUS + script, add=programs, **options,
                     **{"no-tools": True}).out

    return run


@pytest.fixture(scope="module", params=ARM64, ids=str)
def board(request, boot):
    sessions = f"""{event("sw-incr", period=700)} {event("sw-incr", period=1 << 33)} \\
        {event("cycles", period=1 << 30)} -f {NO_JITTER}"""
    return boot(request.param, f"""
        insmod hprof.ko
        insmod deep_idle.ko
        naps="echo {ROUNDS} > {IDLE}/rounds"
        ./driver {sessions} out/system taskset 1 sh -c "$naps"
        ./driver {sessions} -p 0 out/process taskset 1 sh -c "$naps"
        echo 1 > {IDLE}/unannounced
        ./driver {sessions} out/unannounced sh -c "$naps"
        rmmod deep_idle hprof

        insmod pmu_spis.ko cpus=1
        insmod hprof.ko
        ./driver out/too_few
        rmmod hprof pmu_spis
        insmod pmu_spis.ko
        on_both_cpus first
        on_both_cpus again
    """, native=True, modules=["deep_idle", "pmu_spis"])


def check_both_cpus(out, name):
    """Returns the counts of each of the module's lines in /proc/interrupts."""
    session = Session(out, name)
    session.check_books()
    assert session.backend == "native", session.why
    assert session.of("sample", cpu=0)
    assert session.weight(cpu=1, pid=int((out / f"{name}.pid").read_text())) > 50e6
    return [tuple(map(int, line.split()[1:3]))
            for line in (out / f"{name}.interrupts").read_text().splitlines()]


@pytest.mark.parametrize("name", ["system", "process"])
def test_a_known_count_survives_deep_idle(board, name):
    session = Session(board, name)
    session.check_books()
    assert [session.ledger(index)["count"] for index in (0, 1)] == [INCREMENTS] * 2
    assert [session.counted(index) for index in (0, 1)] == [INCREMENTS] * 2
    assert session.ledger()["remainder"] < 0.1 * INCREMENTS
    assert session.ledger()["lost"] == session.ledger(1)["overflows"] == 0
    # The cycle counter is scrambled too. A cycle is a nanosecond.
    span = session.records[-1].time - session.records[0].time
    assert 0 < session.ledger(2)["count"] <= 1.05 * span * len(session.streams)


def test_the_count_is_lost_if_the_driver_is_not_told(board):
    assert Session(board, "unannounced").ledger()["count"] != INCREMENTS


@pytest.mark.parametrize("name", ["first", "again"])
def test_each_cpu_may_have_an_spi(board, name):
    lines = check_both_cpus(board, name)
    assert sorted((bool(first), bool(second)) for first, second in lines) == [(0, 1), (1, 0)]


def test_a_cpu_without_an_interrupt_is_named(board):
    session = Session(board, "too_few")
    assert session.backend == "timer"
    assert "the device tree gives the PMU of CPU 1 no interrupt" in session.why


@pytest.mark.slow
@pytest.mark.parametrize("machine", ARM64, ids=str)
def test_the_pmu_of_an_acpi_machine_is_owned(boot, machine):
    out = boot(machine, "test -d /sys/firmware/acpi; on_both_cpus first; on_both_cpus again",
               native=True, acpi=True)
    for name in ("first", "again"):
        [counts] = check_both_cpus(out, name)
        assert all(counts)


@pytest.mark.slow
@pytest.mark.parametrize("machine", ARM64, ids=str)
def test_perf_keeps_the_pmu_of_an_acpi_machine(boot, machine):
    """The second load shows that looking for the interrupt has done perf no harm."""
    out = boot(machine, f"""
        test -d /sys/firmware/acpi
        insmod hprof.ko; rmmod hprof; insmod hprof.ko
        ./driver {event("cycles", period=2_000_000)} out/shared ./load spin 100
    """, acpi=True)
    session = Session(out, "shared")
    session.check_books()
    assert session.backend == "shared" and session.of("sample")
    assert re.search("perf's driver .* holds the PMU .*armv8_pmu_driver_init,arm_pmu_acpi_init",
                     session.why)
