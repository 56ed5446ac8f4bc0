# SPDX-License-Identifier: GPL-2.0-only
"""Runs the commands of docs/guides/, and holds their output against what the pages show.

A guide's commands are the lines that begin with `$ ` in its `console` blocks, and those with `> `
after them. They run in order, in one shell, in a copy of examples/. Each must succeed, and print
every line that is shown below it. There `...` stands for any text and a figure for any other, but

- a line's first percentage must be right within a factor of two, or five points;
- ranks, and the numbers of quoted source lines, must be exact.

A comment above a block may say, with semicolons between:

    <!-- test: guest -->             it runs as root on an arm64 machine, with the PMU free
    <!-- test: fails -->             its last command exits with 1
    <!-- test: any shares -->        its percentages depend on the machine, or on elapsed time
    <!-- test: never, REASON -->     it counts as a skip
"""

import dataclasses
import re
import shutil

import pages
import support

FOLDER = support.ROOT / "docs" / "guides"
GUIDES = sorted(FOLDER.glob("*.md"))

# What the pages show, whatever the machine's own default.
ENVIRONMENT = {"HPROF_EVENT": "cpu-clock"}

NUMBER = r"\d[\d,]*(?:\.\d+)?"
UNIT = r"(?:[ ](?:[num]?s|bytes|[KMG]iB)\b)"
PIECE = re.compile(rf"""(?P<gap>\ *\.\.\.\ *) | (?P<empty_cells>\ {{9,}}) | (?P<blank>\ +)
    | (?P<branch>[├└│─][├└│─\ ]*)
    | (?P<source>\(source\ \w+\)) | (?P<exact>rank\ \d+ | :\d+(?=\ \ ) | [A-Za-z_]\w*)
    | (?P<share>(?<![-+±]){NUMBER}%) | (?P<figure>{NUMBER}{UNIT}?) | .""", re.VERBOSE)
PATTERNS = {
    "gap": ".*",
    "empty_cells": r" [ \d.%]*",  # a stray sample may fill one
    "blank": " +",
    "branch": "[├└│─ ]*",
    "source": r"\(source \w+\)",
    "share": f"({NUMBER})%",
    "figure": f"{NUMBER}{UNIT}?",
}


@dataclasses.dataclass
class Step:
    page: str
    line: int
    command: str
    shown: list[str] = dataclasses.field(default_factory=list)
    status: int = 0
    in_guest: bool = False
    has_firm_shares: bool = True
    why_never: str | None = None

    def __str__(self):
        return f"{self.page}-{self.line}"


def steps_of_block(page, block):
    comment = re.fullmatch(r"<!-- test: (.*) -->", block.before)
    marks, _, why_never = (comment[1] if comment else "").partition("never, ")
    marks = set(filter(None, marks.split("; ")))
    assert marks <= {"guest", "fails", "any shares"}, f"{page}:{block.line}: unknown mark"
    assert block.lines[0].startswith("$ "), f"{page}:{block.line}: no command"

    steps = []
    for number, line in enumerate(block.lines, block.line):
        if line.startswith("$ "):
            steps.append(Step(page, number, line[2:], in_guest="guest" in marks,
                              has_firm_shares="any shares" not in marks,
                              why_never=why_never or None))
        elif line.startswith("> ") and not steps[-1].shown:
            steps[-1].command += "\n" + line[2:]
        elif line.strip() not in ("", "..."):
            steps[-1].shown.append(line.strip())
    steps[-1].status = int("fails" in marks)
    return steps


def steps_of(guide):
    _, blocks = pages.split(guide.read_text())
    return [step for block in blocks if block.language == "console"
            for step in steps_of_block(guide.stem, block)]


def needs_guest(guide):
    return any(step.in_guest for step in steps_of(guide))


def is_printed(shown, output, has_firm_shares=True):
    pieces = list(PIECE.finditer(shown))
    pattern = "".join(PATTERNS.get(piece.lastgroup, re.escape(piece[0])) for piece in pieces)
    shares = [float(piece[0][:-1]) for piece in pieces if piece.lastgroup == "share"]
    for line in output.splitlines():
        if match := re.fullmatch(pattern, line.strip()):
            if not shares or not has_firm_shares:
                return True
            low, high = sorted((shares[0], float(match[1].replace(",", ""))))
            if high <= max(2 * low, low + 5):
                return True
    return False


def make_folder(path):
    return shutil.copytree(support.ROOT / "examples", path)


def script(steps, results):
    """For any POSIX shell. It leaves each step's output and status in the directory `results`."""
    return "set +e\n" + "".join(
        f"{{ {step.command}\n}} < /dev/null > '{results}/{step}.out' 2>&1\n"
        f"echo $? > '{results}/{step}.status'\n" for step in steps if not step.why_never)


def run_here(steps, folder, results, env=()):
    support.run("sh", "-c", script(steps, results), cwd=folder, env={**ENVIRONMENT, **dict(env)})


def check(step, results):
    output = (results / f"{step}.out").read_text(errors="backslashreplace")
    status = int((results / f"{step}.status").read_text())
    where = f"docs/guides/{step.page}.md:{step.line}: {step.command}"
    assert status == step.status, f"{where}\nexited with {status}:\n{output}"
    for line in step.shown:
        assert is_printed(line, output, step.has_firm_shares), (
            f"{where}\ndid not print\n{line}\nbut\n{output}")
