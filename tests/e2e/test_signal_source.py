# SPDX-License-Identifier: GPL-2.0-only
"""The sampler inside the process, against jobs that do their worst."""

import os
import re
import shutil
import signal
import subprocess

import pytest

import signal_jobs
import support
from signal_jobs import MAIN, THREAD, weight

DRIVERS = {"events": "user time by perf events", "timers": "CPU time by timers",
           "wall": "wall time by timers"}


@pytest.fixture(scope="module")
def jobs(program, tmp_path_factory):
    return signal_jobs.build(program, tmp_path_factory.mktemp("jobs"))


class Recorder:
    def __init__(self, driver, jobs, output):
        self.driver, self.jobs, self.output = driver, jobs, output

    def command(self, job, *options, hprof=support.BUILD / "bin" / "hprof"):
        return [*([self.jobs / "without_perf"] if self.driver == "timers" else []), hprof, "record",
                "--source", "signal", "-g", "-o", self.output,
                *(["-e", "wall"] if self.driver == "wall" else []), *options, "--",
                *(f"./{job}".split() if isinstance(job, str) else job)]

    def __call__(self, job, *options, **settings):
        return support.run(*self.command(job, *options), cwd=self.jobs, **settings)

    def stacks(self, *options):
        return support.folded(self.output, *options)


@pytest.fixture(params=DRIVERS)
def record(request, jobs, tmp_path):
    if request.param == "events":
        request.getfixturevalue("perf_events")
    return Recorder(request.param, jobs, tmp_path / "run.hprof")


def only(*drivers):
    return pytest.mark.parametrize("record", drivers, indirect=True)


@pytest.mark.parametrize("job", signal_jobs.JOBS)
def test_the_job_is_right_without_a_sampler(job, jobs):
    support.run(*f"./{job}".split(), cwd=jobs, env={"STACKS_TURN_MS": "5"})


@pytest.mark.parametrize("job", signal_jobs.JOBS)
def test_the_job_is_unharmed_and_sampled(job, record):
    assert DRIVERS[record.driver] in record(job).stderr
    signal_jobs.check(job, record.output)


def test_streams_and_status_are_the_job_s(record):
    script = "read line; echo out $line; echo err >&2; exit 7"
    result = record(["sh", "-c", script], "-q", input="in\n", status=7)
    assert (result.stdout, result.stderr.splitlines()[0]) == ("out in\n", "err")
    record(["sh", "-c", "kill -PROF $$"], status=128 + signal.SIGPROF)


@only("events", "timers")
def test_threads_have_their_names(record):
    record("processes many-threads")
    assert "named" in support.run("hprof", "report", "--sort", "thread", record.output).stdout


@only("events", "timers")
def test_samples_do_not_lock_onto_a_rhythm(record):
    record("waits keeps-time", "-F", "1000")
    stacks = record.stacks("--samples")
    fifth, rest = weight(stacks, "in_first_fifth"), weight(stacks, "in_the_rest")
    assert 0.08 < fifth / (fifth + rest) < 0.35


@only("timers")
def test_weights_are_true_and_the_rate_is_what_was_achieved(record):
    result = record(["sh", "-c", "./processes stays-alone; times"], "-F", "20000", "--fixed-period",
                    env={"STACKS_TURN_MS": "400"})
    used_ns = 1e9 * sum(map(float, re.findall(r"0m([\d.]+)s", result.stdout)))
    achieved = int(re.search(r"at (\d+) Hz of the 20000 asked for", result.stderr)[1])
    info, total = support.info(record.output), sum(record.stacks().values())
    assert total == pytest.approx(used_ns, rel=0.1)
    assert achieved == pytest.approx(info["samples"] / total * 1e9, abs=1)
    assert achieved < 2000, "without jitter, samples come only with the scheduler's tick"
    assert info["ledger"]["coalesced"] > info["samples"]


@only("wall")
def test_the_wall_clock_samples_blocked_threads(record):
    slept = int(record("waits sleeps", "-F", "200").stdout)
    stacks = record.stacks()
    assert weight(stacks, "usleep", MAIN + "in_sleep;") == pytest.approx(slept, rel=0.5)
    assert weight(stacks, "poll", THREAD + "in_endless_poll;")
    assert weight(stacks, "in_endless_lock", THREAD)


@only("events")
def test_another_event_is_weighed_by_its_count(record):
    record("processes forks-slowly", "-e", "page-faults", "-c", "100")
    pages = (256 << 20) // os.sysconf("SC_PAGE_SIZE")
    assert weight(record.stacks(), "forks_slowly", MAIN) >= 0.99 * pages


@only("timers")
def test_a_full_ring_is_counted(record):
    record("waits stops-recorder", "-m", "256K")
    info = support.info(record.output)
    ledger = info["ledger"]
    assert ledger["lost"]["ring_full"] > 0
    assert ledger["stored"] == info["samples"]
    assert ledger["overflows"] == (ledger["stored"] + ledger["coalesced"]
                                   + sum(ledger["lost"].values()))
    assert weight(record.stacks(), "before_stopping", MAIN)


def test_scribbling_costs_only_the_scribbler_s_samples(record):
    said = record(["sh", "-c", "./memory scribbles && ./processes spawn"]).stderr
    assert "memory overwrote the sampler's memory" in said
    assert weight(record.stacks(), "by_spawn", MAIN)


def test_the_job_outlives_a_killed_recorder(record):
    with subprocess.Popen(record.command("waits obeys", "-m", "256K"), cwd=record.jobs, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.kill()
        recorder.wait()
        recorder.stdin.write("go\n" * 3)
        recorder.stdin.close()
        assert recorder.stdout.read() == "ready\n" * 3 + "done\n"


@only("timers")
def test_the_job_outlives_the_recording(record):
    result = record("waits obeys", "-d", "0.05", input="go\n" * 5)
    assert result.stdout.endswith("done\n")


@pytest.fixture(scope="module")
def unreachable(program):
    """Programs that cannot load the runtime, with the reason."""
    def build(kind):
        flags, reason = {"static": (["-static"], "is statically linked"),
                         "static-pie": (["-static-pie"], "is statically linked"),
                         "32-bit": (["-m32"], "is 32-bit")}[kind]
        if kind == "32-bit" and os.uname().machine != "x86_64":
            pytest.skip("needs x86-64")
        return program("signal/nothing.c", *flags, name="closed"), reason
    return build


@only("timers")
@pytest.mark.parametrize("kind", ["static", "static-pie", "32-bit"])
def test_a_program_out_of_reach_is_refused_or_reported(kind, record, unreachable, tmp_path):
    path, reason = unreachable(kind)
    said = record([path], status=1).stderr
    assert reason in said and "--source perf" in said and not record.output.exists()

    script = tmp_path / "script"
    script.write_text(f"#! {path} -x\n")
    script.chmod(0o755)
    assert reason in record([script], status=1).stderr

    lines = record(["env", f"PATH=/nowhere:{path.parent}", "closed"]).stderr
    assert f"not sampled: closed {reason}" in lines
    assert all(line.startswith("hprof: ") for line in lines.splitlines())
    assert "not sampled: closed" in str(support.info(record.output))


@only("timers")
def test_time_that_escaped_unseen_is_reported(record):
    said = record(["./processes", "execs-directly"], env={"STACKS_TURN_MS": "200"}).stderr
    assert re.search(r"the samples cover only \d+% of the command's", said)


@only("wall")
@pytest.mark.parametrize("wrapper, words", [
    (["setpriv", "--reuid=65534"], "not sampled: true ran as another user"),
    (["unshare", "--ipc"], "not sampled: true ran as another user or in a sandbox"),
    (["unshare", "--net"], "not sampled: unshare started a program out of the recorder's reach"),
], ids=["user", "ipc", "network"])
def test_a_child_in_a_sandbox_is_reported(wrapper, words, record):
    if support.run(*wrapper, "true", status=None).returncode:
        pytest.skip("needs root")
    assert words in record([*wrapper, "true"]).stderr


@only("wall")
def test_a_child_in_a_pid_namespace_is_sampled(record):
    wrapper = ["unshare", "--pid", "--fork", "--mount-proc"]
    if support.run(*wrapper, "true", status=None).returncode:
        pytest.skip("needs root")
    record([*wrapper, "./processes", "forks"])
    signal_jobs.check("processes forks", record.output)


@only("wall")
def test_a_setgid_program_is_refused(record, tmp_path):
    groups = {65534} if os.getuid() == 0 else set(os.getgroups()) - {os.getgid()}
    if not groups or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("no setgid program can be made here")
    path = shutil.copy(record.jobs / "signals", tmp_path)
    os.chown(path, -1, groups.pop())
    os.chmod(path, 0o2755)
    assert "is setuid, setgid or has capabilities" in record([path], status=1).stderr


@pytest.mark.parametrize("options, remedy", [
    (["-p", os.getpid()], "start it under hprof record"),
    (["-e", "wall", "-p", "1"], "use --off-cpu"),
    (["-a", "--", "true"], "use hprofd"),
    (["--off-cpu", "-g", "--", "true"], "use -e wall"),
    (["-e", "cpu-clock:k", "--", "true"], "--source perf with sysctl"),
    (["-e", "cpu-clock", "-e", "page-faults", "--", "true"], "record once for each"),
    (["-F", "50000", "--", "true"], "lower -F"),
], ids=["pid", "wall-pid", "machine", "off-cpu", "kernel", "events", "rate"])
def test_a_refusal_gives_the_remedy(options, remedy, tmp_path):
    assert remedy in support.run("hprof", "record", "--source", "signal", *options, cwd=tmp_path,
                                 status=1).stderr


@only("timers")
def test_it_is_the_last_resort(record):
    command = [word for word in record.command("processes spawn")
               if word not in ("--source", "signal")]
    assert "(source signal)" in support.run(*command, cwd=record.jobs).stderr


@only("timers")
def test_the_library_is_found_beside_the_program(record, tmp_path):
    root = tmp_path / "my tools: new"
    (root / "bin").mkdir(parents=True)
    command = record.command("processes spawn",
                             hprof=shutil.copy(support.BUILD / "bin" / "hprof", root / "bin"))
    assert "install it together" in support.run(*command, cwd=record.jobs, status=1).stderr
    shutil.copytree(support.BUILD / "lib", root / "lib")
    support.run(*command, cwd=record.jobs)
    assert weight(record.stacks(), "by_spawn", MAIN)


@only("timers")
def test_a_job_with_address_sanitizer_runs(record, program):
    path = program("signal/processes.c", "-D_GNU_SOURCE", "-fsanitize=address")
    record([path, "many-threads"], env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert weight(record.stacks(), "in_thread", THREAD)


def test_the_library_needs_only_the_c_library():
    dynamic = support.run("readelf", "-d", support.BUILD / "lib/hprof/libhprof-runtime.so").stdout
    needed = re.findall(r"Shared library: \[(.*)\]", dynamic)
    assert [name for name in needed if not name.startswith("ld-")] == ["libc.so.6"]
