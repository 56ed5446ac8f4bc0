# SPDX-License-Identifier: GPL-2.0-only
"""Profiles with known stacks, for the tests of the viewer and of its routes."""

import collections
import random

import support

PROCESS = "[unknown]"  # every stack begins with it, as folded text names no process
MARKUP = "<img src=x onerror=console.error(1)></script><!--&amp"


def random_stacks(seed, count):
    """Weights by stack. Functions recur, and one is only in the lightest stacks."""
    chance = random.Random(seed)
    stacks = collections.Counter()
    for _ in range(count):
        calls = [f"work_{chance.randrange(30)}" for _ in range(chance.randrange(1, 7))]
        if chance.random() < 0.2:
            stacks[(PROCESS, "main", *calls, "Needle")] += 1
        else:
            stacks[(PROCESS, "main", *calls)] += chance.randrange(1, 500)
    return stacks


def record(path, stacks):
    """Writes them as the recording `path`."""
    text = path.with_suffix(".folded")
    text.write_text("".join(f"{';'.join(stack[1:])} {weight}\n"
                            for stack, weight in stacks.items()))
    support.run("hprof", "import", text, "-o", path)
    return path


def weight_of(stacks, wanted):
    return sum(weight for stack, weight in stacks.items() if wanted(stack))


def line_of(source, marker):
    lines = (support.PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)
