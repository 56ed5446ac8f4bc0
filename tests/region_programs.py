# SPDX-License-Identifier: GPL-2.0-only
"""Building programs with regions, as docs/regions.md says to."""

import support

LINK = (f"-L{support.BUILD}/lib", "-lhprof", f"-Wl,-rpath,{support.BUILD}/lib")

# Every fault is a sample, so a region's samples are known exactly.
FAULTS = ("--source", "perf", "-e", "page-faults:u", "-c", "1", "--fixed-period")


def phases(program):
    return program("regions/phases.c", "-Wall", "-Wextra", "-Werror", *LINK)
