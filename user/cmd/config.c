// SPDX-License-Identifier: GPL-2.0-only
/* hprof config: the settings that hprof record would use, and where each comes from. */
#include "base/message.h"
#include "cmd/commands.h"
#include "cmd/record_options.h"
#include "report/json.h"
#include "report/table.h"

static const char *const origins[] = {
	[SETTING_DEFAULT] = "default",
	[SETTING_VARIABLE] = "environment",
	[SETTING_FLAG] = "flag",
};

static void print_help(void)
{
	printf("Usage: hprof config [--json] [OPTION OF hprof record]...\n"
	       "Lists the HPROF_ variables, the values that hprof record would use, and where each comes\n"
	       "from. A flag wins over its variable. An experiment's own are in its hprof.cfg.\n");
}

static const char *value_of(struct setting *setting)
{
	return setting->origin ? buffer_text(&setting->value) : setting->usual;
}

static struct error *print_table(struct output *output, const struct settings *settings)
{
	SCOPED(table_free) struct table table = { 0 };

	table_add_column(&table, "Variable", ALIGN_LEFT);
	table_add_column(&table, "Flag", ALIGN_LEFT);
	table_add_column(&table, "From", ALIGN_LEFT);
	table_add_column(&table, "Value", ALIGN_LEFT);
	vector_for_each(setting, &settings->all) {
		const enum style style = setting->origin ? STYLE_PLAIN : STYLE_FAINT;
		const struct option *option = setting->option;

		table_add(&table, style, "%s", setting->variable);
		table_add(&table, style, "%s%s", option ? "--" : "", option ? option->name : "");
		table_add(&table, style, "%s", origins[setting->origin]);
		table_add(&table, style, "%s", value_of(setting));
	}
	return table_print(&table, output, 0);
}

static struct error *print_json(struct output *output, const struct settings *settings)
{
	struct json_stream json = { .output = output };

	json_begin_object(&json, NULL);
	vector_for_each(setting, &settings->all) {
		const struct option *option = setting->option;

		json_put(&json, setting->variable,
			 JSON_MEMBERS({ "flag", json_text(option ? option->name : NULL) },
				      { "from", json_text(origins[setting->origin]) },
				      { "value", json_text(value_of(setting)) }));
	}
	json_end(&json);
	return NULL;
}

/* Takes it out of the arguments. */
static bool take_json_flag(int *argc, char **argv)
{
	for (int i = 1; i < *argc && strcmp(argv[i], "--") != 0; i++) {
		if (strcmp(argv[i], "--json") != 0)
			continue;
		memmove(argv + i, argv + i + 1, ((*argc)-- - i) * sizeof(*argv));
		return true;
	}
	return false;
}

int command_config(int argc, char **argv)
{
	SCOPED(record_options_free) struct record_options options = { .reads_variables = true };
	const bool json = take_json_flag(&argc, argv);
	int status = record_options_parse(argc, argv, "hprof config", print_help, &options);
	struct output output;

	if (status != RECORD_GO_ON)
		return status;
	if (options.session.labels.command)
		return message_usage(
			"'%s' is one argument too many; an experiment's settings are in its hprof.cfg, and hprof record --dry-run takes a command",
			*options.session.labels.command);

	struct error *error = output_open(&output, &(struct output_options){ .no_pager = true });

	return message_outcome(
		error
			?: output_close(&output, (json ? print_json
						       : print_table)(&output, &options.settings)));
}
