# SPDX-License-Identifier: GPL-2.0-only
"""Every page's links lead somewhere, and the commands and options that it shows exist."""

import functools
import re

import pytest

import pages
import support

each_page = pytest.mark.parametrize("page", pages.PAGES, ids=pages.name_of)

# Where a command begins: not in a path or a name, and not as a message's `hprof:`.
PROGRAM = re.compile(r"(?<![\w./=<-])(?:[\w./-]*bin/)?(hprofd|hprof-annotate|hprof)(?= |$)")
# Where it ends: at the profiled command, the shell's syntax, or a remark beside it.
END = re.compile(r" -- |  | [|#<>&]|[;)`]|\$\(")
OPTION = re.compile(r"(?<![\w-])(--[a-z][a-z0-9-]*|-[A-Za-z](?![\w-]))")

# Options that a page names on their own, and that are another tool's.
FOREIGN_OPTIONS = {
    "callgrind.md": "--separate-callers",
    "mpi-job.md": "--oversubscribe",
    "other-profilers.md": "--dump --separate-cpu --stop",
    "perf.md": "--kcore --overwrite --sample-cpu",
    "reports.md": "--symfs",
    "symbols.md": "--icf",
}
PAGES_WITH_GUESTS = ("kernels.md", "lab.md", "module.md")


@functools.cache
def help_of(command):
    return support.run(*command.split(), "--help").stdout


def subcommands_of(command):
    if not help_of(command).startswith(f"Usage: {command} COMMAND"):
        return []
    return re.findall(r"^  ([a-z]+)  ", help_of(command), re.MULTILINE)


@functools.cache
def options_of(command):
    text = re.sub(r"--\[no-\]([\w-]+)", r"--\1 --no-\1", help_of(command))
    found = {*OPTION.findall(text), "--help", "--version"}
    # It tells what hprof record would make of them.
    return found | options_of("hprof record") if command == "hprof config" else found


def options_below(command):
    return options_of(command).union(*(options_below(f"{command} {name}")
                                       for name in subcommands_of(command)))


def faults_in_command(command, rest):
    words = re.sub(r"'[^']*'|\"[^\"]*\"", "TEXT", END.split(rest + " ")[0]).split()
    while words and subcommands_of(command) and re.fullmatch("[a-z]+", words[0]):
        if words[0] not in subcommands_of(command):
            yield f"{command} {words[0]}"
            return
        command += f" {words.pop(0)}"
    for word in words:
        if command == "hprof cc" and not word.startswith("-"):
            return  # the compiler's options follow
        if (option := OPTION.match(word.lstrip("["))) and option[0] not in options_of(command):
            yield f"{command} {option[0]}"


def faults_in(text):
    prose, blocks = pages.split(text)
    lines = pages.code_spans(prose)
    for block in blocks:
        typed = "\n".join(block.lines).replace("\\\n", " ").splitlines()
        if block.language == "console":
            lines += [line for line in typed if line.startswith(("$ ", "> "))]
        elif block.language in (None, "", "sh"):
            lines += typed
    return [fault for line in lines for found in PROGRAM.finditer(line)
            for fault in faults_in_command(found[1], line[found.end():])]


def broken_links(page, text):
    for link in pages.links(pages.split(text)[0]):
        if re.match("[a-z]+:", link):
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists():
            yield link
        elif anchor and anchor not in pages.anchors(pages.split(target.read_text())[0]):
            yield link


@each_page
def test_links_and_anchors_resolve(page):
    assert not list(broken_links(page, page.read_text()))


@each_page
def test_commands_and_their_options_are_in_the_help(page):
    assert not faults_in(page.read_text())


@each_page
def test_options_on_their_own_are_in_some_help(page):
    known = {*options_below("hprof"), *options_of("hprofd"), *options_of("hprof-annotate"),
             *FOREIGN_OPTIONS.get(page.name, "").split()}
    if page.name in PAGES_WITH_GUESTS:
        known |= set(OPTION.findall(support.run(support.VM, "--help").stdout))
    shown = {option for span in pages.code_spans(pages.split(page.read_text())[0])
             if span.startswith("-") for option in OPTION.findall(span) if option.startswith("--")}
    assert not shown - known


def test_every_page_can_be_reached_from_the_readme():
    reached, pending = set(), [pages.PAGES[0]]
    while pending:
        page = pending.pop()
        reached.add(page)
        targets = {(page.parent / link.partition("#")[0]).resolve()
                   for link in pages.links(pages.split(page.read_text())[0])}
        pending += targets.intersection(pages.PAGES) - reached
    assert not set(pages.PAGES) - reached


def test_the_checks_find_what_is_wrong():
    text = """See [this](nowhere.md), [that](README.md#nothing) and [the limits](#limits).
Run `hprof reprot`, or `hprof report -g --no-idle --nonsense`.

    mpirun -n 4 hprof record -Z -- ./app --its-own
    hprof warehouse add --pin --pun | sort --stable
"""
    assert list(broken_links(pages.PAGES[0], text)) == ["nowhere.md", "README.md#nothing"]
    assert faults_in(text) == ["hprof reprot", "hprof report --nonsense", "hprof record -Z",
                               "hprof warehouse add --pun"]


def test_the_architecture_page_has_the_linters_layers_and_real_paths():
    prose, _ = pages.split((support.ROOT / "docs/architecture.md").read_text())
    layers = re.search(r'LAYERS = """(.*?)"""', (support.ROOT / "scripts/lint").read_text(), re.S)
    assert re.findall(r"^\| `(\w+)` \|", prose, re.MULTILINE) == layers[1].split()
    paths = re.findall(r"`((?:user|kmod|include|tests)/[^`]*)`", prose)
    assert paths and not [path for path in paths if not (support.ROOT / path).exists()]
