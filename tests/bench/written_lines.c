// SPDX-License-Identifier: GPL-2.0-only
/*
 * A plug-in for QEMU 7.2 that finds which CPUs write each cache line of an arm64 guest, from the
 * entry of some kernel functions to their return. They must not sleep. The guest names them by
 * printing "watch ADDRESS", and the results follow its output.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Debian packages no header for these. */
struct block;
struct instruction;
struct place;
#define NO_REGISTERS 0
#define READS_AND_WRITES 3
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t, struct block *));
void qemu_plugin_register_atexit_cb(uint64_t id, void (*call)(uint64_t, void *), void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct instruction *instruction,
					    void (*call)(unsigned int, void *), int flags,
					    void *data);
void qemu_plugin_register_vcpu_mem_cb(struct instruction *instruction,
				      void (*call)(unsigned int, uint32_t, uint64_t, void *),
				      int flags, int accesses, void *data);
size_t qemu_plugin_tb_n_insns(const struct block *block);
struct instruction *qemu_plugin_tb_get_insn(const struct block *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct instruction *instruction);
const void *qemu_plugin_insn_data(const struct instruction *instruction);
bool qemu_plugin_mem_is_store(uint32_t access);
struct place *qemu_plugin_get_hwaddr(uint32_t access, uint64_t address);
bool qemu_plugin_hwaddr_is_io(const struct place *place);
uint64_t qemu_plugin_hwaddr_phys_addr(const struct place *place);

const int qemu_plugin_version = 1;

#define MAX_CPUS 64
#define MAX_WATCHES 4
#define LINE_BYTES 64
#define RAM_START (UINT64_C(1) << 30)
#define RAM_LINES ((UINT64_C(4) << 30) / LINE_BYTES)
#define GUEST_OUTPUT "stdout"

#define IS_CALL(code) (((code) >> 26) == 0x25 || ((code)&0xfffffc1f) == 0xd63f0000)
#define IS_RETURN(code) (((code)&0xfffffc1f) == 0xd65f0000)

struct line {
	uint64_t writers; /* a bit for each CPU */
	uint64_t last_pc;
};

static struct watch {
	uint64_t entry, calls, callers;
	struct line *lines;
} watches[MAX_WATCHES];

static struct {
	struct watch *inside;
	unsigned int depth;
} cpus[MAX_CPUS];

static void read_watches(void)
{
	FILE *output = fopen(GUEST_OUTPUT, "r");
	char text[256];

	for (struct watch *watch = watches;
	     output && watch < watches + MAX_WATCHES && fgets(text, sizeof(text), output);)
		if (!strncmp(text, "watch ", strlen("watch ")) && strchr(text, '\n'))
			watch++->entry = strtoull(text + strlen("watch "), NULL, 16);
	if (output)
		fclose(output);
}

static void on_block(unsigned int cpu, void *pc)
{
	struct watch *watch = watches;

	while (watch < watches + MAX_WATCHES && watch->entry != (uintptr_t)pc)
		watch++;
	if (watch == watches + MAX_WATCHES || cpus[cpu].inside)
		return;
	watch->lines = watch->lines ?: calloc(RAM_LINES, sizeof(*watch->lines));
	watch->calls++;
	watch->callers |= UINT64_C(1) << cpu;
	cpus[cpu].inside = watch;
	cpus[cpu].depth = 1;
}

static void on_call(unsigned int cpu, void *data)
{
	(void)data;
	cpus[cpu].depth++;
}

static void on_return(unsigned int cpu, void *data)
{
	(void)data;
	if (!--cpus[cpu].depth)
		cpus[cpu].inside = NULL;
}

static void on_access(unsigned int cpu, uint32_t access, uint64_t address, void *pc)
{
	if (!cpus[cpu].inside || !qemu_plugin_mem_is_store(access))
		return;

	struct place *place = qemu_plugin_get_hwaddr(access, address);

	if (!place || qemu_plugin_hwaddr_is_io(place))
		return;

	uint64_t number = (qemu_plugin_hwaddr_phys_addr(place) - RAM_START) / LINE_BYTES;

	if (number >= RAM_LINES)
		abort();
	cpus[cpu].inside->lines[number].writers |= UINT64_C(1) << cpu;
	cpus[cpu].inside->lines[number].last_pc = (uintptr_t)pc;
}

static void instrument(struct instruction *instruction, bool is_first)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	void *pc = (void *)qemu_plugin_insn_vaddr(instruction);
	uint32_t code;

	memcpy(&code, qemu_plugin_insn_data(instruction), sizeof(code));
	if (is_first)
		qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_block, NO_REGISTERS, pc);
	if (IS_CALL(code) || IS_RETURN(code))
		qemu_plugin_register_vcpu_insn_exec_cb(
			instruction, IS_CALL(code) ? on_call : on_return, NO_REGISTERS, NULL);
	qemu_plugin_register_vcpu_mem_cb(instruction, on_access, NO_REGISTERS, READS_AND_WRITES,
					 pc);
}

static void on_translation(uint64_t id, struct block *block)
{
	bool in_kernel = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, 0)) >> 63;

	(void)id;
	if (!in_kernel)
		return;
	read_watches();
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++)
		instrument(qemu_plugin_tb_get_insn(block, i), !i);
}

static void print_results(uint64_t id, void *data)
{
	(void)id, (void)data;
	for (struct watch *watch = watches; watch < watches + MAX_WATCHES && watch->lines;
	     watch++) {
		uint64_t written = 0, shared = 0;

		for (struct line *line = watch->lines; line < watch->lines + RAM_LINES; line++) {
			written += line->writers != 0;
			if (__builtin_popcountll(line->writers) < 2)
				continue;
			shared++;
			printf("line of %" PRIx64 ": CPUs %" PRIx64 ", last at %" PRIx64 "\n",
			       watch->entry, line->writers, line->last_pc);
		}
		printf("watched %" PRIx64 ": calls %" PRIu64 " cpus %d lines %" PRIu64
		       " shared %" PRIu64 "\n",
		       watch->entry, watch->calls, __builtin_popcountll(watch->callers), written,
		       shared);
	}
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	(void)info, (void)argc, (void)argv;
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
	qemu_plugin_register_atexit_cb(id, print_results, NULL);
	return 0;
}
