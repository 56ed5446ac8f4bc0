// SPDX-License-Identifier: GPL-2.0-only
/* hprof warehouse prune */

#include "base/message.h"
#include "base/text.h"
#include "cmd/option_values.h"
#include "cmd/warehouse.h"
#include "report/figures.h"
#include "warehouse/prune.h"

#define MAX_AGE_S (DAY_S * 365 * 1000)

enum {
	OPTION_MAX_AGE = 2 * FIRST_LONG_OPTION,
	OPTION_MAX_RUNS,
	OPTION_MAX_SIZE,
	OPTION_SAVE,
	OPTION_DRY_RUN,
};

static const struct {
	const char *name, *noun;
	int64_t seconds;
} units[] = { { "y", "year", 365 * DAY_S },
	      { "w", "week", 7 * DAY_S },
	      { "d", "day", DAY_S },
	      { "h", "hour", DAY_S / 24 },
	      { "s", "second", 1 } };

struct request {
	struct prune_policy policy;
	bool has_policy, saves, is_dry_run;
	struct prune_result result;
};

static void request_free(struct request *request)
{
	prune_result_free(&request->result);
}

/* There is no default unit and no m, since a guess at what was meant would cost files. */
static struct error *parse_age(const char *text, uint64_t *seconds)
{
	char *unit;
	const int64_t count = strtoll(text, &unit, 10);

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (unit > text && count >= 0 && count <= MAX_AGE_S / units[i].seconds &&
		    (!strcmp(unit, units[i].name) || (!count && !*unit))) {
			*seconds = count * units[i].seconds;
			return NULL;
		}
	return error_new("--max-age takes a time such as 12h, 90d, 8w or 2y, not '%s'", text);
}

static struct error *take_limit(struct prune_policy *policy, int option, const char *value)
{
	uint64_t *limit = option == OPTION_MAX_AGE    ? &policy->max_age_s
			  : option == OPTION_MAX_RUNS ? &policy->max_runs
						      : &policy->max_bytes;

	*limit = NO_LIMIT;
	if (!strcmp(value, "none"))
		return NULL;
	if (option == OPTION_MAX_AGE)
		return parse_age(value, limit);
	if (option == OPTION_MAX_SIZE)
		return option_size("--max-size", value, limit);
	if (text_to_count(value, limit))
		return NULL;
	return error_new("--max-runs takes a number of runs, not '%s'", value);
}

static struct error *take_option(void *context, UNUSED struct warehouse_call *call, int option,
				 const char *value)
{
	struct request *request = context;

	request->saves |= option == OPTION_SAVE;
	request->is_dry_run |= option == OPTION_DRY_RUN;
	if (option > OPTION_MAX_SIZE)
		return NULL;
	request->has_policy = true;
	return take_limit(&request->policy, option, value);
}

static struct error *check(void *context, struct warehouse_call *call)
{
	const struct request *request = context;

	call->output_options.no_pager = true;
	if (request->saves && !request->has_policy)
		return error_new("--save needs --max-age, --max-runs or --max-size");
	if (request->saves && request->is_dry_run)
		return error_new("--dry-run changes nothing, so it cannot --save");
	return NULL;
}

static struct error *prune(void *context, struct warehouse_call *call)
{
	struct request *request = context;

	if (!request->has_policy)
		TRY(warehouse_read_policy(&call->warehouse, &request->policy));
	if (request->saves)
		TRY(warehouse_save_policy(&call->warehouse, &request->policy));
	TRY(warehouse_prune(&call->warehouse, &request->policy, request->is_dry_run,
			    &request->result));
	if (request->result.missing_files)
		message("warning: %s that runs refer to cannot be found in %s; add those runs again",
			as_count_of(request->result.missing_files, "raw file").text,
			call->warehouse.raw_directory);
	return NULL;
}

static json_t *json_of_limit(uint64_t limit)
{
	return limit == NO_LIMIT ? json_null() : json_figure(limit);
}

static json_t *json_of_outcome(const struct request *request)
{
	const struct prune_policy *policy = &request->policy;
	const struct prune_result *result = &request->result;
	json_t *expired = json_array();

	vector_for_each(id, &result->expired)
		expired = json_with_item(expired, json_integer(*id));
	return JSON_MEMBERS(
		{ "policy", JSON_MEMBERS({ "max_age_s", json_of_limit(policy->max_age_s) },
					 { "max_runs", json_of_limit(policy->max_runs) },
					 { "max_bytes", json_of_limit(policy->max_bytes) }) },
		{ "is_dry_run", json_boolean(request->is_dry_run) }, { "expired", expired },
		{ "removed_files", json_figure(result->removed_files) },
		{ "removed_bytes", json_figure(result->removed_bytes) },
		{ "kept_files", json_figure(result->kept_files) },
		{ "kept_bytes", json_figure(result->kept_bytes) },
		{ "missing_files", json_figure(result->missing_files) },
		{ "pinned_runs", json_figure(result->pinned_runs) });
}

static const char *put_policy(struct buffer *to, const struct prune_policy *policy)
{
	size_t unit = 0;

	while (policy->max_age_s % units[unit].seconds)
		unit++;
	if (policy->max_age_s != NO_LIMIT)
		buffer_printf(to, "%s %s", policy->max_age_s ? "after" : "at",
			      policy->max_age_s
				      ? as_count_of(policy->max_age_s / units[unit].seconds,
						    units[unit].noun)
						.text
				      : "once");
	if (policy->max_runs != NO_LIMIT)
		buffer_printf(to, "%sbeyond a workload's last %s", to->size ? ", or " : "",
			      as_count_of(policy->max_runs, "run").text);
	if (policy->max_bytes != NO_LIMIT)
		buffer_printf(to, "%sbeyond %s in all", to->size ? ", or " : "",
			      as_size(policy->max_bytes).text);
	return to->size ? buffer_text(to) : "at no time";
}

static struct error *print(void *context, struct warehouse_call *call)
{
	const struct request *request = context;
	const struct prune_result *result = &request->result;
	SCOPED(buffer_free) struct buffer policy = { 0 };

	if (call->json)
		return warehouse_print_json(call, json_of_outcome(request));
	output_paragraph(&call->output, STYLE_PLAIN, 0, "%s files expire %s.",
			 request->saves ? "From now on, raw" : "Raw",
			 put_policy(&policy, &request->policy));
	output_paragraph(&call->output, STYLE_PLAIN, 0, "%s %s to the summary, and %s %s (%s).",
			 request->is_dry_run ? "This would reduce" : "Reduced",
			 as_count_of(result->expired.count, "run").text,
			 request->is_dry_run ? "remove" : "removed",
			 as_count_of(result->removed_files, "file").text,
			 as_size(result->removed_bytes).text);
	output_paragraph(&call->output, STYLE_PLAIN, 0, "That leaves %s (%s), with %s.",
			 as_count_of(result->kept_files, "file").text,
			 as_size(result->kept_bytes).text,
			 as_count_of(result->pinned_runs, "pinned run").text);
	return NULL;
}

int warehouse_command_prune(int argc, char **argv)
{
	static const struct option options[] = {
		{ "max-age", required_argument, NULL, OPTION_MAX_AGE },
		{ "max-runs", required_argument, NULL, OPTION_MAX_RUNS },
		{ "max-size", required_argument, NULL, OPTION_MAX_SIZE },
		{ "save", no_argument, NULL, OPTION_SAVE },
		{ "dry-run", no_argument, NULL, OPTION_DRY_RUN },
		{ 0 },
	};
	static const struct warehouse_command command = {
		.name = "hprof warehouse prune",
		.usage = "[OPTION]...",
		.help = "Removes the raw files that are past any limit of the policy, unless they are pinned.\n"
			"Summaries stay. The policy is the limits that are given, or else the one that was saved,\n"
			"or else --max-age 90d. A limit may be 'none'.\n",
		.options = options,
		.options_help =
			"      --max-age TIME      since a file was added, such as 12h, 90d, 8w or 2y\n"
			"      --max-runs N        the last N of each workload on each kind of hardware\n"
			"      --max-size SIZE     of all together, such as 500G; the oldest go first\n"
			"      --save              make this the warehouse's policy\n"
			"      --dry-run           only say what would go\n",
		.option = take_option,
		.check = check,
		.prepare = prune,
		.print = print,
	};
	SCOPED(request_free)
	struct request request = { .policy = { NO_LIMIT, NO_LIMIT, NO_LIMIT } };

	return warehouse_command_run(&command, &request, argc, argv);
}
