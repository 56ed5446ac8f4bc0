# SPDX-License-Identifier: GPL-2.0-only
"""Kinds of call stack that are hard to get right: how to build and run each, and what must be seen.

    kinds = stack_kinds.for_machine("arm64", "module")
    unbuilt = stack_kinds.build(kinds, root, "arm64")    # ROOT/NAME/; the reasons, by name
    ... in ROOT/NAME, record `sh -c kind.command` with -g at 2,000 Hz or more ...
    kind.check(support.folded(recording))

Every kind has a process name of its own, so one recording of a whole machine can serve them all.
A kind takes about four turns of CPU time: see programs/stacks/work.h for the settings. The rules
ask what share of a function's samples has the right callers, so they do not depend on speed.
"""

import concurrent.futures
import dataclasses
import os
import platform
import random
import re
import shutil
import struct
import typing

import support

SOURCES = support.PROGRAMS / "stacks"
HOST_ARCH = platform.machine().replace("aarch64", "arm64")
EXIT_SKIPPED = 77  # from a command that the machine does not let run

ANY = r"[^;]+;"
SOME = r"(?:[^;]+;)*"
MAIN = rf"_start;(?:{ANY}){{1,3}}main;"
THREAD = rf"(?!\[cut\])(?:{ANY}){{2}}"  # clone and start_thread, whose names libc may not have
CUT = r"\[cut\];"
GUESSED = r" \[guessed\]"


def share(stacks, pattern):
    """The weight of the stacks that begin with whole frames that match."""
    matches = re.compile(rf"(?:{pattern})(?:;|$)").match
    return sum(weight for stack, weight in stacks.items() if matches(stack))


@dataclasses.dataclass(frozen=True)
class Reaches:
    """A function has samples, and nearly all of them begin with `callers` and then the function."""

    callers: str
    function: str
    least: float = 0.98

    def fault(self, stacks):
        seen = share(stacks, SOME + self.function)
        right = share(stacks, self.callers + self.function)
        if not seen:
            return f"no sample in {self.function}"
        if right < self.least * seen:
            return f"{right / seen:.1%} of {self.function} is under {self.callers}"
        return None


@dataclasses.dataclass(frozen=True)
class Share:
    """Of the stacks that begin with `among`, between `low` and `high` begin with `pattern`."""

    pattern: str
    low: float
    high: float = 1
    among: str = "[^;]+"

    def fault(self, stacks):
        part = share(stacks, self.pattern) / (share(stacks, self.among) or 1)
        if not self.low <= part <= self.high:
            return f"{self.pattern} has {part:.2%}, not {self.low:.0%} to {self.high:.0%}"
        return None


def never(pattern):
    return Share(SOME + pattern, 0, 0)


def under(function):
    """Whatever runs below a function, and whichever of its instructions, has it in its stack."""
    return Share(MAIN + function, 0.995, among=rf"{SOME}(?:{function}|tiny|grows|realigns)")


class Unbuildable(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Builder:
    folder: typing.Any
    arch: str
    name: str

    def run(self, tool, *arguments):
        if not shutil.which(tool):
            raise Unbuildable(f"{tool} is not installed")
        return support.run(tool, *arguments, cwd=self.folder).stdout

    def cross(self, tool, *arguments):
        return self.run(f"{support.TRIPLETS[self.arch]}-{tool}", *arguments)

    def compile(self, source, *flags, output=None):
        self.cross(support.COMPILERS[(SOURCES / source).suffix], "-O2", "-g",
                   "-fomit-frame-pointer", SOURCES / source, *flags, "-o", output or self.name)


@dataclasses.dataclass(frozen=True)
class Kind:
    name: str
    build: typing.Callable[[Builder], None]
    rules: typing.Sequence
    line: str = "./{name}"
    process: str = ""  # a pattern, unless the process has the kind's name
    arches: typing.Sequence[str] = tuple(support.TRIPLETS)
    sources: typing.Sequence[str] = ("module", "perf", "signal")

    def __str__(self):
        return self.name

    @property
    def command(self):
        """A line for sh, in the kind's folder. It can be run again."""
        return self.line.format(name=self.name)

    def check(self, folded):
        process = re.compile(self.process or re.escape(self.name[:15]))
        stacks = {}
        for (name, *frames), weight in folded.items():
            if process.fullmatch(name):
                stacks[";".join(frames)] = stacks.get(";".join(frames), 0) + weight
        assert stacks, f"{self.name} has no samples"
        faults = [fault for rule in self.rules if (fault := rule.fault(stacks))]
        heaviest = sorted(stacks, key=stacks.get, reverse=True)
        shown = heaviest[:8] + [stack for stack in heaviest[8:] if "[cut]" in stack][:8]
        assert not faults, "\n".join(
            faults + [f"{stacks[stack]:>12} {abridged(stack)}" for stack in shown])


def abridged(stack):
    return re.sub(r"(?<![^;])([^;]+;)\1{3,}", lambda run: f"{len(run[0]) // len(run[1])}*{run[1]}",
                  stack)[:400]


def compiled(source, *flags):
    return lambda builder: builder.compile(source, *flags)


def with_clang(builder):
    builder.run("clang", f"--target={support.TRIPLETS[builder.arch]}", "-O2", "-g",
                "-fomit-frame-pointer", SOURCES / "calls.c", "-o", builder.name)


def linked_by(linker):
    def build(builder):
        if not (path := shutil.which(f"{support.TRIPLETS[builder.arch]}-ld.{linker}")
                or shutil.which(f"ld.{linker}")):
            raise Unbuildable(f"ld.{linker} is not installed")
        (builder.folder / "ld").symlink_to(path)
        builder.compile("calls.c", "-B.")
        (builder.folder / "ld").unlink()

    return build


def with_debuglink(builder):
    """Symbols, inlines and call-frame information are all in a second, compressed file."""
    builder.compile("calls.c", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    builder.cross("objcopy", "--only-keep-debug", "--compress-debug-sections=zlib", builder.name,
                  "calls.debug")
    builder.cross("objcopy", "--strip-all", "--add-gnu-debuglink=calls.debug", builder.name)


def with_dwz(builder):
    builder.compile("calls.c")
    shutil.copy(builder.folder / builder.name, builder.folder / "twin")
    builder.run("dwz", "-m", "common.debug", "-M", builder.folder / "common.debug", builder.name,
                "twin")


def with_rust(builder):
    if builder.arch != HOST_ARCH:
        raise Unbuildable("rustc builds only for its own machine")
    builder.run("rustc", "-O", "-g", SOURCES / "names.rs", "-o", builder.name)


def with_plugins(builder):
    builder.compile("plugin_host.c")
    for colour, size in (("red", 256), ("blue", 400)):
        builder.compile("plugin.c", "-shared", "-fPIC", f"-DLEAF={colour}_leaf",
                        f"-DFRAME_BYTES={size}", output=f"{colour}.so")


def in_two_versions(builder):
    for version in ("old", "new"):
        builder.compile("versions.c", f"-DEARLY={version}_early", f"-DLATE={version}_late",
                        output=version)


def with_garbage_cfi(builder):
    builder.compile("calls.c")
    headers = builder.cross("readelf", "-SW", builder.name)
    start, size = (int(field, 16) for field in re.search(
        r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", headers).groups())
    overwrite(builder, start, random.Random(1).randbytes(size))


def with_corrupt_headers(builder):
    """The loader reads no section header, so the program still runs."""
    builder.compile("calls.c")
    e_shoff, e_shnum = 0x28, 0x3c
    overwrite(builder, e_shoff, struct.pack("<Q", 0x140))
    overwrite(builder, e_shnum, struct.pack("<HH", 0xfeff, 0xfefe))


def overwrite(builder, offset, data):
    with open(builder.folder / builder.name, "r+b") as file:
        file.seek(offset)
        file.write(data)


ODD_PATH = "a b;c/größe;1 (deleted)"


def at_odd_path(builder):
    (builder.folder / ODD_PATH).parent.mkdir()
    builder.compile("calls.c", output=ODD_PATH)


def calls_rules(inlines=True):
    caller, leaf = ("inlined_caller;", "inlined_middle;inlined_leaf") if inlines else ("", "")
    return [
        Reaches(rf"{MAIN}(?:heavy;{caller}|light;)", "shared_leaf"),
        Share(rf"{MAIN}heavy", 0.6, 0.9, among=SOME + "shared_leaf"),
        Share(rf"{MAIN}host;{leaf}".rstrip(";"), 0.9, among=SOME + "host"),
        Reaches(rf"{MAIN}sort;(?:{ANY})+", "callback"),
        Reaches(rf"{MAIN}call_library;", "(?:__)?rand_r[^;]*"),
        never(rf"(?:main|heavy|light|host|sort|call_library){GUESSED}"),
    ]


def recursion(frames):
    return [Reaches(rf"{MAIN}{side};(?:recurse;){{{frames}}}", f"{side}_floor")
            for side in ("left", "right")]


def nameless(image, least):
    return Share(rf"{SOME}\[{image}\]", least)


CALLS = calls_rules()
HANDLERS = [
    Reaches(rf"{MAIN}interrupted;(?:{ANY}){{2,7}}outer_handler;", "outer_work"),
    Reaches(rf"{MAIN}interrupted;(?:{ANY}){{2,7}}outer_handler;(?:{ANY}){{2,7}}", "inner_handler"),
]
SCRIPT = r"script: add\(a, b\) sum\.js:7"
JIT = [
    Reaches(rf"{MAIN}interpret{GUESSED};", SCRIPT),
    Reaches(rf"{MAIN}interpret{GUESSED};{SCRIPT};", "runtime_call"),
]
PROLOGUES = [under("prologues"), Reaches(rf"{MAIN}prologues;grows;", "saves_registers")]
REALIGNED = [under("realigned"), Reaches(rf"{MAIN}realigned;", "realigns")]
STUB = [Reaches(rf"{MAIN}call_stub;", "labs@plt"), Share(SOME + "labs@plt", 0.3)]
STUB_FLAGS = ("-fno-builtin", "-no-pie", "-fno-pie", "-Wl,-z,lazy")
IN_VDSO = r"[^;]*clock_gettime[^;]*;(?:\[vdso\]|[^;]*clock_gettime[^;]*)"
VDSO = [under("clocks"),
        Share(rf"{MAIN}clocks;{IN_VDSO}", 0.1, among=rf"{MAIN}clocks(?!;used_ns)")]
EDGES = compiled("edges.c")
BITS_32 = ("-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")

X86 = {"arches": ["x86_64"]}
IN_PLACE = {"sources": ["module", "signal"]}  # beyond the 64 KiB that perf events copy
NO_PRELOAD = {"sources": ["module", "perf"]}
PAUTH = "-mbranch-protection=standard"

KINDS = [
    Kind("ordinary", compiled("calls.c"), CALLS),
    Kind("frame-pointers", compiled("calls.c", "-fno-omit-frame-pointer"), CALLS),
    Kind("fixed-address", compiled("calls.c", "-no-pie", "-fno-pie"), CALLS),
    Kind("clang", with_clang, CALLS),
    Kind("lto", compiled("calls.c", "-flto"), CALLS),
    *(Kind(linker, linked_by(linker), CALLS) for linker in ("gold", "lld", "mold")),
    Kind("static", compiled("calls.c", "-static"), CALLS, **NO_PRELOAD),
    Kind("static-pie", compiled("calls.c", "-static-pie"), CALLS, **NO_PRELOAD),
    Kind("symbols-only", compiled("calls.c", "-g0"), calls_rules(inlines=False)),
    Kind("stripped", compiled("calls.c", "-s"),
         [Share(rf"\[stripped\];(?:{ANY}){{1,3}}\[stripped\];\[stripped\]", 0.98,
                among=rf"{SOME}\[stripped\];\[stripped\]"), nameless("stripped", 0.5)]),
    Kind("through-loader", compiled("calls.c"), CALLS,
         "$(ls /lib*/ld-linux-[ax]*.so.? | head -n 1) ./{name}", process="ld-linux-.*"),
    Kind("odd-path", at_odd_path, CALLS, f"'./{ODD_PATH}'", process="größe.1 .*"),

    Kind("dwarf-4", compiled("calls.c", "-gdwarf-4", "-gz"), CALLS),
    Kind("debuglink", with_debuglink, CALLS),
    Kind("dwz", with_dwz, CALLS),
    Kind("split-dwarf", compiled("calls.c", "-gsplit-dwarf"), CALLS),

    Kind("prologues", EDGES, PROLOGUES, "./{name} prologues"),
    Kind("realigned", EDGES, REALIGNED, "./{name} realigned"),
    Kind("plt", compiled("stub.c", *STUB_FLAGS), STUB),
    Kind("vdso", EDGES, VDSO, "./{name} clocks"),
    Kind("cold", compiled("cold.c", "-freorder-blocks-and-partition"),
         [Reaches(MAIN + r"is_split[^;]*;", "rarely_called"), Reaches(MAIN, "is_split[^;]*")]),
    Kind("signal-frames", compiled("handlers.c"), HANDLERS),
    Kind("alternate-stack", compiled("handlers.c"), HANDLERS, "./{name} alternate", **IN_PLACE),
    Kind("coroutines", compiled("coroutines.c"),
         [Reaches(rf"(?!\[cut\])(?:{ANY})?{name};", f"{name}_work") for name in ("ping", "pong")]
         + [Reaches(MAIN, "between")]),
    Kind("1024-frames", compiled("deep.c"), recursion(1024), "./{name} 1024"),
    Kind("too-deep", compiled("deep.c"),
         [Reaches(rf"{CUT}(?:recurse;){{1024,2048}}", "left_floor")], "./{name} 5000"),
    Kind("megabyte-frames", compiled("deep.c", "-DFRAME_BYTES=1048576"), recursion(3), "./{name} 3",
         **IN_PLACE),
    Kind("beyond-the-copy", compiled("deep.c", "-DFRAME_BYTES=1048576"),
         [Reaches(rf"{CUT}recurse;", "left_floor")], "./{name} 3", sources=["perf"]),

    Kind("32-bit", compiled("calls.c", *BITS_32), CALLS, **X86, **NO_PRELOAD),
    Kind("32-bit-signals", compiled("handlers.c", *BITS_32), HANDLERS, **X86, **NO_PRELOAD),
    Kind("32-bit-realign", compiled("edges.c", *BITS_32), REALIGNED,
         "./{name} realigned", **X86, **NO_PRELOAD),
    Kind("32-bit-vdso", compiled("edges.c", *BITS_32), [under("clocks")], "./{name} clocks",
         **X86, **NO_PRELOAD),
    Kind("32-bit-plt", compiled("stub.c", *STUB_FLAGS, *BITS_32), STUB, **X86, **NO_PRELOAD),
    # These sign their return addresses only on a CPU such as QEMU's max,pauth-impdef=on.
    Kind("pauth", compiled("calls.c", PAUTH), CALLS, arches=["arm64"]),
    Kind("pauth-prologues", compiled("edges.c", PAUTH), PROLOGUES,
         "./{name} prologues", arches=["arm64"]),

    Kind("same-address", with_plugins,
         [Reaches(rf"{MAIN}with_{colour};load_and_run;plugin_entry;", f"{colour}_leaf")
          for colour in ("red", "blue")]
         + [never(rf"with_red;{SOME}blue_leaf"), never(rf"with_blue;{SOME}red_leaf")]),
    Kind("replaced", in_two_versions,
         [Reaches(MAIN, "old_early"), Reaches(MAIN, "old_late"), never("new_(?:early|late)")],
         "rm -f {name}; cp old {name}; cp new next; ./{name} early next"),
    # Nothing keeps the first contents, so their samples may have no name, but never a wrong one.
    Kind("overwritten", in_two_versions,
         [Reaches(MAIN, "new_late"), never("new_early"), never("old_late")],
         "cp old {name}; ./{name} early; cat new > {name}; ./{name} late"),

    Kind("no-cfi", compiled("bare.c", "-g0", "-fno-asynchronous-unwind-tables",
                            "-fno-unwind-tables", "-fno-omit-frame-pointer"),
         [Reaches(rf"_start;{SOME}main{GUESSED};bare_caller{GUESSED};", "bare_leaf")]),
    Kind("wild-stack", compiled("wild.c"),
         [Reaches(CUT, "spin_astray", least=0.9), Reaches(MAIN, "afterwards")]),
    Kind("garbage-cfi", with_garbage_cfi, [Share(SOME + "shared_leaf", 0.2)]),
    Kind("corrupt-elf", with_corrupt_headers, [nameless("corrupt-elf", 0.3)]),
    Kind("jit", compiled("jit.c"), JIT),
    Kind("jit-container", compiled("jit.c"), JIT, "./{name} contained"),

    Kind("c++", compiled("names.cc"),
         [Reaches(rf"{MAIN}physics::Grid<double, 3>::operator\(\)[^;]*;{SOME}",
                  r"physics::Grid<double, 3>::relax[^;]*"),
          Reaches(rf"{MAIN}physics::retry[^;]*;physics::give_up[^;]*;", "__cxa_throw", least=0.9)]),
    Kind("fortran", compiled("names.f90", "-fopenmp", "-fno-inline"),
         [Reaches(rf"(?:{MAIN}|{THREAD}){SOME}", "lattice::sweep"),
          Share(rf"(?!_start){THREAD}{SOME}lattice::sweep", 0.02)]),
    Kind("rust", with_rust,
         [Reaches(rf"{MAIN}{SOME}names::main;", r"names::engine::Wheel<\w+>::turn[^;]*")]),
    Kind("rust-symbols", compiled("mangled.c", "-g0"),
         [Reaches(rf"{MAIN}engine::wheel::turn;", "engine::axle::spin")]),

    Kind("threads", compiled("family.c", "-pthread"),
         [Reaches(rf"{THREAD}child_thread;", "thread_work"), Reaches(THREAD, "grandchild_thread")],
         "./{name} threads"),
    Kind("short-lived", compiled("family.c", "-pthread"),
         [Reaches(rf"{MAIN}spawn;", "after_fork"), Reaches(MAIN, "after_exec"),
          Share(SOME + "after_exec$", 0.3, 0.7, among=SOME + "after_(?:fork|exec)$")],
         "./{name} children"),
    Kind("lockstep", compiled("rhythm.c"),
         [Share(f"{MAIN}beat_{beat}", 0.15, 0.35, among=SOME + "beat_.") for beat in "1234"]),
]


def for_machine(arch, source):
    return [kind for kind in KINDS if arch in kind.arches and source in kind.sources]


def build(kinds, root, arch):
    """Builds each kind in ROOT/NAME. Returns the reasons, by name, of those that lack a tool."""
    def build_one(kind):
        folder = root / kind.name
        folder.mkdir(parents=True)
        try:
            kind.build(Builder(folder, arch, kind.name))
        except Unbuildable as reason:
            return str(reason)
        return None

    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        reasons = zip(kinds, pool.map(build_one, kinds))
        return {kind.name: reason for kind, reason in reasons if reason}


def clean_up(folder):
    """Removes what a kind has left outside its folder."""
    if (link := folder / "perf.map").is_symlink():
        link.resolve().unlink(missing_ok=True)
