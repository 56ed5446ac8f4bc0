// SPDX-License-Identifier: GPL-2.0-only
/*
 * The wrappers, which are preloaded into whatever a rank starts.
 *
 * Each Fortran binding converts its arguments and calls MPI_X or PMPI_X of C. So both are wrapped,
 * and a thread records only its outermost call. That also leaves out what MPI calls of itself, and
 * keeps another PMPI tool working. Fortran's own entry points only tell the call site.
 */
#include <errno.h>
#include <pthread.h>

#include "base/macros.h"
#include "runtime/mpi/library.h"
#include "runtime/mpi/note.h"

#define ERROR_INTERN 17 /* an error class in every ABI */

struct entry {
	const char *symbol;
	enum call call;
	bool has_large_counts;
	void *next;
};

static const char *const names[CALLS] = {
#define CALL(Name, ...) "MPI_" #Name,
#define COUNTED CALL
#include "runtime/mpi/calls.h"
};

static uint32_t regions[CALLS];
static const struct plugin *plugin;

static __thread struct {
	const struct visit *outermost;
	uint32_t region;
	enum call fortran_call;
	const void *fortran_site;
} thread __attribute__((tls_model("initial-exec")));

static word refuse(void)
{
	return ERROR_INTERN;
}

static void *find_next(struct entry *entry, const void *caller)
{
	void *next = __atomic_load_n(&entry->next, __ATOMIC_ACQUIRE);

	if (likely(next))
		return next;

	const int saved = errno;

	next = library_find(entry->symbol, caller);
	if (!next)
		NOTE_ONCE(
			"the program called %s, which only hprof's wrapper has, and got an error; record with --no-mpi",
			entry->symbol);
	__atomic_store_n(&entry->next, next, __ATOMIC_RELEASE);
	errno = saved;
	return next ?: (void *)refuse;
}

static bool has_plugin(const void *next, const void *caller)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static bool has_chosen;

	if (likely(__atomic_load_n(&has_chosen, __ATOMIC_ACQUIRE)))
		return plugin;
	pthread_mutex_lock(&lock);
	if (!has_chosen)
		plugin = library_load_plugin(next, caller);
	__atomic_store_n(&has_chosen, true, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&lock);
	return plugin;
}

static uint32_t region_of(enum call call)
{
	uint32_t region = __atomic_load_n(&regions[call], __ATOMIC_RELAXED);

	if (unlikely(!region)) {
		region = hprof_define_region(HPROF_REGION_MPI, names[call], NULL, 0);
		__atomic_store_n(&regions[call], region, __ATOMIC_RELAXED);
	}
	return region;
}

/* An error handler may abort, or may have left the last call by an exception or longjmp(). */
static bool is_nested(const struct visit *visit, enum call call)
{
	if (likely(!thread.outermost))
		return false;
	if ((uintptr_t)visit < (uintptr_t)thread.outermost)
		return call != CALL_Abort || thread.region == region_of(call);
	hprof_emit_leave(thread.region);
	return false;
}

__attribute__((noinline)) static void *enter_mpi(struct visit *visit, struct entry *entry,
						 const void *site)
{
	void *next = find_next(entry, site);
	const int saved = errno;

	visit->is_recorded =
		next != refuse && !is_nested(visit, entry->call) && has_plugin(next, site);
	if (visit->is_recorded) {
		visit->call = entry->call;
		visit->has_large_counts = entry->has_large_counts;
		thread.outermost = visit;
		thread.region = region_of(entry->call);
		if (thread.fortran_site && thread.fortran_call == entry->call)
			site = thread.fortran_site;
		hprof_emit_enter(thread.region, site);
		plugin->before(visit);
	}
	errno = saved;
	return next;
}

__attribute__((noinline)) static word leave_mpi(struct visit *visit, word result)
{
	if (!visit->is_recorded)
		return result;

	const int saved = errno;

	visit->result = (int)result;
	plugin->after(visit);
	hprof_emit_leave(region_of(visit->call));
	thread.outermost = NULL;
	errno = saved;
	return result;
}

#define PARAMETER(i) word a##i
#define PASS(i) a##i
#define KEEP(i) visit.arguments[i] = a##i
#define KEPT(i) visit.arguments[i]

#define WRAP(symbol, Name, is_large, ...)                                             \
	EXPORTED word symbol(EACH(PARAMETER, __VA_ARGS__))                            \
	{                                                                             \
		static struct entry entry = { #symbol, CALL_##Name, is_large, NULL }; \
		struct visit visit;                                                   \
                                                                                      \
		EACH(KEEP, __VA_ARGS__);                                              \
                                                                                      \
		word (*next)(EACH(PARAMETER, __VA_ARGS__)) =                          \
			enter_mpi(&visit, &entry, __builtin_return_address(0));       \
                                                                                      \
		return leave_mpi(&visit, next(EACH(KEPT, __VA_ARGS__)));              \
	}

__attribute__((noinline)) static void *enter_fortran(struct entry *entry, const void *site)
{
	thread.fortran_call = entry->call;
	thread.fortran_site = site;
	return find_next(entry, site);
}

/* Fortran adds the error code and the lengths of strings. Words too many do no harm. */
#define WRAP_FORTRAN(symbol, Name)                                                 \
	EXPORTED word symbol(EACH_14(PARAMETER))                                   \
	{                                                                          \
		static struct entry entry = { #symbol, CALL_##Name, false, NULL }; \
		word (*next)(EACH_14(PARAMETER)) =                                 \
			enter_fortran(&entry, __builtin_return_address(0));        \
		const word result = next(EACH_14(PASS));                           \
                                                                                   \
		thread.fortran_site = NULL;                                        \
		return result;                                                     \
	}

#define CALL(Name, name, shape, operation, ...)     \
	WRAP(MPI_##Name, Name, false, __VA_ARGS__)  \
	WRAP(PMPI_##Name, Name, false, __VA_ARGS__) \
	WRAP_FORTRAN(mpi_##name##_, Name)           \
	WRAP_FORTRAN(mpi_##name##_f08_, Name)
#define COUNTED(Name, name, shape, operation, ...)      \
	CALL(Name, name, shape, operation, __VA_ARGS__) \
	WRAP(MPI_##Name##_c, Name, true, __VA_ARGS__)   \
	WRAP(PMPI_##Name##_c, Name, true, __VA_ARGS__)  \
	WRAP_FORTRAN(mpi_##name##_f08ts_, Name)
#include "runtime/mpi/calls.h"
