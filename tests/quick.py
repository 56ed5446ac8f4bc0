# SPDX-License-Identifier: GPL-2.0-only
"""Which tests `make test` runs. `make test FULL=1` runs them all.

It leaves out those marked `slow`. A test that has several kernels for an architecture keeps one,
and the choices below put each of the four machines to use.
"""

import collections

import support

USUAL_KERNELS = {"arm64": "6.12", "x86_64": "6.1"}
KERNELS_BY_FILE = {
    "test_module_counts.py": {"arm64": "6.1"},
    "test_stacks.py": {"x86_64": "6.12"},  # most kinds of stack run on the newest kernel only
}


def machine_of(item):
    """The Machine among a test's parameters, alone or in a tuple, or None."""
    for value in item.callspec.params.values() if hasattr(item, "callspec") else ():
        for part in value if isinstance(value, tuple) else (value,):
            if isinstance(part, support.Machine):
                return part
    return None


def choose(items):
    items = [item for item in items if not item.get_closest_marker("slow")]
    machines = collections.defaultdict(set)
    for item in items:
        machines[item.path, item.originalname].add(machine_of(item))

    def is_wanted(item):
        machine = machine_of(item)
        if not machine:
            return True
        kernels = USUAL_KERNELS | KERNELS_BY_FILE.get(item.path.name, {})
        preferred = support.Machine(machine.arch, kernels[machine.arch])
        return machine == preferred or preferred not in machines[item.path, item.originalname]

    return list(filter(is_wanted, items))
