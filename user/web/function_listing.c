// SPDX-License-Identifier: GPL-2.0-only
#include "web/function_listing.h"

#include "profile/sources.h"
#include "report/annotate.h"

#define MAX_FILES 8
#define MAX_HOLDERS 50
#define MAX_ROWS 50000
#define MAX_LINE_BYTES 400

/* A longer listing is shown only around its samples. */
#define MAX_UNFOLDED_LINES 300
#define MAX_UNFOLDED_INSTRUCTIONS 1000
#define CONTEXT_ROWS 6
#define MARGIN_LINES 25 /* around a whole function, whose ends are not known */

/* What a frame has of the listed function. */
enum presence {
	ABSENT,
	CALLING, /* something that was inlined into it */
	INNERMOST
};

static bool is_listed(const struct function_listing *listing,
		      const struct profile_function *function)
{
	return function->name == listing->function->name && !function->is_loop &&
	       (!listing->by_label || function->label == listing->function->label);
}

static struct error *add_line(struct function_listing *listing, const struct profile_scope *scope,
			      uint64_t weight)
{
	if (!scope->file || !scope->line)
		return NULL;

	uint32_t file = intern(&listing->files, &(struct listed_part){ .key = scope->file }, key);
	struct listed_line line = { file, scope->line, 0 };
	uint32_t number = file ? intern(&listing->lines, &line, line) : 0;

	TRY_ALLOC(number);
	listing->lines.items[number].weight += weight;
	listing->files.items[file].weight += weight;
	return NULL;
}

static struct error *add_spot(struct function_listing *listing, const struct spot *spot,
			      uint8_t *presence)
{
	const struct profile *profile = listing->choice->profile;
	const struct profile_frame *frame = &profile->frames.items[spot->frame];
	const struct profile_scope *scopes = profile_scopes_of(profile, frame);
	struct listed_part holder = { .key = &profile->functions.items[spot->function] };
	uint64_t weight = spot->self.weight + spot->callee_weight;
	bool is_inside = false, is_held = false;

	for (uint32_t i = 0; frame->image == listing->function->image && i < frame->scope_count;
	     i++) {
		const struct profile_function *function =
			&profile->functions.items[scopes[i].function];
		bool enters_loop = i + 1 < frame->scope_count &&
				   profile->functions.items[scopes[i + 1].function].is_loop;

		is_inside = function->is_loop ? is_inside : is_listed(listing, function);
		is_held |= is_inside;
		if (is_inside)
			TRY(add_line(listing, &scopes[i], enters_loop ? 0 : weight));
	}
	if (!is_held)
		return NULL;
	*presence = is_inside ? INNERMOST : CALLING;

	uint32_t number = intern(&listing->holders, &holder, key);

	TRY_ALLOC(number);
	listing->holders.items[number].weight += weight;
	return NULL;
}

struct error *function_listing_find(struct function_listing *listing)
{
	const struct profile *profile = listing->choice->profile;
	SCOPED(drop_memory) uint8_t *presences = calloc(profile->frames.count + 1, 1);
	SCOPED(drop_memory) bool *is_below = calloc(profile->nodes.count + 1, sizeof(*is_below));

	TRY_ALLOC(presences && is_below);
	vector_for_each(spot, &listing->annotator->code.spots)
		TRY(add_spot(listing, spot, &presences[spot->frame]));

	/* Overloads and copies may call each other, so their rows of a flat view do not add up. */
	interned_for_each(node, &profile->nodes)
		is_below[node - profile->nodes.items] =
			is_below[node->parent] || presences[node->frame] != ABSENT;
	interned_for_each(cost, &profile->costs) {
		if (!is_below[cost->node] ||
		    !selection_includes(&listing->choice->selection, profile, cost))
			continue;
		listing->total_weight += cost->amount.weight;
		if (presences[profile->nodes.items[cost->node].frame] == INNERMOST)
			listing->self_weight += cost->amount.weight;
	}
	return NULL;
}

/* The heaviest part that is lighter than `last`, or equal and later; NULL for the first. */
static const struct listed_part *next_part(const struct listed_part *parts, size_t count,
					   const struct listed_part *last)
{
	const struct listed_part *best = NULL;

	for (const struct listed_part *part = parts + 1; count && part < parts + count; part++)
		if ((!last || (COMPARE(last->weight, part->weight) ?: COMPARE(part, last)) > 0) &&
		    (!best || part->weight > best->weight))
			best = part;
	return best;
}

/* Rows are shown if they are near one that is marked. */
struct folder {
	VECTOR(uint64_t) marks; /* in order */
	size_t next;
	bool shows_all;
};

static void folder_free(struct folder *folder)
{
	vector_free(&folder->marks);
}

/* The first row from `row` on that is shown, or UINT64_MAX. Rows must only grow. */
static uint64_t next_shown(struct folder *folder, uint64_t row)
{
	const uint64_t *marks = folder->marks.items;

	while (folder->next < folder->marks.count && marks[folder->next] + CONTEXT_ROWS < row)
		folder->next++;
	if (folder->next == folder->marks.count)
		return folder->shows_all ? row : UINT64_MAX;

	/* A fold takes a row itself. */
	return folder->shows_all || marks[folder->next] <= row + CONTEXT_ROWS + 2
		       ? row
		       : marks[folder->next] - CONTEXT_ROWS;
}

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static json_t *line_text(const struct source_file *file, uint64_t line)
{
	SCOPED(buffer_free) struct buffer indented = { 0 };

	if (!file || line > file->line_starts.count)
		return json_null();

	const char *text = (const char *)file->text.bytes + file->line_starts.items[line - 1];
	size_t length = strnlen(text, MAX_LINE_BYTES);

	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	buffer_printf(&indented, "%*s%.*s%s", file->indents.items[line - 1], "", (int)length, text,
		      text[length] ? "..." : "");
	return json_text(buffer_text(&indented));
}

static json_t *line_json(const struct source_file *file, uint64_t line, const struct flat_row *cost)
{
	return JSON_MEMBERS({ "line", json_figure(line) }, { "text", line_text(file, line) },
			    { "weight", json_figure(cost ? cost->self.weight : 0) },
			    { "total_weight", json_figure(cost ? cost->total_weight : 0) });
}

/* Puts `problem` and `newer`. The file is NULL if there is no text to trust. */
static struct error *put_problem(struct json_stream *json, const struct function_listing *listing,
				 struct source_place last, const struct source_file **file)
{
	const struct served_choice *choice = listing->choice;

	source_files_text(choice->sources,
			  profile_built_unix_ns(choice->profile, listing->function->image), last);
	TRY_ALLOC(*file = source_files_get(choice->sources, last.file));

	const char *problem = (*file)->problem ? (*file)->problem->message : NULL;

	json_put(json, "problem", json_text(problem));
	json_put(json, "newer", json_boolean(!problem && (*file)->is_newer));
	*file = problem ? NULL : *file;
	return NULL;
}

static struct error *put_file(struct json_stream *json, const struct function_listing *listing,
			      const struct listed_part *part, const struct flat_view *costs,
			      bool all)
{
	SCOPED(folder_free) struct folder folder = { 0 };
	SCOPED(map_free) struct map rows = { 0 };
	const struct listed_line *hottest = NULL;
	const struct source_file *file;
	size_t count = 0;

	interned_for_each(line, &listing->lines) {
		if (&listing->files.items[line->file] != part)
			continue;
		TRY_ALLOC(vector_push(&folder.marks, line->line));
		hottest = !hottest || line->weight > hottest->weight ? line : hottest;
	}
	vector_for_each(row, &costs->rows)
		TRY_ALLOC(row->file != part->key || map_put_pointer(&rows, row->line, 0, row));
	if (!hottest)
		return NULL;
	vector_sort(&folder.marks, ascending);

	uint64_t first = folder.marks.items[0], last = folder.marks.items[folder.marks.count - 1];

	json_begin_object(json, NULL);
	json_put(json, "file", json_text(part->key));
	json_put(json, "hottest_line", json_figure(hottest->line));
	TRY(put_problem(json, listing, (struct source_place){ part->key, last }, &file));
	json_begin_array(json, "lines");
	for (size_t i = 0; !file && i < folder.marks.count && count++ < MAX_ROWS; i++)
		json_put(json, NULL,
			 line_json(NULL, folder.marks.items[i],
				   map_get_pointer(&rows, folder.marks.items[i], 0)));
	folder.shows_all = all || last - first <= MAX_UNFOLDED_LINES;
	last = file ? MIN(last + MARGIN_LINES, file->line_starts.count) : 0;
	for (uint64_t line = first - MIN(first - 1, MARGIN_LINES);
	     (line = next_shown(&folder, line)) <= last && count++ < MAX_ROWS; line++)
		json_put(json, NULL, line_json(file, line, map_get_pointer(&rows, line, 0)));
	json_end(json);
	json_put(json, "cut", json_boolean(count > MAX_ROWS));
	json_end(json);
	return NULL;
}

struct error *function_listing_put_files(struct json_stream *json,
					 const struct function_listing *listing,
					 const struct flat_view *costs, bool all)
{
	const struct listed_part *part = NULL;

	json_put(json, "file_count", json_figure(interned_count(&listing->files)));
	json_begin_array(json, "files");
	for (size_t i = 0; i < MIN(interned_count(&listing->files), MAX_FILES); i++) {
		part = next_part(listing->files.items, listing->files.count, part);
		TRY(put_file(json, listing, part, costs, all));
	}
	json_end(json);
	return NULL;
}

/* The line of the listed function that an instruction comes from, through any inlined calls. */
static struct source_place own_place(const struct function_listing *listing,
				     const struct annotation *annotation,
				     const struct annotated_instruction *instruction)
{
	struct source_place place = instruction->origin.place;

	for (uint32_t at = instruction->level; at; at = annotation->levels.items[at - 1].parent) {
		const struct annotated_level *level = &annotation->levels.items[at - 1];

		if (level->inlined == listing->function->name)
			return place;
		place = level->inlined ? level->place : place;
	}
	return annotation->function->name == listing->function->name ? place
								     : (struct source_place){ 0 };
}

static json_t *instruction_json(const struct function_listing *listing,
				const struct annotation *annotation,
				const struct annotated_instruction *instruction)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	const struct hot_loop *loop = annotation_loop(annotation, instruction->loop);
	struct source_place place = own_place(listing, annotation, instruction);
	json_t *object =
		JSON_MEMBERS({ "index", json_figure(instruction - annotation->instructions.items) },
			     { "address", json_address(instruction->address) },
			     { "text", json_text(listing_put_instruction(&text, instruction)) },
			     { "weight", json_figure(instruction->self.weight) },
			     { "total_weight",
			       json_figure(instruction->self.weight + instruction->callee_weight) },
			     { "loop_depth", json_figure(loop ? loop->depth : 0) });

	/* The rest is there only where it applies, as these are most of a saved page. */
	if (place.file)
		object = json_with_members(object,
					   JSON_MEMBERS({ "file", json_text(basename(place.file)) },
							{ "line", json_figure(place.line) }));
	if (instruction->origin.inlined && instruction->origin.inlined != listing->function->name)
		object =
			json_with_member(object, "inlined", json_text(instruction->origin.inlined));
	if (instruction->follows_gap)
		object = json_with_member(object, "follows_gap", json_true());
	if (instruction->jumps)
		object = json_with_member(object, "jump", json_address(instruction->jump_target));
	return object;
}

static struct error *put_instructions(struct json_stream *json,
				      const struct function_listing *listing,
				      const struct annotation *annotation, bool all)
{
	const struct annotated_instruction *instructions = annotation->instructions.items;
	size_t end = annotation_is_imported(annotation) ? 0 : annotation->instructions.count;
	SCOPED(folder_free)
	struct folder folder = { .shows_all = all || end <= MAX_UNFOLDED_INSTRUCTIONS };
	size_t count = 0;

	for (size_t i = 0; i < end; i++)
		TRY_ALLOC(!(instructions[i].self.samples || instructions[i].callee_weight) ||
			  vector_push(&folder.marks, i));
	json_put(json, "instruction_count", json_figure(end));
	json_begin_array(json, "instructions");
	for (uint64_t i = 0; (i = next_shown(&folder, i)) < end && count++ < MAX_ROWS; i++)
		json_put(json, NULL, instruction_json(listing, annotation, &instructions[i]));
	json_end(json);
	json_put(json, "cut", json_boolean(count > MAX_ROWS));
	return NULL;
}

struct error *function_listing_put_code(struct json_stream *json,
					const struct function_listing *listing, const char *holder,
					bool all)
{
	const struct profile_function *functions = listing->choice->profile->functions.items;
	const struct profile_function *chosen = NULL;
	SCOPED(annotation_free) struct annotation annotation = { 0 };
	const struct listed_part *part = NULL;

	json_begin_object(json, "code");
	json_put(json, "holder_count", json_figure(interned_count(&listing->holders)));
	json_begin_array(json, "holders");
	for (size_t i = 0; i < MIN(interned_count(&listing->holders), MAX_HOLDERS); i++) {
		part = next_part(listing->holders.items, listing->holders.count, part);

		const struct profile_function *function = part->key;

		if (!chosen || (holder && route_names(holder, function->label)))
			chosen = function;
		json_put(json, NULL, json_text(function->label));
	}
	json_end(json);
	vector_for_each(row, &listing->annotator->code.functions.rows) {
		if (&functions[row->function] != chosen)
			continue;
		TRY(annotation_build(listing->annotator, row, &annotation));
		json_put(json, "holder", json_text(annotation.function->label));
		json_put(json, "code_problem", json_text(annotation.code_problem));
		json_put(json, "lines_problem", json_text(annotation.lines_problem));
		TRY(put_instructions(json, listing, &annotation, all));
		break;
	}
	json_end(json);
	return NULL;
}

void function_listing_free(struct function_listing *listing)
{
	interned_free(&listing->files);
	interned_free(&listing->holders);
	interned_free(&listing->lines);
}
