# SPDX-License-Identifier: GPL-2.0-only
"""The compiler and kbuild programs of another Debian release, made to run on this one."""

import os
import re
from pathlib import Path

from . import debian, host, sysroot

WRAPPER = """#!/bin/sh
self=$(readlink -f "$0")
libraries=${{self%/*}}/{libraries}
exec "$libraries/{loader}" --library-path "$libraries" --argv0 "$self" "$self.elf" "$@"
"""


def _wrap_programs(directory: Path, libraries: Path) -> None:
    """Has each program below `directory` loaded with its own release's C library."""
    [loader] = libraries.glob("ld-linux*.so.?")
    if b"--argv0" not in loader.read_bytes():
        return  # the library is older than the host's, which will do
    for path in sorted(directory.rglob("*")):
        if (path.is_symlink() or not path.is_file() or not os.access(path, os.X_OK)
                or ".so" in path.name):
            continue
        with open(path, "rb") as file:
            if file.read(4) != b"\x7fELF":
                continue
        path.rename(f"{path}.elf")
        path.write_text(WRAPPER.format(libraries=os.path.relpath(libraries, path.parent),
                                       loader=loader.name))
        path.chmod(0o755)


def install(suite: str, arch: str, kbuild: str, root: Path) -> None:
    """Gives the headers in `root` the compiler that built their kernel."""
    variables = root / "headers" / ".kernelvariables"
    [gcc] = set(re.findall(r"gcc-\d+", variables.read_text()))
    triplet = sysroot.TRIPLETS[arch]
    package = gcc if arch == host.ARCH else f"{gcc}-{triplet.replace('_', '-')}"
    archive = debian.Archive(host.ARCH, suite)
    tree = root / "toolchain"
    archive.unpack(archive.with_dependencies([package, kbuild]), tree)

    libraries = tree / "usr" / "lib" / sysroot.TRIPLETS[host.ARCH]
    _wrap_programs(tree, libraries)
    _wrap_programs(root / "usr" / "lib" / kbuild, libraries)
    with open(variables, "a") as file:
        file.write(f"CC = $(realpath $(objtree))/../../../toolchain/usr/bin/{triplet}-{gcc}\n")
