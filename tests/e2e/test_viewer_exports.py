# SPDX-License-Identifier: GPL-2.0-only
"""Flame graphs, and the files for speedscope and the Firefox Profiler."""

import collections
import json
import os
import pty
import xml.etree.ElementTree as ElementTree

import pytest

import hpctoolkit_files
import support

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = b'main;</title><script>&lt"]]> 1\nmain;\x1b[2J\xff\xef\xbf\xbf\xc3\xa9\\ 2\n'
AWKWARD_NAMES = ['</title><script>&lt"]]>', "\\x1b[2J\\xff\uffff\xe9\\"]


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """It has several events and threads, inlined calls, a loop and a cut stack."""
    path = tmp_path_factory.mktemp("database")
    for name, data in hpctoolkit_files.database().items():
        (path / name).write_bytes(data)
    return path


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "run.hprof"
    support.run("hprof", "record", "-g", "-o", path, "--", "sh", "-c",
                "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done")
    return path


@pytest.fixture(scope="module")
def node():
    modules = support.run(support.ROOT / "scripts" / "node-modules", status=None)
    if modules.returncode:
        pytest.skip(modules.stderr)
    return lambda script, *arguments: json.loads(support.run(
        "node", support.ROOT / "tests" / "js" / script, *arguments,
        env={"NODE_PATH": modules.stdout.strip()}).stdout)


@pytest.fixture
def export(tmp_path):
    def write(source, suffix, *options):
        if isinstance(source, bytes):
            (tmp_path / "in.folded").write_bytes(source)
            source = tmp_path / "in.folded"
        support.run("hprof", "export", "-o", tmp_path / f"out.{suffix}", *options, source)
        return tmp_path / f"out.{suffix}"

    return write


@pytest.mark.parametrize("options, start", [
    (["-o", "A.SVG"], b"<?xml"), (["--format", "flame-graph", "-o", "a.cubex"], b"<?xml"),
    (["-o", "a.speedscope.json"], b'{"$schema'), (["-o", "a.firefox.json"], b'{"meta'),
    (["--format", "CUBEX", "-o", "a"], b"0.index"),
])
def test_the_format_is_the_named_one_or_the_suffixs(database, tmp_path, options, start):
    support.run("hprof", "export", database, *options, cwd=tmp_path)
    assert (tmp_path / options[-1]).read_bytes().startswith(start)


def test_an_unknown_suffix_and_binary_on_a_terminal_are_refused(database, tmp_path):
    said = support.run("hprof", "export", database, "-o", tmp_path / "a.json", status=2).stderr
    assert "--format is missing" in said and not (tmp_path / "a.json").exists()
    ends = pty.openpty()
    said = support.run("hprof", "export", "--format=cube", database, stdout=ends[1], status=2)
    for end in ends:
        os.close(end)
    assert "not for a terminal" in said.stderr


@pytest.mark.parametrize("name", ["svg", "speedscope", "firefox", "cube"])
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(database, name):
    command = ("hprof", "export", "--format", name, "-e", "cycles", database)
    reader, writer = os.pipe()
    os.close(reader)
    assert not support.run(*command, stdout=writer).stderr
    os.close(writer)
    with open("/dev/full", "w") as full:
        assert "No space left" in support.run(*command, stdout=full, status=1).stderr


def as_stacks(profile):
    stacks = collections.Counter()
    for stack, weight in profile["stacks"]:
        stacks[tuple(stack)] += weight
    return stacks


def test_speedscope_reads_every_event(node, export, database):
    group = node("read_speedscope.js", export(database, "speedscope.json", "--loops"))
    assert [(profile["name"], profile["unit"], profile["total"]) for profile in group["profiles"]
            ] == [("CPUTIME (sec)", "nanoseconds", 31_750_000_000), ("cycles", "none", 31750),
                  ("trace_records", "none", 5)]
    for profile in group["profiles"]:
        assert as_stacks(profile) == support.folded(database, "--loops", "-e", profile["name"])


def test_speedscope_reads_a_recording(node, export, recording):
    (profile,) = node("read_speedscope.js", export(recording, "speedscope.json"))["profiles"]
    assert profile["total"] == support.info(recording)["totals"][profile["name"]] > 0
    assert as_stacks(profile) == support.folded(recording)


def test_speedscope_gets_no_process_that_the_input_lacks(node, export):
    (profile,) = node("read_speedscope.js", export(b"a;b 2\nc 3\n", "speedscope.json"))["profiles"]
    assert as_stacks(profile) == {("a", "b"): 2, ("c",): 3}


def test_names_stay_text_in_json(export):
    frames = json.loads(export(AWKWARD, "speedscope.json").read_text())["shared"]["frames"]
    strings = json.loads(export(AWKWARD, "firefox.json").read_text())["shared"]["stringArray"]
    assert {frame["name"] for frame in frames} & set(strings) >= set(AWKWARD_NAMES)


def firefox_stacks(profile, thread):
    shared = profile["shared"]
    frames, functions = shared["frameTable"], shared["funcTable"]

    def spell(stack):
        if stack is None:
            return ()
        frame = shared["stackTable"]["frame"][stack]
        name = shared["stringArray"][functions["name"][frames["func"][frame]]]
        category = profile["meta"]["categories"][frames["category"][frame]]["name"]
        return (*spell(shared["stackTable"]["prefix"][stack]),
                (name, frames["line"][frame], category))

    return dict(zip(map(spell, thread["samples"]["stack"]), thread["samples"]["weight"]))


def test_firefox_has_threads_lines_and_categories(export, database):
    profile = json.loads(export(database, "firefox.json", "--loops").read_text())
    threads, shared = profile["threads"], profile["shared"]
    for table in (*shared.values(), *(thread["samples"] for thread in threads)):
        if isinstance(table, dict):
            assert {len(column) for column in table.values() if isinstance(column, list)} == {
                table["length"]}
    assert [sum(thread["samples"]["weight"]) for thread in threads] == [1250, 6000, 24500]
    assert {thread["samples"]["weightType"] for thread in threads} == {"tracing-ms"}
    assert len({thread["tid"] for thread in threads}) == 3
    assert firefox_stacks(profile, threads[2]) == {
        (("main", 5, "User"),): 500,
        (("main", 10, "User"), ("loop at app.c:10", 11, "Loop"), ("step", 30, "Inlined")): 8000,
        (("[cut]", None, "Other"), ("lost", None, "User")): 16000}
    assert [shared["stringArray"][name] for name in shared["sources"]["filename"]] == [
        "/home/app.c"]


Box = collections.namedtuple("Box", "name kind x width y tooltip label")


def boxes(path):
    return [Box(frame[0].text.split("\n")[0], frame.get("class"), float(frame.get("x")[:-1]),
                float(frame.get("width")[:-1]), int(frame.get("y")), frame[0].text, frame[2].text)
            for frame in ElementTree.parse(path).find(f"{SVG}svg")]


def test_a_flame_graph_is_whole_without_its_script(export, database):
    graph = boxes(export(database, "svg", "--loops"))
    rows = sorted({box.y for box in graph}, reverse=True)
    assert [(rows.index(box.y), box.label, box.kind.rstrip("0123"), round(box.x * 0.3175, 2),
             round(box.width * 0.3175, 2)) for box in graph] == [
        (0, "all", "process", 0, 31.75), (1, "app", "process", 0, 31.75),
        (2, "[cut]", "cut", 0, 16), (3, "lost", "user", 0, 16), (2, "main", "user", 16, 15.75),
        (3, "loop at app.c:10", "loop", 16, 15), (4, "step", "inlined", 16, 15),
        (5, "sin", "user", 16, 3)]
    assert graph[-2].tooltip == "step\n15.000 s, 47.24%; self 37.80%\ninlined, in app"


def test_names_stay_text_in_a_flame_graph(export):
    path = export(AWKWARD, "svg")
    assert {box.label for box in boxes(path)} >= {
        name.replace("\uffff", "\\xef\\xbf\\xbf") for name in AWKWARD_NAMES}
    assert len(list(ElementTree.parse(path).iter(f"{SVG}script"))) == 1


def test_a_flame_graph_is_bounded_and_hides_no_cost(export):
    wide = "".join(f"wide;f{number} {1 + (number < 100)}\n" for number in range(20000))
    deep = f"{';'.join(['deep'] * 5000)} 20100\n{'long' * 5000} 20100\n"
    graph = boxes(export((wide + deep).encode(), "svg"))
    assert len(graph) < 1200 and max(len(box.name) for box in graph) == 401
    assert {box.name: round(box.width * 603) for box in graph if box.kind == "rest"} == {
        "[19900 more]": 19900, "[1 more]": 20100}
    assert min(box.y for box in graph) == 0


def test_zoom_search_and_details(node, export):
    path = export(b"main;walk;walk;leaf 30\nmain;walk 20\nmain;other;at[ 40\nmain 10\n", "svg")
    zoomed, pointed, searched, literal, reset = node(
        "use_flame_graph.js", path, "click:walk", "point:leaf", "search:^WA.k", "search:at[",
        "key:Escape")
    assert zoomed["shown"] == [["all", 0, 100], ["main", 0, 100], ["walk", 0, 100],
                               ["walk", 0, 60], ["leaf", 0, 60]]
    assert pointed["details"].startswith("leaf \u2014 30 ")
    assert (searched["found"], searched["status"]) == (["walk", "walk"], "^WA.k: 50.00%")
    assert (literal["found"], literal["status"]) == (["at["], "at[: 40.00%")
    assert not reset["found"] and reset["shown"][-2:] == [["other", 50, 40], ["at[", 50, 40]]
