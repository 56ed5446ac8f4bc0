# SPDX-License-Identifier: GPL-2.0-only
"""What the module and perf sources both offer, on an arm64 PMU that perf's driver holds."""

import json

import pytest

import mock_sysfs
import support

pytestmark = pytest.mark.slow

MACHINE = support.Machine("arm64", "6.12")
SOURCES = ["module", "perf"]
COUNTERS = 7
TOO_MANY = [f"cycles{number}" for number in range(COUNTERS + 3)]


def as_cycles(names):
    return ",".join(f"cpu/event=0x11,name={name}/" for name in names)


@pytest.fixture(scope="module")
def out(guest, program, tmp_path_factory):
    tree = tmp_path_factory.mktemp("sources") / "hybrid"
    mock_sysfs.build(tree, mock_sysfs.big_little())
    script = f"""
        echo 0 > /proc/sys/kernel/perf_cpu_time_max_percent
        insmod hprof.ko backend=shared
        mount -t cgroup2 none /sys/fs/cgroup
        mkdir /sys/fs/cgroup/job
        ! hprof record --source perf -G /sys/fs/cgroup/job -o /dev/null true 2> out/no-controller
        echo +pids > /sys/fs/cgroup/cgroup.subtree_control
        for kind in hybrid/bus/event_source/devices/*; do
            cat /sys/bus/event_source/devices/armv8*/type > $kind/type
        done
        cd out
        touch=../fault_at
        both="taskset 1 $touch 1500; taskset 2 $touch 1500"
        for source in {' '.join(SOURCES)}; do
            record="hprof record --source $source"
            $record -e page-faults -c 1 --data -G /sys/fs/cgroup/job -o $source-cgroup -- sh -c \\
                "$touch 1000 > /dev/null; echo \\$\\$ > /sys/fs/cgroup/job/cgroup.procs
                 $touch 1000" > $source-address
            $record -e cycles:pp -c 5000000 -o $source-precise true 2> $source-precise.txt
        done
        record="hprof record --source perf -c 10000000"
        $record -e {as_cycles(TOO_MANY)} -o turns -- sh -c "$both" > /dev/null
        SYSFS_PATH=../hybrid $record -o hybrid -- sh -c "$both" > /dev/null
        hprofd -a -c 50000000 -e {as_cycles(TOO_MANY[:COUNTERS])} -o /dev/null -- sh -c \\
            'hprof list --json cpu-cycles > busy; hprof doctor --json > doctor'
    """
    return guest(MACHINE, script, add=[tree, program("fault_at.c", arch=MACHINE.arch)]).out


def events(recording):
    return {event["name"]: event for event in support.info(recording)["events"]}


@pytest.mark.parametrize("source", SOURCES)
def test_a_cgroup_has_its_own_faults_at_their_address(out, source):
    assert 1000 <= support.info(out / f"{source}-cgroup")["totals"]["page-faults"] < 1500
    report = support.run("hprof", "report", "--data", "address", out / f"{source}-cgroup").stdout
    assert (out / f"{source}-address").read_text().strip() in report


def test_a_cgroup_without_controllers_is_refused_with_what_then_helped(out):
    assert "write +pids" in (out / "no-controller").read_text()


@pytest.mark.parametrize("source", SOURCES)
def test_arm_does_not_pretend_to_be_precise(out, source):
    assert "usual skid" in (out / f"{source}-precise.txt").read_text()
    assert events(out / f"{source}-precise")["cycles:pp"]["precise"] == 0


def test_events_that_do_not_fit_share_all_the_counters(out):
    ledgers = [event["ledger"] for event in events(out / "turns").values()]
    shares = [ledger["running_ns"] / ledger["enabled_ns"] for ledger in ledgers]
    assert len(shares) == len(TOO_MANY) and max(shares) < 1
    assert sum(shares) == pytest.approx(COUNTERS, rel=0.1)


def test_time_on_another_kind_of_core_is_no_turn_missed(out):
    found = events(out / "hybrid")
    for cpu, name in enumerate(["armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/"]):
        assert found[name]["ledger"]["running_ns"] == found[name]["ledger"]["enabled_ns"] > 0
        assert [part["cpu"] for part in found[name]["cpus"] if part["ledger"]["stored"]] == [cpu]


def test_the_list_and_the_doctor_say_who_holds_the_counters(out):
    cycles = json.loads((out / "busy").read_text())["events"][0]
    assert "hprofd" in cycles["refusals"]["module"]
    findings = {found["topic"]: found
                for found in json.loads((out / "doctor").read_text())["findings"]}
    assert findings["sessions"]["text"].startswith("hprofd ")
    assert findings["module"]["status"] == "ok"
    assert findings["native"]["fix"].endswith("=armv8_pmu_driver_init")
