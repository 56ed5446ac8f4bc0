/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Finds calling contexts while recordings are read. Most of a new stack's nodes directly follow
 * their parents, and are found there. Only the others are in the index, about one for each stack.
 */
#pragma once

#include "profile/profile.h"

/* The node's number, after adding it if it is new. 0 if memory ran out. Not mixed with intern(). */
uint32_t profile_add_context(struct profile *profile, struct profile_node node);
