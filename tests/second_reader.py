# SPDX-License-Identifier: GPL-2.0-only
"""A second reader, which follows docs/format.md and shares no code with hprof's."""

import collections
import ctypes
import io
import struct
import types

MASK = 2**64 - 1
COLUMNS = """padding records image offset code parent_low parent_high frame_low frame_high lane
    changes stack_low stack_high weight_low weight_middle weight_high time page in_page
    trace_code trace_time""".split()

Sample = collections.namedtuple(
    "Sample", "time weight runnable thread frames coalesced cpu event stop")

Event = collections.namedtuple("Event", "time tid kind what iteration call_site is_cut")
Message = collections.namedtuple("Message", "communicator peer tag sent received operation request")
ENTER, LEAVE, GAP, SEND = range(4)

xxh64 = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64)(
    ("XXH64", ctypes.CDLL("libxxhash.so.0")))
unzstd = ctypes.CFUNCTYPE(ctypes.c_size_t, *[ctypes.c_char_p, ctypes.c_size_t] * 2)(
    ("ZSTD_decompress", ctypes.CDLL("libzstd.so.1")))


def checksum(data):
    return xxh64(data, len(data), 0)


class Fields(io.BytesIO):
    def more(self):
        return self.tell() < len(self.getbuffer())

    def u8(self):
        return self.read(1)[0]

    def varint(self):
        byte = self.u8()
        return byte if byte < 128 else byte - 128 + (self.varint() << 7)

    def signed(self):
        value = self.varint()
        return value >> 1 ^ -(value & 1)

    def string(self):
        return bytes(iter(self.u8, 0))

    def sized(self):
        return Fields(self.read(self.varint()))


def split(low, high):
    return low.u8() + 256 * high.varint()


def chunks(path):
    file = Fields(path.read_bytes())
    header = file.read(12)
    assert header == b"\x89HPROF\r\n\1\0\0\0"
    assert file.read(4) == struct.pack("<Q", checksum(header))[:4]
    while file.more():
        header = file.read(56)
        marker, _, flags, size, *_, of_payload, of_header = struct.unpack("<8s2H4I3QI", header)
        assert marker == b"\xf1hpchnk\x9e" and of_header == checksum(header[:52]) % 2**32
        payload = Fields(file.read(size))
        assert of_payload == checksum(payload.getvalue())
        columns = {name: Fields() for name in COLUMNS}
        while payload.more():
            number, size, data = payload.varint(), payload.varint(), payload.sized().getvalue()
            if len(data) != size:
                unpacked = ctypes.create_string_buffer(size)
                assert unzstd(unpacked, size, data, len(data)) == size
                data = unpacked.raw
            if number:
                columns[COLUMNS[number]] = Fields(data)
        yield flags, types.SimpleNamespace(**columns)
        assert not any(column.more() for column in columns.values())


class Recording:
    def __init__(self, path):
        self.samples, self.addresses, self.sample_paths, self.notes = [], [], [], []
        self.sums, self.traffic, self.trace, self.facts = [], [], [], []
        readers = {1: self.read_run, 5: self.read_thread, 6: self.read_frames,
                   7: self.read_stacks, 8: self.read_samples, 11: self.read_note,
                   15: self.read_region, 16: self.read_path, 17: self.read_sum,
                   18: self.read_traffic, 19: self.read_communicator, 20: self.read_rank,
                   21: self.read_clock_offset, 22: self.read_trace}
        self.regions, self.paths = {}, {0: ()}
        for flags, columns in chunks(path):
            if flags & 1:
                self.threads, self.frames, self.stacks = [None], [None], [(0,)]
                self.thread_paths = [None]
                self.previous, self.highest = [0] * 64, 0
                self.recent = collections.defaultdict(lambda: [0] * 4)
            while columns.records.more():
                kind, body = columns.records.varint(), columns.records.sized()
                if kind in readers:
                    readers[kind](body, columns)
                    assert not body.more()
            self.finished = bool(flags & 2)

    def read_run(self, body, _):
        self.labels = [body.string() for _ in range(7)]
        self.cpus, self.flags, self.start, self.wall_start = (body.varint() for _ in range(4))
        events = [body.sized() for _ in range(body.varint())]
        self.events = [(e.string(), e.string(), e.varint(), e.varint(), e.varint()) for e in events]
        self.command = [body.string() for _ in range(body.varint())]
        self.tags = [(body.string(), body.string()) for _ in range(body.varint())]
        if body.more():
            self.only_cpus, self.cgroup = body.string(), body.string()
            self.part, self.page_size, self.line_size = (body.varint() for _ in range(3))

    def read_thread(self, body, _):
        self.threads.append(
            (body.varint(), body.varint(), body.varint() & 1, body.string(), body.string()))
        if body.more():
            body.varint(), body.varint()
        self.thread_paths.append(self.paths[body.varint() if body.more() else 0])

    def read_note(self, body, _):
        self.notes.append(body.string().decode(errors="replace"))

    def read_region(self, body, _):
        number, kind, name, file, line = (body.varint(), body.varint(), body.string().decode(),
                                          body.string().decode(), body.varint())
        self.regions[number] = types.SimpleNamespace(kind=kind, name=name, file=file, line=line)

    def read_path(self, body, _):
        number, parent, region = (body.varint() for _ in range(3))
        self.paths[number] = (*self.paths[parent], self.regions[region].name)

    def read_sum(self, body, _):
        one = types.SimpleNamespace(tid=self.threads[body.varint()][1],
                                    path=self.paths[body.varint()])
        one.visits, one.time, one.sent, one.received, one.laps = (body.varint() for _ in range(5))
        if one.laps:
            one.least, one.most, one.total = (body.varint() for _ in range(3))
            one.squares, = struct.unpack("<d", body.read(8))
            one.by_iteration, one.slowest = body.varint(), body.varint()
        one.counters = {body.string().decode(): body.varint() for _ in range(body.varint())}
        self.sums.append(one)

    def read_traffic(self, body, _):
        self.traffic.append((self.threads[body.varint()][1], *(body.varint() for _ in range(5))))

    def read_communicator(self, body, _):
        identity, name = body.varint(), body.string()
        ranges = [(body.varint(), body.signed(), body.varint()) for _ in range(body.varint())]
        self.facts.append(("communicator", identity, name, [
            first + i * stride for first, stride, count in ranges for i in range(count)]))

    def read_rank(self, body, _):
        self.facts.append(("rank", *[body.varint() for _ in range(4)][1:]))

    def read_clock_offset(self, body, _):
        body.varint()
        self.facts.append(("offset", body.varint(), body.signed(), body.varint()))

    def read_trace(self, body, columns):
        time = thread = iteration = request = 0
        fields = columns.trace_code
        for _ in range(body.varint()):
            code = fields.u8()
            time += columns.trace_time.signed()
            thread = fields.varint() if code & 16 else thread
            if code & 15 <= LEAVE:
                what = self.regions[fields.varint()].name
            elif code & 15 == GAP:
                what = fields.varint()
            else:
                what = [fields.varint(), fields.varint() - 1, fields.signed(), fields.varint(),
                        fields.varint()]
                operation, has_request = divmod(fields.varint(), 2)
                request += fields.signed() if has_request else 0
                what = Message(*what, operation, request * has_request)
            call_site = self.frames[fields.varint()] if code & 64 else None
            iteration += fields.signed() if code & 32 else 0
            self.trace.append(Event(time, self.threads[thread][1], code & 15, what,
                                    iteration if code & 32 else None, call_site, code > 127))

    def read_frames(self, body, columns):
        for _ in range(body.varint()):
            image, guessed = divmod(columns.image.varint(), 2)
            self.previous[image % 64] += columns.offset.signed()
            self.frames.append((image, self.previous[image % 64] & MASK, guessed))

    def read_stacks(self, body, columns):
        for _ in range(body.varint()):
            code = columns.code.u8()
            distance = split(columns.parent_low, columns.parent_high) if code & 8 else 1
            parent = self.stacks[-distance]
            recent, rank = self.recent[parent[-1]], code & 7
            if rank == 5:
                frame = split(columns.frame_low, columns.frame_high)
            else:
                frame = [*recent, self.highest + 1][rank]
            del recent[min(rank, 3)]
            recent.insert(0, frame)
            self.highest = max(self.highest, frame)
            self.stacks.append((*parent, frame))

    def read_samples(self, body, columns):
        count, tick, lane_bits, top = (body.varint() for _ in range(4))
        lanes = collections.defaultdict(
            lambda: types.SimpleNamespace(thread=0, stop=0, weight=0, ticks=0, interval=0, page=0))
        ticks = 0
        for _ in range(count):
            number, changed = divmod(columns.lane.varint(), 2)
            cpu, event = divmod(number, 2**(len(self.events) - 1).bit_length())
            lane = lanes[number % 2**lane_bits]
            flags = columns.changes.varint() if changed else 0
            lane.thread, lane.stop, coalesced, runnable = (
                columns.changes.varint() if flags >> bit & 1 else otherwise
                for bit, otherwise in enumerate((lane.thread, lane.stop, 0, 0)))
            if flags & 16:
                lane.page += columns.page.signed()
                self.addresses.append(lane.page << 12 & MASK | columns.in_page.varint())

            value = split(columns.stack_low, columns.stack_high)
            stack = top + 1 + value if value < 256 else value - 256
            top = max(top, stack)

            weight = ((lane.weight >> 16) + columns.weight_high.signed()) << 16 & MASK
            weight |= columns.weight_middle.u8() << 8 | columns.weight_low.u8()
            if lane.weight:
                ticks = lane.ticks + (lane.interval * weight & MASK) // lane.weight
            ticks = (ticks + columns.time.signed()) & MASK
            lane.interval = (ticks - lane.ticks) & MASK if lane.weight else 0
            lane.ticks, lane.weight = ticks, 0 if self.events[event][4] & 1 else weight

            frames = [self.frames[frame] for frame in self.stacks[stack][1:]]
            self.sample_paths.append(self.thread_paths[lane.thread])
            self.samples.append(Sample(ticks * tick, weight, runnable, self.threads[lane.thread],
                                       frames, coalesced, cpu, event, lane.stop))
