# SPDX-License-Identifier: GPL-2.0-only
"""perfmon2's three faults, each put into a copy of the module, must fail a check of the soak.

It is the check that test_soak.py makes of two counters, and the copy passes it without a fault.
"""

import collections
import dataclasses
import pathlib
import shutil

import pytest

import support
from soak import rates, trial

MACHINE = support.Machine("arm64", "6.12")
DRIVER, SWITCH = "kmod/pmu/arm64.c", "kmod/switch.c"

# Each edit is a file, some of its text, and what takes the place of that.
Fault = collections.namedtuple("Fault", "target edits")
FAULTS = {
    "no-rearm-in-unmonitored-task": Fault("cgroup", [
        (DRIVER, "u64 events = slot->beyond;",
         "u64 events = slot->beyond;\n"
         "if (!hprof_samples(slot->counter->cpu->session, current)) return;"),
        (SWITCH, "if (unlikely(left <= 0))",
         "if (left <= 0 && hprof_samples(counter->cpu->session, current))")]),
    "one-event-for-one-interrupt": Fault("machine", [
        (DRIVER, "pending &= pending - 1;", "pending = 0;")]),
    "unhandled-status-cleared": Fault("machine", [
        (DRIVER, "} while (pending);",
         "} while (pending);\nwrite_sysreg(pmu->active, pmovsclr_el0);")]),
}
SOUND = "sound"
CASES = [*((SOUND, target) for target in rates.TWO_COUNTERS),
         *((name, fault.target) for name, fault in FAULTS.items())]


def sources_with(name):
    sources = {file: (support.ROOT / file).read_text() for file in (DRIVER, SWITCH)}
    for file, old, new in FAULTS[name].edits if name != SOUND else ():
        assert sources[file].count(old) == 1, f"{name} no longer applies to {file}: rewrite it"
        sources[file] = sources[file].replace(old, new)
    return sources


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    tree = tmp_path_factory.mktemp("faults")
    for folder in ("kmod", "include", "scripts/make"):
        shutil.copytree(support.ROOT / folder, tree / folder)
    for file in ("Kbuild", "Makefile"):
        shutil.copy(support.ROOT / file, tree)
    kdir = support.run(support.VM, "--arch", MACHINE.arch, "--kernel", MACHINE.kernel,
                       "--print", "kdir").stdout.strip()

    def build(name):
        for file, text in sources_with(name).items():
            (tree / file).write_text(text)
        support.run("make", "-C", tree, "module", f"ARCH={MACHINE.arch}",
                    f"KDIR={pathlib.Path(kdir).resolve()}", f"MODULE_DIR={tree}/built",
                    timeout=None)
        return shutil.copy(tree / "built/hprof.ko", tree / f"{name}.ko")

    return [build(name) for name in (SOUND, *FAULTS)]


@pytest.fixture(scope="module")
def result_of(guest, program, modules):
    plans = {(name, target): dataclasses.replace(rates.TWO_COUNTERS[target],
                                                 name=f"{name}-{target}", module=f"{name}.ko")
             for name, target in CASES}
    script = "".join(plan.begin() + "finish\n" for plan in plans.values())
    out = trial.boot(guest, program, MACHINE, script, add=modules, native=True,
                     icount=rates.TWO_COUNTERS_SHIFT, **{"no-module": True})
    return lambda *case: trial.Trial(plans[case], out, program, rates.TWO_COUNTERS_SHIFT)


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_still_applies(name):
    assert sources_with(name) != sources_with(SOUND)


@pytest.mark.slow
@pytest.mark.parametrize("target", rates.TWO_COUNTERS)
def test_the_sound_module_passes(result_of, target):
    result_of(SOUND, target).check_undisturbed()


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_caught(result_of, name):
    """As in perfmon2, it is silent: the recorder succeeds, and reports no loss."""
    result = result_of(name, FAULTS[name].target)
    assert result.status == 0 and not result.losses, result.said
    with pytest.raises(AssertionError, match=r"thread \d+ ran for .* samples of"):
        result.check_undisturbed()
