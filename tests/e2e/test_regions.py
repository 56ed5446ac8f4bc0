# SPDX-License-Identifier: GPL-2.0-only
"""What regions leave in a recording, as the second reader finds it. Views have their own tests."""

import collections
import os
import signal

import pytest

import region_programs
import support
from region_programs import FAULTS, LINK
from second_reader import ENTER, GAP, LEAVE, SEND, Message, Recording

HPROF = support.BUILD / "bin/hprof"
LIBRARY = support.BUILD / "lib/libhprof.so"


@pytest.fixture(scope="module")
def phases(program):
    return region_programs.phases(program)


@pytest.fixture(autouse=True)
def few_clock_samples(monkeypatch):
    """Too few for the note that they fall short of the clock, which a busy machine may earn."""
    monkeypatch.setenv("HPROF_FREQ", "10")


@pytest.fixture
def record(tmp_path):
    def run(*words, **options):
        result = support.run("hprof", "record", "-q", "-o", tmp_path / "run.data", *words,
                             **options)
        recording = Recording(tmp_path / "run.data")
        recording.result = result
        return recording

    return run


def total(recording, field):
    sums = collections.Counter()
    for one in recording.sums:
        sums["/".join(one.path)] += getattr(one, field)
    return {path: value for path, value in sums.items() if value}


def samples(recording):
    return collections.Counter(map("/".join, recording.sample_paths))


def times_in_trace(recording):
    """Also checks that each thread's events are in order, nested and balanced."""
    stacks, latest, times = collections.defaultdict(list), {}, collections.Counter()
    for event in recording.trace:
        assert event.time >= latest.get(event.tid, 0)
        latest[event.tid], stack = event.time, stacks[event.tid]
        if event.kind == ENTER:
            stack.append(event)
        elif event.kind == LEAVE:
            assert stack[-1].what == event.what
            path = "/".join(entered.what for entered in stack)
            times[path] += event.time - stack.pop().time
    assert not any(stacks.values())
    return dict(+times)


def test_sums_agree_with_the_trace_and_the_program(phases, record):
    run = record("--trace", "--", phases, "phases")
    assert not run.result.stderr
    assert total(run, "visits") == {"setup": 1, "worker": 2, "event": 10, "event/fit": 30}
    assert total(run, "time") == times_in_trace(run)
    assert total(run, "laps") == {"setup": 1, "worker": 2, "event": 10, "event/fit": 10}

    edges = [event for event in run.trace if event.what == "event"]
    laps = {enter.iteration: leave.time - enter.time
            for enter, leave in zip(edges[::2], edges[1::2])}
    assert list(laps) == list(range(100, 110)) and laps[107] >= 50_000_000
    parts = [one for one in run.sums if one.path == ("event",) and one.laps]
    assert max((one.most, one.slowest) for one in parts) == max(zip(laps.values(), laps))
    assert min(one.least for one in parts) == min(laps.values())
    assert sum(one.squares + one.total**2 / one.laps for one in parts) == pytest.approx(
        sum(lap**2 for lap in laps.values()))
    [fit] = [region for region in run.regions.values() if region.name == "fit"]
    assert fit.file.endswith("phases.c") and fit.line


def test_counters_and_samples_are_those_of_their_region(phases, record, perf_events):
    run = record(*FAULTS, "--region-counters", "page-faults:u", "--", phases, "phases")
    assert not run.trace
    counted = sum(one.counters["page-faults:u"] for one in run.sums if one.path == ("event", "fit"))
    assert 60 <= counted <= 64 and 60 <= samples(run)["event/fit"] <= 64
    assert 40 <= samples(run)["event"] <= 46 and 50 <= samples(run)["worker"] <= 60


def test_unbalanced_regions_are_named_and_closed(phases, record):
    run = record("--trace", "--", phases, "unbalanced")
    for words in ("'stray', which is not open", "'outer' while 'inner' is open",
                  "never ends the region 'endless'"):
        assert words in run.result.stderr and any(words in note for note in run.notes)
    assert total(run, "visits") == {"outer": 1, "outer/inner": 1, "endless": 1}
    assert total(run, "time") == times_in_trace(run)


@pytest.mark.parametrize("source", ["auto", "signal"])
def test_a_killed_process_keeps_what_it_did(phases, record, source):
    run = record("--source", source, "--trace", "--", phases, "killed", 1000, status=137)
    assert "was killed, aborted or called _exit() inside 'doomed'" in run.result.stderr
    assert total(run, "visits") == {"doomed": 1, "doomed/all": 1, "doomed/all/visit": 1000}
    assert total(run, "time") == times_in_trace(run) and run.trace[-1].is_cut


def test_forks_go_on_in_their_parents_region(phases, record, perf_events):
    run = record(*FAULTS, "--", phases, "forks")
    assert not run.result.stderr
    assert total(run, "visits") == {"parent": 1, "parent/child": 1}
    assert samples(run)["parent/child"] >= 20 and samples(run)["parent"] >= 20


@pytest.mark.parametrize("source", ["auto", "signal"])
@pytest.mark.parametrize("words, visits", [
    (["execs"], {"before": 1, "all": 1, "all/visit": 5}),
    (["threads", 200], {"worker": 200}),
], ids=["execs", "threads"])
def test_visits_outlive_their_program_and_thread(phases, record, source, words, visits):
    run = record("--source", source, "--", phases, *words)
    assert total(run, "visits") == visits and not run.notes[source == "signal":]
    assert len({one.tid for one in run.sums}) == visits.get("worker", 1)


@pytest.mark.parametrize("start", [(), ("--paused",)])
def test_a_pause_leaves_out_samples_and_visits(phases, record, perf_events, start):
    run = record(*FAULTS, *start, "--trace", "--", phases, "pauses")
    assert run.result.stdout == "0101"
    assert total(run, "visits") == {"all": 1, "all/seen": 2}
    assert total(run, "time") == times_in_trace(run)
    assert samples(run)["all/seen"] >= 20 and "all/unseen" not in samples(run)


def test_a_pause_that_nothing_ends_is_told_of(record):
    assert "nothing ended --paused" in record("--paused", "--", "true").result.stderr


def test_a_recorder_that_comes_late_finds_the_open_regions(phases, record, perf_events):
    with support.started(phases, "late", 7) as job:
        assert job.stdout.readline() == "inside\n"
        run = record(*FAULTS, "-p", job.pid)
    assert total(run, "visits")["outer/inner/all/visit"] == 7
    assert samples(run)["outer/inner"] >= 10


def test_a_small_ring_makes_a_command_wait_and_loses_nothing(phases, record):
    run = record("--trace-buffer", "128K", "--", phases, "visits", 500_000)
    lost = [note for note in run.notes if "were lost" in note]
    assert total(run, "visits")["all/visit"] == 500_000 or lost, "a stall of 2 s must be told"


def test_what_a_full_ring_drops_is_counted(phases, tmp_path, perf_events):
    count, path = 40_000, tmp_path / "run.data"
    with support.started(HPROF, "record", "--trace", "--trace-buffer", "128K", "-o", path, "--",
                         phases, "flood", count) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGSTOP)
        recorder.stdin.write("\n")
        assert recorder.stdout.readline() == "flooded\n"
        recorder.send_signal(signal.SIGCONT)
        said = recorder.communicate("\n")[1]
    run = Recording(path)
    [note] = [note for note in run.notes if "events of regions were lost" in note]
    lost = int(note.split()[0].replace(",", ""))
    assert note in said and lost > 10_000
    assert sum(event.what for event in run.trace if event.kind == GAP) <= lost
    assert sum(not event.is_cut for event in run.trace if event.kind != GAP) + lost == 4 * count + 6
    assert total(run, "time") == times_in_trace(run)


def test_a_thread_that_ends_while_it_drops_events_is_not_blamed(phases, tmp_path, perf_events):
    path = tmp_path / "run.data"
    with support.started(phases, "flood", 200_000) as job, support.started(
            HPROF, "record", "-o", path, "-p", job.pid) as recorder:
        assert job.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGSTOP)
        job.communicate("\n\n")
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0
    [note] = [note for note in Recording(path).notes if "region" in note]
    assert "events of regions were lost" in note


def test_a_command_outlives_its_recorder(phases, tmp_path):
    with support.started(HPROF, "record", "-o", tmp_path / "run.data", "--",
                         phases, "flood", 500_000) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.kill()
        recorder.wait()
        recorder.stdin.write("\n\n")
        assert recorder.stdout.read() == "flooded\n"


def test_a_recorder_out_of_earshot_is_not_taken_for_dead(phases, record, perf_events):
    if support.run("unshare", "--net", "true", status=None).returncode:
        pytest.skip("network namespaces are not allowed here")
    run = record("--trace-buffer", "128K", "--", "unshare", "--net", phases, "flood", 20_000,
                 input="")
    lost = [note for note in run.notes if "were lost" in note]
    assert total(run, "visits")["flood/all/visit"] == 40_000 or lost, "a stall of 2 s must be told"


def test_files_of_a_rotation_add_up(phases, tmp_path):
    with support.started(HPROF, "record", "--trace", "--control", tmp_path / "control", "-o",
                         tmp_path / "run", "--", phases, "flood", 100) as recorder:
        for line in ("ready\n", "flooded\n"):
            assert recorder.stdout.readline() == line
            support.run("hprof", "control", "--wait", "60", tmp_path / "control", "snapshot")
            recorder.stdin.write("\n")
        assert recorder.wait() == 0
    parts = [Recording(tmp_path / name) for name in ("run.1", "run.2", "run")]
    visits = {"flood/all": 1, "flood/all/visit": 100}
    assert [total(part, "visits") for part in parts] == [{"flood": 1}, visits, visits]
    for part in parts:
        assert total(part, "time") == times_in_trace(part) and not part.notes


def test_messages_survive_a_merge(phases, record, tmp_path):
    run = record("--trace", "--", phases, "emits")
    support.run("hprof", "merge", "-o", tmp_path / "merged", tmp_path / "run.data")
    merged = Recording(tmp_path / "merged")
    assert (merged.trace, merged.sums, merged.traffic) == (run.trace, run.sums, run.traffic)
    assert merged.facts == [("rank", 2, 8, 99), ("offset", 5, -7, 9),
                            ("communicator", 77, b"some", [0, 2, 4, 7])]
    assert [event.what for event in run.trace if event.kind == SEND] == [
        Message(77, 7, -i, 1000, 0, 0, i) for i in range(3)]
    assert [sum(column) for column in zip(*run.traffic)][2:] == [3, 3000, 0, 0]
    assert total(run, "visits") == {"start": 1, "start/phase": 1, "phase/MPI_Send": 3}
    assert total(run, "time") == times_in_trace(run) and not run.notes
    assert all(event.call_site for event in run.trace if event[2:4] == (ENTER, "MPI_Send"))


def test_a_program_may_reuse_the_librarys_descriptors(phases, record, perf_events):
    run = record("--region-counters", "page-faults:u", "--", phases, "closes")
    assert total(run, "visits")["all"] == 2 and "counters of some regions" in run.result.stderr


def test_a_limit_on_files_costs_only_the_regions(phases, record):
    run = record("--", "sh", "-c", f"ulimit -f 1000; exec {phases} phases")
    assert "File too large; raise ulimit -f" in run.result.stderr and not run.sums


def test_marks_cover_a_scripts_commands(phases, record, perf_events):
    run = record(*FAULTS, "--trace", "--", "sh", "-c", f"""
        hprof mark begin job
        for i in 1 2; do hprof mark -i $i step -- {phases} visits 3; done
        hprof mark end job
        hprof mark end 'no such'
        hprof mark failing -- sh -c 'exit 3'""", status=3)
    assert total(run, "visits") == {"job": 1, "job/step": 2, "job/step/all": 2,
                                    "job/step/all/visit": 6, "failing": 1}
    assert total(run, "laps")["job/step"] == 2 and samples(run)["job/step"] > 40
    assert len(run.notes) == 1 and "'no such', which is not open" in run.notes[0]


def test_a_shell_may_exec_its_last_mark(record):
    run = record("--", "sh", "-c", """
        hprof mark begin job
        (hprof mark begin part; exec hprof mark end part)
        exec hprof mark end job""")
    assert total(run, "visits") == {"job": 1, "job/part": 1}
    assert not any("region" in note for note in run.notes)


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes two users")
def test_a_user_cannot_mark_the_shell_of_another(record, perf_events):
    run = record("--", "sh", "-c", """
        setpriv --reuid=65534 ./hprof mark begin foreign
        setpriv --reuid=65534 sh -c './hprof mark begin own; ./hprof mark end own; true'
        true""", cwd=HPROF.parent)
    assert total(run, "visits") == {"own": 1}
    assert "a mark of user 65534 is ignored" in run.result.stderr


def test_marks_do_nothing_without_a_recorder():
    assert not support.run("hprof", "mark", "begin", "x").stderr
    assert support.run("hprof", "mark", "x", "--", "echo", "-i").stdout == "-i\n"
    for words in ([], ["begin"], ["x"], ["begin", ""], ["x", "--"], ["-i", "z", "begin", "x"]):
        assert support.run("hprof", "mark", *words, status=2).stderr.count("\n") == 1


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_guards_and_scorep_macros(program, record, compiler):
    job = program("regions/guards.cc", "-Wall", "-Wextra", "-Werror", "-DSCOREP_USER_ENABLE", "-O0",
                  *LINK, compiler=compiler)
    run = record("--", job)
    assert not run.notes and total(run, "visits") == {
        "main": 1, "main/loop": 1, "main/loop/void step(int)": 3, "main/loop/step": 3,
        "main/loop/step/odd0": 2, "main/loop/step/odd1": 1, "main/loop/caught": 1, "main/global": 1}


def test_disabled_regions_need_no_library(program):
    job = program("regions/guards.cc", "-Wall", "-Werror", "-DHPROF_DISABLE", "-O0")
    assert "hprof_" not in support.run("nm", job).stdout
    support.run(job)


def test_fortran(program, record):
    job = program("regions/steps.f90", "-cpp", "-DSCOREP_USER_ENABLE",
                  f"-I{support.BUILD}/include", *LINK)
    run = record("--trace", "--", job)
    assert total(run, "visits") == {"main": 1, "main/loop": 1, "main/loop/step": 4}
    assert [event.iteration for event in run.trace if event.iteration] == [1, 2, 3, 5_000_000_000]
    assert run.result.stdout.split() == ["F"]


def test_the_library_exports_only_its_api_and_needs_only_libc():
    exported = support.run("nm", "-D", "--defined-only", "-j", LIBRARY).stdout.split()
    assert "hprof_region_begin" in exported and all(name.startswith("hprof_") for name in exported)
    dynamic = support.run("readelf", "-d", LIBRARY, env={"LC_ALL": "C"}).stdout
    needed = [line.split()[-1] for line in dynamic.splitlines() if "NEEDED" in line]
    assert needed == ["[libc.so.6]"]
