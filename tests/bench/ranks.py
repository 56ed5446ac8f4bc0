# SPDX-License-Identifier: GPL-2.0-only
"""How hprof merge and report grow from 1,000 ranks' files to 10,000. See docs/formats.md."""

import argparse
import pathlib
import shutil
import sys

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import support  # noqa: E402
from imagined_jobs import imagine  # noqa: E402

OUT = support.BUILD / "bench" / "ranks"
FEW, MANY = 1_000, 10_000
SAMPLES, STEPS = 1_000, 100
MEMORY_TARGET_MIB = 2048
GROWTH_TARGET = 12


def cost(*arguments):
    """CPU seconds and MiB."""
    result = support.run("time", "-f", "%U %S %M", support.BUILD / "bin" / "hprof", *arguments)
    user, system, peak = result.stderr.split()[-3:]
    return float(user) + float(system), int(peak) / 1024


def measure(ranks, runs):
    folder, merged = OUT / "job", OUT / "merged"
    shutil.rmtree(OUT, ignore_errors=True)
    imagine(folder, ranks, STEPS, SAMPLES)
    commands = {"merge": ("merge", folder, "-o", merged), "report": ("report", merged),
                "report --mpi": ("report", "--mpi", merged)}
    costs = {name: min(cost(*words) for _ in range(runs)) for name, words in commands.items()}
    info = support.info(merged)
    if (len(info["runs"]), info["samples"]) != (ranks, ranks * SAMPLES):
        sys.exit(f"{merged} does not have all runs and samples")
    size = sum(path.stat().st_size for path in folder.iterdir())
    print(f"{ranks:,} ranks: {size / 2**20:.0f} MiB", flush=True)
    shutil.rmtree(OUT)
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of which the fastest counts")
    options = parser.parse_args()

    few, many = measure(FEW, options.runs), measure(MANY, options.runs)
    missed = False
    print(f"{'command':<13} {'1,000: s':>8} {'MiB':>5} {'10,000: s':>9} {'MiB':>5} {'growth':>7}")
    for name in few:
        growth = many[name][0] / few[name][0]
        met = many[name][1] < MEMORY_TARGET_MIB and growth <= GROWTH_TARGET
        missed |= not met
        print(f"{name:<13} {few[name][0]:8.2f} {few[name][1]:5.0f} {many[name][0]:9.2f} "
              f"{many[name][1]:5.0f} {growth:7.1f}  {'met' if met else 'MISSED'}")
    print(f"Targets: under {MEMORY_TARGET_MIB} MiB, and a growth of at most {GROWTH_TARGET}.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
