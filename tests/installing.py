# SPDX-License-Identifier: GPL-2.0-only
"""Running make on the tree under test."""

import re

import support

VERSION = re.search(r"HPROF_VERSION := (.*)", (support.ROOT / "Makefile").read_text())[1]


def make(*words, **options):
    # Dependency files name their targets as make was given them.
    build = support.BUILD
    build = build.relative_to(support.ROOT) if build.is_relative_to(support.ROOT) else build
    return support.run("make", f"BUILD={build}", "LDCONFIG=true", *words, cwd=support.ROOT,
                       **options)
