# SPDX-License-Identifier: GPL-2.0-only
"""A Debian 12 root with only git and make, which takes its mirrors from this machine."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from . import debian, host

SUITE = "bookworm"
MARK = "etc/hprof-lab-root"
CERTIFICATES = "etc/host-certificates.crt"
HOST_CERTIFICATES = Path(os.environ.get("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt"))
PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
APT_SETTINGS = ("Acquire::http", "Acquire::https", "Acquire::Check-Valid-Until",
                "Acquire::Check-Date")

# Its arguments are the root, pairs of directories to bind, --, and the command. After a mere chroot
# the kernel would refuse user namespaces, which tests use.
ENTER = """
root=$1
shift
mount --bind "$root" "$root"
for name in dev proc sys; do mount --rbind "/$name" "$root/$name"; done
while [ "$1" != -- ]; do
    mkdir -p "$root$2"
    mount --bind "$1" "$root$2"
    shift 2
done
cd "$root"
pivot_root . mnt
umount --lazy /mnt
exec setpriv --bounding-set=-sys_module --inh-caps=-sys_module "$@"
"""


def _sources() -> str:
    listing = host.run("apt-get", "-c", _apt_config(), "indextargets", "--format",
                       "deb $(REPO_URI) $(RELEASE) main", "Origin: Debian")
    lines = {line for line in listing.splitlines() if line.split()[2].startswith(SUITE)}
    if not lines:
        raise host.LabError(f"none of this machine's apt sources is a mirror of Debian {SUITE}")
    return "".join(f"{line}\n" for line in sorted(lines))


def _apt_config() -> Path:
    archive = debian.Archive(host.ARCH)
    archive.mirror()  # fetches the lists, if need be
    return archive.state / "config"


def _bootstrap(entry: Path) -> None:
    host.run("unshare", "--mount", "--propagation=private", "debootstrap", "--variant=minbase",
             "--include=git,make", SUITE, entry / "root", debian.Archive(host.ARCH).mirror())


def _network_variables() -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items()
                 if name in PROXIES or name.lower() == "npm_config_registry"}
    if shutil.which("npm"):
        variables["npm_config_registry"] = host.run("npm", "config", "get", "registry").strip()
    if HOST_CERTIFICATES.exists():
        variables["NODE_EXTRA_CA_CERTS"] = f"/{CERTIFICATES}"
    return variables


class Root:
    """Its mounts exist only for the command that runs in it, which cannot load a module."""

    def __init__(self, path: Path) -> None:
        if os.geteuid():
            raise host.LabError("debootstrap needs root; run this through sudo")
        self.path = path.resolve()
        self.binds: dict[Path, str] = {}
        self.variables = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
                          "HOME": "/root", "LANG": "C.UTF-8", **_network_variables()}
        if not (self.path / MARK).exists():
            self._create()

    def _create(self) -> None:
        if self.path.exists() and any(self.path.iterdir()):
            raise host.LabError(f"{self.path} is neither empty nor a whole root; name another")
        self.path.mkdir(parents=True, exist_ok=True)
        bare = host.cached(f"bare-{SUITE}", host.ARCH, _bootstrap) / "root"
        host.run("cp", "--archive", f"{bare}/.", self.path)
        for name in ("etc/hosts", "etc/resolv.conf"):
            (self.path / name).write_text(Path("/", name).read_text())
        settings = host.run("apt-config", "dump", "--no-empty", *APT_SETTINGS)
        if HOST_CERTIFICATES.exists():
            shutil.copy(HOST_CERTIFICATES, self.path / CERTIFICATES)
            settings += f'Acquire::https::CaInfo "/{CERTIFICATES}";\n'
        (self.path / "etc/apt/apt.conf.d/90host").write_text(settings)
        (self.path / "etc/apt/sources.list").write_text(_sources())
        (self.path / "etc/dpkg/dpkg.cfg.d/unsafe-io").write_text("force-unsafe-io\n")
        # It shares this machine's network, so no package may start its service.
        (self.path / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (self.path / "usr/sbin/policy-rc.d").chmod(0o755)
        (self.path / MARK).touch()

    def command(self, script: str, variables: Mapping[str, str] = {}) -> list[str]:
        """The words that run `script` there under `sh -e`, with none of our environment."""
        binds = [str(word) for pair in self.binds.items() for word in pair]
        settings = [f"{name}={value}" for name, value in {**self.variables, **variables}.items()]
        return ["unshare", "--mount", "--propagation=private", "sh", "-ec", ENTER, "sh",
                str(self.path), *binds, "--", "env", "-i", *settings, "sh", "-ec", script]

    def run(self, script: str) -> int:
        return subprocess.run(self.command(script)).returncode

    def receive_repository(self) -> str:
        """Gives it this tree's last commit. Returns the URL to clone there."""
        shutil.rmtree(self.path / "srv/hprof.git", ignore_errors=True)
        host.run("git", "clone", "--bare", "--depth=1", host.ROOT.as_uri(),
                 self.path / "srv/hprof.git")
        return "file:///srv/hprof.git"
