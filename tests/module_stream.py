# SPDX-License-Identifier: GPL-2.0-only
"""Asks programs/module_driver.c for a session, and reads what it wrote."""

import collections
import json
import struct
import types

EXCLUDE_USER, EXCLUDE_KERNEL, FREQUENCY, ADDRESS, PRECISE = 1, 2, 4, 8, 16
STACKS, NO_JITTER, FROM_EXEC, COUNT, CGROUP, PAUSED = 1, 2, 4, 8, 16, 32
IDLE, PREEMPTED, HAS_ADDRESS = 2, 4, 8
PAUSE, RESUME = 10, 11
UNKNOWN = 2**64 - 1
CAUSES = ("ring_full", "throttled", "table_full", "nested", "stopped")

EVENTS = {"cycles": (0, 0), "instructions": (0, 1), "cpu-clock": (1, 0), "task-clock": (1, 1),
          "page-faults": (1, 2), "context-switches": (1, 3), "sw-incr": (4, 0),
          "off-cpu": (0xffffffff, 0)}

# By type: its name, and the fields after the header. A sample has its first frame.
LAYOUTS = {
    1: ("sample", "IIQIHBBHHHxxQ",
        "pid tid weight coalesced cpu event stop kernel_frames user_frames kept_frames address"),
    2: ("watermark", "", ""),
    3: ("map", "IIQQ", "pid tid start end"),
    4: ("fork", "IIII", "pid tid parent_pid parent_tid"),
    5: ("exec", "II16s", "pid tid name"),
    6: ("name", "II16s", "pid tid name"),
    7: ("exit", "II", "pid tid"),
    8: ("gap", "II", "pid tid"),
    9: ("wakeup", "IIQ", "pid tid switches"),
    10: ("switch_in", "IIQ", "pid tid switches"),
    11: ("kernel_code", "", ""),
    12: ("thread", f"III4xQ{len(CAUSES)}Q{8 * (16 - len(CAUSES))}xQ",
         f"pid tid event count {' '.join(CAUSES)} lost_weight"),
}


def event(name, *, period=0, hz=0, flags=0):
    """The driver's option for an event."""
    kind, config = EVENTS[name]
    return f"-e {kind},{config},{flags | (FREQUENCY if hz else 0)},{hz or period}"


def parse(data):
    at = 0
    while at < len(data):
        size, kind, flags, time = struct.unpack_from("<IHHQ", data, at)
        assert size >= 16 and size % 8 == 0 and at + size <= len(data)
        name, layout, fields = LAYOUTS[kind]
        body = data[at + 16:at + size].ljust(struct.calcsize(layout), b"\0")
        values = (value.rstrip(b"\0").decode() if isinstance(value, bytes) else value
                  for value in struct.unpack_from("<" + layout, body))
        last, = struct.unpack_from("<Q", data, at + size - 8)
        yield types.SimpleNamespace(kind=name, flags=flags, time=time, last_word=last,
                                    **dict(zip(fields.split(), values)))
        at += size


class Session:
    """The keys of PREFIX.json are its attributes."""

    def __init__(self, directory, prefix):
        vars(self).update(json.loads((directory / f"{prefix}.json").read_text()))
        self.streams = [list(parse(path.read_bytes()))
                        for path in sorted(directory.glob(f"{prefix}.[0-9]"))]
        self.records = sorted((record for stream in self.streams for record in stream),
                              key=lambda record: record.time)
        rest = directory / f"{prefix}.threads"
        self.left_over = list(parse(rest.read_bytes())) if rest.exists() else []

    def threads(self, index=0):
        """One event's figures for each thread ID."""
        totals = collections.defaultdict(collections.Counter)
        for record in self.of("thread") + self.left_over:
            if record.event == index:
                totals[record.tid].update({key: getattr(record, key)
                                           for key in (*CAUSES, "lost_weight")})
                totals[record.tid]["count"] += record.count % UNKNOWN
        return totals

    def of(self, kind, **wanted):
        return [record for record in self.records if record.kind == kind
                and all(getattr(record, key) == value for key, value in wanted.items())]

    def ledger(self, index=0):
        """One event's totals. Losses are under their causes, and their sum under `lost`."""
        total = collections.Counter()
        for ledger in self.ledgers:
            if ledger["event"] == index:
                total.update({**ledger, "lost": sum(ledger["lost"])})
                total.update(dict(zip(CAUSES, ledger["lost"])))
        return total

    def weight(self, index=0, **wanted):
        return sum(sample.weight for sample in self.of("sample", event=index, **wanted))

    def counted(self, index=0):
        """Every event that the session accounts for."""
        ledger = self.ledger(index)
        return (self.weight(index) + ledger["lost_weight"] + ledger["remainder"]
                + ledger["other_weight"] - ledger["head_start"])

    def check_books(self):
        assert self.errno == 0, self.reason
        assert self.status == 0
        for stream in self.streams:
            times = [record.time for record in stream]
            assert times == sorted(times)
        for ledger in self.ledgers:
            samples = [record for record in self.streams[ledger["cpu"]]
                       if record.kind == "sample" and record.event == ledger["event"]]
            assert all(sample.cpu == ledger["cpu"] for sample in samples)
            assert ledger["stored"] == len(samples)
            assert ledger["coalesced"] == sum(sample.coalesced for sample in samples)
            assert ledger["overflows"] == len(samples) + ledger["coalesced"] + sum(ledger["lost"])
        for index in {ledger["event"] for ledger in self.ledgers}:
            for cause in ("ring_full", "nested"):
                assert self.ledger(index)[cause] == sum(
                    thread[cause] for thread in self.threads(index).values())
