# SPDX-License-Identifier: GPL-2.0-only
"""-C, -G and pauses through the module, beside a system-wide hprofd, on two CPUs."""

import json

import pytest

import support

pytestmark = pytest.mark.slow

START_UP = 400  # more faults than a program takes to start

SCRIPT = r"""
insmod hprof.ko
mount -t cgroup2 none /sys/fs/cgroup
mkdir /sys/fs/cgroup/job
control() { hprof control --wait 600 "$@"; }
record() { name=$1; shift; hprof record --source module -e faults -c 1 -o "out/$name" "$@"; }
both="taskset 1 ./fault_at 1000; taskset 2 ./fault_at 3000"
inside="./fault_at 1000; echo \$\$ > /sys/fs/cgroup/job/cgroup.procs; ./fault_at 2000; true"

hprofd -a -F 100 --control /tmp/daemon -o out/daemon &
control /tmp/daemon status
record cpu -C 1 sh -c "$both"
record cgroup -G job sh -c "$inside"
hprof stat --json -o out/counts --per-thread -e cycles,faults sh -c "$both; true"
hprof stat --json -o out/cpu-counts -C 1 -A -e cycles true

mkfifo ask answer
./touch_pages < ask > answer &
exec 3> ask 4< answer
read line <&4
touch_pages() { echo "$@" >&3; read line <&4; }
record process -p $! --paused --control /tmp/job &
control /tmp/job status
touch_pages first 50
control /tmp/job start
touch_pages first 200
control /tmp/job pause
touch_pages second 70
control /tmp/job snapshot
control /tmp/job start
touch_pages second 300
control /tmp/job stop
control /tmp/daemon stop
"""


@pytest.fixture(scope="module")
def out(guest, program):
    added = [program(source, arch="arm64") for source in ("fault_at.c", "touch_pages.c")]
    return guest(support.Machine("arm64", "6.12"), SCRIPT, add=added, native=True).out


def threads(recording, name):
    return [thread for process in support.info(recording)["events"][0]["processes"]
            for thread in process["threads"] if thread["thread"] == name]


@pytest.mark.parametrize("name, faults", [("cpu", 3000), ("cgroup", 2000)])
def test_a_filter_keeps_just_its_own(out, name, faults):
    *others, most = sorted(thread["samples"] for thread in threads(out / name, "fault_at"))
    assert faults <= most < faults + START_UP and sum(others) < START_UP


@pytest.mark.parametrize("name, faults", [("process.1", 200), ("process", 300)])
def test_a_pause_is_in_neither_the_samples_nor_the_count(out, name, faults):
    [thread] = threads(out / name, "touch_pages")
    assert faults <= thread["samples"] < faults + 10
    assert thread["count"] == thread["ledger"]["overflows"] == thread["samples"]


def test_stat_counts_beside_the_daemon(out):
    counts = json.loads((out / "counts").read_text())
    assert [event["source"] for event in counts["events"]] == ["module", "module"]
    few, many = sorted(thread["events"][1]["value"] for thread in counts["threads"]
                       if thread["name"] == "fault_at")
    assert many - few == pytest.approx(2000, abs=30)
    assert [each["cpu"] for each in json.loads((out / "cpu-counts").read_text())["cpus"]] == [1]


@pytest.mark.parametrize("name", ["daemon", "cpu", "cgroup", "process.1", "process"])
def test_nothing_is_lost(out, name):
    assert not support.run("hprof", "info", out / name).stderr
    ledger = support.info(out / name)["ledger"]
    assert ledger["stored"] and ledger["overflows"] == ledger["stored"] + ledger["coalesced"]
