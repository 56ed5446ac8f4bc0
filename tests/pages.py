# SPDX-License-Identifier: GPL-2.0-only
"""The manual's Markdown, as far as tests need to read it."""

import dataclasses
import re

import support

PAGES = [support.ROOT / "README.md", *sorted(support.ROOT.glob("docs/**/*.md"))]

CODE_SPAN = re.compile(r"(`+)(.+?)\1(?!`)", re.DOTALL)


def name_of(page):
    return str(page.relative_to(support.ROOT))


@dataclasses.dataclass
class Block:
    line: int  # of its first line of text, from 1
    language: str | None  # None if it is indented, and not fenced
    before: str  # the last line of prose above it
    lines: list[str]


def split(text):
    """The prose, with blank lines in place of the blocks of code, and those blocks."""
    prose, blocks = [], []
    before, block, is_fenced, previous = "", None, False, ""
    for number, line in enumerate(text.splitlines(), 1):
        kept = ""
        if line.startswith("```"):
            is_fenced = not is_fenced
            block = Block(number + 1, line[3:], before, []) if is_fenced else None
            blocks += [block] if block else []
            before = ""
        elif is_fenced:
            block.lines.append(line)
        elif line.startswith("    ") and (block or not previous):
            if not block:
                blocks.append(block := Block(number, None, before, []))
            block.lines.append(line[4:])
        elif line:
            block, before, kept = None, line, line
        elif block:
            block.lines.append("")
        prose.append(kept)
        previous = line
    assert not is_fenced, "a block of code never ends"
    return "\n".join(prose), blocks


def code_spans(prose):
    return [" ".join(span.split()) for _, span in CODE_SPAN.findall(prose)]


def links(prose):
    return re.findall(r"\]\(([^)\s]+)\)", CODE_SPAN.sub("code", prose))


def anchors(prose):
    """As GitHub and GitLab make them from headings."""
    found = []
    for heading in re.findall(r"^#+ +(.*)", prose, re.MULTILINE):
        words = re.sub(r"\]\(.*?\)", "", heading).lower()
        anchor = first = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{first}-{repeats}"
        found.append(anchor)
    return found
