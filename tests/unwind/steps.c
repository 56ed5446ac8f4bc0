// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: steps [--loader] COMMAND...
 * Single-steps a program, and holds the walker's stack at each new instruction against the
 * calls that it has seen made. That needs no call-frame information. Prints counts as JSON.
 * Without --loader, it starts at the program's own entry point.
 */
#include <elf.h>
#include <signal.h>
#include <sys/ptrace.h>

#include "base/map.h"
#include "tracee.h"

#define MAX_INSTRUCTION (HPROF_UNWIND_NATIVE == HPROF_UNWIND_ARM64 ? 4U : 15U)
#define MAX_SHOWN 20

struct call {
	uint64_t sp, return_address; /* as the callee finds them */
};

static struct tracee tracee;
static VECTOR(struct call) calls;
static size_t right, wrong, inferred;

/* Where a call would have left its return address, if the last instruction was one. */
static uint64_t return_address(uint64_t pushed)
{
	uint64_t word = 0;

	if (HPROF_UNWIND_NATIVE == HPROF_UNWIND_ARM64)
		return tracee.copy->registers[HPROF_UNWIND_ARM64_LINK];
	if ((pushed == 4 || pushed == 8) &&
	    pread(tracee.memory, &word, pushed, (off_t)tracee.copy->address) < 0)
		die("cannot read the stack");
	return word;
}

static void follow_calls(uint64_t last_pc, uint64_t last_sp)
{
	uint64_t pc = tracee.copy->pc, sp = tracee.copy->address;
	uint64_t back = return_address(last_sp - sp);
	struct call last =
		calls.count ? calls.items[calls.count - 1] : (struct call){ UINT64_MAX, 0 };

	if (sp > last.sp || (sp == last.sp && pc == last.return_address))
		calls.count--;
	else if (back - last_pc - 1 < MAX_INSTRUCTION && back != pc &&
		 (back != last.return_address || sp != last.sp) &&
		 !vector_push(&calls, (struct call){ sp, back }))
		die("malloc");
}

static bool matches_calls(void)
{
	const struct hprof_unwind *walk = &tracee.walk;

	tracee_copy_stack(&tracee);
	if (tracee_unwind(&tracee) != HPROF_STOP_ROOT || walk->count != calls.count + 1)
		return false;
	for (size_t i = 1; i < walk->count; i++)
		if (walk->frames[i] != calls.items[calls.count - i].return_address - 1)
			return false;
	return true;
}

static void check(uint64_t pc)
{
	if (matches_calls() || (tracee_read_maps(&tracee) && matches_calls())) {
		right++;
		inferred += !!(tracee_rule(&tracee, pc)->summary.flags & HPROF_UNWIND_INFERRED);
	} else if (++wrong <= MAX_SHOWN) {
		fprintf(stderr, "under %zu calls:", calls.count);
		for (size_t i = 0; i < tracee.walk.count; i++)
			tracee_describe(&tracee, tracee.walk.frames[i]);
		fputc('\n', stderr);
	}
}

static uint64_t entry_point(void)
{
	SCOPED(drop_fd) int auxv = tracee_open(&tracee, "auxv");
	uint64_t type = 0, entry = 0;

	tracee_copy_registers(&tracee);
	for (size_t size = tracee.copy->flags & HPROF_COPY_32BIT ? 4 : 8; type != AT_ENTRY;)
		if (read(auxv, &type, size) <= 0 || read(auxv, &entry, size) <= 0)
			die("auxv");
	return entry;
}

int main(int argc, char **argv)
{
	struct map seen = { 0 };
	int stopped_by;

	if (argc < 2)
		return 2;

	bool with_loader = !strcmp(argv[1], "--loader");

	tracee_start(&tracee, argv + 1 + with_loader);
	if (!with_loader)
		tracee_run_to(&tracee, entry_point());
	tracee_read_maps(&tracee);
	do {
		const struct hprof_stack_copy *now = tracee.copy;
		uint64_t last_pc = now->pc, last_sp = now->address;

		tracee_copy_registers(&tracee);
		follow_calls(last_pc, last_sp);
		if (!map_get(&seen, now->pc, calls.count) &&
		    map_put(&seen, now->pc, calls.count, 1))
			check(now->pc);
		ptrace(PTRACE_SINGLESTEP, tracee.pid, NULL, NULL);
	} while ((stopped_by = tracee_wait(&tracee)) == SIGTRAP);
	if (stopped_by)
		die(strsignal(stopped_by));
	printf("{\"right\": %zu, \"wrong\": %zu, \"inferred\": %zu}\n", right, wrong, inferred);
	return 0;
}
