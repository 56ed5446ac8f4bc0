// SPDX-License-Identifier: GPL-2.0-only
/* The streams keep their own errors. */
#include "formats/escape.h"

#include <jansson.h>
#include <string.h>

#include "base/text.h"

struct error *escape_json(FILE *to, const char *text)
{
	SCOPED(buffer_free) struct buffer printable = { 0 };
	json_auto_t *string = json_string(text_put_printable(&printable, text));

	TRY_ALLOC(string && !printable.failed);
	TRY_ALLOC(!json_dumpf(string, to, JSON_ENCODE_ANY) || ferror(to));
	return NULL;
}

struct error *escape_xml(FILE *to, const char *text)
{
	/* XML has no way to write the last two, U+FFFE and U+FFFF. */
	static const struct {
		const char *plain, *escaped;
	} specials[] = {
		{ "&", "&amp;" },
		{ "<", "&lt;" },
		{ ">", "&gt;" },
		{ "\"", "&quot;" },
		{ "\xef\xbf\xbe", "\\xef\\xbf\\xbe" },
		{ "\xef\xbf\xbf", "\\xef\\xbf\\xbf" },
	};
	SCOPED(buffer_free) struct buffer printable = { 0 };

	for (const char *at = text_put_printable(&printable, text); *at;) {
		size_t length = strcspn(at, "&<>\"\xef"), i = 0;

		fwrite(at, 1, length, to);
		at += length;
		while (i < ARRAY_SIZE(specials) && !text_starts_with(at, specials[i].plain))
			i++;
		if (i < ARRAY_SIZE(specials)) {
			fputs(specials[i].escaped, to);
			at += strlen(specials[i].plain);
		} else if (*at) {
			fputc(*at++, to);
		}
	}
	TRY_ALLOC(!printable.failed);
	return NULL;
}
