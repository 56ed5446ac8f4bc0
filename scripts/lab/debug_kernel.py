# SPDX-License-Identifier: GPL-2.0-only
"""Debian's kernel source, built with the checks that Debian's own kernels leave out."""

import os
import shutil
from pathlib import Path

from . import debian, host

SOURCE_PACKAGE = "linux-source-6.12"
CONFIG = Path(__file__).with_name("debug.config")
ARCH = "x86_64"


def _fetch(root: Path) -> None:
    debian.Archive(ARCH).unpack([SOURCE_PACKAGE], root / "package")
    host.run("tar", "--extract", "--no-same-owner", "--strip-components=1",
             "--file", root / "package/usr/src" / f"{SOURCE_PACKAGE}.tar.xz", cwd=root)
    shutil.rmtree(root / "package")
    # Only TCP uses this file, and in 6.12.122 it does not link without CONFIG_INET.
    makefile = root / "net/core/Makefile"
    makefile.write_text(makefile.read_text().replace(" request_sock.o", ""))


def _build(source: Path, objects: Path) -> None:
    make = ("make", "-C", source, f"O={objects}", f"ARCH={ARCH}")
    host.run(*make, f"KCONFIG_ALLCONFIG={CONFIG}", "allnoconfig")
    granted = (objects / ".config").read_text().splitlines()
    overruled = [line for line in CONFIG.read_text().splitlines()
                 if line.startswith("CONFIG_") and line not in granted]
    if overruled:
        raise host.LabError(f"{CONFIG}: Kconfig overrules {', '.join(overruled)}")
    host.run(*make, f"-j{len(os.sched_getaffinity(0))}", "bzImage", "modules")


def built(arch: str) -> Path:
    """The directory of objects. It is kept, so a build resumes and a new option costs little."""
    if arch != ARCH:
        raise host.LabError(f"there is no debug kernel for {arch}: give --arch {ARCH}")
    objects = host.CACHE / f"linux-debug-{ARCH}"
    stamp = objects / "built-with.config"
    with host.locked(host.CACHE / "locks" / objects.name):
        if not stamp.exists() or stamp.read_text() != CONFIG.read_text():
            host.run(host.ROOT / "scripts" / "setup", "debug-kernel")
            source = host.cached(SOURCE_PACKAGE, None, _fetch)
            host.note(f"building {objects}, which takes many minutes")
            stamp.unlink(missing_ok=True)
            _build(source, objects)
            shutil.copy(CONFIG, stamp)
    return objects
