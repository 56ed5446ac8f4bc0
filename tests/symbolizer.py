# SPDX-License-Identifier: GPL-2.0-only
"""Asks user/image directly, through programs/symbolize.c, and asks other tools the same."""

import dataclasses
import functools
import os
import platform
import random

import support

SOURCES = support.PROGRAMS / "images"
LIBRARIES = ("-ldw", "-lelf", "-lzstd", "-lz", "-llzma", "-lxxhash", "-liberty")


@functools.cache
def command(name="symbolize"):
    """Builds a program of tests/programs that uses hprof's own library."""
    path = support.BUILD / name
    own = path.with_suffix(f".{os.getpid()}")  # another test process may be running the last one
    archive = support.BUILD / "obj" / platform.machine().replace("aarch64", "arm64") / "libhprof.a"
    support.run("gcc", "-O2", "-D_GNU_SOURCE", f"-I{support.ROOT / 'user'}",
                f"-I{support.ROOT / 'include'}", support.PROGRAMS / f"{name}.c", archive,
                *LIBRARIES, "-o", own)
    return own.replace(path)


def run(*words, **options):
    return support.run(command(), *words, **options)


def identity(path):
    return run("identity", path).stdout.strip()


def symbols(path):
    """The range of addresses and the name of each function, as user/image has them."""
    rows = (line.split("\t") for line in run("symbols", path).stdout.splitlines())
    return [(range(int(start, 16), int(end, 16)), name) for start, end, name in rows]


def labels(path):
    """Addresses by name, as LLVM's nm has them."""
    rows = (line.split() for line in support.run("llvm-nm", path).stdout.splitlines())
    return {row[2]: int(row[0], 16) for row in rows if len(row) == 3}


def line_of(source, comment):
    """The file's name and the number of the line that ends with the comment."""
    lines = (SOURCES / source).read_text().splitlines()
    [number] = [at for at, text in enumerate(lines, 1) if text.rstrip(" */").endswith(comment)]
    return source, number


@dataclasses.dataclass
class Answer:
    address: int | None
    symbol: str
    has_code: bool
    frames: list  # of (function, path, line), outermost first

    @property
    def functions(self):
        return [function for function, _, _ in self.frames]

    @property
    def chain(self):
        return [(function, os.path.basename(path), line) for function, path, line in self.frames]

    @property
    def places(self):
        return [(name, line) for _, name, line in self.chain if name]


def ask(path, questions, *options, build=None, env=None):
    """The answers and the problems. A question is an address, or text as symbolize.c takes it."""
    text = "".join(f"{item:x}\n" if isinstance(item, int) else f"{item}\n" for item in questions)
    result = run("lines", build or identity(path), path, *options, input=text, env=env or {})
    answers = []
    for block in result.stdout.split("\n\n")[:-1]:
        (address, symbol, code), *frames = (line.split("\t") for line in block.split("\n"))
        answers.append(Answer(int(address, 16) if address else None, symbol, bool(code),
                              [(function, file, int(line)) for function, file, line in frames]))
    return answers, result.stderr


def ask_llvm(path, addresses):
    """llvm-symbolizer's answers, whose names have no scopes."""
    result = support.run("llvm-symbolizer", "--functions=short", f"--obj={path}",
                         input="".join(f"{address:#x}\n" for address in addresses))
    answers = []
    for address, block in zip(addresses, result.stdout.split("\n\n")):
        lines = block.replace("??", "").split("\n")
        places = (place.rsplit(":", 2) for place in lines[1::2])
        frames = [(name, file, int(line)) for name, (file, line, _) in zip(lines[::2], places)]
        answers.append(Answer(address, "", False, frames[::-1]))
    return answers


def sample_addresses(path, count):
    """Bytes of functions, each as likely as another; or all of them, if there are fewer."""
    ranges = [addresses for addresses, _ in symbols(path)]
    if sum(map(len, ranges)) <= count:
        return [address for addresses in ranges for address in addresses]
    chance = random.Random(1)
    return [chance.choice(chosen) for chosen in chance.choices(ranges, map(len, ranges), k=count)]
