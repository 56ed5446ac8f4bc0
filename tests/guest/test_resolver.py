# SPDX-License-Identifier: GPL-2.0-only
"""What the resolver needs root for: other users, other roots, and the kernel's settings."""

import pytest

import support

GENERATED = "script: add(a, b) sum.js:7"
SCRIPT = """
    record() { name=$1; shift; hprof record --source perf -g -F 1000 -o "out/$name.hprof" "$@"; }
    export STACKS_TURN_MS=100

    mkdir -p root/tmp root/usr/lib/debug
    cp stripped root/ && mv stripped.debug root/usr/lib/debug/
    STACKS_TURN_MS=500 record chroot -e cpu-clock:u -- chroot root /stripped

    record planted -e cpu-clock:u -- sh -c 'su nobody -c "touch /tmp/perf-$$.map"; exec ./jit'
    hprof record --source perf -g -e page-faults -c 1 -o out/brief.hprof -- ./brief_syscall
    record code --embed -e cpu-clock:k -- dd if=/dev/urandom of=/dev/null bs=1M count=4

    echo 2 > /proc/sys/kernel/perf_event_paranoid
    mkdir -m 777 own && cp jit own/
    su nobody -c 'cd own && hprof record --source perf -g -F 1000 -- ./jit'
    cp own/hprof.data out/unprivileged.hprof

    echo 2 > /proc/sys/kernel/kptr_restrict
    record hidden -- dd if=/dev/zero of=/dev/null bs=1 count=20000
"""


@pytest.fixture(scope="module")
def out(guest, program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stripped")
    jit = program("stacks/jit.c", "-static")
    support.run("objcopy", "--only-keep-debug", jit, "stripped.debug", cwd=folder)
    support.run("objcopy", "-S", "--add-gnu-debuglink=stripped.debug", jit, "stripped", cwd=folder)
    brief = program("brief_syscall.c", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")
    return guest(support.Machine("x86_64", "6.12"), SCRIPT, **{"no-module": True},
                 add=[jit, brief, *folder.iterdir()]).out


def names_in(recording):
    return {name for stack in support.folded(recording) for name in stack}


def report_of(recording):
    return support.run("hprof", "info", recording).stdout


def test_debug_file_and_perf_map_are_found_under_another_root(out):
    assert {"runtime_call", GENERATED} <= names_in(out / "chroot.hprof")


def test_a_perf_map_that_another_user_planted_is_refused(out):
    names = names_in(out / "planted.hprof")
    assert "runtime_call" in names and GENERATED not in names
    assert "belongs to user 65534" in report_of(out / "planted.hprof")


def test_the_32_bit_vdso_is_named_after_its_process_has_gone(out):
    assert "__kernel_vsyscall" in names_in(out / "brief.hprof")


def test_a_kernel_function_is_disassembled_from_the_recording(out):
    [(stack, _)] = support.folded(out / "code.hprof").most_common(1)
    listing = support.run("hprof-annotate", out / "code.hprof", stack[-1], "--all").stdout
    assert "%r" in listing


def test_an_unprivileged_user_gets_names(out):
    assert {"runtime_call", GENERATED} <= names_in(out / "unprivileged.hprof")


def test_hidden_kernel_addresses_name_the_sysctl(out):
    assert "kernel.kptr_restrict" in report_of(out / "hidden.hprof")
    assert "vfs_read" not in names_in(out / "hidden.hprof")
