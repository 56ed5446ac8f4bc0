# SPDX-License-Identifier: GPL-2.0-only
"""A warehouse's pages: from a flag to the line that a commit made slower, and without raw files."""

import contextlib
import re
import shutil

import pytest

import databases
import nightly
import servers

BEFORE, AFTER = 8, 4
AUTHOR = "<img src=x> <x@example.org>"
WORKLOAD = "reco <i>&amp;"
SLOW_LINE = nightly.line_of(nightly.SLOW_TEXT, nightly.NEW)


def commit(number):
    return f"{number:x}" * 40


@pytest.fixture(scope="module")
def stored(perf_events, tmp_path_factory):
    """One source file, which is edited in place, and is gone by the time that it is looked at."""
    folder, work = tmp_path_factory.mktemp("warehouse"), tmp_path_factory.mktemp("work")
    database, number = databases.sqlite(folder / "runs.db"), 0
    for source, count in ((nightly.OLD, BEFORE), (nightly.NEW, AFTER)):
        program = nightly.build(work, source)
        for number in range(number + 1, number + 1 + count):
            database.hprof("add", "--workload", WORKLOAD, "--commit", commit(number), "--author",
                           AUTHOR, "--commit-time", f"2026-03-{number:02}T12:00:00Z", "--tag",
                           "site=<b>", nightly.record(program, work / "run.data", "--trace"))
    shutil.rmtree(work)
    return folder


@pytest.fixture
def database(stored, tmp_path):
    return databases.sqlite(shutil.copytree(stored, tmp_path / "copy") / "runs.db")


@pytest.fixture
def open_warehouse(open_page, database, tmp_path):
    with contextlib.ExitStack() as stack:
        def open_one(fragment):
            server = stack.enter_context(servers.serve(database.location, tmp_path))
            page = open_page(server.url, fragment.removeprefix("#"))
            page.base = server.base
            return page

        yield open_one


def marks(page, title):
    return page.locator(f'.trend:has(figcaption [title="{title}"]) .mark text')


def slow_flag(page):
    return page.locator(".flag", hasText="fit_tracks")


def test_a_trends_flag_leads_to_the_diff_and_on_to_the_changed_line(open_warehouse):
    page = open_warehouse("")
    assert f"First seen in {commit(BEFORE + 1)[:8]} by <img src=x> on 2026-03-09" in (
        slow_flag(page).innerText())
    page.click(slow_flag(page).getByRole("link", name="Show the trend"))
    assert page.text("main .toolbar h2") == WORKLOAD
    assert marks(page, "calibrate").textContent() == "▼ −66.7%"
    assert marks(page, "The whole run").textContent().startswith("▲ +")
    assert marks(page, "find_jets").count() == 0

    page.click(marks(page, "fit_tracks"))
    assert page.fragment().startswith("#/diff?") and "run=4,5,6,7,8..9,10,11,12" in page.fragment()
    assert "▲ 200% more" in page.text(".diff-table .wanted")
    assert "▲ fit_tracks (200% more)" in page.texts(".is-worse")

    page.click(page.getByRole("link", name=f"nightly.c:{SLOW_LINE}"))
    assert page.text("#current-line").endswith(nightly.SLOW_TEXT)
    assert page.text(".diff-listing .new").strip() == "const size_t candidates = 600;"
    assert "candidates = 200;" in page.texts(".diff-listing del")[0]

    page.visit("#/workloads")
    page.click(page.locator(".flag", hasText="<b>event</b>").getByText("See what changed"))
    assert "fit_tracks" in page.text(".diff-table") and "calibrate" not in page.text(".diff-table")

    # A stored run's timeline comes from a confined process, which reads the file again.
    page.visit("#/timeline?run=12")
    assert "<b>event</b>" in page.text(".timeline-legend")


def test_the_printed_link_of_a_regions_flag_leads_to_the_region(open_warehouse, database):
    (flag,) = [flag for flag in database.json("flags")["flags"] if flag["name"] == "<b>event</b>"]
    page = open_warehouse(flag["diff"]["url"].partition("#")[2])
    assert "<b>event</b>" in page.text(".diff-table .wanted")


def test_fractional_counts_are_shown_as_they_were_written(open_warehouse, database, tmp_path):
    for run in range(BEFORE + AFTER):
        path = tmp_path / f"{run}.folded"
        path.write_text(f"p;solve {400 if run < BEFORE else 800.25}\np;run{run} 1\n")
        database.hprof("add", "--workload", "fractions", path)
    card = open_warehouse("").locator(".flag", hasText="solve").innerText()
    assert "From 400 to 800 a run" in card and "unknown" not in card


def test_the_way_to_the_line_needs_only_the_keyboard(open_warehouse):
    page = open_warehouse("#/trend")
    page.press("ArrowLeft", "ArrowLeft", "ArrowLeft")
    assert page.text(".run-bar").startswith(f"Run {BEFORE + 1}")
    page.press("c")
    assert f"run={BEFORE}..{BEFORE + 1}" in page.fragment()
    page.press("Enter")
    assert page.text("#current-line").endswith(nightly.SLOW_TEXT)


def test_a_flag_is_acknowledged_and_reopened(open_warehouse, database):
    def stored_flag():
        (flag,) = [flag for flag in database.json("flags", status=None)["flags"]
                   if flag["function"] == "fit_tracks"]
        return flag

    page = open_warehouse("#/trend")
    page.click(slow_flag(page).getByRole("button", name="Acknowledge"))
    page.keyboard.type("more <tracks> & fine")
    page.getByLabel("Your name").fill("Shifter")
    page.press("Enter")
    assert re.search("by Shifter on .*: more <tracks> & fine", slow_flag(page).innerText())
    assert stored_flag()["acknowledgement"]["note"] == "more <tracks> & fine"
    page.visit("#/workloads")
    assert slow_flag(page).count() == 0
    page.back()
    page.click(slow_flag(page).getByRole("button", name="Reopen"))
    assert stored_flag()["state"] == "open"


def test_runs_are_listed_compared_and_pinned(open_warehouse, database):
    page = open_warehouse("#/runs")
    assert page.texts("tbody td:nth-child(3)") == [str(run) for run in range(12, 0, -1)]
    page.click(page.getByLabel("Run 2 as before"))
    page.click(page.getByLabel("Run 3 as after"))
    page.click(page.getByRole("link", name="Compare 2 with 3"))
    assert page.text(".diff-summary h2").startswith("No change") and not page.texts(".is-worse")

    page.click(page.locator(".diff-summary").getByRole("link", name="3"))
    page.click(page.getByRole("link", name="Summary", exact=True))
    assert commit(3) in page.text(".facts") and "site\n<b>" in page.text(".facts")
    page.click(page.getByRole("button", name="Pin"))
    assert database.json("show", "3")["is_pinned"] and page.texts(".tag") == ["pinned"]


def test_summaries_answer_once_the_raw_files_have_expired(open_warehouse, database):
    database.hprof("prune", "--max-runs", AFTER + 1)
    page = open_warehouse("#/trend")
    page.click(slow_flag(page).getByRole("link", name="See what changed"))
    assert "run=8..9,10,11,12" in page.fragment() and f"nightly.c:{SLOW_LINE}" in page.text()

    # As from a link that was sent before they expired.
    page.expected_faults.append("status of 410")
    page.visit("#/diff?run=7,8..9")
    page.click(page.getByRole("link", name="See the call paths and the changed lines"))
    assert page.fragment() == "#/diff?run=8..9"

    database.hprof("prune", "--max-runs", 1)
    page.visit("#/trend")
    page.click(slow_flag(page).getByRole("link", name="See what changed"))
    assert "▲ 200% more" in page.text(".diff-table .wanted")
    assert f"git diff {commit(8)[:8]} {commit(9)[:8]}" in page.text(".notice")
    page.click(page.getByRole("link", name="find_jets"))
    assert page.texts(".trend figcaption strong")[1] == "find_jets"
    page.visit("#/run?id=1")
    assert "has expired" in page.text() and "calibrate" in page.texts(".costs")[-1]
