// SPDX-License-Identifier: GPL-2.0-only
/* All reading and packing is done before the transaction, which others may have to wait for. */
#include "warehouse/add.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "analysis/build_options.h"
#include "formats/import.h"
#include "profile/load.h"
#include "profile/sources.h"
#include "report/archive.h"
#include "warehouse/digested.h"
#include "warehouse/identity.h"
#include "warehouse/store.h"

/* What is not this machine's trouble is the input's. */
static struct error *blame_input(struct error *error)
{
	static const int ours[] = { ENOMEM, ENOSPC, EDQUOT, EMFILE, ENFILE, ENOTSUP, EIO, EFBIG };

	for (size_t i = 0; error && i < ARRAY_SIZE(ours); i++)
		if (error->code == ours[i])
			return error;
	if (error)
		error->code = EBADMSG;
	return error;
}

static struct error *identify(struct digested *digested, struct profile *profile, int fd,
			      const struct run_key *given)
{
	if (given)
		TRY(run_key_merge(&digested->key, given));
	TRY(run_key_complete(&digested->key, profile));
	return profile_identity(profile, fd, &digested->content);
}

static struct error *name_compiler(struct run_key *key, struct profile *profile)
{
	SCOPED(buffer_free) struct buffer compiler = { 0 }, flags = { 0 };

	if (key->compiler && key->compiler_flags)
		return NULL;
	TRY(build_options_of_program(profile, &compiler, &flags));
	/* Those that are too long stay unknown. */
	if (!key->compiler)
		error_free(run_key_set(key, "compiler", buffer_text(&compiler)));
	if (!key->compiler_flags)
		error_free(run_key_set(key, "compiler_flags", buffer_text(&flags)));
	return NULL;
}

/* Without its directory, which is nobody's business. */
static const char *keep_last_part(struct strings *pool, const char *path)
{
	size_t length = strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	path = strings_intern_bytes(pool, path, length);
	return path ? intern_printable(pool, basename(path)) : NULL;
}

static struct error *summarize(struct digested *digested, struct profile *profile, const char *name,
			       const struct image_search *search)
{
	struct run_summary *summary = &digested->summary;

	TRY(blame_input(profile_find_sources(profile, search, SOURCE_ALL_FRAMES)));
	TRY(name_compiler(&digested->key, profile));
	TRY(run_summary_make(summary, profile));
	TRY_ALLOC(summary->name = keep_last_part(&summary->strings, name));
	if (!summary->totals.count)
		TRY(profile_warn(profile, "%s has no samples, so trends leave it out", name));
	interned_for_each(warning, &profile->warnings) {
		const char *text = intern_printable(&summary->strings, warning->text);

		TRY_ALLOC(text && vector_push(&digested->warnings, text));
	}
	return NULL;
}

static struct error *store(struct warehouse *warehouse, const struct digested *digested,
			   struct raw_file *raw, bool is_pinned, struct add_result *result)
{
	const struct new_run run = { &digested->key, &digested->summary, digested->content,
				     raw->path ? raw : NULL, .is_pinned = is_pinned };

	vector_for_each(warning, &digested->warnings) {
		const char *text = strings_intern(&result->strings, *warning);

		TRY_ALLOC(text && vector_push(&result->warnings, text));
	}
	TRY(digested_check(digested));
	if (run.raw)
		TRY(raw_file_finish(raw));
	return warehouse_store(warehouse, &run, &result->id, &result->is_new);
}

/* Sets the result's ID if the run is there, and lacks nothing that adding it would bring. */
static struct error *find_complete(struct warehouse *warehouse, const struct digested *digested,
				   const struct add_request *request, struct add_result *result)
{
	const struct new_run run = { .key = &digested->key, .content = digested->content };
	SCOPED(run_list_free) struct run_list list = { 0 };
	SCOPED(buffer_free) struct buffer path = { 0 };
	struct run_filter filter = { .only_pinned = request->is_pinned };

	TRY(warehouse_look_up(warehouse, &run, &filter.id));
	if (filter.id)
		TRY(warehouse_list_runs(warehouse, &filter, &list));
	if (!list.items.count)
		return NULL;

	SCOPED(drop_error)
	struct error *lost = warehouse_raw_path(warehouse, list.items.items, &path);

	result->id = !lost || request->without_raw ? filter.id : 0;
	return NULL;
}

static struct error *digest_untrusted(struct digested *digested, int fd, const char *name,
				      const struct run_key *key)
{
	static const struct image_search sealed = { .is_sealed = true };
	const struct input_formats formats = import_formats(&sealed);
	const struct load_options options = { .keep_embedded = true,
					      .formats = &formats,
					      .fd = &fd };
	SCOPED(profile_free) struct profile profile = { 0 };
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_SET))
		return error_coded(
			EBADMSG,
			"%s is not a regular file, as an untrusted input must be; make it one with hprof merge",
			name);
	TRY(blame_input(profile_load(&profile, name, &options)));
	TRY(identify(digested, &profile, fd, key));
	return summarize(digested, &profile, name, &sealed);
}

static struct error *store_as_it_is(struct warehouse *warehouse, const struct digested *digested,
				    int fd, const struct add_request *request,
				    struct add_result *result)
{
	SCOPED(raw_file_drop) struct raw_file raw = { 0 };

	TRY(find_complete(warehouse, digested, request, result));
	if (result->id)
		return NULL;
	if (!request->without_raw) {
		TRY(raw_file_create(warehouse, &raw));
		TRY(raw_file_fill(&raw, fd, digested->summary.name ?: "the upload"));
	}
	return store(warehouse, digested, &raw, request->is_pinned, result);
}

static struct error *add_untrusted(struct warehouse *warehouse, const struct add_request *request,
				   struct add_result *result)
{
	SCOPED(digested_free) struct digested digested = { 0 };
	SCOPED(drop_fd)
	int fd = strcmp(request->path, "-") ? open(request->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
					    : dup(STDIN_FILENO);

	if (fd < 0)
		return blame_input(error_os(errno, "cannot open %s", request->path));
	TRY(digest_untrusted(&digested, fd, request->name ?: request->path, request->key));
	return store_as_it_is(warehouse, &digested, fd, request, result);
}

/* The first reading has given the same warnings. */
static struct error *ignore_warning(UNUSED void *context, UNUSED const char *text)
{
	return NULL;
}

/* Now they can still be had, but not months later, when somebody wants to see them. */
static struct error *warn_of_missing_sources(struct archive *archive)
{
	const struct wanted_source *hottest = NULL;

	interned_for_each(source, &archive->sources.sources) {
		if (source->outcome == SOURCE_PACKED)
			return NULL;
		hottest = !hottest || source->samples > hottest->samples ? source : hottest;
	}
	if (!hottest)
		return NULL;
	return profile_warn(
		&archive->profile,
		"no source file is kept with the run, not even %s; build with -g, and give --source-dir DIR if they have moved",
		hottest->path);
}

static struct error *pack(struct archive *archive, struct copy_job *job,
			  const struct add_request *request, const struct raw_file *raw)
{
	struct source_files files =
		request->sources ? *request->sources : (struct source_files){ 0 };

	files.profile = &archive->profile;
	files.sysroot = job->formats->search->sysroot;
	TRY(archive_pack(archive, job, request->without_sources ? NULL : &files));
	TRY(profile_warn_of_missing_lines(&archive->profile));
	TRY(warn_of_missing_sources(archive));
	return copy_inputs_to_fd(job, raw->fd, raw->path);
}

struct error *warehouse_add(struct warehouse *warehouse, const struct add_request *request,
			    struct add_result *result)
{
	static const struct image_search usual;
	const struct input_formats formats = import_formats(request->search ?: &usual);
	struct copy_job job = { &request->path, 1, &formats, .warn = ignore_warning };
	SCOPED(archive_free) struct archive archive = { 0 };
	SCOPED(digested_free) struct digested digested = { 0 };
	SCOPED(raw_file_drop) struct raw_file raw = { 0 };

	if (request->is_untrusted)
		return add_untrusted(warehouse, request, result);
	TRY(blame_input(archive_load(&archive, &job)));
	TRY(identify(&digested, &archive.profile, strcmp(*job.paths, "-") ? -1 : STDIN_FILENO,
		     request->key));
	TRY(find_complete(warehouse, &digested, request, result));
	if (result->id)
		return NULL;
	if (!request->without_raw) {
		TRY(raw_file_create(warehouse, &raw));
		TRY(pack(&archive, &job, request, &raw));
	}
	TRY(summarize(&digested, &archive.profile, request->name ?: request->path, formats.search));
	return store(warehouse, &digested, &raw, request->is_pinned, result);
}

void add_result_free(struct add_result *result)
{
	vector_free(&result->warnings);
	strings_free(&result->strings);
}

struct error *upload_digest(int fd, const char *name, const struct run_key *key, struct buffer *to)
{
	SCOPED(digested_free) struct digested digested = { 0 };

	TRY(digest_untrusted(&digested, fd, name, key));
	digested_encode(&digested, to);
	TRY_ALLOC(!to->failed);
	return NULL;
}

struct error *warehouse_add_digested(struct warehouse *warehouse, const struct buffer *bytes,
				     int fd, struct add_result *result)
{
	SCOPED(digested_free) struct digested digested = { 0 };

	TRY(digested_decode(&digested, bytes->bytes, bytes->size));
	return store_as_it_is(warehouse, &digested, fd, &(struct add_request){ 0 }, result);
}
