# SPDX-License-Identifier: GPL-2.0-only
"""What all commands have in common: their help, their flags, and how they refuse wrong usage."""

import collections
import re

import pytest

import support

# A flag that begins a row of the help, with its letter and the name of its value.
ROW = re.compile(r"^  (?:(-\w), | {4})(--[a-z-]+)(?: ([A-Z][A-Z_=]*)(?=[ ,\n]))?", re.MULTILINE)
DISPATCHERS = {"hprof", "hprof warehouse"}

# Letters of several meanings, as users know them from perf, scorep-score, top and git log.
SHARED_LETTERS = {
    "-d": {"--duration", "--delay", "--dsos"},
    "-g": {"--call-graph", "--top-down", "--generate"},
    "-n": {"--iterations", "--last"},
    "-r": {"--repeat", "--regions"},
}


@pytest.fixture(scope="module")
def helps():
    return support.all_helps()


@pytest.fixture(scope="module")
def parsers(helps):
    """hprof cc reads its few words by hand, as the rest are the compiler's."""
    return {name: text for name, text in helps.items() if name not in DISPATCHERS | {"hprof cc"}}


def refusal(name, *words):
    result = support.run(*name.split(), *words, status=2)
    said = re.fullmatch(rf"{name.split()[0]}: (.*); see {name} --help\n", result.stderr)
    assert said and not result.stdout, result
    return said[1]


def test_helps_have_one_form(helps):
    for name, text in helps.items():
        assert text.startswith(f"Usage: {name} ")
        assert not re.match(r"Usage: .*\n +hprof", text), f"{name}: a second form begins with or:"
        assert max(map(len, text.splitlines())) <= 100, name
        assert support.run(*name.split(), "-h").stdout == text


def test_an_unknown_option_is_named_without_its_value(parsers):
    for name in parsers:
        assert refusal(name, "--nonsense=secret") == "unknown option --nonsense"
        assert refusal(name, "-Zh") == "unknown option -Z"


def test_a_flag_takes_a_value_where_the_help_says_so(parsers):
    for name, text in parsers.items():
        for flag in [flag for _, flag, value in ROW.findall(text) if value][:3]:
            assert refusal(name, flag) == f"{flag} needs a value"


@pytest.mark.parametrize("name, words, said", [
    ("hprof list", "--help=3", "--help takes no value"),
    ("hprof record", "--quiet=yes", "--quiet takes no value"),
    ("hprof merge", "--output=x -Zh", "unknown option -Z"),
    ("hprof report", "--sotr x", "unknown option --sotr (did you mean --sort?)"),
    ("hprof stat", "--per", "--per could be --per-cpu or --per-thread"),
    ("hprof warehouse list", "--pinned=1", "--pinned takes no value"),
    ("hprof mark", "-i", "-i needs a value"),
])
def test_a_slip_is_explained(name, words, said):
    assert refusal(name, *words.split()) == said


def test_a_letter_has_one_meaning(helps):
    meanings = collections.defaultdict(set)
    for text in helps.values():
        for letter, flag, _ in ROW.findall(text):
            meanings[letter].add(flag)
    del meanings[""]
    assert {key: flags for key, flags in meanings.items() if len(flags) > 1} == SHARED_LETTERS


def test_a_flag_takes_a_value_everywhere_or_nowhere(helps):
    takes = collections.defaultdict(set)
    for text in helps.values():
        for _, flag, value in ROW.findall(text):
            takes[flag].add(bool(value))
    # These ask record to keep something and a reader to show it, and one of the two says how.
    assert {flag for flag, ways in takes.items() if len(ways) > 1} == {"--call-graph", "--data"}
