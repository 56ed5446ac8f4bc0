# SPDX-License-Identifier: GPL-2.0-only
"""Whether hprof waits costs the same for each MPI call, however many. See docs/waits.md."""

import json
import os
import pathlib
import platform
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
sys.path += [str(HERE.parent)]

import support  # noqa: E402

JOBS = (16, 10_000), (16, 80_000), (10_000, 128)  # ranks and laps, of two calls each
PROCESSES = 4
MOST_GROWTH = 2


def analyse(job, processes):
    """The report, and the CPU time and peak memory of each process."""
    settings = os.environ | {"HPROF_RANKS": str(processes), "HPROF_JOB": f"bench{os.getpid()}"}
    with tempfile.TemporaryFile() as out:
        children = [
            subprocess.Popen([support.BUILD / "bin/hprof", "waits", "--json", job], stdout=out,
                             env=settings | {"HPROF_RANK": str(rank)})
            for rank in range(processes)]
        usages = [os.wait4(child.pid, 0)[2] for child in children]
        out.seek(0)
        return out.read(), [(one.ru_utime + one.ru_stime, one.ru_maxrss * 1024) for one in usages]


def main():
    archive = support.BUILD / "obj" / platform.machine().replace("aarch64", "arm64") / "libhprof.a"
    costs = []
    print(f"{'ranks':>7} {'calls':>10} {'processes':>10} {'CPU ns a call':>14} "
          f"{'bytes a call in the largest':>28}")
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        support.run("gcc", "-O2", "-D_GNU_SOURCE", f"-I{support.ROOT}/user",
                    f"-I{support.ROOT}/include", HERE / "halo_job.c", archive, "-lzstd",
                    "-lxxhash", "-lm", "-o", folder / "halo_job")
        for ranks, laps in JOBS:
            job, calls, digests = folder / f"{ranks}x{laps}", 2 * ranks * laps, set()
            job.mkdir()
            support.run(folder / "halo_job", ranks, laps, job)
            for processes in 1, PROCESSES:
                report, usages = analyse(job, processes)
                digests.add(hash(report))
                if json.loads(report)["messages"] != ranks * laps or len(digests) > 1:
                    sys.exit(f"{processes} processes give a wrong result for {job.name}")
                costs.append(sum(seconds for seconds, _ in usages) * 1e9 / calls)
                print(f"{ranks:>7,} {calls:>10,} {processes:>10} {costs[-1]:>14.0f} "
                      f"{max(size for _, size in usages) / calls:>28.0f}")
    growth = max(costs[::2]) / costs[0]
    print(f"\nA call of a large job costs {growth:.2f} times one of the small job "
          f"(target {MOST_GROWTH}): {'met' if growth <= MOST_GROWTH else 'MISSED'}")
    return growth > MOST_GROWTH


if __name__ == "__main__":
    sys.exit(main())
