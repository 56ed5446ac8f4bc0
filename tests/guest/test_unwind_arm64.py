# SPDX-License-Identifier: GPL-2.0-only
"""Single-steps arm64 programs, as tests/e2e/test_unwind.py does x86 ones, on an emulated CPU."""

import json
import os
import shutil

import pytest

import support

MACHINE = support.Machine("arm64", "6.12")
BUILDS = {
    "bfd": ["-fomit-frame-pointer"],
    "gold": ["-fuse-ld=gold"],
    "lld": ["-fuse-ld=lld", "-mbranch-protection=standard"],
    "mold": ["-fuse-ld=mold", "-mbranch-protection=pac-ret+leaf+b-key"],
}


@pytest.fixture(scope="module")
def steps(guest, program, tmp_path_factory):
    """A directory with the witness's counts for each build."""
    linkers = tmp_path_factory.mktemp("linkers")
    for name in "ld.lld", "ld.mold":
        (linkers / name).symlink_to(shutil.which(name))
    programs = [program("awkward_frames.c", f"-B{linkers}", *flags, arch="arm64", name=name)
                for name, flags in BUILDS.items()]
    sysroot = support.run(support.VM, "--arch", "arm64", "--print", "sysroot").stdout.strip()
    libraries = [f"{sysroot}/{lib}/aarch64-linux-gnu" for lib in ("usr/lib", "lib")]
    build = os.path.relpath(support.BUILD / "arm64", support.ROOT)  # the lab's, as it spells it
    support.run("flock", support.BUILD / "vm.lock", "make", "-j2", "tools", "ARCH=arm64",
                f"BUILD={build}", f"SYSROOT={sysroot}", cwd=support.ROOT)
    sources = support.ROOT / "tests" / "unwind"
    witness = program(sources / "steps.c", sources / "tracee.c", f"--sysroot={sysroot}",
                      "-D_GNU_SOURCE", f"-I{support.ROOT}/user",
                      support.BUILD / "arm64/obj/arm64/libhprof.a",
                      *(f"-L{path}" for path in libraries),
                      f"-Wl,-rpath-link,{':'.join(libraries)}",
                      "-lelf", "-lzstd", "-lz", "-llzma", "-lxxhash", arch="arm64")
    script = "\n".join(f"./steps ./{name} > out/{name} 2> out/{name}.log" for name in BUILDS)
    return guest(MACHINE, script, add=[witness, *programs], cpus=1,
                 **{"cpu-model": "max,pauth-impdef=on", "no-module": True}).out


@pytest.mark.parametrize("name", BUILDS)
def test_every_instruction(steps, name):
    counts = json.loads((steps / name).read_text())
    print(name, counts)
    assert counts["wrong"] == 0, (steps / f"{name}.log").read_text()
    assert counts["right"] > 1000 and counts["inferred"] > 20
