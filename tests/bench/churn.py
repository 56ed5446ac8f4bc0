#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The recorder's memory and descriptors while short processes and their programs come and go."""

import argparse
import os
import pathlib
import subprocess
import sys
import tempfile

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("HPROF_BUILD", ROOT / "build")).resolve()

# Of the peak in the second half, over the peak in the first.
MOST_GROWTH = 1.1


def resident_kib(pid: int) -> int:
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0])


def measure(folder: str, processes: int, every: int, options: list[str]) -> list[int]:
    subprocess.run(["gcc", "-O2", "-Wl,--build-id", ROOT / "tests/programs/churn.c", "-o", "churn"],
                   cwd=folder, check=True)
    sizes = []
    print("processes  programs  resident KiB  descriptors  mappings")
    with subprocess.Popen([BUILD / "bin/hprof", "record", *options, "./churn", str(processes),
                           str(every)], cwd=folder, env={**os.environ, "HPROF_CACHE": "cache"},
                          text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout
        for done in map(int, recorder.stdout):
            sizes.append(resident_kib(recorder.pid))
            descriptors = len(os.listdir(f"/proc/{recorder.pid}/fd"))
            mappings = pathlib.Path(f"/proc/{recorder.pid}/maps").read_text().count("\n")
            print(f"{done:9,}  {done // every:8,}  {sizes[-1]:12,}  {descriptors:11,}  "
                  f"{mappings:8,}", flush=True)
            print(file=recorder.stdin, flush=True)
    if recorder.returncode:
        sys.exit("the recorder failed")
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=50000)
    parser.add_argument("--every", type=int, default=4, help="processes for each new program")
    parser.add_argument("options", nargs="*", help="of hprof record, after --",
                        default=["--source", "perf", "--rotate", "5s", "--disk-budget", "16M"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sizes = measure(folder, arguments.processes, arguments.every, arguments.options)
    growth = max(sizes[5:]) / max(sizes[:5])
    print(f"second half over first: {growth:.2f} (at most {MOST_GROWTH})")
    sys.exit(growth > MOST_GROWTH)


if __name__ == "__main__":
    main()
