/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes what is sent, by running hprof: the daemon links none of that, and a crash stays there. */
#pragma once

#include "base/error.h"
#include "upload/options.h"

/* Both give a nameless file, which the caller closes. */
MUST_CHECK struct error *packer_merge(const char *directory, uint64_t deadline_ns, int *merged_fd);
MUST_CHECK struct error *packer_archive(const struct upload_options *options, int fd,
					uint64_t deadline_ns, int *archive_fd);
