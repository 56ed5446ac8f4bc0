// SPDX-License-Identifier: GPL-2.0-only
/* hprof report --mpi */
#include "cmd/report_mpi.h"

#include <strings.h>

#include "base/text.h"
#include "cmd/reading.h"
#include "report/mpi_view.h"

struct request {
	enum mpi_table table;
	struct mpi_summary summary;
};

static void request_free(struct request *request)
{
	mpi_summary_free(&request->summary);
}

bool report_asks_for_mpi(int argc, char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--"); i++)
		if (!strcmp(argv[i], "--mpi") || text_starts_with(argv[i], "--mpi="))
			return true;
	return false;
}

static bool parse_table(const char *name, enum mpi_table *table)
{
	static const char *const names[] = {
		[MPI_CALL_TABLE] = "calls", [MPI_RANK_TABLE] = "ranks", [MPI_MATRIX] = "matrix"
	};

	for (*table = MPI_CALL_TABLE; *table < ARRAY_SIZE(names); ++*table)
		if (!strcasecmp(name, names[*table]))
			return true;
	*table = MPI_OVERVIEW;
	return false;
}

/* The table may be the next word. A file of that name is still a file. */
static struct error *take_option(void *context, struct reading *reading, UNUSED int option,
				 const char *value)
{
	struct request *request = context;

	if (value && !parse_table(value, &request->table))
		return error_new("--mpi takes calls, ranks or matrix, not '%s'", value);
	if (!value && reading->next_word && access(reading->next_word, F_OK) &&
	    parse_table(reading->next_word, &request->table))
		optind++;
	return NULL;
}

static struct error *check(UNUSED void *context, struct reading *reading)
{
	reading->path_count = reading->path_count ?: 1;
	return NULL;
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct mpi_summary *summary = &((struct request *)context)->summary;
	SCOPED(drop_error)
	struct error *error =
		mpi_summary_read(summary, reading->paths, reading->path_count, &reading->formats);

	vector_for_each(warning, &summary->warnings)
		TRY(profile_warn(&reading->profile, "%s", *warning));

	/* A note may say why there are no calls. */
	if (error && summary->notes.count)
		TRY(profile_warn(&reading->profile, "%s", *summary->notes.items));
	return take(error);
}

static struct error *print(void *context, struct reading *reading)
{
	const struct request *request = context;
	SCOPED(buffer_free) struct buffer title = { 0 };

	buffer_printf(&title, "%s%s", reading->path, reading->path_count > 1 ? " and others" : "");
	if (reading->csv)
		mpi_view_print_csv(&reading->output, &request->summary, request->table);
	else if (reading->json)
		mpi_view_print_json(&reading->output, &request->summary, reading->path,
				    request->table);
	else
		return mpi_view_print(&reading->output, &request->summary, buffer_text(&title),
				      request->table);
	return NULL;
}

int report_mpi(int argc, char **argv)
{
	static const struct option options[] = {
		{ "mpi", optional_argument, NULL, FIRST_LONG_OPTION },
		{ 0 },
	};
	static const struct reading_command command = {
		.name = "hprof report --mpi",
		.usage = "[OPTION]... [FILE]...",
		.help = "Shows a job's MPI calls, each rank's time in them, and who sent how much to whom.\n\n"
			"      --mpi=TABLE      only calls, ranks or matrix, with all of its rows\n",
		.shared = PRINTS_VIEW | PRINTS_CSV,
		.options = options,
		.takes_paths = true,
		.loads_itself = true,
		.takes_no_filters = true,
		.option = take_option,
		.check = check,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(request_free) struct request request = { 0 };

	return reading_run(&command, &request, argc, argv);
}
