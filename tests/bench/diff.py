# SPDX-License-Identifier: GPL-2.0-only
"""How often hprof diff cries wolf, and how often it finds a slowdown. See docs/diff.md."""

import argparse
import json
import pathlib
import random
import shutil
import statistics
import sys

HERE = pathlib.Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE.parents[1] / "scripts")]

import support  # noqa: E402
from lab import debian, host  # noqa: E402

HPROF = support.BUILD / "bin" / "hprof"
SLOWED = ("checksum", "blend")
SAMPLES, SHARE, FREQUENCY = 100_000, 0.1, 25_000
POOL, RUNS, COMPARISONS = 12, 5, 100
MIN_FUNCTIONS, MAX_FALSE_ALARMS, MIN_FOUND = 200, 9, 90
VIEWS = {"by function": (), "by line": ("--sort", "line")}


def duktape():
    def fill(entry):
        debian.Archive(host.ARCH).unpack(["duktape-dev"], entry / "tree")
        for source in (entry / "tree/usr/share/duktape").iterdir():
            shutil.copy(source, entry)
        support.run("gcc", "-O2", "-g", "-c", "duktape.c", cwd=entry)

    return host.cached("duktape", "native", fill)


def build(folder, side):
    """The slow side has another directory, other line numbers and 10% more work in SLOWED."""
    text = (HERE / "slowed.c").read_text()
    if side == "slow":
        text = "/* Every line moves. */\n" * 3 + text.replace("PERCENT 100", "PERCENT 110")
    source = folder / f"{side}-build" / "slowed.c"
    source.parent.mkdir(parents=True)
    source.write_text(text)
    library = duktape()
    support.run("gcc", "-O2", "-g", f"-I{library}", library / "duktape.o", source, "-lm",
                "-o", source.with_suffix(""))
    return source.with_suffix("")


def record(program, output, rounds, steps):
    script = (HERE / "mixed.js").read_text().replace("round < 500", f"round < {rounds} && native()")
    support.run(HPROF, "record", "-e", "cpu-clock", "-F", FREQUENCY, "-o", output, "--",
                program, script, *steps)


def samples_by_function(recording):
    report = json.loads(support.run(HPROF, "report", "--json", "-s", "function", recording).stdout)
    return {row["function"]: row["samples"] for row in report["events"][0]["rows"]}


def calibrate(program, output):
    """The rounds and steps that give this machine SAMPLES samples, and each of SLOWED its SHARE."""
    rounds, steps = 100, [200_000] * len(SLOWED)
    for _ in range(2):
        record(program, output, rounds, steps)
        samples = samples_by_function(output)
        rest = sum(samples.values()) - sum(samples[name] for name in SLOWED)
        whole = rest / (1 - SHARE * len(SLOWED))
        steps = [round(count * SHARE * whole / samples[name]) for count, name in zip(steps, SLOWED)]
        rounds = round(rounds * SAMPLES / whole)
    return rounds, steps


def record_pool(folder):
    shutil.rmtree(folder, ignore_errors=True)
    programs = {side: build(folder, side) for side in ("base", "slow")}
    rounds, steps = calibrate(programs["base"], folder / "pilot.hprof")
    for run in range(POOL):
        for side, program in programs.items():
            record(program, folder / f"{side}-{run:02}.hprof", rounds, steps)


def describe(runs):
    each = [samples_by_function(run) for run in runs]
    totals = [sum(samples.values()) for samples in each]
    print(f"{len(runs)} runs of {min(totals):,} to {max(totals):,} samples, "
          f"in {min(map(len, each))} functions or more")
    for name in SLOWED:
        shares = [samples[name] / total for samples, total in zip(each, totals)]
        print(f"  {name} holds {statistics.mean(shares):.1%}, from {min(shares):.1%} "
              f"to {max(shares):.1%}")
    return min(map(len, each)) >= MIN_FUNCTIONS


def compare(first, second, options):
    only_flagged = ("--percent-limit", 100)
    result = support.run(HPROF, "diff", "--json", *only_flagged, *options, *first, "--vs", *second)
    return json.loads(result.stdout)


def finds(diff, name, line):
    """The function's greatest flagged growth is at the line that was slowed."""
    for row in diff["rows"]:
        if row["flagged"] and row["function"] == name and row["own_change"] > 0:
            place = row if row["line"] else next(iter(row["lines"]), row)
            return place["line"] == line and place["file"].endswith("slowed.c")
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pool", type=pathlib.Path, default=support.BUILD / "bench" / "diff")
    parser.add_argument("--reuse", action="store_true", help="the recordings that are in the pool")
    options = parser.parse_args()
    if not options.reuse:
        record_pool(options.pool)
    base, slow = (sorted(options.pool.glob(f"{side}-*.hprof")) for side in ("base", "slow"))
    source = (options.pool / "slow-build" / "slowed.c").read_text().splitlines()
    lines = {name: next(number for number, text in enumerate(source, 1) if f"{name}'s line" in text)
             for name in SLOWED}
    met = describe(base)

    for view, flags in VIEWS.items():
        draw = random.Random(1)
        alarms, found = 0, dict.fromkeys(SLOWED, 0)
        for index in range(COMPARISONS):
            same = draw.sample((base, slow)[index % 2], 2 * RUNS)
            alarms += compare(same[:RUNS], same[RUNS:], flags)["changed"]
            diff = compare(draw.sample(base, RUNS), draw.sample(slow, RUNS), flags)
            for name in SLOWED:
                found[name] += finds(diff, name, lines[name])
        print(f"{view}, of {COMPARISONS} comparisons:")
        print(f"  unchanged code flagged: {alarms} (target: at most {MAX_FALSE_ALARMS})")
        for name, count in found.items():
            print(f"  {name} found at its line: {count} (target: at least {MIN_FOUND})")
        met &= alarms <= MAX_FALSE_ALARMS and min(found.values()) >= MIN_FOUND
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
