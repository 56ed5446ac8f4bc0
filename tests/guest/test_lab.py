# SPDX-License-Identifier: GPL-2.0-only
"""scripts/vm itself: a guest that misbehaves must never pass."""

import os
import re

import pytest

import support

LAB_FAILURE = 125
BARE = {"no-tools": True, "no-module": True}
ARM64 = support.Machine("arm64", "6.12")
X86 = support.Machine("x86_64", "6.1")


@pytest.fixture(scope="module")
def payload(tmp_path_factory):
    directory = tmp_path_factory.mktemp("added") / "odd name, é"
    directory.mkdir(mode=0o700)
    (directory / "random").write_bytes(os.urandom(3 << 20))
    return directory


@pytest.fixture(scope="module")
def healthy(machine, guest, program, payload):
    script = f"""
        uname -rm > out/uname
        perf --version > out/perf
        su nobody -c 'id -u; cat "{payload.name}/random" > out/copy' > out/uid
        ./patched_faults > out/missed
        insmod misbehave.ko
        sleep 9999 &
        seq 20000
        echo complaint > /dev/stderr
        exit 42
    """
    added = [payload, program("patched_faults.c", arch=machine.arch)]
    return guest(machine, script, add=added, modules=["misbehave"], status=None, **BARE)


def test_status_and_streams_are_the_commands(healthy):
    assert healthy.status == 42, healthy.stderr
    assert healthy.stdout == "".join(f"{number}\n" for number in range(1, 20001))
    assert healthy.stderr.endswith("complaint\n")


def test_the_guest_is_the_machine_asked_for(healthy, machine):
    release, arch = (healthy.out / "uname").read_text().split()
    assert release.startswith(f"{machine.kernel}.")
    assert support.TRIPLETS[machine.arch].startswith(arch)
    assert (healthy.out / "perf").read_text().startswith("perf version")


def test_files_go_in_and_out_also_without_privilege(healthy, payload):
    assert (healthy.out / "uid").read_text() == "65534\n"
    assert (healthy.out / "copy").read_bytes() == (payload / "random").read_bytes()


def test_a_new_counter_sees_the_faults_while_another_cpu_takes_its_own(healthy):
    assert (healthy.out / "missed").read_text() == "0\n"


def test_a_package_runs_and_the_host_has_its_files(guest):
    run = guest(ARM64, "echo hello | zstd | zstd -d; cp /usr/bin/zstd out", packages=["zstd"],
                **BARE)
    sysroot = support.run(support.VM, "--package", "zstd", "--print", "sysroot").stdout.strip()
    assert run.stdout == "hello\n"
    support.run("cmp", run.out / "zstd", f"{sysroot}/usr/bin/zstd")


def test_a_hang_fails(guest):
    run = guest(ARM64, "sleep 9999", timeout=8, status=LAB_FAILURE, **BARE)
    assert "timed out after 8 s" in run.stderr


@pytest.mark.parametrize("where, script, complaint", [
    (ARM64, "insmod misbehave.ko warn=1; dmesg -c > /dev/null", "complained: .*WARNING"),
    (X86, "insmod misbehave.ko warn_on_exit=1", "complained: .*WARNING"),
    (ARM64, "dmesg -n 1; insmod misbehave.ko warn=1", "complained: its taint"),
    (ARM64, "insmod misbehave.ko leak=1", "misbehave cannot be unloaded"),
    (ARM64, "poweroff -f", "without a verdict"),
], ids=["warning", "warning-at-unload", "silenced-warning", "leak", "no-verdict"])
def test_a_fault_fails_a_command_that_succeeds(guest, where, script, complaint):
    run = guest(where, script, modules=["misbehave"], status=LAB_FAILURE, **BARE)
    assert re.search(complaint, run.stderr), run.stderr


def test_a_stale_breakpoint_gets_a_second_boot_on_one_thread(guest):
    script = """
        [ -e /etc/lab/hold_events ] || exit 7
        for line in "int3: 0000 [#1]" "CPU: 0" "RIP: 0010:__schedule+0x1bd/0xa00"; do
            echo "<0>$line" > /dev/kmsg
        done
        sleep 9999
    """
    with pytest.warns(UserWarning, match="stale breakpoint"):
        assert guest(X86, script, status=None, **BARE).status == 7


@pytest.mark.parametrize("log, is_stale", [
    ("Oops: int3: 0000 [#1]\nCPU: 0\nHardware name\nRIP: 0010:__schedule+0x1bd/0xa00", True),
    (" ? asm_exc_int3+0x2a/0x40\n ? __schedule+0x1bd/0xa00\n", True),
    (" asm_exc_int3+0x2a/0x40\nRIP: 0010:perf_event_mmap+0x1/0x590\n __schedule+0x1/0xa00", False),
    ("Oops: int3: 0000 [#1]\nCPU: 0\nRIP: 0010:on_switch+0x1/0x90\n __schedule+0x1", False)])
def test_only_a_breakpoint_in_the_scheduler_is_blamed_on_qemu(monkeypatch, log, is_stale):
    monkeypatch.syspath_prepend(support.ROOT / "scripts")
    from lab import qemu
    assert bool(qemu.STALE_BREAKPOINT.search(log)) == is_stale
