// SPDX-License-Identifier: GPL-2.0-only
/*
 * The Firefox Profiler's processed format. Its Gecko format has no weights. The profiler upgrades
 * every old version as it loads it, and 60 is the first whose threads share their tables.
 */
#include <inttypes.h>

#include "formats/escape.h"
#include "formats/shared_tree.h"

#define PROCESSED_VERSION 60
#define GECKO_VERSION 32
#define RESOURCE_LIBRARY 1
#define NS_PER_MS 1000000

enum category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_INLINED,
	CATEGORY_LOOP,
	CATEGORIES
};

struct source {
	const char *file;
};

/* The strings are the functions' names, then the images', then the sources'. */
struct writer {
	const struct profile *profile;
	const struct export_options *options;
	FILE *to;
	struct shared_tree tree;
	INTERNED(struct source) sources;
	bool is_time;
};

static void writer_free(struct writer *writer)
{
	shared_tree_free(&writer->tree);
	interned_free(&writer->sources);
}

/* A table is an object of columns, and ends with its length. In `value`, `i` counts from 1. */
#define PUT_COLUMN(to, name, count, value)                     \
	do {                                                   \
		fprintf(to, "\"%s\":[", name);                 \
		for (size_t i = 1; i <= (count); i++)          \
			put_cell(to, i > 1, (int64_t)(value)); \
		fputs("],\n", to);                             \
	} while (0)

#define NULL_CELL INT64_MIN

static void put_cell(FILE *to, bool follows, int64_t value)
{
	if (follows)
		fputc(',', to);
	if (value == NULL_CELL)
		fputs("null", to);
	else
		fprintf(to, "%" PRId64, value);
}

static int64_t index_or_null(uint32_t number)
{
	return number ? (int64_t)number - 1 : NULL_CELL;
}

static void put_constant_column(FILE *to, const char *name, size_t count, const char *value)
{
	fprintf(to, "\"%s\":[", name);
	for (size_t i = 0; i < count; i++)
		fprintf(to, "%s%s", i ? "," : "", value);
	fputs("],\n", to);
}

static void end_table(FILE *to, size_t count)
{
	fprintf(to, "\"length\":%zu},\n", count);
}

static struct error *put_member(FILE *to, const char *name, const char *text)
{
	fprintf(to, "\"%s\":", name);
	TRY(escape_json(to, text));
	fputc(',', to);
	return NULL;
}

static struct error *put_meta(const struct writer *writer)
{
	static const char *const categories[CATEGORIES][2] = {
		[CATEGORY_OTHER] = { "Other", "grey" },
		[CATEGORY_USER] = { "User", "yellow" },
		[CATEGORY_KERNEL] = { "Kernel", "blue" },
		[CATEGORY_INLINED] = { "Inlined", "orange" },
		[CATEGORY_LOOP] = { "Loop", "green" },
	};
	const struct profile *profile = writer->profile;
	const struct recording_run *run = &profile->runs.items[0].about;
	SCOPED(buffer_free) struct buffer product = { 0 };
	FILE *to = writer->to;

	buffer_printf(&product, "%s in %s",
		      profile->events.items[writer->options->selection.event].name, profile->path);
	fputs("\"meta\":{", to);
	TRY(put_member(to, "product", buffer_text(&product)));
	TRY(put_member(to, "importedFrom", "hprof " HPROF_VERSION));
	TRY(put_member(to, "CPUName", run->cpu_model));
	fprintf(to,
		"\"preprocessedProfileVersion\":%d,\"version\":%d,\"startTime\":%" PRIu64 ",\n"
		"\"interval\":1,\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,\n"
		"\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,\n"
		"\"sourceCodeIsNotOnSearchfox\":true,\"markerSchema\":[],\"categories\":[",
		PROCESSED_VERSION, GECKO_VERSION, run->start_wall_ns / NS_PER_MS);
	for (size_t i = 0; i < CATEGORIES; i++)
		fprintf(to, "%s\n{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			i ? "," : "", categories[i][0], categories[i][1]);
	fputs("]},\n", to);
	return NULL;
}

static struct error *put_libraries(const struct writer *writer)
{
	FILE *to = writer->to;

	fputs("\"libs\":[", to);
	interned_for_each(image, &writer->profile->images) {
		fputs(image > writer->profile->images.items + 1 ? ",\n{" : "\n{", to);
		TRY(put_member(to, "name", image->name));
		TRY(put_member(to, "debugName", image->name));
		TRY(put_member(to, "path", image->path));
		TRY(put_member(to, "debugPath", image->path));
		fputs("\"arch\":\"\",\"breakpadId\":\"\",\"codeId\":null}", to);
	}
	fputs("],\n", to);
	return NULL;
}

static enum category category_of(const struct shared_function *function)
{
	if (function->in_kernel)
		return CATEGORY_KERNEL;
	if (function->kind == TREE_INLINED)
		return CATEGORY_INLINED;
	if (function->kind == TREE_LOOP)
		return CATEGORY_LOOP;
	return function->kind == TREE_CUT ? CATEGORY_OTHER : CATEGORY_USER;
}

static void put_stacks_and_frames(const struct writer *writer)
{
	const struct shared_tree *tree = &writer->tree;
	const struct shared_frame *frames = tree->frames.items;
	size_t count = interned_count(&tree->nodes);
	FILE *to = writer->to;

	fputs("\"stackTable\":{", to);
	PUT_COLUMN(to, "frame", count, tree->nodes.items[i].frame - 1);
	PUT_COLUMN(to, "prefix", count, index_or_null(tree->nodes.items[i].parent));
	end_table(to, count);

	count = interned_count(&tree->frames);
	fputs("\"frameTable\":{", to);
	PUT_COLUMN(to, "func", count, frames[i].function - 1);
	PUT_COLUMN(to, "category", count, category_of(&tree->functions.items[frames[i].function]));
	PUT_COLUMN(to, "line", count, (int64_t)frames[i].line ?: NULL_CELL);
	put_constant_column(to, "subcategory", count, "0");
	put_constant_column(to, "address", count, "-1");
	put_constant_column(to, "inlineDepth", count, "0");
	put_constant_column(to, "nativeSymbol", count, "null");
	put_constant_column(to, "innerWindowID", count, "null");
	put_constant_column(to, "column", count, "null");
	end_table(to, count);
}

static struct error *put_functions(struct writer *writer)
{
	const struct shared_function *functions = writer->tree.functions.items;
	size_t count = interned_count(&writer->tree.functions);
	SCOPED(drop_memory) uint32_t *sources = calloc(count + 1, sizeof(*sources));
	FILE *to = writer->to;

	TRY_ALLOC(sources);
	for (size_t i = 1; i <= count; i++) {
		struct source source = { functions[i].file };

		if (source.file)
			TRY_ALLOC(sources[i] = intern(&writer->sources, &source, file));
	}
	fputs("\"funcTable\":{", to);
	PUT_COLUMN(to, "name", count, i - 1);
	PUT_COLUMN(to, "resource", count, (int64_t)functions[i].image - 1);
	PUT_COLUMN(to, "source", count, index_or_null(sources[i]));
	put_constant_column(to, "isJS", count, "false");
	put_constant_column(to, "relevantForJS", count, "false");
	put_constant_column(to, "lineNumber", count, "null");
	put_constant_column(to, "columnNumber", count, "null");
	end_table(to, count);
	return NULL;
}

static void put_resources_and_sources(const struct writer *writer)
{
	size_t functions = interned_count(&writer->tree.functions);
	size_t images = interned_count(&writer->profile->images);
	size_t sources = interned_count(&writer->sources);
	FILE *to = writer->to;

	fputs("\"resourceTable\":{", to);
	PUT_COLUMN(to, "lib", images, i - 1);
	PUT_COLUMN(to, "name", images, functions + i - 1);
	PUT_COLUMN(to, "type", images, RESOURCE_LIBRARY);
	put_constant_column(to, "host", images, "null");
	end_table(to, images);

	fputs("\"sources\":{", to);
	PUT_COLUMN(to, "filename", sources, functions + images + i - 1);
	put_constant_column(to, "uuid", sources, "null");
	end_table(to, sources);

	fputs("\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[],",
	      to);
	end_table(to, 0);
}

static struct error *put_string(FILE *to, const char *text)
{
	TRY(escape_json(to, text));
	fputs(",\n", to);
	return NULL;
}

static struct error *put_strings(const struct writer *writer)
{
	SCOPED(buffer_free) struct buffer name = { 0 };

	fputs("\"stringArray\":[", writer->to);
	interned_for_each(function, &writer->tree.functions) {
		name.size = 0;
		TRY(put_string(writer->to,
			       export_put_name(&name, function->name, function->guessed)));
	}
	interned_for_each(image, &writer->profile->images)
		TRY(put_string(writer->to, image->name));
	interned_for_each(source, &writer->sources)
		TRY(put_string(writer->to, source->file));
	fputs("\"\"]", writer->to); /* so that each of the others may have its comma */
	TRY_ALLOC(!name.failed);
	return NULL;
}

static void put_amount(const struct writer *writer, bool follows, uint64_t value)
{
	if (writer->is_time)
		fprintf(writer->to, "%s%" PRIu64 ".%06" PRIu64, follows ? "," : "",
			value / NS_PER_MS, value % NS_PER_MS);
	else
		put_cell(writer->to, follows, (int64_t)value);
}

static const char *weight_type(const struct writer *writer)
{
	const struct export_options *options = writer->options;
	const char *unit = writer->profile->events.items[options->selection.event].unit;

	if (writer->is_time)
		return "tracing-ms";
	return options->count_samples || strcmp(unit, "bytes") ? "samples" : "bytes";
}

/* The model has no times, so a thread's stacks are laid end to end. */
static void put_samples(const struct writer *writer, const struct shared_cost *costs, size_t count)
{
	FILE *to = writer->to;
	uint64_t now = 0;

	fprintf(to, "\"samples\":{\"weightType\":\"%s\",\n", weight_type(writer));
	PUT_COLUMN(to, "stack", count, index_or_null(costs[i - 1].node));
	fputs("\"weight\":[", to);
	for (size_t i = 0; i < count; i++)
		put_amount(writer, i, costs[i].value);
	fputs("],\n\"time\":[", to);
	for (size_t i = 0; i < count; i++) {
		put_amount(writer, i, now);
		now += writer->is_time ? costs[i].value : 1;
	}
	fputs("],\n", to);
	end_table(to, count);
}

static struct error *put_thread(const struct writer *writer, const struct shared_cost *costs,
				size_t count)
{
	const struct profile *profile = writer->profile;
	const struct profile_thread *thread = &profile->threads.items[costs->thread];
	const struct profile_process *process = &profile->processes.items[thread->process];
	FILE *to = writer->to;

	/* The profiler needs IDs that are unique, as those of several runs or names are not. */
	fprintf(to, "{\"pid\":\"%u.%u\",\"tid\":\"%u.%u\",", process->pid, thread->process,
		thread->tid, costs->thread);
	TRY(put_member(to, "name", thread->name));
	TRY(put_member(to, "processName", process->name));
	fprintf(to,
		"\"isMainThread\":%s,\"processType\":\"default\",\"pausedRanges\":[],\n"
		"\"processStartupTime\":0,\"processShutdownTime\":null,\n"
		"\"registerTime\":0,\"unregisterTime\":null,\n",
		thread->tid == process->pid ? "true" : "false");
	put_samples(writer, costs, count);
	fputs("\"markers\":{\"data\":[],\"name\":[],\"startTime\":[],\"endTime\":[],\"phase\":[],"
	      "\"category\":[],\"length\":0}}",
	      to);
	return NULL;
}

static int by_thread(const void *left, const void *right)
{
	const struct shared_cost *a = left, *b = right;

	return COMPARE(a->thread, b->thread) ?: COMPARE(a->node, b->node);
}

static struct error *put_threads(struct writer *writer)
{
	const struct shared_cost *costs = writer->tree.costs.items;
	size_t count = writer->tree.costs.count;

	vector_sort(&writer->tree.costs, by_thread);
	fputs("\"threads\":[", writer->to);
	for (size_t first = 0, end = 0; first < count && !ferror(writer->to); first = end) {
		while (end < count && costs[end].thread == costs[first].thread)
			end++;
		fputs(first ? ",\n" : "\n", writer->to);
		TRY(put_thread(writer, costs + first, end - first));
	}
	fputc(']', writer->to);
	return NULL;
}

static struct error *write_firefox(const struct profile *profile,
				   const struct export_options *options, FILE *to)
{
	SCOPED(writer_free)
	struct writer writer = {
		.profile = profile,
		.options = options,
		.to = to,
		.is_time = profile->events.items[options->selection.event].is_time &&
			   !options->count_samples,
	};

	TRY(shared_tree_build(profile, options, true, &writer.tree));
	fputc('{', to);
	TRY(put_meta(&writer));
	TRY(put_libraries(&writer));
	fputs("\"shared\":{", to);
	put_stacks_and_frames(&writer);
	TRY(put_functions(&writer));
	put_resources_and_sources(&writer);
	TRY(put_strings(&writer));
	fputs("},\n", to);
	TRY(put_threads(&writer));
	fputs("}\n", to);
	return NULL;
}

const struct exporter firefox_exporter = {
	.name = "firefox",
	.write = write_firefox,
};
