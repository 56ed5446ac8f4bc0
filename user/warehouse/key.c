// SPDX-License-Identifier: GPL-2.0-only
/* Options come first, then the recording's tags, then what it says of its machine. */
#include "warehouse/key.h"

#include <errno.h>

#include "base/text.h"
#include "recording/run_key.h"

#define MEMBER(name, limit)                                  \
	{                                                    \
#name, offsetof(struct run_key, name), limit \
	}

static const struct member {
	const char *name;
	size_t offset, limit;
} members[] = {
	MEMBER(project, KEY_MAX_NAME),	MEMBER(workload, KEY_MAX_NAME),
	MEMBER(hardware, KEY_MAX_NAME), MEMBER(commit, KEY_MAX_NAME),
	MEMBER(branch, KEY_MAX_NAME),	MEMBER(author, KEY_MAX_TEXT),
	MEMBER(compiler, KEY_MAX_TEXT), MEMBER(compiler_flags, KEY_MAX_TEXT),
	MEMBER(host, KEY_MAX_NAME),	MEMBER(cpu_model, KEY_MAX_NAME),
};

static const struct member *member_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		if (!strcmp(name, members[i].name))
			return &members[i];
	return NULL;
}

static const char **slot_of(const struct run_key *key, const struct member *member)
{
	return (const char **)((char *)key + member->offset);
}

const char *intern_printable(struct strings *pool, const char *text)
{
	SCOPED(buffer_free) struct buffer printable = { 0 };

	text = text_put_printable(&printable, text);
	return printable.failed ? NULL : strings_intern(pool, text);
}

static struct error *keep(struct run_key *key, const char *what, const char *text, size_t limit,
			  const char **kept)
{
	TRY_ALLOC(text = intern_printable(&key->strings, text));
	if (strlen(text) > limit)
		return error_coded(EINVAL, "%s has %zu bytes, over the limit of %zu; shorten it",
				   what, strlen(text), limit);
	*kept = text;
	return NULL;
}

static struct error *set_tag(struct run_key *key, const char *name, const char *value)
{
	struct recording_tag tag;

	if (!*name)
		return error_coded(EINVAL, "a tag has no name; write NAME=VALUE");
	TRY(keep(key, "a tag's name", name, KEY_MAX_NAME, &tag.key));
	TRY(keep(key, tag.key, value, KEY_MAX_TEXT, &tag.value));
	vector_for_each(old, &key->tags)
		if (old->key == tag.key) {
			*old = tag;
			return NULL;
		}
	if (key->tags.count == KEY_MAX_TAGS)
		return error_coded(EINVAL, "a run has over the limit of %d tags; give fewer",
				   KEY_MAX_TAGS);
	TRY_ALLOC(vector_push(&key->tags, tag));
	return NULL;
}

struct error *run_key_set(struct run_key *key, const char *name, const char *value)
{
	const struct member *member = member_named(name);

	if (!value || !*value)
		return NULL;
	if (!strcmp(name, COMMIT_TIME_TAG))
		return parse_time("a commit's time", value, &key->commit_time);
	if (member)
		return keep(key, name, value, member->limit, slot_of(key, member));
	return set_tag(key, name, value);
}

bool run_key_next(const struct run_key *key, size_t *at, struct recording_tag *entry,
		  struct time_text *room)
{
	*room = as_iso_time(key->commit_time);
	for (*entry = (struct recording_tag){ 0 }; !entry->value; ++*at) {
		if (*at < ARRAY_SIZE(members))
			*entry = (struct recording_tag){ members[*at].name,
							 *slot_of(key, &members[*at]) };
		else if (*at == ARRAY_SIZE(members))
			*entry = (struct recording_tag){ COMMIT_TIME_TAG,
							 key->commit_time ? room->text : NULL };
		else if (*at - ARRAY_SIZE(members) <= key->tags.count)
			*entry = key->tags.items[*at - ARRAY_SIZE(members) - 1];
		else
			return false;
	}
	return true;
}

struct error *run_key_merge(struct run_key *to, const struct run_key *from)
{
	struct recording_tag entry;
	struct time_text room;

	for (size_t at = 0; run_key_next(from, &at, &entry, &room);)
		TRY(run_key_set(to, entry.key, entry.value));
	return NULL;
}

/* What the file says wrongly costs a warning, since its run cannot be made again. */
static struct error *set_from_file(struct run_key *key, struct profile *profile, const char *name,
				   const char *value)
{
	SCOPED(drop_error) struct error *error = run_key_set(key, name, value);

	if (!error || error->code != EINVAL)
		return take(error);
	return profile_warn(profile, "a tag is left out: %s", error->message);
}

/* Backwards, so that the first run that has a tag decides. */
static struct error *read_runs(struct run_key *key, struct profile *profile)
{
	for (size_t i = profile->runs.count; i--;) {
		const struct recording_run *run = &profile->runs.items[i].about;

		TRY(set_from_file(key, profile, "host", run->host));
		TRY(set_from_file(key, profile, "cpu_model", run->cpu_model));
	}
	for (size_t i = profile->runs.count; i--;) {
		const struct recording_run *run = &profile->runs.items[i].about;

		for (size_t j = 0; j < run->tag_count; j++)
			if (!text_starts_with(run->tags[j].key, "hprof."))
				TRY(set_from_file(key, profile, run->tags[j].key,
						  run->tags[j].value));
	}
	return NULL;
}

static void forget_commit(struct run_key *key)
{
	size_t kept = 0;

	key->commit_time = 0;
	key->author = key->branch = NULL;
	vector_for_each(tag, &key->tags)
		if (strcmp(tag->key, DIRTY_TAG) != 0)
			key->tags.items[kept++] = *tag;
	key->tags.count = kept;
}

static struct error *warn_of_mixed_cpus(const struct run_key *key, struct profile *profile)
{
	const char *first = NULL;

	vector_for_each(run, &profile->runs) {
		const char *model = run->about.cpu_model;

		if (!model || !*model)
			continue;
		if (first && strcmp(first, model) != 0)
			return profile_warn(
				profile,
				"it ran on %s and on %s, and is filed under %s; name the mixture with --hardware",
				first, model, key->hardware);
		first = model;
	}
	return NULL;
}

static struct error *set_defaults(struct run_key *key, struct profile *profile)
{
	const struct recording_run *run = profile->runs.count ? &profile->runs.items->about : NULL;

	if (!key->project)
		TRY(run_key_set(key, "project", DEFAULT_PROJECT));
	if (!key->workload && run && run->command_count && !run_is_imported(profile->runs.items))
		TRY(run_key_set(key, "workload", basename(run->command[0])));
	if (!key->workload)
		return error_coded(EINVAL, "%s names no workload; give one with --workload NAME",
				   profile->path);
	if (key->hardware)
		return NULL;
	TRY(run_key_set(key, "hardware", key->cpu_model ?: UNKNOWN_HARDWARE));
	return warn_of_mixed_cpus(key, profile);
}

struct error *run_key_complete(struct run_key *key, struct profile *profile)
{
	SCOPED(run_key_free) struct run_key given = *key;

	*key = (struct run_key){ 0 };
	TRY(read_runs(key, profile));
	/* It was recorded in some other checkout than that of the commit. */
	if (given.commit && key->commit && !commit_is_named(key->commit, given.commit))
		forget_commit(key);
	TRY(run_key_merge(key, &given));
	return set_defaults(key, profile);
}

void run_key_free(struct run_key *key)
{
	vector_free(&key->tags);
	strings_free(&key->strings);
	*key = (struct run_key){ 0 };
}
