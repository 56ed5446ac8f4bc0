# SPDX-License-Identifier: GPL-2.0-only
"""Mappings, pinned files, the scan, tables and the walk, through the module's ABI alone.

The checks are the functions of tests/programs/maps.
"""

import re

import pytest

import support

PROGRAMS = ("mappings", "walks")
CHECKS = [name for source in PROGRAMS for name in re.findall(
    r"\bCHECK\((\w+)\)", (support.PROGRAMS / "maps" / f"{source}.c").read_text())]


@pytest.fixture(scope="module")
def verdicts(machine, guest, program):
    word_size = ["-m32"] if machine.arch == "x86_64" else []
    added = [program(f"maps/{source}.c", arch=machine.arch) for source in PROGRAMS]
    added.append(program("maps/other.c", "-static", *word_size, arch=machine.arch))
    run = guest(machine, "insmod hprof.ko backend=timer; ./mappings; ./walks", add=added,
                **{"no-tools": True, "stock-module": "overlay"})
    return dict(line.split(": ", 1) for line in run.stdout.splitlines())


@pytest.mark.parametrize("check", CHECKS)
def test_maps(verdicts, check):
    assert verdicts[check] == "ok"
