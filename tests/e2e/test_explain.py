# SPDX-License-Identifier: GPL-2.0-only
"""hprof explain on real programs. tests/unit/test_findings.c has thresholds and noise."""

import pytest
import readers
import support

SOURCE = support.PROGRAMS / "planted.cc"
LINES = SOURCE.read_text().splitlines()


def line_of(mark):
    [number] = [number for number, line in enumerate(LINES, 1) if f"/* {mark} */" in line]
    return number


def build(program, *flags):
    """As if on another machine, so that the source is found only with --source-dir."""
    support.run("g++", *flags, f"-fdebug-prefix-map={SOURCE.parent}=/elsewhere", "-pthread", SOURCE,
                "-o", program, "-ldl")
    return program


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("planted") / "planted", "-O3", "-g")


def record(folder, program, *modes, options=("-g", "-e", "cpu-clock:u"), **rest):
    recording = folder / "run.data"
    readers.run_without_loss("hprof", "record", *options, "-o", recording, "--", program, *modes,
                             **rest)
    return recording


def explain(recording):
    """Findings by key, in their order. On a busy machine any program may wait for a CPU."""
    document = readers.as_json("hprof", "explain", recording, "--source-dir", SOURCE.parent)
    first = {}
    for finding in document["findings"]:
        first.setdefault(finding["key"], finding)
    first.pop("not_running", None)
    return first


def waste(findings):
    return [key for key, finding in findings.items() if finding["kind"] == "waste"]


@pytest.mark.parametrize("key", ["allocator", "copies", "maths", "exceptions", "formatting",
                                 "locks", "loader"])
def test_a_planted_overhead_is_found_at_the_users_line(tmp_path, program, key):
    findings = explain(record(tmp_path, program, key))
    assert waste(findings) == [key]
    place = findings[key]["places"][0]
    assert place["file"] == "/elsewhere/planted.cc"
    assert place["line"] in (line_of(key), line_of("locks too") if key == "locks" else 0)
    assert place["text"].split() == LINES[place["line"] - 1].split()


@pytest.mark.parametrize("key", ["system_calls", "page_faults"])
def test_the_kernels_time_is_found_at_the_users_line(tmp_path, program, key):
    recording = record(tmp_path, program, key, options=["-g"])
    rows = readers.as_json("hprof", "report", recording)["events"][0]["rows"]
    if not any(row["image"] == "[kernel]" and row["symbol"] for row in rows):
        pytest.skip("this user may not sample the kernel, or see its names")
    findings = explain(recording)
    assert key in waste(findings)
    assert findings[key]["places"][0]["line"] == line_of(key)


@pytest.mark.parametrize("kind", ["scalar", "vector"])
def test_a_healthy_program_gets_its_loop_and_no_alarm(tmp_path, program, kind):
    findings = explain(record(tmp_path, program, kind))
    assert list(findings)[0] == f"{kind}_loop" and waste(findings) == []
    loop = findings[f"{kind}_loop"]
    assert loop["title"] == f"The loop at planted.cc:{line_of(f'{kind} head')} in {kind}"
    assert loop["places"][0]["line"] in (line_of(f"{kind} head"), line_of(f"{kind} body"))
    assert not {"no_lines", "no_names", "cut_stacks", "damaged"} & set(findings)


def test_uneven_threads_are_found_and_even_ones_are_not(tmp_path, program):
    uneven = explain(record(tmp_path, program, "uneven"))["imbalance"]
    assert "Of 4 threads" in uneven["evidence"]
    assert uneven["places"][0]["function"] == "scalar"
    assert waste(explain(record(tmp_path, program, "even"))) == []


def test_code_without_optimisation_is_found(tmp_path):
    findings = explain(record(tmp_path, build(tmp_path / "slow", "-g"), "vector"))
    assert list(findings)[:2] == ["unoptimised", "hot_loop"]
    assert findings["unoptimised"]["places"][0]["function"] == "vector"


def test_missing_lines_and_names_are_doubts(tmp_path, program):
    for flag, key, other in (("--strip-debug", "no_lines", "no_names"), ("-s", "no_names", None)):
        stripped = tmp_path / key
        support.run("strip", flag, "--remove-section=.note.gnu.build-id", program, "-o", stripped)
        findings = explain(record(tmp_path, stripped, "scalar"))
        assert findings[key]["kind"] == "doubt" and "build it with -g" in findings[key]["advice"]
        assert other not in findings and waste(findings) == []


def test_without_stacks_it_asks_for_them(tmp_path, program):
    findings = explain(record(tmp_path, program, "maths", options=["-e", "cpu-clock:u"]))
    assert "Record with -g" in findings["maths"]["advice"]


def test_memcpy_is_known_by_its_call_in_a_library_without_names(tmp_path, program):
    libc = support.run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    support.run("objcopy", "--remove-section=.gnu_debuglink", libc, tmp_path / "libc.so.6")
    contents = (tmp_path / "libc.so.6").read_bytes()
    build_id = contents.index(b"\x14\0\0\0\x03\0\0\0GNU\0") + 12
    (tmp_path / "libc.so.6").write_bytes(contents[:build_id] + b"not debian's own one" +
                                         contents[build_id + 20:])
    recording = record(tmp_path, "env", f"LD_LIBRARY_PATH={tmp_path}", program, "copies")
    rows = readers.as_json("hprof", "report", recording)["events"][0]["rows"]
    assert rows[0]["function"] == "[libc.so.6]"
    findings = explain(recording)
    assert "memcpy" in findings["copies"]["evidence"] and "no_names" not in findings


def test_the_text_is_one_screen_and_finds_moved_sources(tmp_path, program):
    recording = record(tmp_path, program, "maths", "exceptions", "formatting", "copies")
    assert "--source-dir" in support.run("hprof", "explain", recording).stdout
    screen, _ = readers.on_terminal("hprof", "explain", recording, "--source-dir",
                                    SOURCE.parent, "--color", "never", columns=100)
    assert "3. " in screen and "\n4. " not in screen and "Also, as --all shows" in screen
    assert len(screen.splitlines()) <= 36
    everything = support.run("hprof", "explain", recording, "--all", "--source-dir",
                             SOURCE.parent).stdout
    assert f"planted.cc:{line_of('maths')}  half = std::pow" in everything


def test_a_suggested_command_works_as_it_is_printed(tmp_path):
    run = readers.record(tmp_path)
    (tmp_path / "it's moved").mkdir()
    source = run.source.rename(tmp_path / "it's moved" / run.source.name)
    text = support.run("hprof", "explain", run.recording, "--source-dir", source.parent,
                       "--focus", "heavy").stdout
    [command] = {line.partition("Its code: ")[2] for line in text.splitlines()} - {""}
    listing = support.run("sh", "-c", command).stdout
    assert "SPIN(); /* sixty" in listing and "(the selection: " in listing


def test_a_suggested_report_has_the_same_files_and_event(tmp_path):
    for name in ("a run", "b"):
        (tmp_path / name).write_text("events: Dr Ir\n" + "".join(
            f"fn={name[0]}{number}\n1 1 1000\n" for number in range(20)))
    [flat] = readers.as_json("hprof", "explain", "a run", "b", cwd=tmp_path)["findings"][:1]
    assert flat["command"] == "hprof report -g 'a run' b -e Ir"
    assert "b19" in support.run("sh", "-c", flat["command"], cwd=tmp_path).stdout


def test_an_imported_profile_is_explained(tmp_path):
    (tmp_path / "stacks.txt").write_text(
        "app;main;parse;_Znwm;__GI___libc_malloc;_int_malloc 3000\n"
        "app;main;solve 4500\n"
        "app;main;log_line;__write;entry_SYSCALL_64_[k];memcpy_[k] 2000\n"
        "app;main;solve;memcpy 500\n")
    findings = explain(tmp_path / "stacks.txt")
    assert [(key, finding["value"], finding["places"][0]["function"])
            for key, finding in findings.items()] == [
        ("hot_function", 45, "solve"), ("allocator", 30, "parse"), ("system_calls", 20, "log_line")]
    assert "mostly called from main" in findings["hot_function"]["evidence"]
