# SPDX-License-Identifier: GPL-2.0-only
"""Findings, flame graph, tables and source: under hprof view, saved, and in a warehouse."""

import contextlib
import re
import urllib.parse

import pytest

import call_trees
import region_programs
import servers
import support
from call_trees import MARKUP, PROCESS, weight_of
from readers import run_without_loss

STACKS = {
    (PROCESS, "main", "solve", "multiply"): 500,
    (PROCESS, "main", "solve", "multiply", "allocate"): 100,
    (PROCESS, "main", "solve", "größe(a, b)"): 100,
    (PROCESS, "main", "read", "allocate"): 200,
    (PROCESS, "main", MARKUP): 100,
}
MODES = ["view", "page", "warehouse"]
CURSOR = "tr[aria-selected=true] .name"


@contextlib.contextmanager
def shown(recording, mode):
    """Gives a function from open_page() and a fragment to a page of the recording."""
    folder = recording.parent
    if mode == "page":
        support.run("hprof", "view", "--html", folder / "page.html", recording)
        yield lambda open_page, fragment: open_page((folder / "page.html").as_uri(), fragment)
    elif mode == "view":
        with servers.view(recording) as server:
            yield lambda open_page, fragment: open_page(server.base,
                                                        f"#token={server.token}{fragment[1:]}")
    else:
        support.run("hprof", "warehouse", "add", "--db", folder / "db", "--workload", "w",
                    recording)
        with servers.serve(folder / "db", folder) as server:
            yield lambda open_page, fragment: open_page(
                server.base, f"{fragment}{'&' if '?' in fragment else '?'}run=1")


@pytest.fixture(scope="module", params=MODES)
def known(request, tmp_path_factory):
    recording = call_trees.record(tmp_path_factory.mktemp("known") / "known.hprof", STACKS)
    with shown(recording, request.param) as show:
        yield show


@pytest.fixture(scope="module")
def annotated_recording(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("annotated") / "annotated.hprof"
    run_without_loss("hprof", "record", "-g", "-o", path, "--", program("annotated.c"))
    return path


def parameters(page):
    return dict(urllib.parse.parse_qsl(page.fragment().partition("?")[2]))


def widths(page):
    """Of the boxes, as drawn, in percent of the graph. Those of one name are added up."""
    return page.evaluate("""[...document.querySelectorAll(".box")].reduce((sums, box) => ({
        ...sums, [box.textContent]: (sums[box.textContent] ?? 0) +
            Math.round(100 * box.offsetWidth / box.parentElement.offsetWidth)}), {})""")


def rows(page):
    """Each row's name, and its first two shares."""
    return [tuple(row) for row in page.evaluate("""[...document.querySelectorAll("tbody tr")].map(
        (row) => [row.querySelector(".name").title, ...[...row.querySelectorAll(".share")].map(
            (cell) => parseFloat(cell.textContent) || 0)])""")]


def search(page, text):
    page.press("/")
    page.keyboard.type(text)
    page.press("Enter")


def test_flame_graph_zooms_searches_and_keeps_both_in_its_url(open_page, known):
    page = known(open_page, "#/flame")
    whole = {"all": 100, PROCESS: 100, "main": 100, "solve": 70, "multiply": 60, "allocate": 30,
             "größe(a, b)": 10, "read": 20, MARKUP: 10}
    assert widths(page) == whole
    page.click(page.getByRole("treeitem", name="solve"))
    zoomed = widths(page)
    assert (zoomed["solve"], zoomed["multiply"], "read" in zoomed) == (100, 86, False)
    search(page, "ALLOC|größe(a")
    assert page.text("[role=status]") == "40.0% is in or under 3 matches"
    assert sorted(page.texts(".is-match")) == ["allocate", "größe(a, b)"]

    page.reload()
    page.settle()
    assert widths(page) == zoomed and len(page.texts(".is-match")) == 2
    page.back()
    assert widths(page) == zoomed and page.getByRole("searchbox").inputValue() == ""
    page.back()
    assert widths(page) == whole
    page.goForward()
    page.settle()
    assert widths(page) == zoomed

    page.mouse.move(0, 0)
    page.press("Escape", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert widths(page) == dict.fromkeys(["all", PROCESS, "main", "read", "allocate"], 100)
    assert "Total 20.0%" in page.text(".details")
    page.press("Backspace")
    assert widths(page) == whole
    page.press("?")
    assert "zoom in on a box" in page.text("dialog")


def test_tables_open_by_keyboard_along_the_hot_path(open_page, known):
    page = known(open_page, "#/top-down")
    assert rows(page) == [(PROCESS, 100, 0), ("main", 100, 0), ("solve", 70, 0), ("read", 20, 0),
                          (MARKUP, 10, 10)]
    page.click(page.getByRole("button", name="Hot path"))
    assert page.text(CURSOR) == "multiply" and ("allocate", 10, 10) in rows(page)
    page.reload()
    page.settle()
    assert page.text(CURSOR) == "multiply"
    search(page, "allocate")
    page.press("n")
    assert page.text(CURSOR) == "allocate" and ("allocate", 20, 20) in rows(page)
    page.press("ArrowLeft")
    assert page.text(CURSOR) == "read"
    page.press("ArrowLeft")
    assert ("allocate", 20, 20) not in rows(page)

    page.click(page.getByRole("link", name="Bottom-up"))
    assert rows(page) == [("allocate", 30, 30), ("read", 20, 20), ("multiply", 10, 10)]
    page.press("h")
    assert page.text(CURSOR).startswith(PROCESS)

    page.click(page.getByRole("link", name="Functions"))
    assert rows(page) == [("allocate", 30, 30)]
    page.press("/", "Escape")
    assert rows(page)[:2] == [("multiply", 50, 60), ("allocate", 30, 30)]
    page.click(page.getByRole("button", name="Total"))
    assert rows(page)[:2] == [("main", 0, 100), ("solve", 0, 70)]
    assert MARKUP in page.texts("td.name") and not page.locator("img").count()


@pytest.mark.parametrize("mode", MODES)
def test_a_finding_leads_to_its_line_and_its_instructions(open_page, annotated_recording, mode):
    line = call_trees.line_of("annotated.c", "sixty:")
    with shown(annotated_recording, mode) as show:
        page = show(open_page, "#/")
        assert page.text("nav [aria-current]") == "Findings"
        page.click(page.locator(".place", hasText="sixty: größe").first())
        source, code = (page.getByRole("grid", name=name) for name in ("Source", "Machine code"))
        assert re.search(rf"%\s+{line}\s+SPIN\(\); /\* sixty: größe",
                         source.locator("[aria-selected=true]").innerText())
        assert set(code.locator(".related .line").allInnerTexts()) == {str(line)}
        assert "%" in code.locator("[aria-selected=true] .heat").first().innerText()
        page.press("ArrowDown")
        assert parameters(page)["line"] == str(line + 1)
        page.press("Tab", "n")
        assert parameters(page)["address"].startswith("0x")
        page.back()
        assert page.text("nav [aria-current]") == "Findings"

        page.press("2")
        page.click(page.getByRole("treeitem", name="light", exact=True))
        page.press("s")
        assert "SPIN(); /* t" in source.locator("[aria-selected=true]").innerText()


def test_what_was_pruned_is_searched_and_comes_on_demand(open_page, tmp_path):
    stacks = call_trees.random_stacks(seed=1, count=6000)
    stacks.update({(PROCESS, "wide", f"leaf_{number}"): 1 for number in range(400)})
    share = 100 * weight_of(stacks, lambda stack: "work_7" in stack) / sum(stacks.values())
    with shown(call_trees.record(tmp_path / "many.hprof", stacks), "view") as show:
        page = show(open_page, "#/flame?search=work_7")
        assert page.text("[role=status]").startswith(f"{share:.1f}% is in or under")
        page.visit("#/top-down?search=^leaf_399$")
        page.press("n")
        assert page.text(CURSOR) == "leaf_399"
        page.press("ArrowDown")
        assert page.text(CURSOR) == "369 more…"
        page.press("Enter", "End", "Enter")
        assert not any(name.endswith("more…") for name in page.texts("td.name")[-3:])
        others = len(["the heading", PROCESS, "wide", "main"]) + 30  # main's callees
        assert page.getByRole("treegrid").getAttribute("aria-rowcount") == str(others + 400)


def test_long_tables_draw_only_the_rows_near_those_in_sight(open_page, tmp_path):
    def in_sight():
        """The names in the middle of the window, and of the chosen row if that can be seen."""
        assert page.locator("td.name").count() <= 200
        return page.evaluate("""[innerHeight / 2, document.querySelector("tr[aria-selected=true]")
            ?.getBoundingClientRect().top + 9 || 0].map((y) =>
            document.elementFromPoint(30, y)?.closest("tr")?.querySelector(".name")?.title)""")

    def scroll_to(part):
        page.evaluate(f"(box => box.scrollTop = {part} * box.scrollHeight)("
                      "document.querySelector('.fills'))")
        page.settle()

    depth = 3000
    stacks = {(PROCESS, *(f"level_{level}" for level in range(depth))): 9}
    with shown(call_trees.record(tmp_path / "deep.hprof", stacks), "view") as show:
        page = show(open_page, "#/top-down")
        page.press("h")
        assert in_sight()[1] == f"level_{depth - 1}"
        scroll_to(0.5)
        assert int(in_sight()[0].removeprefix("level_")) == pytest.approx(depth / 2, abs=30)
        page.press("ArrowUp")
        assert in_sight()[1] == f"level_{depth - 2}"
        page.reload()
        page.settle()
        assert in_sight()[1] == f"level_{depth - 2}"
        page.press("Home")
        assert in_sight()[1] == PROCESS

        page.press("5")
        page.click(page.getByRole("button", name="Show more"))
        page.getByRole("grid").focus()
        page.press("End")
        assert in_sight()[1] and page.locator("#row-499[aria-selected=true]").count()


def test_an_empty_profile_says_so_in_every_view(open_page, perf_events, tmp_path):
    path = tmp_path / "empty.hprof"
    support.run("hprof", "record", "-e", "page-faults:u", "-c", "1000000", "--fixed-period",
                "-o", path, "--", "true")
    with shown(path, "view") as show:
        page = show(open_page, "#/")
        assert page.texts(".card h2")[0].startswith("No samples")
        assert "stands out from the noise" not in page.text()
        for key in "234567":
            page.press(key)
            assert re.search("no samples|no function|nothing to draw", page.text()), key


@pytest.mark.parametrize("mode", MODES[:2])
def test_every_view_keeps_to_the_selection(open_page, program, perf_events, tmp_path, mode):
    def touchers(selector):
        return set(re.findall(r"touch_(\w+)", " ".join(page.texts(selector))))

    def choose(menu, text):
        option = page.getByLabel(menu, exact=True).locator("option", hasText=text).first()
        page.getByLabel(menu, exact=True).selectOption(option.getAttribute("value"))
        page.settle()

    # Without stacks, whose copies might not fit in the ring.
    path = tmp_path / "phases.hprof"
    support.run("hprof", "record", *region_programs.FAULTS, "-e", "major-faults:u",
                "-o", path, "--", region_programs.phases(program), "phases")
    with shown(path, mode) as show:
        page = show(open_page, "#/flame")
        assert touchers(".box") >= {"setup", "event", "fit", "outside"}
        choose("Region", "event/fit")
        assert touchers(".box") == {"fit"}
        for tab in ("Findings", "Top-down", "Bottom-up", "Functions", "Source"):
            page.click(page.getByRole("link", name=tab, exact=True))
            if tab == "Top-down":
                page.press("h")
            assert touchers("main :is(.name, h2)") == {"fit"}, tab
        page.click(page.getByRole("link", name="Functions", exact=True))
        choose("Region", "All")
        worker = page.getByLabel("Thread").locator("option").last().getAttribute("value")
        choose("Thread", worker)
        assert touchers(".name") and not touchers(".name") & {"fit", "outside"}
        choose("Thread", "All")
        if mode == "view":
            page.visit("#/functions?event=page-faults:u")
            assert not page.texts(".chip"), "a flag's link names even the default event"
        choose("Event", "major-faults")
        assert "major-faults" in page.text(".selection .amount") and "fit" not in touchers(".name")


def test_a_range_of_time_narrows_the_views(open_page, annotated_recording):
    def samples(*options):
        report = support.run("hprof", "report", annotated_recording, *options).stdout
        return re.search(r": ([\d,]+ samples),", report)[1]

    with shown(annotated_recording, "view") as show:
        page = show(open_page, "#/flame?time=10%25-90%25")
        assert f', {samples("--time", "10%-90%")}' in page.text(".details")
        page.click(page.getByRole("button", name="Time: 10%-90%"))
        assert f", {samples()}" in page.text(".details")


def test_the_timeline_names_an_inlined_function_as_the_tables_do(annotated_recording):
    with servers.view(annotated_recording) as server:
        labels = server.get("profile/timeline", layer="functions")["labels"]
    assert {"inner", "light"} <= {label["name"] for label in labels}


def test_losses_and_warnings_are_over_every_view(open_page, annotated_recording, tmp_path):
    cut = tmp_path / "cut.hprof"
    cut.write_bytes(annotated_recording.read_bytes()[:-10])
    with shown(cut, "view") as show:
        page = show(open_page, "#/")
        for key in "123456":
            page.press(key)
            assert re.match("Take care: .*cut.hprof", page.text(".cautions summary"))


def test_the_token_is_asked_for_and_kept_out_of_links(open_page, annotated_recording):
    with servers.view(annotated_recording) as server:
        page = open_page(server.base, "#token=wrong/flame")
        page.expected_faults += ["status of 40[01]"]
        page.getByLabel("Token", exact=True).fill(server.token)
        page.press("Enter")
        page.locator(".box").first().waitFor()
        assert page.fragment() == "#/flame"

        page.visit("#/flame?tid=1")
        assert page.getByRole("alert").count() == 1
        page.click(page.getByRole("button", name="Thread: 1"))
        assert "heavy" in widths(page)


def test_the_theme_follows_the_system_until_it_is_chosen(open_page, annotated_recording):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    with servers.view(annotated_recording) as server:
        page = open_page(server.base, f"#token={server.token}", colorScheme="dark")
        assert is_dark()
        page.press("t")
        page.reload()
        page.settle()
        assert not is_dark()
