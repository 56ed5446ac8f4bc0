// SPDX-License-Identifier: GPL-2.0-only
/* The disk budget. */
#include "recorder/budget.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/message.h"

struct error *budget_add(struct budget *budget, const char *path)
{
	struct stat status;

	if (!budget_is_limited(budget) || lstat(path, &status))
		return NULL;
	TRY_ALLOC(vector_reserve(&budget->files, budget->files.count + 1));

	const struct budgeted_file file = { strdup(path), status.st_size,
					    timespec_ns(status.st_mtim), status.st_ino };

	TRY_ALLOC(file.path);
	budget->files.items[budget->files.count++] = file;
	budget->bytes += file.size;
	return NULL;
}

static bool is_unchanged(const struct budgeted_file *file)
{
	struct stat status;

	return !lstat(file->path, &status) && status.st_ino == file->inode &&
	       (uint64_t)status.st_size == file->size &&
	       timespec_ns(status.st_mtim) == file->mtime_ns;
}

static void forget(struct budget *budget, struct budgeted_file *file)
{
	budget->bytes -= file->size;
	free(file->path);
}

/* What users have moved away or replaced is theirs, and takes none of the budget. */
static void forget_changed(struct budget *budget)
{
	size_t kept = 0;

	vector_for_each(file, &budget->files) {
		if (is_unchanged(file))
			budget->files.items[kept++] = *file;
		else
			forget(budget, file);
	}
	budget->files.count = kept;
}

static void delete_oldest(struct budget *budget)
{
	struct budgeted_file *oldest = budget->files.items;

	if (unlink(oldest->path))
		message("cannot delete %s: %m; it no longer counts towards the budget",
			oldest->path);
	else
		budget->deleted++;
	forget(budget, oldest);
	memmove(oldest, oldest + 1, --budget->files.count * sizeof(*oldest));
}

static bool must_delete(const struct budget *budget, uint64_t unfinished_bytes)
{
	const struct budget_limits *limits = &budget->limits;

	return budget->files.count > 1 &&
	       ((limits->bytes && budget->bytes + unfinished_bytes > limits->bytes) ||
		(limits->files && budget->files.count > limits->files));
}

void budget_enforce(struct budget *budget, uint64_t unfinished_bytes)
{
	if (must_delete(budget, unfinished_bytes))
		forget_changed(budget);
	while (must_delete(budget, unfinished_bytes))
		delete_oldest(budget);
}

bool budget_make_room(struct budget *budget)
{
	forget_changed(budget);
	if (budget->files.count <= 1)
		return false;
	delete_oldest(budget);
	return true;
}

void budget_free(struct budget *budget)
{
	vector_for_each(file, &budget->files)
		free(file->path);
	vector_free(&budget->files);
}
