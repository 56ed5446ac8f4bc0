# SPDX-License-Identifier: GPL-2.0-only
"""Large Debian programs with their debug files, unpacked into the lab's cache and not installed."""

import dataclasses
import pathlib
import re
import sys

import support

sys.path.append(str(support.ROOT / "scripts"))

from lab import debian, host  # noqa: E402


@dataclasses.dataclass(frozen=True)
class Program:
    language: str
    path: str
    packages: tuple  # with all that they depend on, so that it can run
    debug_packages: tuple

    @property
    def name(self):
        return pathlib.Path(self.path).name

    def root(self):
        """A folder laid out as /, which is fetched at the first call."""
        def fill(folder):
            archive = debian.Archive(host.ARCH)
            packages = archive.with_dependencies(self.packages)
            archive.unpack([*packages, *self.debug_packages], folder)

        return host.cached(self.name, self, fill)

    def binary(self):
        return self.root() / self.path

    def debug_directory(self):
        return self.root() / "usr/lib/debug"

    def debug_file(self):
        notes = support.run("readelf", "--notes", self.binary()).stdout
        build = re.search(r"Build ID: (\w+)", notes)[1]
        return self.debug_directory() / ".build-id" / build[:2] / f"{build[2:]}.debug"


PYTHON = Program("C", "usr/bin/python3.11", ("python3.11",), ("python3.11-dbg",))
GOLD = Program("C++", "usr/bin/x86_64-linux-gnu-ld.gold", ("binutils-x86-64-linux-gnu",),
               ("binutils-x86-64-linux-gnu-dbg",))
CEPH_MON = Program("C++", "usr/bin/ceph-mon", ("ceph-mon",), ("ceph-mon-dbg",))
