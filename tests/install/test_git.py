# SPDX-License-Identifier: GPL-2.0-only
"""The last commit, cloned by URL and built with none of the optional dependencies."""

import pathlib
import shutil

import pytest

import debian_roots as roots
import support

PREFIX = "/opt/hprof"
CLONE = "git clone --quiet {} /srv/clone; cd /srv/clone"


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    with roots.bare(tmp_path_factory.mktemp("root")) as machine:
        if shutil.which("ccache"):
            machine.sh(f"{roots.INSTALL} ccache")
            machine.binds[pathlib.Path(support.run("ccache", "-k", "cache_dir").stdout.strip())] = (
                "/var/cache/ccache")
            machine.variables.update(CCACHE_DIR="/var/cache/ccache", CCACHE_NOHASHDIR="1",
                                     CCACHE_MAXSIZE="0")
        machine.clone = CLONE.format(machine.receive_repository())
        machine.said = machine.sh(f"""{machine.clone}
            scripts/setup minimal
            make
            make install PREFIX={PREFIX} > /dev/null
            rm -r /srv/clone""").stdout
        machine.variables["PATH"] += f":{PREFIX}/bin"
        yield machine


def test_make_lists_what_it_left_out(debian):
    listed = debian.said.partition("Left out of this build")[2]
    for feature in ("CUBE4", "OTF2", "Open MPI", "MPICH", "PostgreSQL", "SQLite", "uploading",
                    "hprof serve", "viewer", "man pages", "Fortran", "names of events"):
        assert feature in listed


def test_it_records_and_annotates(debian):
    roots.check_profile(debian.as_user)
    debian.as_user("hprof doctor --self-test; hprof list; hprof explain real.data")


@pytest.mark.parametrize("command, package", [
    ("hprof export -o out.cubex", "libarchive-dev"),
    ("hprof export -o out.otf2", "libopen-trace-format2-dev"),
    ("hprof view", "libmicrohttpd-dev"),
    ("hprof view --html out.html", "npm"),
    ("hprof warehouse add hprof.data", "libsqlite3-dev"),
    ("hprof warehouse list --db postgresql:///none?host=/work", "libpq-dev"),
    ("HPROF_TOKEN=0123456789abcdef hprof upload --to http://127.0.0.1:0 hprof.data", "libcurl4"),
])
def test_a_missing_feature_says_what_to_install(debian, command, package):
    said = debian.as_user(f"{roots.TRACE}; {command}", status=1).stderr
    assert package in said


def test_a_new_clone_uninstalls_it(debian):
    debian.sh(f"{debian.clone}; make uninstall PREFIX={PREFIX}")
    assert not debian.sh(f"find {PREFIX} ! -type d").stdout
