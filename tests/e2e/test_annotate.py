# SPDX-License-Identifier: GPL-2.0-only
"""hprof-annotate on real recordings, with binaries and sources that move, change and vanish."""

import os
import re
import shutil

import pytest

import readers
import support
from readers import as_json, line_of

SIXTY = "SPIN(); /* sixty: größe */"


@pytest.fixture(autouse=True)
def no_cached_images(tmp_path, monkeypatch):
    """What a recorder cached for another test would stand in for a missing binary."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return readers.record(tmp_path_factory.mktemp("annotate"))


@pytest.fixture
def run(tmp_path):
    """A run of the test's own, as another machine would have it: without the recorder's cache."""
    run = readers.record(tmp_path)
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    return run


def annotate(run, *words, **options):
    return support.run("hprof-annotate", run.recording, *words, **options)


def function(run, *words):
    return as_json("hprof-annotate", run.recording, *words)["functions"][0]


def objdump_addresses(program, symbol):
    text = support.run("objdump", f"--disassemble={symbol}", "--no-show-raw-insn", program).stdout
    return [int(address, 16) for address in re.findall(r"^ *([0-9a-f]+):\t", text, re.M)]


def test_the_overview_has_the_hot_lines(shared):
    heavy, light = as_json("hprof-annotate", shared.recording)["functions"][:2]
    assert (heavy["function"], light["function"]) == ("heavy", "light")
    line = heavy["lines"][0]
    assert (line["line"], line["text"]) == (line_of("sixty"), SIXTY) and line["percent"] > 90
    assert line["inlined"] == {"function": "inner", "file": str(shared.source),
                               "line": line_of("the call")}
    assert [line["percent"] for line in light["lines"][:2]] == pytest.approx([75, 25], abs=10)
    assert re.search(rf"%  heavy  in annotated\n.*%  annotated.c:{line_of('sixty')} +SPIN",
                     annotate(shared).stdout)
    assert len(as_json("hprof-annotate", shared.recording, "--top", 1)["functions"]) == 1


@pytest.mark.parametrize("flags", [(), ("-m32",), ("-static",), ("-no-pie", "-O0")], ids=str)
def test_a_listing_has_objdumps_instructions_and_every_sample(flags, tmp_path):
    run = readers.record(tmp_path, flags=("-g", *flags))
    light = function(run, "light")
    listed = light["instructions"]
    assert [int(one["address"], 16) for one in listed] == objdump_addresses(run.program, "light")
    assert sum(one["samples"] for one in listed) == light["samples"] > 0
    assert max(listed, key=lambda one: one["samples"])["line"] == line_of("thirty")
    assert "used_ms" in {one["target"] for one in listed if one["mnemonic"].startswith("call")}


def test_a_listing_interleaves_source_and_code(shared):
    text = annotate(shared, "heavy").stdout
    source_line = rf"{re.escape(SIXTY)}  \[inner, inlined at line \d+\]"
    assert re.search(rf"{source_line}\n.* [0-9a-f]+ . \w+", text)
    assert "%r" in text and "%r" not in annotate(shared, "heavy", "-M", "intel").stdout
    assert re.search(r"<heavy>  \[[56]\d\.\d\d% of the profile is in this call\]",
                     annotate(shared, "main").stdout)


def test_a_name_that_is_no_symbol_gets_help(shared):
    result = annotate(shared, "inner")
    assert "heavy  in annotated" in result.stdout and "inner is inlined" in result.stderr
    assert re.search(r"similar:\n.*%  heavy ", annotate(shared, "haevy", status=1).stderr)
    assert re.search(r"hottest:\n.*heavy.*\n.*light", annotate(shared, "zzzz", status=1).stderr)
    assert "no image 'other'" in annotate(shared, "heavy", "-d", "other", status=1).stderr


def test_each_candidate_for_an_ambiguous_name_can_be_typed(program, tmp_path):
    builds = [program("annotated.c", level) for level in ("-O1", "-O2")]
    run = readers.Run(None, None, tmp_path / "two.data")
    support.run("hprof", "record", "-o", run.recording, "--", "sh", "-c", '"$0"; "$1"', *builds)
    complaint = annotate(run, "heavy", status=1).stderr
    choices = re.findall(r"%  (.*?)  \(in (.*)\)", complaint)
    assert "ambiguous" in complaint and len(choices) == 2
    for words, path in choices:
        listed = function(run, *words.split())["instructions"]
        assert [int(one["address"], 16) for one in listed] == objdump_addresses(path, "heavy")


def test_a_cold_part_is_named_and_makes_no_function_ambiguous(tmp_path):
    path = tmp_path / "callgrind.out"
    path.write_text("events: Ir\nfl=a.cc\nfn=_Z5solvei.cold\n2 60\nfn=_Z5solvei\n1 20\n"
                    "fn=_Z4stepi\n5 10\nfn=_Z4stepd.cold\n6 10\n")
    run = readers.Run(None, None, path)
    assert function(run, "solve")["symbol"] == "_Z5solvei"
    assert re.search(r"another 60.00% .* name _Z5solvei.cold ", annotate(run, "solve").stderr)
    assert function(run, "_Z5solvei.cold")["weight"] == 60
    assert "ambiguous" in annotate(run, "step", status=1).stderr


@pytest.mark.parametrize("fate", ["missing", "rebuilt"])
def test_another_binary_never_gives_lines(run, fate, tmp_path):
    kept = tmp_path / "root" / run.program.relative_to("/")
    kept.parent.mkdir(parents=True)
    run.program.rename(kept)
    if fate == "rebuilt":
        support.run("gcc", "-O1", "-g", run.source, "-o", run.program)
    for command in (("hprof-annotate",), ("hprof", "report", "--sort", "line")):
        result = support.run(*command, run.recording)
        assert "heavy" in result.stdout and "annotated.c" not in result.stdout
        assert str(run.program) in result.stderr and "--sysroot" in result.stderr
    assert str(run.program) not in support.run("hprof", "report", run.recording).stderr
    assert "--sysroot" in annotate(run, "heavy", status=1).stderr
    assert SIXTY in annotate(run, "heavy", "--sysroot", tmp_path / "root").stdout


def test_an_embedded_binary_needs_no_file(tmp_path):
    run = readers.record(tmp_path, options=("--embed",))
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    run.program.unlink()
    assert SIXTY in annotate(run, "heavy").stdout


def test_a_stripped_binary_shows_code_until_its_debug_file_is_given(program, tmp_path):
    whole, debug = program("annotated.c"), tmp_path / "debug"
    run = readers.Run(None, tmp_path / "stripped", tmp_path / "run.data")
    debug.mkdir()
    support.run("objcopy", "--only-keep-debug", whole, debug / "stripped.debug")
    support.run("strip", "-o", run.program, whole)
    support.run("hprof", "record", "-o", run.recording, "--", run.program)

    assert re.search(r"\[stripped\]  code without a symbol\n.*% +[0-9a-f]+ +\w+",
                     annotate(run).stdout)
    nameless = function(run, "stripped")
    addresses = {int(one["address"], 16) for one in nameless["instructions"]}
    assert addresses >= set(objdump_addresses(whole, "heavy")) and "-g" in nameless["lines_problem"]
    named = function(run, "--debug-dir", debug)
    assert (named["function"], named["lines"][0]["line"]) == ("heavy", line_of("sixty"))


def test_a_source_that_moved_or_changed_is_pointed_out(run, tmp_path):
    moved = tmp_path / "moved" / run.source.name
    moved.parent.mkdir()
    run.source.rename(moved)
    text = annotate(run, "heavy").stdout
    assert f"annotated.c:{line_of('sixty')}" in text and "--source-dir" in text
    text = annotate(run, "heavy", "--source-dir", moved.parent).stdout
    assert SIXTY in text and "newer" not in text
    os.utime(moved, (0, run.program.stat().st_mtime + 60))
    assert "newer than its binary" in annotate(run, "--source-dir", moved.parent).stdout


def test_prefix_maps_and_source_directories_are_tried_in_order(shared, tmp_path):
    def copy(folder, word):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / shared.source.name).write_text(
            shared.source.read_text().replace("sixty", word))

    def word(*options):
        return function(shared, *options)["lines"][0]["text"].split()[2]

    old = shared.source.parent
    copy("short", "short")
    copy(f"long/{old.name}", "long")
    copy("mapped", "mapped")
    directories = ("--source-dir", tmp_path / "short", "--source-dir", tmp_path / "long")
    assert word(*directories[:2]) == "short:" and word(*directories) == "long:"
    assert word(*directories, f"--prefix-map={old}={tmp_path}",
                f"--prefix-map={old}/={tmp_path}/mapped") == "mapped:"
    # A prefix ends where a part of the path does.
    assert word(f"--prefix-map={old}/annot={tmp_path}/mapped") == "sixty:"
    assert "OLD=NEW" in annotate(shared, "--prefix-map", old, status=2).stderr
    assert "/nowhere" in annotate(shared, f"--prefix-map={old}=/nowhere", status=1).stderr


def test_a_source_that_is_no_regular_file_is_not_read(run):
    run.source.unlink()
    os.mkfifo(run.source)
    assert "not a regular file" in " ".join(annotate(run).stdout.split())


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.expandtabs().replace("\n", "  \n").encode(),
    lambda text: text.encode("latin-1"),
    lambda text: text.encode("utf-16"),
], ids=["windows", "spaces", "latin-1", "utf-16"])
def test_a_source_shows_the_same_however_it_was_saved(shared, save, tmp_path):
    copy = tmp_path / shared.source.name
    copy.write_bytes(save(shared.source.read_text()))
    shutil.copystat(shared.source, copy)
    assert (annotate(shared, "heavy", "--source-dir", tmp_path).stdout
            == annotate(shared, "heavy").stdout)


def test_paths_and_sources_cannot_steer_a_terminal(tmp_path):
    run = readers.record(tmp_path, name="a\033[2J;\udcff\nb")
    run.source.write_text(run.source.read_text().replace("sixty", "\033]0;title\a\u009b"))
    for words in ((), ("heavy",), ("heavy", "--json"), ("no\033such",)):
        result = annotate(run, *words, status=None, text=False)
        output = (result.stdout + result.stderr).decode()
        assert r"x1b" in output and all(line.isprintable() for line in output.split("\n"))
    assert r"\x1b]0;title\x07" in function(run)["lines"][0]["text"]


def test_a_long_function_folds_its_cold_code(tmp_path):
    run = readers.record(tmp_path, flags=("-g", "-fpatchable-function-entry=200"))
    folded, whole = annotate(run, "heavy").stdout, annotate(run, "heavy", "--all").stdout

    def listed(text):
        return len(re.findall(r"^.{18}[|│ ]*[ >] +[0-9a-f]+ . [a-z]", text, re.M))

    hidden = sum(map(int, re.findall(r"\.\.\. (\d+) cold instructions", folded)))
    assert hidden > 150 and SIXTY in folded
    assert listed(folded) + hidden == listed(whole) == len(objdump_addresses(run.program, "heavy"))


def test_several_missing_images_are_one_warning(program, tmp_path):
    copies = [shutil.copy(program("annotated.c", level), tmp_path / level[1:])
              for level in ("-O1", "-O2")]
    recording = tmp_path / "run.data"
    support.run("hprof", "record", "-o", recording, "--", "sh", "-c", '"$0"; "$1"; "$1"', *copies)
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    for copy in copies:
        copy.unlink()
    said = support.run("hprof", "export", "--format", "folded", recording).stderr
    [warning] = [line for line in said.splitlines() if "--sysroot" in line]
    assert "of 2 images" in warning and str(copies[1]) in warning
