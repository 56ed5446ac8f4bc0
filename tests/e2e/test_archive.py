# SPDX-License-Identifier: GPL-2.0-only
"""An archive gives what its recording gave, once the binaries and sources are gone."""

import os
import re
import shutil
import types

import pytest
import readers
import support
import symbolizer

VIEWS = [
    ("hprof", "report", "--sort", "line", "--json"),
    ("hprof", "report", "--sort", "loop", "--json"),
    ("hprof", "report", "-g", "--json"),
    ("hprof", "explain", "--json"),
    ("hprof", "export", "--format", "folded"),
    ("hprof-annotate", "--all", "--json"),
]
MODES = ["vector", "exceptions", "allocator", "formatting"]


def views(recording, **options):
    """They run in the file's folder, and it has one name everywhere, so outputs are comparable."""
    commands = [(*view, recording.name) for view in VIEWS]
    commands += [("hprof-annotate", recording.name, name, *flags)
                 for name in ("vector", "main") for flags in (["--all"], ["--json"])]
    results = [support.run(*command, cwd=recording.parent, **options) for command in commands]
    return {command: (result.stdout, result.stderr) for command, result in zip(commands, results)}


def archive(recording, folder, *options, **rest):
    folder.mkdir()
    listing = support.run("hprof", "archive", recording, "-o", folder / "run.data", *options,
                          **rest).stdout
    return folder / "run.data", " ".join(listing.split())


def lines_of(recording, function):
    return readers.as_json("hprof-annotate", recording, function)["functions"][0]["lines"]


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """Archives of a program that is deleted afterwards, with its source and its cached copy."""
    top = tmp_path_factory.mktemp("archive")
    work = top / "work"
    work.mkdir()
    env = {"HPROF_CACHE": str(work / "cache")}
    source = shutil.copy(support.PROGRAMS / "planted.cc", work)
    support.run("g++", "-O3", "-g", "-pthread", source, "-o", work / "planted", "-ldl")
    for name, options, modes in (("run", [], MODES), ("embedded", ["--embed"], ["scalar"])):
        readers.run_without_loss("hprof", "record", "-g", "-e", "cpu-clock:u", *options, "-o",
                                 top / f"{name}.data", "--", work / "planted", *modes, env=env)
    result = types.SimpleNamespace(top=top, source=source, before=views(top / "run.data", env=env))
    result.file, result.listing = archive(top / "run.data", top / "whole", env=env)
    result.bare, _ = archive(top / "run.data", top / "bare", "--no-sources", env=env)
    result.other, _ = archive(top / "embedded.data", top / "other", env=env)
    shutil.rmtree(work)
    return result


def test_every_view_is_the_same_without_binaries_and_sources(packed):
    assert "b[i] = (b[i]" in packed.before["hprof-annotate", "run.data", "vector", "--all"][0]
    assert "cannot find" in support.run("hprof", "report", "--sort", "line",
                                        packed.top / "run.data").stderr
    assert views(packed.file) == packed.before


def test_archiving_an_archive_loses_nothing(packed, tmp_path):
    again, listing = archive(packed.file, tmp_path / "again")
    assert "planted.cc" in listing
    assert views(again) == packed.before
    assert again.stat().st_size < 1.05 * packed.file.stat().st_size


def test_the_sources_are_listed_or_left_out(packed):
    assert packed.source in packed.listing and "stl_vector.h" in packed.listing
    [line, *_] = lines_of(packed.bare, "vector")
    assert line["file"] == packed.source and line["text"] is None


def test_it_replaces_embedded_files_and_is_far_smaller(packed):
    images = {image["name"]: image["embedded"] for image in support.info(packed.other)["images"]}
    assert images["planted"] == ["excerpt"]
    assert packed.other.stat().st_size < (packed.top / "embedded.data").stat().st_size / 2


def test_archives_of_one_program_add_up(packed, tmp_path):
    support.run("hprof", "merge", packed.file, packed.other, "-o", tmp_path / "both")
    for function in ("vector", "scalar"):
        assert lines_of(tmp_path / "both", function)[0]["text"]
    assert "warning" not in support.run("hprof", "report", "-s", "line", tmp_path / "both").stderr


def test_samples_that_an_archive_does_not_cover_get_a_warning(packed, tmp_path):
    support.run("hprof", "merge", packed.other, packed.top / "run.data", "-o", tmp_path / "both")
    assert "the archive has the lines of only some" in support.run(
        "hprof", "report", "-s", "line", tmp_path / "both").stderr


def test_what_cannot_be_packed_is_named(packed, tmp_path):
    _, listing = archive(packed.top / "run.data", tmp_path / "late")
    assert "cannot find" in listing and "work/planted (build ID" in listing


def test_pipes_directories_and_the_default_name(packed, tmp_path):
    result = support.run("hprof", "archive", "-", "-o", "-", input=packed.other.read_bytes(),
                         text=False)
    assert b"planted.cc" in result.stderr
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "a").write_bytes(result.stdout)
    shutil.copy(packed.file, tmp_path / "runs" / "b")
    support.run("hprof", "archive", "runs/", cwd=tmp_path)
    assert len(support.info(tmp_path / "runs.archive")["runs"]) == 2
    for function in ("vector", "scalar"):
        assert lines_of(tmp_path / "runs.archive", function)[0]["text"]


def test_only_text_sources_are_packed(tmp_path):
    files = {"good.c": b"int good;\n", "wide.f90": "real wide\n".encode("utf-16"),
             "secret": b"key\n", "notes.txt": b"key\n", "binary.c": b"key\0\n"}
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    (tmp_path / "link.c").symlink_to("secret")
    os.mkfifo(tmp_path / "pipe.c")
    names = [*files, "link.c", "pipe.c", "absent.c"]
    (tmp_path / "callgrind.out").write_text("# callgrind format\nevents: Ir\n" + "".join(
        f"fl={tmp_path / name}\nfn=f{number}\n1 100\n" for number, name in enumerate(names)))
    file, listing = archive(tmp_path / "callgrind.out", tmp_path / "out")
    assert "2 source files packed" in listing and "good.c wide.f90" in listing
    for name, why in (("secret", "its name"), ("notes.txt", "its name"), ("link.c", "it is a link"),
                      ("binary.c", "it is not text"), ("pipe.c", "")):
        assert f"{tmp_path / name}: {why}" in listing
    assert "1 source file not found" in listing
    for name in names[:-1]:
        (tmp_path / name).unlink()
    texts = [[line["text"] for line in lines_of(file, f"f{n}")] for n in range(len(names))]
    assert texts == [["int good;"], ["real wide"]] + [[None]] * 6


@pytest.mark.parametrize("arch", ["arm64", "x86_64"])
def test_loops_and_jump_tables_of_either_architecture(tmp_path, arch):
    program, recording = tmp_path / "nests", tmp_path / "nests.hprof"
    support.run(f"{support.TRIPLETS[arch]}-gcc", "-g", "-O3", "-fPIC", "-shared", "-nostdlib",
                support.PROGRAMS / "loops" / "nests.c", "-o", program)
    starts = re.findall(r"(?m)^(\w+) T (\w+)$", support.run("nm", program).stdout)
    stacks = "".join(f"{address}\n" for address, _ in starts).encode()
    recording.write_bytes(support.run(symbolizer.command("sample_code"), program, input=stacks,
                                      text=False).stdout)

    def annotations(file):
        return readers.as_json("hprof-annotate", file, "--top", len(starts))["functions"] + [
            readers.as_json("hprof-annotate", file, name)["functions"][0] for _, name in starts]

    before = annotations(recording)
    file, _ = archive(recording, tmp_path / "out")
    program.unlink()
    assert any(function["loops"] for function in before)
    assert annotations(file) == before
