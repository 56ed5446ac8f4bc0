// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: steps [--loader] COMMAND...
 * Single-steps an x86 program, and holds the walker's stack at each new instruction against the
 * calls that it has seen made. That needs no call-frame information. Prints counts as JSON.
 * Without --loader, it starts at the program's own entry point.
 */
#include <elf.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#include "base/map.h"
#include "tracee.h"

#define BREAKPOINT 0xccL
#define MAX_INSTRUCTION 15
#define MAX_SHOWN 20

struct call {
	uint64_t slot, return_address;
};

static struct tracee tracee;
static VECTOR(struct call) calls;
static size_t right, wrong, inferred;

static void follow_calls(const struct user_regs_struct *before, const struct user_regs_struct *now)
{
	uint64_t pushed = before->rsp - now->rsp, word = 0;

	while (calls.count && calls.items[calls.count - 1].slot < now->rsp)
		calls.count--;
	if ((pushed != 4 && pushed != 8) ||
	    pread(tracee.memory, &word, pushed, (off_t)now->rsp) < 0)
		return;
	if (word - before->rip - 1 < MAX_INSTRUCTION && word != now->rip &&
	    !vector_push(&calls, (struct call){ now->rsp, word }))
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

static void run_to_entry(void)
{
	SCOPED(drop_fd) int auxv = tracee_open(&tracee, "auxv");
	uint64_t type = 0, entry = 0;
	struct user_regs_struct registers;

	tracee_copy_stack(&tracee);
	for (size_t size = tracee.copy->flags & HPROF_COPY_32BIT ? 4 : 8; type != AT_ENTRY;)
		if (read(auxv, &type, size) <= 0 || read(auxv, &entry, size) <= 0)
			die("auxv");

	long code = ptrace(PTRACE_PEEKTEXT, tracee.pid, entry, NULL);

	ptrace(PTRACE_POKETEXT, tracee.pid, entry, BREAKPOINT);
	ptrace(PTRACE_CONT, tracee.pid, NULL, NULL);
	tracee_wait(&tracee);
	ptrace(PTRACE_POKETEXT, tracee.pid, entry, code);
	ptrace(PTRACE_GETREGS, tracee.pid, NULL, &registers);
	registers.rip = entry;
	ptrace(PTRACE_SETREGS, tracee.pid, NULL, &registers);
}

int main(int argc, char **argv)
{
	struct user_regs_struct before = { 0 }, now;
	struct map seen = { 0 };

	if (argc < 2)
		return 2;

	bool with_loader = !strcmp(argv[1], "--loader");

	tracee_start(&tracee, argv + 1 + with_loader);
	if (!with_loader)
		run_to_entry();
	tracee_read_maps(&tracee);
	do {
		ptrace(PTRACE_GETREGS, tracee.pid, NULL, &now);
		follow_calls(&before, &now);
		if (!map_get(&seen, now.rip, calls.count) &&
		    map_put(&seen, now.rip, calls.count, 1))
			check(now.rip);
		before = now;
		ptrace(PTRACE_SINGLESTEP, tracee.pid, NULL, NULL);
	} while (tracee_wait(&tracee) == SIGTRAP);
	printf("{\"right\": %zu, \"wrong\": %zu, \"inferred\": %zu}\n", right, wrong, inferred);
	return 0;
}
