// SPDX-License-Identifier: GPL-2.0-only
/* Starts a parser, opens what it may have, and checks what it returns. */
#include "recorder/resolver_parser.h"

#include <elf.h>
#include <errno.h>
#include <sys/socket.h>

#include <hprof/unwind_table.h>

#include "base/clock.h"
#include "base/text.h"
#include "image/debug_file.h"
#include "recorder/resolver_block.h"
#include "recorder/resolver_sandbox.h"

#define MAX_KERNEL_IMAGES 16384
#define MAX_OPENS (8 * (MAX_KNOWN_ROOTS + 1))

struct conversation {
	int channel;
	struct parse_request *request;
	struct resolver_result *result;
	struct error *problem; /* the first that the parser told of */
	int last_opened;
	unsigned int opens;
};

void parser_init(struct parser *parser, const struct spawner *spawner)
{
	*parser = (struct parser){
		.spawner = spawner, .lock = PTHREAD_MUTEX_INITIALIZER, .channel = -1, .leash = -1
	};
}

static void hang_up_if_interrupted(const struct parser *parser)
{
	if (parser->interrupted && parser->channel >= 0)
		shutdown(parser->channel, SHUT_RDWR);
}

void parser_set_interrupted(struct parser *parser, bool interrupted)
{
	pthread_mutex_lock(&parser->lock);
	parser->interrupted = interrupted;
	hang_up_if_interrupted(parser);
	pthread_mutex_unlock(&parser->lock);
}

uint64_t parser_cpu_ns(struct parser *parser)
{
	struct timespec used = { 0 };

	pthread_mutex_lock(&parser->lock);
	if (parser->clock)
		clock_gettime(parser->clock, &used);
	pthread_mutex_unlock(&parser->lock);
	return timespec_ns(used);
}

void parser_stop(struct parser *parser)
{
	pthread_mutex_lock(&parser->lock);
	drop_fd(&parser->channel);
	drop_fd(&parser->leash);
	parser->clock = 0;
	pthread_mutex_unlock(&parser->lock);
}

struct error *parser_start(struct parser *parser)
{
	SCOPED(channel_fds_close) struct channel_fds none = NO_CHANNEL_FDS;
	struct channel_message ready;
	int channel, leash;

	if (parser->channel >= 0)
		return NULL;
	TRY(spawner_spawn(parser->spawner, ASK_PARSER, &channel, &leash));
	pthread_mutex_lock(&parser->lock);
	parser->channel = channel;
	parser->leash = leash;
	hang_up_if_interrupted(parser);
	pthread_mutex_unlock(&parser->lock);
	if (!channel_receive(channel, &ready, &none)) {
		parser_stop(parser);
		return error_coded(EAGAIN,
				   "cannot start a process to read symbols; check `ulimit -u`");
	}
	pthread_mutex_lock(&parser->lock);
	clock_getcpuclockid((pid_t)ready.number, &parser->clock);
	pthread_mutex_unlock(&parser->lock);
	return NULL;
}

static struct error *misbehaved(const struct conversation *talk)
{
	return error_coded(EPROTO, "the parser gave an invalid result for %s", talk->request->path);
}

/* Where debug_file_find() looks: in the system's folder, and beside the image. */
static bool may_hold_debug_file(const char *path, const char *image_path)
{
	const char *slash = strrchr(image_path, '/');
	size_t folder_length = slash ? slash + 1 - image_path : 0;

	if (*path != '/' || strstr(path, "/../"))
		return false;
	if (text_starts_with(path, SYSTEM_DEBUG_DIRECTORY "/"))
		return true;
	if (!slash || strncmp(path, image_path, folder_length) != 0)
		return false;
	path += folder_length;
	return !strchr(text_starts_with(path, ".debug/") ? path + strlen(".debug/") : path, '/');
}

/* These stay wherever the compiler wrote them. */
static bool is_wanted_object(const struct parse_request *request, const char *path)
{
	return request->type == ASK_COMPANIONS && *path == '/' && text_ends_with(path, ".dwo");
}

static int open_debug_file(const struct parse_request *request, uint32_t root, const char *path)
{
	char magic[SELFMAG];

	if (!request->roots || root >= request->roots->count ||
	    !(may_hold_debug_file(path, request->path) || is_wanted_object(request, path)))
		return -1;

	SCOPED(drop_fd) int pinned = root_pin(request->roots->fds[root], path);
	SCOPED(drop_fd) int fd = pinned < 0 ? -1 : pinned_open(pinned);

	if (fd < 0 || pread(fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -1;
	return take_fd(&fd);
}

static struct error *answer_open(struct conversation *talk, struct channel_message *message)
{
	/* A program may have a companion for each of its source files. */
	if (++talk->opens > MAX_OPENS && talk->request->type != ASK_COMPANIONS)
		return misbehaved(talk);
	drop_fd(&talk->last_opened);
	talk->last_opened = open_debug_file(talk->request, message->number, message->text);
	channel_compose(message, ANSWER_OPEN, 0, NULL);
	channel_send(talk->channel, message, talk->last_opened, -1);
	return NULL;
}

static bool is_valid_image(const struct conversation *talk, const struct channel_message *said)
{
	size_t count = talk->result->images.count;

	if (said->id.kind > IMAGE_ID_HASH || said->id.size > IMAGE_ID_MAX_SIZE)
		return false;
	if (talk->request->type != ASK_KERNEL)
		return !count && said->number == (talk->request->type == ASK_PERF_MAP ? IMAGE_JIT
										      : IMAGE_FILE);
	return count < MAX_KERNEL_IMAGES && said->base <= said->start && said->start < said->end &&
	       (said->number == IMAGE_KERNEL || said->number == IMAGE_MODULE ||
		said->number == IMAGE_JIT);
}

static struct error *take_image(struct conversation *talk, const struct channel_message *said)
{
	struct resolver_image image = { .kind = said->number,
					.start = said->start,
					.end = said->end,
					.base = said->base,
					.id = said->id };

	if (!is_valid_image(talk, said))
		return misbehaved(talk);
	memcpy(image.name, said->text, strnlen(said->text, sizeof(image.name) - 1));
	TRY_ALLOC(vector_push(&talk->result->images, image));
	return NULL;
}

static struct error *receive_block(const struct conversation *talk, size_t size,
				   struct resolver_block *block)
{
	void *bytes = NULL;

	TRY(block_allocate(size, block, &bytes));
	return channel_receive_pieces(talk->channel, bytes, size) ? NULL : misbehaved(talk);
}

static struct error *take_block(struct conversation *talk, const struct channel_message *said,
				int memfd)
{
	enum message_type type = said->type;
	SCOPED(resolver_block_free) struct resolver_block block = { 0 };
	struct symbol_table symbols;

	if (!talk->result->images.count)
		return misbehaved(talk);

	struct resolver_image *image = &talk->result->images.items[talk->result->images.count - 1];
	struct resolver_block *place = type == SAY_TABLE ? &image->unwind_table : &image->symbols;

	TRY(memfd < 0 ? receive_block(talk, said->end, &block) : block_map(memfd, &block));
	if (place->size ||
	    (type == SAY_TABLE && !hprof_unwind_table_valid(block.bytes, block.size)))
		return misbehaved(talk);
	if (type == SAY_SYMBOLS)
		TRY(symbol_table_view(block.bytes, block.size, &symbols));
	*place = block;
	block.size = 0;
	if (type == SAY_TABLE && talk->request->table_ready)
		talk->request->table_ready(talk->request, place);
	return NULL;
}

static struct error *problem_of(const struct conversation *talk, const struct channel_message *said)
{
	if (said->number != ENOMEM)
		return error_coded((int)said->number, "%s", said->text);
	return error_coded(ENOMEM,
			   "reading %s takes more memory than is free, or than the limit of %d MiB",
			   talk->request->path, SANDBOX_MEMORY_LIMIT_MIB);
}

static struct error *take_message(struct conversation *talk, struct channel_message *message,
				  int fd)
{
	int *debug_fd = talk->request->debug_fd;

	switch (message->type) {
	case SAY_OPEN:
		return answer_open(talk, message);
	case SAY_DEBUG_FILE:
		if (debug_fd && *debug_fd < 0)
			*debug_fd = take_fd(&talk->last_opened);
		return NULL;
	case SAY_COMPANION:
		if (talk->request->type != ASK_COMPANIONS || talk->last_opened < 0)
			return misbehaved(talk);
		talk->request->companion_found(talk->request, message->text, talk->last_opened);
		drop_fd(&talk->last_opened);
		return NULL;
	case SAY_IMAGE:
		return take_image(talk, message);
	case SAY_TABLE:
	case SAY_SYMBOLS:
		return take_block(talk, message, fd);
	case SAY_PROBLEM:
		talk->problem = talk->problem ?: problem_of(talk, message);
		return NULL;
	default:
		return misbehaved(talk);
	}
}

static struct error *listen_to_end(struct conversation *talk)
{
	for (struct channel_message message;;) {
		SCOPED(channel_fds_close) struct channel_fds brought = NO_CHANNEL_FDS;

		if (!channel_receive(talk->channel, &message, &brought))
			return error_coded(
				EPIPE,
				"the parser crashed or was killed while it read %s; check that the file is whole",
				talk->request->path);
		if (message.type == SAY_DONE)
			return take(talk->problem);
		TRY(take_message(talk, &message, brought.fds[0]));
	}
}

/* A parser that died while it was idle costs nothing: the request goes to a new one. */
static struct error *ask(struct parser *parser, const struct parse_request *request)
{
	struct channel_message message;

	channel_compose(&message, request->type, request->roots ? request->roots->count : 0,
			request->path);
	for (int tries = 2;;) {
		TRY(parser_start(parser));
		if (channel_send(parser->channel, &message, request->fd, request->second_fd))
			return NULL;

		int code = errno;

		parser_stop(parser);
		if (!--tries)
			return error_os(code, "cannot give %s to a parser", request->path);
	}
}

struct error *parser_run(struct parser *parser, struct parse_request *request,
			 struct resolver_result *result)
{
	TRY(ask(parser, request));

	struct conversation talk = {
		.channel = parser->channel, .request = request, .result = result, .last_opened = -1
	};
	struct error *error = listen_to_end(&talk);

	error_free(talk.problem);
	drop_fd(&talk.last_opened);

	/* A bad file may have harmed the parser in ways that do not show yet. */
	if (error)
		parser_stop(parser);
	return error;
}

void resolver_result_drop_images(struct resolver_result *result)
{
	vector_for_each(image, &result->images) {
		resolver_block_free(&image->symbols);
		resolver_block_free(&image->unwind_table);
		resolver_block_free(&image->contents);
		resolver_block_free(&image->debug_contents);
		resolver_block_free(&image->companions);
	}
	vector_free(&result->images);
}
