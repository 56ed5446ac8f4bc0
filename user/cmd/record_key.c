// SPDX-License-Identifier: GPL-2.0-only
/* A tag's key owns the one copy of KEY and VALUE. */
#include "cmd/record_key.h"

#include "base/formatted.h"
#include "base/message.h"
#include "base/text.h"
#include "cmd/option_values.h"
#include "recorder/provenance.h"
#include "recording/run_key.h"

#define GIT_TIMEOUT_NS (2 * NS_PER_S)

static struct recording_tag *find_tag(const struct record_options *options, const char *key)
{
	vector_for_each(tag, &options->tags)
		if (!strcmp(tag->key, key))
			return tag;
	return NULL;
}

static struct error *set_tag(struct record_options *options, const char *text, bool overrules)
{
	TRY_ALLOC(vector_reserve(&options->tags, options->tags.count + 1));
	options->session.labels.tags = options->tags.items;

	SCOPED(drop_memory) char *key = strdup(text);
	char *value = key;

	TRY_ALLOC(key);
	strsep(&value, "=");

	struct recording_tag *tag = find_tag(options, key);

	if (tag && !overrules)
		return NULL;
	if (tag)
		free((char *)tag->key);
	else
		tag = &options->tags.items[options->tags.count++];
	*tag = (struct recording_tag){ take(key), value ?: "" };
	options->session.labels.tag_count = options->tags.count;
	return NULL;
}

struct error *record_key_add_tag(struct record_options *options, bool overrules, const char *format,
				 ...)
{
	SCOPED(drop_memory) char *text = FORMATTED(format);

	TRY_ALLOC(text);
	if (strlen(text) > MAX_TAG_BYTES)
		return error_new("a run's tags can have %d bytes each; use shorter ones",
				 MAX_TAG_BYTES);
	return set_tag(options, text, overrules);
}

struct error *record_key_complete(struct record_options *options)
{
	const struct session_options *session = &options->session;
	const struct recording_tag *commit = find_tag(options, COMMIT_TAG);
	const char *timeout = getenv(GIT_TIMEOUT_VARIABLE), *doubt = NULL;
	SCOPED(buffer_free) struct buffer found = { 0 };
	struct provenance_request request = {
		.command = session->labels.command,
		.pid = session->request.pid,
		.system_wide = session->request.system_wide,
		.commit = commit ? commit->value : NULL,
		.may_run_filters = options->reads_variables,
		.timeout_ns = GIT_TIMEOUT_NS,
	};

	/* A job is one run, and its first rank speaks for it. */
	if (options->without_auto_tags || session->live_ns ||
	    (session->experiment.wanted && session->request.job.rank))
		return NULL;
	if (timeout && *timeout)
		TRY(option_duration(GIT_TIMEOUT_VARIABLE, timeout, &request.timeout_ns));
	TRY(provenance_find(&request, &found));
	for (size_t at = 0; at < found.size; at += strlen(buffer_text(&found) + at) + 1) {
		const char *text = buffer_text(&found) + at;

		if (text_starts_with(text, PROVENANCE_DOUBT "="))
			doubt = doubt ?: strchr(text, '=') + 1;
		else
			TRY(set_tag(options, text, false));
	}
	if (doubt && !find_tag(options, COMMIT_TAG) && (options->upload.url || session->dry_run))
		message("warning: this run has no commit, as %s; give --commit if you know it",
			doubt);
	return NULL;
}
