// SPDX-License-Identifier: GPL-2.0-only
/* Parses a filter into its block. To Score-P a mistyped keyword is a pattern; here it is refused.
 */
#include "recorder/filter_file.h"

#include <errno.h>
#include <strings.h>
#include <sys/mman.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/spelling.h"
#include "base/text.h"
#include "base/vector.h"
#include "image/demangle.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

enum keyword {
	NO_KEYWORD,
	FILES_BEGIN,
	FILES_END,
	REGIONS_BEGIN,
	REGIONS_END,
	INCLUDE,
	EXCLUDE,
	MANGLED,
	DEMANGLED,
	KEYWORDS
};

static const char *const keywords[KEYWORDS] = {
	[FILES_BEGIN] = "SCOREP_FILE_NAMES_BEGIN",
	[FILES_END] = "SCOREP_FILE_NAMES_END",
	[REGIONS_BEGIN] = "SCOREP_REGION_NAMES_BEGIN",
	[REGIONS_END] = "SCOREP_REGION_NAMES_END",
	[INCLUDE] = "INCLUDE",
	[EXCLUDE] = "EXCLUDE",
	[MANGLED] = "MANGLED",
	[DEMANGLED] = "DEMANGLED",
};

struct parser {
	const char *at;
	size_t line, block_line;
	enum keyword block, rule; /* those that are open */
	bool is_mangled, begins_line;
	struct buffer word, texts;
	VECTOR(struct filter_rule) literals, wildcards;
};

static void parser_free(struct parser *parser)
{
	buffer_free(&parser->word);
	buffer_free(&parser->texts);
	vector_free(&parser->literals);
	vector_free(&parser->wildcards);
}

static bool decode(struct buffer *to, const char *bytes, size_t size)
{
	const size_t mark = utf8_mark_size(bytes, size);

	if (utf16_mark_size(bytes, size))
		return put_recoded(to, "UTF-16", bytes, size) == size;
	if (size)
		buffer_put(to, bytes + mark, size - mark);
	return true;
}

static size_t blank_size(const char *at)
{
	return text_starts_with(at, NO_BREAK_SPACE) ? 2 : *at && strchr(" \t\f\v\x1a", *at);
}

static bool ends_line(char byte)
{
	return !byte || byte == '\n' || byte == '\r';
}

/* Returns whether the line has another word. */
static bool skip_blanks(struct parser *parser)
{
	for (size_t size; (size = blank_size(parser->at));)
		parser->at += size;
	if (*parser->at == '#')
		parser->at += strcspn(parser->at, "\r\n");
	return !ends_line(*parser->at);
}

static struct error *read_word(struct parser *parser)
{
	const char *start = parser->at, *at = start;

	for (; !ends_line(*at) && *at != '#' && !blank_size(at); at++)
		if (*at == '\\' && ends_line(*++at))
			return error_new(
				"a backslash cannot escape the end of a line; remove it, as a rule goes on to the next line by itself");
	if (at - start > (ptrdiff_t)FILTER_MAX_PATTERN)
		return error_new("a pattern is longer than %zu bytes; shorten it with *",
				 FILTER_MAX_PATTERN);
	parser->at = at;
	parser->word.size = 0;
	buffer_put(&parser->word, start, at - start);
	return NULL;
}

/* A function may well be called `include`, so small letters count only where no name is likely. */
static bool heads_rule(struct parser *parser)
{
	return !parser->rule || (parser->begins_line && skip_blanks(parser));
}

static enum keyword find_keyword(struct parser *parser, const char *word)
{
	for (enum keyword i = FILES_BEGIN; i < KEYWORDS; i++)
		if (!strcmp(word, keywords[i]) ||
		    ((i < INCLUDE || heads_rule(parser)) && !strcasecmp(word, keywords[i])))
			return i;
	return NO_KEYWORD;
}

static enum keyword find_near_keyword(const char *word)
{
	enum keyword near = NO_KEYWORD;

	if (strpbrk(word, "\\*?["))
		return NO_KEYWORD;
	for (enum keyword i = FILES_BEGIN; i < KEYWORDS; i++)
		if (spelling_is_near(word, keywords[i]) && (!near || *word == *keywords[i]))
			near = i;
	return near;
}

static struct error *take_keyword(struct parser *parser, enum keyword keyword)
{
	const char *word = keywords[keyword];

	if (!parser->block && (keyword == FILES_BEGIN || keyword == REGIONS_BEGIN)) {
		parser->block = keyword;
		parser->block_line = parser->line;
	} else if (!parser->block) {
		return error_new("%s stands outside any block; begin one before it, with %s or %s",
				 word, keywords[REGIONS_BEGIN], keywords[FILES_BEGIN]);
	} else if (keyword == parser->block + 1) {
		parser->block = parser->rule = NO_KEYWORD;
	} else if (keyword < INCLUDE) {
		return error_new("%s stands inside the block of line %zu; end that with %s", word,
				 parser->block_line, keywords[parser->block + 1]);
	} else if (keyword < MANGLED) {
		parser->rule = keyword;
	} else if (parser->block == FILES_BEGIN) {
		return error_new("%s is for the names of regions, not of files; remove it", word);
	} else if (!parser->rule) {
		return error_new("%s belongs to no rule; put INCLUDE or EXCLUDE before it", word);
	}
	parser->is_mangled = keyword == MANGLED;
	return NULL;
}

static bool has_wildcard(const char *pattern)
{
	for (; *pattern; glob_take(&pattern))
		if (strchr("*?[", *pattern))
			return true;
	return false;
}

static struct error *take_pattern(struct parser *parser, const char *word)
{
	const bool is_keyword_like = heads_rule(parser) || !word[strspn(word, CAPITALS ":")];
	const enum keyword near = is_keyword_like ? find_near_keyword(word) : NO_KEYWORD;
	const struct filter_rule rule = {
		.text = parser->texts.size,
		.order = parser->literals.count + parser->wildcards.count + 1,
		.subject = parser->block == FILES_BEGIN ? FILTER_FILE
			   : parser->is_mangled		? FILTER_SYMBOL
							: FILTER_NAME,
		.excludes = parser->rule == EXCLUDE,
	};

	if (near)
		return error_new("'%s' is no keyword; write %s%s", word, keywords[near],
				 parser->rule ? ", or put a backslash before it if it is a name"
					      : "");
	if (!parser->block)
		return error_new(
			"'%.80s' stands outside any block; begin one with %s or %s, or a comment with #",
			word, keywords[REGIONS_BEGIN], keywords[FILES_BEGIN]);
	if (!parser->rule)
		return error_new("'%.80s' belongs to no rule; put INCLUDE or EXCLUDE before it",
				 word);
	if (has_wildcard(word)) {
		buffer_put_string(&parser->texts, word);
		TRY_ALLOC(vector_push(&parser->wildcards, rule));
		return NULL;
	}
	while (*word)
		buffer_put_u8(&parser->texts, glob_take(&word));
	buffer_put_u8(&parser->texts, 0);
	TRY_ALLOC(vector_push(&parser->literals, rule));
	return NULL;
}

static struct error *parse_lines(struct parser *parser, const char *end)
{
	for (parser->line = 1;; parser->line++) {
		for (parser->begins_line = true; skip_blanks(parser); parser->begins_line = false) {
			TRY(read_word(parser));

			const char *word = buffer_text(&parser->word);
			const enum keyword keyword = find_keyword(parser, word);

			TRY(keyword ? take_keyword(parser, keyword) : take_pattern(parser, word));
		}
		if (!*parser->at)
			break;
		parser->at += text_starts_with(parser->at, "\r\n") ? 2 : 1;
	}
	if (parser->at != end)
		return error_new("it has a zero byte, so it is no text; save it as UTF-8");
	if (!parser->block)
		return NULL;
	parser->line = parser->block_line;
	return error_new("this block never ends; add %s after its rules",
			 keywords[parser->block + 1]);
}

static int compare_literals(const void *left, const void *right, void *block)
{
	const struct filter_rule *a = left, *b = right;

	return filter_compare_rule(block, a, b->subject, (const char *)block + b->text)
		       ?: COMPARE(b->order, a->order);
}

static struct error *compile(const struct parser *parser, struct buffer *block)
{
	const size_t count = parser->literals.count + parser->wildcards.count;
	const struct filter_rules head = { FILTER_MAGIC, parser->literals.count, count };

	buffer_put(block, &head, sizeof(head));
	vector_for_each(rule, &parser->literals)
		buffer_put(block, rule, sizeof(*rule));
	vector_for_each(rule, &parser->wildcards)
		buffer_put(block, rule, sizeof(*rule));

	const size_t texts_at = block->size;

	if (count)
		buffer_put(block, parser->texts.bytes, parser->texts.size);
	TRY_ALLOC(!block->failed && !parser->texts.failed && !parser->word.failed);

	struct filter_rules *filter = (struct filter_rules *)block->bytes;

	for (size_t i = 0; i < count; i++)
		filter->rules[i].text += texts_at;
	qsort_r(filter->rules, filter->literal_count, sizeof(*filter->rules), compare_literals,
		filter);
	return NULL;
}

struct error *filter_parse(struct filter *filter, const char *name, const void *bytes, size_t size)
{
	if (!decode(&filter->text, bytes, size))
		return error_new("%s: its UTF-16 is invalid; save it as UTF-8", name);

	SCOPED(parser_free) struct parser parser = { .at = buffer_text(&filter->text) };

	TRY_ALLOC(!filter->text.failed);

	struct error *error = parse_lines(&parser, parser.at + filter->text.size);

	return error ? error_wrap(error, "%s:%zu", name, parser.line)
		     : compile(&parser, &filter->block);
}

struct error *filter_read(struct filter *filter, const char *path)
{
	SCOPED(buffer_free) struct buffer file = { 0 };
	struct error *error = file_read(path, FILTER_MAX_BYTES, &file);

	return error ? error_wrap(error, "the filter")
		     : filter_parse(filter, path, file.bytes, file.size);
}

struct error *filter_publish(const char *path)
{
	SCOPED(filter_free) struct filter filter = { 0 };
	char place[64];

	TRY(filter_read(&filter, path));

	SCOPED(drop_fd) int fd = memfd_create("hprof-filter", MFD_CLOEXEC);

	if (fd < 0)
		return error_os(errno, "cannot keep the filter in memory");
	TRY(file_write_fd(fd, "the filter's copy", filter.block.bytes, filter.block.size));
	snprintf(place, sizeof(place), "/proc/%d/fd/%d", getpid(), take_fd(&fd));
	TRY_ALLOC(!setenv(FILTER_VARIABLE, place, true));
	return NULL;
}

void filter_put_pattern(struct buffer *to, const char *name)
{
	if (find_near_keyword(name) && (unsigned char)*name >= ' ' && *name != '\177')
		buffer_printf(to, "\\%c", *name++);
	for (; *name; name++) {
		if (*name == '\\') /* Score-P would take \\ for an escape of what follows. */
			buffer_printf(to, "[\\\\]");
		else if ((unsigned char)*name < ' ' || *name == '\177')
			buffer_printf(to, "[[:cntrl:]]");
		else
			buffer_printf(to, "%s%c",
				      strchr("*?[#", *name) || blank_size(name) ? "\\" : "", *name);
	}
}

bool filter_is_system_header(const char *path)
{
	for (const char *part = SYSTEM_HEADERS; *part; part += *part == ',') {
		const size_t length = strcspn(part, ",");

		if (memmem(path, strlen(path), part, length))
			return true;
		part += length;
	}
	return false;
}

static bool is_fortran(const char *file)
{
	static const char *const endings[] = { ".f",   ".for", ".ftn", ".fpp", ".f77",
					       ".f90", ".f95", ".f03", ".f08" };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!strcasecmp(strrchr(file, '.') ?: "", endings[i]))
			return true;
	return false;
}

struct filter_names filter_names_of_function(struct buffer *storage, const char *symbol,
					     const char *file)
{
	SCOPED(buffer_free) struct buffer brief = { 0 }, full = { 0 };
	const char *name = demangle(&brief, symbol, NAME_SHORT), *scope = strrchr(name, ':');
	struct filter_names names = { symbol, { "", "", "" }, file };

	storage->size = 0;
	buffer_put_string(storage, name);
	buffer_put_string(storage, strcmp(demangle(&full, symbol, NAME_FULL), name)
					   ? buffer_text(&full)
					   : "");

	/* A procedure without its module, or without the underscore that the compiler added. */
	if (is_fortran(file) && scope)
		buffer_printf(storage, "%s", scope + 1);
	else if (is_fortran(file) && text_ends_with(name, "_"))
		buffer_put(storage, name, strlen(name) - 1);

	const char *text = buffer_text(storage);

	storage->failed |= brief.failed || full.failed;
	for (int i = 0; i < FILTER_SPELLINGS && !storage->failed; i++, text += strlen(text) + 1)
		names.spellings[i] = text;
	return names;
}

void filter_free(struct filter *filter)
{
	buffer_free(&filter->text);
	buffer_free(&filter->block);
}
