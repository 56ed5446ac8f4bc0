// SPDX-License-Identifier: GPL-2.0-only
/* Elements that hprof has no use for, such as topologies, are passed over. */
#include "formats/cube_anchor.h"

#include <expat.h>
#include <strings.h>

#include "image/unpack.h"

enum element_kind {
	ELEMENT_OTHER,
	ELEMENT_CUBE,
	ELEMENT_METRIC,
	ELEMENT_REGION,
	ELEMENT_CALL_PATH,
	ELEMENT_PROCESS,
	ELEMENT_LOCATION,
};

struct element {
	enum element_kind kind;
	uint32_t index; /* among those of its kind */
};

struct parser {
	struct cube_anchor *anchor;
	const struct import *import;
	XML_Parser xml;
	uint64_t offset; /* of the member */
	bool was_packed;

	VECTOR(struct element) open;
	struct map region_numbers, metric_ids;
	struct buffer text; /* since the last start tag */
	struct error *error;
};

static void parser_free(struct parser *parser)
{
	XML_ParserFree(parser->xml);
	vector_free(&parser->open);
	map_free(&parser->region_numbers);
	map_free(&parser->metric_ids);
	buffer_free(&parser->text);
}

static uint64_t offset_of(const struct parser *parser)
{
	return parser->offset +
	       (parser->was_packed ? 0 : MAX(XML_GetCurrentByteIndex(parser->xml), 0));
}

static struct error *damaged(const struct parser *parser, const char *cause)
{
	return import_damaged(parser->import, offset_of(parser), "line %ju of " CUBE_ANCHOR ": %s",
			      (uintmax_t)XML_GetCurrentLineNumber(parser->xml), cause);
}

static struct error *past_limit(const struct parser *parser, int limit, const char *what)
{
	return import_refused(parser->import, offset_of(parser),
			      "it has more than the limit of %d %s; prune it with cube_cut", limit,
			      what);
}

static const char *attribute(const char **attributes, const char *name)
{
	for (; *attributes; attributes += 2)
		if (!strcasecmp(*attributes, name))
			return attributes[1];
	return "";
}

/* UINT32_MAX for anything else, such as the -1 of an unknown line. */
static uint32_t number_in(const char *text)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 10);

	return end == text || *end ? UINT32_MAX : MIN(number, UINT32_MAX);
}

static const char *keep(struct parser *parser, const char *text)
{
	return strings_intern(&parser->anchor->strings, text);
}

static struct error *begin_metric(struct parser *parser, uint32_t id, const char **attributes)
{
	struct cube_metric metric = { id, "", keep(parser, attribute(attributes, "type")), "", "" };

	if (map_get(&parser->metric_ids, id, 0))
		return damaged(parser, "two metrics have one ID");
	TRY_ALLOC(metric.kind && map_put(&parser->metric_ids, id, 0, true) &&
		  vector_push(&parser->anchor->metrics, metric));
	return NULL;
}

static struct error *begin_region(struct parser *parser, uint32_t id, const char **attributes)
{
	uint32_t line = number_in(attribute(attributes, "begin"));
	struct cube_region region = { "", "", keep(parser, attribute(attributes, "mod")),
				      line == UINT32_MAX ? 0 : line };

	if (map_get(&parser->region_numbers, id, 0))
		return damaged(parser, "two regions have one ID");
	TRY_ALLOC(region.module && vector_push(&parser->anchor->regions, region) &&
		  map_put(&parser->region_numbers, id, 0, parser->anchor->regions.count));
	return NULL;
}

static struct error *begin_call_path(struct parser *parser, uint32_t id, const char **attributes,
				     struct element outer)
{
	uint32_t region =
		map_get(&parser->region_numbers, number_in(attribute(attributes, "calleeId")), 0);
	uint32_t parent = outer.kind == ELEMENT_CALL_PATH ? outer.index : CUBE_NO_PARENT;

	if (!region)
		return damaged(parser, "a call path names a region that is not defined");
	TRY_ALLOC(vector_push(&parser->anchor->call_paths,
			      (struct cube_call_path){ id, parent, region - 1 }));
	return NULL;
}

static struct error *begin_location(struct parser *parser, uint32_t id, struct element outer)
{
	if (outer.kind != ELEMENT_PROCESS)
		return damaged(parser, "a location is in no process");
	TRY_ALLOC(vector_push(&parser->anchor->locations,
			      (struct cube_location){ "", id, outer.index }));
	return NULL;
}

static struct error *take_property(struct parser *parser, const char **attributes)
{
	const char *key = attribute(attributes, "key"), *value = attribute(attributes, "value");

	if (!strcmp(key, "Creator"))
		TRY_ALLOC(parser->anchor->creator = keep(parser, value));
	if (!strcmp(key, "CLUSTERING"))
		parser->anchor->is_clustered = !strcmp(value, "ON");
	return NULL;
}

/* The element that a start tag would be. Cube 4.0 had the second names. */
static struct element next_element(const struct cube_anchor *anchor, const char *name)
{
	if (!strcmp(name, "cnode"))
		return (struct element){ ELEMENT_CALL_PATH, anchor->call_paths.count };
	if (!strcmp(name, "region"))
		return (struct element){ ELEMENT_REGION, anchor->regions.count };
	if (!strcmp(name, "metric"))
		return (struct element){ ELEMENT_METRIC, anchor->metrics.count };
	if (!strcmp(name, "locationgroup") || !strcmp(name, "process"))
		return (struct element){ ELEMENT_PROCESS, anchor->processes.count };
	if (!strcmp(name, "location") || !strcmp(name, "thread"))
		return (struct element){ ELEMENT_LOCATION, anchor->locations.count };
	return (struct element){ .kind = strcmp(name, "cube") ? ELEMENT_OTHER : ELEMENT_CUBE };
}

static struct error *begin_element(struct parser *parser, const char *name, const char **attributes)
{
	struct element element = next_element(parser->anchor, name), outer = { 0 };
	uint32_t id = number_in(attribute(attributes, "id"));

	if (parser->open.count)
		outer = parser->open.items[parser->open.count - 1];
	else if (element.kind != ELEMENT_CUBE)
		return damaged(parser, "the outermost element is not <cube>");
	if (parser->open.count > IMPORT_MAX_DEPTH + 1) /* with <cube> and <program> */
		return past_limit(parser, IMPORT_MAX_DEPTH, "levels");
	if (element.index >= CUBE_MAX_ITEMS)
		return past_limit(parser, CUBE_MAX_ITEMS, "elements of one kind");
	if (element.kind > ELEMENT_CUBE && id == UINT32_MAX)
		return damaged(parser, "an element lacks its ID");
	TRY_ALLOC(vector_push(&parser->open, element));
	parser->text.size = 0;

	switch (element.kind) {
	case ELEMENT_METRIC:
		return begin_metric(parser, id, attributes);
	case ELEMENT_REGION:
		return begin_region(parser, id, attributes);
	case ELEMENT_CALL_PATH:
		return begin_call_path(parser, id, attributes, outer);
	case ELEMENT_PROCESS:
		TRY_ALLOC(vector_push(&parser->anchor->processes, (struct cube_process){ "", id }));
		return NULL;
	case ELEMENT_LOCATION:
		return begin_location(parser, id, outer);
	default:
		return outer.kind == ELEMENT_CUBE && !strcmp(name, "attr")
			       ? take_property(parser, attributes)
			       : NULL;
	}
}

/* Where `outer` keeps the text of its child `name`, or NULL. */
static const char **field_of(struct cube_anchor *anchor, struct element outer, const char *name)
{
	if (outer.kind == ELEMENT_METRIC && !strcmp(name, "uniq_name"))
		return &anchor->metrics.items[outer.index].name;
	if (outer.kind == ELEMENT_METRIC && !strcmp(name, "dtype"))
		return &anchor->metrics.items[outer.index].data_type;
	if (outer.kind == ELEMENT_METRIC && !strcmp(name, "uom"))
		return &anchor->metrics.items[outer.index].unit;
	if (outer.kind == ELEMENT_REGION && !strcmp(name, "mangled_name"))
		return &anchor->regions.items[outer.index].mangled_name;
	if (strcmp(name, "name"))
		return NULL;
	if (outer.kind == ELEMENT_REGION)
		return &anchor->regions.items[outer.index].name;
	if (outer.kind == ELEMENT_PROCESS)
		return &anchor->processes.items[outer.index].name;
	return outer.kind == ELEMENT_LOCATION ? &anchor->locations.items[outer.index].name : NULL;
}

static struct error *end_element(struct parser *parser, const char *name)
{
	if (!--parser->open.count)
		return NULL;

	struct element outer = parser->open.items[parser->open.count - 1];
	const char **field = field_of(parser->anchor, outer, name);
	const char *text = buffer_text(&parser->text);

	TRY_ALLOC(!parser->text.failed);
	if (field)
		TRY_ALLOC(*field = keep(parser, text));
	if (outer.kind == ELEMENT_PROCESS && !strcmp(name, "rank") && number_in(text) != UINT32_MAX)
		parser->anchor->processes.items[outer.index].rank = number_in(text);
	parser->text.size = 0;
	return NULL;
}

static void stop_on(struct parser *parser, struct error *error)
{
	parser->error = error;
	if (error)
		XML_StopParser(parser->xml, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
	stop_on(context, begin_element(context, name, attributes));
}

static void on_end(void *context, const char *name)
{
	if (!((struct parser *)context)->error)
		stop_on(context, end_element(context, name));
}

static void on_text(void *context, const char *text, int length)
{
	buffer_put(&((struct parser *)context)->text, text, length);
}

/* Only there could entities be declared, which may expand without end. */
static void on_doctype(void *context, UNUSED const char *name, UNUSED const char *system_id,
		       UNUSED const char *public_id, UNUSED int has_subset)
{
	stop_on(context, damaged(context, "a DOCTYPE, which Cube never writes, is not allowed"));
}

static struct error *parse(struct parser *parser, struct cursor text)
{
	XML_SetUserData(parser->xml, parser);
	XML_SetElementHandler(parser->xml, on_start, on_end);
	XML_SetCharacterDataHandler(parser->xml, on_text);
	XML_SetStartDoctypeDeclHandler(parser->xml, on_doctype);
	do {
		/* Large, since expat scans an unfinished token again with each piece. */
		size_t size = MIN(cursor_left(&text), 64 * MIB);
		const char *piece = (const char *)cursor_bytes(&text, size);

		if (!XML_Parse(parser->xml, piece, (int)size, !cursor_left(&text)))
			return parser->error
				       ?: damaged(parser,
						  XML_ErrorString(XML_GetErrorCode(parser->xml)));
	} while (cursor_left(&text));
	return NULL;
}

static int by_id(const void *a, const void *b)
{
	return COMPARE(((const struct cube_location *)a)->id,
		       ((const struct cube_location *)b)->id);
}

struct error *cube_anchor_read(struct cube_anchor *anchor, const struct import *import,
			       struct cursor member, size_t limit)
{
	SCOPED(buffer_free) struct buffer unpacked = { 0 };
	SCOPED(parser_free)
	struct parser parser = {
		.anchor = anchor,
		.import = import,
		.xml = XML_ParserCreate(NULL),
		.offset = cursor_offset(&member),
		.was_packed = packing_of_file(member.at, cursor_left(&member)) == PACKING_ZLIB,
	};

	TRY_ALLOC(parser.xml);
	if (parser.was_packed &&
	    !unpack(PACKING_ZLIB, member.at, cursor_left(&member), limit, &unpacked)) {
		TRY_ALLOC(!unpacked.failed);
		if (unpacked.size < limit)
			return import_damaged(import, parser.offset,
					      CUBE_ANCHOR " does not unpack");
		return past_limit(&parser, (int)(limit / MIB), "MiB in its unpacked " CUBE_ANCHOR);
	}
	TRY(parse(&parser,
		  parser.was_packed ? cursor_over(unpacked.bytes, unpacked.size) : member));
	vector_sort(&anchor->locations, by_id);
	for (size_t i = 0; i < anchor->locations.count; i++)
		if (anchor->locations.items[i].id != i)
			return damaged(&parser, "the IDs of the locations have a gap or a repeat");
	if (!anchor->locations.count)
		return damaged(&parser, "no location is defined");
	return NULL;
}

void cube_anchor_free(struct cube_anchor *anchor)
{
	vector_free(&anchor->metrics);
	vector_free(&anchor->regions);
	vector_free(&anchor->call_paths);
	vector_free(&anchor->processes);
	vector_free(&anchor->locations);
	strings_free(&anchor->strings);
}
