/* SPDX-License-Identifier: GPL-2.0-only */
/* The text of source lines, the same whatever editor saved the file. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profile/annotation.h"
#include "report/json.h"

struct source_file {
	const char *path;      /* as the compiler saw it */
	struct error *problem; /* why there is no text, or NULL */
	uint64_t modified_unix_ns;
	bool is_newer;	    /* than code that was compiled from it */
	struct buffer text; /* lines with terminators */
	VECTOR(uint32_t) line_starts;
	VECTOR(uint16_t) indents; /* in columns, which the text lacks */
};

struct prefix_map {
	const char *old; /* not terminated */
	size_t old_length;
	const char *new;
};

/* Zeroed, it takes paths as they are. cmd/source_options.h fills in the user's wishes. */
struct source_files {
	const struct profile *profile; /* NULL, or one whose packed sources come first */
	const char *sysroot;	       /* or NULL */
	bool is_sealed;		       /* there are none but those that are packed */
	bool checks_names;	       /* a file with a source_name_doubt() has no text */
	VECTOR(const char *) directories;
	VECTOR(struct prefix_map) prefix_maps;

	VECTOR(struct source_file) files;
	struct map numbers; /* in `files`, by the address of the path and counted from 1 */
};

/* Finds the file that the compiler knew as `path`, and appends its bytes as they are. If
 * there is such a file, even one that cannot be read, `real_path` gets where; it may be NULL. */
MUST_CHECK struct error *source_files_read(const struct source_files *files, const char *path,
					   struct buffer *contents, uint64_t *modified_unix_ns,
					   struct buffer *real_path);

/* A profile may name any file, which must not travel with it. NULL, or why this is no source. */
const char *source_name_doubt(const char *path, const char *real_path);

/*
 * The line in UTF-8, with no tabs and no space around it, or NULL if it cannot be had. The path is
 * one of a profile's strings, and `built_unix_ns` is as profile_built_unix_ns() gives it.
 */
const char *source_files_text(struct source_files *files, uint64_t built_unix_ns,
			      struct source_place place);

/* To list many lines; valid until the next call. NULL only if memory ran out. */
const struct source_file *source_files_get(struct source_files *files, const char *path);

static inline const char *source_files_line(struct source_files *files,
					    const struct annotation *annotation,
					    struct source_place place)
{
	return source_files_text(files, annotation->built_unix_ns, place);
}

/* Says which of the files that were asked for are missing, or newer than their binaries. */
void source_files_print_problems(struct output *output, const struct source_files *files);

/* The same, as the member `sources`. */
void source_files_put(struct json_stream *json, const struct source_files *files);

/* Also serves as SCOPED(source_files_free). */
void source_files_free(struct source_files *files);
