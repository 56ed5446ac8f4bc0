// SPDX-License-Identifier: GPL-2.0-only
/*
 * Publishes unwind tables in System V segments. A job reaches those by number, so it needs no
 * descriptor and no path, which it could close or leave behind in a chroot.
 */
#include "source/signal_tables.h"

#include <errno.h>
#include <string.h>
#include <sys/shm.h>

/* A job's address space may be limited, so arenas start small and double. */
#define FIRST_ARENA (4 * MIB)
#define ARENA_DOUBLINGS 4
#define MAX_KEYS (SIGNAL_TABLE_SLOTS * 3 / 4)

static void *create_segment(size_t size, int *segment)
{
	*segment = shmget(IPC_PRIVATE, size, 0600 | SHM_NORESERVE);
	if (*segment < 0)
		return NULL;

	void *bytes = shmat(*segment, NULL, 0);
	int code = errno;

	/* Linux lets others attach a removed segment for as long as it is in use. */
	shmctl(*segment, IPC_RMID, NULL);
	errno = code;
	return (intptr_t)bytes == -1 ? NULL : bytes;
}

struct error *signal_tables_open(struct signal_tables *tables)
{
	*tables = (struct signal_tables){ .lock = PTHREAD_MUTEX_INITIALIZER };
	tables->directory = create_segment(sizeof(*tables->directory), &tables->segment);
	if (!tables->directory)
		return error_coded(
			errno,
			"cannot create System V shared memory: %s; check the limits that ipcs -l shows",
			strerror(errno));
	tables->directory->magic = SIGNAL_MAGIC;
	return NULL;
}

void signal_tables_close(struct signal_tables *tables)
{
	if (tables->directory)
		shmdt(tables->directory);
	for (unsigned int i = 0; i < tables->arena_count; i++)
		shmdt(tables->arenas[i]);
	map_free(&tables->places);
	map_free(&tables->waiting);
	map_free(&tables->keys);
}

/* Never 0. */
static uint64_t place_of(enum signal_table_state state, unsigned int arena, uint32_t offset)
{
	return (uint64_t)(state + 1) << 48 | (uint64_t)arena << 32 | offset;
}

static void publish(struct signal_tables *tables, uint64_t key, uint64_t place)
{
	struct signal_directory *directory = tables->directory;
	struct signal_table *entry = &directory->tables[signal_table_index(directory, key)];

	entry->state = (place >> 48) - 1;
	entry->arena = (uint16_t)(place >> 32);
	entry->offset = (uint32_t)place;
	__atomic_store_n(&entry->key, key, __ATOMIC_RELEASE);
}

static bool bind_key(struct signal_tables *tables, uint64_t key, uint32_t file)
{
	uint64_t place = map_get(&tables->places, file, 0);
	uint64_t next = map_get(&tables->waiting, file, 0);

	if (!key || map_get(&tables->keys, key, 0))
		return true;
	if (tables->keys.count == MAX_KEYS) {
		__atomic_store_n(&tables->directory->full, true, __ATOMIC_RELEASE);
		return true;
	}
	if (!map_put(&tables->keys, key, 0, true))
		return false;
	if (file == HPROF_FILE_NONE)
		place = place_of(SIGNAL_TABLE_GENERATED, 0, 0);
	else if (file == HPROF_FILE_UNTRACKED)
		place = place_of(SIGNAL_TABLE_NONE, 0, 0);
	if (!place)
		return (!next || map_put(&tables->waiting, file, key, next)) &&
		       map_put(&tables->waiting, file, 0, key);
	publish(tables, key, place);
	return true;
}

struct error *signal_tables_bind(struct signal_tables *tables, uint64_t key, uint32_t file)
{
	pthread_mutex_lock(&tables->lock);

	bool bound = bind_key(tables, key, file);

	pthread_mutex_unlock(&tables->lock);
	return bound ? NULL : error_no_memory();
}

static bool add_arena(struct signal_tables *tables, size_t least)
{
	unsigned int number = tables->arena_count;
	size_t size = MAX(least, FIRST_ARENA << MIN(number, ARENA_DOUBLINGS));

	if (number == SIGNAL_ARENAS)
		return false;
	tables->arenas[number] = create_segment(size, &tables->directory->arenas[number]);
	if (!tables->arenas[number])
		return false;
	tables->arena_count++;
	tables->arena_size = size;
	tables->arena_used = 0;
	return true;
}

static uint64_t store(struct signal_tables *tables, const void *table, size_t size)
{
	size_t room = ALIGN_UP(size, sizeof(uint64_t));

	if (!size)
		return place_of(SIGNAL_TABLE_NONE, 0, 0);
	if (room > tables->arena_size - tables->arena_used && !add_arena(tables, room))
		return place_of(SIGNAL_TABLE_NO_ROOM, 0, 0);

	size_t offset = tables->arena_used;

	memcpy(tables->arenas[tables->arena_count - 1] + offset, table, size);
	tables->arena_used += room;
	return place_of(SIGNAL_TABLE_READY, tables->arena_count - 1, offset);
}

static bool upload(struct signal_tables *tables, uint32_t file, const void *table, size_t size)
{
	if (map_get(&tables->places, file, 0))
		return true;

	uint64_t place = store(tables, table, size);

	for (uint64_t from = 0, key; (key = map_get(&tables->waiting, file, from)); from = key) {
		map_remove(&tables->waiting, file, from);
		publish(tables, key, place);
	}
	return map_put(&tables->places, file, 0, place);
}

struct error *signal_tables_upload(struct signal_tables *tables, uint32_t file, const void *table,
				   size_t size)
{
	pthread_mutex_lock(&tables->lock);

	bool uploaded = upload(tables, file, table, size);

	pthread_mutex_unlock(&tables->lock);
	return uploaded ? NULL : error_no_memory();
}
