# SPDX-License-Identifier: GPL-2.0-only
"""Every kind of stack in stack_kinds.py, through the sources that need no module."""

import pytest

import stack_kinds
import support
from readers import run_without_loss

CASES = [pytest.param(kind, source, id=f"{kind}-{source}")
         for source in ("perf", "signal")
         for kind in stack_kinds.for_machine(stack_kinds.HOST_ARCH, source)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("kinds")
    unbuilt = {}

    def build(kind):
        if not (root / kind.name).exists():
            unbuilt.update(stack_kinds.build([kind], root, stack_kinds.HOST_ARCH))
        if kind.name in unbuilt:
            pytest.skip(unbuilt[kind.name])
        return root / kind.name

    return build


@pytest.mark.parametrize("kind, source", CASES)
def test_stack(kind, source, built, tmp_path, request):
    if source == "perf":
        request.getfixturevalue("perf_events")
    folder, recording = built(kind), tmp_path / "run.hprof"
    result = run_without_loss("hprof", "record", "--source", source, "-g", "-F", "2000", "-o",
                              recording, "--", "sh", "-c", kind.command, cwd=folder, status=None)
    stack_kinds.clean_up(folder)
    if result.returncode == stack_kinds.EXIT_SKIPPED:
        pytest.skip(result.stderr)
    assert result.returncode == 0, result.stderr
    kind.check(support.folded(recording))
