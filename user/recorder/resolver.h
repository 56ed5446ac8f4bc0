/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Does whatever the recorder needs from files, without ever making it wait. Files are opened and
 * copied by threads, and parsed by unprivileged children under time and memory limits. A job that
 * crashes or hangs ends with a problem, and costs no other job its result.
 */
#pragma once

#include <sys/types.h>

#include "base/vector.h"
#include "image/identity.h"
#include "image/symbol_table.h"
#include "source/source.h"

struct resolver;

enum resolver_job_kind {
	/* Identity and symbols; with `stacks`, the unwind table, which also goes to the source. */
	RESOLVER_LOAD_FILE,
	/* Copies the file and its debug file into the cache; with `embed`, also returns copies. */
	RESOLVER_KEEP_FILE,
	/* The kernel, its modules and its generated code, each as an image. */
	RESOLVER_LOAD_KERNEL,
	/* A process's perf map. An `owner`'s first job keeps the way to it, for later ones. */
	RESOLVER_LOAD_JIT,
	/* Lets go of what RESOLVER_LOAD_JIT holds for an `owner`. */
	RESOLVER_FORGET_JIT,
	/* Running kernel code from address `start` to `end`, as one image's `contents`. */
	RESOLVER_READ_KERNEL_CODE,
	/* The resolver's own, for resolver_expect_jit(). It has no result. */
	RESOLVER_EXPECT_JIT,
};

struct resolver_job {
	enum resolver_job_kind kind;
	uint32_t owner; /* the caller's number for the image */
	bool urgent;	/* samples are waiting: it goes before the others */

	/* For files, as in struct hprof_map. A file that has changed since is refused. */
	uint32_t file;
	uint64_t file_size, file_mtime_ns;
	const char *path; /* copied */

	/* A process that maps it, or did: for its root folder, its perf map and its vDSO. */
	pid_t pid;
	uint64_t start, end;
};

/* Read-only memory, released by resolver_block_free(). Zeroed, there is none. */
struct resolver_block {
	const void *bytes;
	size_t size;
};

struct resolver_image {
	enum image_kind kind;
	char name[64];	     /* kernel images: [kernel], [ext4], [bpf] */
	uint64_t start, end; /* kernel images: addresses; offset 0 is at `base` */
	uint64_t base;
	struct image_id id;
	struct resolver_block symbols;			/* for symbol_table_view() */
	struct resolver_block unwind_table;		/* validated */
	struct resolver_block contents, debug_contents; /* with `embed`, and always for a vDSO */
	struct resolver_block companions;		/* with `embed` */
};

struct resolver_result {
	enum resolver_job_kind kind;
	uint32_t owner;
	struct error *problem; /* there may be images all the same, with what could be had */
	bool unchanged;	       /* a perf map is as the last job found it: there is no image */
	VECTOR(struct resolver_image) images; /* at most one, but for the kernel */
};

struct resolver_options {
	bool stacks, embed;

	/* How long a job may get nowhere; 0 is 10 s. In all it may take 12 times as long. */
	uint64_t patience_ns;
};

/* Call it while the process has one thread and no secrets: it forks the children's parent. */
MUST_CHECK struct error *resolver_open(const struct resolver_options *options,
				       struct resolver **resolver);

/* Before the first job. It starts threads. The source must outlive them: see resolver_close(). */
void resolver_use_source(struct resolver *resolver, struct source *source);

/* Every job gets exactly one result, within the time limit, but see resolver_wind_down(). */
MUST_CHECK struct error *resolver_submit(struct resolver *resolver, const struct resolver_job *job);

/* Makes an owner's RESOLVER_LOAD_FILE urgent, if it is still waiting. It walks the queue. */
void resolver_hurry(struct resolver *resolver, uint32_t owner);

/* From now on, a RESOLVER_LOAD_FILE starts only if it is urgent, or once it is made so. */
void resolver_wind_down(struct resolver *resolver);

/*
 * A process has mapped anonymous code. This finds the way to its perf map at once, since it may
 * have ended by the time that its samples are handled. Repeating it is cheap.
 */
void resolver_expect_jit(struct resolver *resolver, pid_t pid);

/* Readable while resolver_next() has a result. */
int resolver_fd(const struct resolver *resolver);

/* The next result, or NULL. A caller that keeps a block zeroes it there before freeing the rest. */
struct resolver_result *resolver_next(struct resolver *resolver);
void resolver_result_free(struct resolver_result *result);
void resolver_block_free(struct resolver_block *block);

/* Does not wait for a thread that hangs; it is false if one is left, still using the source. */
bool resolver_close(struct resolver *resolver);
