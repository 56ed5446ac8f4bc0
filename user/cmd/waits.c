// SPDX-License-Identifier: GPL-2.0-only
/* hprof waits */
#include <errno.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "report/waits_view.h"
#include "source/peers.h"

enum {
	OPTION_ALL = FIRST_LONG_OPTION,
	OPTION_TIME_CORRECT,
	OPTION_REFERENCE,
	OPTION_TABLE,
};

struct request {
	bool shows_all, corrects_time, has_table;
	enum waits_table table;
	const char *reference;
	struct post post;
	bool is_silent;	 /* another process speaks for all */
	bool has_failed; /* and has said why */
	struct waits waits;
};

static void request_free(struct request *request)
{
	waits_free(&request->waits);
}

static struct error *parse_table(const char *text, enum waits_table *table)
{
	static const char *const names[WAITS_TABLES] = { "waits", "causes", "critical", "ranks" };

	for (*table = 0; *table < WAITS_TABLES; ++*table)
		if (!strcmp(text, names[*table]))
			return NULL;
	return error_new("--table takes waits, causes, critical or ranks, not '%s'", text);
}

static struct error *take_option(void *context, UNUSED struct reading *reading, int option,
				 const char *value)
{
	struct request *request = context;

	request->shows_all |= option == OPTION_ALL;
	request->corrects_time |= option == OPTION_TIME_CORRECT;
	request->has_table |= option == OPTION_TABLE;
	if (option == OPTION_REFERENCE)
		request->reference = value;
	return option == OPTION_TABLE ? parse_table(value, &request->table) : NULL;
}

static struct error *check(void *context, struct reading *reading)
{
	if (((struct request *)context)->has_table && !reading->csv)
		return error_new("--table chooses what --csv prints, so give both");
	return NULL;
}

static struct error *analyse(struct request *request, struct reading *reading)
{
	SCOPED(waits_free) struct waits reference = { 0 };
	struct waits_options options = {
		{ reading->paths, MAX(reading->path_count, 1), &reading->formats,
		  &reading->search },
		request->corrects_time,
	};

	TRY(waits_analyse(&request->waits, &options, &request->post));
	if (!request->reference)
		return NULL;
	options.input.paths = &request->reference;
	options.input.path_count = 1;
	TRY(waits_analyse(&reference, &options, &request->post));
	efficiency_compare(&request->waits.efficiency, &reference.efficiency);
	interned_for_each(warning, &reference.trace.profile.warnings)
		TRY(profile_warn(&request->waits.trace.profile, "in the reference, %s",
				 warning->text));
	return NULL;
}

static struct error *analyse_with_peers(struct request *request, struct reading *reading)
{
	struct peers *peers;

	TRY(peers_join(reading->path, &peers));
	request->post = (struct post){ peers_index(peers), peers_count(peers), peers_exchange,
				       .context = peers };
	return peers_leave(peers, analyse(request, reading));
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct request *request = context;
	SCOPED(drop_error) struct error *error = analyse_with_peers(request, reading);

	if (error && error->code != ECANCELED)
		return take(error);
	request->has_failed = error;
	request->is_silent = error || request->post.index;
	reading->output_options.no_pager |= request->post.count > 1;
	if (request->is_silent) {
		reading->output_options = (struct output_options){ .no_pager = true };
		return NULL;
	}
	if (reading->csv && !request->waits.trace.traced_count &&
	    request->table != WAITS_TABLE_RANKS)
		return error_new("%s has sums but no timed events; record it with --trace, or give "
				 "--table ranks",
				 reading->path);
	return reading_keep_warnings(reading, &request->waits.trace.profile);
}

static struct error *print(void *context, struct reading *reading)
{
	const struct request *request = context;

	if (request->is_silent)
		return NULL;
	if (reading->json)
		waits_view_put_json(&reading->output, &request->waits);
	else if (reading->csv)
		waits_view_put_csv(&reading->output, &request->waits, request->table);
	else
		return waits_view_print(&reading->output, &request->waits, request->shows_all);
	return NULL;
}

int command_waits(int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, OPTION_ALL },
		{ "time-correct", no_argument, NULL, OPTION_TIME_CORRECT },
		{ "reference", required_argument, NULL, OPTION_REFERENCE },
		{ "table", required_argument, NULL, OPTION_TABLE },
		{ 0 },
	};
	static const struct reading_command command = {
		.name = "hprof waits",
		.usage = "[OPTION]... [FILE]...",
		.help = "Shows where the ranks of an MPI job waited, for whom, and what that rank was doing.\n"
			"Record the job with mpirun hprof record --trace -g -- PROGRAM.\n"
			"Under mpirun or srun, its processes share the ranks' files among them.\n\n"
			"      --all            every call path and rank, and not only the worst\n"
			"      --time-correct   align the ranks' clocks by their messages\n"
			"      --reference FILE the same problem on fewer ranks, for its scaling\n"
			"      --table NAME     for --csv: waits, causes, critical or ranks\n",
		.shared = READS_IMAGES | PRINTS_VIEW | PRINTS_CSV,
		.options = options,
		.takes_paths = true,
		.takes_no_filters = true,
		.loads_itself = true,
		.option = take_option,
		.check = check,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(request_free) struct request request = { 0 };

	return reading_run(&command, &request, argc, argv) ?: request.has_failed;
}
