# SPDX-License-Identifier: GPL-2.0-only
"""The guides that need no guest, command by command: see guides.py."""

import functools

import pytest

import guides
import mpi_jobs
import pages

STEPS = [step for guide in guides.GUIDES if not guides.needs_guest(guide)
         for step in guides.steps_of(guide)]

# Git as a user has set it up, without this user's hooks or signing key.
GIT = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1",
       **{f"GIT_{who}_NAME": "CI" for who in ("AUTHOR", "COMMITTER")},
       **{f"GIT_{who}_EMAIL": "ci@example.org" for who in ("AUTHOR", "COMMITTER")}}


@pytest.fixture(scope="module")
def results_of(tmp_path_factory):
    @functools.cache
    def follow(page):
        steps = [step for step in STEPS if step.page == page]
        if any(step.command.startswith("mpirun") for step in steps):
            mpi_jobs.OPEN_MPI.require()
        results = tmp_path_factory.mktemp("guide")
        guides.run_here(steps, guides.make_folder(results / "examples"), results,
                        {**GIT, **mpi_jobs.ENVIRONMENT, "OMPI_MCA_orte_tmpdir_base": str(results)})
        return results

    return follow


@pytest.mark.parametrize("step", STEPS, ids=str)
def test_a_command_does_what_its_guide_says(results_of, perf_events, step):
    if step.why_never:
        pytest.skip(f"{step.command}: {step.why_never}")
    guides.check(step, results_of(step.page))


@pytest.mark.parametrize("guide", guides.GUIDES, ids=lambda guide: guide.stem)
def test_no_command_hides_in_another_kind_of_block(guide):
    _, blocks = pages.split(guide.read_text())
    for block in blocks:
        assert block.language in ("console", "c", "text"), f"{guide}:{block.line}"
        assert block.language == "console" or not block.lines[0].startswith(("$ ", "hprof"))


@pytest.mark.parametrize("shown, output, is_right", [
    ("73%  a.c:32  x = pow(y);", " 60% a.c:32    x = pow(y);", True),
    ("73%  a.c:32  x = pow(y);", "30%  a.c:32  x = pow(y);", False),
    ("73%  a.c:32  x = pow(y);", "73%  a.c:33  x = pow(y);", False),
    ("97.45%           ├─ advance", "97.00%    0.04%  └─ advance", True),
    ("2.4%  count", "7.0%  count", True),
    ("2.4%  count", "8.0%  count", False),
    ("2,630 samples, 652 ms", "12 samples, 1.05 s", True),
    ("100% of it for rank 1.", "100% of it for rank 2.", False),
    ("Total: -71.7% ±5.2%", "Total: -20.0% ±50.1%", True),
    ("Total: -71.7% ±5.2%", "Total: +71.7% ±5.2%", False),
    ("wrote a.data ...", "first\nwrote a.data (9 KiB)", True),
    ("wrote a.data", "wrote a.data (9 KiB)", False),
    ("orbits (x86_64)", "orbits (x86_32)", False),
    ("anything", "", False),
])
def test_output_is_compared_loosely_but_not_blindly(shown, output, is_right):
    assert guides.is_printed(shown, output) == is_right
