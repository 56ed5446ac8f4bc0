# SPDX-License-Identifier: GPL-2.0-only
"""What a region's visit costs, beside a call that uftrace records. See docs/regions.md."""

import json
import pathlib
import resource
import shutil
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
sys.path += [str(HERE.parent)]

import support  # noqa: E402
from region_programs import LINK  # noqa: E402

VISITS = 10_000_000
ROUNDS = 5
UNEVEN_VISITS, UNEVEN_ROUNDS = 20_000, 100_000
MAX_BYTES = 12


def cpu_ns(*command):
    """Of the command and all that it waits for, so the recorders' own work counts."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    support.run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e9


def remove(path):
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def size_of(path):
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def hprof_visits(out):
    report = json.loads(support.run("hprof", "report", "--regions", "--json", out).stdout)
    return sum(region["visits"] for region in report["regions"])


def uftrace_visits(out):
    lines = support.run("uftrace", "report", "-d", out, "-f", "call").stdout.splitlines()
    return next(int(line.split()[0]) for line in lines if line.endswith(" visit"))


def measure(folder):
    """By row: nanoseconds and bytes a visit. Rounds alternate, and each row has its best."""
    def build(name, *flags):
        support.run("gcc", "-O2", f"-I{support.ROOT}/include", HERE / "visits.c", *flags,
                    "-o", folder / name)
        return folder / name

    out, marked = folder / "out", build("marked", *LINK)
    rows = {
        "compiled out": ([build("plain", "-DHPROF_DISABLE")], None),
        "not recorded": ([marked], None),
        "hprof record": (["hprof", "record", "-o", out, "--", marked], hprof_visits),
        "hprof record --trace": (["hprof", "record", "--trace", "-o", out, "--", marked],
                                 hprof_visits),
        "uftrace record": (["uftrace", "record", "--no-libcall", "--no-event", "-d", out,
                            build("profiled", "-DHPROF_DISABLE", "-pg")], uftrace_visits),
    }
    times, sizes = {}, {}
    for round_number in range(ROUNDS):
        for name, (command, count_visits) in rows.items():
            for visits in (1, VISITS):
                remove(out)
                times.setdefault((name, visits), []).append(cpu_ns(*command, visits))
            sizes[name] = size_of(out) / VISITS
            if count_visits and not round_number and count_visits(out) != VISITS:
                sys.exit(f"{name} kept {count_visits(out):,} of {VISITS:,} visits")
    return {name: ((min(times[name, VISITS]) - min(times[name, 1])) / VISITS, sizes[name])
            for name in rows}


def uneven_bytes(folder):
    """Without samples. Times that vary by tens of microseconds are noise, which does not pack."""
    out = folder / "uneven"
    support.run("hprof", "record", "--trace", "-F", "1", "-o", out, "--", folder / "marked",
                UNEVEN_VISITS, UNEVEN_ROUNDS)
    return size_of(out) / UNEVEN_VISITS


def main():
    support.run("make", "tools", cwd=support.ROOT)
    with tempfile.TemporaryDirectory() as folder:
        rows = measure(pathlib.Path(folder))
        uneven = uneven_bytes(pathlib.Path(folder))
    print(f"\n{'a visit':<22} {'CPU ns':>8} {'bytes':>7}")
    for name, (time_ns, size) in rows.items():
        print(f"{name:<22} {time_ns:>8.1f} {size:>7.2f}")
    print(f"{'traced, uneven times':<22} {'':>8} {uneven:>7.2f}")
    (ours, size), (theirs, _) = rows["hprof record --trace"], rows["uftrace record"]
    size = max(size, uneven)
    met = ours <= theirs and size <= MAX_BYTES
    print(f"\nA traced visit takes {ours / theirs:.2f} of uftrace's time (target 1) and {size:.2f} "
          f"bytes (target {MAX_BYTES}): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
