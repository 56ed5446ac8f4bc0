# SPDX-License-Identifier: GPL-2.0-only
"""perfmon2's three faults, each put into a copy of the module, must fail a check of the soak.

It is the check that test_soak.py makes of two counters, and the copy passes it without a fault.
"""

import dataclasses
import pathlib
import shutil

import pytest

import support
from soak import rates, trial

MACHINE = support.Machine("arm64", "6.12")
SHIFT = 1
DRIVER = "kmod/pmu/arm64.c"

# Text of the driver, and what takes its place.
FAULTS = {
    "no-rearm-in-unmonitored-task": (
        "\tu64 events = slot->beyond;\n",
        "\tu64 events = slot->beyond;\n"
        "\tif (!hprof_samples(slot->counter->cpu->session, current)) return;\n"),
    "one-event-for-one-interrupt": (
        "pending &= pending - 1;",
        "pending = 0;"),
    "unhandled-status-cleared": (
        "\t\t} while (pending);\n",
        "\t\t} while (pending);\n"
        "\t\twrite_sysreg(pmu->active, pmovsclr_el0);\n"),
}
SOUND = "sound"


def driver_with(fault):
    source = (support.ROOT / DRIVER).read_text()
    if fault == SOUND:
        return source
    old, new = FAULTS[fault]
    assert source.count(old) == 1, f"{fault} no longer applies to {DRIVER}: rewrite it"
    return source.replace(old, new)


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    tree = tmp_path_factory.mktemp("faults")
    for folder in ("kmod", "include", "scripts/make"):
        shutil.copytree(support.ROOT / folder, tree / folder)
    for file in ("Kbuild", "Makefile"):
        shutil.copy(support.ROOT / file, tree)
    kdir = support.run(support.VM, "--arch", MACHINE.arch, "--kernel", MACHINE.kernel,
                       "--print", "kdir").stdout.strip()

    def build(fault):
        (tree / DRIVER).write_text(driver_with(fault))
        support.run("make", "-C", tree, "module", f"ARCH={MACHINE.arch}",
                    f"KDIR={pathlib.Path(kdir).resolve()}", f"MODULE_DIR={tree}/built",
                    timeout=None)
        return shutil.copy(tree / "built/hprof.ko", tree / f"{fault}.ko")

    return [build(fault) for fault in (SOUND, *FAULTS)]


@pytest.fixture(scope="module")
def result_of(guest, program, modules):
    plans = {module.stem: dataclasses.replace(rates.TWO_COUNTERS, name=module.stem,
                                              module=module.name) for module in modules}
    script = "".join(plan.begin() + "finish\n" for plan in plans.values())
    out = trial.boot(guest, program, MACHINE, script, add=modules, native=True, icount=SHIFT,
                     **{"no-module": True})
    return lambda fault: trial.Trial(plans[fault], out, program, SHIFT)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_fault_still_applies(fault):
    assert driver_with(fault) != driver_with(SOUND)


@pytest.mark.slow
def test_the_sound_module_passes(result_of):
    result_of(SOUND).check_undisturbed()


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_the_fault_is_caught(result_of, fault):
    """As in perfmon2, sampling dies in silence: the recorder succeeds, and reports no loss."""
    result = result_of(fault)
    assert result.status == 0 and not result.losses, result.said
    with pytest.raises(AssertionError, match=r"thread \d+ ran for .* samples of"):
        result.check_undisturbed()
