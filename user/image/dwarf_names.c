// SPDX-License-Identifier: GPL-2.0-only
/*
 * A mangled name says it all, and reads as the function's symbol does. gcc gives none to what is
 * local to a file or a function, so those names are joined from the scopes that hold them.
 */
#include "image/dwarf_names.h"

#include <dwarf.h>

#include "image/demangle.h"

#define MAX_SCOPES 64

/* The positions of an entry's children, in order. */
struct children {
	VECTOR(void *) list;
};

struct declaration {
	Dwarf_Die entry; /* at the end of the references */
	const char *name, *linkage_name;
};

static struct declaration find_declaration(Dwarf_Die entry)
{
	struct declaration found = { .entry = entry };
	struct attributes attributes;

	for (int step = 0; step < DWARF_MAX_REFERENCES; step++) {
		found.entry = entry;
		attributes_read(&entry, &attributes);
		found.name = found.name ?: attribute_string(&attributes.name);
		found.linkage_name =
			found.linkage_name ?: attribute_string(&attributes.linkage_name);
		if (!attribute_reference(&attributes.origin, &entry))
			break;
	}
	return found;
}

static struct error *list_children(struct dwarf_names *names, Dwarf_Die *parent,
				   struct children **out)
{
	struct children *children = map_get_pointer(&names->children, (uintptr_t)parent->addr, 0);
	Dwarf_Die child;

	*out = children;
	if (children)
		return NULL;
	children = calloc(1, sizeof(*children));
	if (!children || !map_put_pointer(&names->children, (uintptr_t)parent->addr, 0, children)) {
		free(children);
		return error_no_memory();
	}
	*out = children;
	for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
		TRY_ALLOC(vector_push(&children->list, child.addr));
	return NULL;
}

/* Entries do not point to their parents, so this descends from the root. A root has none. */
static struct error *find_parent(struct dwarf_names *names, Dwarf_Die *entry, Dwarf_Die *parent,
				 bool *found)
{
	Dwarf_Die scope;

	*found = false;
	if (!dwarf_diecu(entry, &scope, NULL, NULL))
		return NULL;
	for (int depth = 0; depth < DWARF_MAX_DEPTH; depth++) {
		struct children *children;
		size_t at = 0;

		TRY(list_children(names, &scope, &children));
		if (!children->list.count || children->list.items[0] > entry->addr)
			break;
		for (size_t count = children->list.count; count > 1; count -= count / 2)
			if (children->list.items[at + count / 2] <= entry->addr)
				at += count / 2;
		if (children->list.items[at] == entry->addr) {
			*found = true;
			break;
		}
		scope = (Dwarf_Die){ .addr = children->list.items[at], .cu = scope.cu };
		if (dwarf_tag(&scope) != DW_TAG_lexical_block)
			*parent = scope;
	}
	*found = *found && parent->addr;
	return NULL;
}

/* False, with nothing appended, if it is not mangled: a C function may have an assembler name. */
static bool put_demangled(struct buffer *to, const char *symbol)
{
	size_t start = to->size;

	if (!symbol)
		return false;

	const char *name = demangle(to, symbol, NAME_SHORT);

	if (!to->failed && strcmp(name + start, symbol) != 0 &&
	    (symbol[0] == '_' || strstr(name + start, "::")))
		return true;
	to->size = start;
	return false;
}

static const char *stand_in_for(Dwarf_Die *nameless)
{
	return dwarf_tag(nameless) == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
}

static bool has_scopes(unsigned int language)
{
	return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
	       language != DW_LANG_C11 && language != DW_LANG_Mips_Assembler;
}

static struct error *put_scopes(struct dwarf_names *names, struct declaration *inner, int depth,
				struct buffer *to)
{
	Dwarf_Die parent = { 0 };
	bool found;

	TRY(find_parent(names, &inner->entry, &parent, &found));
	if (!found || depth == MAX_SCOPES)
		return NULL;

	struct declaration scope = find_declaration(parent);

	if (dwarf_tag(&parent) != DW_TAG_subprogram || !put_demangled(to, scope.linkage_name)) {
		bool lambda = !scope.name && inner->name && !strncmp(inner->name, "operator()", 10);

		TRY(put_scopes(names, &scope, depth + 1, to));
		buffer_printf(to, "%s", scope.name ?: lambda ? "{lambda}" : stand_in_for(&parent));
	}
	buffer_printf(to, "::");
	return NULL;
}

static struct error *compose(struct dwarf_names *names, struct declaration *function,
			     unsigned int language, struct buffer *to)
{
	if (put_demangled(to, function->linkage_name))
		return NULL;
	/* An OpenMP region has its symbol for a name. */
	if (!function->name || strstr(function->name, "._omp_fn.") ||
	    strstr(function->name, ".omp_outlined")) {
		demangle(to, function->name ?: function->linkage_name ?: "", NAME_SHORT);
		return NULL;
	}
	if (has_scopes(language))
		TRY(put_scopes(names, function, 0, to));
	buffer_printf(to, "%s", function->name);
	return NULL;
}

struct error *dwarf_names_find(struct dwarf_names *names, Dwarf_Die function, unsigned int language,
			       const char **name)
{
	*name = map_get_pointer(&names->by_entry, (uintptr_t)function.addr, 0);
	if (!*name) {
		SCOPED(buffer_free) struct buffer text = { 0 };
		struct declaration declaration = find_declaration(function);

		TRY(compose(names, &declaration, language, &text));
		*name = strings_intern(&names->pool, buffer_text(&text));
		TRY_ALLOC(*name && !text.failed &&
			  map_put_pointer(&names->by_entry, (uintptr_t)function.addr, 0, *name));
	}
	if (!**name)
		*name = NULL;
	return NULL;
}

void dwarf_names_free(struct dwarf_names *names)
{
	map_for_each(entry, &names->children) {
		struct children *children = map_entry_pointer(entry);

		vector_free(&children->list);
		free(children);
	}
	map_free(&names->children);
	map_free(&names->by_entry);
	strings_free(&names->pool);
}
