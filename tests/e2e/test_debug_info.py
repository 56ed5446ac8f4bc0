# SPDX-License-Identifier: GPL-2.0-only
"""Lines and inlined frames, from each form that compilers and packagers give debug information."""

import pathlib
import random
import shutil

import pytest

import support
import symbolizer
from symbolizer import SOURCES, ask, labels, line_of

DISCARD = "-ffunction-sections -Wl,--gc-sections"
SPLIT = "-gsplit-dwarf"

# A compiler with its flags, then commands for the folder, whose program is `prog`.
FORMS = {
    "gcc": ["gcc"],
    "gcc-dwarf2": ["gcc -gdwarf-2"],
    "gcc-dwarf4": ["gcc -gdwarf-4"],
    "gcc-dwarf64": ["gcc -gdwarf64"],
    "gcc-lto": ["gcc -flto"],
    "gcc-static": ["gcc -static"],
    "clang": ["clang"],
    "clang-dwarf4": ["clang -gdwarf-4"],
    "clang-dwarf64": ["clang -gdwarf64"],
    "clang-thin-lto": ["clang -flto=thin -fuse-ld=lld"],
    "clang-lines-only": ["clang -gline-tables-only"],
    "arm64": ["aarch64-linux-gnu-gcc"],
    "i386": ["gcc -m32"],
    "i386-dwarf4-zlib": ["gcc -m32 -gdwarf-4 -gz"],
    "zlib": ["gcc -gz=zlib"],
    "zdebug": ["gcc", "objcopy --compress-debug-sections=zlib-gnu prog"],
    "zstd": ["gcc", "objcopy --compress-debug-sections=zstd prog"],
    "dwz": ["gcc", "cp prog twin", "dwz -m common prog twin"],
    "dwz-standard": ["gcc", "cp prog twin", "dwz -5 -m common prog twin"],
    "dwo": [f"gcc {SPLIT}"],
    "dwo-dwarf4": [f"gcc {SPLIT} -gdwarf-4"],
    "dwo-zlib": [f"gcc {SPLIT} -gz"],
    "dwo-clang": [f"clang {SPLIT}"],
    "dwo-clang-dwarf4": [f"clang {SPLIT} -gdwarf-4"],
    "dwp": [f"clang {SPLIT}", "llvm-dwp -e prog -o prog.dwp", "rm *.dwo"],
    "dwp-dwarf4": [f"gcc {SPLIT} -gdwarf-4", "dwp -e prog", "rm *.dwo"],
    "discarded-bfd": [f"gcc {DISCARD}"],
    "discarded-bfd-dwarf4": [f"gcc {DISCARD} -gdwarf-4"],
    "discarded-gold": [f"gcc {DISCARD} -fuse-ld=gold"],
    "discarded-lld": [f"clang {DISCARD} -fuse-ld=lld"],
    "discarded-mold": [f"gcc {DISCARD} -fuse-ld=mold"],
}


def build(folder, source, compiler, *commands):
    """Another unit comes first, so that the source's does not start any section."""
    (folder / "first.c").write_text(
        "static inline int twice(int x) { return x < 0 ? first(-x) : 2 * x; }\n"
        "int first(int x) { return twice(x) * twice(x + 5); }\n")
    driver, _, flags = compiler.partition(" ")
    script = [f"{driver} -O2 -g -w {flags} first.c '{SOURCES / source}' -o prog", *commands]
    support.run("sh", "-ec", "\n".join(script), cwd=folder)
    return folder / "prog"


def frame(function, comment, source="chain.c"):
    return (function, *line_of(source, comment))


CALLS = [frame("outer", "outer calls"), frame("middle", "middle calls")]
CHAINS = {
    "mark_outer": [frame("outer", "in outer")],
    "mark_inner": [*CALLS, frame("inner", "in inner")],
    "mark_header": [*CALLS, frame("inner", "inner calls"),
                    frame("from_header", "in from_header", "marks.h")],
    "mark_cold": [frame("outer", "outer seldom calls"), frame("rarely", "in rarely")],
}


def chains(program, *options, marks=None):
    marks = marks or labels(program)
    answers, problems = ask(program, [marks[name] for name in CHAINS], *options)
    return dict(zip(CHAINS, (answer.chain for answer in answers))), problems


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_chains_of_the_source(form, tmp_path):
    program = build(tmp_path, "chain.c", *FORMS[form])
    assert chains(program) == (CHAINS, "")
    [answer], _ = ask(program, [f"declared {labels(program)['mark_cold']:x}"])
    if form != "clang-lines-only":
        assert answer.frames == [("outer", str(SOURCES / "chain.c"),
                                  line_of("chain.c", "outer begins")[1])]


@pytest.mark.parametrize("form", [form for form in FORMS if form.startswith("discarded")])
def test_a_discarded_function_lends_nothing_to_real_code(form, tmp_path):
    program = build(tmp_path, "chain.c", *FORMS[form])
    assert "discarded" not in labels(program)
    answers, _ = ask(program, range(labels(program)["_fini"] + 0x1000))
    frames = {frame for answer in answers for frame in answer.chain}
    assert CALLS[0] in frames
    first_kept_line = line_of("chain.c", "in inner")[1] - 3
    assert not [frame for frame in frames if frame[0] == "discarded"
                or frame[1] == "chain.c" and 0 < frame[2] < first_kept_line]


@pytest.mark.parametrize("form, moved", [("dwz", "common"), ("dwz-standard", "common"),
                                         ("dwo", "prog-chain.dwo"), ("dwp", "prog.dwp")])
def test_a_missing_or_rebuilt_part_is_named_and_the_remedy_works(form, moved, tmp_path):
    elsewhere, other = tmp_path / "elsewhere", tmp_path / "other"
    for folder in (elsewhere, other):
        folder.mkdir()
    program = build(tmp_path, "chain.c", *FORMS[form])
    build(other, "chain.c", FORMS[form][0] + " -Dinner=impostor -Dmiddle=fake", *FORMS[form][1:])
    shutil.move(tmp_path / moved, elsewhere)
    for rebuilt in (False, True):
        if rebuilt:
            shutil.copy(other / moved, tmp_path)
        found, problems = chains(program)
        assert moved in problems and "--debug-dir" in problems
        assert found["mark_inner"][-1][1:] == CHAINS["mark_inner"][-1][1:]
        assert "fake" not in str(found)
        assert chains(program, "--debug-dir", elsewhere) == (CHAINS, "")


SPIN = ("#include <time.h>\n"
        "static inline void spin(void) { for (volatile int i = 0; i < 1000000; i++); }\n"
        "int main(void) { while (clock() < CLOCKS_PER_SEC / 5) spin(); }\n")
DETACH = ["objcopy --only-keep-debug prog prog.debug",
          "objcopy --strip-debug --add-gnu-debuglink prog.debug prog"]


@pytest.mark.parametrize("steps", [
    *(FORMS[form] for form in ("dwz", "dwz-standard", "dwo", "dwo-clang-dwarf4", "dwp")),
    FORMS["dwz"] + DETACH,
    [f"gcc {SPLIT} -dumpdir objects/"],
], ids=" ".join)
def test_an_embedded_image_brings_every_file_of_its_debug_information(steps, tmp_path):
    folder = tmp_path / "build"
    (folder / "objects").mkdir(parents=True)
    (tmp_path / "spin.c").write_text(SPIN)
    program = build(folder, tmp_path / "spin.c", *steps)
    support.run("hprof", "record", "-g", "--embed", "-o", tmp_path / "run.hprof", "--", program)
    shutil.rmtree(folder)
    export = support.run("hprof", "export", "--format", "folded", tmp_path / "run.hprof",
                         env={"HPROF_CACHE": str(folder)})
    assert ";main;spin" in export.stdout and "missing" not in export.stderr


def test_an_export_warns_of_the_inlined_frames_that_it_lacks(tmp_path):
    (tmp_path / "spin.c").write_text(SPIN)
    support.run("gcc", "-O2", "-g", SPLIT, "spin.c", "-o", "spin", cwd=tmp_path)
    support.run("hprof", "record", "-g", "-o", "run.hprof", "--", "./spin", cwd=tmp_path)
    export = ("hprof", "export", "--format", "folded", tmp_path / "run.hprof")
    whole = support.run(*export)
    assert ";main;spin" in whole.stdout and ".dwo" not in whole.stderr
    (tmp_path / "spin.dwo").unlink()
    partial = support.run(*export)
    assert ";main;spin" not in partial.stdout and "spin.dwo" in partial.stderr


@pytest.mark.parametrize("form", ["gcc", "gcc-lto", "clang", "dwz", "dwo", "dwp", "type-units"])
def test_inlined_cxx_functions_have_their_scopes(form, tmp_path):
    compiler, *commands = FORMS.get(form, ["gcc -fdebug-types-section"])
    program = build(tmp_path, "names.cc", compiler, *commands)
    marks = {name[5:]: at for name, at in labels(program).items() if name.startswith("mark_")}
    answers, problems = ask(program, [*marks.values(), f"declared {marks['method']:x}"])
    names = dict(zip(marks, (answer.functions for answer in answers)))
    assert not problems
    assert names["method"] == ["geo::Grid<double, 3>::relax", "geo::Grid<double, 3>::sweep"]
    assert names["static"] == ["geo::solve", "geo::helper"]
    assert names["anonymous"] == ["geo::solve", "geo::(anonymous namespace)::Hidden::step"]
    # A mangled name has the parameters of the function that holds it.
    assert names["local"] in (["geo::solve::Local::apart"], ["geo::solve()::Local::apart"])
    assert names["lambda"][1] in ("geo::solve::{lambda}::operator()",
                                  "geo::solve()::$_0::operator()")
    assert answers[-1].places == [line_of("names.cc", "relax begins")]


@pytest.mark.parametrize("depth, whole", [(1000, True), (1100, False)])
def test_inlining_is_followed_to_its_limit_and_reported_past_it(depth, whole, tmp_path):
    (tmp_path / "deep.c").write_text(
        f'#include "{SOURCES}/marks.h"\nstatic INLINE void f0(void) {{ MARK(deep); }}\n'
        + "".join(f"static INLINE void f{i + 1}(void) {{ f{i}(); }}\n" for i in range(depth - 1))
        + f"int main(void) {{ f{depth - 1}(); }}\n")
    support.run("clang", "-O1", "-g", "deep.c", "-o", "deep", cwd=tmp_path)
    [answer], problems = ask(tmp_path / "deep", [labels(tmp_path / "deep")["mark_deep"]])
    assert answer.functions[:3] == ["main", f"f{depth - 1}", f"f{depth - 2}"]
    assert (answer.functions[-1] == "f0", "1024 deep" not in problems) == (whole, whole)


def test_fortran_names_read_as_in_the_source(program):
    path = program("images/solver.f90", "-fopenmp", "-fno-inline-functions-called-once")
    answers, _ = ask(path, symbolizer.sample_addresses(path, 5000))
    stacks = {tuple(answer.functions) for answer in answers}
    assert ("solver::relax [OpenMP region 0]", "solver::halo") in stacks
    assert ("solver::relax", "solver::relax::finish") in stacks
    assert "heat" in {name for stack in stacks for name in stack}


def assert_agrees_with_llvm(path, addresses):
    ours, problems = ask(path, addresses)
    theirs = symbolizer.ask_llvm(path, addresses)
    assert not problems
    assert sum(len(answer.frames) > 1 for answer in ours) > len(addresses) / 10
    for our, their in zip(ours, theirs, strict=True):
        assert our.places == their.places, hex(our.address)
        for qualified, short in zip(our.functions, their.functions):
            assert short.split("<")[0].split(" ")[0] in qualified, hex(our.address)


@pytest.mark.parametrize("compiler, flags", [("g++", ()), ("clang++", ()),
                                             ("aarch64-linux-gnu-g++", ("-gdwarf-4",))])
def test_cxx_agrees_with_llvm_symbolizer(program, compiler, flags):
    path = program("images/containers.cc", *flags, compiler=compiler)
    assert_agrees_with_llvm(path, symbolizer.sample_addresses(path, 10000))


def test_debians_libc_agrees_with_llvm_symbolizer():
    path = pathlib.Path(support.run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    assert_agrees_with_llvm(path, symbolizer.sample_addresses(path, 10000))


def section_bytes(program, prefix):
    rows = (line.replace("[ ", "[").split()
            for line in support.run("readelf", "-SW", program).stdout.splitlines())
    return {row[1]: range(int(row[4], 16), int(row[4], 16) + int(row[5], 16))
            for row in rows if len(row) > 5 and row[1].startswith(prefix)}


@pytest.mark.parametrize("form, section", [("gcc", ".debug_info"), ("gcc", ".debug_abbrev"),
                                           ("gcc", ".debug_line"), ("gcc", ".debug_rnglists"),
                                           ("zlib", ".debug_info"), ("zstd", ".debug_info")])
def test_a_ruined_section_is_reported(form, section, tmp_path):
    program = build(tmp_path, "chain.c", *FORMS[form])
    marks, place = labels(program), section_bytes(program, section)[section]
    contents = bytearray(program.read_bytes())
    contents[place.start:place.stop] = b"\xfe" * len(place)
    program.write_bytes(contents)
    _, problems = chains(program, marks=marks)
    assert f"{program} has damaged debug information" in problems


@pytest.mark.parametrize("form, victim", [("gcc", "prog"), ("clang", "prog"), ("dwz", "common"),
                                          ("dwp", "prog.dwp"), ("dwo", "prog-names.dwo")])
def test_random_damage_never_crashes(form, victim, tmp_path):
    program = build(tmp_path, "names.cc", *FORMS[form])
    questions = "".join(f"{at:x}\ndeclared {at:x}\n" for at in labels(program).values())
    build_id, whole = symbolizer.identity(program), (tmp_path / victim).read_bytes()
    places = [*section_bytes(tmp_path / victim, ".debug").values(), range(len(whole))]
    chance = random.Random(2)
    for _ in range(100):
        contents = bytearray(whole)
        for place in chance.choices(places, k=4):
            contents[chance.choice(place)] = chance.choice((0, 0x80, 0xff, chance.randrange(256)))
        (tmp_path / victim).write_bytes(contents)
        result = symbolizer.run("lines", build_id, program, input=questions, status=None)
        assert result.returncode in (0, 1), result.stderr
