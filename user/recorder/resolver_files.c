// SPDX-License-Identifier: GPL-2.0-only
/* The jobs for mapped files: reading them, and keeping copies. */
#include <errno.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "image/cache.h"
#include "recorder/resolver_block.h"
#include "recorder/resolver_jobs.h"
#include "recorder/resolver_vdso.h"

/* The file, with its size and time as they were when it was mapped. */
struct mapped_file {
	const char *path;
	int fd;
	uint64_t size, mtime_ns;
};

struct loading {
	struct parse_request request;
	struct mapped_file file;
	struct source *source;
	uint32_t number;
	bool uploaded;
};

static void mapped_file_close(struct mapped_file *file)
{
	drop_fd(&file->fd);
}

static bool is_vdso(const struct resolver_job *job)
{
	return job->file == HPROF_FILE_VDSO || job->file == HPROF_FILE_VDSO32;
}

static struct error *check_unchanged(struct mapped_file *file)
{
	struct stat status;

	if (fstat(file->fd, &status))
		return error_os(errno, "cannot read %s", file->path);
	if (!S_ISREG(status.st_mode))
		return error_coded(ENOEXEC, "%s is not a regular file", file->path);
	if (!file->size && !file->mtime_ns) {
		file->size = status.st_size;
		file->mtime_ns = timespec_ns(status.st_mtim);
	}
	if (file->size == (uint64_t)status.st_size && file->mtime_ns == timespec_ns(status.st_mtim))
		return NULL;
	return error_coded(
		ESTALE,
		"%s has been overwritten since it was mapped; record again, and leave it alone meanwhile",
		file->path);
}

static struct error *open_mapped(struct source *source, const struct parser *parser,
				 const struct resolver_job *job, struct mapped_file *file)
{
	file->path = job->path;
	if (is_vdso(job)) {
		TRY(vdso_copy(parser->spawner, job, &file->fd));
	} else {
		TRY(source->ops->open_file(source, job->file, &file->fd));
		file->size = job->file_size;
		file->mtime_ns = job->file_mtime_ns;
	}
	return check_unchanged(file);
}

/* Whatever came from a file that changed meanwhile is wrong, and the change explains any problem.
 */
static struct error *conclude(struct mapped_file *file, struct error *problem,
			      struct resolver_result *result)
{
	struct error *changed = check_unchanged(file);

	if (!changed)
		return problem;
	error_free(problem);
	resolver_result_drop_images(result);
	return changed;
}

/* A source that refuses a table goes on copying stacks, which the recorder walks. */
static void upload(struct loading *loading, const void *table, size_t size)
{
	struct source *source = loading->source;

	if (source->ops->upload_table)
		error_free(source->ops->upload_table(source, loading->number, table, size));
	loading->uploaded = true;
}

static void upload_if_unchanged(struct parse_request *request, const struct resolver_block *table)
{
	struct loading *loading = container_of(request, struct loading, request);
	SCOPED(drop_error) struct error *changed = check_unchanged(&loading->file);

	if (!changed)
		upload(loading, table->bytes, table->size);
}

static struct error *load(struct job_context *context, struct parser *parser,
			  const struct resolver_job *job, struct loading *loading,
			  struct resolver_result *result)
{
	SCOPED(root_list_close) struct root_list roots = roots_to_search(&context->roots, job->pid);

	TRY(open_mapped(context->source, parser, job, &loading->file));
	loading->request = (struct parse_request){
		.type = context->options.stacks ? ASK_TABLE_AND_SYMBOLS : ASK_SYMBOLS,
		.path = job->path,
		.fd = loading->file.fd,
		.second_fd = -1,
		.roots = &roots,
		.table_ready = upload_if_unchanged,
	};

	SCOPED(drop_error) struct error *problem = parser_run(parser, &loading->request, result);

	if (is_vdso(job) && result->images.count) {
		result->images.items[0].kind = IMAGE_VDSO;
		TRY(block_map(loading->file.fd, &result->images.items[0].contents));
	}
	return conclude(&loading->file, take(problem), result);
}

struct error *job_load_file(struct job_context *context, struct parser *parser,
			    const struct resolver_job *job, struct resolver_result *result)
{
	struct loading loading = { .file.fd = -1, .source = context->source, .number = job->file };
	struct error *problem = load(context, parser, job, &loading, result);

	/* A vDSO keeps its number, and may yet be read from another process. */
	if (context->options.stacks && !loading.uploaded && !is_vdso(job))
		upload(&loading, NULL, 0);
	mapped_file_close(&loading.file);
	return problem;
}

static struct error *copy_to_block(int fd, const char *name, struct resolver_block *block)
{
	SCOPED(drop_fd) int memfd = -1;

	TRY(block_from_file(fd, name, &memfd));
	return block_map(memfd, block);
}

struct keeping {
	struct parse_request request;
	int debug_fd, bundle;
	struct error *left_out; /* why the bundle ends early */
};

static void keeping_free(struct keeping *keeping)
{
	drop_fd(&keeping->debug_fd);
	drop_fd(&keeping->bundle);
	error_free(keeping->left_out);
}

static void bundle_companion(struct parse_request *request, const char *name, int fd)
{
	struct keeping *keeping = container_of(request, struct keeping, request);

	if (!keeping->left_out)
		keeping->left_out = block_add_to_bundle(&keeping->bundle, name, fd);
}

static struct error *embed(const struct mapped_file *file, struct keeping *keeping,
			   struct resolver_image *image)
{
	SCOPED(buffer_free) struct buffer debug_name = { 0 };
	SCOPED(drop_fd) int sealed = -1;

	TRY(copy_to_block(file->fd, file->path, &image->contents));
	buffer_printf(&debug_name, "the debug file of %s", file->path);
	if (keeping->debug_fd >= 0)
		TRY(copy_to_block(keeping->debug_fd, buffer_text(&debug_name),
				  &image->debug_contents));
	if (keeping->bundle >= 0) {
		TRY(block_from_bundle(&keeping->bundle, &sealed));
		TRY(block_map(sealed, &image->companions));
	}
	return take(keeping->left_out);
}

static struct error *cache(const struct mapped_file *file, int debug_fd, const struct image_id *id)
{
	TRY(image_cache_store(id, IMAGE_CACHE_IMAGE, file->fd));
	return debug_fd < 0 ? NULL : image_cache_store(id, IMAGE_CACHE_DEBUG, debug_fd);
}

struct error *job_keep_file(struct job_context *context, struct parser *parser,
			    const struct resolver_job *job, struct resolver_result *result)
{
	SCOPED(root_list_close) struct root_list roots = roots_to_search(&context->roots, job->pid);
	SCOPED(mapped_file_close) struct mapped_file file = { .fd = -1 };
	SCOPED(keeping_free) struct keeping keeping = { .debug_fd = -1, .bundle = -1 };

	TRY(open_mapped(context->source, parser, job, &file));
	keeping.request = (struct parse_request){
		.type = context->options.embed ? ASK_COMPANIONS : ASK_IDENTITY,
		.path = job->path,
		.fd = file.fd,
		.second_fd = -1,
		.roots = &roots,
		.debug_fd = &keeping.debug_fd,
		.companion_found = bundle_companion,
	};
	TRY(conclude(&file, parser_run(parser, &keeping.request, result), result));
	if (!result->images.count)
		return error_coded(EPROTO, "the parser gave no result for %s", job->path);

	struct resolver_image *image = &result->images.items[0];
	struct error *problem = cache(&file, keeping.debug_fd, &image->id);

	/* What the recording holds needs no cache. */
	if (context->options.embed) {
		error_free(problem);
		problem = embed(&file, &keeping, image);
	}
	return conclude(&file, problem, result);
}
