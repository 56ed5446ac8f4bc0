// SPDX-License-Identifier: GPL-2.0-only
/* Regions by name, from C and from Fortran. */
#include <string.h>

#include <hprof/emit.h>
#include <hprof/region.h>

#include "runtime/regions/definitions.h"

#define EXPORTED __attribute__((visibility("default")))

uint32_t hprof_define_region(enum hprof_region_kind kind, const char *name, const char *file,
			     uint32_t line)
{
	if (!name || kind >= HPROF_REGION_KINDS)
		return 0;
	return definitions_find(kind, name, strlen(name), file, line);
}

uint32_t hprof_region_define(const char *name, const char *file, uint32_t line)
{
	return hprof_define_region(HPROF_REGION_USER, name, file, line);
}

void hprof_region_begin(const char *name)
{
	hprof_region_enter(hprof_region_define(name, NULL, 0));
}

void hprof_region_begin_iteration(const char *name, uint64_t iteration)
{
	hprof_region_enter_iteration(hprof_region_define(name, NULL, 0), iteration);
}

void hprof_region_end(const char *name)
{
	hprof_region_leave(hprof_region_define(name, NULL, 0));
}

/*
 * Fortran pads a string with blanks, and passes its length after all other arguments. Some
 * compilers pass only 32 bits of it.
 */
static uint32_t define_padded(const char *name, unsigned int length)
{
	while (length && (name[length - 1] == ' ' || !name[length - 1]))
		length--;
	return definitions_find(HPROF_REGION_USER, name, length, NULL, 0);
}

EXPORTED void hprof_region_begin_(const char *name, unsigned int length)
{
	hprof_region_enter(define_padded(name, length));
}

EXPORTED void hprof_region_begin_iteration_(const char *name, const int32_t *iteration,
					    unsigned int length)
{
	hprof_region_enter_iteration(define_padded(name, length), *iteration);
}

EXPORTED void hprof_region_begin_iteration8_(const char *name, const int64_t *iteration,
					     unsigned int length)
{
	hprof_region_enter_iteration(define_padded(name, length), *iteration);
}

EXPORTED void hprof_region_end_(const char *name, unsigned int length)
{
	hprof_region_leave(define_padded(name, length));
}

EXPORTED void hprof_pause_(void)
{
	hprof_pause();
}

EXPORTED void hprof_resume_(void)
{
	hprof_resume();
}

/* The rest serves <scorep/SCOREP_User.inc>, whose handles are 0 until their first use. */
EXPORTED void hprof_f_init_(int64_t *handle, const char *name, unsigned int length)
{
	if (*handle <= 0)
		*handle = define_padded(name, length);
}

EXPORTED void hprof_f_enter_(const int64_t *handle)
{
	hprof_region_enter(*handle > 0 ? *handle : 0);
}

EXPORTED void hprof_f_begin_(int64_t *handle, const char *name, unsigned int length)
{
	hprof_f_init_(handle, name, length);
	hprof_f_enter_(handle);
}

EXPORTED void hprof_f_end_(const int64_t *handle)
{
	hprof_region_leave(*handle > 0 ? *handle : 0);
}

EXPORTED void hprof_f_enabled_(int32_t *enabled)
{
	*enabled = hprof_is_recording();
}
