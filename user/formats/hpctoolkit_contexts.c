// SPDX-License-Identifier: GPL-2.0-only
/* Stacks are made only for the contexts that have a cost. */
#include "formats/hpctoolkit_contexts.h"

#include "base/text.h"

#define SECTION_CONTEXTS 3
#define UNKNOWN_ENTRY 0 /* above the stacks that could not be unwound */

/* An entry point begins as a context does, and is as long as one without words. */
enum {
	CONTEXT_CHILDREN_SIZE = 0x00,
	CONTEXT_CHILDREN = 0x08,
	CONTEXT_ID = 0x10,
	ENTRY_KIND = 0x14,
	CONTEXT_FLAGS = 0x14,
	CONTEXT_RELATION = 0x15,
	CONTEXT_KIND = 0x16,
	CONTEXT_WORD_COUNT = 0x17,
	CONTEXT_WORDS = 0x20,

	FUNCTION_NAME = 0x00,
	FUNCTION_MODULE = 0x08,
	FUNCTION_FILE = 0x18,
	PATH = 0x08, /* of a module or a file */
};

enum {
	HAS_FUNCTION = 1 << 0,
	HAS_LINE = 1 << 1,
	HAS_POINT = 1 << 2
};

enum {
	RELATION_ENCLOSED,
	RELATION_CALLED,
	RELATION_INLINED
};

enum {
	KIND_FUNCTION,
	KIND_LOOP
};

/* What a context says of itself. No string is NULL. */
struct description {
	uint8_t relation, kind;
	const char *name, *module, *file;
	uint32_t line;
};

static struct error *add_context(struct database_contexts *contexts,
				 const struct database_context *context)
{
	struct database_file *meta = contexts->meta;
	uint32_t id = context->offset ? database_number(meta, context->offset, CONTEXT_ID, 4) : 0;

	/* This also ends any cycle. */
	if (map_get(&contexts->indices, id, 0))
		database_fail(meta, context->offset, "two contexts have one ID");
	TRY(database_fault(meta));
	if (context->depth > IMPORT_MAX_DEPTH || context->nesting >= RECORDING_MAX_SCOPES - 1)
		return import_refused(
			&meta->import, context->offset,
			"it nests more than the limit of %d calls, or of %d contexts in a call; measure a shallower run",
			IMPORT_MAX_DEPTH, RECORDING_MAX_SCOPES - 1);
	TRY_ALLOC(contexts->all.count < INT32_MAX && vector_push(&contexts->all, *context) &&
		  map_put(&contexts->indices, id, 0, contexts->all.count));
	return NULL;
}

static struct error *add_children(struct database_contexts *contexts, uint32_t index)
{
	struct database_file *meta = contexts->meta;
	struct database_context parent = contexts->all.items[index];
	struct database_array bytes =
		database_array(meta, database_pointer(meta, parent.offset, CONTEXT_CHILDREN),
			       database_pointer(meta, parent.offset, CONTEXT_CHILDREN_SIZE), 1, 1);
	uint64_t at = bytes.offset, end = at + bytes.count;

	for (; at < end;
	     at += CONTEXT_WORDS + 8 * database_number(meta, at, CONTEXT_WORD_COUNT, 1)) {
		bool is_frame = !parent.depth ||
				database_number(meta, at, CONTEXT_RELATION, 1) == RELATION_CALLED;
		struct database_context child = { .offset = at,
						  .parent = index,
						  .depth = parent.depth + is_frame,
						  .nesting = is_frame ? 0 : parent.nesting + 1,
						  .is_cut = parent.is_cut };

		TRY(add_context(contexts, &child));
	}
	if (at != end)
		database_fail(meta, end, "a context is cut short");
	return database_fault(meta);
}

struct error *database_contexts_read(struct database_contexts *contexts)
{
	struct database_file *meta = contexts->meta;
	uint64_t section = database_section(meta, SECTION_CONTEXTS);
	struct database_array entries = database_array(
		meta, database_pointer(meta, section, 0), database_number(meta, section, 8, 2),
		database_number(meta, section, 10, 1), CONTEXT_WORDS);

	TRY(add_context(contexts, &(struct database_context){ 0 }));
	for (uint64_t i = 0; i < entries.count; i++) {
		struct database_context entry = { .offset = database_item(&entries, i) };

		entry.is_cut = database_number(meta, entry.offset, ENTRY_KIND, 2) == UNKNOWN_ENTRY;
		TRY(add_context(contexts, &entry));
	}
	for (uint32_t index = 1; index < contexts->all.count; index++)
		TRY(add_children(contexts, index));
	return NULL;
}

static struct description describe(struct database_file *meta, uint64_t context)
{
	uint8_t flags = database_number(meta, context, CONTEXT_FLAGS, 1);
	struct description own = { database_number(meta, context, CONTEXT_RELATION, 1),
				   database_number(meta, context, CONTEXT_KIND, 1),
				   "",
				   "",
				   "",
				   0 };
	size_t word = CONTEXT_WORDS;

	if (flags & HAS_FUNCTION) {
		uint64_t function = database_pointer(meta, context, word);

		own.name = database_string(meta, function, FUNCTION_NAME);
		if (function) {
			own.module = database_string(
				meta, database_pointer(meta, function, FUNCTION_MODULE), PATH);
			own.file = database_string(
				meta, database_pointer(meta, function, FUNCTION_FILE), PATH);
		}
		word += 8;
	}
	if (flags & HAS_LINE) {
		own.file = database_string(meta, database_pointer(meta, context, word), PATH);
		own.line = database_number(meta, context, word + 8, 4);
		word += 16;
	}
	if (flags & HAS_POINT) {
		own.module = database_string(meta, database_pointer(meta, context, word), PATH);
		word += 16;
	}
	if (word > CONTEXT_WORDS + 8 * database_number(meta, context, CONTEXT_WORD_COUNT, 1))
		database_fail(meta, context, "a context is shorter than its flags say");
	return own;
}

/* hpcstruct appends " [libm.so.6]" to a library's names, and makes some up. */
static const char *plain_name(struct database_contexts *contexts, const struct description *own)
{
	const char *suffix = strrchr(own->name, '['), *module = basename(own->module);
	size_t length = strlen(module);

	if (text_starts_with(own->name, "<unknown procedure>"))
		return "";
	if (!suffix || suffix == own->name || suffix[-1] != ' ' ||
	    strncmp(suffix + 1, module, length) || strcmp(suffix + 1 + length, "]"))
		return own->name;
	return strings_intern_bytes(&contexts->names, own->name, suffix - 1 - own->name);
}

/* Code without lines is in a file "[libm.so.6]", and a copy of /a/b.c is at src/a/b.c. */
static const char *original_path(const char *file)
{
	if (text_starts_with(file, "src/"))
		return file + strlen("src");
	return *file == '[' || *file == '<' ? "" : file;
}

static struct error *add_scopes(struct database_contexts *contexts, const struct description *own)
{
	struct recording_scope scope = { "", original_path(own->file), own->line, false };

	if (!contexts->scopes.count || own->kind == KIND_FUNCTION ||
	    own->relation == RELATION_INLINED) {
		TRY_ALLOC(scope.name = plain_name(contexts, own));
		TRY_ALLOC(vector_push(&contexts->scopes, scope));
	} else if (*scope.file) {
		contexts->scopes.items[contexts->scopes.count - 1].file = scope.file;
		contexts->scopes.items[contexts->scopes.count - 1].line = scope.line;
	}
	if (own->kind == KIND_LOOP)
		TRY_ALLOC(
			vector_push(&contexts->scopes,
				    (struct recording_scope){ "", scope.file, scope.line, true }));
	return NULL;
}

static uint32_t caller_of(const struct database_contexts *contexts, uint32_t index)
{
	while (contexts->all.items[index].nesting)
		index = contexts->all.items[index].parent;
	return contexts->all.items[index].parent;
}

/* The caller has its stack already. */
static struct error *define_stack(struct database_contexts *contexts, uint32_t index)
{
	struct database_context *all = contexts->all.items;
	uint32_t caller = caller_of(contexts, index), image, frame;
	const char *module = "";

	contexts->members.count = contexts->scopes.count = 0;
	for (uint32_t member = index; member != caller; member = all[member].parent)
		TRY_ALLOC(vector_push(&contexts->members, member));
	while (contexts->members.count) {
		uint32_t member = contexts->members.items[--contexts->members.count];
		struct description own = describe(contexts->meta, all[member].offset);

		module = *module ? module : own.module;
		TRY(add_scopes(contexts, &own));
	}
	TRY(database_fault(contexts->meta));
	TRY(builder_image(contexts->builder, IMAGE_NAMED, module, NULL, &image));
	TRY(builder_named_frame(contexts->builder, image, contexts->scopes.items,
				contexts->scopes.count, false, &frame));
	return builder_stack(contexts->builder, all[caller].stack, frame, &all[index].stack);
}

struct error *database_contexts_place(struct database_contexts *contexts, uint32_t index,
				      struct recording_sample *sample)
{
	const struct database_context *all = contexts->all.items;

	for (uint32_t at = index; all[at].depth && !all[at].stack; at = caller_of(contexts, at))
		TRY_ALLOC(vector_push(&contexts->callers, at));
	while (contexts->callers.count)
		TRY(define_stack(contexts, contexts->callers.items[--contexts->callers.count]));
	sample->stack = all[index].stack;
	sample->stop = all[index].is_cut ? HPROF_STOP_NO_RULE : HPROF_STOP_ROOT;
	return NULL;
}

void database_contexts_free(struct database_contexts *contexts)
{
	vector_free(&contexts->all);
	map_free(&contexts->indices);
	vector_free(&contexts->callers);
	vector_free(&contexts->members);
	vector_free(&contexts->scopes);
	strings_free(&contexts->names);
}
