# SPDX-License-Identifier: GPL-2.0-only
"""hprof stat and hprof top on an emulated arm64 PMU, against counts that are known.

Under -icount a cycle is a nanosecond and an instruction. r0 is the software increment.
"""

import json

import pytest

import support

MACHINE = support.Machine("arm64", "6.12")
TOO_MANY = ("instructions:u,instructions,instructions:k,r8:u,r8,r8:k,r11:u,r11,r11:k,"
            "cycles:u,cycles,cycles:k")
LONG_TURNS = 100_000_000

SCRIPT = f"""
    insmod hprof.ko
    insmod witness.ko free_running=0
    W=/sys/module/witness/parameters/increment
    count() {{ name=$1; shift; hprof stat --json -o out/$name "$@"; }}

    count threads --per-thread -e r0,faults,cs sh -c \\
        "echo 1000 > $W; (echo 20000 > $W) & sh -c 'echo 300000 > $W'; wait"
    count machine -a -A -e r0 sh -c "echo 1234567 > $W"
    count repeated -r 3 -e r0 sh -c "echo >> runs; echo \\$((\\$(wc -l < runs) * 100)) > $W"
    count intervals -a -I 20 -e r0 sh -c "echo 11 > $W; sleep 0.1; echo 500 > $W; sleep 0.1"
    count own-intervals -I 20 -e r0 sh -c "echo 11 > $W; sleep 0.1; echo 500 > $W; sleep 0.1"
    count busy-intervals -I 10 -e instructions:u ./known_instructions 30000000

    mkfifo go done
    sh -c "read x < go; echo 4321 > $W; echo > done; read x < go" &
    count attached -p $! --per-thread -e r0 sh -c "echo 99 > $W; echo > go; read x < done"

    mkdir cgroups; mount -t cgroup2 none cgroups; mkdir cgroups/job
    count cgroup -G job -e r0 sh -c \\
        "echo 7 > $W; echo \\$\\$ > cgroups/job/cgroup.procs; sleep 0.01; echo 5555 > $W"

    count default ./known_instructions 20000000
    count short -e instructions:u ./known_instructions 1000000
    count long -e instructions:u ./known_instructions 9000000
    count turns -e {TOO_MANY} ./known_instructions {LONG_TURNS}
    hprof stat -o out/turns.txt -e {TOO_MANY} ./known_instructions 40000000
    count unsupported -e cycles,cache-misses true
    hprof top -d 0.1 -n 2 -F 1000 ./known_instructions 4000000000 > out/top
"""
THROUGH_PERF = f"""
    count perf-turns --source perf -e {TOO_MANY} ./known_instructions {LONG_TURNS}
    count perf-family --source perf -e r0 sh -c \\
        "echo 1000 > $W; (echo 20000 > $W) & sh -c 'echo 300000 > $W'; wait"
"""


class Results:
    def __init__(self, out, backend):
        self.out, self.backend = out, backend

    def __getitem__(self, name):
        return json.loads((self.out / name).read_text())


def boot(guest, program, backend, script):
    run = guest(MACHINE, script, icount=0, native=backend == "native", modules=["witness"],
                add=[program("known_instructions.c", "-static", arch="arm64")])
    return Results(run.out, backend)


@pytest.fixture(scope="module")
def native(guest, program):
    return boot(guest, program, "native", SCRIPT)


@pytest.fixture(scope="module")
def shared(guest, program):
    return boot(guest, program, "shared", SCRIPT + THROUGH_PERF)


@pytest.fixture(params=["native", pytest.param("shared", marks=pytest.mark.slow)])
def results(request):
    return request.getfixturevalue(request.param)


def events(counts):
    return {event["name"]: event for event in counts["events"]}


def increments(counts):
    return events(counts)["r0"]["value"]


def known_threads(counts):
    return [thread for thread in counts["threads"] if thread["tid"]]


def check_threads(counts):
    assert increments(counts) == 321_000
    assert sorted(map(increments, known_threads(counts))) == [1000, 20_000, 300_000]
    assert {thread["name"] for thread in known_threads(counts)} == {"sh"}


def check_turns(counts):
    counted = events(counts)
    assert sum(event["scaled"] for event in counted.values()) >= 6
    for name in ("instructions:u", "r8:u", "r11:u", "cycles:u"):
        event = counted[name]
        assert event["value"] == pytest.approx(2 * LONG_TURNS, rel=0.02), name
        assert event["raw"] == pytest.approx(event["value"] * event["counted_share"], rel=0.001)
        assert event["scaled"] == (event["counted_share"] < 1)


def test_each_thread_gets_its_own_increments(results):
    counts = results["threads"]
    check_threads(counts)
    assert counts["backend"] == results.backend
    assert [event["source"] for event in counts["events"]] == ["module", "module", "perf"]
    assert all(events(thread)["page-faults"]["value"] for thread in known_threads(counts))


def test_a_threads_count_that_the_kernel_keeps_back_is_no_zero(results):
    counts = results["threads"]
    switches = [events(thread).get("context-switches") for thread in counts["threads"]]
    assert sum(each["value"] for each in switches if each) == counts["events"][2]["value"] > 0
    if any("does not tell" in note for note in counts["notes"]):
        assert not any(switches[:-1])
    else:
        assert counts["threads"] == known_threads(counts)


def test_the_machine_a_process_and_a_cgroup(results):
    assert increments(results["machine"]) == increments(results["machine"]["cpus"][0]) == 1_234_567
    assert increments(results["attached"]) == increments(results["attached"]["threads"][0]) == 4321
    assert results["attached"]["threads"][0]["name"] == "sh"
    assert increments(results["cgroup"]) == 5555


def test_the_mean_and_spread_of_runs(results):
    event = events(results["repeated"])["r0"]
    assert event["value"] == 200
    assert event["spread"] == pytest.approx({"runs": 3, "min": 100, "max": 300, "stddev": 100,
                                             "error_percent": 50 / 3**0.5})


def intervals(results, name):
    lines = (results.out / name).read_text().splitlines()
    return [json.loads(line)["events"][0]["value"] for line in lines]


@pytest.mark.parametrize("name", ["intervals", "own-intervals"])
def test_intervals_get_what_happened_in_them(results, name):
    counts = intervals(results, name)
    assert [count for count in counts if count] == [11, 500]
    assert counts[-1] == 0


def test_reading_a_commands_counters_loses_nothing(results):
    counts = intervals(results, "busy-intervals")
    assert len(counts) > 3 and all(counts[:-1])
    assert sum(counts) == pytest.approx(60_000_000, rel=0.001)


def test_instructions_of_a_known_loop(results):
    short, long = (events(results[name])["instructions:u"]["value"] for name in ("short", "long"))
    assert long - short == pytest.approx(16_000_000, rel=0.0005)


def test_ipc_and_the_clock_rate(results):
    counted = events(results["default"])
    assert counted["instructions"]["metric"] == pytest.approx(
        {"name": "ipc", "value": 1, "scaled": False}, rel=0.01)
    assert counted["cycles"]["metric"] == pytest.approx(
        {"name": "ghz", "value": 1, "scaled": False}, rel=0.02)


def test_more_events_than_counters_are_scaled_and_marked(results):
    check_turns(results["turns"])
    text = (results.out / "turns.txt").read_text()
    assert "scaled from" in text and "~ is an estimate" in text


def test_an_event_that_the_cpu_lacks_is_no_zero(results):
    lacking = events(results["unsupported"])["cache-misses"]
    assert (lacking["status"], lacking["value"]) == ("not supported", None)
    assert events(results["unsupported"])["cycles"]["value"] > 0


def test_top_shows_the_loop_through_the_module(results):
    page = (results.out / "top").read_text().split("cycles, ")[-1].splitlines()
    assert f"source module ({results.backend})" in page[0]
    assert page[2].startswith("0 lost, 0 coalesced")
    assert page[5].split()[-1] == "count_down" and float(page[5].split("%")[0]) > 80


@pytest.mark.slow
def test_perf_event_open_gives_the_same(shared):
    assert increments(shared["perf-family"]) == 321_000
    check_turns(shared["perf-turns"])
