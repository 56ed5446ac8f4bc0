# SPDX-License-Identifier: GPL-2.0-only
"""hprof record --source perf: attaching, losses, and life without privilege."""

import contextlib
import os
import pathlib
import resource
import shutil
import signal
import subprocess
import tempfile

import pytest

import stack_kinds
import support
from readers import run_without_loss

pytestmark = pytest.mark.usefixtures("perf_events")

RECORD = ("hprof", "record", "--source", "perf")
NOBODY = 65534
KINDS = {kind.name: kind for kind in stack_kinds.KINDS}


def sysctl(name):
    return int(pathlib.Path(f"/proc/sys/kernel/perf_event_{name}").read_text())


def weight_in(recording, function):
    return sum(weight for stack, weight in support.folded(recording).items() if function in stack)


@pytest.fixture
def relay(program):
    @contextlib.contextmanager
    def start(runners, pages):
        command = [program("stacks/relay.c", "-pthread"), str(runners), str(pages)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout.readline() == b"running\n"
                yield process
            finally:
                process.send_signal(signal.SIGUSR1)

    return start


def record_relay(process, recording, *options, before="", after=""):
    """The command runs once sampling has begun, and lasts as long as the process."""
    return support.run(*RECORD, "-p", process.pid, "-e", "page-faults", "-c", "1", *options, "-o",
                       recording, "--", "sh", "-c",
                       f"{before} kill -USR1 {process.pid}; cat; {after}", stdin=process.stdout)


def test_attaching_misses_no_thread_and_counts_none_twice(relay, tmp_path):
    runners, pages = 6, 50
    with relay(runners, pages) as process:
        record_relay(process, tmp_path / "run", "-m", "32M")  # a busy host attaches slowly
    assert not any(support.info(tmp_path / "run")["ledger"]["lost"].values())
    assert weight_in(tmp_path / "run", "touch_pages") == (2 * runners + 1) * pages


def test_a_full_ring_is_in_the_ledger_and_costs_no_names(relay, tmp_path):
    pages = 5000
    with relay(0, pages) as process:
        # Without runners, only the child takes faults. The recorder stands still meanwhile.
        result = record_relay(process, tmp_path / "run", "-m", "4", before="kill -STOP $PPID;",
                              after="kill -CONT $PPID")
    ledger = support.info(tmp_path / "run")["ledger"]
    assert ledger["lost"]["ring_full"] > pages / 2
    assert pages <= ledger["stored"] + ledger["lost"]["ring_full"] == ledger["overflows"]
    assert ledger["overflows"] < pages + 200
    assert weight_in(tmp_path / "run", "touch_pages") > ledger["stored"] / 2
    assert "overflowed; sample less often, or raise -m" in result.stderr


def test_what_the_kernel_does_not_tell_is_unknown(tmp_path):
    support.run(*RECORD, "-e", "cpu-clock", "-o", tmp_path / "run", "--", "true")
    info = support.info(tmp_path / "run")
    assert info["backend"] == "perf"
    assert info["ledger"]["stored"] == info["samples"]
    assert info["ledger"]["coalesced"] is None and info["ledger"]["interrupts"] is None


def test_two_events_keep_their_own_weights(program, tmp_path):
    support.run(*RECORD, "-e", "cpu-clock", "-e", "page-faults", "-o", tmp_path / "run", "--",
                program("stacks/calls.c"))
    totals = support.info(tmp_path / "run")["totals"]
    assert 0 < totals["page-faults"] < 100_000 < 100_000_000 < totals["cpu-clock"]


def test_a_profiler_among_the_descendants_leaves_itself_out(tmp_path):
    support.run("sh", "-c", f"{' '.join(RECORD)} -p $$ -e page-faults -c 1 -d 0.3 -o run; true",
                cwd=tmp_path)
    assert not any(stack[0] == "hprof" for stack in support.folded(tmp_path / "run"))


def test_a_job_is_followed_onto_a_cpu_that_its_affinity_left_out(program, tmp_path):
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("there is one CPU")
    run_without_loss("taskset", "-c", first, *RECORD, "-g", "-F", "1000", "-o", tmp_path / "run",
                     "--", "taskset", "-c", others[0], program("stacks/calls.c", name="ordinary"))
    KINDS["ordinary"].check(support.folded(tmp_path / "run"))


READ_ZEROS = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000")


def need_level(level):
    if os.geteuid() and sysctl("paranoid") > level:
        pytest.skip(f"it takes root, or kernel.perf_event_paranoid={level}")


def test_kernel_frames_join_their_user_stack(tmp_path):
    need_level(-1)  # below that, the kernel's symbols may be hidden
    support.run(*RECORD, "-g", "-o", tmp_path / "run", "--", *READ_ZEROS)
    stacks = [stack for stack in support.folded(tmp_path / "run") if "vfs_read" in stack]
    assert any("__libc_start_main" in stack[:stack.index("vfs_read")] for stack in stacks)


def test_the_whole_machine_includes_a_process_that_was_there_before(relay, tmp_path):
    need_level(0)
    with relay(0, 100) as process:
        support.run(*RECORD, "--system-wide", "-e", "page-faults", "-c", "1", "-m", "4M", "-o",
                    tmp_path / "run", "--", "sh", "-c", f"kill -USR1 {process.pid}; cat",
                    stdin=process.stdout)
    lost = support.info(tmp_path / "run")["ledger"]["lost"]["ring_full"]
    assert weight_in(tmp_path / "run", "touch_pages") + lost >= 100


@pytest.mark.parametrize("options, words", [
    (["-e", "wall"], "--source signal"),
    (["-e", "cpu-clock", "-c", "100"], "longer period"),
])
def test_a_refusal_gives_the_remedy(options, words, tmp_path):
    result = support.run(*RECORD, *options, "-o", tmp_path / "run", "--", "true", status=1)
    assert words in result.stderr
    assert not (tmp_path / "run").exists()


class Unprivileged:
    """Runs a copy of hprof in a folder that is open to all; as nobody, if we are root."""

    def __init__(self, folder):
        self.folder = folder
        self.recording = folder / "run"
        shutil.copy(support.BUILD / "bin" / "hprof", folder)

    def record(self, *arguments, cwd=None, locked_bytes=None, status=0):
        def limit():
            if locked_bytes is not None:
                resource.setrlimit(resource.RLIMIT_MEMLOCK, (locked_bytes, locked_bytes))

        user = {} if os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        support.run("chmod", "-R", "a+rwX", self.folder)
        return run_without_loss(self.folder / "hprof", *RECORD[1:], "-o", self.recording,
                                *arguments, cwd=cwd or self.folder, preexec_fn=limit, status=status,
                                env={"XDG_CACHE_HOME": str(self.folder / "cache")}, **user)

    def check(self, name, **options):
        kind = KINDS[name]
        stack_kinds.build([kind], self.folder, stack_kinds.HOST_ARCH)
        result = self.record("-g", "-F", "2000", "--", "sh", "-c", kind.command,
                             cwd=self.folder / name, **options)
        kind.check(support.folded(self.recording))
        return result


def test_the_summary_points_past_the_copy(program, tmp_path):
    def said(*flags):
        return support.run(*RECORD, "-g", "-F", "1000", "-o", tmp_path / "run", "--",
                           program("stacks/deep.c", *flags), "3").stderr

    assert "--source signal" in said("-DFRAME_BYTES=1048576")
    assert "--source signal" not in said()


@pytest.fixture
def unprivileged():
    if sysctl("paranoid") != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    with tempfile.TemporaryDirectory(prefix="hprof-test-") as folder:
        yield Unprivileged(pathlib.Path(folder))


@pytest.mark.parametrize("name", ["ordinary", "replaced", "short-lived", "threads"])
def test_stacks_without_privilege(unprivileged, name):
    assert "sysctl kernel.perf_event_paranoid=1" in unprivileged.check(name).stderr


def test_stacks_within_the_kernels_own_allowance_of_locked_memory(unprivileged):
    if sysctl("mlock_kb") > 2048:
        pytest.skip("kernel.perf_event_mlock_kb has been raised")
    assert "ulimit -l" in unprivileged.check("ordinary", locked_bytes=0).stderr


@pytest.mark.parametrize("options, words", [
    (["--system-wide"], "sysctl kernel.perf_event_paranoid=0"),
    (["-e", "cpu-clock:k"], "sysctl kernel.perf_event_paranoid=1"),
    (["-p", "1"], "as its owner"),
])
def test_what_takes_privilege_is_refused_with_the_remedy(unprivileged, options, words):
    if "-p" in options and os.stat("/proc/1").st_uid == (os.geteuid() or NOBODY):
        pytest.skip("process 1 is our own")
    assert words in unprivileged.record(*options, "--", "true", status=1).stderr
