// SPDX-License-Identifier: GPL-2.0-only
/* Collects a recording's images, symbols and embedded files, and merges them into the profile. */
#include "profile/run_images.h"

#include <errno.h>

#include "base/file.h"
#include "profile/load.h"
#include "profile/names.h"
#include "profile/places.h"

#define MAX_EMBEDDED_GIB 32
#define MAX_EXCERPT_SIZE (4 * GIB)

/* Marks a frame's image as a number in `run_images`, because its identity is not known yet. */
#define PENDING 0x80000000U

struct embedded_file {
	int fd;
	uint64_t size, whole_size;
};

struct run_image {
	uint32_t number;

	uint32_t merged; /* the profile's number for it, once that is known */
	enum image_kind kind;
	struct image_id id;
	const char *path, *problem;
	struct embedded_file files[RECORDING_BLOB_KINDS]; /* that of code stays empty */
	bool has_code;
	INTERNED(struct profile_code) code;
};

struct run_symbol {
	const char *name;
	uint64_t offset, size;
	uint32_t image;
};

static struct run_image *image_numbered(struct run_images *run, uint32_t number)
{
	struct run_image fresh = { .number = number };

	for (size_t kind = 0; kind < ARRAY_SIZE(fresh.files); kind++)
		fresh.files[kind].fd = -1;

	uint32_t found = intern(&run->images, &fresh, number);

	return found ? &run->images.items[found] : NULL;
}

static struct error *merge(struct run_images *run, struct run_image *image)
{
	struct profile *profile = run->profile;
	const char *path = image->path && *image->path ? image->path : "[unknown]";
	const char *slash = strrchr(path, '/');
	bool distinct = image->id.kind == IMAGE_ID_NONE && image->kind != IMAGE_UNKNOWN &&
			image->kind != IMAGE_NAMED;
	struct profile_image merged = {
		.name = strings_intern(&profile->strings,
				       *path == '/' && slash[1] ? slash + 1 : path),
		.id = { .kind = image->id.kind, .size = image->id.size },
		.kind = image->kind,
		.serial = distinct ? profile->images.count + 1 : 0,
		.path = strings_intern(&profile->strings, path),
		.run = profile->runs.count - 1,
		.image_fd = -1,
		.debug_fd = -1,
		.companions_fd = -1,
	};

	TRY_ALLOC(merged.name && merged.path);
	memcpy(merged.id.bytes, image->id.bytes, image->id.size);
	TRY_ALLOC(image->merged = intern(&profile->images, &merged, serial));
	return NULL;
}

struct error *run_images_describe(struct run_images *run, const struct recording_image *described)
{
	struct run_image *image = image_numbered(run, described->number);

	TRY_ALLOC(image);
	image->kind = described->kind;
	image->id = described->id;
	TRY_ALLOC(image->path = strings_intern(&run->profile->strings, described->path));
	TRY_ALLOC(image->problem = strings_intern(&run->profile->strings, described->problem));
	return image->id.kind == IMAGE_ID_NONE && image->kind != IMAGE_NAMED ? NULL
									     : merge(run, image);
}

struct error *run_images_add_symbol(struct run_images *run, uint32_t number,
				    const struct symbol *symbol)
{
	struct run_image *image = image_numbered(run, number);
	const char *name = strings_intern(&run->profile->strings, symbol->name);

	TRY_ALLOC(image && name);

	struct run_symbol kept = { name, symbol->offset, symbol->size, image - run->images.items };

	TRY_ALLOC(!*name || intern(&run->symbols, &kept, image));
	return NULL;
}

struct error *run_images_add_place(struct run_images *run, const struct recording_place *place)
{
	struct run_image *image = image_numbered(run, place->image);

	TRY_ALLOC(image);
	if (image->kind != IMAGE_NAMED || !image->merged)
		return NULL;
	return profile_add_place(run->profile, image->merged, place);
}

uint32_t run_images_add_frame(struct run_images *run, const struct recording_frame *frame)
{
	struct run_image *image = image_numbered(run, frame->image);

	if (!image)
		return 0;

	struct profile_frame added = {
		.offset = frame->offset,
		.image = image->merged ?: PENDING | (image - run->images.items),
		.guessed = frame->guessed,
	};

	return intern(&run->profile->frames, &added, guessed);
}

static struct error *add_code(struct run_image *image, const struct recording_blob *blob)
{
	struct profile_code piece = { blob->offset, blob->size, NULL };
	uint32_t number = intern(&image->code, &piece, size);

	TRY_ALLOC(number);

	struct profile_code *code = &image->code.items[number];

	if (!code->bytes)
		TRY_ALLOC(code->bytes = malloc(blob->size));
	memcpy(code->bytes, blob->bytes, blob->size);
	return NULL;
}

static bool is_whole(const struct embedded_file *file)
{
	return file->size && file->size == file->whole_size;
}

static uint64_t room_for_embedded = UINT64_MAX;

void profile_limit_embedded(uint64_t bytes)
{
	room_for_embedded = bytes;
}

/* A piece that does not follow the last one comes after damage, and its file stays incomplete. */
static struct error *add_piece(struct embedded_file *file, const struct recording_blob *blob,
			       bool keep)
{
	if (is_whole(file))
		return NULL;
	if (!blob->offset) {
		drop_fd(&file->fd);
		*file = (struct embedded_file){ .fd = -1, .whole_size = blob->whole_size };
	}
	if (blob->offset != file->size || blob->whole_size != file->whole_size)
		return NULL;
	file->size += blob->size;
	if (!keep)
		return NULL;
	TRY_ALLOC(blob->size <= room_for_embedded);
	room_for_embedded -= blob->size;
	if (file->fd < 0 && (file->fd = file_open_scratch()) < 0)
		return error_os(errno, "cannot create a temporary file for an embedded image");

	SCOPED(drop_error)
	struct error *error = file_write_fd(file->fd, "a temporary copy of an embedded image",
					    blob->bytes, blob->size);

	return error ? error_new("%s; set TMPDIR to a folder with room", error->message) : NULL;
}

static struct error *add_sources(struct run_images *run, const struct recording_blob *blob)
{
	if (!run->sources) {
		TRY_ALLOC(run->sources = malloc(sizeof(*run->sources)));
		*run->sources = (struct embedded_file){ .fd = -1 };
	}
	return add_piece(run->sources, blob, run->keep_embedded);
}

struct error *run_images_add_blob(struct run_images *run, const struct recording_blob *blob)
{
	if (!blob->size)
		return NULL;
	run->embedded_bytes += blob->size;
	if (run->embedded_bytes > MAX_EMBEDDED_GIB * GIB)
		return error_new("the recording embeds more than the limit of %d GiB; record "
				 "without --embed, and use --sysroot",
				 MAX_EMBEDDED_GIB);
	if (blob->kind == RECORDING_BLOB_SOURCES)
		return add_sources(run, blob);

	struct run_image *image = image_numbered(run, blob->image);

	TRY_ALLOC(image);
	if (blob->kind != RECORDING_BLOB_CODE)
		return add_piece(&image->files[blob->kind], blob, run->keep_embedded);
	image->has_code = true;
	return run->keep_embedded ? add_code(image, blob) : NULL;
}

static struct error *read_back(const struct embedded_file *file, const char *name, size_t limit,
			       struct buffer *to)
{
	if (!is_whole(file) || file->fd < 0)
		return NULL;
	lseek(file->fd, 0, SEEK_SET);
	return file_read_fd(file->fd, name, limit, to);
}

static struct error *hand_over_sources(struct run_images *run)
{
	struct profile *profile = run->profile;
	SCOPED(buffer_free) struct buffer packed = { 0 };

	TRY(read_back(run->sources, "the archive's sources", PACKED_SOURCES_MAX_SIZE, &packed));

	SCOPED(drop_error)
	struct error *error =
		packed_sources_decode(&profile->packed_sources, packed.bytes, packed.size);

	if (!error)
		return NULL;
	return profile_warn(profile, "some sources in %s are lost: %s; archive it again",
			    profile->path, error->message);
}

static struct error *hand_over(struct run_image *image, struct profile_image *merged)
{
	int *fds[] = { [RECORDING_BLOB_IMAGE] = &merged->image_fd,
		       [RECORDING_BLOB_DEBUG] = &merged->debug_fd,
		       [RECORDING_BLOB_COMPANIONS] = &merged->companions_fd };

	if (!merged->problem && image->problem && *image->problem)
		merged->problem = image->problem;
	for (size_t kind = 0; kind < ARRAY_SIZE(fds); kind++) {
		/* Stripping keeps the build ID, so the larger of two files says more. */
		if (!fds[kind] || !is_whole(&image->files[kind]) ||
		    (*fds[kind] >= 0 &&
		     (uint64_t)lseek(*fds[kind], 0, SEEK_END) >= image->files[kind].size))
			continue;
		merged->embedded[kind] = true;
		drop_fd(fds[kind]);
		*fds[kind] = take_fd(&image->files[kind].fd);
	}
	merged->embedded[RECORDING_BLOB_EXCERPT] |= is_whole(&image->files[RECORDING_BLOB_EXCERPT]);
	TRY(read_back(&image->files[RECORDING_BLOB_EXCERPT], "an archive's excerpt",
		      MAX_EXCERPT_SIZE, &merged->excerpts));
	merged->embedded[RECORDING_BLOB_CODE] |= image->has_code;
	interned_for_each(code, &image->code) {
		TRY_ALLOC(vector_push(&merged->code, *code));
		code->bytes = NULL;
	}
	return NULL;
}

struct error *run_images_finish(struct run_images *run)
{
	struct profile *profile = run->profile;

	interned_for_each(image, &run->images) {
		if (!image->merged)
			TRY(merge(run, image));
		TRY(hand_over(image, &profile->images.items[image->merged]));
	}
	/* The index misses a frame whose key changes here. That costs a twin, which views merge. */
	for (size_t i = run->first_frame; i < profile->frames.count; i++) {
		struct profile_frame *frame = &profile->frames.items[i];

		if (frame->image & PENDING)
			frame->image = run->images.items[frame->image & ~PENDING].merged;
	}
	interned_for_each(kept, &run->symbols) {
		struct symbol symbol = { kept->offset, kept->size, kept->name };

		TRY_ALLOC(profile_add_symbol(profile, run->images.items[kept->image].merged,
					     &symbol));
	}
	return run->sources ? hand_over_sources(run) : NULL;
}

void run_images_free(struct run_images *run)
{
	interned_for_each(image, &run->images) {
		for (size_t kind = 0; kind < ARRAY_SIZE(image->files); kind++)
			drop_fd(&image->files[kind].fd);
		interned_for_each(code, &image->code)
			free(code->bytes);
		interned_free(&image->code);
	}
	if (run->sources)
		drop_fd(&run->sources->fd);
	free(run->sources);
	interned_free(&run->images);
	interned_free(&run->symbols);
}
