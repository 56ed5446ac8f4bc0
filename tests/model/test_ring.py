# SPDX-License-Identifier: GPL-2.0-only
"""spin searches every interleaving of ring.pml, and must find each fault that is put in."""

import pathlib
import re

import pytest

import support

MODEL = pathlib.Path(__file__).with_name("ring.pml")

# Each fault, and the assertion that it violates.
FAULTS = {
    "COMMIT": r"\.number==",
    "RECYCLE": r"\.number==",
    "NESTING": r"writers==1",
    "LEAVE": r"offered==",
    "WRITER_PROMISE": r"\.time>=seen_ns",
    "READER_PROMISE": r"\.time>=seen_ns",
    "SNAPSHOT": r"watermark_ns>=seen_ns",
}


def search(directory, *macros):
    support.run("spin", *macros, "-a", MODEL, cwd=directory)
    # Partial-order reduction is unsound with a `provided` clause.
    support.run("gcc", "-w", "-DSAFETY", "-DNOREDUCE", "pan.c", "-o", "pan", cwd=directory)
    return support.run("./pan", "-w22", cwd=directory).stdout


def test_the_protocol_holds(tmp_path):
    said = search(tmp_path)
    assert "errors: 0" in said, said
    assert not re.search("Search not completed|search depth too small", said), said
    # Only the NMIs never end. Any other step that is not reached was not checked.
    assert re.findall(r'state \d+, "(.*)"', said) == ["-end-"], said


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_order_is_found(tmp_path, fault):
    said = search(tmp_path, f"-DBREAK_{fault}")
    assert re.search(f"assertion violated .*{FAULTS[fault]}", said), said
