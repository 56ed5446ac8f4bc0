// SPDX-License-Identifier: GPL-2.0-only
/* A visitor that writes what it is told. */
#include "formats/copier.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "formats/run_copy.h"
#include "profile/interned.h"

struct copied_image {
	struct recording_image image;
	uint64_t next_offsets[RECORDING_BLOB_KINDS]; /* of each embedded file */
};

struct copier {
	const struct copy_job *job;
	size_t runs;
	int fd; /* which gets each run as a recording of its own */
	uint64_t size, listed_size;
	VECTOR(struct extent) extents; /* the output so far, but for what is past `listed_size` */
	bool makes_pieces;
	struct buffer bytes;
	struct map embedded; /* the files that an earlier run has brought whole */

	/* Of the input in hand. */
	const char *name;
	INTERNED(struct embedding) embeddings;

	/* Of the run in hand. */
	struct run_copy copy;
	INTERNED(struct copied_image) images;
	struct strings texts;
	uint64_t now_ns;
	bool segment_is_used;
};

static void forget_run(struct copier *copier)
{
	writer_close(copier->copy.writer);
	run_copy_forget(&copier->copy);
	copier->copy = (struct run_copy){ 0 };
	interned_free(&copier->images);
	strings_free(&copier->texts);
	copier->segment_is_used = false;
}

static void copier_free(struct copier *copier)
{
	forget_run(copier);
	drop_fd(&copier->fd);
	buffer_free(&copier->bytes);
	map_free(&copier->embedded);
	interned_free(&copier->embeddings);
	vector_free(&copier->extents);
}

static struct error *flush(struct copier *copier, enum writer_flush how)
{
	copier->bytes.size = 0;
	TRY(writer_flush(copier->copy.writer, how, copier->now_ns, &copier->bytes));
	copier->size += copier->bytes.size;
	if (copier->makes_pieces)
		return file_write_fd(copier->fd, "this rank's part of the output",
				     copier->bytes.bytes, copier->bytes.size);
	return file_write_scratch(copier->fd, "the output", copier->bytes.bytes,
				  copier->bytes.size);
}

static struct error *flush_if_full(struct copier *copier)
{
	return writer_chunk_is_full(copier->copy.writer) ? flush(copier, WRITER_END_CHUNK) : NULL;
}

static struct error *end_segment(struct copier *copier)
{
	copier->copy.ended_segments++;
	copier->segment_is_used = false;
	return flush(copier, WRITER_END_SEGMENT);
}

static struct error *on_run(void *context, const struct recording_run *run)
{
	struct copier *copier = context;
	SCOPED(drop_vector) VECTOR(struct recording_tag) tags = { 0 };
	SCOPED(drop_writer) struct writer *writer = NULL;
	struct recording_run tagged = *run;
	bool has_origin = false;

	for (size_t i = 0; i < run->tag_count; i++) {
		has_origin |= !strcmp(run->tags[i].key, ORIGIN_TAG);
		TRY_ALLOC(vector_push(&tags, run->tags[i]));
	}
	TRY_ALLOC(has_origin ||
		  vector_push(&tags, (struct recording_tag){ ORIGIN_TAG, copier->name }));
	tagged.tags = tags.items;
	tagged.tag_count = tags.count;
	TRY(writer_open(&tagged, &writer));
	forget_run(copier);
	copier->copy.writer = take(writer);
	copier->runs++;
	copier->now_ns = run->start_ns;
	return NULL;
}

static struct error *on_segment(void *context)
{
	struct copier *copier = context;

	run_copy_forget(&copier->copy);
	return copier->segment_is_used ? end_segment(copier) : NULL;
}

static struct copied_image *image_numbered(struct copier *copier, uint32_t number)
{
	struct copied_image fresh = { .image = { .number = number, .path = "", .problem = "" } };
	uint32_t found = intern(&copier->images, &fresh, image.number);

	return found ? &copier->images.items[found] : NULL;
}

static struct error *on_image(void *context, const struct recording_image *image)
{
	struct copier *copier = context;
	struct copied_image *kept = image_numbered(copier, image->number);

	TRY_ALLOC(kept);
	kept->image = *image;
	TRY_ALLOC(kept->image.path = strings_intern(&copier->texts, image->path));
	TRY_ALLOC(kept->image.problem = strings_intern(&copier->texts, image->problem));
	writer_put_image(copier->copy.writer, image);
	return flush_if_full(copier);
}

static struct error *on_symbol(void *context, uint32_t image, const struct symbol *symbol)
{
	writer_put_symbol(((struct copier *)context)->copy.writer, image, symbol);
	return flush_if_full(context);
}

/* Defines on_WHAT() for a record that is written as it is. */
#define PASS_ON(what, type)                                                         \
	static struct error *on_##what(void *context, const type *record)           \
	{                                                                           \
		writer_put_##what(((struct copier *)context)->copy.writer, record); \
		return flush_if_full(context);                                      \
	}

PASS_ON(place, struct recording_place)
PASS_ON(mapping, struct recording_mapping)
PASS_ON(ledger, struct recording_ledger)
PASS_ON(thread_ledger, struct recording_thread_ledger)
PASS_ON(pause, struct recording_pause)
PASS_ON(note, char)
PASS_ON(region, struct recording_region)
PASS_ON(region_path, struct recording_region_path)
PASS_ON(communicator, struct recording_communicator)
PASS_ON(rank, struct recording_rank)
PASS_ON(clock_offset, struct recording_clock_offset)

static struct error *on_thread(void *context, const struct recording_thread *thread)
{
	return run_copy_thread(&((struct copier *)context)->copy, thread);
}

static struct error *on_frame(void *context, const struct recording_frame *frame)
{
	TRY_ALLOC(vector_push(&((struct copier *)context)->copy.frames, *frame));
	return NULL;
}

static struct error *on_stack(void *context, const struct recording_stack *stack)
{
	TRY_ALLOC(vector_push(&((struct copier *)context)->copy.stacks,
			      (struct copied_stack){ .stack = *stack }));
	return NULL;
}

/* Before anything that defines a thread, a frame or a stack. */
static struct error *make_room(struct copier *copier)
{
	if (copier->segment_is_used && writer_segment_is_full(copier->copy.writer))
		TRY(end_segment(copier));
	copier->segment_is_used = true;
	return NULL;
}

static struct error *on_samples(void *context, const struct recording_sample *samples, size_t count)
{
	struct copier *copier = context;

	for (size_t i = 0; i < count; i++) {
		TRY(make_room(copier));
		TRY(run_copy_sample(&copier->copy, &samples[i]));
		TRY(flush_if_full(copier));
	}
	return NULL;
}

static struct error *on_trace(void *context, const struct recording_trace_event *events,
			      size_t count)
{
	struct copier *copier = context;

	for (size_t i = 0; i < count; i++) {
		TRY(make_room(copier));
		run_copy_trace_event(&copier->copy, &events[i]);
		TRY(flush_if_full(copier));
	}
	return NULL;
}

/* Defines on_WHAT() for a record of which only the thread's number changes. */
#define PASS_ON_FOR_THREAD(what, type)                                               \
	static struct error *on_##what(void *context, const type *record)            \
	{                                                                            \
		struct copier *copier = context;                                     \
		type copy = *record;                                                 \
                                                                                     \
		TRY(make_room(copier));                                              \
		copy.thread = run_copy_thread_number(&copier->copy, record->thread); \
		writer_put_##what(copier->copy.writer, &copy);                       \
		return flush_if_full(copier);                                        \
	}

PASS_ON_FOR_THREAD(region_sum, struct recording_region_sum)
PASS_ON_FOR_THREAD(traffic, struct recording_traffic)

struct error *copier_put_blob(struct copier *copier, const struct recording_blob *blob)
{
	writer_put_blob(copier->copy.writer, blob);
	return flush_if_full(copier);
}

/* Readers share an image's files among runs, by its name and ID. 0 for what they do not share. */
static uint64_t shared_key(const struct recording_image *image, enum recording_blob_kind kind)
{
	const char *name = basename(image->path);

	if (image->id.kind == IMAGE_ID_NONE ||
	    (kind != RECORDING_BLOB_IMAGE && kind != RECORDING_BLOB_DEBUG &&
	     kind != RECORDING_BLOB_COMPANIONS))
		return 0;
	return XXH3_64bits_withSeed(
		image->id.bytes, image->id.size,
		XXH3_64bits_withSeed(name, strlen(name), image->kind << 8 | kind));
}

static struct error *on_blob(void *context, const struct recording_blob *blob)
{
	struct copier *copier = context;
	const struct copy_job *job = copier->job;
	struct copied_image *owner = image_numbered(copier, blob->image);

	TRY_ALLOC(owner);

	uint64_t key = shared_key(&owner->image, blob->kind);
	uint64_t *next_offset = &owner->next_offsets[blob->kind];

	if (job->keeps_blob && !job->keeps_blob(job->context, &owner->image, blob->kind))
		return NULL;
	if (!key)
		return copier_put_blob(copier, blob);

	bool is_embedded = map_get(&copier->embedded, key, blob->whole_size);
	struct embedding first_seen = { key, blob->whole_size, is_embedded, false };
	uint32_t number = intern(&copier->embeddings, &first_seen, size);

	TRY_ALLOC(number);
	if (is_embedded)
		return NULL;
	if (!blob->offset || blob->offset == *next_offset) {
		*next_offset = blob->offset + blob->size;
		copier->embeddings.items[number].comes_here = *next_offset >= blob->whole_size;
		TRY_ALLOC(*next_offset < blob->whole_size ||
			  map_put(&copier->embedded, key, blob->whole_size, true));
	}
	return copier_put_blob(copier, blob);
}

static struct error *on_chunk(void *context, uint64_t end_ns)
{
	((struct copier *)context)->now_ns = end_ns;
	return NULL;
}

/* A run that was not whole stays so: its ledger may be behind its samples. */
static struct error *end_run(void *context, const struct recording_summary *summary)
{
	struct copier *copier = context;
	const struct copy_job *job = copier->job;
	bool whole = summary->finished && !summary->skipped_bytes;

	if (*summary->warning && copier->makes_pieces)
		return error_new("%s", summary->warning);
	if (*summary->warning) {
		TRY(job->warn(job->context, summary->warning));
		writer_put_note(copier->copy.writer, summary->warning);
	}
	interned_for_each(owner, &copier->images)
		TRY(job->extend ? job->extend(job->context, copier, &owner->image) : NULL);
	copier->now_ns = summary->end_ns;
	return flush(copier, whole ? WRITER_END_RECORDING : WRITER_END_CHUNK);
}

static struct error *warn(void *context, const char *text)
{
	const struct copy_job *job = ((struct copier *)context)->job;

	return job->warn(job->context, text);
}

static struct error *copy_runs(struct copier *copier, const struct input_formats *formats, int fd,
			       const char *name)
{
	static const struct recording_visitor visitor = {
		.run = on_run,
		.segment = on_segment,
		.image = on_image,
		.symbol = on_symbol,
		.place = on_place,
		.mapping = on_mapping,
		.thread = on_thread,
		.frame = on_frame,
		.stack = on_stack,
		.samples = on_samples,
		.ledger = on_ledger,
		.blob = on_blob,
		.note = on_note,
		.thread_ledger = on_thread_ledger,
		.pause = on_pause,
		.region = on_region,
		.region_path = on_region_path,
		.region_sum = on_region_sum,
		.traffic = on_traffic,
		.communicator = on_communicator,
		.rank = on_rank,
		.clock_offset = on_clock_offset,
		.trace = on_trace,
		.chunk = on_chunk,
		.next_run = end_run,
	};
	struct recording_summary summary;

	copier->name = name;
	interned_free(&copier->embeddings);
	TRY(inputs_read(formats, fd, name, &visitor, copier, &summary));
	return end_run(copier, &summary);
}

struct copier *copier_new(const struct copy_job *job, int fd)
{
	struct copier *copier = malloc(sizeof(*copier));

	if (copier)
		*copier = (struct copier){ .job = job, .fd = fd, .makes_pieces = true };
	else
		close(fd);
	return copier;
}

void copier_delete(struct copier *copier)
{
	copier_free(copier);
	free(copier);
}

struct error *copier_make_piece(struct copier *copier, const struct input_formats *formats,
				const char *name, struct copy_piece *piece)
{
	SCOPED(drop_fd) int fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	uint64_t offset = copier->size;

	*piece = (struct copy_piece){ 0 };
	copier->runs = 0;

	SCOPED(drop_error)
	struct error *error = fd < 0 ? NULL : copy_runs(copier, formats, fd, name);
	bool is_written = lseek(copier->fd, 0, SEEK_CUR) == (off_t)copier->size;

	if (fd < 0 || error)
		return is_written ? NULL : take(error);

	size_t count = interned_count(&copier->embeddings);

	*piece = (struct copy_piece){ { copier->fd, offset, copier->size - offset },
				      copier->runs,
				      count ? copier->embeddings.items + 1 : NULL,
				      count };
	return NULL;
}

static bool piece_fits(const struct copier *copier, const struct copy_piece *piece)
{
	for (size_t i = 0; i < piece->embedding_count; i++) {
		const struct embedding *file = &piece->embeddings[i];

		if (map_get(&copier->embedded, file->key, file->size) != file->came_before)
			return false;
	}
	return true;
}

static struct error *list_own_runs(struct copier *copier)
{
	struct extent own = { copier->fd, copier->listed_size, copier->size - copier->listed_size };

	copier->listed_size = copier->size;
	TRY_ALLOC(!own.size || vector_push(&copier->extents, own));
	return NULL;
}

static struct error *take_piece(struct copier *copier, const struct copy_piece *piece)
{
	for (size_t i = 0; i < piece->embedding_count; i++) {
		const struct embedding *file = &piece->embeddings[i];

		TRY_ALLOC(!file->comes_here ||
			  map_put(&copier->embedded, file->key, file->size, true));
	}
	TRY(list_own_runs(copier));
	TRY_ALLOC(vector_push(&copier->extents, piece->extent));
	copier->runs += piece->runs;
	return NULL;
}

static struct error *copy_input(void *context, const struct input_formats *formats, int fd,
				const char *name)
{
	struct copier *copier = context;
	const struct copy_job *job = copier->job;
	const struct copy_piece *piece =
		job->find_piece ? job->find_piece(job, formats, name) : NULL;

	if (piece && piece_fits(copier, piece))
		return take_piece(copier, piece);
	return copy_runs(copier, formats, fd, name);
}

static size_t count_runs(void *context)
{
	const struct copier *copier = context;

	return copier->runs;
}

static struct error *deliver(struct copier *copier, const char *out, struct copy_result *result)
{
	bool to_output = !strcmp(out, "-");
	const char *name = to_output ? "standard output" : out;
	SCOPED(drop_fd) int fd = to_output ? dup(STDOUT_FILENO) : -1;

	result->runs = copier->runs;
	if (!to_output)
		TRY(file_create(out, 0600, &fd, &result->moved_to));
	TRY(joiner_write(copier->extents.items, copier->extents.count, fd, name, &result->bytes));
	return close(take_fd(&fd)) ? error_os(errno, "cannot write %s", name) : NULL;
}

static struct error *read_inputs(struct copier *copier)
{
	static const struct input_taker taker = { copy_input, count_runs, warn };
	const struct copy_job *job = copier->job;

	copier->fd = file_open_scratch();
	if (copier->fd < 0)
		return error_os(errno, "cannot create a temporary file");
	TRY(inputs_for_each(job->paths, job->path_count, job->formats, &taker, copier));
	return list_own_runs(copier);
}

struct error *copy_inputs(const struct copy_job *job, const char *out, struct copy_result *result)
{
	SCOPED(copier_free) struct copier copier = { .job = job, .fd = -1 };

	*result = (struct copy_result){ 0 };
	if (!strcmp(out, "-") && isatty(STDOUT_FILENO))
		return error_new("a recording cannot be shown on a terminal; name a file with -o");
	TRY(read_inputs(&copier));
	return deliver(&copier, out, result);
}

struct error *copy_inputs_to_fd(const struct copy_job *job, int fd, const char *name)
{
	SCOPED(copier_free) struct copier copier = { .job = job, .fd = -1 };
	uint64_t bytes = 0;

	TRY(read_inputs(&copier));
	return joiner_write(copier.extents.items, copier.extents.count, fd, name, &bytes);
}
