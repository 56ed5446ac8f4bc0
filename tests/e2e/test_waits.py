# SPDX-License-Identifier: GPL-2.0-only
"""hprof waits on real jobs with planted delays. tests/unit/test_waits.c has the simulated ones."""

import collections
import csv
import io
import json
import os
import pathlib
import shutil
import types

import pytest

import support
from mpi_jobs import MPICH, OPEN_MPI

LATE, RANKS = 1, 3
RECORD = ("hprof", "record", "-q", "-g", "-F", "2000", "-o", "job")
SOURCE = pathlib.Path(__file__).parent.parent / "programs/mpi/late.c"
ATTEMPTS = 4

# By the function of late.c: the pattern, the call that waits, and the ranks that do.
SCENES = {
    "late_sender": ("late_sender", "MPI_Recv", [0]),
    "late_sender_to_probe": ("late_sender", "MPI_Probe", [0]),
    "late_sender_to_waitall": ("late_sender", "MPI_Waitall", [2]),
    "late_receiver": ("late_receiver", "MPI_Ssend", [2]),
    "late_receiver_to_wait": ("late_receiver", "MPI_Wait", [0]),
    "barrier": ("barrier", "MPI_Barrier", [0]),
    "n_to_n": ("n_to_n", "MPI_Allreduce", [0, 2]),
    "n_to_n_to_wait": ("n_to_n", "MPI_Wait", [0, 2]),
    "late_broadcast": ("late_broadcast", "MPI_Bcast", [0, 2]),
    "early_reduce": ("early_reduce", "MPI_Reduce", [2]),
}


def waits(*words):
    return json.loads(support.run("hprof", "waits", "--json", *words).stdout)


def build(mpi, program):
    return mpi.require().build(program, "mpi/late.c", "-fno-optimize-sibling-calls")


def real_waits(output):
    """By scene and rank, as the program timed them."""
    times = collections.defaultdict(dict)
    for scene, rank, came, left in map(str.split, output.splitlines()):
        times[scene][int(rank)] = int(came), int(left)
    return {(scene, rank): min(times[scene][LATE][0], times[scene][rank][1]) - times[scene][rank][0]
            for scene, (_, _, ranks) in SCENES.items() for rank in ranks}


def site_of(report, scene):
    pattern, call, _ = SCENES[scene]
    return next((site for site in report["waits"] if site["pattern"] == pattern
                 and site["call"]["path"] == ["main", "play", scene, call]), None)


def misses(report, real):
    """The planted waits that are not found within 10%, or are blamed on something else."""
    for (scene, rank), ns in real.items():
        site = site_of(report, scene) or {"ranks": [], "causes": []}
        found = sum(one["ns"] for one in site["ranks"] if one["rank"] == rank)
        code = [(one["late_rank"], one["code"]["name"]) for one in site["causes"]
                if one["code"]["kind"] == "function"]
        if abs(found - ns) > ns / 10 or code[:1] != [(LATE, "dawdle")]:
            yield scene, rank, ns, found, code


def planted(tmp_path_factory, mpi, words, *options):
    """A rank that loses its CPU between the program's clock and hprof's spoils the comparison, so
    each wait has to be right in one of a few runs. A fault of the analysis spoils them all."""
    missed = None
    for _ in range(ATTEMPTS):
        directory = tmp_path_factory.mktemp("late")
        real = real_waits(mpi.launch(*words, cwd=directory).stdout)
        report = waits(directory / "job", *options)
        now = {miss[:2]: miss for miss in misses(report, real)}
        missed = now if missed is None else {key: now[key] for key in missed if key in now}
        if not missed:
            break
    return types.SimpleNamespace(path=directory / "job", report=report, missed=missed)


@pytest.fixture(scope="module")
def job(program, tmp_path_factory):
    return planted(tmp_path_factory, OPEN_MPI,
                   ("-n", RANKS, *RECORD, "--trace", "--", build(OPEN_MPI, program), *SCENES))


@pytest.mark.parametrize("scene", SCENES)
def test_planted_delay_comes_back(job, scene):
    assert [miss for miss in job.missed.values() if miss[0] == scene] == []


@pytest.mark.slow
def test_planted_delays_come_back_under_mpich(program, tmp_path_factory):
    words = "-n", RANKS, *RECORD, "--trace", "--", build(MPICH, program), *SCENES
    assert not planted(tmp_path_factory, MPICH, words).missed


def skewed(program, *prefix):
    """The late rank's clock is 1000 s ahead, and another's 3 s."""
    if support.run("unshare", "-T", "--monotonic", "1", "true", status=None).returncode:
        pytest.skip("time namespaces are not allowed here")
    rank = *prefix, *RECORD, "--trace", "--", build(OPEN_MPI, program), *SCENES
    return ("-n", 1, *rank, ":", "-n", 1, "unshare", "-T", "--monotonic", "1000", *rank,
            ":", "-n", 1, "unshare", "-T", "--monotonic", "3", *rank)


def test_planted_delays_come_back_by_measured_offsets(program, tmp_path_factory):
    found = planted(tmp_path_factory, OPEN_MPI, skewed(program))
    assert not found.missed
    assert found.report["clocks"]["measured_offset_ns"] == pytest.approx(1000e9, abs=1e9)


def test_planted_delays_come_back_by_estimated_offsets(program, tmp_path_factory):
    shim = program("mpi/unmeasured.c", "-shared", "-fPIC", f"-I{support.ROOT}/include")
    found = planted(tmp_path_factory, OPEN_MPI, skewed(program, "env", f"LD_PRELOAD={shim}"),
                    "--time-correct")
    assert not found.missed
    assert found.report["clocks"]["estimated_offset_ns"] == pytest.approx(1000e9, abs=1e9)
    assert found.report["clocks"]["violations_left"] == 0
    assert "add --time-correct" in support.run("hprof", "waits", found.path).stderr


def test_cause_and_critical_path_have_the_line(job):
    line = SOURCE.read_text().partition("the cause")[0].count("\n") + 1
    part = next(one for one in job.report["critical_path"] if one["code"]["kind"] == "function")
    assert (part["rank"], part["code"]["path"], part["code"]["line"]) == (
        LATE, ["main", "play", "dawdle"], line)
    assert 0 < part["imbalance_ns"] <= part["ns"] - part["ns"] // RANKS
    text = support.run("hprof", "waits", "--all", job.path).stdout
    assert f"dawdle (late.c:{line}) on rank {LATE}" in text
    assert f"of it for rank {LATE}." in text


def test_every_message_is_matched(job):
    assert [job.report[key] for key in ("messages", "unmatched_sends", "unmatched_receives",
                                        "warnings")] == [6, 0, 0, []]


@pytest.mark.parametrize("table, key", [("waits", "ranks"), ("causes", "causes")])
def test_csv_has_the_rows_of_the_json(job, table, key):
    text = support.run("hprof", "waits", "--csv", "--table", table, job.path).stdout
    rows = csv.DictReader(io.StringIO(text))
    assert [(row["pattern"], row["call.name"], int(row["ns"])) for row in rows] == [
        (site["pattern"], site["call"]["name"], one["ns"])
        for site in job.report["waits"] for one in site[key]]


def test_launcher_and_merged_file_give_the_same(job, tmp_path):
    support.run("hprof", "merge", job.path, "-o", tmp_path / "merged")
    assert waits(tmp_path / "merged") == job.report | {"path": str(tmp_path / "merged")}
    for path in job.path, tmp_path / "merged":
        shared = OPEN_MPI.run(2, "hprof", "waits", "--json", path, cwd=tmp_path).stdout
        assert json.loads(shared) == job.report | {"path": str(path)}


def test_launcher_says_an_error_once(tmp_path):
    result = OPEN_MPI.require().run(2, "hprof", "waits", "absent", cwd=tmp_path, status=None)
    assert result.returncode and result.stderr.count("cannot open absent") == 1


@pytest.mark.parametrize("name", ["ping-pong", "ping-pong-papi"])
def test_score_p_trace_is_analysed(name):
    trace = pathlib.Path(os.environ.get("HPROF_SAMPLES", "/nonexistent"), "otf2", name)
    if not trace.exists():
        pytest.skip("HPROF_SAMPLES is not set")
    report = waits(trace)
    assert (report["messages"], report["unmatched_sends"], report["warnings"]) == (16, 0, [])
    assert report["waits"][0]["call"]["path"] == ["main", "MPI_Send"]


def test_missing_rank_is_named(job, tmp_path):
    shutil.copytree(job.path, tmp_path / "job")
    (tmp_path / "job/rank-2.hprof").unlink()
    report = waits(tmp_path / "job")
    assert any("rank 2 of 3 has no recording" in text for text in report["warnings"])
    before, after = (one["ranks"][0]["waited_ns"]["late_sender"] for one in (job.report, report))
    assert after == before > 0


def test_second_file_of_a_rank_is_left_out(job, tmp_path):
    report = waits(job.path, shutil.copy(job.path / "rank-1.hprof", tmp_path))
    assert [text for text in report["warnings"] if "left out: rank 1" in text]
    assert report["waits"] == job.report["waits"]


def test_killed_rank_is_named(program, tmp_path):
    OPEN_MPI.run(RANKS, *RECORD, "--trace", "--", build(OPEN_MPI, program), "late_sender", "killed",
                 cwd=tmp_path, status=None)
    result = support.run("hprof", "waits", tmp_path / "job/rank-1.hprof")
    assert "rank 1 of 3 has no MPI_Finalize" in result.stderr
    assert "dawdle" in result.stdout


def test_explain_puts_the_efficiency_into_words(job):
    findings = json.loads(support.run("hprof", "explain", "--json", job.path).stdout)["findings"]
    finding = next(one for one in findings if one["key"] == "parallel_efficiency")
    lost = 1 - job.report["efficiency"]["parallel"]
    assert finding["value"] == pytest.approx(100 * lost, abs=0.1)
    assert "The longest waiting is in MPI_" in finding["evidence"]


def test_sums_give_efficiencies_and_say_how_to_get_more(job, program, tmp_path):
    OPEN_MPI.run(RANKS, *RECORD, "--", build(OPEN_MPI, program), "n_to_n", "n_to_n", cwd=tmp_path)
    report = waits(tmp_path / "job", "--reference", job.path)
    useful = [rank["useful_ns"] for rank in report["ranks"]]
    efficiency = report["efficiency"]
    assert efficiency["from_sums"] and efficiency["serialisation"] is None and not report["waits"]
    assert efficiency["load_balance"] == pytest.approx(sum(useful) / RANKS / max(useful), rel=1e-3)
    assert efficiency["computation_scaling"] == pytest.approx(
        sum(rank["useful_ns"] for rank in job.report["ranks"]) / sum(useful), rel=1e-3)
    assert all(rank["mpi_ns"] for rank in report["ranks"])
    assert "--trace" in support.run("hprof", "waits", tmp_path / "job").stdout
    refusal = support.run("hprof", "waits", "--csv", tmp_path / "job", status=1).stderr
    assert "no timed events" in refusal


def test_profile_without_ranks_is_refused(tmp_path):
    (tmp_path / "stacks").write_text("main;work 3\n")
    assert "has no MPI ranks" in support.run("hprof", "waits", tmp_path / "stacks", status=1).stderr


@pytest.mark.parametrize("words", [("--table", "ranks"), ("--csv", "--table", "x"), ("--pid", "1")])
def test_wrong_usage(words):
    assert "see hprof waits --help" in support.run("hprof", "waits", *words, status=2).stderr


def test_a_job_that_is_named_twice_counts_once(job):
    twice = waits(job.path, job.path)
    assert twice["waits"] == job.report["waits"] and twice["messages"] == job.report["messages"]
    assert len(twice["warnings"]) == RANKS and "counts once" in twice["warnings"][0]
