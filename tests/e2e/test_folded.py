# SPDX-License-Identifier: GPL-2.0-only
"""Folded stacks as input."""

import pytest

import support
from conversions import AS_SAVED, notes, refusal, rows, saved, stacks

TEXT = "main;solve;größe 𝛑 3\nmain;solve 4\nmain;GC thread 2 5\nmain;solve 1\nalone 2\n"
STACKS = {"main;solve;größe 𝛑": 3, "main;solve": 5, "main;GC thread 2": 5, "alone": 2}


@pytest.mark.parametrize("save", [
    *AS_SAVED.values(), str, str.rstrip, lambda text: "# made by a tool\n#\n" + text,
    lambda text: text.replace("solve ", "solve\t"), lambda text: text.replace(" 4", "; 4.00"),
], ids=[*AS_SAVED, "plain", "no-last-newline", "comments", "tabs", "last-semicolon"])
def test_files_as_people_save_them(tmp_path, save):
    path = saved(tmp_path, save(TEXT))
    assert stacks(path) == STACKS
    assert support.info(path)["totals"] == {"samples": 15}


def test_suffixes_become_images_and_inlined_calls_and_come_back(tmp_path):
    path = saved(tmp_path, "run_[j];get_[i];read;vfs_read_[k] 3\nrun_[j];get_[i] 2\nrun;x_[w] 1\n")
    assert {(row["image"], row["function"]): row["weight"] for row in rows(path, "image,function")
            if row["weight"]} == {("[kernel]", "vfs_read"): 3, ("[jit]", "run"): 2,
                                  ("[unknown]", "x_[w]"): 1}
    assert stacks(path) == {"run_[j];get_[i];read;vfs_read_[k]": 3, "run_[j];get_[i]": 2,
                            "run;x_[w]": 1}


def test_processes_cuts_and_guesses_come_back_as_what_they_are(tmp_path):
    wanted = {"one;_start;main": 5, "one;[cut];step;read": 3, "two;main [guessed];read": 2}
    path = saved(tmp_path, "".join(f"{stack} {count}\n" for stack, count in wanted.items()))
    assert stacks(path) == wanted
    assert {row["command"]: row["weight"] for row in rows(path, "process")} == {"one": 8, "two": 2}
    assert {row["function"] for row in rows(path, "function")} <= {"_start", "main", "step", "read"}
    quality = support.info(path)["stacks"]
    assert (quality["complete"], quality["guessed"]) == (7, 2)


def test_decimals_are_exact_up_to_nine(tmp_path):
    path = saved(tmp_path, "a;b 0.25\na;c 2\na;b 1.125\n")
    assert support.info(path)["totals"] == {"samples": 3.375}
    assert support.run("hprof", "export", "--format", "folded", path).stdout == (
        "a;c 2.000\na;b 1.375\n")
    path = saved(tmp_path, "a;b 0.0000000016\n")
    assert support.info(path)["totals"] == {"samples": 2e-9} and "rounded to 9" in notes(path)


def test_counts_may_be_the_nanoseconds_of_a_long_job(tmp_path):
    assert stacks(saved(tmp_path, f"a;b {2**62}\n")) == {"a;b": 2**62}


def test_a_differential_file_gets_a_note(tmp_path):
    assert "two numbers" in notes(saved(tmp_path, "a;b 1 2\na;c 3 4\n"))
    assert not notes(saved(tmp_path, TEXT))


@pytest.mark.parametrize("text", [
    "Chapter 1\nIt was late; we left at 10\n", "Job finished with status 0\n", "1 2\n3 4\n", "42\n",
    "for (i = 0;i < 3;i++)\n\tx = 1\n}\n", "# only a comment 1\n",
])
def test_prose_is_not_taken_for_stacks(tmp_path, text):
    assert "no other known profile" in refusal(saved(tmp_path, text))


@pytest.mark.parametrize("line, cause", [
    ("a;b", "does not end with a count"), ("a;b -3", "does not end with a count"),
    ("a;b 1,234", "does not end with a count"), (f"a;b {2**64}", "does not end with a count"),
    (f"a;b {2**63}", "takes the total past the limit"),
    ("f;" * 65537 + " 1", "has more than the limit of 65536"),
], ids=["none", "negative", "comma", "huge", "total", "deep"])
def test_a_bad_line_is_named(tmp_path, line, cause):
    text = f"é;b 1\n{line}\na;c 1\n"
    assert f"offset 7, line 2 {cause}" in refusal(saved(tmp_path, text))
    assert f"offset 14, line 2 {cause}" in refusal(saved(tmp_path, text.encode("utf-16")))


@pytest.mark.parametrize("command", [["report"], ["import", "-o", "out"]])
def test_a_file_that_shrinks_while_it_is_read_is_named(tmp_path, program, command):
    path = tmp_path / "stacks"
    path.write_text("main;solve 1\n" * 100_000)
    cutter = program("cut_when_mapped.c", "-shared", "-fPIC", "-ldl")
    result = support.run("hprof", *command, path, status=1, cwd=tmp_path, env={
        "LD_PRELOAD": str(cutter), "CUT": str(path), "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert f"cannot read {path} at offset " in result.stderr and "cut short" in result.stderr
    assert not result.stdout and not (tmp_path / "out").exists()
