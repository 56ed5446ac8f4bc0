// SPDX-License-Identifier: GPL-2.0-only
/*
 * The native vDSO is our own. For the 32-bit one, a child trades its own for it, so that it does
 * not matter whether the profiled process still lives. Kernels that refuse leave that process's
 * memory.
 */
#include "recorder/resolver_vdso.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#ifdef __x86_64__
#include <asm/prctl.h>
#endif

#include "base/file.h"
#include "recorder/resolver_block.h"

#define MAX_VDSO_SIZE (256 * KIB)

static struct error *copy_own(int *memfd)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number. */
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return error_coded(ENOENT, "the recorder has no vDSO of its own to read");
	/* The section headers come last. */
	return block_from_bytes(
		header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize, memfd);
}

/* Finds a mapping of our own whose name begins with `name`. */
static bool find_special(const char *name, void **start, size_t *size)
{
	SCOPED(buffer_free) struct buffer maps = { 0 };
	void *end;

	error_free(file_read("/proc/self/maps", 16 * MIB, &maps));

	const char *text = buffer_text(&maps), *line = strstr(text, name);

	while (line && line > text && line[-1] != '\n')
		line--;
	if (!line || sscanf(line, "%p-%p", start, &end) != 2)
		return false;
	*size = (char *)end - (char *)*start;
	return true;
}

static bool map_32_bit(void)
{
#ifdef __x86_64__
	return syscall(SYS_arch_prctl, ARCH_MAP_VDSO_32, 0) >= 0;
#else
	return false;
#endif
}

/* The kernel maps a vDSO only for a process that has none, and none of its data pages. */
void vdso_serve_32_bit(int channel)
{
	struct channel_message done;
	int memfd = -1;
	void *start;
	size_t size;

	while ((find_special(" [vvar", &start, &size) || find_special(" [vdso]", &start, &size)) &&
	       !munmap(start, size))
		;
	if (map_32_bit() && find_special(" [vdso]", &start, &size))
		error_free(block_from_bytes(start, size, &memfd));
	channel_compose(&done, SAY_DONE, 0, NULL);
	_exit(!channel_send(channel, &done, memfd, -1));
}

static bool copy_from_child(const struct spawner *spawner, int *memfd)
{
	SCOPED(drop_fd) int channel = -1;
	SCOPED(drop_fd) int leash = -1;
	SCOPED(drop_error)
	struct error *error = spawner_spawn(spawner, ASK_VDSO32, &channel, &leash);
	struct channel_message done;
	struct channel_fds brought;

	*memfd = !error && channel_receive(channel, &done, &brought) ? brought.fds[0] : -1;
	return *memfd >= 0;
}

static struct error *copy_from_process(const struct resolver_job *job, int *memfd)
{
	size_t size = MIN(job->end - job->start, MAX_VDSO_SIZE);
	SCOPED(drop_memory) uint8_t *bytes = malloc(MAX_VDSO_SIZE);
	char path[32];

	TRY_ALLOC(bytes);
	snprintf(path, sizeof(path), "/proc/%d/mem", job->pid);

	SCOPED(drop_fd) int memory = open(path, O_RDONLY | O_CLOEXEC);

	if (size < EI_NIDENT || pread(memory, bytes, size, (off_t)job->start) != (ssize_t)size ||
	    memcmp(bytes, ELFMAG, SELFMAG) != 0 || bytes[EI_CLASS] != ELFCLASS32)
		return error_coded(
			ESRCH,
			"cannot read the 32-bit vDSO of process %d, which has ended or forbids it",
			job->pid);
	return block_from_bytes(bytes, size, memfd);
}

struct error *vdso_copy(const struct spawner *spawner, const struct resolver_job *job, int *memfd)
{
	if (job->file == HPROF_FILE_VDSO)
		return copy_own(memfd);
	return copy_from_child(spawner, memfd) ? NULL : copy_from_process(job, memfd);
}
