# SPDX-License-Identifier: GPL-2.0-only
"""The guides that need the module or an arm64 machine, all in one boot: see guides.py."""

import itertools
import shutil

import pytest

import guides
import support

MACHINE = support.Machine("arm64", "6.12")
GUIDES = {guide.stem: guides.steps_of(guide) for guide in guides.GUIDES
          if guides.needs_guest(guide)}

# In place of what cannot run in a guest: installing the module, and logging in as a user.
SET_UP = """
    sudo() { "$@"; }
    mkdir -p /lib/modules/$(uname -r)
    cp hprof.ko /lib/modules/$(uname -r)
    depmod
"""


def stages(steps):
    """Those before the guest's, the guest's, and those after."""
    steps = [step for step in steps if not step.why_never]
    before = list(itertools.takewhile(lambda step: not step.in_guest, steps))
    inside = list(itertools.takewhile(lambda step: step.in_guest, steps[len(before):]))
    after = steps[len(before) + len(inside):]
    assert not any(step.in_guest for step in after), "a guide gets only one turn in the guest"
    return before, inside, after


@pytest.fixture(scope="module")
def results(guest, tmp_path_factory):
    """A guide's folder travels to the guest and back, as if both machines had it mounted."""
    results = tmp_path_factory.mktemp("guides")
    script = SET_UP
    for page, steps in GUIDES.items():
        before, inside, _ = stages(steps)
        guides.run_here(before, guides.make_folder(results / page), results)
        script += f"""(cd {page}; {guides.script(inside, "/lab/out")})
            mv {page} out/
            if [ -e /dev/hprof ]; then rmmod hprof; fi
        """
    out = guest(MACHINE, script, add=[results / page for page in GUIDES], native=True, icount=3).out
    shutil.copytree(out, results, dirs_exist_ok=True)
    for page, steps in GUIDES.items():
        guides.run_here(stages(steps)[2], results / page, results)
    return results


@pytest.mark.parametrize("step", [step for steps in GUIDES.values() for step in steps], ids=str)
def test_a_command_does_what_its_guide_says(results, step):
    if step.why_never:
        pytest.skip(f"{step.command}: {step.why_never}")
    guides.check(step, results)
