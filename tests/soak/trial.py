# SPDX-License-Identifier: GPL-2.0-only
"""A trial: crowd.c runs under the real recorder, beside bystanders, and testifies to its CPU time.

The recording is then held against that witness. In QEMU a cycle is a nanosecond.
"""

import collections
import dataclasses
import functools
import operator
import pathlib
import platform

import support

LONGEST_JITTER = 1.25  # of the mean period
HERE = pathlib.Path(__file__).parent
THREADS, BYSTANDERS = 6, 3
UNTIL_ENDED = 1_000_000
GROUP = "watched"

# A process's CPU time has what comes before its exec, and is read before its exit.
EDGE_INSTRUCTIONS = 500_000
# perf's arm64 driver stops the counters while it handles an interrupt.
PERFS_PAUSE_INSTRUCTIONS = 1000
# perf's task clock stands still for about this long while threads switch.
SWITCH_INSTRUCTIONS = 2000
# Without -icount, the host may hold a CPU up between the scheduler's reading and the module's.
PARALLEL_TOLERANCE = 0.1

Cell = collections.namedtuple("Cell", "stretch event cpu tid samples coalesced weight")
Testimony = collections.namedtuple("Testimony", "time process threads")
Clocks = collections.namedtuple("Clocks", "scheduler perf switches")


@dataclasses.dataclass(frozen=True)
class Plan:
    name: str
    period: int
    target: str = "process"  # or "cgroup", or "machine"
    events: tuple = ("cycles",)
    stretch_ms: int = 250
    stretches: int = UNTIL_ENDED
    options: str = ""
    output: str = ""
    module: str = "hprof.ko"
    polite: bool = False  # the crowd gives way to the script, which a slow kernel drags out

    def begin(self):
        """The shell's commands that load the module and start the recorder."""
        crowd = f"{'./politely ' * self.polite}./crowd {THREADS} {self.stretch_ms} {self.stretches}"
        recorder, command = {
            "process": ("hprof record --source module", crowd),
            "machine": ("hprofd --system-wide", crowd),
            "cgroup": (f"hprofd --cgroup {GROUP}",
                       f"sh -c \"echo 0 > $GROUP/cgroup.procs; exec {crowd}\""),
        }[self.target]
        return (f"insmod {self.module}\n"
                f"begin {self.name} {recorder} -e {','.join(self.events)} -c {self.period} "
                f"{self.options} -o {self.output or f'out/{self.name}'} -- {command}\n")


def boot(guest, program, machine, script, add=(), **options):
    """Runs a script that uses trial.sh, and returns its out/."""
    crowd = program(HERE / "crowd.c", "-D_GNU_SOURCE", "-pthread", "-static", arch=machine.arch)
    bystanders = 1 if machine == support.DEBUG_MACHINE else BYSTANDERS
    return guest(machine, f"bystanders={bystanders}\n. ./trial.sh\n{script}",
                 add=[crowd, HERE / "trial.sh", *add], **options).out


def build_adder(program):
    archive = support.BUILD / "obj" / platform.machine().replace("aarch64", "arm64") / "libhprof.a"
    return program(HERE / "stretches.c", "-D_GNU_SOURCE", f"-I{support.ROOT / 'user'}", archive,
                   "-lzstd", "-lxxhash")


def clocks_in(numbers):
    return map(Clocks, numbers[0::3], numbers[1::3], numbers[2::3])


class Trial:
    """What came of a plan. `shift` is that of -icount, or None where time is the host's."""

    def __init__(self, plan, out, program, shift):
        self.plan, self.shift = plan, shift
        self.said = (out / f"{plan.name}.said").read_text()
        self.status = int((out / f"{plan.name}.status").read_text())
        rows = [list(map(int, line.split()))
                for line in (out / f"{plan.name}.witness").read_text().splitlines()]
        assert len(rows) > 2, self.said
        self.tids = rows[0]
        self.witness = [Testimony(time, process, dict(zip(self.tids, clocks_in(rest))))
                        for time, process, *rest in rows[1:]]
        self.info = support.info(out / plan.name)
        self.ledger = self.info["ledger"]
        self.losses = {cause: count for cause, count in self.ledger["lost"].items() if count}
        added = support.run(build_adder(program), out / plan.name,
                            input="".join(f"{each.time}\n" for each in self.witness))
        self.cells = [Cell(*map(int, line.split())) for line in added.stdout.splitlines()]

    @property
    def seconds(self):
        return (self.witness[-1].time - self.witness[0].time) / 1e9

    @property
    def stretches(self):
        return range(1, len(self.witness))

    @property
    def has_own_counters(self):
        """Otherwise the counters are the CPUs', and run in the bystanders too."""
        return self.plan.target == "process" and self.info["backend"] != "shared"

    def figure(self, event, name):
        return self.info["events"][event]["ledger"][name]

    def ns_per_event(self, event):
        return 2**self.shift if self.plan.events[event] == "instructions" else 1

    @functools.cache
    def by_thread(self, field):
        sums = collections.Counter()
        for cell in self.cells:
            sums[cell.stretch, cell.event, cell.tid] += getattr(cell, field)
        return sums

    def clocks(self, stretch, tid):
        before, after = (self.witness[each].threads[tid] for each in (stretch - 1, stretch))
        return Clocks(*map(operator.sub, after, before))

    def overcharged_ns(self, stretch, tid):
        """If a preemption has to wait, the scheduler charges the wait to the incoming thread."""
        clocks = self.clocks(stretch, tid)
        switching = clocks.switches * SWITCH_INSTRUCTIONS << (self.shift or 0)
        return max(clocks.scheduler - clocks.perf - switching, 0)

    def accounted_ns(self, event):
        """What the samples' weights and the ledger say was counted, for whomever."""
        weights = sum(cell.weight for cell in self.cells if cell.event == event)
        rest = sum(self.figure(event, name)
                   for name in ("lost_weight", "remainder", "other_weight"))
        return (weights + rest - self.figure(event, "head_start")) * self.ns_per_event(event)

    def counted_ns(self, event):
        """What the module read off the counters, for the profiled tasks alone."""
        return self.figure(event, "count") * self.ns_per_event(event)

    def paused_ns(self, interrupts):
        borrowed = self.info["backend"] == "shared"
        return interrupts * PERFS_PAUSE_INSTRUCTIONS << (self.shift or 0) if borrowed else 0

    def check_books(self):
        """The ledger adds up, and the file holds what it says."""
        ledger = self.ledger
        assert self.info["finished"], self.said
        assert ledger["overflows"] == (ledger["stored"] + ledger["coalesced"]
                                       + sum(self.losses.values()))
        assert sum(cell.samples for cell in self.cells) == ledger["stored"] > 0
        assert sum(cell.coalesced for cell in self.cells) == ledger["coalesced"]
        if self.has_own_counters:
            for event in range(len(self.plan.events)):
                assert self.accounted_ns(event) == self.counted_ns(event)

    def check_total(self, tolerance):
        """The crowd has counted its CPU time, and the CPUs' counters the time that passed."""
        edges, cpus = EDGE_INSTRUCTIONS << (self.shift or 0), self.info["cpu_count"]
        slack = edges + self.paused_ns(self.ledger["interrupts"])
        overcharged = sum(self.overcharged_ns(stretch, tid)
                          for stretch in self.stretches for tid in self.tids)

        def check(counted, least, most):
            assert (least - slack) * (1 - tolerance) <= counted <= most * (1 + tolerance), (
                f"the ledger has {counted:,} ns, and the witness {least:,.0f} to {most:,}")

        for event in range(len(self.plan.events)):
            ran = self.witness[-1].process
            if self.plan.target != "machine" and "throttled" not in self.losses:
                check(self.counted_ns(event), ran - overcharged, ran + edges)
            if not self.has_own_counters:
                # They ran for longer than the crowd, and not for as long as the recorder.
                outside = sum(cell.weight * self.ns_per_event(event) for cell in self.cells
                              if cell.event == event and cell.stretch not in self.stretches)
                check(self.accounted_ns(event), self.seconds * 1e9 * cpus + outside,
                      self.info["duration_ns"] * cpus)

    def check_threads(self, stretches):
        """In each stretch, each thread's samples weigh what it ran, give or take two periods."""
        assert stretches
        # A CPU's counter gives a period to whoever runs at its end, which is right on average.
        tolerance = 0.001 if self.has_own_counters else 0.1
        weights, samples = self.by_thread("weight"), self.by_thread("samples")
        for event in range(len(self.plan.events)):
            scale = self.ns_per_event(event)
            for stretch in stretches:
                for tid in self.tids:
                    key, ran = (stretch, event, tid), self.clocks(stretch, tid).scheduler
                    period = max(self.plan.period, weights[key] / max(samples[key], 1)) * scale
                    slack = (tolerance * ran + 2 * LONGEST_JITTER * period
                             + self.paused_ns(samples[key]))
                    least = ran - self.overcharged_ns(stretch, tid)
                    assert least - slack <= weights[key] * scale <= ran + slack, (
                        f"thread {tid} ran for {ran:,} ns in stretch {stretch}, and has "
                        f"{samples[key]} samples of {self.plan.events[event]} that weigh "
                        f"{weights[key] * scale:,} ns")

    def check_sampled(self, stretches):
        """Each thread has samples there. This holds however the host treats the guest."""
        assert stretches
        samples = self.by_thread("samples")
        for event, name in enumerate(self.plan.events):
            for tid in self.tids:
                assert any(samples[stretch, event, tid] for stretch in stretches), (
                    f"thread {tid} has no samples of {name} in stretches {stretches}")

    def check_undisturbed(self):
        """The guarantee, for a trial under -icount in which nothing goes wrong."""
        assert self.status == 0, self.said
        self.check_books()
        self.check_threads(self.stretches)
        self.check_total(0.001)
        assert not self.losses
        assert self.ledger["coalesced"] <= 0.01 * self.ledger["overflows"], "too many coalesced"
        assert self.ledger["backoffs"] == 0, "the storm guard fired"
