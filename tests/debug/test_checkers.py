# SPDX-License-Identifier: GPL-2.0-only
"""Each checker of the debug kernel must fail a guest that deserves it."""

import re

import pytest

LAB_FAILURE = 125


@pytest.mark.parametrize("fault, complaint", [
    ("lose_memory", r"(?s)kmemleak found a leak:.*\(size 1024\)"),
    ("use_after_free", "BUG: KASAN: slab-use-after-free"),
    ("invert_locks", "possible circular locking dependency"),
])
def test_a_fault_is_found(machine, guest, fault, complaint):
    run = guest(machine, f"insmod misbehave.ko {fault}=1", modules=["misbehave"],
                status=LAB_FAILURE, **{"no-tools": True, "no-module": True})
    assert re.search(complaint, run.stderr), run.stderr
