# SPDX-License-Identifier: GPL-2.0-only
"""Debian's kernels, each with its modules and with headers that work where they are unpacked."""

import lzma
import re
import struct
import subprocess
from pathlib import Path

from . import debian, debug_kernel, host

# What follows "linux-image" in the name of each series' meta-package.
SERIES = {"6.1": "", "6.12": "-6.12"}
DEBUG = "debug"

# The x86 boot protocol: Documentation/arch/x86/boot.rst.
SETUP_SECTORS_FIELD = 0x1f1
PAYLOAD_FIELDS = 0x248
SECTOR = 512
SIZE_TRAILER = 4
XZ_MAGIC = b"\xfd7zXZ\0"


class Kernel:
    def __init__(self, arch: str, series: str) -> None:
        self.arch = arch
        self.series = series
        if series == DEBUG:
            self.headers = self.module_directory = debug_kernel.built(arch)
            # Compressed: with KASAN the ELF file stops before it has a console.
            self.image = self.headers / "arch/x86/boot/bzImage"
        else:
            root = host.cached(f"linux-{series}-{arch}", host.ARCH, self._fetch)
            self.image = root / "image"
            self.headers = root / "headers"
            [self.module_directory] = (root / "lib" / "modules").iterdir()

    def _fetch(self, root: Path) -> None:
        archive = debian.Archive(self.arch)
        meta = f"linux-headers{SERIES[self.series]}-{archive.arch}"
        headers = archive.dependency(meta, r"linux-headers-\S+")
        common = archive.dependency(headers, r"linux-headers-\S+-common")
        kbuild = archive.dependency(headers, r"linux-kbuild-\S+")
        release = headers.removeprefix("linux-headers-")
        archive.unpack([headers, common, f"linux-image-{release}-unsigned"], root)
        debian.Archive(host.ARCH).unpack([kbuild], root)

        (root / "headers").symlink_to(f"usr/src/{headers}")
        makefile = root / "headers" / "Makefile"
        beside = "$(dir $(realpath $(lastword $(MAKEFILE_LIST))))../"
        makefile.write_text(makefile.read_text().replace("/usr/src/", beside))

        image = (root / "boot" / f"vmlinuz-{release}").read_bytes()
        (root / "image").write_bytes(_vmlinux(image) if self.arch == "x86_64" else image)

    def modules(self, names: list[str]) -> dict[str, bytes]:
        """These modules of Debian's and those they need, in loading order, less the built-in."""
        directory = self.module_directory
        built_in = set(map(_module_name, (directory / "modules.builtin").read_text().split()))
        paths = {_module_name(line): directory / line
                 for line in (directory / "modules.order").read_text().split()}
        ordered: dict[str, bytes] = {}

        def add(name: str) -> None:
            if name in built_in or name in ordered:
                return
            if name not in paths:
                raise host.LabError(f"Linux {self.series} for {self.arch} has no module {name}")
            module = _read_module(paths[name])
            for needs in re.findall(rb"\0depends=([^\0]+)", module):
                for need in needs.decode().split(","):
                    add(_module_name(need))
            ordered[name] = module

        for name in names:
            add(_module_name(name))
        return ordered


def _vmlinux(bzimage: bytes) -> bytes:
    """The ELF file inside, which QEMU can boot, sparing the guest seconds of decompression."""
    offset, length = struct.unpack_from("<II", bzimage, PAYLOAD_FIELDS)
    start = (bzimage[SETUP_SECTORS_FIELD] + 1) * SECTOR + offset
    payload = bzimage[start:start + length - SIZE_TRAILER]
    if payload.startswith(XZ_MAGIC):
        return lzma.decompress(payload)
    return subprocess.check_output(["zstd", "--decompress"], input=payload)


def _module_name(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0].replace("-", "_")


def _read_module(path: Path) -> bytes:
    if path.exists():
        return path.read_bytes()
    return lzma.decompress(path.with_suffix(".ko.xz").read_bytes())
