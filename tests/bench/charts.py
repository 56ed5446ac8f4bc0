# SPDX-License-Identifier: GPL-2.0-only
"""What the timeline and the balance cost at scale, beside hprof report. See docs/charts.md."""

import argparse
import os
import pathlib
import re
import resource
import sys
import tempfile

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import imagined_jobs  # noqa: E402
import servers  # noqa: E402
import support  # noqa: E402
import symbolizer  # noqa: E402

MAX_ANSWER_KIB = 2048
REQUESTS = (
    ("first timeline", "timeline", {"layer": "functions", "columns": 768}),
    ("next timeline", "timeline", {"columns": 768, "depth": 3}),
    ("first balance", "ranks", {}),
    ("next balance", "ranks", {"self": 1}),
)


def cpu_seconds(server):
    fields = pathlib.Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(server):
    status = pathlib.Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def report_seconds(path):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    support.run("hprof", "report", "-g", path)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(title, path):
    """Returns the size of the largest answer."""
    peer, sizes = report_seconds(path), []
    print(f"{title}: hprof report -g takes {peer:.2f} s")
    with servers.view(path) as server:
        for name, route, query in REQUESTS:
            before = cpu_seconds(server)
            response = server.request("GET", f"profile/{route}", **query)
            if response.status != 200:
                sys.exit(f"{name}: {response.body}")
            spent = cpu_seconds(server) - before
            sizes.append(len(response.body) / 1024)
            print(f"  {name:<15} {spent:6.2f} s {spent / peer:6.2f} times {sizes[-1]:6.0f} KiB"
                  f"   peak {peak_mib(server):5.0f} MiB", flush=True)
    return max(sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=10_000)
    parser.add_argument("--samples", type=int, default=10_000_000)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=support.BUILD) as scratch:
        long = pathlib.Path(scratch) / "long.data"
        support.run(symbolizer.command("many_samples"), long, options.samples, 20)
        wide = imagined_jobs.imagine(pathlib.Path(scratch) / "wide", options.ranks, 100,
                                     options.samples // options.ranks)
        largest = max(measure(f"{options.samples:,} samples in 8 threads", long),
                      measure(f"as many in {options.ranks:,} traced ranks", wide))
    print(f"Target: no answer over {MAX_ANSWER_KIB} KiB.")
    return int(largest > MAX_ANSWER_KIB)


if __name__ == "__main__":
    sys.exit(main())
