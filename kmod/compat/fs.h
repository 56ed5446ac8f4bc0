/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_FS_H
#define HPROF_COMPAT_FS_H

#include <linux/fs.h>

#ifndef HPROF_HAS_INODE_GET_MTIME
#define inode_get_mtime(inode) ((inode)->i_mtime)
#endif

#ifndef HPROF_HAS_INODE_GET_CTIME
#define inode_get_ctime(inode) ((inode)->i_ctime)
#endif

/* Without it, the `f_path` of a file on an overlay is the one that the user sees. */
#ifndef HPROF_HAS_FILE_USER_PATH
#define file_user_path(file) (&(file)->f_path)
#endif

#endif /* HPROF_COMPAT_FS_H */
