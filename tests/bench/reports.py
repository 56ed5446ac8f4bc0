#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Times reports of one perf.data file by hprof and by perf. See docs/formats/perf.md."""

import argparse
import dataclasses
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import debian_programs  # noqa: E402
import support  # noqa: E402

OUT = support.BUILD / "bench" / "reports"
SAMPLES = 20_000  # roughly: the work is repeated whole
FREQUENCY = 4000
RUNS = 9
CAP_SECONDS = 240


@dataclasses.dataclass(frozen=True)
class Row:
    hprof: str
    perf: str
    perf_runs: int
    target: float


ROWS = {
    "function": Row("--sort function", "--sort sym", RUNS, 2),
    "line": Row("--sort line --inline", "--sort srcline --inline", 1, 50),
}


@dataclasses.dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    capped: bool
    report: str


def interpret(program):
    return ["env", f"PYTHONHOME={program.root() / 'usr'}", program.binary(), "-B",
            support.PROGRAMS / "real" / "interpret.py", "5"]


def link(program):
    inputs = [support.run("g++", f"-print-file-name={name}").stdout.strip()
              for name in ("crtbeginS.o", "libstdc++.a", "crtendS.o")]
    return [program.binary(), "-shared", "--icf=all", "--whole-archive", *inputs, "-o", "linked.so"]


WORKLOADS = {debian_programs.PYTHON: interpret, debian_programs.GOLD: link}


def link_debug_files(program, folder):
    """Lays the packages' debug files out by build ID as both tools can find them, uninstalled."""
    for file in program.debug_directory().glob(".build-id/*/*.debug"):
        place = folder / ".build-id" / file.parent.name / file.stem
        place.mkdir(parents=True)
        (place / "debug").symlink_to(file)
        # dwz's shared file: perf's addr2line seeks it below this folder, and crawls without it.
        (place / "usr").symlink_to(program.root() / "usr")
    (folder / ".dwz").symlink_to(program.debug_directory() / ".dwz")


def record(program, folder):
    data = folder / "perf.data"

    def repeat(times):
        support.run("perf", "record", "--no-buildid-cache", "-e", "cpu-clock", "-F", FREQUENCY,
                    "-o", data, "--", "sh", "-ec", f'for i in $(seq {times}); do "$@"; done', "sh",
                    *WORKLOADS[program](program), cwd=folder)
        return support.info(data)["samples"]

    return data, repeat(-(-SAMPLES // repeat(1)))


def group_seconds(group):
    """The CPU time of the live processes of a group."""
    ticks = 0
    for path in pathlib.Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        ticks += sum(map(int, fields[11:15])) if int(fields[2]) == group else 0
    return ticks / os.sysconf("SC_CLK_TCK")


def cost(*command):
    """CPU time, children included, with an empty home: so neither tool has a cache."""
    with tempfile.TemporaryDirectory(dir=OUT) as home, open(f"{home}/report", "w+") as report:
        env = {"HOME": home, "PATH": f"{support.BUILD / 'bin'}:{os.environ['PATH']}"}
        process = subprocess.Popen(command, env=env, stdout=report, stderr=subprocess.DEVNULL,
                                   stdin=subprocess.DEVNULL, process_group=0)
        at_cap = []

        def stop():
            at_cap.append(group_seconds(process.pid))
            os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(CAP_SECONDS, stop)
        timer.daemon = True
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except KeyboardInterrupt:
            stop()
            raise
        timer.cancel()
        if at_cap:
            return Cost(at_cap[0], True, "")
        assert not status, f"{command} failed"
        report.seek(0)
        return Cost(usage.ru_utime + usage.ru_stime, False, report.read())


def hottest(report):
    return next((" ".join(line.split()) for line in report.splitlines()
                 if re.match(r"\s*[\d.]+%", line)), "")


def compare(data, name):
    """Returns whether the target was met."""
    row = ROWS[name]
    ours = min(cost("hprof", "report", *row.hprof.split(), "--percent-limit", "0", "--debug-dir",
                    data.parent, data) for _ in range(RUNS))
    theirs = min(cost("perf", "--buildid-dir", data.parent, "report", "--stdio", *row.perf.split(),
                      "-i", data) for _ in range(row.perf_runs))
    ratio = theirs.seconds / ours.seconds
    over = "over " if theirs.capped else ""
    print(f"  by {name}: hprof {ours.seconds:.3f} s, perf {over}{theirs.seconds:.3f} s: "
          f"{over}{ratio:.1f} times as fast, target {row.target}: "
          f"{'met' if ratio >= row.target else 'MISSED'}\n"
          f"    hprof's first row: {hottest(ours.report)}\n"
          f"    perf's first row:  {hottest(theirs.report) or 'none'}", flush=True)
    return ratio >= row.target


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--by", choices=ROWS, help="only this report")
    options = parser.parse_args()
    print(f"CPU seconds, the least of {RUNS} runs, against "
          f"{support.run('perf', '--version').stdout.strip()}. perf reports by line once, "
          f"and is stopped after {CAP_SECONDS} s on the clock.")
    verdicts = []
    for program in WORKLOADS:
        folder = OUT / program.name
        shutil.rmtree(folder, ignore_errors=True)
        link_debug_files(program, folder)
        data, samples = record(program, folder)
        print(f"{program.name} ({program.language}): {samples:,} samples", flush=True)
        verdicts += [compare(data, name) for name in ROWS if options.by in (None, name)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
