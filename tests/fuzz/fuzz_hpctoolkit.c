// SPDX-License-Identifier: GPL-2.0-only
/* An input is meta.db, profile.db and perhaps trace.db, one after the other. */
#include "formats/hpctoolkit.h"
#include "formats/importers.h"
#include "fuzz_import.h"

static struct error *take_part(struct database_file *file, const struct import *import,
			       enum database_part part, struct cursor *rest)
{
	size_t left = cursor_left(rest);
	const uint8_t *next =
		left ? memmem(rest->at + 1, left - 1, HPCTOOLKIT_MAGIC, strlen(HPCTOOLKIT_MAGIC))
		     : NULL;
	struct input_file bytes = { .size = next ? (size_t)(next - rest->at) : left };

	bytes.bytes = cursor_bytes(rest, bytes.size);
	return database_adopt(file, import, part, &bytes);
}

static struct error *read_parts(struct import *import)
{
	SCOPED(database_close) struct database_file meta = { 0 };
	SCOPED(database_close) struct database_file profiles = { 0 };
	SCOPED(database_close) struct database_file traces = { 0 };
	struct cursor rest = cursor_over(import->file.bytes, import->file.size);

	TRY(take_part(&meta, import, DATABASE_META, &rest));
	TRY(take_part(&profiles, import, DATABASE_PROFILES, &rest));
	if (!cursor_left(&rest))
		return hpctoolkit_read(import, &meta, &profiles, NULL);
	TRY(take_part(&traces, import, DATABASE_TRACES, &rest));
	return hpctoolkit_read(import, &meta, &profiles, &traces);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct importer joined = hpctoolkit_importer;

	joined.read = read_parts;
	return fuzz_import(&joined, bytes, size);
}
