# SPDX-License-Identifier: GPL-2.0-only
"""What hprof and perf add to a context switch, a fork and an exec. See docs/costs.md."""

import pathlib
import sys

from verdicts import Verdict, conclude, support

HERE = pathlib.Path(__file__).resolve().parent
OUT = support.BUILD / "bench" / "switches"
OPERATIONS = {"switch": "Context switch", "fork": "Fork and exit", "exec": "Fork, exec and exit"}
# So seldom that samples add nothing to speak of.
EVENT = "-e cycles -c 1000000000 -g"
# perf's name for it, and hprof's command.
SCOPES = {"-a": "hprofd --system-wide", "": "hprof record --source module"}
# With no tool at all, runs differ by up to 14. The module's hook, when attached, adds about 100.
IDLE_RESOLUTION = 15


def boot(workload, backend):
    """The instructions of each operation, by the name of the run."""
    def run(name, profiler=None):
        start = f"{profiler} {EVENT} -o /tmp/{name}.data -- " if profiler else ""
        return f"{start}./switches {'only' * name.startswith('idle')} > out/{name}"

    script = ["echo 0 > /proc/sys/kernel/randomize_va_space", "sleep 3"]
    if backend == "shared":
        script += [run(f"perf{scope}", f"perf record {scope}") for scope in SCOPES]
    script += ["sleep 3", run("alone")]
    script += [f"insmod hprof.ko backend={backend}", "sleep 3", run("idle")]
    script += [run(f"hprof{scope}", command) for scope, command in SCOPES.items()]
    script += ["sleep 3", run("idle-again")]
    support.run_in_guest(support.Machine("arm64", "6.12"), "\n".join(script), OUT / backend,
                         add=[workload], native=backend == "native", icount=0, cpus=1)
    return {path.name: {name: float(time) for name, time in
                        map(str.split, path.read_text().splitlines())}
            for path in (OUT / backend).iterdir()}


def main():
    OUT.mkdir(parents=True, exist_ok=True)
    support.run("aarch64-linux-gnu-gcc", "-O2", HERE / "switches.c", "-o", OUT / "switches")
    boots = {backend: boot(OUT / "switches", backend) for backend in ("native", "shared")}

    def added(backend, name, operation):
        return boots[backend][name][operation] - boots[backend]["alone"][operation]

    verdicts = [Verdict(f"Context switch, `{backend}` loaded and idle", "instructions",
                        max(added(backend, name, "switch") for name in ("idle", "idle-again")),
                        "", None, IDLE_RESOLUTION) for backend in boots]
    verdicts += [Verdict(f"{title}, `{backend}`, {'machine' if scope else 'command'}",
                         "instructions", added(backend, f"hprof{scope}", operation),
                         f"perf record -g {scope}", added("shared", f"perf{scope}", operation),
                         None if scope else 1)
                 for operation, title in OPERATIONS.items() for backend in boots
                 for scope in SCOPES]
    return conclude(verdicts)


if __name__ == "__main__":
    sys.exit(main())
