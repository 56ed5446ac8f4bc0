// SPDX-License-Identifier: GPL-2.0-only
/* hprof warehouse pin, and remove. Each finds all of its runs before it changes one. */
#include <inttypes.h>

#include "cmd/warehouse.h"

#define OPTION_UNDO (2 * FIRST_LONG_OPTION)

struct change {
	enum {
		PIN,
		UNPIN,
		REMOVE
	} kind;
	VECTOR(int64_t) ids;
	struct map chosen;
};

static void change_free(struct change *change)
{
	vector_free(&change->ids);
	map_free(&change->chosen);
}

static struct error *take_undo(void *context, UNUSED struct warehouse_call *call, UNUSED int option,
			       UNUSED const char *value)
{
	((struct change *)context)->kind = UNPIN;
	return NULL;
}

static struct error *find_all(void *context, struct warehouse_call *call)
{
	SCOPED(run_list_free) struct run_list runs = { 0 };
	struct change *change = context;

	call->output_options.no_pager = true;
	for (size_t i = 0; i < call->operand_count; i++) {
		TRY(warehouse_call_find(call, call->operands[i], &runs));
		vector_for_each(run, &runs.items) {
			/* Digits may also begin a commit. */
			if (change->kind == REMOVE &&
			    run->id != strtoll(call->operands[i], NULL, 10))
				return error_new("there is no run %s", call->operands[i]);
			if (change->kind == REMOVE && run->is_pinned)
				return error_new("run %" PRId64 " is pinned; first use pin --undo",
						 run->id);
			TRY_ALLOC(map_get(&change->chosen, run->id, 0) ||
				  (map_put(&change->chosen, run->id, 0, true) &&
				   vector_push(&change->ids, run->id)));
		}
	}
	return NULL;
}

static struct error *change_all(void *context, struct warehouse_call *call)
{
	static const char *const keys[] = { "pinned", "unpinned", "removed" };
	static const char *const verbs[] = { "Pinned", "Unpinned", "Removed" };
	const struct change *change = context;

	vector_for_each(id, &change->ids) {
		TRY(change->kind == REMOVE
			    ? warehouse_remove(&call->warehouse, *id)
			    : warehouse_pin(&call->warehouse, *id, change->kind == PIN));
		if (!call->json)
			output_paragraph(&call->output, STYLE_PLAIN, 0, "%s run %" PRId64,
					 verbs[change->kind], *id);
	}
	if (!call->json)
		return NULL;

	json_t *ids = json_array();

	vector_for_each(id, &change->ids)
		ids = json_with_item(ids, json_integer(*id));
	return warehouse_print_json(call, JSON_MEMBERS({ keys[change->kind], ids }));
}

int warehouse_command_pin(int argc, char **argv)
{
	static const struct option options[] = { { "undo", no_argument, NULL, OPTION_UNDO },
						 { 0 } };
	static const struct warehouse_command command = {
		.name = "hprof warehouse pin",
		.usage = "[OPTION]... RUN...",
		.help = "Keeps runs' raw files from expiring, as for a release. RUN is a run's number, 'latest',\n"
			"or a commit, which stands for all of its runs.\n",
		.options = options,
		.options_help = "      --undo              let them expire again\n",
		.shared = CHOOSES_SERIES,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
		.option = take_undo,
		.prepare = find_all,
		.print = change_all,
	};
	SCOPED(change_free) struct change change = { .kind = PIN };

	return warehouse_command_run(&command, &change, argc, argv);
}

static struct error *check_numbers(UNUSED void *context, struct warehouse_call *call)
{
	for (size_t i = 0; i < call->operand_count; i++) {
		const char *word = call->operands[i];

		if (word[strspn(word, "0123456789")])
			return error_new("runs are removed only by their numbers, and '%s' is none",
					 word);
	}
	return NULL;
}

int warehouse_command_remove(int argc, char **argv)
{
	static const struct warehouse_command command = {
		.name = "hprof warehouse remove",
		.usage = "[OPTION]... NUMBER...",
		.help = "Takes runs out for good, with their summaries. The next prune removes their raw files.\n",
		.min_operands = 1,
		.max_operands = SIZE_MAX,
		.check = check_numbers,
		.prepare = find_all,
		.print = change_all,
	};
	SCOPED(change_free) struct change change = { .kind = REMOVE };

	return warehouse_command_run(&command, &change, argc, argv);
}
