// SPDX-License-Identifier: GPL-2.0-only
/* Each image's excerpt, and all sources, go with the first run that can take them. */
#include "report/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "profile/excerpts.h"
#include "profile/load.h"

/* A pipe can be read only once, so a copy of it becomes standard input. */
static struct error *spool(const char *path)
{
	SCOPED(drop_fd)
	int from = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);

	if (from < 0)
		return error_os(errno, "cannot open %s", path);
	if (isatty(from))
		return error_new("%s is a terminal; name a file", path);

	SCOPED(drop_fd) int to = file_open_scratch();
	SCOPED(buffer_free) struct buffer piece = { 0 };

	if (to < 0 || dup2(to, STDIN_FILENO) < 0)
		return error_os(errno, "cannot create a temporary file");
	do {
		piece.size = 0;
		TRY(file_read_some(from, path, MIB, &piece));
		TRY(file_write_scratch(to, "the input", piece.bytes, piece.size));
	} while (piece.size);
	lseek(STDIN_FILENO, 0, SEEK_SET);
	return NULL;
}

struct error *archive_load(struct archive *archive, struct copy_job *job)
{
	static const char *const standard_input[] = { "-" };
	struct load_options options = { .keep_embedded = true, .formats = job->formats };
	const char *path = job->paths[0];
	struct stat status;

	if (!strcmp(path, "-") || (!stat(path, &status) && S_ISFIFO(status.st_mode))) {
		TRY(spool(path));
		job->paths = standard_input;
	}
	TRY(profile_load(&archive->profile, job->paths[0], &options));
	if (job->paths == standard_input)
		lseek(STDIN_FILENO, 0, SEEK_SET);
	return NULL;
}

/* What makes two runs' images one to a reader. */
static XXH128_hash_t key_of(const char *path, const struct image_id *id)
{
	const char *name = basename(path);

	return XXH3_128bits_withSeed(id->bytes, id->size, XXH3_64bits(name, strlen(name)));
}

static uint32_t number_of(const struct archive *archive, const struct recording_image *image)
{
	XXH128_hash_t key = key_of(image->path, &image->id);

	return map_get(&archive->images, key.low64, key.high64);
}

static bool keeps_blob(void *context, const struct recording_image *image,
		       enum recording_blob_kind kind)
{
	return kind == RECORDING_BLOB_CODE ||
	       (kind == RECORDING_BLOB_EXCERPT && !number_of(context, image));
}

static struct error *put_once(struct archive *archive, struct copier *copier, uint32_t number,
			      struct recording_blob blob, const struct buffer *contents)
{
	if (!contents->size || map_get(&archive->written, number, 0))
		return NULL;
	TRY_ALLOC(map_put(&archive->written, number, 0, true));
	/* In pieces, as a chunk can end only between two. */
	for (blob.whole_size = contents->size; blob.offset < contents->size;
	     blob.offset += blob.size) {
		blob.bytes = contents->bytes + blob.offset;
		blob.size = MIN(contents->size - blob.offset, (size_t)RECORDING_MAX_BLOB_PIECE);
		TRY(copier_put_blob(copier, &blob));
	}
	return NULL;
}

static struct error *extend(void *context, struct copier *copier,
			    const struct recording_image *image)
{
	struct archive *archive = context;
	uint32_t number = number_of(archive, image);
	struct recording_blob sources = { .kind = RECORDING_BLOB_SOURCES };
	struct recording_blob excerpt = { .image = image->number, .kind = RECORDING_BLOB_EXCERPT };

	TRY(put_once(archive, copier, 0, sources, &archive->sources.packed));
	if (!number)
		return NULL;
	return put_once(archive, copier, number, excerpt,
			&archive->profile.images.items[number].excerpts);
}

struct error *archive_pack(struct archive *archive, struct copy_job *job,
			   const struct source_files *files)
{
	struct profile *profile = &archive->profile;

	TRY(profile_make_excerpts(profile, job->formats->search));
	if (files)
		TRY(source_packing_collect(&archive->sources, profile, files));
	interned_for_each(image, &profile->images) {
		XXH128_hash_t key = key_of(image->path, &image->id);

		TRY_ALLOC(!image->found || map_put(&archive->images, key.low64, key.high64,
						   image - profile->images.items));
	}
	job->context = archive;
	job->keeps_blob = keeps_blob;
	job->extend = extend;
	return NULL;
}

void archive_free(struct archive *archive)
{
	profile_free(&archive->profile);
	source_packing_free(&archive->sources);
	map_free(&archive->images);
	map_free(&archive->written);
}
