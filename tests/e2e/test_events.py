# SPDX-License-Identifier: GPL-2.0-only
"""Event names, hprof list and hprof doctor, on this machine."""

import json
import platform
import re
import shutil

import pytest

import presets
import support

ARCH = platform.machine().replace("aarch64", "arm64")


def listing(*pattern, **env):
    return json.loads(support.run("hprof", "list", "--json", *pattern, env=env).stdout)


def names(*pattern):
    return [event["name"] for event in listing(*pattern)["events"]]


def findings(**env):
    found = json.loads(support.run("hprof", "doctor", "--json", env=env).stdout)["findings"]
    return {finding["topic"]: finding for finding in found}


@pytest.mark.parametrize("pmu", presets.pmus(ARCH))
def test_libpfm4_encodes_every_term_of_every_preset(pmu):
    presets.check(pmu, listing("preset", LIBPFM_FORCE_PMU=pmu))


def test_generic_names_mean_what_they_mean_to_perf(perf_events):
    events = [event for event in listing()["events"]
              if event["kind"] in ("hardware", "software", "cache") and event["encoding"]]
    assert len(events) >= 52
    for event in events:
        said = support.run("perf", "stat", "-vv", "-e", event["name"], "true", status=None).stderr
        attributes = said.split("perf_event_attr:")[1].split("-----")[0]
        fields = dict(re.findall(r"^  (type|config) +(\w+)", attributes, re.MULTILINE))
        theirs = int(fields.get("type", "0")), int(fields.get("config", "0"), 16) & 0xffffffff
        ours = event["encoding"]["type"], int(event["encoding"]["config"], 16)
        assert ours == theirs, event["name"]


@pytest.mark.parametrize("name", ["cycles", "minor-faults", "context-switches", "wall"])
def test_the_list_agrees_with_what_record_does(name, tmp_path):
    event = next(event for event in listing(name)["events"] if event["name"] == name)
    for source in ("module", "perf", "signal"):
        result = support.run("hprof", "record", "--source", source, "-e", name,
                             "-o", tmp_path / source, "true", status=None)
        assert (result.returncode == 0) == (source in event["sources"]), result.stderr
        assert (source in event["refusals"]) != (source in event["sources"])


@pytest.mark.parametrize("flags, said", [("-e context-switches", "--source perf with sysctl"),
                                         ("-e cycles:pp", "too late"),
                                         ("-e page-faults --data", "no data addresses")])
def test_the_signal_source_names_a_source_that_can(flags, said):
    assert said in support.run("hprof", "record", "--source", "signal", *flags.split(),
                               "-o", "/dev/null", "true", status=1).stderr


def test_patterns_choose_by_part_glob_alias_and_kind():
    assert names("llc-LOAD") == ["LLC-loads", "LLC-load-misses"]
    assert names("?tlb-loads") == ["dTLB-loads", "iTLB-loads"]
    assert names("idle-cycles-front") == ["stalled-cycles-frontend"]
    assert "wall" in names("software") and names("no such thing") == []
    assert re.search(r"^wall +software +signal ", support.run("hprof", "list").stdout, re.M)
    assert "try cycles" in support.run("hprof", "list", "cylces", status=1).stderr


@pytest.mark.parametrize("words", ["list a b", "list --self-test", "doctor x", "doctor -x"])
def test_wrong_usage_points_to_the_help(words):
    assert "--help" in support.run("hprof", *words.split(), status=2).stderr


def test_the_daemon_does_not_link_libpfm4():
    assert "libpfm" not in support.run("ldd", support.BUILD / "bin" / "hprofd").stdout


def test_every_finding_that_is_not_ok_has_a_fix():
    found = findings()
    assert {"pmu", "pmu_holder", "virtual_machine", "module", "watchdog", "lockdown", "mlock",
            "perf_event_paranoid", "kptr_restrict", "io_uring", "libc_symbols", "kernel_symbols",
            "cache", "permissions", "precise"} <= set(found)
    for finding in found.values():
        assert (finding["status"] == "ok") == (finding["fix"] is None)
    assert found["libc_symbols"]["status"] == found["cache"]["status"] == "ok"


@pytest.mark.parametrize("name, value", [("HPROF_CACHE", "/dev/null/cache"),
                                         ("HPROF_CACHE_SIZE", "0"), ("HPROF_CACHE_SIZE", "big")])
def test_a_cache_that_keeps_nothing_is_found(name, value):
    cache = findings(**{name: value})["cache"]
    assert cache["status"] == "warning" and name in cache["text"] + cache["fix"]


def test_a_stripped_hprof_passes_its_self_test(tmp_path):
    shutil.copytree(support.BUILD / "lib", tmp_path / "lib")
    (tmp_path / "bin").mkdir()
    support.run("strip", "-o", tmp_path / "bin/hprof", support.BUILD / "bin/hprof")
    result = json.loads(support.run(tmp_path / "bin/hprof", "doctor", "--self-test", "--json",
                                    cwd=tmp_path).stdout)
    checks = {(check["source"], check["event"]): check for check in result["checks"]}
    assert result["passed"] and checks["signal", "cpu-clock"]["result"] == "passed"
    for check in checks.values():
        assert (check["result"] == "skipped") == bool(check["reason"]) != bool(check["measured"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bin", "lib"]


def test_a_recording_that_fails_fails_the_self_test():
    result = support.run("sh", "-c", "ulimit -f 0; exec hprof doctor --self-test", status=1)
    assert "The self-test failed: 0 passed" in result.stdout
