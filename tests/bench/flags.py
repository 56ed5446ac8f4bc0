# SPDX-License-Identifier: GPL-2.0-only
"""How many planted steps are flagged, and how many flags are false. See docs/flags.md."""

import argparse
import json
import pathlib
import platform
import random
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
sys.path += [str(HERE.parent)]

import support  # noqa: E402

NOISES = "Poisson", "over-dispersed", "heavy-tailed", "correlated"  # enum rig_noise, from 1
SAMPLES = 10_000, 40_000, 100_000, 240_000, 1_000_000
TARGET = "Poisson", 240_000  # a minute of one CPU at the default rate
LEAST_NEAR, MOST_FALSE, MOST_GROWTH = 95, 1, 2


def rates(program, seed, histories):
    print(f"{histories} histories of 300 runs of 1,000 functions, each with three steps of 3%\n")
    print(f"{'noise':15} {'samples a run':>13} {'flagged':>8} {'within 2 runs':>14} "
          f"{'in its range':>13} {'false per 1,000 runs':>21}")
    found = {}
    for number, noise in enumerate(NOISES, 1):
        for samples in SAMPLES if number == 1 else SAMPLES[2:]:
            runs, planted, flagged, near, in_range, false = map(
                int, support.run(program, "score", seed, histories, samples, number).stdout.split())
            found[noise, samples] = 100 * near / planted, 1000 * false / runs
            print(f"{noise:15} {samples:>13,} {flagged / planted:>8.1%} {near / planted:>14.1%} "
                  f"{in_range / max(flagged, 1):>13.1%} {1000 * false / runs:>21.2f}", flush=True)
    near, false = found[TARGET]
    return near >= LEAST_NEAR and false <= MOST_FALSE


def short_histories(program, seed, histories):
    print(f"\nShort histories with a step of 10% in the middle\n\n"
          f"{'noise':15} {'runs':>5} {'flagged':>8} {'with a false flag':>18}")
    for number, noise in enumerate(NOISES, 1):
        for runs in 6, 12, 30:
            false, true = map(
                int, support.run(program, "short", seed, histories, runs, number).stdout.split())
            print(f"{noise:15} {runs:>5} {true / histories:>8.0%} {false / histories:>18.1%}")


def growth(program):
    short, long = (float(support.run(program, "time", runs).stdout) / runs
                   for runs in (500, 10_000))
    print(f"\nJudging costs {short * 1e6:.0f} us a run in 500 runs, and {long * 1e6:.0f} in 10,000")
    return long <= MOST_GROWTH * short


def through_the_commands(folder, seed):
    """One history from another generator, with shares that follow a lognormal law."""
    dice = random.Random(seed)
    weights = [dice.lognormvariate(0, 1.5) for _ in range(996)]
    whole = sum(weights)
    shares = [0.06] * 4 + [0.76 * weight / whole for weight in weights]
    steps = {f"f{function}": dice.randrange(20, 280) for function in range(4)}
    for run in range(300):
        scale = dice.gauss(1, 0.01) * TARGET[1]
        means = {f"f{function}": scale * share for function, share in enumerate(shares)}
        means |= {name: 1.03 * means[name] for name, place in steps.items() if run >= place}
        (folder / f"{run:03}.folded").write_text("".join(
            f"job;{name} {max(0, round(dice.gauss(mean, mean ** 0.5)))}\n"
            for name, mean in means.items()))
    database = "--db", folder / "runs.db"
    support.run("hprof", "warehouse", "add", *database, "--workload", "job", "--no-raw",
                *sorted(folder.glob("*.folded")))
    answer = json.loads(support.run("hprof", "warehouse", "flags", *database, "--json").stdout)
    found = {flag["name"]: flag["first_after"]["run"] - 1 for flag in answer["flags"]}
    print(f"\nThrough the commands, steps at {steps} are flagged at {found}")
    return steps.keys() <= found.keys()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1_000_000)
    options = parser.parse_args()
    archive = support.BUILD / "obj" / platform.machine().replace("aarch64", "arm64") / "libhprof.a"
    with tempfile.TemporaryDirectory() as name:
        program = pathlib.Path(name) / "histories"
        support.run("gcc", "-O2", "-D_GNU_SOURCE", f"-I{support.ROOT}/user", HERE / "histories.c",
                    archive, "-lxxhash", "-lm", "-o", program)
        results = {"rates": rates(program, options.seed, options.histories),
                   "growth": growth(program),
                   "commands": through_the_commands(program.parent, options.seed)}
        short_histories(program, options.seed, 2 * options.histories)
    for what, met in results.items():
        print(f"{what}: {'met' if met else 'MISSED'}")
    return not all(results.values())


if __name__ == "__main__":
    sys.exit(main())
