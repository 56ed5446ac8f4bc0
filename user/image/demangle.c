// SPDX-License-Identifier: GPL-2.0-only
/* libiberty reads C++ and Rust names. Fortran's, and what compilers append to any, are read here.
 */
#include "image/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/* libiberty keeps its tree on the stack, and back-references can double a name at every step. */
#define MAX_SYMBOL_LENGTH (16 * KIB)
#define MAX_NAME_LENGTH (256 * KIB)

#define DIGITS "0123456789"
#define LOWER_CASE_WORD "abcdefghijklmnopqrstuvwxyz_" DIGITS
#define STUB_SUFFIX "@plt"
#define ABI_TAG "[abi:"

typedef int library_demangler(const char *, int, demangle_callbackref, void *);

struct output {
	struct buffer *to;
	size_t limit;
	jmp_buf too_long;
};

/* What follows a name's first dot. */
struct suffixes {
	bool known;
	const char *region; /* the number of an OpenMP region, or NULL */
};

static void put_text(struct buffer *to, const char *text)
{
	buffer_put(to, text, strlen(text));
}

static bool skip_prefix(const char **text, const char *prefix)
{
	size_t length = strlen(prefix);

	if (strncmp(*text, prefix, length) != 0)
		return false;
	*text += length;
	return true;
}

static void collect(const char *text, size_t length, void *context)
{
	struct output *output = context;

	if (output->to->size + length > output->limit)
		longjmp(output->too_long, 1);
	buffer_put(output->to, text, length);
}

static bool put_from_library(struct buffer *to, library_demangler *demangler, const char *symbol,
			     int options)
{
	const size_t start = to->size;
	struct output output = { .to = to, .limit = start + MAX_NAME_LENGTH };

	if (!setjmp(output.too_long)) {
		if (demangler(symbol, options, collect, &output) && to->size > start)
			return true;
	}
	to->size = start;
	return false;
}

static void remove_abi_tags(struct buffer *to, size_t start)
{
	for (uint8_t *tag, *end;
	     start < to->size &&
	     (tag = memmem(to->bytes + start, to->size - start, ABI_TAG, strlen(ABI_TAG))) &&
	     (end = memchr(tag, ']', to->bytes + to->size - tag));) {
		memmove(tag, end + 1, to->bytes + to->size - (end + 1));
		to->size -= end + 1 - tag;
		start = tag - to->bytes;
	}
}

static bool put_cxx(struct buffer *to, const char *symbol, enum name_form form)
{
	/* libiberty's own limit would refuse the 1,025 bytes that expression templates pass. */
	int options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | (form == NAME_FULL ? DMGL_PARAMS : 0);
	size_t start = to->size;

	if (!put_from_library(to, cplus_demangle_v3_callback, symbol, options))
		return false;
	if (form == NAME_SHORT)
		remove_abi_tags(to, start);
	return true;
}

/*
 * libiberty counts through the lifetimes that a G declares, be they 2^60, even where it prints
 * nothing. No real count has two digits, so such a G must lie within a name, where an H does too.
 */
static bool has_absurd_binder(struct buffer *scratch, const char *symbol)
{
	char copy[MAX_SYMBOL_LENGTH + 1];
	const size_t size = scratch->size;
	bool changed = false;

	snprintf(copy, sizeof(copy), "%s", symbol);
	for (char *at = copy + 1; (at = strchr(at, 'G')); at++) {
		if ((at[-1] == 'F' || at[-1] == 'D') && strcspn(at + 1, "_") > 1) {
			*at = 'H';
			changed = true;
		}
	}

	bool absurd = changed && !put_from_library(scratch, rust_demangle_callback, copy, 0);

	scratch->size = size;
	return absurd;
}

static bool put_rust(struct buffer *to, const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] != 'R' || !has_absurd_binder(to, symbol)) &&
	       put_from_library(to, rust_demangle_callback, symbol, 0);
}

static bool put_scoped(struct buffer *to, const char *module, size_t module_length,
		       const char *name, size_t length)
{
	if (!module_length || !length || strspn(module, LOWER_CASE_WORD ".") < module_length ||
	    strspn(name, LOWER_CASE_WORD) < length)
		return false;
	buffer_printf(to, "%.*s::%.*s", (int)module_length, module, (int)length, name);
	return true;
}

/* Fortran's names are in lower case, so that capitals can mark the parts. */
static bool put_fortran(struct buffer *to, const char *symbol)
{
	const char *end = symbol + strlen(symbol), *mark;

	if ((mark = strstr(symbol, "_MOD_")) && skip_prefix(&symbol, "__")) /* gfortran */
		return mark > symbol &&
		       put_scoped(to, symbol, mark - symbol, mark + 5, end - mark - 5);
	if (skip_prefix(&symbol, "_QM")) /* flang */
		return (mark = strchr(symbol, 'P')) &&
		       put_scoped(to, symbol, mark - symbol, mark + 1, end - mark - 1);
	if ((mark = strstr(symbol, "_mp_")) && end[-1] == '_' && end - mark > 5 && *symbol != '_')
		return put_scoped(to, symbol, mark - symbol, mark + 4, end - mark - 5); /* Intel */
	return false;
}

static bool skip_clone_word(const char **text)
{
	static const char *const words[] = {
		"cold",	  "isra",      "constprop",  "part",	"lto_priv",    "llvm",
		"__uniq", "simdclone", "localalias", "_omp_fn", "specialized", "omp_outlined"
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (skip_prefix(text, words[i]))
			return true;
	return false;
}

static struct suffixes read_suffixes(const char *text)
{
	struct suffixes suffixes = { 0 };

	while (skip_prefix(&text, ".")) {
		size_t digits = strspn(text, DIGITS);
		const char *number = text;

		if (skip_prefix(&number, "_omp_fn."))
			suffixes.region = number;
		else if (skip_prefix(&number, "omp_outlined")) /* clang numbers all but the first */
			suffixes.region =
				skip_prefix(&number, ".") && strspn(number, DIGITS) ? number : "0";
		if (!digits && !skip_clone_word(&text))
			return (struct suffixes){ 0 };
		text += digits;
	}
	suffixes.known = !*text;
	return suffixes;
}

/* Not the name of generated code, such as "app.js:12" or "Script 1.5". */
static bool is_identifier(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (!(text[i] & 0x80) && !strchr(LOWER_CASE_WORD "$", text[i]) &&
		    (text[i] < 'A' || text[i] > 'Z'))
			return false;
	return length;
}

/* Where the suffixes begin. gfortran joins a submodule to its module with a dot too. */
static char *find_suffixes(char *symbol)
{
	return strchrnul(strstr(symbol, "_MOD_") ?: symbol, '.');
}

static bool put_name(struct buffer *to, char *symbol, enum name_form form)
{
	/* Rust's older names are also valid C++, which would show their hash and escapes. */
	if (put_rust(to, symbol))
		return true;

	char *dot = find_suffixes(symbol), separator = *dot;
	struct suffixes suffixes = read_suffixes(dot);

	*dot = '\0';

	bool mangled = put_cxx(to, symbol, form) || put_fortran(to, symbol);

	if (!mangled) {
		if (form == NAME_FULL || !suffixes.known || !is_identifier(symbol, dot - symbol))
			return false;
		put_text(to, symbol);
	}
	*dot = separator;
	if (form == NAME_SHORT && suffixes.known && suffixes.region)
		buffer_printf(to, " [OpenMP region %.*s]", (int)strspn(suffixes.region, DIGITS),
			      suffixes.region);
	else if (separator && (form == NAME_FULL || !suffixes.known))
		buffer_printf(to, " [clone %s]", dot);
	return true;
}

const char *demangle(struct buffer *to, const char *symbol, enum name_form form)
{
	char copy[MAX_SYMBOL_LENGTH + 1];
	size_t length = strlen(symbol), stem = length;

	if (length > strlen(STUB_SUFFIX) &&
	    !strcmp(symbol + length - strlen(STUB_SUFFIX), STUB_SUFFIX))
		stem -= strlen(STUB_SUFFIX);
	if (stem <= MAX_SYMBOL_LENGTH) {
		memcpy(copy, symbol, stem);
		copy[stem] = '\0';
		if (put_name(to, copy, form))
			symbol += stem;
	}
	put_text(to, symbol);
	return buffer_text(to);
}
