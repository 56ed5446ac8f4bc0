# SPDX-License-Identifier: GPL-2.0-only
"""Loops in the code of real compilers, against the marks in programs/loops. No program is run."""

import collections
import dataclasses
import pathlib
import re

import pytest

import support
import symbolizer
from readers import as_json

SOURCES = support.PROGRAMS / "loops"
CLANG_TARGETS = {"x86_64": "x86_64-linux-gnu", "i386": "i386-linux-gnu",
                 "arm64": "aarch64-linux-gnu"}


@dataclasses.dataclass(frozen=True)
class Build:
    source: str
    compiler: str
    arch: str
    flags: str

    def __str__(self):
        return "-".join((self.source, self.compiler, self.arch, self.flags.replace(" ", "")))

    def command(self):
        if self.compiler == "clang":
            return ["clang", f"--target={CLANG_TARGETS[self.arch]}", "-fuse-ld=lld"]
        triplet = support.TRIPLETS["arm64" if self.arch == "arm64" else "x86_64"]
        name = support.COMPILERS[pathlib.Path(self.source).suffix]
        return [f"{triplet}-{name}", *["-m32"] * (self.arch == "i386")]

    def make(self, folder):
        """What is not defined stays so, as calls through the PLT."""
        output = folder / "code"
        kind = ["-fPIC", "-fno-semantic-interposition", "-shared"]
        if "-fno-pic" in self.flags:
            kind = ["-no-pie", "-Wl,--unresolved-symbols=ignore-all"]
        support.run(*self.command(), "-g", *self.flags.split(), *kind, "-nostdlib",
                    SOURCES / self.source, "-o", output)
        return output


def marks(source, word):
    """The words after a mark, by line."""
    lines = enumerate((SOURCES / source).read_text().splitlines(), 1)
    found = ((at, re.search(rf"\S\s+(?:/\*|!) {word}\b([^*]*)", text)) for at, text in lines)
    return {at: match[1].split() for at, match in found if match}


def instructions(program):
    """The address of each instruction but padding, by function."""
    functions = collections.defaultdict(list)
    for line in support.run("llvm-objdump", "-d", "--no-show-raw-insn", "-j", ".text",
                            program).stdout.splitlines():
        if start := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            addresses = functions[start[1]]
        elif (code := re.match(r" +([0-9a-f]+):\s+(.*)", line)) and "nop" not in code[2]:
            addresses.append(int(code[1], 16))
    return functions


def record(program, stacks):
    recording = program.with_suffix(".hprof")
    text = "".join(" ".join(f"{address:x}" for address in stack) + "\n" for stack in stacks)
    recording.write_bytes(support.run(symbolizer.command("sample_code"), program,
                                      input=text.encode(), text=False).stdout)
    return recording


def record_everywhere(program):
    return record(program, ([at] for function in instructions(program).values() for at in function))


def annotated(recording, symbol):
    return as_json("hprof-annotate", recording, symbol)["functions"][0]


def levels_around(function, instruction, names):
    """As the marks have them: a loop by its name, and an inlined function with brackets."""
    path, at = [], instruction["level"]
    while at is not None:
        level = function["levels"][at]
        path.insert(0, f"{level['function'].split('<')[0].split('::')[-1]}()"
                    if level["function"] else names.get(level["line"], f"line {level['line']}"))
        at = level["parent"]
    return path


def builds(source, compilers, arches, levels):
    return [Build(source, compiler, arch, flags)
            for compiler in compilers for arch in arches for flags in levels]


LEVELS = ("-O0", "-O1", "-O2", "-O3")
BUILDS = [
    *builds("nests.c", ("gcc", "clang"), CLANG_TARGETS, LEVELS),
    *builds("nests.c", ("gcc", "clang"), ("x86_64", "i386"), ("-O2 -fno-pic", "-O0 -fno-pic")),
    *builds("nests.c", ("gcc", "clang"), ("x86_64",), ("-O3 -march=skylake-avx512",)),
    *builds("nests.c", ("gcc", "clang"), ("arm64",), ("-O3 -march=armv8.2-a+sve",)),
    *builds("containers.cc", ("gcc", "clang"), support.TRIPLETS, LEVELS),
    *builds("stencil.f90", ("gcc",), support.TRIPLETS, LEVELS),
]
EVERY_RUN = ("nests.c-gcc-x86_64--O3", "nests.c-gcc-i386--O0", "nests.c-gcc-arm64--O2",
             "nests.c-clang-x86_64--O2-fno-pic", "nests.c-clang-arm64--O2",
             "containers.cc-clang-x86_64--O2", "containers.cc-gcc-arm64--O2",
             "stencil.f90-gcc-x86_64--O3", "stencil.f90-gcc-arm64--O3")


def without_loops(path, outermost):
    """Compilers move code out of a loop, such as its remainder, but not into one."""
    loops = [level for level in path if not level.endswith("()")][:outermost]
    return tuple(level for level in path if level.endswith("()") or level in loops)


@pytest.mark.parametrize("build", [
    pytest.param(build, id=str(build), marks=[] if str(build) in EVERY_RUN else [pytest.mark.slow])
    for build in BUILDS])
def test_loops_have_their_lines_and_levels(build, tmp_path):
    recording = record_everywhere(build.make(tmp_path))
    names = {line: name for line, [name] in marks(build.source, "loop").items()}
    loops, paths = set(), collections.defaultdict(set)
    for summary in as_json("hprof-annotate", recording, "--top", 1000)["functions"]:
        if not (summary["file"] or "").endswith(build.source):
            continue
        function = annotated(recording, summary["symbol"])
        lines = [loop["line"] for loop in function["loops"]]
        assert len(lines) == len(set(lines)), "the versions of a loop are one"
        loops.update(lines)
        for one in function["instructions"]:
            if one["samples"] and (one["file"] or "").endswith(build.source):
                paths[one["line"]].add(tuple(levels_around(function, one, names)))
    assert loops == set(names)
    for line, expected in marks(build.source, "in").items():
        assert not expected or tuple(expected) in paths[line], line
        assert paths[line] <= {without_loops(expected, n) for n in range(len(expected) + 1)}, line


@pytest.fixture(scope="module")
def nests(tmp_path_factory):
    build = Build("nests.c", "gcc", "x86_64", "-O2 -fvisibility=hidden")
    return build.make(tmp_path_factory.mktemp("nests"))


def tree_paths(recording, *options):
    """Self weights by path, without the process."""
    paths, path = collections.Counter(), []
    report = as_json("hprof", "report", "-g", "--percent-limit", 0, *options, recording)
    for node in report["events"][0]["tree"]:
        path[node["depth"]:] = [node["name"]]
        paths[tuple(path[1:])] += node["weight"]
    return +paths


def loop_named(name):
    [line] = [line for line, words in marks("nests.c", "loop").items() if words == [name]]
    return f"loop at nests.c:{line}"


def test_loops_only_add_levels_to_a_tree(nests):
    recording, plain = record_everywhere(nests), collections.Counter()
    with_loops = tree_paths(recording, "--loops")
    for path, weight in with_loops.items():
        plain[tuple(name for name in path if not name.startswith("loop at"))] += weight
    assert plain == tree_paths(recording) != with_loops


def test_a_caller_has_its_loops_too(nests):
    listed = annotated(record_everywhere(nests), "inlining")["instructions"]
    [call] = [int(one["address"], 16) for one in listed
              if one["target"] == "use@plt" and (one["inlined"] or {}).get("function") == "repeat"]
    recording = record(nests, [[call + 4, instructions(nests)["axpy"][0]]])
    assert tree_paths(recording, "--loops") == {
        ("inlining", loop_named("rounds"), "repeat", loop_named("repeat"), "axpy"): 1}
    assert re.search(rf"{loop_named('repeat')} .*\[100.00% of the profile with its calls\]",
                     support.run("hprof-annotate", recording, "inlining").stdout)


def test_a_stripped_binary_has_the_same_loops_by_address(nests, tmp_path):
    def depths(function):
        return {one["address"]: function["loops"][one["loop"]]["depth"]
                for one in function["instructions"] if one["loop"] is not None}

    stripped, recording = tmp_path / "stripped", record_everywhere(nests)
    support.run("strip", "-o", stripped, nests)
    named = {symbol: depths(annotated(recording, symbol)) for symbol in instructions(nests)}
    assert named["checked.cold"] and named["switches"]
    nameless = depths(annotated(record_everywhere(stripped), "stripped"))
    assert set(nameless) == set().union(*named.values())
    # Only lines can tell that a loop with two heads is not two.
    assert nameless.items() >= named["product"].items() and max(named["product"].values()) == 3
    assert re.search(r"loop at 0x[0-9a-f]+ +no vector", support.run(
        "hprof-annotate", stripped.with_suffix(".hprof"), "--all").stdout)


def test_a_vector_loop_and_its_remainder_are_one_and_its_samples_choose_its_share(tmp_path):
    program = Build("nests.c", "gcc", "x86_64", "-O3 -mavx2").make(tmp_path)
    function = annotated(record_everywhere(program), "axpy")
    [loop] = function["loops"]
    assert (loop["copies"], loop["vector_bits"]) == (2, 256)
    assert loop["code"]["vector_float"] == loop["code"]["scalar_float"] == 2
    inside = [one for one in function["instructions"] if one["loop"] == 0]
    assert loop["code"]["all"] == len(inside)
    for mnemonic, share in (("vaddpd", r"[4-6]\d% vector instructions, of up to 256 bits"),
                            ("vaddsd", "<1% vector instructions")):
        [hot] = [int(one["address"], 16) for one in inside if one["mnemonic"] == mnemonic]
        text = support.run("hprof-annotate", record(program, [[hot]])).stdout
        assert re.search(rf"100.00%  {loop_named('axpy')} +{share}", text)


@pytest.mark.parametrize("locale, bar, back, ahead", [("C", "|", "^", "v"),
                                                      ("C.UTF-8", "│", "↑", "↓")])
def test_a_listing_marks_loops_and_jumps(nests, locale, bar, back, ahead):
    recording = record_everywhere(nests)
    text = support.run("hprof-annotate", recording, "product", env={"LC_ALL": locale}).stdout
    assert re.search(rf"% +0%  {loop_named('i')}  for .*\n.*%    {loop_named('k')}  for ", text)
    function = annotated(recording, "product")
    targets = {one["jump"] for one in function["instructions"]}
    for one in function["instructions"]:
        address, jump = int(one["address"], 16), one["jump"] and int(one["jump"], 16)
        depth = 0 if one["loop"] is None else function["loops"][one["loop"]]["depth"]
        arrow = " " if not jump else back if jump < address else ahead
        mark = ">" if one["address"] in targets else " "
        assert f"  {f'{bar} ' * depth}  {mark} {address:x} {arrow} {one['mnemonic']}" in text
        assert bool(jump) == one["mnemonic"].startswith("j")


# By vector bits or 0, and whether it is floating-point arithmetic and a division.
KINDS = {
    "x86_64": {
        (0, 0, 0): "movaps %xmm0,%xmm1; pxor %xmm1,%xmm1; xorps (%rax),%xmm0; movsd (%rax),%xmm0;"
                   "cvtsi2sd %eax,%xmm0; ucomisd %xmm0,%xmm1; movq %xmm0,%rax; vzeroupper;"
                   "kmovw %k1,%eax; shlx %eax,%ebx,%ecx; crc32 %eax,%ebx; fld1; imul %ebx",
        (0, 0, 1): "idivq (%rax)",
        (0, 1, 0): "addsd %xmm0,%xmm1; vfmadd231sd %xmm0,%xmm1,%xmm2; roundsd $1,%xmm0,%xmm0;"
                   "fmulp; vaddsh %xmm0,%xmm1,%xmm2; vmaxss %xmm20,%xmm1,%xmm2",
        (0, 1, 1): "divsd (%rax),%xmm8; sqrtss %xmm0,%xmm0; fdivl (%rax); fsqrt",
        (128, 0, 0): "movups (%rax),%xmm0; paddd %xmm0,%xmm1; pshufb %xmm0,%xmm1; pxor %xmm0,%xmm1",
        (128, 1, 0): "mulpd %xmm8,%xmm1; haddps %xmm0,%xmm1",
        (256, 0, 0): "vmovapd %ymm0,%ymm1; vandps %ymm0,%ymm1,%ymm2; vpermq $1,%ymm0,%ymm1",
        (256, 1, 0): "vfnmadd213pd (%rax),%ymm1,%ymm2; vaddps %ymm17,%ymm1,%ymm2",
        (512, 0, 0): "vpternlogd $1,%zmm0,%zmm1,%zmm2; vpdpbusd %zmm0,%zmm1,%zmm2",
        (512, 1, 0): "vaddpd {rz-sae},%zmm0,%zmm1,%zmm2; vfmadd132ph %zmm0,%zmm1,%zmm2",
        (512, 1, 1): "vdivpd (%rax){1to8},%zmm1,%zmm2",
    },
    "arm64": {
        (0, 0, 0): "mov v0.16b,v1.16b; movi v0.2d,#0; fmov d0,d1; ldr d0,[x0]; ldp d0,d1,[x0];"
                   "scvtf d0,x0; fcmp d0,d1; whilelo p0.d,x0,x1; incd x0; ptrue p0.b; mul x0,x1,x2",
        (0, 0, 1): "sdiv x0,x1,x2; udiv w0,w1,w2",
        (0, 1, 0): "fadd d0,d1,d2; fmadd s0,s1,s2,s3; fmul d0,d1,v2.d[1]; frintm d0,d1",
        (0, 1, 1): "fdiv d0,d1,d2; fsqrt s0,s1",
        (64, 1, 0): "fadd v0.2s,v1.2s,v2.2s",
        (128, 0, 0): "ldr q0,[x0]; stp q0,q1,[x0]; ld2 {v0.4s,v1.4s},[x0]; add v0.4s,v1.4s,v2.4s;"
                     "orr v0.16b,v1.16b,v2.16b; fcmgt v0.2d,v1.2d,v2.2d; ld1d z0.d,p0/z,[x0];"
                     "add z0.s,z1.s,z2.s; scvtf z0.d,p0/m,z1.d; st1w z0.s,p0,[x0]",
        (128, 1, 0): "fmla v0.2d,v1.2d,v2.2d; fmul v0.4s,v1.4s,v2.s[1]; fadd v0.8h,v1.8h,v2.8h;"
                     "fmad z0.d,p0/m,z1.d,z2.d; fadd z0.s,z1.s,z2.s",
        (128, 1, 1): "fdiv v0.2d,v1.2d,v2.2d; fsqrt v0.4s,v1.4s; fdivr z0.d,p0/m,z0.d,z1.d;"
                     "fsqrt z0.s,p0/m,z1.s",
    },
}


@pytest.mark.parametrize("arch", KINDS)
def test_instructions_are_classed_also_where_capstone_fails(arch, tmp_path):
    expected = {text: kind for kind, texts in KINDS[arch].items() for text in texts.split(";")}
    start, jump = (".arch armv8.2-a+sve+fp16", "b") if arch == "arm64" else ("", "jmp")
    source = "".join(f".type f{i},%function\nf{i}: {text}\n{jump} f{i}\n.size f{i},.-f{i}\n"
                     for i, text in enumerate(expected))
    support.run(f"{support.TRIPLETS[arch]}-gcc", "-shared", "-nostdlib", "-x", "assembler", "-",
                "-o", tmp_path / "code", input=f"{start}\n{source}")
    labels = symbolizer.labels(tmp_path / "code")
    recording = record(tmp_path / "code", [[labels[f"f{i}"]] for i in range(len(expected))])
    found = {}
    for function in as_json("hprof-annotate", recording, "--top", 1000)["functions"]:
        [loop] = function["loops"]
        code, bits = loop["code"], loop["vector_bits"] or 0
        assert code["all"] == 2 and code["vector"] == bool(bits)
        found[list(expected)[int(function["symbol"][1:])]] = (
            bits, code["vector_float" if bits else "scalar_float"], code["divisions"])
    assert found == expected


def test_an_imported_profile_has_its_source_lines(tmp_path):
    (tmp_path / "heat.c").write_text("".join(f"line {number};\n" for number in range(1, 31)))
    (tmp_path / "callgrind.out").write_text(
        "# callgrind format\nevents: Ir\nfl=/old/heat.c\nfn=sweep\n20 10\n3 60\n5 30\n"
        "cfn=other\ncalls=1 25\n5 100\nfn=other\n25 100\n")
    words = ("hprof-annotate", tmp_path / "callgrind.out", f"--prefix-map=/old={tmp_path}")
    assert re.search(r"%  sweep .*\n +60.00%  heat.c:3 +line 3;", support.run(*words).stdout)
    result = support.run(*words, "sweep")
    assert re.search(r"Source\n 60.00% .* heat.c:3  line 3;\n +heat.c:4  line 4;\n"
                     r" 30.00% .* line 5;  \[50.00% of the profile is in this call\]\n\n"
                     r" 10.00% .* heat.c:20  line 20;\n$", result.stdout)
    assert not result.stderr
