// SPDX-License-Identifier: GPL-2.0-only
/* What every view says of a flag: a sentence, and the command and link that show more. */
#include <inttypes.h>

#include "base/text.h"
#include "report/diff_words.h"
#include "warehouse/flags.h"

#define MANYFOLD 3 /* beyond which percentages are hard to read */

const char *flag_put_summary(struct buffer *to, const struct flag_list *list,
			     const struct flag *flag)
{
	const struct flag_history *history = &list->histories.items[flag->history];
	const struct change *change = &flag->change;
	const bool is_time = !strcmp(history->unit, "ns");
	const double size = change_size(change), before = change->point.before;
	const char *what = is_time ? "time" : history->event;

	if (flag->name)
		buffer_printf(to, "%s%s", change->scope == SCOPE_REGION ? "The region " : "",
			      flag->name);
	else
		buffer_printf(to, "%s",
			      change->scope == SCOPE_TOTAL ? "The run as a whole"
							   : "Nearly every function");
	if (change->appears || !before)
		buffer_printf(to, " is new");
	else if (change->vanishes)
		buffer_printf(to, " is gone");
	else if (change->point.after >= MANYFOLD * before)
		buffer_printf(to, " takes %.1f times %s%s", change->point.after / before,
			      is_time ? "as long" : "the ", is_time ? "" : what);
	else
		buffer_printf(to, " %s %s %s %s",
			      change->point.is_gradual ? "gradually takes" : "takes",
			      as_part(size / before).text,
			      size > 0	? "more"
			      : is_time ? "less"
					: "fewer",
			      what);
	if (flag->partner)
		buffer_printf(to,
			      change->fate == CHANGE_MOVED ? ", as cost moved %s %s"
							   : ", beside what moved %s %s",
			      size > 0 ? "from" : "to", flag->partner);
	return buffer_text(to);
}

static void put_sides(struct buffer *to, const struct flag *flag, const char *between)
{
	for (size_t i = 0; i < flag->before.count; i++)
		buffer_printf(to, "%s%" PRId64, i ? "," : "", flag->before.runs[i].id);
	for (size_t i = 0; i < flag->after.count; i++)
		buffer_printf(to, "%s%" PRId64, i ? "," : between, flag->after.runs[i].id);
}

const char *flag_put_command(struct buffer *to, const struct flag_list *list,
			     const struct flag *flag)
{
	buffer_printf(to, "hprof warehouse compare ");
	if (list->database) {
		buffer_printf(to, "--db ");
		text_put_shell_word(to, list->database);
		buffer_printf(to, " ");
	}
	put_sides(to, flag, " ");
	buffer_printf(to, "%s -e ", flag->change.scope == SCOPE_REGION ? " --regions" : "");
	return text_put_shell_word(to, list->histories.items[flag->history].event);
}

/* The time of a region is in the summaries only, so its link is to their comparison. */
const char *flag_put_url(struct buffer *to, const struct flag_list *list, const struct flag *flag)
{
	const char *base = list->viewer_url ?: "";
	const bool is_region = flag->change.scope == SCOPE_REGION;

	buffer_printf(to, "%s%s#/%s=", base, *base && !text_ends_with(base, "/") ? "/" : "",
		      is_region ? "compare?a" : "diff?run");
	put_sides(to, flag, is_region ? "&b=" : "..");
	text_put_parameter(to, "event", list->histories.items[flag->history].event);
	text_put_parameter(to, "regions", is_region ? "1" : NULL);
	text_put_parameter(to, "function", flag->name);
	return buffer_text(to);
}
