# SPDX-License-Identifier: GPL-2.0-only
"""Running a guest and judging it. The other end of the ports is the script `init`."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import BinaryIO

from . import debian, host
from .guest import Guest, write_initramfs
from .kernel import DEBUG, Kernel

# In the order of their numbers in the guest.
PORTS = ("stdout", "stderr", "out", "verdict")
POLL_SECONDS = 0.1
SHOWN_LOG_LINES = 120
OOPS_HEAD_CHARACTERS = 2000

MACHINES = {
    "arm64": ("qemu-system-aarch64", "virt,gic-version=3", "cortex-a72", "ttyAMA0"),
    "x86_64": ("qemu-system-x86_64", "pc", "max", "ttyS0"),
}

# no_timer_check: on a busy host the x86 kernel would find its timer too slow, and panic.
KERNEL_PARAMETERS = "loglevel=5 panic=-1 oops=panic no_timer_check cryptomgr.notests"

# A pc computes its table of PCI interrupts in AML, which under KASAN is three quarters of a boot.
DEBUG_BOARD = "q35,sata=off,smbus=off"
# On a busy host the TSC can be calibrated so badly that a slow guest drowns in its own ticks.
WITHOUT_TSC = "tsc=unstable"

# In Linux 6.1 the second takes the interrupt on ACPI machines.
WITHOUT_PMU_DRIVER = "initcall_blacklist=armv8_pmu_driver_init,arm_pmu_acpi_init"

UEFI_PACKAGE = "qemu-efi-aarch64"
UEFI_IMAGE = "usr/share/qemu-efi-aarch64/QEMU_EFI.fd"

KERNEL_TROUBLE = re.compile(
    r"WARNING: (CPU:|possible|suspicious|inconsistent|kernel stack|can't)|BUG[: ]|Oops"
    r"|Internal error|Unable to handle|general protection fault|Kernel panic|Call [Tt]race:"
    r"|detected (expedited )?stall|blocked for more than|nobody cared|NMI received for unknown"
    r"|Initramfs unpacking failed|Out of memory"
)

# With x86 CPUs in parallel, QEMU 7.2 can go on running the breakpoint that the kernel puts into its
# scheduler for a moment, to patch it. The guest then dies of it, or loops there for good.
STALE_BREAKPOINT = re.compile(r"int3: \d+ (.*\n){1,6}?.*RIP: 0010:__schedule\+"
                              r"|asm_exc_int3\+.*\n.*__schedule\+")


class StaleBreakpoint(host.LabError):
    """The emulator's fault, which says nothing about the guest."""


def _uefi() -> Path:
    return host.cached(UEFI_PACKAGE, None, lambda root: debian.Archive(host.ARCH).unpack(
        [UEFI_PACKAGE], root)) / UEFI_IMAGE


def _command_line(guest: Guest, kernel: Kernel, initramfs: Path) -> list[str]:
    emulator, machine, cpu, console = MACHINES[guest.arch]
    parameters = f"console={console} {KERNEL_PARAMETERS} {guest.append}"
    if guest.native and guest.arch == "arm64":
        parameters += f" {WITHOUT_PMU_DRIVER}"
    accelerator = "tcg,thread=single" if guest.one_thread else "tcg"
    if guest.kernel == DEBUG:
        machine = DEBUG_BOARD
        if guest.icount is None:
            parameters += f" {WITHOUT_TSC}"
    words = [
        "setpriv", "--pdeathsig", "KILL", emulator, "-accel", accelerator, "-machine", machine,
        "-cpu", guest.cpu_model or cpu, "-m", str(guest.memory),
        "-smp", str(guest.cpus or (2 if guest.icount is None else 1)),
        "-nodefaults", "-display", "none", "-no-reboot", "-serial", "file:console",
        "-kernel", str(kernel.image), "-initrd", initramfs.name, "-append", parameters,
        "-device", f"virtio-serial-pci,max_ports={len(PORTS) + 1}",
    ]
    # Files, because a port whose pipe is full at power-off would lose its last bytes.
    for port in PORTS:
        words += ["-chardev", f"file,id={port},path={port}",
                  "-device", f"virtserialport,chardev={port}"]
    if guest.acpi and guest.arch == "arm64":
        words += ["-bios", str(_uefi())]
    if guest.plugin:
        words += ["-plugin", str(guest.plugin.resolve()).replace(",", ",,")]
    if guest.icount is not None:
        words += ["-icount", f"shift={guest.icount},sleep=off"]
    return words


def _relay(source: BinaryIO, sink: BinaryIO) -> None:
    sink.write(source.read())
    sink.flush()


def _emulate(words: list[str], scratch: Path, timeout: int) -> str | None:
    """Relays the command's output until QEMU ends. Returns what went wrong with QEMU, if any."""
    for name in (*PORTS, "console"):
        (scratch / name).touch()
    deadline = time.monotonic() + timeout
    log = ""
    with (open(scratch / "stdout", "rb") as stdout, open(scratch / "stderr", "rb") as stderr,
          open(scratch / "console", errors="replace") as console,
          subprocess.Popen(words, cwd=scratch, stdin=subprocess.DEVNULL) as qemu):
        try:
            while True:
                status = qemu.poll()
                _relay(stdout, sys.stdout.buffer)
                _relay(stderr, sys.stderr.buffer)
                log = log[-OOPS_HEAD_CHARACTERS:] + console.read()
                if STALE_BREAKPOINT.search(log):
                    raise StaleBreakpoint("QEMU ran a stale breakpoint in the scheduler; "
                                          "try --one-thread")
                if status is not None:
                    return f"QEMU exited with status {status}" if status else None
                if time.monotonic() > deadline:
                    return f"the guest timed out after {timeout} s (see --timeout)"
                time.sleep(POLL_SECONDS)
        finally:
            qemu.kill()


def _judge(failure: str | None, console: str, verdict: str) -> int:
    log = console.splitlines()
    troubles = [number for number, line in enumerate(log) if KERNEL_TROUBLE.search(line)]
    status = re.fullmatch(r"status (\d+)\n", verdict)
    if troubles:
        failure = f"the kernel complained: {log[troubles[0]]}"
        log = log[max(troubles[0] - 5, 0):][:SHOWN_LOG_LINES]
    elif not failure and status:
        return int(status[1])
    for line in log[-SHOWN_LOG_LINES:]:
        print(line, file=sys.stderr)
    raise host.LabError(failure or verdict.strip() or "the guest stopped without a verdict")


def boot(guest: Guest) -> int:
    """Returns the command's exit status, provided that the guest stayed healthy."""
    kernel = Kernel(guest.arch, guest.kernel)
    if guest.out:
        guest.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="hprof-vm-") as name:
        scratch = Path(name)
        words = _command_line(guest, kernel, write_initramfs(guest, kernel, scratch))
        failure = _emulate(words, scratch, guest.timeout)
        verdict = (scratch / "verdict").read_text()
        if guest.out and verdict and (scratch / "out").stat().st_size:
            host.run("tar", "--extract", "--no-same-owner", "--no-overwrite-dir", "--touch",
                     "--file", scratch / "out", cwd=guest.out)
        return _judge(failure, (scratch / "console").read_text(errors="replace"), verdict)
