# SPDX-License-Identifier: GPL-2.0-only
"""The share of real programs' user stacks that are whole, by each source. See docs/unwinding.md."""

import argparse
import dataclasses
import functools
import pathlib
import re
import shlex
import sys

sys.path.append(str(pathlib.Path(__file__).resolve().parent.parent))

import real_programs  # noqa: E402
import support  # noqa: E402

OUT = support.BUILD / "bench-stacks"
SOURCES = ("module", "perf", "signal", "perf-dwarf")
TARGET = 0.999
HOST_RUNS = 5
GUEST_HZ = 1000  # the emulator stretches one run over enough samples
GUEST_TIMEOUT_SECONDS = 3600
ENTRY_SIZE = 64  # _start has no symbol in a stripped program


@dataclasses.dataclass(frozen=True)
class Share:
    whole: int
    stacks: int

    def __str__(self):
        return f"{self.whole / self.stacks:.3%} of {self.stacks:,}"


def repeated(name):
    return ["sh", "-ec", "; ".join([shlex.join(real_programs.COMMANDS[name])] * HOST_RUNS)]


def hprof_share(source, name):
    stacks = support.info(OUT / f"{source}-{name}.hprof")["stacks"]
    for cut in stacks["cuts"]:
        print(f"  {name}, {source}: {cut['samples']} cut in {cut['image']}: {cut['cause']}")
    if stacks["guessed"]:
        print(f"  {name}, {source}: {stacks['guessed']} with a guessed frame")
    return Share(stacks["user_exact"], stacks["user"])


def with_module(names, files, kernel):
    script = ["insmod hprof.ko"]
    script += [f"hprof record --source module -g -F {GUEST_HZ} -o out/module-{name}.hprof -- "
               f"{shlex.join(real_programs.COMMANDS[name])}" for name in names]
    support.run_in_guest(support.Machine("x86_64", kernel), "\n".join(script), OUT, add=files,
                         packages=real_programs.PACKAGES, timeout=GUEST_TIMEOUT_SECONDS)
    return {name: hprof_share("module", name) for name in names}


def with_source(source, name):
    support.run("hprof", "record", "--source", source, "-g", "-o", f"{source}-{name}.hprof", "--",
                *repeated(name), cwd=OUT)
    return hprof_share(source, name)


@functools.cache
def entry_offset(path):
    headers = support.run("readelf", "-lW", path, status=None).stdout
    entry = re.search(r"Entry point (\w+)", headers)
    code = re.search(r"LOAD +(\w+) (\w+) .* R E ", headers)
    return int(entry[1], 16) - int(code[2], 16) + int(code[1], 16) if entry and code else None


def with_perf_dwarf(name):
    """perf does not say why a stack ends, so one counts as whole if it ends at an entry point."""
    data = OUT / "perf.data"
    # With a shell in between, perf 6.1 confuses the mappings before and after an exec.
    support.run("perf", "record", "--no-buildid-cache", "-e", "cpu-clock", "--call-graph", "dwarf",
                "-o", data, "--", *real_programs.COMMANDS[name], cwd=OUT)
    script = support.run("perf", "script", "-i", data, "-F", "ip,dso", "--no-inline",
                         "--max-stack", 2048).stdout
    data.unlink()
    whole = stacks = 0
    for sample in script.strip().split("\n\n"):
        frames = re.findall(r"(\w+) \((.*)\)", sample)
        if user := [(int(ip, 16), image) for ip, image in frames if "kernel" not in image]:
            offset, image = user[-1]
            stacks += 1
            entry = entry_offset(image)
            whole += entry is not None and 0 <= offset - entry < ENTRY_SIZE
    return Share(whole, stacks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM",
                        help=f"of {', '.join(real_programs.COMMANDS)}")
    parser.add_argument("--kernel", choices=support.KERNELS, default="6.12")
    parser.add_argument("--only", choices=SOURCES, action="append", help="may be repeated")
    options = parser.parse_args()
    if unknown := set(options.names) - set(real_programs.COMMANDS):
        parser.error(f"no program {unknown.pop()}: choose from {', '.join(real_programs.COMMANDS)}")
    names = options.names or list(real_programs.COMMANDS)

    OUT.mkdir(parents=True, exist_ok=True)
    files = real_programs.prepare(OUT)
    shares = {}
    for source in options.only or SOURCES:
        print(f"Measuring {source}...", flush=True)
        if source == "module":
            shares[source] = with_module(names, files, options.kernel)
        elif source == "perf-dwarf":
            shares[source] = {name: with_perf_dwarf(name) for name in names}
        else:
            shares[source] = {name: with_source(source, name) for name in names}

    print(f"\n{'':12}", *(f"{source:>20}" for source in shares))
    for name in names:
        print(f"{name:12}", *(f"{shares[source][name]!s:>20}" for source in shares))
    print("\nThe module ran in an emulated x86-64 guest, and the others on this machine.")
    if any(share.whole < TARGET * share.stacks for share in shares.get("module", {}).values()):
        sys.exit(f"The module missed its target of {TARGET:.1%}.")


if __name__ == "__main__":
    main()
