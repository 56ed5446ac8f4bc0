# SPDX-License-Identifier: GPL-2.0-only
"""Every kind of stack in stack_kinds.py, walked by the module: one recording for each machine."""

import functools
import shlex

import pytest

import stack_kinds
import support

# Guest time counts instructions, so the load on the host cannot decide when a table arrives.
ICOUNT_SHIFT = 3
TABLE_DELAY_MS = 300
CPU_MODELS = {"arm64": "max,pauth-impdef=on,sve=off"}

# The other kinds differ in their files, which the kernel's version has no bearing on.
ON_EVERY_KERNEL = {"static", "vdso", "alternate-stack", "megabyte-frames", "32-bit-signals",
                   "pauth-prologues", "same-address", "replaced", "overwritten", "wild-stack",
                   "jit-container", "threads", "short-lived"}


def kinds_for(machine):
    return [kind for kind in stack_kinds.for_machine(machine.arch, "module")
            if machine.kernel == support.KERNELS[-1] or kind.name in ON_EVERY_KERNEL]


CASES = [pytest.param(machine, kind, id=f"{machine}-{kind}") for machine in support.MACHINES
         for kind in kinds_for(machine)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build(arch):
        root = tmp_path_factory.mktemp(arch) / "lab" / "kinds"  # as in the guest
        return root, stack_kinds.build(stack_kinds.for_machine(arch, "module"), root, arch)

    return build


@pytest.fixture(scope="module")
def recorded(built, guest):
    @functools.cache
    def record(machine):
        root, unbuilt = built(machine.arch)
        (root / "run").write_text("".join(
            f"cd /lab/kinds/{kind}; sh -c {shlex.quote(kind.command)}; echo $? > /lab/out/{kind}\n"
            for kind in kinds_for(machine) if kind.name not in unbuilt))
        script = f"""
            insmod hprof.ko
            export STACKS_DELAY_MS={TABLE_DELAY_MS}
            hprof record --source module -g -F 2000 -o out/kinds.hprof -- sh kinds/run
        """
        run = guest(machine, script, add=[root], icount=ICOUNT_SHIFT,
                    native=machine.arch == "arm64", **{"cpu-model": CPU_MODELS.get(machine.arch)})
        return run.out, support.folded(run.out / "kinds.hprof", "--sysroot", root.parents[1])

    return record


@pytest.mark.parametrize("where, kind", CASES)
def test_stack(where, kind, built, recorded):
    if reason := built(where.arch)[1].get(kind.name):
        pytest.skip(reason)
    out, stacks = recorded(where)
    assert (out / kind.name).read_text() == "0\n"
    kind.check(stacks)
