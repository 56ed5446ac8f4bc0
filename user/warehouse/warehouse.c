// SPDX-License-Identifier: GPL-2.0-only
/* Opens a warehouse, or makes it, and finds its raw files. */
#include "warehouse/warehouse.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <sys/random.h>

#include "base/text.h"
#include "warehouse/schema.h"

#define ID_LENGTH 16

struct error *warehouse_get(struct warehouse *warehouse, const char *name, struct buffer *value)
{
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };

	TRY(sql_query(warehouse->sql, &rows, "SELECT value FROM warehouse WHERE name = $1",
		      SQL_VALUES(sql_string(name))));
	value->size = 0;
	buffer_printf(value, "%s", (sql_next(&rows) ? sql_string_at(&rows, 0) : NULL) ?: "");
	TRY_ALLOC(!value->failed);
	return NULL;
}

struct error *warehouse_set(struct warehouse *warehouse, const char *name, const char *value)
{
	return sql_query(warehouse->sql, NULL,
			 "INSERT INTO warehouse (name, value) VALUES ($1, $2) "
			 "ON CONFLICT (name) DO UPDATE SET value = excluded.value",
			 SQL_VALUES(sql_string(name), sql_string(value)));
}

static struct error *put_absolute(struct buffer *to, const char *path)
{
	SCOPED(drop_memory) char *here = *path == '/' ? NULL : get_current_dir_name();

	if (*path != '/' && !here)
		return error_os(errno, "cannot tell where %s is", path);
	buffer_printf(to, "%s%s%s", here ?: "", here ? "/" : "", path);
	return NULL;
}

static struct error *put_data_home(struct buffer *to)
{
	const char *data = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
	struct passwd room, *user = NULL;
	char texts[4 * KIB];

	if (!home || *home != '/')
		home = !getpwuid_r(geteuid(), &room, texts, sizeof(texts), &user) && user
			       ? user->pw_dir
			       : NULL;
	if (data && *data == '/')
		buffer_printf(to, "%s/hprof/raw", data);
	else if (home)
		buffer_printf(to, "%s/.local/share/hprof/raw", home);
	else
		return error_new("there is no home directory for raw files; give --raw-dir DIR");
	return NULL;
}

static struct error *create(struct warehouse *warehouse, const struct warehouse_options *options)
{
	SCOPED(buffer_free) struct buffer raw = { 0 };
	bool is_warehouse, has_tables;
	char text[ID_LENGTH + 1];
	uint64_t id;

	/* Another may have come first. */
	TRY(schema_look(warehouse->sql, &is_warehouse, &has_tables));
	if (is_warehouse)
		return NULL;
	if (getrandom(&id, sizeof(id), 0) != sizeof(id))
		return error_os(errno, "cannot draw the warehouse's ID");
	if (options->raw_directory)
		TRY(put_absolute(&raw, options->raw_directory));
	else if (sql_is_postgres(warehouse->sql))
		TRY(put_data_home(&raw));
	TRY_ALLOC(!raw.failed);
	TRY(schema_create(warehouse->sql));
	snprintf(text, sizeof(text), "%d", WAREHOUSE_VERSION);
	TRY(warehouse_set(warehouse, "version", text));
	snprintf(text, sizeof(text), "%0*" PRIx64, ID_LENGTH, id);
	TRY(warehouse_set(warehouse, "id", text));
	return raw.size ? warehouse_set(warehouse, "raw_directory", buffer_text(&raw)) : NULL;
}

static struct error *absent(const struct warehouse *warehouse)
{
	return error_coded(
		ENOENT,
		"there is no warehouse at %s; name one with --db, or make it with hprof warehouse add FILE",
		warehouse->name);
}

static struct error *ensure_tables(struct warehouse *warehouse,
				   const struct warehouse_options *options)
{
	bool is_warehouse, has_tables;

	TRY(schema_look(warehouse->sql, &is_warehouse, &has_tables));
	if (is_warehouse)
		return NULL;
	if (has_tables && !sql_is_postgres(warehouse->sql))
		return error_coded(EIO,
				   "%s is another program's database; name a warehouse with --db",
				   warehouse->name);
	if (!options->creates)
		return absent(warehouse);
	TRY(sql_begin(warehouse->sql, SQL_EXCLUSIVE));
	return sql_end(warehouse->sql, create(warehouse, options));
}

static struct error *check_version(struct warehouse *warehouse)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	uint64_t version;

	TRY(warehouse_get(warehouse, "version", &text));
	if (!text_to_count(buffer_text(&text), &version) || !version)
		return error_coded(EIO, "%s has no version, so it is no warehouse of hprof's",
				   warehouse->name);
	if (version > WAREHOUSE_VERSION)
		return error_coded(
			ENOTSUP,
			"%s has version %" PRIu64
			" of the schema, and this hprof knows only %d; use a later hprof",
			warehouse->name, version, WAREHOUSE_VERSION);
	return NULL;
}

/* Each warehouse has a folder of its own there, so that none prunes another's files. */
static struct error *find_raw_directory(struct warehouse *warehouse,
					const struct warehouse_options *options)
{
	SCOPED(buffer_free) struct buffer path = { 0 }, id = { 0 };

	TRY(warehouse_get(warehouse, "id", &id));
	if (id.size != ID_LENGTH || strspn(buffer_text(&id), "0123456789abcdef") != ID_LENGTH)
		return error_coded(EIO, "%s has lost its ID; restore it from a backup",
				   warehouse->name);
	if (options->raw_directory)
		TRY(put_absolute(&path, options->raw_directory));
	else
		TRY(warehouse_get(warehouse, "raw_directory", &path));
	if (!path.size && sql_is_postgres(warehouse->sql)) {
		TRY(put_data_home(&path));
	} else if (!path.size) {
		SCOPED(drop_memory) char *real = realpath(options->location, NULL);

		buffer_printf(&path, "%s.raw", real ?: options->location);
		warehouse->raw_is_beside = true;
	}
	buffer_printf(&path, "/%s", buffer_text(&id));
	TRY_ALLOC(!path.failed && (warehouse->raw_directory = strdup(buffer_text(&path))));
	return NULL;
}

struct error *warehouse_open(struct warehouse *warehouse, const struct warehouse_options *options)
{
	SCOPED(buffer_free) struct buffer name = { 0 };

	TRY_ALLOC(warehouse->name = strdup(sql_put_location(&name, options->location)));

	SCOPED(drop_error)
	struct error *error = sql_open(options->location, options->creates, &warehouse->sql);

	if (error)
		return error->code == ENOENT && !options->creates ? absent(warehouse) : take(error);
	TRY(ensure_tables(warehouse, options));
	TRY(check_version(warehouse));
	return find_raw_directory(warehouse, options);
}

void warehouse_close(struct warehouse *warehouse)
{
	sql_close(warehouse->sql);
	free(warehouse->name);
	free(warehouse->raw_directory);
	map_free(&warehouse->known_symbols);
	*warehouse = (struct warehouse){ 0 };
}
