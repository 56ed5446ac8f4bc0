# SPDX-License-Identifier: GPL-2.0-only
"""What recording adds to an MPI call, beside the same call unrecorded. See docs/mpi.md."""

import pathlib
import resource
import sys
import tempfile

sys.path += [str(pathlib.Path(__file__).resolve().parent.parent)]

import support  # noqa: E402
from mpi_jobs import OPEN_MPI  # noqa: E402

ROUNDS, CALLS_A_ROUND, REPEATS = 1_000_000, 3, 3
RECORD = ("hprof", "record", "-q", "-F", "1", "-o", "out")
ROWS = {"not recorded": (), "hprof record": (*RECORD, "--"),
        "hprof record --trace": (*RECORD, "--trace", "--")}


def cpu_ns(folder, *command):
    """Of the launcher and all below it, so the recorder's own work counts."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    OPEN_MPI.run(1, *command, cwd=folder)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e9


def main(folder):
    app, calls, plain = folder / "echo", ROUNDS * CALLS_A_ROUND, None
    support.run("mpicc.openmpi", "-O2", support.PROGRAMS / "mpi/echo.c", "-o", app)
    for name, prefix in ROWS.items():
        empty, full = (min(cpu_ns(folder, *prefix, app, rounds) for _ in range(REPEATS))
                       for rounds in (0, ROUNDS))
        each = (full - empty) / calls
        plain = plain or each
        size = (folder / "out").stat().st_size / calls if prefix else 0
        print(f"{name:22} {each:5.0f} ns a call, {each / plain:4.1f} times; {size:.1f} bytes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(pathlib.Path(temporary))
