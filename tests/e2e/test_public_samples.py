# SPDX-License-Identifier: GPL-2.0-only
"""Real files of other tools, which are under their own licences and so not in this tree.

$HPROF_SAMPLES names a folder with an expected.tsv, whose columns are file, metric and total.
"""

import csv
import os
import pathlib

import pytest

import support

FOLDER = pathlib.Path(os.environ.get("HPROF_SAMPLES", "/nonexistent"))
READABLE = ("perf", "pprof", "folded", "callgrind", "igprof", "cube", "hpctoolkit", "otf2")


def expectations():
    if not (FOLDER / "expected.tsv").exists():
        return [pytest.param(None, None, None, marks=pytest.mark.skip("HPROF_SAMPLES is not set"))]
    with open(FOLDER / "expected.tsv", newline="") as table:
        rows = [(row["file"], row["metric"], row["total"])
                for row in csv.DictReader(table, delimiter="\t")]
    return [row for row in rows if row[0].startswith(READABLE)]


def figure(info, metric):
    if metric == "profiles":
        return sum(len(process["threads"]) for process in info["events"][0]["processes"])
    return {"samples": info["samples"], **info["totals"]}[metric]


@pytest.mark.parametrize("name, metric, total", expectations())
def test_totals_directly_and_once_imported(name, metric, total, tmp_path):
    expected = int(total) if total.isdigit() else pytest.approx(float(total), rel=1e-9, abs=0)
    support.run("hprof", "import", FOLDER / name, "-o", tmp_path / "imported")
    assert figure(support.info(FOLDER / name), metric) == expected
    assert figure(support.info(tmp_path / "imported"), metric) == expected
