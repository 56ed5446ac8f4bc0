# SPDX-License-Identifier: GPL-2.0-only
"""A command's page, in the macros of man(7)."""

import re
from collections.abc import Iterator

from .commands import FLAG, Block, Command, Heading, Paragraph, Row, Verbatim

MARKED = re.compile(rf"(?<![\w-])(?:({FLAG})|(\b[A-Z]{{1,12}}\b))")
EXIT_STATUS = ("0 is success, 1 failure and 2 wrong usage. A command that runs a program exits "
               "with that program's status.")


def page_name(command: Command) -> str:
    return command.name.replace(" ", "-")


def _escape(text: str) -> str:
    """Whatever is copied from the page must work in a shell."""
    glyphs = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "^": r"\(ha", "~": r"\(ti"}
    text = "".join(glyphs.get(c, c if c.isascii() else f"\\[u{ord(c):04X}]") for c in text)
    return rf"\&{text}" if text.startswith(".") else text


def _marked(text: str, values: bool) -> str:
    """With flags in bold and, if asked, the names of values in italics."""
    parts = MARKED.split(text)
    fonts = ("{}", r"\fB{}\fR", r"\fI{}\fR" if values else "{}")
    return "".join(fonts[at % 3].format(_escape(part)) for at, part in enumerate(parts) if part)


def _block(block: Block) -> list[str]:
    match block:
        case Row(term, text):
            shown = _marked(term, True) if term.startswith("-") else rf"\fB{_escape(term)}\fR"
            return [".TP", shown, _marked(text, False) or r"\&"]
        case Paragraph(text):
            return [".PP", _marked(text, False)]
        case Heading(text):
            return [] if text == "Options" else [f".SS {_escape(text)}"]
        case Verbatim(lines):
            return [".PP", ".nf", *map(_escape, lines), ".fi"]


def _sections(command: Command) -> Iterator[tuple[str, list[Block]]]:
    """Prose is the description wherever it stands, unless it leads to an example."""
    described: list[Block] = []
    listed: list[Block] = []
    for block, following in zip(command.blocks, [*command.blocks[1:], None]):
        is_operand = isinstance(block, Row) and not block.term.startswith("-")
        is_prose = isinstance(block, (Paragraph, Verbatim)) or isinstance(following, Verbatim)
        if is_prose or (is_operand and not listed and not command.subcommands):
            described.append(block)
        else:
            listed.append(block)
    yield "DESCRIPTION", described
    if Heading("Options") in listed[1:]:
        listed[listed.index(Heading("Options"))] = Heading("Other options")
    yield "COMMANDS" if command.subcommands else "OPTIONS", listed


def _related(command: Command, commands: list[Command]) -> list[Command]:
    text = f"{command.usages} {command.blocks}"
    return [other for other in commands if other is not command and (
        other in command.subcommands or command in other.subcommands or other.name == "hprof"
        or re.search(rf"\b{other.name}\b", text))]


def page(command: Command, commands: list[Command], version: str, date: str) -> str:
    name = _escape(page_name(command))
    lines = [f'.TH {_escape(page_name(command).upper())} 1 {date} "hprof {version}" "hprof manual"',
             ".nh", ".ad l", ".SH NAME", rf"{name} \- {_escape(command.summary)}", ".SH SYNOPSIS"]
    for usage in command.usages:
        rest = _marked(usage.removeprefix(command.name), True)
        lines += [rf"\fB{_escape(command.name)}\fR{rest}", ".br"]
    for title, blocks in _sections(command):
        body = [line for block in blocks for line in _block(block)]
        if body:
            lines += [f".SH {title}", *body[body[0] == ".PP":]]
    related = [rf"\fB{_escape(page_name(other))}\fR(1)" for other in _related(command, commands)]
    lines += [".SH EXIT STATUS", _escape(EXIT_STATUS), ".SH SEE ALSO", ",\n".join(related), ".PP",
              r"The manual is in \fIshare/doc/hprof\fR, under the prefix of the installation."]
    return "\n".join(lines) + "\n"
