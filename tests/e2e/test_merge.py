# SPDX-License-Identifier: GPL-2.0-only
"""hprof merge and hprof import, and the ways in which any reader is given its input."""

import gzip
import lzma
import os
import pathlib
import shutil
import struct
import subprocess

import pytest

import readers
import support
from readers import as_json

FIXTURE = pathlib.Path(__file__).parent.parent / "fixtures" / "recording-v1.hprof"
OF_THE_FILE = {"path", "file_size", "format_version"}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A directory of two runs, which embed one program."""
    run = readers.record(tmp_path_factory.mktemp("merge"), options=("-g", "--embed"))
    folder = run.recording.parent / "runs"
    folder.mkdir()
    shutil.move(run.recording, folder / "first")
    support.run("hprof", "record", "-e", "cpu-clock:u", "-g", "--embed", "-o", folder / "second",
                "--", run.program, "again")
    run.program.unlink()
    return folder


def contents(path):
    """All that the readers say, but for what is about the file itself."""
    def essence(value):
        if isinstance(value, list):
            return [essence(item) for item in value]
        if isinstance(value, str):
            return value.replace(str(path), "FILE")
        if not isinstance(value, dict):
            return value
        return {key: essence(item) for key, item in value.items()
                if key not in OF_THE_FILE | {"tags"}}

    return [essence(as_json("hprof", *command, path))
            for command in (["info"], ["report", "--threads"])] + [support.folded(path)]


def chunks_of(data):
    """The file's header, and then each chunk."""
    pieces, at = [data[:16]], 16
    while at < len(data):
        pieces.append(data[at:at + 56 + struct.unpack_from("<I", data, at + 12)[0]])
        at += len(pieces[-1])
    return pieces


def test_a_merged_file_reads_as_the_directory_did(runs, tmp_path):
    said = support.run("hprof", "merge", runs, "-o", tmp_path / "all").stderr
    assert "2 runs" in said and "warning" not in said
    assert contents(tmp_path / "all") == contents(runs)
    assert (tmp_path / "all").stat().st_mode & 0o777 == 0o600


def test_a_copy_has_all_that_a_recording_can_hold(tmp_path):
    support.run("hprof", "import", FIXTURE, "-o", tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(FIXTURE)


def test_runs_keep_their_identity_through_further_merges(runs, tmp_path):
    support.run("hprof", "merge", runs / "second", runs / "first", "-o", tmp_path / "all")
    support.run("hprof", "merge", tmp_path / "all", FIXTURE, "-o", tmp_path / "all")
    merged = support.info(tmp_path / "all")["runs"]
    assert [run["tags"]["hprof.origin"] for run in merged] == [
        str(runs / "second"), str(runs / "first"), str(FIXTURE)]
    assert [run["command"][1:] for run in merged[:2]] == [["again"], []]
    assert len(support.info(tmp_path / "all.old")["runs"]) == 2


def test_a_binary_is_embedded_once(runs, tmp_path):
    support.run("hprof", "merge", runs, "-o", tmp_path / "all")
    assert (tmp_path / "all").stat().st_size < 1.2 * max(f.stat().st_size for f in runs.iterdir())
    rows = as_json("hprof", "report", "--sort", "line", tmp_path / "all",
                   env={"XDG_CACHE_HOME": str(tmp_path)})["events"][0]["rows"]
    assert rows[0]["line"] == readers.line_of("sixty")


def test_a_file_that_is_named_twice_counts_once(runs, tmp_path):
    said = support.run("hprof", "merge", runs, runs / "first", runs, "-o", tmp_path / "all").stderr
    assert f"{runs / 'first'} is named more than once" in said
    assert support.info(tmp_path / "all")["samples"] == support.info(runs)["samples"]


def test_a_run_that_was_cut_short_stays_so(runs, tmp_path):
    (tmp_path / "cut").write_bytes(FIXTURE.read_bytes()[:-9])
    said = support.run("hprof", "merge", tmp_path / "cut", runs, "-o", tmp_path / "all").stderr
    merged = support.info(tmp_path / "all")
    assert "cut is cut short" in said and any("cut is cut short" in n for n in merged["notes"])
    assert [run["finished"] for run in merged["runs"]] == [False, True, True]
    assert merged["samples"] == sum(support.info(p)["samples"] for p in (tmp_path / "cut", runs))


@pytest.mark.parametrize("damage", ["overwritten", "removed"])
@pytest.mark.parametrize("victim", range(3))
def test_damage_costs_only_its_own_run(victim, damage, tmp_path):
    for run in range(3):
        (tmp_path / f"{run}.folded").write_text(f"main;f {10**run}\n")
    support.run("hprof", "merge", tmp_path, "-o", tmp_path / "all")
    pieces = chunks_of((tmp_path / "all").read_bytes())
    assert len(pieces) == 4
    pieces[1 + victim] = bytes(len(pieces[1 + victim])) if damage == "overwritten" else b""
    (tmp_path / "all").write_bytes(b"".join(pieces))
    info = support.info(tmp_path / "all")
    assert info["totals"] == {"samples": 111 - 10**victim}
    assert any(str(tmp_path / "all") in warning for warning in info["warnings"])


def test_a_failure_leaves_the_output_alone(runs, tmp_path):
    (tmp_path / "out").write_text("precious")
    said = support.run("hprof", "merge", runs, tmp_path / "typo", "-o", tmp_path / "out", status=1)
    assert "typo: No such file" in said.stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out", "precious")]


def test_an_import_of_more_stacks_than_a_segment_holds(tmp_path):
    middle = ";".join(f"m{level}" for level in range(100))
    stacks = {f"main;top{i % 50};sub{i // 50};{middle}": i + 1 for i in range(2500)}
    (tmp_path / "in").write_text("".join(f"{stack} {count}\n" for stack, count in stacks.items()))
    support.run("hprof", "import", tmp_path / "in", "-o", tmp_path / "out")
    segments = {chunk[24:28] for chunk in chunks_of((tmp_path / "out").read_bytes())[1:]}
    assert len(segments) > 1
    assert {";".join(stack): n for stack, n in support.folded(tmp_path / "out").items()} == stacks


def zstd(data):
    return support.run("zstd", input=data, text=False).stdout


def in_two_members(pack):
    return lambda data: pack(data[:5]) + pack(data[5:])


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress, zstd,
                                  *map(in_two_members, (gzip.compress, lzma.compress, zstd))])
def test_input_may_be_compressed_or_piped(pack, piped, tmp_path):
    recording = FIXTURE.read_bytes(), support.info(FIXTURE)["samples"]
    for data, samples in (b"a;b 3\na 4\n", 7), recording:
        (tmp_path / "in").write_bytes(pack(data))
        assert samples == as_json("hprof", "info", "-" if piped else tmp_path / "in", text=False,
                                  input=pack(data))["samples"]


@pytest.mark.parametrize("data, cause", [
    (zstd(b"a 1\n" * (20 << 20)), "unpacks to more than its limit of 64 MiB"),
    (gzip.compress(b"a;b 3\n" * 1000)[:-10], "fails at unpacked offset"),
    (gzip.compress(b"a;b 3\n") + b"and something else", "fails at unpacked offset 6"),
    (gzip.compress(b"some prose\n"), "is not an hprof recording"),
], ids=["bomb", "cut", "trailer", "prose"])
def test_bad_compressed_input_is_refused(data, cause, tmp_path):
    (tmp_path / "in").write_bytes(data)
    said = support.run("hprof", "import", tmp_path / "in", "-o", tmp_path / "out", status=1).stderr
    assert f"{tmp_path / 'in'} " in said and cause in said


def test_exports_and_logs_in_a_directory_do_not_count(tmp_path):
    (tmp_path / "job.log").write_text("step 1\nstep 2\n")
    (tmp_path / "run.folded").write_text("main 5\n")
    info = support.info(tmp_path)
    assert info["totals"] == {"samples": 5} and "job.log" in info["warnings"][0]
    shutil.copy(FIXTURE, tmp_path)
    info = support.info(tmp_path)
    assert info["totals"] == support.info(FIXTURE)["totals"]
    assert sum("left out" in warning for warning in info["warnings"]) == 2


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert not support.run("hprof", "import", FIXTURE, "-o", "-", stdout=pipe).stderr


def test_standard_output_takes_a_recording_unless_it_is_a_terminal():
    copy = support.run("hprof", "import", FIXTURE, "-o", "-", text=False).stdout
    assert as_json("hprof", "info", "-", input=copy, text=False)["totals"] == support.info(
        FIXTURE)["totals"]
    screen, result = readers.on_terminal("hprof", "import", FIXTURE, "-o", "-", status=1)
    assert not screen and "name a file with -o" in result.stderr


@pytest.mark.parametrize("words, cause", [
    (["import"], "the file to read is missing"),
    (["import", "a", "b"], "hprof merge takes several"),
    (["merge", "--all", "a"], "unknown option --all"), (["merge", "a", "-o"], "-o needs a value"),
])
def test_wrong_usage(words, cause):
    assert cause in support.run("hprof", *words, status=2, stdin=subprocess.DEVNULL).stderr
