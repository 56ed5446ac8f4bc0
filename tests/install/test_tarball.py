# SPDX-License-Identifier: GPL-2.0-only
"""What `make tarball` has built, as nobody, in trees whose only C library is an old one."""

import dataclasses
import os
import pathlib
import shutil

import pytest

import debian_roots as roots
import servers
import support
from lab import debian, host
from second_reader import Recording

BULLSEYE = "Debian 11"
BULLSEYE_PACKAGES = ("libc6-dev", "perl-base", "libcurl4")
PERL = "perl -e '$count{$_ % 1000}++ for 1 .. 5e6'"
OTHERS = [path for path in os.environ.get("HPROF_OLD_GLIBCS", "").split(":") if path]
MOVED = "/home/grid user/sw"
ENTER = """for name in dev proc sys; do mount --rbind "/$name" "$0/$name"; done
    exec chroot --userspec=65534:65534 --groups= "$0" /bin/busybox sh -ec "cd /work; $1" """


@dataclasses.dataclass
class Node:
    tree: pathlib.Path
    name: str

    def sh(self, script, status=0):
        return support.run("unshare", "--mount", "--propagation=private", "env", "-i",
                           f"PATH={MOVED}/bin:/usr/sbin:/usr/bin:/bin", "HOME=/work",
                           "sh", "-ec", ENTER, self.tree, script, status=status)

    def build(self, *prefix):
        own = self.tree / MOVED.lstrip("/")
        directories = [path.parent for path in self.tree.rglob("libc.so*")]
        support.run(*prefix, "gcc", "-O2", "-g", f"--sysroot={self.tree}", f"-I{own}/include",
                    *(flag for path in directories for flag in (f"-B{path}", f"-L{path}")),
                    support.PROGRAMS / "installed/old_node.c", f"-L{own}/lib", "-lhprof", "-ldl",
                    "-pthread", f"-Wl,-rpath,{MOVED}/lib/hprof", "-o", self.tree / "work/old_node")

    def stacks(self, options=""):
        return support.parse_folded(self.sh(f"hprof export --format folded {options}").stdout)


def unpacked(name, suite, packages):
    def fill(entry):
        archive = debian.Archive(host.ARCH, suite)
        archive.unpack(archive.with_dependencies(packages), entry / "tree")

    return host.cached(name, packages, fill) / "tree"


@pytest.fixture(scope="module", params=[BULLSEYE, *OTHERS])
def node(request, tmp_path_factory):
    tree = tmp_path_factory.mktemp("node")
    is_debian = request.param == BULLSEYE
    source = unpacked("bullseye", "bullseye", BULLSEYE_PACKAGES) if is_debian else request.param
    support.run("cp", "--archive", f"{source}/.", tree)
    for name in ("bin", "dev", "proc", "sys", "tmp", "work", MOVED.lstrip("/")):
        (tree / name).mkdir(parents=True, exist_ok=True)
    for name in ("tmp", "work"):
        (tree / name).chmod(0o1777)
    tree.chmod(0o755)
    shutil.copy(unpacked("busybox", None, ("busybox-static",)) / "bin/busybox", tree / "bin")
    [tarball] = (support.BUILD / "tarball").glob("*.tar.gz")
    support.run("tar", "--extract", "--strip-components=1", "--file", tarball,
                cwd=tree / MOVED.lstrip("/"))
    node = Node(tree, request.param)
    node.build()
    assert node.sh("id -u").stdout == "65534\n"
    assert int(node.sh("./old_node").stdout.split(".")[1]) < 32
    yield node
    shutil.rmtree(tree)


@pytest.fixture
def debian_node(node):
    if node.name != BULLSEYE:
        pytest.skip("this tree has only a C library")
    return node


@pytest.mark.parametrize("options", ["--source signal", "--source signal --mpi", "--source perf"])
def test_threads_children_and_regions(node, options, request):
    if "perf" in options:
        request.getfixturevalue("perf_events")
    node.sh(f"hprof record {options} -e cpu-clock -g -- ./old_node")
    stacks = node.stacks()
    assert any(stack[-2:] == ("in_thread", "spin") and len(stack) > 4 for stack in stacks)
    assert any(stack[-2:] == ("after_exec", "spin") and "_start" in stack for stack in stacks)
    assert {one.path[-1] for one in Recording(node.tree / "work/hprof.data").sums} == {"threaded"}
    assert "old_node.c:" in node.sh("hprof-annotate").stdout


def test_the_heap(node):
    node.sh("hprof record --heap -- ./old_node")
    assert [size for stack, size in node.stacks().items() if stack[-1] == "in_thread"] == [123456]


def test_the_self_test(node):
    node.sh("hprof doctor --self-test")


def test_a_real_program(debian_node):
    roots.check_profile(debian_node.sh, PERL, "Perl_hv_common")


def test_uploading_with_the_nodes_libcurl(debian_node, tmp_path):
    with servers.serve(tmp_path / "runs.db", tmp_path) as server:
        debian_node.sh(f"HPROF_TOKEN={server.token} hprof record -g --tag workload=on-the-grid "
                       f"--upload {server.base} -- {PERL}")
        assert "on-the-grid" in str(server.get("runs"))


def test_instrumented_functions(node):
    node.build(node.tree / MOVED.lstrip("/") / "bin/hprof", "cc")
    node.sh("hprof record --source signal -- ./old_node")
    paths = {tuple(one.path) for one in Recording(node.tree / "work/hprof.data").sums}
    assert ("in_thread", "threaded", "spin") in paths
