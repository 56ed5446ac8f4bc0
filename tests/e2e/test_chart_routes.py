# SPDX-License-Identifier: GPL-2.0-only
"""The routes of the timeline, the balance and a pair's comparison, against known jobs."""

import collections
import json

import pytest

import imagined_jobs
import mpi_jobs
import nightly
import servers
import support
from imagined_jobs import STEP

pytest_plugins = ["chart_fixtures"]

RANKS, STEPS, SAMPLES = 150, 4, 20


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("charts") / "job"
    with servers.view(imagined_jobs.imagine(folder, RANKS, STEPS, SAMPLES)) as server:
        yield server


def ask(server, route, /, **query):
    return server.get(f"profile/{route}", **query)


def columns(timeline, row):
    """Each as {name: percent}."""
    names = {**dict(enumerate(label["name"] for label in timeline["labels"])), -1: None}
    return [dict(zip(map(names.get, cell[1::2]), cell[2::2]))
            for cell in row["cells"] for _ in range(cell[0])]


def seconds(timeline):
    return {label["name"]: label["seconds"] for label in timeline["labels"]}


def named(rows, name, key="name"):
    (row,) = [row for row in rows if row[key] == name]
    return row


def test_every_rank_has_its_calls_at_their_times_although_the_clocks_differ(job):
    timeline = ask(job, "timeline", to=0.001, columns=10, rows=RANKS)
    step = [{STEP: 100}] + [{"MPI_Sendrecv": 100}] * 3 + [{STEP: 100}] + [{"[no region]": 100}] * 5
    assert [row["rank"] for row in timeline["rows"]] == list(range(RANKS))
    assert all(columns(timeline, row) == step for row in timeline["rows"])
    assert named(timeline["labels"], "MPI_Sendrecv")["kind"] == "mpi"


def test_a_column_has_the_shares_of_all_that_it_spans(job):
    timeline = ask(job, "timeline", to=0.003, columns=1, rows=1)
    assert columns(timeline, timeline["rows"][0]) == [
        {"[no region]": 50, "MPI_Sendrecv": 30, STEP: 20}]
    assert seconds(timeline)["MPI_Sendrecv"] == pytest.approx(RANKS * 3 * 300e-6)


def test_an_outer_level_takes_in_the_inner(job):
    assert seconds(ask(job, "timeline", to=0.001, depth=1)) == pytest.approx(
        {STEP: RANKS * 500e-6, "[no region]": RANKS * 500e-6})


def test_rows_are_bounded_cover_all_ranks_and_can_be_parted(job):
    rows = ask(job, "timeline")["rows"]
    assert len(rows) == 64
    assert [rank for row in rows for rank in range(row["rank"], row["last_rank"] + 1)] == list(
        range(RANKS))
    parted = ask(job, "timeline", first=rows[9]["first"], count=rows[9]["count"])["rows"]
    assert [row["rank"] for row in parted] == list(range(rows[9]["rank"], rows[10]["rank"]))
    assert [row["rank"] for row in ask(job, "timeline", rank="7,140")["rows"]] == [7, 140]
    finest = ask(job, "timeline", rows=512, columns=8192)
    assert len(finest["rows"]) * finest["columns"] <= 65536


def test_functions_beyond_the_limits_count_as_the_rest(job):
    timeline = ask(job, "timeline", layer="functions", to=(SAMPLES - 1) * 1e-6, columns=1, rows=1)
    (cell,) = columns(timeline, timeline["rows"][0])
    assert len(timeline["labels"]) == 100 and len(cell) == 7
    assert sum(cell.values()) == pytest.approx(100, abs=4)
    assert sum(seconds(timeline).values()) + timeline["rest_seconds"] == pytest.approx(
        RANKS * (SAMPLES - 1) * 1e-6, rel=1e-4)


@pytest.mark.parametrize("route, query, status, words", [
    ("timeline", {"from": 2, "to": 1}, 400, "is empty"),
    ("timeline", {"layer": "x"}, 400, "layer"),
    ("timeline", {"rows": 513}, 400, "rows"),
    ("ranks", {"metric": "x"}, 404, "no metric 'x'"),
    ("ranks", {"metric": "waiting", "time": "0,1"}, 404, "of the whole run"),
    ("diff/tree", {}, 400, "two"),
])
def test_what_cannot_be_answered_is_refused(job, route, query, status, words):
    response = job.request("GET", f"profile/{route}", **query)
    assert response.status == status and words in response.json["error"]


def test_paths_are_pruned_and_a_chosen_one_brings_its_callees(job):
    whole = ask(job, "ranks")
    assert whole["place_count"] == RANKS and len(whole["paths"]) == 251
    assert whole["paths"][0]["total"]["bins"] == [SAMPLES * 1000] * 64
    parents = {path["parent"] for path in whole["paths"]}
    cut = next(path for path in whole["paths"] if path["has_callees"] and path["id"] not in parents)
    chosen = ask(job, "ranks", path=cut["id"])
    callees = [path["total"]["sum"] for path in chosen["paths"] if path["parent"] == cut["id"]]
    own = named(chosen["paths"], cut["id"], "id")["self"]
    assert callees and sum(callees) + (own["sum"] if own else 0) == cut["total"]["sum"]
    values = [place["mean"] for place in chosen["places"]]
    assert sum(values) == cut["total"]["sum"] and max(values) == cut["total"]["most"]
    assert [place["mean"] for place in chosen["heaviest"]] == sorted(values, reverse=True)[:10]
    assert values[cut["total"]["most_at"]["rank"]] == max(values)


def test_a_real_jobs_waits_and_times_are_those_of_the_commands(program, tmp_path):
    late = mpi_jobs.OPEN_MPI.require().build(program, "mpi/late.c")
    mpi_jobs.OPEN_MPI.run(3, "hprof", "record", "--trace", "-g", "-o", "job", "--", late,
                          "late_sender", "n_to_n", cwd=tmp_path)
    waits = json.loads(support.run("hprof", "waits", "--json", tmp_path / "job").stdout)
    with servers.view(tmp_path / "job") as server:
        waiting = ask(server, "ranks", metric="waiting")
        assert [place["mean"] for place in waiting["places"]] == [
            sum(rank["waited_ns"].values()) for rank in waits["ranks"]]

        # A range that is read off the timeline chooses the same samples in the other routes.
        timeline = ask(server, "timeline", layer="functions", rank=1, columns=8192)
        width = timeline["to"] / timeline["columns"]
        busy = [at for at, cell in enumerate(columns(timeline, timeline["rows"][0]))
                if "dawdle" in cell]
        inside = ask(server, "ranks", time=f"{(busy[0] - 1) * width},{(busy[-1] + 2) * width}")
        dawdled = [sum((path["self"] or path["total"])["sum"] for path in answer["paths"]
                       if path["name"] == "dawdle")
                   for answer in (ask(server, "ranks"), inside)]
        assert dawdled[1] >= 0.95 * dawdled[0] > 0


def test_threads_stand_in_for_ranks(pair_server, pair_files):
    by_function = collections.Counter()
    for stack, count in support.folded(pair_files[1], "--samples").items():
        by_function.update({name: count for name in stack})
    ranks = ask(pair_server, "ranks")
    jets = named(ranks["paths"], "find_jets")["total"]
    assert (ranks["by"], ranks["place_count"]) == ("thread", 2)
    assert jets["bins"] == [0, by_function["find_jets"]]
    assert jets["most_at"]["tid"] == ask(pair_server, "timeline")["rows"][1]["tid"]


def test_regions_without_a_trace_are_placed_by_their_samples(pair_files, tmp_path):
    recording = nightly.record(pair_files[0].parent / "old" / "nightly", tmp_path / "plain.data")
    with servers.view(recording) as server:
        timeline = ask(server, "timeline", columns=8192)
    last = {name: at for at, cell in enumerate(columns(timeline, timeline["rows"][0]))
            for name in cell}
    assert not timeline["is_traced"] and timeline["layers"] == ["regions", "functions"]
    assert last["setup"] <= last["<b>event</b>"]


def test_a_profile_of_sums_has_no_timeline_but_a_balance(tmp_path):
    (tmp_path / "sums.folded").write_text("prog;main;solve 30\nprog;main 10\n")
    with servers.view(tmp_path / "sums.folded") as server:
        timeline = ask(server, "timeline")
        assert timeline["rows"] == [] and not timeline["takes_time"]
        assert named(ask(server, "ranks")["paths"], "main")["self"]["sum"] == 10


def test_the_comparison_is_that_of_hprof_diff(pair_server, pair_files):
    def by_command(*options):
        return json.loads(support.run("hprof", "diff", "--json", *options, *pair_files).stdout)

    def flagged(answer):
        return [(row["function"], row["a"], row["b"]) for row in answer["rows"] if row["flagged"]]

    served, printed = ask(pair_server, "diff/functions"), by_command()
    assert served["verdict"] == printed["verdict"] and served["rows"][:2] == printed["rows"][:2]
    assert [name for name, _, _ in flagged(served)] == ["fit_tracks", "calibrate"]
    assert flagged(ask(pair_server, "diff/tree")) == flagged(by_command("-g"))


def test_a_functions_lines_have_their_costs_and_the_edits(pair_server):
    (file,) = ask(pair_server, "diff/source", function="fit_tracks")["files"]
    lines = [line for line in file["lines"] if line["line"]]
    first = lines[0]["line"]
    assert [line["text"] for line in lines] == (
        nightly.NEW.expandtabs().splitlines()[first - 1:first - 1 + len(lines)])
    assert [(line["edit"], line["text_in_a"].strip())
            for line in file["lines"] if line["edit"]] == [
        ("edited", "const size_t candidates = 200;"),
        ("removed", "/* Few candidates are enough. */")]
    assert [(line["line_in_a"], line["line"]) for line in lines
            if line["cost"] and line["cost"]["flagged"]] == [
        tuple(nightly.line_of(nightly.SLOW_TEXT, source) for source in (nightly.OLD, nightly.NEW))]
    (with_callees,) = ask(pair_server, "diff/source", function="fit_tracks", children=1)["files"]
    assert [(line["text"].strip(), line["cost"]["b"]) for line in with_callees["lines"]
            if line["cost"] and line["cost"]["b"] > 5] == [(nightly.SLOW_TEXT, 600)]


def test_a_jobs_ranks_are_one_run_in_a_comparison(tmp_path):
    jobs = [imagined_jobs.imagine(tmp_path / name, 3, 1, 100) for name in "ab"]
    with servers.view(*jobs) as server:
        diff = ask(server, "diff/functions")
    assert [run["samples"] for run in diff["a"]["runs"]] == [300]


def test_a_wide_tree_is_pruned_until_it_is_zoomed(tmp_path):
    for name, extra in (("a", 0), ("b", 100_000)):
        (tmp_path / name).write_text(
            "".join(f"prog;main;wide;f{i} 100\n" for i in range(3000))
            + f"prog;main;grown {100_000 + extra}\n"
            + "prog;main;small;inside 50\nprog;main;small 200\n")
    with servers.view(tmp_path / "a", tmp_path / "b") as server:
        rows = ask(server, "diff/tree")["rows"]
        assert len(rows) == 1500 and "inside" not in [row["function"] for row in rows]
        assert {row["function"] for row in rows if row["flagged"]} == {"prog", "main", "grown"}
        zoomed = ask(server, "diff/tree", zoom=named(rows, "small", "function")["id"])["rows"]
    assert [(row["function"], row["parent"]) for row in zoomed] == [
        ("prog", None), ("main", 0), ("small", 1), ("inside", 2)]
