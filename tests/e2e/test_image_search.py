# SPDX-License-Identifier: GPL-2.0-only
"""An image is found wherever its identity is, and another build is never taken for it."""

import concurrent.futures
import functools
import http.server
import os
import shutil
import threading

import pytest

import support
import symbolizer
from symbolizer import SOURCES, ask, labels, line_of

CHAIN = ["outer", "middle", "inner"]


def put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    return target


class Recorded:
    """A program that was recorded at `path`, where nothing is now, and its forms in a store."""

    def __init__(self, program, folder, *flags):
        self.whole = program("images/chain.c", *flags)
        self.rebuilt = program("images/chain.c", "-Dmiddle=impostor", "-Douter=other", *flags)
        self.path = folder / "a b" / "prog"
        self.debug, self.stripped = folder / "store" / "prog.debug", folder / "store" / "stripped"
        self.debug.parent.mkdir()
        support.run("objcopy", "--only-keep-debug", self.whole, self.debug)
        support.run("objcopy", "--strip-all", f"--add-gnu-debuglink={self.debug}", self.whole,
                    self.stripped)
        self.build = symbolizer.identity(self.stripped)
        self.hex = self.build.split(":")[1]
        self.mark = labels(self.whole)["mark_inner"]

    def ask(self, *options, question=None, env=None):
        [answer], problems = ask(self.path, [question or self.mark], *options, build=self.build,
                                 env=env)
        return answer, problems

    def assert_found(self, *options, env=None):
        answer, problems = self.ask(*options, env=env)
        assert (answer.functions, answer.symbol, answer.has_code, problems) == (
            CHAIN, "outer", True, "")

    def refusal(self, *options, env=None):
        return symbolizer.run("lines", self.build, self.path, *options, input="", status=1,
                              env=env or {}).stderr


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HPROF_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def recorded(program, tmp_path):
    return Recorded(program, tmp_path)


@pytest.fixture(params=["sha1", "none"])
def any_identity(request, program, tmp_path):
    return Recorded(program, tmp_path, f"-Wl,--build-id={request.param}")


def test_a_missing_image_gets_the_remedy(any_identity):
    message = any_identity.refusal()
    assert f"cannot find {any_identity.path}" in message
    assert any_identity.hex in message and "--sysroot" in message


def test_a_rebuilt_image_is_never_used(any_identity):
    rebuilt = put(any_identity.rebuilt, any_identity.path)
    symbolizer.run("cache", any_identity.build, rebuilt)
    assert "is not the build that was recorded" in any_identity.refusal("--embedded", rebuilt)


def test_a_pipe_in_the_images_place_is_not_waited_for(recorded):
    recorded.path.parent.mkdir()
    os.mkfifo(recorded.path)
    assert "cannot find" in recorded.refusal()


def test_embedded_files_outlive_a_rebuild(any_identity):
    put(any_identity.rebuilt, any_identity.path)
    any_identity.assert_found("--embedded", any_identity.stripped,
                              "--embedded-debug", any_identity.debug)


@pytest.mark.parametrize("place", ["{here}/prog.debug", "{here}/.debug/prog.debug",
                                   "{debug}/prog.debug", "{debug}{here}/prog.debug"])
def test_debuglink(any_identity, place, tmp_path):
    put(any_identity.stripped, any_identity.path)
    target = tmp_path / place.format(here=any_identity.path.parent, debug=tmp_path / "debug")
    put(any_identity.rebuilt, target)
    answer, problems = any_identity.ask("--debug-dir", tmp_path / "debug")
    assert not answer.frames and answer.has_code and "has no debug information" in problems
    put(any_identity.debug, target)
    any_identity.assert_found("--debug-dir", tmp_path / "debug")


@pytest.mark.parametrize("place", ["usr/lib/debug/.build-id/{first}/{rest}.debug",
                                   "usr/lib/debug{here}/prog.debug", ".{here}/.debug/prog.debug"])
def test_sysroot(recorded, place, tmp_path):
    root = tmp_path / "root"
    put(recorded.rebuilt, recorded.path)
    put(recorded.stripped, root / recorded.path.relative_to("/"))
    put(recorded.debug, root / place.format(first=recorded.hex[:2], rest=recorded.hex[2:],
                                            here=recorded.path.parent))
    recorded.assert_found("--sysroot", root)


def test_an_unstripped_copy_serves_a_stripped_image(recorded, tmp_path):
    put(recorded.stripped, recorded.path)
    recorded.assert_found("--debug-dir", put(recorded.whole, tmp_path / "build" / "prog").parent)


def test_a_truncated_copy_does_not_hide_a_whole_one(recorded, tmp_path):
    put(recorded.whole, recorded.path)
    (tmp_path / "cut").write_bytes(recorded.whole.read_bytes()[:1500])
    recorded.assert_found("--embedded", tmp_path / "cut")


def test_a_debug_file_alone_gives_lines_through_the_recorded_symbol(recorded):
    [(outer, _)] = [row for row in symbolizer.symbols(recorded.whole) if row[1] == "outer"]
    moved = 0x5000
    question = f"offset {recorded.mark + moved:x} {outer.start + moved:x} {len(outer):x} outer"
    answer, problems = recorded.ask("--debug-dir", recorded.debug.parent, question=question)
    assert (answer.functions, answer.has_code) == (CHAIN, False)
    assert "cannot find" in problems


def test_offsets_become_link_time_addresses(program):
    path = program("images/chain.c", "-no-pie")
    mark = labels(path)["mark_inner"]
    answers, _ = ask(path, [f"offset {mark - 0x400000:x}", "offset 7fffffff"])
    assert [answer.address for answer in answers] == [mark, None]


def test_the_cache_outlives_a_rebuild_and_can_be_moved(recorded, cache, tmp_path):
    with concurrent.futures.ThreadPoolExecutor(8) as ranks:
        list(ranks.map(lambda file: symbolizer.run("cache", recorded.build, file),
                       [recorded.whole] * 8))
    symbolizer.run("cache", recorded.build, recorded.stripped)
    assert len(list(cache.iterdir())) == 1
    put(recorded.rebuilt, recorded.path)
    recorded.assert_found(env={"HPROF_CACHE": str(cache.rename(tmp_path / "moved"))})


def test_the_cache_evicts_what_was_used_least_recently(cache, tmp_path):
    (tmp_path / "file").write_bytes(bytes(1000))

    def store(name, size="2500", status=0):
        return symbolizer.run("cache", f"build:{name}", tmp_path / "file", status=status,
                              env={"HPROF_CACHE_SIZE": size}).stderr

    for age, name in enumerate(("aa", "bb"), 1):
        store(name)
        os.utime(cache / f"hprof-build-{name}.image", (age, age))
    (cache / "someone-elses").write_bytes(bytes(9000))
    store("aa")
    store("cc")
    store("dd", size="0")
    assert "raise HPROF_CACHE_SIZE" in store("ee", size="999", status=1)
    assert "is not a size" in store("ff", size="plenty", status=1)
    assert sorted(os.listdir(cache)) == ["hprof-build-aa.image", "hprof-build-cc.image",
                                         "someone-elses"]


@pytest.fixture
def debuginfod(tmp_path):
    """The environment that names a server of tmp_path/served."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
               "DEBUGINFOD_CACHE_PATH": str(tmp_path / "downloads")}
        server.shutdown()


def test_debuginfod_is_asked_only_when_it_is_set_up(recorded, debuginfod, tmp_path):
    served = tmp_path / "served" / "buildid" / recorded.hex
    put(recorded.stripped, served / "executable")
    put(recorded.debug, served / "debuginfo")
    assert "cannot find" in recorded.refusal(env={**debuginfod, "DEBUGINFOD_URLS": ""})
    assert not (tmp_path / "downloads").exists()
    recorded.assert_found(env=debuginfod)


def test_a_download_of_another_build_is_not_used(recorded, debuginfod, tmp_path):
    for name in ("executable", "debuginfo"):
        put(recorded.rebuilt, tmp_path / "served" / "buildid" / recorded.hex / name)
    assert "cannot find" in recorded.refusal(env=debuginfod)


@pytest.mark.parametrize("place", ["usr/lib/debug/boot/vmlinux-6.1.0-9",
                                   "usr/lib/debug/lib/modules/6.1.0-9/vmlinux",
                                   "lib/modules/6.1.0-9/build/vmlinux"])
def test_the_kernels_offsets_count_from_stext(program, place, tmp_path):
    kernel = program("images/chain.c", "-no-pie", "-Wl,--defsym=_stext=_init")
    places = labels(put(kernel, tmp_path / place))
    [answer], problems = ask("[kernel]", [f"offset {places['mark_inner'] - places['_stext']:x}"],
                             "--sysroot", tmp_path, "--release", "6.1.0-9",
                             build=symbolizer.identity(kernel))
    assert (answer.functions, answer.has_code, problems) == (CHAIN, True, "")


@pytest.mark.parametrize("arch, flags, packer", [
    ("x86_64", "-gdwarf-4", "true"), ("x86_64", "-gz", "xz"), ("arm64", "", "zstd --rm"),
    ("arm64", "-gdwarf-4", "gzip")])
def test_a_modules_frames_are_placed_by_their_symbols(arch, flags, packer, tmp_path):
    folder = tmp_path / "lib" / "modules" / "6.1.0-9" / "kernel" / "drivers"
    folder.mkdir(parents=True)
    tools = support.TRIPLETS[arch]
    support.run("sh", "-ec", f"""
        for which in 1 2; do
            {tools}-gcc -O2 -g {flags} -c -DWHICH=$which '{SOURCES}/driver.c' -o $which.o
        done
        {tools}-ld -r --build-id 1.o 2.o -o my-driver.ko""", cwd=folder)
    build = symbolizer.identity(folder / "my-driver.ko")
    table = symbolizer.symbols(folder / "my-driver.ko")
    small, large = (len(addresses) for addresses, name in table if name == "probe")
    support.run(*packer.split(), "my-driver.ko", cwd=folder)
    answers, problems = ask("[my_driver]", [
        "offset 900 900 40 start2", f"offset 0 0 {small + 8:x} probe",
        f"offset 0 0 {large + 8:x} probe", "offset 0 0 7000 probe", "offset 0 0 10 absent",
    ], "--sysroot", tmp_path, "--release", "6.1.0-9", build=build)
    assert not problems
    assert [answer.chain for answer in answers] == [
        [("start2", *line_of("driver.c", "start calls")),
         ("poke", *line_of("driver.c", "in poke"))],
        [("probe", *line_of("driver.c", "in the first probe"))],
        [("probe", *line_of("driver.c", "in the second probe"))], [], []]
    assert answers[0].has_code and answers[0].symbol == "start2"
