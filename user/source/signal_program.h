/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells whether a program will load the runtime. The source asks about the command, and the
 * runtime about each exec, so this allocates nothing and is async-signal-safe.
 */
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/scoped.h"
#include "source/signal_protocol.h"

#ifdef __aarch64__
#define SIGNAL_MACHINE EM_AARCH64
#else
#define SIGNAL_MACHINE EM_X86_64
#endif

/* Both as in the kernel. */
#define SIGNAL_SCRIPT_LINE 256
#define SIGNAL_SCRIPT_DEPTH 5

/* Of the files that need no loader, only the loader itself has a library's name. */
static inline bool signal_has_soname(int fd, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn entry;

	for (uint64_t at = 0; at < dynamic->p_filesz; at += sizeof(entry)) {
		if (pread(fd, &entry, sizeof(entry), (off_t)(dynamic->p_offset + at)) !=
			    sizeof(entry) ||
		    entry.d_tag == DT_NULL)
			break;
		if (entry.d_tag == DT_SONAME)
			return true;
	}
	return false;
}

static inline enum signal_trouble signal_inspect_elf(int fd)
{
	Elf64_Phdr segment, dynamic = { 0 };
	char loader[SIGNAL_SCRIPT_LINE] = "";
	Elf64_Ehdr header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return SIGNAL_TROUBLE_NONE;
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != SIGNAL_MACHINE)
		return SIGNAL_TROUBLE_FOREIGN;
	for (unsigned int i = 0; i < header.e_phnum; i++) {
		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(header.e_phoff + i * sizeof(segment))) != sizeof(segment))
			return SIGNAL_TROUBLE_NONE;
		if (segment.p_type == PT_DYNAMIC)
			dynamic = segment;
		if (segment.p_type == PT_INTERP &&
		    pread(fd, loader, sizeof(loader) - 1, (off_t)segment.p_offset) > 0)
			return strstr(loader, "ld-musl") ? SIGNAL_TROUBLE_OTHER_LIBC
							 : SIGNAL_TROUBLE_NONE;
	}
	return signal_has_soname(fd, &dynamic) ? SIGNAL_TROUBLE_NONE : SIGNAL_TROUBLE_STATIC;
}

/* Whether running it gains privilege, which makes the loader ignore LD_PRELOAD. */
static inline bool signal_is_privileged(const char *path, const struct stat *status)
{
	struct statvfs mount;

	if (!(status->st_mode & S_ISUID && status->st_uid != getuid()) &&
	    !(status->st_mode & S_ISGID && status->st_gid != getgid()) &&
	    !(getuid() && getxattr(path, "security.capability", NULL, 0) > 0))
		return false;
	return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1 &&
	       (statvfs(path, &mount) != 0 || !(mount.f_flag & ST_NOSUID));
}

/* A script is judged by its interpreter. What cannot be read or run is left to exec. */
static inline enum signal_trouble signal_inspect_program(const char *path)
{
	char line[SIGNAL_SCRIPT_LINE];

	for (int depth = 0; depth < SIGNAL_SCRIPT_DEPTH; depth++) {
		struct stat status;

		if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0)
			break;

		bool privileged = signal_is_privileged(path, &status);
		SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
		ssize_t size = pread(fd, line, sizeof(line) - 1, 0);

		if (size < SELFMAG || !memcmp(line, ELFMAG, SELFMAG))
			return privileged ? SIGNAL_TROUBLE_PRIVILEGED : signal_inspect_elf(fd);
		if (line[0] != '#' || line[1] != '!')
			break;
		line[size] = '\0';

		char *interpreter = line + 2 + strspn(line + 2, " \t");

		interpreter[strcspn(interpreter, " \t\n")] = '\0';
		path = interpreter;
	}
	return SIGNAL_TROUBLE_NONE;
}
