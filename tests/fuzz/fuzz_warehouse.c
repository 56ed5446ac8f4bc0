// SPDX-License-Identifier: GPL-2.0-only
/* The bytes as an upload's summary from the sandbox, as a time, and as a URL's password. */
#include <assert.h>

#include "warehouse/digested.h"

static void try_summary(const uint8_t *data, size_t size)
{
	SCOPED(digested_free) struct digested first = { 0 }, second = { 0 };
	SCOPED(buffer_free) struct buffer once = { 0 }, twice = { 0 };
	SCOPED(drop_error) struct error *error = digested_decode(&first, data, size);

	if (error)
		return;
	error_free(digested_check(&first));
	digested_encode(&first, &once);
	error = digested_decode(&second, once.bytes, once.size);
	assert(!error);
	digested_encode(&second, &twice);
	assert(once.size == twice.size && !memcmp(once.bytes, twice.bytes, once.size));
}

static void try_time(const char *text)
{
	int64_t seconds, again;
	SCOPED(drop_error) struct error *error = parse_time("it", text, &seconds);

	error_free(parse_time_bound("it", text, true, &again));
	if (error)
		return;
	error = parse_time("it", as_iso_time(seconds).text, &again);
	assert(!error && again == seconds);
}

/* Whatever is typed around it. */
static void try_password(const char *text)
{
	SCOPED(buffer_free) struct buffer url = { 0 }, shown = { 0 };
	const int half = (int)strlen(text) / 2;

	buffer_printf(&url, "postgresql://me:%.*s\xfe%s@host/db", half, text, text + half);
	assert(!strchr(sql_put_location(&shown, buffer_text(&url)), '\xfe'));
	sql_put_location(&shown, text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(drop_memory) char *text = strndup(size ? (const char *)data : "", size);

	try_summary(data, size);
	try_time(text);
	try_password(text);
	return 0;
}
