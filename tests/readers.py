# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of hprof's readers share: a known program, its recording, and a terminal."""

import dataclasses
import fcntl
import json
import os
import pathlib
import pty
import re
import shutil
import struct
import termios
import threading
import tty

import support

SOURCE = support.PROGRAMS / "annotated.c"
ATTEMPTS = 5
PERF_LOSS = re.compile(r"the rings overflowed|\(source perf\).* [1-9][\d,]* lost")


def line_of(mark):
    [number] = [number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if f"/* {mark}" in line]
    return number


@dataclasses.dataclass(frozen=True)
class Run:
    source: pathlib.Path
    program: pathlib.Path
    recording: pathlib.Path


def run_without_loss(*command, **options):
    """Runs a recorder that has `-o FILE`, and again while perf events lose samples.

    With stacks the rings hold some 60 ms. A busy machine may keep the recorder away for longer,
    and a whole phase of the program is then missing. The last attempt stands, whatever it lost.
    """
    output = pathlib.Path(options.get("cwd", "."), command[command.index("-o") + 1])
    for attempts_left in reversed(range(ATTEMPTS)):
        result = support.run(*command, **options)
        if not attempts_left or not PERF_LOSS.search(result.stderr):
            return result
        output.unlink()


def record(folder, *, flags=("-g",), options=("-g",), name="annotated"):
    """Builds a copy of annotated.c in `folder`, and records it."""
    run = Run(folder / f"{name}.c", folder / name, folder / "run.data")
    shutil.copy(SOURCE, run.source)
    support.run("gcc", "-O2", *flags, run.source, "-o", run.program)
    run_without_loss("hprof", "record", "-e", "cpu-clock:u", *options, "-o", run.recording, "--",
                     run.program)
    return run


def as_json(*command, **options):
    return json.loads(support.run(*command, "--json", **options).stdout)


def on_terminal(*command, columns=80, env=(), **options):
    """Runs a command whose standard output is a terminal. Returns the screen, and the result."""
    screen, (master, slave) = [], pty.openpty()
    tty.setraw(slave)
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))

    def watch():
        try:
            while data := os.read(master, 65536):
                screen.append(data)
        except OSError:  # how a terminal says that its last user has gone
            pass

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = support.run(*command, stdout=slave, **options,
                             env={"TERM": "xterm", "NO_COLOR": "", "HPROF_PAGER": "", **dict(env)})
    finally:
        os.close(slave)
        watcher.join()
        os.close(master)
    return b"".join(screen).decode(), result
