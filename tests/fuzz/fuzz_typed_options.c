// SPDX-License-Identifier: GPL-2.0-only
/* Any text for --metric or --time is refused, or gives sound values. */
#include <assert.h>
#include <math.h>
#include <string.h>

#include "profile/expression.h"
#include "profile/time_spans.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(drop_memory) char *text = strndup((const char *)data, size);
	struct expression expression;
	struct time_spans spans = { 0 };
	struct time_windows windows;
	SCOPED(drop_error) struct error *no_formula = expression_parse(text, &expression);
	SCOPED(drop_error) struct error *no_times = time_spans_parse(text, &spans);

	assert(no_formula || !isinf(expression_evaluate(&expression, (double[]){ 3 })));
	if (no_times)
		return 0;
	time_spans_place(&spans, 5, 1000, &windows);
	assert(time_windows_overlap(&windows, 0, 2000) <= 2000);
	return 0;
}
