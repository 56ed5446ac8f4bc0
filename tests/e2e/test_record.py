# SPDX-License-Identifier: GPL-2.0-only
"""`hprof record` and hprofd as commands: options, the output file, and the command's own life."""

import os
import pathlib
import random
import resource
import signal
import stat
import subprocess

import pytest

import support

SOURCES = ("perf", "signal")
# Says when it is running, and then spins until a signal.
SPIN = "echo $$; while :; do :; done"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(*arguments, **options):
    return support.run("hprof", "record", *arguments, **options)


def start(*arguments, **options):
    return subprocess.Popen([support.BUILD / "bin/hprof", "record", *arguments], text=True,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                            **options)


@pytest.mark.parametrize("arguments, remedy", [
    ("", "give a command"),
    ("-e cycels true", "use cycles"),
    ("-e cycles,cycles true", "name it once"),
    ("-F 0 true", "from 1 to 100,000"),
    ("-F 100001 true", "from 1 to 100,000"),
    ("-F 99 -c 99 true", "give one of them"),
    ("-a -p 1", "give one of them"),
    ("-p 1,2", "one process"),
    ("-d nan true", "such as 10"),
    ("-d -1 true", "such as 10"),
    ("-m 2G true", "up to 1G"),
    ("-m 8x true", "up to 1G"),
    ("--tag lonely true", "NAME=VALUE"),
    ("--source pmu true", "auto, module, perf or signal"),
    ("--call-graph deep true", "-g needs no mode"),
    ("-o - true", "name a file"),
    ("-gZ true", "unknown option -Z"),
    ("--frobnicate true", "unknown option --frobnicate"),
    ("-o", "-o needs a value"),
    ("-C 1-0 true", "such as 0,2-5"),
    ("-C 60000 true", "there is no CPU 60000"),
    ("-G no/such/group true", "cgroup"),
    ("--rotate 10 true", "such as 30s"),
    ("--switch-output=1x true", "a size such as 100M"),
    ("--rotate 1B true", "4K at least"),
    ("--disk-budget 100 true", "with its unit"),
    ("--rotate 1G --disk-budget 1G true", "must hold two files"),
    ("--switch-max-files 3 true", "give --rotate too"),
    ("-a --paused true", "give --control"),
    ("--control fifo:ctl,ack true", "use hprof control"),
])
def test_wrong_usage_gets_a_remedy_and_runs_nothing(arguments, remedy):
    assert remedy in record(*arguments.split(), status=2).stderr
    assert not os.listdir()


def test_hprofd_says_what_it_needs():
    assert "--system-wide" in support.run("hprofd", "true", status=2).stderr
    assert "--duration" in support.run("hprofd", "--help").stdout


@pytest.mark.skipif(os.path.exists("/dev/hprof"), reason="the module is loaded")
def test_without_the_module_nothing_runs_and_nothing_is_touched(tmp_path):
    (tmp_path / "hprof.data").write_text("precious")
    assert "insmod" in support.run("hprofd", "-a", "touch", "ran", status=1).stderr
    assert "-e wall" in record("--off-cpu", "touch", "ran", status=1).stderr
    assert os.listdir() == ["hprof.data"]
    assert (tmp_path / "hprof.data").read_text() == "precious"


def test_one_line_sums_it_up():
    result = record("--tag", "site=CERN=T0", "-o", "my run", "true")
    line = result.stderr.splitlines()[-1]
    info = support.info("my run")
    assert f" {info['samples']:,} sample" in line and "lost" in line
    assert line.endswith("next: hprof-annotate 'my run'")
    assert info["tags"]["site"] == "CERN=T0"
    assert stat.S_IMODE(os.stat("my run").st_mode) == 0o600


def test_an_earlier_file_is_kept_and_named(tmp_path):
    (tmp_path / "hprof.data").write_text("precious")
    assert "hprof.data.old" in record("true").stderr
    assert (tmp_path / "hprof.data.old").read_text() == "precious"


@pytest.mark.parametrize("output", ["missing/run", ".", "/dev/full"])
def test_an_unwritable_output_is_found_before_the_command_runs(output):
    assert output in record("-o", output, "touch", "ran", status=1).stderr
    assert not os.listdir()


def test_a_signal_ends_the_wait_for_a_pipes_reader():
    os.mkfifo("pipe")
    job = start("-o", "pipe", "true")
    children = pathlib.Path(f"/proc/{job.pid}/task/{job.pid}/children")
    while not children.read_text():  # it has taken over its signals by then
        assert job.poll() is None
    job.terminate()
    try:
        job.communicate(timeout=support.TIMEOUT_SECONDS)
    finally:
        job.kill()
    assert job.returncode == -signal.SIGTERM


def test_a_file_that_cannot_be_embedded_is_told_of_at_once(program, perf_events):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300000, resource.RLIM_INFINITY))

    said = record("-q", "--embed", "--source", "perf", program("shares.c", "-static"), "50",
                  preexec_fn=limit).stderr
    assert "1 sampled file is not wholly embedded" in said and "ulimit -f" in said


def test_copies_of_a_build_are_embedded_once_and_the_fullest_serves(program, tmp_path):
    contents = program("shares.c").read_bytes() + random.Random(1).randbytes(4_000_000)
    for copy in "abc":
        (tmp_path / copy).write_bytes(contents)
        (tmp_path / copy).chmod(0o755)
    support.run("strip", "-g", "a", "-o", "stripped")
    script = "for p in stripped a b c; do ./$p 30; done"
    nowhere = {"HPROF_CACHE": "/dev/null"}
    record("--embed", "sh", "-c", script, env=nowhere)
    # Random bytes are stored as they are, though a piece may end within one of these runs.
    stored = pathlib.Path("hprof.data").read_bytes()
    assert max(stored.count(contents[at:at + 32]) for at in (1_000_000, 2_345_678)) == 1
    support.run("rm", "stripped", *"abc")
    assert "shares.c" in support.run("hprof-annotate", "hprof.data", env=nowhere).stdout


@pytest.mark.parametrize("reader", ["hprof report", "hprof export --format folded",
                                    "hprof-annotate"])
def test_every_reader_says_why_hot_code_has_no_names(reader, program):
    record("-F", 400, program("raw_code.c"))  # too few for a note on time that no sample holds
    said = support.run(*reader.split(), "hprof.data").stderr.splitlines()
    lost = any(support.info("hprof.data")["ledger"]["lost"].values())  # as a kernel may, by itself
    [warning] = [line for line in said if not (lost and "the recording lost" in line)]
    assert "names are missing in code.bin" in warning and "ELF" in warning


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42),
                                            ("kill -SEGV $$", 128 + signal.SIGSEGV)])
def test_streams_and_status_are_the_commands(source, script, status):
    result = record("-q", "--source", source, "sh", "-c", f"cat; echo err >&2; {script}",
                    input="in", status=status)
    assert (result.stdout, result.stderr) == ("in", "err\n")


def test_the_command_inherits_what_the_recorder_did():
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        resource.setrlimit(resource.RLIMIT_NOFILE,
                           (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        os.close(0)

    for probe in (["grep", "-hE", "Sig(Blk|Ign)|open files", "/proc/self/status",
                   "/proc/self/limits"], ["ls", "/proc/self/fd"]):
        alone = support.run(*probe, preexec_fn=prepare).stdout
        assert record("--source", "perf", *probe, preexec_fn=prepare).stdout == alone


def test_a_command_that_cannot_run_has_the_shells_status(tmp_path):
    assert "not found" in record("no-such-program", status=127).stderr
    (tmp_path / "job").write_text("#!/no/such/interpreter\n")
    assert "Permission denied" in record("./job", status=126).stderr
    (tmp_path / "job").chmod(0o755)
    assert "write ./job" in record("job", status=127).stderr
    assert "interpreter" in record("--source", "perf", "./job", status=127).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_reaches_the_command_which_decides(number):
    job = start("sh", "-c", f"trap 'exit 7' {int(number)}; {SPIN}")
    job.stdout.readline()
    job.send_signal(number)
    assert "next:" in job.communicate()[1]
    assert job.returncode == 7


@pytest.mark.parametrize("source", SOURCES)
def test_a_duration_ends_the_recording_but_not_the_command(source):
    job = start("--source", source, "-d", "200ms", "sh", "-c", "read line; exit $line")
    while "next:" not in (line := job.stderr.readline()):
        assert line
    assert not support.run("hprof", "info", "hprof.data").stderr
    job.communicate("9\n")
    assert job.returncode == 9


def test_a_process_that_is_not_there_is_named():
    gone = subprocess.Popen(["true"])
    gone.wait()
    assert f"no process {gone.pid}" in record("-p", gone.pid, status=1).stderr


def test_recording_a_process_ends_with_it():
    target = subprocess.Popen(["sh", "-c", SPIN], stdout=subprocess.PIPE)
    try:
        job = start("-p", str(target.pid))
        while not (os.path.exists("hprof.data") and os.path.getsize("hprof.data") > 2000):
            assert job.poll() is None
            support.run("sleep", "0.05")
    finally:
        target.kill()
        target.wait()
    job.communicate()
    assert job.returncode == 0
    assert {stack[0] for stack in support.folded("hprof.data")} == {"sh"}


def test_a_run_too_short_for_a_sample_says_what_to_do():
    record("-e", "cpu-clock", "-c", "100G", "true")
    assert "0 samples; record for longer" in support.run("hprof", "report").stdout
