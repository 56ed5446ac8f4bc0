# SPDX-License-Identifier: GPL-2.0-only
"""The viewer's first paint, with ten thousand contexts and with a million. See docs/viewer.md."""

import argparse
import collections
import pathlib
import statistics
import sys
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import chromium  # noqa: E402
import servers  # noqa: E402
import support  # noqa: E402
import symbolizer  # noqa: E402

OUT = support.BUILD / "bench" / "viewer"
FEW, MANY = 10_000, 1_000_000
BRANCHING = 200
TARGET = 3
OPENING = "findings"
VIEWS = {OPENING: ".findings", "flame": ".box", "top-down": ".sheet td", "bottom-up": ".sheet td",
         "functions": ".sheet td"}

# Milliseconds from the start of the navigation, until the frame that has the whole view is drawn.
WATCH = """window.painted = new Promise((resolve) => new MutationObserver(() => {
    if (document.querySelector("%s") && !document.querySelector("[aria-busy=true]"))
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
}).observe(document, {childList: true, subtree: true, attributes: true}))"""


def count_contexts(recording):
    """The nodes of the tree of functions. That of addresses has more."""
    nodes = {}
    for stack in support.folded(recording):
        node = 0
        for name in stack:
            node = nodes.setdefault((node, name), len(nodes) + 1)
    return len(nodes)


def generate(generator, wanted):
    """A recording with from that many contexts to a tenth more."""
    path, samples = OUT / f"{wanted}.data", wanted // 20
    while True:
        support.run(generator, path, samples, BRANCHING)
        count = count_contexts(path)
        if wanted <= count <= 1.1 * wanted:
            return path, count
        samples = round(samples * 1.05 * wanted / count)


def measure(browser, recording, view):
    """Milliseconds to the link, and from it to the view. Neither side has anything cached."""
    began = time.monotonic()
    with servers.view(recording) as server:
        to_link = 1000 * (time.monotonic() - began)
        page = browser.open(server.base)
        page.addInitScript(WATCH % VIEWS[view])
        page.goto(f"{server.url}/{view}")
        to_paint = page.evaluate("window.painted")
        if page.unexpected_faults() or page.getByRole("alert").count():
            sys.exit(f"{view} failed: {page.faults()} {page.text()}")
        page.context().close()
    return to_link, to_paint


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of which the median counts")
    options = parser.parse_args()

    OUT.mkdir(parents=True, exist_ok=True)
    generator = symbolizer.command("many_samples")
    (few, few_count), (many, many_count) = (generate(generator, count) for count in (FEW, MANY))
    paints, wholes = collections.defaultdict(list), collections.defaultdict(list)
    with chromium.launch() as browser:
        measure(browser, few, OPENING)  # the browser's own first page is slow
        for _ in range(options.runs):
            for view in VIEWS:
                for recording in (few, many):
                    to_link, to_paint = measure(browser, recording, view)
                    paints[view, recording].append(to_paint)
                    wholes[view, recording].append(to_link + to_paint)

    print(f"Milliseconds to the first view, with {few_count:,} and {many_count:,} contexts")
    print(f"{'':10} {'from opening the link':>24}   {'from starting hprof view':>24}")
    for view in VIEWS:
        pairs = [[statistics.median(times[view, recording]) for recording in (few, many)]
                 for times in (paints, wholes)]
        print(f"{view:10} " + "   ".join(f"{a:8.0f}{b:8.0f}{b / a:7.1f}x" for a, b in pairs))
    ratio = statistics.median(paints[OPENING, many]) / statistics.median(paints[OPENING, few])
    print(f"Target: at most {TARGET}x for {OPENING}, the opening page, from its link: "
          + ("met" if ratio <= TARGET else "MISSED"))
    return int(ratio > TARGET)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except chromium.Unavailable as reason:
        sys.exit(f"cannot measure the viewer: {reason}")
