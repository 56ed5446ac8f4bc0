// SPDX-License-Identifier: GPL-2.0-only
/* The options of gcc, clang and the MPI wrappers that decide what a command makes. */
#include "cmd/cc_line.h"

#include <string.h>

#include "base/text.h"

/* Each list has a space before and after every word. */
#define TAKE_VALUE                                                                                \
	" -o --output -x -I -L -l -D -U -J -B -T -u -z -e -A -MF -MT -MQ -MJ -include -imacros"   \
	" -include-pch -isystem -iquote -idirafter -iprefix -iwithprefix -isysroot --sysroot"     \
	" -Xlinker -Xassembler -Xpreprocessor -Xclang -mllvm -target --param -aux-info -dumpbase" \
	" -dumpbase-ext -dumpdir -fintrinsic-modules-path -rpath -soname -specs -wrapper "
#define PREPROCESS " -E -M -MM --preprocess "
#define STOP_EARLY " -c -S -r -fsyntax-only --compile --assemble --precompile --analyze -### "
#define ASK \
	" --version --help -dumpversion -dumpmachine -show -compile-info -link-info -showme --showme "
#define UNSUPPORTED " -static --static -static-pie -m32 -mx32 "
#define STRIP " -s -Wl,-s -Wl,--strip-all "
#define HEADERS " .h .hh .H .hp .hxx .hpp .HPP .h++ .tcc "
#define NO_SOURCES " .o .obj .lo .a .so .s .S .sx .ld "

static bool is_among(const char *word, const char *list)
{
	const size_t length = strlen(word);

	for (const char *at = list; length && (at = strstr(at + 1, word));)
		if (at[-1] == ' ' && at[length] == ' ')
			return !strchr(word, ' ');
	return false;
}

bool cc_word_strips(const char *word)
{
	return is_among(word, STRIP);
}

static bool is_debug_level(const char *word)
{
	return is_among(word, " -g -g0 -g1 -g2 -g3 -gmlt -gline-tables-only ") ||
	       text_starts_with(word, "-ggdb") || text_starts_with(word, "-gdwarf");
}

static void read_input(struct cc_line *line, const char *path, const char *language)
{
	const char *ending = strrchr(path, '.') ?: "";
	const bool is_named = strcmp(language, "none") != 0;

	line->has_inputs = true;
	line->links |= is_named ? !text_ends_with(language, "-header") : !is_among(ending, HEADERS);
	line->compiles |= is_named ? !text_starts_with(language, "assembler")
				   : !is_among(ending, NO_SOURCES) && !strstr(path, ".so.");
}

struct cc_line cc_line_read(char *const *words)
{
	struct cc_line line = { .output = "a.out" };
	bool preprocesses = false, stops = false, asks = false;
	const char *language = "none";

	for (; *words; words++) {
		const char *word = *words;
		const char *value = is_among(word, TAKE_VALUE) && words[1] ? *++words : NULL;

		if (*word != '-' || !word[1])
			read_input(&line, word, language);
		else if (text_starts_with(word, "--output="))
			line.output = strchr(word, '=') + 1;
		else if (word[1] == 'o' || (value && !strcmp(word, "--output")))
			line.output = value ?: word + 2;
		else if (word[1] == 'x')
			language = value ?: word + 2;
		else if (word[1] == 'l' || text_starts_with(word, "-Wl,--whole-archive"))
			read_input(&line, ".a", "none");
		else if (is_among(word, UNSUPPORTED))
			line.unsupported = word;
		preprocesses |= is_among(word, PREPROCESS);
		stops |= is_among(word, STOP_EARLY) || !strcmp(word, "-Wl,-r");
		asks |= is_among(word, ASK) || text_starts_with(word, "-print-") ||
			text_starts_with(word, "--print-") || strstr(word, "-showme:");
		line.says_debug |= is_debug_level(word);
		line.strips |= cc_word_strips(word);
	}
	line.has_inputs &= !asks;
	line.compiles &= line.has_inputs && !preprocesses;
	line.links &= line.has_inputs && !preprocesses && !stops;
	return line;
}
