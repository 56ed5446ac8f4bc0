/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Inputs that are read more than once, held by descriptor: their files may be replaced meanwhile,
 * be pipes, or be out of a sandbox's reach.
 */
#pragma once

#include "base/vector.h"
#include "profile/inputs.h"

struct held_input {
	const char *name;
	int fd;
};

/* Zeroed, it is empty. */
struct held_inputs {
	VECTOR(struct held_input) inputs;
};

/* Takes `fd`, even if it fails. The name must outlive `held`. */
MUST_CHECK struct error *held_inputs_add(struct held_inputs *held, const char *name, int fd);

/* Opens a file, or copies a pipe. Anything else is left for its reader to open or refuse. */
MUST_CHECK struct error *held_inputs_add_path(struct held_inputs *held, const char *path);

void held_inputs_attach(struct held_inputs *held, struct input_formats *formats);

/* Also serves as SCOPED(held_inputs_free). */
void held_inputs_free(struct held_inputs *held);
