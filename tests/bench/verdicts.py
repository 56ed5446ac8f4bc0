# SPDX-License-Identifier: GPL-2.0-only
"""The table of what recording costs. Benchmarks print their rows and keep them, and this file,
as a program, prints all that were kept."""

import dataclasses
import json
import pathlib
import sys

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1]))

import support  # noqa: E402

KEPT = support.BUILD / "bench" / "verdicts.jsonl"


@dataclasses.dataclass
class Verdict:
    """`target` limits the ratio of hprof's figure to its peer's, or without a peer the figure."""

    title: str
    unit: str
    ours: float
    peer: str
    theirs: float | None
    target: float | None  # None for a row that only informs

    @property
    def figure(self):
        return self.ours if self.theirs is None else self.ours / self.theirs

    @property
    def is_missed(self):
        # A peer that seems to cost nothing was not measured.
        unmeasured = self.theirs is not None and self.theirs <= 0
        return self.target is not None and (unmeasured or self.figure > self.target)

    def cells(self):
        has_peer, has_target = self.theirs is not None, self.target is not None
        return (self.title, self.unit, f"{self.ours:,.1f}", self.peer,
                f"{self.theirs:,.1f}" if has_peer else "",
                f"{self.figure:.3f}" if has_peer and self.theirs >= 1 else "", f"{self.target:g}"
                if has_target else "", ("MISSED" if self.is_missed else "met") * has_target)


def print_table(verdicts):
    rows = [("figure", "in", "hprof", "beside", "", "ratio", "target", ""),
            *(verdict.cells() for verdict in verdicts)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    print()
    for row in rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<><>>><", widths))
        print("  ".join(cells).rstrip(), flush=True)


def conclude(verdicts):
    """Prints and keeps the rows. Returns the benchmark's exit status."""
    KEPT.parent.mkdir(parents=True, exist_ok=True)
    with KEPT.open("a") as kept:
        kept.writelines(json.dumps(dataclasses.asdict(verdict)) + "\n" for verdict in verdicts)
    print_table(verdicts)
    return int(any(verdict.is_missed for verdict in verdicts))


if __name__ == "__main__" and KEPT.exists():
    print_table([Verdict(**json.loads(line)) for line in KEPT.read_text().splitlines()])
    print("\nInstructions are an emulator's, and leave out cache misses and interrupt latency.")
