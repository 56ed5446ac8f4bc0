// SPDX-License-Identifier: GPL-2.0-only
/* Finds what a preset means on this CPU. */
#include "events/preset.h"

#include <errno.h>
#include <string.h>

#include "events/cores.h"
#include "events/vendor.h"

const struct preset *preset_find(const char *name)
{
	for (const struct preset *preset = presets; preset->name; preset++)
		if (!strcasecmp(name, preset->name))
			return preset;
	return NULL;
}

static bool has_word(const char *words, const char *word)
{
	for (size_t length; word && *words; words += length + !!words[length]) {
		length = strcspn(words, " ");
		if (length == strlen(word) && !strncmp(words, word, length))
			return true;
	}
	return false;
}

const char *preset_formula(const struct preset *preset, const struct pmu *core)
{
	for (const struct preset_family *family = preset_families; family->definitions; family++)
		for (const struct preset_definition *row = family->definitions; row->preset; row++)
			if (!strcmp(row->preset, preset->name) &&
			    (!family->pmus || has_word(family->pmus, core_vendor_pmu(core))))
				return row->formula;
	return NULL;
}

bool formula_parse(const char *text, struct formula *formula)
{
	int sign = 1;

	for (formula->count = 0; formula->count < FORMULA_MAX_TERMS; text += strlen(" + ")) {
		size_t digits = strspn(text, "0123456789");
		int factor = 1;

		if (digits && text[digits] == '*') {
			factor = (int)strtol(text, NULL, 10);
			text += digits + 1;
		}

		size_t length = strcspn(text, " ");

		if (!length || length >= EVENT_NAME_SIZE)
			return false;
		formula->terms[formula->count].factor = sign * factor;
		snprintf(formula->terms[formula->count++].event, length + 1, "%s", text);
		text += length;
		if (!*text)
			return true;
		if ((text[1] != '+' && text[1] != '-') || text[2] != ' ')
			return false;
		sign = text[1] == '-' ? -1 : 1;
	}
	return false;
}

struct error *preset_resolve(const struct preset *preset, const struct pmu *core,
			     struct formula *formula)
{
	const char *text = preset_formula(preset, core);

	if (text)
		return formula_parse(text, formula)
			       ? NULL
			       : error_new("the formula of %s is malformed", preset->name);
	if (vendor_problem())
		return error_coded(EOPNOTSUPP,
				   "%s is a vendor's event, and %s; use an event from hprof list",
				   preset->name, vendor_problem());
	return error_coded(EOPNOTSUPP,
			   "%s is not defined for this CPU (%s); use an event from hprof list",
			   preset->name, core_vendor_pmu(core));
}
