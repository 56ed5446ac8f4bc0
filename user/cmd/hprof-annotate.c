// SPDX-License-Identifier: GPL-2.0-only
/* hprof-annotate */
#include <strings.h>

#include "base/text.h"
#include "cmd/source_options.h"
#include "profile/lookup.h"
#include "report/annotate.h"
#include "report/figures.h"

#define DEFAULT_TOP 10
#define MIN_DEFAULT_TOP 3
#define NOISE_PERCENT 0.5
#define MAX_CANDIDATES 10

enum {
	OPTION_ALL = FIRST_LONG_OPTION,
	OPTION_TOP
};

struct request {
	struct annotate_view view;
	const char *images;
	uint64_t top; /* 0 if the user gave none */
};

static void request_free(struct request *request)
{
	vector_for_each(annotation, &request->view.annotations)
		annotation_free(annotation);
	vector_free(&request->view.annotations);
	source_files_free(&request->view.sources);
	hot_code_free(&request->view.annotator.code);
}

static struct error *take_option(void *context, struct reading *reading, int option,
				 const char *value)
{
	struct request *request = context;

	switch (option) {
	case 's':
		reading->operand = value;
		return NULL;
	case 'd':
		request->images = value;
		return NULL;
	case 'M':
		if (strcasecmp(value, "att") && strcasecmp(value, "intel"))
			return error_new("-M takes att or intel, not '%s'", value);
		request->view.annotator.syntax =
			strcasecmp(value, "att") ? SYNTAX_INTEL : SYNTAX_ATT;
		return NULL;
	case OPTION_TOP:
		if (!text_to_count(value, &request->top) || !request->top)
			return error_new("--top takes a number of functions, not '%s'", value);
		return NULL;
	case OPTION_SOURCE_DIR:
	case OPTION_PREFIX_MAP:
		return source_options_take(&request->view.sources, option, value);
	default:
		request->view.whole = true;
		return NULL;
	}
}

static struct error *annotate(struct annotate_view *view, const struct flat_row *row)
{
	TRY_ALLOC(vector_push(&view->annotations, (struct annotation){ 0 }));
	return annotation_build(&view->annotator, row,
				&view->annotations.items[view->annotations.count - 1]);
}

static bool has_room_for(const struct request *request, const struct flat_row *row, bool json)
{
	size_t count = request->view.annotations.count;
	double percent = percent_of(row->self.weight, request->view.annotator.code.total.weight);

	if (request->top)
		return count < request->top;
	return count < (json || percent >= NOISE_PERCENT ? DEFAULT_TOP : MIN_DEFAULT_TOP);
}

static struct error *annotate_hottest(struct request *request, struct reading *reading)
{
	struct annotate_view *view = &request->view;

	vector_for_each(row, &view->annotator.code.functions.rows)
		if (row->function && row->self.samples &&
		    has_room_for(request, row, reading->json) &&
		    profile_image_is_listed(&reading->profile.images.items[row->image],
					    request->images))
			TRY(annotate(view, row));
	vector_for_each(annotation, &view->annotations)
		if (profile_image_is_missing(annotation->image))
			TRY(profile_warn(&reading->profile, "%s",
					 annotation->image->not_found->message));
	return NULL;
}

/* What tells the row from the other matches: two builds of one file differ in their IDs alone. */
static void put_image_option(struct buffer *to, const struct profile *profile,
			     const struct function_matches *matches, const struct flat_row *row)
{
	const struct profile_image *image = &profile->images.items[row->image];
	struct image_id_text id = image_id_hex(&image->id);
	const char *choice = NULL;

	vector_for_each(other, &matches->rows) {
		if (*other == row || profile->functions.items[(*other)->function].label !=
					     profile->functions.items[row->function].label)
			continue;
		if (profile->images.items[(*other)->image].name == image->name && *id.text)
			choice = id.text;
		choice = choice ?: image->name;
	}
	if (choice) {
		buffer_printf(to, " -d ");
		text_put_shell_word(to, choice);
	}
}

static void list_candidates(struct reading *reading, const struct function_matches *matches,
			    uint64_t whole)
{
	const struct profile *profile = &reading->profile;
	struct buffer *advice = &reading->advice;

	for (size_t i = 0; i < MIN(matches->rows.count, MAX_CANDIDATES); i++) {
		const struct flat_row *row = matches->rows.items[i];

		buffer_printf(advice, "%*s  ", PERCENT_WIDTH + 2,
			      as_percent(row->self.weight, whole).text);
		text_put_shell_word(advice, profile->functions.items[row->function].label);
		put_image_option(advice, profile, matches, row);
		buffer_printf(advice, "  (in ");
		text_put_printable(advice, profile->images.items[row->image].path);
		buffer_printf(advice, ")\n");
	}
	if (matches->rows.count > MAX_CANDIDATES)
		buffer_printf(advice, "  and %zu more\n", matches->rows.count - MAX_CANDIDATES);
}

static struct error *refuse_symbol(struct request *request, struct reading *reading,
				   struct function_matches *matches)
{
	const struct hot_code *code = &request->view.annotator.code;
	const char *typed = reading->operand, *path = reading->profile.path;

	if (matches->quality == MATCH_NONE)
		vector_for_each(row, &code->functions.rows)
			if (row->function && row->self.samples &&
			    matches->rows.count < MAX_CANDIDATES)
				TRY_ALLOC(vector_push(&matches->rows, row));
	list_candidates(reading, matches, code->total.weight);
	if (matches->quality > MATCH_INLINED)
		return error_new("'%s' is ambiguous; name one of these:", typed);
	if (matches->quality == MATCH_INLINED)
		return error_new("'%s' is inlined; name one of the functions that hold it:", typed);
	if (!matches->rows.count)
		return error_new("%s has no samples in '%s', or in any other function", path,
				 typed);
	return error_new("%s has no samples in a function '%s'; %s:", path, typed,
			 matches->quality ? "these are similar" : "these are the hottest");
}

/* Whether a compiler split `part` off `whole`, as code that it expects to run seldom. */
static bool is_cold_part(const struct profile *profile, const struct flat_row *part,
			 const struct flat_row *whole)
{
	const char *symbol = profile->functions.items[whole->function].symbol;
	const char *own = part->function ? profile->functions.items[part->function].symbol : NULL;

	return symbol && own && part->image == whole->image && text_starts_with(own, symbol) &&
	       text_starts_with(own + strlen(symbol), ".cold");
}

/* A function and its cold parts are no choice. Leaves other matches as they are. */
static void drop_cold_parts(const struct profile *profile, struct function_matches *matches)
{
	if (matches->quality < MATCH_INLINED)
		return;

	const struct flat_row *whole = matches->rows.items[0];

	vector_for_each(row, &matches->rows)
		if (is_cold_part(profile, whole, *row))
			whole = *row;
	vector_for_each(row, &matches->rows)
		if (*row != whole && !is_cold_part(profile, *row, whole))
			return;
	matches->rows.items[0] = whole;
	matches->rows.count = 1;
}

static struct error *warn_of_cold_parts(struct profile *profile, const struct hot_code *code,
					const struct flat_row *whole)
{
	vector_for_each(row, &code->functions.rows)
		if (row->self.samples && is_cold_part(profile, row, whole))
			TRY(profile_warn(
				profile,
				"another %s of the profile is in this function's cold part; name %s to see it",
				as_percent(row->self.weight, code->total.weight).text,
				profile->functions.items[row->function].symbol));
	return NULL;
}

static struct error *annotate_symbol(struct request *request, struct reading *reading)
{
	struct annotate_view *view = &request->view;
	const struct flat_view *functions = &view->annotator.code.functions;
	struct profile *profile = &reading->profile;
	SCOPED(function_matches_free) struct function_matches matches = { 0 };

	TRY(profile_match_functions(profile, functions, request->images, reading->operand,
				    &matches));
	/* Only a name that is no symbol is worth reading every image's debug information. */
	if (matches.quality <= MATCH_INLINED) {
		TRY(profile_find_sources(profile, &reading->search, SOURCE_ALL_FRAMES));
		TRY(profile_match_functions(profile, functions, request->images, reading->operand,
					    &matches));
	}
	drop_cold_parts(profile, &matches);
	if (matches.quality < MATCH_INLINED || matches.rows.count > 1)
		return refuse_symbol(request, reading, &matches);
	TRY(annotate(view, matches.rows.items[0]));

	const struct annotation *annotation = view->annotations.items;

	if (annotation->code_problem && annotation->lines_problem)
		return error_new("cannot show %s: %s", annotation->function->label,
				 annotation->code_problem);
	TRY(warn_of_cold_parts(profile, &view->annotator.code, matches.rows.items[0]));
	if (matches.quality == MATCH_INLINED)
		return profile_warn(profile, "%s is inlined, so this shows %s, which holds it",
				    reading->operand, annotation->function->label);
	return NULL;
}

static struct error *check(UNUSED void *context, struct reading *reading)
{
	reading->load.with_loops = true;
	return NULL;
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct request *request = context;
	struct annotate_view *view = &request->view;
	struct profile *profile = &reading->profile;

	TRY(source_options_finish(&view->sources, profile, &reading->search));
	TRY(profile_check_image_list(profile, request->images));
	TRY(reading_choose_one_event(reading));
	view->selection = reading->selection;
	view->is_listing = reading->operand;
	view->annotator.profile = profile;
	view->annotator.search = &reading->search;
	TRY(profile_find_sources(profile, &reading->search, SOURCE_MISSING_NAMES));
	TRY(hot_code_find(profile, &view->selection, &view->annotator.code));
	TRY(view->is_listing ? annotate_symbol(request, reading)
			     : annotate_hottest(request, reading));
	return profile_warn_of_damaged_lines(profile);
}

static struct error *print(void *context, struct reading *reading)
{
	struct request *request = context;

	return (reading->json ? annotate_print_json : annotate_print)(&reading->output,
								      &request->view);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "symbol", required_argument, NULL, 's' },
		{ "dsos", required_argument, NULL, 'd' },
		{ "disassembler-style", required_argument, NULL, 'M' },
		{ "all", no_argument, NULL, OPTION_ALL },
		{ "top", required_argument, NULL, OPTION_TOP },
		SOURCE_OPTIONS,
		{ 0 },
	};
	static const struct reading_command command = {
		.name = "hprof-annotate",
		.usage = "[OPTION]... [FILE [SYMBOL]]",
		.help = "Shows the hottest functions with their hottest lines and loops, or the loops, source\n"
			"and instructions of SYMBOL, which may be mangled, demangled or short.\n\n"
			"      --top N          this many functions; by default up to 10\n"
			"      --all            every line with samples, and a long function's cold code\n"
			"  -d, --dsos IMAGES    only functions of these images, with commas between\n"
			"  -M att|intel         the syntax of x86 code\n" SOURCE_OPTIONS_HELP,
		.shared = READS_IMAGES | PRINTS_VIEW,
		.short_options = "s:d:M:",
		.options = options,
		.takes_operand = true,
		.check = check,
		.option = take_option,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(request_free) struct request request = { 0 };

	return reading_run(&command, &request, argc, argv);
}
