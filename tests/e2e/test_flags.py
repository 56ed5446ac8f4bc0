# SPDX-License-Identifier: GPL-2.0-only
"""hprof warehouse flags, trend and compare. tests/unit/test_changes.c has the statistics."""

import json
import random
import shlex
import shutil
from urllib.parse import quote

import databases
import pytest
import region_programs
import support

COSTS = {"solve": 40_000, "assemble": 25_000, "read_mesh": 15_000, "norm": 10_000, "write": 6_000,
         "log": 4_000}
DAY = 86_400
ODD_NAME = "a<b>&'\" %s\x1b[31m"


class History:
    """Adds folded stacks with sampling noise and 1% of run-wide noise, a commit a day."""

    def __init__(self, database, folder, workload="fem"):
        self.database, self.folder, self.workload = database, folder, workload
        self.random = random.Random(1)
        self.day = self.files = 0

    def write(self, changes):
        scale = self.random.gauss(1, 0.01)
        means = {name: scale * cost for name, cost in {**COSTS, **changes}.items() if cost}
        self.files += 1
        path = self.folder / f"{self.workload}{self.files}.folded"
        path.write_text("".join(f"fem;{name} {round(self.random.gauss(mean, mean ** 0.5))}\n"
                                for name, mean in means.items()))
        return path

    def add(self, commits, *options, runs=1, day=None, **changes):
        for _ in range(commits):
            self.day += day is None
            self.database.hprof("add", "--workload", self.workload, "--commit",
                                f"c{day or self.day}", "--commit-time",
                                1_700_000_000 + DAY * (day or self.day), "--author", "CI",
                                *options, *(self.write(changes) for _ in range(runs)))
        return self


@pytest.fixture
def history(tmp_path):
    return History(databases.sqlite(tmp_path / "runs.db"), tmp_path)


@pytest.fixture(scope="module")
def stepped(tmp_path_factory):
    """solve is 10% slower from c9 on, and norm 30% faster from c13 on. Not to be changed."""
    folder = tmp_path_factory.mktemp("stepped")
    made = History(databases.sqlite(folder / "runs.db"), folder)
    return made.add(8).add(4, solve=44_000).add(6, solve=44_000, norm=7_000).database


def places(answer, key="flags"):
    return [(flag["name"], flag["direction"], flag["commit"]) for flag in answer[key]]


def test_a_flag_names_the_commits_the_function_and_the_size(stepped):
    answer = stepped.json("flags")
    assert places(answer) == [("norm", "improvement", "c13"), ("solve", "regression", "c9")]
    assert answer["open_regressions"] == 1 and answer["workloads"][0]["runs"] == 18
    flag = answer["flags"][1]
    assert (flag["range"]["from"]["commit"], flag["range"]["to"]["commit"]) == ("c8", "c9")
    assert flag["change_percent"] == pytest.approx(10, abs=1)
    assert flag["percent_of_total"] == pytest.approx(4, abs=0.5)
    assert flag["before"] == pytest.approx(40_000, rel=0.02)
    assert flag["diff"]["url"] == ("http://127.0.0.1:8470/#/diff?run=4,5,6,7,8..9,10,11,12,13"
                                   "&event=samples&function=solve")
    text = stepped.hprof("flags", "--url", "https://example.org/perf").stdout
    assert text.index("Regression: solve takes") < text.index("Improvement: norm takes")
    assert "In c8..c9 (2023-11-23, CI)" in text and "https://example.org/perf/#/diff?" in text


def test_counts_with_more_decimals_are_not_larger(history, tmp_path):
    for day in range(12):
        path = tmp_path / f"{day}.folded"
        path.write_text(f"fem;solve {40_000 + day % 2}\nfem;log {'4000.25' if day > 5 else 4000}\n"
                        f"fem;day{day} 1\n")
        history.database.hprof("add", "--workload", "fem", path)
    assert history.database.json("flags")["flags"] == []
    trend = history.database.json("trend", "solve", "log")
    assert trend["unit"] == "1e-2 samples"
    solve, log = (row["values"] for row in trend["rows"])
    assert solve == [4_000_000, 4_000_100] * 6 and log == [400_000] * 6 + [400_025] * 6


def test_the_exit_status_is_for_ci(stepped):
    assert stepped.hprof("flags", "--check", status=1).stderr.startswith("hprof: regression: solve")
    stepped.hprof("flags", "--fail-above", 3, "--json", status=1)
    stepped.hprof("flags", "--fail-above", 5)
    stepped.hprof("flags", "--check", "--min-growth", 15)
    stepped.hprof("flags", "--check", "--min-change", 5)
    stepped.hprof("flags", "--check", "--last", 10)


@pytest.mark.parametrize("words, status, complaint", [
    ("flags --check --workload fme", 1, "no run of"),
    ("flags --check -e cycles", 1, "no run has the event 'cycles'"),
    ("flags --acknowledge 12", 1, "no flag's ID"),
    ("flags --acknowledge 00000000-9", 1, "there is no flag"),
    ("flags --note why", 2, "go with --acknowledge"),
    ("flags --confidence 100", 2, "--confidence takes"),
    ("trend sovle", 1, "did you mean solve?"),
    ("trend r", 1, "is a part of 3 names"),
    ("trend --workload fme", 1, "has no such runs"),
    ("trend --top 101", 2, "--top takes"),
    ("compare c1 c99", 1, "no run or commit is 'c99'"),
    ("compare c1 ,", 1, "each side needs a run"),
    ("compare c1 c2 --summaries -g", 2, "needs the raw files"),
])
def test_mistakes_are_told(stepped, words, status, complaint):
    assert complaint in stepped.hprof(*words.split(), status=status).stderr


def test_an_acknowledgement_survives_a_shifted_estimate(database, tmp_path):
    history = History(database, tmp_path).add(6)
    history.day += 2
    history.add(4, solve=48_000)
    [flag] = database.json("flags")["flags"]
    database.hprof("flags", "--acknowledge", flag["id"], "--by", "Bo", "--note", ODD_NAME)
    for day in 7, 8:
        history.add(1, day=day, solve=48_000)
    [shifted] = database.json("flags", "--check")["flags"]
    assert (flag["commit"], shifted["commit"]) == ("c9", "c7")
    assert (shifted["id"], shifted["state"]) == (flag["id"], "acknowledged")
    assert shifted["acknowledgement"]["by"] == "Bo"
    assert shifted["acknowledgement"]["note"] == ODD_NAME.replace("\x1b", "\\x1b")

    history.add(4, solve=60_000)
    states = [one["state"] for one in database.json("flags", "--check", status=1)["flags"]]
    assert states == ["open", "acknowledged"]
    database.hprof("flags", "--reopen", flag["id"])
    [reopened] = database.json("flags", "--id", flag["id"])["flags"]
    assert (reopened["state"], reopened["commit"]) == ("open", "c7")
    assert database.query("SELECT * FROM acknowledgements") == []


def test_an_acknowledged_drift_opens_again_if_it_goes_on(history):
    def drift(days):
        for _ in range(days):
            history.add(1, solve=40_000 + 800 * history.day)

    drift(20)
    [flag] = history.database.json("flags")["flags"]
    assert flag["shape"] == "drift"
    history.database.hprof("flags", "--acknowledge", flag["id"])
    history.database.query("UPDATE runs SET added_time = added_time - 100")
    history.database.query("UPDATE acknowledgements SET acknowledged_time = acknowledged_time - 50")
    drift(3)
    history.database.hprof("flags", "--check")
    drift(24)
    history.database.hprof("flags", "--check", status=1)


def test_workloads_hardware_and_branches_are_judged_apart(history, tmp_path):
    database = history.database
    for _ in range(4):
        history.add(1, "--branch", "main", runs=2)
        history.add(1, "--branch", "main", "--hardware", "slow", solve=90_000)
        history.add(1, "--branch", "trial", solve=80_000)
    History(database, tmp_path, "other").add(1, runs=4).add(1, runs=4, log=8_000)
    answer = database.json("flags")
    assert [(one["workload"], one["hardware"], one["runs"], one["left_out"], one["is_judged"])
            for one in answer["workloads"]] == [("fem", "slow", 4, 0, False),
                                                ("fem", "unknown", 8, 4, True),
                                                ("other", "unknown", 8, 0, True)]
    assert places(answer) == [("log", "regression", "c2")]
    assert "it takes 6 to tell a change" in database.hprof("flags").stdout
    assert "choose with --workload" in database.hprof("trend", status=1).stderr
    assert "runs of both" in database.hprof("compare", "c1", "c2", status=1).stderr


def test_late_runs_join_their_commit_and_failed_ones_are_left_out(history):
    history.add(2, runs=3).add(1, runs=3, solve=50_000)
    history.database.hprof("add", "--workload", "fem", "--commit", "c1",
                           *(history.write({}) for _ in range(4)))
    history.add(1, "--tag", "exit_status=1", runs=4, solve=100)
    answer = history.database.json("flags", "--all")
    assert places(answer) == [("solve", "regression", "c3")] and not answer["unconfirmed"]
    assert answer["workloads"][0]["left_out"] == 4


def test_what_is_no_regression_is_hidden_or_held_back(history):
    history.add(2, runs=3).add(1, runs=4, solve=60_000).add(1, runs=4)
    history.add(1, runs=4, norm=0, norm2=10_000).add(1, norm=0, norm2=10_000, write=12_000)
    answer = history.database.json("flags", "--check")
    assert not answer["flags"] and answer["hidden"] == 4
    assert places(answer, "unconfirmed") == [("write", "regression", "c6")]
    assert {(flag["name"], flag["state"], flag["partner"])
            for flag in history.database.json("flags", "--all")["flags"]} == {
        ("solve", "went_away", None), ("norm", "moved", "norm2"), ("norm2", "moved", "norm")}


def test_a_slower_machine_is_one_flag(history):
    slower = {name: 1.2 * cost for name, cost in COSTS.items()}
    history.add(1, runs=6).add(1, runs=6, day=1, **slower)
    [flag] = history.database.json("flags")["flags"]
    assert flag["scope"] == "run_wide" and flag["change_percent"] == pytest.approx(20, abs=3)
    assert "look at the machine or the input" in history.database.hprof("flags").stdout


def test_names_stay_text(history):
    history.add(1, runs=4).add(1, runs=4, **{ODD_NAME: 9_000})
    [flag] = history.database.json("flags")["flags"]
    assert (flag["shape"], flag["change_percent"]) == ("appeared", None)
    assert not set(flag["diff"]["url"].split("function=")[1]) & set("<>&'\" \\")
    for command in "flags", "trend":
        text = history.database.hprof(command).stdout
        assert "\x1b" not in text and " is new" in text


def test_counts_without_noise_show_a_small_step(history):
    for run in range(6):
        path = history.folder / f"callgrind.out.{run}"
        path.write_text(f"# callgrind format\npid: {run + 1}\nevents: Ir\nfn=main\n1 5000\n"
                        f"fn=sort\n2 {1000 if run < 3 else 1020}\n")
        history.database.hprof("add", "--workload", "sort", "--commit", f"c{run}", path)
    [flag] = history.database.json("flags")["flags"]
    assert (flag["name"], flag["commit"], flag["before"], flag["after"]) == (
        "sort", "c3", 1000, 1020)


def test_a_trend_has_each_run_and_its_flags(stepped):
    trend = stepped.json("trend", "--top", 1, "-n", 16)
    assert [row["name"] for row in trend["rows"]] == ["solve", "norm"]
    assert [run["commit"] for run in trend["runs"]] == [f"c{day}" for day in range(3, 19)]
    assert trend["has_earlier"] and len(trend["flags"]) == 2
    named = stepped.json("trend", "read", "solve")
    assert [row["name"] for row in named["rows"]] == ["read_mesh", "solve"]
    assert named["rows"][1]["values"] == [cost for cost, in stepped.query(
        "SELECT self FROM named_costs WHERE name = 'solve' ORDER BY run_id")]
    assert places(named) == [("solve", "regression", "c9")]
    assert not stepped.json("trend", "--no-flags")["flags"]


def test_a_trend_is_drawn(stepped):
    lines = stepped.hprof("trend", "solve", env={"LC_ALL": "C.UTF-8"}).stdout.splitlines()
    [row] = [line for line in lines if line.startswith("!")]
    bars = row.split()[-2]
    assert row.endswith("solve") and len(bars) == 18 and max(bars[:8]) < min(bars[8:])
    [axis] = [line.strip() for line in lines if "^" in line]
    assert axis.index("^") == 8 * len(axis) // 18
    assert stepped.hprof("trend", "solve", env={"LC_ALL": "C"}).stdout.isascii()
    assert " c18 " in stepped.hprof("trend", "--per-run", "--no-flags").stdout.splitlines()[-1]


def test_summaries_compare_as_raw_files_do(stepped):
    sides = "4,5,6,7,8", "c9,c10,11,12"
    raw, summed = stepped.json("compare", *sides), stepped.json("compare", *sides, "--summaries")
    assert summed["total"] == raw["total"] and summed["notes"] != raw["notes"]
    assert [(row["function"], row["a"], row["b"], row["flagged"]) for row in summed["rows"]] == [
        (row["function"], row["a"], row["b"], row["flagged"]) for row in raw["rows"]]
    assert [row["function"] for row in raw["rows"] if row["flagged"]] == ["solve"]
    for how in [], ["--summaries"]:
        said = stepped.hprof("compare", *sides, *how, "--fail-above", 2, status=1)
        assert "regression:" in said.stderr and "A: c4 to c8 (runs 4,5,6,7,8)" in said.stdout
        stepped.hprof("compare", *sides, *how, "--fail-above", 20)


@pytest.fixture(scope="module")
def evolved(tmp_path_factory, perf_events):
    """A real program's twelve commits, of which the seventh makes solve() much more costly."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    folder = tmp_path_factory.mktemp("evolving")
    database, source, commits = databases.sqlite(folder / "runs.db"), folder / "evolving.c", []

    def git(*words):
        return support.run("git", "-c", "user.name=CI", "-c", "user.email=ci@example.org", *words,
                           cwd=folder, env={"GIT_CONFIG_GLOBAL": "/dev/null"}).stdout.strip()

    git("init", "-q")
    text = (support.PROGRAMS / source.name).read_text()
    for number in range(12):
        if number == 6:
            text = text.replace("touch(300)", "touch(450)").replace("work(6)", "work(60)")
        source.write_text(f"{text}/* version {number} */\n")
        git("add", source)
        git("commit", "-qm", f"Version {number}")
        commits.append(git("rev-parse", "HEAD"))
        support.run("gcc", "-O2", "-g", f"-I{support.ROOT}/include", source, *region_programs.LINK,
                    "-o", "evolving", cwd=folder)
        for event in ("cpu-clock", "-F", 2000), ("page-faults", "-c", 1):
            support.run("hprof", "record", "-e", *event, "-o", f"{number}{event[0]}.data",
                        "--", "./evolving", cwd=folder, env={"HPROF_GIT_TIMEOUT": "300"})
            database.hprof("add", "--workload", event[0], folder / f"{number}{event[0]}.data")
    return database, commits


def regression_of(database, workload, name):
    """A busy machine may well earn flags of its own."""
    return max((flag for flag in database.json("flags")["flags"]
                if (flag["workload"], flag["name"]) == (workload, name)),
               key=lambda flag: flag["change"])


def test_a_committed_slowdown_is_flagged(evolved):
    database, commits = evolved
    for name in "solve", "solving":
        flag = regression_of(database, "page-faults", name)
        assert (flag["last_before"]["commit"], flag["commit"]) == (commits[5], commits[6])
        assert flag["change"] == pytest.approx(150, abs=5) and flag["state"] == "open"
        assert flag["first_after"]["author"] == "CI <ci@example.org>"
        assert name in support.run(*shlex.split(flag["diff"]["command"])).stdout.splitlines()[0]
    a, b = (",".join(map(str, flag["diff"][side])) for side in "ab")
    assert flag["diff"]["url"].endswith(
        f"#/compare?a={a}&b={b}&event={quote(flag['event'])}&regions=1&function=solving")
    flag = regression_of(database, "cpu-clock", "solve")
    assert commits[6] in (flag["commit"], flag["range"]["to"]["commit"])
    assert flag["change_percent"] > 100


def test_a_flag_leads_to_the_line_and_outlives_its_raw_files(evolved, tmp_path):
    database, commits = evolved
    command = shlex.split(regression_of(database, "page-faults", "solve")["diff"]["command"])
    rows = json.loads(support.run(*command, "--annotate", "solve", "--json").stdout)["rows"]
    assert [row["text"].strip() for row in rows if row["flagged"]] == ["touch(450);"]

    gone = "--raw-dir", tmp_path
    assert "needs the raw files" in support.run(*command, *gone, "-g", status=1).stderr
    rows = json.loads(support.run(*command, *gone, "--json").stdout)["rows"]
    assert rows[0]["flagged"] and (rows[0]["function"], rows[0]["image"]) == ("solve", "evolving")
    timed = database.json("compare", commits[5], commits[6], "--workload", "page-faults", "-e",
                          "region-time")
    assert [row["region"] for row in timed["rows"]] == ["solving"]
