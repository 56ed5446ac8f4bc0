// SPDX-License-Identifier: GPL-2.0-only
/* The finding on an MPI job's efficiency. */
#include <errno.h>
#include <sys/stat.h>

#include "analysis/analysis.h"
#include "analysis/waits.h"

static bool can_be_read_again(const struct trace_input *input)
{
	struct stat status;

	for (size_t i = 0; i < input->path_count; i++)
		if (!strcmp(input->paths[i], "-") || stat(input->paths[i], &status) ||
		    !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
			return false;
	return true;
}

static void put_worst_wait(struct buffer *to, const struct waits *waits)
{
	const struct wait_site *site = waits->sites.items;
	const struct wait_cause *cause = site->causes->origin ?: site->causes;

	buffer_printf(to, " The longest waiting is in ");
	step_put(to, &waits->trace.steps, site->path);
	buffer_printf(to, ", chiefly for ");
	step_put(to, &waits->trace.steps, cause->place);
	buffer_printf(to, " on rank %u.", cause->late_rank);
}

static void describe(struct draft *draft, const struct waits *waits)
{
	const struct efficiency *efficiency = &waits->efficiency;

	buffer_printf(&draft->title, "%s",
		      efficiency->load_balance < efficiency->communication
			      ? "The ranks' work is uneven"
			      : "The ranks spend much of their time on each other");
	buffer_printf(&draft->evidence,
		      "The %zu ranks compute for %.0f%% of the time, which is their parallel "
		      "efficiency: load balance %.0f%% times communication %.0f%%. ",
		      waits->ranks.count, 100 * efficiency->parallel,
		      100 * efficiency->load_balance, 100 * efficiency->communication);
	efficiency_explain(efficiency, &draft->evidence, &draft->advice);
	if (waits->sites.count && !waits->trace.clocks.still_early)
		put_worst_wait(&draft->evidence, waits);
	buffer_printf(&draft->advice, " %shprof waits shows who waits for whom.",
		      waits->trace.traced_count ? "" : "After hprof record --trace, ");
}

struct error *finding_list_add_efficiency(struct profile *profile, const struct trace_input *input,
					  struct finding_list *findings)
{
	SCOPED(waits_free) struct waits waits = { 0 };

	if (profile->rank_count < 2 || !can_be_read_again(input))
		return NULL;

	SCOPED(drop_error)
	struct error *error = waits_analyse(&waits, &(struct waits_options){ *input, false },
					    &(struct post){ 0 });

	if (error && error->code == ENODATA)
		return NULL;
	if (error)
		return profile_warn(profile, "the ranks' efficiency is left out: %s",
				    error->message);
	if (waits.ranks.count < 2 || !(waits.efficiency.parallel < EFFICIENCY_ACCEPTABLE))
		return NULL;

	double lost_percent = 100 * (1 - waits.efficiency.parallel);
	SCOPED(draft_free)
	struct draft draft = { .finding = { .key = "parallel_efficiency",
					    .kind = FINDING_WASTE,
					    .event = findings->event,
					    .measure = "percent",
					    .value = lost_percent,
					    .threshold = 100 * (1 - EFFICIENCY_ACCEPTABLE),
					    .rank = lost_percent } };

	describe(&draft, &waits);
	TRY(analysis_add(&(struct analysis){ profile, .findings = findings }, &draft));
	finding_list_sort(findings);
	return NULL;
}
