# SPDX-License-Identifier: GPL-2.0-only
"""Asks the programs for their --help, and takes it apart."""

import dataclasses
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

# hprof's own help has the summaries of its commands.
PROGRAMS = {
    "hprof": "a sampling profiler with whole call stacks",
    "hprofd": "record a whole machine through the kernel module",
    "hprof-annotate": "show a profile's hot source lines, loops and instructions",
}

FLAG = r"--(?:\[no-\])?[a-z][a-z0-9-]*|-[A-Za-z]\b"
VALUE = r"(?:[A-Z][A-Z0-9_=:/\[\]-]*(?:,\.\.\.)?|[a-z]+(?:\|[a-z]+)+)(?=[ ,]|$)"
OPTION = re.compile(rf"({FLAG})(\[=[^]]+\]| {VALUE})?")
OPTIONS = re.compile(rf"{OPTION.pattern}(?:, {OPTION.pattern})*")
NAME = r"[a-z][a-z0-9-]*"
CHOICES = re.compile(rf"(?:^|any of |one of )((?:{NAME}, )*{NAME} (?:or|and) {NAME})(?:[,;]|$)")
MAX_ROW_INDENT = 6  # a line that is further in goes on with the row above


@dataclasses.dataclass
class Row:
    term: str
    text: str


@dataclasses.dataclass
class Paragraph:
    text: str


@dataclasses.dataclass
class Heading:
    text: str


@dataclasses.dataclass
class Verbatim:
    """A table with a header, or an example."""

    lines: list[str]


Block = Row | Paragraph | Heading | Verbatim


@dataclasses.dataclass
class Option:
    flag: str
    value: str  # its name, or "" if the next word is none
    choices: list[str]
    text: str


@dataclasses.dataclass
class Command:
    name: str  # as it is typed
    summary: str
    usages: list[str]
    blocks: list[Block]
    subcommands: list["Command"] = dataclasses.field(default_factory=list)

    def family(self) -> Iterator["Command"]:
        yield self
        for subcommand in self.subcommands:
            yield from subcommand.family()

    def named_rows(self) -> list[Row]:
        """Subcommands, or the words that an operand may be."""
        rows = []
        for block in self.blocks:
            if block == Heading("Keys"):
                break
            if isinstance(block, Row) and re.fullmatch(rf"{NAME}(, {NAME})*", block.term):
                rows += [Row(name, block.text) for name in block.term.split(", ")]
        return rows

    def words(self) -> list[Row]:
        """Those rows, and the words that the usage spells out."""
        rows = {row.term: row for row in self.named_rows()}
        for usage in self.usages:
            bare = re.sub(r"\[.*\]", "", usage.removeprefix(self.name))
            for word in re.findall(rf"(?<= ){NAME}(?= |$)", bare):
                rows.setdefault(word, Row(word, ""))
        return list(rows.values())

    def options(self) -> list[Option]:
        found: dict[str, Option] = {}
        for block in self.blocks:
            if isinstance(block, Row) and OPTIONS.fullmatch(block.term):
                found.update((option.flag, option) for option in self._options_of(block))
        spelt_out = re.findall(rf"(?<=[ \[])({FLAG})", " ".join(self.usages))
        for flag in (*spelt_out, "--help", "--version"):
            found.setdefault(flag, Option(flag, "", [], ""))
        return list(found.values())

    def _options_of(self, row: Row) -> Iterator[Option]:
        parts = OPTION.findall(row.term)
        for at, (flag, value) in enumerate(parts):
            is_short_form = len(flag) == 2 and at + 1 < len(parts) and len(parts[at + 1][0]) > 2
            value = value or (parts[at + 1][1] if is_short_form else "")
            value = value.strip() if value.startswith(" ") else ""
            for each in dict.fromkeys(flag.replace("[no-]", no) for no in ("", "no-")):
                yield Option(each, value, self._choices(value, row.text) if value else [], row.text)

    def _choices(self, value: str, text: str) -> list[str]:
        if "|" in value:
            return value.split("|")
        for block in self.blocks:
            if isinstance(block, Verbatim) and block.lines[0].split()[0] == value:
                return [line.split()[0] for line in block.lines[1:]]
        text = re.sub(r" \([^)]*\)", "", text)
        listed = CHOICES.search(text)
        if not listed:
            return []
        default = re.findall(rf"; ({NAME}), the default", text)
        return [*re.split(r", | or | and ", listed[1]), *default]


def _row(line: str) -> Row | None:
    options = OPTIONS.match(line)
    if options:
        return Row(options[0], line[options.end():].strip())
    term, gap, text = line.partition("  ")
    return Row(term, text.strip()) if gap else None


def _blocks(lines: list[str]) -> Iterator[Block]:
    """Those of lines with no blank one between them."""
    if re.match(r" +[A-Z]{3,}  ", lines[0]):
        yield Verbatim(lines)
        return
    last: Block | None = None
    for line in lines:
        text, indent = line.strip(), len(line) - len(line.lstrip())
        block: Block
        if not indent and re.fullmatch(r"[A-Z][^.]{,50}:", text) and last is None:
            block = Heading(text.removesuffix(":"))
        elif (isinstance(last, Paragraph) and not indent
              or isinstance(last, Row) and indent > MAX_ROW_INDENT):
            last.text = f"{last.text} {text}".lstrip()
            continue
        elif not indent:
            block = Paragraph(text)
        elif row := _row(text):
            block = row
        elif isinstance(last, Verbatim):
            last.lines.append(line)
            continue
        else:
            block = Verbatim([line])
        if last:
            yield last
        last = block
    if last:
        yield last


def parse(name: str, summary: str, text: str) -> Command:
    head = re.match(rf"Usage: {name}\b.*\n(?: +(?:or: )?{name.split()[0]}\b.*\n)*", text)
    if not head:
        raise ValueError(f"{name} --help does not begin with 'Usage: {name}'")
    usages = [re.sub(r"^(Usage:| +or:)? +", "", line) for line in head[0].splitlines()]
    groups = [group.splitlines() for group in text[head.end():].strip("\n").split("\n\n") if group]
    return Command(name, summary, usages, [block for lines in groups for block in _blocks(lines)])


def _ask(directory: Path, name: str, summary: str) -> Command:
    program, *words = name.split()
    text = subprocess.run([directory / program, *words, "--help"], check=True, text=True,
                          env={"LC_ALL": "C"}, stdout=subprocess.PIPE).stdout
    command = parse(name, summary, text)
    if re.match(rf"{name} (SUB)?COMMAND\b", command.usages[0]):
        command.subcommands = [_ask(directory, f"{name} {row.term}", row.text)
                               for row in command.named_rows()]
    return command


def of_programs(directory: Path) -> list[Command]:
    """Every command of the programs in that directory, each before its subcommands."""
    return [command for name, summary in PROGRAMS.items()
            for command in _ask(directory, name, summary).family()]
