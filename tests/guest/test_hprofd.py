# SPDX-License-Identifier: GPL-2.0-only
"""hprofd over the real module: what it resolves, how it stops, and what it refuses."""

import pytest

import support

# Each step leaves NAME.err and NAME.status, and most a recording NAME.
SCRIPT = r"""
step() {
    name=$1; shift; status=0
    "$@" > "out/$name.out" 2> "out/$name.err" || status=$?
    echo $status > "out/$name.status"
}
record() {
    name=$1; shift
    step "$name" hprofd --system-wide -F 1000 -o "out/$name" "$@"
}
# Starts a daemon, and waits until it has flushed samples. :u spares it the kernel's symbols.
daemon() {
    hprofd --system-wide -e cpu-clock:u -F 1000 -o "out/$1" 2> "out/$1.err" &
    daemon=$!
    until hprof export --format folded "out/$1" 2> /dev/null | grep -q sixty; do sleep 0.3; done
}
stop() {
    kill "-$2" $daemon; status=0
    wait $daemon || status=$?
    echo $status > "out/$1.status"
}

record absent -d 1
insmod other_abi.ko
record other-abi -d 1
rmmod other_abi

insmod hprof.ko
step nobody su nobody -c 'hprofd --system-wide -d 1 -o /tmp/nobody'
mknod /tmp/disk b 7 0
step disk hprofd --system-wide -d 1 -o /tmp/disk
record no-event -e cache-misses -d 1

cp shares elder
./elder 1000000 &
elder=$!
while [ "$(cat /proc/$elder/comm)" != elder ]; do sleep 0.1; done
rm elder

daemon interrupted
stop interrupted INT
daemon terminated
stop terminated TERM
daemon killed
stop killed KILL
# io_uring closes a killed process's files a moment later.
for try in $(seq 100); do rmmod hprof 2> /dev/null && break; sleep 0.1; done
insmod hprof.ko
HPROF_NO_IO_URING=1 record plain-reads -e cpu-clock:u -d 0.3
mkdir /tmp/small
mount -t tmpfs -o size=8k small /tmp/small
step full hprofd --system-wide -e cpu-clock:u -F 10000 -d 6 -o /tmp/small/full
cp /tmp/small/full out/
kill $elder

record busy --embed -- sh -c '
    ./shares 100
    for i in $(seq 50); do ./brief; done
    ./everywhere
    insmod spin.ko
    dd if=/sys/module/spin/parameters/spin of=/dev/null
    exit 3'
"""


@pytest.fixture(scope="module")
def out(machine, guest, program):
    def build(source, *flags, **options):
        return program(source, *flags, arch=machine.arch, **options)

    added = [build("shares.c"), build("brief.c"), build("everywhere.c"),
             build("everywhere.c", "-DPLUGIN", "-shared", "-fPIC", "-s", name="plugin.so")]
    return guest(machine, SCRIPT, add=added, modules=["other_abi", "spin"], icount=3).out


def outcome(out, name):
    return int((out / f"{name}.status").read_text()), (out / f"{name}.err").read_text()


def leaves(recording, process):
    return {stack[-1] for stack in support.folded(recording) if stack[0] == process}


@pytest.mark.parametrize("name, remedy", [
    ("absent", "insmod hprof.ko"),
    ("other-abi", "ABI version 999"),
    ("nobody", "run as root"),
    ("disk", "name a file"),
    ("no-event", "cpu-clock"),
])
def test_a_refusal_gives_the_remedy_and_leaves_no_file(out, name, remedy):
    status, said = outcome(out, name)
    assert status == 1
    assert remedy in said and len(said.splitlines()) == 1
    assert not (out / name).exists()


@pytest.mark.parametrize("name", ["interrupted", "terminated", "plain-reads"])
def test_it_stops_with_a_whole_file_and_one_line(out, name):
    status, said = outcome(out, name)
    info = support.info(out / name)
    assert status == 0
    assert info["samples"] == info["ledger"]["stored"] > 0
    [line] = said.splitlines()
    assert f"{info['samples']:,} samples" in line and " lost" in line
    assert line.endswith(f"next: hprof-annotate out/{name}")


def test_an_older_process_keeps_the_names_of_its_deleted_binary(out):
    assert {"sixty", "thirty"} <= leaves(out / "interrupted", "elder")


def test_a_killed_daemon_leaves_a_readable_file(out):
    assert "sixty" in leaves(out / "killed", "elder")
    assert len(support.run("hprof", "info", out / "killed").stderr.splitlines()) == 1


def test_a_full_disk_is_a_failure_and_what_fitted_is_intact(out):
    status, said = outcome(out, "full")
    assert status == 1 and "No space left" in said
    assert not support.run("hprof", "info", out / "full").stderr
    assert support.info(out / "full")["ledger"]["lost"]["disk_full"] > 0


def test_the_status_is_the_commands(out):
    assert outcome(out, "busy")[0] == 3


def test_processes_that_are_gone_at_once_are_resolved(out):
    assert "brief_work" in leaves(out / "busy", "brief")


def test_every_kind_of_image_is_resolved(out):
    found = leaves(out / "busy", "everywhere")
    assert "plugin_exported" in found
    assert any("plugin.so" in leaf for leaf in found), "a stripped function has no name to borrow"
    assert "labs@plt" in found
    assert any("clock_gettime" in leaf or "vdso" in leaf for leaf in found)
    assert any("read_zero" in leaf or "clear_user" in leaf or "rep_stos" in leaf for leaf in found)


def test_no_address_goes_unresolved(out):
    stacks = support.folded(out / "busy")
    unknown = sum(weight for stack, weight in stacks.items() if "[unknown]" in stack)
    assert unknown < 0.002 * sum(stacks.values())


def test_a_module_loaded_meanwhile_is_resolved(out):
    assert any(leaf.startswith("spin_in_module") for leaf in leaves(out / "busy", "dd"))
