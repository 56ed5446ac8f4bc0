# SPDX-License-Identifier: GPL-2.0-only
"""This machine: the source tree, commands, and a cache that many processes may fill at once."""

import contextlib
import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HPROF_BUILD") or ROOT / "build").resolve()
CACHE = Path(os.environ.get("HPROF_LAB_CACHE") or Path.home() / ".cache" / "hprof-lab").resolve()
ARCH = platform.machine().replace("aarch64", "arm64")


class LabError(Exception):
    """A failure of the lab or of the guest's kernel, rather than of the guest's command."""


def note(message: str) -> None:
    print(f"vm: {message}", file=sys.stderr, flush=True)


def run(*command: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    """Returns a command's output. Its messages are shown only if it fails."""
    # An enclosing make must not pass its variables and job slots on to ours.
    env = {name: value for name, value in os.environ.items()
           if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")}
    result = subprocess.run(command, cwd=cwd, env={**env, "LC_ALL": "C"}, input=stdin,
                            capture_output=True, text=True, errors="surrogateescape")
    if result.returncode:
        raise LabError(f"{shlex.join(map(str, command))} failed:\n{result.stderr.rstrip()}")
    return result.stdout


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, recipe: object, fill: Callable[[Path], None]) -> Path:
    """The directory that `fill` made, once, for this recipe. It appears whole or not at all."""
    entry = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    if entry.exists():
        return entry
    with locked(CACHE / "locks" / entry.name):
        if not entry.exists():
            note(f"preparing {entry}")
            draft = CACHE / "drafts" / entry.name
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            fill(draft)
            draft.rename(entry)
    return entry
