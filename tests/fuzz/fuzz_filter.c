// SPDX-License-Identifier: GPL-2.0-only
/* Any bytes as a filter; and as a name, which the pattern that is written for it must exclude. */
#include "recorder/filter_file.h"

static void check_pattern(const char *name)
{
	SCOPED(buffer_free) struct buffer text = { 0 }, longer = { 0 };
	SCOPED(filter_free) struct filter filter = { 0 };

	buffer_printf(&text, "SCOREP_REGION_NAMES_BEGIN EXCLUDE\n");
	filter_put_pattern(&text, name);
	buffer_printf(&text, " SCOREP_REGION_NAMES_END");
	buffer_printf(&longer, "%s_", name);
	if (filter_parse(&filter, "written", text.bytes, text.size) ||
	    !filter_excludes(filter_rules_of(&filter),
			     &(struct filter_names){ .spellings = { name } }) ||
	    filter_excludes(filter_rules_of(&filter),
			    &(struct filter_names){ .spellings = { buffer_text(&longer) } }))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(filter_free) struct filter filter = { 0 };
	SCOPED(buffer_free) struct buffer storage = { 0 };
	SCOPED(drop_error) struct error *error = filter_parse(&filter, "fuzzed", data, size);
	SCOPED(drop_memory) char *name = strndup((const char *)data, MIN(size, 200));
	const struct filter_names names = filter_names_of_function(&storage, name, "a/lib/b.f90");

	if (!error)
		filter_excludes(filter_rules_of(&filter), &names);
	if (*name)
		check_pattern(name);
	return 0;
}
