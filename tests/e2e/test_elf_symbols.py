# SPDX-License-Identifier: GPL-2.0-only
"""Functions and PLT stubs get their own names, or none."""

import re
import shutil

import pytest

import support
import symbolizer
from symbolizer import labels

COMPILERS = {"x86_64": ("gcc",), "i386": ("gcc", "-m32"), "arm64": ("aarch64-linux-gnu-gcc",)}
CALLED = {"getpid", "getuid", "random", "rand", "dispatched"}


def name_at(table, address):
    return next((name for addresses, name in table if address in addresses), None)


def linker_flags(linker, folder):
    """A cross compiler looks for other linkers only in its own folders."""
    if linker in ("lld", "mold"):
        (folder / "ld").symlink_to(shutil.which(f"ld.{linker}"))
        return [f"-B{folder}"]
    return [f"-fuse-ld={linker}"]


def stubs_by_callee(path):
    """Where each call_NAME really branches to, by the disassembler."""
    text = support.run("llvm-objdump", "-d", "--no-show-raw-insn", path).stdout
    bodies = re.findall(r"<call_(\w+)>:\n(.*?)\n\n", text, re.S)
    return {name: int(re.findall(r"\s(?:call[lq]?|bl)\s+0x(\w+)", body)[-1], 16)
            for name, body in bodies if name in CALLED}


def style_flags(style, arch, linker):
    if style == "hardened":
        if arch == "arm64":
            marker = ["-Wl,-z,force-bti,-z,pac-plt"] if linker in ("bfd", "lld") else []
            return ["-Wl,-z,now", *marker]
        marker = {"bfd": ["-Wl,-z,ibtplt"], "lld": ["-Wl,-z,force-ibt"]}.get(linker, [])
        return ["-Wl,-z,now", "-fcf-protection", *marker]
    return {"pie": [], "fixed": ["-fno-pie", "-no-pie"], "shared": ["-fPIC", "-shared"]}[style]


@pytest.mark.parametrize("style", ["pie", "fixed", "shared", "hardened"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("arch", COMPILERS)
def test_stubs_are_named_after_what_they_call(arch, linker, style, tmp_path):
    path = tmp_path / "stubs"
    support.run(*COMPILERS[arch], "-O2", symbolizer.SOURCES / "stubs.c", "-o", path,
                *linker_flags(linker, tmp_path), *style_flags(style, arch, linker))
    table, stubs = symbolizer.symbols(path), stubs_by_callee(path)
    assert set(stubs) == CALLED
    for into in (0, 5):
        found = {callee: name_at(table, address + into) for callee, address in stubs.items()}
        assert found == {callee: f"{callee}@plt" for callee in CALLED}


def test_a_static_programs_stubs_are_named(program):
    path = program("images/stubs.c", "-static")
    stub = stubs_by_callee(path)["dispatched"]
    assert name_at(symbolizer.symbols(path), stub) == "dispatched@plt"


@pytest.fixture(params=["x86_64", "arm64"])
def library(request, program, tmp_path):
    built = program("images/neighbours.c", "-shared", "-fPIC", "-fno-toplevel-reorder",
                    arch=request.param)
    return shutil.copy(built, tmp_path / "library")


def names_at_labels(path, places):
    table = symbolizer.symbols(path)
    wanted = ("before", "mark_local", "inside_unsized", "after_unsized", "__real_name")
    return [name_at(table, places[label]) for label in wanted]


ALL_NAMES = ["before", "local", "unsized", "after_unsized", "plain_name"]


def test_labels_and_internal_aliases_name_nothing(library):
    assert names_at_labels(library, labels(library)) == ALL_NAMES


def test_a_stripped_function_never_borrows_its_neighbours_name(library):
    places = labels(library)
    support.run("llvm-strip", library)
    assert names_at_labels(library, places) == ["before", None, "unsized", None, "plain_name"]


def test_mini_debug_info_gives_the_local_names(library, tmp_path):
    places = labels(library)
    support.run("sh", "-ec", """
        llvm-objcopy --only-keep-debug library mini
        llvm-objcopy --strip-all --keep-symbol local --keep-symbol after_unsized mini
        xz mini
        llvm-objcopy --strip-all library
        llvm-objcopy --add-section .gnu_debugdata=mini.xz library""", cwd=tmp_path)
    assert names_at_labels(library, places) == ALL_NAMES


def test_the_current_version_of_a_symbol_names_it():
    libc = support.run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    names = {name for _, name in symbolizer.symbols(libc)}
    assert {"free", "malloc", "write"} <= names
    assert not {"cfree", "__libc_malloc", "__write"} & names


@pytest.mark.parametrize("contents", [b"", b"#!/bin/sh\n", b"\x7fELF\x02\x01\x01" + bytes(20)])
def test_what_is_not_elf_is_refused_by_name(contents, tmp_path):
    (tmp_path / "foreign").write_bytes(contents)
    assert str(tmp_path / "foreign") in symbolizer.run("symbols", tmp_path / "foreign",
                                                       status=1).stderr
