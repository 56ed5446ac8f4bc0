/* SPDX-License-Identifier: GPL-2.0-only */
/* The socket on which a server waits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct listener {
	int fd;
	uint16_t port;
	bool is_loopback, is_wildcard;
};

/* `address` may be a name. With port 0 the kernel chooses. */
MUST_CHECK struct error *listener_open(struct listener *listener, const char *address,
				       uint16_t port);
