// SPDX-License-Identifier: GPL-2.0-only
/* Follows .gnu_debugaltlink, or DWARF 5's .debug_sup. */
#include "image/dwarf_supplement.h"

#include "base/cursor.h"
#include "base/text.h"
#include "image/companions.h"
#include "image/debuginfod.h"

struct link {
	const char *path; /* NULL if there is no link */
	struct image_id id;
};

static struct cursor section_contents(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	if (!elf_file_section(file, name, &header) || !elf_file_section_bytes(file, &header))
		return (struct cursor){ 0 };
	return cursor_over(file->bytes + header.sh_offset, header.sh_size);
}

static struct link make_link(const char *path, struct cursor id)
{
	struct link link = { path, { .kind = IMAGE_ID_BUILD, .size = cursor_left(&id) } };

	if (!cursor_left(&id) || cursor_left(&id) > IMAGE_ID_MAX_SIZE)
		return (struct link){ 0 };
	memcpy(link.id.bytes, id.at, link.id.size);
	return link;
}

/* Both ends have this section, with the same checksum. The supplement's has no path. */
static struct link read_standard_link(const struct elf_file *file)
{
	struct cursor contents = section_contents(file, ".debug_sup");

	cursor_bytes(&contents, 3); /* the version, and which end this is */

	const char *path = cursor_string(&contents);

	return make_link(path, cursor_part(&contents, cursor_varint(&contents)));
}

static struct link read_link(const struct elf_file *file)
{
	struct cursor contents = section_contents(file, ".gnu_debugaltlink");
	const char *path = cursor_string(&contents);

	return contents.failed ? read_standard_link(file) : make_link(path, contents);
}

const char *dwarf_supplement_path(const struct elf_file *debug)
{
	return read_link(debug).path;
}

static bool is_linked(const struct link *link, const struct elf_file *file)
{
	struct image_id build = elf_file_build_id(file);
	struct link back = read_standard_link(file);

	return image_id_equal(&build, &link->id) ||
	       (back.path && !*back.path && image_id_equal(&back.id, &link->id));
}

bool dwarf_supplement_matches(const struct elf_file *debug, const struct elf_file *file)
{
	struct link link = read_link(debug);

	return link.path && is_linked(&link, file);
}

/* Consumes the file. */
static struct elf_file *if_linked(const struct link *link, struct elf_file *file)
{
	if (file && is_linked(link, file))
		return file;
	elf_file_close(file);
	return NULL;
}

static struct elf_file *embedded(const struct link *link, struct cursor bundle)
{
	struct elf_file *found = NULL;

	while (!found && cursor_left(&bundle))
		found = if_linked(link, companions_open_next(&bundle, link->path));
	return found;
}

static struct elf_file *beside(const struct link *link, const char *root, const char *neighbour)
{
	return if_linked(link, places_open("%s%.*s%s", root, path_folder_length(neighbour),
					   neighbour, link->path));
}

static struct elf_file *at_its_path(const struct link *link, const struct elf_file *debug,
				    const struct places *places)
{
	if (*link->path == '/')
		return beside(link, places->sysroot, "") ?: beside(link, "", "");

	/* The debug file may have been reached through a link in .build-id, or be a copy. */
	SCOPED(drop_memory) char *real = realpath(debug->name, NULL);

	return beside(link, "", real ?: debug->name) ?:
		       beside(link, places->sysroot, places->path) ?: beside(link, "", places->path);
}

static struct elf_file *in_directories(const struct link *link, const struct places *places)
{
	struct debug_search search = places_debug_search(places);
	const char *below = strstr(link->path, "/.dwz/");
	struct elf_file *found = NULL;

	error_free(debug_file_find_by_id(&link->id, ".debug", &search, &found));
	vector_for_each(directory, &places->directories) {
		if (!found && below)
			found = if_linked(link, places_open("%s%s", *directory, below));
		if (!found)
			found = if_linked(link,
					  places_open("%s/%s", *directory, path_name(link->path)));
	}
	if (!found && below)
		found = if_linked(link, places_open(SYSTEM_DEBUG_DIRECTORY "%s", below));
	return found;
}

struct elf_file *dwarf_supplement_find(const struct elf_file *debug, const struct places *places,
				       struct problem *problem)
{
	struct link link = read_link(debug);

	if (!link.path)
		return NULL;

	struct elf_file *found = embedded(&link, places->companions);

	if (!places->is_sealed) {
		found = found ?: at_its_path(&link, debug, places) ?: in_directories(&link, places);
		found = found ?: if_linked(&link, debuginfod_fetch(&link.id, IMAGE_CACHE_DEBUG));
	}
	if (!found)
		problem_note(
			problem,
			error_new("%s keeps its functions' names in %s, which is missing or of "
				  "another build; give its folder with --debug-dir",
				  debug->name, link.path));
	return found;
}
