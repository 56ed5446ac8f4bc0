# SPDX-License-Identifier: GPL-2.0-only
"""Debian packages of any architecture, from the host's apt sources but not its package state."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from . import host

DEBIAN_ARCH = {"arm64": "arm64", "x86_64": "amd64"}
MERGED_INTO_USR = ("bin", "sbin", "lib", "lib32", "lib64")

APT_CONFIG = """
#clear APT::Architectures;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Architecture "{arch}";
APT::Architectures {{ "{arch}"; }};
APT::Install-Recommends "false";
Acquire::Languages "none";
Acquire::Retries "3";
Debug::NoLocking "true";
Dir::State "{state}";
Dir::State::status "{state}/status";
Dir::Cache "{state}";
Dir::Cache::pkgcache "pkgcache.bin";
"""
OTHER_SUITE_CONFIG = """
Dir::Etc::sourcelist "{state}/sources.list";
Dir::Etc::sourceparts "-";
"""
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class Archive:
    """The packages of one architecture, in the host's release or in another `suite`."""

    def __init__(self, arch: str, suite: str | None = None) -> None:
        self.arch = DEBIAN_ARCH[arch]
        self.suite = suite
        self.state = host.CACHE / "-".join(filter(None, ("apt", suite, self.arch)))

    def _write_config(self) -> None:
        config = APT_CONFIG
        if self.suite:
            config += OTHER_SUITE_CONFIG
            mirror = Archive(host.ARCH).mirror()
            suites = sorted({self.suite, self.suite.removesuffix("-backports")})
            (self.state / "sources.list").write_text("".join(
                f"deb [signed-by={KEYRING}] {mirror} {suite} main\n" for suite in suites))
        (self.state / "config").write_text(config.format(arch=self.arch, state=self.state))

    def _update(self) -> None:
        for directory in ("lists/partial", "archives/partial"):
            (self.state / directory).mkdir(parents=True, exist_ok=True)
        (self.state / "status").touch()
        self._write_config()
        try:
            host.run("apt-get", "-c", self.state / "config", "update")
        except host.LabError as error:
            # One broken source among the host's is no reason to give up on the others.
            host.note(str(error))

    def _apt(self, tool: str, *arguments: str, cwd: Path | None = None) -> str:
        command = (tool, "-c", str(self.state / "config"), *arguments)
        with host.locked(host.CACHE / "locks" / self.state.name):
            if (self.state / "config").exists():
                try:
                    return host.run(*command, cwd=cwd)
                except host.LabError:
                    pass  # Debian replaces point releases, so the lists may just be stale.
            self._update()
            return host.run(*command, cwd=cwd)

    def mirror(self) -> str:
        mirrors = self._apt("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
        if not mirrors:
            raise host.LabError("none of this machine's apt sources is a mirror of Debian")
        return mirrors.split()[0]

    def dependency(self, package: str, pattern: str) -> str:
        """The direct dependency of `package` whose name matches."""
        listing = self._apt("apt-cache", "depends", "--important", package)
        match = re.search(rf"Depends: ({pattern})$", listing, re.MULTILINE)
        if not match:
            raise host.LabError(f"{package} depends on nothing like {pattern}")
        return match[1]

    def with_dependencies(self, packages: Iterable[str]) -> list[str]:
        plan = self._apt("apt-get", "install", "--simulate", "--", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def unpack(self, packages: Iterable[str], root: Path) -> None:
        """Unpacks just these packages. No script of theirs is run."""
        for name in MERGED_INTO_USR:
            (root / "usr" / name).mkdir(parents=True, exist_ok=True)
            if not (root / name).is_symlink():
                (root / name).symlink_to(f"usr/{name}")
        with tempfile.TemporaryDirectory(dir=root.parent) as downloads:
            self._apt("apt-get", "download", "--", *packages, cwd=Path(downloads))
            for deb in sorted(Path(downloads).iterdir()):
                _extract(deb, root)
        _confine_links(root)


def _extract(deb: Path, root: Path) -> None:
    # dpkg-deb -x would replace the links into /usr with directories.
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", deb], stdout=subprocess.PIPE) as reader:
        tar = subprocess.run(["tar", "-x", "--keep-directory-symlink", "--no-same-owner"],
                             cwd=root, stdin=reader.stdout)
    if reader.returncode or tar.returncode:
        raise host.LabError(f"cannot unpack {deb.name} into {root}")


def _confine_links(root: Path) -> None:
    """Makes absolute links relative, so that they lead to the same file on host and guest."""
    for path in root.rglob("*"):
        if path.is_symlink() and (target := path.readlink()).is_absolute():
            path.unlink()
            path.symlink_to(os.path.relpath(root / target.relative_to("/"), path.parent))
