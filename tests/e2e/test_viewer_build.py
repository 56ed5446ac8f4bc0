# SPDX-License-Identifier: GPL-2.0-only
"""Building with and without npm, and the colours of the viewer's themes."""

import itertools
import math
import re
import shutil

import pytest

import support

THEME = (support.ROOT / "user" / "web" / "app" / "style" / "theme.css").read_text()


def bundle(tmp_path, need, npm, status):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("mkdir", "cp", "cmp", "rm"):
        (tools / name).symlink_to(shutil.which(name))
    if npm:
        (tools / "npm").symlink_to(shutil.which(npm))
    return support.run("scripts/bundle-viewer", tmp_path / "out", need, status=status,
                       cwd=support.ROOT, env={"PATH": str(tools)}).stderr


@pytest.mark.parametrize("npm, words", [(None, "needs Node.js"), ("false", "npm.log")])
def test_without_its_packages_the_viewer_is_left_out_with_a_word(tmp_path, npm, words):
    said = bundle(tmp_path, "auto", npm, status=0)
    assert "Leaving out the viewer" in said and words in said
    assert not (tmp_path / "out" / "app.js").read_text()
    assert not (tmp_path / "out" / "bundled").exists()


def test_a_build_can_insist_on_the_viewer(tmp_path):
    assert "cannot build the viewer" in bundle(tmp_path, "yes", None, status=1)


def test_lock_files_name_no_registry():
    for folder in ("user/web/app", "tests/js"):
        assert '"resolved"' not in (support.ROOT / folder / "package-lock.json").read_text()


def colours(theme):
    """In linear RGB. The dark theme overrides the light one."""
    def linear(digits):
        value = int(digits, 16) / 255
        return value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4

    text = THEME if theme == "dark" else THEME.partition('[data-theme="dark"]')[0]
    return {name: [linear(pair if pair[1:] else 2 * pair)
                   for pair in re.findall("." * (len(digits) // 3), digits)]
            for name, digits in re.findall(r"--([\w-]+): #(\w+);", text)}


def times(matrix, vector):
    return [sum(a * b for a, b in zip(row, vector)) for row in matrix]


TO_XYZ = [(0.4124, 0.3576, 0.1805), (0.2126, 0.7152, 0.0722), (0.0193, 0.1192, 0.9505)]

# Machado, Oliveira and Fernandes (2009), at full severity.
EYES = {
    "normal": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "protan": [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
    "deutan": [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
    "tritan": [(1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)],
}


def cielab(colour):
    x, y, z = (max(value / sum(row), 0) ** (1 / 3)
               for value, row in zip(times(TO_XYZ, colour), TO_XYZ))
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_has_the_contrast_that_wcag_asks(theme):
    named = colours(theme)
    pairs = [("text", name) for name in named if name.startswith("fill-") and name != "fill-match"]
    pairs += [("on-match", "fill-match"), *itertools.product(
        ("text", "muted", "accent", "worse", "better"),
        ("background", "panel", "selected", "warning"))]
    for pair in pairs:
        dark, light = sorted(times(TO_XYZ, named[name])[1] + 0.05 for name in pair)
        assert light / dark >= 4.5, pair


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("group", ["1 2 3 kernel neutral", "worse better neutral", "match 2"])
def test_fills_differ_to_every_kind_of_eye(theme, group):
    named = colours(theme)
    for (eye, matrix), pair in itertools.product(EYES.items(),
                                                 itertools.combinations(group.split(), 2)):
        seen = [cielab(times(matrix, named[f"fill-{name}"])) for name in pair]
        assert math.dist(*seen) >= 15, (eye, pair)
