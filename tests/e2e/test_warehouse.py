# SPDX-License-Identifier: GPL-2.0-only
"""hprof warehouse add, list, show, pin, remove and copy, on both databases."""

import collections
import gzip
import json
import pathlib
import random
import re
import shutil
import types

import pytest

import conversions
import cube_files
import databases
import hpctoolkit_files
import region_programs
import support
from databases import add_folded, raw_files, raw_path
from imagined_jobs import imagine
from perf_data_writer import HOST, IN_USER, Event, Writer
from readers import as_json

FIXTURE = support.ROOT / "tests" / "fixtures" / "warehouse-v1"
LOST_RECORD = 2
SOURCE = """#include <time.h>
__attribute__((noinline)) double solve(int n)
{
    double sum = 0;
    for (int i = 1; i < n; i++) sum += 1.0 / i; /* the hot line */
    return sum;
}
int main(int argc, char **argv)
{
    for (volatile int n = 1000000; clock() < CLOCKS_PER_SEC / 10;)
        if (solve(n) < 0)
            return 1;
}
"""


def ids(database, *options):
    return [run["id"] for run in database.json("list", *options)["runs"]]


def costs(database, *options):
    return {row["name"]: (row["weight"], row["total_weight"])
            for row in database.json("show", *options)["functions"]}


def refusal(database, *words, status=1):
    result = database.hprof(*words, status=status)
    assert not result.stdout and result.stderr.count("\n") == 1, result.stderr
    return result.stderr


@pytest.fixture
def local(tmp_path):
    """For what no database has a part in."""
    return databases.sqlite(tmp_path / "local.db")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    work = tmp_path_factory.mktemp("recorded")
    (work / "solver.c").write_text(SOURCE)
    support.run("gcc", "-O2", "-g", "solver.c", "-o", "solver", cwd=work)
    tags = {"project": "atlas", "commit": "ab12" * 10, "branch": "main", "author": "CI <a@b>",
            "commit_time": "2026-03-01T12:00:00+01:00", "dirty": "no", "site": "T2"}
    support.run("hprof", "record", "-g", "-e", "cpu-clock:u", "-o", "run.data",
                *(f"--tag={name}={value}" for name, value in tags.items()), "--", "./solver",
                cwd=work)
    return types.SimpleNamespace(work=work, file=work / "run.data", tags=tags)


def test_a_recording_brings_its_key_and_its_costs(database, recorded):
    assert database.json("add", recorded.file)["is_new"]
    run, info = database.json("show"), support.info(recorded.file)
    assert {name: run[name] for name in ("project", "commit", "branch", "author")}.items() \
        < recorded.tags.items()
    assert run["time"] == run["commit_time"] == "2026-03-01T11:00:00Z"
    assert (run["workload"], run["command"], run["name"]) == ("solver", "./solver", "run.data")
    assert (run["host"], run["hardware"]) == (info["host"], info["cpu_model"])
    assert run["tags"] == {"dirty": "no", "site": "T2"}
    assert run["compiler"].startswith("GNU C") and "-O2" in run["compiler_flags"].split()
    assert {total["event"]: total["weight"] for total in run["totals"]} == info["totals"]
    assert sum(row["samples"] for row in run["functions"]) == info["samples"]
    stacks = support.folded(recorded.file)
    assert costs(database)["solve"][0] == sum(n for s, n in stacks.items() if s[-1] == "solve") > 0
    assert re.search(r"%  +[\d,]+  solve\n", database.hprof("show").stdout)


def test_options_overrule_tags_and_another_commit_has_another_author(local, recorded):
    local.hprof("add", "--workload", "fit", "--commit", "ab12ab1", "--tag", "site=T3",
                "--hardware", "zen4", recorded.file)
    local.hprof("add", "--commit", "other", recorded.file)
    same, other = local.json("show", 1), local.json("show", 2)
    assert (same["workload"], same["hardware"], same["tags"]["site"]) == ("fit", "zen4", "T3")
    assert (same["author"], same["commit_time"]) == ("CI <a@b>", "2026-03-01T11:00:00Z")
    assert (other["author"], other["branch"], other["commit_time"]) == (None, None, None)
    assert other["tags"] == {"site": "T2"} and other["time"] == other["added_time"]
    local.hprof("add", "--commit", "ab", recorded.file)
    assert local.json("show", 3)["commit_time"] is None, "a label is no abbreviation"


def test_the_line_is_there_after_a_rebuild(local, tmp_path):
    work, env = tmp_path / "work", {"HPROF_CACHE": str(tmp_path / "work" / "cache")}
    work.mkdir()
    (work / "solver.c").write_text(SOURCE)
    support.run("gcc", "-O2", "-g", "solver.c", "-o", "solver", cwd=work)
    support.run("hprof", "record", "--", "./solver", cwd=work, env=env)
    local.hprof("add", cwd=work, env=env)
    local.hprof("add", "--commit", "bare", "--no-sources", cwd=work, env=env)
    shutil.rmtree(work)
    assert "the hot line" in support.run("hprof-annotate", raw_path(local, 1), "solve").stdout
    bare = support.run("hprof-annotate", raw_path(local, 2), "solve").stdout
    assert "the hot line" not in bare and "solver.c" in bare


def test_a_recording_is_one_run_however_it_is_packed(database, recorded, tmp_path):
    support.run("hprof", "archive", recorded.file, "-o", tmp_path / "packed")
    (tmp_path / "zipped").write_bytes(gzip.compress(recorded.file.read_bytes()))
    answers = [database.json("add", recorded.file), database.json("add", tmp_path / "packed"),
               database.json("add", "--untrusted", tmp_path / "zipped"),
               json.loads(database.hprof("add", "--json", "-", input=recorded.file.read_bytes(),
                                         text=False).stdout)]
    assert [(answer["id"], answer["is_new"]) for answer in answers] == \
        [(1, True)] + 3 * [(1, False)]
    assert len(raw_files(database)) == 1


def test_equal_files_of_two_commits_are_two_runs(database, tmp_path):
    for commit in ("c1", "c2", "c1"):
        add_folded(database, tmp_path, {"p;f": 5}, "--commit", commit, "--untrusted")
    assert [run["commit"] for run in database.json("list")["runs"]] == ["c1", "c2"]
    assert [path.read_text() for path in raw_files(database)] == ["p;f 5\n"]


def test_a_job_is_one_run_whether_merged_or_not(database, tmp_path):
    job = imagine(tmp_path / "job", 4, 3)
    support.run("hprof", "merge", job, "-o", tmp_path / "merged")
    database.hprof("add", "--workload", "halo", f"{job}/", tmp_path / "merged")
    [run] = database.json("list")["runs"]
    assert (run["ranks"], run["name"], run["is_whole"]) == (4, "job", True)
    assert run["totals"][0]["samples"] == support.info(job)["samples"] == 40
    assert len(support.info(raw_path(database, 1))["runs"]) == 4
    max(job.glob("*.hprof"), default=max(job.iterdir())).unlink()
    database.hprof("add", "--workload", "halo", job)
    assert not database.json("show", 2)["is_whole"]
    assert "(incomplete)" in database.hprof("list").stdout


def test_a_run_that_lost_many_samples_is_incomplete(local, tmp_path):
    for lost in (11, 30):
        writer = Writer(Event())
        for time in range(1, 1001):
            writer.sample(0x1010, time)
        writer.add(LOST_RECORD, writer.words(0, lost), time=1001)
        (tmp_path / "perf.data").write_bytes(writer.file())
        said = local.hprof("add", "--workload", "w", tmp_path / "perf.data").stderr
    assert "lost 2.9% of its samples" in said
    assert [run["is_whole"] for run in local.json("list")["runs"]] == [True, False]


def test_other_tools_files_keep_their_totals(local, tmp_path):
    folded = conversions.saved(tmp_path, b"p;main;f 30\np;main 12\n")
    inputs = [conversions.export(folded, kind, tmp_path / kind) and tmp_path / kind
              for kind in ("pprof", "callgrind")]
    inputs.append(tmp_path / "database")
    inputs[-1].mkdir()
    for name, contents in hpctoolkit_files.database().items():
        (inputs[-1] / name).write_bytes(contents)
    local.hprof("add", "--workload", "w", *inputs, *inputs)
    for path, run in zip(inputs, local.json("list")["runs"], strict=True):
        totals = {total["event"]: total["weight"] / 10**total["decimals"]
                  for total in run["totals"]}
        assert totals and totals.items() <= support.info(path)["totals"].items()
    assert "hprof archive" in refusal(local, "add", "--untrusted", "--workload", "w",
                                      inputs[-1] / "meta.db")


def test_self_and_total_are_those_of_random_stacks(database, tmp_path):
    """Over a batch of names, with recursion, and with clones that are one function."""
    chance = random.Random(7)
    names = [f"f{number}" for number in range(700)]
    stacks, own, total = collections.Counter(), collections.Counter(), collections.Counter()
    for _ in range(1500):
        stack = chance.choices(names[:20], k=chance.randint(0, 8)) + [chance.choice(names)]
        weight = chance.randint(1, 10**12)
        stacks["p;" + ";".join(name + chance.choice(["", "(int)", " [clone .cold]", "+0x1f"])
                               for name in stack)] += weight
        own[stack[-1]] += weight
        total.update(dict.fromkeys(stack, weight))
    add_folded(database, tmp_path, stacks)
    found = costs(database)
    found.pop("p", None)
    assert found == {name: (own[name], total[name]) for name in total}


def test_regions_have_costs_visits_and_times(database, program, perf_events, tmp_path):
    support.run("hprof", "record", *region_programs.FAULTS, "-o", tmp_path / "run.data", "--",
                region_programs.phases(program), "phases")
    database.hprof("add", tmp_path / "run.data")
    stored = {row["name"]: row for row in database.json("show")["regions"]}
    reported = as_json("hprof", "report", "--regions", tmp_path / "run.data")["regions"]
    assert stored["event/fit"]["weight"] >= 60
    assert stored["event"]["total_weight"] == \
        stored["event"]["weight"] + stored["event/fit"]["weight"]
    assert {name: (row["visits"], row["time_ns"]) for name, row in stored.items()} == \
        {row["region"]: (row["visits"], row["time_ns"]) for row in reported}
    timed = {row["name"]: row for row in database.json("show", "-e", "region-time")["regions"]}
    assert timed["event"]["weight"] == stored["event"]["time_ns"] - stored["event/fit"]["time_ns"]
    assert "event/fit" in database.hprof("show").stdout


def test_runs_come_by_commit_time_and_then_as_added(database, tmp_path):
    for weight, options in enumerate([("--commit", "z"), (), ("--commit-time", "2020-01-02"),
                                      ("--commit", "a"), ("--commit-time", "2020-01-02 00:00Z"),
                                      ("--commit-time", "@86400")], 1):
        add_folded(database, tmp_path, {"p;f": weight}, *options)
    assert ids(database) == [6, 3, 5, 1, 2, 4]
    assert database.json("list", "-n", 2)["has_earlier"] and ids(database, "-n", 2) == [2, 4]
    assert not database.json("list", "-n", 6)["has_earlier"]
    assert ids(database, "--since", "2020-01-02", "--until", "2020-01-02") == [3, 5]
    assert ids(database, "--until", "2020-01-01") == [6]
    assert ids(database, "--since", "1d") == [1, 2, 4]
    assert database.json("show")["id"] == 4


def test_runs_are_chosen_and_named(database, tmp_path):
    for options in ("--commit c1 --branch main --tag a=1 --tag b=2 --author Bot_1",
                    "--commit c10 --project p --host h --compiler GCC-12 --tag a=1",
                    "--commit c11 --workload v --cpu-model m --pin", "--commit c11",
                    "--commit 1234567"):
        add_folded(database, tmp_path, {"p;f": 1}, *options.split())
    for options, expected in {"--branch main": [1], "--tag a=1": [1, 2], "--tag a=1 --tag b=2": [1],
                              "--tag a=2": [], "--project p": [2], "--host h": [2],
                              "--author bot": [1], "--author %": [], "--compiler gcc": [2],
                              "--workload v": [3], "--hardware m": [3], "--pinned": [3],
                              "--commit c11": [3, 4], "--commit c": [1, 2, 3, 4]}.items():
        assert ids(database, *options.split()) == expected, options
    for name, expected in {"2": 2, "c1": 1, "c10": 2, "1234567": 5, "commit:12": 5}.items():
        assert database.json("show", name)["id"] == expected
    assert database.json("show", "--workload", "v", "c11")["id"] == 3
    assert "name one of 3, 4" in refusal(database, "show", "c11")
    assert "give more of it" in refusal(database, "show", "c")
    assert "no run or commit is '12'" in refusal(database, "show", "12")
    assert "there is no run 1234567" in refusal(database, "remove", 1234567)
    assert "it has samples" in refusal(database, "show", "-e", "cycles")
    assert [(row["project"], row["workload"], row["runs"])
            for row in database.json("list", "--workloads")["workloads"]] == \
        [("default", "v", 1), ("default", "w", 3), ("p", "w", 1)]
    assert "No run matches" in database.hprof("list", "--workload", "none").stdout


def test_names_and_tags_stay_text(database, tmp_path):
    odd = ["x'); DROP TABLE runs --", "$1 ? \\N \\. %s", "Zoë→𝔘", "n" * 100_000]
    hostile = "\x1b[2J\udcff"
    add_folded(database, tmp_path, {f"p;{name.replace(';', '')}": 1 for name in odd + [hostile]},
               "--workload", odd[0], "--commit", odd[1], "--tag", f"{odd[2]}={hostile}\n")
    run = database.json("show", "--workload", odd[0], "--tag", f"{odd[2]}={hostile}\n", odd[1])
    assert run["tags"] == {odd[2]: "\\x1b[2J\\xff\\x0a"}
    assert {row["name"] for row in run["functions"]} >= {odd[0].replace(";", ""), *odd[1:]}
    assert "\x1b" not in database.hprof("show").stdout + database.hprof("list").stdout


@pytest.mark.parametrize("words, status, expected", [
    ("add good", 1, "give one with --workload"),
    ("add --workload w missing", 1, "cannot open missing"),
    ("add --workload w binary", 1, "binary is not an hprof recording"),
    ("add --workload w --untrusted .", 1, "not a regular file"),
    ("add --commit-time 2026-02-30 good", 2, "not '2026-02-30'"),
    ("add --commit-time 20260301 good", 2, "not '20260301'"),
    (f"add --workload {'w' * 513} good", 2, "over the limit of 512"),
    ("add --tag x good", 2, "NAME=VALUE"),
    ("add --pin --no-raw good", 2, "give one of them"),
    ("list", 1, "there is no warehouse at"),
    ("list extra", 2, "one argument too many"),
    ("pin", 2, "an argument is missing"),
    ("remove latest", 2, "only by their numbers"),
    ("prune --max-age 30", 2, "such as 12h"),
    ("prune --save", 2, "--save needs"),
], ids=lambda value: str(value)[:30])
def test_mistakes_are_explained(local, tmp_path, monkeypatch, words, status, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good").write_text("p;f 1\n")
    (tmp_path / "binary").write_bytes(bytes(range(256)))
    assert expected in refusal(local, *words.split(), status=status)


def test_a_bad_file_does_not_stop_the_others(database, tmp_path):
    good = conversions.saved(tmp_path, b"p;f 1\n")
    (tmp_path / "libarchive.so.13").touch()
    (tmp_path / "cube").write_bytes(cube_files.tar(cube_files.members()))
    said = support.run("hprof", "warehouse", "add", "--db", database.location, "--no-raw",
                       "--workload", "w", tmp_path / "missing", tmp_path / "cube", good, status=1,
                       env={"LD_LIBRARY_PATH": str(tmp_path)}).stderr
    assert "missing" in said and "libarchive" in said and ids(database) == [1]


def test_a_removed_run_leaves_nothing_and_its_number_unused(database, tmp_path):
    add_folded(database, tmp_path, {"p;f": 1}, "--tag", "a=b", "--pin")
    assert "pin --undo" in refusal(database, "remove", 1)
    assert database.json("pin", "--undo", "latest") == {"unpinned": [1]}
    assert database.json("remove", 1) == {"removed": [1]}
    assert database.query("SELECT (SELECT count(*) FROM costs) + (SELECT count(*) FROM run_tags)"
                          " + (SELECT count(*) FROM run_events)") == [(0,)]
    assert database.json("list", "--workloads") == {"workloads": []}
    assert add_folded(database, tmp_path, {"p;f": 1}) == 2


def everything(database):
    runs = [database.json("show", number) for number in ids(database)]
    return [{**run, "series": None} for run in runs], database.query(
        "SELECT symbol, run_id, workload, note FROM acknowledgements JOIN series "
        "ON series.id = series_id")


def test_a_copy_there_and_back_changes_nothing(local, postgres, recorded, tmp_path):
    shared, back = postgres.new_database(), databases.sqlite(tmp_path / "back.db")
    add_folded(local, tmp_path, {"p;mistake": 1}, "--workload", "typo")
    local.hprof("add", "--pin", recorded.file)
    add_folded(local, tmp_path, {"p;f": 2}, "--no-raw", "--tag", "a=b")
    local.hprof("remove", 1)
    local.hprof("prune", "--save", "--max-age", "2y")
    local.query("INSERT INTO acknowledgements (series_id, event, kind, symbol, run_id, note, "
                "acknowledged_time) SELECT series_id, 'e', 'function', 'f', id, 'meant', 5 "
                "FROM runs WHERE id = 3")
    assert local.json("copy", shared.location)["new_runs"] == 2
    support.run("hprof", "warehouse", "copy", shared.location, back.location)
    assert everything(local) == everything(shared) == everything(back)
    assert raw_path(back, 2).read_bytes() == raw_path(local, 2).read_bytes()
    assert back.json("prune")["policy"]["max_age_s"] == 2 * 365 * 86400

    assert add_folded(shared, tmp_path, {"p;f": 3}) == add_folded(local, tmp_path, {"p;f": 4}) == 4
    assert local.json("copy", shared.location) == {
        "new_runs": 1, "known_runs": 2, "renumbered_runs": 1, "raw_files": 1, "missing_files": 0,
        "acknowledgements": 0}
    assert costs(shared, 5) == costs(local, 4)
    assert "are one warehouse" in refusal(shared, "copy", shared.location)


def test_a_damaged_raw_file_is_not_copied(local, tmp_path):
    add_folded(local, tmp_path, {"p;f": 1})
    raw_path(local, 1).write_bytes(b"rot")
    assert "lost or damaged" in local.hprof("copy", tmp_path / "b.db").stderr
    assert databases.sqlite(tmp_path / "b.db").json("show")["raw"] is None


def test_the_first_version_is_still_read(database, tmp_path):
    old = databases.sqlite(shutil.copytree(FIXTURE, tmp_path / "old") / "runs.db")
    expected = json.loads((FIXTURE / "runs.json").read_text())
    old.hprof("copy", database.location)
    for warehouse in (old, database):
        for run in expected:
            assert run.items() <= warehouse.json("show", run["id"]).items()
        assert support.folded(raw_path(warehouse, 2)) == {("p", "main", "f"): 30, ("p", "main"): 12}
        # Files are still known for what they are, and names too.
        assert not warehouse.json("add", "--workload", "recorded",
                                  FIXTURE.parent / "recording-v1.hprof")["is_new"]
        assert add_folded(warehouse, tmp_path, {"p;main;f": 30, "p;main": 12},
                          "--commit", "c2") == 2
        add_folded(warehouse, tmp_path, {"p;main;f": 31})
        assert warehouse.query("SELECT count(*) FROM symbols WHERE name = 'f'") == [(1,)]


def test_a_new_warehouse_has_the_first_versions_tables_and_the_manual_has_them(local, tmp_path):
    add_folded(local, tmp_path, {"p;f": 1})
    old = databases.sqlite(shutil.copy(FIXTURE / "runs.db", tmp_path))
    definitions = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert local.query(definitions) == old.query(definitions)
    manual = (support.ROOT / "docs" / "schema.md").read_text()
    for table, column in local.query(
            "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c "
            "WHERE m.type = 'table' AND m.name <> 'sqlite_sequence'"):
        assert f"`{column}`" in manual.split(f"### {table}\n")[1].split("\n#")[0], (table, column)


def test_the_manuals_queries_run(database, tmp_path):
    add_folded(database, tmp_path, {"p;fit": 5}, "--workload", "reco", "--branch", "main", "--tag",
               "site=T2")
    queries = re.findall(r"```sql\n(SELECT.*?);\n```",
                         (support.ROOT / "docs" / "schema.md").read_text(), re.S)
    assert queries and all(database.query(query.replace("cpu-clock", "samples"))
                           for query in queries)


def test_a_later_version_is_left_alone(database, tmp_path):
    add_folded(database, tmp_path, {"p;f": 1})
    database.query("UPDATE warehouse SET value = '2' WHERE name = 'version'")
    for words in (["list"], ["prune", "--max-age", "0"], ["add", "--workload", "v", __file__]):
        assert "has version 2" in refusal(database, *words)
    assert len(raw_files(database)) == 1


def test_other_files_are_left_alone(tmp_path):
    text, other = databases.sqlite(tmp_path / "text"), databases.sqlite(tmp_path / "other.db")
    (tmp_path / "text").write_text("precious\n" * 100)
    other.query("CREATE TABLE mine (x)")
    assert "is not a warehouse" in refusal(text, "add", __file__)
    assert "another program's" in refusal(other, "add", __file__)
    assert "not a regular file" in refusal(databases.sqlite(tmp_path), "add", __file__)
    assert (tmp_path / "text").read_text() == "precious\n" * 100


def test_postgres_spreads_costs_over_partitions(postgres, tmp_path):
    database = postgres.new_database()
    for weight in (1, 2, 3, 4):
        add_folded(database, tmp_path, {"p;f": weight}, "--no-raw")
    assert database.query("SELECT count(DISTINCT tableoid) > 1 FROM costs") == [(True,)]


def test_postgres_reads_only_a_trends_window_even_without_statistics(postgres, tmp_path):
    database = postgres.new_database()
    add_folded(database, tmp_path, {"p;f": 1}, "--no-raw")
    database.query("""ALTER TABLE runs SET (autovacuum_enabled = off);
        INSERT INTO runs (series_id, content, time, added_time, is_whole, is_pinned)
        SELECT 1, n, n, n, 1, 0 FROM generate_series(1, 10000) n;
        INSERT INTO run_events SELECT id, 1, 0, '', 0, 0, 0, 1, 1 FROM runs WHERE id > 1""")
    log = postgres.directory / "log"
    start = log.stat().st_size
    database.hprof("trend", "--no-flags", "--last", 20, env={
        "PGOPTIONS": "-c session_preload_libraries=auto_explain -c auto_explain.log_analyze=on "
                     "-c auto_explain.log_min_duration=0"})
    read = re.findall(rb" on runs .*actual .* rows=(\d+)", log.read_bytes()[start:])
    assert max(map(int, read)) == 21


@pytest.mark.parametrize("url", [
    "postgresql://me:hunter2@/db?host=SOCKETS",
    "postgres://me@/db?password=hunter2&host=SOCKETS",
    "postgresql:///db?host=SOCKETS&%70assword=hunter2&sslpassword=hunter2",
    "postgresql://me:x@hunter2@/db?host=SOCKETS",
    "postgresql://me:hunter2/x@/db?host=SOCKETS",
    "postgresql://me:hunter2%zz@/db?host=SOCKETS",
    "postgresql:///db?host=SOCKETS&password=x&hunter2",
    "postgresql://?host=SOCKETS&password=x@hunter2",
    "postgresql:/me:hunter2@/db?host=SOCKETS",
    "mysql://me:hunter2@/db",
    "host=SOCKETS password=hunter2",
])
def test_a_password_is_never_shown(local, tmp_path, url):
    """No server has a socket in tmp_path."""
    url = url.replace("SOCKETS", str(tmp_path))
    add_folded(local, tmp_path, {"p;f": 1})
    for words in (["add", "--db", url], ["list", f"--bd={url}"], ["list", url], [url],
                  ["copy", local.location, url], ["copy", "a", "b", url]):
        result = support.run("hprof", "warehouse", *words, status=None, cwd=tmp_path)
        assert result.returncode in (1, 2) and "hunter2" not in result.stdout + result.stderr
    assert "hunter2" not in support.run("hprof", "config", env={"HPROF_DB": url}).stdout
    assert not list(tmp_path.glob("*hunter2*"))


def test_a_password_that_works_is_not_shown_either(postgres, tmp_path):
    database = postgres.new_database()
    database.location = database.location.replace("hprof@", "hprof:hunter2@")
    add_folded(database, tmp_path, {"p;f": 1})
    shown = database.hprof("show").stdout
    assert "postgresql://hprof@/" in shown and "hunter2" not in shown


def test_a_database_that_cannot_hold_every_name_is_refused_at_once(postgres, tmp_path):
    database = postgres.new_database()
    for encoding in "LATIN1", "SQL_ASCII":
        postgres.query("postgres",
                       f"CREATE DATABASE \"{encoding}\" ENCODING '{encoding}' TEMPLATE template0")
    database.location = postgres.url("LATIN1")
    assert "encoding LATIN1" in refusal(database, "add", "--workload", "w",
                                        conversions.saved(tmp_path, b"p;f 1\n"))
    database.location = postgres.url("SQL_ASCII")
    add_folded(database, tmp_path, {"p;f": 1}, "--author", "Zespół")
    assert database.json("show")["author"] == "Zespół"


@pytest.mark.usefixtures("strace")
def test_an_untrusted_file_opens_nothing_that_it_names(local, recorded, tmp_path):
    trace = tmp_path / "trace"
    program = str(recorded.work / "solver")
    writer = Writer(Event())
    writer.describe(HOST, support.info(recorded.file)["host"])
    writer.map(10, program, 0x1000, inode=pathlib.Path(program).stat().st_ino)
    writer.map(10, "//anon", 0x2000)
    for address in (0x1010, 0x2010):
        writer.sample(address, chain=(IN_USER, address))
    (tmp_path / "perf.data").write_bytes(writer.file())
    support.run("gcc", "-O2", "-g", "-gsplit-dwarf", "solver.c", "-o", "split", cwd=recorded.work)
    support.run("hprof", "record", "--embed", "-o", tmp_path / "embedded", "--",
                recorded.work / "split")
    shutil.copy(recorded.file, tmp_path / "plain")

    def touched(name, *options):
        support.run("strace", "-f", "-s", 4096, "-o", trace, "-e", "trace=%file", "hprof",
                    "warehouse", "add", "--db", local.location, "--workload", f"w{options}",
                    *options, tmp_path / name)
        return [path for path in re.findall(r'"(/[^"]*)"', trace.read_text())
                if re.search(r"solver|split|\.build-id|perf-\d+\.map|kallsyms|/cache\d", path)]

    for name in ("plain", "embedded", "perf.data"):
        assert touched(name), name
        assert not touched(name, "--untrusted"), name
    assert "solve" in costs(local, 2) and "solve" in costs(local, 4)
    assert raw_path(local, 2).read_bytes() == recorded.file.read_bytes()
