# SPDX-License-Identifier: GPL-2.0-only
"""Running the built commands, on this machine and in guests. conftest.py has the fixtures."""

import collections
import contextlib
import dataclasses
import json
import os
import pathlib
import re
import subprocess
import warnings

ROOT = pathlib.Path(__file__).resolve().parent.parent
BUILD = pathlib.Path(os.environ.get("HPROF_BUILD", ROOT / "build"))
PROGRAMS = ROOT / "tests" / "programs"
VM = ROOT / "scripts" / "vm"
STALE_BREAKPOINT = 123  # an exit status of scripts/vm
TRIPLETS = {"arm64": "aarch64-linux-gnu", "x86_64": "x86_64-linux-gnu"}
KERNELS = ("6.1", "6.12")
COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".cpp": "g++", ".f90": "gfortran"}

# Only ends a hang: it must not fail a loaded machine.
TIMEOUT_SECONDS = 600
DEBUG_TIMEOUT_SECONDS = 3600  # a guest under KASAN is some ten times as slow


def run(*command, status=0, **options):
    """Runs a command, with the built ones first on PATH, and checks its status unless None.

    `env` adds to the environment. Other options go to subprocess.run.
    """
    env = {**os.environ, "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}", **options.pop("env", {})}
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": TIMEOUT_SECONDS}
    if options.get("text", True):
        defaults.update(text=True, errors="backslashreplace")
    words = [str(word) for word in command]
    result = subprocess.run(words, env=env, **{**defaults, **options})
    check_status(result, status)
    return result


@contextlib.contextmanager
def started(*command):
    """A process with pipes for its streams, which is killed when the block ends."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, bufsize=1) as process:
        try:
            yield process
        finally:
            process.kill()


def check_status(result, status):
    assert status is None or result.returncode == status, (
        f"{' '.join(result.args)}\nexited with {result.returncode}, not {status}\n"
        f"{result.stdout}\n{result.stderr}"
    )


def all_helps():
    """Each command's help. It finds the commands in another way than scripts/manual does."""
    found, pending = {}, ["hprof", "hprofd", "hprof-annotate"]
    while pending:
        name = pending.pop()
        found[name] = run(*name.split(), "--help").stdout
        if name in ("hprof", "hprof warehouse"):
            words = re.findall(r"^  ([a-z]+)  ", found[name], re.MULTILINE)
            pending += [f"{name} {word}" for word in words]
    assert "hprof record" in found
    return found


def info(recording):
    return json.loads(run("hprof", "info", recording, "--json").stdout)


def parse_folded(text):
    """Weights by stack. A stack is a tuple of the process name and the frames, root first."""
    stacks = collections.Counter()
    for line in text.splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


def folded(recording, *options):
    return parse_folded(run("hprof", "export", "--format", "folded", *options, recording).stdout)


@dataclasses.dataclass(frozen=True)
class GuestRun:
    status: int
    stdout: str
    stderr: str
    out: pathlib.Path  # what the script wrote under out/


@dataclasses.dataclass(frozen=True)
class Machine:
    arch: str
    kernel: str

    def __str__(self):
        return f"{self.arch}-{self.kernel}"


DEBUG_MACHINE = Machine("x86_64", "debug")
MACHINES = [Machine(arch, kernel) for arch in TRIPLETS for kernel in KERNELS]
if os.environ.get("HPROF_MACHINES"):
    MACHINES = [Machine(*name.split("-")) for name in os.environ["HPROF_MACHINES"].split()]


def run_in_guest(machine, script, out, *, status=0, add=(), packages=(), modules=(), **options):
    """Runs a script under `sh -e`. Options are scripts/vm's: cpus=2, native=True, icount=0."""
    flags = ["--arch", machine.arch, "--kernel", machine.kernel, "--out", out]
    # Page-table isolation makes QEMU flush its TLB at each exception. The other kernels keep it.
    if machine == Machine("arm64", "6.12"):
        options["append"] = f"kpti=0 {options.get('append', '')}"
    if machine == DEBUG_MACHINE:
        options.setdefault("timeout", DEBUG_TIMEOUT_SECONDS)
    # Each timer that the guest sets wakes QEMU's main thread, which should not preempt the CPU's.
    policy = [] if options.get("icount") is None else ["chrt", "--batch", "0"]
    for flag, values in (("--add", add), ("--package", packages), ("--test-module", modules)):
        flags += [word for value in values for word in (flag, value)]
    for name, value in options.items():
        if value is not None and value is not False:
            flags += [f"--{name}"] if value is True else [f"--{name}", value]
    command = ["--", f"set -e\n{script}"]
    result = run(*policy, VM, *flags, *command, status=None, timeout=None)
    if result.returncode == STALE_BREAKPOINT:
        warnings.warn("QEMU ran a stale breakpoint, so the guest is booted again, on one thread")
        result = run(*policy, VM, *flags, "--one-thread", *command, status=None, timeout=None)
    check_status(result, status)
    return GuestRun(result.returncode, result.stdout, result.stderr, out)
