/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_FS_H
#define HPROF_COMPAT_FS_H

#include <linux/fs.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 7, 0)
/* Stable kernels have gained some of the accessors, so these take their names as macros. */
#define inode_get_mtime(inode) ((inode)->i_mtime)
#define file_user_path(file) (&(file)->f_path)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 6, 0)
#define inode_get_ctime(inode) ((inode)->i_ctime)
#endif

#endif /* HPROF_COMPAT_FS_H */
