// SPDX-License-Identifier: GPL-2.0-only
/* Tells the kinds of image apart by the names that the kernel and perf give to mappings. */
#include "formats/perf_data_maps.h"

#include "base/text.h"

#define BUILD_ID_ROOM 20
#define DELETED " (deleted)"

static bool is_anonymous(const char *path)
{
	static const char *const beginnings[] = {
		"//anon",  "/anon_hugepage", "/dev/zero", "/SYSV",
		"/memfd:", "[anon",	     "[heap]",	  "[stack"
	};

	for (size_t i = 0; i < ARRAY_SIZE(beginnings); i++)
		if (text_starts_with(path, beginnings[i]))
			return true;
	return !*path;
}

static uint64_t end_of(uint64_t start, uint64_t size)
{
	return start + MIN(size, UINT64_MAX - start);
}

static void read_identity(struct perf_record *record, struct perf_image *like)
{
	struct perf_bytes *body = &record->body;

	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const uint8_t *field = cursor_bytes(&body->cursor, 4 + BUILD_ID_ROOM);

		if (field && *field && *field <= BUILD_ID_ROOM) {
			like->base.id = (struct image_id){ IMAGE_ID_BUILD, .size = *field };
			memcpy(like->base.id.bytes, field + 4, *field);
		}
	} else {
		perf_u64(body); /* the device */
		like->inode.number = perf_u64(body);
		like->inode.generation = perf_u64(body);
	}
	perf_u64(body); /* protection and flags */
}

static void take_listed_id(const struct perf_header *header, const char *path,
			   struct perf_image *like)
{
	const struct image_id *id = perf_header_build_id(header, path);

	if (id && like->base.id.kind == IMAGE_ID_NONE) {
		like->base.id = *id;
		like->inode = (struct perf_inode){ 0 };
	}
}

static struct perf_latest_file *latest_file(struct perf_images *images, const char *path)
{
	struct perf_latest_file none = { .path = path };
	uint32_t number = path ? intern(&images->latest_files, &none, path) : 0;

	return number ? &images->latest_files.items[number] : NULL;
}

struct error *perf_mapping_survey(struct perf_images *images, struct perf_record *record,
				  uint64_t time_ns)
{
	struct perf_image like = { 0 };

	perf_skip(&record->body, 4 * sizeof(uint64_t)); /* the task, addresses and offset */
	read_identity(record, &like);
	if (!like.inode.number)
		return NULL;

	struct perf_latest_file *latest =
		latest_file(images, perf_header_string(images->header, &record->body));

	TRY_ALLOC(latest);
	if (time_ns >= latest->time_ns)
		*latest = (struct perf_latest_file){ latest->path, like.inode, time_ns };
	return NULL;
}

static bool differ(uint64_t a, uint64_t b)
{
	return a && b && a != b;
}

/* /lib/modules/.../snd-pcm.ko.xz is [snd_pcm]. NULL without memory. */
static const char *module_name(struct perf_header *header, const char *path)
{
	const char *file = path_name(path);
	char name[64];

	if (*path == '[')
		return path;
	snprintf(name, sizeof(name), "[%.*s]", (int)MIN(strcspn(file, "."), sizeof(name) - 3),
		 file);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return strings_intern(&header->strings, name);
}

/* The offset is the anchor's address. In old files the start is not to be trusted. */
static struct error *place_kernel(struct perf_images *images, struct perf_image *like,
				  struct mapping *mapping)
{
	struct perf_kernel *kernel = &images->kernel;

	if (!kernel->image) {
		kernel->anchor = like->base.path + strlen(PERF_KERNEL_NAME);
		kernel->anchor_address = *kernel->anchor ? mapping->offset : 0;
		take_listed_id(images->header,
			       strings_intern(&images->header->strings, PERF_KERNEL_NAME), like);
		like->base.kind = IMAGE_KERNEL;
		like->base.path = (char *)"[kernel]";
		TRY(perf_images_get(images, like, &kernel->image));
	}
	mapping->image = &kernel->image->base;
	mapping->offset = mapping->start = kernel->anchor_address;
	if (!mapping->start || mapping->end <= mapping->start)
		mapping->end = UINT64_MAX;
	return NULL;
}

static struct error *classify_module(struct perf_header *header, struct perf_image *like,
				     struct mapping *mapping)
{
	struct recorded_image *base = &like->base;

	if (*base->path != '/' && *base->path != '[')
		return NULL;
	take_listed_id(header, base->path, like);
	base->kind = IMAGE_MODULE;
	base->start = mapping->start;
	mapping->offset = 0;
	TRY_ALLOC(base->path = (char *)module_name(header, base->path));
	return NULL;
}

static struct error *classify_user(struct perf_images *images, struct perf_image *like,
				   struct mapping *mapping)
{
	struct perf_header *header = images->header;
	struct recorded_image *base = &like->base;

	if (!strcmp(base->path, "[vdso]")) {
		bool is_low = mapping->start <= UINT32_MAX;
		const char *name = strings_intern(&header->strings, "[vdso32]");

		take_listed_id(header,
			       is_low && perf_header_build_id(header, name) ? name : base->path,
			       like);
		base->kind = IMAGE_VDSO;
		base->file = is_low ? HPROF_FILE_VDSO32 : HPROF_FILE_VDSO;
		base->start = is_low;
		mapping->offset = 0;
	} else if (*base->path == '/') {
		const struct perf_latest_file *latest = latest_file(images, base->path);

		TRY_ALLOC(latest);
		/* perf reads build IDs when it ends, and so lists a file's replacement. */
		if (!differ(like->inode.number, latest->inode.number) &&
		    !differ(like->inode.generation, latest->inode.generation))
			take_listed_id(header, base->path, like);
		base->kind = IMAGE_FILE;
		if (text_ends_with(base->path, DELETED))
			TRY_ALLOC(base->path = (char *)strings_intern_bytes(
					  &header->strings, base->path,
					  strlen(base->path) - strlen(DELETED)));
	}
	return NULL;
}

static struct error *take_image(struct perf_images *images, const struct perf_image *like,
				struct mapping *mapping)
{
	struct perf_image *image;

	TRY(perf_images_get(images, like, &image));
	mapping->image = &image->base;
	return NULL;
}

static struct error *read_kernel_code(struct perf_images *images, struct perf_record *record,
				      struct perf_mapping *map)
{
	struct perf_bytes *body = &record->body;
	struct perf_image like = { .base = { .kind = IMAGE_JIT, .start = perf_u64(body) } };

	like.base.end = end_of(like.base.start, perf_u32(body));
	like.base.path =
		(char *)(perf_u16(body) == PERF_RECORD_KSYMBOL_TYPE_BPF ? "[bpf]" : "[trampoline]");
	if (perf_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return NULL;
	TRY_ALLOC(like.lone_symbol = perf_header_string(images->header, body));
	map->owner = PERF_MAPPING_KERNEL;
	map->mapping = (struct mapping){ like.base.start, like.base.end, like.base.start, NULL };
	return take_image(images, &like, &map->mapping);
}

struct error *perf_mapping_read(struct perf_images *images, struct perf_record *record,
				struct perf_mapping *map)
{
	const unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct perf_bytes *body = &record->body;
	struct mapping *mapping = &map->mapping;
	struct perf_image like = { 0 };

	*map = (struct perf_mapping){ .owner = PERF_MAPPING_IGNORED };
	if (record->type == PERF_RECORD_KSYMBOL)
		return read_kernel_code(images, record, map);
	map->pid = perf_u32(body);
	perf_u32(body); /* the thread */
	mapping->start = perf_u64(body);
	mapping->end = end_of(mapping->start, perf_u64(body));
	mapping->offset = perf_u64(body);
	if (record->type == PERF_RECORD_MMAP2)
		read_identity(record, &like);
	if (body->cursor.failed || record->misc & PERF_RECORD_MISC_MMAP_DATA ||
	    mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;
	TRY_ALLOC(like.base.path = (char *)perf_header_string(images->header, body));
	map->owner = mode == PERF_RECORD_MISC_KERNEL ? PERF_MAPPING_KERNEL : PERF_MAPPING_PROCESS;
	if (map->owner == PERF_MAPPING_KERNEL) {
		if (text_starts_with(like.base.path, PERF_KERNEL_NAME))
			return place_kernel(images, &like, mapping);
		TRY(classify_module(images->header, &like, mapping));
	} else if (is_anonymous(like.base.path)) {
		mapping->offset = mapping->start;
		return NULL;
	} else {
		TRY(classify_user(images, &like, mapping));
	}
	if (like.base.kind == IMAGE_UNKNOWN)
		mapping->offset = mapping->start;
	return take_image(images, &like, mapping);
}
