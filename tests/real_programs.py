# SPDX-License-Identifier: GPL-2.0-only
"""Work for three of Debian's programs: a compiler, an interpreter and a database."""

import shutil

import support

CC1 = "/usr/lib/gcc/x86_64-linux-gnu/12/cc1"
PACKAGES = ["cpp-12", "python3.11", "sqlite3"]

# Each runs for about a second, in a directory that prepare() has filled.
COMMANDS = {
    "cc1": [CC1, "-quiet", "-fpreprocessed", "-O2", "-g", "compile.i", "-o", "/dev/null"],
    "python3.11": ["/usr/bin/python3.11", "interpret.py", "3"],
    "sqlite3": ["/usr/bin/sqlite3", ":memory:", ".read query.sql"],
}


def prepare(directory):
    """Returns the files that it has put there."""
    support.run("gcc", "-E", "-D_GNU_SOURCE", "-Iinclude", "-Iuser", "tests/unwind/rows.c",
                "-o", directory / "compile.i", cwd=support.ROOT)
    sources = (support.PROGRAMS / "real").iterdir()
    return [directory / "compile.i", *(shutil.copy(source, directory) for source in sources)]
