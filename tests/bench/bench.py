# SPDX-License-Identifier: GPL-2.0-only
"""What a sample costs with hprof and with perf, in guest instructions. See docs/lab.md."""

import argparse
import dataclasses
import pathlib
import re
import shutil
import sys

HERE = pathlib.Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE.parents[1] / "scripts")]

import support  # noqa: E402
from lab import debian, host  # noqa: E402

OUT = support.BUILD / "bench"
CROSS_CC = "aarch64-linux-gnu-gcc"
PERIOD = 100_000  # cycles, which are instructions and nanoseconds: 10 kHz
SETTLE_SECONDS = 3
PAUSE_NS = 200_000_000  # as in timing.h
TIMEOUT_SECONDS = 3600
MEMORY_TARGET_MIB = 64

HPROF = f"hprofd --system-wide -e cycles -c {PERIOD}"
PERF = f"perf record -a -e cycles -c {PERIOD}"
FRAME_FLAGS = {"fp": "-fno-omit-frame-pointer", "nofp": "-fomit-frame-pointer"}

# Runs a workload, then notes the peak memory of hprofd's processes while they are still there.
WRAPPER = """
    "./$1" "$(cat mixed.js)" || exit
    for process in /proc/[0-9]*; do
        [ ! "$process/exe" -ef /usr/local/bin/hprofd ] || grep VmHWM "$process/status"
    done
"""


@dataclasses.dataclass(frozen=True)
class Run:
    profiler: str
    workload: str

    @property
    def is_hprof(self):
        return self.profiler.startswith(HPROF)

    @property
    def name(self):
        return re.sub(r"\W+", "-", f"{self.profiler} {self.workload}")


@dataclasses.dataclass(frozen=True)
class Row:
    title: str
    figure: str
    hprof: Run
    perf: Run
    target: float


def stack_rows(name, title, workload):
    hprof = Run(f"{HPROF} -g", f"{workload}-nofp")
    return {
        name: Row(f"{title}: instructions", "instructions", hprof,
                  Run(f"{PERF} -g", f"{workload}-fp"), 0.6),
        f"{name}-size": Row(f"{title}: bytes", "bytes", hprof,
                            Run(f"{PERF} --call-graph dwarf -z", f"{workload}-nofp"), 0.05),
    }


ROWS = {
    "flat": Row("no stacks: instructions", "instructions", Run(HPROF, "recurse-nofp"),
                Run(PERF, "recurse-nofp"), 0.6),
    **stack_rows("deep", "32 frames", "recurse"),
    **stack_rows("real", "Duktape", "interpret"),
}


def duktape(flag):
    """A directory with Debian's duktape.h, and its source compiled with this flag."""
    def fill(entry):
        debian.Archive("arm64").unpack(["duktape-dev"], entry / "tree")
        for source in (entry / "tree/usr/share/duktape").iterdir():
            shutil.copy(source, entry)
        support.run(CROSS_CC, "-O2", "-g", flag, "-c", "duktape.c", cwd=entry)

    return host.cached("duktape", flag, fill)


def build_workload(workload):
    source, frames = workload.split("-")
    flags = [FRAME_FLAGS[frames]]
    if source == "interpret":
        library = duktape(*flags)
        flags += [f"-I{library}", library / "duktape.o", "-lm"]
    support.run(CROSS_CC, "-O2", "-g", HERE / f"{source}.c", *flags, "-o", OUT / workload)
    return OUT / workload


def record(runs, out, kernel, native):
    """One boot: each workload alone, then under its profilers."""
    workloads = sorted({run.workload for run in runs})
    script = ["insmod hprof.ko backend=native"] if native else []
    script.append(f"sleep {SETTLE_SECONDS}")
    script += [f"sh wrapper {workload} > out/{workload}.log" for workload in workloads]
    script += [f"/usr/bin/time -f 'maxrss %M' -o out/{run.name}.time {run.profiler} "
               f"-o out/{run.name}.data -- sh wrapper {run.workload} > out/{run.name}.log"
               for run in runs]
    (OUT / "wrapper").write_text(WRAPPER)
    shutil.rmtree(out, ignore_errors=True)
    support.run_in_guest(support.Machine("arm64", kernel), "\n".join(script), out,
                         add=[*map(build_workload, workloads), HERE / "mixed.js", OUT / "wrapper"],
                         packages=["time"], native=native, icount=0, cpus=1,
                         timeout=TIMEOUT_SECONDS,
                         **{"no-tools": not native, "no-module": not native})


def numbers(label, text):
    return [int(number) for number in re.findall(rf"{label}:?\s+(\d+)", text)]


def whole_stacks(recording, process):
    """The share of the workload's stacks that reach its root: cheap but cut ones are no result."""
    stacks = {stack: weight for stack, weight in support.folded(recording).items()
              if stack[0] == process}
    return sum(weight for stack, weight in stacks.items()
               if stack[1].startswith("_start")) / sum(stacks.values())


def figures(run, out):
    recording = out / f"{run.name}.data"
    log = (out / f"{run.name}.log").read_text()
    [elapsed] = numbers("elapsed", log)
    [alone] = numbers("elapsed", (out / f"{run.workload}.log").read_text())
    if run.is_hprof:
        samples = support.info(recording)["samples"]
    else:
        stats = support.run("perf", "report", "--stats", "--force", "-i", recording).stdout
        samples = numbers("SAMPLE events", stats)[0]
    [largest] = numbers("maxrss", (out / f"{run.name}.time").read_text())
    paused = PAUSE_NS // PERIOD if run.is_hprof else 0  # perf seldom samples an idle CPU
    with_stacks = run.is_hprof and run.profiler.endswith("-g")
    return {
        # Neither dropped samples nor those outside the workload's run earn any credit.
        "instructions": (elapsed - alone) / min(samples - paused, elapsed / PERIOD),
        "bytes": recording.stat().st_size / samples,
        "samples": samples,
        "periods": paused + elapsed // PERIOD,
        "peaks": [kib / 1024 for kib in numbers("VmHWM", log)],
        "largest": largest / 1024,
        "whole": whole_stacks(recording, run.workload) if with_stacks else None,
    }


def measure(runs, kernel, native):
    runs = list(dict.fromkeys(runs))
    out = OUT / ("hprof" if native else "perf")
    print(f"Measuring {out.name}, {len(runs)} runs...", flush=True)
    record(runs, out, kernel, native)
    results = {run: figures(run, out) for run in runs}
    for run, result in results.items():
        line = ("{instructions:,.0f} instructions and {bytes:,.1f} bytes a sample; "
                "{samples:,} samples in {periods:,} periods").format(**result)
        if result["whole"] is not None:
            line += f"; {result['whole']:.2%} of stacks whole"
        if result["peaks"]:
            line += f"; peaks of {' + '.join(f'{peak:.1f}' for peak in result['peaks'])} MiB"
        print(f"  {run.profiler} -- {run.workload}\n    {line}", flush=True)
    return results


def print_table(rows, hprof, perf):
    """Returns whether every target was met."""
    def line(name, title, ours, theirs, ratio, target, met):
        print(f"{name:<10} {title:<26} {ours:>9} {theirs:>9} {ratio:>6} {target:>7}  {met}")

    verdicts = []
    print()
    line("row", "a sample", "hprof", "perf", "ratio", "target", "")
    for name, row in rows.items():
        ours, theirs = hprof[row.hprof][row.figure], perf[row.perf][row.figure]
        verdicts.append("met" if ours / theirs <= row.target else "MISSED")
        line(name, row.title, f"{ours:,.1f}", f"{theirs:,.1f}", f"{ours / theirs:.3f}", row.target,
             verdicts[-1])
    memory = max(max(sum(result["peaks"]), result["largest"]) for result in hprof.values())
    verdicts.append("met" if memory < MEMORY_TARGET_MIB else "MISSED")
    line("", "hprofd and children: MiB", f"{memory:.1f}", "", "", MEMORY_TARGET_MIB, verdicts[-1])
    print("\nEmulated arm64. Instruction counts leave out cache misses and interrupt latency.")
    return "MISSED" not in verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    parser.add_argument("--kernel", choices=support.KERNELS, default="6.12")
    parser.add_argument("--only", choices=("hprof", "perf"), help="one side's figures, no table")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row {unknown.pop()}: choose from {', '.join(ROWS)}")
    rows = {name: ROWS[name] for name in options.rows or ROWS}

    OUT.mkdir(parents=True, exist_ok=True)
    if options.only != "perf":
        support.run("make", "tools", cwd=support.ROOT)
        hprof = measure([row.hprof for row in rows.values()], options.kernel, native=True)
    if options.only != "hprof":
        perf = measure([row.perf for row in rows.values()], options.kernel, native=False)
    return 0 if options.only or print_table(rows, hprof, perf) else 1


if __name__ == "__main__":
    sys.exit(main())
