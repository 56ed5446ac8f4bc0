/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The kernel without the C library. These leave errno alone, are no cancellation points, and pass
 * through nobody's wrappers, so they are safe wherever the job stands.
 */
#pragma once

#include <signal.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"
#include "runtime/machine.h"

/* sys(close, fd) returns the result, or a negative errno. */
#define sys(name, ...) sys_padded(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define sys_padded(number, a, b, c, d, e, f, ...) \
	machine_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#define load_acquire(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define store_release(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define exchange(place, value) __atomic_exchange_n(place, value, __ATOMIC_ACQ_REL)
#define fetch_add(place, value) __atomic_fetch_add(place, value, __ATOMIC_ACQ_REL)

/* The kernel's signal sets are one word. */
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define ALL_SIGNALS UINT64_MAX

/* Returns the mask as it was. */
static inline uint64_t sys_mask(int how, uint64_t signals)
{
	uint64_t old = 0;

	sys(rt_sigprocmask, how, &signals, &old, sizeof(old));
	return old;
}

static inline void sys_restore_mask(const uint64_t *signals)
{
	sys_mask(SIG_SETMASK, *signals);
}

/* The scope ends by setting `outer_mask`, which it may change. */
#define BLOCK_SIGNALS_FOR_SCOPE()                                                \
	__attribute__((cleanup(sys_restore_mask), unused)) uint64_t outer_mask = \
		sys_mask(SIG_SETMASK, ALL_SIGNALS)

static inline uint64_t sys_clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	sys(clock_gettime, clock, &now);
	return timespec_ns(now);
}

static inline uint64_t sys_now_ns(void)
{
	return sys_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec ns_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
}

static inline void sys_sleep(uint64_t ns)
{
	struct timespec time = ns_timespec(ns);

	sys(nanosleep, &time);
}

/* NULL if it fails. */
static inline void *sys_map(size_t size, int protection, int flags, long fd)
{
	long address = sys(mmap, NULL, size, protection, flags, fd);

	return address < 0 ? NULL : (void *)address;
}

static inline void sys_drop_fd(const long *fd)
{
	if (*fd >= 0)
		sys(close, *fd);
}

#define SCOPED_FD __attribute__((cleanup(sys_drop_fd))) long
