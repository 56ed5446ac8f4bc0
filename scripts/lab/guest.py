# SPDX-License-Identifier: GPL-2.0-only
"""One boot: what is built for it, and the initramfs that brings it in."""

import dataclasses
import os
import shutil
from pathlib import Path

from . import host, sysroot
from .kernel import Kernel

PORT_DRIVERS = ["virtio_pci", "virtio_console"]
ACCOUNTS = {
    "passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n",
    "group": "root:x:0:\nnogroup:x:65534:\n",
}


@dataclasses.dataclass
class Guest:
    """The options of scripts/vm, which describes them."""

    command: str = ""
    arch: str = "arm64"
    kernel: str = "6.12"
    cpus: int | None = None
    cpu_model: str | None = None
    memory: int = 1536
    icount: int | None = None
    one_thread: bool = False
    plugin: Path | None = None
    native: bool = False
    acpi: bool = False
    append: str = ""
    timeout: int = 900
    add: list[Path] = dataclasses.field(default_factory=list)
    package: list[str] = dataclasses.field(default_factory=list)
    test_module: list[str] = dataclasses.field(default_factory=list)
    stock_module: list[str] = dataclasses.field(default_factory=list)
    x86_model: bool = False
    out: Path | None = None
    no_tools: bool = False
    no_module: bool = False

    @property
    def is_parallel(self) -> bool:
        return self.icount is None and not self.one_thread and self.cpus != 1


def _make(arch: str, *arguments: str) -> None:
    cross = "" if arch == host.ARCH else f"{sysroot.TRIPLETS[arch]}-"
    host.run("make", f"-j{len(os.sched_getaffinity(0))}", f"ARCH={arch}", f"CROSS_COMPILE={cross}",
             *arguments, cwd=host.ROOT)


def _for_make(path: Path) -> Path:
    """Dependency files name their targets as make was given them, so always spell them alike."""
    return path.relative_to(host.ROOT) if path.is_relative_to(host.ROOT) else path


def _install_tools(arch: str, prefix: Path) -> None:
    if arch == host.ARCH:
        build, tree = host.BUILD, ""
    else:
        build, tree = host.BUILD / arch, str(sysroot.sysroot(arch).tree)
    _make(arch, f"BUILD={_for_make(build)}", f"SYSROOT={tree}", "tools")
    for name in ("bin", "lib"):
        if (build / name).exists():
            shutil.copytree(build / name, prefix / name)


def _install_modules(guest: Guest, kernel: Kernel, directory: Path) -> None:
    built = host.BUILD / "kmod" / f"{guest.arch}-{guest.kernel}"
    variables = (f"KDIR={kernel.headers.resolve()}", f"MODULE_DIR={built}")
    test_directory = built / "tests" / "guest" / "modules"
    test_modules = guest.test_module + ["x86_model"] * guest.x86_model
    if test_modules:
        _make(guest.arch, *variables, f"T={' '.join(test_modules)}", "test-modules")
    for name in test_modules:
        shutil.copy(test_directory / f"{name}.ko", directory)
    if guest.x86_model:
        _make(guest.arch, *variables, "module", "KBUILD_ARGS=HPROF_X86_MODEL=1 "
              f"KBUILD_EXTRA_SYMBOLS={test_directory / 'Module.symvers'}")
        shutil.copy(built / "hprof.ko", directory / "hprof-on-model.ko")
    if not guest.no_module:
        _make(guest.arch, *variables, "module")
        shutil.copy(built / "hprof.ko", directory)


def _event_holder(arch: str) -> Path:
    source = Path(__file__).with_name("hold_events.c")

    def build(entry: Path) -> None:
        host.run(f"{sysroot.TRIPLETS[arch]}-gcc", "-O2", source, "-o", entry / source.stem)

    return host.cached(f"{source.stem}-{arch}", source.read_text(), build) / source.stem


def _add(path: Path, directory: Path) -> None:
    copy = directory / Path(os.path.abspath(path)).name
    if copy.exists():
        raise host.LabError(f"cannot add {path}: the guest already has a {copy.name}; rename it")
    if path.is_dir():
        shutil.copytree(path, copy, symlinks=True)
    else:
        shutil.copy2(path, copy)
    # Temporary directories are private, which would lock the guest's unprivileged user out.
    host.run("chmod", "u+w,a+rX", copy)


def _stage(guest: Guest, kernel: Kernel, root: Path) -> None:
    for name in ("etc/lab/modules", "lab/out", "usr/local", "root", "proc", "sys", "dev", "tmp"):
        (root / name).mkdir(parents=True)
    for name in ("lab", "lab/out", "tmp"):
        (root / name).chmod(0o1777)
    for name, text in ACCOUNTS.items():
        (root / "etc" / name).write_text(text)
    shutil.copy(Path(__file__).with_name("init"), root)
    if guest.is_parallel:
        shutil.copy(_event_holder(guest.arch), root / "etc/lab")
    (root / "etc/lab/command").write_bytes(os.fsencode(guest.command))
    for order, module in enumerate(kernel.modules(PORT_DRIVERS + guest.stock_module).values()):
        (root / f"etc/lab/modules/{order:03}.ko").write_bytes(module)

    with host.locked(host.BUILD / "vm.lock"):
        if not guest.no_tools:
            _install_tools(guest.arch, root / "usr" / "local")
        _install_modules(guest, kernel, root / "lab")
    for path in guest.add:
        _add(path, root / "lab")


def write_initramfs(guest: Guest, kernel: Kernel, scratch: Path) -> Path:
    archives = [*sysroot.sysroot(guest.arch, guest.package).archives, scratch / "cpio"]
    _stage(guest, kernel, scratch / "root")
    sysroot.pack(scratch / "root", sysroot.contents(scratch / "root"), scratch / "cpio")

    # The files live in a tmpfs, which may take half the memory.
    mebibytes = sum(archive.stat().st_size for archive in archives) >> 20
    if 3 * mebibytes > guest.memory:
        raise host.LabError(f"the guest's files take {mebibytes} MiB: "
                            f"give it --memory {4 * mebibytes}")
    with open(scratch / "initramfs", "wb") as initramfs:
        for archive in archives:
            with open(archive, "rb") as part:
                shutil.copyfileobj(part, initramfs)
    return scratch / "initramfs"
