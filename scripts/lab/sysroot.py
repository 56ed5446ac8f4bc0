# SPDX-License-Identifier: GPL-2.0-only
"""The guests' userland: a tree on the host, and the part of it that goes into the initramfs.

An emulated kernel unpacks slowly, so of the base tree a guest gets only what its programs load.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from . import debian, host

TRIPLETS = {"arm64": "aarch64-linux-gnu", "x86_64": "x86_64-linux-gnu"}

PACKAGES = """
    busybox-static linux-perf libc6-dev libstdc++6 libgfortran5 libgomp1 libatomic1
    liburing-dev libelf-dev libdw-dev libzstd-dev libxxhash-dev libiberty-dev libseccomp-dev
    libcapstone-dev libjansson-dev libpfm4-dev libprotobuf-c-dev libexpat1-dev libarchive-dev
""".split()
ARCH_PACKAGES: dict[str, list[str]] = {"arm64": [], "x86_64": ["libc6-i386", "lib32stdc++6"]}

LIBRARIES = """
    c m mvec dl rt pthread util gcc_s stdc++ gfortran gomp atomic
    uring elf dw zstd xxhash seccomp capstone jansson pfm protobuf-c expat
""".split()
GUEST_FILES = [
    "usr/bin/busybox", "usr/bin/perf", "usr/lib/ld-linux*", "usr/lib64/ld-linux*",
    *(f"usr/{directory}/lib{name}.so.?" for directory in ("lib/*-gnu", "lib32")
      for name in LIBRARIES),
]
HOST_ONLY = re.compile(r"usr/(share/(doc|info|lintian|locale|man)|lib/debug)/")


@dataclasses.dataclass(frozen=True)
class Sysroot:
    tree: Path
    archives: list[Path]


def pack(root: Path, names: Iterable[str], archive: Path) -> None:
    """Writes an initramfs of these files of `root` and of the directories above them."""
    entries = {str(entry) for name in names for entry in (name, *Path(name).parents)} - {"."}
    host.run("cpio", "--create", "--null", "--format=newc", "--owner=0:0", "--force-local",
             "--file", archive, cwd=root, stdin="\0".join(sorted(entries)))


def contents(root: Path) -> set[str]:
    return {str(path.relative_to(root)) for path in root.rglob("*")}


def _links_and_file(path: Path) -> Iterator[Path]:
    while True:
        path = path.parent.resolve() / path.name
        yield path
        if not path.is_symlink():
            return
        path = path.parent / path.readlink()


def _with_libraries(tree: Path, arch: str) -> set[str]:
    pending = [path for pattern in GUEST_FILES for path in tree.glob(pattern)]
    found: set[Path] = set()
    while pending:
        *links, file = _links_and_file(pending.pop())
        if file not in found:
            libraries = file.parent if file.parent.name == "lib32" else (
                tree / "usr" / "lib" / TRIPLETS[arch])
            needed = re.findall(r"\(NEEDED\).*\[(.*)\]", host.run("readelf", "-d", file))
            pending += [libraries / name for name in needed]
        found.update(links, [file])
    return {str(path.relative_to(tree)) for path in found}


def _base(arch: str) -> Path:
    packages = PACKAGES + ARCH_PACKAGES[arch]

    def fill(entry: Path) -> None:
        archive = debian.Archive(arch)
        archive.unpack(archive.with_dependencies(packages), entry / "tree")
        names = _with_libraries(entry / "tree", arch)
        names.update(prefix + name for name in debian.MERGED_INTO_USR for prefix in ("", "usr/"))
        (entry / "packed").write_text("\n".join(sorted(names)))
        pack(entry / "tree", names, entry / "cpio")

    return host.cached(f"sysroot-{arch}", (packages, GUEST_FILES), fill)


def sysroot(arch: str, packages: Iterable[str] = ()) -> Sysroot:
    """The base system, and these packages whole, with all that they depend on."""
    base = _base(arch)
    wanted = sorted(set(packages))
    if not wanted:
        return Sysroot(base / "tree", [base / "cpio"])

    def fill(entry: Path) -> None:
        archive = debian.Archive(arch)
        tree = entry / "tree"
        archive.unpack(archive.with_dependencies(wanted), tree)
        names = contents(tree) - set((base / "packed").read_text().splitlines())
        host.run("cp", "--archive", "--link", "--remove-destination", f"{base}/tree/.", tree)
        pack(tree, (name for name in names if not HOST_ONLY.match(name)), entry / "cpio")

    extended = host.cached(f"sysroot-{arch}-{wanted[0]}", (base.name, wanted), fill)
    return Sysroot(extended / "tree", [base / "cpio", extended / "cpio"])
