# SPDX-License-Identifier: GPL-2.0-only
"""Whether a sample costs more among many CPUs, and what their handlers share. See docs/costs.md."""

import pathlib
import re
import sys

from bench import PAUSE_NS
from verdicts import Verdict, conclude, support

HERE = pathlib.Path(__file__).resolve().parent
OUT = support.BUILD / "bench" / "cpus"
MACHINE = support.Machine("arm64", "6.12")
FEW, MANY = 2, 16
DESCENTS = 16000
# Emulated CPUs take turns under one clock. With these shifts each does as many instructions in a
# second, and so between two samples or ticks, however many there are.
SHIFTS = {FEW: 3, MANY: 0}
PERIOD = 1_600_000
SAMPLES_TOLERANCE = 0.1
HANDLER = "pmu_interrupt"
# The kernel's own tick, whose CPUs do share lines. If none shows, the method is blind.
CONTROL = "hrtimer_interrupt"


def boot(name, cpus, script, **options):
    return support.run_in_guest(MACHINE, f"insmod hprof.ko backend=native\n{script}", OUT / name,
                                add=[OUT / "spread"], native=True, icount=SHIFTS[cpus],
                                cpus=cpus, timeout=3600, **options)


def record(descents):
    return f"hprofd --system-wide -g -e cycles -c {PERIOD} -o out/data -- ./spread {descents}"


def instructions_a_sample(cpus):
    run = boot(str(cpus), cpus, f"sleep 3\n./spread {DESCENTS}\n{record(DESCENTS)}")
    alone, recorded = map(int, re.findall(r"elapsed (\d+)", run.stdout))
    added = (recorded - alone) >> SHIFTS[cpus]
    # Neither dropped samples nor those outside the work earn any credit.
    samples = min(support.info(run.out / "data")["samples"] - cpus * PAUSE_NS / PERIOD,
                  cpus * recorded / PERIOD)
    print(f"{cpus} CPUs: {added:,} instructions for {samples:,.0f} samples, "
          f"beside {alone >> SHIFTS[cpus]:,} of work", flush=True)
    return added / samples, samples


def shared_lines():
    """Returns those of hprof's handler, and those of the control."""
    plugin = OUT / "written_lines.so"
    support.run("cc", "-O2", "-shared", "-fPIC", HERE / "written_lines.c", "-o", plugin)
    # Every task is bound to a CPU, since a task that moves takes its own lines along.
    script = f"""
        for name in {HANDLER} {CONTROL}; do
            awk -v name=$name '$3 == name {{ print "watch", $1 }}' /proc/kallsyms
        done
        sleep 1
        taskset 1 {record(DESCENTS // 4)}
        cp /proc/kallsyms out/"""
    output = boot("lines", MANY, script, plugin=plugin).stdout
    (OUT / "lines" / "log").write_text(output)
    counts = []
    for name, address in zip((HANDLER, CONTROL), re.findall(r"watch (\w+)", output), strict=True):
        [result] = re.findall(rf"watched {address}:(.*)", output)
        calls, cpus, lines, shared = map(int, result.split()[1::2])
        print(f"{name}: {calls:,} calls on {cpus} CPUs wrote {lines:,} lines, {shared} shared")
        if cpus != MANY or (name == CONTROL and not shared):
            sys.exit(f"the plug-in did not see what {name} does: see {OUT / 'lines' / 'log'}")
        counts.append(shared)
    return counts


def main():
    OUT.mkdir(parents=True, exist_ok=True)
    support.run("aarch64-linux-gnu-gcc", "-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE",
                HERE / "spread.c", "-o", OUT / "spread")
    (many, many_samples), (few, few_samples) = map(instructions_a_sample, (MANY, FEW))
    if abs(many_samples / few_samples - 1) > SAMPLES_TOLERANCE:
        sys.exit("the two runs took unequal numbers of samples, and cannot be compared")
    return conclude([
        Verdict(f"A sample among {MANY} CPUs", "instructions", many, f"among {FEW}", few, 1.2),
        Verdict("Written by two CPUs' handlers", "cache lines", shared_lines()[0], "", None, 0)])


if __name__ == "__main__":
    sys.exit(main())
