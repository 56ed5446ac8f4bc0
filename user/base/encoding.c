// SPDX-License-Identifier: GPL-2.0-only
#include "base/encoding.h"

#include <iconv.h>
#include <string.h>

#define MAX_GROWTH 3 /* as from one byte of Windows-1252 to the euro sign */

static size_t mark_size(const void *bytes, size_t size, const char *mark)
{
	return size >= strlen(mark) && !memcmp(bytes, mark, strlen(mark)) ? strlen(mark) : 0;
}

size_t utf8_mark_size(const void *bytes, size_t size)
{
	return mark_size(bytes, size, "\xef\xbb\xbf");
}

size_t utf16_mark_size(const void *bytes, size_t size)
{
	return mark_size(bytes, size, "\xff\xfe") ?: mark_size(bytes, size, "\xfe\xff");
}

size_t put_recoded(struct buffer *to, const char *encoding, const void *bytes, size_t size)
{
	size_t in_left = size, out_left = size * MAX_GROWTH;
	char *in = (char *)bytes, *out = (char *)buffer_room(to, out_left);
	iconv_t converter = iconv_open("UTF-8", encoding);

	if ((intptr_t)converter == -1)
		return 0;
	if (out) {
		iconv(converter, &in, &in_left, &out, &out_left);
		to->size = out - (char *)to->bytes;
	}
	iconv_close(converter);
	return size - in_left;
}
