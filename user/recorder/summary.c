// SPDX-License-Identifier: GPL-2.0-only
/* The recorder's last line. */
#include "recorder/summary.h"

#include <math.h>
#include <string.h>

#include "base/message.h"
#include "base/text.h"
#include "recorder/job_tally.h"
#include "recording/job.h"
#include "recording/stops.h"
#include "source/heap_request.h"

/* Fewer cut stacks than this, or than one in a hundred, change no conclusion. */
#define MIN_CUTS_TO_EXPLAIN 10

static void put_counted(struct buffer *line, const char *before, uint64_t count, const char *after)
{
	buffer_printf(line, "%s", before);
	text_put_count(line, count);
	buffer_printf(line, "%s", after);
}

static void put_events(struct buffer *line, const struct source_request *request,
		       const struct source *source, uint64_t stored)
{
	if (request_is_of_heap(request)) {
		put_counted(line, "", stored, request->events[0].period ? " sampled" : "");
		buffer_printf(line, " allocation%s", stored == 1 ? "" : "s");
		return;
	}
	put_counted(line, "", stored, stored == 1 ? " sample of " : " samples of ");
	for (unsigned int i = 0; i < request->event_count; i++)
		buffer_printf(line, "%s%s", i ? "," : "", request->events[i].name);
	buffer_printf(line, " (source %s", source->name);
	if (strcmp(source->name, source->backend) != 0)
		buffer_printf(line, ", backend %s", source->backend);
	buffer_printf(line, ")");
}

static void put_samples(struct buffer *line, const struct session_options *options,
			const struct source *source, const struct recorder_summary *summary)
{
	const struct source_request *request = &options->request;

	put_events(line, request, source,
		   summary->samples - MIN(summary->ledger.samples_dropped, summary->samples));
	if (request->stacks && summary->samples) {
		double whole = (double)(summary->samples - summary->incomplete_stacks);

		/* Rounded down, so that 100% means all. */
		buffer_printf(line, ", %.1f%% with whole stacks",
			      floor(1000 * whole / (double)summary->samples) / 10);
	}
}

static void put_losses(struct buffer *line, const struct recorder_summary *summary)
{
	const struct ledger_sum *ledger = &summary->ledger;

	if (ledger->lost)
		put_counted(line, ledger->more_may_be_lost ? ", at least " : ", ", ledger->lost,
			    " lost");
	else
		buffer_printf(line, ledger->more_may_be_lost ? ", losses unknown" : ", 0 lost");
	if (ledger->lost_to_full_disk)
		put_counted(line, " (", ledger->lost_to_full_disk, " to a full disk)");
	if (summary->gaps)
		buffer_printf(line, ", some mappings lost");
	if (ledger->lost_to_full_rings || summary->gaps)
		buffer_printf(line, " (lower -F or raise -m)");
	if (ledger->coalesced)
		put_counted(line, ", ", ledger->coalesced, " coalesced");
	if (ledger->backoffs)
		buffer_printf(line, ", slowed by the storm guard");
}

static void put_size(struct buffer *line, uint64_t bytes)
{
	if (bytes < MIB)
		buffer_printf(line, "%.0f KiB", ceil((double)bytes / KIB));
	else
		buffer_printf(line, "%.1f MiB", (double)bytes / MIB);
}

static void put_files(struct buffer *line, const struct recorder_summary *summary,
		      const char *moved_to)
{
	if (summary->files > 1)
		put_counted(line, "; wrote ", summary->files, " files (");
	else
		buffer_printf(line, "; wrote %s (", summary->path);
	put_size(line, summary->bytes);
	if (summary->files_deleted)
		put_counted(line, "; deleted the oldest ", summary->files_deleted, "");
	if (moved_to)
		buffer_printf(line, "; the earlier one is now %s", moved_to);
	buffer_printf(line, ")");
}

/* Now, while the files may still be had. */
static void warn_of_files_left_out(const struct recorder_summary *summary)
{
	if (summary->files_left_out)
		message("warning: %u sampled file%s not wholly embedded, and hprof info says which: %s",
			summary->files_left_out, summary->files_left_out == 1 ? " is" : "s are",
			summary->first_left_out ?: "out of memory");
}

/* Other remedies depend on the image, which takes a report to find. */
static void explain_cuts(const struct source *source, const struct recorder_summary *summary)
{
	enum hprof_stop stop = summary->commonest_cut;
	struct stop_advice advice = stop_advice(stop, source->name, false);

	if (summary->incomplete_stacks < MAX(summary->samples / 100, MIN_CUTS_TO_EXPLAIN))
		return;
	message("some stacks are cut, mostly for this reason: %s; %s", advice.cause,
		stop == HPROF_STOP_COPY_ENDED || stop == HPROF_STOP_DEPTH
			? advice.remedy
			: "the report names each image at fault, and the remedy");
}

static void say(const struct session_options *options, const struct source *source,
		const struct recorder_summary *summary, const char *moved_to, uint64_t ranks)
{
	SCOPED(buffer_free) struct buffer line = { 0 };
	const uint32_t size = options->request.job.size;

	if (options->quiet && !summary->ledger.lost && !summary->gaps && !source->note_is_urgent)
		return;
	if (source->note)
		message("%s", source->note);
	explain_cuts(source, summary);
	if (ranks && ranks < size)
		put_counted(&line, "", ranks, " of ");
	if (ranks && size > 1)
		put_counted(&line, "", size, " ranks: ");
	put_samples(&line, options, source, summary);
	put_losses(&line, summary);
	if (!summary->last_file_void) {
		put_files(&line, summary, moved_to);
		buffer_printf(&line, "; next: %s %s",
			      options->request.stacks || ranks > 1 ? "hprof report"
								   : "hprof-annotate",
			      summary->path[0] == '-' ? "./" : "");
		text_put_shell_word(&line, summary->path);
	}
	message("%s", buffer_text(&line));
}

void summary_say(const struct session_options *options, const struct source *source,
		 const struct recorder_summary *summary, const char *moved_to)
{
	warn_of_files_left_out(summary);
	say(options, source, summary, moved_to, 0);
}

static bool speaks_of_delivery(const struct session_options *options)
{
	const struct job *job = &options->request.job;

	return options->delivery.destination && options->experiment.wanted && job->size > 1 &&
	       !job->rank;
}

void summary_announce_delivery(const struct session_options *options,
			       const struct experiment *experiment)
{
	if (speaks_of_delivery(options) && !options->quiet)
		message("the last rank to finish uploads %s; if the job is killed first, send it with hprof upload",
			experiment->path);
}

/* Each rank makes its file as it starts. */
static void warn_of_unseen_ranks(const struct session_options *options,
				 const struct experiment *experiment)
{
	const uint32_t size = options->request.job.size;
	uint32_t seen = 0;
	char name[32];

	for (uint32_t rank = 0; rank < size; rank++) {
		snprintf(name, sizeof(name), EXPERIMENT_RANK_FORMAT, rank);
		seen += !faccessat(experiment->fd, name, F_OK, 0);
	}
	if (seen < size)
		message("warning: %s has the files of only %u of %u ranks, and is not uploaded without the others; if the nodes share no file system, gather them there for hprof upload",
			experiment->path, seen, size);
}

bool summary_say_for_job(const struct session_options *options, const struct source *source,
			 const struct recorder_summary *summary, struct experiment *experiment)
{
	SCOPED(buffer_free) struct buffer note = { 0 };
	struct job_tally tally = { .summary = *summary,
				   .ranks = 1,
				   .ranks_noted = !!source->note,
				   .urgent = source->note_is_urgent };

	warn_of_files_left_out(summary);
	snprintf(tally.source, sizeof(tally.source), "%s", source->name);
	snprintf(tally.note, sizeof(tally.note), "%s", source->note ?: "");
	snprintf(tally.moved_to, sizeof(tally.moved_to), "%s",
		 basename(experiment->moved_to ?: ""));
	if (!job_tally_gather(experiment->fd, &options->request.job, &tally)) {
		if (speaks_of_delivery(options))
			warn_of_unseen_ranks(options, experiment);
		return false;
	}
	experiment_follow(experiment, &options->request.job);
	tally.summary.path = experiment->path;
	buffer_printf(&note, "%s", tally.note);
	if (tally.ranks > 1)
		put_counted(&note, " (", tally.ranks_noted,
			    tally.ranks_noted > 1 ? " ranks have a note)" : " rank has a note)");

	const struct source all = {
		.name = tally.source,
		.backend = strcmp(tally.source, source->name) ? tally.source : source->backend,
		.note = *tally.note ? buffer_text(&note) : NULL,
		.note_is_urgent = tally.urgent,
	};

	say(options, &all, &tally.summary, *tally.moved_to ? tally.moved_to : NULL, tally.ranks);
	return true;
}
