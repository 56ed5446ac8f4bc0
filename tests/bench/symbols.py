#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Usage: tests/bench/symbols.py FILE...

Looks up the same random addresses with user/image and with llvm-symbolizer, each in a new process,
and compares their answers, CPU time and peak memory. A FILE may be a separate debug file.
"""

import pathlib
import sys

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import support  # noqa: E402
import symbolizer  # noqa: E402

ADDRESSES = 10000
RUNS = 3


def cost(command, addresses):
    """The least CPU seconds and MiB of some runs. GNU time keeps Python's memory out of it."""
    text = "".join(f"{address:#x}\n" for address in addresses)
    runs = [support.run("time", "-f", "%U %S %M", *command, input=text).stderr.split()[-3:]
            for _ in range(RUNS)]
    return min((float(user) + float(system), int(peak) / 1024) for user, system, peak in runs)


def compare(path):
    addresses = symbolizer.sample_addresses(path, ADDRESSES)
    answers = zip(symbolizer.ask(path, addresses)[0], symbolizer.ask_llvm(path, addresses))
    differences = sum(our.places != their.places for our, their in answers)
    ours = cost([symbolizer.command(), "lines", symbolizer.identity(path), path], addresses)
    theirs = cost(["llvm-symbolizer", f"--obj={path}"], addresses)
    print(f"{path}: {differences} of {len(addresses)} answers differ")
    for unit, our, their in zip(("s", "MiB"), ours, theirs):
        print(f"  {our:.2f} {unit} against {their:.2f} {unit}: {our / their:.2f}")


if __name__ == "__main__":
    for argument in sys.argv[1:] or sys.exit(__doc__):
        compare(argument)
