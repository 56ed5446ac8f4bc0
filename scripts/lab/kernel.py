# SPDX-License-Identifier: GPL-2.0-only
"""Debian's kernels, each with its modules and with headers that work where they are unpacked."""

import dataclasses
import gzip
import lzma
import re
import struct
import subprocess
from pathlib import Path

from . import debian, debug_kernel, host, toolchain


@dataclasses.dataclass(frozen=True)
class Series:
    meta: str = "linux-headers-{arch}"  # the package that depends on its current headers
    suite: str | None = None  # unless it is the host's
    packages: tuple[str, ...] = ("linux-image-{release}-unsigned",)


SERIES = {
    "5.10": Series(suite="bullseye"),
    "6.1": Series(),
    "6.12": Series("linux-headers-6.12-{arch}"),
    "newest": Series("linux-headers-{arch}/trixie-backports", "trixie-backports",
                     ("linux-base-{release}", "linux-binary-unsigned-{release}",
                      "linux-modules-{release}")),
}
DEBUG = "debug"

# The x86 boot protocol: Documentation/arch/x86/boot.rst.
SETUP_SECTORS_FIELD = 0x1f1
PAYLOAD_FIELDS = 0x248
SECTOR = 512
SIZE_TRAILER = 4

# An EFI program that unpacks the kernel: drivers/firmware/efi/libstub/zboot-header.S.
ZBOOT_MAGIC = b"MZ\0\0zimg"

XZ_MAGIC = b"\xfd7zXZ\0"
GZIP_MAGIC = b"\x1f\x8b"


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
        series = SERIES[self.series]
        archive = debian.Archive(self.arch, series.suite)
        headers = archive.dependency(series.meta.format(arch=archive.arch), r"linux-headers-\S+")
        common = archive.dependency(headers, r"linux-headers-\S+-common")
        kbuild = archive.dependency(headers, r"linux-kbuild-\S+")
        release = headers.removeprefix("linux-headers-")
        archive.unpack([headers, common,
                        *(name.format(release=release) for name in series.packages)], root)
        debian.Archive(host.ARCH, series.suite).unpack([kbuild], root)

        (root / "headers").symlink_to(f"usr/src/{headers}")
        makefile = root / "headers" / "Makefile"
        beside = "$(dir $(realpath $(lastword $(MAKEFILE_LIST))))../"
        makefile.write_text(makefile.read_text().replace("/usr/src/", beside))
        if series.suite:
            toolchain.install(series.suite, self.arch, kbuild, root)

        packed = [*root.glob("boot/vmlinuz-*"), *root.glob("lib/modules/*/vmlinuz*")][0]
        unpack = _vmlinux if self.arch == "x86_64" else _arm64_image
        (root / "image").write_bytes(unpack(packed.read_bytes()))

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
    return _decompress(bzimage[start:start + length - SIZE_TRAILER])


def _arm64_image(vmlinuz: bytes) -> bytes:
    if not vmlinuz.startswith(ZBOOT_MAGIC):
        return vmlinuz
    start, length = struct.unpack_from("<II", vmlinuz, len(ZBOOT_MAGIC))
    return _decompress(vmlinuz[start:start + length])


def _decompress(payload: bytes) -> bytes:
    if payload.startswith(GZIP_MAGIC):
        return gzip.decompress(payload)
    if payload.startswith(XZ_MAGIC):
        return lzma.decompress(payload)
    return subprocess.check_output(["zstd", "--decompress"], input=payload)


def _module_name(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0].replace("-", "_")


def _read_module(path: Path) -> bytes:
    if path.exists():
        return path.read_bytes()
    return lzma.decompress(path.with_suffix(".ko.xz").read_bytes())
