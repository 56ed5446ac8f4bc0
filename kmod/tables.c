// SPDX-License-Identifier: GPL-2.0-only
/* Copies, validates and counts the tables. A walk trusts whatever has passed here. */
#include "tables.h"

#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

static unsigned int table_mib = 256;
module_param(table_mib, uint, 0644);
MODULE_PARM_DESC(table_mib, "Most memory for unwind tables, in MiB (default 256)");

/* Under the lock. Returns the file, if it can take a table of @size more bytes. */
static struct hprof_file *find_bare(struct hprof_files *files, u32 number, u64 size)
{
	struct hprof_file *file = hprof_file_find(files, number);

	if (!file)
		return ERR_PTR(-ENOENT);
	if (file->uploaded)
		return ERR_PTR(-EEXIST);
	if (size && files->table_bytes + size > (u64)READ_ONCE(table_mib) * SZ_1M)
		return ERR_PTR(-ENOSPC);
	return file;
}

static int reserve(struct hprof_files *files, const struct hprof_upload *upload)
{
	int error;

	spin_lock(&files->lock);
	error = PTR_ERR_OR_ZERO(find_bare(files, upload->file, upload->table_size));
	if (!error)
		files->table_bytes += upload->table_size;
	spin_unlock(&files->lock);
	return error;
}

static void unreserve(struct hprof_files *files, const struct hprof_upload *upload)
{
	spin_lock(&files->lock);
	files->table_bytes -= upload->table_size;
	spin_unlock(&files->lock);
}

static int install(struct hprof_files *files, u32 number, struct hprof_unwind_table *table)
{
	struct hprof_file *file;

	spin_lock(&files->lock);
	file = find_bare(files, number, 0);
	if (!IS_ERR(file)) {
		file->table = table;
		/* Pairs with the walk's acquire of `uploaded`. */
		smp_store_release(&file->uploaded, true);
	}
	spin_unlock(&files->lock);
	return PTR_ERR_OR_ZERO(file);
}

static int copy_and_install(struct hprof_files *files, const struct hprof_upload *upload)
{
	void *table = kvmalloc(upload->table_size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	int error;

	if (!table)
		return -ENOMEM;
	if (copy_from_user(table, u64_to_user_ptr(upload->table), upload->table_size))
		error = -EFAULT;
	else if (!hprof_unwind_table_valid(table, upload->table_size))
		error = -EINVAL;
	else
		error = install(files, upload->file, table);
	if (error)
		kvfree(table);
	return error;
}

int hprof_table_upload(struct hprof_files *files, const struct hprof_upload *upload)
{
	int error;

	if (!upload->table_size)
		return install(files, upload->file, NULL);
	if (upload->table_size > HPROF_UNWIND_MAX_SIZE)
		return -EINVAL;

	error = reserve(files, upload);
	if (error)
		return error;
	error = copy_and_install(files, upload);
	if (error)
		unreserve(files, upload);
	return error;
}
