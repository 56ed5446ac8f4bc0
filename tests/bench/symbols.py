#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Symbolizing beside llvm-symbolizer: answers, CPU time and peak memory. See docs/symbols.md."""

import argparse
import collections
import os
import pathlib
import re
import sys

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import debian_programs  # noqa: E402
import support  # noqa: E402
import symbolizer  # noqa: E402

ADDRESSES = 10000
RUNS = 3
EXAMPLES = 3
PROGRAMS = (debian_programs.PYTHON, debian_programs.GOLD, debian_programs.CEPH_MON)


def cost(command, addresses):
    """The least CPU seconds and MiB of some runs. GNU time keeps Python's memory out of it."""
    text = "".join(f"{address:#x}\n" for address in addresses)
    runs = [support.run("time", "-f", "%U %S %M", *command, input=text).stderr.split()[-3:]
            for _ in range(RUNS)]
    return min((float(user) + float(system), int(peak) / 1024) for user, system, peak in runs)


def bare(name):
    """Its parts without types. LLVM has the compiler's spelling of those, and hprof c++filt's."""
    name = re.sub(r"operator ?(<=>|<<=?|>>=?|[<>]=?|->\*?)",
                  lambda found: f"operator${found[1].encode().hex()}", name)
    while (shorter := re.sub(r" ?<[^<>]*>|\[abi:\w+\]", "", name)) != name:
        name = shorter
    return re.sub(r"operator (?!new|delete).*", "operator TYPE", name).split("::")


def name_difference(ours, theirs, dwz_functions):
    *scopes, name = bare(ours)
    their_name = bare(theirs)[-1]
    if dwz_functions and not theirs:
        return "LLVM has no name, as it does not read dwz's shared file", True
    if name == their_name:
        return None
    if dwz_functions and their_name not in dwz_functions:
        return "LLVM names what is no function, by an offset into dwz's shared file", True
    if scopes[-1:] == [their_name] or (theirs == "<lambda>" and "{lambda" in ours):
        return "an inherited or a lambda's constructor, which hprof names as c++filt does", True
    return "an inlined function's name", False


def difference(ours, theirs, dwz_functions):
    """How two chains differ, and whether that has a known cause; or None."""
    ours, theirs = ([frame for frame in answer.frames if frame[1]] for answer in (ours, theirs))
    if len(ours) != len(theirs):
        return "the number of frames", False
    for (_, our_path, our_line), (_, their_path, their_line) in zip(ours, theirs):
        if our_line != their_line:
            return "a line", False
        if os.path.normpath(our_path) != os.path.normpath(their_path):
            return "a path", False
    kinds = (name_difference(our[0], their[0], dwz_functions)
             for our, their in zip(ours[1:], theirs[1:]))
    return min(filter(None, kinds), key=lambda kind: kind[::-1], default=None)


def compare_answers(path, addresses, options):
    """Prints what differs, and returns whether all of that has a known cause."""
    ours = symbolizer.ask(path, addresses, *options)[0]
    theirs = symbolizer.ask_llvm(path, addresses)
    assert len(ours) == len(theirs) == len(addresses)
    has_dwz = ".gnu_debugaltlink" in support.run("readelf", "-SW", path).stdout
    dwz_functions = has_dwz and {bare(name)[-1] for answer in ours for name in answer.functions}
    kinds = collections.defaultdict(list)
    for our, their in zip(ours, theirs):
        if kind := difference(our, their, dwz_functions):
            kinds[kind].append((our, their))
    lined = sum(bool(answer.places) for answer in theirs)
    inlined = sum(len(answer.frames) > 1 for answer in theirs)
    print(f"  {len(addresses):,} addresses, {lined:,} with a line, {inlined:,} inlined: "
          f"{sum(map(len, kinds.values())):,} answers differ")
    for (kind, is_explained), pairs in kinds.items():
        print(f"    {len(pairs):,}: {kind}{'' if is_explained else ', UNEXPLAINED'}")
        for our, their in [] if is_explained else pairs[:EXAMPLES]:
            print(f"      {our.address:#x}\n      hprof {our.frames}\n      LLVM  {their.frames}")
    return lined > 0 and all(is_explained for _, is_explained in kinds)


def compare(name, path, options=()):
    """Returns whether every target was met."""
    print(name, flush=True)
    addresses = symbolizer.sample_addresses(path, ADDRESSES)
    agrees = compare_answers(path, addresses, options)
    ours = cost([symbolizer.command(), "lines", symbolizer.identity(path), path, *options],
                addresses)
    theirs = cost(["llvm-symbolizer", f"--obj={path}"], addresses)
    for unit, our, their in zip(("CPU seconds", "peak MiB"), ours, theirs):
        print(f"  {unit}: {our:.2f} against {their:.2f}, ratio {our / max(their, 0.01):.2f}")
    met = agrees and ours[0] <= theirs[0] and ours[1] < theirs[1]
    print("  met" if met else "  MISSED", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", metavar="FILE",
                        help="a program or debug file; by default Debian's, which are fetched")
    files = parser.parse_args().files
    if files:
        return not all([compare(file, file) for file in files])
    return not all([compare(f"{program.name} ({program.language})", program.debug_file(),
                            ("--debug-dir", program.debug_directory())) for program in PROGRAMS])


if __name__ == "__main__":
    sys.exit(main())
