/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that are mapped executable: their numbers, their pins and their unwind tables. */
#ifndef HPROF_FILES_H
#define HPROF_FILES_H

#include <linux/fs.h>
#include <linux/hashtable.h>
#include <linux/path.h>
#include <linux/spinlock.h>

#include <hprof/unwind_table.h>

#define HPROF_MAX_FILES 32768
#define HPROF_FILE_HASH_BITS 12

/* A file that is overwritten in place gets another key, and so another number. */
struct hprof_file_key {
	const struct super_block *superblock; /* only compared */
	u64 inode, size, ctime_ns, mtime_ns;
	u32 device, generation;
};

/*
 * A pin is a path, not the process's own struct file: that would prolong its locks, and its right
 * to write, which keeps others from executing the file.
 */
struct hprof_pin {
	struct path path;
	const struct cred *cred; /* of whoever opened it; NULL if this is no pin */
};

struct hprof_file {
	struct hlist_node by_number;
	u32 number;
	bool uploaded; /* released after `table` is set, which then never changes */
	struct hprof_unwind_table *table;

	struct hlist_node by_key;
	struct hprof_file_key key;
	struct hprof_pin pin;
	u32 holds;     /* MAP records that are being written */
	bool wanted;   /* the recorder has had a MAP record, and not released the file since */
	u64 mapped_ns; /* of the last such record */
	u32 epoch;     /* the last in which something was seen to map it */
	struct rcu_head rcu;
};

struct hprof_files {
	spinlock_t lock; /* guards all of this and of each file. RCU also covers `by_number` */
	DECLARE_HASHTABLE(by_number, HPROF_FILE_HASH_BITS);
	DECLARE_HASHTABLE(by_key, HPROF_FILE_HASH_BITS);
	u32 count, next_number;
	u32 epoch;
	bool stray_pins; /* of files whose MAP records were lost */
	u64 table_bytes;
	struct hprof_file vdso, vdso32;
};

/* Under the lock or RCU, also in an NMI. */
static inline struct hprof_file *hprof_file_find(struct hprof_files *files, u32 number)
{
	struct hprof_file *file;

	hash_for_each_possible_rcu(files->by_number, file, by_number, number, true)
		if (file->number == number)
			return file;
	return NULL;
}

/*
 * Numbers and pins a mapped file, until hprof_file_announced() is told the time of its MAP record,
 * or 0 if that was lost. NULL if there is no room. @first says whether the number is new. These two
 * do not sleep, if @gfp does not.
 */
struct hprof_file *hprof_file_hold(struct hprof_files *files, struct file *mapped, gfp_t gfp,
				   bool *first);
void hprof_file_announced(struct hprof_files *files, struct hprof_file *file, u64 time_ns);

/* The rest may sleep. */
void hprof_files_init(struct hprof_files *files);
void hprof_files_destroy(struct hprof_files *files);
int hprof_file_open(struct hprof_files *files, u32 number);
int hprof_file_release(struct hprof_files *files, u32 number, u64 as_of_ns);
void hprof_files_drop_stray_pins(struct hprof_files *files);

/* A sweep forgets the released files that were not marked since it began. One runs at a time. */
void hprof_files_begin_sweep(struct hprof_files *files);
void hprof_file_mark(struct hprof_files *files, u32 number); /* under RCU */
void hprof_files_end_sweep(struct hprof_files *files);

#endif /* HPROF_FILES_H */
