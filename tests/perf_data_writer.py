# SPDX-License-Identifier: GPL-2.0-only
"""Writes perf.data files that no perf here could: of other machines, ages and misfortunes."""

import dataclasses
import enum
import struct

import support

Field = enum.IntFlag("Field", "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW "
                              "BRANCHES REGISTERS STACK WEIGHT SOURCE IDENTIFIER")
BASICS = Field.IP | Field.TID | Field.TIME | Field.PERIOD
KERNEL, USER, GUEST = 1, 2, 4
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
HOST, RELEASE, ARCHITECTURE, BUILD_IDS = 3, 4, 6, 2


@dataclasses.dataclass
class Event:
    fields: Field = BASICS
    type: int = 0
    config: int = 0
    period: int = 1000
    read_format: int = 0
    branch_type: int = 0
    registers: int = 0
    precise: int = 0


class Writer:
    """Event N, from 0, has the ID N + 1."""

    def __init__(self, *events, order="<", attributes_size=128, long_size=8):
        self.events = events or (Event(),)
        self.order, self.attributes_size, self.long_size = order, attributes_size, long_size
        self.records, self.features = [], {}
        self.describe(HOST, "elsewhere")

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    @staticmethod
    def padded(text):
        return text.encode() + bytes(8 - len(text.encode()) % 8)

    def record(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def describe(self, feature, text):
        self.features[feature] = self.pack("I", len(self.padded(text))) + self.padded(text)

    def build_id(self, path, digits, mode=USER):
        body = self.pack("i24s", -1, bytes.fromhex(digits)) + self.padded(str(path))
        self.features[BUILD_IDS] = self.features.get(BUILD_IDS, b"") + self.record(67, body, mode)

    def _choose(self, event, parts):
        return b"".join(part for field, part in parts if self.events[event].fields & field)

    def add(self, kind, body, time=0, misc=USER, event=0):
        """A record of the kernel's that is no sample."""
        trailer = self._choose(event, [
            (Field.TID, bytes(8)), (Field.TIME, self.words(time)),
            (Field.ID, self.words(event + 1)), (Field.CPU, bytes(8)),
            (Field.IDENTIFIER, self.words(event + 1))])
        self.records.append(self.record(kind, body + trailer, misc))

    def name(self, pid, name, time=0, tid=None, is_exec=False):
        self.add(3, self.pack("II", pid, tid or pid) + self.padded(name), time, is_exec << 13)

    def fork(self, pid, parent, time, tid=None):
        self.add(7, self.pack("IIIIQ", pid, parent, tid or pid, parent, time), time)

    def exit(self, pid, time):
        self.add(4, self.pack("IIIIQ", pid, 1, pid, 1, time), time)

    def map(self, pid, path, start, size=0x1000, offset=0, time=0, inode=0, misc=USER):
        self.add(10, self.pack("iI6Q8x", pid, 0, start, size, offset, 0, inode, 0) +
                 self.padded(str(path)), time, misc)

    def map_kernel(self, start, size=0x100000):
        self.add(1, self.pack("iI3Q", -1, 0, start, size, start) +
                 self.padded("[kernel.kallsyms]_text"), misc=KERNEL)

    def sample(self, ip, time=1, pid=10, tid=None, period=1, event=0, mode=USER, address=0, cpu=0,
               read=(), chain=(), branches=(), registers=(), stack=b""):
        body = self._choose(event, [
            (Field.IDENTIFIER, self.words(event + 1)), (Field.IP, self.words(ip)),
            (Field.TID, self.pack("II", pid, tid or pid)), (Field.TIME, self.words(time)),
            (Field.ADDR, self.words(address)), (Field.ID, self.words(event + 1)),
            (Field.CPU, self.pack("II", cpu, 0)), (Field.PERIOD, self.words(period)),
            (Field.READ, self.words(*read)), (Field.CALLCHAIN, self.words(len(chain), *chain)),
            (Field.RAW, self.pack("I4x", 4)),
            (Field.BRANCHES, self.words(len(branches)) +
             b"".join(self.words(call, 0, 0) for call in branches)),
            (Field.REGISTERS, self.words(2, *registers)),
            (Field.STACK, self.words(len(stack)) + stack + self.words(len(stack)))])
        self.records.append(self.record(9, body, mode))

    def compress(self, piece_size, kind=81):
        """Cuts one zstd stream of all the records into pieces, with a round's end after each."""
        packed = support.run("zstd", "-c", input=b"".join(self.records), text=False).stdout
        self.records = []
        for at in range(0, len(packed), piece_size):
            piece = packed[at:at + piece_size]
            if kind == 83:
                piece = self.words(len(piece)) + piece + bytes(-len(piece) % 8)
            self.records += [self.record(kind, piece), self.record(68, b"")]

    def _attributes(self, event):
        sample_id_all = 1 << (18 if self.order == "<" else 63 - 18)
        flags = sample_id_all | event.precise << (15 if self.order == "<" else 62 - 15)
        known = self.pack("II5Q24xQQ", event.type, self.attributes_size, event.config, event.period,
                          event.fields, event.read_format, flags, event.branch_type,
                          event.registers)
        return known[:self.attributes_size].ljust(self.attributes_size, b"\0")

    def pipe(self):
        head = [self.record(64, self._attributes(event) + self.words(number))
                for number, event in enumerate(self.events, 1)]
        head += [self.record(80, self.words(feature) + body)
                 for feature, body in self.features.items()]
        return self.words(0x32454c4946524550, 16) + b"".join(head + self.records)

    def file(self, killed=False):
        ids = self.words(*range(1, len(self.events) + 1))
        table = b"".join(self._attributes(event) + self.words(104 + 8 * index, 8)
                         for index, event in enumerate(self.events))
        data = b"".join(self.records)
        data_at = 104 + len(ids) + len(table)
        bits = sum(1 << feature for feature in self.features).to_bytes(
            self.long_size, "little" if self.order == "<" else "big").ljust(32, b"\0")
        header = self.words(0x32454c4946524550, 104, self.attributes_size + 16, 104 + len(ids),
                            len(table), data_at, 0 if killed else len(data), 0, 0) + bits
        at, sections, bodies = data_at + len(data) + 16 * len(self.features), b"", b""
        for _, body in sorted(self.features.items()):
            sections += self.words(at + len(bodies), len(body))
            bodies += body
        return header + ids + table + data + (b"" if killed else sections + bodies)
