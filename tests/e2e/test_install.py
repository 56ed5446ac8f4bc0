# SPDX-License-Identifier: GPL-2.0-only
"""make install and uninstall, what they bring, and the tarball. tests/install has the slow part."""

import os
import re
import shlex
import shutil

import pytest

import support
from installing import VERSION, make
from second_reader import Recording

SOURCES = support.PROGRAMS / "installed"
LIBDIR = "lib/some-linux-gnu"


def files(tree):
    return {str(path.relative_to(tree)) for path in tree.rglob("*")
            if path.is_symlink() or path.is_file()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Staged as by a packager, and then put where it belongs."""
    top = tmp_path_factory.mktemp("install")
    final = top / "the prefix"
    make("install", f"DESTDIR={top}/stage", f"PREFIX={final}", f"LIBDIR={final}/{LIBDIR}")
    assert not final.exists()
    (top / "stage" / final.relative_to("/")).rename(final)
    assert not files(top / "stage")
    return final


def regions(prefix, program):
    output = program.with_suffix(".data")
    support.run(prefix / "bin/hprof", "record", "--source", "signal", "-o", output, "--", program)
    return {one.path[-1] for one in Recording(output).sums}


@pytest.mark.parametrize("option, library", [("-g", "runtime"), ("--heap", "heap"),
                                             ("--mpi", "mpi")])
def test_programs_preload_the_installed_libraries(prefix, tmp_path, option, library):
    maps = support.run(prefix / "bin/hprof", "record", "--source", "signal", option, "--", "cat",
                       "/proc/self/maps", cwd=tmp_path).stdout
    assert f"{prefix}/{LIBDIR}/hprof/libhprof-{library}.so" in maps
    assert str(support.BUILD) not in maps


def test_cc_takes_the_installed_files_and_no_run_path_of_other_libraries(prefix, tmp_path):
    program = tmp_path / "marked"
    support.run(prefix / "bin/hprof", "cc", "gcc", SOURCES / "marked.c", "-o", program)
    assert regions(prefix, program) == {"main", "own", "borrowed"}
    dynamic = support.run("readelf", "--dynamic", program).stdout
    assert f"[{prefix}/lib/hprof]" in dynamic and "[libhprof.so.0]" in dynamic


def build_with_pkg_config(libdir, compiler, source, program):
    flags = support.run("pkg-config", "--cflags", "--libs", f"hprof = {VERSION}",
                        env={"PKG_CONFIG_PATH": str(libdir / "pkgconfig")}).stdout
    support.run(compiler, SOURCES / source, *shlex.split(flags), f"-Wl,-rpath,{libdir}",
                "-o", program)


@pytest.mark.parametrize("compiler, source, expected", [("gcc", "marked.c", {"own", "borrowed"}),
                                                        ("gfortran", "marked.f90", {"own"})])
def test_pkg_config(prefix, tmp_path, compiler, source, expected):
    build_with_pkg_config(prefix / LIBDIR, compiler, source, tmp_path / "marked")
    assert regions(prefix, tmp_path / "marked") == expected


def test_cmake(prefix, tmp_path):
    alone = {"MAKEFLAGS": ""}
    support.run("cmake", "-S", SOURCES, "-B", tmp_path,
                "-DCMAKE_C_COMPILER=gcc", f"-DCMAKE_PREFIX_PATH={prefix}/{LIBDIR}/cmake", env=alone)
    support.run("cmake", "--build", tmp_path, env=alone)
    assert regions(prefix, tmp_path / "marked") == {"own", "borrowed"}
    assert "libhprof" not in support.run("readelf", "--dynamic", tmp_path / "unmarked").stdout


def test_the_unit_is_sound(prefix):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    result = support.run("systemd-analyze", "verify", "--man=no",
                         prefix / "lib/systemd/system/hprofd.service")
    assert "hprofd" not in result.stdout + result.stderr


def test_uninstall_takes_what_install_brought_and_nothing_else(tmp_path):
    others = {"usr/local/bin/hprof-conv", "usr/local/share/man/man1/hprof-conv.1",
              "usr/local/lib/hprof/mine"}
    for name in others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    make("install", f"DESTDIR={tmp_path}", preexec_fn=lambda: os.umask(0o077))
    first = files(tmp_path)
    assert all((tmp_path / name).stat().st_mode & 0o004 for name in first - others)
    make("install", "install-dkms", f"DESTDIR={tmp_path}")
    assert files(tmp_path) > first | {f"usr/local/src/hprof-{VERSION}/dkms.conf"}

    make("uninstall", f"DESTDIR={tmp_path}")
    assert files(tmp_path) == others
    assert [path.name for path in tmp_path.rglob("hprof*") if path.is_dir()] == ["hprof"]
    assert "has left nothing in" in make("uninstall", f"DESTDIR={tmp_path}", status=2).stderr


@pytest.mark.parametrize("place", ["~/hprof", "relative", "/a|b"])
def test_a_bad_prefix_is_refused(tmp_path, place):
    result = make("install-dkms", f"DESTDIR={tmp_path}/", f"PREFIX={place}", status=2)
    assert f"cannot install in {place};" in result.stderr and not files(tmp_path)


def test_make_asks_after_every_optional_header():
    pattern = r"__has_include\((<.*?>)\)"
    used = {header for path in support.ROOT.glob("user/*/*.[ch]")
            for header in re.findall(pattern, path.read_text())}
    probe = (support.ROOT / "scripts/make/optional.h").read_text()
    assert used == set(re.findall(pattern, probe))


def test_make_says_what_it_leaves_out(tmp_path):
    built = ("--old-file=tools", "--old-file=manual", "--old-file=module-if-possible")
    assert "OTF2" not in make(*built).stdout
    said = make(*built, f"CPPFLAGS=-nostdinc -I{tmp_path}", "MPICH_CFLAGS=", "VIEWER=no").stdout
    packages = {line.split("  ")[-1].split()[0] for line in said.splitlines() if line[0] == " "}
    assert packages == {"libarchive-dev", "libcurl4-openssl-dev", "libmicrohttpd-dev", "npm",
                        "libmpich-dev", "libopen-trace-format2-dev", "libpfm4-dev", "libpq-dev",
                        "libsqlite3-dev"}


def test_the_tarball_needs_only_an_old_glibc_and_can_be_moved(tmp_path):
    made = make("tarball", f"PORTABLE={tmp_path}/work").stdout.splitlines()[-1]
    tree = tmp_path / "moved"
    tree.mkdir()
    support.run("tar", "--extract", "--strip-components=1", "--file", made, cwd=tree)
    shutil.rmtree(tmp_path / "work")

    dynamic = support.run("readelf", "--dynamic", "--version-info", *tree.glob("bin/*"),
                          *tree.glob("lib/**/*.so")).stdout
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", dynamic))) == 17
    assert "GLIBC_PRIVATE" not in dynamic and "GLIBC_ABI" not in dynamic
    assert set(re.findall(r"NEEDED.*\[lib(\w+)", dynamic)) <= {"c", "m", "dl", "pthread", "rt",
                                                               "hprof"}
    build_with_pkg_config(tree / "lib", "gcc", "marked.c", tmp_path / "marked")
    assert regions(tree, tmp_path / "marked") == {"own", "borrowed"}
