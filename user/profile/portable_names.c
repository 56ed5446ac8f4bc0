// SPDX-License-Identifier: GPL-2.0-only
/* The spellings of compilers, linkers and profilers. */
#include "profile/portable_names.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"

static char *copy_into(struct buffer *to, const char *text)
{
	to->size = 0;
	buffer_put_string(to, text);
	return to->failed ? NULL : (char *)to->bytes;
}

static const char *finish(struct buffer *to)
{
	to->size = to->failed || !to->bytes ? 0 : strlen((char *)to->bytes);
	return buffer_text(to);
}

static void keep_from(char *name, const char *start)
{
	memmove(name, start, strlen(start) + 1);
}

static void cut_at(char *name, const char *mark)
{
	char *at = strstr(name, mark);

	if (at && at > name)
		*at = '\0';
}

static void cut_suffix(char *name, const char *suffix)
{
	if (text_ends_with(name, suffix) && strlen(name) > strlen(suffix))
		name[strlen(name) - strlen(suffix)] = '\0';
}

/* perf's offsets, flame graphs' marks, callgrind's levels of recursion and symbols' versions. */
static void cut_marks(char *name)
{
	static const char *const suffixes[] = { "_[k]", "_[i]", "_[j]", " (inlined)",
						" [guessed]" };
	char *quote = strrchr(name, '\''), *version = strchr(name, '@');

	if (quote && quote > name && quote[1] && !quote[1 + strspn(quote + 1, DIGITS)])
		*quote = '\0';
	if (version && version > name && (version[1] == '@' || isupper((uint8_t)version[1])))
		*version = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		cut_suffix(name, suffixes[i]);
	cut_at(name, "+0x");
	cut_at(name, " [clone ");
}

static bool follows_operator(const char *name, const char *at)
{
	const size_t length = strlen("operator");

	return (size_t)(at - name) >= length && !strncmp(at - length, "operator", length);
}

/* What stands in parentheses after a space is a place, as in py-spy's "main (app.py:3)". */
static bool cut_parameters(char *name)
{
	char *at = strrchr(name, ')');
	size_t depth = 0;

	if (!at ||
	    (at[1] && !text_starts_with(at, ") const") && !text_starts_with(at, ") &") &&
	     !text_starts_with(at, ") volatile")) ||
	    strchr(at, ':') || strchr(at, '>'))
		return false;
	for (; at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			break;
	}
	if (at == name || at[-1] == ' ' || follows_operator(name, at))
		return false;
	*at = '\0';
	return true;
}

/* Only a template's name has one. */
static void cut_return_type(char *name)
{
	const char *start = name;
	int depth = 0;

	if (!text_ends_with(name, ">"))
		return;
	for (const char *at = name; *at && !follows_operator(name, at); at++) {
		depth += !!strchr("<({", *at) - !!strchr(">)}", *at);
		if (*at == ' ' && !depth)
			start = at + 1;
	}
	keep_from(name, start);
}

static void drop_library_details(char *name)
{
	char *to = name;

	for (const char *at = name; *at;) {
		if (text_starts_with(at, "[abi:")) {
			at = strchrnul(at, ']');
			at += !!*at;
		} else if (text_starts_with(at, "::__cxx11::") || text_starts_with(at, "::__1::")) {
			at = strchr(at + 2, ':');
		} else if (*at == ' ' && at[1] == '>' && to > name && to[-1] == '>') {
			at++;
		} else {
			*to++ = *at++;
		}
	}
	*to = '\0';
}

const char *portable_function_name(struct buffer *to, const char *name)
{
	char *text = copy_into(to, name);

	if (text) {
		cut_marks(text);
		drop_library_details(text);
		if (cut_parameters(text))
			cut_return_type(text);
	}
	return finish(to);
}

static void cut_instruction_set(char *name)
{
	static const char *const sets[] = { "_sse",	"_ssse", "_avx",   "_evex", "_erms", "_fma",
					    "_generic", "_simd", "_asimd", "_sve",  "_a64fx" };

	for (size_t i = 0; text_starts_with(name, "__") && i < ARRAY_SIZE(sets); i++)
		cut_at(name + 2, sets[i]);
}

const char *loose_function_name(struct buffer *to, const char *name)
{
	char *text = copy_into(to, name), *end = text;
	size_t depth = 0;

	if (!text)
		return finish(to);
	if (text_starts_with(text, "__GI_"))
		keep_from(text, text + strlen("__GI_"));
	cut_instruction_set(text);

	const char *keyword = strstr(text, "operator");

	for (const char *at = text + strspn(text, "_"); *at; at++) {
		bool is_bracket = !keyword || at < keyword;

		depth += is_bracket && *at == '<';
		if (!depth && *at != ' ')
			*end++ = (char)tolower((uint8_t)*at);
		depth -= is_bracket && depth && *at == '>';
	}
	while (end > text && end[-1] == '_')
		end--;
	*end = '\0';
	return *text ? finish(to) : portable_function_name(to, name);
}

const char *unscoped_name(const char *name)
{
	for (const char *colons; (colons = strstr(name, "::"));)
		name = colons + 2;
	return name;
}

const char *portable_image_name(struct buffer *to, const char *name)
{
	if (text_starts_with(name, "[kernel") || text_starts_with(name, "vmlinux"))
		name = "[kernel]";
	else if (text_starts_with(name, "ld-linux") || text_starts_with(name, "ld-2."))
		name = "ld.so";
	else if (!strcmp(name, "[unknown]") || !strcmp(name, "???"))
		name = "";

	char *text = copy_into(to, name), *extension = text ? strstr(text, ".so") : NULL;

	if (!extension || (extension[3] && extension[3] != '.'))
		return finish(to);
	*extension = '\0';
	cut_at(text, ".cpython-");

	/* As in libc-2.31 and libpython3.11. A number without a dot is a name's: libbz2. */
	char *version = text + strlen(text);

	while (version > text + 1 && strchr(DIGITS ".-", version[-1]))
		version--;
	if (strchr(version, '.'))
		*version = '\0';
	memcpy(text + strlen(text), ".so", sizeof(".so"));
	return finish(to);
}
