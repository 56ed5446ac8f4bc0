// SPDX-License-Identifier: GPL-2.0-only
/* hprof archive: its options, and the list of what it packed. */
#include "base/file.h"
#include "cmd/commands.h"
#include "cmd/copy.h"
#include "cmd/source_options.h"
#include "report/archive.h"
#include "report/figures.h"

#define OPTION_NO_SOURCES (2 * FIRST_LONG_OPTION)
#define INDENT 2

struct request {
	bool without_sources;
	struct source_files files;
	struct buffer default_out;
	struct archive archive;
};

static void request_free(struct request *request)
{
	source_files_free(&request->files);
	buffer_free(&request->default_out);
	archive_free(&request->archive);
}

static struct error *take_option(void *context, int option, const char *value)
{
	struct request *request = context;

	if (is_source_option(option))
		return source_options_take(&request->files, option, value);
	request->without_sources = true;
	return NULL;
}

static const char *name_output(void *context, const char *path)
{
	struct request *request = context;
	size_t end = strlen(path), start;

	while (end && (path[end - 1] == '/' || path[end - 1] == '.'))
		end--;
	for (start = end; start && path[start - 1] != '/';)
		start--;
	if (start == end || !strcmp(path, "-") || file_names_descriptor(path))
		return "hprof.archive";
	buffer_printf(&request->default_out, "%.*s.archive", (int)(end - start), path + start);
	return buffer_text(&request->default_out);
}

static struct error *prepare(void *context, struct copy_job *job)
{
	struct request *request = context;

	TRY(source_options_finish(&request->files, &request->archive.profile,
				  job->formats->search));
	TRY(archive_load(&request->archive, job));
	return archive_pack(&request->archive, job,
			    request->without_sources ? NULL : &request->files);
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
	struct request *request = context;
	struct output output;

	/* The archive has gone out, and the list must not follow it there. */
	if (!strcmp(out, "-") || file_names_descriptor(out))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	TRY(output_open(&output, &(struct output_options){ .no_pager = true }));
	print_images(&output, &request->archive.profile);
	return output_close(&output, source_packing_print(&output, &request->archive.sources));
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
	SCOPED(request_free) struct request request = { 0 };

	return copy_run(&command, &request, argc, argv);
}
