// SPDX-License-Identifier: GPL-2.0-only
/* The life of an image: announced, read, hit, idle, released, forgotten. */
#include "recorder/images.h"

#include <string.h>

#include "base/clock.h"

/* A pin keeps a file system from being unmounted, so it outlasts the last mapping only briefly. */
#define PIN_GRACE_NS (2 * NS_PER_S)

/* A build runs the same few programs again and again, and should not pay to parse them each time.
 */
#define MAX_RELEASED_IMAGES 256
#define MAX_RELEASED_BYTES (32 * MIB)

/*
 * New programs can come faster than they are read. Past these, a file is read only once it is hit,
 * and the cache goes without it.
 */
#define MAX_FORESEEN_JOBS 1024
#define MAX_KEEPING_JOBS 1024

/* Generated code that no map names must not grow without end. */
#define MAX_UNNAMED_GENERATED 65536

/* A perf map is read whole each time, so a large one is read less often. */
#define REREAD_NS_PER_BYTE 1000

static size_t block_bytes(const struct recorded_image *image)
{
	return image->symbol_block.size + image->unwind_table.size;
}

static void free_image(struct recorded_image *image)
{
	resolver_block_free(&image->symbol_block);
	resolver_block_free(&image->unwind_table);
	resolver_block_free(&image->vdso_contents);
	vector_free(&image->unnamed);
	error_free(image->problem);
	free(image->path);
	free(image);
}

struct recorded_image *images_add(struct images *images, enum image_kind kind, const char *path)
{
	struct recorded_image *image = malloc(sizeof(*image));

	if (!image)
		return NULL;
	*image = (struct recorded_image){
		.number = ++images->last_number,
		.kind = kind,
		.path = strdup(path),
		.state = IMAGE_READ,
		.holders = 1,
	};
	if (image->path && map_put_pointer(&images->by_number, image->number, 0, image))
		return image;
	free_image(image);
	return NULL;
}

struct recorded_image *images_add_generated(struct images *images, pid_t pid)
{
	struct recorded_image *image = images_add(images, IMAGE_JIT, "[jit]");

	if (image)
		image->pid = pid;
	return image;
}

struct error *images_init(struct images *images, struct source *source, struct resolver *resolver,
			  struct embedder *embedder)
{
	*images = (struct images){
		.source = source,
		.resolver = resolver,
		.embedder = embedder,
		.segment = 1,
	};
	TRY_ALLOC(images->unknown = images_add(images, IMAGE_UNKNOWN, "[unknown]"));
	return NULL;
}

void images_free(struct images *images)
{
	map_for_each(entry, &images->by_number)
		free_image(map_entry_pointer(entry));
	map_free(&images->by_number);
	map_free(&images->by_file);
}

void images_begin_file(struct images *images)
{
	map_for_each(entry, &images->by_file) {
		struct recorded_image *image = map_entry_pointer(entry);

		if (images->embedder->enabled || image->kind == IMAGE_VDSO)
			image->hit = false;
	}
}

void images_hold(struct recorded_image *image)
{
	image->holders++;
}

void images_let_go(struct images *images, struct recorded_image *image)
{
	if (--image->holders)
		return;
	image->idle_ns = monotonic_ns();
	list_append(&images->idle, &image->link);
}

static struct error *submit(struct images *images, struct recorded_image *image,
			    enum resolver_job_kind kind, bool urgent)
{
	const struct resolver_job job = {
		.kind = kind,
		.owner = image->number,
		.urgent = urgent,
		.file = image->file,
		.file_size = image->file_size,
		.file_mtime_ns = image->file_mtime_ns,
		.path = image->path,
		.pid = image->pid,
		.start = image->start,
		.end = image->end,
	};

	TRY(resolver_submit(images->resolver, &job));
	images->jobs++;
	images->keeping_jobs += kind == RESOLVER_KEEP_FILE;
	images_hold(image);
	return NULL;
}

static struct error *start_reading(struct images *images, struct recorded_image *image, bool urgent)
{
	if (urgent && !image->urgent && image->state == IMAGE_BEING_READ) {
		resolver_hurry(images->resolver, image->number);
		images->foreseen_jobs--;
	}
	image->urgent |= urgent;
	if (image->state != IMAGE_UNREAD)
		return NULL;
	image->state = IMAGE_BEING_READ;
	images->foreseen_jobs += !image->urgent;
	return submit(images, image, RESOLVER_LOAD_FILE, image->urgent);
}

struct error *images_read(struct images *images, struct recorded_image *image)
{
	return start_reading(images, image, true);
}

static const char *map_path(const struct hprof_map *map)
{
	return (const char *)map + map->path_at;
}

/* Files that the source has no number for are told apart by their paths. */
static struct recorded_image *add_untracked(struct images *images, const struct hprof_map *map)
{
	struct recorded_image *image = images_add(images, IMAGE_FILE, map_path(map));

	if (image)
		image->problem = error_new(
			"the recorder could not keep hold of this file, so its functions have no names");
	return image;
}

static struct recorded_image *add_file(struct images *images, const struct hprof_map *map)
{
	bool vdso = map->file == HPROF_FILE_VDSO || map->file == HPROF_FILE_VDSO32;
	struct recorded_image *image =
		images_add(images, vdso ? IMAGE_VDSO : IMAGE_FILE, vdso ? "[vdso]" : map_path(map));

	if (!image || !map_put_pointer(&images->by_file, map->file, 0, image))
		return NULL;
	image->file = map->file;
	image->file_size = map->file_size;
	image->file_mtime_ns = map->file_mtime_ns;
	image->state = IMAGE_UNREAD;
	return image;
}

static void leave_released(struct images *images, struct recorded_image *image)
{
	list_remove(&images->released, &image->link);
	images->released_count--;
	images->released_bytes -= block_bytes(image);
	image->released = false;
}

static void revive(struct images *images, struct recorded_image *image)
{
	if (image->released)
		leave_released(images, image);
	else
		list_remove(&images->idle, &image->link);
}

struct error *images_announce(struct images *images, const struct hprof_map *map)
{
	if (map->file == HPROF_FILE_NONE && !(map->record.flags & HPROF_RECORD_SCANNED))
		resolver_expect_jit(images->resolver, (pid_t)map->pid);
	if (map->file == HPROF_FILE_NONE || map->file == HPROF_FILE_UNTRACKED)
		return NULL;

	struct recorded_image *image = map_get_pointer(&images->by_file, map->file, 0);

	if (!image)
		TRY_ALLOC(image = add_file(images, map));
	else if (!image->holders++)
		revive(images, image);
	image->pid = (pid_t)map->pid;
	image->start = map->start;
	image->end = map->end;
	image->mapped_ns = MAX(image->mapped_ns, map->record.time_ns);

	/* Most of what a machine had mapped beforehand is never sampled. */
	if (map->record.flags & HPROF_RECORD_SCANNED || images->foreseen_jobs >= MAX_FORESEEN_JOBS)
		return NULL;
	return start_reading(images, image, false);
}

struct recorded_image *images_claim(struct images *images, const struct hprof_map *map)
{
	if (map->file == HPROF_FILE_UNTRACKED)
		return add_untracked(images, map);
	return map_get_pointer(&images->by_file, map->file, 0);
}

void images_describe(struct images *images, struct recorded_image *image)
{
	if (image->described_in == images->segment)
		return;
	image->described_in = images->segment;
	writer_put_image(images->writer,
			 &(struct recording_image){
				 .number = image->number,
				 .kind = image->kind,
				 .path = image->path,
				 .id = image->id,
				 .problem = image->problem ? image->problem->message : "",
			 });
}

static void describe_again(struct images *images, struct recorded_image *image)
{
	bool described = image->described_in;

	image->described_in = 0;
	if (described)
		images_describe(images, image);
}

/* `named` says whether there was a symbol. */
static struct error *name_offset(struct images *images, struct recorded_image *image,
				 uint64_t offset, bool *named)
{
	struct symbol symbol;

	*named = symbol_table_find(&image->symbols, offset, &symbol);
	if (!*named)
		return NULL;

	/* A file is read once, so its names stay, and need not be compared. */
	if (image->kind == IMAGE_FILE &&
	    writer_has_symbol(images->writer, image->number, symbol.offset))
		return NULL;
	images_describe(images, image);
	writer_put_symbol(images->writer, image->number, &symbol);
	if (image->kind == IMAGE_KERNEL || image->kind == IMAGE_MODULE)
		return embedder_want_code(images->embedder, image->number, image->start, &symbol);
	return NULL;
}

/* Names what can be named, and keeps the rest. */
static struct error *name_waiting(struct images *images, struct recorded_image *image, size_t count)
{
	size_t kept = 0;

	for (size_t i = 0; i < image->unnamed.count; i++) {
		bool named = false;

		if (i < count)
			TRY(name_offset(images, image, image->unnamed.items[i], &named));
		if (!named)
			image->unnamed.items[kept++] = image->unnamed.items[i];
	}
	image->unnamed.count = kept;
	return NULL;
}

/* Once an image is both read and hit, reports will want its lines and instructions. */
static struct error *keep(struct images *images, struct recorded_image *image)
{
	if (images->keeps_nothing)
		return NULL;
	if (image->vdso_contents.size)
		return embedder_write_small(images->embedder, image->number, &image->id,
					    &image->vdso_contents);
	if (images->keeping_jobs >= MAX_KEEPING_JOBS && !images->embedder->enabled)
		return NULL;
	if (image->kind == IMAGE_FILE && image->id.kind != IMAGE_ID_NONE)
		return submit(images, image, RESOLVER_KEEP_FILE, false);
	if (image->kind == IMAGE_FILE && image->problem)
		embedder_leave_out(images->embedder, image->problem);
	return NULL;
}

/* Generated code changes, so its frames are named only from a map that is newer than they are. */
static struct error *await_perf_map(struct images *images, struct recorded_image *image,
				    uint64_t offset)
{
	if (image->unnamed.count >= MAX_UNNAMED_GENERATED)
		return NULL;
	TRY_ALLOC(vector_push(&image->unnamed, offset));
	if (list_holds(&images->naming, &image->naming_link))
		return NULL;
	list_append(&images->naming, &image->naming_link);
	images_hold(image);

	/* The first job finds the map, which is best done while the process is alive. */
	if (image->hit)
		return NULL;
	image->hit = true;
	return images_name_generated(images, monotonic_ns());
}

struct error *images_frame(struct images *images, struct recorded_image *image, uint64_t offset,
			   bool guessed, uint32_t *frame)
{
	bool is_new = false, named;

	images_describe(images, image);
	*frame = writer_intern_frame(images->writer,
				     &(struct recording_frame){ image->number, offset, guessed },
				     &is_new);
	if (!is_new)
		return NULL;
	if (image->kind == IMAGE_JIT && image->pid)
		return await_perf_map(images, image, offset);

	bool first_hit = !image->hit;

	image->hit = true;
	if (image->state != IMAGE_READ) {
		TRY_ALLOC(vector_push(&image->unnamed, offset));
		return images_read(images, image);
	}
	if (first_hit)
		TRY(keep(images, image));
	return name_offset(images, image, offset, &named);
}

static void move_block(struct resolver_block *to, struct resolver_block *from)
{
	resolver_block_free(to);
	*to = *from;
	*from = (struct resolver_block){ 0 };
}

void images_adopt(struct images *images, struct recorded_image *image, struct resolver_image *found)
{
	image->id = found->id;
	image->symbols = (struct symbol_table){ 0 };
	move_block(&image->symbol_block, &found->symbols);
	move_block(&image->unwind_table, &found->unwind_table);
	if (image->kind == IMAGE_VDSO)
		move_block(&image->vdso_contents, &found->contents);
	if (image->symbol_block.size) {
		struct error *error = symbol_table_view(image->symbol_block.bytes,
							image->symbol_block.size, &image->symbols);

		if (error) {
			error_free(image->problem);
			image->problem = error;
		}
	}
	describe_again(images, image);
}

static void finish_reading(struct images *images, struct recorded_image *image,
			   struct resolver_result *result)
{
	image->state = IMAGE_READ;
	if (result->unchanged)
		return;
	error_free(image->problem);
	image->problem = take(result->problem);
	if (result->images.count)
		images_adopt(images, image, &result->images.items[0]);
	else
		describe_again(images, image);
}

static struct error *file_read(struct images *images, struct recorded_image *image,
			       struct resolver_result *result)
{
	images->foreseen_jobs -= !image->urgent;
	finish_reading(images, image, result);
	TRY(name_waiting(images, image, image->unnamed.count));
	vector_free(&image->unnamed);
	return image->hit ? keep(images, image) : NULL;
}

static struct error *file_kept(struct images *images, struct recorded_image *image,
			       struct resolver_result *result)
{
	/* A cache that cannot be written is no problem, but a file that cannot be embedded is. */
	if (result->problem)
		embedder_leave_out(images->embedder, result->problem);
	if (result->problem && images->embedder->enabled && !image->problem) {
		image->problem = take(result->problem);
		describe_again(images, image);
	}
	vector_for_each(found, &result->images) {
		TRY(embedder_add(images->embedder, image->number, &image->id, RECORDING_BLOB_IMAGE,
				 &found->contents));
		TRY(embedder_add(images->embedder, image->number, &image->id, RECORDING_BLOB_DEBUG,
				 &found->debug_contents));
		TRY(embedder_add(images->embedder, image->number, &image->id,
				 RECORDING_BLOB_COMPANIONS, &found->companions));
	}
	return NULL;
}

static struct error *perf_map_read(struct images *images, struct recorded_image *image,
				   struct resolver_result *result)
{
	finish_reading(images, image, result);
	image->reread_ns = monotonic_ns() + image->symbol_block.size * REREAD_NS_PER_BYTE;
	TRY(name_waiting(images, image, image->unnamed_before_read));

	/* Held by this job and the list alone, the process is gone and its map will not grow. */
	if (!image->unnamed.count || (image->holders == 2 && result->unchanged)) {
		list_remove(&images->naming, &image->naming_link);
		vector_free(&image->unnamed);
		images_let_go(images, image);
	}
	return NULL;
}

struct error *images_take_result(struct images *images, struct resolver_result *result)
{
	struct recorded_image *image = map_get_pointer(&images->by_number, result->owner, 0);

	images->jobs--;
	images->keeping_jobs -= result->kind == RESOLVER_KEEP_FILE;
	if (result->kind == RESOLVER_LOAD_FILE)
		TRY(file_read(images, image, result));
	else if (result->kind == RESOLVER_KEEP_FILE)
		TRY(file_kept(images, image, result));
	else if (result->kind == RESOLVER_LOAD_JIT)
		TRY(perf_map_read(images, image, result));
	images_let_go(images, image);
	return NULL;
}

struct error *images_name_generated(struct images *images, uint64_t now_ns)
{
	for (struct link *link = images->naming.first; link; link = link->next) {
		struct recorded_image *image =
			container_of(link, struct recorded_image, naming_link);

		if (image->state == IMAGE_BEING_READ || now_ns < image->reread_ns)
			continue;
		image->state = IMAGE_BEING_READ;
		image->unnamed_before_read = image->unnamed.count;
		TRY(submit(images, image, RESOLVER_LOAD_JIT, true));
	}
	return NULL;
}

static void forget(struct images *images, struct recorded_image *image)
{
	map_remove(&images->by_number, image->number, 0);
	map_remove(&images->by_file, image->file, 0);
	free_image(image);
}

static struct error *release(struct images *images, struct recorded_image *image)
{
	if (image->kind == IMAGE_JIT && image->pid && image->hit) {
		image->hit = false;
		return submit(images, image, RESOLVER_FORGET_JIT, false);
	}
	if (image->file >= HPROF_FILE_FIRST)
		images->source->ops->release_file(images->source, image->file, image->mapped_ns);

	/* What could not be read may be readable the next time that it is mapped. */
	if (!image->symbol_block.size || image->file == HPROF_FILE_NONE) {
		forget(images, image);
		return NULL;
	}
	image->released = true;
	list_append(&images->released, &image->link);
	images->released_count++;
	images->released_bytes += block_bytes(image);
	return NULL;
}

struct error *images_expire(struct images *images, uint64_t now_ns)
{
	struct recorded_image *image;

	while ((image = list_item(images->idle.first, struct recorded_image, link)) &&
	       image->idle_ns + PIN_GRACE_NS <= now_ns) {
		list_remove(&images->idle, &image->link);
		TRY(release(images, image));
	}
	while ((image = list_item(images->released.first, struct recorded_image, link)) &&
	       (images->released_count > MAX_RELEASED_IMAGES ||
		images->released_bytes > MAX_RELEASED_BYTES)) {
		leave_released(images, image);
		forget(images, image);
	}
	return NULL;
}
