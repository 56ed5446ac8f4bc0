# SPDX-License-Identifier: GPL-2.0-only
"""How hprof report's time and memory grow from one million samples to ten. See docs/lab.md."""

import argparse
import pathlib
import sys

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import support  # noqa: E402
import symbolizer  # noqa: E402

OUT = support.BUILD / "bench" / "scale"
FEW, MANY = 1_000_000, 10_000_000
MEMORY_TARGET_MIB = 512
GROWTH_TARGET = 11
VIEWS = {"flat": (), "top-down": ("-g",), "bottom-up": ("--bottom-up",)}


def generate(samples, branching):
    path = OUT / f"{samples}-{branching}.data"
    support.run(symbolizer.command("many_samples"), path, samples, branching, timeout=3600)
    return path


def cost(recording, samples, options):
    """CPU seconds and MiB. GNU time keeps Python's memory out of it."""
    result = support.run("time", "-f", "%U %S %M", support.BUILD / "bin" / "hprof", "report",
                         *options, recording, timeout=3600)
    if f"{samples:,} samples" not in result.stdout:
        sys.exit(f"the report of {recording} does not have all its samples")
    user, system, peak = result.stderr.split()[-3:]
    return float(user) + float(system), int(peak) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--branching", type=int, default=20,
                        help="the calls in 1,000 that are not a function's usual one")
    parser.add_argument("--runs", type=int, default=3, help="of which the fastest counts")
    options = parser.parse_args()

    OUT.mkdir(parents=True, exist_ok=True)
    recordings = {samples: generate(samples, options.branching) for samples in (FEW, MANY)}
    missed = False
    print(f"{'view':<10} {'1M: s':>7} {'MiB':>5} {'10M: s':>7} {'MiB':>5} {'growth':>7}")
    for view, flags in VIEWS.items():
        few, many = (min(cost(path, samples, flags) for _ in range(options.runs))
                     for samples, path in recordings.items())
        met = many[1] < MEMORY_TARGET_MIB and many[0] <= GROWTH_TARGET * few[0]
        missed |= not met
        print(f"{view:<10} {few[0]:7.2f} {few[1]:5.0f} {many[0]:7.2f} {many[1]:5.0f} "
              f"{many[0] / few[0]:7.1f}  {'met' if met else 'MISSED'}", flush=True)
    print(f"Targets: under {MEMORY_TARGET_MIB} MiB, and a growth of at most {GROWTH_TARGET}.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
