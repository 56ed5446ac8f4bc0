# SPDX-License-Identifier: GPL-2.0-only
"""What profiling the heap costs and finds, beside heaptrack. See docs/heap.md."""

import collections
import pathlib
import resource
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
sys.path += [str(HERE.parent)]

import support  # noqa: E402

ROUNDS = 5
SAMPLED = "--heap=512K"
TARGET = 1 / 3
QUERY = """
    create table t(a, b);
    with recursive c(i) as (select 1 union all select i + 1 from c where i < 200000)
        insert into t select i, printf('%d-%s', i * 7919 % 10007, hex(i)) from c;
    create index x on t(b);
    select count(distinct upper(b) || lower(b)), length(group_concat(replace(b, '1', 'one')))
        from t;
""".replace("\n", " ")

Totals = collections.namedtuple("Totals", "allocations allocated peak leaked")


def cpu_seconds(*command):
    """Of the command and all that it waits for, so the recorders' own work counts."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    support.run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def hprof_totals(path):
    return Totals(*(sum(support.folded(path, "-e", name).values()) for name in Totals._fields))


def heaptrack_totals(path):
    """From its file, as heaptrack_print rounds. The first block is a pool of the libstdc++ that
    heaptrack's own library brings into these C programs, and is left out."""
    sizes, count, allocated, live, peak = [], 0, 0, 0, 0
    for line in support.run("zstd", "-dcf", path).stdout.splitlines():
        kind, _, rest = line.partition(" ")
        if kind == "a":
            sizes.append(int(rest.split()[0], 16))
        elif kind == "+" and rest != "0":
            count += 1
            allocated += sizes[int(rest, 16)]
            live += sizes[int(rest, 16)]
            peak = max(peak, live)
        elif kind == "-" and rest != "0":
            live -= sizes[int(rest, 16)]
    return Totals(count, allocated, peak, live)


def measure(title, command, folder):
    """True if the targets are met. Rounds alternate, and each row has its best."""
    rows = {
        "alone": [],
        SAMPLED: ["hprof", "record", SAMPLED, "-o", folder / "sampled", "--"],
        "--heap": ["hprof", "record", "--heap", "-o", folder / "exact", "--"],
        "heaptrack": ["heaptrack", "-o", folder / "theirs"],
    }
    times = collections.defaultdict(list)
    for _ in range(ROUNDS):
        for name, prefix in rows.items():
            times[name].append(cpu_seconds(*prefix, *command))
    overhead = {name: min(times[name]) - min(times["alone"]) for name in rows}
    totals = {SAMPLED: hprof_totals(folder / "sampled"), "--heap": hprof_totals(folder / "exact"),
              "heaptrack": heaptrack_totals(next(folder.glob("theirs.*")))}

    print(f"\n{title:<12} {'CPU s':>6} {'overhead':>9}", *(f"{n:>12}" for n in Totals._fields))
    for name in rows:
        print(f"{name:<12} {min(times[name]):>6.2f} {overhead[name] / overhead['heaptrack']:>9.3f}",
              *(f"{figure:>12,}" for figure in totals.get(name, ())))

    matches = totals["--heap"] == totals["heaptrack"]
    cheap = overhead[SAMPLED] <= TARGET * overhead["heaptrack"]
    print(f"Sampling within {TARGET:.3f} of heaptrack's overhead: {'met' if cheap else 'MISSED'}. "
          f"Equal totals: {'met' if matches else 'MISSED'}")
    return cheap and matches


def main():
    support.run("make", "tools", cwd=support.ROOT)
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        support.run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-fno-builtin",
                    support.PROGRAMS / "heap/known.c", "-o", folder / "known")
        met = [measure("SQLite", ["sqlite3", ":memory:", QUERY], folder),
               measure("known", [folder / "known", "rhythm", 1_000_000], folder)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
