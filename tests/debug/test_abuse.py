# SPDX-License-Identifier: GPL-2.0-only
"""The module under rough use. Most of the judging is the debug kernel's, through scripts/vm."""

import json
import os

import pytest

from module_stream import STACKS, Session, event

SEED = int(os.environ.get("HPROF_SEED", 1))
STEPS = int(os.environ.get("HPROF_STEPS", 1000))
CYCLES = 200
BACKENDS = ["native", "shared", "timer", "auto"]
SESSION_EVERY = 9  # has no factor in common with the number of backends

# So few threads fit that some find the table full.
LOAD = "insmod hprof-on-model.ko max_threads=4"

# With a thread for each CPU, QEMU may keep the breakpoint of a text patch that is over, and the
# guest then dies of an "int3". Each session patches the scheduler.
IN_TURN = {"one-thread": True}

PRELUDE = """
    mount -t cgroup2 none /sys/fs/cgroup
    mkdir /sys/fs/cgroup/watched
    echo $$ > /sys/fs/cgroup/watched/cgroup.procs
    insmod x86_model.ko cpu=haswell
"""

UPHEAVAL = """
    cpu1=/sys/devices/system/cpu/cpu1/online
    echo freezer > /sys/power/pm_test
    echo 0 > /sys/module/suspend/parameters/pm_test_delay
    while [ ! -e done ]; do
        echo 0 > $cpu1; sleep 0.3; echo 1 > $cpu1; sleep 2
        echo freeze > /sys/power/state; sleep 2
    done &
"""

# The kernel logs a stack when some allocations fail. Real faults still taint it, or stop lockdep.
ALLOW_FAILURES = """
    cd /sys/kernel/debug
    for kind in failslab fail_page_alloc; do echo N > $kind/ignore-gfp-wait; done
    for kind in failslab fail_page_alloc fail_usercopy; do echo 0 > $kind/verbose; done
    echo N > fail_page_alloc/ignore-gfp-highmem
    echo 0 > fail_page_alloc/min-order
    cd /lab
    dmesg -n 4
"""


@pytest.fixture(scope="module")
def boot(machine, guest, program):
    """On the model of Intel's registers, which must have been used and have seen no fault."""
    def run(script, **options):
        added = [program("module_random.c", "-pthread"), program("module_driver.c", name="driver")]
        done = guest(machine, f"{PRELUDE}\n{script}\ncat /sys/module/x86_model/parameters/report "
                     "> out/model", add=added, timeout=3600, **options,
                     **{"no-tools": True, "no-module": True, "x86-model": True})
        cores = [json.loads(line) for line in (done.out / "model").read_text().splitlines()]
        assert cores and all(core["raised"] and not core["fault"] for core in cores), cores
        return done

    return run


@pytest.fixture(scope="module")
def random_requests(boot):
    """What module_random has counted in each of its runs."""
    command = f"./module_random {SEED} {STEPS} /sys/fs/cgroup/watched"
    out = boot(f"""
        {LOAD} backend=native
        {UPHEAVAL}
        {command} > out/upheaval
        touch done; wait $!
        echo 0 > $cpu1
        {ALLOW_FAILURES}
        {command} starve > out/starved
    """, **IN_TURN).out
    return lambda run: {name: int(count) for name, count
                        in map(str.split, (out / run).read_text().splitlines())}


def test_random_requests_through_hotplug_and_suspend(random_requests):
    counts = random_requests("upheaval")
    assert "multiplexed" in counts and all(counts.values()), counts


def test_random_requests_while_allocations_fail(random_requests):
    counts = random_requests("starved")
    assert counts["starved"] > 20 and all(counts.values()), counts


def test_loading_and_unloading(boot):
    """Some loads have a session, whose end rmmod races with."""
    run = boot(f"""
        for cycle in $(seq {CYCLES}); do
            set -- {" ".join(BACKENDS)}
            shift $((cycle % $#))
            {LOAD} backend=$1
            if [ $((cycle % {SESSION_EVERY})) = 0 ]; then
                counter='{event("cycles", period=300_000)}'
                [ $1 = native ] || counter=
                ./driver $counter {event("page-faults", period=1)} {event("cpu-clock", hz=200)} \\
                    {event("off-cpu")} -f {STACKS} -r 262144 out/$cycle touch began &
                until rm began 2> /dev/null; do kill -0 $! || [ -e began ]; sleep 0.05; done
            fi
            until rmmod hprof 2> /dev/null; do sleep 0.01; done
            wait
            dmesg -c | grep 'hprof: backend'
        done
    """, icount=0)
    assert len(run.stdout.splitlines()) == CYCLES
    assert run.stdout.count("backend native:") == CYCLES // len(BACKENDS)
    for cycle in range(SESSION_EVERY, CYCLES + 1, SESSION_EVERY):
        session = Session(run.out, str(cycle))
        session.check_books()
        assert session.of("sample")
