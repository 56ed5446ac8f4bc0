# SPDX-License-Identifier: GPL-2.0-only
"""The files of a traced job that never ran, from programs/imagined_job.c."""

import functools

import support
import symbolizer

STEP = 'step "<&>\\'  # the name of its region


@functools.cache
def writer():
    return symbolizer.command("imagined_job")


def imagine(folder, ranks, steps, samples=10):
    folder.mkdir(parents=True)
    support.run(writer(), folder, ranks, samples, steps)
    return folder
