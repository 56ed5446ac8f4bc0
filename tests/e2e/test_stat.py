# SPDX-License-Identifier: GPL-2.0-only
"""hprof stat through perf_event_open. Page faults are the known count."""

import csv
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import tempfile

import pytest

import mock_sysfs
import support

pytestmark = pytest.mark.usefixtures("perf_events")

STAT = ("hprof", "stat", "--source", "perf")
HPROF = support.BUILD / "bin" / "hprof"
NOBODY = 65534
START_UP = 400  # more faults than a program takes to start
CPUS = sorted(os.sched_getaffinity(0))
PARANOIA = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="counting on every CPU takes root")
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="there is one CPU")


@pytest.fixture(scope="module")
def faults(program):
    return program("known_faults.c", "-pthread")


def stat(*arguments, **options):
    return json.loads(support.run(*STAT, "--json", *arguments, **options).stderr)


def value(counts, index=0):
    return counts["events"][index]["value"]


def is_about(count, pages):
    return pages <= count < pages + START_UP


def skip_unless_threads_are_told(counts):
    if any("does not tell a thread's count" in note for note in counts["notes"]):
        assert [thread["tid"] for thread in counts["threads"]] == [None]
        pytest.skip(counts["notes"][0])


def test_page_faults_of_threads_and_children(faults):
    few, many = (value(stat("-e", "faults", "sh", "-c", f"{faults} {n} {n}; {faults} {n}"))
                 for n in (0, 3000))
    assert many - few == pytest.approx(9000, abs=60)


def test_the_default_events_and_their_metrics(faults):
    counts = stat(faults, 2000)
    names = [event["name"].removesuffix(":u") for event in counts["events"]]
    assert names == ["task-clock", "context-switches", "cpu-migrations", "page-faults", "cycles",
                     "instructions", "branches", "branch-misses"]
    clock, page_faults = counts["events"][0], counts["events"][3]
    assert clock["metric"]["value"] == pytest.approx(clock["value"] / counts["elapsed_ns"])
    assert page_faults["metric"]["value"] == pytest.approx(
        page_faults["value"] * 1e9 / counts["elapsed_ns"])
    assert counts["user_ns"] + counts["system_ns"] > 0


def test_each_thread_of_a_command(faults):
    counts = stat("--per-thread", "-e", "faults,task-clock", faults, 1000, 2000, 4000)
    skip_unless_threads_are_told(counts)
    threads = {thread["name"]: value(thread) for thread in counts["threads"]}
    assert threads.keys() == {"known_faults", "worker-1", "worker-2"}
    assert all(map(is_about, threads.values(), (1000, 2000, 4000)))
    assert sum(threads.values()) == value(counts)
    assert not any(event["scaled"] for event in counts["events"])


def test_threads_that_outlive_the_count_are_not_put_down_to_the_first(faults):
    counts = stat("--per-thread", "-e", "faults", "sh", "-c",
                  f"{faults} 3000; sleep 5 > /dev/null 2>&1 &")
    skip_unless_threads_are_told(counts)
    assert [thread["name"] for thread in counts["threads"]] == ["known_faults", None]
    assert sum(map(value, counts["threads"])) == value(counts)


def attach(faults, *arguments, pin=()):
    """The timing command lets the process go, so the counters are surely running by then."""
    with subprocess.Popen([*pin, faults, "-w", "1000", "3000"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with subprocess.Popen([HPROF, *STAT[1:], "--json", "-e", "faults", "-p", str(process.pid),
                               *arguments, "sh", "-c", "echo; read line || true"], text=True,
                              stdin=process.stdout, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE) as counter:
            counter.stdout.readline()
            process.stdin.close()
            return json.loads(counter.stderr.read())


def test_a_running_process(faults):
    counts = attach(faults, "--per-thread")
    assert [thread["name"] for thread in counts["threads"]] == ["known_faults", "worker-1"]
    assert all(map(is_about, map(value, counts["threads"]), (1000, 3000)))


@needs_two_cpus
def test_time_on_another_cpu_is_not_mistaken_for_multiplexing(faults):
    pin = ("taskset", "-c", str(CPUS[0]))
    here, there = (attach(faults, "-C", str(cpu), pin=pin)["events"][0] for cpu in CPUS[:2])
    assert is_about(here["value"], 4000) and there["value"] == 0
    assert not here["scaled"] and not there["scaled"]


@needs_two_cpus
@pytest.mark.usefixtures("strace")
@pytest.mark.parametrize("cpu", (CPUS[0], CPUS[-1]))
@pytest.mark.parametrize("arguments", [
    "--per-thread -d 50ms taskset -c {cpu} timeout 0.5 sha1sum /dev/zero",
    "-C {cpu} -p {pid} -d 50ms",
    "-C {cpu} -p {pid} -d 300ms -I 50"])
def test_a_delay_between_counters_is_not_mistaken_for_multiplexing(cpu, arguments):
    slowly = ("strace", "-o", "/dev/null", "-P", "anon_inode:[perf_event]",
              "-e", f"inject=ioctl,read:delay_exit={40_000 // len(CPUS)}")
    with support.started("taskset", "-c", cpu, "sha1sum", "/dev/zero") as busy:
        said = support.run(*slowly, HPROF, *STAT[1:], "--json", "-e", "task-clock",
                           *arguments.format(cpu=cpu, pid=busy.pid).split(), status=None).stderr
    readings = said.splitlines() if "-I" in arguments else [said]
    events = [json.loads(reading)["events"][0] for reading in readings]
    assert sum(event["raw"] for event in events) > 0
    assert [event["value"] for event in events] == [event["raw"] for event in events]


def test_repeats_give_the_mean_and_its_spread(faults, tmp_path):
    script = f"echo >> runs; exec {faults} $(($(wc -l < runs) * 4000))"
    event = stat("-r", 3, "-e", "faults", "sh", "-c", script, cwd=tmp_path)["events"][0]
    assert event["spread"]["max"] - event["spread"]["min"] == pytest.approx(8000, abs=60)
    assert event["value"] == pytest.approx(event["spread"]["min"] + 4000, abs=60)
    assert event["spread"]["stddev"] == pytest.approx(4000, abs=60)


def test_intervals_add_up(faults):
    with subprocess.Popen([HPROF, *STAT[1:], "--json", "-I", "10", "-e", "faults", "sh", "-c",
                           f"read line; exec {faults} 5000"],
                          stdin=subprocess.PIPE, stderr=subprocess.PIPE) as counter:
        first = counter.stderr.readline()
        counter.stdin.close()
        intervals = [json.loads(line) for line in (first, *counter.stderr)]
    assert counter.returncode == 0
    assert len(intervals) > 1 and is_about(sum(map(value, intervals)), 5000)
    assert sum(each["elapsed_ns"] for each in intervals) == intervals[-1]["interval_end_ns"]


@needs_root
def test_each_cpu_of_the_machine(faults):
    counts = stat("-C", CPUS[-1], "-A", "-e", "faults", "taskset", "-c", CPUS[-1], faults, 3000)
    assert [cpu["cpu"] for cpu in counts["cpus"]] == [CPUS[-1]]
    assert value(counts) == value(counts["cpus"][0]) >= 3000


@needs_root
def test_uncore_events_are_summed_over_boxes_and_scaled(faults, tmp_path):
    """The boxes are really the software PMU, and so each counts one CPU's page faults."""
    box = {"type": 1, "cpumask": CPUS[0], "format/event": "config:0-7",
           "events/reads": "event=2", "events/reads.scale": "0.25", "events/reads.unit": "MiB"}
    env = mock_sysfs.build(tmp_path, {"uncore_imc_0": box, "uncore_imc_1": box})
    counts = stat("-e", "uncore_imc/reads/", "taskset", "-c", CPUS[0], faults, 4000, env=env)
    event = counts["events"][0]
    assert (event["unit"], event["value"]) == ("MiB", event["raw"] / 4)
    assert [part["raw"] >= 4000 for part in event["parts"]] == [True, True]
    assert event["raw"] == sum(part["raw"] for part in event["parts"])
    assert counts["notes"] == ["uncore events count for the whole machine"]


@needs_root
@needs_two_cpus
def test_each_kind_of_core_has_its_row(tmp_path):
    env = mock_sysfs.build(tmp_path, mock_sysfs.working_hybrid(CPUS[0], CPUS[1]))
    event = stat("-a", "-d", "50ms", "-e", "cycles", env=env)["events"][0]
    assert [part["name"] for part in event["parts"]] == ["big/cycles/", "little/cycles/"]
    assert event["value"] == sum(part["value"] for part in event["parts"])
    assert min(part["value"] for part in event["parts"]) > 40e6


def test_what_is_not_supported_is_never_zero(tmp_path):
    env = mock_sysfs.build(tmp_path, {"absent": {"type": 9999, "format/event": "config:0-7"}})
    arguments = ("-e", "faults,absent/event=1/", "true")
    event = stat(*arguments, env=env)["events"][1]
    assert (event["status"], event["value"], event["metric"]) == ("not supported", None, None)
    assert re.search("not supported +absent/", support.run(*STAT, *arguments, env=env).stderr)
    assert "\n<not supported>," in support.run(*STAT, "-x,", *arguments, env=env).stderr

    alone = support.run(*STAT, "-e", "absent/event=1/", "echo", "ran", env=env, status=1)
    assert "cannot count absent/event=1/" in alone.stderr and not alone.stdout


def test_the_fields_are_perfs(faults):
    ours, perfs = (support.run(*tool, "-x;", "-r", 2, "-e", "page-faults,task-clock", faults, 3000)
                   .stderr.splitlines() for tool in (STAT, ("perf", "stat")))
    for mine, theirs in zip(ours, perfs, strict=True):
        mine, theirs = mine.split(";"), theirs.split(";")
        assert len(mine) == len(theirs)
        assert (mine[1], mine[5], mine[3][-1]) == (theirs[1], theirs[5], "%")
    assert float(ours[0].split(";")[0]) == pytest.approx(float(perfs[0].split(";")[0]), abs=30)


def test_the_fields_do_not_hide_the_notes():
    result = support.run(*STAT, "-x,", "-o-", "-e", "faults", "-r2", "false", status=1)
    assert len(result.stdout.splitlines()) == 1
    assert result.stderr.startswith("hprof: 2 of the runs failed")


def test_a_threads_name_stays_text(tmp_path):
    name = '=1,"\x1b[2J'
    shutil.copy("/bin/true", tmp_path / name)
    arguments = ("--per-thread", "-e", "faults", tmp_path / name)
    row, = csv.reader(support.run(*STAT, "-x,", *arguments).stderr.splitlines())
    assert row[0].startswith("'=1,\"\\x1b[2J-")
    assert "\x1b" not in support.run(*STAT, *arguments).stderr


@pytest.mark.skipif(PARANOIA != 2, reason="kernel.perf_event_paranoid is not 2")
def test_without_privilege(faults):
    user = {} if os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        hprof, copy = (shutil.copy(path, folder) for path in (HPROF, faults))
        counts = json.loads(support.run(hprof, "stat", "--json", "--per-thread", copy, 0, 2000,
                                        cwd=folder, **user).stderr)
        refusal = support.run(hprof, "stat", "-a", "true", cwd=folder, status=1, **user).stderr
    clock, switches, _, page_faults = counts["events"][:4]
    assert (clock["name"], page_faults["name"]) == ("task-clock", "page-faults:u")
    assert is_about(page_faults["value"], 2000)
    assert switches["value"] is None and "perf_event_paranoid=1" in switches["reason"]
    assert "perf_event_paranoid=0" in refusal


def test_the_command_keeps_its_streams_signals_and_status(tmp_path):
    script = "cat; grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; echo e >&2; exit 7"
    alone, counted = (support.run(*prefix, "sh", "-c", script, input="in\n", status=7)
                      for prefix in ((), (*STAT, "-o", tmp_path / "counts")))
    assert (counted.stdout, counted.stderr) == (alone.stdout, alone.stderr)
    assert "page-faults" in (tmp_path / "counts").read_text()
    support.run(*STAT, "sh", "-c", "kill -SEGV $$", status=128 + signal.SIGSEGV, cwd=tmp_path)
    support.run(*STAT, "no-such-command", status=127)
    assert "2 of the runs failed" in support.run(*STAT, "-r2", "false", status=1).stderr


def test_a_signal_reaches_the_command_and_ends_the_repeats():
    with subprocess.Popen([HPROF, "stat", "--json", "-r", "1000", "sh", "-c", "echo; exec cat"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as counter:
        counter.stdout.readline()
        counter.terminate()
        assert json.loads(counter.stderr.read())["runs"] == 1
        assert counter.wait() == 128 + signal.SIGTERM


def test_a_command_outlives_the_duration():
    result = support.run(*STAT, "-d", "10ms", "sh", "-c", "sleep 0.2; echo done; exit 3", status=3)
    assert result.stdout == "done\n" and "elapsed" in result.stderr


def test_earlier_output_is_kept(tmp_path):
    path = tmp_path / "counts"
    for flags in ((), (), ("--append",)):
        support.run(*STAT, "-x,", "-e", "faults", "-o", path, *flags, "true")
    assert [len(each.read_text().splitlines()) for each in sorted(tmp_path.iterdir())] == [2, 1]
    assert "No space" in support.run(*STAT, "-o", "/dev/full", "true", status=1).stderr
    assert not support.run(*STAT, "-o", tmp_path / "no/such", "echo", "ran", status=1).stdout


@pytest.mark.parametrize("arguments, advice", [
    ("", "nothing to count"), ("-e cylces true", "use cycles"), ("-e wall true", "elapsed"),
    ("-e , true", "needs the name"), ("-r 0 true", "whole number"), ("-d ./a.out", "--detailed"),
    ("-a -p 1", "one of them"), ("-a --per-thread", "hprof top"), ("-A true", "add -a"),
    ("-j -x, true", "one of them"), ("-r 2 -a", "runs that end"), ("-I 1 true", "milliseconds"),
    ("--source signal true", "auto, module or perf"), ("--nope", "--help"), ("-e", "a value"),
    ("-e software/config=2,name=x/,software/config=3,name=x/ true", "a name= of its own"),
])
def test_wrong_usage(arguments, advice):
    said = support.run("hprof", "stat", *arguments.split(), status=2).stderr
    assert advice in said and said.count("\n") == 1
