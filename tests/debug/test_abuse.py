# SPDX-License-Identifier: GPL-2.0-only
"""The module under rough use. Most of the judging is the debug kernel's, through scripts/vm."""

import os

import pytest

from module_stream import STACKS, Session, event

SEED = int(os.environ.get("HPROF_SEED", 1))
STEPS = 3000
CYCLES = 200

HOTPLUG = """
    cpu1=/sys/devices/system/cpu/cpu1/online
    while [ ! -e done ]; do echo 0 > $cpu1; sleep 0.3; echo 1 > $cpu1; sleep 2; done &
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


@pytest.fixture
def random_requests(machine, guest, program):
    def run(before, *words):
        script = f"""
            insmod hprof.ko
            {before}
            ./module_random {SEED} {STEPS} {" ".join(words)}
            touch done; wait
        """
        said = guest(machine, script, add=[program("module_random.c", "-pthread")],
                     **{"no-tools": True}).stdout
        return {name: int(count) for name, count in map(str.split, said.splitlines())}

    return run


def test_random_requests_while_a_cpu_comes_and_goes(random_requests):
    counts = random_requests(HOTPLUG)
    assert len(counts) > 10 and all(counts.values()), counts


def test_random_requests_while_allocations_fail(random_requests):
    counts = random_requests(ALLOW_FAILURES, "starve")
    assert counts["starved"] > 20 and all(counts.values()), counts


def test_loading_and_unloading(machine, guest, program):
    """Every tenth load has a session, whose end rmmod races with."""
    script = f"""
        for cycle in $(seq {CYCLES}); do
            case $((cycle % 3)) in 0) backend=auto ;; 1) backend=shared ;; 2) backend=timer ;; esac
            insmod hprof.ko backend=$backend
            if [ $((cycle % 10)) = 0 ]; then
                ./driver {event("page-faults", period=1)} {event("cpu-clock", hz=200)} \\
                    {event("off-cpu")} -f {STACKS} -r 262144 out/$cycle touch began &
                until rm began 2> /dev/null; do sleep 0.05; done
            fi
            until rmmod hprof 2> /dev/null; do :; done
            wait
        done
        dmesg | grep -c 'hprof: backend'
    """
    run = guest(machine, script, add=[program("module_driver.c", name="driver")],
                **{"no-tools": True})
    assert int(run.stdout) == CYCLES
    for cycle in range(10, CYCLES + 1, 10):
        session = Session(run.out, str(cycle))
        session.check_books()
        assert session.of("sample")
