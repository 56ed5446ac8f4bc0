# SPDX-License-Identifier: GPL-2.0-only
"""Two versions of programs/nightly.c: the second has a slower fit_tracks and a faster calibrate."""

import region_programs
import support

EVENT = "page-faults:u"
OLD = (support.PROGRAMS / "nightly.c").read_text()
NEW = (OLD.replace("#define PAGE", "/* This moves\n * every line. */\n#define PAGE")
       .replace("candidates = 200;", "candidates = 600;")
       .replace("\t/* Few candidates are enough. */\n", "")
       .replace("calibrate(300)", "calibrate(100)"))
SLOW_TEXT = "fits[i * PAGE] = 1;"


def line_of(text, source):
    return source[:source.index(text)].count("\n") + 1


def build(folder, source):
    folder.mkdir(exist_ok=True)
    (folder / "nightly.c").write_text(source)
    support.run("gcc", "-O2", "-g", f"-I{support.ROOT / 'include'}", "nightly.c", "-pthread",
                *region_programs.LINK, "-o", "nightly", cwd=folder)
    return folder / "nightly"


def record(program, output, *options):
    """Without stacks, whose copies might not fit in the ring."""
    support.run("hprof", "record", *region_programs.FAULTS, *options, "-o", output, "--", program)
    return output


def pair(folder):
    return [record(build(folder / name, source), folder / f"{name}.data", "--trace")
            for name, source in (("old", OLD), ("new", NEW))]
