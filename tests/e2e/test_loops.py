# SPDX-License-Identifier: GPL-2.0-only
"""Loops in the code of real compilers, against the marks in programs/loops. No program is run."""

import collections
import dataclasses
import pathlib
import re

import pytest

import support
import symbolizer
from readers import as_json

SOURCES = support.PROGRAMS / "loops"
CLANG_TARGETS = {"x86_64": "x86_64-linux-gnu", "i386": "i386-linux-gnu",
                 "arm64": "aarch64-linux-gnu"}


@dataclasses.dataclass(frozen=True)
class Build:
    source: str
    compiler: str
    arch: str
    flags: str

    def __str__(self):
        return "-".join((self.source, self.compiler, self.arch, self.flags.replace(" ", "")))

    def command(self):
        if self.compiler == "clang":
            return ["clang", f"--target={CLANG_TARGETS[self.arch]}", "-fuse-ld=lld"]
        triplet = support.TRIPLETS["arm64" if self.arch == "arm64" else "x86_64"]
        name = support.COMPILERS[pathlib.Path(self.source).suffix]
        return [f"{triplet}-{name}", *["-m32"] * (self.arch == "i386")]

    def make(self, folder):
        """What is not defined stays so, as calls through the PLT."""
        output = folder / "code"
        kind = (["-fno-pic", "-no-pie", "-Wl,--unresolved-symbols=ignore-all"]
                if "-fno-pic" in self.flags else ["-fPIC", "-fno-semantic-interposition", "-shared"])
        support.run(*self.command(), "-g", *self.flags.split(), *kind, "-nostdlib",
                    SOURCES / self.source, "-o", output)
        return output


def marks(source, word):
    """The words after a mark, by line."""
    lines = enumerate((SOURCES / source).read_text().splitlines(), 1)
    found = ((number, re.search(rf"\S\s+(?:/\*|!) {word}\b([^*]*)", text)) for number, text in lines)
    return {number: match[1].split() for number, match in found if match}


def instructions(program):
    """The address of each instruction but padding, by function."""
    functions = collections.defaultdict(list)
    for line in support.run("llvm-objdump", "-d", "--no-show-raw-insn", "-j", ".text",
                            program).stdout.splitlines():
        if start := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            addresses = functions[start[1]]
        elif (code := re.match(r" +([0-9a-f]+):\s+(.*)", line)) and "nop" not in code[2]:
            addresses.append(int(code[1], 16))
    return functions


def record(program, stacks):
    recording = program.with_suffix(".hprof")
    text = "".join(" ".join(f"{address:x}" for address in stack) + "\n" for stack in stacks)
    recording.write_bytes(support.run(symbolizer.command("sample_code"), program,
                                      input=text.encode(), text=False).stdout)
    return recording


def record_everywhere(program):
    return record(program, ([at] for function in instructions(program).values() for at in function))


def annotated(recording, symbol):
    return as_json("hprof-annotate", recording, symbol)["functions"][0]


def levels_around(function, instruction, names):
    """As the marks have them: a loop by its name, and an inlined function with brackets."""
    path, at = [], instruction["level"]
    while at is not None:
        level = function["levels"][at]
        path.insert(0, f"{level['function'].split('<')[0].split('::')[-1]}()"
                    if level["function"] else names.get(level["line"], f"line {level['line']}"))
        at = level["parent"]
    return path


def builds(source, compilers, arches, levels):
    return [Build(source, compiler, arch, flags)
            for compiler in compilers for arch in arches for flags in levels]


LEVELS = ("-O0", "-O1", "-O2", "-O3")
BUILDS = [
    *builds("nests.c", ("gcc", "clang"), CLANG_TARGETS, LEVELS),
    *builds("nests.c", ("gcc", "clang"), ("x86_64", "i386"), ("-O2 -fno-pic", "-O0 -fno-pic")),
    *builds("nests.c", ("gcc", "clang"), ("x86_64",), ("-O3 -march=skylake-avx512",)),
    *builds("nests.c", ("gcc", "clang"), ("arm64",), ("-O3 -march=armv8.2-a+sve",)),
    *builds("containers.cc", ("gcc", "clang"), support.TRIPLETS, LEVELS),
    *builds("stencil.f90", ("gcc",), support.TRIPLETS, LEVELS),
]
