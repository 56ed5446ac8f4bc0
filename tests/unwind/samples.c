// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: samples COUNT COMMAND...
 * Stops an x86-64 program COUNT times, running it as often as that takes. The walker and libdw
 * unwind the same registers and stack bytes. Prints counts as JSON.
 */
#include <elfutils/libdwfl.h>
#include <signal.h>
#include <sys/ptrace.h>

#include "tracee.h"

#define MAX_PAUSE_US 1000
#define MAX_SHOWN 10
#define RED_ZONE 128

static struct tracee tracee;
static Dwfl *dwfl;
static VECTOR(uint64_t) theirs;
static size_t equal, different, incomplete, undescribed, frames;

static pid_t next_thread(UNUSED Dwfl *unused, UNUSED void *context, void **thread)
{
	bool first = !*thread;

	*thread = &tracee;
	return first ? tracee.pid : 0;
}

/* Rules still name slots that an epilogue has popped, and libdw needs those from the red zone. */
static bool read_word(UNUSED Dwfl *unused, Dwarf_Addr address, Dwarf_Word *word,
		      UNUSED void *context)
{
	__u64 value;

	if (tracee.copy->address - address - 1 < RED_ZONE)
		return pread(tracee.memory, word, sizeof(*word), (off_t)address) > 0;
	if (!hprof_unwind_read_copy(tracee.copy, tracee.copy->bytes, address, sizeof(value),
				    &value))
		return false;
	*word = value;
	return true;
}

static bool set_registers(Dwfl_Thread *thread, UNUSED void *context)
{
	Dwarf_Word registers[17] = { [16] = tracee.copy->pc };

	memcpy(registers, tracee.copy->registers, 16 * sizeof(*registers));
	return dwfl_thread_state_registers(thread, 0, ARRAY_SIZE(registers), registers);
}

static int no_debug_file(UNUSED Dwfl_Module *module, UNUSED void **data, UNUSED const char *name,
			 UNUSED Dwarf_Addr base, UNUSED const char *file, UNUSED const char *link,
			 UNUSED GElf_Word checksum, UNUSED char **found)
{
	return -1;
}

static void attach_libdw(void)
{
	static const Dwfl_Callbacks files = { .find_elf = dwfl_linux_proc_find_elf,
					      .find_debuginfo = no_debug_file };
	static const Dwfl_Thread_Callbacks threads = { .next_thread = next_thread,
						       .memory_read = read_word,
						       .set_initial_registers = set_registers };

	dwfl_end(dwfl);
	dwfl = dwfl_begin(&files);
	if (dwfl_linux_proc_report(dwfl, tracee.pid) || dwfl_report_end(dwfl, NULL, NULL) ||
	    !dwfl_attach_state(dwfl, NULL, tracee.pid, &threads, NULL))
		die(dwfl_errmsg(-1));
}

static bool libdw_describes(uint64_t address)
{
	Dwfl_Module *module = dwfl_addrmodule(dwfl, address);
	SCOPED(drop_memory) Dwarf_Frame *frame = NULL;
	Dwarf_Addr bias;
	Dwarf_CFI *section = module ? dwfl_module_eh_cfi(module, &bias) : NULL;

	return section && !dwarf_cfi_addrframe(section, address - bias, &frame);
}

/* Beyond a frame without call-frame information, libdw only guesses. */
static int add_frame(Dwfl_Frame *frame, void *guessing)
{
	Dwarf_Addr pc;
	bool interrupted;

	if (!dwfl_frame_pc(frame, &pc, &interrupted) || !vector_push(&theirs, pc - !interrupted))
		return DWARF_CB_ABORT;
	*(bool *)guessing = !libdw_describes(pc - !interrupted);
	return *(bool *)guessing || theirs.count == TRACEE_MAX_FRAMES ? DWARF_CB_ABORT
								      : DWARF_CB_OK;
}

static int add_thread(Dwfl_Thread *thread, void *guessing)
{
	dwfl_thread_getframes(thread, add_frame, guessing);
	return DWARF_CB_ABORT;
}

static void show(const char *title, const void *stack, size_t count)
{
	fputs(title, stderr);
	for (size_t i = 0; i < count; i++)
		tracee_describe(&tracee, ((const uint64_t *)stack)[i]);
	fputc('\n', stderr);
}

static void compare(void)
{
	const struct hprof_unwind *walk = &tracee.walk;
	bool guessing = false;

	if (tracee_read_maps(&tracee))
		attach_libdw();
	tracee_copy_registers(&tracee);
	tracee_copy_stack(&tracee);

	bool whole = tracee_unwind(&tracee) == HPROF_STOP_ROOT;

	for (size_t i = 0; i < walk->count; i++)
		whole &= !(walk->frames[i] & HPROF_FRAME_GUESSED);
	if (!whole && ++incomplete <= MAX_SHOWN)
		show("incomplete:", walk->frames, walk->count);
	theirs.count = 0;
	dwfl_getthreads(dwfl, add_thread, &guessing);
	frames += theirs.count;
	if (theirs.count &&
	    (guessing ? theirs.count <= walk->count : theirs.count == walk->count) &&
	    !memcmp(theirs.items, walk->frames, theirs.count * sizeof(*theirs.items))) {
		*(theirs.count < walk->count ? &undescribed : &equal) += 1;
	} else if (++different <= MAX_SHOWN) {
		show("hprof:", walk->frames, walk->count);
		show("libdw:", theirs.items, theirs.count);
	}
}

/* False once it has exited. */
static bool run_briefly(void)
{
	int pending = 0;

	ptrace(PTRACE_CONT, tracee.pid, NULL, NULL);
	usleep(random() % MAX_PAUSE_US);
	kill(tracee.pid, SIGSTOP);
	while ((pending = tracee_wait(&tracee)) && pending != SIGSTOP)
		ptrace(PTRACE_CONT, tracee.pid, NULL, (long)pending);
	return pending;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	tracee_start(&tracee, argv + 2);
	for (long left = strtol(argv[1], NULL, 10); left > 0;) {
		if (run_briefly()) {
			compare();
			left--;
		} else {
			tracee_start(&tracee, argv + 2);
		}
	}
	kill(tracee.pid, SIGKILL);
	printf("{\"equal\": %zu, \"different\": %zu, \"undescribed\": %zu, ", equal, different,
	       undescribed);
	printf("\"incomplete\": %zu, \"frames\": %zu}\n", incomplete, frames);
	return 0;
}
