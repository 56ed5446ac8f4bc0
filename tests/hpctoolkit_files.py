# SPDX-License-Identifier: GPL-2.0-only
"""A small HPCToolkit database. `growth` makes its structures longer, as a later version may."""

import collections
import struct

FUNCTION, LOOP, LINE, INSTRUCTION = range(4)
ENCLOSED, CALLED, INLINED = range(3)
UNKNOWN_ENTRY, MAIN_THREAD = range(2)
METRICS = ("CPUTIME (sec)", "never used", "cycles")
CYCLES_A_SECOND = 1000
START_NS = 1_700_000_000 * 10**9

# `own` has seconds for each profile. As hpcprof does, the tree leaves out the instructions that
# have them, unless they are named here.
Context = collections.namedtuple("Context", "id relation kind name line children own",
                                 defaults=((), (0, 0, 0)))
ENTRIES = {
    (1, MAIN_THREAD): [Context(2, CALLED, FUNCTION, "main", 0, [
        Context(3, ENCLOSED, LINE, "", 5, own=(0.25, 0, 0.5)),
        Context(4, ENCLOSED, LOOP, "", 10, [Context(5, ENCLOSED, LINE, "", 11, [
            Context(6, INLINED, FUNCTION, "step", 0, [
                Context(7, ENCLOSED, LINE, "", 30, [
                    Context(8, CALLED, FUNCTION, "sin [app]", 0, [
                        Context(9, ENCLOSED, INSTRUCTION, "", 0, own=(1, 2, 0))])],
                    own=(0, 4, 8))])])])])],
    (20, UNKNOWN_ENTRY): [Context(21, CALLED, FUNCTION, "lost", 0, own=(0, 0, 16))],
}
RANKS_AND_THREADS = [(0, 0), (0, 1), (1, 0)]
TRACES = {1: [(0, 0), (10, 3), (20, 9)], 3: [(5, 21), (2_000_000_000, 7)]}


class File:
    def __init__(self, tag, footer, sections):
        self.bytes = bytearray(b"HPCTOOLKIT" + tag + b"\4\0" + bytes(16 * sections))
        self.footer = footer

    def put(self, data):
        self.bytes += bytes(-len(self.bytes) % 8) + data
        return len(self.bytes) - len(data)

    def string(self, text):
        return self.put(text.encode() + b"\0")

    def section(self, number, data):
        struct.pack_into("<QQ", self.bytes, 16 + 16 * number, len(data), self.put(data))

    def whole(self):
        return bytes(self.bytes + self.footer)


def meta(growth, scope_kinds):
    file = File(b"meta", b"_meta.db", 8)
    file.section(0, struct.pack("<QQ", file.string("app"), 0))
    kinds = [file.string(name) for name in ("SUMMARY", "NODE", "RANK", "THREAD")]
    file.section(1, struct.pack("<QB", file.put(struct.pack("<4Q", *kinds)), 4))

    scopes = [file.put(struct.pack("<QB7x", 0, kind)) for kind in scope_kinds]
    metrics = b""
    for number, name in enumerate(METRICS):
        instances = b"".join(struct.pack(f"<QH{6 + growth}x", scope, 2 * number + which)
                             for which, scope in enumerate(scopes))
        metrics += struct.pack(f"<QQQH{6 + growth}x", file.string(name), file.put(instances), 0, 2)
    file.section(2, struct.pack("<QIBB", file.put(metrics), len(METRICS), 32 + growth, 16 + growth))

    module, source = (file.put(struct.pack("<QQ", 0, file.string(path)))
                      for path in ("/bin/app", "src/home/app.c"))

    def children(contexts):
        array = b"".join(map(encode, contexts))
        return struct.pack("<QQ", len(array), file.put(array) if array else 0)

    def encode(context):
        flags, words = (4, [module, 0x1234]) if context.kind == INSTRUCTION else (
            2, [source, context.line])
        if context.kind == FUNCTION:
            function = struct.pack("<5Q", file.string(context.name), module, 0, source, 1)
            flags, words = 1, [file.put(function)]
        words += [0] * (growth // 8)
        return children(context.children) + struct.pack(
            f"<I4B8x{len(words)}Q", context.id, flags, context.relation, context.kind, len(words),
            *words)

    entries = b"".join(children(contexts) + struct.pack(f"<IH{10 + growth}x", *entry)
                       for entry, contexts in ENTRIES.items())
    file.section(3, struct.pack("<QHB", file.put(entries), len(ENTRIES), 32 + growth))
    return file.whole()


def seconds_by_context(profile):
    """Point and inclusive values."""
    values = {}

    def visit(context):
        own = context.own[profile]
        total = own + sum(map(visit, context.children))
        values[context.id] = (own if context.kind == INSTRUCTION else 0, total)
        if context.kind != INSTRUCTION:
            values[100 + context.id] = (own, own)
        return total

    for (number, _), contexts in ENTRIES.items():
        values[number] = (0, sum(map(visit, contexts)))
    values[0] = (0, sum(values[number][1] for number, _ in ENTRIES))
    return {number: pair for number, pair in sorted(values.items()) if any(pair)}


def profiles(growth):
    file = File(b"prof", b"_prof.db", 2)
    infos = struct.pack(f"<40xI{4 + growth}x", 1)
    for profile, (rank, thread) in enumerate(RANKS_AND_THREADS):
        values = index = b""
        for number, (point, inclusive) in seconds_by_context(profile).items():
            index += struct.pack("<IQ", number, len(values) // 10)
            by_id = {0: point, 1: inclusive, 4: point * CYCLES_A_SECOND,
                     5: inclusive * CYCLES_A_SECOND}
            values += b"".join(struct.pack("<Hd", *pair) for pair in by_id.items() if pair[1])
        ids = struct.pack("<H6x", 3) + b"".join(
            struct.pack("<B3xIQ", kind, number, number)
            for kind, number in ((1, 9), (2, rank), (3, thread)))
        infos += struct.pack(f"<5Q{8 + growth}x", len(values) // 10, file.put(values),
                             len(index) // 12, file.put(index), file.put(ids))
    file.section(0, struct.pack("<QIB", file.put(infos), len(RANKS_AND_THREADS) + 1, 48 + growth))
    return file.whole()


def traces(growth):
    file = File(b"trce", b"trace.db", 1)
    headers = b""
    for profile, records in TRACES.items():
        line = b"".join(struct.pack("<QI", START_NS + time, context) for time, context in records)
        start = file.put(line)
        headers += struct.pack(f"<3Q{growth}x", profile, start, start + len(line))
    file.section(0, struct.pack("<QIB3xQQ", file.put(headers), len(TRACES), 24 + growth, START_NS,
                                START_NS + 2_000_000_000))
    return file.whole()


def database(growth=0, scope_kinds=(1, 2)):
    return {"meta.db": meta(growth, scope_kinds), "profile.db": profiles(growth),
            "trace.db": traces(growth)}
