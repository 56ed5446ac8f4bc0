// SPDX-License-Identifier: GPL-2.0-only
/* Runs and their events. */
#include "profile/runs.h"

#include "profile/sums.h"

static bool keep_text(struct profile *profile, const char **text)
{
	*text = strings_intern(&profile->strings, *text ?: "");
	return *text;
}

static struct error *keep_lists(struct profile *profile, const struct recording_run *from,
				struct recording_run *to)
{
	const char **command = calloc(from->command_count + 1, sizeof(*command));
	struct recording_tag *tags = calloc(from->tag_count + 1, sizeof(*tags));

	to->command = command;
	to->tags = tags;
	TRY_ALLOC(command && tags);
	for (size_t i = 0; i < from->command_count; i++) {
		command[i] = from->command[i];
		TRY_ALLOC(keep_text(profile, &command[i]));
	}
	for (size_t i = 0; i < from->tag_count; i++) {
		tags[i] = from->tags[i];
		TRY_ALLOC(keep_text(profile, &tags[i].key) && keep_text(profile, &tags[i].value));
	}
	return NULL;
}

static struct error *add_event(struct profile *profile, const char *name,
			       const struct recording_event *recorded, uint32_t *number)
{
	struct profile_event fresh = {
		.name = name,
		.unit = recorded->unit,
		.frequency_hz = recorded->frequency_hz,
		.period = recorded->period,
		.off_cpu = recorded->off_cpu,
		.is_time = !strcmp(recorded->unit, "ns"),
		.exact = recorded->exact,
		.precise = recorded->precise,
		.decimals = recorded->decimals,
	};

	TRY_ALLOC(keep_text(profile, &fresh.name) && keep_text(profile, &fresh.unit));
	TRY_ALLOC(*number = intern(&profile->events, &fresh, name));
	if (*number > UINT16_MAX)
		return error_new("%s brings the events to more than the limit of %d",
				 profile->runs.items[profile->runs.count - 1].path, UINT16_MAX);

	struct profile_event *event = &profile->events.items[*number];

	if (event->unit != fresh.unit || event->decimals != fresh.decimals)
		return error_new(
			"%s has %s in another unit than the files before it; read them apart",
			profile->runs.items[profile->runs.count - 1].path, event->name);
	event->summed |= recorded->summed;
	event->exact &= recorded->exact;
	event->data_addresses |= recorded->data_addresses;
	event->precise = MIN(event->precise, recorded->precise);
	return NULL;
}

/* Two events of one name in a file are two measurements, whose sum would count double. */
const char *run_put_event_name(struct buffer *to, const struct recording_run *run, size_t event)
{
	unsigned int earlier = 0;

	for (size_t i = 0; i < event; i++)
		earlier += !strcmp(run->events[i].name, run->events[event].name);
	buffer_printf(to, "%s", run->events[event].name);
	if (earlier)
		buffer_printf(to, "#%u", earlier + 1);
	return buffer_text(to);
}

/* A sum comes before its parts, so that it is the default. */
static struct error *add_run_event(struct profile *profile, uint32_t run,
				   const struct recording_run *recorded, size_t index,
				   uint32_t *number)
{
	const struct recording_event *event = &recorded->events[index];
	SCOPED(buffer_free) struct buffer name = { 0 };
	uint32_t sum = 0;

	if (is_part_of_sum(recorded, event))
		TRY(add_event(profile, event->part_of, event, &sum));
	TRY(add_event(profile, run_put_event_name(&name, recorded, index), event, number));

	struct profile_run_event *run_event = profile_run_event(profile, run, *number);

	TRY_ALLOC(run_event && !name.failed);
	if (!*event->part_of || sum == *number)
		return NULL;
	run_event->part_of = event->part_of;
	run_event->factor = event->factor;
	run_event->sum = sum;
	TRY_ALLOC(keep_text(profile, &run_event->part_of));
	if (sum) {
		profile->events.items[*number].sum = sum;
		profile->events.items[sum].is_sum = true;
	}
	return NULL;
}

/* A directory is read in the order of its names, in which a rotation's files follow each other. */
static bool continues(const struct recording_run *run, const struct recording_run *before)
{
	return before->part && run->part == before->part + 1 && run->host == before->host &&
	       run->start_ns >= before->start_ns;
}

struct error *profile_add_run(struct profile *profile, const char *path,
			      const struct recording_run *recorded,
			      uint32_t events[RECORDING_MAX_EVENTS])
{
	size_t index = profile->runs.count;

	TRY_ALLOC(vector_push(&profile->runs,
			      (struct profile_run){ .path = path, .about = *recorded }));

	struct profile_run *run = &profile->runs.items[index];
	struct recording_run *about = &run->about;
	const char **texts[] = { &run->path,	       &about->host,	 &about->cpu_model,
				 &about->kernel,       &about->recorder, &about->source,
				 &about->architecture, &about->backend,	 &about->cpus,
				 &about->cgroup };

	about->events = NULL;
	about->event_count = 0;
	TRY(keep_lists(profile, recorded, about));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		TRY_ALLOC(keep_text(profile, texts[i]));
	run->name = run->path;
	for (size_t i = 0; i < about->tag_count; i++)
		if (!strcmp(about->tags[i].key, ORIGIN_TAG))
			run->name = about->tags[i].value;
	run->first_part = index && continues(about, &run[-1].about) ? run[-1].first_part : index;
	for (size_t i = 0; i < recorded->event_count; i++)
		TRY(add_run_event(profile, run->first_part, recorded, i, &events[i]));
	return NULL;
}
