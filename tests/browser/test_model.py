# SPDX-License-Identifier: GPL-2.0-only
"""The viewer's model, in Node.js and without a browser."""

import json

import pytest

import call_trees
import servers
import support

MODEL = support.ROOT / "user" / "web" / "app" / "model"
ESBUILD = support.BUILD / "viewer" / "packages" / "node_modules" / ".bin" / "esbuild"


@pytest.fixture(scope="module")
def evaluate():
    """evaluate(CODE, VALUE) runs the body of a function that sees `model` and `value`."""
    if not (support.BUILD / "viewer" / "bundled").exists():
        pytest.skip("the build left the viewer out")
    exports = "".join(f'export * from "./{name}";' for name in ("address", "format", "summary",
                                                                "tree"))
    bundle = support.run(ESBUILD, "--bundle", "--global-name=model", input=exports,
                         cwd=MODEL).stdout

    def run(code, value):
        call = f"console.log(JSON.stringify(((value) => {{ {code} }})({json.dumps(value)})))"
        return json.loads(support.run("node", input=bundle + call).stdout)

    return run


def test_figures_and_names_read_well(evaluate):
    cases = [
        ("formatWeight", [999_600, "ns"], "1.00 ms"), ("formatWeight", [1536, "bytes"], "1.50 KiB"),
        ("formatWeight", [12, "events"], "12"), ("formatWeight", [2.5e9, "events"], "2.50 G"),
        ("formatShare", [1, 10**6], "<0.1%"), ("formatShare", [0, 0], "0.0%"),
        ("formatRuns", ["1,2,3,5..7,8"], "1–3, 5 → 7–8"),
        ("shortName", ["std::vector<a::b<int> >::size", 40], "std::vector<a::b<int> >::size"),
        ("shortName", ["std::vector<a::b<int> >::size", 20], "std::vector::size"),
        ("shortName", ["std::vector<a::b<int> >::size", 10], "size"),
        ("shortName", ["io<char>::operator<<", 15], "io::operator<<"),
        ("shortName", ["<module>", 3], "<module>"), ("shortName", ["a < b", 3], "a < b"),
    ]
    assert evaluate("return value.map(([name, words]) => model[name](...words))", cases) == [
        expected for _, _, expected in cases]


def test_any_text_survives_a_url(evaluate):
    parameters = {"search": "a+b &c=d#e?%41/ü,:", "function": call_trees.MARKUP}
    assert evaluate("""return model.parseAddress(
        new URL(model.formatAddress("flame", value), "file:///page").hash)""",
                    parameters) == {"view": "flame", "parameters": parameters}


def test_a_saved_page_searches_as_the_server_does_and_knows_what_it_misses(evaluate, tmp_path):
    searches = ["needle", "^WORK_1$|_2$", "^ork", "|^|$|^$", "work.1", "all"]
    code = """return value.searches.map((search) => {
        const tree = new model.Tree(value.answer);
        tree.search(search);
        return [tree.root.matched, tree.matchCount, tree.unsearched];
    })"""
    with servers.view(call_trees.record(tmp_path / "a.hprof",
                                        call_trees.random_stacks(seed=3, count=500))) as server:
        truths = [server.get("profile/tree", search=search, limit=1) for search in searches]
        whole, pruned = (evaluate(code, {"searches": searches,
                                         "answer": server.get("profile/tree", limit=limit)})
                         for limit in (100_000, 100))
    assert whole == [[one["nodes"][0]["matched_weight"], one["match_count"], 0] for one in truths]
    for (truth, _, _), (seen, _, unseen) in zip(whole, pruned):
        assert seen <= truth <= seen + unseen and unseen


def test_every_kind_of_loss_becomes_a_caution(evaluate):
    cause = {"cause": "the ring was full", "remedy": "raise -m"}
    summary = {
        "event": {"counted": True, "scaled": True, "running_percent": 50,
                  "ledger": {"stored": 900, "backoffs": 2},
                  "stacks": {"walked": 900, "cuts": [{"samples": 90, "image": "a.so", **cause}]}},
        "losses": [{"samples": 100, **cause}, {"samples": None, **cause}],
        "warnings": ["cut short"],
        "notes": ["83% held; wait", "no kernel", "7% held; wait", "86.5% held; wait"],
    }
    cautions = evaluate("return model.cautionsOf(value)", summary)
    assert [(one["title"], one["isGrave"]) for one in cautions] == [
        ("100 samples lost (10.0%)", True), ("Estimates: counted 50.0% of the time", True),
        ("10.0% of stacks are cut", True), ("The rate was lowered 2 times", False),
        ("cut short", True), ("83% held (and 2 more like it); wait", False), ("no kernel", False)]
    assert cautions[5]["details"] == ["7% held; wait", "86.5% held; wait"]
    assert cautions[0]["details"] == [f"{count}: the ring was full; raise -m"
                                      for count in (100, "Unknown")]
