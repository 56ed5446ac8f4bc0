# SPDX-License-Identifier: GPL-2.0-only
"""pprof's format as input, from a writer that shares nothing with hprof's."""

import gzip
import re

import pytest

import support
from conversions import notes, refusal, rows, saved, stacks


def varint(value):
    value %= 2 ** 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


class Writer:
    def __init__(self, *metrics):
        self.strings, self.bytes = [""], b""
        for name, unit in metrics:
            self.add(1, {1: name, 2: unit})

    def field(self, number, value):
        """A text is a string's index, a tuple is packed, a list repeats, a dict is a message."""
        if isinstance(value, str):
            self.strings += [value] * (value not in self.strings)
            value = self.strings.index(value)
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        if isinstance(value, list):
            return b"".join(self.field(number, item) for item in value)
        if isinstance(value, tuple):
            value = b"".join(map(varint, value))
        if isinstance(value, dict):
            value = b"".join(self.field(*item) for item in value.items())
        return varint(number << 3 | 2) + varint(len(value)) + value

    def add(self, number, value):
        self.bytes += self.field(number, value)
        return self

    def done(self):
        return self.bytes + self.field(6, [text.encode() for text in self.strings])


def example():
    writer = Writer(("samples", "count"), ("cpu", "nanoseconds"))
    writer.add(2, {1: (2, 2 ** 40), 2: (3, 3000), 3: [{1: "pid", 3: 7}, {1: "tid", 2: "8"},
                                                      {1: "thread_name", 2: "worker"}]})
    writer.add(2, {1: [2 ** 40], 2: [1, 1000], 3: [{1: "pid", 3: 7}, {1: "tid", 3: 9},
                                                   {1: "request", 2: "GET"}]})
    writer.add(3, {1: 5, 5: "/opt/job", 7: 1})
    writer.add(4, {1: 2 ** 40, 2: 5, 4: {1: 1, 2: 10}})
    writer.add(4, {1: 2, 2: 5, 4: [{1: 3, 2: 30}, {1: 2, 2: 20}]})
    writer.add(5, [{1: 1, 2: "main", 4: "job.cc"}, {1: 2, 3: "_Z5solvei", 4: "job.cc"},
                   {1: 3, 2: "square", 4: "job.h"}])
    return writer.add(13, "by hand").add(99, b"of a later version")


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_stacks_lines_inlined_calls_and_threads(tmp_path, pack):
    path = saved(tmp_path, pack(example().done()))
    assert stacks(path) == {"job;main;solve;square": 3000, "job;main": 1000}
    assert {(row["function"], row["inlined"], row["file"], row["line"], row["samples"])
            for row in rows(path, "function,line", "--inline") if row["weight"]} == {
        ("square", True, "job.h", 30, 3), ("main", False, "job.cc", 10, 1)}
    assert {(row["pid"], row["tid"], row["thread"]) for row in rows(path, "thread")} == {
        (7, 8, "worker"), (7, 9, "job")}
    about = support.info(path)
    assert (about["totals"], about["tags"]) == ({"cpu": 4000, "samples": 4}, {"comment": "by hand"})
    assert about["notes"] == ["samples that differ only in these labels were added up: request"]


def test_the_default_metric_is_the_last_unless_one_is_named(tmp_path):
    assert sum(stacks(saved(tmp_path, example().done())).values()) == 4000
    assert sum(stacks(saved(tmp_path, example().add(14, "samples").done())).values()) == 4


def test_frames_that_pprof_would_hide_get_a_note(tmp_path):
    assert "asks pprof to hide" in notes(saved(tmp_path, example().add(7, "solve").done()))


def test_bare_addresses_are_named_only_from_the_right_build(tmp_path, program):
    binary = program("shares.c", "-Wl,--build-id", "-pie")
    build_id = re.search(r"Build ID: (\w+)", support.run("readelf", "-n", binary).stdout)[1]
    sixty = int(re.search(r"(\w+) t sixty", support.run("nm", binary).stdout)[1], 16)
    for stated, name in ((build_id, "sixty"), ("ab" * 20, "[shares]"), ("", "[shares]")):
        writer = Writer(("cycles", "count")).add(2, {1: 1, 2: 5})
        writer.add(3, {1: 1, 2: 0x7000_1000, 3: 0x7010_0000, 4: 0x1000, 5: str(binary), 6: stated})
        writer.add(4, {1: 1, 2: 1, 3: 0x7000_0000 + sixty})
        assert stacks(saved(tmp_path, writer.done())) == {f"shares;{name}": 5}


@pytest.mark.parametrize("number, record, cause", [
    (2, {1: 2, 2: (1, -5)}, "a sample has a negative cpu"),
    (2, {1: 2, 2: 1}, "a sample has 1 values for 2"),
    (2, {1: 77, 2: (1, 1)}, "Location 77 is used but never defined"),
    (2, {2: (1, 1), 3: {1: 999}}, "string 999 is used"),
    (2, {1: (2,) * 65537, 2: (1, 1)}, "a stack has more than the limit of 65536"),
    (2, b"\x1a\x00" * 600_000, "a Sample is larger than the limit"),
    (2, b"\x0a\x7f", "a Sample is malformed"),
    (4, {1: 2}, "a Location has the ID 2, which is taken"),
    (5, {2: "f"}, "a Function has the ID 0"),
    (9, b"text", "a field is cut short or of the wrong type"),
], ids=lambda value: value[:24] if isinstance(value, str) else "")
def test_a_bad_record_is_named_with_its_offset(tmp_path, number, record, cause):
    writer = example()
    offset = len(writer.bytes)
    path = saved(tmp_path, writer.add(number, record).done())
    assert f"offset {offset}, {cause}" in refusal(path)


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    whole = example().done()
    for size in range(6, len(whole), 7):
        assert "damaged pprof" in refusal(saved(tmp_path, whole[:size]))


def test_too_many_metrics(tmp_path):
    writer = Writer(*((f"m{n}", "count") for n in range(257)))
    assert "257 metrics" in refusal(saved(tmp_path, writer.done()))
