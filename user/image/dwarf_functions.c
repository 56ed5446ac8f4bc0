// SPDX-License-Identifier: GPL-2.0-only
/*
 * Most of a unit describes types, and nearly all functions lie at its top level or in namespaces.
 * Only when an address is in none of those are classes and functions searched for nested ones.
 */
#include "image/dwarf_functions.h"

#include <dwarf.h>

static void note_damage(const struct dwarf_functions *functions)
{
	const struct debug_sections *sections = functions->reader.lists;

	problem_note_damage(sections->problem, sections->file->name, ".debug_info");
}

/* As dwarf_child(): 0 if there is one, 1 if there is none, and -1 for damage. */
static int first_child(const struct dwarf_functions *functions, Dwarf_Die *parent, int depth,
		       Dwarf_Die *child)
{
	const struct debug_sections *sections = functions->reader.lists;
	int end = dwarf_child(parent, child);

	if (end || depth < DWARF_MAX_DEPTH)
		return end;
	problem_note(
		sections->problem,
		error_new(
			"%s nests its scopes more than the limit of %d deep, so inlined frames are missing",
			sections->file->name, DWARF_MAX_DEPTH));
	return 1;
}

static bool has_code(Dwarf_Die *entry)
{
	return dwarf_hasattr(entry, DW_AT_low_pc) || dwarf_hasattr(entry, DW_AT_ranges);
}

static struct error *add_function(struct dwarf_functions *functions, Dwarf_Die *entry)
{
	struct attributes attributes;

	if (!attributes_read(entry, &attributes))
		note_damage(functions);
	TRY_ALLOC(vector_push(&functions->list, (struct dwarf_function){ .entry = *entry }));
	return range_reader_add(&functions->reader, &attributes, &functions->function_at,
				functions->list.count - 1);
}

static bool may_hold_functions(const struct dwarf_functions *functions, int tag)
{
	switch (tag) {
	case DW_TAG_namespace:
	case DW_TAG_module:
		return true;
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return functions->indexed == INDEXED_ALL;
	default:
		return false;
	}
}

static struct error *add_functions(struct dwarf_functions *functions, Dwarf_Die *parent, int depth)
{
	Dwarf_Die entry;
	int end;

	for (end = first_child(functions, parent, depth, &entry); !end;
	     end = dwarf_siblingof(&entry, &entry)) {
		int tag = dwarf_tag(&entry);

		if (tag == DW_TAG_subprogram && has_code(&entry))
			TRY(add_function(functions, &entry));
		if (may_hold_functions(functions, tag))
			TRY(add_functions(functions, &entry, depth + 1));
	}
	if (end < 0)
		note_damage(functions);
	return NULL;
}

/* Seals the map also after a failure, so that it stays safe to search. */
static struct error *seal(struct range_map *map, struct error *error)
{
	return range_map_seal(map, HIGHEST_WINS) || error ? error : error_no_memory();
}

struct error *dwarf_functions_find(struct dwarf_functions *functions, uint64_t address,
				   struct dwarf_function **function)
{
	const struct address_range *range;

	*function = NULL;
	while (!(range = range_map_find(&functions->function_at, address))) {
		if (functions->indexed == INDEXED_ALL)
			return NULL;
		dwarf_functions_free(functions);
		functions->indexed++;
		TRY(seal(&functions->function_at, add_functions(functions, &functions->root, 0)));
	}
	*function = &functions->list.items[range->value];
	return NULL;
}

static struct error *add_call(const struct dwarf_functions *functions,
			      struct dwarf_function *function, Dwarf_Die *entry, uint32_t caller)
{
	struct attributes attributes;
	Dwarf_Die callee;

	if (!attributes_read(entry, &attributes))
		note_damage(functions);
	if (!attribute_reference(&attributes.origin, &callee))
		callee = *entry;

	struct inlined_call call = {
		.callee = callee.addr,
		.callee_unit = callee.cu,
		.caller = caller,
		.file = attributes.call_file.form ? attribute_number(&attributes.call_file)
						  : UINT32_MAX,
		.line = attribute_number(&attributes.call_line),
	};

	TRY_ALLOC(vector_push(&function->calls, call));
	return range_reader_add(&functions->reader, &attributes, &function->call_at,
				function->calls.count - 1);
}

static struct error *add_calls(const struct dwarf_functions *functions,
			       struct dwarf_function *function, Dwarf_Die *parent, int depth,
			       uint32_t caller)
{
	Dwarf_Die entry;
	int end;

	for (end = first_child(functions, parent, depth, &entry); !end;
	     end = dwarf_siblingof(&entry, &entry)) {
		int tag = dwarf_tag(&entry);

		if (tag == DW_TAG_inlined_subroutine) {
			TRY(add_call(functions, function, &entry, caller));
			TRY(add_calls(functions, function, &entry, depth + 1,
				      function->calls.count - 1));
		} else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
			   tag == DW_TAG_catch_block) {
			TRY(add_calls(functions, function, &entry, depth + 1, caller));
		}
	}
	if (end < 0)
		note_damage(functions);
	return NULL;
}

struct error *dwarf_function_find_call(const struct dwarf_functions *functions,
				       struct dwarf_function *function, uint64_t address,
				       uint32_t *call)
{
	if (!function->calls_indexed) {
		function->calls_indexed = true;
		TRY(seal(&function->call_at,
			 add_calls(functions, function, &function->entry, 0, NO_CALLER)));
	}

	const struct address_range *range = range_map_find(&function->call_at, address);

	*call = range ? range->value : NO_CALLER;
	return NULL;
}

void dwarf_functions_free(struct dwarf_functions *functions)
{
	vector_for_each(function, &functions->list) {
		vector_free(&function->calls);
		vector_free(&function->call_at.ranges);
	}
	vector_free(&functions->list);
	vector_free(&functions->function_at.ranges);
}
