// SPDX-License-Identifier: GPL-2.0-only
/* Parses images, kernel symbols and perf maps, from descriptors into sealed blocks. */
#include "recorder/resolver_child.h"

#include <errno.h>
#include <malloc.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "image/cfi.h"
#include "image/companions.h"
#include "image/debug_file.h"
#include "image/elf_symbols.h"
#include "image/kernel_symbols.h"
#include "image/perf_map.h"
#include "recorder/resolver_block.h"
#include "recorder/resolver_channel.h"
#include "recorder/resolver_sandbox.h"
#include "recorder/resolver_shed.h"

#define MAX_KERNEL_TEXT_SIZE (512 * MIB)

/* Fixed, so that large tables grow without being copied and go back to the kernel when freed. */
#define MMAP_THRESHOLD (256 * KIB)

struct root_search {
	int channel;
	uint32_t root;
};

static void send_or_exit(int channel, const struct channel_message *message, int fd)
{
	if (!channel_send(channel, message, fd, -1))
		_exit(EXIT_FAILURE);
}

static void say(int channel, enum message_type type, uint32_t number, const char *text)
{
	struct channel_message message;

	channel_compose(&message, type, number, text);
	send_or_exit(channel, &message, -1);
}

/* Consumes the error, which may be NULL. */
static void say_problem(int channel, struct error *error)
{
	if (error)
		say(channel, SAY_PROBLEM, error->code, error->message);
	error_free(error);
}

static struct error *say_block(int channel, enum message_type type, struct buffer *block)
{
	SCOPED(drop_fd) int memfd = -1;
	struct channel_message message;

	TRY_ALLOC(!block->failed);
	/* `ulimit -f` applies to a memfd too, and must not cost the names. */
	error_free(block_from_bytes(block->bytes, block->size, &memfd));
	channel_compose(&message, type, 0, NULL);
	message.end = block->size;
	send_or_exit(channel, &message, memfd);
	if (memfd < 0 && !channel_send_pieces(channel, block->bytes, block->size))
		_exit(EXIT_FAILURE);
	buffer_free(block);
	return NULL;
}

static int open_through_parent(void *context, const char *path)
{
	const struct root_search *search = context;
	SCOPED(channel_fds_close) struct channel_fds opened = NO_CHANNEL_FDS;
	struct channel_message answer;

	say(search->channel, SAY_OPEN, search->root, path);
	if (!channel_receive(search->channel, &answer, &opened))
		_exit(EXIT_FAILURE);
	return take_fd(&opened.fds[0]);
}

static struct error *find_debug_file(int channel, const struct elf_file *image, uint32_t roots,
				     struct elf_file **debug)
{
	struct root_search in_root = { .channel = channel };
	const struct debug_search search = { .open = open_through_parent, .context = &in_root };

	if (elf_file_has_dwarf(image))
		return NULL;
	for (; in_root.root < roots && !*debug; in_root.root++)
		TRY(debug_file_find(image, image->name, &search, debug));
	if (*debug)
		say(channel, SAY_DEBUG_FILE, 0, NULL);
	return NULL;
}

struct search_of_roots {
	int channel;
	uint32_t roots;
};

static int open_in_any_root(void *context, const char *path)
{
	const struct search_of_roots *search = context;
	struct root_search in_root = { .channel = search->channel };
	int fd = -1;

	for (; in_root.root < search->roots && fd < 0; in_root.root++)
		fd = open_through_parent(&in_root, path);
	return fd;
}

static void say_companion(void *context, const char *name)
{
	say(((const struct search_of_roots *)context)->channel, SAY_COMPANION, 0, name);
}

static struct error *say_companions(int channel, uint32_t roots, const struct elf_file *image,
				    const struct elf_file *debug)
{
	struct search_of_roots in_roots = { channel, roots };
	const struct companion_search search = { open_in_any_root, say_companion, &in_roots };

	return companions_find(debug ?: image, image->name, &search);
}

static struct error *say_table(int channel, const struct elf_file *image,
			       const struct elf_file *debug)
{
	SCOPED(buffer_free) struct buffer table = { 0 };

	TRY(cfi_compile(image->elf, debug ? debug->elf : NULL, image->name, &table));
	return say_block(channel, SAY_TABLE, &table);
}

static struct error *say_all_of(int channel, const struct channel_message *request,
				const struct elf_file *image, struct elf_file **debug)
{
	SCOPED(buffer_free) struct buffer symbols = { 0 };
	struct channel_message found;

	channel_compose(&found, SAY_IMAGE, IMAGE_FILE, NULL);
	found.id = elf_file_identity(image);
	send_or_exit(channel, &found, -1);
	say_problem(channel, find_debug_file(channel, image, request->number, debug));
	if (request->type == ASK_IDENTITY)
		return NULL;
	shed_pages_of(SHED_DEBUG, *debug);
	if (request->type == ASK_COMPANIONS)
		return say_companions(channel, request->number, image, *debug);

	/* The table goes first: until it is there, every sample in this image copies its stack. */
	if (request->type == ASK_TABLE_AND_SYMBOLS)
		say_problem(channel, say_table(channel, image, *debug));
	TRY(elf_symbols_build(image, *debug, &symbols));
	return say_block(channel, SAY_SYMBOLS, &symbols);
}

static struct error *parse_image(int channel, const struct channel_message *request, int fd)
{
	SCOPED(drop_elf_file) struct elf_file *image = NULL;
	SCOPED(drop_elf_file) struct elf_file *debug = NULL;

	TRY(elf_file_open(fd, request->text, &image));
	shed_pages_of(SHED_IMAGE, image);

	struct error *error = say_all_of(channel, request, image, &debug);

	shed_forget();
	return error;
}

static struct error *read_kernel_images(const struct channel_fds *files,
					struct kernel_images *images)
{
	SCOPED(buffer_free) struct buffer kallsyms = { 0 };
	SCOPED(buffer_free) struct buffer modules = { 0 };

	TRY(file_read_fd(files->fds[0], "/proc/kallsyms", MAX_KERNEL_TEXT_SIZE, &kallsyms));
	if (files->fds[1] >= 0)
		TRY(file_read_fd(files->fds[1], "/proc/modules", MAX_KERNEL_TEXT_SIZE, &modules));
	return kernel_images_parse((const char *)kallsyms.bytes, kallsyms.size,
				   (const char *)modules.bytes, modules.size, images);
}

static struct error *parse_kernel(int channel, const struct channel_fds *files)
{
	SCOPED(kernel_images_free) struct kernel_images images = { 0 };
	struct channel_message found;

	TRY(read_kernel_images(files, &images));
	vector_for_each(image, &images.list) {
		channel_compose(&found, SAY_IMAGE, image->kind, image->name);
		found.start = image->start;
		found.end = image->end;
		found.base = image->base;
		send_or_exit(channel, &found, -1);
		TRY(say_block(channel, SAY_SYMBOLS, &image->symbols));
	}
	return NULL;
}

/* It is read and not mapped, since its writer may truncate it. */
static struct error *parse_perf_map(int channel, const char *name, int fd)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(buffer_free) struct buffer symbols = { 0 };
	size_t bad_lines;

	TRY(file_read_fd(fd, name, PERF_MAP_MAX_SIZE, &text));
	TRY(perf_map_parse((const char *)text.bytes, text.size, &symbols, &bad_lines));
	buffer_free(&text);
	say(channel, SAY_IMAGE, IMAGE_JIT, NULL);
	TRY(say_block(channel, SAY_SYMBOLS, &symbols));
	if (!bad_lines)
		return NULL;
	return error_coded(EBADMSG, "%s: skipped %zu line%s; each must be START SIZE NAME, in hex",
			   name, bad_lines, bad_lines == 1 ? "" : "s");
}

static struct error *parse(int channel, const struct channel_message *request,
			   const struct channel_fds *files)
{
	if (request->type == ASK_KERNEL)
		return parse_kernel(channel, files);
	if (request->type == ASK_PERF_MAP)
		return parse_perf_map(channel, request->text, files->fds[0]);
	return parse_image(channel, request, files->fds[0]);
}

void child_serve(int channel)
{
	struct channel_message request;
	struct channel_fds files;
	pid_t self = getpid();

	prctl(PR_SET_NAME, "hprof-parser");
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	shed_start();
	sandbox_enter();
	say(channel, SAY_READY, self, NULL);
	while (channel_receive(channel, &request, &files)) {
		say_problem(channel, parse(channel, &request, &files));
		channel_fds_close(&files);
		say(channel, SAY_DONE, 0, NULL);
	}
	_exit(EXIT_SUCCESS);
}
