# SPDX-License-Identifier: GPL-2.0-only
"""OTF2 in and out, Chrome's traces, and ranks and waits in CUBE4."""

import collections
import json
import random
import resource
import shutil

import pytest

import cube_files
import support
from imagined_jobs import imagine
from mpi_jobs import OPEN_MPI
from second_reader import ENTER, SEND, Recording

RANKS, STEPS, STEP = 3, 4, 'step "<&>\\'
SEND_DONE, RECEIVE_POSTED, RECEIVE, CANCELLED = range(4, 8)
NEIGHBOR = 20


@pytest.fixture
def job(tmp_path):
    return imagine(tmp_path / "job", RANKS, STEPS)


def record(program, tmp_path_factory, source, *arguments):
    app, place = OPEN_MPI.require().build(program, source), tmp_path_factory.mktemp("traces")
    OPEN_MPI.run(3, "hprof", "record", "-q", "-g", "-F", "500", "--trace", "--", app, *arguments,
                 cwd=place)
    return place / "hprof.data"


def to_otf2(source, out):
    if not shutil.which("otf2-print"):
        pytest.skip("otf2-print is not installed; run scripts/setup test")
    support.run("hprof", "export", "--format", "otf2", "-o", out, source)
    printed = support.run("otf2-print", "-A", "-Werror", out / "traces.otf2")
    assert not printed.stderr and "INVALID" not in printed.stdout
    return out


@pytest.fixture
def archive(job, tmp_path):
    return to_otf2(job, tmp_path / "run.otf2")


def refusal(*arguments, status=1, **options):
    return support.run("hprof", *arguments, status=status, **options).stderr


def essence(recording, events):
    """What OTF2 keeps: communicators go by their members, and a request's start and end by it."""
    members = {fact[1]: fact[3] for fact in recording.facts if fact[0] == "communicator"}
    for event in events:
        what = event.what
        if event.kind in (SEND_DONE, RECEIVE_POSTED, CANCELLED):
            what = what.request
        elif event.kind >= SEND:
            what = what._replace(communicator=members[what.communicator],
                                 operation=what.operation % NEIGHBOR)
        yield event.kind, what, event.iteration, event.is_cut


def test_every_call_of_a_real_job_comes_back(program, tmp_path_factory, tmp_path):
    job = record(program, tmp_path_factory, "mpi/calls.c", ".")
    support.run("hprof", "import", to_otf2(job, tmp_path / "out"), "-o", tmp_path / "back")
    back = Recording(tmp_path / "back")
    threads = collections.defaultdict(list)
    for event in back.trace:
        threads[event.tid].append(event)
    expected = []
    for rank in range(3):
        own = Recording(job / f"rank-{rank}.hprof")
        for tid in {event.tid for event in own.trace}:
            expected.append(list(essence(own, (one for one in own.trace if one.tid == tid))))
    found = [list(essence(back, events)) for events in threads.values()]
    assert sorted(found, key=repr) == sorted(expected, key=repr)
    assert len({event.kind for event in back.trace}) == 9 and not back.notes


def test_an_archive_has_time_visits_and_messages_by_path_and_rank(archive):
    for path in archive, archive / "traces.otf2":
        assert support.info(path)["totals"] == {
            "time": pytest.approx(RANKS * (STEPS * 1e-3 - 5e-4)), "visits": RANKS * STEPS * 2,
            "events": RANKS * STEPS * 6, "sends": RANKS * STEPS, "receives": RANKS * STEPS,
            "bytes_sent": RANKS * STEPS * 8, "bytes_received": RANKS * STEPS * 8}
    assert support.info(archive)["runs"][0]["file_size"] == sum(
        path.stat().st_size for path in archive.rglob("*") if path.is_file())
    assert support.folded(archive, "-e", "time", "--rank", "1") == {
        ("MPI Rank 1", STEP): STEPS * 200_000,
        ("MPI Rank 1", STEP, "MPI_Sendrecv"): STEPS * 300_000,
        ("MPI Rank 1", "[outside regions]"): (STEPS - 1) * 500_000}


def test_skewed_clocks_are_aligned_and_iterations_kept(archive, tmp_path):
    support.run("hprof", "import", archive, "-o", tmp_path / "back")
    trace = Recording(tmp_path / "back").trace
    assert collections.Counter(
        (event.time - trace[0].time, event.iteration) for event in trace
        if (event.kind, event.what) == (ENTER, STEP)
    ) == {(step * 1_000_000, step): RANKS for step in range(STEPS)}


def test_a_trace_of_many_chunks(tmp_path):
    archive = to_otf2(imagine(tmp_path / "job", 1, 20_000), tmp_path / "out")
    assert (archive / "traces/0.evt").stat().st_size > 2**20
    assert support.info(archive)["totals"]["events"] == 120_000


@pytest.mark.parametrize("steps", [100, 10_000, 100_000])
def test_a_full_disk_leaves_nothing_behind(tmp_path, archive, steps):
    job = imagine(tmp_path / "long" / "job", 1, steps)
    said = refusal("export", "-o", job.parent / "x.otf2", job,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert "cannot write" in said and "too large" in said
    assert list(job.parent.iterdir()) == [job]


def test_a_rank_without_a_file_is_an_empty_location(job, tmp_path):
    (job / "rank-1.hprof").unlink()
    assert support.info(to_otf2(job, tmp_path / "out"))["totals"]["sends"] == 2 * STEPS


def test_an_earlier_archive_moves_aside_and_no_other_directory_does(job, archive, tmp_path):
    assert "run.otf2.old" in support.run("hprof", "export", "-o", archive, job).stderr
    assert "other things" in refusal("export", "--format", "otf2", "-o", job, job)
    assert {path.name for path in tmp_path.iterdir()} == {"job", "run.otf2", "run.otf2.old"}


@pytest.mark.parametrize("name", ["traces.def", "traces/1.evt", "traces/1.def"])
def test_a_file_that_is_cut_short_is_named(archive, name):
    (archive / name).write_bytes((archive / name).read_bytes()[:-5])
    assert f"{archive / name} is cut short at offset" in refusal("info", archive)


@pytest.mark.parametrize("name", ["traces.def", "traces/1.evt"])
def test_a_missing_file_is_named(archive, name):
    (archive / name).unlink()
    assert f"{archive / name} is missing" in refusal("report", archive)


def test_an_anchor_alone_says_what_it_needs(archive):
    with open(archive / "traces.otf2") as anchor:
        assert "only the anchor" in refusal("info", "-", stdin=anchor)


def test_damage_is_survived_or_refused_in_one_line(archive):
    dice, refused = random.Random(6), 0
    for name in ["traces.otf2", "traces.def", "traces/0.evt"] * 15:
        whole = (archive / name).read_bytes()
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[dice.randrange(7, min(len(whole) - 2, 48 if "otf2" in name else 9999))] = \
                dice.randrange(256)
        (archive / name).write_bytes(damaged)
        result = support.run("hprof", "info", archive, status=None)
        assert result.returncode in (0, 1)
        if result.returncode:
            assert result.stderr.count("\n") == 1 and str(archive) in result.stderr
            refused += 1
        (archive / name).write_bytes(whole)
    assert refused > 10


def chrome(*arguments):
    return json.loads(support.run("hprof", "export", "--format", "perfetto", *arguments).stdout)[
        "traceEvents"]


def test_chrome_has_slices_by_rank_and_a_flow_for_each_message(job):
    events = chrome(job)
    ranks = {one["pid"]: int(one["args"]["name"].split()[1][:-1]) for one in events
             if one.get("name") == "process_name"}
    assert sorted(ranks.values()) == list(range(RANKS))
    for pid, rank in ranks.items():
        assert [(one["ph"], one["ts"], one.get("name"), one.get("args")) for one in events
                if one["pid"] == pid and one["ph"] != "M"][6:12] == [
            ("B", 1000, STEP, {"iteration": 1}), ("B", 1100, "MPI_Sendrecv", None),
            ("s", 1200, "message", None), ("f", 1300, "message", None),
            ("E", 1400, None, {"bytes_sent": 8, "bytes_received": 8}), ("E", 1500, None, None)]
    starts, ends = ({one["id"]: (ranks[one["pid"]], one["ts"]) for one in events
                     if one["ph"] == phase} for phase in "sf")
    assert len(starts) == RANKS * STEPS
    assert ends == {key: ((rank + 1) % RANKS, ts + 100) for key, (rank, ts) in starts.items()}


def test_chrome_takes_a_choice_of_ranks(job):
    assert [one["args"]["name"] for one in chrome("--rank", "2", job)
            if one.get("name") == "process_name"] == ["rank 2: solver (100 on node0)"]


def test_what_no_trace_can_hold_is_refused(job, tmp_path):
    assert "--trace" in refusal("export", "--format", "chrome", imagine(tmp_path / "sums", 2, 0))
    assert "pipe" in refusal("export", "--format", "chrome", "-", status=2, input="")
    assert "among samples" in refusal("export", "--format", "chrome", "--loops", job, status=2)
    assert "-o" in refusal("export", "--format", "otf2", job, status=2)
    assert "all threads" in refusal("export", "-o", tmp_path / "x.otf2", "--rank", "1", job)
    shutil.copy(job / "rank-0.hprof", job / "again.hprof")
    assert "rank 0 more than once" in refusal("export", "--format", "chrome", job)


def test_cube_has_ranks_and_the_waits_that_hprof_waits_finds(program, tmp_path_factory):
    job = record(program, tmp_path_factory, "mpi/late.c", "late_sender", "barrier")
    anchor, metrics = cube_files.read(
        support.run("hprof", "export", "--format", "cube", job, text=False).stdout)
    groups = list(anchor.iter("locationgroup"))
    assert [(one.findtext("name"), one.findtext("rank")) for one in groups] == [
        (f"MPI Rank {rank}", str(rank)) for rank in range(3)]
    waits = json.loads(support.run("hprof", "waits", "--json", job).stdout)
    for pattern in "late_sender", "barrier":
        assert all(path[-1].removeprefix("P").startswith("MPI_") for path in metrics[pattern])
        for group, rank in zip(groups, waits["ranks"], strict=True):
            seconds = sum(row[int(location.get("Id"))] for row in metrics[pattern].values()
                          for location in group.iter("location"))
            assert seconds * 1e9 == pytest.approx(rank["waited_ns"][pattern], abs=1)
    assert metrics["delay"] and metrics["critical_path"]
