// SPDX-License-Identifier: GPL-2.0-only
/* Decides which of the files that a profile names are sources, reads them, and lists them. */
#include "report/source_packing.h"

#include <strings.h>

#include "base/encoding.h"
#include "base/progress.h"
#include "image/excerpt.h"
#include "report/figures.h"

#define INDENT 2
#define MISSING_SHOWN 3

static bool is_text(const struct buffer *contents)
{
	const uint8_t *bytes = contents->bytes;

	if (!utf16_mark_size(bytes, contents->size))
		return !contents->size || !memchr(bytes, 0, contents->size);
	for (size_t i = 0; i + 1 < contents->size; i += 2)
		if (!bytes[i] && !bytes[i + 1])
			return false;
	return true;
}

static struct error *want(struct source_packing *packing, struct profile *profile, const char *path,
			  uint64_t samples)
{
	/* gcc and rustc name what is no file so: <built-in>, <artificial>. */
	if (!path || !*path || *basename(path) == '<')
		return NULL;

	struct wanted_source source = { .path = strings_intern(&profile->strings, path) };
	uint32_t number = source.path ? intern(&packing->sources, &source, path) : 0;

	TRY_ALLOC(number);
	packing->sources.items[number].samples += samples;
	return NULL;
}

static struct error *want_those_of_image(struct source_packing *packing, struct profile *profile,
					 const struct profile_image *image)
{
	SCOPED(excerpt_free) struct excerpt excerpt = { 0 };

	TRY(excerpt_decode(&excerpt, image->excerpts.bytes, image->excerpts.size));
	vector_for_each(scope, &excerpt.scopes)
		TRY(want(packing, profile, excerpt_string(&excerpt, scope->file), 0));
	return NULL;
}

static struct error *want_all(struct source_packing *packing, struct profile *profile)
{
	SCOPED(drop_memory) uint64_t *samples = calloc(profile->frames.count + 1, sizeof(*samples));

	TRY_ALLOC(samples);
	interned_for_each(cost, &profile->costs)
		if (cost->node && !cost->is_copy)
			samples[profile->nodes.items[cost->node].frame] += cost->amount.samples;
	interned_for_each(frame, &profile->frames)
		for (size_t i = 0; i < frame->scope_count; i++)
			TRY(want(packing, profile, profile_scopes_of(profile, frame)[i].file,
				 samples[frame - profile->frames.items]));
	interned_for_each(image, &profile->images)
		if (image->found)
			TRY(want_those_of_image(packing, profile, image));
	vector_for_each(source, &profile->packed_sources.files)
		TRY(want(packing, profile, source->path, 0));
	return NULL;
}

static struct error *pack(struct source_packing *packing, struct profile *profile,
			  const struct source_files *files, struct wanted_source *source)
{
	SCOPED(buffer_free) struct buffer contents = { 0 }, real_path = { 0 };
	uint64_t modified_unix_ns;
	SCOPED(drop_error)
	struct error *problem =
		source_files_read(files, source->path, &contents, &modified_unix_ns, &real_path);

	if (problem && !real_path.size) {
		source->outcome = SOURCE_NOT_FOUND;
		return NULL;
	}
	source->outcome = SOURCE_REFUSED;
	if (problem)
		TRY_ALLOC(source->refusal = strings_intern(&profile->strings, problem->message));
	else if (source_name_doubt(source->path, buffer_text(&real_path)))
		source->refusal = source_name_doubt(source->path, buffer_text(&real_path));
	else if (!is_text(&contents))
		source->refusal = "it is not text";
	else if (packing->packed.size + contents.size + PATH_MAX > PACKED_SOURCES_MAX_SIZE)
		source->refusal = "the sources have reached their limit of 4 GiB";
	if (source->refusal)
		return NULL;
	source->outcome = SOURCE_PACKED;
	TRY_ALLOC(source->found_at = strings_intern(&profile->strings, buffer_text(&real_path)));
	packed_source_encode(&(struct packed_source){ source->path, modified_unix_ns, contents },
			     &packing->packed);
	TRY_ALLOC(!packing->packed.failed);
	return NULL;
}

struct error *source_packing_collect(struct source_packing *packing, struct profile *profile,
				     const struct source_files *files)
{
	TRY(want_all(packing, profile));
	progress_begin(packing->sources.count, "collecting sources");
	interned_for_each(source, &packing->sources) {
		progress_at(source - packing->sources.items);
		TRY(pack(packing, profile, files, source));
	}
	return NULL;
}

static size_t folder_length(const char *path)
{
	return basename(path) - path;
}

static int compare_folders(const char *a, const char *b)
{
	size_t length_a = folder_length(a), length_b = folder_length(b);

	return memcmp(a, b, MIN(length_a, length_b)) ?: COMPARE(length_a, length_b);
}

static int listing_order(const void *left, const void *right)
{
	const struct wanted_source *a = left, *b = right;

	if (a->outcome != b->outcome)
		return COMPARE(a->outcome, b->outcome);
	if (a->outcome == SOURCE_PACKED)
		return compare_folders(a->found_at, b->found_at)
			       ?: strcmp(a->found_at, b->found_at);
	return COMPARE(b->samples, a->samples) ?: strcmp(a->path, b->path);
}

static void print_packed(struct output *output, const struct wanted_source *sources, size_t count)
{
	SCOPED(buffer_free) struct buffer line = { 0 };

	output_paragraph(output, STYLE_HEADING, 0,
			 "%s packed; whoever gets the archive can read %s:",
			 as_count_of(count, "source file").text, count == 1 ? "it" : "them");
	for (size_t i = 0; i < count; i++) {
		const char *path = sources[i].found_at;
		bool is_last = i + 1 == count || compare_folders(path, sources[i + 1].found_at);

		if (!line.size && !is_last)
			buffer_printf(&line, "%.*s:", (int)folder_length(path), path);
		if (!line.size)
			buffer_printf(&line, "%s", path);
		else if (!i || path != sources[i - 1].found_at)
			buffer_printf(&line, " %s", basename(path));
		if (is_last) {
			output_paragraph(output, STYLE_PLAIN, INDENT, "%s", buffer_text(&line));
			line.size = 0;
		}
	}
}

static void print_missing(struct output *output, const struct wanted_source *sources, size_t count)
{
	output_paragraph(
		output, STYLE_WARNING, 0,
		"%s not found; if elsewhere, give --source-dir DIR or --prefix-map OLD=NEW%s",
		as_count_of(count, "source file").text,
		count > MISSING_SHOWN ? ". The hottest:" : ":");
	for (size_t i = 0; i < MIN(count, MISSING_SHOWN); i++)
		output_paragraph(output, STYLE_PLAIN, INDENT, "%s", sources[i].path);
}

static void print_refused(struct output *output, const struct wanted_source *sources, size_t count)
{
	output_paragraph(output, STYLE_WARNING, 0,
			 "%s that the profile names left out:", as_count_of(count, "file").text);
	for (size_t i = 0; i < count; i++)
		output_paragraph(output, STYLE_PLAIN, INDENT, "%s: %s", sources[i].path,
				 sources[i].refusal);
}

struct error *source_packing_print(struct output *output, const struct source_packing *packing)
{
	static void (*const printers[])(struct output *, const struct wanted_source *, size_t) = {
		[SOURCE_PACKED] = print_packed,
		[SOURCE_NOT_FOUND] = print_missing,
		[SOURCE_REFUSED] = print_refused,
	};
	SCOPED(drop_vector) VECTOR(struct wanted_source) sorted = { 0 };

	interned_for_each(source, &packing->sources)
		TRY_ALLOC(vector_push(&sorted, *source));
	vector_sort(&sorted, listing_order);
	for (size_t first = 0, end = 1; end <= sorted.count; end++) {
		enum packing_outcome outcome = sorted.items[first].outcome;

		if (end < sorted.count && sorted.items[end].outcome == outcome)
			continue;
		printers[outcome](output, sorted.items + first, end - first);
		first = end;
	}
	return NULL;
}

void source_packing_free(struct source_packing *packing)
{
	interned_free(&packing->sources);
	buffer_free(&packing->packed);
}
