# SPDX-License-Identifier: GPL-2.0-only
"""The CPU time that whole stacks add without the module, beside perf and samply.

See docs/costs.md.
"""

import argparse
import os
import pathlib
import shlex
import shutil
import statistics
import subprocess
import sys

from verdicts import Verdict, conclude, support

import real_programs

HERE = pathlib.Path(__file__).resolve().parent
OUT = support.BUILD / "bench" / "host"
RATE = 10_000
SOURCES = ("perf", "signal")
DWARF = "perf record --call-graph dwarf"
FLOOR = "perf record"
# With these two, a copy of memory would count as one instruction for each byte.
GUEST_CPU = "max,-erms,-fsrm"

PROFILERS = {
    "alone": "",
    **{source: f"hprof record -q -g --source {source} -e cpu-clock -F {RATE} -o {source}.data --"
       for source in SOURCES},
    DWARF: f"{DWARF} -q -e cpu-clock -F {RATE} -m 16M -o dwarf.data --",
    FLOOR: f"{FLOOR} -q -e cpu-clock -F {RATE} -B -N --no-bpf-event -o flat.data --",
    "samply": f"./samply record --save-only --rate {RATE} -o samply.json.gz --",
}

# Each command, and how often it runs to take some seconds.
WORKLOADS = {"32 frames": (["./recurse"], 12),
             "Python": (real_programs.COMMANDS["python3.11"], 4),
             "SQLite": (real_programs.COMMANDS["sqlite3"], 4)}


def command(profiler, workload, repeats):
    """Leaves the microseconds in a file that is named after the profiler."""
    work = shlex.join(WORKLOADS[workload][0])
    if repeats > 1:
        work = shlex.join(["sh", "-ec", "; ".join([work] * repeats)])
    result = shlex.quote(f"out/{profiler}")
    return f"./cpu_time {result} {PROFILERS[profiler]} {work} > /dev/null 2> {result}.log"


def added_ms(profilers, folder):
    times = {profiler: int((folder / profiler).read_text()) / 1000 for profiler in profilers}
    return {profiler: time - times["alone"] for profiler, time in times.items()}


def race(profilers, workload):
    """All at once on one CPU, so that whatever else slows the machine slows each alike."""
    for old in OUT.glob("*.data*"):
        old.unlink()
    environment = {**os.environ, "PYTHONHASHSEED": "0",
                   "PATH": f"{support.BUILD / 'bin'}:{os.environ['PATH']}"}
    shell = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), "sh", "-c"]
    jobs = [subprocess.Popen([*shell, command(profiler, workload, WORKLOADS[workload][1])],
                             cwd=OUT, env=environment) for profiler in profilers]
    if any([job.wait() for job in jobs]):
        sys.exit(f"a profiler failed: see {OUT / 'out'}/*.log")
    return added_ms(profilers, OUT / "out")


def on_host(profilers, workload, rounds):
    races = [race(profilers, workload) for _ in range(rounds)]
    alone = int((OUT / "out" / "alone").read_text()) / 1000
    print(f"{workload}: {alone:,.0f} ms alone")
    for profiler in profilers[1:]:
        samples = (f", {support.info(OUT / f'{profiler}.data')['samples']:,} samples"
                   if profiler in SOURCES else "")
        print(f"  {profiler}: {', '.join(f'{each[profiler]:.0f}' for each in races)} ms{samples}",
              flush=True)
    return {profiler: statistics.median(each[profiler] for each in races) for profiler in profilers}


def in_guest(workload, files):
    """There a millisecond is a million instructions."""
    profilers = ["alone", *SOURCES, "samply"]
    script = ["echo 1 > /proc/sys/kernel/perf_event_paranoid", "export PYTHONHASHSEED=0",
              # The first run fills caches, such as Python's of byte code.
              *(command(profiler, workload, 1) for profiler in ["alone", *profilers])]
    run = support.run_in_guest(support.Machine("x86_64", "6.12"), "\n".join(script), OUT / "guest",
                               add=files, packages=real_programs.PACKAGES, icount=0, cpus=1,
                               timeout=3600, **{"no-module": True, "cpu-model": GUEST_CPU})
    return added_ms(profilers, run.out)


def beside(workload, unit, added, peer, target):
    """The target is for the cheaper source."""
    cheaper = min(SOURCES, key=added.get)
    return [Verdict(f"No module, {workload}, `{source}`", unit, added[source], peer, added[peer],
                    target if source == cheaper else None) for source in SOURCES]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--samply", default=shutil.which("samply"), help="default: that on PATH")
    parser.add_argument("--workload", choices=WORKLOADS, action="append")
    options = parser.parse_args()

    shutil.rmtree(OUT, ignore_errors=True)
    (OUT / "out").mkdir(parents=True)
    for name in ("recurse", "cpu_time"):
        support.run("cc", "-O2", "-fomit-frame-pointer", HERE / f"{name}.c", "-o", OUT / name)
    files = [*real_programs.prepare(OUT), OUT / "recurse", OUT / "cpu_time"]
    profilers = list(PROFILERS)
    if options.samply:
        files.append(shutil.copy(options.samply, OUT / "samply"))
    if not options.samply or subprocess.run(f"{PROFILERS['samply']} true", shell=True, cwd=OUT,
                                            capture_output=True).returncode:
        profilers.remove("samply")
        print("samply does not run on this host, so it is measured in a guest." if options.samply
              else "SKIPPED: the rows of samply, which is not on PATH. conda-forge has it.")

    verdicts = []
    for workload in options.workload or WORKLOADS:
        added = on_host(profilers, workload, options.rounds)
        verdicts += beside(workload, "ms", added, DWARF, 0.5)
        verdicts.append(Verdict(f"perf without stacks, {workload}", "ms", added[FLOOR], DWARF,
                                added[DWARF], None))
        if "samply" in added:
            verdicts += beside(workload, "ms", added, "samply", 1)
        elif options.samply:
            verdicts += beside(workload, "M instructions", in_guest(workload, files), "samply", 1)
    return conclude(verdicts)


if __name__ == "__main__":
    sys.exit(main())
