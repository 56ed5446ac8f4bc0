# SPDX-License-Identifier: GPL-2.0-only
"""What hprof record finds out about a run: its workload, project and commit."""

import os
import pathlib
import shutil
import tempfile

import pytest

import support

AUTHOR = "Nightly Build <nightly@example.org>"
GIT = {"GIT_AUTHOR_NAME": "Nightly Build", "GIT_AUTHOR_EMAIL": "nightly@example.org",
       "GIT_COMMITTER_NAME": "x", "GIT_COMMITTER_EMAIL": "x@example.org",
       "GIT_CONFIG_GLOBAL": "/dev/null"}
PATIENT = {"HPROF_GIT_TIMEOUT": "600"}
OTHER_COMMIT = "ab" * 20


class Tree:
    """A repository with one commit, and a program that was built from it."""

    def __init__(self, path):
        self.path = path
        self.app = path / "build" / "app"
        self.app.parent.mkdir(parents=True)
        self.git("init", "-b", "trunk")
        self.first = self.commit("fit.c", "2024-03-01T12:00:00+01:00")
        self.build()

    def git(self, *words, **env):
        return support.run("git", *words, cwd=self.path, env={**GIT, **env}).stdout.strip()

    def edit(self, name, later=0):
        with open(self.path / name, "a") as file:
            file.write("# more\n")
        if later:
            os.utime(self.path / name, (0, self.app.stat().st_mtime + later))

    def commit(self, name, date="2024-03-02T00:00:00Z", later=0):
        self.edit(name, later)
        return self.commit_as_it_is(name, date)

    def commit_as_it_is(self, name, date="2024-03-02T00:00:00Z"):
        self.git("add", name)
        self.git("commit", "-m", name, GIT_COMMITTER_DATE=date)
        log = self.path / ".git/logs/HEAD"
        if self.app.exists():  # its entries have the commits' dates
            os.utime(log, (0, self.app.stat().st_mtime + 10))
        return self.git("rev-parse", "HEAD")

    def build(self):
        shutil.copy("/bin/true", self.app)


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path / "fitter")


def rehearse(*words, cwd="/", **env):
    return support.run("hprof", "record", "--source", "signal", "--dry-run", *words, cwd=cwd,
                       env={**PATIENT, **{name: str(value) for name, value in env.items()}})


def tags_in(result):
    lines = result.stdout.partition("\nTags")[2].splitlines()
    return dict(line.strip().split("=", 1) for line in lines)


def tags(*words, **options):
    return tags_in(rehearse(*words, **options))


def test_a_recording_has_the_key_of_its_programs_repository(tree, tmp_path):
    other = Tree(tmp_path / "other")
    other.commit("else.c")
    support.run("hprof", "record", "-o", tmp_path / "r", "--", tree.app, cwd=other.path,
                env={**PATIENT, "GIT_DIR": str(other.path / ".git")})
    assert support.info(tmp_path / "r")["tags"] == {
        "project": "fitter", "workload": "app", "commit": tree.first, "branch": "trunk",
        "author": AUTHOR, "commit_time": "2024-03-01T11:00:00Z", "dirty": "no"}


def test_only_tracked_files_make_it_dirty(tree):
    tree.edit("notes")
    assert tags(tree.app)["dirty"] == "no"
    tree.edit("fit.c")
    assert tags(tree.app)["dirty"] == "yes"


@pytest.mark.parametrize("origin, project", [
    ("git@example.org:lab/reco.git", "reco"), ("https://me:secret@example.org/lab/reco/", "reco"),
    ("https://me:secret@example.org", "fitter"), ("https://example.org/x?token=a/secret", "fitter"),
])
def test_the_project_is_named_as_its_origin(tree, origin, project):
    tree.git("remote", "add", "origin", origin)
    assert tags(tree.app)["project"] == project


def test_the_user_overrules_it(tree):
    found = tags("--tag", "workload=big", "--project", "p", tree.app, HPROF_PROJECT="q",
                 HPROF_WORKLOAD="small", HPROF_BRANCH="b")
    assert [found[key] for key in ("workload", "project", "branch")] == ["big", "p", "b"]
    assert tags("--no-auto-tags", tree.app) == {}
    assert tags("--workload", "w", tree.app, HPROF_AUTO_TAGS="no") == {"workload": "w"}


def test_a_given_commit_gets_nothing_of_another(tree):
    tree.commit("fit.c")
    assert tags("--commit", tree.first[:9], tree.app) == {
        "project": "fitter", "workload": "app", "commit": tree.first[:9], "author": AUTHOR,
        "commit_time": "2024-03-01T11:00:00Z"}
    assert set(tags("--commit", OTHER_COMMIT, tree.app)) == {"project", "workload", "commit"}


def test_a_program_that_is_older_than_the_checkout_has_no_commit(tree):
    last = tree.commit("fit.c", "2090-01-01T00:00:00Z", later=5)
    result = rehearse(tree.app)
    assert set(tags_in(result)) == {"project", "workload"}
    assert "no commit, as git has changed the sources since" in result.stderr
    assert tags(tree.app, GITLAB_CI="true", CI_COMMIT_SHA=last)["commit"] == last


def test_one_that_was_built_and_then_committed_has_it(tree):
    tree.edit("fit.c")
    tree.build()
    tree.commit_as_it_is("fit.c", "2090-01-01T00:00:00Z")
    last = tree.commit("README.md", "2090-01-02T00:00:00Z", later=5)
    assert tags(tree.app)["commit"] == last


def test_wrappers_and_interpreters_are_looked_through(tree):
    tree.commit("run.py")
    tree.build()
    last = tree.commit("fit.py", "2090-01-01T00:00:00Z")
    os.utime(tree.path / "run.py", (0, 1e9))
    found = tags("env", "A=1", "nice", "-n", "2", "python3", "-u", "run.py", cwd=tree.path)
    assert (found["workload"], found["commit"]) == ("run.py", last)
    assert tags("python3", "-c", "run.py", cwd=tree.path) == {"workload": "python3"}


def test_what_merely_lies_in_a_repository_has_no_commit(tree):
    assert tags("cat", "fit.c", cwd=tree.path) == {"workload": "cat"}
    assert tags(tree.app, HOME=tree.path) == {"workload": "app"}
    path = f"{support.BUILD / 'bin'}:{tree.app.parent}:{os.environ['PATH']}"
    assert tags("app", PATH=path) == {"workload": "app"}
    assert tags("app", PATH=path, cwd=tree.path)["commit"] == tree.first
    (tree.app.parent / ".spack").mkdir()
    assert tags(tree.app) == {"workload": "app"}


@pytest.mark.parametrize("env, expected", [
    ({"GITHUB_ACTIONS": "true", "GITHUB_SHA": OTHER_COMMIT, "GITHUB_REF": "refs/heads/a/b",
      "GITHUB_HEAD_REF": "", "GITHUB_REPOSITORY": "lab/reco"},
     {"commit": OTHER_COMMIT, "branch": "a/b", "project": "reco"}),
    ({"GITHUB_ACTIONS": "true", "GITHUB_SHA": OTHER_COMMIT, "GITHUB_REF": "refs/tags/v1"},
     {"commit": OTHER_COMMIT}),
    ({"GITLAB_CI": "true", "CI_COMMIT_SHA": OTHER_COMMIT, "CI_COMMIT_AUTHOR": AUTHOR,
      "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "fix"},
     {"commit": OTHER_COMMIT, "branch": "fix", "author": AUTHOR}),
    ({"JENKINS_URL": "x", "GIT_COMMIT": OTHER_COMMIT, "GIT_BRANCH": "origin/main"},
     {"commit": OTHER_COMMIT, "branch": "main"}),
    ({"BUILDKITE": "true", "BUILDKITE_COMMIT": "HEAD"}, {}),
    ({"GIT_COMMIT": OTHER_COMMIT}, {}),
])
def test_a_pipeline_tells_of_a_program_outside_any_repository(env, expected):
    assert tags("true", **env) == {"workload": "true", **expected}


def test_a_pipeline_is_believed_only_where_git_agrees(tree):
    tree.git("checkout", "--detach")
    job = {"GITHUB_ACTIONS": "true", "GITHUB_REF": "refs/heads/pr", "GITHUB_WORKSPACE": tree.path}
    for program in (tree.app, "true"):
        found = tags(program, GITHUB_SHA=tree.first, **job)
        assert (found["commit"], found["branch"], found["author"]) == (tree.first, "pr", AUTHOR)
    found = tags(tree.app, GITHUB_SHA=OTHER_COMMIT, **job)
    assert found["commit"] == tree.first and "branch" not in found
    assert "commit" not in tags("true", GITHUB_SHA=OTHER_COMMIT, **job)


def test_a_repository_that_hangs_costs_only_the_commit(tree):
    (tree.path / ".git/config").unlink()
    os.mkfifo(tree.path / ".git/config")
    result = rehearse(tree.app, HPROF_GIT_TIMEOUT="0.2")
    assert tags_in(result) == {"workload": "app"} and "git took longer" in result.stderr


def test_only_the_first_rank_asks_git(tree, tmp_path):
    for rank in "01":
        support.run("hprof", "record", "--no-mpi", "-o", tmp_path / "job", "--", tree.app,
                    env={**PATIENT, "HPROF_RANK": rank, "HPROF_RANKS": "2", "HPROF_JOB": "j"})
    assert [run["tags"].get("commit") for run in support.info(tmp_path / "job")["runs"]] == [
        tree.first, None]


@pytest.fixture
def witness(tree):
    """A file that appears if git runs any program that the repository configures."""
    (tree.path / ".gitattributes").write_text("*.c filter=f\n")
    hook = tree.path / "hook"
    hook.write_text(f"#!/bin/sh\ntouch {tree.path}/ran\ncat\n")
    hook.chmod(0o755)
    for key in ("filter.f.clean", "core.fsmonitor", "gpg.program", "core.pager"):
        tree.git("config", key, hook)
    os.utime(tree.path / "fit.c", (0, 1e9))
    return tree.path / "ran"


def test_the_daemon_runs_nothing_that_a_repository_configures(tree, witness):
    # It has its key before it asks for the module, which it tells only if that is in doubt.
    def daemon():
        return support.run("hprofd", "-a", "--dry-run", "--upload", "http://127.0.0.1:1", "--",
                           tree.app, status=None, env=PATIENT).stderr

    assert "no commit" not in daemon() and not witness.exists()
    tags(tree.app)
    assert witness.exists()
    (tree.path / ".git/HEAD").unlink()
    assert "no commit" in daemon()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can ask as another user")
def test_root_asks_as_the_owner_and_runs_nothing_of_theirs(tree, witness):
    with tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o755)
        theirs = pathlib.Path(shutil.copytree(tree.path, f"{public}/theirs"))
        support.run("chown", "-R", "65534:65534", theirs)
        found = tags(theirs / "build/app", SUDO_UID=65534)
    assert found["commit"] == tree.first and "dirty" not in found and not witness.exists()


def test_a_found_tag_that_is_overruled_leaves_a_full_list_intact(tmp_path):
    """Making room for it moves the list."""
    given = {"workload": "mine", **{f"tag{number}": "x" for number in range(7)}}
    support.run("hprof", "record", *(f"--tag={name}={value}" for name, value in given.items()),
                "--", "true", cwd=tmp_path)
    assert given.items() <= support.info(tmp_path / "hprof.data")["tags"].items()
