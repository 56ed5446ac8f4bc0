# SPDX-License-Identifier: GPL-2.0-only
"""hprof info, report and export on real recordings, and how every reader meets bad input."""

import json
import os
import re

import pytest

import readers
import support
from readers import as_json, line_of, on_terminal

READERS = [
    ("hprof", "info"), ("hprof", "report"), ("hprof", "report", "-g", "--json"),
    ("hprof", "export", "--format", "folded"), ("hprof-annotate",),
]
every_reader = pytest.mark.parametrize("reader", READERS, ids=" ".join)

# The program's shares are exact, and some 1,600 samples measure them.
POINTS = 6


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return readers.record(tmp_path_factory.mktemp("reports"))


@pytest.fixture(scope="module")
def long_recording(run, tmp_path_factory):
    """It has been flushed at least once before its end."""
    path = tmp_path_factory.mktemp("long") / "long.data"
    script = '"$0"; until hprof report "$1" 2>&1 | grep -q heavy; do sleep 0.2; done; "$0"'
    support.run("hprof", "record", "-g", "-o", path, "--", "sh", "-c", script, run.program, path)
    return path


def rows(run, *options):
    return as_json("hprof", "report", run.recording, *options)["events"][0]["rows"]


def test_functions_have_their_shares(run):
    by_name = {row["function"]: row for row in rows(run)}
    assert by_name["heavy"]["total_percent"] == pytest.approx(60, abs=POINTS)
    assert by_name["light"]["total_percent"] == pytest.approx(40, abs=POINTS)
    assert by_name["main"]["total_percent"] > 95 and "inner" not in by_name
    first = rows(run, "--inline")[0]
    assert (first["function"], first["inlined"], first["image"]) == ("inner", True, "annotated")


def test_lines_have_their_shares(run):
    hottest = rows(run, "--sort", "srcline")[:3]
    assert [row["line"] for row in hottest] == [line_of(m) for m in ("sixty", "thirty", "ten")]
    assert [row["percent"] for row in hottest] == pytest.approx([60, 30, 10], abs=POINTS)
    assert {row["file"] for row in hottest} == {str(run.source)}


@pytest.mark.parametrize("keys", ["comm", "process", "tid", "dso,sym", "Line", "thread, line"])
def test_every_view_adds_up_to_the_totals(run, keys):
    info, found = support.info(run.recording), rows(run, "--sort", keys)
    assert sum(row["samples"] for row in found) == info["samples"] == info["ledger"]["stored"]
    assert [sum(row["weight"] for row in found)] == list(info["totals"].values())


def test_the_export_has_inlined_frames_and_the_same_totals(run):
    info, stacks = support.info(run.recording), support.folded(run.recording)
    [(hottest, _)] = stacks.most_common(1)
    assert hottest[:2] + hottest[-3:] == ("annotated", "_start", "main", "heavy", "inner")
    assert [stacks.total()] == list(info["totals"].values())
    assert support.folded(run.recording, "--samples").total() == info["samples"]


def test_the_tree_has_inlined_calls(run):
    text = support.run("hprof", "report", "-g", run.recording, env={"LC_ALL": "C.UTF-8"}).stdout
    assert re.search(r"main  in annotated\n.*├─ heavy\n.*│ .*inner \(inlined\)\n", text), text


def test_without_stacks_there_are_no_totals(tmp_path):
    run = readers.record(tmp_path, options=())
    assert rows(run)[0]["total_weight"] is None
    assert "Total" not in support.run("hprof", "report", run.recording).stdout
    assert "record with -g" in support.run("hprof", "report", "-g", run.recording).stdout
    assert support.folded(run.recording).most_common(1)[0][0] == ("annotated", "heavy", "inner")


def test_a_recording_comes_from_anywhere(run, tmp_path):
    expected = support.folded(run.recording)
    for name in ("hprof.data", "other"):
        (tmp_path / name).write_bytes(run.recording.read_bytes())
    export = ("hprof", "export", "--format=folded")
    for result in (support.run(*export, cwd=tmp_path), support.run(*export, "-i", run.recording),
                   support.run("sh", "-c", 'cat other | "$@" -', "sh", *export, cwd=tmp_path)):
        assert support.parse_folded(result.stdout) == expected
    assert support.folded(tmp_path) == expected + expected


@every_reader
def test_a_truncated_recording_gives_its_whole_chunks_and_one_warning(reader, long_recording,
                                                                      tmp_path):
    path = tmp_path / "cut.data"
    path.write_bytes(long_recording.read_bytes()[:-9])
    result = support.run(*reader, path)
    [warning] = [line for line in result.stderr.splitlines() if str(path) in line]
    assert "warning" in warning and result.stdout
    assert 0 < support.info(path)["samples"] <= support.info(long_recording)["samples"]


def test_damage_anywhere_is_said_and_invents_nothing(long_recording, tmp_path):
    whole, path = long_recording.read_bytes(), tmp_path / "damaged.data"
    samples = support.info(long_recording)["samples"]
    for at in range(len(whole) // 12, len(whole), len(whole) // 12):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1:])
        result = support.run("hprof", "report", "--json", "--idle", path, status=None)
        assert result.returncode in (0, 1) and str(path) in result.stderr
        if result.returncode == 0:
            report = json.loads(result.stdout)
            assert report["warnings"] and report["events"][0]["samples"] <= samples


@every_reader
@pytest.mark.parametrize("contents", [None, b"", b"PERFILE2" + bytes(200), b"some prose\n",
                                      "folder", b"\177ELF\2\1\1", b"\x1f\x8b\x08" + bytes(20)])
def test_what_is_no_recording_gets_a_remedy(reader, contents, tmp_path):
    path, out = tmp_path / "input", tmp_path / "out"
    out.write_text("precious")
    if contents == "folder":
        path.mkdir()
    elif contents is not None:
        path.write_bytes(contents)
    result = support.run(*reader, path, "-o", out, status=1)
    assert re.fullmatch(rf"[\w-]+: .*{path}.*; .+\n", result.stderr)
    assert out.read_text() == "precious"


@every_reader
def test_an_existing_output_is_kept(reader, run, tmp_path):
    out = tmp_path / "out"
    out.write_text("precious")
    assert "out.old" in support.run(*reader, run.recording, "-o", out).stderr
    assert (tmp_path / "out.old").read_text() == "precious"
    assert out.read_text() == support.run(*reader, run.recording).stdout


@every_reader
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(reader, run):
    usual = support.run(*reader, run.recording).stderr
    read, write = os.pipe()
    os.close(read)
    with open(write, "w") as closed, open("/dev/full", "w") as full:
        assert support.run(*reader, run.recording, stdout=closed).stderr == usual
        assert "No space left" in support.run(*reader, run.recording, stdout=full, status=1).stderr


@pytest.mark.parametrize("words, complaint", [
    ("hprof", "hprof --help"),
    ("hprof reprot", "did you mean hprof report?"),
    ("hprof annotate", "try hprof-annotate"),
    ("hprof frobnicate", "use one of record, "),
    ("hprof --verbose", "unknown option --verbose"),
    ("hprof report --sort size", "cannot sort by 'size'"),
    ("hprof report --sort", "--sort needs a value"),
    ("hprof report -g -s sym", "only one"),
    ("hprof report --percent-limit nan", "--percent-limit takes a percentage"),
    ("hprof report --json=yes", "--json takes no value"),
    ("hprof report --pid one", "--pid takes a list"),
    ("hprof info -x", "unknown option -x"),
    ("hprof info -i a b", "'b' is one argument too many"),
    ("hprof export", "--format is missing"),
    ("hprof export --format pdf", "folded"),
    ("hprof-annotate --top 0", "--top takes"),
    ("hprof-annotate -M arm", "att or intel"),
])
def test_wrong_usage_is_status_2(words, complaint):
    result = support.run(*words.split(), status=2)
    assert complaint in result.stderr and not result.stdout


@pytest.mark.parametrize("option, complaint", [
    ("--event=faults", "use one of cpu-clock"), ("--comms=nobody", "no such process"),
    ("--sysroot=/no/such", "--sysroot /no/such"), ("--debug-dir=/dev/null", "Not a directory"),
])
def test_a_choice_that_does_not_exist_is_status_1(run, option, complaint):
    assert complaint in support.run("hprof", "report", run.recording, option, status=1).stderr


@pytest.mark.parametrize("command", ["hprof", "hprof info", "hprof report", "hprof export",
                                     "hprof-annotate"])
def test_help_and_version(command):
    assert support.run(*command.split(), "--help").stdout.startswith(f"Usage: {command} ")
    version = support.run(*command.split(), "--version").stdout
    assert re.fullmatch(r"[\w-]+ \d+\.\d+\.\d+\n", version)


def test_a_terminal_gets_colour_unless_asked_not_to(run):
    command = ("hprof", "report", run.recording)
    coloured, plain = on_terminal(*command)[0], on_terminal(*command, env={"NO_COLOR": "1"})[0]
    assert coloured != plain == re.sub(r"\033\[[\d;]*m", "", coloured)
    assert "\033" not in on_terminal(*command, env={"TERM": "dumb"})[0]
    assert "\033" not in support.run(*command).stdout
    assert "\033" in support.run(*command, "--color=always").stdout


def test_a_terminal_gets_the_pager(run):
    command, env = ("hprof", "report", run.recording), {"HPROF_PAGER": "sed 's/^/paged /'"}
    assert on_terminal(*command, env=env)[0].startswith("paged ")
    assert not on_terminal(*command, "--no-pager", env=env)[0].startswith("paged ")
    assert json.loads(on_terminal(*command, "--json", env=env)[0])
    assert on_terminal(*command, env={"HPROF_PAGER": "true"})[1].stderr == ""
    _, result = on_terminal(*command, env={"HPROF_PAGER": "no-such-pager"}, status=1)
    assert "--no-pager" in result.stderr
