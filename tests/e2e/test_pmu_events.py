# SPDX-License-Identifier: GPL-2.0-only
"""Events of the kernel's PMUs, of hybrid CPUs and of uncore boxes, on mock trees of sysfs."""

import json
import os
import platform
import re

import pytest

import mock_sysfs
import support

MACHINES = {"server": mock_sysfs.SERVER, "amd": mock_sysfs.AMD, "none": {},
            "intel": mock_sysfs.INTEL_HYBRID, "arm": mock_sysfs.big_little(),
            "one-arm": {"armv8_pmuv3_0": {"type": 8, "cpus": "0-1", **mock_sysfs.ARM_FORMAT}},
            "atoms-off": {**mock_sysfs.INTEL_HYBRID,
                          "cpu_atom": {**mock_sysfs.INTEL_HYBRID["cpu_atom"], "cpus": ""}},
            "odd": {"cpu": {"type": 4, "format/event": "config:0-7", "format/core": "config2:4-7",
                            "format/wide": "config3:0-7", "format/broken": "config",
                            "events/per_core": "event=0x5,core=?", "events/bad": "event=1",
                            "events/bad.scale": "nan"},
                    "no_type": {"format/event": "config:0-7"}, "tracepoint": {"type": 2}}}

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="libpfm4 has no x86 tables")


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    return {name: mock_sysfs.build(tmp_path_factory.mktemp("sysfs"), pmus)
            for name, pmus in MACHINES.items()}


def listing(env, pattern):
    return json.loads(support.run("hprof", "list", "--json", pattern, env=env).stdout)["events"]


def terms(env, name):
    """Each event that the name stands for, as (name, type, config, config1, config2)."""
    found = listing(env, name)
    event, = [event for event in found if event["name"] == name] or found
    return [(term["event"], term["encoding"]["type"],
             *(int(term["encoding"][key], 16) for key in ("config", "config1", "config2")))
            for term in event["terms"]]


def refusal(env, name):
    return support.run("hprof", "record", "-o", os.devnull, "-e", name, "true", env=env,
                       status=2).stderr


@pytest.mark.parametrize("machine, name", [
    ("server", "cpu/event=0xc4,umask=32,cmask=2,inv/"), ("server", "cpu/mem-loads/"),
    ("server", "cpu/event=0xb7,umask=1,offcore_rsp=0xffffffff3fbc0001/u"),
    ("server", "cpu/config=0x1a8,config1=7/"), ("server", "power/energy-pkg/"),
    ("server", "uncore_imc_1/cas_count_read/"), ("amd", "cpu/event=0xa8e,umask=0x1f/"),
    ("intel", "cpu_atom/mem-loads/")])
def test_terms_mean_what_they_mean_to_perf(trees, machine, name):
    said = support.run("perf", "stat", "-vv", "-e", name, "true", env=trees[machine],
                       status=None).stderr
    fields = said.split("perf_event_attr:")[1].split("-----")[0]
    theirs = [re.search(rf"^  (?:{{.*)?\b{key}\b(?: }})? +(\w+)", fields, re.MULTILINE)
              for key in ("type", "config", "config1", "config2")]
    assert [term[1:] for term in terms(trees[machine], name)] == [
        tuple(int(field[1], 0) if field else 0 for field in theirs)]


@pytest.mark.parametrize("machine, name, expected", [
    ("server", "CPU/Event=0XC0, Umask = 1/:upp", [("cpu/event=0xc0, umask = 1/upp", 4, 0x1c0, 0)]),
    ("server", "cpu/ldlat=30,mem-loads/P", [("cpu/ldlat=30,mem-loads/P", 4, 0x1cd, 30)]),
    ("server", "cpu/r1a8,name='My:Loops'/", [("My:Loops", 4, 0x1a8, 0)]),
    ("server", "mem-loads:p", [("cpu/mem-loads/p", 4, 0x1cd, 3)]),
    ("server", "imc/event=1/", [("uncore_imc_0/event=1/", 13, 1, 0),
                                ("uncore_imc_1/event=1/", 14, 1, 0)]),
    ("server", "cycles:k", [("cycles:k", 0, 0, 0)]),
    ("atoms-off", "cycles:k", [("cycles:k", 0, 0, 0)]),
    ("one-arm", "cpu/inst_retired/u", [("armv8_pmuv3_0/inst_retired/u", 4, 8, 0)]),
    ("intel", "cycles:u", [("cpu_core/cycles/u", 0, 4 << 32, 0),
                           ("cpu_atom/cycles/u", 0, 10 << 32, 0)]),
    ("intel", "LLC-stores", [("cpu_core/LLC-stores/", 3, 4 << 32 | 0x102, 0),
                             ("cpu_atom/LLC-stores/", 3, 10 << 32 | 0x102, 0)]),
    ("intel", "PAPI_TOT_INS", [("cpu_core/PAPI_TOT_INS/", 0, 4 << 32 | 1, 0),
                               ("cpu_atom/PAPI_TOT_INS/", 0, 10 << 32 | 1, 0)]),
    ("intel", "r1a8", [("cpu_core/r1a8/", 4, 0x1a8, 0), ("cpu_atom/r1a8/", 10, 0x1a8, 0)]),
    ("intel", "mem-loads:P", [("cpu_core/mem-loads/P", 4, 0x1cd, 3),
                              ("cpu_atom/mem-loads/P", 10, 0x5d0, 3)]),
    ("intel", "slots:u", [("cpu_core/slots/u", 4, 0x400, 0)]),
    ("intel", "cpu_atom/cycles/k", [("cpu_atom/cycles/k", 0, 10 << 32, 0)]),
    ("intel", "task-clock", [("task-clock", 1, 1, 0)]),
    ("arm", "cycles", [("armv8_cortex_a53/cycles/", 8, 0x11, 0),
                       ("armv8_cortex_a72/cycles/", 9, 0x11, 0)]),
])
def test_a_name_stands_for_its_events(trees, machine, name, expected):
    assert [term[:4] for term in terms(trees[machine], name)] == expected


def test_an_event_may_leave_a_term_to_the_user(trees):
    assert terms(trees["odd"], "cpu/per_core,core=3/") == [("cpu/per_core,core=3/", 4, 5, 0, 0x30)]


@on_x86
@pytest.mark.parametrize("name, expected", [
    ("L1D:REPLACEMENT:u", [("cpu_core/L1D:REPLACEMENT/u", 4, 0x151)]),
    ("BR_INST_RETIRED:NEAR_CALL:precise=1",
     [("cpu_core/BR_INST_RETIRED:NEAR_CALL:PRECISE=1/p", 4, 0x2c4)]),
    ("INST_RETIRED:ANY_P:precise=2", [("cpu_core/INST_RETIRED:ANY_P:PRECISE=2/pp", 4, 0xc0),
                                      ("cpu_atom/INST_RETIRED:ANY_P:PRECISE=2/pp", 10, 0xc0)]),
    ("PAPI_L2_DCM", [("cpu_core/cache-references/", 0, 4 << 32 | 2),
                     ("cpu_core/L2_RQSTS:CODE_RD_MISS/", 4, 0x2424)])])
def test_one_kinds_code_goes_to_another_only_if_the_kernel_lists_it(trees, name, expected):
    env = {**trees["intel"], "LIBPFM_FORCE_PMU": "skl"}
    assert [term[:3] for term in terms(env, name)] == expected


def test_uncore_boxes_are_listed_once_with_their_scale(trees):
    events = {event["name"]: event for event in listing(trees["server"], "uncore")
              if "::" not in event["name"]}
    assert list(events) == ["power/energy-pkg/", "uncore_imc/cas_count_read/"]
    reads = events["uncore_imc/cas_count_read/"]
    assert [[term[key] for key in ("pmu", "cpus", "scale", "unit")] for term in reads["terms"]] == [
        [f"uncore_imc_{box}", "0,1", pytest.approx(64 / 2**20, 1e-5), "MiB"] for box in (0, 1)]
    assert reads["sources"] == [] and "hprof stat" in reads["problem"]
    assert re.search(r"^power/energy-pkg/ +uncore +stat .* in Joules",
                     support.run("hprof", "list", "energy", env=trees["server"]).stdout, re.M)


@pytest.mark.parametrize("machine, name, said", [
    ("server", "uncore_imc/cas_count_read/", "use hprof stat -e uncore_imc/cas_count_read/"),
    ("server", "energy-pkg", "use hprof stat -e energy-pkg"),
    ("server", "cpu/event=0x100/", "from 0 to 0xff"),
    ("server", "cpu/event=c0/", "with 0x"),
    ("server", "cpu/event=-1/", "cannot be '-1'"),
    ("server", "cpu/offcore_rsp=0x10000000000000000/", "cannot be"),
    ("server", "cpu/evnet=1,umask=2/", "no term or event 'evnet'; use cmask=, edge=, event="),
    ("server", "cpu/mem-lods/", "use mem-loads"),
    ("server", "cpu/mem-loads,instructions/", "two events"),
    ("server", "cpu/event=1,period=1000/", "use -c or -F"),
    ("server", "cpu/event=1", "incomplete"),
    ("server", "cpu/event=1/G", "unknown modifier"),
    ("server", "powr/energy-pkg/", "use power"),
    ("server", "cpu/page-faults/", "belongs to no PMU"),
    ("server", "{cycles,instructions}", "no braces"),
    ("none", "cpu/event=1/", "no PMU 'cpu'"),
    ("none", "page-faults:pp", "without p"),
    ("intel", "cpu_atom/slots/", "cpu_atom has no term or event 'slots'"),
    ("odd", "cpu/per_core/", "use cpu/per_core,core=N/"),
    ("odd", "cpu/wide=1/", "config3"),
    ("odd", "cpu/broken=1/", "hprof cannot"),
    ("odd", "cpu/bad/", "no usable scale"),
    ("odd", "no_type/event=1/", "no PMU"),
    ("odd", "tracepoint/config=1/", "no tracepoint events")])
def test_a_wrong_name_gets_its_remedy(trees, machine, name, said):
    assert said in refusal(trees[machine], name)


def test_the_list_and_the_doctor_name_the_kinds_of_core(trees):
    kinds = "cpu_core on CPUs 0, cpu_atom on CPUs 1"
    listed = support.run("hprof", "list", "slots", env=trees["intel"]).stdout
    assert kinds in " ".join(listed.split())
    assert kinds in support.run("hprof", "doctor", "--json", env=trees["intel"]).stdout


def test_the_signal_source_does_not_sample_half_a_hybrid_cpu(trees):
    said = support.run("hprof", "record", "--source", "signal", "-e", "cycles:u", "-o", os.devnull,
                       "true", env=trees["intel"], status=1).stderr
    assert "-e cpu_core/cycles/" in said


@pytest.mark.slow
@pytest.mark.skipif(os.cpu_count() < 2, reason="it takes two CPUs")
def test_the_self_test_counts_a_sum_once(perf_events, tmp_path):
    env = mock_sysfs.build(tmp_path, mock_sysfs.working_hybrid(0, f"1-{os.cpu_count() - 1}"))
    result = support.run("hprof", "doctor", "--self-test", "--json", env=env, status=None)
    assert [check["result"] for check in json.loads(result.stdout)["checks"]
            if (check["source"], check["event"]) == ("perf", "cycles")] == ["passed"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it takes two CPUs")
def test_each_kind_of_core_is_sampled_on_its_own_cpus(perf_events, program, tmp_path):
    big, little = sorted(os.sched_getaffinity(0))[:2]
    env = mock_sysfs.build(tmp_path / "sys", mock_sysfs.working_hybrid(big, little))
    touch = program("fault_at.c")
    support.run("hprof", "record", "--source", "perf", "-e", "cpu/faults/", "-c", "1",
                "-o", tmp_path / "faults", "sh", "-c",
                f"taskset -c {big} {touch} 6000; taskset -c {little} {touch} 2000", env=env)
    totals = support.info(tmp_path / "faults")["totals"]
    assert 6000 <= totals["big/faults/"] < 6600 and 2000 <= totals["little/faults/"] < 2600

    support.run("hprof", "record", "--source", "perf", "-o", tmp_path / "default", "true", env=env)
    assert list(support.info(tmp_path / "default")["totals"]) == [
        "cycles", "big/cycles/", "little/cycles/"]

    support.run("hprof", "record", "--source", "perf", "-C", little, "-p", os.getpid(),
                "-o", tmp_path / "little", "true", env=env)
    assert "big/cycles/" not in support.info(tmp_path / "little")["totals"]


def test_readers_take_the_name_that_the_recorder_took(perf_events, tmp_path):
    recording = tmp_path / "faults"
    support.run("hprof", "record", "-e", "cpu-clock,faults:u", "-o", recording, "true")
    by_alias = support.folded(recording, "-e", "faults:u")
    assert by_alias and by_alias == support.folded(recording, "-e", "page-faults")
    said = support.run("hprof", "report", "-e", "cs", recording, status=1).stderr
    assert "has no event 'cs'" in said
