# SPDX-License-Identifier: GPL-2.0-only
"""perf.data files whose every record is known. test_perf_data_real.py has perf's own."""

import collections
import os
import random
import re
import shutil

import pytest

import support
from perf_data_writer import (ARCHITECTURE, BASICS, GUEST, HOST, IN_KERNEL, IN_USER, KERNEL, Event,
                              Field, Writer)

TEXT = 0xffffffff81000000
KERNEL_ID = "ab" * 20


@pytest.fixture
def save(tmp_path):
    def write(contents):
        path = tmp_path / "perf.data"
        path.write_bytes(contents.file() if isinstance(contents, Writer) else contents)
        return path

    return write


def stacks(path, *options):
    return {";".join(stack): weight for stack, weight in support.folded(path, *options).items()}


def said(path, *options, status=0):
    """All that a report prints, on one line."""
    result = support.run("hprof", "report", *options, path, status=status)
    return " ".join((result.stdout + result.stderr).split())


def build_id(path):
    return re.search(r"Build ID: (\w+)", support.run("readelf", "-n", path).stdout)[1]


def symbols(path):
    lines = map(str.split, support.run("nm", "--defined-only", path).stdout.splitlines())
    return {name: int(address, 16) for address, _, name in lines}


def two_events(**options):
    fields = BASICS | Field.ID | Field.CPU | Field.CALLCHAIN | Field.RAW
    writer = Writer(Event(fields, precise=2), Event(fields, config=1), **options)
    writer.name(10, "job")
    writer.map(10, "/a", 0x1000)
    writer.map(10, "/b", 0x2000)
    for time in range(1, 41):
        writer.sample(0x1000 + time, time, period=time, event=time % 2,
                      chain=(IN_USER, 0x1000 + time, 0x2010))
    return writer


@pytest.mark.parametrize("order, attributes_size, long_size",
                         [("<", 64, 4), ("<", 200, 8), (">", 128, 8), (">", 80, 4)])
@pytest.mark.parametrize("layout, packing", [("file", 0), ("pipe", 0), ("file", 81), ("pipe", 83)])
def test_every_layout_gives_the_same(save, order, attributes_size, long_size, layout, packing):
    writer = two_events(order=order, attributes_size=attributes_size, long_size=long_size)
    if packing:
        writer.compress(13, packing)
    path = save(getattr(writer, layout)())
    info = support.info(path)
    assert (info["samples"], info["host"], info["finished"]) == (40, "elsewhere", True)
    assert info["totals"] == {"cycles": 420, "instructions": 400}
    assert [event["precise"] for event in info["events"]] == [2, 0]
    assert stacks(path) == {"job;[b];[a]": 420}


def test_records_are_replayed_in_time_order(save):
    writer, chance, expected = Writer(), random.Random(5), collections.Counter()
    writer.name(10, "job")
    for era in range(20):
        writer.map(10, f"/era{era}", 0x1000, time=1000 * era + 1)
        for time in chance.sample(range(2, 1000), 100):
            writer.sample(0x1000, 1000 * era + time, period=time)
            expected[f"job;[era{era}]"] += time
    chance.shuffle(writer.records)
    assert stacks(save(writer)) == expected
    writer.compress(1000)
    assert stacks(save(writer)) == expected


def test_mappings_follow_forks_execs_and_reused_ids(save):
    writer = Writer()
    writer.name(10, "shell")
    writer.map(10, "/sh", 0x1000)
    writer.map(10, "/data", 0x1000, time=1, misc=1 << 13 | 2)
    writer.fork(11, 10, time=2)
    writer.sample(0x1000, 3, pid=11, period=1)
    writer.name(11, "job", time=4, is_exec=True)
    writer.sample(0x1000, 5, pid=11, period=2)
    writer.map(11, "/job (deleted)", 0x1000, time=6)
    writer.fork(11, 11, time=7, tid=12)
    writer.sample(0x1000, 8, pid=11, tid=12, period=4)
    writer.exit(11, time=9)
    writer.sample(0x1000, 10, pid=11, period=8)
    writer.fork(11, 10, time=11)
    writer.sample(0x1000, 12, pid=11, period=16)
    writer.sample(0x1000, 13, pid=10, period=32, mode=GUEST)
    assert stacks(save(writer)) == {"shell;[sh]": 17, "job;[unknown]": 2, "job;[job]": 12,
                                    "shell;[guest]": 32}


def test_idle_time_is_apart_from_other_namespaces(save):
    writer = Writer()
    writer.sample(TEXT, pid=0, mode=KERNEL, period=3)
    writer.sample(0x1000, pid=0, period=5)
    event, = support.info(save(writer))["events"]
    assert (event["weight"], event["idle"]["weight"]) == (8, 3)


def test_a_group_gives_each_counter_its_increase(save):
    leader = Event(BASICS | Field.ID | Field.READ, read_format=0x1f)
    writer = Writer(leader, Event(leader.fields, config=1), Event(leader.fields, config=2))
    for time, (first, second) in enumerate([(100, 7), (250, 7), (300, 20)], 1):
        writer.sample(0x1000, time, read=(3, 9, 9, first, 1, 0, second, 2, 0, 0, 3, 0))
    events = support.info(save(writer))["events"]
    assert [(event["samples"], event["weight"]) for event in events] == [(3, 300), (2, 20), (0, 0)]


def test_weights_cpus_and_data_addresses(save):
    writer = Writer(Event(BASICS & ~Field.PERIOD | Field.ADDR | Field.CPU, 1, 2, period=7))
    for cpu, address in enumerate((0x5010, 0x5ff0, 0x9000)):
        writer.sample(0x1000, address=address, cpu=cpu)
    path = save(writer)
    assert support.info(path)["totals"] == {"page-faults": 21}
    assert sum(stacks(path, "--cpu", "1-2").values()) == 14
    assert re.search(r"66.67% .*0x0*5000 .*33.33% .*0x0*9000", said(path, "--data", "page"))


def test_kinds_of_core_add_up(save):
    writer = Writer(*(Event(BASICS | Field.ID, config=pmu << 32) for pmu in (4, 7)))
    writer.records.append(writer.record(78, writer.words(2, 1) + writer.padded("big/cycles/")))
    writer.records.append(writer.record(78, writer.words(2, 2) + writer.padded("small/cycles/")))
    writer.sample(0x1000, period=5)
    writer.sample(0x1000, period=2, event=1)
    info = support.info(save(writer.pipe()))
    assert (info["samples"], info["totals"]) == (
        2, {"cycles": 7, "big/cycles/": 5, "small/cycles/": 2})


def losses(path):
    return [tuple(event["ledger"]["lost"][cause] for cause in ("ring_full", "nested", "throttled"))
            for event in support.info(path)["events"]]


def test_losses_are_counted_once_or_unknown(save):
    alone = Writer()
    alone.sample(0x1000)
    alone.add(2, alone.words(1, 30), time=2)
    assert losses(save(alone)) == [(30, 0, 0)]

    writer = two_events()
    writer.add(2, writer.words(1, 30), time=50)
    writer.add(13, writer.words(2), time=51, event=1)
    writer.add(5, writer.words(52, 1, 1), time=52)
    assert losses(save(writer)) == [(None, 0, None), (None, 2, 0)]
    assert "30 records did not fit" in said(save(writer))
    writer.add(13, writer.words(29), time=0, event=1)
    assert losses(save(writer)) == [(0, 0, None), (29, 2, 0)]


def test_what_is_left_out_is_said(save):
    writer = two_events()
    writer.records.insert(5, writer.record(71, writer.words(24, 0, 0, 0, 0)) + b"\xff" * 24)
    writer.records.append(writer.record(9, writer.words(0, 0, 60, 99)))
    writer.records.append(writer.record(200, bytes(16)))
    path = save(writer)
    assert support.info(path)["samples"] == 40
    for note in ("24 bytes of hardware trace", "1 sample of no event", "frame pointers",
                 "the fields of tracepoints"):
        assert note in said(path)


def test_chains_and_records_of_calls(save):
    chained = Event(BASICS | Field.ID | Field.CALLCHAIN)
    writer = Writer(chained, Event(chained.fields | Field.BRANCHES, config=1, branch_type=1 << 11))
    writer.name(10, "job")
    writer.map_kernel(TEXT)
    for index, name in enumerate("abc", 1):
        writer.map(10, f"/{name}", 0x1000 * index)
    # A call that ends its image returns to the next; an interrupted address is its own.
    writer.sample(TEXT, mode=KERNEL, period=1, chain=(IN_KERNEL, TEXT, IN_USER, 0x2000, 0x2000))
    writer.sample(0x1000, period=2, chain=(IN_USER, 0x3000, 0x2008))
    writer.sample(0x1000, period=4, chain=(IN_USER, 0x1000, 0x77777))
    writer.sample(0x1000, event=1, chain=(IN_USER, 0x1000), branches=(0x3000, 0x2000))
    path = save(writer)
    assert stacks(path) == {"job;[a];[b];[kernel]": 1, "job;[b];[a]": 2,
                            "job;[cut];[unknown];[a]": 4}
    assert stacks(path, "-e", "instructions") == {"job;[b];[c];[a]": 1}


def test_a_killed_recorder_leaves_its_samples_and_a_warning(save):
    path = save(two_events().file(killed=True)[:-5])
    info = support.info(path)
    assert (info["samples"], info["finished"]) == (39, False)
    assert info["ledger"]["lost"]["ring_full"] is None
    assert "perf was killed" in said(path)


@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_no_cut_is_silent(save, layout):
    writer = two_events()
    writer.records = writer.records[:5]
    whole = getattr(writer, layout)()
    for size in range(9, len(whole), 48):
        result = support.run("hprof", "info", save(whole[:size]), status=None)
        assert result.returncode in (0, 1)
        assert re.search(r"perf\.data .*at offset \d+", result.stderr), size


def test_damage_is_named_with_its_offset(save):
    for record, cause in [(b"\x09\0\0\0\0\0\x04\0", "type 9 has 4 bytes"),
                          (b"\x09\0\0\0\0\0\xf0\xff", "runs past the end"),
                          (Writer().record(9, bytes(16)), "does not hold its fields"),
                          (Writer().record(81, b"not zstd"), "cannot be unpacked")]:
        writer = Writer()
        writer.records.append(record)
        offset = writer.file().index(record, 256)
        message = said(save(writer), status=1)
        assert f"perf.data is a damaged perf.data file: at offset {offset}," in message
        assert cause in message


@pytest.mark.parametrize("size, count, limit", [(8, 3_000_000, "records for each byte"),
                                                (65528, 30_000, "times its size")])
def test_a_compression_bomb_is_refused(save, size, count, limit):
    writer = Writer()
    writer.records = [writer.record(200, bytes(size - 8)) * (count // 100)]
    writer.compress(60000)
    writer.records *= 100
    assert limit in said(save(writer), status=1)


def test_a_directory_is_read_as_one_file(tmp_path):
    writer = two_events()
    writer.features[24] = writer.words(1)
    samples, writer.records = writer.records[3:], writer.records[:3]
    (tmp_path / "data").write_bytes(writer.file())
    assert "data.0, which cannot be opened" in said(tmp_path / "data", status=1)
    for index in range(3):
        (tmp_path / f"data.{index}").write_bytes(b"".join(samples[index::3]))
    assert stacks(tmp_path) == {"job;[b];[a]": 420}


def test_names_come_only_from_the_build_that_ran(save, program, tmp_path):
    built, binary = program("shares.c"), tmp_path / "shares"
    shutil.copy(built, binary)

    def names(*options, digits=None, host="elsewhere", inodes=(binary.stat().st_ino,)):
        writer = Writer()
        writer.describe(HOST, host)
        if digits:
            writer.build_id(binary, digits)
        for time, inode in enumerate(inodes, 1):
            writer.map(10, binary, 0x10000, 0x10000, time=time, inode=inode)
            writer.sample(0x10000 + symbols(built)["sixty"], time, period=time)
        return {stack[-1]: weight
                for stack, weight in support.folded(save(writer), *options).items()}

    here, named, unnamed = os.uname().nodename, {"sixty": 1}, {"[shares]": 1}
    assert names(digits=build_id(built)) == names(host=here) == named
    assert names(digits="12" * 20, host=here) == names() == names(host=here, inodes=[1]) == unnamed
    assert names(digits=build_id(built), inodes=[1, 2]) == {"[shares]": 1, "sixty": 2}
    os.utime(binary, (2**32, 2**32))
    assert names(host=here) == unnamed

    cached = tmp_path / "archive/.build-id" / build_id(built)[:2] / build_id(built)[2:]
    cached.mkdir(parents=True)
    binary.rename(cached / "elf")
    assert names(digits=build_id(built)) == unnamed
    assert names("--debug-dir", tmp_path / "archive", digits=build_id(built)) == named


@pytest.mark.parametrize("name", ["ten", "clock@plt", "frame_dummy"])
def test_functions_stubs_and_symbols_with_no_size_are_named(save, program, name):
    binary, writer = program("shares.c"), Writer()
    code = support.run("objdump", "-d", binary).stdout
    writer.build_id(binary, build_id(binary))
    writer.map(10, binary, 0x10000, 0x10000)
    for hit in ("sixty", name):
        writer.sample(0x10001 + int(re.search(rf"(\w+) <{hit}>:", code)[1], 16))
    assert {stack[-1] for stack in support.folded(save(writer))} == {"sixty", name}


def test_generated_code_is_named_by_its_perf_map(save, tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-10.map").write_text("5000 20 compiled method\n")
    writer = Writer()
    writer.name(10, "vm")
    writer.map(10, "//anon", 0x5000)
    writer.fork(11, 10, time=1)
    writer.sample(0x5010, 2)
    writer.sample(0x5010, 2, pid=11, period=2)
    writer.add(17, writer.pack("QIHH", TEXT, 0x40, 1, 0) + writer.padded("bpf_prog_1"))
    writer.sample(TEXT + 8, 3, mode=KERNEL, period=4)
    path = save(writer)
    assert stacks(path, "--sysroot", tmp_path) == {"vm;compiled method": 1, "vm;[jit]": 2,
                                                   "vm;bpf_prog_1": 4}
    assert "perf-10.map was on another machine" in said(path)


def kernel_samples(digits, offsets):
    writer = Writer()
    writer.name(10, "job")
    writer.map_kernel(TEXT)
    writer.build_id("[kernel.kallsyms]", digits, KERNEL)
    for offset in offsets:
        writer.sample(TEXT + offset, mode=KERNEL)
    return writer


def test_a_copy_of_kallsyms_from_another_boot_names_the_kernel(save, tmp_path):
    chance, moved = random.Random(7), TEXT + 0x2a00000
    lines = [f"{moved:x} T _text", f"{moved + 0x1000:x} T _stext"]
    for index in range(2000):
        address = moved + 0x1000 + 0x40 * index
        lines += [f"{address:x} t __alias{index}", f"{address:x} T f{index}",
                  f"{address + 8:x} t $x", f"{address + 16:x} d table{index}"]
    lines += [f"{address + 0x40:x} T _etext", f"{address + 0x80:x} t init", ""]
    copy = tmp_path / ".build-id" / KERNEL_ID[:2] / KERNEL_ID[2:] / "kallsyms"
    copy.parent.mkdir(parents=True)
    copy.write_text("\n".join(lines))

    some = [0x1000, *(0x1000 + chance.randrange(0x40 * 1500) for _ in range(300))]
    for offsets in (some, [8, *some, 0x1000 + 0x40 * 1999, 0x1000 + 0x40 * 2002]):
        expected = collections.Counter(
            f"job;f{index}" if 0 <= index < 2000 else "job;[kernel]"
            for index in ((offset - 0x1000) // 0x40 for offset in offsets))
        assert stacks(save(kernel_samples(KERNEL_ID, offsets)), "--debug-dir", tmp_path) == expected
    other = save(kernel_samples("cd" * 20, some))
    assert stacks(other, "--debug-dir", tmp_path) == {"job;[kernel]": len(some)}
    assert "cannot find the kernel that perf sampled" in said(other)


def test_vmlinux_and_modules_are_found_by_build_id(save, tmp_path):
    (tmp_path / "code.s").write_text("""
        .text
_text:  .fill 0x100
_stext:
        .type first, @function
first:  .fill 0x20
        .size first, 0x20
        .type second, @function
second: .fill 0x20
        .size second, 0x20
""")
    for name, flag in (("vmlinux", "-static"), ("snd-pcm.ko", "-r")):
        support.run("gcc", "-nostdlib", flag, "-Wl,--build-id,-e0", "code.s", "-o", name,
                    cwd=tmp_path)
    writer = kernel_samples(build_id(tmp_path / "vmlinux"), [0x120])
    writer.map(-1, "/lib/modules/1/snd-pcm.ko.xz", TEXT + 2**30, misc=KERNEL)
    writer.build_id("/lib/modules/1/snd-pcm.ko.xz", build_id(tmp_path / "snd-pcm.ko"), KERNEL)
    writer.sample(TEXT + 2**30 + 0x11f, mode=KERNEL, period=2)
    path = save(writer)
    assert stacks(path) == {"job;[kernel]": 1, "job;[snd_pcm]": 2}
    assert stacks(path, "--debug-dir", tmp_path) == {"job;second": 1, "job;first": 2}


def test_an_arm64_stack_is_unwound_on_any_machine(save, tmp_path):
    (tmp_path / "code.s").write_text("""
        .macro function name, rules:vararg
        .type \\name, %function
\\name:  .cfi_startproc
        .irp rule, \\rules
        \\rule
        .endr
        nop; nop
        .cfi_endproc
        .size \\name, 8
        .endm
        function leaf, ""
        function middle, ".cfi_def_cfa_offset 32", ".cfi_offset 30, -8"
        function _start, ".cfi_undefined 30"
""")
    binary = tmp_path / "arm"
    support.run("aarch64-linux-gnu-gcc", "-nostdlib", "-shared", "-Wl,--build-id", "code.s", "-o",
                binary, cwd=tmp_path)
    at = {name: 0x100000 + address for name, address in symbols(binary).items()}
    writer = Writer(Event(BASICS | Field.REGISTERS | Field.STACK, registers=2**33 - 1))
    writer.describe(ARCHITECTURE, "aarch64")
    writer.build_id(binary, build_id(binary))
    writer.name(10, "job")
    writer.map(10, binary, 0x100000)
    registers = [0] * 30 + [at["middle"] + 4, 0x7000, at["leaf"]]
    signed = 0x5a << 48 | at["_start"] + 4
    writer.sample(at["leaf"], registers=registers, stack=writer.words(0, 0, 0, signed))
    writer.sample(at["leaf"], registers=registers, stack=writer.words(0), period=2)
    assert stacks(save(writer)) == {"job;_start;middle;leaf": 1, "job;[cut];middle;leaf": 2}

    writer.describe(ARCHITECTURE, "riscv64")
    assert stacks(save(writer)) == {"job;[cut];leaf": 3}
    assert "unwinds only those of x86 and arm64" in said(save(writer))
