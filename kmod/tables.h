/* SPDX-License-Identifier: GPL-2.0-only */
/* Unwind tables on their way from the recorder to their files. */
#ifndef HPROF_TABLES_H
#define HPROF_TABLES_H

#include <hprof/abi.h>

#include "files.h"

/* Sleeps. The errors are those of HPROF_IOC_UPLOAD_TABLE. */
int hprof_table_upload(struct hprof_files *files, const struct hprof_upload *upload);

#endif /* HPROF_TABLES_H */
