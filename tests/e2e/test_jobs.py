# SPDX-License-Identifier: GPL-2.0-only
"""The ranks of a job: their experiment directory, their rings, and reports over them."""

import concurrent.futures
import contextlib
import csv
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile

import pytest

import mpi_jobs
import support

NOBODY = 65534
FAULTS = ("--source", "perf", "-e", "page-faults", "-c", "1")
PAGES = (100, 400, 100, 200)


def place_in_job(rank, size, job="one"):
    return {"HPROF_RANK": str(rank), "HPROF_RANKS": str(size), "HPROF_JOB": job}


def record_rank(folder, rank, size, *arguments, job="one", **options):
    return support.run("hprof", "record", *(arguments or ("--", "true")), cwd=folder,
                       env=place_in_job(rank, size, job), **options)


def at_once(function, count):
    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, range(count)))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def whole(size):
    return sorted(["hprof.cfg", *(f"rank-{rank}.hprof" for rank in range(size))])


def tag_values(path, key):
    return [run["tags"][key] for run in support.info(path)["runs"]]


@pytest.mark.parametrize("mpi", mpi_jobs.MPIS, ids=str)
def test_each_launch_gets_a_directory_and_one_summary(mpi, tmp_path):
    mpi.require().run(3, "hprof", "record", "--", "true", cwd=tmp_path)
    (tmp_path / "hprof.data" / "rank-1.hprof").unlink()  # which the next job must not fill in
    said = mpi.run(3, "hprof", "record", "--", "true", cwd=tmp_path).stderr

    assert [name for name in names(tmp_path) if "hprof" in name] == ["hprof.data", "hprof.data.old"]
    assert names(tmp_path / "hprof.data") == whole(3)
    assert tag_values(tmp_path / "hprof.data", "hprof.rank") == ["0", "1", "2"]
    assert len({*tag_values(tmp_path / "hprof.data", "hprof.job"),
                *tag_values(tmp_path / "hprof.data.old", "hprof.job")}) == 2
    assert said.count("wrote") == 1
    assert f"3 ranks: {support.info(tmp_path / 'hprof.data')['samples']:,} sample" in said
    assert "the earlier one is now hprof.data.old" in said


@pytest.mark.parametrize("env, job", [
    ({"SLURM_STEP_ID": "0"}, "4 ranks, by Slurm"),
    ({"SLURM_STEP_ID": "0", "PMI_RANK": "0", "PMI_SIZE": "8"}, "8 ranks, by PMI"),
    ({"SLURM_STEP_ID": "0", "SLURM_PTY_PORT": "1"}, None),
    ({"SLURM_STEP_ID": "4294967290"}, None),
    ({"SLURM_STEP_ID": "0", "HPROF_RANKS": "1"}, None),
    ({}, None),
])
def test_only_the_tasks_of_a_slurm_step_are_ranks(env, job):
    slurm = {"SLURM_JOB_ID": "7", "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4"}
    plan = support.run("hprof", "record", "--dry-run", "--", "true", env={**slurm, **env}).stdout
    assert re.findall(r"^Job +(.*)", plan, re.M) == ([job] if job else [])


def test_jobs_that_start_together_keep_apart(tmp_path):
    (tmp_path / "hprof.data").write_text("earlier")
    results = at_once(lambda n: record_rank(tmp_path, n // 3, 7, job=str(n % 3)), 21)

    assert (tmp_path / "hprof.data.old.2").read_text() == "earlier"
    (tmp_path / "hprof.data.old.2").unlink()
    assert names(tmp_path) == ["hprof.data", "hprof.data.old", "hprof.data.old.3"]
    for folder in tmp_path.iterdir():
        assert names(folder) == whole(7) and len(set(tag_values(folder, "hprof.job"))) == 1
    assert sum("7 ranks:" in result.stderr for result in results) == 3


def test_a_rank_may_record_again_before_another_has_begun(tmp_path):
    for rank in (0, 1):
        for step in "abc":
            record_rank(tmp_path, rank, 2, "--tag", f"step={step}", "--", "true")
    for name, step in zip(("hprof.data.old.2", "hprof.data.old", "hprof.data"), "abc"):
        assert tag_values(tmp_path / name, "step") == [step, step]


def test_a_job_without_identity_joins_no_old_directory(tmp_path):
    record_rank(tmp_path, 0, 2, job="")
    os.utime(tmp_path / "hprof.data" / "hprof.cfg", (0, 0))
    for rank in (1, 0):
        record_rank(tmp_path, rank, 2, job="")
    assert names(tmp_path / "hprof.data") == whole(2)
    assert tag_values(tmp_path / "hprof.data.old", "hprof.rank") == ["0"]


@pytest.mark.parametrize("output, place", [
    ("empty", "empty"), ("empty//", "empty"), ("full", "full/hprof.data"), (".", "hprof.data"),
    ("link", "empty/hprof.data"),
])
def test_the_users_own_directories_stay_where_they_are(output, place, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("empty")
    (tmp_path / "full").mkdir()
    (tmp_path / "full" / "input").write_text("dear")
    at_once(lambda rank: record_rank(tmp_path, rank, 2, "-o", output, "--", "true"), 2)
    assert names(tmp_path / place) == whole(2)
    assert (tmp_path / "full" / "input").read_text() == "dear" and not list(tmp_path.glob("*.old"))


def test_a_directory_that_cannot_be_made_is_refused_at_once(tmp_path):
    said = record_rank(tmp_path, 1, 2, "-o", "no/such", "--", "touch", "ran", status=1).stderr
    assert "cannot create no/such: No such file" in said and not names(tmp_path)


def test_a_killed_rank_is_named(tmp_path):
    record_rank(tmp_path, 0, 2)
    said = record_rank(tmp_path, 1, 2, "--", "sh", "-c", "kill -KILL $$", status=137).stderr
    assert "rank 1 died of signal 9" in said and "2 ranks:" in said
    assert "rank 1 died of signal 9" in support.run("hprof", "report", cwd=tmp_path).stdout


def test_the_filter_is_kept_also_when_it_is_the_earlier_experiments(tmp_path):
    rules = "SCOREP_REGION_NAMES_BEGIN EXCLUDE small SCOREP_REGION_NAMES_END\n"
    (tmp_path / "rules").write_text(rules)
    for path in ("rules", "run/hprof.filter"):
        support.run("hprof", "record", "--filter", path, "-o", "run/", "--", "true", cwd=tmp_path)
        assert (tmp_path / "run" / "hprof.filter").read_text() == rules


@pytest.fixture(scope="module")
def uneven(perf_events, program, tmp_path_factory):
    """Each rank takes its PAGES of faults in first(), and only rank 2 takes 60 in second()."""
    folder = tmp_path_factory.mktemp("job")
    for rank, pages in enumerate(PAGES):
        orders = f"first {pages}\n" + "second 60\n" * (rank == 2)
        record_rank(folder, rank, len(PAGES), *FAULTS, "-g", "-m", "64M", "--",
                    program("touch_pages.c"), input=orders)
    return folder / "hprof.data"


def rows(path, *options):
    report = json.loads(support.run("hprof", "report", "--json", *options, path).stdout)
    return report["events"][0]["rows"]


def row_of(function, path, *options):
    row, = (row for row in rows(path, *options) if row["function"] == function)
    return row


def spread(least, mean, most, at):
    return {"min": least, "mean": pytest.approx(mean, abs=0.001), "max": most, "max_rank": at,
            "imbalance_percent": pytest.approx(100 * (1 - mean / most))}


def test_rows_have_their_spread_over_the_ranks(uneven):
    assert row_of("first", uneven)["self_by_rank"] == spread(100, 200, 400, 1)
    assert row_of("second", uneven)["self_by_rank"] == spread(0, 15, 60, 2)
    some = row_of("first", uneven, "--rank", "0,2-3")
    assert some["self_by_rank"] == spread(100, 400 / 3, 200, 3)
    main = row_of("main", uneven, "--focus", "^(first|second)$")
    assert main["total_by_rank"] == spread(100, 215, 400, 1)
    assert main["self_by_rank"]["max"] is None
    assert "self_by_rank" not in row_of("first", uneven, "--rank", "1")


def test_text_and_csv_have_the_same_spread(uneven):
    options = ("hprof", "report", uneven, "--sort", "function", "--focus", "^first$")
    text = support.run(*options).stdout
    assert "4 ranks, " in text.splitlines()[0]
    assert "Over 4 ranks: min 100, mean 200, max 400 (rank 1), imbalance 50.0%" in text
    assert re.search(r" 800 +100 +200 +400 +50\.0% +1 +first\n", text)
    row = next(csv.DictReader(support.run(*options, "--csv").stdout.splitlines()))
    assert [row[f"self_by_rank.{key}"] for key in ("min", "max", "max_rank")] == ["100", "400", "1"]


def test_ranks_are_a_key_also_after_a_merge(uneven, tmp_path):
    support.run("hprof", "merge", uneven, "-o", tmp_path / "merged")
    for path in (uneven, tmp_path / "merged"):
        by_rank = rows(path, "--sort", "rank", "--focus", "^first$")
        assert {row["rank"]: row["weight"] for row in by_rank} == dict(enumerate(PAGES))


def test_bad_choices_of_ranks(uneven, tmp_path):
    assert "no samples of rank 4-9" in support.run("hprof", "report", uneven, "--rank", "4-9",
                                                   status=1).stderr
    assert "no list of ranks" in support.run("hprof", "report", "--rank", "3-1", status=2).stderr
    support.run("hprof", "record", "--", "true", cwd=tmp_path)
    for option in (("--rank", "0"), ("--sort", "rank")):
        assert "has no ranks" in support.run("hprof", "report", *option, cwd=tmp_path,
                                             status=1).stderr


@pytest.mark.parametrize("reader", [
    "hprof report", "hprof info", "hprof explain", "hprof-annotate", "hprof diff run",
    "hprof export --format folded", "hprof merge -o out", "hprof archive -o out",
])
def test_every_reader_names_missing_ranks_and_nothing_else(reader, uneven, tmp_path):
    shutil.copytree(uneven, tmp_path / "run", ignore=shutil.ignore_patterns("rank-[023].*"))
    (tmp_path / "run" / "hprof.filter").write_text("# no recording\n")
    said = support.run(*reader.split(), "run", cwd=tmp_path).stderr
    assert "run has no file of ranks 0,2-3, so all figures are those of 1 of its 4" in said
    assert "hprof.cfg" not in said and "hprof.filter" not in said


@pytest.fixture
def cpus(perf_events):
    own = sorted(os.sched_getaffinity(0))
    if len(own) < 2:
        pytest.skip("this takes two CPUs")
    return own


def record_bound(folder, cpu, *command):
    """Rank 0 is bound to that CPU, and the rank that finishes last is another."""
    first = record_rank(folder, 0, 2, "--source", "perf", "-q", "--", *command,
                        preexec_fn=lambda: os.sched_setaffinity(0, [cpu]))
    return first.stdout, record_rank(folder, 1, 2, "--source", "perf", "-q", "--", "true").stderr


def test_a_rank_has_rings_on_its_own_cpus_only(cpus, tmp_path):
    rings, said = record_bound(tmp_path, cpus[0], "sh", "-c", "grep -c perf_event /proc/$PPID/maps")
    assert int(rings) == 2 and not said


def test_a_rank_that_leaves_its_cpus_is_not_lost_in_silence(cpus, tmp_path):
    busy = "import time\nwhile time.process_time() < 0.1: pass"
    _, said = record_bound(tmp_path, cpus[0], "taskset", "-c", cpus[1], sys.executable, "-c", busy)
    assert float(re.search(r"rank 0 ran for ([\d.]+) s on CPUs", said)[1]) >= 0.05
    assert "losses unknown" in said
    assert support.info(tmp_path / "hprof.data")["ledger"]["lost"]["other_cpu"] is None


def ring_bytes(maps):
    spans = re.findall(r"^(\w+)-(\w+) .*perf_event", maps, re.M)
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


@pytest.mark.parametrize("locked_kib", [pytest.param(64, marks=pytest.mark.slow), 1024])
def test_a_full_node_without_privilege(cpus, program, locked_kib):
    """All ranks hold their rings at once, and the last to start gets as much as the first."""
    size, pages = 64, 50
    if pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("kernel.perf_event_paranoid is not 2")
    user = {} if os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    with tempfile.TemporaryDirectory(prefix="hprof-test-") as name, contextlib.ExitStack() as stack:
        folder = pathlib.Path(name)
        folder.chmod(0o777)
        shutil.copy(support.BUILD / "bin" / "hprof", folder)
        shutil.copy(program("touch_pages.c"), folder)
        ranks = [stack.enter_context(subprocess.Popen(
            ["taskset", "-c", str(cpus[rank % len(cpus)]), "prlimit",
             f"--memlock={locked_kib << 10}", "./hprof", "record", *FAULTS, "--no-mpi", "--",
             "./touch_pages"],
            env={**os.environ, **place_in_job(rank, size), "XDG_CACHE_HOME": f"{folder}/cache"},
            cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            text=True, **user)) for rank in range(size)]
        assert [rank.stdout.readline() for rank in ranks] == ["ready\n"] * size
        sizes = {ring_bytes(pathlib.Path(f"/proc/{rank.pid}/maps").read_text()) for rank in ranks}
        said = "".join(rank.communicate(f"first {pages}\n")[1] for rank in ranks)

        assert len(sizes) == 1 and min(sizes) > (locked_kib << 10) / 2
        assert said.count("wrote") == 1 and "64 ranks: " in said
        assert row_of("first", folder / "hprof.data")["self_by_rank"] == spread(pages, pages,
                                                                                pages, 0)
