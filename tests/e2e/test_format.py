# SPDX-License-Identifier: GPL-2.0-only
"""docs/format.md is enough to read what hprof writes. test_regions.py does the same for regions."""

import collections
import struct

import support
from readers import as_json
from second_reader import MASK, Recording

FIXTURE = support.ROOT / "tests" / "fixtures" / "recording-v1.hprof"


def mix(value, *more):
    """The digest of tests/unit/recording_script.h. Bytes are followed by their number."""
    for part in more:
        if isinstance(part, bytes):
            value = mix(value, *part, len(part))
        else:
            value = ((value ^ part) * 0x9e3779b97f4a7c15 + 1) & MASK
            value ^= value >> 29
    return value


def line_of(sample):
    pid, tid, idle, *names = sample.thread
    stack = mix(0, *(mix(0, *frame) for frame in sample.frames))
    return struct.pack("<9Q", *sample._replace(
        time=sample.time // 1000, thread=mix(pid, idle, tid, *names), frames=stack))


def test_the_specification_gives_the_samples_that_were_written():
    recording = Recording(FIXTURE)
    assert recording.finished
    assert recording.labels[3:] == [b"aarch64", b"hprofd 1", b"module", b"native"]
    assert mix(0, b"".join(map(line_of, recording.samples))) == 0x6b773ab45810e1c8


def test_the_specification_gives_the_data_addresses(program, tmp_path):
    path = tmp_path / "run.data"
    support.run("hprof", "record", "--source", "perf", "-e", "page-faults:u", "-c", "1", "--data",
                "-o", path, "--", program("data_pages.c", "-pthread"))
    rows = as_json("hprof", "report", "--data", "address", path)["events"][0]["data"]
    assert len(rows) > 800
    assert collections.Counter(Recording(path).addresses) == {
        int(row["address"], 16): row["samples"] for row in rows}
