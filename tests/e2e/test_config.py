# SPDX-License-Identifier: GPL-2.0-only
"""The HPROF_ variables, hprof config, --dry-run, and what an experiment keeps of them."""

import json
import re

import pytest

import support


def config(*flags, **env):
    return json.loads(support.run("hprof", "config", "--json", *flags, env=env).stdout)


def dry_run(*flags, status=0, **env):
    return support.run("hprof", "record", "--dry-run", *flags, "--", "true", env=env, status=status)


def test_every_flag_has_a_variable():
    flags = set(re.findall(r"^  (?:-\w, |    )--([a-z-]+)",
                           support.run("hprof", "record", "--help").stdout, re.M))
    settings = config()
    assert flags - {setting["flag"] for setting in settings.values()} == {"dry-run", "help"}
    assert settings["HPROF_TRACE_BUFFER"] == {"flag": "trace-buffer", "from": "default",
                                              "value": "1M"}


def test_config_says_where_each_value_comes_from():
    listing = support.run("hprof", "config", "-g", "--no-mpi", "-o", "mine",
                          env={"HPROF_FREQ": "99", "HPROF_OUTPUT": "theirs"}).stdout
    rows = [line.split() for line in listing.splitlines()]
    for row in ("HPROF_FREQ --freq environment 99", "HPROF_OUTPUT --output flag mine",
                "HPROF_CALL_GRAPH --call-graph flag yes", "HPROF_MPI --mpi flag no",
                "HPROF_TRACE --trace default no"):
        assert row.split() in rows


@pytest.mark.parametrize("flags, env, words", [
    ([], {"HPROF_FREQ": " 99\r"}, "cpu-clock at 99 Hz"),
    ([], {"HPROF_FREQ": ""}, "cpu-clock at 4000 Hz"),
    (["-F", "50"], {"HPROF_FREQ": "nonsense"}, "cpu-clock at 50 Hz"),
    (["-F", "50"], {"HPROF_COUNT": "1000000"}, "cpu-clock at 50 Hz"),
    ([], {"HPROF_CALL_GRAPH": "TRUE"}, "with call stacks"),
    ([], {"HPROF_CALL_GRAPH": "dwarf"}, "with call stacks"),
    (["--call-graph", "no"], {"HPROF_CALL_GRAPH": "1"}, "without call stacks"),
    ([], {"HPROF_TRACE": "on"}, "every event"),
    ([], {"HPROF_TRACE": "0"}, "Regions      sums"),
])
def test_variables_act_as_flags_and_flags_win(flags, env, words):
    result = dry_run(*flags, HPROF_SOURCE="signal", HPROF_EVENT="cpu-clock", **env)
    assert words in result.stdout.replace("cpu-clock:u", "cpu-clock")
    assert "Source       signal" in result.stdout and not result.stderr


def test_a_flag_overrules_the_variables_that_it_excludes():
    settings = config("--heap", HPROF_FREQ="99", HPROF_EVENT="cpu-clock", HPROF_FILTER="/dev/null")
    assert [settings[f"HPROF_{name}"]["from"] for name in ("HEAP", "FREQ", "EVENT", "FILTER")] == [
        "flag", "default", "default", "environment"]


def test_no_to_a_variable_is_its_negative_flag():
    job = {"HPROF_RANK": "0", "HPROF_RANKS": "2"}
    assert "libhprof-mpi" in dry_run(HPROF_MPI="yes", **job).stdout
    assert "libhprof-mpi" not in dry_run(HPROF_MPI="no", **job).stdout


@pytest.mark.parametrize("variable, value, words", [
    ("HPROF_FREQ", "fast", "HPROF_FREQ: -F"),
    ("HPROF_TRACE", "perhaps", "HPROF_TRACE: give yes or no, not 'perhaps'"),
    ("HPROF_TAG", "a=1,b", "HPROF_TAG: --tag takes NAME=VALUE, not 'b'"),
    ("HPROF_RANKS", "many", "HPROF_RANKS=many is no number of ranks"),
    ("HPROF_RANKS", "4", "HPROF_RANK= is no rank below HPROF_RANKS=4"),
])
def test_a_bad_value_is_refused_by_the_name_of_its_variable(variable, value, words):
    assert words in dry_run(status=2, **{variable: value}).stderr


@pytest.mark.parametrize("typed, advice", [
    ("HPROF_TRCAE", "did you mean HPROF_TRACE?"),
    ("HPROF_FREQUENCY", "did you mean HPROF_FREQ?"),
    ("HPROF_TRACEBUFFER", "did you mean HPROF_TRACE_BUFFER?"),
    ("hprof_output", "did you mean HPROF_OUTPUT?"),
    ("HPROF_ZEBRA", "hprof config lists them"),
])
def test_a_mistyped_variable_gets_the_nearest_name(typed, advice):
    assert f"warning: {typed} is no setting, and is ignored; {advice}\n" in dry_run(
        **{typed: "1"}).stderr


def test_what_a_recorder_gives_its_command_is_not_mistyped(tmp_path):
    result = support.run("hprof", "record", "--source", "signal", "--mpi", "-o", tmp_path / "run",
                         "--", "hprof", "config")
    assert "HPROF_FREQ" in result.stdout and "warning" not in result.stderr


def test_a_dry_run_runs_and_writes_nothing(tmp_path):
    result = support.run("hprof", "record", "--dry-run", "-o", "run/", "--", "touch", "a b",
                         cwd=tmp_path)
    assert re.search(r"^Command +/.*/touch 'a b'$", result.stdout, re.M)
    assert "the experiment directory run\n" in result.stdout
    assert not list(tmp_path.iterdir())


def test_an_experiment_keeps_a_script_that_records_alike(tmp_path):
    tags = {"list": "a,b\\c", "odd": "it's $(touch x)"}
    flags = [word for tag in tags.items() for word in ("--tag", "=".join(tag))] + ["--no-auto-tags"]
    support.run("hprof", "record", *flags, "-g", "-o", "run/", "--", "true", "a\ntouch y",
                env={"HPROF_FREQ": "123"}, cwd=tmp_path)
    script = tmp_path / "run" / "hprof.cfg"
    script.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))
    again = support.run("sh", "-c", ". run/hprof.cfg && hprof record -- true", cwd=tmp_path,
                        env={"HPROF_COUNT": "5"})
    assert "the earlier one is now run.old" in again.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run", "run.old"]
    assert "HPROF_FREQ=123" in (tmp_path / "run" / "hprof.cfg").read_text()
    for name in ("run", "run.old"):
        result = support.run("hprof", "info", "--json", tmp_path / name)
        assert json.loads(result.stdout)["runs"][0]["tags"] == tags and not result.stderr


@pytest.mark.usefixtures("perf_events")
def test_only_a_counter_that_is_costly_to_read_gets_a_warning(program):
    slow = program("slow_counter.c", "-shared", "-fPIC")
    result = dry_run("--region-counters", "task-clock,alignment-faults", LD_PRELOAD=str(slow))
    (name, microseconds), = re.findall(r"reading (\S+) takes ([\d.]+) us", result.stderr)
    assert name == "task-clock" and float(microseconds) >= 1000
