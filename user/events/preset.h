/* SPDX-License-Identifier: GPL-2.0-only */
/* PAPI's presets: portable names, each a formula over the events of a CPU family. */
#pragma once

#include "events/event.h"

#define FORMULA_MAX_TERMS 8

struct preset {
	const char *name, *description;
};

/* A sum of counts, each times its factor. */
struct formula {
	struct {
		int factor;
		char event[EVENT_NAME_SIZE]; /* a generic or a vendor's name */
	} terms[FORMULA_MAX_TERMS];
	size_t count;
};

/* Formulas read "A + 2*B - C". */
struct preset_definition {
	const char *preset, *formula;
};

struct preset_family {
	const char *pmus; /* libpfm4's names with spaces between, or NULL for every CPU */
	const struct preset_definition *definitions;
};

/* Each list ends with a zeroed entry. The first family that defines a preset for a CPU holds. */
extern const struct preset presets[];
extern const struct preset_family preset_families[];

/* In any letter case. NULL if there is none. */
const struct preset *preset_find(const char *name);

/* Its formula on that kind of core or, with NULL, on this CPU. NULL if it has none. */
const char *preset_formula(const struct preset *preset, const struct pmu *core);

/* The same, parsed. The code is EOPNOTSUPP if this CPU has none. */
MUST_CHECK struct error *preset_resolve(const struct preset *preset, const struct pmu *core,
					struct formula *formula);

MUST_CHECK bool formula_parse(const char *text, struct formula *formula);

static inline bool formula_is_derived(const struct formula *formula)
{
	return formula->count > 1 || formula->terms[0].factor != 1;
}
