# SPDX-License-Identifier: GPL-2.0-only
"""Loading 10,000 runs, and trends in them beside those in 1,000. See docs/warehouse.md."""

import argparse
import json
import pathlib
import shutil
import sys
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import databases  # noqa: E402
import support  # noqa: E402
import symbolizer  # noqa: E402

OUT = support.BUILD / "bench" / "warehouse"
FUNCTIONS, WINDOW = 1_000, 100
START_TIME = 1_700_000_000  # as in programs/many_runs.c
GROWTH_TARGET = 2

FUNCTION = ("--no-flags", "reco::Module0::process_7",)
LAST = ("--last", WINDOW)
EARLY = ("--last", 0, "--since", f"@{START_TIME + 3600}", "--until",
         f"@{START_TIME + 3600 * WINDOW}")
# Without flags, next to nothing is left that could hide a cost that grows.
QUERIES = {"last runs, with flags": LAST, "last runs, one function": LAST + FUNCTION,
           "by dates, with flags": EARLY, "by dates, one function": EARLY + FUNCTION}


def seconds(work):
    """On the wall clock, since much of the work is a server's."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def load(loader, database, runs):
    took = seconds(lambda: support.run(loader, database.location, 0, runs, FUNCTIONS, timeout=None))
    if database.query("SELECT count(*) FROM costs") != [(runs * FUNCTIONS,)]:
        sys.exit(f"{database.location} does not have all costs")
    size = (database.query("SELECT pg_database_size(current_database())")[0][0]
            if database.kind == "postgres" else pathlib.Path(database.location).stat().st_size)
    print(f"{database.kind}: {runs:,} runs in {took:.1f} s ({1000 * took / runs:.1f} ms each), "
          f"{size / 2**20:.0f} MiB", flush=True)


def trend(database, options):
    results = []
    took = seconds(lambda: results.append(database.hprof("trend", "--json", *options)))
    answer = json.loads(results[0].stdout)
    if len(answer["runs"]) != WINDOW or not all(answer["rows"][0]["values"]):
        sys.exit(f"the trend of {database.location} does not fill its window")
    return took


def measure(loader, few, many, options):
    load(loader, few, options.size // 10)
    load(loader, many, options.size)
    missed = False
    for name, query in QUERIES.items():
        pairs = [(trend(few, query), trend(many, query)) for _ in range(options.runs)]
        short, long = map(min, zip(*pairs))
        met = long <= GROWTH_TARGET * short
        missed |= not met
        print(f"  {name:<25} {1000 * short:6.1f} ms {1000 * long:6.1f} ms {long / short:5.2f}  "
              f"{'met' if met else 'MISSED'}", flush=True)
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9, help="of which the fastest counts")
    parser.add_argument("--size", type=int, default=10_000, help="of the larger warehouse")
    parser.add_argument("--only", choices=databases.KINDS)
    options = parser.parse_args()

    loader = symbolizer.command("many_runs")
    missed = False
    if options.only != "postgres":
        shutil.rmtree(OUT, ignore_errors=True)
        OUT.mkdir(parents=True)
        missed |= measure(loader, databases.sqlite(OUT / "few.db"),
                          databases.sqlite(OUT / "many.db"), options)
        shutil.rmtree(OUT)
    if options.only != "sqlite":
        # As Debian sets a server up.
        with databases.Postgres("fsync=on", "jit=on", "shared_buffers=128MB") as server:
            missed |= measure(loader, server.new_database(), server.new_database(), options)
    print(f"Target: a trend of {WINDOW} runs takes at most {GROWTH_TARGET} times as long among ten "
          "times the runs.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
