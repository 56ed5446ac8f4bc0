# SPDX-License-Identifier: GPL-2.0-only
"""The timeline, the balance and the comparison, served and as saved pages."""

import re

import pytest

import imagined_jobs
import nightly
import servers
import support
from imagined_jobs import STEP

pytest_plugins = ["chart_fixtures"]

SLOW_LINE = nightly.line_of(nightly.SLOW_TEXT, nightly.NEW)

# The colour near the top of the plot, at a part of its width.
PIXEL = """(part) => {
    const canvas = document.querySelector(".plot canvas");
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(canvas, -Math.round(part * canvas.width), -3);
    return [...copy.getImageData(0, 0, 1, 1).data].join(", ");
}"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """150 ranks. Of each of 4 milliseconds, the first half is a step, with MPI in its middle."""
    return imagined_jobs.imagine(tmp_path_factory.mktemp("charts") / "job", 150, 4, 20)


@pytest.fixture(scope="module")
def job_server(job):
    with servers.view(job) as server:
        yield server


@pytest.fixture
def open_view(open_page):
    def open_one(server, fragment, **options):
        page = open_page(server.url, fragment.removeprefix("#"), **options)
        page.base = server.base
        return page

    return open_one


@pytest.fixture
def open_saved(open_page, tmp_path):
    def open_one(inputs, fragment):
        support.run("hprof", "view", "--html", tmp_path / "page.html", *inputs)
        return open_page((tmp_path / "page.html").as_uri(), fragment)

    return open_one


def drag(page, first, last):
    """Between these parts of the plot's width."""
    box = page.locator(".plot").boundingBox()
    page.mouse.move(box["x"] + first * box["width"], box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + last * box["width"], box["y"] + 5)
    page.mouse.up()
    page.settle()


def span_of(page, key):
    return [float(end) for end in re.search(rf"\b{key}=([\d.,]+)", page.fragment())[1].split(",")]


def legend(page):
    return [name.strip() for name in page.texts(".timeline-legend tbody td:first-child")]


def swatch(page, name):
    return dict(page.evaluate("""[...document.querySelectorAll(".timeline-legend .swatch")].map(
        (at) => [at.parentNode.innerText.trim(), getComputedStyle(at).backgroundColor])"""))[name]


def pixel(page, part):
    return "rgb({}, {}, {})".format(*page.evaluate(f"({PIXEL})({part})").split(", "))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_timeline_is_painted_as_its_legend_says(open_view, job_server, scheme):
    page = open_view(job_server, "#/timeline?zoom=0,0.001", colorScheme=scheme)
    assert legend(page) == ["outside regions and MPI calls", "MPI_Sendrecv", STEP]
    assert pixel(page, 0.05) == pixel(page, 0.45) == swatch(page, STEP)
    assert pixel(page, 0.75) == swatch(page, "outside regions and MPI calls") != pixel(page, 0.05)

    page.click(page.getByRole("button", name="MPI_Sendrecv", exact=True))
    assert "highlight=MPI_Sendrecv" in page.fragment() and pixel(page, 0.05) == pixel(page, 0.75)


def test_grouped_ranks_part_and_lead_to_their_flame_graphs(open_view, job_server):
    page = open_view(job_server, "#/timeline")
    assert len(page.texts(".names a")) == 64 and "several of the 150 ranks" in page.text()
    page.click(page.getByText("ranks 4–6", exact=True))
    assert page.texts(".names a") == ["rank 4", "rank 5", "rank 6"]
    page.locator(".plot").focus()
    page.press("ArrowDown", "o")
    assert page.fragment() == "#/flame?rank=5"


def test_the_menu_of_ranks_narrows_the_views(open_view, job_server):
    page = open_view(job_server, "#/functions")
    assert "3,000 samples" in page.text(".selection .amount")
    page.getByLabel("Rank", exact=True).selectOption("149")
    page.settle()
    assert page.fragment() == "#/functions?rank=149"
    assert "20 samples, 0.7% of the whole" in page.text(".selection .amount")
    page.click(page.getByRole("link", name="Timeline"))
    assert page.texts(".names a") == ["rank 149"]


def test_a_dragged_range_narrows_the_other_views(open_view, job_server):
    page = open_view(job_server, "#/timeline?zoom=0,0.00002")
    drag(page, 0.275, 0.775)
    assert span_of(page, "time") == pytest.approx([5.5e-6, 15.5e-6], abs=1e-7)
    page.click(page.getByRole("link", name="its functions"))
    assert "1,500 samples, 50.0% of the whole" in page.text(".selection")
    page.click(page.getByRole("link", name="Balance"))
    assert "1.50 ms" in page.text(".metrics") and "Drop the range" in page.text()


def test_the_timeline_works_by_keyboard(open_view, job_server):
    page = open_view(job_server, "#/timeline?rank=3")
    page.press("+")
    assert span_of(page, "zoom") == pytest.approx([0.000875, 0.002625], abs=1e-5)
    page.press("ArrowLeft")
    assert re.match(r"rank 3\son node0\sat 0.0017\d+ s:\soutside", page.text(".readout"))
    page.press("Shift+ArrowRight", "Shift+ArrowRight", "Enter")
    assert span_of(page, "zoom") == span_of(page, "time") == pytest.approx(
        [0.001715, 0.001785], abs=1e-5)
    page.press("Escape", "Escape")
    assert page.fragment() == "#/timeline?rank=3"


def test_a_profile_without_times_says_what_to_record(open_view, tmp_path):
    (tmp_path / "sums.folded").write_text("prog;main;<img src=x> 30\n")
    with servers.view(tmp_path / "sums.folded") as server:
        page = open_view(server, "#/timeline")
        assert "has no times" in page.text() and "hprof record -g" in page.text()
        page.visit("#/ranks")
        assert "<img src=x>" in page.text(".paths") and "only one thread" in page.text()


def test_the_panes_of_the_balance_follow_each_other(open_view, job_server):
    page = open_view(job_server, "#/ranks")
    assert "over 150 ranks" in page.text(".balance") and len(page.texts(".bars tr")) == 10
    assert not page.texts(".uneven"), "these ranks differ only by the luck of their samples"
    page.press("ArrowDown", "ArrowDown")
    chosen = job_server.get("profile/ranks", path=re.search(r"path=(\w+)", page.fragment())[1])
    (path,) = [path for path in chosen["paths"] if path["id"] == chosen["path"]]
    assert page.text(".chosen") == f"cpu-clock in {path['name']}"
    assert page.texts(".bars a") == [f"rank {one['first']['rank']}" for one in chosen["heaviest"]]

    rows = len(page.texts(".paths tbody tr"))
    page.press("ArrowLeft")
    assert len(page.texts(".paths tbody tr")) < rows
    page.click(page.getByRole("radio", name="critical path"))
    assert "metric=critical_path" in page.fragment()
    assert page.text(".chosen").startswith("critical path in")


def test_a_thread_of_the_balance_leads_to_its_flame_graph(open_view, pair_server):
    page = open_view(pair_server, "#/ranks")
    page.click(page.locator(".paths td", hasText="find_jets"))
    assert page.texts(".bars .number") == ["0", "250"]
    assert page.text("[aria-selected=true] .uneven") == "×2.0"
    page.reload()
    page.settle()
    assert "find_jets" in page.text(".paths [aria-selected=true]")
    page.click(page.locator(".bars a").last())
    assert "find_jets" in page.text(".boxes") and "fit_tracks" not in page.text(".boxes")


def check_comparison(page):
    assert "fit_tracks" in page.text(".diff-summary h2")
    assert page.texts(".is-worse")[-1:] == ["▲ fit_tracks (200% more)"]
    assert page.texts(".is-better") == ["▼ calibrate (66.7% less)"]
    colours = dict(page.evaluate("""[...document.querySelectorAll(".box")].map((box) =>
        [box.title.split("\\n")[0], box.style.background])"""))
    assert colours["find_jets"] == "var(--fill-neutral)" and "worse" in colours["fit_tracks"]

    page.click(page.getByRole("link", name=f"nightly.c:{SLOW_LINE}"))
    assert page.text("#current-line").split() == [
        "200", "600", "▲", "200%", "more", str(nightly.line_of(nightly.SLOW_TEXT, nightly.OLD)),
        str(SLOW_LINE), *nightly.SLOW_TEXT.split()]
    assert page.locator("nav [aria-current]").getAttribute("href") == page.fragment()
    page.press("p")
    assert "edited" in page.text("#current-line") and "= 600;" in page.text("#current-line")

    page.back()
    page.click(".is-better")
    page.press("s")
    assert "gains[i * PAGE] = 1;" in page.text("#current-line")


def test_a_pair_opens_on_its_changes_which_lead_to_their_lines(open_view, pair_server):
    check_comparison(open_view(pair_server, ""))


def test_a_saved_comparison_leads_to_its_lines(open_saved, pair_files):
    check_comparison(open_saved(pair_files, ""))


def test_a_saved_page_zooms_and_has_the_balance(open_saved, job):
    page = open_saved([job], "#/timeline")
    drag(page, 0.3 / 3.5 + 1 / 3.5, 0.38 / 3.5 + 1 / 3.5)
    assert "time=" not in page.fragment()
    page.click(page.getByRole("button", name="Zoom to the range"))
    assert legend(page) == ["MPI_Sendrecv"]
    page.visit("#/timeline?layer=functions&by=thread")
    assert legend(page)[0].startswith("function_")

    page.visit("#/ranks")
    page.press("ArrowDown", "ArrowDown")
    assert re.search(r"rank \d+ has the most", page.text(".balance"))
    assert page.text(".columns + p").startswith("rank 0 to rank 2")
    for name in ("critical path", "cpu-clock"):
        page.click(page.getByRole("radio", name=name))
        assert page.text(".chosen").startswith(name)
