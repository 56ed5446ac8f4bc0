# SPDX-License-Identifier: GPL-2.0-only
"""The routes behind the viewer's findings, trees, tables and source, against known stacks."""

import collections
import itertools
import json
import re

import pytest

import call_trees
import servers
import support
from call_trees import PROCESS, weight_of
from readers import run_without_loss

STACKS = call_trees.random_stacks(seed=7, count=3000)
WHOLE = sum(STACKS.values())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    path = call_trees.record(tmp_path_factory.mktemp("tree") / "a.hprof", STACKS)
    with servers.view(path) as one:
        yield one


@pytest.fixture(scope="module")
def annotated(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("annotated") / "a.hprof"
    run_without_loss("hprof", "record", "-g", "-o", path, "--", program("annotated.c"))
    with servers.view(path) as one:
        yield path, one


def by_path(answer):
    paths = []
    for node in answer["nodes"]:
        paths.append(() if node["parent"] is None else (*paths[node["parent"]], node["name"]))
    assert len(set(paths)) == len(paths) == len({node["id"] for node in answer["nodes"]})
    return dict(zip(paths, answer["nodes"]))


def totals(stacks):
    sums = collections.Counter()
    for stack, weight in stacks.items():
        sums.update({stack[:depth]: weight for depth in range(len(stack) + 1)})
    return sums


def test_a_pruned_tree_has_the_heaviest_nodes(server):
    sent, expected = by_path(server.get("profile/tree", limit=300)), totals(STACKS)
    assert len(sent) == 301
    children = collections.Counter(path[:-1] for path in expected if path)
    for path, node in sent.items():
        assert (node["total_weight"], node["weight"], node["children"]) == (
            expected[path], STACKS[path], children[path])
    assert min(node["total_weight"] for node in sent.values()) >= max(
        weight for path, weight in expected.items() if path not in sent)


def test_any_node_comes_by_its_id_with_its_callers(server):
    whole = by_path(server.get("profile/tree", limit=100_000))
    assert whole.keys() == totals(STACKS).keys()
    path = max(whole, key=len)
    part = by_path(server.get("profile/tree", node=whole[path]["id"], limit=1))
    assert all(part[path[:depth]]["id"] == whole[path[:depth]]["id"]
               for depth in range(len(path) + 1))
    narrowed = by_path(server.get("profile/tree", focus="Needle", limit=100_000))
    assert len(narrowed) < len(whole)
    assert all(node["id"] == whole[path]["id"] for path, node in narrowed.items())


def test_only_children_lists_one_level(server):
    main = by_path(server.get("profile/tree"))[PROCESS, "main"]
    sent = by_path(server.get("profile/tree", node=main["id"], only_children=1, limit=1000))
    assert sent.keys() == {path for path in totals(STACKS) if len(path) <= 3}


@pytest.mark.parametrize("search, pattern", [
    ("needle", "Needle"), ("work_1", "work_1"), ("^WORK_1$", "^work_1$"),
    ("_2$|^need", "_2$|^Need"), ("^ork", "^$"), ("|^|$|^$", "^$"), ("work.1", "^$"),
])
def test_a_search_counts_what_is_pruned_and_each_stack_once(server, search, pattern):
    answer = server.get("profile/tree", search=search, limit=5)
    for path, node in by_path(answer).items():
        assert node["matched_weight"] == weight_of(STACKS, lambda stack: (
            stack[:len(path)] == path
            and any(re.search(pattern, name) for name in stack[max(len(path) - 1, 0):])))
    outermost = {path: weight for path, weight in totals(STACKS).items()
                 if [bool(re.search(pattern, name)) for name in path][::-1].count(True) == 1
                 and re.search(pattern, path[-1])}
    assert answer["match_count"] == len(outermost)
    weights = {node["id"]: node["total_weight"]
               for node in server.get("profile/tree", limit=100_000 * bool(outermost))["nodes"]}
    assert [weights[one] for one in answer["matches"]] == sorted(outermost.values())[::-1][:100]


def test_callers_split_a_function_s_own_cost(server):
    def without_recursion(stack):
        return tuple(name for name, _ in itertools.groupby(stack))

    sent = by_path(server.get("profile/callers", search="^work_7$", limit=100))
    assert {path[0] for path in sent if path} == {"work_7"} and sent[()]["children"] == 1
    callers = {path[1]: node["weight"] for path, node in sent.items() if len(path) == 2}
    assert len(callers) > 20
    for name, weight in callers.items():
        assert weight == weight_of(
            STACKS, lambda stack: without_recursion(stack)[-2:] == (name, "work_7"))


def test_a_function_without_a_cost_of_its_own_has_callers(server):
    sent = by_path(server.get("profile/callers", function="main"))
    assert {path: node["total_weight"] for path, node in sent.items()} == {
        (): WHOLE, ("main",): WHOLE, ("main", PROCESS): WHOLE}


def test_functions_count_recursion_once_and_say_what_is_beyond_the_limit(server):
    answer = server.get("profile/functions", search="work_1", sort="total", limit=3)
    names = {name for stack in STACKS for name in stack if "work_1" in name}
    expected = {name: weight_of(STACKS, lambda stack: name in stack) for name in names}
    assert [(row["name"], row["total_weight"]) for row in answer["rows"]] == (
        collections.Counter(expected).most_common(3))
    assert answer["row_count"] == len(names)
    assert answer["weight"] == weight_of(STACKS, lambda stack: stack[-1] in names)


@pytest.mark.parametrize("route, query, status, words", [
    ("tree", {"node": "main"}, 400, "id of a node"),
    ("tree", {"limit": 10**9}, 400, "limit"),
    ("callers", {"function": "absent"}, 404, "no samples in 'absent'"),
    ("functions", {"by": "colour"}, 400, "line"),
    ("source", {}, 400, "function"),
    ("source", {"function": "main", "image": "other"}, 404, "no samples"),
])
def test_bad_questions_get_a_reason(server, route, query, status, words):
    response = server.request("GET", f"profile/{route}", **query)
    assert (response.status, words in response.json["error"]) == (status, True)


def test_findings_are_those_of_explain(annotated):
    path, server = annotated
    explained = json.loads(support.run("hprof", "explain", "--json", path).stdout)["findings"]
    assert explained and server.get("profile/findings")["findings"] == explained
    assert all(finding["command"] is None or finding["command"].endswith(" --focus light")
               for finding in server.get("profile/findings", focus="light")["findings"])


def test_loops_are_levels_only_on_request(annotated):
    _, server = annotated
    plain, looped = (server.get("profile/tree", loops=loops)["nodes"] for loops in (0, 1))
    assert "loop" in {node["kind"] for node in looped} - {node["kind"] for node in plain}
    assert sum(node["weight"] for node in plain) == plain[0]["total_weight"]


def test_an_inlined_function_has_its_own_lines_and_its_holder_s_code(annotated):
    _, server = annotated
    line = call_trees.line_of("annotated.c", "sixty:")
    call = call_trees.line_of("annotated.c", "the call of inner")
    inner, heavy = (server.get("profile/source", function=name) for name in ("inner", "heavy"))
    lines = {row["line"]: row for row in inner["files"][0]["lines"]}
    assert lines[line]["text"] == "        SPIN(); /* sixty: größe */"
    assert lines[line]["weight"] == inner["weight"] > 0 == lines[call]["weight"]
    assert lines[call]["total_weight"] == inner["total_weight"]
    assert inner["code"]["holders"] == ["heavy"]
    for listing, expected in ((inner, line), (heavy, call)):
        assert listing["files"][0]["hottest_line"] == expected
        assert inner["weight"] == sum(row["weight"] for row in listing["code"]["instructions"]
                                      if row.get("line") == expected)


def test_a_listing_counts_recursion_once(server):
    listing = server.get("profile/source", function="work_3")
    assert listing["total_weight"] == weight_of(STACKS, lambda stack: "work_3" in stack)
    assert listing["weight"] == weight_of(STACKS, lambda stack: stack[-1] == "work_3")
    assert not listing["files"] and listing["code"]["lines_problem"]


def view_of_lines(tmp_path, source, costs):
    profile = tmp_path / "callgrind.out"
    profile.write_text(f"# callgrind format\nevents: Ir\nfl={source}\nfn=long\n"
                       + "".join(f"{line} {cost}\n" for line, cost in costs.items()))
    return servers.view(profile)


def test_a_long_function_is_folded_around_its_samples(tmp_path):
    (tmp_path / "long.c").write_text("".join(f"step({line});\r\n" for line in range(1, 2001)))
    with view_of_lines(tmp_path, tmp_path / "long.c", {3: 1, 1000: 5, 1999: 2}) as server:
        answers = [server.get("profile/source", function="long", all=flag) for flag in (0, 1)]
    folded, whole = (answer["files"][0]["lines"] for answer in answers)
    assert [row["text"] for row in whole] == [f"step({line});" for line in range(1, 2001)]
    assert len(folded) < 50 and all(row in whole for row in folded)
    assert {row["line"]: row["weight"] for row in folded if row["weight"]} == {
        3: 1, 1000: 5, 1999: 2}


@pytest.mark.parametrize("name, problem", [("diary.txt", "not that of a source"),
                                           ("short.c", "has no line 9")])
def test_a_file_that_is_not_the_source_is_not_shown(tmp_path, name, problem):
    (tmp_path / name).write_text("private\n" * 5)
    with view_of_lines(tmp_path, tmp_path / name, {2: 1, 9: 1}) as server:
        [file] = server.get("profile/source", function="long")["files"]
    assert problem in file["problem"]
    assert [(row["line"], row["text"]) for row in file["lines"]] == [(2, None), (9, None)]
