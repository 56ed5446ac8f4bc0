# SPDX-License-Identifier: GPL-2.0-only
"""What a sample costs with hprof and with perf, in guest instructions. See docs/costs.md."""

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
from verdicts import Verdict, conclude  # noqa: E402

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
    export WORK_PERCENT=$2
    case $1 in
    interpret*) input=$(sed "s/round < 500/round < $((5 * $2))/" mixed.js) ;;
    query*) input=$(sed '/^--/d' mixed.sql) ;;
    esac
    "./$1" "$input" || exit
    for process in /proc/[0-9]*; do
        [ ! "$process/exe" -ef /usr/local/bin/hprofd ] || grep VmHWM "$process/status"
    done
"""


@dataclasses.dataclass(frozen=True)
class Run:
    profiler: str
    workload: str
    native: bool = False  # the module owns the PMU, so perf cannot run in that boot
    percent: int = 100  # of the workload's work

    @property
    def is_hprof(self):
        return self.profiler.startswith(HPROF)

    @property
    def job(self):
        return f"{self.workload} {self.percent}"

    @property
    def name(self):
        return re.sub(r"\W+", "-", f"{self.profiler} {self.job}")

    @property
    def alone(self):
        return dataclasses.replace(self, profiler="")


@dataclasses.dataclass(frozen=True)
class Row:
    title: str
    figure: str
    hprof: Run
    perf: Run
    target: float


def stack_rows(name, title, without_pointers, with_pointers):
    native, shared = (Run(f"{HPROF} -g", without_pointers, native) for native in (True, False))
    by_pointers = Run(f"{PERF} -g", with_pointers)
    by_copies = Run(f"{PERF} --call-graph dwarf", without_pointers, percent=25)  # 8 KB a sample
    return {
        name: Row(f"{title}, native", "instructions", native, by_pointers, 0.42),
        f"{name}-dwarf": Row(f"{title}, native", "instructions", native, by_copies, 0.12),
        f"{name}-shared": Row(f"{title}, shared", "instructions", shared, by_pointers, 0.6),
        f"{name}-size": Row(title, "bytes", native, Run(f"{PERF} -g -z", with_pointers), 0.6),
    }


ROWS = {
    "flat": Row("no stack, native", "instructions", Run(HPROF, "recurse-nofp", native=True),
                Run(PERF, "recurse-nofp"), 0.45),
    **stack_rows("deep", "32 frames", "recurse-nofp", "recurse-fp"),
    **stack_rows("duktape", "Duktape's stacks", "interpret-nofp", "interpret-fp"),
    # Debian's own build, which has frame pointers. hprof makes no use of them.
    **stack_rows("sqlite", "SQLite's stacks", "query-fp", "query-fp"),
}


def duktape(flag):
    """A directory with Debian's duktape.h, and its source compiled with this flag."""
    def fill(entry):
        debian.Archive("arm64").unpack(["duktape-dev"], entry / "tree")
        for source in (entry / "tree/usr/share/duktape").iterdir():
            shutil.copy(source, entry)
        support.run(CROSS_CC, "-O2", "-g", flag, "-c", "duktape.c", cwd=entry)

    return host.cached("duktape", flag, fill)


def sqlite():
    return host.cached("sqlite", None, lambda entry: debian.Archive("arm64").unpack(
        ["libsqlite3-dev"], entry / "tree")) / "tree/usr"


def build_workload(workload, directory=OUT):
    source, frames = workload.split("-")
    flags = [FRAME_FLAGS[frames]]
    if source == "interpret":
        library = duktape(*flags)
        flags += [f"-I{library}", library / "duktape.o", "-lm"]
    elif source == "query":
        flags += [f"-I{sqlite()}/include", sqlite() / "lib/aarch64-linux-gnu/libsqlite3.a", "-lm"]
    support.run(CROSS_CC, "-O2", "-g", HERE / f"{source}.c", *flags, "-o", directory / workload)
    return directory / workload


def commands(run):
    """perf's files stay in the guest: they are too large to bring back."""
    job, log = f"sh wrapper {run.job}", f"out/{run.name}.log"
    if run.is_hprof:
        return (f"/usr/bin/time -f 'maxrss %M' -o out/{run.name}.time {run.profiler} "
                f"-o out/{run.name}.data -- {job} > {log}")
    if not run.profiler:
        return f"{job} > {log}"
    return (f"{run.profiler} -o perf.data -- {job} > {log}; perf report --stats >> {log}; "
            f"stat -c 'size %s' perf.data >> {log}; rm perf.data")


def record(runs, out, kernel):
    """One boot: each workload alone, then under its profilers."""
    [native] = {run.native for run in runs}
    has_hprof = any(run.is_hprof for run in runs)
    script = [f"insmod hprof.ko backend={'native' if native else 'shared'}"] * has_hprof
    # Or else a few long interrupts would lower the kernel's highest rate for every later run.
    script += ["echo 0 > /proc/sys/kernel/perf_cpu_time_max_percent", f"sleep {SETTLE_SECONDS}",
               *map(commands, [*dict.fromkeys(run.alone for run in runs), *runs])]
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    (out / "wrapper").write_text(WRAPPER)
    files = [build_workload(workload, out) for workload in {run.workload for run in runs}]
    support.run_in_guest(support.Machine("arm64", kernel), "\n".join(script), out,
                         add=[*files, HERE / "mixed.js", HERE / "mixed.sql", out / "wrapper"],
                         packages=["time"], native=native, icount=0, cpus=1,
                         timeout=TIMEOUT_SECONDS,
                         **{"no-tools": not has_hprof, "no-module": not has_hprof})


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
    [alone] = numbers("elapsed", (out / f"{run.alone.name}.log").read_text())
    result = {}
    if run.is_hprof:
        samples, size = support.info(recording)["samples"], recording.stat().st_size
        [largest] = numbers("maxrss", (out / f"{run.name}.time").read_text())
        result["memory"] = max(sum(numbers("VmHWM", log)), largest) / 1024
        if run.profiler.endswith("-g"):
            result["whole"] = whole_stacks(recording, run.workload)
    else:
        samples, [size] = numbers("SAMPLE events", log)[0], numbers("size", log)
    paused = PAUSE_NS // PERIOD if run.is_hprof else 0  # perf seldom samples an idle CPU
    return result | {
        # Neither dropped samples nor those outside the workload's run earn any credit.
        "instructions": (elapsed - alone) / min(samples - paused, elapsed / PERIOD),
        "bytes": size / samples,
        "samples": samples,
        "periods": paused + elapsed // PERIOD,
    }


def measure(runs, kernel, out):
    """The runs are those of one boot."""
    print(f"Measuring {out.name}, {len(runs)} runs...", flush=True)
    record(runs, out, kernel)
    results = {run: figures(run, out) for run in runs}
    for run, result in results.items():
        line = ("{instructions:,.0f} instructions and {bytes:,.1f} bytes a sample; "
                "{samples:,} samples in {periods:,} periods").format(**result)
        if "whole" in result:
            line += f"; {result['whole']:.2%} of stacks whole"
        if "memory" in result:
            line += f"; {result['memory']:.1f} MiB"
        print(f"  {run.profiler} -- {run.workload}\n    {line}", flush=True)
    return results


def judge(rows, results):
    memory = max(result.get("memory", 0) for result in results.values())
    return [
        *(Verdict(f"a sample: {row.title}", row.figure, results[row.hprof][row.figure],
                  row.perf.profiler.replace(PERF, "perf record -a"),
                  results[row.perf][row.figure], row.target) for row in rows),
        Verdict("hprofd and its children", "MiB", memory, "", None, MEMORY_TARGET_MIB),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    parser.add_argument("--kernel", choices=support.KERNELS, default="6.12")
    parser.add_argument("--only", choices=("hprof", "perf"), help="one side's figures, no table")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row {unknown.pop()}: choose from {', '.join(ROWS)}")
    rows = [ROWS[name] for name in options.rows or ROWS]
    sides = [options.only] if options.only else ["hprof", "perf"]
    runs = list(dict.fromkeys(getattr(row, side) for side in sides for row in rows))

    if "hprof" in sides:
        support.run("make", "tools", cwd=support.ROOT)
    results = {}
    for boot, native in (("native", True), ("shared", False)):
        if chosen := [run for run in runs if run.native == native]:
            results |= measure(chosen, options.kernel, OUT / boot)
    return 0 if options.only else conclude(judge(rows, results))


if __name__ == "__main__":
    sys.exit(main())
