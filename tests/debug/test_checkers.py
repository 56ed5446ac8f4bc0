# SPDX-License-Identifier: GPL-2.0-only
"""Each checker of the debug kernel must fail a guest that deserves it."""

import re
import sys

import support

sys.path.insert(0, str(support.ROOT / "scripts"))
from lab.qemu import KERNEL_TROUBLE  # noqa: E402

LAB_FAILURE = 125
BARE = {"no-tools": True, "no-module": True, "icount": 0}


def test_a_leak_is_found(machine, guest):
    run = guest(machine, "insmod misbehave.ko lose_memory=1", modules=["misbehave"],
                status=LAB_FAILURE, **BARE)
    assert re.search(r"(?s)kmemleak found a leak:.*\(size 1024\)", run.stderr), run.stderr


def test_a_lock_inversion_and_a_use_after_free_are_found(machine, guest):
    """In that order, since KASAN's report switches lockdep off."""
    script = """
        for fault in invert_locks use_after_free; do
            insmod misbehave.ko $fault=1
            rmmod misbehave
        done
        dmesg
    """
    run = guest(machine, script, modules=["misbehave"], status=LAB_FAILURE, **BARE)
    assert "the kernel complained: WARNING: possible circular locking dependency" in run.stderr
    assert any("KASAN: slab-use-after-free" in line and KERNEL_TROUBLE.search(line)
               for line in run.stdout.splitlines())
