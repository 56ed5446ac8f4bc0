# SPDX-License-Identifier: GPL-2.0-only
"""hprof cc, filters and hprof score, from a source file to the sums in a recording."""

import collections
import json
import os
import pathlib
import shlex
import shutil

import pytest

import support
from second_reader import Recording

SOURCES = pathlib.Path(__file__).parents[1] / "programs/instrumented"
HPROF = support.BUILD / "bin/hprof"
SWEEP = {"main": 1, "main/time step": 10, "main/time step/sweep": 10,
         "main/time step/sweep/tiny": 50, "main/time step/sweep/small": 50}


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


def cc(*words, **options):
    need(words[0])
    return support.run("hprof", "cc", *words, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    made = {}

    def build(compiler, source, *flags):
        if (key := (compiler, source, flags)) not in made:
            path = tmp_path_factory.mktemp("cc") / "app"
            result = cc(compiler, "-O2", "-Wall", "-Werror", SOURCES / source, *flags, "-o", path)
            assert not result.stderr
            made[key] = path
        return made[key]

    return build


@pytest.fixture
def calls(built):
    return built("gcc", "calls.c")


@pytest.fixture
def visits(tmp_path):
    def record(*words, notes=(), **options):
        support.run("hprof", "record", "-q", "-F", "10", "-o", "hprof.data", *words,
                    cwd=tmp_path, **options)
        recording, counts = Recording(tmp_path / "hprof.data"), collections.Counter()
        for one in recording.sums:
            counts["/".join(one.path)] += one.visits
        assert len(recording.notes) == len(notes), recording.notes
        assert all(part in note for part, note in zip(notes, recording.notes))
        return dict(+counts)

    return record


@pytest.fixture
def score(tmp_path):
    return lambda *words: json.loads(
        support.run("hprof", "score", "--json", *words, cwd=tmp_path).stdout)


def by_name(report):
    return {region["name"]: region for region in report["regions"]}


def excluded(report):
    return {region["name"] for region in report["regions"] if region["excluded"]}


def regions(rules):
    return f"SCOREP_REGION_NAMES_BEGIN\n{rules}\nSCOREP_REGION_NAMES_END\n"


def files(rules):
    return f"SCOREP_FILE_NAMES_BEGIN\n{rules}\nSCOREP_FILE_NAMES_END\n"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_every_call_is_counted_where_it_happens(built, visits, score, compiler):
    app = built(compiler, "calls.c")
    assert visits(app, "sweep", "5") == SWEEP
    assert {region["file"] for region in score()["regions"]} == {str(SOURCES / "calls.c")}
    assert visits(app, "jump") == {
        "main": 1, "main/jump": 1, "main/jump/recover": 50, "main/jump/fall": 100,
        "main/jump/fall/fall": 100, "main/jump/fall/fall/fall": 100}
    assert visits(app, "signal") == {
        "main": 1, "main/interrupt": 1, "main/interrupt/handle": 1, "main/interrupt/recover": 1}
    assert visits(app, "spawn") == {
        "main": 1, "main/recover": 2, "work": 1, "work/quit": 1, "work/sweep": 1,
        "work/sweep/tiny": 10, "work/sweep/small": 10}


def test_it_runs_alike_without_a_recorder(calls):
    expected = 10 * sum(x * x % 7 + x // 3 + (x * 31 % 1009 + x // 13) % 101 for x in range(100))
    result = support.run(calls, "sweep", "100")
    assert (result.stdout, result.stderr) == (f"{expected} 1\n", "")


def test_calls_past_the_greatest_depth_are_told_of(calls, tmp_path, score):
    said = support.run("hprof", "record", "-q", calls, "dive", "17000", cwd=tmp_path).stderr
    assert "16384" in said.replace(",", "")
    assert {name: one["visits"] for name, one in by_name(score()).items()} == {
        "main": 1, "dive": 16383, "recover": 1}


@pytest.mark.parametrize("flags", [("-s", "-no-pie"), ("-flto", "-Wl,--gc-sections")])
def test_names_outlast_the_linker(built, visits, flags):
    app = built("gcc", "calls.c", *flags)
    assert (b".symtab" in app.read_bytes()) == ("-s" not in flags)
    assert visits(app, "sweep", "5") == SWEEP


def test_libraries_that_a_plain_program_opens_in_turn(tmp_path, visits, program):
    for name in ("first", "other"):
        cc("gcc", "-c", "-fPIC", f"-DNAME={name}", SOURCES / "plugin.c", cwd=tmp_path)
        (tmp_path / "link words").write_text(f"-shared plugin.o -o '{name}, a.so'")
        cc("gcc", "@link words", cwd=tmp_path)
    host = program("instrumented/calls.c", "-DHPROF_DISABLE")
    paths = "./first, a.so", tmp_path / "other, a.so", tmp_path / "first, a.so"
    assert visits(host, "open", *paths) == {"plugin": 3, "plugin/first": 2, "plugin/other": 1}


def test_an_image_without_its_table_is_told_of(calls, tmp_path, visits):
    support.run("objcopy", "-R", ".hprof.functions", calls, tmp_path / "bare")
    assert visits("./bare", "sweep", "1", notes=["bare were not recorded"]) == {"time step": 10}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_exceptions_and_a_proposal_for_awkward_names(built, visits, score, compiler):
    app, fail = built(compiler, "throws.cpp"), "_ZN3geo4failEi"
    rare = {"main": 1, f"main/{fail}": 10, f"main/{fail}/{fail}": 10, "main/_ZL7recoverv": 10}
    assert visits(app) == rare | {"main/_ZN3geo4GridIdLi3EEixEi": 20000, "main/EXCLUDE": 20000,
                                  "main/_ZNK3geo4GridIdLi3EEmlEi": 20000}
    preview = score("-g")
    # On a busy machine, a visit may have taken any time.
    assert all(one["excluded"] == (one["visits"] == 20000 and one["self_ns"] < 20000 * 1000)
               for one in preview["regions"])
    assert score("-f", "hprof.filter") == preview
    visits("--filter", "hprof.filter", app)
    assert {name: one["visits"] for name, one in by_name(score()).items()} == {
        name: one["visits"] for name, one in by_name(preview).items() if not one["excluded"]}


def test_cxx_names_match_with_or_without_parameters(built, visits, tmp_path):
    (tmp_path / "f").write_text(regions(
        r"EXCLUDE geo::fail recover() geo::Grid<double,\ 3>::operator\[] \EXCLUDE MANGLED *mlEi"))
    assert visits("--filter", "f", built("g++", "throws.cpp")) == {"main": 1}


@pytest.mark.parametrize("text, kept", [
    (regions("EXCLUDE tiny small"), {"main", "time step", "sweep"}),
    (regions("EXCLUDE *\nINCLUDE s* # main\n EXCLUDE sm[a-c]l?"), {"sweep"}),
    (regions(r"EXCLUDE time\ step sweep INCLUDE sweep"), {"main", "sweep", "tiny", "small"}),
    (files("EXCLUDE */calls.c") + regions("INCLUDE main"), set()),
    (files("EXCLUDE * INCLUDE *instrumented/*") + regions("EXCLUDE [!m]*"), {"main"}),
    ("", {"main", "time step", "sweep", "tiny", "small"}),
])
def test_a_filter_does_what_its_preview_says(calls, visits, score, tmp_path, text, kept):
    (tmp_path / "f").write_text(text)
    visits(calls, "sweep", "5")
    assert {name for name, one in by_name(score("-f", "f")).items() if not one["excluded"]} == kept
    paths = visits(calls, "sweep", "5", env={"HPROF_FILTER": "f"})
    assert {path.split("/")[-1] for path in paths} == kept


def test_filters_as_people_save_them(calls, visits, score, tmp_path):
    visits(calls, "sweep", "1")
    text = regions("  EXCLUDE tiny\n small # too")
    for saved in (text.encode("utf-16"), text.encode("utf-8-sig"), text.lower().encode(),
                  *(text.replace(*change).encode() for change in
                    (("\n", "\r\n"), ("\n", "\r"), (" ", "\t"), (" ", "\xa0")))):
        (tmp_path / "f").write_bytes(saved)
        assert excluded(score("-f", "f")) == {"tiny", "small"}


@pytest.mark.parametrize("text, complaint", [
    (regions("EXCLUDE a\r\nINCLUD b"), "f:3: 'INCLUD' is no keyword; write INCLUDE"),
    (regions("exlude a"), "f:2: 'exlude' is no keyword; write EXCLUDE"),
    ("SCOREP_REGION_NAME_BEGIN", "is no keyword; write SCOREP_REGION_NAMES_BEGIN"),
    ("\nSCOREP_FILE_NAMES_BEGIN\nEXCLUDE a\n",
     "f:2: this block never ends; add SCOREP_FILE_NAMES_END"),
    (regions("SCOREP_FILE_NAMES_END"),
     "f:2: SCOREP_FILE_NAMES_END stands inside the block of line 1"),
    (regions("main"), "f:2: 'main' belongs to no rule"),
    (regions("EXCLUDE a \\\n b"), "f:2: a backslash cannot escape"),
    (files("EXCLUDE MANGLED a"), "f:2: MANGLED is for the names of regions"),
    ("EXCLUDE a", "f:1: EXCLUDE stands outside any block"),
    ("\n\0", "f:2: it has a zero byte"),
])
def test_a_mistyped_filter_is_refused_before_the_run(tmp_path, text, complaint):
    (tmp_path / "f").write_text(text, newline="")
    result = support.run("hprof", "record", "--filter", "f", "touch", "ran", cwd=tmp_path, status=2)
    assert complaint in result.stderr
    assert os.listdir(tmp_path) == ["f"]


def test_the_estimate_is_near_a_real_trace(calls, visits, score, tmp_path):
    visits(calls, "dawdle")
    report, without = score(), (tmp_path / "hprof.data").stat().st_size
    visits("--trace", calls, "dawdle")
    real = (tmp_path / "hprof.data").stat().st_size - without
    # How well times compress depends on how steady the machine is.
    assert real / 3 < report["trace_bytes"] < 5 * real
    assert (report["groups"]["USR"]["visits"], report["buffer_bytes"]) == (100001, 1088 * 1024)


def test_a_proposal_from_samples_suits_the_instrumented_build(calls, program, visits, score,
                                                              tmp_path):
    plain = program("instrumented/calls.c", "-O2", "-g", "-DHPROF_DISABLE")
    support.run("hprof", "record", "-q", "-g", plain, "sweep", "5000000", cwd=tmp_path)
    report = score("-g")
    assert (report["basis"], by_name(report)["tiny"]["inlined"]) == ("samples", True)
    assert visits("--filter", "hprof.filter", calls, "sweep", "5") == {
        path: count for path, count in SWEEP.items() if count != 50}


def test_fortran_under_mpi(tmp_path, score):
    need("mpirun.openmpi")
    cc("mpif90.openmpi", SOURCES / "ranks.f90", cwd=tmp_path)
    (tmp_path / "f").write_text(regions("EXCLUDE main"))
    support.run("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "2",
                "--mca", "btl", "self,vader", "--mca", "pml", "ob1",
                "--mca", "oob_tcp_if_include", "lo", "--mca", "mpi_yield_when_idle", "1",
                HPROF, "record", "-q", "--filter", "f", "./a.out", cwd=tmp_path)
    report = score()
    assert {name: (one["group"], one["visits"]) for name, one in by_name(report).items()} == {
        "MAIN__": ("COM", 2), "solve": ("COM", 2), "exchange_": ("COM", 6),
        "field::square": ("USR", 10000), "MPI_Init": ("MPI", 2), "MPI_Barrier": ("MPI", 6),
        "MPI_Finalize": ("MPI", 2)}
    assert report["processes"] == 2
    (tmp_path / "f").write_text(regions("EXCLUDE square exchange MPI_*"))
    assert excluded(score("-f", "f")) == {"field::square", "exchange_"}


@pytest.mark.parametrize("words, instruments, links", [
    ("a.c", True, True), ("-c a.c", True, False), ("a.o -o a.c", False, True),
    ("-E a.c", False, False), ("-MD -MF a.d -c a.c", True, False),
    ("-x c++-header a", True, False), ("-r a.o", False, False), ("-v", False, False),
    ("-print-search-dirs", False, False), ("-x c -", True, True), ("-c a.S", False, False),
])
def test_a_command_gets_only_what_it_needs(words, instruments, links):
    shown = shlex.split(support.run("hprof", "cc", "--dry-run", "gcc", *words.split()).stdout)
    assert shown[:1 + len(words.split())] == ["gcc", *words.split()]
    assert ("-finstrument-functions" in shown) == instruments
    assert any("hooks.o" in word for word in shown) == links


def test_failures_are_the_compilers_own(tmp_path):
    assert "missing.c" in cc("gcc", "missing.c", cwd=tmp_path, status=1).stderr
    assert "leave it out" in cc("gcc", "-static", "a.c", cwd=tmp_path, status=1).stderr
    result = support.run("hprof", "cc", "no-such-cc", "-c", "a.c", status=127)
    assert "cannot run no-such-cc" in result.stderr


@pytest.mark.slow
def test_it_serves_as_cmakes_compiler(tmp_path, visits):
    need("cmake")
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.10)\nproject(app C)\n"
        f"add_executable(app {SOURCES}/calls.c)\n")
    support.run("cmake", ".", cwd=tmp_path, env={"CC": f"{HPROF} cc cc"})
    support.run("cmake", "--build", ".", cwd=tmp_path)
    assert visits("./app", "sweep", "5") == SWEEP


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_an_ifunc_resolver_runs_unrecorded(built, visits, binding):
    app = built("gcc", "resolves.c", f"-Wl,-z,{binding}")
    assert support.run(app).stdout == "42\n"
    assert visits(app) == {"earliest": 1, "earliest/chosen": 1, "main": 1}
