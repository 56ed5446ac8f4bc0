# SPDX-License-Identifier: GPL-2.0-only
"""The x86 native backend with real NMIs, on the registers of modules/x86_model.c."""

import errno
import json
import re

import pytest

import support
from module_stream import EXCLUDE_KERNEL, EXCLUDE_USER, Session, event

X86 = [machine for machine in support.MACHINES if machine.arch == "x86_64"]
CPUS = ["ice-lake", "k10", "zen4"]
PERIOD = 250_000
CYCLES = event("cycles", period=PERIOD)
KERNEL_HALF = 1 << 63
# Under KASAN the recorder is seconds late with its tables, and stacks are copied until then.
SLOW_KERNEL = X86 == [support.DEBUG_MACHINE]
STACKS = "-F 50 -m 64M -- ./shares 2000" if SLOW_KERNEL else "-F 2000 -- ./shares 200"

PRELUDE = """
model=/sys/module/x86_model/parameters
load() {
    insmod x86_model.ko cpu=$1
    insmod hprof-on-model.ko backend=native || { dmesg | tail -3; exit 1; }
}
unload() {
    rmmod hprof
    cat $model/report > out/$1.report
    rmmod x86_model
}
witnessed() {
    name=$1; shift
    cat $model/counted > out/$name.counted
    "$@"
    cat $model/counted >> out/$name.counted
}
refused() {
    dmesg -c > /dev/null
    if insmod $2 backend=native 2> /dev/null; then exit 1; fi
    dmesg > out/$1.log
}
"""

ONE_CPU = f"""
for cpu in {" ".join(CPUS)}; do
    load $cpu
    witnessed $cpu ./driver {event("cycles", period=PERIOD, flags=EXCLUDE_KERNEL)} \\
        {event("cycles", period=PERIOD, flags=EXCLUDE_USER)} \\
        {event("instructions", period=PERIOD)} out/$cpu ./load spin 50 calls 50 naps 100
    witnessed $cpu-threads ./driver {CYCLES} {event("instructions", period=PERIOD)} -p 0 \\
        out/$cpu-threads ./load family 30 naps 100
    unload $cpu
done

load sapphire-rapids
witnessed crowd ./driver {" ".join([CYCLES] * 12)} out/crowd ./load spin 300
./driver {CYCLES} out/first ./driver {" ".join([CYCLES] * 8)} out/second \\
    ./driver {CYCLES} out/third true
./driver -e 4,{0x012a},0,{PERIOD} out/offcore true
echo 1 > $model/deferred
witnessed stacks hprofd --system-wide -g -e cycles,cpu-clock --embed -o out/stacks.hprof {STACKS}
cat $model/deferred > out/deferred
unload sapphire-rapids

load skylake
hprofd --system-wide -e cycles,cycles:u,cycles:k,instructions,instructions:u \\
    -c {PERIOD} -o out/disturbed.hprof -- sh -c "echo 0 > $model/firmware; sleep 0.1" \\
    2> out/disturbed
unload skylake

load zen2
echo 1 > $model/reserved 2> /dev/null || touch out/kept-out
echo 1 > $model/firmware
./driver {CYCLES} out/stolen true
rmmod hprof
refused firmware hprof-on-model.ko
echo 0 > $model/firmware
echo 1 > $model/reserved
refused reserved hprof-on-model.ko
echo 0 > $model/reserved
refused shipped hprof.ko
insmod hprof-on-model.ko
./driver out/auto
unload zen2
cp hprof.ko hprof-on-model.ko out
"""

# Here the model's ticks follow the host's clock, so each CPU works until it has sent enough NMIs.
TWO_CPUS = f"""
cat > interrupted << 'END'
raised() {{ sed -n "$1s/.*raised.: \\([0-9]*\\).*/\\1/p" /sys/module/x86_model/parameters/report; }}
echo 0 > /sys/devices/system/cpu/cpu1/online
echo 1 > /sys/devices/system/cpu/cpu1/online
echo freezer > /sys/power/pm_test
echo freeze > /sys/power/state
./load renames 1
for cpu in 1 2; do
    enough=$(($(raised $cpu) + 30))
    for try in $(seq 100); do
        taskset $cpu ./load spin 30
        [ $(raised $cpu) -lt $enough ] || break
    done
done
END
for cpu in haswell zen2; do
    load $cpu
    witnessed $cpu ./driver {CYCLES} out/$cpu sh -e interrupted
    unload $cpu
done
"""


@pytest.fixture(scope="module")
def boot(guest, program):
    def run(machine, script, **options):
        added = [program("shares.c", arch=machine.arch),
                 program("module_driver.c", arch=machine.arch, name="driver"),
                 program("module_load.c", "-pthread", arch=machine.arch, name="load")]
        return guest(machine, PRELUDE + script, add=added, **options, **{"x86-model": True}).out

    return run


# One script on each kernel keeps the suite short.
@pytest.fixture(scope="module", params=X86[:1], ids=str)
def out(request, boot):
    return boot(request.param, ONE_CPU, icount=3)


@pytest.fixture(scope="module", params=X86[-1:], ids=str)
def parallel(request, boot):
    return boot(request.param, TWO_CPUS, append="suspend.pm_test_delay=0",
                **{"no-tools": True, "no-module": True})


def report(out, cpu):
    """Of each core. None has seen a fault, or an NMI of its own that went unclaimed."""
    cores = [json.loads(line) for line in (out / f"{cpu}.report").read_text().splitlines()]
    assert cores and all(core["fault"] == "" and core["unclaimed"] == 0 for core in cores)
    return cores


def witnessed(out, name):
    before, after = map(int, (out / f"{name}.counted").read_text().split())
    return after - before


@pytest.mark.parametrize("cpu", [*CPUS, "sapphire-rapids", "zen2"])
def test_it_claims_its_own_nmis_and_leaves_the_ticks(out, cpu):
    [core] = report(out, cpu)
    assert core["ticks"] > core["raised"] / 2 > 0


@pytest.mark.parametrize("cpu", CPUS)
def test_the_ledger_equals_the_models_count(out, cpu):
    session = Session(out, cpu)
    session.check_books()
    assert (session.backend, session.pmu_holder) == ("native", "hprof")
    user, kernel, instructions = map(session.counted, range(3))
    assert user + kernel + instructions == witnessed(out, cpu)
    assert 2 * (user + kernel) == pytest.approx(instructions, rel=0.02)


@pytest.mark.parametrize("cpu", CPUS)
def test_the_threads_counts_equal_the_models(out, cpu):
    session = Session(out, f"{cpu}-threads")
    session.check_books()
    counts = [thread["count"] for index in range(2) for thread in session.threads(index).values()]
    assert len(counts) == 8
    assert session.ledger(0)["other_weight"] == session.ledger(1)["other_weight"] == 0
    assert sum(counts) == session.counted(0) + session.counted(1)
    assert sum(counts) == witnessed(out, f"{cpu}-threads")


def test_twelve_events_take_turns_on_nine_counters(out):
    crowd = Session(out, "crowd")
    crowd.check_books()
    ledgers = [crowd.ledger(index) for index in range(12)]
    assert sum(ledger["count"] for ledger in ledgers) == witnessed(out, "crowd")
    for ledger in ledgers:
        assert ledger["running_ns"] / ledger["enabled_ns"] == pytest.approx(9 / 12, abs=0.05)


def test_sessions_run_side_by_side_until_the_counters_are_taken(out):
    for name in ("first", "second"):
        Session(out, name).check_books()
        assert Session(out, name).ledger()["count"] > 0
    third = Session(out, "third")
    assert third.errno == errno.EBUSY and third.reason.count("driver (process") == 2


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("index, in_kernel", [(0, False), (1, True)], ids=["user", "kernel"])
def test_samples_fall_in_the_mode_that_was_asked_for(out, cpu, index, in_kernel):
    samples = Session(out, cpu).of("sample", event=index)
    assert {sample.address >= KERNEL_HALF for sample in samples} == {in_kernel}


def test_a_context_switch_settles_overflows_whose_nmi_is_late(out):
    assert sum(core["late"] for cpu in [*CPUS, "sapphire-rapids"] for core in report(out, cpu))


@pytest.mark.parametrize("cpu", ["haswell", "zen2"])
def test_sampling_survives_hotplug_and_suspend(parallel, cpu):
    session = Session(parallel, cpu)
    session.check_books()
    assert [core["power_cuts"] for core in report(parallel, cpu)] == [1, 2]
    assert session.counted() == witnessed(parallel, cpu)
    [resumed] = session.of("name", name="renamed")
    assert {sample.cpu for sample in session.of("sample") if sample.time > resumed.time} == {0, 1}


def test_hprofd_takes_whole_stacks_from_nmis(out):
    stacks = support.folded(out / "stacks.hprof", "--event", "cycles")
    hot = [stack for stack in stacks if stack[-1] in ("sixty", "thirty", "ten")]
    assert {stack[-1] for stack in hot} == {"sixty", "thirty", "ten"}
    assert all(stack[1] == "_start" and stack[-2] == "main" for stack in hot)


def test_an_nmi_leaves_its_sample_to_the_writer_that_it_interrupts(out):
    assert int((out / "deferred").read_text()) > 0
    ledger = support.info(out / "stacks.hprof")["events"][0]["ledger"]
    weights = sum(support.folded(out / "stacks.hprof", "--event", "cycles").values())
    assert weights + ledger["lost_weight"] + ledger["remainder"] == witnessed(out, "stacks")


@pytest.mark.parametrize("name, code, remedy", [
    ("offcore", errno.EOPNOTSUPP, "backend=shared"),
    ("stolen", errno.EBUSY, "CPU 0 (MSR 0xc0010202)"),
], ids=["offcore", "stolen"])
def test_a_session_is_refused_with_the_remedy(out, name, code, remedy):
    session = Session(out, name)
    assert session.errno == code and remedy in session.reason


@pytest.mark.parametrize("name, words", [
    ("reserved", "perf holds the counters.*kernel.nmi_watchdog=0"),
    ("firmware", "firmware or a tool .* CPU 0"),
    ("shipped", "the counters keep no value"),
], ids=["reserved", "firmware", "shipped"])
def test_a_pmu_that_is_in_use_or_absent_is_not_taken(out, name, words):
    assert re.search(f"cannot use backend native: {words}", (out / f"{name}.log").read_text())


def test_a_recording_says_that_another_has_changed_its_counters(out):
    words = "another program took or changed the counters"
    assert words in (out / "disturbed").read_text()
    assert words in support.run("hprof", "info", out / "disturbed.hprof").stdout
    assert words not in support.run("hprof", "info", out / "stacks.hprof").stdout


def test_perf_is_kept_off_the_counters(out):
    assert (out / "kept-out").exists()


def test_auto_passes_over_a_free_pmu(out):
    info = Session(out, "auto")
    assert info.backend == "timer"
    assert "not native, because its x86 driver has not run on silicon" in info.why


def test_the_shipped_module_knows_nothing_of_the_model(out):
    def symbols(module, *options):
        return support.run("nm", *options, out / module).stdout

    assert "hprof_x86_read" in symbols("hprof-on-model.ko", "--undefined-only")
    assert "hprof_x86" not in symbols("hprof.ko", "--undefined-only")
    assert not re.search(r"\bmodel_", symbols("hprof.ko"))
    assert b"depends=\0" in (out / "hprof.ko").read_bytes()
