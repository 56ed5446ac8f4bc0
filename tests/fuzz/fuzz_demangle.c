// SPDX-License-Identifier: GPL-2.0-only
/* Any symbol gives a name. */
#include <assert.h>
#include <string.h>

#include "base/scoped.h"
#include "image/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(drop_memory) char *symbol = strndup((const char *)data, size);
	SCOPED(buffer_free) struct buffer text = { 0 };

	demangle(&text, symbol, NAME_SHORT);
	demangle(&text, symbol, NAME_FULL);
	assert(!text.failed && (text.size || !*symbol));
	return 0;
}
