# SPDX-License-Identifier: GPL-2.0-only
"""Holds the presets against libpfm4, which has the tables of its own architecture only."""

import re

import support


def pmus(arch):
    """Every PMU of that architecture that the presets' tables name."""
    source = (support.ROOT / "user/events/preset_families.c").read_text()
    names = " ".join(re.findall(r'"(.*?)"', source.split("preset_families[]")[1])).split()
    return sorted({name for name in names if name.startswith("arm_") == (arch == "arm64")})


def check(pmu, listing):
    """`listing` is the output of `LIBPFM_FORCE_PMU=pmu hprof list --json preset`."""
    assert listing["pmu"] == pmu
    presets = {event["name"]: event for event in listing["events"]}
    assert {"PAPI_TOT_CYC", "PAPI_TOT_INS", "PAPI_L2_DCM", "PAPI_BR_MSP"} <= set(presets)
    for name, preset in presets.items():
        terms = preset["terms"]
        assert preset["problem"] is None, preset["problem"]
        assert len(terms) == len(re.split(" [+-] ", preset["formula"])), name
        assert len({str(term["encoding"]) for term in terms}) == len(terms), name
        if [term["factor"] for term in terms] == [1]:
            assert preset["encoding"] == terms[0]["encoding"], name
        else:
            assert preset["encoding"] is None, name
