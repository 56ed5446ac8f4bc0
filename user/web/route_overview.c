// SPDX-License-Identifier: GPL-2.0-only
/* What the opening page shows: what the profile is, how far to trust it, and its findings. */
#include "base/text.h"
#include "profile/ledger.h"
#include "report/findings_view.h"
#include "report/quality.h"
#include "trace/trace.h"
#include "web/viewer_routes.h"

#define MAX_COMMAND_WORDS 64

struct question {
	const struct route_request *request;
	const struct served_choice *choice;
};

/* A thread under all its names, a rank, a region or an image. */
struct part {
	uint64_t weight;
	uint32_t number;
};

static void free_text(void *text)
{
	buffer_free(text);
	free(text);
}

/* These answers are small and take a pass over the profile, so they are kept as they are. */
static struct error *answer_once(const struct route_request *request, const char *what,
				 struct error *(*print)(void *question, struct json_stream *json),
				 struct json_stream *json)
{
	SCOPED(buffer_free) struct buffer key = { 0 }, fresh = { 0 };
	struct question question = { .request = request };

	TRY(served_choose(request->served, request->query, &question.choice));
	TRY_ALLOC(route_key(&key, request, question.choice, what, NULL));

	struct buffer *text = served_find(request->served, buffer_text(&key));

	if (!text) {
		TRY(route_capture(print, &question, &fresh));
		TRY_ALLOC(text = malloc(sizeof(*text)));
		*text = fresh;
		fresh = (struct buffer){ 0 };
		TRY(served_keep(request->served, buffer_text(&key), text, free_text));
	}
	fwrite(text->bytes, 1, text->size, json->output->stream);
	return NULL;
}

static void put_run(struct json_stream *json, const struct profile *profile)
{
	SCOPED(buffer_free) struct buffer command = { 0 };
	const struct profile_run *run = profile->runs.items;
	const struct recording_run *about = &run->about;

	for (size_t i = 0; i < MIN(about->command_count, MAX_COMMAND_WORDS); i++) {
		buffer_printf(&command, "%s", i ? " " : "");
		text_put_shell_word(&command, about->command[i]);
	}
	buffer_printf(&command, "%s", about->command_count > MAX_COMMAND_WORDS ? " ..." : "");
	json_put(json, "command", json_text(buffer_text(&command)));
	json_put(json, "host", json_text(about->host));
	json_put(json, "cpu_model", json_text(about->cpu_model));
	json_put(json, "start_wall_ns", json_figure(about->start_wall_ns ?: HPROF_UNKNOWN));
	json_put(json, "duration_ns",
		 json_figure(profile_run_duration_ns(profile, 0) ?: HPROF_UNKNOWN));
	json_put(json, "runs", json_figure(profile_count_runs(profile)));
}

static void put_losses(struct json_stream *json, const struct served_choice *choice)
{
	struct hprof_ledger ledger = profile_ledger(choice->profile, choice->selection.event);
	bool has_ledger = quality_has_ledger(choice->profile, choice->selection.event);

	json_begin_array(json, "losses");
	for (int cause = 0; has_ledger && cause < LOSS_KINDS; cause++)
		if (ledger.lost[cause])
			json_put(json, NULL,
				 JSON_MEMBERS({ "samples", json_figure(ledger.lost[cause]) },
					      { "cause", json_text(loss_names[cause].cause) },
					      { "remedy", json_text(loss_names[cause].remedy) }));
	json_end(json);
}

static struct error *put_events(struct json_stream *json, const struct served_side *side)
{
	uint32_t first = side->selection.event;

	if (!first)
		TRY(profile_find_event(&side->profile, NULL, &first));
	json_put(json, "default_event", json_text(side->profile.events.items[first].name));
	json_begin_array(json, "events");
	interned_for_each(event, &side->profile.events)
		json_put(json, NULL,
			 JSON_MEMBERS({ "name", json_text(event->name) },
				      { "samples", json_figure(event->busy.samples) }));
	json_end(json);
	return NULL;
}

static int heaviest_first(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->number, b->number);
}

static json_t *thread_json(const struct profile *profile, uint32_t number)
{
	const struct profile_thread *thread = &profile->threads.items[number];

	return JSON_MEMBERS({ "tid", json_figure(thread->tid) },
			    { "name", json_text(thread->name) });
}

static json_t *rank_json(UNUSED const struct profile *profile, uint32_t rank_plus_one)
{
	return JSON_MEMBERS({ "rank", json_figure(rank_plus_one - 1) });
}

static json_t *region_json(const struct profile *profile, uint32_t number)
{
	return JSON_MEMBERS({ "name", json_text(profile->regions.items[number].label) });
}

static json_t *image_json(const struct profile *profile, uint32_t number)
{
	return json_with_image(json_object(), profile, number);
}

/* `parts` are by number, and 0 is none. */
static void put_menu(struct json_stream *json, const char *key, const struct profile *profile,
		     struct part *parts, size_t count,
		     json_t *(*describe)(const struct profile *profile, uint32_t number))
{
	for (size_t i = 0; i < count; i++)
		parts[i] = (struct part){ i ? parts[i].weight : 0, i };
	qsort(parts, count, sizeof(*parts), heaviest_first);
	json_begin_array(json, key);
	for (size_t i = 0; i < MIN(count, MAX_MENU_ITEMS) && parts[i].weight; i++)
		json_put(json, NULL,
			 json_with_member(describe(profile, parts[i].number), "weight",
					  json_figure(parts[i].weight)));
	json_end(json);
}

/* Of the whole profile, so that a choice does not take the other choices away. */
static struct error *put_menus(struct json_stream *json, const struct served_choice *choice)
{
	const struct profile *profile = &choice->side->profile;
	struct selection all = choice->side->selection;
	size_t rank_count = 1;

	interned_for_each(process, &profile->processes)
		rank_count = MAX(rank_count, (size_t)process->rank_plus_one + 1);

	SCOPED(drop_memory)
	struct part *threads = calloc(profile->threads.count + 1, sizeof(*threads));
	SCOPED(drop_memory)
	struct part *regions = calloc(profile->regions.count + 1, sizeof(*regions));
	SCOPED(drop_memory) struct part *ranks = calloc(rank_count, sizeof(*ranks));
	SCOPED(drop_memory)
	struct part *images = calloc(profile->images.count + 1, sizeof(*images));
	uint64_t weight = 0;

	TRY_ALLOC(threads && regions && ranks && images);
	TRY(profile_find_event(profile, choice->profile->events.items[choice->selection.event].name,
			       &all.event));
	all.with_idle = choice->selection.with_idle;
	interned_for_each(cost, &profile->costs) {
		uint32_t life = profile->threads.items[cost->thread].life;

		if (!selection_includes(&all, profile, cost))
			continue;
		threads[profile->lives.items[life].latest].weight += cost->amount.weight;
		ranks[profile_process_of(profile, cost->thread)->rank_plus_one].weight +=
			cost->amount.weight;
		regions[cost->region].weight += cost->amount.weight;
		if (cost->node)
			images[profile->frames.items[profile->nodes.items[cost->node].frame].image]
				.weight += cost->amount.weight;
		weight += cost->amount.weight;
	}
	for (size_t region = profile->regions.count; region-- > 1;)
		regions[profile->regions.items[region].parent].weight += regions[region].weight;
	json_put(json, "whole_weight", json_figure(weight));
	put_menu(json, "threads", profile, threads, profile->threads.count, thread_json);
	put_menu(json, "ranks", profile, ranks, rank_count, rank_json);
	put_menu(json, "regions", profile, regions, profile->regions.count, region_json);
	put_menu(json, "images", profile, images, profile->images.count, image_json);
	return NULL;
}

static struct error *print_summary(void *context, struct json_stream *json)
{
	const struct served_choice *choice = ((struct question *)context)->choice;
	const struct profile *whole = &choice->side->profile;

	json_begin_object(json, NULL);
	json_put(json, "name", json_text(choice->side->name));
	json_put(json, "choices",
		 json_text(((struct question *)context)->request->served->choices));
	if (whole->runs.count)
		put_run(json, whole);
	json_put(json, "has_stacks", json_boolean(profile_has_stacks(whole)));
	json_begin_object(json, "event");
	TRY(quality_put_event(json, choice->profile, &choice->selection));
	json_end(json);
	put_losses(json, choice);
	TRY(put_events(json, choice->side));
	TRY(put_menus(json, choice));
	quality_put_notes(json, whole);
	json_end(json);
	return NULL;
}

/* The request's selection, as the options of the commands that findings suggest. */
static const char *put_options(struct buffer *to, const struct route_request *request)
{
	static const char *const names[] = { "comms", "pid", "tid",  "run",   "rank",  "region",
					     "time",  "cpu", "dsos", "focus", "ignore" };

	buffer_printf(to, "%s", request->served->choices ?: "");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!query_text(request->query, names[i]))
			continue;
		buffer_printf(to, " --%s ", names[i]);
		text_put_shell_word(to, query_text(request->query, names[i]));
	}
	return buffer_text(to);
}

static struct error *print_findings(void *context, struct json_stream *json)
{
	const struct question *question = context;
	struct served_side *side = question->choice->side;
	struct profile *profile = question->choice->profile;
	SCOPED(finding_list_free) struct finding_list findings = { 0 };
	SCOPED(buffer_free) struct buffer options = { 0 };
	struct findings_view view = {
		.profile = profile,
		.selection = question->choice->selection,
		.findings = &findings,
		.sources = question->choice->sources,
		.paths = side->paths,
		.path_count = question->request->served->is_confined ? 0 : side->path_count,
		.options = put_options(&options, question->request),
		.source_options = question->request->served->source_choices ?: "",
	};

	if (!side->selection.event && !query_text(question->request->query, "event"))
		view.selection.event = 0;
	TRY(finding_list_make(profile, &side->search, &view.selection, &findings));
	if (!view.selection.threads && !selection_splits_threads(&view.selection, profile))
		TRY(finding_list_add_efficiency(
			profile,
			&(struct trace_input){ side->paths, side->path_count, side->load.formats,
					       &side->search },
			&findings));
	view.selection.event = findings.event;
	return findings_view_put(json->output, &view);
}

static struct error *answer_summary(const struct route_request *request, struct json_stream *json)
{
	return answer_once(request, "summary", print_summary, json);
}

static struct error *answer_findings(const struct route_request *request, struct json_stream *json)
{
	return answer_once(request, "findings", print_findings, json);
}

static struct error *embed_overview(struct route_page *page, const char *selection)
{
	TRY(route_embed(page, "summary", selection, NULL));
	return route_embed(page, "findings", selection, NULL);
}

static struct error *embed(struct route_page *page, struct served *served)
{
	return route_embed_selections(page, served, embed_overview);
}

const struct route overview_routes[] = {
	{ .path = "summary", .answer = answer_summary, .embed = embed },
	{ .path = "findings", .answer = answer_findings },
	{ 0 },
};
