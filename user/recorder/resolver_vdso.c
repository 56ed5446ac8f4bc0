// SPDX-License-Identifier: GPL-2.0-only
/* The vDSO has no file. The native one is our own, and the 32-bit one is another process's. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include "recorder/resolver_block.h"
#include "recorder/resolver_jobs.h"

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

struct error *vdso_copy(const struct resolver_job *job, int *memfd)
{
	return job->file == HPROF_FILE_VDSO ? copy_own(memfd) : copy_from_process(job, memfd);
}
