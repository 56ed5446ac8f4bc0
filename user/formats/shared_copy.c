// SPDX-License-Identifier: GPL-2.0-only
/*
 * The first peer deals out the files, and each makes pieces of its share. Then the first copies all
 * as if it were alone, but takes a piece wherever there is one. So whatever is unusual, such as a
 * pipe, a damaged file or one that is no profile, goes the usual way.
 */
#include "formats/shared_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/map.h"
#include "base/vector.h"

/* How a file is to be read. */
enum way {
	AS_RECORDING,
	AS_ANY_FORMAT,
	AMONG_OTHERS
};

/* What a peer reports of a piece. Its embeddings follow. */
struct label {
	uint64_t name_hash, way;
	uint64_t offset, size, runs, embedding_count;
};

struct sharing {
	struct copy_job job;
	struct peers *peers;
	uint32_t count;
	struct buffer *out, *in;
	size_t dealt;
	VECTOR(int) files; /* by peer */
	VECTOR(struct copy_piece) pieces;
	struct map numbers; /* of pieces, by name and way */
};

static void sharing_free(struct sharing *sharing)
{
	for (uint32_t i = 0; sharing->out && sharing->in && i < sharing->count; i++) {
		buffer_free(&sharing->out[i]);
		buffer_free(&sharing->in[i]);
	}
	free(sharing->out);
	free(sharing->in);
	vector_for_each(fd, &sharing->files)
		drop_fd(fd);
	vector_free(&sharing->files);
	vector_free(&sharing->pieces);
	map_free(&sharing->numbers);
}

static enum way way_of(const struct input_formats *formats)
{
	return !formats ? AS_RECORDING : formats->among_others ? AMONG_OTHERS : AS_ANY_FORMAT;
}

static uint64_t hash_name(const char *name)
{
	return XXH3_64bits(name, strlen(name));
}

/* A directory's other formats count only if it has no recording. */
static struct error *deal(void *context, const struct input_formats *formats, int fd,
			  const char *name)
{
	struct sharing *sharing = context;
	struct buffer *hand = &sharing->out[sharing->dealt % sharing->count];
	uint8_t head[4 * KIB];

	if (!formats) {
		ssize_t size = pread(fd, head, sizeof(head), 0);

		if (size <= 0 || !recording_is_likely(head, size))
			return error_coded(ENOEXEC, "%s is no recording", name);
	}
	buffer_put_u8(hand, way_of(formats));
	buffer_put_string(hand, name);
	sharing->dealt++;
	return NULL;
}

static size_t count_dealt(void *context)
{
	return ((struct sharing *)context)->dealt;
}

static struct error *ignore(UNUSED void *context, UNUSED const char *text)
{
	return NULL;
}

static void deal_all(struct sharing *sharing)
{
	static const struct input_taker dealer = { deal, count_dealt, ignore };
	const struct copy_job *job = &sharing->job;
	struct stat status;

	for (const char *const *path = job->paths; path < job->paths + job->path_count; path++)
		if (strcmp(*path, "-") && !file_names_descriptor(*path) && !stat(*path, &status) &&
		    (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
			error_free(inputs_for_each(path, 1, job->formats, &dealer, sharing));
}

static struct error *exchange(struct sharing *sharing)
{
	for (uint32_t i = 0; i < sharing->count; i++)
		buffer_free(&sharing->in[i]);
	TRY(peers_exchange(sharing->peers, sharing->out, sharing->in));
	for (uint32_t i = 0; i < sharing->count; i++)
		buffer_free(&sharing->out[i]);
	return NULL;
}

static struct error *make_pieces(struct sharing *sharing)
{
	struct cursor hand = cursor_over(sharing->in->bytes, sharing->in->size);
	struct input_formats formats = *sharing->job.formats;
	SCOPED(drop_fd) int fd = -1;
	SCOPED(drop_copier) struct copier *copier = NULL;

	TRY(peers_open_file(sharing->peers, peers_index(sharing->peers), &fd));
	TRY_ALLOC(copier = copier_new(&sharing->job, take_fd(&fd)));
	while (cursor_left(&hand)) {
		enum way way = cursor_u8(&hand);
		const char *name = cursor_string(&hand);
		struct copy_piece piece;

		formats.among_others = way == AMONG_OTHERS;
		TRY(copier_make_piece(copier, way == AS_RECORDING ? NULL : &formats, name, &piece));
		if (!piece.runs)
			continue;
		buffer_put(sharing->out,
			   &(struct label){ hash_name(name), way, piece.extent.offset,
					    piece.extent.size, piece.runs, piece.embedding_count },
			   sizeof(struct label));
		buffer_put(sharing->out, piece.embeddings,
			   piece.embedding_count * sizeof(*piece.embeddings));
	}
	return NULL;
}

static struct error *gather_pieces(struct sharing *sharing, uint32_t peer)
{
	const struct buffer *labels = &sharing->in[peer];
	int fd;

	TRY_ALLOC(vector_reserve(&sharing->files, sharing->count));
	TRY(peers_open_file(sharing->peers, peer, &fd));
	sharing->files.items[sharing->files.count++] = fd;
	for (size_t at = 0; at < labels->size;) {
		const struct label *label = (const void *)(labels->bytes + at);
		struct copy_piece piece = { { fd, label->offset, label->size },
					    label->runs,
					    (const void *)(label + 1),
					    label->embedding_count };

		TRY_ALLOC(vector_push(&sharing->pieces, piece) &&
			  map_put(&sharing->numbers, label->name_hash, label->way,
				  sharing->pieces.count));
		at += sizeof(*label) + piece.embedding_count * sizeof(*piece.embeddings);
	}
	return NULL;
}

static const struct copy_piece *find_piece(const struct copy_job *job,
					   const struct input_formats *formats, const char *name)
{
	const struct sharing *sharing = container_of(job, const struct sharing, job);
	size_t number = map_get(&sharing->numbers, hash_name(name), way_of(formats));

	return number ? &sharing->pieces.items[number - 1] : NULL;
}

struct error *copy_inputs_together(const struct copy_job *job, struct peers *peers, const char *out,
				   struct copy_result *result)
{
	SCOPED(sharing_free) struct sharing sharing = { *job, peers, .count = peers_count(peers) };

	if (!peers)
		return copy_inputs(job, out, result);
	*result = (struct copy_result){ 0 };
	TRY_ALLOC((sharing.out = calloc(sharing.count, sizeof(struct buffer))) &&
		  (sharing.in = calloc(sharing.count, sizeof(struct buffer))));
	if (!peers_index(peers))
		deal_all(&sharing);
	TRY(exchange(&sharing));
	TRY(make_pieces(&sharing));
	TRY(exchange(&sharing));
	if (peers_index(peers))
		return NULL;
	file_allow_many(); /* one for each peer */
	for (uint32_t peer = 0; peer < sharing.count; peer++)
		TRY(gather_pieces(&sharing, peer));
	sharing.job.find_piece = find_piece;
	return copy_inputs(&sharing.job, out, result);
}
