# SPDX-License-Identifier: GPL-2.0-only
"""The table compiler and the walker against libdw, and against a program's own calls.

The witnesses are in tests/unwind/. With -s, the tests print their counts.
"""

import itertools
import json
import os
import pathlib
import re
import struct

import pytest

import real_programs
import support

SAMPLES = int(os.environ.get("UNWIND_SAMPLES", 1000))
LIBRARIES = {"x86_64": "/usr/lib/x86_64-linux-gnu", "arm64": "/usr/aarch64-linux-gnu/lib",
             "i386": "/usr/lib32"}
COMPILERS = {"x86_64": ["gcc"], "arm64": ["aarch64-linux-gnu-gcc"], "i386": ["gcc-12", "-m32"]}
ONLY_DEBUG_FRAME = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


@pytest.fixture(scope="module")
def witness(program):
    def run(name, *arguments, **options):
        sources = support.ROOT / "tests" / "unwind"
        tracee = [] if name == "rows" else [sources / "tracee.c"]
        tool = program(sources / f"{name}.c", *tracee, "-D_GNU_SOURCE", f"-I{support.ROOT}/user",
                       support.BUILD / "obj/x86_64/libhprof.a", "-ldw", "-lelf", "-lzstd", "-lz",
                       "-llzma", "-lxxhash")
        result = support.run(tool, *arguments, **options)
        print(f"\n{name}", *arguments, f"\n{result.stderr}{result.stdout}", end="")
        return json.loads(result.stdout)

    return run


@pytest.fixture(scope="module")
def awkward(program):
    def build(arch, *flags):
        compiler, *usual = COMPILERS[arch]
        return program("awkward_frames.c", *usual, *flags, compiler=compiler)

    return build


def assert_rows_agree(rows, at_least):
    assert rows["equal"] >= at_least
    assert rows["different"] == rows["unsupported"] == rows["partial"] == 0


@pytest.mark.parametrize("arch", LIBRARIES)
def test_every_row_of_libc(witness, arch):
    rows = witness("rows", f"{LIBRARIES[arch]}/libc.so.6")
    assert_rows_agree(rows, 10_000)
    # The entry point and makecontext()'s start; and glibc's mistakes in hand-written x86.
    assert rows["rooted"] < 10
    assert rows["repaired"] + rows["backward"] <= {"x86_64": 5, "arm64": 0, "i386": 200}[arch]


@pytest.mark.parametrize("name", ["libstdc++-x86_64", "libstdc++-arm64", "cc1-x86_64", "perf-arm64",
                                  "libcrypto-x86_64"])
def test_every_row(witness, name):
    name, arch = name.split("-")
    if name == "perf":
        sysroot = support.run(support.VM, "--arch", arch, "--print", "sysroot").stdout.strip()
        path = f"{sysroot}/usr/bin/perf"
    elif name == "cc1":
        path = real_programs.CC1
    else:
        path = min(pathlib.Path(LIBRARIES[arch]).glob(f"{name}.so.*"))
    rows = witness("rows", path)
    assert_rows_agree(rows, 10_000)
    assert rows["repaired"] == rows["backward"] == 0
    assert rows["rooted"] <= 1  # arm64's _start says so only from its second instruction on


@pytest.mark.parametrize("flags", [("-mbranch-protection=standard",),
                                   ("-mbranch-protection=pac-ret+b-key", "-fomit-frame-pointer")])
def test_rows_with_pointer_authentication(witness, awkward, tmp_path, flags):
    """libdw cannot read these, so they are held against the same code with the signing unsaid."""
    assembly = awkward("arm64", "-S", *flags).read_text()
    unsaid = [line for line in assembly.splitlines()
              if "cfi_window_save" not in line and "cfi_b_key_frame" not in line]
    assert len(unsaid) < len(assembly.splitlines())
    for name, text in ("signed", assembly), ("unsaid", "\n".join(unsaid) + "\n"):
        support.run(*COMPILERS["arm64"], "-xassembler", "-", "-o", tmp_path / name, input=text)
    assert_rows_agree(witness("rows", tmp_path / "unsaid", tmp_path / "signed"), 20)


@pytest.mark.parametrize("arch", LIBRARIES)
@pytest.mark.parametrize("form", ["zlib", "zlib-gnu", "zstd", "separate"])
def test_debug_frame(witness, awkward, tmp_path, arch, form):
    original, copy = awkward(arch, *ONLY_DEBUG_FRAME), tmp_path / "copy"
    objcopy = "aarch64-linux-gnu-objcopy" if arch == "arm64" else "objcopy"
    if form == "separate":
        support.run(objcopy, "--strip-all", original, copy)
        support.run(objcopy, "--only-keep-debug", "--compress-debug-sections", original,
                    tmp_path / "debug")
        assert_rows_agree(witness("rows", original, copy, tmp_path / "debug"), 15)
        assert witness("rows", original, copy)["different"] > 0
    else:
        support.run(objcopy, f"--compress-debug-sections={form}", original, copy)
        assert_rows_agree(witness("rows", original, copy), 15)


@pytest.mark.parametrize("arch", LIBRARIES)
def test_no_section_headers(witness, tmp_path, arch):
    original = f"{LIBRARIES[arch]}/libm.so.6"
    support.run("llvm-objcopy", "--strip-sections", original, tmp_path / "copy")
    assert_rows_agree(witness("rows", original, tmp_path / "copy"), 1000)


def with_few_descriptions(path):
    """The file, with all but every 16th entry of .eh_frame emptied."""
    image = bytearray(pathlib.Path(path).read_bytes())
    sections = support.run("readelf", "-SW", path).stdout
    at = int(re.search(r"\.eh_frame +\w+ +\w+ (\w+)", sections)[1], 16)
    for number in itertools.count():
        length, common = struct.unpack_from("<II", image, at)
        if not length:
            return image
        if common and number % 16:
            struct.pack_into("<I", image, at + 12, 0)
        at += 4 + length


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_inferred_rules_are_the_compilers(witness, tmp_path, arch):
    original = f"{LIBRARIES[arch]}/libstdc++.so.6"
    (tmp_path / "bare").write_bytes(with_few_descriptions(original))
    assert_rows_agree(witness("rows", "--inferred", original, tmp_path / "bare"), 1000)


@pytest.mark.parametrize("arch, flags", [
    *(("x86_64", f"-fuse-ld={linker}") for linker in ("bfd", "gold", "lld", "mold")),
    ("x86_64", "-static"),
    ("x86_64", "-fuse-ld=lld -fcf-protection -Wl,-z,force-ibt"),
    ("x86_64", "-no-pie -fno-pie -s -Wl,-z,ibtplt,--no-ld-generated-unwind-info"),
    *(("i386", f"-fuse-ld={linker}") for linker in ("bfd", "lld", "mold")),
])
def test_every_instruction(witness, awkward, arch, flags):
    loader = ["--loader"] if (arch, flags) == ("x86_64", "-fuse-ld=bfd") else []
    steps = witness("steps", *loader, awkward(arch, *flags.split()))
    assert steps["right"] > 1000 and steps["inferred"] > 20
    # On i386, _start calls two instructions that lie within itself, and so count as the root.
    assert steps["wrong"] <= (2 if arch == "i386" else 0)


@pytest.mark.parametrize("name", real_programs.COMMANDS)
def test_samples_of_real_programs(witness, tmp_path, name):
    real_programs.prepare(tmp_path)
    samples = witness("samples", SAMPLES, *real_programs.COMMANDS[name], cwd=tmp_path)
    assert samples["different"] == 0
    assert samples["equal"] >= 0.99 * SAMPLES and samples["frames"] > 5 * SAMPLES
    assert samples["incomplete"] <= 0.001 * SAMPLES
