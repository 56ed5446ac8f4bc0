// SPDX-License-Identifier: GPL-2.0-only
/* Stops a child, copies its registers and stack, and compiles the tables of what it has mapped. */
#include "tracee.h"

#include <fcntl.h>
#include <hprof/unwind.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "image/cfi.h"

#define CACHED_RULES 4096

#ifdef __aarch64__
#define PC pc
#define BREAKPOINT 0xd4200000L
#else
#define PC rip
#define BREAKPOINT 0xccL
#define CODE_SEGMENT_32 0x23
#endif

void die(const char *what)
{
	perror(what);
	exit(1);
}

int tracee_open(const struct tracee *tracee, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", tracee->pid, name);
	return open(path, O_RDONLY);
}

int tracee_wait(struct tracee *tracee)
{
	int status;

	if (waitpid(tracee->pid, &status, 0) < 0)
		die("waitpid");
	if (status && !WIFSTOPPED(status))
		die("the program failed");
	return status ? WSTOPSIG(status) : 0;
}

void tracee_start(struct tracee *tracee, char **command)
{
	static struct hprof_unwind_cached cache[CACHED_RULES];
	static __u64 frames[TRACEE_MAX_FRAMES];

	tracee->pid = fork();
	if (!tracee->pid) {
		dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
		if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			execvp(command[0], command);
		die(command[0]);
	}
	tracee_wait(tracee);
	ptrace(PTRACE_SETOPTIONS, tracee->pid, NULL, PTRACE_O_EXITKILL);
	tracee->memory = tracee_open(tracee, "mem");
	tracee->copy = calloc(1, sizeof(*tracee->copy) + TRACEE_MAX_STACK);
	if (tracee->memory < 0 || !tracee->copy)
		die("cannot read the program's memory");
	tracee->walk = (struct hprof_unwind){ .cache = cache,
					      .cache_mask = CACHED_RULES - 1,
					      .generation = tracee->walk.generation,
					      .frames = frames,
					      .max_frames = TRACEE_MAX_FRAMES };
	elf_version(EV_CURRENT);
}

static const void *table_of(struct tracee *tracee, const char *path,
			    const struct tracee_mapping *mapping)
{
	vector_for_each(image, &tracee->images)
		if (!strcmp(image->path, path))
			return image->table.bytes;

	size_t size = mapping->end - mapping->start;
	SCOPED(drop_memory) char *vdso = strcmp(path, "[vdso]") ? NULL : malloc(size);
	SCOPED(drop_fd) int fd = open(path, O_RDONLY);
	struct tracee_image image = { .path = strdup(path) };

	if (vdso && pread(tracee->memory, vdso, size, (off_t)mapping->start) < 0)
		die(path);

	Elf *elf = vdso ? elf_memory(vdso, size) : elf_begin(fd, ELF_C_READ_MMAP, NULL);

	if (!elf || cfi_compile(elf, NULL, path, &image.table) ||
	    !hprof_unwind_table_valid(image.table.bytes, image.table.size) ||
	    !vector_push(&tracee->images, image))
		die(path);
	elf_end(elf);
	return image.table.bytes;
}

static void add_mapping(struct tracee *tracee, char *line)
{
	struct tracee_mapping mapping = { .start = strtoull(line, &line, 16) };

	mapping.end = strtoull(line + 1, &line, 16);
	mapping.offset = strtoull(line + strlen(" r-xp "), &line, 16);

	const char *path = strchr(line, '/') ?: strstr(line, "[vdso]");

	if (path)
		mapping.table = table_of(tracee, path, &mapping);
	if (!vector_push(&tracee->mappings, mapping))
		die("malloc");
}

bool tracee_read_maps(struct tracee *tracee)
{
	SCOPED(drop_stream) FILE *stream = fdopen(tracee_open(tracee, "maps"), "r");
	SCOPED(buffer_free) struct buffer maps = { 0 };
	char line[PATH_MAX + 128];

	while (stream && fgets(line, sizeof(line), stream))
		if (strstr(line, "xp "))
			buffer_printf(&maps, "%s", line);
	if (!strcmp(buffer_text(&maps), buffer_text(&tracee->maps)))
		return false;
	tracee->maps.size = 0;
	buffer_put(&tracee->maps, maps.bytes, maps.size);
	tracee->mappings.count = 0;
	tracee->walk.generation++;
	for (char *rest = (char *)maps.bytes; rest && *rest;)
		add_mapping(tracee, strsep(&rest, "\n"));
	return true;
}

static void transfer_registers(const struct tracee *tracee, int request,
			       struct user_regs_struct *registers)
{
#ifdef __aarch64__
	long failed = ptrace(request, tracee->pid, NT_PRSTATUS,
			     &(struct iovec){ registers, sizeof(*registers) });
#else
	/* The older requests give a 32-bit program's registers in the same layout. */
	long failed = ptrace(request == PTRACE_GETREGSET ? PTRACE_GETREGS : PTRACE_SETREGS,
			     tracee->pid, NULL, registers);
#endif
	if (failed)
		die("ptrace");
}

void tracee_copy_registers(struct tracee *tracee)
{
	struct hprof_stack_copy *copy = tracee->copy;
	struct user_regs_struct r;

	transfer_registers(tracee, PTRACE_GETREGSET, &r);
#ifdef __aarch64__
	memcpy(copy->registers, &r, sizeof(copy->registers));
	copy->known_registers = UINT32_MAX;
	copy->pointer_auth_mask = 0x7fULL << 48;
	copy->address = r.sp;
#else
	const __u64 wide[] = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp,
			       r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 };
	const __u64 narrow[] = { r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi };
	bool is_narrow = r.cs == CODE_SEGMENT_32;

	memcpy(copy->registers, is_narrow ? narrow : wide,
	       is_narrow ? sizeof(narrow) : sizeof(wide));
	copy->known_registers = is_narrow ? UINT8_MAX : UINT16_MAX;
	copy->flags = is_narrow ? HPROF_COPY_32BIT : 0;
	copy->address = r.rsp;
#endif
	copy->pc = r.PC;
}

void tracee_run_to(struct tracee *tracee, uint64_t address)
{
	long code = ptrace(PTRACE_PEEKTEXT, tracee->pid, address, NULL);
	struct user_regs_struct registers;

	ptrace(PTRACE_POKETEXT, tracee->pid, address, BREAKPOINT);
	ptrace(PTRACE_CONT, tracee->pid, NULL, NULL);
	tracee_wait(tracee);
	ptrace(PTRACE_POKETEXT, tracee->pid, address, code);
	transfer_registers(tracee, PTRACE_GETREGSET, &registers);
	registers.PC = address;
	transfer_registers(tracee, PTRACE_SETREGSET, &registers);
}

void tracee_copy_stack(struct tracee *tracee)
{
	struct hprof_stack_copy *copy = tracee->copy;

	/* The read ends where the stack does. */
	ssize_t size = pread(tracee->memory, copy->bytes, TRACEE_MAX_STACK, (off_t)copy->address);

	copy->size = MAX(size, 0);
}

static __always_inline bool hprof_unwind_read(struct hprof_unwind *walk, __u64 address,
					      unsigned int size, __u64 *word)
{
	const struct hprof_stack_copy *copy = container_of(walk, struct tracee, walk)->copy;

	return hprof_unwind_read_copy(copy, copy->bytes, address, size, word);
}

static const struct tracee_mapping *mapping_at(const struct tracee *tracee, uint64_t address)
{
	vector_for_each(mapping, &tracee->mappings)
		if (address >= mapping->start && address < mapping->end)
			return mapping;
	return NULL;
}

static inline enum hprof_unwind_found hprof_unwind_find(struct hprof_unwind *walk, __u64 address,
							const struct hprof_unwind_table **table,
							__u64 *offset)
{
	const struct tracee_mapping *mapping =
		mapping_at(container_of(walk, struct tracee, walk), address);

	if (!mapping)
		return HPROF_UNWIND_UNMAPPED;
	*table = mapping->table;
	*offset = address - mapping->start + mapping->offset;
	return *table ? HPROF_UNWIND_TABLE : HPROF_UNWIND_ANONYMOUS;
}

enum hprof_stop tracee_unwind(struct tracee *tracee)
{
	hprof_unwind_from_copy(&tracee->walk, HPROF_UNWIND_NATIVE, tracee->copy);
	return hprof_unwind_run(&tracee->walk);
}

const struct hprof_unwind_rule *tracee_rule(struct tracee *tracee, uint64_t address)
{
	const struct hprof_unwind_table *table;
	__u64 offset;

	if (hprof_unwind_find(&tracee->walk, address, &table, &offset) != HPROF_UNWIND_TABLE)
		return NULL;
	return hprof_unwind_lookup(table, offset);
}

void tracee_describe(const struct tracee *tracee, uint64_t address)
{
	const struct tracee_mapping *mapping = mapping_at(tracee, address & ~HPROF_FRAME_GUESSED);

	vector_for_each(image, &tracee->images) {
		if (mapping && (const void *)mapping->table == image->table.bytes) {
			fprintf(stderr, " %s+%#" PRIx64, basename(image->path),
				address - mapping->start + mapping->offset);
			return;
		}
	}
	fprintf(stderr, " %#" PRIx64, address);
}
