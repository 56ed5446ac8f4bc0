# SPDX-License-Identifier: GPL-2.0-only
"""A warehouse's raw files: how they expire, and what kills and races leave of them."""

import concurrent.futures
import contextlib
import itertools
import os
import shutil
import signal
import subprocess

import pytest

import databases
import support
from databases import add_folded, raw_files, raw_path

DAY = 86400


def with_raw(database):
    return [run["id"] for run in database.json("list")["runs"] if run["raw"]]


def add_runs(database, folder, count, *options):
    paths = [folder / f"{weight}.folded" for weight in range(100, 100 + count)]
    for path in paths:
        path.write_text(f"p;f {path.stem}\n")  # of 8 bytes
    database.hprof("add", "--untrusted", "--workload", "w", *options, *paths)


@pytest.fixture
def interrupted(program):
    """The environment in which a command is killed or stopped: see interrupt_at.c."""
    library = str(program("interrupt_at.c", "-shared", "-fPIC", "-ldl"))
    return lambda **settings: {"LD_PRELOAD": library, **{k: str(v) for k, v in settings.items()}}


@contextlib.contextmanager
def started(database, *words, env=None):
    with subprocess.Popen([support.BUILD / "bin" / "hprof", "warehouse", *map(str, words), "--db",
                           database.location], env={**os.environ, **(env or {})},
                          stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def test_files_expire_by_age_unless_pinned_and_summaries_stay(database, tmp_path):
    add_runs(database, tmp_path, 4)
    database.query(f"UPDATE runs SET raw_time = raw_time - {91 * DAY} WHERE id < 3")
    database.query(f"UPDATE runs SET raw_time = raw_time - {89 * DAY} WHERE id = 3")
    assert database.json("pin", 1) == {"pinned": [1]}
    foreseen = database.json("prune", "--dry-run")
    assert len(raw_files(database)) == len(with_raw(database)) == 4
    assert database.json("prune") == {**foreseen, "is_dry_run": False}
    assert (foreseen["expired"], foreseen["removed_bytes"], foreseen["kept_files"]) == ([2], 8, 3)
    assert with_raw(database) == [1, 3, 4] and len(raw_files(database)) == 3
    assert database.json("show", 2)["functions"][0]["weight"] == 101
    assert "only its summary" in database.hprof("show", "--raw-path", 2, status=1).stderr
    assert "add its file again" in database.hprof("pin", 2, status=1).stderr

    add_runs(database, tmp_path, 2)
    assert with_raw(database) == [1, 2, 3, 4] and database.json("prune")["expired"] == []
    assert database.json("prune", "--max-age", 0, "--max-age", "none")["expired"] == []
    assert "expire at once" in database.hprof("prune", "--max-age", 0).stdout
    assert raw_files(database) == [raw_path(database, 1)]


def test_files_expire_by_number_and_size_and_the_policy_is_saved(database, tmp_path):
    add_runs(database, tmp_path, 5)
    add_folded(database, tmp_path, {"p;g": 100}, "--workload", "rare", "--untrusted")
    database.hprof("pin", 5)
    assert database.json("prune", "--max-runs", 3, "--save")["expired"] == [1]
    assert database.json("prune", "--max-size", "23B")["expired"] == [2, 3]
    database.query("UPDATE runs SET raw_time = 1 WHERE raw IS NOT NULL")
    assert database.json("prune")["policy"] == {"max_age_s": None, "max_runs": 3, "max_bytes": None}
    assert with_raw(database) == [4, 5, 6]


def test_a_shared_file_stays_while_any_run_has_it(database, tmp_path):
    add_runs(database, tmp_path, 1, "--commit", "a")
    add_runs(database, tmp_path, 1, "--commit", "b")
    assert database.json("prune", "--max-runs", 1)["removed_files"] == 0
    assert raw_path(database, "b").read_text() == "p;f 100\n"


def test_a_lost_file_is_reported_and_can_be_put_back(database, tmp_path):
    add_runs(database, tmp_path, 2)
    raw_path(database, 1).unlink()
    assert "1 raw file that runs refer to" in database.hprof("prune").stderr
    add_runs(database, tmp_path, 2)
    assert raw_path(database, 1).read_text() == "p;f 100\n"


def test_warehouses_share_a_directory_and_none_writes_to_the_wrong_one(database, tmp_path):
    raw, moved = tmp_path / "raw", tmp_path / "moved"
    other = databases.sqlite(tmp_path / "other.db")
    add_runs(database, tmp_path, 1, "--raw-dir", raw)
    add_runs(other, tmp_path, 1, "--raw-dir", raw)
    other.hprof("prune", "--max-age", 0)
    assert raw in raw_path(database, 1).parents

    raw.rename(moved)
    for words in (["prune", "--max-age", 0], ["add", "--workload", "v", tmp_path / "100.folded"]):
        assert "give --raw-dir" in database.hprof(*words, status=1).stderr
    assert not raw.exists()
    add_runs(database, tmp_path, 2, "--raw-dir", moved)
    assert database.json("prune", "--raw-dir", moved)["kept_files"] == 2


def test_a_file_and_its_directory_move_together(tmp_path):
    (tmp_path / "here").mkdir()
    add_runs(databases.sqlite(tmp_path / "here" / "runs.db"), tmp_path, 1)
    shutil.move(tmp_path / "here", tmp_path / "there")
    (tmp_path / "link.db").symlink_to("there/runs.db")
    assert raw_path(databases.sqlite(tmp_path / "link.db"), 1).read_text() == "p;f 100\n"


def test_many_writers_make_one_warehouse_and_store_each_run_once(database, tmp_path):
    """Each of 8 files, with names in common, is added three times at once."""
    for number in range(8):
        (tmp_path / str(number)).write_text("".join(
            f"p;f{(7 * number + name) % 60} {number + 1}\n" for name in range(40)))
    with concurrent.futures.ThreadPoolExecutor(24) as pool:
        answers = list(pool.map(
            lambda number: database.json("add", "--workload", "w", tmp_path / str(number // 3)),
            range(24)))
    assert sum(answer["is_new"] for answer in answers) == 8
    assert all(answer["id"] == answers[place - place % 3]["id"]
               for place, answer in enumerate(answers))
    assert database.query("SELECT count(*), min(self) FROM costs WHERE self > 0 GROUP BY run_id "
                          "ORDER BY 2") == [(40, number + 1) for number in range(8)]
    assert len(raw_files(database)) == 8


def test_a_kill_at_any_step_leaves_the_whole_run_or_none(database, interrupted, tmp_path):
    add_runs(database, tmp_path, 1)
    [(rows,)] = database.query("SELECT count(*) FROM costs")
    outcomes = set()
    for step in itertools.count(1):
        path = tmp_path / "next"
        path.write_text(f"p;g {step}\n")
        status = database.hprof("add", "--workload", "w", "--tag", "a=b", path, status=None,
                                env=interrupted(KILL_AT=step)).returncode
        assert status in (0, -signal.SIGKILL)
        runs = database.json("list")["runs"]
        is_there = runs[-1]["name"] == "next" and runs[-1]["totals"][0]["weight"] == step
        outcomes.add((status, is_there))
        assert all(run["tags"] and run["totals"] and run["raw"] for run in runs[1:])
        assert {run["raw"] for run in runs} <= {path.name for path in raw_files(database)}
        if not status:
            break
    assert outcomes == {(-signal.SIGKILL, False), (-signal.SIGKILL, True), (0, True)}
    assert database.query("SELECT run_id, count(*) FROM costs GROUP BY 1 ORDER BY 1") == \
        [(run["id"], rows) for run in runs]
    assert database.json("prune")["removed_files"] > 0
    assert {path.name for path in raw_files(database)} == {run["raw"] for run in runs}


def test_a_killed_prune_leaves_no_run_without_its_file(database, interrupted, tmp_path):
    add_runs(database, tmp_path, 3)
    with started(database, "prune", "--max-age", 0,
                 env=interrupted(STOP_AFTER="unlinkat")) as prune:
        assert os.WIFSTOPPED(os.waitpid(prune.pid, os.WUNTRACED)[1])
    assert with_raw(database) == [] and database.json("prune")["removed_files"] == 2


@pytest.mark.parametrize("call", ["fsync", "rename"])
def test_prune_spares_the_file_of_an_add_that_is_under_way(database, interrupted, tmp_path, call):
    """The file is first in incoming/, and then has its name but not yet its run."""
    add_runs(database, tmp_path, 1)
    (tmp_path / "next").write_text("p;g 1\n")
    with started(database, "add", "--workload", "w", tmp_path / "next",
                 env=interrupted(STOP_AFTER=call)) as add:
        assert os.WIFSTOPPED(os.waitpid(add.pid, os.WUNTRACED)[1])
        assert len(raw_files(database)) == 2
        with started(database, "prune") as prune:
            with contextlib.suppress(subprocess.TimeoutExpired):
                prune.wait(1)
            add.send_signal(signal.SIGCONT)
            assert (add.wait(), prune.wait()) == (0, 0)
    assert support.folded(raw_path(database, 2)) == {("p", "g"): 1}


def test_a_full_disk_stores_nothing(database, tmp_path):
    add_runs(database, tmp_path, 1)
    (tmp_path / "big").write_text("".join(f"p;f{number} 1\n" for number in range(200)))
    result = support.run("prlimit", "--fsize=512", "hprof", "warehouse", "add", "--db",
                         database.location, "--untrusted", "--workload", "w", tmp_path / "big",
                         status=1)
    assert "File too large" in result.stderr
    assert len(database.json("list")["runs"]) == len(raw_files(database)) == 1
