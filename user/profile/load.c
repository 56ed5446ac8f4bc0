// SPDX-License-Identifier: GPL-2.0-only
/* Reads the runs that a path stands for, and completes the model. */
#include "profile/load.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/progress.h"
#include "profile/ledger.h"
#include "profile/names.h"
#include "profile/places.h"
#include "profile/ranks.h"
#include "profile/regions.h"
#include "profile/scaling.h"
#include "profile/sums.h"

struct load {
	struct profile *profile;
	struct load_options options;
};

static struct error *read_input(void *context, const struct input_formats *formats, int fd,
				const char *name)
{
	struct load *load = context;

	load->options.formats = formats;
	return profile_read_recording(load->profile, fd, name, &load->options);
}

static size_t count_runs(void *context)
{
	const struct load *load = context;

	return load->profile->runs.count;
}

static struct error *warn(void *context, const char *text)
{
	return profile_warn(((struct load *)context)->profile, "%s", text);
}

static struct error *check_ledgers(struct profile *profile)
{
	struct selection all = { .with_idle = true };
	bool sound = profile_ledger(profile, 0).stored ==
		     profile_total(profile, &all).samples + profile->samples_left_out;

	interned_for_each(ledger, &profile->ledgers)
		sound &= ledger_balances(&ledger->totals);
	if (sound)
		return NULL;
	return profile_warn(profile,
			    "the ledger of %s does not add up, which is a fault of its "
			    "recorder; the samples are intact",
			    profile->path);
}

static struct error *read_all(struct profile *profile, const char *const *paths, size_t count,
			      const struct load_options *options)
{
	static const struct input_taker taker = { read_input, count_runs, warn };
	struct load load = { .profile = profile, .options = *options };

	TRY_ALLOC(profile->path = strings_intern(&profile->strings, paths[0]));
	if (options->fd)
		return read_input(&load, options->formats, *options->fd, paths[0]);
	return inputs_for_each(paths, count, options->formats, &taker, &load);
}

static struct error *read_times(struct profile *times, const char *const *paths, size_t count,
				const struct load_options *options)
{
	struct stat status;

	for (size_t i = 0; i < count; i++)
		if (!strcmp(paths[i], "-") ||
		    (!stat(paths[i], &status) && !S_ISREG(status.st_mode) &&
		     !S_ISDIR(status.st_mode)))
			return error_new(
				"--time in percent reads its input twice, which %s does not allow; give seconds, or save it to a file",
				strcmp(paths[i], "-") ? paths[i] : "standard input");
	return read_all(times, paths, count,
			&(struct load_options){ .formats = options->formats,
						.times = options->times,
						.only_times = true });
}

struct error *profile_complete(struct profile *profile, const struct load_options *options)
{
	TRY(profile_assign_ranks(profile));
	progress_begin(0, "naming functions");
	if (options->by_region)
		TRY(profile_root_stacks_in_regions(profile));
	interned_drop_index(&profile->nodes);
	interned_drop_index(&profile->data);
	TRY(profile_scale(profile));
	TRY(profile_fill_sums(profile));
	interned_drop_index(&profile->costs);
	TRY(check_ledgers(profile));
	TRY(profile_name_frames(profile));
	TRY(profile_apply_places(profile, options->with_loops));
	return profile_label_functions(profile);
}

struct error *profile_load_all(struct profile *profile, const char *const *paths, size_t count,
			       const struct load_options *options)
{
	SCOPED(profile_free) struct profile times = { 0 };
	struct load_options with_times = *options;

	/* Each image that is embedded or found holds descriptors, and a machine has hundreds. */
	file_allow_many();
	if (options->times && time_spans_need_duration(options->times))
		TRY(read_times(&times, paths, count, options));
	with_times.first_reading = &times;
	profile->has_more_paths = count > 1;
	profile->is_excerpt = options->times || options->cpus;
	TRY(read_all(profile, paths, count, &with_times));
	return profile_complete(profile, options);
}

struct error *profile_load(struct profile *profile, const char *path,
			   const struct load_options *options)
{
	return profile_load_all(profile, &path, 1, options);
}
