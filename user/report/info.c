// SPDX-License-Identifier: GPL-2.0-only
/* The description of a recording, as text. */
#include "report/info.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/ledger.h"
#include "profile/scaling.h"
#include "report/figures.h"
#include "report/quality.h"
#include "report/task_view.h"
#include "report/views.h"

#define LABEL_WIDTH 11
#define INDENT 2
#define MAX_TITLE_COMMAND 60

static void print_label(struct output *output, const char *label)
{
	output_text(output, STYLE_HEADING, label);
	output_spaces(output, LABEL_WIDTH - strlen(label));
}

#define print_field(output, label, ...)                          \
	do {                                                     \
		print_label(output, label);                      \
		output_printf(output, STYLE_PLAIN, __VA_ARGS__); \
		output_end_line(output);                         \
	} while (0)

static const char *put_subject(struct buffer *to, const struct profile_run *run)
{
	const struct recording_run *about = &run->about;

	if (about->system_wide)
		buffer_printf(to, "%s%s%s", *about->cgroup ? "cgroup " : "the whole machine",
			      about->cgroup, about->command_count ? ", during " : "");
	else if (!about->command_count && !run_is_imported(run))
		buffer_printf(to, "running processes");
	for (size_t i = 0; i < about->command_count; i++) {
		if (i)
			buffer_put_u8(to, ' ');
		text_put_shell_word(to, about->command[i]);
	}
	return buffer_text(to);
}

static const char *put_duration(struct buffer *to, uint64_t duration_ns, uint64_t paused_ns)
{
	buffer_printf(to, "%s", as_duration(duration_ns - paused_ns).text);
	if (paused_ns)
		buffer_printf(to, " (and %s paused)", as_duration(paused_ns).text);
	return buffer_text(to);
}

/* Appends a part of a list, unless it is unknown. */
static void put_part(struct buffer *to, const char *joint, const char *label, const char *text)
{
	if (*text)
		buffer_printf(to, "%s%s%s", to->size ? joint : "", label, text);
}

/* Leaves the buffer empty for the next. */
static void print_if_known(struct output *output, const char *label, struct buffer *text)
{
	if (text->size)
		print_field(output, label, "%s", buffer_text(text));
	text->size = 0;
}

static void print_run(struct output *output, const struct profile_run *run)
{
	const struct recording_run *about = &run->about;
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(buffer_free) struct buffer duration = { 0 };
	time_t start = about->start_wall_ns / NS_PER_S;
	bool is_imported = run_is_imported(run);
	char date[64] = "";
	struct tm parts;

	if (start && localtime_r(&start, &parts))
		strftime(date, sizeof(date), "%F %T %Z", &parts);
	print_field(output, "File", "%s (%s%s%s)", run->path, as_size(run->file_size).text,
		    run->finished ? "" : ", unfinished", run->skipped_bytes ? ", damaged" : "");
	if (about->part)
		print_field(output, "Part", "%u of a rotation", about->part);
	put_subject(&text, run);
	print_if_known(output, "Of", &text);
	put_part(&text, "", "", date);
	if (run->duration_ns || !is_imported)
		put_part(&text, " ", "for ",
			 put_duration(&duration, run->duration_ns, run->paused_ns));
	put_part(&text, ", ", "by ", about->recorder);
	print_if_known(output, "Recorded", &text);
	print_field(output, "Source",
		    is_imported ? "%s of %s, %s stacks" : "%s, backend %s, %s stacks",
		    about->source, about->backend, about->stacks ? "with" : "without");
	put_part(&text, "", "", about->host);
	put_part(&text, ", ", "Linux ", about->kernel);
	put_part(&text, ", ", "", about->architecture);
	print_if_known(output, "Machine", &text);
	put_part(&text, "", "", about->cpu_count ? as_count(about->cpu_count).text : "");
	put_part(&text, " x ", "", about->cpu_model);
	put_part(&text, "; ", "sampled only on CPUs ", about->cpus);
	print_if_known(output, "CPUs", &text);
	for (size_t i = 0; i < about->tag_count; i++)
		print_field(output, i ? "" : "Tags", "%s=%s", about->tags[i].key,
			    about->tags[i].value);
	output_end_line(output);
}

static void print_contents(struct output *output, const struct profile *profile)
{
	size_t embedded = 0, threads = 0;

	interned_for_each(life, &profile->lives)
		threads += life->process != 0;
	interned_for_each(image, &profile->images)
		embedded += image->embedded[RECORDING_BLOB_IMAGE];
	print_field(output, "Processes", "%s, with %s",
		    as_count(interned_count(&profile->lives) - threads).text,
		    as_count_of(threads, "thread").text);
	if (profile_knows_images(profile))
		print_field(output, "Images", "%s, %s embedded",
			    as_count(interned_count(&profile->images)).text,
			    as_count(embedded).text);
	interned_for_each(image, &profile->images)
		if (image->problem)
			output_paragraph(output, STYLE_WARNING, LABEL_WIDTH, "%s: %s", image->name,
					 image->problem);
}

/* The counter is a witness to the weights. Nothing here is scaled. */
static void print_count(struct output *output, const struct hprof_ledger *ledger)
{
	if (ledger->count != HPROF_UNKNOWN)
		output_paragraph(
			output, STYLE_PLAIN, INDENT,
			"Counter: %s%s (in no sample: lost %s, remainder %s, other tasks %s; head start %s)",
			as_count(ledger->count).text,
			ledger_takes_turns(ledger) ? " before scaling" : "",
			as_count(ledger->lost_weight).text, as_count(ledger->remainder).text,
			as_count(ledger->other_weight).text, as_count(ledger->head_start).text);
	if (ledger_takes_turns(ledger))
		output_paragraph(output, STYLE_PLAIN, INDENT, "Turns: on a counter for %s of %s",
				 as_duration(ledger->running_ns).text,
				 as_duration(ledger->enabled_ns).text);
}

static void print_precision(struct output *output, const struct profile_event *event)
{
	static const char *const skids[] = { NULL, "constant skid", "no skid, where the CPU can",
					     "no skid" };

	if (event->precise)
		output_paragraph(output, STYLE_PLAIN, INDENT, "Precise: level %d (%s)",
				 event->precise, skids[event->precise]);
	if (event->data_addresses)
		output_paragraph(
			output, STYLE_PLAIN, INDENT,
			"Data addresses were asked for; hprof report --data page shows them");
}

static void print_ledger(struct output *output, const struct profile *profile, uint32_t number)
{
	const struct profile_event *event = &profile->events.items[number];
	struct hprof_ledger ledger = profile_ledger(profile, number);
	uint64_t lost = ledger_known_losses(&ledger);
	bool partly = ledger_has_unknown_losses(&ledger);

	if (event->frequency_hz)
		output_paragraph(output, STYLE_PLAIN, INDENT, "Rate: %s Hz",
				 as_count(event->frequency_hz).text);
	else if (event->period)
		output_paragraph(output, STYLE_PLAIN, INDENT, "Period: %s",
				 as_weight(event->period, event->unit).text);
	print_precision(output, event);
	if (!quality_has_ledger(profile, number))
		return;
	output_paragraph(
		output, STYLE_PLAIN, INDENT,
		"Ledger: interrupts %s, overflows %s = stored %s + coalesced %s + lost %s%s",
		as_count(ledger.interrupts).text, as_count(ledger.overflows).text,
		as_count(ledger.stored).text, as_count(ledger.coalesced).text,
		partly && lost ? "at least " : "",
		as_count(partly && !lost ? HPROF_UNKNOWN : lost).text);
	print_count(output, &ledger);
}

struct error *info_print(struct output *output, const struct profile *profile,
			 const struct selection *selection)
{
	static const struct task_limits limits = { .processes = 10,
						   .threads = 8,
						   .advice = "hprof report --threads shows all" };
	bool follows_summed = false;
	struct selection one;

	vector_for_each(run, &profile->runs)
		print_run(output, run);
	print_contents(output, profile);
	quality_print_notes(output, profile);
	selection_for_each_event(&one, selection, profile) {
		const struct profile_event *event = &profile->events.items[one.event];

		/* Another tool's metrics take a line each. */
		if (!event->summed || !follows_summed)
			output_end_line(output);
		follows_summed = event->summed;
		TRY(quality_print_event(output, profile, &one));
		print_ledger(output, profile, one.event);
		if (selection->event ? interned_count(&profile->threads) == 1 && event->summed
				     : event->sum || event->summed)
			continue;
		if (!selection_splits_threads(selection, profile))
			TRY(task_view_print(output, profile, &one, &limits, INDENT));
	}
	return selection->event ? NULL : differences_print(output, profile, selection);
}

/* Such as "4.04 s of ./prog, on host (x86_64)", without what is unknown. */
static bool is_one_job(const struct profile *profile)
{
	return profile->job_size > 1 && !profile->has_more_paths &&
	       profile->rank_count >= profile_count_runs(profile);
}

static uint32_t longest_run(const struct profile *profile)
{
	const struct profile_run *longest = profile->runs.items;

	vector_for_each(run, &profile->runs)
		if (run->duration_ns > longest->duration_ns)
			longest = run;
	return longest->first_part;
}

static const char *put_summary(struct buffer *to, const struct profile *profile)
{
	const struct profile_run *run = &profile->runs.items[0];
	SCOPED(buffer_free) struct buffer subject = { 0 };
	const char *text = put_subject(&subject, run);
	const char *end =
		subject.size > MAX_TITLE_COMMAND ? memrchr(text, ' ', MAX_TITLE_COMMAND) : NULL;
	uint64_t duration_ns = 0, paused_ns = 0;
	const uint32_t longest = longest_run(profile);
	bool has_more_hosts = false;

	vector_for_each(part, &profile->runs) {
		duration_ns += part->first_part == longest ? part->duration_ns : 0;
		paused_ns += part->first_part == longest ? part->paused_ns : 0;
		has_more_hosts |= part->about.host != run->about.host;
	}
	if (is_one_job(profile) && profile->rank_count < profile->job_size)
		buffer_printf(to, "%s of ", as_count(profile->rank_count).text);
	if (is_one_job(profile))
		buffer_printf(to, "%s, ", as_count_of(profile->job_size, "rank").text);
	if (run_is_imported(run))
		buffer_printf(to, "%s%s", run->about.backend, duration_ns ? ", " : " profile");
	if (duration_ns || !run_is_imported(run))
		put_duration(to, duration_ns, paused_ns);
	if (subject.size)
		buffer_printf(to, " of %.*s%s", (int)(end ? (size_t)(end - text) : subject.size),
			      text, end ? " ..." : "");
	put_part(to, ", ", "on ", run->about.host);
	if (*run->about.architecture)
		buffer_printf(to, " (%s)", run->about.architecture);
	if (has_more_hosts)
		buffer_printf(to, " and other hosts");
	put_part(to, ", ", "only CPUs ", run->about.cpus);
	return buffer_text(to);
}

void info_print_title(struct output *output, const struct profile *profile)
{
	SCOPED(buffer_free) struct buffer summary = { 0 };

	if (profile_count_runs(profile) > 1 && !is_one_job(profile))
		output_paragraph(output, STYLE_PLAIN, 0, "%s%s: %s together", profile->path,
				 profile->has_more_paths ? " and others" : "",
				 as_count_of(profile->runs.count, "recording").text);
	else
		output_paragraph(output, STYLE_PLAIN, 0, "%s: %s",
				 profile->runs.count > 1 ? profile->path
							 : profile->runs.items[0].path,
				 put_summary(&summary, profile));
	quality_print_notes(output, profile);
}
