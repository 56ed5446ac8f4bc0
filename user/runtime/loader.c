// SPDX-License-Identifier: GPL-2.0-only
/* Stands in for the functions that map and unmap code. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "runtime/link.h"
#include "runtime/maps.h"
#include "runtime/next.h"
#include "runtime/system.h"

/* A library that is unpacked, loaded and deleted at once would be gone by the first sample. */
static void before_loading(const char *path)
{
	maps_loading();
	if (!path || !strchr(path, '/') || !link_is_ours())
		return;

	SCOPED_FD fd = sys(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);

	if (fd >= 0)
		link_send(SIGNAL_MESSAGE_PIN, 0, path, strlen(path) + 1, &(int){ (int)fd }, 1);
}

/* The loader searches by the RUNPATH and $ORIGIN of its caller, which must remain the job. */
__attribute__((used)) static void *before_dlopen(const char *path)
{
	before_loading(path);
	return NEXT(dlopen);
}
MACHINE_FORWARDER(dlopen, before_dlopen);

__attribute__((used)) static void *before_dlmopen(UNUSED Lmid_t namespace, const char *path)
{
	before_loading(path);
	return NEXT(dlmopen);
}
MACHINE_FORWARDER(dlmopen, before_dlmopen);

EXPORT int dlclose(void *handle)
{
	maps_begin_unloading();

	int result = NEXT(dlclose)(handle);

	maps_end_unloading();
	return result;
}

static void *map_directly(void *address, size_t size, int protection, int flags, int fd,
			  off_t offset)
{
	long result = sys(mmap, address, size, protection, flags, fd, offset);

	if (result >= 0)
		return (void *)result;
	errno = (int)-result;
	return MAP_FAILED;
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	/* Allocators call this as they start, when dlsym() could call them back. */
	__typeof__(&mmap) map = NEXT_ENTRY(mmap)->function ?: (void *)map_directly;

	if (!(protection & PROT_EXEC))
		return map(address, size, protection, flags, fd, offset);
	address = map(address, size, protection, flags, fd, offset);
	if (address != MAP_FAILED)
		maps_mapped((uint64_t)address, (uint64_t)address + size, !(flags & MAP_ANONYMOUS));
	return address;
}

EXPORT void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap")));

/* AddressSanitizer otherwise ends a job in which it is not the first library. */
EXPORT const char *sanitizer_options(void) __asm__("__asan_default_options");

const char *sanitizer_options(void)
{
	return "verify_asan_link_order=0";
}
