# SPDX-License-Identifier: GPL-2.0-only
"""hprof.ko through its ABI, on each backend, with two CPUs that run in parallel.

The emulator's clocks and cycle counter both count the host's nanoseconds, however busy it is.
"""

import collections
import errno
import functools
import re

import pytest

import support
from module_stream import (EXCLUDE_KERNEL, EXCLUDE_USER, FROM_EXEC, IDLE, NO_JITTER, PREEMPTED,
                           STACKS, Session, event)

MS = 1_000_000
KERNEL_HALF = 1 << 63
SMALL_RING = 256 << 10
LABS = [(machine, backend) for machine in support.MACHINES
        for backend in (("native", "shared") if machine.arch == "arm64" else ("timer",))]


def sessions(backend):
    """The driver's options and command, by name."""
    best = "cpu-clock" if backend == "timer" else "cycles"
    usual = event(best, period=MS)
    follow = f"-p 0 -f {FROM_EXEC}"
    return {
        "flat": (f"{usual} {event('task-clock', hz=500)}", "taskset 1 ./load spin 600"),
        "steady": (f"{event('cpu-clock', period=MS)} -f {NO_JITTER}", "./load spin 100"),
        "modes": (f"{event('cpu-clock', period=MS, flags=EXCLUDE_KERNEL)} "
                  f"{event('cpu-clock', period=MS, flags=EXCLUDE_USER)} "
                  f"{event(best, period=MS, flags=EXCLUDE_KERNEL)}", "./load spin 200 calls 200"),
        "faults": (f"{event('page-faults', period=10)} {event('context-switches', period=1)} "
                   f"{follow}", "./load faults 5000 naps 20"),
        "family": (f"{usual} {follow}", "./load family 200"),
        "attached": (f"{usual} -p $attached", "sleep 0.5"),
        "waits": (f"{event('off-cpu')} -f {FROM_EXEC | STACKS} -p 0",
                  "taskset 1 ./load naps 50 family 100"),
        "quiet": (event("page-faults", period=1 << 30), "sleep 1"),
        "full": (f"{event('page-faults', period=1)} -r {SMALL_RING} -s {follow}",
                 "taskset 1 ./load faults 6000 renames 1"),
        "flooded": (f"{usual} -r {SMALL_RING} -s", "taskset 1 ./load renames 8000"),
        "wrapped": (f"{event('page-faults', period=1)} {event('off-cpu')} -r {SMALL_RING}",
                    "taskset 1 ./load faults 3000 naps 200 faults 3000"),
        "modules": (usual, "sh -c 'insmod misbehave.ko && rmmod misbehave'"),
        "storm": (event(best, period=10_000 if backend == "timer" else 50), "./load spin 200"),
        "hotplug": (f"{usual} {event('page-faults', period=1)}", "sh hotplug"),
        "late_cpu": (usual, "sh -c 'echo 1 > $cpu1 && taskset 2 ./load spin 200'"),
    }


AROUND = {
    "family": "./load spin 99999 & other=$!; RUN; kill $other",
    "attached": """
        sh -c './load spin 99999 & echo $! > out/child; wait' & attached=$!
        ./load spin 99999 & other=$!
        until [ -s out/child ]; do sleep 0.1; done
        echo $attached > out/parent; RUN; kill $other $(cat out/child)""",
    "late_cpu": "echo 0 > $cpu1; RUN",
}


def script(backend):
    steps = "\n".join(
        AROUND.get(name, "RUN").replace("RUN", f"./driver {options} out/{name} {command}")
        for name, (options, command) in sessions(backend).items())
    return f"""
        export cpu1=/sys/devices/system/cpu/cpu1/online
        echo 'for i in 1 2 3; do echo 0 > $cpu1; echo 1 > $cpu1; done
              taskset 2 ./load spin 200 faults 100' > hotplug
        # perf would otherwise lower its rate for good, since emulated interrupts are slow.
        sysctl -qw kernel.perf_cpu_time_max_percent=0

        for name in nonsense native; do
            insmod hprof.ko backend=$name 2> /dev/null && rmmod hprof || echo $name >> out/refused
        done
        insmod hprof.ko
        stat -c '%a %u' /dev/hprof > out/mode
        su nobody -c 'cat /dev/hprof' 2> out/nobody || true
        ./module_requests > out/requests
        {steps}
        ./driver {" ".join([event("cycles", period=MS)] * 8)} out/crowd true

        ./driver {event("cpu-clock", hz=1000)} {event("off-cpu")} out/killed \\
            sh -c 'rmmod hprof 2> out/busy; kill -KILL $PPID' || echo $? > out/killed
        rmmod hprof

        for name in shared timer; do
            insmod hprof.ko backend=$name
            ./driver {event("cpu-clock", hz=1000)} out/$name ./load spin 100
            ./driver {event("cycles", hz=1000)} out/$name-cycles true
            rmmod hprof
        done
        dmesg | grep 'hprof:' > out/log

        insmod hprof.ko
        [ -d /sys/kernel/security ] || exit 0
        mount -t securityfs none /sys/kernel/security
        echo confidentiality > /sys/kernel/security/lockdown
        ./driver out/locked 2> out/lockdown || true
    """


class Lab:
    def __init__(self, machine, backend, out):
        self.machine, self.backend, self.out = machine, backend, out

    @functools.cache
    def __getitem__(self, name):
        return Session(self.out, name)

    def text(self, name):
        return (self.out / name).read_text()


@pytest.fixture(scope="module", params=LABS, ids=lambda lab: f"{lab[0]}-{lab[1]}")
def lab(request, guest, program):
    machine, backend = request.param
    programs = [program("module_driver.c", arch=machine.arch, name="driver"),
                program("module_load.c", "-pthread", arch=machine.arch, name="load"),
                program("module_requests.c", arch=machine.arch)]
    run = guest(machine, script(backend), add=programs,
                modules=["misbehave"], native=backend == "native", **{"no-tools": True})
    return Lab(machine, backend, run.out)


def test_auto_takes_the_best_backend_and_says_why(lab):
    info = lab["flat"]
    assert info.backend == lab.backend
    assert f"backend {lab.backend}: {info.why}" in lab.text("log")
    assert bool(info.flags) == (lab.backend != "timer")
    assert ("not native, because" in info.why) == (lab.backend != "native")
    assert ("not shared, because" in info.why) == (lab.backend == "timer")
    assert re.fullmatch({"native": "hprof", "shared": r"perf \(.+\)", "timer": ""}[lab.backend],
                        info.pmu_holder)


def test_a_backend_that_cannot_be_had_is_refused_with_the_remedy(lab):
    assert lab.text("refused").split() == ["nonsense"] + ["native"] * (lab.backend != "native")
    assert "use auto, native, shared or timer" in lab.text("log")
    if lab.backend == "shared":
        assert re.search("cannot use backend native: perf's driver .* holds the PMU .*"
                         "initcall_blacklist=armv8_pmu_driver_init", lab.text("log"))


@pytest.mark.parametrize("name", ["shared", "timer"])
def test_a_named_backend_has_the_clock_and_perhaps_counters(lab, name):
    assert lab[name].backend == name
    lab[name].check_books()
    assert lab[name].of("sample", pid=lab[name].pid)
    cycles = lab[f"{name}-cycles"]
    if name == lab.backend == "shared":
        cycles.check_books()
    else:
        assert cycles.errno == errno.EOPNOTSUPP and "use cpu-clock" in cycles.reason


def test_events_that_do_not_fit_take_turns(lab):
    """The emulated PMU has the cycle counter and six more."""
    if lab.backend == "timer":
        assert (lab["crowd"].errno, lab["crowd"].refused_event) == (errno.EOPNOTSUPP, 0)
    else:
        lab["crowd"].check_books()
        assert lab["crowd"].multiplexed == 0xff


def test_the_device_is_for_root(lab):
    assert lab.text("mode") == "600 0\n"
    assert "Permission denied" in lab.text("nobody")


def test_a_locked_down_kernel_refuses_even_root(lab):
    if lab.machine == support.DEBUG_MACHINE:
        pytest.skip("the debug kernel has no lockdown")
    assert "Operation not permitted" in lab.text("lockdown")


def test_every_bad_request_gets_its_error(lab):
    assert re.fullmatch(r"\d\d+ checks\n", lab.text("requests"))


def test_the_module_stays_until_its_recorder_is_killed(lab):
    """The script's rmmod succeeded straight afterwards."""
    assert "hprof" in lab.text("busy")
    assert lab.text("killed") == "137\n"


@pytest.mark.parametrize("name", sessions("timer"))
def test_the_ledger_adds_up_and_time_never_goes_back(lab, name):
    lab[name].check_books()


@pytest.mark.parametrize("index", [0, 1], ids=["best", "task-clock"])
def test_weights_add_up_to_the_time_that_passed(lab, index):
    samples = lab["flat"].of("sample", event=index, cpu=0)
    # A sample is taken some time after its overflow, so take the promptest at either end.
    lag, total = [], 0
    for sample in samples:
        total += sample.weight
        lag.append(sample.time - total)
    assert total > 500 * MS
    drift = min(lag[-len(lag) // 4:]) - min(lag[:len(lag) // 4])
    # perf stops its counters while it handles an interrupt.
    assert abs(drift) < total * (0.5 if (lab.backend, index) == ("shared", 0) else 0.05)


def test_a_sample_is_in_the_code_that_ran(lab):
    flat = lab["flat"]
    program = flat.of("exec", pid=flat.pid, name="load")[0]
    text = next(mapping for mapping in flat.of("map", pid=flat.pid) if mapping.time >= program.time)
    samples = flat.of("sample", pid=flat.pid, user_frames=1)
    assert sum(text.start <= sample.address < text.end for sample in samples) > len(samples) / 2
    for sample in flat.of("sample"):
        in_kernel = sample.address >= KERNEL_HALF
        assert (sample.kernel_frames, sample.user_frames) == (in_kernel, not in_kernel)


def test_idle_samples_are_marked(lab):
    samples = lab["flat"].of("sample", event=1)
    assert {(sample.pid == 0, bool(sample.flags & IDLE)) for sample in samples} == {
        (True, True), (False, False)}


def test_periods_are_jittered_unless_asked_not_to(lab):
    weights = [sample.weight for sample in lab["modes"].of("sample", event=0, coalesced=0)]
    assert len(set(weights)) > len(weights) / 2
    assert all(sample.weight == MS * (1 + sample.coalesced)
               for sample in lab["steady"].of("sample"))


def test_modes_are_excluded(lab):
    modes = lab["modes"]
    for index, in_kernel in ((0, 0), (1, 1), (2, 0)):
        assert {sample.kernel_frames
                for sample in modes.of("sample", event=index, pid=modes.pid)} == {in_kernel}
    assert modes.ledger(0)["other_weight"] and modes.ledger(1)["other_weight"]


def test_software_events_weigh_their_known_counts(lab):
    faults = lab["faults"]
    assert 5000 - 2 * 12 <= faults.weight(0) <= 5300
    assert faults.weight(1) >= 20


def test_a_process_is_followed_with_its_threads_and_descendants_only(lab):
    family = lab["family"]
    first = next(record for record in family.records if record.kind != "watermark")
    assert (first.kind, first.name) == ("exec", "load")
    thread, = family.of("name", name="thread")
    grandchild, = family.of("name", name="grandchild")
    birth, = family.of("fork", tid=grandchild.tid)
    assert family.of("fork", pid=birth.parent_pid, parent_pid=family.pid)
    assert family.of("fork", pid=family.pid, tid=thread.tid, parent_tid=family.pid)

    threads = {family.pid, thread.tid, birth.parent_pid, grandchild.pid}
    assert {record.tid for record in family.of("exit")} == threads
    assert {record.tid for record in family.records if hasattr(record, "tid")} == threads
    assert family.weight(tid=thread.tid) > 50 * MS < family.weight(tid=grandchild.tid)
    # Only a borrowed counter runs on in other tasks.
    assert (family.ledger()["other_weight"] > 50 * MS) == (lab.backend == "shared")


def test_a_running_process_brings_its_children(lab):
    child, parent = int(lab.text("child")), int(lab.text("parent"))
    assert {sample.pid for sample in lab["attached"].of("sample")} - {parent} == {child}


def test_every_wait_has_its_end(lab):
    waits = lab["waits"]
    ends = collections.defaultdict(list)
    for record in waits.of("wakeup") + waits.of("switch_in"):
        ends[record.tid, record.switches].append(record)

    kinds = collections.Counter()
    for sample in waits.of("sample"):
        if waits.of("exit", tid=sample.tid)[0].time < sample.time:
            continue  # the session may have stopped before this dying thread ran again
        chain = [sample, *ends[sample.tid, sample.weight]]
        preempted = bool(sample.flags & PREEMPTED)
        assert [record.kind for record in chain[1:]] == ["wakeup", "switch_in"][preempted:]
        assert [record.time for record in chain] == sorted(record.time for record in chain)
        assert sample.kernel_frames
        kinds[preempted] += 1
    assert kinds[False] >= 25 and kinds[True] > 0


def test_a_cpu_with_nothing_to_say_still_gives_watermarks(lab):
    for stream in lab["quiet"].streams:
        times = [record.time for record in stream if record.kind == "watermark"]
        assert len(times) >= 3 and times[-1] - times[0] > 500 * MS


def test_a_full_ring_counts_the_samples_it_drops_and_keeps_task_records(lab):
    full = lab["full"]
    assert full.ledger()["ring_full"] == full.ledger()["lost"] > 0
    assert 6000 <= full.weight() + full.ledger()["lost_weight"] <= 6500
    assert full.of("name", name="renamed") and full.of("exit") and not full.of("gap")


def test_lost_task_records_leave_one_gap(lab):
    kept = [record for record in lab["flooded"].streams[0] if record.kind != "watermark"]
    gap, = lab["flooded"].of("gap")
    assert len(lab["flooded"].of("name", name="renamed")) < 8000
    assert kept[-1] is gap and gap.pid == 0


def test_more_than_a_ringful_passes_through(lab):
    assert max(map(len, lab["wrapped"].streams)) * 56 > SMALL_RING


def test_kernel_modules_are_announced(lab):
    assert len(lab["modules"].of("kernel_code")) == 2


def test_a_storm_backs_off_and_the_program_finishes(lab):
    ledger = lab["storm"].ledger()
    # A fast enough host keeps up with the clock's shortest period.
    assert ledger["backoffs"] or lab.backend == "timer"
    assert lab["flat"].ledger()["backoffs"] == 0


@pytest.mark.parametrize("name, index", [("hotplug", 0), ("hotplug", 1), ("late_cpu", 0)])
def test_a_cpu_that_comes_online_is_sampled(lab, name, index):
    load, = lab[name].of("exec", name="load")
    assert len(lab[name].of("sample", event=index, cpu=1, pid=load.pid)) >= 10
