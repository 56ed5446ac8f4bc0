/* SPDX-License-Identifier: GPL-2.0-only */
/* Well-known functions and libraries, by what they do for a program. */
#pragma once

#include <stdbool.h>

enum activity {
	ACTIVITY_WORK, /* none of the others */
	ACTIVITY_ALLOCATOR,
	ACTIVITY_COPIES,
	ACTIVITY_MATHS,
	ACTIVITY_EXCEPTIONS,
	ACTIVITY_FORMATTING,
	ACTIVITY_LOCKS,
	ACTIVITY_OPENMP,
	ACTIVITY_MPI,
	ACTIVITY_JOINING, /* waiting for a thread or a child to end */
	ACTIVITY_LOADER,
	ACTIVITY_KERNEL,
	ACTIVITY_SYSTEM_CALLS,
	ACTIVITY_PAGE_FAULTS,
	ACTIVITIES
};

/* Names are as the source has them. What is not known is ACTIVITY_WORK. */
enum activity activity_of_library_function(const char *name);
enum activity activity_of_own_function(const char *name);
enum activity activity_of_kernel_function(const char *name);
enum activity activity_of_library(const char *file_name);

/* The C library and the like, which are not the user's wherever they lie. */
bool is_runtime_library(const char *file_name);
bool is_system_image(const char *path);
bool is_installed_program(const char *path);
bool is_system_source(const char *path);

/* A name that a language keeps for its implementation. */
bool is_reserved_name(const char *name);
