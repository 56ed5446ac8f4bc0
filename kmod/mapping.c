// SPDX-License-Identifier: GPL-2.0-only
/* Turns a VMA into a MAP record. */
#include "mapping.h"

#include <linux/dcache.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#include "compat/fs.h"

#define DELETED_SUFFIX " (deleted)"

/* Shared and huge anonymous memory has a private inode. A device must never be opened. */
static bool maps_a_file(const struct vm_area_struct *vma)
{
	const struct inode *inode = vma->vm_file ? file_inode(vma->vm_file) : NULL;

	return inode && S_ISREG(inode->i_mode) && !IS_PRIVATE(inode);
}

/* Returns the length of the path, which is 0 if it is longer than PATH_MAX. */
static size_t put_file_path(struct file *file, char *to)
{
	const struct path *path = file_user_path(file);
	const char *text = d_path(path, to, PATH_MAX);
	size_t length, suffix = strlen(DELETED_SUFFIX);

	if (IS_ERR(text))
		return 0;
	length = strlen(text);
	/* A memfd has no name to lose, and always has the suffix. */
	if (length > suffix && !strcmp(text + length - suffix, DELETED_SUFFIX) &&
	    (d_unlinked(path->dentry) || !file_inode(file)->i_nlink))
		length -= suffix;
	memmove(to, text, length);
	return length;
}

static const char *special_name(struct vm_area_struct *vma)
{
	const char *name = vma->vm_ops && vma->vm_ops->name ? vma->vm_ops->name(vma) : NULL;

	return name ?: "";
}

struct hprof_mapping hprof_mapping_describe(struct hprof_maps *maps, struct vm_area_struct *vma,
					    struct hprof_map *map, gfp_t gfp)
{
	struct hprof_mapping mapping = {};
	char *path = (char *)(map + 1);
	size_t length;

	*map = (struct hprof_map){
		.record.type = HPROF_RECORD_MAP,
		.start = vma->vm_start,
		.end = vma->vm_end,
		.file = HPROF_FILE_NONE,
		.path_at = sizeof(*map),
	};
	if (maps_a_file(vma)) {
		mapping.file = hprof_file_hold(&maps->files, vma->vm_file, gfp, &mapping.first);
		map->file = mapping.file ? mapping.file->number : HPROF_FILE_UNTRACKED;
		map->offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
		map->file_size = mapping.file ? mapping.file->key.size : 0;
		map->file_mtime_ns = mapping.file ? mapping.file->key.mtime_ns : 0;
		length = put_file_path(vma->vm_file, path);
	} else {
		length = max_t(ssize_t, strscpy(path, special_name(vma), PATH_MAX), 0);
		if (!strcmp(path, "[vdso]"))
			map->file =
				vma->vm_mm->task_size > SZ_4G ? HPROF_FILE_VDSO : HPROF_FILE_VDSO32;
	}
	map->record.size = ALIGN(sizeof(*map) + length + 1, 8);
	memset(path + length, 0, map->record.size - sizeof(*map) - length);

	mapping.range = (struct hprof_range){
		.start = map->start,
		.end = map->end,
		.bias = map->offset - map->start,
		.file = map->file,
	};
	return mapping;
}
