# SPDX-License-Identifier: GPL-2.0-only
"""Fixtures of the end-to-end and guest tests. Plain helpers are imported from support.py."""

import functools
import os
import shutil
import signal

import pytest

import databases
import quick
import support


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that quick.py chooses")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make test`, unless FULL=1")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        chosen = quick.choose(items)
        config.hook.pytest_deselected(items=list(set(items) - set(chosen)))
        items[:] = chosen


@pytest.fixture(scope="session", autouse=True)
def ordinary_signals():
    """In the background or under nohup these start out ignored, and a shell cannot trap them."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests' images out of the user's own cache, and debuginfod out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        # scripts/vm's builds go on using the user's ccache, whose place follows XDG_CACHE_HOME too.
        if shutil.which("ccache"):
            patch.setenv("CCACHE_DIR", support.run("ccache", "-k", "cache_dir").stdout.strip())
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.delenv("HPROF_DB", raising=False)
        patch.delenv("DEBUGINFOD_URLS", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_pipeline_and_no_server():
    """Keeps a CI service's commit out of recordings, and these from the user's server or proxy."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("GITHUB_ACTIONS GITLAB_CI JENKINS_URL BUILDKITE CIRCLECI TF_BUILD "
                     "HPROF_UPLOAD HPROF_TOKEN HPROF_TOKEN_FILE").split():
            patch.delenv(name, raising=False)
        bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "localhost"
        patch.setenv("no_proxy", bypassed if bypassed == "*" else f"{bypassed},127.0.0.1")
        yield


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """program("split.c", "-static", arch="arm64") builds tests/programs/split.c with -O2 -g.

    The result is shared between tests: copy it before changing it.
    """
    @functools.cache
    def build(source, *flags, arch=None, compiler=None, name=None):
        path = support.PROGRAMS / source
        prefix = f"{support.TRIPLETS[arch]}-" if arch else ""
        output = tmp_path_factory.mktemp("program") / (name or path.stem)
        support.run(compiler or prefix + support.COMPILERS[path.suffix], "-O2", "-g",
                    f"-I{support.ROOT / 'include'}", path, *flags, "-o", output, cwd=output.parent)
        return output

    return build


@pytest.fixture(scope="session", params=support.MACHINES, ids=str)
def machine(request):
    """Each architecture with each kernel. Choose among them with -k arm64-6.12."""
    return request.param


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    """guest(machine, script, ...) boots a guest: see support.run_in_guest.

    A boot takes seconds, so let a module-scoped fixture do the work of many tests in one.
    """
    def boot(machine, script, **options):
        return support.run_in_guest(machine, script, tmp_path_factory.mktemp("out"), **options)

    return boot


@pytest.fixture(scope="session")
def perf_events():
    """Skips the test where a kernel setting or a container forbids perf_event_open."""
    said = support.run("hprof", "record", "--source", "perf", "-o", "/dev/null", "--", "true",
                       status=None).stderr
    if any(words in said for words in ("perf_event_paranoid is", "seccomp", "has no perf events")):
        pytest.skip(said)


@pytest.fixture(scope="session")
def strace():
    """Skips the test where strace is missing, or a container forbids ptrace."""
    if not shutil.which("strace") or support.run("strace", "-o", "/dev/null", "true",
                                                 status=None).returncode:
        pytest.skip("strace cannot run here")


@pytest.fixture(scope="session")
def postgres():
    """A real server, of which postgres.new_database() gives a test its own part."""
    if not databases.postgres_programs():
        pytest.skip("PostgreSQL's server is not installed")
    with databases.Postgres() as server:
        yield server


@pytest.fixture(params=databases.KINDS)
def database(request, tmp_path):
    """A place for a warehouse, of each kind: see databases.Database."""
    if request.param == "sqlite":
        return databases.sqlite(tmp_path / "runs.db")
    return request.getfixturevalue("postgres").new_database()
