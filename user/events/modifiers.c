// SPDX-License-Identifier: GPL-2.0-only
/* Reads and writes perf's modifiers. */
#include "events/modifiers.h"

struct letters {
	bool user, kernel, most_precise;
	unsigned int precise;
};

/* Capitals other than P stand only beside each other, since UP is a unit mask. */
static bool add_letters(const char *group, struct letters *letters)
{
	unsigned int precise = 0, most_precise = 0;

	if (!*group || (group[strspn(group, "ukUK")] && group[strspn(group, "ukpP")]))
		return false;
	for (const char *at = group; *at; at++) {
		precise += *at == 'p';
		most_precise += *at == 'P';
	}
	if (letters->precise + precise > EVENT_MAX_PRECISE || most_precise > 1)
		return false;
	letters->user |= !!strpbrk(group, "uU");
	letters->kernel |= !!strpbrk(group, "kK");
	letters->precise += precise;
	letters->most_precise |= most_precise;
	return true;
}

void modifiers_take(char *text, struct event *event)
{
	struct letters letters = { 0 };
	char *slash = strrchr(text, '/');

	for (char *colon; (colon = strrchr(text, ':')) && add_letters(colon + 1, &letters);)
		*colon = '\0';
	if (slash && slash != strchr(text, '/') && add_letters(slash + 1, &letters))
		slash[1] = '\0';
	event->exclude_kernel = letters.user && !letters.kernel;
	event->exclude_user = letters.kernel && !letters.user;
	event->or_less_precise = letters.most_precise;
	event->precise = letters.most_precise ? EVENT_MAX_PRECISE : letters.precise;
}

void modifiers_name(struct event *event, const char *pmu, const char *base)
{
	char letters[sizeof("uppp")], name[EVENT_NAME_SIZE];

	snprintf(letters, sizeof(letters), "%s%.*s",
		 event->exclude_kernel ? "u"
		 : event->exclude_user ? "k"
				       : "",
		 (int)MIN(event->precise, EVENT_MAX_PRECISE), event->or_less_precise ? "P" : "ppp");
	if (pmu)
		snprintf(name, sizeof(name), "%.*s/%.*s/%s", PMU_NAME_SIZE - 1, pmu,
			 EVENT_MAX_TYPED, base, letters);
	else
		snprintf(name, sizeof(name), "%.*s%s%s", EVENT_MAX_TYPED, base, *letters ? ":" : "",
			 letters);
	memcpy(event->name, name, sizeof(name));
}
