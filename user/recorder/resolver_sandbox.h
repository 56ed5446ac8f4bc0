/* SPDX-License-Identifier: GPL-2.0-only */
/* Confines a parser. docs/privilege.md says what it can still do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

#define SANDBOX_MEMORY_LIMIT_MIB 2048

/*
 * Gives up the calling process's identity, capabilities and system calls, and ties its life to its
 * parent's. Each step is taken even if the host refuses another.
 */
void sandbox_enter(void);

/*
 * Less, for a child that needs files or the network: it keeps its system calls, and may take that
 * much more memory. False if it is still root, though with no capability.
 */
bool sandbox_give_up_privileges(size_t memory);

/*
 * For a reader of whole profiles, to which every path seems not to exist. It does not end with
 * its parent, which may be a passing thread. False if its system calls could not be filtered.
 */
MUST_CHECK bool sandbox_enter_reader(size_t memory_bytes);
