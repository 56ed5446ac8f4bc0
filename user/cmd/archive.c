// SPDX-License-Identifier: GPL-2.0-only
/* hprof archive reads its input twice: to learn what it needs, and to copy it with that. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/progress.h"
#include "cmd/commands.h"
#include "cmd/copy.h"
#include "cmd/source_options.h"
#include "profile/excerpts.h"
#include "report/figures.h"
#include "report/source_packing.h"

#define OPTION_NO_SOURCES (2 * FIRST_LONG_OPTION)
#define INDENT 2

struct archive {
	bool without_sources;
	struct source_files files;
	struct buffer default_out;

	struct profile profile;
	struct source_packing sources;
	struct map images; /* the profile's numbers for those that have an excerpt */
	struct map written;
};

static void archive_free(struct archive *archive)
{
	source_files_free(&archive->files);
	buffer_free(&archive->default_out);
	profile_free(&archive->profile);
	source_packing_free(&archive->sources);
	map_free(&archive->images);
	map_free(&archive->written);
}

static struct error *take_option(void *context, int option, const char *value)
{
	struct archive *archive = context;

	if (is_source_option(option))
		return source_options_take(&archive->files, option, value);
	archive->without_sources = true;
	return NULL;
}

static const char *name_output(void *context, const char *path)
{
	struct archive *archive = context;
	size_t end = strlen(path), start;

	while (end && (path[end - 1] == '/' || path[end - 1] == '.'))
		end--;
	for (start = end; start && path[start - 1] != '/';)
		start--;
	if (start == end || !strcmp(path, "-") || file_names_descriptor(path))
		return "hprof.archive";
	buffer_printf(&archive->default_out, "%.*s.archive", (int)(end - start), path + start);
	return buffer_text(&archive->default_out);
}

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

static struct error *load(struct archive *archive, struct copy_job *job)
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

static struct error *prepare(void *context, struct copy_job *job)
{
	struct archive *archive = context;
	struct profile *profile = &archive->profile;

	TRY(source_options_finish(&archive->files, profile, job->formats->search));
	TRY(load(archive, job));
	TRY(profile_make_excerpts(profile, job->formats->search));
	if (!archive->without_sources)
		TRY(source_packing_collect(&archive->sources, profile, &archive->files));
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

static const char *shortcoming(const struct profile *profile, const struct profile_image *image)
{
	if (image->not_found)
		return image->not_found->message;
	if (!image->found)
		return NULL;
	return image_code_problem(image->found)
		       ?: profile_lines_problem(profile, image - profile->images.items);
}

static void print_images(struct output *output, const struct profile *profile)
{
	size_t with_code = 0, with_lines = 0, lacking = 0;

	interned_for_each(image, &profile->images) {
		with_code += image->found && !image_code_problem(image->found);
		with_lines += image->found && (!image_lines_problem(image->found) ||
					       image_lines_damage(image->found));
		lacking += !!shortcoming(profile, image);
	}
	if (with_code || with_lines)
		output_paragraph(
			output, STYLE_HEADING, 0,
			"Packed the sampled functions' code from %s, and their lines from %zu",
			as_count_of(with_code, "image").text, with_lines);
	if (lacking)
		output_paragraph(output, STYLE_WARNING, 0,
				 "Lines or code are missing for %s; the recorded names are kept:",
				 as_count_of(lacking, "image").text);
	interned_for_each(image, &profile->images)
		if (shortcoming(profile, image))
			output_paragraph(output, STYLE_PLAIN, INDENT, "%s",
					 shortcoming(profile, image));
}

static struct error *list_contents(void *context, const char *out)
{
	struct archive *archive = context;
	struct output output;

	/* The archive has gone out, and the list must not follow it there. */
	if (!strcmp(out, "-") || file_names_descriptor(out))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	TRY(output_open(&output, &(struct output_options){ .no_pager = true }));
	print_images(&output, &archive->profile);
	return output_close(&output, source_packing_print(&output, &archive->sources));
}

int command_archive(int argc, char **argv)
{
	static const struct option options[] = {
		{ "no-sources", no_argument, NULL, OPTION_NO_SOURCES },
		SOURCE_OPTIONS,
		{ 0 },
	};
	static const struct copy_command command = {
		.name = "hprof archive",
		.usage = "[OPTION]... [FILE]",
		.help = "Packs a recording with the code, lines and sources that it needs, so that every\n"
			"command reads it on any machine, without the binaries. FILE may also be a directory\n"
			"or another tool's profile; by default it is " DEFAULT_RECORDING ".\n",
		.default_in = DEFAULT_RECORDING,
		.default_out = "FILE.archive",
		.options = options,
		.options_help =
			"      --no-sources     leave the source files out\n" SOURCE_OPTIONS_HELP,
		.option = take_option,
		.name_output = name_output,
		.prepare = prepare,
		.finish = list_contents,
	};
	SCOPED(archive_free) struct archive archive = { 0 };

	return copy_run(&command, &archive, argc, argv);
}
