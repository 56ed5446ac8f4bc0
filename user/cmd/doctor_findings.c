// SPDX-License-Identifier: GPL-2.0-only
/* The list of findings. */
#include "cmd/doctor_findings.h"

#include <stdarg.h>

#define MAX_TEXT 1024

const char *const finding_statuses[FINDING_STATUSES] = { "ok", "note", "warning" };

void findings_add(struct findings *findings, const char *topic, enum finding_status status,
		  const char *fix, const char *format, ...)
{
	char text[MAX_TEXT];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	const struct finding finding = {
		.topic = topic,
		.text = strings_intern(&findings->strings, text),
		.fix = status == FINDING_OK ? NULL : strings_intern(&findings->strings, fix),
		.status = status,
	};

	findings->failed |= !finding.text || (status != FINDING_OK && !finding.fix) ||
			    !vector_push(&findings->list, finding);
}

void findings_add_error(struct findings *findings, const char *topic, enum finding_status status,
			const char *fix, const struct error *error)
{
	const char *end = strstr(error->message, "; ");

	if (end)
		findings_add(findings, topic, status, end + strlen("; "), "%.*s",
			     (int)(end - error->message), error->message);
	else
		findings_add(findings, topic, status, fix, "%s", error->message);
}

struct error *findings_gather(struct findings *findings)
{
	findings_of_sources(findings);
	findings_of_settings(findings, "");
	findings_of_files(findings);
	TRY_ALLOC(!findings->failed);
	return NULL;
}

void findings_free(struct findings *findings)
{
	vector_free(&findings->list);
	strings_free(&findings->strings);
}
