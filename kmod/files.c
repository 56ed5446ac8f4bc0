// SPDX-License-Identifier: GPL-2.0-only
/* Numbers mapped files, and keeps each within the recorder's reach until it has been read. */
#include "files.h"

#include <linux/cred.h>
#include <linux/file.h>
#include <linux/jhash.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "compat/fs.h"

static struct hprof_file_key key_of(const struct file *mapped)
{
	/* On an overlay this is the inode underneath, which has the contents. */
	const struct inode *inode = file_inode(mapped);
	struct timespec64 ctime = inode_get_ctime(inode), mtime = inode_get_mtime(inode);

	return (struct hprof_file_key){
		.superblock = inode->i_sb,
		.inode = inode->i_ino,
		.size = i_size_read(inode),
		.ctime_ns = timespec64_to_ns(&ctime),
		.mtime_ns = timespec64_to_ns(&mtime),
		.device = inode->i_sb->s_dev,
		.generation = inode->i_generation,
	};
}

static u32 hash_of(const struct hprof_file_key *key)
{
	return jhash_3words(key->inode, key->device, key->ctime_ns, key->size);
}

static struct hprof_pin pin_get(const struct path *path, const struct cred *cred)
{
	path_get(path);
	return (struct hprof_pin){ .path = *path, .cred = get_cred(cred) };
}

/* Sleeps: the last reference to a deleted file frees its blocks. */
static void pin_put(const struct hprof_pin *pin)
{
	if (!pin->cred)
		return;
	path_put(&pin->path);
	put_cred(pin->cred);
}

/* Under the lock. Returns the file's pin if nobody needs it any more. */
static struct hprof_pin take_idle_pin(struct hprof_file *file)
{
	struct hprof_pin pin = {};

	if (!file->wanted && !file->holds)
		swap(pin, file->pin);
	return pin;
}

/* Under the lock. Adds *@spare, if there is one, for a key that is new. */
static struct hprof_file *find_or_add(struct hprof_files *files, const struct hprof_file_key *key,
				      struct hprof_file **spare)
{
	u32 hash = hash_of(key);
	struct hprof_file *file;

	hash_for_each_possible(files->by_key, file, by_key, hash)
		if (!memcmp(&file->key, key, sizeof(*key)))
			return file;
	if (!*spare || files->count == HPROF_MAX_FILES || files->next_number == U32_MAX)
		return NULL;

	file = *spare;
	*spare = NULL;
	file->key = *key;
	file->number = files->next_number++;
	hash_add(files->by_key, &file->by_key, hash);
	hash_add_rcu(files->by_number, &file->by_number, file->number);
	WRITE_ONCE(files->count, files->count + 1);
	return file;
}

static struct hprof_file *try_hold(struct hprof_files *files, struct file *mapped,
				   struct hprof_file **spare)
{
	struct hprof_file_key key = key_of(mapped);
	struct hprof_file *file;

	spin_lock(&files->lock);
	file = find_or_add(files, &key, spare);
	if (file) {
		file->holds++;
		WRITE_ONCE(file->epoch, files->epoch);
		if (!file->pin.cred)
			file->pin = pin_get(&mapped->f_path, mapped->f_cred);
	}
	spin_unlock(&files->lock);
	return file;
}

struct hprof_file *hprof_file_hold(struct hprof_files *files, struct file *mapped, gfp_t gfp,
				   bool *first)
{
	struct hprof_file *spare = NULL, *file = try_hold(files, mapped, &spare);

	*first = false;
	if (file)
		return file;
	spare = kzalloc(sizeof(*spare), gfp);
	file = try_hold(files, mapped, &spare);
	*first = file && !spare;
	kfree(spare);
	return file;
}

void hprof_file_announced(struct hprof_files *files, struct hprof_file *file, u64 time_ns)
{
	spin_lock(&files->lock);
	file->holds--;
	if (time_ns) {
		file->wanted = true;
		file->mapped_ns = max(file->mapped_ns, time_ns);
	} else if (!file->wanted) {
		WRITE_ONCE(files->stray_pins, true);
	}
	spin_unlock(&files->lock);
}

/* Under the lock. */
static struct hprof_file *find_real(struct hprof_files *files, u32 number)
{
	return number < HPROF_FILE_FIRST ? NULL : hprof_file_find(files, number);
}

static int open_pin(const struct hprof_pin *pin)
{
	int fd = get_unused_fd_flags(O_CLOEXEC);
	struct file *opened;

	if (fd < 0)
		return fd;
	/* As its user: root is refused on a user's FUSE mount, and on NFS that squashes it. */
	opened = dentry_open(&pin->path, O_RDONLY | O_LARGEFILE | O_NOATIME, pin->cred);
	if (IS_ERR(opened)) {
		put_unused_fd(fd);
		return PTR_ERR(opened);
	}
	fd_install(fd, opened);
	return fd;
}

int hprof_file_open(struct hprof_files *files, u32 number)
{
	struct hprof_pin pin = {};
	struct hprof_file *file;
	int result;

	spin_lock(&files->lock);
	file = find_real(files, number);
	if (file && file->pin.cred)
		pin = pin_get(&file->pin.path, file->pin.cred);
	spin_unlock(&files->lock);
	if (!pin.cred)
		return file ? -ESTALE : -ENOENT;

	result = open_pin(&pin);
	pin_put(&pin);
	return result;
}

int hprof_file_release(struct hprof_files *files, u32 number, u64 as_of_ns)
{
	struct hprof_pin pin = {};
	struct hprof_file *file;

	spin_lock(&files->lock);
	file = find_real(files, number);
	if (file && file->mapped_ns <= as_of_ns) {
		file->wanted = false;
		pin = take_idle_pin(file);
	}
	spin_unlock(&files->lock);
	pin_put(&pin);
	return file ? 0 : -ENOENT;
}

static struct hprof_pin take_stray_pin(struct hprof_files *files, struct hlist_head *bucket)
{
	struct hprof_pin pin = {};
	struct hprof_file *file;

	spin_lock(&files->lock);
	hlist_for_each_entry(file, bucket, by_key) {
		pin = take_idle_pin(file);
		if (pin.cred)
			break;
	}
	spin_unlock(&files->lock);
	return pin;
}

void hprof_files_drop_stray_pins(struct hprof_files *files)
{
	struct hprof_pin pin;
	unsigned int i;

	if (!READ_ONCE(files->stray_pins))
		return;
	WRITE_ONCE(files->stray_pins, false);
	for (i = 0; i < HASH_SIZE(files->by_key); i++) {
		do {
			pin = take_stray_pin(files, &files->by_key[i]);
			pin_put(&pin);
		} while (pin.cred);
	}
}

void hprof_files_begin_sweep(struct hprof_files *files)
{
	spin_lock(&files->lock);
	files->epoch++;
	spin_unlock(&files->lock);
}

void hprof_file_mark(struct hprof_files *files, u32 number)
{
	struct hprof_file *file = hprof_file_find(files, number);

	if (file)
		WRITE_ONCE(file->epoch, files->epoch);
}

static void free_file(struct rcu_head *rcu)
{
	struct hprof_file *file = container_of(rcu, struct hprof_file, rcu);

	kvfree(file->table);
	kfree(file);
}

/* Under the lock. */
static void forget(struct hprof_files *files, struct hprof_file *file)
{
	hash_del(&file->by_key);
	hash_del_rcu(&file->by_number);
	WRITE_ONCE(files->count, files->count - 1);
	if (file->table)
		files->table_bytes -= hprof_unwind_table_size(file->table);
	call_rcu(&file->rcu, free_file);
}

void hprof_files_end_sweep(struct hprof_files *files)
{
	struct hlist_node *next;
	struct hprof_file *file;
	unsigned int i;

	for (i = 0; i < HASH_SIZE(files->by_key); i++) {
		spin_lock(&files->lock);
		hlist_for_each_entry_safe(file, next, &files->by_key[i], by_key)
			if (!file->pin.cred && file->epoch != files->epoch)
				forget(files, file);
		spin_unlock(&files->lock);
	}
}

void hprof_files_init(struct hprof_files *files)
{
	spin_lock_init(&files->lock);
	files->next_number = HPROF_FILE_FIRST;
	files->vdso.number = HPROF_FILE_VDSO;
	files->vdso32.number = HPROF_FILE_VDSO32;
	hash_add_rcu(files->by_number, &files->vdso.by_number, files->vdso.number);
	hash_add_rcu(files->by_number, &files->vdso32.by_number, files->vdso32.number);
}

void hprof_files_destroy(struct hprof_files *files)
{
	struct hlist_node *next;
	struct hprof_file *file;
	unsigned int i;

	hash_for_each_safe(files->by_key, i, next, file, by_key) {
		pin_put(&file->pin);
		free_file(&file->rcu);
		cond_resched();
	}
	kvfree(files->vdso.table);
	kvfree(files->vdso32.table);
	/* free_file() must not outlive the module. */
	if (files->epoch)
		rcu_barrier();
}
