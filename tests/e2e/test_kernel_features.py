# SPDX-License-Identifier: GPL-2.0-only
"""The module asks a kernel what it has, and never its version: see docs/kernels.md."""

import re

import pytest

import support

COMPAT = support.ROOT / "kmod" / "compat"
VERSION_TEST = re.compile(
    r"\b(LINUX_VERSION_\w+|KERNEL_VERSION|RHEL_(RELEASE\w*|MAJOR|MINOR)|UTS_\w*RELEASE\w*)\b"
    r"|linux/version\.h|\$[({](VERSION|PATCHLEVEL|SUBLEVEL|KERNELVERSION)[)}]")


def sources():
    found = [path for folder in ("kmod", "include", "tests/guest/modules")
             for path in (support.ROOT / folder).rglob("*") if path.suffix in (".c", ".h", ".mk")]
    return {path: path.read_text() for path in [*found, support.ROOT / "Kbuild"]}


@pytest.mark.parametrize("line", [
    "#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 7, 0)", "#if RHEL_RELEASE_CODE >= 2305",
    "#include <linux/version.h>", "ifeq ($(PATCHLEVEL),12)"])
def test_a_version_test_is_recognised(line):
    assert VERSION_TEST.search(line)


def test_no_source_tests_a_version():
    assert [path for path, text in sources().items() if VERSION_TEST.search(text)] == []


def test_every_feature_is_both_probed_and_used_and_only_in_compat():
    """A misspelt name would quietly choose the older interface."""
    probed = re.findall(r"^\t\$\(call hprof-\w+,(\w+),", (COMPAT / "features.mk").read_text(), re.M)
    uses = [(path.parent, name) for path, text in sources().items() if path.suffix != ".mk"
            for name in re.findall(r"\bHPROF_HAS_(\w+)", text)]
    assert set(uses) == {(COMPAT, name) for name in probed} != set()
