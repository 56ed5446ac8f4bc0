# SPDX-License-Identifier: GPL-2.0-only
"""What `make deb` has built, installed in a bare Debian. Only a guest loads the module."""

import re
import shutil

import pytest

import debian_roots as roots
import support
from installing import VERSION
from lab import host
from lab.kernel import Kernel

PACKAGES = "hprof libhprof0 libhprof-dev hprof-dkms"
DEBS = support.BUILD / "deb"
GUEST = support.Machine(host.ARCH, "6.1")
CAP_SYS_MODULE = 16


@pytest.fixture(scope="module")
def release():
    return Kernel(GUEST.arch, GUEST.kernel).module_directory.name


@pytest.fixture(scope="module")
def debian(tmp_path_factory, release):
    with roots.bare(tmp_path_factory.mktemp("root")) as machine:
        bounds = machine.sh("grep CapBnd /proc/self/status").stdout
        assert not int(bounds.split()[1], 16) >> CAP_SYS_MODULE & 1
        for name in PACKAGES.split():
            [deb] = DEBS.glob(f"{name}_*.deb")
            shutil.copy(deb, machine.path / "srv")
        machine.sh(f"{roots.INSTALL} linux-headers-{release}; {roots.INSTALL} /srv/*.deb")
        yield machine


def test_lintian_finds_nothing():
    [changes] = DEBS.glob("*.changes")
    result = support.run("lintian", "--allow-root", "--fail-on=error,warning,override",
                         "--show-overrides", changes)
    assert not result.stdout


def test_it_records_and_annotates(debian):
    roots.check_profile(debian.as_user)


@pytest.mark.parametrize("command, package", [
    ("hprof export -o out.cubex", "libarchive13"),
    ("hprof export -o out.otf2", "libopen-trace-format2-10"),
    ("hprof view", "libmicrohttpd12"),
    ("hprof warehouse list --db postgresql:///none?host=/work", "libpq5"),
])
def test_a_missing_library_is_named(debian, command, package):
    said = debian.as_user(f"{roots.TRACE}; {command}", status=1).stderr
    assert f"(Debian: {package})" in said


def test_programs_build_against_it(debian):
    debian.sh(f"{roots.INSTALL} gcc libc6-dev pkgconf cmake")
    shutil.copytree(support.PROGRAMS / "installed", debian.path / "work/user")
    debian.as_user("""gcc user/marked.c $(pkg-config --cflags --libs hprof) -o by-pkg-config
        hprof cc gcc user/marked.c -o by-cc
        cmake -S user -B cmake && cmake --build cmake""")
    for program in ("by-pkg-config", "by-cc", "cmake/marked"):
        said = debian.as_user(f"hprof record -- ./{program}; hprof report --regions").stdout
        assert "borrowed" in said


def test_the_module_of_dkms_runs_the_unit_in_a_guest(debian, release, guest, tmp_path):
    assert re.fullmatch(rf"hprof/{VERSION}, {release}, \w+: installed\n",
                        debian.sh("dkms status").stdout)
    module = debian.sh(f"modinfo -k {release} -n hprof").stdout.strip()
    assert not [*debian.path.glob("etc/systemd/system/*.wants/hprofd.service")]
    for name in ("hprof", "libhprof0"):
        support.run("dpkg-deb", "--extract", *DEBS.glob(f"{name}_*.deb"), tmp_path / "packaged")
    unit = (tmp_path / "packaged/lib/systemd/system/hprofd.service").read_text()
    variables = " ".join(re.findall(r"^Environment=(.*)", unit, re.MULTILINE))
    [command] = re.findall(r"^ExecStart=(.*)", unit, re.MULTILINE)

    run = guest(GUEST, f"""
        cp -a packaged/usr /
        insmod hprof.ko
        mkdir -p /var/lib/hprof /var/cache/hprof /run/hprof
        export {variables}
        {command} & daemon=$!
        hprof control --wait 2m /run/hprof/control status
        {roots.SQLITE}
        kill $daemon; wait $daemon
        hprof-annotate /var/lib/hprof {roots.HOT} > out/listing
        cp /var/lib/hprof/*Z out/unit.data""",
                add=[tmp_path / "packaged", debian.path / module.lstrip("/"), roots.QUERY],
                packages=["sqlite3"], **{"no-tools": True, "no-module": True})
    assert support.info(run.out / "unit.data")["backend"] in ("shared", "timer")
    assert any("__libc_start_main" in stack and roots.HOT in stack
               for stack in support.folded(run.out / "unit.data"))
    assert (run.out / "listing").read_text().count(" mov") > 10


def test_purging_leaves_nothing(debian):
    debian.sh(f"apt-get purge -y -qq {PACKAGES}")
    assert not debian.sh("find /usr /var/lib/dkms /etc -name '*hprof*' ! -name '*-root'").stdout
