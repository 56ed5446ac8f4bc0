// SPDX-License-Identifier: GPL-2.0-only
/* The jobs for the running kernel: its symbols, and its code. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "image/kernel_symbols.h"
#include "recorder/resolver_block.h"
#include "recorder/resolver_jobs.h"

#define MAX_NOTES_SIZE (64 * KIB)
#define MAX_CODE_SIZE (16 * MIB)

static struct image_id id_from_notes_at(const char *path)
{
	SCOPED(buffer_free) struct buffer notes = { 0 };

	error_free(file_read(path, MAX_NOTES_SIZE, &notes));
	return image_id_from_notes(notes.bytes, notes.size);
}

static struct image_id id_of(const struct resolver_image *image)
{
	char module[sizeof(image->name)], path[sizeof(MODULE_NOTES_PATH) + sizeof(module)];

	if (image->kind == IMAGE_KERNEL)
		return id_from_notes_at(KERNEL_NOTES_PATH);
	/* The name is the parser's word, and must not lead out of /sys/module. */
	if (image->kind != IMAGE_MODULE || sscanf(image->name, "[%63[^]./]", module) != 1)
		return (struct image_id){ 0 };
	snprintf(path, sizeof(path), MODULE_NOTES_PATH, module);
	return id_from_notes_at(path);
}

/* Whoever opens these files decides whether they show addresses, not whoever reads them. */
struct error *job_load_kernel(UNUSED struct job_context *context, struct parser *parser,
			      UNUSED const struct resolver_job *job, struct resolver_result *result)
{
	SCOPED(drop_fd) int modules = open("/proc/modules", O_RDONLY | O_CLOEXEC);
	SCOPED(drop_fd) int kallsyms = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	struct parse_request request = {
		.type = ASK_KERNEL, .path = "/proc/kallsyms", .fd = kallsyms, .second_fd = modules
	};

	if (kallsyms < 0)
		return error_os(errno,
				"kernel functions have no names: cannot open /proc/kallsyms");

	struct error *problem = parser_run(parser, &request, result);

	vector_for_each(image, &result->images)
		image->id = id_of(image);
	return problem;
}

static bool read_exactly(int fd, void *bytes, size_t size, uint64_t offset)
{
	return pread(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* /proc/kcore is an ELF core file, whose headers are the kernel's own and need no sandbox. */
static bool read_core(int core, uint64_t address, void *bytes, size_t size)
{
	SCOPED(drop_memory) Elf64_Phdr *segments = NULL;
	Elf64_Ehdr header;

	if (!read_exactly(core, &header, sizeof(header), 0) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	segments = calloc(header.e_phnum, sizeof(*segments));
	if (!segments ||
	    !read_exactly(core, segments, header.e_phnum * sizeof(*segments), header.e_phoff))
		return false;
	for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
		uint64_t within = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
		    size <= segment->p_filesz - within)
			return read_exactly(core, bytes, size, segment->p_offset + within);
	}
	return false;
}

struct error *job_read_kernel_code(UNUSED struct job_context *context, UNUSED struct parser *parser,
				   const struct resolver_job *job, struct resolver_result *result)
{
	struct resolver_image image = {
		.kind = IMAGE_KERNEL, .start = job->start, .end = job->end, .base = job->start
	};
	size_t size = job->end - job->start;

	if (job->end <= job->start || size > MAX_CODE_SIZE)
		return error_coded(EINVAL, "kernel code is read in pieces of 1 byte to %zu MiB",
				   MAX_CODE_SIZE / MIB);

	SCOPED(resolver_block_free) struct resolver_block block = { 0 };
	SCOPED(drop_fd) int core = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	void *code = NULL;

	if (core < 0)
		return error_coded(
			errno,
			"cannot open /proc/kcore: %m; record as root on a kernel that is not locked down, or annotate with the kernel's debug package");
	TRY(block_allocate(size, &block, &code));
	if (!read_core(core, job->start, code, size))
		return error_coded(
			EFAULT,
			"/proc/kcore does not hold a function's code; annotate with the kernel's debug package");
	image.contents = block;
	TRY_ALLOC(vector_push(&result->images, image));
	block.size = 0;
	return NULL;
}
