# SPDX-License-Identifier: GPL-2.0-only
"""CUBE4 profiles, read and written."""

import gzip
import math
import re
import struct

import pytest

import cube_files
import support
from cube_files import OWN, STACKS, Metric, members, tar

TOTAL = sum(map(sum, OWN.values()))


@pytest.fixture
def save(tmp_path):
    def write(data):
        (tmp_path / "profile.cubex").write_bytes(data if isinstance(data, bytes) else tar(data))
        return tmp_path / "profile.cubex"

    return write


def stacks(*columns):
    costs = {name: sum(row[column] for column in columns) for name, row in OWN.items()}
    return {("MPI Rank", *STACKS[name].split(";")): cost for name, cost in costs.items() if cost}


def scaled(factor):
    return {name: [value * factor for value in row] for name, row in OWN.items()}


@pytest.mark.parametrize("kind", cube_files.ORDERS)
@pytest.mark.parametrize("layout", [{}, {"endian": ">"}, {"dense": True}, {"compressed": True},
                                    {"endian": ">", "compressed": True}], ids=str)
def test_each_row_goes_to_its_call_path(save, kind, layout):
    assert support.folded(save(members(Metric(kind=kind), **layout))) == stacks(0, 1, 2)


def test_ranks_are_processes_and_locations_are_threads(save):
    path = save(members(Metric(kind="INCLUSIVE")))
    assert support.folded(path, "--pid", "0") == stacks(0, 1)
    assert support.folded(path, "--pid", "1") == stacks(2)
    assert support.folded(path, "--tid", "1") == stacks(1)
    assert support.folded(path, "--comms", "OMP thread 1") == stacks(1)


@pytest.mark.parametrize("endian", "<>")
def test_every_type_that_adds_up(save, endian):
    types = [name for name in (*cube_files.PACKING, "TAU_ATOMIC") if name != "MINDOUBLE"]
    path = save(members(*(Metric(name, "INCLUSIVE", name) for name in types), endian=endian))
    assert support.info(path)["totals"] == dict.fromkeys(types, TOTAL)


def test_large_counts_are_exact_and_fractions_add_up(save):
    path = save(members(Metric("big", "INCLUSIVE", own=scaled(2**55 + 1)),
                        Metric("time", "INCLUSIVE", "DOUBLE", "sec", scaled(0.02e-9)),
                        Metric("energy", dtype="DOUBLE", unit="J", own=scaled(0.001))))
    assert list(support.info(path)["totals"].items()) == [
        ("time", pytest.approx(round(TOTAL * 0.02) * 1e-9, abs=0)), ("big", TOTAL * (2**55 + 1)),
        ("energy", pytest.approx(TOTAL * 0.001))]


def test_what_is_left_out_is_named(save):
    below = Metric("mpi", children=(Metric("late", own=scaled(2)),))
    info = support.info(save(members(
        Metric("all", own=scaled(3), children=(below,)), Metric("least", dtype="MINDOUBLE"),
        Metric("ipc", "POSTDERIVED", own=None), Metric("bytes_put", own=None))))
    assert info["totals"] == {"all": 3 * TOTAL, "mpi": TOTAL, "late": 2 * TOTAL}
    assert [note.split(": ")[-1] for note in info["notes"]] == ["least", "ipc"]
    assert info["runs"][0]["tags"] == {"empty_metrics": "bytes_put"}


def test_callees_that_exceed_their_caller_get_a_note(save):
    info = support.info(save(members(Metric(kind="INCLUSIVE", own={**OWN, "b": [0, -4, 0]}))))
    assert info["totals"] == {"visits": TOTAL}
    assert re.fullmatch(r"visits is negative in 1 of .* adds 4 to its total", *info["notes"])


@pytest.mark.parametrize("dtype", ["INT8", "INT16", "INT32", "INT64"])
def test_a_negative_integer_is_no_huge_one(save, dtype):
    info = support.info(save(members(Metric(dtype=dtype, own={**OWN, "b": [-128, 127, 0]}))))
    assert info["totals"] == {"visits": TOTAL + 127} and "adds 128 " in info["notes"][0]


def test_the_oddities_of_cubes_own_files(save):
    files = members()
    files = {"remapping.spec": bytes(range(256)) * 2, **files,
             "anchor.xml": gzip.compress(files["anchor.xml"])}
    assert support.folded(save(tar(files, wrong_checksums=True))) == stacks(0, 1, 2)


def test_a_profile_that_tar_packed_again(tmp_path):
    (tmp_path / "parts").mkdir()
    for name, data in members().items():
        (tmp_path / "parts" / name).write_bytes(data)
    support.run("tar", "--format=pax", "-czf", tmp_path / "again", "-C", tmp_path / "parts", ".")
    assert support.folded(tmp_path / "again") == stacks(0, 1, 2)


def edited(name, old, new, **layout):
    files = members(**layout)
    assert old in files[name]
    return {**files, name: files[name].replace(old, new, 1)}


def without(name):
    return {key: value for key, value in members().items() if key != name}


LAUGHS = b'<!DOCTYPE cube [<!ENTITY a "ha"><!ENTITY b "&a;&a;">]><cube '
DEEP = b'<cnode id="9" calleeId="0">' * 65537 + b"</cnode>" * 65537
FAULTS = {
    "it ends inside anchor.xml": tar(members())[:-2000],
    "it ends with no anchor.xml": without("anchor.xml"),
    "0.index is there, but 0.data is not": without("0.data"),
    "DOCTYPE": edited("anchor.xml", b"<cube ", LAUGHS),
    "line 3 of anchor.xml: mismatched tag": edited("anchor.xml", b"</region>", b"</regio>"),
    "region that is not defined": edited("anchor.xml", b'calleeId="3"', b'calleeId="33"'),
    "gap or a repeat": edited("anchor.xml", b'location Id="2"', b'location Id="1"'),
    "limit of 65536 levels": edited("anchor.xml", b"</program>", DEEP + b"</program>"),
    "does not unpack": {"anchor.xml": gzip.compress(members()["anchor.xml"])[:-9]},
    "belongs to no call path": edited("0.index", b"\5\0\0\0\6", b"\5\0\0\0\7"),
    "two rows for one call path": edited("0.index", b"\5\0\0\0\6", b"\5\0\0\0\5"),
    "not as long as it says": edited("0.index", b"\1\6\0\0\0", b"\1\6\0\0\x7f"),
    "do not fit its index": edited("0.data", bytes(8), b""),
    "compressed row does not unpack": edited("0.data", b"x\x9c", b"x\0", compressed=True),
    "cut short": edited("0.data", struct.pack("<Q", 6), struct.pack("<Q", 2**61), compressed=True),
    "no number": members(Metric(dtype="DOUBLE", own={**OWN, "c": [1, math.nan, 1]})),
    "limit of 2^63 ns": members(Metric(dtype="DOUBLE", unit="sec", own=scaled(1e9))),
    "cube3to4": b'<?xml version="1.0"?>\n<cube version="3.0"></cube>',
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_gets_its_file_offset_and_cause(save, cause):
    path = save(FAULTS[cause])
    result = support.run("hprof", "report", path, status=1)
    assert not result.stdout and str(path) in result.stderr and cause in result.stderr
    assert re.search(r"at offset \d+, .*; ", result.stderr)


def test_rows_that_would_unpack_to_gigabytes_are_refused(save):
    files = members(compressed=True, dense=True)
    locations = b"".join(b'<location Id="%d"/>' % number for number in range(3, 20000))
    paths = b'<cnode id="9" calleeId="0"/>' * 20000
    files["anchor.xml"] = files["anchor.xml"].replace(b"</program>", paths + b"</program>").replace(
        b"</locationgroup>", locations + b"</locationgroup>", 1)
    assert "past the limit" in support.run("hprof", "info", save(files), status=1).stderr


def export(*arguments):
    return support.run("hprof", "export", "--format", "cube4", *arguments, text=False).stdout


def test_an_export_has_every_event_rank_and_thread(save, tmp_path):
    path = save(members(Metric(), Metric("time", "INCLUSIVE", "DOUBLE", "sec", scaled(0.25))))
    anchor, metrics = cube_files.read(export(path))
    for name, own in (("visits", OWN), ("time", scaled(0.25))):
        assert metrics[name] == {tuple(STACKS[function].split(";")): row
                                 for function, row in own.items() if any(row)}
    assert [[name.text for name in group.iter("name")] for group in anchor.iter("locationgroup")
            ] == [["MPI Rank 0", "Master thread", "OMP thread 1"], ["MPI Rank 1", "Master thread"]]
    assert cube_files.read(export(path, "-e", "visits", "--pid", "1"))[1] == {"visits": {
        stack[1:]: [cost] for stack, cost in stacks(2).items()}}

    support.run("hprof", "export", "-o", tmp_path / "again.cubex", path)
    assert export(tmp_path / "again.cubex") == export(path)


def test_several_roots_get_one_and_names_stay_text(tmp_path):
    (tmp_path / "in.folded").write_text('x;<b>&"c 2\ny 3\n')
    _, metrics = cube_files.read(export(tmp_path / "in.folded"))
    assert metrics == {"samples": {("[all]", "x", '<b>&"c'): [2], ("[all]", "y"): [3]}}
