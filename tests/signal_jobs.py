# SPDX-License-Identifier: GPL-2.0-only
"""The jobs of programs/signal, and what a recording of each must show."""

import re
import shutil

import support

MAIN = r"_start;(?:[^;]+;){1,3}main;(?:[^;]+;)*"
THREAD = r"(?!\[cut\])(?:[^;]+;)*"
COROUTINE = r"(?:[^;]+;){0,2}"
CUT = r"\[cut\];(?:[^;]+;)*"
STARTS = ("execve", "execle", "execlp", "fexecve", "vfork", "spawn", "system", "popen")

# By command: the functions that must have samples besides afterwards(), each with its callers.
JOBS = {
    "signals blocks-all": {"in_thread": r"(?!\[cut\])(?:[^;]+;){2}work_masked;"},
    "signals handles-all": {},
    "signals profiles-itself": {},
    "signals waits-for-signals": {},
    "signals blocks-own-sigurg": {},
    "signals unblocks-directly": {},
    "signals alternate-stack": {"in_handler": MAIN + r"alternate_stack;(?:[^;]+;)+"},
    "signals cramped-stack": {},
    "signals large-handlers": {"in_large_frame": MAIN + r"large_handlers;(?:[^;]+;)+"},
    "signals jumps-out-of-waits": {},
    "signals catches-faults": {},
    "waits never-interrupted": {},
    "waits writes-whole": {},
    "waits cancels-threads": {},
    "processes many-threads": {"in_thread": THREAD, "in_iso_thread": THREAD},
    "processes forks": {"in_fork": MAIN, "in_bare_fork": MAIN},
    "processes forks-slowly": {},
    "processes starts-programs": {f"by_{way}": MAIN for way in STARTS},
    "processes closes-descriptors": {},
    "processes has-no-descriptors": {},
    "processes stays-alone": {},
    "memory small-stack": {"in_coroutine": COROUTINE},
    "memory wild-stack": {"with_stack_pointer": f"(?:{CUT}|{MAIN}|)"},
    "memory loads-and-throws": {"alpha_work": MAIN + r"uses_alpha;(?:[^;]+;)+",
                                "beta_work": MAIN + r"uses_beta;(?:[^;]+;)+"},
    "memory deletes-library": {"plugin_work": MAIN},
}


def build(program, folder, arch=None, *flags):
    """Puts the jobs and their libraries in a folder."""
    flags += ("-D_GNU_SOURCE", "-Wl,-z,now,-rpath,$ORIGIN")
    for source in ("signals.c", "waits.c", "processes.c", "memory.cc", "without_perf.c"):
        shutil.copy(program(f"signal/{source}", *flags, arch=arch), folder)
    for name, frame in (("alpha", 32), ("beta", 96), ("plugin", 64)):
        shutil.copy(program("signal/plugin.c", "-shared", "-fPIC", f"-DNAME={name}_work",
                            f"-DFRAME={frame}", arch=arch, name=f"lib{name}.so"), folder)
    return folder


def weight(stacks, function, callers=r"(?:[^;]+;)*"):
    pattern = re.compile(rf"{callers}{function}(?:;|$)")
    return sum(weight for stack, weight in stacks.items() if pattern.match(";".join(stack[1:])))


def check(command, recording):
    stacks = support.folded(recording)
    for function, callers in {**JOBS[command], "afterwards": MAIN}.items():
        wrong = [stack for stack in stacks
                 if function in stack and not weight({stack: 1}, function, callers)]
        assert weight(stacks, function), f"no sample in {function}"
        assert not wrong, f"{function} is not under {callers}"
